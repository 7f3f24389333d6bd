"""Whether a listing that seems whole has ended at a cap which no answer admits.

Without its oldest or newest record, a whole listing is shorter. A capped one goes on to a further record.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from recrawl.apis.read.bounds import Bounds, edge_below, since_for, unit_of
from recrawl.apis.read.errors import BadAnswer, Paused
from recrawl.apis.read.paging import position_after
from recrawl.apis.read.reader import Chunk, Ending, open_reader
from recrawl.apis.read.templates import sent_placeholders
from recrawl.apis.recount.policy import can_count_ranges
from recrawl.fetch.client import Client
from recrawl.fetch.errors import Cancelled, FetchError
from recrawl.records.convert import Converter
from recrawl.source import Source

USUAL_CAPS = range(500, 100_001, 500)
USUAL_PAGE = 50  # divides the length of a lone page that is full


@dataclass
class Extent:
    """Of one reading of a listing."""

    page_size: int = 0
    total: int | None = None
    first: int | None = None  # this and the following are versions
    last: int = 0
    oldest: int = 0
    newest: int = 0

    def add(self, chunk: Chunk, versions: Sequence[int]) -> None:
        self.page_size, self.total = max(self.page_size, len(chunk.records)), chunk.total or self.total
        if versions:
            if self.first is None:
                self.first = self.oldest = self.newest = versions[0]
            self.last = versions[-1]
            self.oldest, self.newest = min(self.oldest, *versions), max(self.newest, *versions)


def hint_of_cap(source: Source, extent: Extent, ending: Ending) -> str:
    """Where a run does not narrow the range, or cannot, only the number is a sign."""
    api = source.api
    if can_count_ranges(source) and extent.oldest < extent.newest:
        return ""
    if not api or api.cap or not api.paginate.style or ending.served not in (1_000, 10_000):
        return ""
    return (
        f"The listing has exactly {ending.served:,} records. If the API gives no more for one query, as "
        "search APIs often do, set `api.cap`, and narrow the listing with a `cursor` or `each`."
    )


def _may_be_cap(source: Source, extent: Extent, ending: Ending) -> bool:
    """A cap is a round number or fills the last page. Only the first is worth reading all pages again."""
    api, served = source.api, 0 if ending.is_split else ending.served
    if not (api and api.cursor and api.cursor.field and served) or api.cap or extent.first is None:
        return False
    if api.reader or api.job or api.cursor.names_files or "since" not in sent_placeholders(source):
        return False
    ends_full = served % (extent.page_size if served > extent.page_size else USUAL_PAGE) == 0
    has_length = bool(api.total or api.paginate.counter or not api.paginate.style)
    return served in USUAL_CAPS or (ends_full and has_length)


def why_capped(source: Source, client: Client, bounds: Bounds, extent: Extent, ending: Ending) -> str:
    """An API that refuses the question has shown nothing."""
    if not _may_be_cap(source, extent, ending):
        return ""
    api, served, narrower = source.api, ending.served, _narrower(source, bounds, extent)
    assert api

    def end_of(asked: Bounds) -> tuple[int, object]:
        start = position_after(api.paginate, served - 1, extent.page_size)
        reader, last = open_reader(source, client, asked._replace(is_verifying=False), start), None
        for chunk in reader:
            last = chunk if chunk.records else last
        known_as = last and Converter(source).identify(last.records[-1], last.url, asked.item)[:2]
        return reader.ending.served, known_as

    try:
        if extent.total == served:
            page = next(iter(open_reader(source, client, narrower)), None)
            if not page or page.total != served:
                return ""
        length, last = end_of(narrower)
        if length != served or last is None:
            return ""
        # A new record makes this one longer. A range that the API ignores ends both alike.
        length_now, last_now = end_of(bounds)
        if length_now != served or last_now == last:
            return ""
    except Cancelled:
        raise
    except (BadAnswer, FetchError, Paused):
        return ""
    also = "" if "until" in sent_placeholders(source) else " and send ${until}"
    return (
        f"the server gives {served:,} records for one query: a narrower range has as many, and ends with "
        f"another record. Set `api.cap: {served}`{also}, so that the range is split"
    )


def _narrower(source: Source, bounds: Bounds, extent: Extent) -> Bounds:
    """Less the end at which the listing begins, as a cap hides the other."""
    assert source.api and source.api.cursor
    cursor = source.api.cursor
    if (extent.first or 0) > extent.last and bounds.until and "until" in sent_placeholders(source):
        return bounds._replace(until=edge_below(cursor, extent.newest) - unit_of(cursor))
    return bounds._replace(since=since_for(cursor, edge_below(cursor, extent.oldest) + unit_of(cursor)))

"""Whether the range hides records: those with no version, or one before the default start or far ahead.

No reading of a range can meet them, so only the length of the listing without a range shows them.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from recrawl.apis.read.bounds import Bounds
from recrawl.apis.read.errors import BadAnswer, Paused
from recrawl.apis.read.paging import position_after
from recrawl.apis.read.reader import Chunk, open_reader
from recrawl.apis.read.templates import can_omit_range, sent_placeholders
from recrawl.errors import RecrawlError
from recrawl.fetch.client import Client
from recrawl.fetch.errors import Cancelled, FetchError
from recrawl.records.batch import Key
from recrawl.source import Source
from recrawl.source.versions import to_span, to_version

# No zone's clock is further ahead of UTC. A record that such a clock has dated is loaded soon enough.
CLOCK_AHEAD = to_span(timedelta(hours=14))
_DATED_FILE = re.compile(r"(?i)\$\{since\}.*\.(?:[ct]sv|xlsx|parquet|jsonl|ndjson|gz|zip)$")
SAMPLES = 5
_MISREAD = (
    "The API lists no record when it is sent a range, though it has records within that range. "
    'Check `cursor.format`, and that the parameter which holds ${since} means "from then on".'
)


class Hidden(NamedTuple):
    explanation: str
    keys: list[str]


class NotCompared(RecrawlError):
    """The request without a range does not give the listing."""


def may_hide(source: Source, *, by_start: bool = False) -> bool:
    """A `start` hides records on purpose, so it counts only with `by_start`. No record lacks its id."""
    cursor = source.api and source.api.cursor
    if not cursor or cursor.has_no_start or cursor.names_files or cursor.type == "id":
        return False
    return (by_start or not cursor.start) and "since" in sent_placeholders(source)


def can_compare(source: Source) -> bool:
    """Pages behind tokens cannot be counted off, so they are read twice only if the file says so."""
    api = source.api
    if not (api and api.cursor and api.cursor.field) or api.cursor.start or api.cursor.window:
        return False
    has_length = bool(api.total or api.paginate.counter or not api.paginate.style)
    return (has_length or api.without_range is not None) and can_omit_range(source)


def why_range_stays(source: Source) -> str:
    """What to tell the author of a file from which the request without a range cannot be derived."""
    api = source.api
    if not (api and api.cursor) or api.reader or api.job or api.cursor.window or can_omit_range(source):
        return ""
    if api.cursor.has_no_start and "since" in sent_placeholders(source):
        return (
            "a full pass sends no ${since}, and may leave out the text that holds it, with any other "
            "condition in it; state that request in `api.without_range`"
        )
    if may_hide(source):
        return (
            "no run loads or notices a record that ${since} hides, as it may one whose time is empty; state "
            "the request without a range in `api.without_range`, or set `cursor.start` to do without them"
        )
    return ""


def why_files_are_skipped(source: Source) -> str:
    """Without a window, only the first file and the latest are asked for."""
    api = source.api
    if not (api and api.cursor and api.cursor.type == "time") or api.cursor.window or api.without_range:
        return ""
    is_coarse = "%" in api.cursor.format and "%S" not in api.cursor.format
    is_in_a_name = _DATED_FILE.search(api.url.partition("?")[0])
    if not (is_coarse and is_in_a_name) or "until" in sent_placeholders(source):
        return ""
    return (
        "${since} is in a file's name, and without `cursor.window` most files are never asked for. Set it "
        "to the time between files, such as 1d, and run a full pass. If the server does filter by that "
        "name, state the request for everything in `api.without_range`"
    )


def reach(source: Source, bounds: Bounds) -> Bounds:
    """The range, up to the present by the source's clock."""
    assert source.api and source.api.cursor
    ahead = max(CLOCK_AHEAD, source.api.cursor.overlap_span)
    has_end = bounds.until is not None and "until" in sent_placeholders(source)
    return bounds._replace(until=to_version(datetime.now(UTC)) + ahead if has_end else None)


def is_beyond(bounds: Bounds, version: int | None) -> bool:
    return version is None or version <= (bounds.since or 0) or version > (bounds.until or version)


def unfiltered_if_longer(
    source: Source, client: Client, filtered: Bounds, served: int, page_size: int
) -> Iterator[Chunk]:
    """Where the filter hid nothing from a reading of `served` records, this asks only for the end.

    Raises NotCompared.
    """
    api, unfiltered = source.api, Bounds(filtered.item)
    assert api

    def length(bounds: Bounds) -> int:
        if api.total:
            return next((chunk.total or 0 for chunk in open_reader(source, client, bounds)), 0)
        # One page alone does not show how long pages are.
        end = position_after(api.paginate, served, page_size) if served > page_size > 0 else None
        # From there on, a page 0 that is only page 1 again would pass for further records.
        bounds = bounds._replace(is_verifying=False)
        reader = open_reader(source, client, bounds, end)
        rest = sum(len(chunk.records) for chunk in reader)
        # A page past the last one may be refused, where `paginate.pages` spares runs that request.
        is_past_the_end = api.paginate.pages and end and end["records"] == served
        if reader.ending.state == "short" and not (rest or is_past_the_end):
            raise NotCompared(client.hide(reader.ending.reason))
        return rest + (end["records"] if end else 0)

    try:
        if not (whole := length(unfiltered)) and served:
            raise NotCompared("the API lists no record when it is sent no range")
        # Records that have come since the reading make both listings longer.
        if whole > served and whole > length(reach(source, filtered)):
            yield from open_reader(source, client, unfiltered)
    except Cancelled:
        raise
    except (BadAnswer, FetchError, Paused) as error:
        raise NotCompared(client.hide(str(error))) from error


def among(
    source: Source, listed: Iterable[tuple[Key | None, int | None]], bounds: Bounds, served: int
) -> Hidden | None:
    """`listed` are keys and versions from a listing that is longer without its range."""
    asked = reach(source, bounds)
    records = [(", ".join(key), is_beyond(asked, version)) for key, version in listed if key]
    if not served and (within := [key for key, beyond in records if not beyond]):
        return Hidden(_MISREAD, within[:SAMPLES])
    outside = [key for key, beyond in records if beyond]
    return Hidden(_explanation(source), outside[:SAMPLES]) if outside else None


def _explanation(source: Source) -> str:
    assert source.api and source.api.cursor
    no_until = " and send no ${until}" if "until" in sent_placeholders(source) else ""
    return (
        f"The API lists records only when it is sent no range, as their `{source.api.cursor.field}` is "
        "empty or outside it, so passes do not load them. Remove `cursor` and its parameters, so that "
        f"every run reads everything. Or set `cursor.start: earliest`{no_until}, so that full passes load "
        "them. To do without them, set `cursor.start` to a value."
    )

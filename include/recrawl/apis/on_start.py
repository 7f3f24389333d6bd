"""Whether the range hides the records that lie exactly on `cursor.start`, as a filter with > does.

The start is sent as it is, since an API may refuse anything earlier.
"""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import pairwise

from recrawl.apis.read.bounds import Bounds, unit_of
from recrawl.apis.read.errors import BadAnswer, Paused
from recrawl.apis.read.reader import Chunk, open_reader
from recrawl.apis.read.templates import sent_placeholders
from recrawl.fetch.client import Client
from recrawl.fetch.errors import Cancelled, FetchError
from recrawl.records.convert import Converter
from recrawl.source import Source
from recrawl.source.versions import to_span

EXPLANATION = (
    "The API leaves out the records that lie exactly on `cursor.start`, as a filter with `>` does, so no run "
    "loads them. Set the start a little earlier."
)
_HOUR, _DAY = to_span(timedelta(hours=1)), to_span(timedelta(days=1))


def may_hide(source: Source) -> bool:
    """An id that the file names is the last one to do without. Nobody has chosen the default time."""
    api = source.api
    cursor = api and api.cursor
    if not (api and cursor and cursor.field) or cursor.has_no_start or cursor.names_files or api.job:
        return False
    return bool(cursor.start) == (cursor.type == "time") and "since" in sent_placeholders(source)


def is_gap_in_dates(start: int, oldest: Sequence[int]) -> bool:
    """Whether the oldest versions are whole days, of which the start would be the one before."""
    are_days = all((version - start + _HOUR) % _DAY in (0, _HOUR, 2 * _HOUR) for version in oldest)
    gaps = [later - earlier for earlier, later in pairwise(oldest)]
    return bool(gaps) and are_days and 0 < oldest[0] - start <= 2 * max(gaps)


def hidden_records(source: Source, client: Client, item: str | None) -> Iterator[Chunk]:
    """Those that the API lists only when it is asked from one step earlier, which it may refuse."""
    assert source.api and source.api.cursor
    start, step = source.api.cursor.start_version, unit_of(source.api.cursor)
    usual = Bounds(item, start, start + step)
    try:
        found = _on_start(source, client, usual._replace(since=start - step))
        if (first := next(found, None)) and not next(_on_start(source, client, usual), None):
            yield first
            yield from found
    except Cancelled:
        raise
    except (BadAnswer, FetchError, Paused):
        return


def _on_start(source: Source, client: Client, bounds: Bounds) -> Iterator[Chunk]:
    start, converter = source.start_version, Converter(source)
    for chunk in open_reader(source, client, bounds):
        versions = [converter.identify(raw, chunk.url, bounds.item).version for raw in chunk.records]
        if found := [raw for raw, version in zip(chunk.records, versions, strict=True) if version == start]:
            yield chunk._replace(records=found, coverage=None)
        # Without `${until}` the whole listing follows, which is of no use if it is oldest first.
        known = [version for version in versions if version is not None]
        if known and known == sorted(known) and known[-1] > max(start, known[0]):
            return

"""What the loader asks of anything that reads an API, and the one place that picks the reader."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from recrawl.apis.read.bounds import Bounds
from recrawl.apis.read.coverage import Coverage, Tally, Versions
from recrawl.apis.read.templates import sent_placeholders
from recrawl.fetch.client import Client
from recrawl.fetch.validators import Validators
from recrawl.source import Source

Saved = dict[str, Any]  # a position: JSON that only the reader which made it understands


class Chunk(NamedTuple):
    """`records` may be empty. `position` resumes after them; None reads the slice from its start."""

    records: list[Any]
    url: str
    requested_at: float  # time.monotonic()
    position: Saved | None = None
    total: int | None = None  # of the whole slice, by the server's word
    coverage: Coverage | None = None  # wants to know these records, before the next chunk is asked for
    version: int | None = None  # of records that have none of their own: their file's date
    lasts: bool = False  # the position holds after a crash or an error too, and not only after a pause
    versions: Versions | None = None  # wants to know them as `coverage` does, where an edit may shift pages
    # Is given their keys and versions, before `position` is stored.
    on_keys: Callable[[Iterable[tuple[Hashable, int | None]]], None] | None = None
    validator: str | None = None  # its body's ETag, or else Last-Modified
    left_out: Sequence[Any] = ()  # by a filter in `records`


class Ending(NamedTuple):
    state: Literal["done", "unchanged", "gone", "paused", "short", "expired"]
    reason: str = ""
    validators: Validators | None = None
    doubt: str = ""  # why a slice that is done may still lack records
    capped_at: int = 0  # a short listing would have had more than so many records, if the server gave them
    sync_token: str | None = None  # JSON, for the next run's `Bounds.given`
    shares_keys: bool = False  # two readings in a row held the same older versions beside newer ones
    served: int = 0  # the records of a listing that is done, in its last reading
    is_split: bool = False  # so `served` is that of one part
    tally: Tally | None = None  # of a listing that is done, if its answers seem to count it


class Reader(Protocol):
    """Reads one slice, with no database. Iterate for the chunks, then look at `ending`."""

    ending: Ending

    def __iter__(self) -> Iterator[Chunk]:
        """Raises BadAnswer or FetchError."""


def open_reader(
    source: Source,
    client: Client,
    bounds: Bounds,
    position: Saved | None = None,
    validators: Validators | None = None,
) -> Reader:
    # Imported here, as each reader imports this module, and may bring libraries of its own.
    from recrawl.apis.read.jobs import ExportJob
    from recrawl.apis.read.listing import Listing
    from recrawl.apis.read.python_reader import PythonReader
    from recrawl.apis.read.splitting import SplitListing

    api = source.api
    assert api
    if api.reader:
        return PythonReader(source, client, bounds)
    if api.job:
        return ExportJob(source, client, bounds, position)
    has_range = bounds.until is not None and {"since", "until"} <= sent_placeholders(source)
    if has_range and (api.total or api.cap):
        return SplitListing(source, client, bounds, position)
    return Listing(source, client, bounds, position, validators)

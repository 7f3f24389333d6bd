"""Reading on past `${until}`, where a record that is dated ahead must not pass for a deleted one."""

from collections.abc import Iterator
from datetime import UTC, datetime

from recrawl.apis.read.bounds import EPOCH_UNITS, Bounds
from recrawl.apis.read.errors import BadAnswer
from recrawl.apis.read.reader import Chunk, Ending, Saved, open_reader
from recrawl.apis.read.templates import sent_placeholders
from recrawl.fetch.client import Client
from recrawl.fetch.errors import Cancelled, FetchError
from recrawl.source import Source
from recrawl.source.versions import to_version


def far_end(source: Source) -> int | None:
    """The latest `until` that can be sent, if that is a request's end and no window limits its range."""
    api = source.api
    if not (api and api.cursor and api.cursor.type == "time") or api.cursor.window or api.reader or api.job:
        return None
    # A server may read these as 32 bits, or in another century.
    is_short = api.cursor.format in EPOCH_UNITS or "%y" in api.cursor.format
    end = datetime(2038, 1, 1, tzinfo=UTC) if is_short else datetime(9999, 12, 30, tzinfo=UTC)
    return to_version(end) if "until" in sent_placeholders(source) else None


class AheadReader:
    """Reads to the far end. If the server refuses that, it reads the range that it was given."""

    def __init__(self, source: Source, client: Client, bounds: Bounds, position: Saved | None = None) -> None:
        self._source, self._client, self._bounds, self._position = source, client, bounds, position
        self.is_refused = False
        self.ending = Ending("short", "the listing was not read to its end")

    def __iter__(self) -> Iterator[Chunk]:
        if (end := far_end(self._source)) and end > (self._bounds.until or end):
            is_answered = False
            try:
                for chunk in self._read(self._bounds._replace(until=end)):
                    is_answered = True
                    yield chunk
                return
            except (BadAnswer, FetchError) as error:
                if is_answered or isinstance(error, Cancelled):
                    raise
                self.is_refused = True
        yield from self._read(self._bounds)

    def _read(self, bounds: Bounds) -> Iterator[Chunk]:
        reader = open_reader(self._source, self._client, bounds, self._position)
        yield from reader
        self.ending = reader.ending

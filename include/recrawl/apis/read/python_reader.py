"""`api.reader`: a function of the user's as the source of the records."""

import time
import traceback
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from recrawl.apis.read.answers import ADVICE, Answer
from recrawl.apis.read.bounds import Bounds, exact_since
from recrawl.apis.read.errors import BadAnswer, Paused
from recrawl.apis.read.formats import BATCH_BYTES, BATCH_RECORDS
from recrawl.apis.read.plain import to_json, to_loose_json
from recrawl.apis.read.reader import Chunk, Ending
from recrawl.errors import RecrawlError
from recrawl.fetch.client import Client, Request
from recrawl.fetch.errors import HostPaused
from recrawl.records.json import loads
from recrawl.source import Source
from recrawl.source.hooks import load_reader
from recrawl.source.versions import to_time
from recrawl.urls import resolve

# Records that come one by one are handed on after so many seconds, however few they are.
LONGEST_WAIT = 1.0


@dataclass(frozen=True)
class ReaderResponse:
    """What `context.get` and `context.post` return."""

    url: str
    status_code: int
    headers: Mapping[str, str]
    content: bytes = field(repr=False)

    @property
    def text(self) -> str:
        return self.content.decode("utf-8-sig")

    def json(self) -> Any:
        """Fractions come as `Decimal`."""
        return loads(self.content)

    def raise_for_status(self) -> None:
        if self.status_code >= 300:
            raise BadAnswer(f"{self.url} answered {self.status_code}")


class ReaderContext:
    """What a reader is to read, and the source's own client to read it with."""

    since: Any
    """An aware `datetime`, an `int` for an id cursor, or None without a cursor."""
    until: Any
    """The same. An id cursor has one only in a backfill."""
    item: Any
    """The value of `api.each`: a text, a dict for `each.fields`, or None."""

    def __init__(self, source: Source, client: Client, bounds: Bounds) -> None:
        assert source.api
        self._source, self._api, self._client = source, source.api, client
        cursor, self.item = source.api.cursor, bounds.item
        self.since, self.until = bounds.since, bounds.until
        if cursor and cursor.type == "time":
            self.since = _time(None if bounds.since is None else exact_since(cursor, bounds.since))
            self.until = _time(bounds.until)
        if bounds.item is not None and source.api.parent and source.api.parent.fields:
            self.item = loads(bounds.item)
        self.last_url = source.api.base_url or f"python:{source.api.reader}"

    def get(self, url: str, **keys: Any) -> ReaderResponse:
        """Takes the keys of `request`."""
        return self.request("GET", url, **keys)

    def post(self, url: str, **keys: Any) -> ReaderResponse:
        """Takes the keys of `request`."""
        return self.request("POST", url, **keys)

    def request(
        self,
        method: str,
        url: str,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        json: Any = None,
        data: str | bytes | Mapping[str, Any] | None = None,
        accept: Collection[int] = (),
    ) -> ReaderResponse:
        """Raises for a status that is neither 2xx nor in `accept`, lest an error pass for no records."""
        if self._api.base_url:
            url = resolve(url, f"{self._api.base_url.rstrip('/')}/")
        elif not self._api.hosts:
            self._client.admit(url)
        if json is not None:
            data, headers = to_json(json), {"Content-Type": "application/json", **(headers or {})}
        given = {name: _parameter(value) for name, value in (params or {}).items() if value is not None}
        request = Request(
            url,
            method.upper(),
            given or None,
            headers,
            data=data,
            judge=lambda response: "accept" if response.status in accept else None,
        )
        response = self._client.send(request)
        answer = Answer(self._source, self._client, response, streamed=False)
        if not (answer.ok or response.status in accept):
            raise answer.refusal(ADVICE.get(response.status, "the reader does not list that in `accept`"))
        self.last_url = response.url
        return ReaderResponse(response.url, response.status, response.headers, response.body)


class PythonReader:
    """A function cannot be resumed, so a slice that it leaves unfinished starts again."""

    def __init__(self, source: Source, client: Client, bounds: Bounds) -> None:
        assert source.api
        self._name, self._function = source.api.reader, load_reader(source)
        self._context = ReaderContext(source, client, bounds)
        self.ending = Ending("short", "the reader was not read to its end")

    def __iter__(self) -> Iterator[Chunk]:
        records: list[Any] = []
        size, began = 0, time.monotonic()
        try:
            for encoded in self._yielded():
                is_list = encoded.startswith(b"[")
                records += loads(encoded) if is_list else [loads(encoded)]
                size += len(encoded)
                is_full = len(records) >= BATCH_RECORDS or size >= BATCH_BYTES
                if is_list or is_full or time.monotonic() - began > LONGEST_WAIT:
                    yield from self._chunks(records, began)
                    records, size, began = [], 0, time.monotonic()
        except RecrawlError:
            yield from self._chunks(records, began)
            raise
        yield from self._chunks(records, began)
        self.ending = Ending("done")

    def _chunks(self, records: list[Any], began: float) -> Iterator[Chunk]:
        for start in range(0, len(records), BATCH_RECORDS):
            yield Chunk(records[start : start + BATCH_RECORDS], self._context.last_url, began)

    def _yielded(self) -> Iterator[bytes]:
        """As JSON at once, since the function may fill the same object again."""
        try:
            given = self._function(self._context)
            if not isinstance(given, Iterable) or isinstance(given, Mapping | str | bytes):
                raise self._refusal("returned", given)
            for value in given:
                if not (encoded := to_loose_json(value)).startswith((b"{", b"[")):
                    raise self._refusal("yielded", value)
                yield encoded
        except HostPaused as error:
            raise Paused(str(error)) from None
        except RecrawlError:
            raise
        except (Exception, SystemExit) as error:
            raise BadAnswer(
                f"the reader {self._name} raised {type(error).__name__}: {str(error)[:500]}"
                f"{self._place_of(error)}"
            ) from error

    def _refusal(self, verb: str, value: object) -> BadAnswer:
        what = "None" if value is None else f"a {type(value).__name__}"
        return BadAnswer(f"the reader {self._name} {verb} {what}; it must yield records, or lists of them")

    def _place_of(self, error: BaseException) -> str:
        """The last line that ran in the reader's own file."""
        frames = traceback.extract_tb(error.__traceback__)[1:]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""


def _time(version: int | None) -> datetime | None:
    return None if version is None else to_time(version)


def _parameter(value: Any) -> Any:
    return value.isoformat().replace("+00:00", "Z") if isinstance(value, datetime) else value

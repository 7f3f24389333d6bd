"""The API's side of a recount: counting ranges of versions, and reading them."""

import time
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

from recrawl.apis import caps
from recrawl.apis.intake import Intake, Listed
from recrawl.apis.read.ahead import AheadReader
from recrawl.apis.read.bounds import Bounds, since_for, unit_of
from recrawl.apis.read.paging import position_after
from recrawl.apis.read.reader import Chunk, Reader, Saved, open_reader
from recrawl.apis.read.templates import sent_placeholders
from recrawl.fetch.client import Client
from recrawl.source.versions import to_span, to_version
from recrawl.store.apis.recount import NO_END, stored_versions
from recrawl.store.session import Session

# More than any skew, so that no edit moves a record out of sight.
AHEAD = to_span(timedelta(days=1))


class Unsettled(Exception):
    """The API's answers do not add up, so that this recount proves nothing."""


class Range(NamedTuple):
    """The versions from `first` up to `end`, with the API's counts."""

    first: int
    end: int
    listed: int
    later: int = 0


class Ranges:
    """For one value of `each`. The head is the newest range, into which every edit and new record goes."""

    def __init__(self, session: Session, client: Client, intake: Intake, item: str, head: int) -> None:
        api = session.source.api
        assert api and api.cursor
        self._session, self._client, self._intake = session, client, intake
        self._paginate, self._cursor, self._cap = api.paginate, api.cursor, api.cap
        self._item = item if api.each is not None else None
        self._has_until = "until" in sent_placeholders(session.source)
        self.head = head
        self._head_total = self._head_was = 0
        self._in_head: set[Listed] = set()
        self._moved_from: list[int] = []
        self._is_busy = False
        self._first_page: Chunk | None = None
        self._looks_ahead = self._is_refused = False

    def _bounds(self, since: int, until: int) -> Bounds:
        bounds = Bounds(self._item, since_for(self._cursor, since), None if until == NO_END else until)
        if self._cursor.type == "time":
            bounds = bounds._replace(
                until=min(until, to_version(self._session.db.time_of(time.monotonic())) + AHEAD)
            )
        return bounds

    def _open(self, since: int, until: int = NO_END, position: Saved | None = None) -> Reader:
        opened = AheadReader if self._looks_ahead and until == NO_END else open_reader
        return opened(self._session.source, self._client, self._bounds(since, until), position)

    def probe(self, edge: int) -> tuple[int, Chunk | None]:
        """One request: how many records there are from this edge on, and the first of them."""
        reader = self._open(edge)
        page = next(iter(reader), None)
        if page and self._cap and page.total == self._cap:
            raise Unsettled("`total` is as high as `cap`, and may be cut there")
        if page and page.total is not None:
            self._first_page = self._first_page or page
            return page.total, page
        if (page and page.records) or (page is None and reader.ending.state != "done"):
            raise Unsettled(reader.ending.reason if page is None else "an answer has no `total`")
        return 0, None

    def versions_in(self, page: Chunk | None) -> list[int]:
        """In the order of the listing."""
        alone = (page._replace(records=[record]) for record in page.records) if page else ()
        return [v for each in alone for _, v in self._intake.listed(each, self._item) if v is not None]

    @property
    def page_size(self) -> int:
        return max(1, len(self._first_page.records)) if self._first_page else 1

    def catch_up(self) -> None:
        """Store the head. From here on, `count_from` tells what the API held at this moment.

        The counts have differed by now, perhaps by a record that is dated ahead, so those count too.
        """
        self._in_head, self._moved_from = set(), []
        self._looks_ahead = not self._is_refused
        for chunk in self._whole(reader := self._open(self.head), store=True):
            self._in_head.update(self._intake.listed(chunk, self._item))
        if isinstance(reader, AheadReader) and reader.is_refused:
            self._looks_ahead, self._is_refused = False, True
        self._head_was = self._head_total

    def count_from(self, edges: list[int], shift: int) -> list[int]:
        """Records that have changed since `catch_up` count where they were then."""
        if self._is_busy and len(edges) > 1:
            return [self.count_from([edge], shift)[0] for edge in edges]
        for _ in range(2):
            totals = [self.probe(edge)[0] for edge in edges]
            if self.probe(self.head)[0] == self._head_total:
                break
            self._is_busy = True
            self._trace_moves()
            if len(edges) > 1:
                return self.count_from(edges, shift)
        else:
            totals = [self.probe(edges[0])[0]]  # The best that a very busy source allows.
        gained = self._head_total - self._head_was
        return [
            total - gained + sum(version >= edge + shift for version in self._moved_from)
            for edge, total in zip(edges, totals, strict=True)
        ]

    def is_busy(self) -> bool:
        """Whether records have changed since `catch_up`."""
        self._is_busy = self._is_busy or self.probe(self.head)[0] != self._head_total
        return self._is_busy

    def _trace_moves(self) -> None:
        before = {key for key, _ in self._in_head}
        chunks = self._whole(self._open(self.head), store=False)
        now = {key for chunk in chunks for key, _ in self._intake.listed(chunk, self._item) if key}
        self._moved_from = stored_versions(self._session, now - before)

    def _whole(self, reader: Reader, *, store: bool) -> Iterator[Chunk]:
        self._head_total = 0
        for chunk in reader:
            if store:
                self._store(chunk)
            self._head_total = chunk.total or self._head_total
            yield chunk
        _check_done(reader)

    def _store(self, chunk: Chunk) -> None:
        self._intake.store(chunk, self._item)
        if self._intake.details and (failure := self._intake.details.take_failure()):
            raise Unsettled(failure)

    def can_end_ranges(self) -> bool:
        """Whether a range can be read without all that is newer."""
        if self._has_until:
            return True
        order = _order_of(self.versions_in(self._first_page))
        return order > 0 or (order < 0 and self._paginate.counter is not None)

    def read(self, wanted: Range) -> tuple[int, int]:
        """Store all records of the range. Returns how many it held, and up to which version all was read."""
        unit, is_open = unit_of(self._cursor), wanted.end == NO_END or not self._has_until
        # Without an `until`, the listing's order must end the range: by a stop, or by a late start.
        order = (
            0 if wanted.end == NO_END or self._has_until else _order_of(self.versions_in(self._first_page))
        )
        position = (
            position_after(self._paginate, max(wanted.later - 1, 0), self.page_size) if order < 0 else None
        )
        since = max(wanted.first - 2 * unit, min(wanted.first, self._cursor.start_version))
        until = NO_END if is_open else wanted.end + unit
        reader, extent = self._open(since, until, position), caps.Extent()
        found, unkeyed, so_far = set[Listed](), 0, list[int]()
        for chunk in reader:
            self._store(chunk)
            listed = self._intake.listed(chunk, self._item)
            extent.add(chunk, [version for _, version in listed if version is not None])
            inside = [
                each
                for each in listed
                if wanted.first <= (NO_END - 1 if each[1] is None else each[1]) < wanted.end
            ]
            found.update(each for each in inside if each[0])
            unkeyed += sum(key is None for key, _ in inside)
            if len(found) > 2 * wanted.listed + self.page_size:
                raise Unsettled(f"a range that was counted as {wanted.listed:,} records holds far more")
            if not order:
                continue
            is_first, so_far = not so_far, so_far[-1:] + self.versions_in(chunk)
            if so_far != sorted(so_far, reverse=order < 0) or (
                position and is_first and max(so_far, default=0) < wanted.end
            ):
                if position:
                    raise Unsettled("the listing is not in the order of its versions")
                order = 0
            elif order > 0 and so_far and so_far[-1] >= wanted.end and len(found) + unkeyed >= wanted.listed:
                return len(found) + unkeyed, wanted.end
        _check_done(reader)
        source, bounds = self._session.source, self._bounds(since, until)
        if cap := caps.why_capped(source, self._client, bounds, extent, reader.ending):
            raise Unsettled(cap)
        return len(found) + unkeyed, NO_END if is_open and not position else wanted.end


def _check_done(reader: Reader) -> None:
    if reader.ending.state != "done" or reader.ending.doubt:
        raise Unsettled(reader.ending.reason or reader.ending.doubt)


def _order_of(versions: list[int]) -> int:
    """1 if they rise, -1 if they fall, else 0."""
    steps = {1 if a < b else -1 for a, b in pairwise(versions) if a != b}
    return steps.pop() if len(steps) == 1 else 0

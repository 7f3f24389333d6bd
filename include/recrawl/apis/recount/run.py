"""One run's recount: compare counts, read the ranges that differ, and count a miss for what they lack."""

from enum import Enum, auto

from recrawl.apis import hidden
from recrawl.apis.intake import Intake
from recrawl.apis.plan import watermarks
from recrawl.apis.read.bounds import Bounds, edge_below, unit_of
from recrawl.apis.read.errors import BadAnswer, Paused
from recrawl.apis.recount import policy
from recrawl.apis.recount.ranges import Range, Ranges, Unsettled
from recrawl.apis.recount.search import differing, pages_for, spread
from recrawl.apis.slices import by_item, conclude
from recrawl.fetch.client import Client
from recrawl.fetch.errors import Cancelled, FetchError
from recrawl.store.apis import passes, slices
from recrawl.store.apis.recount import NO_END, Stock, quick_count
from recrawl.store.apis.state import api_state, keep_api_state
from recrawl.store.findings import FindingKind
from recrawl.store.session import Session
from recrawl.wording import count

MOST_EDGES = 50_000


class Result(Enum):
    BALANCED = auto()
    UNKNOWN = auto()  # nothing was compared, or the API did not answer
    UNSETTLED = auto()
    NEEDS_PASS = auto()
    REFUSED = auto()  # a range longer than `cursor.window`


class Recount:
    def __init__(self, session: Session, client: Client, intake: Intake) -> None:
        api = session.source.api
        assert api and api.cursor
        self._session, self._client, self._intake = session, client, intake
        self._api, self._cursor = api, api.cursor
        self._start = edge_below(api.cursor, api.cursor.start_version)
        self._state = api_state(session)
        read = slices.stored(session)
        self._read = by_item(read)
        self._concluded = conclude(api.cursor, "incremental", read, watermarks(session, api))
        self._misses: list[tuple[Stock, list[int]]] = []

    def run(self) -> None:
        session, state = self._session, self._state
        if not state.armed:
            with session.fenced():
                keep_api_state(session, policy.armed_without_a_pass(session.source, state))
            return
        is_second_time = state.counted_run_id == session.run_id or session.is_repeat()
        if is_second_time or state.strikes >= policy.STRIKES or self._concluded.status != "succeeded":
            return
        try:
            result, cause = self._compare_all(), ""
        except Cancelled:
            raise
        except (Unsettled, BadAnswer) as error:
            is_refused = isinstance(error, BadAnswer) and self._cursor.window
            result, cause = Result.REFUSED if is_refused else Result.UNSETTLED, self._client.hide(str(error))
        except (FetchError, Paused) as error:
            result, cause = Result.UNKNOWN, self._client.hide(str(error))
        with session.fenced():
            self._record(result, cause)

    def _record(self, result: Result, cause: str) -> None:
        session, state = self._session, self._state
        for stock, ends in self._misses:
            stock.add_misses(ends)
        exceptions = {Result.BALANCED: 0, Result.UNKNOWN: state.strikes, Result.REFUSED: policy.STRIKES}
        strikes = exceptions.get(result, state.strikes + 1)
        # The next run looks at the same place again, until what was found there is settled.
        stays = self._api.each is not None and bool(strikes or self._misses)
        state = state._replace(
            turn=state.turn + (not stays),
            counted_run_id=session.run_id,
            balanced=result is Result.BALANCED,
            since_shift=None if result is Result.UNSETTLED else state.since_shift,
            strikes=strikes,
            wants_pass=result is Result.NEEDS_PASS,
        )
        keep_api_state(session, state)
        if state.wants_pass:
            message = "The API's count differs from the table's, so the next run is a full pass."
            session.tell(FindingKind.INFO, message, subject="recount")
        elif result is Result.REFUSED:
            message = (
                f"The recount rests until the next full pass, as a count over all windows failed: {cause}"
            )
            session.tell(FindingKind.INFO, message, subject="recount")
        elif strikes >= policy.STRIKES:
            session.tell(
                FindingKind.WARNING,
                f"The recount rests until the next full pass, as counts do not add up: {cause}. "
                "If `total` is an estimate or is capped, set `api.recount: false`.",
                subject="recount",
            )
        elif cause:
            session.tell(FindingKind.INFO, f"The recount settled nothing: {cause}", subject="recount")

    def _compare_all(self) -> Result:
        """Where all agrees, this makes two requests at most."""
        items = list(self._read)
        scans, skipped = divmod(self._state.turn + 1, policy.scan_every(self._session.state().active_rows))
        if self._api.each is None:
            return self._compare("", None if skipped else scans)
        if skipped or not items:
            return Result.UNKNOWN
        if len(items) == 1:
            return self._compare(items[0], scans)
        first, second = (items[(2 * scans - back) % len(items)] for back in (2, 1))
        result = self._compare(first, None)
        return self._compare(second, None) if result is Result.BALANCED and not self._misses else result

    def _compare(self, item: str, scan: int | None) -> Result:
        """`scan` numbers the turns that count a part too, as a delete and a missed record cancel out."""
        stock, ranges = Stock(self._session, item), self._ranges(item)
        total, _ = ranges.probe(self._start)
        suspects = []
        if scan is None:
            if self._is_quickly_right(total):
                return Result.BALANCED
            if (self._state.correction is None or item) and self._expected(stock, [self._start]) == [total]:
                return Result.BALANCED
        else:
            is_learning = self._state.since_shift is None and self._learn_shift(item, ranges)
            parts = [] if is_learning else self._edges(stock, [spread(max(scan - 2, 0))], ranges.head)[1:]
            expected = self._expected(stock, [self._start, *parts])
            if total == expected[0]:
                if [ranges.probe(edge)[0] for edge in parts] == expected[1:]:
                    return Result.BALANCED
                suspects = parts
        ranges.catch_up()
        # On a busy source, most differences are records that came after the run's own reading.
        if not suspects and self._is_quickly_right(total := ranges.count_from([self._start], 0)[0]):
            return Result.BALANCED
        if self._state.since_shift is None:
            self._learn_shift(item, ranges)
        return self._search(item, stock, ranges, total, suspects)

    def _search(self, item: str, stock: Stock, ranges: Ranges, total: int, suspects: list[int]) -> Result:
        shift, size = self._shift, ranges.page_size
        steps = min(MOST_EDGES, pages_for(max(total, self._session.state().active_rows), size))
        edges = sorted(
            {*self._edges(stock, [step / steps for step in range(1, steps)], ranges.head), *suspects}
        )
        before = self._expected(stock, edges)
        if before[0] and not total:
            return Result.NEEDS_PASS  # An empty listing is no evidence, and a pass knows what to do about it.

        def count_from(places: list[int]) -> list[int]:
            return ranges.count_from([edges[place] for place in places], shift)

        spans = differing(before, count_from, size, map(edges.index, suspects), spread(self._state.turn))
        if not spans:
            return Result.BALANCED
        if any(span.listed < 0 for span in spans):
            raise Unsettled("a range was counted as more than one that contains it")
        ends = [*(edge + shift for edge in edges), NO_END]
        wanted = [Range(ends[span.first], ends[span.end], span.listed, span.later) for span in spans]
        if not ranges.can_end_ranges():
            wanted = [Range(wanted[0].first, NO_END, wanted[0].listed + wanted[0].later)]
        most = self._api.paginate.max_pages
        if sum(pages_for(each.listed, size) for each in wanted) > most:
            # A `total` that lies must not cost a pass, so one range has to bear it out.
            sample = min(wanted, key=lambda each: each.listed)
            if pages_for(sample.listed, size) < most and ranges.read(sample)[0] != sample.listed:
                raise Unsettled("a range holds another number of records than was counted")
            return Result.NEEDS_PASS
        return self._settle(item, stock, ranges, self._read_all(ranges, wanted), edges, before)

    def _read_all(self, ranges: Ranges, wanted: list[Range]) -> list[Range]:
        """Returns what was read whole, which may be more."""
        read: list[Range] = []
        trust = 2  # A few counts may be off by what was deleted in the meantime.
        for each in wanted:
            if read and read[-1].end == NO_END:
                break
            found, end = ranges.read(each)
            read.append(each._replace(end=end))
            if found >= each.listed or not ranges.is_busy():  # Else edits have taken records out of it.
                trust += 1 if found == each.listed else -1
            if not trust:
                raise Unsettled("ranges hold other numbers of records than were counted")
        return read

    def _settle(
        self, item: str, stock: Stock, ranges: Ranges, read: list[Range], edges: list[int], before: list[int]
    ) -> Result:
        """A row is missed only if the API's count is short by all the rows that seem to be absent."""
        ends = [end for each in read for end in (each.first, each.end)]
        # A record that was edited meanwhile has left its range for the head.
        ranges.catch_up()
        absent = stock.absent(ends)
        if absent and len(self._read) > 1:
            for other in self._read.keys() - {item}:  # The records may have moved there.
                elsewhere = self._ranges(other)
                for each in read if elsewhere.can_end_ranges() else [read[0]._replace(end=NO_END)]:
                    elsewhere.read(each._replace(listed=NO_END))
            absent = stock.absent(ends)
        total = ranges.count_from([self._start], 0)[0]
        after = self._expected(stock, edges)
        if after[0] - absent < total or (not absent and (after == before or after[0] != total)):
            raise Unsettled(f"the API counts {count(total, 'record')}, which reading them did not bear out")
        if absent and passes.keyless(self._session).records:
            raise Unsettled("records without a readable key may be the rows that are absent")
        if absent and self._range_hides_some(item, total):
            return Result.NEEDS_PASS  # Only the listing without a range can tell whose records they are.
        if absent:
            self._misses.append((stock, ends))
            message = (
                f"The recount missed {count(absent, 'row')} in {count(len(read), 'range')} that it read."
            )
            self._session.tell(FindingKind.INFO, message, subject="recount")
        return Result.BALANCED

    def _range_hides_some(self, item: str, total: int) -> bool:
        source = self._session.source
        if not hidden.can_compare(source):
            return False
        bounds = Bounds(item if self._api.each is not None else None, self._start, NO_END)
        try:
            return next(hidden.unfiltered_if_longer(source, self._client, bounds, total, 0), None) is not None
        except hidden.NotCompared:
            return False

    def _ranges(self, item: str) -> Ranges:
        watermark = self._concluded.watermarks.get(item, self._start)
        head = max(
            edge_below(self._cursor, watermark - self._cursor.overlap_span - unit_of(self._cursor)),
            self._start,
        )
        return Ranges(self._session, self._client, self._intake, item, head)

    def _edges(self, stock: Stock, shares: list[float], head: int) -> list[int]:
        versions = stock.versions_at(shares, self._start) if shares else []
        return sorted({self._start, *(min(edge_below(self._cursor, version), head) for version in versions)})

    def _expected(self, stock: Stock, edges: list[int]) -> list[int]:
        expected = stock.expected_from([edge + self._shift for edge in edges])
        self._state = self._state._replace(correction=expected[0] - quick_count(self._session))
        return expected

    def _is_quickly_right(self, total: int) -> bool:
        return self._api.each is None and total == quick_count(self._session) + (self._state.correction or 0)

    @property
    def _shift(self) -> int:
        """An id cursor that did not bring its last record again leaves `since` itself out."""
        known = self._state.since_shift
        return int(self._cursor.type == "id") if known is None else known

    def _learn_shift(self, item: str, ranges: Ranges) -> bool:
        """Whether `since` itself counts shows at the newest record. Returns whether that took a request."""
        newest = max((each.newest for each in self._read[item] if each.newest is not None), default=None)
        if newest is None:
            return False
        edge = edge_below(self._cursor, newest)
        total, page = ranges.probe(edge)
        versions = ranges.versions_in(page)
        if any(edge <= version <= newest for version in versions) and (newest > edge or edge in versions):
            self._state = self._state._replace(since_shift=0)
        elif total <= len(versions):
            self._state = self._state._replace(since_shift=1 if newest == edge else unit_of(self._cursor))
        return True

"""A full pass's audit of the since-filter: which listings it asks for without a range, and what follows."""

from typing import NamedTuple

from recrawl.apis import hidden
from recrawl.apis.intake import Intake
from recrawl.apis.read.bounds import Bounds
from recrawl.apis.read.errors import Paused
from recrawl.apis.recount.policy import can_recount
from recrawl.fetch.client import Client
from recrawl.fetch.errors import FetchError
from recrawl.records.hashing import digest
from recrawl.store.apis import passes, slices
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.session import Session

# A pass takes so many values of `each` in turn, or as many as bring all round within so many passes.
IN_TURN = 10


class _Reading(NamedTuple):
    bounds: Bounds
    served: int
    page_size: int


def next_in_turn(items: list[str], last: str | None) -> list[str]:
    ordered = sorted(items, key=lambda item: (last is not None and item <= last, item))
    return ordered[: max(IN_TURN, -(-len(items) // IN_TURN))]


class FilterAudit:
    """For the listings that one lane has read whole."""

    def __init__(self, session: Session, client: Client, intake: Intake) -> None:
        assert session.source.api
        self._session, self._client, self._intake = session, client, intake
        self._without_range = session.source.api.without_range
        self._is_possible = hidden.can_compare(session.source)
        self._read: dict[str, _Reading] = {}

    def note(self, bounds: Bounds, served: int, page_size: int) -> None:
        if self._is_possible:
            self._read.setdefault(bounds.item or "", _Reading(bounds, served, page_size))

    def run(self) -> None:
        """Once the lane's records are stored."""
        session = self._session
        for item in sorted(self._read.keys() & self._wanted()) if self._read else ():
            if found := self._find_hidden(*self._read[item]):
                with session.fenced():
                    session.remember(Fact.HIDES, digest(item.encode()), item)
                    session.tell(
                        FindingKind.DRIFT_FOUND, found.explanation, subject="filter", samples=found.keys
                    )

    def _wanted(self) -> set[str]:
        """Only a source that is recounted, or whose file asks for it, pays for an audit without a cause."""
        session, source = self._session, self._session.source
        is_routine = can_recount(source) or self._without_range is not None
        with session.fenced():
            wanted = passes.items_at_stake(session, any_row=is_routine or source.deletes.misses == 1)
            wanted.update(passes.last_known(session, Fact.HIDES).values())
            if is_routine:
                last = passes.last_known(session, Fact.AUDITED_UP_TO).get("")
                turn = next_in_turn(list({each.item for each in slices.stored(session)}), last)
                session.remember(Fact.AUDITED_UP_TO, detail=turn[-1])
                wanted.update(turn)
        return wanted

    def _find_hidden(self, bounds: Bounds, served: int, page_size: int) -> hidden.Hidden | None:
        """A longer listing alone proves nothing, as records come and go meanwhile."""
        source, found = self._session.source, None
        try:
            for chunk in hidden.unfiltered_if_longer(source, self._client, bounds, served, page_size):
                listed = self._intake.listed(chunk, bounds.item)
                if here := hidden.among(source, listed, bounds, served):
                    found = found or here
                    with self._session.fenced():
                        passes.spare(self._session, [key for key, _ in listed if key])
        except hidden.NotCompared as error:
            # An API may insist on a range, unless the file says otherwise.
            if self._without_range and not isinstance(error.__cause__, FetchError | Paused):
                return hidden.Hidden(f"`api.without_range` does not give the listing: {error}", [])
        return found

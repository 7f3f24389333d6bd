"""A full pass's audit of the since-filter: which listings it asks for in a wider range, and what follows."""

from recrawl.apis import hidden, on_start
from recrawl.apis.intake import Intake
from recrawl.apis.read.bounds import Bounds
from recrawl.apis.read.errors import Paused
from recrawl.apis.recount.policy import can_count_ranges, can_recount
from recrawl.apis.slices import gaps_in
from recrawl.fetch.client import Client
from recrawl.fetch.errors import FetchError
from recrawl.records.hashing import digest
from recrawl.source.sections.api import Api
from recrawl.store.apis import passes, slices, starts
from recrawl.store.apis.slices import Slice
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.session import Session

# A pass takes so many values of `each` in turn, or as many as bring all round within so many passes.
IN_TURN = 10


def next_in_turn(items: list[str], last: str | None) -> list[str]:
    ordered = sorted(items, key=lambda item: (last is not None and item <= last, item))
    return ordered[: max(IN_TURN, -(-len(items) // IN_TURN))]


def audit_filter(session: Session, client: Client) -> None:
    """Once the pass has read all its listings, in however many runs."""
    source, api = session.source, session.source.api
    if not (api and api.cursor and session.run.mode == "full"):
        return
    at_start = api.cursor.type == "time" and on_start.may_hide(source)
    if not (at_start or hidden.can_compare(source)):
        return
    read = [each for each in slices.stored(session) if each.kind == "full"]
    if not read or gaps_in(read):
        return
    listings = {each.item: each for each in read}
    intake = Intake(session, session, client)
    choose, find = (_wanted_on_start, _find_on_start) if at_start else (_wanted, _find_hidden)
    for item in sorted(listings.keys() & choose(session, api, list(listings))):
        if found := find(session, api, client, intake, listings[item]):
            with session.fenced():
                session.remember(Fact.HIDES, digest(item.encode()), item)
                session.tell(FindingKind.DRIFT_FOUND, found.explanation, subject="filter", samples=found.keys)


def _wanted_on_start(session: Session, api: Api, items: list[str]) -> set[str]:
    """It takes a cause: a row on the start that the pass has not met, or a first pass that lacks that day."""
    assert api.cursor
    with session.fenced():
        if (unmet := starts.unmet_on_start(session, api.cursor)) is None:
            return set()
        is_first = session.state().last_full_at is None
        oldest = starts.oldest_versions(session, api.cursor) if is_first else []
        if on_start.is_gap_in_dates(api.cursor.start_version, oldest):
            return set(items)
        return {*unmet, *passes.last_known(session, Fact.HIDES).values()}


def _find_on_start(
    session: Session, api: Api, client: Client, intake: Intake, read: Slice
) -> hidden.Hidden | None:
    item, samples = read.item if api.each is not None else None, list[str]()
    for chunk in on_start.hidden_records(session.source, client, item):
        keys = [key for key, _ in intake.listed(chunk, item) if key]
        samples += [", ".join(key) for key in keys[: hidden.SAMPLES - len(samples)]]
        with session.fenced():
            passes.spare(session, keys)
    return hidden.Hidden(on_start.EXPLANATION, samples) if samples else None


def _wanted(session: Session, api: Api, items: list[str]) -> set[str]:
    """Only a source that counts its ranges, or whose file asks for it, pays for an audit without a cause."""
    source, is_asked_for = session.source, api.without_range is not None
    with session.fenced():
        wanted = set(passes.last_known(session, Fact.HIDES).values())
        if is_asked_for or can_count_ranges(source):
            turn = next_in_turn(items, passes.last_known(session, Fact.AUDITED_UP_TO).get(""))
            session.remember(Fact.AUDITED_UP_TO, detail=turn[-1])
            wanted.update(turn)
        if not wanted.issuperset(items):
            any_row = is_asked_for or can_recount(source) or source.deletes.misses == 1
            wanted |= passes.items_at_stake(session, any_row=any_row)
    return wanted


def _find_hidden(
    session: Session, api: Api, client: Client, intake: Intake, read: Slice
) -> hidden.Hidden | None:
    """A longer listing alone proves nothing, as records come and go meanwhile."""
    if (length := read.length) is None:
        return None
    source, found = session.source, None
    bounds = Bounds(read.item if api.each is not None else None, read.since, read.until)
    try:
        for chunk in hidden.unfiltered_if_longer(source, client, bounds, *length):
            listed = intake.listed(chunk, bounds.item)
            if here := hidden.among(source, listed, bounds, length.served):
                found = found or here
                with session.fenced():
                    passes.spare(session, [key for key, _ in listed if key])
    except hidden.NotCompared as error:
        # An API may insist on a range, unless the file says otherwise.
        if api.without_range and not isinstance(error.__cause__, FetchError | Paused):
            return hidden.Hidden(f"`api.without_range` does not give the listing: {error}", [])
    return found

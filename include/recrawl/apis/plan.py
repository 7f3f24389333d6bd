"""Planning an API run: which slices to read, and in which lane."""

import time

from recrawl.apis.parents import changed_since, due_items, items_of, plan_to_follow
from recrawl.apis.read.bounds import Bounds
from recrawl.apis.read.listing import is_single_file
from recrawl.apis.read.templates import listing_request
from recrawl.apis.recount.policy import can_recount
from recrawl.apis.slices import by_item, continue_from, cut, gaps_in, is_paused
from recrawl.source import Source
from recrawl.source.sections.api import Api
from recrawl.source.sections.cursor import Cursor
from recrawl.source.versions import to_time, to_version
from recrawl.store import sources
from recrawl.store.apis import parents, passes, slices
from recrawl.store.apis.files import reopen_voided
from recrawl.store.apis.slices import Slice, SliceKind
from recrawl.store.apis.state import api_state, keep_api_state
from recrawl.store.counts import Count
from recrawl.store.findings import FindingKind
from recrawl.store.passes import Pass, choose_pass, open_backfill
from recrawl.store.session import Session
from recrawl.store.writing.fill import fills

Changes = tuple[list[Slice], list[Slice]]  # the slices to drop, and those to add


def plan(session: Session, api: Api, files: list[str] | None) -> list[str]:
    """Store the run's slices, and return a label for each lane. The caller holds the fence."""
    if session.run.mode == "replay":
        return ["quarantined records"]
    slices.remove_tail(session)
    # Fixed before any request: what changes while the run reads belongs to the next run.
    now = to_version(session.run.started_at) if api.cursor and api.cursor.type == "time" else None
    dropped, added = (_backfill if session.run.mode == "backfill" else _scheduled)(session, api, now, files)
    slices.remove(session, dropped)
    slices.add(session, added)
    return [_label(api.cursor, first, count) for first, count in slices.deal(session)]


def _scheduled(session: Session, api: Api, now: int | None, files: list[str] | None) -> Changes:
    # Asked before the parent's rows are read, as its next run may be writing them.
    parent_run_id = parents.last_closed_run(session.db, api.parent) if api.parent else None
    items, leftovers = items_of(session.db, api, files), slices.stored(session)
    paused = is_paused(each for each in leftovers if each.kind == "full")
    is_wanted = api_state(session).wants_pass or _approves_what_may_be_back(session)
    is_wanted = is_wanted and session.state().pass_started_at is None
    # Without a cursor, nothing would catch up on what has changed in the finished slices.
    choice = choose_pass(session, paused=paused, always_full=api.reads_everything or is_wanted)
    slices.forget_items_besides(session, items)
    kept = [] if choice is Pass.BEGIN else leftovers
    kind: SliceKind = "incremental"
    if choice is Pass.BEGIN or (choice is Pass.CONTINUE and api.cursor is None):
        kind = "full"
    if api.parent and not kept:
        plan_to_follow(session, api.parent, parent_run_id)
    if api.parent and api.parent.changed and choice is Pass.NONE:
        items = sorted(due_items(session, api, api.parent, kept).intersection(items))
    if api.cursor is None:
        kept = _still_current(session, api, kept, choice)
    dropped, added = continue_from(api.cursor, items, kept, watermarks(session, api), now, kind)
    ids = {each.id for each in kept}
    return dropped + [each for each in leftovers if each.id not in ids], added


def _approves_what_may_be_back(session: Session) -> bool:
    """A record or a field may return with its old version, which only a pass or the recount would see."""
    if not session.run.approve_deletes:
        return False
    has_vanished = any(fill.vanished_in for fill in fills(session.source, session.state().fill).values())
    return has_vanished or (passes.holds_absent_rows(session) and not can_recount(session.source))


def _still_current(session: Session, api: Api, kept: list[Slice], choice: Pass) -> list[Slice]:
    """Without a cursor, a slice that an earlier run finished would stand in for this run's own."""
    if choice is Pass.NONE or (api.sync and not gaps_in(kept)):
        return gaps_in(kept)
    # A pass that pauses must get to its end, however often the parents change.
    if not (kept and api.parent and api.parent.changed) or is_paused(kept):
        return kept
    changed = set(changed_since(session, api.parent, api_state(session).planned_parent_run_id))
    return [each for each in kept if each.item not in changed]


def plan_resync(session: Session, api: Api) -> bool:
    """Where a sync token has expired, the run becomes a full pass. Returns whether it has."""
    if not api.sync or session.run.mode != "incremental":
        return False
    with session.fenced():
        read = slices.stored(session)
        if not any(each.state == "expired" for each in read):
            return False
        session.tell(FindingKind.INFO, "The sync token has expired, so everything is read again.")
        choose_pass(session, paused=False, always_full=True)
        session.record_plan([])
        slices.remove(session, read)
        slices.add(session, [Slice("full", item) for item in by_item(read)])
        return True


def plan_rereading(session: Session) -> bool:
    """A pass does not end on a 304 that another file's rows have overtaken. Returns whether it reads on."""
    if session.run.mode != "full" or not is_single_file(session.source):
        return False
    with session.fenced():
        return not gaps_in(slices.stored(session)) and reopen_voided(session)


def plan_earlier_files(session: Session, cursor: Cursor | None) -> bool:
    """A row that has left its day's file falls to the latest other one. Returns whether the pass reads on."""
    if session.run.mode != "full" or cursor is None or cursor.field or not cursor.names_files:
        return False
    with session.fenced():
        gaps = gaps_in(each for each in slices.stored(session) if each.kind == "full")
        return not gaps and passes.reopen_for_withdrawn(session, session.state().pass_began)


def _backfill(session: Session, api: Api, now: int | None, files: list[str] | None) -> Changes:
    run, items, leftovers = session.run, items_of(session.db, api, files), slices.stored(session)
    if open_backfill(session) and leftovers:
        done = f"{len(leftovers) - len(gaps_in(leftovers))} of {len(leftovers)} slices are done"
        session.tell(FindingKind.INFO, f"The backfill goes on where it stopped: {done}.")
        return [], []
    state = api_state(session)
    earliest = min((since for since in (run.since, state.backfilled_from) if since is not None), default=None)
    keep_api_state(session, state._replace(backfilled_from=earliest, correction=None))
    until = min((end for end in (run.until, now) if end is not None), default=None)
    return leftovers, [each for item in items for each in cut(api.cursor, "backfill", item, run.since, until)]


def plan_tail(session: Session, cursor: Cursor | None) -> bool:
    """Before a full pass flags a row, read what has changed since the pass began. Returns whether it must.

    A record that is edited during a pass moves past `until`, or to a page that was read, and looks absent.
    """
    if session.run.mode != "full" or cursor is None or cursor.type != "time":
        return False
    with session.fenced():
        slices.remove_tail(session)
        read, began = slices.stored(session), session.state().pass_began
        if gaps_in(read) or all_rows_are_new(session):
            return False
        if not passes.would_flag(session, began, reach_of(session, read)):
            return False
        # The overlap is also how far ahead the source's clock may be.
        until = to_version(session.db.time_of(time.monotonic())) + cursor.overlap_span
        tail = [
            each for item in by_item(read) for each in cut(cursor, "tail", item, to_version(began), until)
        ]
        slices.add(session, tail)
        return bool(tail)


def all_rows_are_new(session: Session) -> bool:
    """Whether this run inserted every active row, so that none can be absent."""
    return session.counts()[Count.INSERTED] == session.state().active_rows


def chosen_start(session: Session) -> int | None:
    """Rows from before this are not judged. The default spares none, unless a backfill went behind it."""
    cursor = session.source.cursor
    if cursor is None or cursor.has_no_start:
        return None
    earliest = api_state(session).backfilled_from
    is_chosen = cursor.start or (earliest is not None and earliest < cursor.start_version)
    if not is_chosen or passes.met_most_before(session, cursor.well_before_start):
        return None  # An API that ignores the start lists the older records too, so it shows their deletes.
    return cursor.start_version


def reach_of(session: Session, read: list[Slice]) -> passes.Reach:
    """A day's file may hold records that are dated before the start."""
    source, api = session.source, session.source.api
    if not (api and api.cursor and api.cursor.names_files):
        return passes.Reach(chosen_start(session), [])
    days = (Bounds(each.item if api.each is not None else None, each.since, each.until) for each in read)
    urls = (listing_request(source, day, None, first=True, validators=None).url for day in days)
    return passes.Reach(chosen_start(session), [url.partition("?")[0] for url in urls])


def but_for_older_rows(source: Source, reason: str) -> str:
    """Completes a sentence which says that everything is read again."""
    cursor = source.cursor
    if cursor and cursor.has_chosen_start:
        return f"{reason.removesuffix('.')}, but for any rows from before `cursor.start`."
    return reason


def watermarks(session: Session, api: Api) -> dict[str, int]:
    """By `each` value. A source without `each` goes by crawl_checkpoints, which people may set by hand."""
    if api.each is not None:
        return slices.watermarks(session)
    moment, last_id = sources.checkpoint(session)
    if api.cursor and api.cursor.type == "id":
        return {} if last_id is None else {"": last_id}
    return {} if moment is None else {"": to_version(moment)}


def _label(cursor: Cursor | None, first: Slice, count: int) -> str:
    words = [first.item[:80]] if first.item else []
    if cursor and cursor.type == "time":
        words.append(" to ".join(f"{to_time(end or 0):%Y-%m-%d %H:%M}" for end in (first.since, first.until)))
    elif cursor:
        words.append(f"from id {first.since}")
    if count > 1:
        words.append(f"and {count - 1:,} more")
    return " ".join(words) or "whole listing"

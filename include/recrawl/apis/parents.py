"""Following a parent's rows: which listings a run reads, and what becomes of a flagged parent's children."""

import json
from datetime import datetime

from recrawl.apis.slices import FINISHED
from recrawl.source.sections.api import Api, EachFile, EachRows
from recrawl.store import deletes
from recrawl.store.apis import parents, passes
from recrawl.store.apis.slices import Slice
from recrawl.store.apis.state import ApiState, api_state, keep_api_state
from recrawl.store.counts import Count
from recrawl.store.database import Database
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.session import Session
from recrawl.store.verdict import Verdict
from recrawl.store.writing import clashes
from recrawl.wording import count


def items_of(db: Database, api: Api, files: list[str] | None) -> list[str]:
    """The values of `each`, or one empty text. `files` are those of its index, if it has one."""
    if isinstance(api.each, EachFile):
        return files or []
    return parents.items(db, api.each) if isinstance(api.each, EachRows) else list(api.each or [""])


def plan_to_follow(session: Session, each: EachRows, parent_run_id: int | None) -> None:
    state = api_state(session)
    keep_api_state(session, state._replace(planned_parent_run_id=parent_run_id))
    if each.changed and (newest := parents.newest_version(session.db, each)) is not None:
        followed = str(state.parent_run_id)
        versions = {str(parent_run_id): str(newest)} | passes.last_known(session, Fact.FOLLOWED)
        for run in {followed, str(parent_run_id)} & versions.keys():
            session.remember(Fact.FOLLOWED, run, versions[run])


def changed_since(session: Session, each: EachRows, run_id: int | None) -> list[str]:
    """The values whose row has changed, or has got a new version, since that run of the parent."""
    version = passes.last_known(session, Fact.FOLLOWED).get(str(run_id))
    return parents.items(session.db, each, after_run=run_id, after_version=int(version) if version else None)


def due_items(session: Session, api: Api, each: EachRows, leftovers: list[Slice]) -> set[str]:
    """For `each.changed`: those whose parent has changed, and those that an earlier run left open."""
    state = api_state(session)
    changed = changed_since(session, each, state.parent_run_id)
    # A shared record may be listed elsewhere, so no further miss here would settle it.
    missed = [] if state.shared_at else parents.items_with_misses(session)
    due = {*changed, *missed, *_to_try_again(session), *(left.item for left in leftovers)}
    return due.union(parents.witness(session, missed)) if missed and api.cursor is None else due


def _to_try_again(session: Session) -> list[str]:
    items: list[str] = json.loads(passes.last_known(session, Fact.NOT_FOUND).get("", "[]"))
    return items


def follow(
    session: Session, api: Api, each: EachRows, read: list[Slice], before: dict[str, int], verdict: Verdict
) -> None:
    """The parent's part of the commit of an incremental or full run. `before` are the old watermarks."""
    state, db = api_state(session), session.db
    _tell_of_unread(session, each, read)
    if each.changed and session.run.mode == "full":
        _audit(session, api, each, state.parent_run_id, before)
    elif each.changed and api.cursor is None:
        verdict.absent_as_of = None
        whole = [part.item for part in read if part.state in FINISHED and not part.resumable]
        if whole and not (session.is_repeat() or passes.keyless(session).records):
            deletes.cancel_returned(session)
            parents.miss_unseen(session, whole, may_flag=not state.shared_at)
            clashes.drop_unmet(session, whole)
    if verdict.status != "succeeded":
        return
    flagged = parents.items(db, each, after_run=state.parent_run_id, active=False)
    active = parents.items(db, each) if flagged or deletes.pending(session) else []
    parents.orphan(session, set(flagged).difference(active), active)
    if each.changed:
        _conclude_audit(session, api, each, state, flagged)
    verdict.reasons.append("orphaned")
    if not state.shared_at:  # Else another parent may list them, which only a pass shows.
        verdict.searched_until = session.now()
    keep_api_state(session, state._replace(parent_run_id=state.planned_parent_run_id))


def _tell_of_unread(session: Session, each: EachRows, read: list[Slice]) -> None:
    """A 404 is no news under a row that the parent has missed itself. Some servers answer 500 there."""
    gone, broken = (
        {part.item for part in read if part.state in states} for states in (["gone"], ["cut", "failed"])
    )
    missed = set(parents.items(session.db, each, missed=True)) if gone or broken else set()
    if each.changed:  # A new parent's listing may not be there yet.
        again = (gone - missed).difference(_to_try_again(session))
        session.remember(Fact.NOT_FOUND, detail=json.dumps(sorted(again)))
    lasting = _never_listed(session, each, read, gone - missed)
    if lasting:
        session.tell(
            FindingKind.DRIFT_FOUND,
            f"{each.source} still shows {count(len(lasting), 'row')} whose listing answers 404 or 410, so "
            "any records there are missing. Check that `api.url` fits these values. Only if that is how the "
            "API says that there are none, add `rules: [{status: 404, then: empty}]`.",
            subject="unread parents",
            samples=sorted(lasting),
        )
    if unexplained := sorted(gone - missed - lasting):
        session.tell(
            FindingKind.WARNING,
            f"{session.source.name} gets 404 or 410 for {count(len(unexplained), 'row')} of {each.source}, "
            f"which counts as an empty listing. If the cause is a delete, {each.source} will find it. "
            "If it is how the API says that there are none, add `rules: [{status: 404, then: empty}]`.",
            subject="parents",
            samples=unexplained,
        )
    if explained := sorted(broken & missed):
        session.tell(
            FindingKind.WARNING,
            f"{session.source.name} cannot read the listing under {count(len(explained), 'row')} that "
            f"{each.source} has missed, and may soon flag as deleted. A flagged row's listing is not asked "
            f"for; to settle it now, run `recrawl run {each.source} --mode full`.",
            subject="missed parents",
            samples=explained,
        )


def _never_listed(session: Session, each: EachRows, read: list[Slice], gone: set[str]) -> set[str]:
    """Those that the parent has seen since their listing first answered 404: no delete explains that."""
    before: dict[str, str] = json.loads(passes.last_known(session, Fact.UNLISTABLE).get("", "{}"))
    asked = {part.item for part in read if part.state in FINISHED}
    since = {item: at for item, at in before.items() if item not in asked and session.run.mode != "full"}
    now = session.now().isoformat() if gone else ""
    since |= {item: before.get(item, now) for item in gone}
    if doubted := {item for item in gone if before.get(item)}:
        latest = max(datetime.fromisoformat(before[item]) for item in doubted)
        since |= dict.fromkeys(doubted.intersection(parents.items(session.db, each, seen_after=latest)), "")
    if since or before:
        session.remember(Fact.UNLISTABLE, detail=json.dumps(since))
    return {item for item, at in since.items() if not at}


def _audit(
    session: Session, api: Api, each: EachRows, followed: int | None, watermarks: dict[str, int]
) -> None:
    """Only the parent's next run can tell whether such a row has changed since its last."""
    is_routine = followed is not None and not session.recall(Fact.REREAD) and not session.recall(Fact.FIRST)
    if not (is_routine and session.counts()[Count.FETCHED]):
        return
    # What reading the listing would not have shown either is no fault of the parent's.
    is_versioned = bool(api.cursor and api.cursor.field)
    parents.suspect_unchanged(
        session,
        changed_since(session, each, followed),
        watermarks if is_versioned else {},
        new_only=not is_versioned and bool(api.cursor or api.detail),
    )


def _conclude_audit(session: Session, api: Api, each: EachRows, state: ApiState, flagged: list[str]) -> None:
    if not (suspects := parents.suspects(session, each, state.parent_run_id, state.planned_parent_run_id)):
        return
    changed = changed_since(session, each, state.parent_run_id)
    if quiet := sorted(suspects.difference(changed, flagged, parents.items(session.db, each, missed=True))):
        is_by_clock = api.cursor and not api.cursor.field
        session.tell(
            FindingKind.DRIFT_FOUND,
            f"Records changed under rows of {each.source} that did not, so that only the last full pass "
            f"found the change. Remove `each.changed`, or give {each.source} a field that moves with its "
            f"children.{' If it has one, widen `cursor.overlap`.' if is_by_clock else ''}",
            subject="parents",
            samples=quiet,
        )

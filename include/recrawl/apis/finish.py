"""An API's part of the commit: the watermark, and what a complete pass shows to be absent."""

from datetime import datetime, timedelta

from recrawl.apis import tombstones
from recrawl.apis.detail_loader import audit_began
from recrawl.apis.hidden import why_files_are_skipped
from recrawl.apis.parents import follow
from recrawl.apis.plan import all_rows_are_new, chosen_start, reach_of, watermarks
from recrawl.apis.read.bounds import unit_of
from recrawl.apis.read.listing import is_single_file
from recrawl.apis.recount.policy import after_pass
from recrawl.apis.slices import conclude, gaps_in
from recrawl.source.sections.api import Api
from recrawl.source.sections.cursor import Cursor
from recrawl.source.versions import to_time
from recrawl.store import deletes, quarantine, sources
from recrawl.store.apis import details, passes, slices, starts
from recrawl.store.apis.slices import Slice
from recrawl.store.apis.state import api_state, keep_api_state
from recrawl.store.counts import Count
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.passes import close_backfill, close_pass
from recrawl.store.session import Session
from recrawl.store.verdict import Unconfirmed, Verdict
from recrawl.wording import count

# Changes that the cursor missed are an alert once they are more than both of these.
FEW_EDITS = 10
SILENT_SHARE = 0.05
# A new source may go without a file for so many of its days.
FEW_FILES = 7
LONG_BREAK = timedelta(days=14)
_SHARED_KEY = "If a new record can take the key of a deleted one, add a field to `key` that tells them apart."


def finish(session: Session, api: Api) -> Verdict:
    mode, last_pass = session.run.mode, session.state().last_full_at
    if api.cursor and session.recall(Fact.REREAD):
        _warn_of_older_rows(session, api.cursor)
    if mode == "replay":
        return Verdict(reasons=["tombstone"], absent_as_of=last_pass)
    read, before = slices.stored(session), watermarks(session, api)
    found = conclude(api.cursor, mode, read, before)
    verdict = Verdict(found.status, found.error, reasons=["tombstone"], absent_as_of=last_pass)
    succeeded = found.status == "succeeded"

    may_be_older = api_state(session).backfilled_from is not None and (
        mode == "backfill" or found.completes_pass
    )
    if api.cursor and not api.cursor.gives_versions and may_be_older:
        starts.place_backfilled(session, api.cursor)
    if mode == "backfill" and api.deleted_if:
        deletes.recall_tombstones(session)
    if mode != "backfill" or (succeeded and close_backfill(session)):
        _advance(session, api, found.watermarks, verdict)
    if mode != "backfill" and api.sync:
        slices.keep_sync_tokens(session)
    if api.cursor and api.cursor.names_files and succeeded:
        if not (before or found.watermarks):
            _tell_of_no_files(session, len(read))
        elif mode != "backfill":
            _tell_of_ended_files(session, read)
    if why := why_files_are_skipped(session.source):
        session.tell(FindingKind.DRIFT_FOUND, f"{why}.", subject="files")
    if mode != "backfill" and api.cursor and api.cursor.field:
        _audit_cursor(session, api, api.cursor, before)
    if mode != "full" and api.cursor and not api.cursor.keeps_old_versions:
        _warn_of_outdated(session)
    for each in [each for each in read if each.state == "done" and each.reason][:1]:
        session.tell(FindingKind.DRIFT_FOUND, f"In the listing, {each.reason}.", subject="pages")
    if found.completes_pass:
        verdict.searched_until = session.state().pass_began
        whole = [each for each in read if each.kind == "full"]
        reach = reach_of(session, whole)
        verdict.read_from = reach.start
        _complete_pass(session, api, whole, reach)
        if found.tail_gap:
            _tell_of_unread_tail(session, found.tail_gap)
        else:
            verdict.reasons.append("absent")
            verdict.absent_as_of = None
    elif mode == "full" and api.cursor and not api.cursor.log:
        _tell_of_outdated(session, passes.outdated_so_far(session, session.state().pass_began))
    elif mode == "incremental" and succeeded:
        # This run has read what the last pass's tail would have, had that been cut short.
        verdict.reasons.append("absent")
        recount = api_state(session)
        if recount.balanced and recount.counted_run_id == session.run_id:
            verdict.absent_as_of = None
        verdict.rejudges_held = passes.awaits_tail(session)
        session.count({Count.NOT_DUE: max(_not_met(session, Count.GONE), 0)})
    if api.parent and mode != "backfill":
        follow(session, api, api.parent, read, before, verdict)
    slices.remove(session, found.spent)
    if mode != "backfill":
        verdict.unconfirmed = _unconfirmed(session, api)
    return verdict


def _warn_of_older_rows(session: Session, cursor: Cursor) -> None:
    """An edit makes a pass read everything again, but a pass begins at the start."""
    if (start := chosen_start(session)) is None or not (
        older := passes.unread_before(session, start)
    ).records:
        return
    # A step further back, as a server may leave out `since` itself.
    ends = (int(older.oldest) - unit_of(cursor), start)
    since, until = (end if cursor.type == "id" else f"{to_time(end):%Y-%m-%dT%H:%M:%SZ}" for end in ends)
    session.tell(
        FindingKind.WARNING,
        f"{count(older.records, 'row is', 'rows are')} from before `cursor.start`, where no pass reads, so "
        "the edit has not reached them. To refresh them, run "
        f"`recrawl run {session.source.name} --mode backfill --since {since} --until {until}`.",
        subject="older rows",
    )


def _tell_of_no_files(session: Session, asked: int) -> None:
    message = "No day has a file with records so far: see `api.url` and `cursor.format`."
    kind = FindingKind.DRIFT_FOUND if asked > FEW_FILES else FindingKind.WARNING
    session.tell(kind, message, subject="files")


def _tell_of_ended_files(session: Session, read: list[Slice]) -> None:
    last = max((each.since or 0 for each in read if each.records), default=0)
    later = {each.since or 0 for each in read if (each.since or 0) > last}
    if last and len(later) > FEW_FILES and to_time(max(later)) - to_time(last) > LONG_BREAK:
        message = (
            f"The last file with records is that of {to_time(last):%Y-%m-%d}, and the {len(later):,} "
            "after it are missing or empty. If their names have changed, see `api.url` and `cursor.format`."
        )
        session.tell(FindingKind.DRIFT_FOUND, message, subject="files")


def _tell_of_unread_tail(session: Session, gap: str) -> None:
    """The next run makes up for it. Where that is a pass with the same gap, no run may ever."""
    if passes.awaits_tail(session):
        session.tell(
            FindingKind.ROWS_UNCONFIRMED,
            "Rows that are missing from the listing stay active, because two passes in a row could not "
            f"read what had changed while they ran: {gap}",
            subject="tail",
        )
    else:
        session.tell(FindingKind.WARNING, f"Nothing is flagged for absence yet: {gap}")
    session.remember(Fact.TAIL_UNREAD)


def drop_withdrawn(session: Session) -> None:
    if session.run.mode not in ("incremental", "full") or session.source.deletes.append_only:
        return
    read = slices.stored(session)
    done = [each for each in read if each.state == "done" and not each.reason]
    is_pass = session.run.mode == "full" and not gaps_in(read)
    items = [each.item for each in done if each.kind == "full"] if is_pass else []
    quarantine.drop_withdrawn(session, items, reach_of(session, done))


def rows_listed(session: Session) -> int | None:
    """The active rows that a pass, or a backfill of everything, has met, if this run completes one."""
    run, state = session.run, session.state()
    read = [each for each in slices.stored(session) if each.kind == run.mode]
    is_whole = run.mode == "full" or (run.mode, run.since, run.until) == ("backfill", None, None)
    if not is_whole or gaps_in(read):
        return None
    unchanged = [each.item for each in read if each.state == "unchanged"]
    began = state.backfill_started_at if run.mode == "backfill" else None
    return passes.count_met(session, began or state.pass_began, unchanged)


def _advance(session: Session, api: Api, reached: dict[str, int], verdict: Verdict) -> None:
    succeeded = verdict.status == "succeeded"
    if api.cursor is None:
        verdict.watermark = session.run.started_at if succeeded else None
        return
    if api.each is not None:
        slices.advance_watermarks(session, reached)
    # With `each`, the checkpoint speaks for all values, so it waits for the slowest.
    if reached and (api.each is None or succeeded):
        if api.cursor.type == "id":
            verdict.last_id = max(reached.values())
        else:
            verdict.watermark = to_time(max(reached.values()))


def _audit_cursor(session: Session, api: Api, cursor: Cursor, before: dict[str, int]) -> None:
    """What a routine pass changes behind the watermark, incremental runs have missed."""
    counts = session.counts()
    if counts[Count.RECORDS] and not counts[Count.VERSIONED]:
        message = f"No record has a readable `{cursor.field}`, so each run reads them all: see `cursor`."
        session.tell(FindingKind.WARNING, message, subject="cursor")
    if session.run.mode != "full" or not counts[Count.FETCHED] or session.state().last_full_at is None:
        return
    if session.recall(Fact.HELD_BACK):  # What this pass has caught up on is no fault of the cursor's.
        return
    limits = {item: watermark - cursor.overlap_span for item, watermark in before.items()}
    # An id cursor never sees edits, as its users know.
    behind = passes.behind(session, limits, new_only=cursor.type == "id")
    if missed := max(behind.records, counts[Count.EDITED_SILENTLY] if cursor.type == "time" else 0):
        is_many = missed > max(FEW_EDITS, SILENT_SHARE * counts[Count.RECORDS])
        where = ", or only in their `detail`" if api.detail else ""
        session.tell(
            FindingKind.DRIFT_FOUND if is_many else FindingKind.WARNING,
            f"{count(missed, 'record')} changed while their `{cursor.field}` stayed the same{where}, "
            "or came in behind the watermark, so that only this full pass found them. Shorten `full_pass`, "
            "widen `cursor.overlap`, or mark a field that always changes `volatile`.",
            subject="cursor",
            samples=behind.samples,
        )


def _complete_pass(session: Session, api: Api, read: list[Slice], reach: passes.Reach) -> None:
    source, began = session.source, session.state().pass_began
    passes.record_reads(session, began, reach, single_file=is_single_file(source))
    if api.deleted_if and not api.sync:
        _tell_of_live_and_deleted(session, api, began)
    deletes.cancel_returned(session)
    if api.deleted_if:
        tombstones.audit(session, api.deleted_if, began)
    unseen = passes.find_unseen(session, began, reach, may_be_any=not all_rows_are_new(session))
    is_log = bool(api.cursor and api.cursor.log)
    outdated = passes.take_outdated(session, session.counts()[Count.STALE], is_log=is_log)
    _tell_of_outdated(session, outdated)
    absent = 0 if source.deletes.append_only else unseen - outdated.active
    vetoed = absent if absent and _is_vetoed(session, absent) else 0
    if absent and not vetoed and not session.is_repeat():
        passes.miss_unseen(session, began)
    if any(each.state == "unchanged" for each in read):
        session.count({Count.NOT_MODIFIED: passes.vouch_for_unchanged_files(session)})
        # A row that has left one file may be in another, which was not read.
        if len(read) > 1 and passes.has_first_misses(session, began):
            slices.forget_validators(session)
    if _not_met(session, Count.NOT_MODIFIED) != unseen:
        sources.recount(session)  # Someone may have removed rows by hand.
    _remember_pass(session, began, vetoed)
    close_pass(session)


def _tell_of_live_and_deleted(session: Session, api: Api, began: datetime) -> None:
    """Only a log lists both on purpose. The values of `each` are read in no order, so chance would decide."""
    has_each, is_log = api.each is not None, bool(api.cursor and api.cursor.keeps_old_versions)
    keys = list(session.recall(Fact.BURIED))
    if has_each or not is_log:
        keys += passes.live_and_deleted(session, began, has_each=has_each).samples
    if keys:
        slices.forget_validators(session)  # A 304 would end the alert.
        cure = "`cursor.log: true`" if api.cursor and api.cursor.field else "`cursor.field`"
        if is_log and not has_each:
            cure = "`cursor.field` to one without ties, or ask for the oldest first"
        session.tell(
            FindingKind.DRIFT_FOUND,
            "Records are listed both as live and as deleted, so the newer one wins or, where no version "
            f"tells, the one that is read last. {_SHARED_KEY} "
            f"Else set {cure}{', or narrow `each`' * has_each}.",
            subject="live and deleted",
            samples=dict.fromkeys(keys),
        )


def _warn_of_outdated(session: Session) -> None:
    """A replica that lags does this too, so the alert is left to a full pass."""
    if outdated := session.counts()[Count.RECORDS_OUTDATED]:
        message = (
            f"{count(outdated, 'record')} came in an older state than the stored one, which is kept. "
            f"`recrawl run {session.source.name} --mode full` shows whether the source has gone back."
        )
        session.tell(FindingKind.WARNING, message, subject="versions")


def _tell_of_outdated(session: Session, outdated: passes.Outdated | passes.Sampled) -> None:
    if outdated.records:
        session.tell(
            FindingKind.DRIFT_FOUND,
            f"The API lists {count(outdated.records, 'record')} in an older version than the stored one, "
            "which is kept. "
            f"If the source was rolled back on purpose, run `recrawl reset {session.source.name}`."
            + f" {_SHARED_KEY}"
            * bool(session.source.api and session.source.api.deleted_if),
            subject="versions",
            samples=outdated.samples,
        )


def _remember_pass(session: Session, began: datetime, vetoed: int) -> None:
    counts, state = session.counts(), api_state(session)
    state = state._replace(
        details_at=audit_began(session) or state.details_at or began,
        shared_at=state.shared_at if state.shared_at and state.shared_at >= began else None,
        read_from=session.source.start_version,
        vetoed_rows=vetoed,
        vetoed_passes=state.vetoed_passes + 1 if vetoed else 0,
    )
    one_to_one = not (counts[Count.RECORDS_DROPPED] or counts[Count.CLASHED] or session.recall(Fact.SPARED))
    keep_api_state(session, after_pass(session.source, state, rows_match_records=one_to_one))


def _unconfirmed(session: Session, api: Api) -> list[Unconfirmed]:
    """Beside the rows that have been missed, which the commit counts itself."""
    state, found = api_state(session), []
    if state.vetoed_rows and (keyless := passes.keyless(session)).records:
        why = "are missing from the listing, but records without a readable key may be theirs: see `key`"
        overdue = state.vetoed_passes >= session.source.deletes.misses
        found.append(Unconfirmed("keys", state.vetoed_rows, why, keyless.samples, overdue))
    for overdue in (False, True) if api.detail else ():
        if (lagging := details.lagging(session, overdue=overdue)).records:
            why = "have a `detail` that is older than their listed record. Later runs ask for it again"
            found.append(Unconfirmed("details", lagging.records, why, lagging.samples, overdue))
    return found


def _not_met(session: Session, also: Count) -> int:
    """The active rows, less the records that this run has read, and those with a further outcome."""
    counts = session.counts()
    return session.state().active_rows - counts[Count.SAME_HASH] - counts[Count.FETCHED] - counts[also]


def _is_vetoed(session: Session, absent: int) -> bool:
    keyless = passes.keyless(session)
    if keyless.records:
        session.count({Count.DELETES_VETOED: absent})
        session.tell(
            FindingKind.DELETES_HELD,
            f"{count(absent, 'row is', 'rows are')} missing from the listing but still active, because "
            f"{count(keyless.records, 'record has', 'records have')} no readable key, and any row may "
            f"be meant ({keyless.reason}). "
            f"Fix the key's field in {session.source.path.name}, or drop such records in a `hook`.",
            subject="keys",
            samples=keyless.samples,
        )
    return bool(keyless.records)

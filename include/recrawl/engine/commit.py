"""The one transaction that ends a run."""

from recrawl.alerts.watches import post_digests
from recrawl.engine.deletes import flag_deletes
from recrawl.engine.invariants import (
    check_account,
    tell_of_clashes,
    tell_of_new_keys,
    tell_of_redacted,
    tell_of_unconfirmed,
)
from recrawl.engine.vanished import doubts_tombstones, judge_parked
from recrawl.engine.work import Work
from recrawl.store import runs, sources
from recrawl.store.counts import Count, Counts
from recrawl.store.session import Session
from recrawl.store.tables import history, reshaping
from recrawl.store.tables.children import child_tables
from recrawl.store.verdict import Verdict


def commit(session: Session, work: Work, usage: Counts) -> None:
    """The watermark, last_seen_at, the soft-delete flags and the run's status move together or not at all."""
    with session.fenced():
        session.refresh_shape()
        session.count(usage)
        judge_parked(session, work)
        check_account(session.counts())
        before = session.state()
        verdict = work.finish(session)
        if doubts_tombstones(session):
            verdict.reasons = [reason for reason in verdict.reasons if reason != "tombstone"]
        after = session.state()
        # When the full pass began, if this run completes one.
        pass_began = None if after.pass_started_at else before.pass_started_at
        if pass_began or after.last_full_at != before.last_full_at:
            history.close_orphans(session)
            for child in child_tables(session):
                child.flag_orphans()
            records = session.counts()[Count.RECORDS]
            if records and (before.last_full_at is None or 2 * records >= after.active_rows):
                reshaping.end_survey(session)
        if session.source.api:
            reshaping.tell_of_misspellings(session)
        undecided = flag_deletes(session, verdict, pass_began)
        tell_of_unconfirmed(session, undecided + verdict.unconfirmed)
        tell_of_clashes(session, pass_began, verdict.read_from)
        tell_of_new_keys(session, verdict.read_from)
        tell_of_redacted(session, ends_pass=pass_began is not None)
        _advance(session, verdict)
        post_digests(session)
        runs.close(session.db, session.run_id, verdict.status, verdict.error)


def _advance(session: Session, verdict: Verdict) -> None:
    reached, succeeded = sources.Checkpoint(verdict.watermark, verdict.last_id), verdict.status == "succeeded"
    if reached != sources.Checkpoint() or (succeeded and session.run.mode in ("incremental", "full")):
        sources.advance_checkpoint(session, reached, session.run.started_at if succeeded else None)

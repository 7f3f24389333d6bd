"""Full passes and backfills, which may each take several runs."""

from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Any

from recrawl.source import Source
from recrawl.store.session import Session


class Pass(Enum):
    NONE = auto()
    BEGIN = auto()
    CONTINUE = auto()


def is_due(last: datetime | None, every: timedelta | None, now: datetime) -> bool:
    return last is not None and every is not None and due_after(last, every) <= now


def due_after(last: datetime, every: timedelta) -> datetime:
    """A little early, or a daily cron job that starts a second sooner than yesterday would miss `1d`."""
    return last + every - min(every / 100, timedelta(minutes=5))


def validators_trusted_for(source: Source) -> timedelta | None:
    """How long 304s may stand for a listing or a file. No audit covers these, so it is then read whole."""
    every = source.full_pass_every
    return None if every is None else max(every, timedelta(days=1))


def pass_for(state: Any, every: timedelta | None, now: datetime, *, asked: bool, paused: bool) -> Pass:
    """`paused`: the open pass was stopped on purpose. One that broke off is begun anew in time."""
    if state.pass_started_at is not None:
        return (
            Pass.BEGIN
            if not paused and (asked or is_due(state.pass_started_at, every, now))
            else Pass.CONTINUE
        )
    if asked or state.last_full_at is None or is_due(state.last_full_at, every, now):
        return Pass.BEGIN
    return Pass.NONE


def choose_pass(session: Session, *, paused: bool, always_full: bool = False) -> Pass:
    """Decide whether this run is part of a full pass, and record that."""
    run, state, by_hand = session.run, session.state(), session.run.mode == "full"
    every = session.source.full_pass_every
    choice = pass_for(state, every, run.scheduled_at, asked=by_hand or always_full, paused=paused)
    if choice is Pass.BEGIN:
        # One that was asked for and broke off is still owed, with all that it would not have spared.
        by_hand |= state.pass_started_at is not None and state.pass_by_hand
        session.execute("sources.open_pass", at=run.started_at, by_hand=by_hand)
    if choice is not Pass.NONE:
        session.run = run._replace(mode="full")
    return choice


def close_pass(session: Session) -> None:
    session.execute("sources.close_pass", at=session.run.scheduled_at)


def open_backfill(session: Session) -> bool:
    """Record the run's backfill. Returns whether it is one that was cut short before."""
    run = session.run
    wanted = f"{'' if run.since is None else run.since}..{'' if run.until is None else run.until}"
    if session.state().backfill_range == wanted:
        return True
    session.execute("sources.open_backfill", range=wanted, at=run.started_at)
    return False


def close_backfill(session: Session) -> bool:
    """Returns whether it read everything for a source that had never been read, and so was its first pass."""
    session.execute("sources.close_backfill")
    run, state = session.run, session.state()
    checkpoint = session.row("sources.checkpoint")
    has_mark = checkpoint is not None and any(mark is not None for mark in checkpoint)
    is_first = run.since is None and run.until is None and not has_mark and state.pass_started_at is None
    if is_first and state.last_full_at is None:
        close_pass(session)
    return is_first

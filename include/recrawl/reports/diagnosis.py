"""What is wrong with a source and what to do about it, in plain words."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from recrawl.reports.wording import count, relative, span
from recrawl.source import Source

if TYPE_CHECKING:
    from recrawl.reports.health import Health

STATES = ("failing", "stale", "attention", "new", "ok")  # Worst first.


class OpenAlert(NamedTuple):
    rule: str
    message: str
    command: str | None
    samples: list[str]
    run_id: int | None
    opened_at: datetime

    def as_json(self) -> dict[str, Any]:
        return {**self._asdict(), "opened_at": self.opened_at.isoformat()}


class Problem(NamedTuple):
    """Commands in `text` and `action` stand between backticks."""

    state: str
    rule: str
    text: str
    action: str


def diagnose(source: Source, health: Health) -> list[Problem]:
    """Worst first. It reads the state itself too, as an alert is raised only once a run has been judged."""
    problems = [*_of_runs(source, health), *_of_age(source, health), *_of_rows(source, health)]
    told = {problem.rule for problem in problems}
    for alert in health.alerts:
        if alert.rule not in told:
            action = f"Run `{alert.command}`." if alert.command else ""
            problems.append(Problem("attention", alert.rule, alert.message, action))
    return sorted(problems, key=lambda problem: STATES.index(problem.state))


def _of_runs(source: Source, health: Health) -> Iterator[Problem]:
    name, last, live = source.name, health.last_run, health.live_run
    if live and health.as_of - live.heartbeat_at > source.lock_timeout:
        yield Problem(
            "failing",
            "run_stuck",
            f"Run {live.id} holds the lock, but has been silent for {span(health.as_of - live.heartbeat_at)}.",
            f"The next run takes over. To end it now, run `recrawl unlock {name}`.",
        )
    if last and last.went_wrong:
        verb, action = {
            "failed": ("failed", f"Fix the cause, then run `recrawl run {name}`; nothing was skipped."),
            "incomplete": ("was incomplete", f"What it loaded stays, and `recrawl run {name}` goes on."),
            "expired": ("was cut off", f"See whether its worker died, then run `recrawl run {name}`."),
        }[last.status]
        cause = f": {last.error}" if last.error else "."
        yield Problem("failing", "run_failed", f"Run {last.id} {verb}{cause}", action)
    if last is None and live is None:
        yield Problem(
            "new", "never_run", "It has not run yet.", f"Unpause its DAG, or run `recrawl run {name}`."
        )
    elif health.fresh_at is None and not (last and last.went_wrong):
        if live:
            yield Problem("new", "never_run", "Its first load is under way.", "")
        else:
            yield Problem("new", "never_run", "No run has read all of it yet.", f"Run `recrawl run {name}`.")


def _of_age(source: Source, health: Health) -> Iterator[Problem]:
    if health.fresh_at and health.allowed_age and health.as_of - health.fresh_at > health.allowed_age:
        limit = (
            f"`alerts.stale_after` allows {span(health.allowed_age)}"
            if source.alerts.stale_after
            else "at least two scheduled runs are missing"
        )
        if health.live_run:
            action = f"Run {health.live_run.id} is under way."
        elif health.last_run and health.last_run.went_wrong:
            action = ""
        else:
            action = (
                f"See whether its DAG is paused or the scheduler is down, or run `recrawl run {source.name}`."
            )
        text = f"The last successful run ended {relative(health.fresh_at, health.as_of)}; {limit}."
        yield Problem("stale", "stale", text, action)


def _of_rows(source: Source, health: Health) -> Iterator[Problem]:
    if health.held:
        yield Problem(
            "attention",
            "deletes_held",
            f"{count(health.held, 'row')} of {health.active_rows:,} seem to be gone, and stay active until approved.",
            f"If they are really gone, run `recrawl run {source.name} --approve-deletes`.",
        )

"""Open and clear problems. Each change is written in one transaction with the mail about it."""

import json
from collections.abc import Iterable
from datetime import timedelta

from recrawl.alerts import mail
from recrawl.alerts.cases import load_case
from recrawl.alerts.commands import command
from recrawl.alerts.model import Alert, Case, Clear
from recrawl.alerts.outbox import post
from recrawl.alerts.rules import ACCEPTABLE, judge
from recrawl.source import Source
from recrawl.store import retention
from recrawl.store.database import Database
from recrawl.wording import span


def review(db: Database, source: Source) -> None:
    """Judge every finished run that has not been judged, oldest first."""
    any_cleared = False
    while True:
        with db.transaction():
            db.execute("alerts.lock", source=source.name)
            run = db.row("alerts.take_unreviewed", source=source.name)
            if run is None:
                break
            if run.status != "skipped" and not run.gave_way:
                case = load_case(db, source, run.id, run.mode)
                firing, over = judge(case)
                _record(db, source, firing, over, case)
                any_cleared |= bool(over)
    if any_cleared:  # only then does the record of the past grow
        prune_alerts(db, retention.KEEP_FOR)


def alerts_of(db: Database, run_id: int) -> list[Alert]:
    """The alerts that fired in a reviewed run, new or lasting."""
    return [Alert(*row) for row in db.rows("alerts.of_run", run_id=run_id)]


def check_staleness(db: Database, sources: Iterable[Source]) -> None:
    """Apply `alerts.stale_after`. It needs no run, so it notices a source that is no longer run at all."""
    for source in sources:
        review(db, source)
        with db.transaction():
            db.execute("alerts.lock", source=source.name)
            limit = source.alerts.stale_after
            if limit and (age := _age(db, source)) > limit:
                message = (
                    f"No run has succeeded for {span(age)}; alerts.stale_after is {span(limit)}. "
                    "The DAG is paused or fails to load, its runs fail, or no worker takes them."
                )
                _record(db, source, [Alert("stale", message, command=command("status", source.name))], [])
            else:
                _record(db, source, [], [Clear("stale")])


def accept(db: Database, source: Source) -> list[Alert]:
    """Close the alerts about unusual behaviour, and take that behaviour as the norm."""
    review(db, source)
    with db.transaction():
        db.execute("alerts.lock", source=source.name)
        return [Alert(*row) for row in db.rows("alerts.accept", source=source.name, rules=list(ACCEPTABLE))]


def prune_alerts(db: Database, older_than: timedelta) -> int:
    """Drop old mail and old cleared alerts. Returns how many rows went."""
    return db.execute("alerts.prune", age=older_than) + db.execute("alerts.prune_mail", age=older_than)


def _age(db: Database, source: Source) -> timedelta:
    db.execute("alerts.watch", source=source.name)
    age: timedelta = db.value("alerts.age", source=source.name)
    return age


def _record(
    db: Database, source: Source, firing: list[Alert], over: list[Clear], case: Case | None = None
) -> None:
    run_id = case.run.id if case else None
    started = []
    for alert in firing:
        values = alert._asdict() | {
            "samples": list(alert.samples),
            "baseline": json.dumps(alert.baseline or {}),
        }
        row = db.row("alerts.fire", source=source.name, run_id=run_id, **values)
        if row.is_new:
            started.append(alert)
    cleared = [
        mail.Cleared(*row)
        for each in over
        for row in db.rows("alerts.clear", source=source.name, **each._asdict())
    ]
    if recipients := list(source.alerts.email):
        if cleared:
            post(db, source.name, mail.about_cleared(recipients, source.name, cleared, case))
        if started:
            post(db, source.name, mail.about_started(recipients, source.name, started, case))

"""Gather from the database what the rules need to judge a run."""

from collections import Counter
from dataclasses import replace
from typing import Any

from recrawl.alerts.change import changed_rows
from recrawl.alerts.model import Case, Note, Run
from recrawl.source import Source
from recrawl.store.database import Database

HISTORY_RUNS = 200  # a week of hourly runs


def load_case(db: Database, source: Source, run_id: int, mode: str) -> Case:
    name = source.name
    alerts = db.rows("alerts.standing", source=name)
    accepted = [alert for alert in alerts if alert.accepted]
    # What came before an accepted change is no guide to what is usual now.
    since = max((alert.run_id for alert in accepted if "count" not in alert.baseline), default=0)
    rows = db.rows("alerts.runs", source=name, run_id=run_id, mode=mode, since=since, limit=HISTORY_RUNS)
    run, *earlier = map(_run, rows)
    case = Case(
        source=name,
        is_site=source.site is not None,
        run=run,
        history=[each for each in earlier if each.is_comparable],
        notes=[Note(*row) for row in db.rows("alerts.notes", run_id=run_id)],
        open={(alert.rule, alert.subject): alert.baseline for alert in alerts if not alert.accepted},
        accepted={(alert.rule, alert.subject): alert.baseline for alert in accepted},
        change_rate=source.alerts.change_rate,
        max_invalid=source.alerts.max_invalid,
    )
    if run.counts["quarantined"] or ("invalid_share_high", "") in case.open:
        case = replace(
            case,
            active_rows=db.value("alerts.active_rows", source=name) or 0,
            rejections=db.rows("alerts.rejections", source=name),
        )
    if case.is_site and (run.counts["failed"] or ("errors_high", "") in case.open):
        case = replace(case, stuck_pages=[url for (url,) in db.rows("alerts.stuck_pages", source=name)])
    if not changed_rows(case):
        quiet = db.row("alerts.changes", source=name, run_id=run_id, since=since)
        case = replace(case, changes=quiet.changes, quiet_runs=quiet.quiet_runs)
    return case


def _run(row: Any) -> Run:
    return Run(
        id=row.id,
        mode=row.mode,
        status=row.status,
        started_at=row.started_at,
        counts=Counter({name: value for name, value in row.counts.items() if type(value) is int}),
        error=row.error,
        log_url=row.log_url,
        first=bool(row.counts.get("first")),
        gap=row.gap,
        backlog=row.backlog,
        fired={(rule, subject): alert_id for rule, subject, alert_id in row.fired},
    )

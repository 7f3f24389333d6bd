"""Each source's health, from a fixed number of queries that never touch a source's own table."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from recrawl.reports.diagnosis import STATES, OpenAlert, Problem, diagnose
from recrawl.reports.freshness import allowed_age
from recrawl.reports.runs import Run
from recrawl.source import Source
from recrawl.store.database import Database

TREND_RUNS = 20


@dataclass
class Health:
    source: str
    kind: str
    table: str
    as_of: datetime
    # The end of the last successful run that brought the whole table up to date.
    fresh_at: datetime | None
    allowed_age: timedelta | None
    watermark: datetime | int | None
    last_run: Run | None
    live_run: Run | None
    # Suppression ratios of the latest incremental and full runs that succeeded, oldest first.
    trend: list[float]
    alerts: list[OpenAlert]
    active_rows: int
    quarantined: int
    held: int
    backfilling: bool
    # Why alert mail is waiting, if an attempt to send it has failed.
    mail_error: str | None
    paused: bool
    problems: list[Problem] = field(default_factory=list)

    @property
    def age(self) -> timedelta | None:
        return None if self.fresh_at is None else self.as_of - self.fresh_at

    @property
    def state(self) -> str:
        """One of `STATES`."""
        return self.problems[0].state if self.problems else "ok"

    @property
    def summary(self) -> str:
        return self.problems[0].text if self.problems else "Up to date."

    def as_json(self) -> dict[str, Any]:
        watermark = self.watermark
        return {
            "source": self.source,
            "kind": self.kind,
            "table": self.table,
            "state": self.state,
            "problems": [problem._asdict() for problem in self.problems],
            "fresh_at": self.fresh_at and self.fresh_at.isoformat(),
            "age_seconds": None if self.age is None else round(self.age.total_seconds()),
            "watermark": watermark.isoformat() if isinstance(watermark, datetime) else watermark,
            "last_run": self.last_run and self.last_run.as_json(),
            "live_run": self.live_run and self.live_run.as_json(),
            "suppression_trend": self.trend,
            "alerts": [alert.as_json() for alert in self.alerts],
            "active_rows": self.active_rows,
            "quarantined": self.quarantined,
            "held": self.held,
            "backfilling": self.backfilling,
        }


def overview(db: Database, sources: Sequence[Source], *, paused: Collection[str] = ()) -> list[Health]:
    """Worst first. `paused` names the sources whose DAG is known to be paused."""
    names = [source.name for source in sources]
    alerts = defaultdict(list)
    for name, *alert in db.rows("reports.open_alerts", sources=names):
        alerts[name].append(OpenAlert(*alert))
    rows = db.rows("reports.overview", sources=names, trend_runs=TREND_RUNS)
    healths = [
        _health(source, row, alerts[source.name], source.name in paused)
        for source, row in zip(sources, rows, strict=True)
    ]
    return sorted(healths, key=lambda each: (STATES.index(each.state), -len(each.problems), each.source))


def _health(source: Source, row: Any, alerts: list[OpenAlert], paused: bool) -> Health:
    by_id = source.api and source.api.cursor and source.api.cursor.type == "id"
    last_id = None if row.last_successful_id is None else int(row.last_successful_id)
    health = Health(
        source=source.name,
        kind="api" if source.api else "site",
        table=source.table,
        as_of=row.now,
        fresh_at=row.fresh_at,
        allowed_age=allowed_age(source),
        watermark=last_id if by_id else row.watermark,
        last_run=row.last_run and Run.read(row.last_run),
        live_run=row.live_run and Run.read(row.live_run, row.tallies),
        trend=_without_first_load(row.trend),
        alerts=alerts,
        active_rows=row.active_rows or 0,
        quarantined=row.quarantined,
        held=row.held,
        backfilling=row.backfill_range is not None,
        mail_error=row.mail_error,
        paused=paused,
    )
    health.problems = diagnose(source, health)
    return health


def _without_first_load(trend: list[float]) -> list[float]:
    """Its ratio is 0 by nature, and would look like a collapse."""
    return trend[1:] if 1 < len(trend) < TREND_RUNS and trend[0] == 0 else trend

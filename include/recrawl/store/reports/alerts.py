"""Open and past alerts, and the runs that the rules compare."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from recrawl.store.counts import LADDER, Count, Counts, named
from recrawl.store.database import Database
from recrawl.store.findings import Fact, Finding, FindingKind
from recrawl.store.reports import outbox

AlertKey = tuple[str, str]  # rule and subject
Baseline = Mapping[str, Any]  # JSON, whose keys each rule chooses


class Alert(NamedTuple):
    """A rule that fires."""

    rule: str
    message: str
    subject: str = ""
    samples: Sequence[str] = ()
    command: str = ""
    baseline: Baseline | None = None


class Cleared(NamedTuple):
    rule: str
    subject: str
    message: str
    lasted: timedelta


class StandingAlert(NamedTuple):
    """Open, or accepted as the new normal."""

    rule: str
    subject: str
    run_id: int | None
    accepted: bool
    baseline: Baseline


class Unreviewed(NamedTuple):
    id: int
    mode: str
    did_its_work: bool  # it was not skipped, and did not give way


@dataclass(frozen=True)
class JudgedRun:
    id: int
    mode: str
    status: str
    started_at: datetime
    counts: Counts
    error: str | None = None
    log_url: str | None = None
    first: bool = False  # part of a first load
    reread: bool = False  # it read everything again, after an edit of the source file
    gap: timedelta | None = None  # since the successful run before it
    backlog: int = 0  # of `fetched`, how many that run may have left undone
    fired: Mapping[AlertKey, int] = field(default_factory=dict)  # the alerts' ids

    @property
    def total(self) -> int:
        return sum(self.counts[outcome] for outcome in LADDER)

    def share(self, name: Count) -> float:
        return self.counts[name] / self.total if self.total else 0.0

    @property
    def is_routine(self) -> bool:
        """It did all the work that keeps the table fresh."""
        return self.status == "succeeded" and self.mode in ("incremental", "full")

    @property
    def is_comparable(self) -> bool:
        """Its outcomes say how much work the source usually spares a run."""
        return self.is_routine and not self.first and not self.reread and self.total > 0


@dataclass(frozen=True)
class AlertLedger:
    """One source's part of the alert tables."""

    db: Database
    source: str

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self.db.transaction():
            self.db.execute("alerts.lock", source=self.source)
            yield

    def take_unreviewed(self) -> Unreviewed | None:
        return self.db.select_one(Unreviewed, "alerts.take_unreviewed", source=self.source)

    def standing(self) -> list[StandingAlert]:
        return self.db.select(StandingAlert, "alerts.standing", source=self.source)

    def runs(self, run: Unreviewed, since: int, limit: int) -> list[JudgedRun]:
        """That run, then the successful ones of its mode back to `since`."""
        return self.db.select(
            _judged, "alerts.runs", source=self.source, run_id=run.id, mode=run.mode, since=since, limit=limit
        )

    def findings(self, run_id: int) -> list[Finding]:
        return [
            Finding(FindingKind(kind), *rest) for kind, *rest in self.db.rows("runs.notes", run_id=run_id)
        ]

    def rejections(self) -> list[tuple[str, int, str]]:
        return self.db.rows("alerts.rejections", source=self.source)

    def stuck_pages(self, *, but: list[str]) -> list[str]:
        return [url for (url,) in self.db.rows("alerts.stuck_pages", but=but, source=self.source)]

    def page_notes(self, urls: list[str]) -> dict[str, str]:
        return dict(self.db.rows("alerts.page_notes", source=self.source, urls=urls))

    def changes(self, run_id: int, since: int) -> tuple[list[datetime], int]:
        """When runs changed rows, newest first, and how many have changed none since."""
        row = self.db.row("alerts.changes", source=self.source, run_id=run_id, since=since)
        return row.changes, row.quiet_runs

    def age(self) -> timedelta:
        self.db.execute("alerts.watch", source=self.source)
        age: timedelta = self.db.value("alerts.age", source=self.source)
        return age

    def fire(self, alert: Alert, run_id: int | None) -> bool:
        """Whether the alert is new."""
        values = alert._asdict() | {
            "samples": list(alert.samples),
            "baseline": json.dumps(alert.baseline or {}),
        }
        return bool(self.db.value("alerts.fire", source=self.source, run_id=run_id, **values))

    def restate(self, rule: str, message: str, samples: list[str]) -> None:
        self.db.execute("alerts.restate", source=self.source, rule=rule, message=message, samples=samples)

    def clear(self, rule: str, subject: str) -> Cleared | None:
        return self.db.select_one(Cleared, "alerts.clear", source=self.source, rule=rule, subject=subject)

    def accept(self, rules: Sequence[str]) -> list[Alert]:
        return self.db.select(Alert, "alerts.accept", source=self.source, rules=list(rules))


def alerts_of(db: Database, run_id: int) -> list[Alert]:
    """The alerts that fired in a reviewed run, new or lasting."""
    return db.select(Alert, "alerts.of_run", run_id=run_id)


def prune_alerts(db: Database, older_than: timedelta) -> int:
    """Drop old messages and old cleared alerts. Returns how many rows went."""
    return db.execute("alerts.prune", age=older_than) + outbox.prune(db, older_than)


def _judged(
    counts: dict[str, int], facts: list[str], fired: list[tuple[str, str, int]], **row: Any
) -> JudgedRun:
    return JudgedRun(
        counts=named(counts),
        first=Fact.FIRST in facts,
        reread=Fact.REREAD in facts,
        fired={(rule, subject): alert_id for rule, subject, alert_id in fired},
        **row,
    )

"""Running several sources, one after another."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from recrawl.alerts import Alert, alerts_of, deliver, review, review_mirrors, unsent
from recrawl.alerts.reviewing import Adviser
from recrawl.engine.report import Report
from recrawl.engine.request import RunRequest
from recrawl.mirrors.sync import sync
from recrawl.source import Source
from recrawl.source.folder import parents_first
from recrawl.store.counts import Counts
from recrawl.store.database import Database
from recrawl.store.reports.alerts import AlertLedger

NO_RUN = 0
INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Reviewed:
    """A run's report, and the alerts that fired on it."""

    report: Report
    alerts: list[Alert] = field(default_factory=list)
    still_open: list[str] = field(default_factory=list)  # the rules of earlier alerts that it could not judge

    @classmethod
    def of(cls, db: Database, source: Source, report: Report, adviser: Adviser | None = None) -> Self:
        """Judges the run, loads its mirrors, and sends what there is to tell."""
        review(db, source, adviser)
        left = 0
        if source.mirror and report.status != "skipped" and report.error != INTERRUPTED:
            deliver(db, source)  # A digest does not wait for a slow mirror.
            left = unsent(db, source)
            sync(db, source)
        review_mirrors(db, source, report.run_id)
        if not left or unsent(db, source) > left:  # Else a channel that hangs would be waited for twice.
            deliver(db, source)
        fired = alerts_of(db, report.run_id)
        standing = {each.rule for each in AlertLedger(db, source.name).standing() if not each.accepted}
        return cls(report, fired, sorted(standing - {each.rule for each in fired}))

    @classmethod
    def without_run(cls, source: Source, request: RunRequest, status: str, reason: str) -> Self:
        """Shaped like any other, for a run that the database has no record of."""
        return cls(Report.counted(source.name, NO_RUN, request.mode, status, reason, Counts()))

    def as_json(self) -> dict[str, Any]:
        alerts = [
            {"rule": each.rule, "message": each.message, "samples": each.samples, "command": each.command}
            for each in self.alerts
        ]
        return self.report.as_json() | {"run_id": self.report.run_id or None, "alerts": alerts}

    def summary(self) -> str:
        lines = [self.report.summary()]
        for alert in self.alerts:
            samples = [f"    {sample}" for sample in alert.samples[:3]]
            lines += ["", f"alert {alert.rule}: {alert.message}", *samples, f"  next: {alert.command}"]
        if self.still_open:
            rules = ", ".join(self.still_open)
            lines += [
                "",
                f"still open from an earlier run: {rules}; see `recrawl status {self.report.source}`",
            ]
        return "\n".join(lines)


def run_in_order(
    requests: Mapping[Source, RunRequest], run: Callable[[Source, RunRequest], Reviewed]
) -> Iterator[Reviewed]:
    """Parents first. One that does not succeed holds up its descendants, and no other source."""
    holding_up: set[str] = set()
    for source in parents_first(requests):
        if source.parent in holding_up:
            reason = f"it reads the rows of {source.parent}, which is not up to date"
            holding_up.add(source.name)
            yield Reviewed.without_run(source, requests[source], "skipped", reason)
            continue
        reviewed = run(source, requests[source])
        if reviewed.report.status not in ("succeeded", "skipped"):
            holding_up.add(source.name)
        yield reviewed

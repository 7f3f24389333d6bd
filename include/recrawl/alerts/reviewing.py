"""Open and clear problems. Each change is written in one transaction with the message about it."""

from collections.abc import Callable, Iterable

from recrawl.alerts import announcements, faults
from recrawl.alerts.cases import load_case
from recrawl.alerts.mirror_lag import mirror_behind
from recrawl.alerts.model import Case, Clear, command
from recrawl.alerts.outbox import post
from recrawl.alerts.rules import ACCEPTABLE, verdicts_on
from recrawl.source import Source
from recrawl.store import retention
from recrawl.store.database import Database
from recrawl.store.reports.alerts import Alert, AlertLedger, prune_alerts
from recrawl.store.reports.mirrors import lags
from recrawl.store.sites import failures
from recrawl.wording import span

INVALID = "invalid_share_high"
# The ways in which a redesign shows, by how much of a page it has touched.
_SIGNS_OF_A_REDESIGN = ("field_vanished", INVALID, "errors_high", "rows_unconfirmed")

# Words a repair of a site's selectors, if one can be proven.
Adviser = Callable[[Database, Source], str | None]


def review(db: Database, source: Source, adviser: Adviser | None = None) -> None:
    """Judge every finished run that has not been judged, oldest first."""
    ledger, any_cleared = AlertLedger(db, source.name), False
    while True:
        with ledger.locked():
            run = ledger.take_unreviewed()
            if run is None:
                break
            if run.did_its_work:
                case = load_case(ledger, source, run)
                firing, over = verdicts_on(case)
                firing = _with_advice(db, source, firing, adviser) if adviser and source.site else firing
                _record(ledger, source, firing, over, case)
                if (INVALID, "") in case.open and all(alert.rule != INVALID for alert in firing):
                    ledger.restate(INVALID, faults.in_quarantine(case), faults.rejected_urls(case))
                any_cleared |= bool(over)
    if any_cleared:  # only then does the record of the past grow
        prune_alerts(db, retention.KEEP_FOR)


def _with_advice(db: Database, source: Source, firing: list[Alert], adviser: Adviser) -> list[Alert]:
    signs = [alert for rule in _SIGNS_OF_A_REDESIGN for alert in firing if alert.rule == rule]
    if not (signs and (advice := adviser(db, source))):
        return firing
    # The proposal is told once, but it is the next step for every field that has vanished.
    return [
        alert._replace(
            message=f"{alert.message} {advice}" if alert is signs[0] else alert.message,
            command=command("repair", source.name),
        )
        if alert.rule == signs[0].rule
        else alert
        for alert in firing
    ]


def check_staleness(db: Database, sources: Iterable[Source]) -> None:
    """Apply `alerts.stale_after`. It needs no run, so it notices a source that is no longer run at all."""
    for source in sources:
        review(db, source)
        review_mirrors(db, source)
        ledger, limit = AlertLedger(db, source.name), source.alerts.stale_after
        with ledger.locked():
            if limit and (age := ledger.age()) > limit:
                message = (
                    f"No run has succeeded for {span(age)}; alerts.stale_after is {span(limit)}. "
                    "The DAG is paused or fails to load, its runs fail, or no worker takes them."
                )
                _record(ledger, source, [Alert("stale", message, command=command("status", source.name))], [])
            else:
                _record(ledger, source, [], [Clear("stale")])


def review_mirrors(db: Database, source: Source, run_id: int | None = None) -> None:
    """After the mirrors were loaded for that run, or at any time."""
    ledger = AlertLedger(db, source.name)
    with ledger.locked():
        _record(
            ledger, source, *mirror_behind(source.name, lags(db, source), ledger.standing()), run_id=run_id
        )


def accept(db: Database, source: Source) -> list[Alert]:
    """Close the alerts about unusual behaviour, and take that behaviour as the norm."""
    review(db, source)
    ledger = AlertLedger(db, source.name)
    with ledger.locked():
        failures.accept(db, source.name)
        return ledger.accept(ACCEPTABLE)


def _record(
    ledger: AlertLedger,
    source: Source,
    firing: list[Alert],
    over: list[Clear],
    case: Case | None = None,
    run_id: int | None = None,
) -> None:
    started = [alert for alert in firing if ledger.fire(alert, case.run.id if case else run_id)]
    cleared = [was_open for each in over if (was_open := ledger.clear(*each))]
    if source.alerts.recipients:
        if cleared:
            post(ledger.db, source, "alerts", announcements.about_cleared(source.name, cleared, case))
        if started:
            post(ledger.db, source, "alerts", announcements.about_started(source.name, started, case))

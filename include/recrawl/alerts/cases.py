"""Gather from the database what the rules need to judge a run."""

from dataclasses import replace

from recrawl.alerts.change_rate import changed_rows
from recrawl.alerts.model import Case
from recrawl.source import Source
from recrawl.store.counts import Count
from recrawl.store.findings import FindingKind
from recrawl.store.reports.alerts import AlertLedger, Unreviewed
from recrawl.store.sites import failures
from recrawl.store.source_state import state_of

HISTORY_RUNS = 200  # a week of hourly runs


def load_case(ledger: AlertLedger, source: Source, unreviewed: Unreviewed) -> Case:
    alerts = ledger.standing()
    accepted = [alert for alert in alerts if alert.accepted]
    # What came before an accepted change is no guide to what is usual now.
    since = max((alert.run_id or 0 for alert in accepted if "count" not in alert.baseline), default=0)
    run, *earlier = ledger.runs(unreviewed, since, HISTORY_RUNS)
    case = Case(
        source=source.name,
        is_site=source.site is not None,
        run=run,
        history=[each for each in earlier if each.is_comparable],
        findings=ledger.findings(run.id),
        open={(alert.rule, alert.subject): alert.baseline for alert in alerts if not alert.accepted},
        accepted={(alert.rule, alert.subject): alert.baseline for alert in accepted},
        change_rate=source.alerts.change_rate,
        max_invalid=source.alerts.max_invalid,
    )
    if run.counts[Count.QUARANTINED] or ("invalid_share_high", "") in case.open:
        state = state_of(ledger.db, source.name)
        case = replace(case, active_rows=state.active_rows if state else 0, rejections=ledger.rejections())
    if case.is_site and (run.counts[Count.FAILED] or ("errors_high", "") in case.open):
        stuck = ledger.stuck_pages(but=failures.accepted(ledger.db, source.name))
        notes = ledger.page_notes([*case.samples(FindingKind.FAILED_PAGES), *stuck[:1]])
        case = replace(case, stuck_pages=stuck, page_notes=notes)
    if not changed_rows(case):
        changes, quiet_runs = ledger.changes(run.id, since)
        case = replace(case, changes=changes, quiet_runs=quiet_runs)
    return case

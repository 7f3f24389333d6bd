"""Rules about the outcomes that spare a run work: `suppression_dropped` and `lastmod_noisy`."""

from recrawl.alerts import baselines
from recrawl.alerts.causes import LASTMOD_NOISE, cause_of
from recrawl.alerts.model import HANDFUL, Case, Clear, Verdicts, look_into
from recrawl.store.counts import LADDER, Count
from recrawl.store.findings import FindingKind
from recrawl.store.reports.alerts import Alert, Baseline, JudgedRun
from recrawl.wording import percent

RULE = "suppression_dropped"
COLLAPSED = 0.5  # of its usual share
RECOVERED = 0.75  # higher, so that an outcome on the edge does not send a mail with every run
SMALLEST_SHARE = 0.02
MAJOR_SHARE = 0.1
NEARLY_ALL = 0.8


def suppression_dropped(case: Case) -> Verdicts:
    if not case.run.is_comparable:
        return
    for outcome in LADDER[:-1]:
        if outcome is Count.NOT_MODIFIED and case.run.counts[Count.FILES_AUDITED]:
            continue  # The run did not ask for a 304.
        problem = (RULE, outcome.value)
        before = baselines.standing(case, problem)
        usual = before or baselines.usual(baselines.healthy(case, problem))
        if usual and _collapsed(case, outcome, usual):
            yield _alert(case, outcome, usual)
        elif before and _recovered(case.run, outcome, before):
            yield Clear(RULE, outcome.value)


def lastmod_noisy(case: Case) -> Verdicts:
    """For a site whose lastmod was never seen to be honest, so that no outcome can be seen to drop."""
    run = case.run
    moved, noise = run.counts[Count.LASTMOD_MOVED], run.counts[Count.LASTMOD_NOISE]
    if not run.is_comparable or not moved:
        return
    dated = run.total - run.counts[Count.UNDATED]
    if noise > HANDFUL and noise >= NEARLY_ALL * moved and moved >= NEARLY_ALL * dated:
        if not _noise_is_known(case):
            samples = case.samples(FindingKind.LASTMOD_NOISE)
            message = (
                f"The sitemap's lastmod moved on {moved:,} of {run.total:,} pages, "
                f"yet {noise:,} had not changed. {LASTMOD_NOISE}"
            )
            yield Alert("lastmod_noisy", message, "", samples, look_into(case.source, samples))
    elif noise < moved / 2 and moved < dated / 2:
        yield Clear("lastmod_noisy")


def _noise_is_known(case: Case) -> bool:
    dropped = (RULE, "not_due")
    return (
        dropped in case.open
        or dropped in case.accepted
        or ("lastmod_noisy", "") in case.accepted
        or any(isinstance(said, Alert) and said.subject == "not_due" for said in suppression_dropped(case))
    )


def _dearer(outcome: Count) -> tuple[Count, ...]:
    return LADDER[LADDER.index(outcome) + 1 :]


def _collapsed(case: Case, outcome: Count, usual: Baseline) -> bool:
    run = case.run
    lost = usual[outcome] - run.share(outcome)
    if usual[outcome] < SMALLEST_SHARE or run.share(outcome) > COLLAPSED * usual[outcome]:
        return False
    if run.counts[outcome] > RECOVERED * usual[outcome] * usual["total"]:
        return False  # the source grew; the outcome spares what it did
    # Where a cheaper outcome took the work, or the outcome is idle, nothing dearer has grown.
    leaked = sum(run.share(each) - usual[each] for each in _dearer(outcome))
    # A page that has moved is fetched at both of its addresses, and gives one record twice.
    is_one_each = case.is_site and run.counts[Count.RECORDS_READ] <= run.total
    twice = run.counts[Count.REPEATED] if is_one_each and outcome is Count.SAME_HASH else 0
    if leaked < lost / 2 or min(leaked, lost) * run.total - twice <= HANDFUL:
        return False
    if run.share(Count.FETCHED) - usual["fetched"] > leaked / 2:
        if usual[outcome] < MAJOR_SHARE:
            return False  # more changed than usual, which is not this small outcome's doing
        if (RULE, outcome.value) not in case.open and _is_backlog(run, usual):
            return False
    if outcome == "not_due":
        return run.mode == "incremental" and (not case.is_site or _lastmod_failed(run, usual, lost))
    if outcome == "not_modified" and not case.is_site:
        return not _file_has_changed(case)
    return outcome != "cache_hit" or not _expires_regularly(case, usual)


def _file_has_changed(case: Case) -> bool:
    """One changed record brings its whole file. A missing one has the next run read the files again."""
    changes = (Count.FETCHED, Count.DELETED, Count.UNCONFIRMED)
    was_missing = any(run.counts[Count.UNCONFIRMED] for run in case.history[:1])
    return was_missing or any(case.run.counts[each] for each in changes)


def _is_backlog(run: JudgedRun, usual: Baseline) -> bool:
    return bool(run.share(Count.FETCHED) <= 2 * usual["fetched"] * baselines.lateness(run, usual))


def _lastmod_failed(run: JudgedRun, usual: Baseline, lost: float) -> bool:
    """Otherwise the pages have only come due on their schedule, which they often do all together."""
    moved = run.share(Count.LASTMOD_MOVED) - usual["lastmod_moved"]
    return bool(max(moved, usual["vouched"] - run.share(Count.VOUCHED)) >= lost / 2)


def _expires_regularly(case: Case, usual: Baseline) -> bool:
    """A ttl of a few runs' length leaves every so many runs cold."""
    problem = (RULE, "cache_hit")
    recent = baselines.habitual(case, problem)[: baselines.RECENT_RUNS * 3]
    cold = sum(run.share(Count.CACHE_HIT) <= COLLAPSED * usual["cache_hit"] for run in recent)
    return problem not in case.open and cold >= 2


def _recovered(run: JudgedRun, outcome: Count, before: Baseline) -> bool:
    if outcome == "not_due" and run.share(Count.UNDATED) - before["undated"] >= before[outcome] / 2:
        return False  # learned intervals spare the pages for now, but lastmod is still missing
    if run.share(outcome) >= RECOVERED * before[outcome]:
        return True
    # Fewer pages may reach it now. Then what counts is how many of those it stops.
    reached = sum(run.counts[each] for each in (outcome, *_dearer(outcome)))
    stopped_before = before[outcome] / sum(before[each] for each in (outcome, *_dearer(outcome)))
    return bool(reached > HANDFUL and run.counts[outcome] / reached >= RECOVERED * stopped_before)


def _alert(case: Case, outcome: Count, usual: Baseline) -> Alert:
    run = case.run
    grown = max(_dearer(outcome), key=lambda each: run.share(each) - usual[each])
    cause = cause_of(case, outcome, grown, usual)
    message = (
        f"{outcome} fell from {percent(usual[outcome])} to {percent(run.share(outcome))} of {run.total:,} "
        f"{case.unit}, and {grown} rose from {percent(usual[grown])} to {percent(run.share(grown))}. "
    )
    command = cause.command or look_into(case.source, cause.samples)
    return Alert(RULE, message + cause.text, outcome.value, cause.samples, command, usual)

"""Rules about the layers that spare a run work: `suppression_dropped` and `lastmod_noisy`."""

from recrawl.alerts import baselines
from recrawl.alerts.causes import LASTMOD_NOISE, cause_of
from recrawl.alerts.commands import look_into
from recrawl.alerts.model import HANDFUL, Alert, Baseline, Case, Clear, Run, Verdicts
from recrawl.store.counts import BUCKETS
from recrawl.wording import percent

RULE = "suppression_dropped"
COLLAPSED = 0.5  # of its usual share
RECOVERED = 0.75  # higher, so that a layer on the edge does not send a mail with every run
SMALLEST_LAYER = 0.02
MAJOR_LAYER = 0.1
NEARLY_ALL = 0.8


def suppression_dropped(case: Case) -> Verdicts:
    if not case.run.is_comparable:
        return
    for layer in BUCKETS[:-1]:
        problem = (RULE, layer)
        before = baselines.standing(case, problem)
        usual = before or baselines.usual(baselines.healthy(case, problem))
        if usual and _collapsed(case, layer, usual):
            yield _alert(case, layer, usual)
        elif before and _recovered(case.run, layer, before):
            yield Clear(RULE, layer)


def lastmod_noisy(case: Case) -> Verdicts:
    """For a site whose lastmod was never seen to be honest, so that no layer can be seen to drop."""
    run = case.run
    moved, noise = run.counts["lastmod_moved"], run.counts["lastmod_noise"]
    if not run.is_comparable or not moved:
        return
    dated = run.total - run.counts["undated"]
    if noise > HANDFUL and noise >= NEARLY_ALL * moved and moved >= NEARLY_ALL * dated:
        if not _noise_is_known(case):
            samples = case.samples("lastmod_noise")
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


def _dearer(layer: str) -> tuple[str, ...]:
    return BUCKETS[BUCKETS.index(layer) + 1 :]


def _collapsed(case: Case, layer: str, usual: Baseline) -> bool:
    run = case.run
    lost = usual[layer] - run.share(layer)
    if usual[layer] < SMALLEST_LAYER or run.share(layer) > COLLAPSED * usual[layer]:
        return False
    if run.counts[layer] > RECOVERED * usual[layer] * usual["total"]:
        return False  # the source grew; the layer spares what it did
    # Where a cheaper layer took the work, or the layer is idle, nothing dearer has grown.
    leaked = sum(run.share(bucket) - usual[bucket] for bucket in _dearer(layer))
    if leaked < lost / 2 or min(leaked, lost) * run.total <= HANDFUL:
        return False
    if run.share("fetched") - usual["fetched"] > leaked / 2:
        if usual[layer] < MAJOR_LAYER:
            return False  # more changed than usual, which is not this small layer's doing
        if (RULE, layer) not in case.open and _is_backlog(run, usual):
            return False
    if layer == "not_due":
        return run.mode == "incremental" and (not case.is_site or _lastmod_failed(run, usual, lost))
    return layer != "cache_hit" or not _expires_regularly(case, usual)


def _is_backlog(run: Run, usual: Baseline) -> bool:
    return bool(run.share("fetched") <= 2 * usual["fetched"] * baselines.lateness(run, usual))


def _lastmod_failed(run: Run, usual: Baseline, lost: float) -> bool:
    """Otherwise the pages have only come due on their schedule, which they often do all together."""
    moved = run.share("lastmod_moved") - usual["lastmod_moved"]
    return bool(max(moved, usual["vouched"] - run.share("vouched")) >= lost / 2)


def _expires_regularly(case: Case, usual: Baseline) -> bool:
    """A ttl of a few runs' length leaves every so many runs cold."""
    problem = (RULE, "cache_hit")
    recent = baselines.habitual(case, problem)[: baselines.RECENT_RUNS * 3]
    cold = sum(run.share("cache_hit") <= COLLAPSED * usual["cache_hit"] for run in recent)
    return problem not in case.open and cold >= 2


def _recovered(run: Run, layer: str, before: Baseline) -> bool:
    if layer == "not_due" and run.share("undated") - before["undated"] >= before[layer] / 2:
        return False  # learned intervals spare the pages for now, but lastmod is still missing
    if run.share(layer) >= RECOVERED * before[layer]:
        return True
    # Fewer pages may reach it now. Then what counts is how many of those it stops.
    reached = sum(run.counts[bucket] for bucket in (layer, *_dearer(layer)))
    stopped_before = before[layer] / sum(before[bucket] for bucket in (layer, *_dearer(layer)))
    return bool(reached > HANDFUL and run.counts[layer] / reached >= RECOVERED * stopped_before)


def _alert(case: Case, layer: str, usual: Baseline) -> Alert:
    run = case.run
    grown = max(_dearer(layer), key=lambda bucket: run.share(bucket) - usual[bucket])
    cause = cause_of(case, layer, grown, usual)
    message = (
        f"{layer} fell from {percent(usual[layer])} to {percent(run.share(layer))} of {run.total:,} "
        f"{case.unit}, and {grown} rose from {percent(usual[grown])} to {percent(run.share(grown))}. "
    )
    command = cause.command or look_into(case.source, cause.samples)
    return Alert(RULE, message + cause.text, layer, cause.samples, command, usual)

"""The audit: how much to sample, what a visit shows about the shortcuts, and how sure that is. All pure."""

import math
from collections.abc import Collection

from recrawl.fetch.messages import Response
from recrawl.fetch.validators import claim_of
from recrawl.store.counts import Count
from recrawl.store.findings import Finding, FindingKind
from recrawl.store.sites.visits import Visit

# Until this many audits have found lastmod truthful, the sample is larger.
PROOF = 300
UNPROVEN_BOOST = 5

_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_HEADERS = {"etag": "ETag", "last_modified": "Last-Modified"}


def spared_sample(share: float, spared: int, *, unproven: bool) -> int:
    return min(math.ceil(round(share * spared * (UNPROVEN_BOOST if unproven else 1), 6)), spared)


def revalidated_sample(share: float, revalidated: int, run_id: int) -> int:
    """These would be requested anyway, so a fraction of a page is one page in that fraction of the runs.

    Sources share the run ids, and one may get only the odd ones. Multiples of an irrational number
    spread evenly at any stride.
    """
    return math.floor(round(share * revalidated, 6) + run_id * _GOLDEN_RATIO % 1)


def examine(visit: Visit, response: Response, distrusted: Collection[str], *, is_damaged: bool) -> Visit:
    """Compare what a page that was read before has done with what its lastmod and validators said.

    `is_damaged`: this reading or the last one failed in part, so they may differ by a redesign alone.
    """
    page, last, changed = visit.page, visit.page.last, visit.state.outcome == Count.FETCHED
    moved = page.lastmod is not None and page.lastmod != last.read_lastmod
    if moved:
        noise = [Finding(FindingKind.LASTMOD_NOISE, "", "Pages whose lastmod moved with no change.")]
        counts = {Count.LASTMOD_MOVED: 1, Count.LASTMOD_NOISE: not changed}
        visit = visit.counting(counts, *(() if changed else noise))
    if response.from_cache or not last.holds:
        return visit
    is_vouched = last.vouched and page.lastmod is not None and not moved and "lastmod" not in distrusted
    if page.wanted == "audit":
        proves = is_vouched and not changed
        visit = visit.counting({Count.AUDITED: 1, Count.AUDIT_STALE: changed, Count.AUDITED_VOUCHED: proves})
        if changed and last.learns and not is_vouched:
            found = Finding(FindingKind.CHANGED, "audit", "Pages that the audit found changed.")
            visit = visit.counting({Count.AUDIT_STALE_BY_SCHEDULE: 1}, found)
    if not changed or visit.state.address != last.address:
        return visit
    stuck = lying_validators(last.etag, last.last_modified, response)
    liars = [name for name in stuck if name not in distrusted]
    # A redesign rightly moves no lastmod. After a false 304, the one that moved was stored in vain.
    excused = last.outcome == Count.NOT_MODIFIED and (stuck or _HEADERS.keys() & set(distrusted))
    is_unedited = is_vouched and not excused
    suspect = is_unedited and not is_damaged
    drift = [Finding(FindingKind.DRIFT_FOUND, name, drift_message(name)) for name in liars]
    visit = visit._replace(state=visit.state._replace(suspect=suspect), liars=liars)
    return visit.counting(
        {Count.SUSPECTS: suspect, Count.DAMAGED_UNEDITED: is_unedited and is_damaged}, *drift
    )


def lying_validators(etag: str | None, last_modified: str | None, response: Response) -> list[str]:
    """Those that stood still while the records changed, and would have got a 304."""
    if etag and claim_of(response.offered.etag) != claim_of(etag):
        return []
    stuck = {"etag": etag, "last_modified": last_modified and response.offered.last_modified == last_modified}
    return [name for name, is_stuck in stuck.items() if is_stuck]


def drift_message(name: str) -> str:
    signal = _HEADERS.get(name, name)
    or_cache = ", or a cache had sent an old copy" if name == "lastmod" else ""
    return (
        f"Pages changed while their {signal} stayed the same{or_cache}, so rows have been stale. "
        f"{signal} is no longer trusted for this source, and the next run reads every page to repair the "
        "table. Once the site is fixed, `recrawl reset NAME --trust` trusts it again."
    )


def wilson(hits: int, trials: int) -> tuple[float, float]:
    """The 95% interval of a share (Wilson 1927), which unlike the normal one is sound near zero."""
    z, share = 1.96, hits / trials
    centre = share + z * z / (2 * trials)
    spread = z * math.sqrt(share * (1 - share) / trials + z * z / (4 * trials * trials))
    scale = 1 + z * z / trials
    return max((centre - spread) / scale, 0.0), min((centre + spread) / scale, 1.0)

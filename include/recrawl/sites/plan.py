"""Planning a site run: which pages to visit, and with how many lanes."""

import math
from collections.abc import Iterable, Iterator
from datetime import timedelta

from recrawl.errors import UsageError
from recrawl.sites import schedule
from recrawl.sites.budget import Candidate, spend
from recrawl.sites.links import orphans
from recrawl.sites.revisit import change_rate
from recrawl.sites.visit import audit
from recrawl.source import Source
from recrawl.source.sections.site import Site
from recrawl.store.counts import Count
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.passes import Pass, choose_pass, open_backfill
from recrawl.store.session import Session
from recrawl.store.sites import frontier
from recrawl.wording import count

# One task keeps up with a paced host. An unpaced one is worth another task for each so many pages.
PAGES_PER_LANE = 2_000
UNPACED = timedelta(milliseconds=20)


def plan(session: Session, seeds: list[str]) -> list[str]:
    """Queue the pages to visit, and return a label for each lane. The caller holds the fence."""
    site = session.source.site
    assert site
    is_scheduled = session.run.mode in ("incremental", "full")
    begins_pass = is_scheduled and choose_pass(session, paused=site.budget is not None) is Pass.BEGIN
    if session.run.since is not None or session.run.until is not None:
        _check_range(session)
    if session.run.mode == "backfill" and open_backfill(session):
        session.tell(FindingKind.INFO, "The backfill goes on where it stopped.")
    budget = None if session.run.mode == "replay" else site.budget
    frontier.want(
        session,
        seeds,
        begins_pass=begins_pass,
        has_budget=budget is not None,
        has_orphans=orphans.are_possible(session.source),
    )
    audited = _choose_audit(session, site) if is_scheduled and site.audit else 0
    if budget is not None:
        pages = frontier.waiting(session, or_learned=is_scheduled)
        frontier.choose(session, spend(candidates(site, pages), budget - audited))
    queued = frontier.queued_by_host(session)
    session.count({Count.QUEUED: sum(queued.values())})
    return lane_labels(session.source, queued)


def _check_range(session: Session) -> None:
    dated, undated = frontier.count_dated(session)
    if not dated and not session.recall(Fact.GAP):
        raise UsageError(
            f"a backfill's range picks pages by their lastmod, and no page of {session.source.name} has one; "
            "backfill without since and until"
        )
    if undated:
        message = f"The range leaves out {count(undated, 'page')} with no lastmod."
        session.tell(FindingKind.WARNING, message, subject="undated")


def _choose_audit(session: Session, site: Site) -> int:
    """Returns how many requests that adds."""
    pages, proof = frontier.auditable(session), session.state().lastmod_confirmed
    unproven = pages.vouched > 0 and frontier.trusts_lastmod(session) and proof < audit.PROOF
    spared = audit.spared_sample(site.audit, pages.spared, unproven=unproven)
    if site.budget is not None:
        spared = min(spared, site.budget // 10)
    # A full pass is conditional throughout, unless the file asks for an audit or no other run would do one.
    checks_validators = session.run.mode != "full" or site.has("audit") or frontier.runs_only_passes(session)
    revalidated = (
        audit.revalidated_sample(site.audit, pages.revalidated, session.run_id) if checks_validators else 0
    )
    frontier.audit(session, spared=spared, revalidated=revalidated)
    session.count({Count.SPARED: pages.spared})
    return spared


def candidates(site: Site, pages: Iterable[frontier.WaitingPage]) -> Iterator[Candidate]:
    for url, wanted, learns, strikes, history, age in pages:
        rule = site.revisit_for(url)
        overdue = age > rule.max.total_seconds()
        if not (learns and wanted in (None, "due")):
            is_news = wanted in ("new", "lastmod", "unlisted") and not strikes
            yield Candidate(url, 0 if is_news else 1, 0.0, age, overdue)
        elif wanted or age >= rule.min.total_seconds():
            yield Candidate(url, 2, change_rate(history), age, overdue)


def lane_labels(source: Source, queued: dict[str, int]) -> list[str]:
    """Lanes share one queue, so a label only says what there is to do."""
    per_host = source.http.concurrency if source.http.delay < UNPACED else 1
    lanes = min(sum(min(per_host, math.ceil(n / PAGES_PER_LANE)) for n in queued.values()), source.workers)
    where = next(iter(queued)) if len(queued) == 1 else f"{len(queued):,} hosts"
    work = f"{count(sum(queued.values()), 'page')} on {where}"
    return [work] if lanes == 1 else [f"{work} ({lane + 1} of {lanes})" for lane in range(lanes)]


def reschedule(session: Session, site: Site) -> None:
    """Apply changed `revisit` rules to the pages that were read under the old ones."""

    def due(page: frontier.ReadPage) -> frontier.Due:
        if site.detail:  # Only a visit shows when its details are due.
            return frontier.Due(session.run.scheduled_at)
        return schedule.after_reading(site.revisit_for(page.url), *page[1:])

    frontier.reschedule(session, due)

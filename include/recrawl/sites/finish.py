"""A site's part of the commit: what was spared, what left the listings, and what the audit found."""

from recrawl.sites import gaps
from recrawl.sites.feed_rows import tell_of_entries_without_a_row
from recrawl.sites.links import orphans, reach
from recrawl.sites.visit.audit import drift_message, wilson
from recrawl.store import deletes, retention, sources
from recrawl.store.counts import Count, Counts
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.passes import close_backfill, close_pass
from recrawl.store.session import Session
from recrawl.store.sites import details, evidence, links
from recrawl.store.verdict import Unconfirmed, Verdict

# Pages that wait for their learned time are stale now and then, but should not surely be above this share.
TOLERATED_DRIFT = 0.1
LEAST_STALE = 5
# So many pages in a row that had rows and answer 404 are an outage, however small the runs.
LEAST_OUTAGE = 5
_UNVISITED = (Count.NOT_DUE, Count.DEFERRED, Count.SKIPPED, Count.VOUCHED, Count.UNDATED, Count.BYTES_SAVED)


def finish(session: Session, seeds: list[str]) -> Verdict:
    run = session.run
    if run.mode == "replay":
        return Verdict()
    census = evidence.census(session)
    session.count({name: getattr(census, name) for name in _UNVISITED})
    error, counts = _why_incomplete(session, census, seeds), session.counts()
    verdict = Verdict("incomplete", error) if error else Verdict()
    is_finished = not error and not census.owed
    began = (run.mode == "full" and session.state().pass_started_at) or run.started_at
    evidence.unspare_other_holders(session)
    is_cut = gaps.tell_of_unread_records(session, census)

    if run.mode == "backfill":
        if is_finished and close_backfill(session):
            verdict.watermark = run.started_at
    else:
        if is_finished and census.former_seeds:
            reach.give_up_former_seeds(session, seeds)
        if is_finished:
            _count_lost_links(session, census, seeds)
        if is_finished and run.mode == "full":
            evidence.doubt_orphans(session)
        _weigh_evidence(session, verdict, census, counts, seeds)
        if is_cut and evidence.records_may_move(session.source):
            verdict.searched_until = evidence.NEVER  # They may be on the pages that are not read.
        verdict.unconfirmed += _unconfirmed(session) if census.doubted or census.failing else []
        if run.mode == "full" and is_finished:
            close_pass(session)
            retention.drop_dead_urls(session.db, session.source.name)
            if detail := session.source.site and session.source.site.detail:
                details.drop_unused(session, detail.url)
    _conclude_audit(session, census, counts)
    # A stored page shows the links that it had then.
    is_current = is_finished and not session.recall(Fact.REREAD)
    gaps.tell_of_unread_pages(session, census, seeds, began if is_current else None)
    tell_of_entries_without_a_row(session)
    return verdict


def _why_incomplete(session: Session, census: evidence.Census, seeds: list[str]) -> str | None:
    if unread := list(session.recall(Fact.GAP).values()):
        return "; ".join(unread[:3])
    if census.note and not census.known and not session.state().active_rows:
        return f"no page could be read: {census.note}"
    if census.known and not census.deferred and evidence.has_no_records(session):
        links_too = (
            "; links that `follow` lacks or that say nofollow are left" if census.known <= len(seeds) else ""
        )
        return f"no page holds a record: check `site.include` and `site.records`{links_too}"
    return None


def _count_lost_links(session: Session, census: evidence.Census, seeds: list[str]) -> None:
    source = session.source
    if not seeds:
        is_listed = source.site and source.site.sitemaps and not source.key_fields
        if is_listed and source.flags_unlisted and session.run.mode == "full":
            reach.count_unlisted_originals(session)
        return
    needs_links = census.unproven or source.flags_unlisted
    has_orphans = orphans.are_possible(session.source) and deletes.pending(session)
    if (needs_links or has_orphans) and reach.has_seen_all_links(session, census, seeds):
        if has_orphans:
            links.count_orphaned(session)
        if needs_links:
            reach.count_unlinked(session, seeds)


def _unconfirmed(session: Session) -> list[Unconfirmed]:
    accept = f"`recrawl run {session.source.name} --mode backfill --approve-deletes` takes them as they are"
    causes = {
        "blank": "are on pages that no longer show them ({note}), and keep their values. Fix `fields`, or "
        f"`exclude` pages that are gone. If the pages are right, {accept}",
        "failed": "are on pages that cannot be read ({note}), and keep their values",
        "skipped": "are on pages that may not be read ({note})",
        "unlinked": "are on pages that no link leads to. They are flagged once the pages that fail ({note}), "
        "to which their links may have moved, are read or have failed three times",
        "keyless": "are no longer named by their pages, but may be records there whose key is unreadable. "
        "See crawl_quarantine, and fix `fields` or `site.records`",
    }
    # A list that has run empty is believed only the second time.
    misses = max(session.source.deletes.misses, 2)
    return [
        Unconfirmed(cause, rows, causes[cause].replace("{note}", note or ""), samples, visits >= misses)
        for cause, rows, visits, note, samples in evidence.doubts(session)
    ]


def _weigh_evidence(
    session: Session, verdict: Verdict, census: evidence.Census, counts: Counts, seeds: list[str]
) -> None:
    verdict.reasons = ["gone"]
    if verdict.status == "succeeded":
        verdict.reasons += ["dropped", "unlisted"]
        verdict.watermark = session.run.started_at
        is_miss = census.unlisted > 0 and not (session.is_repeat() or evidence.why_no_seed(session, seeds))
        evidence.vouch(session, counts_a_miss=is_miss)
    if deletes.pending(session):
        if detail := session.source.site and session.source.site.detail:
            details.forget_listed(session, detail.url)
        answers = any(counts[outcome] for outcome in (Count.NOT_MODIFIED, Count.SAME_HASH, Count.FETCHED))
        is_guarded = session.source.deletes.max_fraction < 1
        is_outage = is_guarded and counts[Count.GONE] > 0 and evidence.gone_in_a_row(session) >= LEAST_OUTAGE
        verdict.searched_until = evidence.weigh_deletes(
            session, is_outage=is_outage, site_answers=answers and not is_outage
        )


def _conclude_audit(session: Session, census: evidence.Census, counts: Counts) -> None:
    measured = ""
    if audited := counts[Count.AUDITED]:
        stale = counts[Count.AUDIT_STALE]
        low, high = wilson(stale, audited)
        measured = (
            f"The audit found {stale:,} of {audited:,} spared pages stale: drift is "
            f"{stale / audited:.1%} (95% interval {low:.1%} to {high:.1%})."
        )
        session.tell(FindingKind.INFO, measured, subject="audit")
        sources.confirm_lastmod(session, counts[Count.AUDITED_VOUCHED])
        stale = counts[Count.AUDIT_STALE_BY_SCHEDULE]
        if stale >= LEAST_STALE and wilson(stale, audited)[0] > TOLERATED_DRIFT:
            urls = [url for found in session.findings() if found.subject == "audit" for url in found.samples]
            cure = "Pages change sooner than they are due: shorten `revisit`, or raise `budget`."
            session.tell(FindingKind.DRIFT_FOUND, f"{measured} {cure}", subject="schedule", samples=urls)
    liars: dict[str, list[str]] = {signal: [] for signal in session.recall(Fact.DISTRUST)}
    if census.suspects and (suspects := evidence.take_suspects(session)):
        liars["lastmod"] = suspects
    for signal, urls in liars.items():
        message = f"{drift_message(signal)} {measured}".strip()
        session.tell(FindingKind.DRIFT_FOUND, message, subject=signal, samples=urls)
        sources.distrust(session, signal)

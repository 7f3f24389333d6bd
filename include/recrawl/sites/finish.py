"""A site's part of the commit: what was spared, what left the listings, and what the audit found."""

from datetime import datetime

from recrawl.sites.feed_rows import tell_of_entries_without_a_row
from recrawl.sites.links import dead_ends, orphans, reach, withheld
from recrawl.sites.links.paging import REPEATS, is_another_page, why_headless, why_unread
from recrawl.sites.packing import unpack_lines
from recrawl.sites.scope import Scope, without_parameters
from recrawl.sites.visit.audit import drift_message, wilson
from recrawl.sites.visit.left_out import LEFT_OUT
from recrawl.sites.visit.unmatched import CAUSES, why_no_end
from recrawl.store import deletes, retention, sources
from recrawl.store.counts import Count, Counts
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.passes import close_backfill, close_pass
from recrawl.store.session import Session
from recrawl.store.sites import details, evidence, links, lists
from recrawl.store.verdict import Unconfirmed, Verdict
from recrawl.wording import count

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
    is_cut = _tell_of_cut_lists(session) | _tell_of_withheld_links(session, census)
    is_cut |= _tell_of_depth(session, census) | _tell_of_broken_next_pages(session)
    is_cut |= _tell_of_items_left_out(session)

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
    _tell_of_blind_spots(session, census, seeds)
    if session.source.site and session.source.site.records:
        _tell_of_unmatched_pages(session, seeds)
    elif seeds:
        # A stored page shows the links that it had then.
        is_current = is_finished and not session.recall(Fact.REREAD)
        _tell_of_dead_ends(session, census, seeds, began if is_current else None)
    tell_of_entries_without_a_row(session)
    return verdict


def _why_incomplete(session: Session, census: evidence.Census, seeds: list[str]) -> str | None:
    if gaps := list(session.recall(Fact.GAP).values()):
        return "; ".join(gaps[:3])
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
        if is_listed and source.deletes.unlisted == "gone" and session.run.mode == "full":
            reach.count_unlisted_originals(session)
        return
    needs_links = census.unproven or source.deletes.unlisted == "gone"
    has_orphans = orphans.are_possible(session.source) and deletes.pending(session)
    if (needs_links or has_orphans) and reach.has_seen_all_links(session, census, seeds):
        if has_orphans:
            links.count_orphaned(session)
        if needs_links:
            reach.count_unlinked(session, seeds)


def _session_ids(session: Session) -> list[str]:
    """The parameters under which copies of pages are still being read."""
    names = links.session_parameters(session)
    return [
        name for name in names if links.has_copies(session, name) and not Scope(session.source).strips(name)
    ]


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


def _tell_of_blind_spots(session: Session, census: evidence.Census, seeds: list[str]) -> None:
    if census.stranded:
        message = (
            f"{count(census.stranded, 'page')} with rows may no longer be read ({census.stranded_by}), "
            "so those rows go stale. To give them up, `exclude` the pages and approve their deletes."
        )
        session.tell(FindingKind.DRIFT_FOUND, message, subject="robots")
        evidence.forget_robots(session)
    closed = reach.closed_hubs(session, seeds) if census.closed_hubs and seeds else {}
    if hubs := (evidence.lost_hubs(session) if census.lost_hubs else {}) | closed:
        number = count(census.lost_hubs + len(closed), "page")
        message = (
            f"New pages may never be found behind {number} that used to have links "
            f"({next(iter(hubs.values()))}). If that is right, `exclude` them."
        )
        session.tell(FindingKind.DRIFT_FOUND, message, subject="links", samples=hubs)
    if census.gone_blank and (pages := reach.named_without_former_row(session, seeds)):
        message = (
            "Pages that once had a row are listed or linked, and answer, but give none "
            f"({next(iter(pages.values()))}). If they are gone for good, `exclude` them. If they hold new "
            f"records, run `recrawl run {session.source.name} --mode backfill --approve-deletes`."
        )
        session.tell(FindingKind.DRIFT_FOUND, message, subject="former rows", samples=pages)
    if seeds and (names := ", ".join(_session_ids(session))):
        message = (
            f"Links carry a session id in {names}, so pages were read under several URLs, and may have a "
            f"row for each. Links are now followed without it. Add {names} to `site.strip_params`, which "
            "merges the copies."
        )
        session.tell(FindingKind.DRIFT_FOUND, message, subject="session ids")
    if census.known and (why := evidence.why_no_seed(session, seeds)):
        message = f"No seed can be read ({why}), so new pages may never be found. Check `site.seeds`."
        session.tell(FindingKind.DRIFT_FOUND, message, subject="seeds", samples=seeds)


def _tell_of_unmatched_pages(session: Session, seeds: list[str]) -> None:
    scope, causes, unsure = Scope(session.source), dict[str, str](), list[str]()
    pages = lists.unmatched(session)
    # A list that has shrunk leaves pages behind its end, which may show anything.
    needs_links = any(page.emptied and page.lack in CAUSES for page in pages)
    starts, reached = set(seeds), reach.reachable(session, seeds) if needs_links else {}
    for url, lack, is_listed, is_next_page, is_visited, emptied in pages:
        is_expected = is_next_page or (is_listed and scope.includes(url)) or lack == lists.Lack.UNPARSED
        is_watched = emptied in (reached if lack in CAUSES else starts)
        if (is_expected or is_watched) and scope.yields_records(url):
            if why := CAUSES.get(lists.Lack(lack)):
                causes[url] = why
            elif is_visited:
                unsure.append(url)
    if causes:
        url, why = next(iter(causes.items()))
        message = (
            f"Rows are missing from {count(len(causes), 'page')} on which `site.records` matches nothing "
            f"({url}: {why}). If the table is to do without such pages, `exclude` them."
        )
        session.tell(FindingKind.DRIFT_FOUND, message, subject="unmatched", samples=causes)
    if unsure:
        message = (
            f"`site.records` matches nothing on {count(len(unsure), 'page')} where records are expected, and "
            "no empty list is to be seen there. If they never have any, `exclude` them."
        )
        session.tell(FindingKind.WARNING, message, subject="unmatched", samples=unsure)


def _tell_of_items_left_out(session: Session) -> bool:
    site = session.source.site
    pages = lists.partly_matched(session) if site and site.record_selector else []
    if pages:
        message = f"Rows may be missing from {count(len(pages), 'page')} ({pages[0]}: {LEFT_OUT})."
        session.tell(FindingKind.DRIFT_FOUND, message, subject="left out", samples=pages)
    return bool(pages)


def _tell_of_dead_ends(
    session: Session, census: evidence.Census, seeds: list[str], began: datetime | None
) -> None:
    """`began` is when the crawl did, if it is finished."""
    since = began if began and reach.has_seen_all_links(session, census, seeds) else None
    if (since or census.dead_ends) and (hubs := dead_ends.settle(session, seeds, since)):
        url, why = next(iter(hubs.items()))
        message = (
            f"New pages may never be found behind {count(len(hubs), 'page')} that used to lead to records "
            f"({url}: {why}). The pages that were found there still answer, and no link leads to them. "
            "If the links have moved, widen `site.follow`; if scripts now make them, set `site.render`. "
            "If it is right, `exclude` those pages."
        )
        session.tell(FindingKind.DRIFT_FOUND, message, subject="dead ends", samples=hubs)


def _tell_of_withheld_links(session: Session, census: evidence.Census) -> bool:
    unknown = withheld.unknown_pages(session) if census.withholding else {}
    if unknown:
        url, page = next(iter(unknown.items()))
        message = (
            f"New pages are not found: {withheld.why_withheld(page, url)}, and nothing else has named that "
            "page. Name such pages in `site.sitemaps` or `site.seeds`, or `exclude` them to do without."
        )
        session.tell(FindingKind.DRIFT_FOUND, message, subject="nofollow", samples=unknown)
    return bool(unknown)


def _tell_of_depth(session: Session, census: evidence.Census) -> bool:
    unknown = withheld.too_deep(session) if census.deepest else []
    if unknown:
        message = (
            f"Rows may be missing: {withheld.why_too_deep(unknown[0])}, or `exclude` it if it is a trap."
        )
        session.tell(FindingKind.DRIFT_FOUND, message, subject="depth", samples=unknown)
    return bool(unknown)


def _tell_of_broken_next_pages(session: Session) -> bool:
    scope = Scope(session.source)
    steps = lists.steps(session) if scope.reads_lists or scope.reads_hubs else []
    steps = [step for step in steps if not scope.skipped(step.next_page)]
    if broken := {step.next_page: why for step in steps if (why := why_no_end(step))}:
        url, why = next(iter(broken.items()))
        message = (
            f"Rows may be missing, as a list goes on at {url}, and {why}. If the table is to do without such "
            "pages, `exclude` them."
        )
        session.tell(FindingKind.DRIFT_FOUND, message, subject="broken next pages", samples=broken)
    # Pages that lack records for one of these causes have an alert of their own.
    return bool(broken) or any(step.lack in CAUSES for step in steps)


def _tell_of_cut_lists(session: Session) -> bool:
    scope, unread = Scope(session.source), dict[str, str]()
    ends = lists.loose_ends(session) if scope.reads_lists or scope.reads_hubs else []
    session_ids = links.session_parameters(session) if ends else []
    for url, followed, state, note in ends:
        if without_parameters(url, session_ids.__contains__) != url:
            continue  # It is read under another URL.
        why = why_unread(url, scope, is_reached=state is not None or url in unpack_lines(followed))
        if why := why or (note if state == "skipped" and not scope.skipped(url) else None):
            unread[url] = why
    gone = lists.gone_next_pages(session) if scope.reads_lists else {}
    for page, url, is_same_page, has_lost_rows in lists.repeats(session) if scope.reads_lists else ():
        if has_lost_rows or (is_same_page and is_another_page(page, url)):
            unread[url] = REPEATS
    if unread := unread | gone:
        url, why = next(iter(unread.items()))
        cure = (
            f"If its rows are gone, run `recrawl run {session.source.name} --approve-deletes`."
            if url in gone
            else "If the table is to do without such pages, `exclude` them."
        )
        message = f"A list goes on at {url}, which gives no rows: {why}. {cure}"
        session.tell(FindingKind.DRIFT_FOUND, message, subject="next pages", samples=unread)
    heads = lists.heads_without_rows(session) if scope.reads_lists and scope.is_selective else []
    if heads := [url for url in heads if not scope.yields_records(url)]:
        message = f"{why_headless(heads[0])}. Add it there."
        session.tell(FindingKind.DRIFT_FOUND, message, subject="first pages", samples=heads)
    return bool(unread or heads)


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

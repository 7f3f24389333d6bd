"""At the commit: where a site may have rows that no run reads, though no request has failed."""

from datetime import datetime

from recrawl.sites.links import dead_ends, reach, withheld
from recrawl.sites.links.paging import REPEATS, is_another_page, why_headless, why_unread
from recrawl.sites.packing import unpack_lines
from recrawl.sites.scope import Scope, without_parameters
from recrawl.sites.visit.left_out import LEFT_OUT
from recrawl.sites.visit.unmatched import CAUSES, why_no_end
from recrawl.store.findings import FindingKind
from recrawl.store.session import Session
from recrawl.store.sites import evidence, links, lists
from recrawl.wording import count


def tell_of_unread_records(session: Session, census: evidence.Census) -> bool:
    """Whether there are any. A record that has left its page may then be among them."""
    told = [
        _tell_of_cut_lists(session),
        _tell_of_withheld_links(session, census),
        _tell_of_depth(session, census),
        _tell_of_broken_next_pages(session),
        _tell_of_items_left_out(session),
    ]
    return any(told)


def tell_of_unread_pages(
    session: Session, census: evidence.Census, seeds: list[str], began: datetime | None
) -> None:
    """`began` is when the crawl did, if it is finished."""
    _tell_of_blind_spots(session, census, seeds)
    if session.source.site and session.source.site.records:
        _tell_of_unmatched_pages(session, seeds)
    elif seeds:
        _tell_of_dead_ends(session, census, seeds, began)


def _session_ids(session: Session) -> list[str]:
    """The parameters under which copies of pages are still being read."""
    names = links.session_parameters(session)
    return [
        name for name in names if links.has_copies(session, name) and not Scope(session.source).strips(name)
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

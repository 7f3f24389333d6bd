"""Which pages the stored links still lead to. In a source with seeds, that is what a sitemap is to others."""

from collections import defaultdict
from collections.abc import Container, Iterable

from recrawl.sites.listings.delta import url_of
from recrawl.sites.packing import unpack_lines
from recrawl.sites.scope import without_parameters
from recrawl.store.session import Session
from recrawl.store.sites import entries, evidence, links

_AT_ONCE = 1_000


def has_seen_all_links(session: Session, census: evidence.Census, seeds: list[str]) -> bool:
    """A link may have moved to any page, so all must have been asked for."""
    if not seeds or census.deferred or (census.unread_hubs and session.run.mode != "full"):
        return False
    return not (session.is_repeat() or evidence.why_no_seed(session, seeds))


def reachable(session: Session, seeds: list[str], *, from_unlisted: bool = True) -> dict[str, int]:
    """The pages that a seed or a listing leads to, each with its depth."""
    return _depths(session, links.starts(session, seeds, unlisted_too=from_unlisted))


def reachable_without(session: Session, seeds: list[str], pages: Container[str]) -> dict[str, int]:
    """As if no listing had ever named `pages`."""
    starts = links.starts(session, seeds, unlisted_too=True)
    return _depths(session, [*seeds, *(url for url in starts if url not in pages)])


def closed_hubs(session: Session, seeds: list[str]) -> dict[str, str]:
    """Each with why it is refused. One that has lost its own links was removed: a bucket answers 403 then."""
    hubs = evidence.closed_hubs(session)
    reached = reachable(session, seeds) if hubs else {}
    return {url: why for url, why in hubs.items() if url in reached}


def named_without_former_row(session: Session, seeds: list[str]) -> dict[str, str]:
    """Pages that have lost their row and are not believed, though a sitemap or a link says they are there."""
    pages = evidence.without_former_row(session)
    reached = reachable(session, seeds) if seeds and not all(is_listed for *_, is_listed in pages) else {}
    return {url: why for url, why, is_listed in pages if is_listed or url in reached}


def give_up_former_seeds(session: Session, seeds: list[str]) -> None:
    """With them go the pages that only they lead to; with the last seed, all that only links lead to."""
    former, reached = links.former_seeds(session), reachable(session, seeds)
    links.set_depths(session, {url: reached[url] for url in former if url in reached})
    theirs = _depths(session, former) if seeds else [*former, *links.found_by_link(session)]
    given_up = {url for url in theirs if url not in reached}
    links.unlink(session, _with_their_finds(session, given_up, reached), is_given_up=True)


def _with_their_finds(session: Session, given_up: set[str], reached: Container[str]) -> list[str]:
    """A page that has lost its links, as a deleted one does, goes with the page on which it was found."""
    finds = defaultdict(list)
    for url, origin in links.found_on(session):
        if url not in reached and url not in given_up:
            finds[origin].append(url)
    pages = sorted(given_up)
    for url in pages:  # It grows meanwhile.
        pages += finds.pop(url, ())
    return pages


def count_unlinked(session: Session, seeds: list[str]) -> None:
    """After a whole crawl. Unless `deletes.unlisted` is `gone`, only a page that is in doubt needs a link."""
    if needs_link := session.source.flags_unlisted:
        feeds = entries.feeds(session).values()
        current = [url_of(line) for packed in feeds for line in unpack_lines(packed)]
        entries.leave_to_links(session, current)
    reached, site = reachable(session, seeds), session.source.site
    if needs_link and seeds and site and site.has("max_depth"):
        # New pages push the old ones further from the seeds.
        reached = {url: depth for url, depth in reached.items() if depth <= site.max_depth}
        links.set_depths(session, reached)
    pages = links.found_by_link(session, only_in_doubt=not needs_link)
    links.unlink(session, [url for url in pages if url not in reached], is_given_up=False)


def count_unlisted_originals(session: Session) -> None:
    """Without seeds, a page that only the canonical link of a listed one has named goes with that one."""
    if not session.is_repeat() and (originals := list(links.found_by_link(session))):
        reached = reachable(session, [], from_unlisted=False)
        links.unlink(session, [url for url in originals if url not in reached], is_given_up=False)


def _depths(session: Session, starts: Iterable[str]) -> dict[str, int]:
    depths = dict.fromkeys(starts, 0)
    waiting, depth, session_ids = list(depths), 0, links.session_parameters(session)
    while waiting:
        level, waiting, depth = waiting, [], depth + 1
        for at in range(0, len(level), _AT_ONCE):
            for followed, withheld, next_page in links.stored_links(session, level[at : at + _AT_ONCE]):
                urls = unpack_lines(followed) + unpack_lines(withheld) + ([next_page] if next_page else [])
                if session_ids:
                    urls += [without_parameters(url, session_ids.__contains__) for url in urls]
                new = [url for url in urls if url not in depths]
                depths.update(dict.fromkeys(new, depth))
                waiting += new
    return depths

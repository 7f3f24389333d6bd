"""Links that a page-wide nofollow, or the default `max_depth`, keeps a source from following."""

from recrawl.sites.links.sessions import SessionFinder
from recrawl.sites.packing import unpack_lines
from recrawl.store.session import Session
from recrawl.store.sites import links

SHOWN = 5


def why_withheld(page: str, url: str) -> str:
    return f"{page} says nofollow in a robots <meta> tag, so its link to {url} is not followed"


def why_too_deep(url: str) -> str:
    return f"{url} lies beyond the default `max_depth`, and is not read. Set `site.max_depth`"


def too_deep(session: Session) -> list[str]:
    """Some pages that only the deepest ones link to."""
    linked = [url for packed in links.of_deepest(session) for url in unpack_lines(packed)]
    urls = set(SessionFinder(links.session_parameters(session)).clean(linked))
    return sorted(urls - links.known(session.db, session.source.name, urls))[:SHOWN]


def unknown_pages(session: Session) -> dict[str, str]:
    """Some pages that nothing else has named, each with a page that withholds its link."""
    sessions, unknown = SessionFinder(links.session_parameters(session)), dict[str, str]()
    after = ""
    while pages := links.withholding(session, after):
        withheld = {page: sessions.clean(unpack_lines(packed)) for page, packed in pages}
        known = links.known(session.db, session.source.name, set().union(*withheld.values()))
        links.withhold_no_news(session, [page for page, urls in withheld.items() if known.issuperset(urls)])
        for page, urls in withheld.items():
            unknown |= {url: page for url in urls if url not in known and url not in unknown}
        if len(unknown) >= SHOWN:
            break
        after = pages[-1][0]
    return dict(list(unknown.items())[:SHOWN])

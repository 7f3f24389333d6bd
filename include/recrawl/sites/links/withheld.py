"""Links that a page-wide nofollow keeps a source from following."""

from recrawl.sites.links.sessions import SessionFinder
from recrawl.sites.packing import unpack_lines
from recrawl.store.session import Session
from recrawl.store.sites import links

SHOWN = 5


def why_withheld(page: str, url: str) -> str:
    return f"{page} says nofollow in a robots <meta> tag, so its link to {url} is not followed"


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

"""The queue, as lanes take pages from it and add links to it. The caller holds the fence."""

from collections.abc import Collection, Mapping

from recrawl.store.session import Session
from recrawl.store.sites.frontier import UNCHOSEN
from recrawl.store.sites.visits import STATE_COLUMNS, ClaimedPage, DueReason, PageState, StoredBody

_OWN = ClaimedPage._fields.index("stored")

Found = tuple[int, int | None]  # a link's depth, and the id of the page that it is on, if that is another


def waiting_hosts(session: Session) -> list[str]:
    return [host for (host,) in session.rows("claims.hosts", unchosen=UNCHOSEN)]


def claim(session: Session, host: str, pages: int) -> list[ClaimedPage]:
    asked = {"source": session.source.name, "lane": session.lane, "host": host, "pages": pages}
    return [
        ClaimedPage._make(
            (*row[:_OWN], row.body and StoredBody(*row[_OWN : _OWN + 3]), PageState(*row[_OWN + 3 :]))
        )
        for row in session.db.rows("claims.claim", STATE_COLUMNS, unchosen=UNCHOSEN, **asked)
    ]


def unclaim(session: Session) -> None:
    session.execute("claims.unclaim")


def add_links(
    session: Session,
    found: Mapping[str, Found],
    wanted: DueReason | None,
    max_depth: int,
    depth_matters: bool,
) -> int:
    """Returns how many pages are new."""
    depths, found_on = map(list, zip(*found.values(), strict=True))
    links = {"urls": list(found), "depths": depths, "found_on": found_on, "wanted": wanted}
    return int(session.value("claims.add_links", max_depth=max_depth, depth_matters=depth_matters, **links))


def revive(session: Session, urls: Collection[str], wanted: DueReason) -> int:
    return session.execute("claims.revive", urls=list(urls), wanted=wanted)


def ask_originals(session: Session, urls: Collection[str]) -> int:
    return session.execute("claims.ask_originals", urls=list(urls))

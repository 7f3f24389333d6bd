"""Lists that go on over several pages."""

from typing import NamedTuple

from recrawl.store.session import Session


class LooseEnd(NamedTuple):
    next_page: str
    links: bytes | None  # those that are followed from the page before it
    state: str | None  # the next page's, if it is in the frontier
    note: str | None


def loose_ends(session: Session) -> list[LooseEnd]:
    site = session.source.site
    assert site
    return session.select(LooseEnd, "lists.loose_ends", max_depth=site.max_depth)


def heads_without_rows(session: Session) -> list[str]:
    return [url for (url,) in session.rows("lists.heads_without_rows")]

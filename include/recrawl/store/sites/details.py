"""What is kept of the pages that `site.detail` reads."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from recrawl.source import Source
from recrawl.store.database import Database
from recrawl.store.queries import quote
from recrawl.store.retention import KEEP_FOR
from recrawl.store.session import Session


class DetailPage(NamedTuple):
    """The columns of crawl_detail_pages. Its migration says what each means."""

    url: str
    visited_at: datetime
    scheduled_at: datetime
    note: str | None = None
    listed_hash: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    history: bytes | None = None
    address: str | None = None
    content_type: str | None = None
    body: bytes | None = None
    doubted_body: bytes | None = None


_COLUMNS = {"columns": ", ".join(DetailPage._fields)}


def known(db: Database, source: Source, urls: Collection[str]) -> dict[str, DetailPage]:
    pages = db.select(DetailPage, "details.known", _COLUMNS, source=source.name, urls=list(urls))
    return {page.url: page for page in pages}


def keep(session: Session, pages: Sequence[DetailPage]) -> None:
    if pages:
        columns = dict(zip(DetailPage._fields, map(list, zip(*pages, strict=True)), strict=True))
        session.db.execute("details.keep", _COLUMNS, source=session.source.name, **columns)


def drop_unused(session: Session, link: str) -> None:
    parts = session.table.parts | {"link": quote(link)}
    session.db.execute("details.drop_unused", parts, source=session.source.name, age=KEEP_FOR)


def forget_listed(session: Session, link: str) -> None:
    """For the rows that have left their listings."""
    session.db.execute(
        "details.forget_listed", session.table.parts | {"link": quote(link)}, source=session.source.name
    )

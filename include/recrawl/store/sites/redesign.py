"""After a redesign: stored pages and their former rows for `repair`, and asking for the pages again."""

from typing import Any, NamedTuple

from recrawl.records import json
from recrawl.records.fields import REQUIRED
from recrawl.source import Source
from recrawl.store.database import Database
from recrawl.store.queries import quote
from recrawl.store.session import Session
from recrawl.store.source_state import state_of
from recrawl.store.tables.table import Table

_MOST_ROWS = 20_000


class KeptPage(NamedTuple):
    url: str
    address: str  # by which its rows name it
    content_type: str
    body: bytes  # packed


def has_table(db: Database, source: Source) -> bool:
    stored = dict(db.rows("tables.columns", table=Table(source).name))
    return state_of(db, source.name) is not None and stored.keys() >= set(source.key_columns)


def kept_pages(
    db: Database, source: Source, link: str | None, *, troubled: bool, most: int
) -> list[KeptPage]:
    """`link` is the field that names each row's detail page, if those pages are wanted."""
    query = "redesign.details" if link else "redesign.pages"
    return db.select(KeptPage, query, _parts(source, link), source=source.name, troubled=troubled, most=most)


def rows_of(
    db: Database, source: Source, link: str | None, pages: list[KeptPage]
) -> dict[str, list[dict[str, Any]]]:
    """The active rows, by the address of their page."""
    found: dict[str, list[dict[str, Any]]] = {}
    addresses = [page.address for page in pages]
    for address, row in db.rows("redesign.rows", _parts(source, link), addresses=addresses, most=_MOST_ROWS):
        found.setdefault(address, []).append(json.loads(row.encode()))
    return found


def ask_again(db: Database, source: Source) -> None:
    """Make every page due."""
    with db.transaction():
        db.execute("runs.lock", source=source.name)
        db.execute("redesign.ask_again", source=source.name)


def ask_again_if_suspected(session: Session) -> bool:
    """Before stored pages are read again: they may then have a design that the site has left."""
    if is_suspected := bool(session.value("redesign.is_suspected", not_found=REQUIRED)):
        session.execute("redesign.ask_again")
    return is_suspected


def _parts(source: Source, link: str | None) -> dict[str, str]:
    return Table(source).parts | {"place": f"t.{quote(link or 'source_url')}"}

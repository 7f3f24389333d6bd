"""What is stored about one key, or one page."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from recrawl.errors import RecrawlError
from recrawl.source import Source
from recrawl.store.database import Database, DatabaseError
from recrawl.store.reports.backlog import DeleteEvidence
from recrawl.store.tables.table import Table

SAMPLE = 5
_BAD_VALUE = "22"  # SQLSTATE classes
_BAD_NAME = "42"


class Timing(NamedTuple):
    """What decides when anything in a source is due."""

    now: datetime
    key_columns: list[str]
    distrusted: list[str]
    last_full_at: datetime | None
    pass_started_at: datetime | None


class ShownRow(NamedTuple):
    source_url: str
    run_id: int
    first_seen_at: datetime
    last_seen_at: datetime
    last_changed_at: datetime
    deleted_at: datetime | None
    fields: dict[str, str | None]


class ShownReject(NamedTuple):
    reason: str
    first_seen_at: datetime
    record: str


class ShownClash(NamedTuple):
    place: str  # a page's address, or an API's `each` value
    differs: list[str]
    seen_at: datetime


class ShownDueDetail(NamedTuple):
    missing: bool  # it answered 404; otherwise it is older than its listed record
    seen_at: datetime


class ShownListing(NamedTuple):
    url: str
    kind: str
    entry_count: int
    read_at: datetime


class ShownPage(NamedTuple):
    """Columns of crawl_urls, where they are described."""

    id: int
    url: str
    address: str | None
    copy_of: str | None
    depth: int
    listings: list[str]
    lastmod: str | None
    read_lastmod: str | None
    in_feed: bool
    unlisted_at: datetime | None
    unlinked: bool
    wanted: str | None
    state: str
    outcome: str | None
    note: str | None
    run_id: int | None
    visited_at: datetime | None
    checked_at: datetime | None
    changed_at: datetime | None
    next_due: datetime | None
    strikes: int
    vouched: bool
    learns: bool
    reread: bool
    suspect: bool
    history: bytes | None
    etag: str | None
    last_modified: str | None
    body_size: int | None
    title: str | None
    holds: int
    ignored_canonical: str | None
    withholds_news: bool
    troubled: bool  # its records or deletes are held


def timing(db: Database, source: Source) -> Timing | None:
    return db.select_one(Timing, "why.source", source=source.name)


def spelling(db: Database, source: Source, key: Sequence[str]) -> list[str] | None:
    """The key as the side tables spell it; None if its columns cannot hold such values."""
    try:
        return list(db.value("why.spelling", Table(source).parts, key=list(key)))
    except DatabaseError as error:
        if (error.sqlstate or "").startswith(_BAD_VALUE):
            return None
        raise


def row(db: Database, source: Source, key: list[str]) -> ShownRow | None:
    try:
        return db.select_one(ShownRow, "why.row", Table(source).parts, key=key)
    except DatabaseError as error:
        if (error.sqlstate or "").startswith(_BAD_NAME):
            raise RecrawlError(
                f"cannot read {source.table}: {error.diag.message_primary}. "
                f"`recrawl check {source.name}` compares the table with its source file"
            ) from error
        raise


def rejected(db: Database, source: Source, key: list[str]) -> ShownReject | None:
    """For an item, its record's entry."""
    root = source.root
    return db.select_one(ShownReject, "why.quarantined", source=root.name, key=key[: len(root.key_columns)])


def pending_delete(db: Database, source: Source, key: list[str]) -> DeleteEvidence | None:
    return db.select_one(DeleteEvidence, "why.pending_delete", source=source.name, key=key)


def past_delete(db: Database, source: Source, key: list[str]) -> DeleteEvidence | None:
    return db.select_one(DeleteEvidence, "why.past_delete", source=source.name, key=key)


def clashes(db: Database, source: Source, key: list[str]) -> list[ShownClash]:
    return db.select(ShownClash, "why.clashes", source=source.name, key=key, limit=SAMPLE)


def due_detail(db: Database, source: Source, key: list[str]) -> ShownDueDetail | None:
    return db.select_one(ShownDueDetail, "why.due_detail", source=source.name, key=key)


def rejected_without_key(db: Database, source: Source, typed: str) -> list[ShownReject]:
    return db.select(ShownReject, "why.rejected_without_key", source=source.name, typed=typed, limit=SAMPLE)


def listing(db: Database, source: Source, urls: list[str]) -> ShownListing | None:
    return db.select_one(ShownListing, "why.listing", source=source.name, urls=urls)


def page(db: Database, source: Source, urls: list[str]) -> ShownPage | None:
    return db.select_one(ShownPage, "why.page", source=source.name, urls=urls) if urls else None


def moved_page(db: Database, source: Source, address: str) -> ShownPage | None:
    url = db.value("why.url_redirecting_to", source=source.name, url=address)
    return page(db, source, [url]) if url else None


def stored_body(db: Database, source: Source, url: str) -> tuple[bytes, str] | None:
    """Still compressed, with its content type."""
    stored = db.row("why.stored_page", source=source.name, url=url)
    return (stored.body, stored.content_type) if stored else None


def keys_on(db: Database, page: ShownPage) -> list[list[str]]:
    return [key for (key,) in db.rows("why.page_keys", page_id=page.id, limit=SAMPLE)]


def rejected_on(db: Database, source: Source, page: ShownPage) -> list[ShownReject]:
    return db.select(ShownReject, "why.page_quarantined", source=source.name, page_id=page.id, limit=SAMPLE)


def deletes_on(db: Database, source: Source, page: ShownPage) -> list[DeleteEvidence]:
    return db.select(DeleteEvidence, "why.page_deletes", source=source.name, page_id=page.id, limit=SAMPLE)

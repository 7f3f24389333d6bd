"""Storing a listing in one transaction with the entries that it changes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from recrawl.store.counts import Count
from recrawl.store.database import Database
from recrawl.store.passes import validators_trusted_for
from recrawl.store.session import Session
from recrawl.store.sites.frontier import UNCHOSEN
from recrawl.store.writing.staging import copy_column


class StoredListing(NamedTuple):
    url: str
    kind: Literal["sitemap", "index", "feed"]
    address: str
    body_hash: str | None
    entry_count: int
    entries: bytes
    etag: str | None
    last_modified: str | None


class Delta(NamedTuple):
    """How a listing differs from its last version."""

    rows: list[bytes]  # the new and changed entries, as blocks of COPY text
    removed: list[str]
    overlap: int  # URLs in both versions


class NewBlock(NamedTuple):
    """Entries in the order of their URLs, as COPY text."""

    first_url: bytes
    read: Callable[[], bytes]


class NewSitemap(NamedTuple):
    """One that has no stored version. Its bulk is read when it is needed."""

    listing: StoredListing  # without its entries
    read_entries: Callable[[], bytes]
    blocks: list[NewBlock]
    skipped: int


class FeedPage(NamedTuple):
    entry: dict[str, Any] | None = None  # the one that is kept under the page's own URL
    has_anchors: bool = False

    @property
    def own_entry(self) -> dict[str, Any] | None:
        """Not that of a URL which only leads to the page."""
        return None if self.entry is None or "borrowed" in self.entry else self.entry


def feed_pages(db: Database, source: str, urls: list[str]) -> dict[str, FeedPage]:
    rows = db.rows("listings.feed_pages", source=source, urls=urls)
    return {url: FeedPage(*rest) for url, *rest in rows}


def get(session: Session, url: str) -> StoredListing | None:
    """Its validators are left out once they are too old to stand for it."""
    trusted_for = validators_trusted_for(session.source)
    return next(iter(session.select(StoredListing, "listings.get", url=url, trusted_for=trusted_for)), None)


def urls(session: Session) -> list[str]:
    return [url for (url,) in session.rows("listings.urls")]


def forget_robots(session: Session, origin: str) -> None:
    session.execute("listings.forget_robots", origin=origin)


def forget_refusals(session: Session) -> None:
    session.execute("listings.forget_refusals")


def forget_validators(session: Session) -> None:
    session.execute("listings.forget_validators")


class ListingWriter:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._reads_feed = session.source.reads_feed
        self._expects_new_urls = True
        # The place that the plan would give a new page, so that it need not write them all again.
        self._priority = UNCHOSEN if session.source.site and session.source.site.budget else 0
        self.entries_written = 0
        session.execute("listings.create_stage")

    def keep(self, listing: StoredListing, delta: Delta, is_evidence: bool, skipped: int) -> None:
        session, kind = self._session, listing.kind
        rows = [] if kind == "index" else delta.rows
        self.entries_written += sum(block.count(b"\n") for block in rows)
        with session.batch(lambda: session.db.copy_text("listings.copy", rows)):
            listing_id = session.value("listings.keep", **listing._asdict())
            if rows:
                session.execute(
                    "listings.add_entries",
                    listed_in=[] if kind == "feed" else [listing_id],
                    is_feed=kind == "feed",
                    reads_feed=self._reads_feed,
                    priority=self._priority,
                )
            if kind == "feed" and rows and delta.removed:
                by_id = session.source.is_keyed_by_entry
                session.execute("entries.mark_relinked", urls=delta.removed, by_id=by_id)
            if kind == "sitemap" and delta.removed:
                session.execute(
                    "listings.remove_entries", id=listing_id, urls=delta.removed, is_evidence=is_evidence
                )
            session.count({Count.SKIPPED: 0 if kind == "index" else skipped})

    def keep_new(self, sitemaps: Sequence[NewSitemap]) -> None:
        """A straight COPY is far faster than a merge. Where a URL is known after all, the rows are staged."""
        session, db = self._session, self._session.db
        self.entries_written += sum(each.listing.entry_count for each in sitemaps)
        with session.batch(lambda: None):
            listings = (each.listing._replace(entries=each.read_entries()) for each in sitemaps)
            ids = [session.value("listings.keep", **listing._asdict()) for listing in listings]
            self._expects_new_urls = self._expects_new_urls and db.copy_if_new(
                "listings.copy_unknown", self._in_order(sitemaps, ids)
            )
            if not self._expects_new_urls:
                session.execute("listings.create_group_stage")
                db.copy_text("listings.copy_group", self._in_order(sitemaps, ids))
                session.execute("listings.add_group", priority=self._priority)
            session.count({Count.SKIPPED: sum(each.skipped for each in sitemaps)})

    def _in_order(self, sitemaps: Sequence[NewSitemap], ids: list[int]) -> Iterator[bytes]:
        """Blocks that start alike land on the same few pages of the index, so lines need no merging."""
        blocks = [(block, id_) for each, id_ in zip(sitemaps, ids, strict=True) for block in each.blocks]
        for block, id_ in sorted(blocks, key=lambda pair: pair[0].first_url):
            rest = copy_column([self._session.source.name, f"{{{id_}}}", "new", str(self._priority)])
            yield block.read().replace(b"\n", "\t".join(["", *rest]).encode() + b"\n")

    def keep_validators(self, url: str, etag: str | None, last_modified: str | None) -> None:
        with self._session.fenced():
            self._session.execute("listings.keep_validators", url=url, etag=etag, last_modified=last_modified)

    def drop(self, listing: StoredListing, urls: Sequence[str]) -> None:
        with self._session.fenced():
            listing_id = self._session.value("listings.remove", url=listing.url)
            if listing.kind == "sitemap":
                self._session.execute("listings.remove_entries", id=listing_id, urls=urls, is_evidence=True)
            site = self._session.source.site
            if listing.kind == "feed" and site and site.seeds and not self._reads_feed:
                self._session.execute("entries.forget")

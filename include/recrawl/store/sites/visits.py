"""A page's stored state, what a visit makes of it, and storing a batch of visits."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

import msgspec

from recrawl.records.batch import Key
from recrawl.store import quarantine
from recrawl.store.counts import Count, Counts
from recrawl.store.findings import Fact, Finding
from recrawl.store.session import Session
from recrawl.store.sites import details
from recrawl.store.sites.details import DetailPage
from recrawl.store.writing.rows import RowWriter
from recrawl.store.writing.staging import Delivery

# The driver copies a statement's values several times, and keeps the room.
STATEMENT_BYTES = 500_000

DueReason = Literal["new", "lastmod", "unlisted", "due", "full", "audit", "search", "reread", "backfill"]


class _Revised(msgspec.Struct, frozen=True):
    def _replace(self, **changes: Any) -> Self:
        """As a NamedTuple's, which is too slow for what each visit revises a dozen times."""
        return msgspec.structs.replace(self, **changes)


class PageState(_Revised, frozen=True):
    """The columns of crawl_urls that a visit may change. Their migrations say what each means."""

    state: Literal["new", "live", "blank", "gone", "unlisted", "skipped"] = "new"
    outcome: str | None = None
    note: str | None = None
    visited_at: datetime | None = None
    scheduled_at: datetime | None = None
    checked_at: datetime | None = None
    changed_at: datetime | None = None
    strikes: int = 0
    next_due: datetime | None = None
    vouched: bool = False
    learns: bool = False
    reread: bool = False
    suspect: bool = False
    history: bytes | None = None
    address: str | None = None
    detoured: bool = False
    landed: str | None = None
    copy_of: str | None = None
    read_lastmod: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    body_hash: str | None = None
    body_size: int | None = None
    records_hash: str | None = None
    title: str | None = None
    frame: str | None = None
    holds: int = 0
    links: bytes | None = None
    landmarks: str | None = None
    rechecks: int = 0
    keyless: int = 0
    next_page: str | None = None
    ignored_canonical: str | None = None
    withheld: bytes | None = None
    withholds_news: bool = False


STATE_COLUMNS = {"state": ", ".join(PageState.__struct_fields__)}


class StoredBody(NamedTuple):
    fetched_at: datetime
    content_type: str
    packed: bytes | None  # None where pages are not kept


class ClaimedPage(NamedTuple):
    id: int
    url: str
    wanted: DueReason
    audit: bool = False
    depth: int = 0
    is_listed: bool = False
    lastmod: str | None = None
    feed_entry: dict[str, Any] | None = None
    unlisted_at: datetime | None = None
    unlinked: bool = False
    run_id: int | None = None
    has_quarantined: bool = False  # some record, at its last reading
    stored: StoredBody | None = None  # where it is to be read again, or its landmarks are not known
    last: PageState = PageState()


class Release(NamedTuple):
    """The page holds `Visit.keys` and nothing else; what it held besides is evidence of a delete."""

    reason: Literal["dropped", "gone"]
    doubtful: bool = False


class Visit(_Revised, frozen=True):
    """A page's new state, and what else is to be stored with it."""

    page: ClaimedPage
    state: PageState
    read_at: datetime
    delivery: Delivery | None = None
    keys: Sequence[Key] = ()
    release: Release | None = None
    confirmed: bool = False  # its records are as stored, though it was not parsed
    body: StoredBody | None = None
    doubted: StoredBody | None = None  # a body that was not believed
    details: Sequence[DetailPage] = ()  # those that were requested for its records
    record_hashes: Sequence[str] = ()
    links: Sequence[str] = ()
    added_links: Sequence[str] = ()  # since the last visit
    counts: Mapping[Count, int] = {}
    findings: tuple[Finding, ...] = ()
    liars: Sequence[str] = ()  # validators that stood still while its records changed

    def counting(self, counts: Mapping[Count, int], *findings: Finding) -> "Visit":
        return self._replace(counts={**self.counts, **counts}, findings=(*self.findings, *findings))


def stored_body(session: Session, url: str) -> StoredBody | None:
    return next(iter(session.select(StoredBody, "details.listing", url=url)), None)


def _bodies_by_statement(visits: Sequence[Visit]) -> Iterable[list[tuple[str, datetime, str, bytes]]]:
    statements: dict[int, list[tuple[str, datetime, str, bytes]]] = {}
    size = 0
    for visit in visits:
        if (body := visit.body) and body.packed is not None:
            row = (visit.page.url, body.fetched_at, body.content_type, body.packed)
            statements.setdefault(size // STATEMENT_BYTES, []).append(row)
            size += len(body.packed)
    return statements.values()


class VisitWriter:
    def __init__(self, session: Session, depth_matters: bool) -> None:
        self._session, self._depth_matters = session, depth_matters
        self._rows = RowWriter(session)
        session.db.execute("visits.create_stage", STATE_COLUMNS)

    @contextmanager
    def batch(self, visits: Sequence[Visit]) -> Iterator[Counts]:
        """Store the visits. What the caller writes and counts meanwhile shares their transaction."""
        session = self._session
        states = (
            (visit.page.url, visit.page.depth, *msgspec.structs.astuple(visit.state)) for visit in visits
        )
        deliveries = [visit.delivery for visit in visits if visit.delivery]
        with self._rows.batch(deliveries, lambda: session.db.copy_rows("visits.copy", states)) as counts:
            del counts[Count.NEWS], counts[Count.AGAIN]
            if visits:
                self._write(visits)
            found: dict[Finding, list[str]] = {}
            for visit in visits:
                counts.update({count: int(amount) for count, amount in visit.counts.items()})
                for finding in visit.findings:
                    found.setdefault(finding, []).append(visit.page.url)
            for finding, urls in found.items():
                session.tell(finding.kind, finding.message, subject=finding.subject, samples=urls)
            for signal in {signal for visit in visits for signal in visit.liars}:
                session.remember(Fact.DISTRUST, signal)
            yield counts

    def _write(self, visits: Sequence[Visit]) -> None:
        session = self._session
        run = {"source": session.source.name, "run_id": session.run_id}
        session.db.execute("visits.record", STATE_COLUMNS, depth_matters=self._depth_matters, **run)
        self._write_holdings(visits)
        details.keep(session, [page for visit in visits for page in visit.details])
        reread = {v.page.id: v.read_at for v in visits if (v.delivery or v.release) and v.page.run_id}
        quarantine.clear_pages(session, reread)
        if seen := {v.page.id: v.read_at for v in visits if v.confirmed and v.page.last.holds}:
            session.execute("visits.mark_seen", page_ids=list(seen), seen_at=list(seen.values()))
        for kept in _bodies_by_statement(visits):
            urls, times, types, bodies = map(list, zip(*kept, strict=True))
            session.execute("visits.keep_bodies", urls=urls, fetched_at=times, types=types, bodies=bodies)
        if doubted := [(v.page.url, *v.doubted[1:]) for v in visits if v.doubted and v.doubted.packed]:
            urls, types, bodies = map(list, zip(*doubted, strict=True))
            session.execute("visits.keep_doubted", urls=urls, types=types, bodies=bodies)
        if outdated := [v.page.url for v in visits if v.body and v.body.packed is None and v.page.run_id]:
            session.execute("visits.drop_bodies", urls=outdated)

    def _write_holdings(self, visits: Sequence[Visit]) -> None:
        def place(visit: Visit) -> dict[str, object]:
            return {"page_id": visit.page.id, "address": visit.state.address or visit.page.url}

        keys = json.dumps([place(visit) | {"key": key} for visit in visits for key in visit.keys])
        releasing = [
            place(visit) | visit.release._asdict() | {"read_at": visit.read_at.isoformat()}
            for visit in visits
            if visit.release and visit.page.last.holds
        ]
        if releasing:
            self._session.execute("visits.release_keys", pages=json.dumps(releasing), keys=keys)
        answered = [v for v in visits if v.page.last.state in ("blank", "live", "skipped")]
        if gone := [v.page.id for v in answered if v.state.outcome == "gone"]:
            self._session.execute("visits.confirm_gone", page_ids=gone)
        had_lost_all = [v for v in answered if v.page.last.changed_at and not v.page.last.holds]
        if back := [v.page.id for v in had_lost_all if v.keys and v.release]:
            self._session.execute("visits.confirm_dropped", page_ids=back)
        if keys != "[]":
            self._session.execute("visits.hold_keys", keys=keys)
        if unsure := [v.page.id for v in visits if v.delivery and (v.state.keyless or v.page.last.keyless)]:
            self._session.execute("visits.name_keys", page_ids=unsure, keys=keys)

"""What waits on a person or a later run: quarantined records, held deletes, an unfinished backfill."""

from datetime import datetime
from typing import Any, NamedTuple

from recrawl.source.versions import to_time
from recrawl.store.database import Database

EVIDENCE = {
    "tombstone": "the source marked it as deleted",
    "absent": "it was missing from a complete pass",
    "gone": "its URL answered 404 or 410",
    "dropped": "its page no longer holds it",
    "unlisted": "its page left the sitemap",
}
MOST_REASONS = 10
SAMPLE = 8


class Reason(NamedTuple):
    """The quarantined records that share a reason, and one of them."""

    reason: str
    records: int
    since: datetime
    key: list[str] | None
    source_url: str
    record: str


class Quarantine(NamedTuple):
    records: int
    reasons: list[Reason]  # the commonest

    @property
    def others(self) -> int:
        return self.records - sum(reason.records for reason in self.reasons)


class Held(NamedTuple):
    rows: int
    sample: list[Any]  # key, reason, evidence_at


class Backfill(NamedTuple):
    started_at: datetime
    since: int | None
    until: int | None
    unit: str
    done: int
    total: int
    stopped: str | None  # why a slice did not finish


def quarantine(db: Database, source: str) -> Quarantine:
    rows = db.rows("backlog.quarantine", source=source, limit=MOST_REASONS)
    return Quarantine(rows[0].total if rows else 0, [Reason(*row[1:]) for row in rows])


def held_deletes(db: Database, source: str) -> Held:
    rows = db.value("backlog.held", source=source)
    return Held(rows, db.rows("backlog.held_sample", source=source, limit=SAMPLE) if rows else [])


def backfill(db: Database, source: str) -> Backfill | None:
    """None unless one is under way or was cut short."""
    opened = db.row("backlog.backfill", source=source)
    if opened is None:
        return None
    since, until = (None if end is None else int(end) for end in (opened.since, opened.until))
    if not opened.is_site:
        return Backfill(
            opened.started_at, since, until, "slice", *db.row("backlog.backfill_slices", source=source)
        )
    first, last = (None if end is None else to_time(end) for end in (since, until))
    pages = db.row("backlog.backfill_pages", source=source, began=opened.started_at, since=first, until=last)
    return Backfill(opened.started_at, since, until, "page", *pages)

"""What a run counts. Counts are statistics; what steers a run is a `Fact`."""

from collections import Counter
from enum import StrEnum, auto
from typing import Self


class Count(StrEnum):
    """Those in COLUMNS have a column of job_runs, and the others go to its `details`."""

    # The outcome of a page, or of an API's record.
    NOT_DUE = auto()
    CACHE_HIT = auto()
    NOT_MODIFIED = auto()
    SAME_HASH = auto()
    FETCHED = auto()
    GONE = auto()
    FAILED = auto()
    SKIPPED = auto()
    DEFERRED = auto()

    # Rows.
    INSERTED = auto()
    UPDATED = auto()
    UNCHANGED = auto()
    QUARANTINED = auto()
    DELETED = auto()
    RESTORED = auto()
    HELD = auto()
    REPEATED = auto()  # records that the run had read already
    CLASHED = auto()  # records that share their key with a different one
    UNCONFIRMED = auto()  # active rows for which the source no longer vouches, held ones included

    # Records.
    RECORDS = auto()  # accepted or rejected
    STALE = auto()  # older than their row
    PARKED = auto()  # lack a usual field, and wait for the commit
    AGAIN = auto()  # updated or parked, after the run had written or parked them
    NEWS = auto()  # rejected, and not in the quarantine before
    EDITED_SILENTLY = auto()  # changed, while their version did not

    # The account of the records: each one that is read has exactly one of the FATES.
    RECORDS_READ = auto()
    RECORDS_STORED = auto()
    RECORDS_UNCHANGED = auto()
    RECORDS_REPEATED = auto()
    RECORDS_CLASHED = auto()
    RECORDS_OUTDATED = auto()
    RECORDS_QUARANTINED = auto()
    RECORDS_DROPPED = auto()  # by the hook
    RECORDS_TOMBSTONES = auto()

    # Traffic.
    REQUESTS = auto()
    BYTES = auto()
    THROTTLED = auto()

    # APIs.
    VERSIONED = auto()
    DELETES_VETOED = auto()
    FILES_AUDITED = auto()  # read whole on purpose, though they have validators

    # Sites.
    QUEUED = auto()
    SPENT = auto()
    PAGE_REQUESTS = auto()
    UNANSWERED = auto()
    SPARED = auto()
    VOUCHED = auto()
    UNDATED = auto()
    CONDITIONAL = auto()
    NO_VALIDATORS = auto()
    BYTES_SAVED = auto()
    RETURNED = auto()  # pages that had rows, answered 404, and are back with nothing to announce it
    LASTMOD_MOVED = auto()
    LASTMOD_NOISE = auto()
    SUSPECTS = auto()
    DAMAGED_UNEDITED = auto()  # pages that have lost a part of their records, while their lastmod stood still
    AUDITED = auto()
    AUDITED_VOUCHED = auto()
    AUDIT_STALE = auto()
    AUDIT_STALE_BY_SCHEDULE = auto()


class Missing(str):
    """The count of the records in which one field was empty."""

    PREFIX = "missing:"

    @classmethod
    def of(cls, field: str) -> Self:
        return cls(cls.PREFIX + field)


Counts = Counter[Count | Missing]

# The outcomes of what was wanted and is there, cheapest first.
LADDER = (Count.NOT_DUE, Count.CACHE_HIT, Count.NOT_MODIFIED, Count.SAME_HASH, Count.FETCHED)
OUTCOMES = (*LADDER, Count.GONE, Count.FAILED, Count.SKIPPED, Count.DEFERRED)
ROW_COUNTS = (
    *(Count.INSERTED, Count.UPDATED, Count.UNCHANGED, Count.QUARANTINED),
    *(Count.DELETED, Count.RESTORED, Count.HELD, Count.REPEATED, Count.CLASHED, Count.UNCONFIRMED),
)
ACCOUNT = tuple(name for name in Count if name.startswith("records_"))
FATES = ACCOUNT[1:]
COLUMNS = (*OUTCOMES, *ROW_COUNTS, Count.REQUESTS, Count.BYTES)


def named(amounts: dict[str, int]) -> Counts:
    """Counts that come from outside the type checker's sight, such as the database's or the HTTP client's."""
    return Counter(
        {
            Missing(name) if name.startswith(Missing.PREFIX) else Count(name): amount
            for name, amount in amounts.items()
            if name.startswith(Missing.PREFIX) or name.upper() in Count.__members__
        }
    )


def suppression_ratio(counts: Counts) -> float | None:
    """The share of pages or records that were not fetched as changed; None where there were none."""
    total = sum(counts[outcome] for outcome in LADDER)
    return round(1 - counts[Count.FETCHED] / total, 6) if total else None

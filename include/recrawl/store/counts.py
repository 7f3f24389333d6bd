"""The names of a run's counts."""

from collections.abc import Mapping

BUCKETS = ("not_due", "cache_hit", "not_modified", "same_hash", "fetched")  # cheapest first
OUTCOMES = (*BUCKETS, "gone", "failed", "skipped", "deferred")
ROW_COUNTS = ("inserted", "updated", "unchanged", "quarantined", "deleted", "restored", "held")
COLUMNS = (*OUTCOMES, *ROW_COUNTS, "requests", "bytes")
# Followed by a field's name: the records in which that field was empty.
MISSING = "missing:"


def suppression_ratio(counts: Mapping[str, int]) -> float | None:
    """The share of pages or records that were not fetched as changed; None where there were none."""
    total = sum(counts[bucket] for bucket in BUCKETS)
    return round(1 - counts["fetched"] / total, 6) if total else None

"""How often each field has a value, and whether that has collapsed. The decisions are pure."""

from typing import Any, NamedTuple

from recrawl.source import Source

# A field is watched once this share of at least so many records had it.
USUALLY = 0.9
LEAST_SEEN = 5
# Fewer empty records than this are a handful, unless they are most of a small table.
HANDFUL = 10
LEAST_OF_A_SMALL_TABLE = 3
MEMORY = 10_000


class Fill(NamedTuple):
    seen: int = 0
    filled: int = 0
    streak: int = 0  # changed records in a row, over any number of runs, that lacked it
    vanished: bool = False

    @property
    def watched(self) -> bool:
        return self.seen >= LEAST_SEEN and self.filled >= USUALLY * self.seen


def fills(source: Source, stored: dict[str, Any]) -> dict[str, Fill]:
    return {
        name: Fill(*stored.get(name, ())) for name, field in source.fields.items() if not field.may_vanish
    }


def watched_fields(source: Source, stored: dict[str, Any]) -> frozenset[str]:
    return frozenset(name for name, fill in fills(source, stored).items() if fill.watched)


def after_run(fill: Fill, records: int, missing: int, parked: int, active_rows: int) -> Fill:
    """`missing` of the run's `records` lacked the field; `parked` records, of any run, wait for that."""
    filled = max(records - missing, 0)
    empty = max(missing, parked)
    streak = 0 if filled else fill.streak + parked
    mostly_empty = empty > filled and (
        empty >= HANDFUL or (empty >= LEAST_OF_A_SMALL_TABLE and 2 * empty > active_rows)
    )
    still_empty = fill.vanished and parked > 0 and filled <= missing
    if fill.watched and (mostly_empty or still_empty or (parked and streak >= HANDFUL)):
        return fill._replace(vanished=True)
    if not filled and fill.watched:
        # Empty records must not wear the baseline down while their streak is still being counted.
        return Fill(fill.seen, fill.filled, streak)
    scale = min(1.0, MEMORY / max(fill.seen + records, 1))
    return Fill(round((fill.seen + records) * scale), round((fill.filled + filled) * scale), streak)

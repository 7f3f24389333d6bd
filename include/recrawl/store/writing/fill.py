"""How often each field has a value, and whether that has collapsed. The decisions are pure."""

from functools import partial
from typing import Any, NamedTuple

from recrawl.records.batch import Batch
from recrawl.records.children import in_branch
from recrawl.records.computed import computed_fields
from recrawl.records.inner_keys import inner_keys
from recrawl.records.markers import tested_keys
from recrawl.source import Source
from recrawl.store.counts import Count, Counts, Missing

# A field is watched while this share of the records had it.
USUALLY = 0.9
# Fewer empty records than this are a handful, unless they are most of the table.
HANDFUL = 10
# Fewer records than this say nothing of what new ones are like.
LEAST_SEEN = 5
MEMORY = 10_000
# Is counted like a field: what a record lacks unless it has just been given a feed's entry.
ENTRY = "(entry)"
# Is among the stored fills, unless an earlier release has counted them.
RECOUNTED = "(recounted)"


class Fill(NamedTuple):
    seen: int = 0
    filled: int = 0
    streak: int = 0  # changed records in a row, over any number of runs, that lacked it
    vanished_in: int = 0  # the run that first told of that
    lingers: bool = False  # that run or a later one has read a record that has it, so it is not gone

    @property
    def is_gone(self) -> bool:
        return bool(self.vanished_in) and not self.lingers

    @property
    def watched(self) -> bool:
        return self.filled >= USUALLY * self.seen > 0


class Emptiness(NamedTuple):
    """What one run found of one field."""

    records: int
    missing: int  # of those records
    parked: int = 0  # records, of any run, that wait because they lack it
    losing: int = 0  # of those, how many would replace an active row
    held: int = 0  # of those, how many an earlier run has kept from emptying their row
    values_lost: int = 0  # of the rows that would be replaced, how many have a value
    has_moved: bool = False  # they hold its values in another place
    is_unedited: bool = False  # one of them has lost it, though the source tells of no edit
    settled: int = 0  # of the missing, how many are known to be empty already
    is_from_store: bool = False  # the records that have it may be from stored pages, which show the past
    # Where old records stay as they were, they must not outweigh the new.
    recent: int | None = None  # at most so many of those that have it are no older than the parked ones
    is_history: bool = False  # the run has mostly read those again


def watchable(source: Source) -> dict[str, tuple[Source, str]]:
    """Each with its table, and its name there. A list is watched too, as its items would be flagged."""
    return {
        in_branch(table.branch, name): (table, name)
        for table in source.tables
        for name in (*table.fields, *table.children)
        if name not in table.layout.inherited and not (name in table.fields and table.fields[name].may_vanish)
    }


def fills(source: Source, stored: dict[str, Any]) -> dict[str, Fill]:
    names = (*watchable(source), *tested_keys(source), *inner_keys(source))
    found = {name: Fill(*stored.get(name, ())) for name in names}
    if RECOUNTED in stored:
        return found
    computed = computed_fields(source)
    miscounted = [
        name for name, fill in found.items() if _is_miscounted(source, name, fill, name in computed)
    ]
    return found | dict.fromkeys(miscounted, Fill())


def _is_miscounted(source: Source, name: str, fill: Fill, is_computed: bool) -> bool:
    """Earlier releases counted a page without an entry as empty, and a `false` made of nothing as filled."""
    field, site = source.fields.get(name), source.site
    if not (field and fill.filled) or fill.vanished_in:
        return False
    if field.feed:
        return bool(site and (site.sitemaps or site.seeds)) and not fill.watched
    return is_computed


def reads_entry(source: Source, name: str) -> bool:
    return name in source.fields and bool(source.fields[name].feed)


def leave_out_entry(batch: Batch) -> None:
    """Its records then say nothing of the fields that read a feed, whether they have them or not."""
    for name in filter(partial(reads_entry, batch.source), batch.source.fields):
        batch.blanks.pop(name, None)
        batch.missing.pop(name, None)
    batch.missing[ENTRY] = len(batch) + len(batch.rejected)


def records_with(counts: Counts, branch: str) -> int:
    """Only the records that have items say anything of those items' fields."""
    return counts[Count.RECORDS] - (counts[Missing.of(in_branch(branch))] if branch else 0)


def watched_fields(source: Source, stored: dict[str, Any]) -> frozenset[str]:
    return frozenset(name for name, fill in fills(source, stored).items() if fill.watched)


def after_approval(fill: Fill, emptied_rows: int, active_rows: int) -> Fill:
    """The other rows of a field that lingers still have it, and are watched as before."""
    emptied = round(fill.seen * emptied_rows / max(active_rows, 1))
    return Fill(fill.seen, max(fill.filled - emptied, 0))


def after_run(fill: Fill, found: Emptiness, active_rows: int, run_id: int) -> Fill:
    records, missing, parked, losing = found.records, found.missing, found.parked, found.losing
    all_filled = max(records - missing, 0)
    filled = all_filled if found.recent is None else min(all_filled, found.recent)
    empty = max(missing - found.settled, parked)
    streak = 0 if filled else fill.streak + parked
    many = fill.seen >= LEAST_SEEN and (
        (empty > filled and empty >= HANDFUL) or (parked and streak >= HANDFUL)
    )
    most_of_the_table = losing > filled and 2 * (losing + (0 if filled else fill.streak)) > active_rows
    still_empty = fill.vanished_in and parked and (found.held or filled <= missing)
    is_elsewhere = found.has_moved and (fill.vanished_in or not filled)
    without_edit = found.is_unedited and losing and not filled
    # Unnoticed, so many more empty rows would end the field's watch, and the others could follow.
    new_rows = max(parked - losing, 0)
    emptied, rows = found.values_lost + new_rows, active_rows + new_rows
    much_of_the_table = fill.seen >= LEAST_SEEN and emptied >= HANDFUL and rows - emptied < USUALLY * rows
    is_lost = many or most_of_the_table or much_of_the_table or still_empty or without_edit
    if is_elsewhere or (fill.watched and is_lost):
        return fill._replace(vanished_in=fill.vanished_in or run_id, lingers=fill.lingers or filled > 0)
    if (not filled and fill.watched) or (found.is_history and fill.seen):
        # Empty records must not wear the baseline down while their streak is still being counted.
        return Fill(fill.seen, fill.filled, streak)
    if found.is_from_store and fill.watched and 0 < parked < HANDFUL:
        return Fill(fill.seen, fill.filled, fill.streak + parked)
    if not fill.watched and records >= max(active_rows, HANDFUL) and Fill(records, all_filled).watched:
        fill = Fill()  # This run has read the whole table, so what earlier ones lacked has been filled in.
    scale = min(1.0, MEMORY / max(fill.seen + records, 1))
    return Fill(round((fill.seen + records) * scale), round((fill.filled + all_filled) * scale), streak)

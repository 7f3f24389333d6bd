"""Deciding, at the commit, what becomes of the records that lack a value which they should have.

A batch cannot tell one empty price from a redesign, so it parks such records in the quarantine.
"""

import re

from recrawl.engine.work import Work
from recrawl.records.inner_keys import InnerKey, inner_keys, unasked
from recrawl.records.markers import CONDITION, TestedKey, discarded, discarded_without, tested_keys
from recrawl.source import Source
from recrawl.store import deletes, quarantine, sources
from recrawl.store.counts import Count, Counts, Missing
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.quarantine import Parked
from recrawl.store.session import Session
from recrawl.store.sites import entries
from recrawl.store.tables import children
from recrawl.store.writing.fill import (
    ENTRY,
    LEAST_SEEN,
    Emptiness,
    Fill,
    after_approval,
    after_run,
    fills,
    reads_entry,
    records_with,
    watchable,
)
from recrawl.wording import count


def judge_parked(session: Session, work: Work) -> None:
    """Write the parked records, except those whose field has vanished."""
    source, state, counts = session.source, session.state(), session.counts()
    session.grew(counts[Count.QUARANTINED] + counts[Count.PARKED], "crawl_quarantine")
    known = fills(source, state.fill)
    if any(fill.vanished_in for fill in known.values()):
        session.remember(Fact.HELD_BACK)
        work.drop_withdrawn(session)
    parked = quarantine.parked(session)
    readable = _readable_rows(session, work) if parked else state.active_rows
    judged, owners, tested, inner = {}, watchable(source), tested_keys(source), inner_keys(source)
    for name, before in known.items():
        waiting = parked.get(name, Parked(name))
        if name in tested:
            judged[name] = _judge_marker(session, work, tested[name], before, waiting, readable)
        elif name in inner:
            judged[name] = _judge_inner_key(session, inner[name], before, waiting, counts, readable)
        else:
            judged[name] = _judge_field(session, owners[name], before, waiting, counts, readable)
        was_not_read = waiting.records > waiting.read_now and not _is_approved(session, before)
        if was_not_read and before.is_gone and not judged[name].is_gone:
            work.read_again(session)
    sources.keep_fills(session, judged)
    if parked:
        quarantine.release_parked(session, but=[name for name, fill in judged.items() if fill.vanished_in])


def _judge_field(
    session: Session, owner: tuple[Source, str], before: Fill, waiting: Parked, counts: Counts, rows: int
) -> Fill:
    source, name, (table, field) = session.source, waiting.field, owner
    records, missing = records_with(counts, table.branch), counts[Missing.of(name)]
    if reads_entry(source, name):
        records, rows = records - counts[Missing.of(ENTRY)], min(rows, entries.in_feeds(session) or rows)
    waits = counts[Count.RECORDS_QUARANTINED]
    # Edited records say nothing of the others, which the overlap or the audit would have shown.
    is_local = waiting.values_lost and _has_edit_times(source) and not _is_unedited(source, waiting, counts)
    if (before.lingers or is_local) and _is_approved(session, before):
        shown, waiting = waiting, quarantine.let_go(session, name)
        before = after_approval(before, shown.rows - waiting.rows, rows)
        waits -= shown.read_now - waiting.read_now
    is_prose = before.watched and source.site is not None
    place = quarantine.new_place(session, name, is_prose=is_prose) if waiting.rows else None
    found = Emptiness(
        *(records, missing, waiting.records, waiting.rows, waiting.held, waiting.values_lost),
        has_moved=bool(place),
        is_unedited=_is_unedited(source, waiting, counts),
        settled=max(missing - waits, 0),
        is_from_store=bool(
            waiting.records and source.site and source.site.store_pages and session.recall(Fact.REREAD)
        ),
    )
    found = _beside_the_past(session, found, name, counts)
    fill = after_run(before, found, rows + waiting.moved, session.run_id)
    if _is_approved(session, fill):
        return Fill(seen=1)  # Known to be empty, which is no sign of a mistyped path.
    if fill.vanished_in and table.branch and not children.would_lose(session, table, field):
        return fill._replace(vanished_in=0, lingers=False)
    if fill.vanished_in:
        _tell_of_vanished(session, before, waiting, missing, place)
    elif not before.seen and missing == records >= LEAST_SEEN and not _marks_tombstones(source, name):
        where = "the only record" if missing == 1 else f"all {missing:,} records"
        message = f"`{name}` is empty in {where}: check where it looks."
        session.tell(FindingKind.WARNING, message, subject=name)
    return fill


def _marks_tombstones(source: Source, name: str) -> bool:
    """Live records rightly leave such a field empty."""
    return name in re.findall(r"\w+", (source.api and source.api.deleted_if) or "")


def _is_unedited(source: Source, waiting: Parked, counts: Counts) -> bool:
    """The overlap and the audit read unedited records anyway, so they show a renamed field at no cost."""
    return _has_edit_times(source) and waiting.unedited + counts[Count.DAMAGED_UNEDITED] > 0


def _has_edit_times(source: Source) -> bool:
    """No edit moves an id, and the records that a log or a day's file holds never change."""
    if source.api is None:
        return True
    cursor = source.api.cursor
    return bool(cursor and cursor.field and cursor.type == "time" and not source.api.keeps_its_past)


def _tell_of_vanished(
    session: Session, before: Fill, waiting: Parked, missing: int, place: str | None
) -> None:
    source = session.source
    emptied = (
        f"is now empty in {count(waiting.rows, 'record')} that had a value, and "
        f"{'it holds' if waiting.rows == 1 else 'they hold'} it in `{place}`"
        if place
        else f"had a value in {before.filled / before.seen:.0%} of records and is now empty in "
        f"{waiting.records or missing:,}"
    )
    session.tell(
        FindingKind.FIELD_VANISHED,
        f"`{waiting.field}` {emptied}, as after a redesign or a renamed key. They are "
        f"quarantined and the stored values stay. Fix the field in {source.path.name}; if it is "
        f"really gone, run `recrawl run {source.name} --approve-deletes` or set `may_vanish: true`.",
        subject=waiting.field,
        samples=waiting.samples,
    )


def _judge_marker(
    session: Session, work: Work, key: TestedKey, before: Fill, waiting: Parked, rows: int
) -> Fill:
    """Every record that lacks it counts, changed or not, since each may go the wrong way unseen."""
    counts, name, source = session.counts(), waiting.field, session.source
    records = counts[Count.RECORDS] + counts[Missing.of(discarded(name))]
    lost = counts[Missing.of(discarded_without(name))]
    missing = counts[Missing.of(name)] + lost
    # Many APIs leave out a flag that is false, so that is in doubt only where most records do.
    sure = lost if key.is_compared else 0
    # It stays vanished until records have it again, though none of them may wait.
    parked = waiting.records + sure or int(before.vanished_in > 0)
    found = Emptiness(
        records, missing, parked, missing - lost + sure, waiting.records - waiting.read_now, sure
    )
    fill = after_run(before, found, rows, session.run_id)
    if key.discards and before.vanished_in and not fill.vanished_in:
        # Discarded records wait nowhere, so only a pass shows that all have the key again.
        if not lost:
            work.read_again(session)
        fill = before if lost or session.run.mode != "full" else fill
    if _is_approved(session, fill):
        return Fill(seen=1)
    if fill.vanished_in:
        session.tell(
            FindingKind.FIELD_VANISHED, _why_untested(source, key, before), subject=f"{key.by} {key.path}"
        )
    return fill


def _why_untested(source: Source, key: TestedKey, before: Fill) -> str:
    unwanted, wanted = ("deleted", "live") if key.by == CONDITION else ("unwanted", "wanted")
    if key.discards:
        effect = f"{wanted} records would pass for {unwanted} ones, so rows may be missing or stale"
    else:
        effect = f"{unwanted} records would pass for {wanted} ones, so new and changed ones are quarantined"
    return (
        f"`{key.by}` tests `{key.path}`, which {before.filled / before.seen:.0%} of records had and which is "
        f"now left out, as after a renamed key. {effect.capitalize()}. Fix `{key.by}` in {source.path.name}; "
        f"if only {wanted if key.discards else unwanted} records have the key now, run "
        f"`recrawl run {source.name} --approve-deletes`."
    )


def doubts_tombstones(session: Session) -> bool:
    """Whether records may be tombstones only because they have lost the key that `deleted_if` tests."""
    source = session.source
    names = [name for name, key in tested_keys(source).items() if key.by == CONDITION and key.discards]
    return any(fills(source, session.state().fill)[name].vanished_in for name in names)


def _judge_inner_key(
    session: Session, key: InnerKey, before: Fill, waiting: Parked, counts: Counts, rows: int
) -> Fill:
    source, name = session.source, waiting.field
    records, missing = counts[Count.RECORDS] - counts[Missing.of(unasked(name))], counts[Missing.of(name)]
    found = Emptiness(
        *(records, missing, waiting.records, waiting.rows, waiting.records - waiting.read_now, waiting.rows),
        is_unedited=_is_unedited(source, waiting, counts),
        settled=max(missing - waiting.read_now, 0),
    )
    fill = after_run(before, _beside_the_past(session, found, name, counts), rows, session.run_id)
    if _is_approved(session, fill):
        return Fill(seen=1)
    if fill.vanished_in:
        session.tell(
            FindingKind.FIELD_VANISHED,
            f"`{key.owner}` reads `{key.path}`, which is now left out of {count(waiting.records, 'record')}, "
            "as after a renamed key. They are quarantined and the stored values stay. Fix the path in "
            f"{source.path.name}; if the key is really gone, run "
            f"`recrawl run {source.name} --approve-deletes`.",
            subject=name,
            samples=waiting.samples,
        )
    return fill


def _beside_the_past(session: Session, found: Emptiness, name: str, counts: Counts) -> Emptiness:
    if not (session.source.api and session.source.api.keeps_its_past):
        return found
    recent = quarantine.written_since_parked(session, name) if found.parked else None
    known = counts[Count.RECORDS_UNCHANGED] + counts[Count.RECORDS_OUTDATED]
    is_history = session.run.mode != "incremental" and 2 * known > counts[Count.RECORDS]
    return found._replace(recent=recent, is_history=is_history)


def _is_approved(session: Session, fill: Fill) -> bool:
    return session.run.approve_deletes and 0 < fill.vanished_in <= (session.run.approves_run or 0)


def _readable_rows(session: Session, work: Work) -> int:
    """Rows that have left the source are not read any more, so they cannot speak for a field."""
    listed = work.rows_listed(session)
    return session.state().active_rows - deletes.pending(session) if listed is None else listed

"""Why a row is as it is: stored, flagged, waiting in quarantine, or held for deletion."""

from datetime import datetime
from typing import Any

from recrawl.reports import due, keys
from recrawl.reports.backlog import EVIDENCE
from recrawl.reports.explanation import Explanation, Fact
from recrawl.reports.lookup import find_moved_page, find_page, find_row, stored_spelling
from recrawl.source import Source
from recrawl.store.database import Database
from recrawl.wording import count, moment, relative, shorten

_LONGEST_VALUE = 300


def explain(db: Database, source: Source, state: Any, candidates: list[keys.Key]) -> Explanation | None:
    for typed in candidates:
        key = stored_spelling(db, source, typed)
        if key is None:
            continue
        row = find_row(db, source, key)
        rejected = db.row("why.quarantined", source=source.name, key=list(key))
        if row or rejected:
            pending = db.row("why.pending_delete", source=source.name, key=list(key))
            facts = [("Key", keys.describe(source, key))]
            facts += _row_facts(db, source, state, row) if row else []
            if pending and row and row.is_active:
                facts.append(("Evidence of deletion", evidence(pending, state.now)))
            facts += quarantine_facts(rejected, state.now) if rejected else []
            facts += values(source, row) if row else []
            return Explanation(True, summary(source, row, rejected, pending, state.now), facts)
    return None


def summary(source: Source, row: Any, rejected: Any, pending: Any, now: datetime) -> str:
    replay = f"After a fix to `fields`, `recrawl run {source.name} --mode replay` loads it."
    if row is None:
        return f"This record is in quarantine and has no row ({rejected.reason}). {replay}"
    if not row.is_active:
        return (
            f"This row was flagged as deleted {relative(row.deleted_at, now)}. "
            "It is active again if it returns."
        )
    if pending and pending.held:
        return (
            f"This row is active, but its deletion waits for approval: {EVIDENCE[pending.reason]}. "
            f"If it is really gone, run `recrawl run {source.name} --approve-deletes`."
        )
    if rejected:
        return (
            f"This row keeps its last good values: a later version is in quarantine "
            f"({rejected.reason}). {replay}"
        )
    if pending:
        return f"This row is active, but may be flagged as deleted soon: {EVIDENCE[pending.reason]}."
    return (
        f"This row is active. It last changed {relative(row.last_changed_at, now)} "
        f"and was last seen {relative(row.last_seen_at, now)}."
    )


def evidence(pending: Any, now: datetime) -> str:
    misses = f", {count(pending.misses, 'time')} in a row" if pending.misses else ""
    return f"{EVIDENCE[pending.reason]}{misses}; {moment(pending.evidence_at, now)}"


def quarantine_facts(rejected: Any, now: datetime) -> list[Fact]:
    return [
        ("Quarantined", f"{rejected.reason}; since {moment(rejected.first_seen_at, now)}"),
        ("Rejected record", shorten(rejected.record, 2 * _LONGEST_VALUE)),
    ]


def values(source: Source, row: Any) -> list[Fact]:
    stored = [(name, row.fields[name]) for name in source.fields if name in row.fields]
    return [
        (f"Field {name}", "NULL" if text is None else shorten(text, _LONGEST_VALUE)) for name, text in stored
    ]


def never_seen(source: Source, state: Any, typed: str) -> Explanation:
    facts = [("Asked for", shorten(typed, _LONGEST_VALUE))]
    if not keys.candidates(source, typed):
        return Explanation(False, f"That names nothing in {source.name}: give {keys.example(source)}.", facts)
    if source.site:
        cause = "No page that was read holds it. If you know its page, ask for that URL."
    else:
        cause = "The API has not returned it."
        facts.append(("Next read", due.for_record(source, state)))
    return Explanation(False, f"No row and no quarantined record has this key. {cause}", facts)


def _row_facts(db: Database, source: Source, state: Any, row: Any) -> list[Fact]:
    now = state.now
    facts = [
        ("First seen", moment(row.first_seen_at, now)),
        ("Last changed", moment(row.last_changed_at, now)),
        ("Last seen", moment(row.last_seen_at, now)),
        ("Written by", f"run {row.run_id}"),
        ("Read from", row.source_url),
    ]
    if not row.is_active:
        facts.append(("Flagged as deleted", moment(row.deleted_at, now)))
    if source.site is None:
        return [*facts, ("Next due", due.for_record(source, state))]
    if page := find_page(db, source, [row.source_url]) or find_moved_page(db, source, row.source_url):
        facts += [("Page's last visit", due.last_visit(page, now))]
        facts += [("Next due", due.for_page(source, state, page))]
    return facts

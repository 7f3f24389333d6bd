"""Why a row is as it is: stored, flagged, waiting in quarantine, or held for deletion."""

from datetime import datetime

from recrawl.apis.recount.policy import can_recount
from recrawl.records.batch import IN_CHILDREN
from recrawl.records.columns import CHILDREN_DIGEST
from recrawl.reports import next_visit, typed_keys, why_detail
from recrawl.reports.explanation import EVIDENCE, Explanation, Labelled
from recrawl.source import Source
from recrawl.store.database import Database
from recrawl.store.reports import why as stored
from recrawl.store.reports.backlog import DeleteEvidence
from recrawl.store.reports.why import ShownPage, ShownReject, ShownRow, Timing
from recrawl.wording import moment, relative, shorten

_LONGEST_VALUE = 300


def explain(
    db: Database, source: Source, state: Timing, candidates: list[typed_keys.TypedKey]
) -> Explanation | None:
    for typed in candidates:
        key = stored.spelling(db, source, typed)
        if key is None:
            continue
        row = stored.row(db, source, key)
        rejected = stored.rejected(db, source, key)
        is_active = row is not None and row.deleted_at is None
        against = (stored.pending_delete if is_active else stored.past_delete)(db, source, key)
        due = stored.due_detail(db, source, key)
        if not (row or rejected or against or due):
            continue
        facts = [("Key", typed_keys.describe(source, key))]
        sentences = [_summary(source, row, rejected, against, state.now)]
        page = _page_of(db, source, row) if row else None
        facts += _row_facts(source, state, row, page) if row else []
        facts += why_detail.row_facts(db, source, state.now, row) if row else []
        if against:
            facts.append(("Evidence of deletion", evidence(source, against, state.now)))
        elif is_active and page and (page.outcome == "failed" or page.state in ("blank", "skipped")):
            sentences.append(f"Its page could not be read last time ({page.note}), so it may be out of date.")
        if due and (due.missing or is_active):
            state_of_detail = "was not there" if due.missing else "is older than its listed record"
            sentences.append(f"Its `detail` {state_of_detail}, so later runs ask for it again.")
            facts.append(("Detail last asked for", moment(due.seen_at, state.now)))
        if clashes := stored.clashes(db, source, key):
            sentences.append("A different record has the same key, and the table lacks it: the two clash.")
        for clash in clashes:
            where = f", from {clash.place}" if clash.place else ""
            seen = moment(clash.seen_at, state.now)
            names = ", ".join("its items" if name == CHILDREN_DIGEST else name for name in clash.differs)
            facts.append(("Clashes with", f"a record that differs in {names}{where}; {seen}"))
        facts += quarantine_facts(rejected, state.now) if rejected else []
        facts += values(source, row) if row else []
        return Explanation(True, " ".join(sentences), facts)
    return None


def _summary(
    source: Source,
    row: ShownRow | None,
    rejected: ShownReject | None,
    against: DeleteEvidence | None,
    now: datetime,
) -> str:
    replay = f"After a fix to `fields`, `recrawl run {source.root_name} --mode replay` loads it."
    why = f": {_reason(source, against)}" if against else ""
    if source.branch:
        why = ": it left its parent, or its parent was deleted"
    if rejected and rejected.reason.startswith(IN_CHILDREN) and not (row and row.deleted_at):
        state = "This row is active" if row else "This item has no row"
        return f"{state}. Its record has an invalid item, which was left out ({rejected.reason}). {replay}"
    if row is None:
        if rejected:
            return f"This record is in quarantine and has no row ({rejected.reason}). {replay}"
        return f"This record has no row{why}."
    if row.deleted_at:
        when = relative(row.deleted_at, now)
        return f"This row was flagged as deleted {when}{why}. It is active again if it returns."
    if against and against.held:
        return (
            f"This row is active, but its deletion waits for approval{why}. "
            f"If it is really gone, run `recrawl run {source.name} --approve-deletes`."
        )
    if rejected:
        return (
            f"This row keeps its last good values: a later version is in quarantine "
            f"({rejected.reason}). {replay}"
        )
    if against:
        return f"This row is active but unconfirmed, and may be flagged as deleted soon{why}."
    return (
        f"This row is active. It last changed {relative(row.last_changed_at, now)} "
        f"and was last seen {relative(row.last_seen_at, now)}."
    )


def evidence(source: Source, against: DeleteEvidence, now: datetime) -> str:
    return f"{_reason(source, against)}; {moment(against.evidence_at, now)}"


def _reason(source: Source, against: DeleteEvidence) -> str:
    """The evidence does not say which of a source's ways to find it did so."""
    if against.reason == "absent" and against.misses > 1:
        readings = "complete passes or recounts" if can_recount(source) else "complete passes"
        return f"it was missing from {against.misses} {readings} in a row"
    if against.reason == "absent" and can_recount(source):
        return f"{EVIDENCE['absent']} or a recount"
    if against.reason == "tombstone" and source.api and source.api.detail:
        gone = "its `detail` answered 404 or 410"
        return f"{EVIDENCE['tombstone']}, or {gone}" if source.api.deleted_if else gone
    return EVIDENCE[against.reason]


def quarantine_facts(rejected: ShownReject, now: datetime) -> list[Labelled]:
    return [
        ("Quarantined", f"{rejected.reason}; since {moment(rejected.first_seen_at, now)}"),
        ("Rejected record", shorten(rejected.record, 2 * _LONGEST_VALUE)),
    ]


def values(source: Source, row: ShownRow) -> list[Labelled]:
    texts = [(name, row.fields[name]) for name in source.fields if name in row.fields]
    return [
        (f"Field {name}", "NULL" if text is None else shorten(text, _LONGEST_VALUE)) for name, text in texts
    ]


def without_row(db: Database, source: Source, state: Timing, typed: str) -> Explanation:
    facts = [("Asked for", shorten(typed, _LONGEST_VALUE))]
    if rejected := stored.rejected_without_key(db, source, typed):
        facts += [fact for each in rejected for fact in quarantine_facts(each, state.now)]
        which = (
            "that was read from this URL" if "://" in typed else "that holds this value, and no valid key,"
        )
        return Explanation(True, f"A record {which} is in quarantine ({rejected[0].reason}).", facts)
    if not typed_keys.candidates(source, typed) or (source.api and "://" in typed):
        example = typed_keys.example(source)
        return Explanation(False, f"That names nothing in {source.name}: give {example}.", facts)
    if source.site:
        causes = ["No page that was read holds it"]
    else:
        causes = ["The API has not returned it"]
        if source.api and source.api.deleted_if:
            causes.append("marked it as deleted before recrawl kept track of that")
        facts.append(("Next read", next_visit.for_record(source, state)))
    causes += ["the `hook` dropped it"] if source.hook else []
    advice = " If you know its page, ask for that URL." if source.site else ""
    return Explanation(
        False, f"No row and no quarantined record has this key. {', or '.join(causes)}.{advice}", facts
    )


def _page_of(db: Database, source: Source, row: ShownRow) -> ShownPage | None:
    if source.site is None:
        return None
    return stored.page(db, source, [row.source_url]) or stored.moved_page(db, source, row.source_url)


def _row_facts(source: Source, state: Timing, row: ShownRow, page: ShownPage | None) -> list[Labelled]:
    now = state.now
    facts = [
        ("First seen", moment(row.first_seen_at, now)),
        ("Last changed", moment(row.last_changed_at, now)),
        ("Last seen", moment(row.last_seen_at, now)),
        ("Written by", f"run {row.run_id}"),
        ("Read from", row.source_url),
    ]
    if row.deleted_at:
        facts.append(("Flagged as deleted", moment(row.deleted_at, now)))
    if source.site is None:
        facts.append(("Next due", next_visit.for_record(source, state)))
    elif page:
        facts.append(("Page's last visit", next_visit.last_visit(page, now)))
        facts.append(("Next due", next_visit.for_page(source, state, page)))
    return facts

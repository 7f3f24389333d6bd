"""What every commit answers for: each record that was read, and each row that stays active."""

from datetime import datetime

from recrawl.errors import RecrawlError
from recrawl.fetch.auth.confidential import guessed_secrets
from recrawl.records.clashes import better_key
from recrawl.store import sources
from recrawl.store.apis import passes
from recrawl.store.counts import FATES, Count, Counts
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.session import Session
from recrawl.store.verdict import Unconfirmed
from recrawl.store.writing import clashes
from recrawl.wording import count


def check_account(counts: Counts) -> None:
    read, explained = counts[Count.RECORDS_READ], sum(counts[fate] for fate in FATES)
    if read != explained:
        raise RecrawlError(
            f"the run read {count(read, 'record')} and can account for {explained:,}. That is a fault in "
            "recrawl: please report it. The watermark has not moved"
        )


def tell_of_unconfirmed(session: Session, groups: list[Unconfirmed]) -> None:
    for subject, rows, why, samples, overdue in groups:
        if rows:
            session.count({Count.UNCONFIRMED: rows})
            kind = FindingKind.ROWS_UNCONFIRMED if overdue else FindingKind.INFO
            which = count(rows, "active row is unconfirmed. Such rows", "active rows")
            session.tell(kind, f"{which} {why.rstrip('.')}.", subject=subject, samples=samples)


def tell_of_clashes(session: Session, pass_began: datetime | None, read_from: int | None) -> None:
    """Every run tells of the clashes that stand, also one that has read nothing."""
    source, standing = session.source, clashes.standing(session, pass_began, read_from)
    if not standing.keys:
        return
    # A record that displaced one of an earlier run was counted as stored.
    session.count({Count.CLASHED: max(standing.found_now - session.counts()[Count.CLASHED], 0)})
    key = better_key(source, standing.always_differ)
    if key:
        cure = f"`key: [{', '.join(key)}]` tells them apart; a new key needs a new `table`."
    else:
        cure = "No one field tells them all apart: add one that does to `key`, and set a new `table`."
    cursor = source.cursor
    if cursor and cursor.gives_versions and not cursor.has("log") and standing.within:
        cure += " If the API lists every version of a record, set `api.cursor.log: true`."
    elif cursor and cursor.log and not cursor.names_files and standing.within:
        cure += " If they are versions of one record that tie in `cursor.field`, ask for the oldest first."
    elif source.api and source.api.paginate.style and standing.within:
        cure += " If an edit moved one record to a later page during the run, a full pass clears this."
    session.tell(
        FindingKind.KEY_CLASH,
        f"Different records share a key ({', '.join(source.key_fields) or 'the URL'}), and the table keeps "
        f"only one of them for {count(standing.keys, 'key')}. {cure} If they are one record, mark what "
        "differs `volatile`.",
        samples=standing.samples,
    )


def tell_of_redacted(session: Session, *, ends_pass: bool) -> None:
    """A value that records repeat, and that only looks like a secret, is more likely an id."""
    for variable, marker in guessed_secrets(session.source).items():
        tables = (session.on(table) for table in session.source.tables)
        if rows := sum(sources.rows_holding(each, marker, of_any_run=ends_pass) for each in tables):
            session.tell(
                FindingKind.DRIFT_FOUND,
                f"{count(rows, 'row has', 'rows have')} `{marker}~` in place of the value of {variable}, "
                f"which looks like a secret. If it is none, name the variable {variable}_ID. If it is, "
                f"name it {variable}_SECRET.",
                subject="redacted",
            )


def tell_of_new_keys(session: Session, read_from: int | None) -> None:
    """After an edit that gives records other keys, absence retires the old rows, but only where it counts."""
    known = passes.last_known(session, Fact.REKEYED) | session.recall(Fact.REKEYED)
    if not (finding := known.get("")):
        return
    counts, source = session.counts(), session.source
    if finding == "unknown" and counts[Count.RECORDS]:
        has_older = read_from is not None and passes.unread_before(session, read_from).records
        are_kept = has_older or (
            source.deletes.append_only and session.state().active_rows > counts[Count.INSERTED]
        )
        finding = "doubled" if are_kept and 2 * counts[Count.INSERTED] > counts[Count.RECORDS] else ""
    elif session.run.approve_deletes:
        finding = ""
    session.remember(Fact.REKEYED, detail=finding)
    if finding == "doubled":
        session.tell(
            FindingKind.DRIFT_FOUND,
            "Most records got a new row after an edit to how the key is read, and no pass retires all the "
            "old rows, because of `deletes.misses: never` or `cursor.start`. Name a new `table`, or remove "
            f"those rows and run `recrawl run {source.name} --approve-deletes`, which ends this alert.",
            subject="new keys",
        )

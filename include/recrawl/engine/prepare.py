"""Bringing a source's table and crawl state in line with its file."""

from recrawl.apis.plan import but_for_older_rows
from recrawl.engine.edits import digests_of, edits_since, settings_of
from recrawl.engine.work import Work
from recrawl.errors import RecrawlError
from recrawl.store import quarantine, sources
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.reports import watches
from recrawl.store.session import Session
from recrawl.store.tables import history, reshaping, schema
from recrawl.store.tables.inheriting import inherit_shape
from recrawl.store.writing import clashes


def prepare(session: Session, work: Work) -> None:
    inherit_shape(session)
    reshaping.follow_file(session)
    source = session.source
    children = [session.on(child) for child in source.tables[1:]]
    for each in (session, *children):
        schema.widen(each)
    with session.fenced():
        if is_emptied := schema.fit(session):
            session.tell(
                FindingKind.INFO, f"{session.table.name} is new or was emptied, so everything is read again."
            )
        state, columns = session.state(), sources.column_numbers(session)
        edits = edits_since(source, state, columns)
        reason = edits.reason_to_read_again(source)
        causes = [f"{each.table.name} has lost rows or columns" for each in children if _fit_child(each)]
        if reshaping.take_respelled(session):
            causes.append("A column's type was widened")
        if causes:
            edits = edits._replace(digests=edits.digests | {"extraction"})
            reason = reason or f"{causes[0]}, so everything is read again."
        watches.begin(session, is_edited=is_emptied or bool(reason))
        if reason:
            session.tell(FindingKind.INFO, but_for_older_rows(source, reason), subject="changed file")
        work.forget(session, edits.outdated)  # It may look at the records that are still parked.
        if reason:
            session.remember(Fact.REREAD)
            if edits.rereads_keys and not is_emptied:
                session.remember(Fact.REKEYED, detail="unknown")
            quarantine.drop_parked_rows(session)
            clashes.forget(session)
        elif state.last_full_at is None:
            session.remember(Fact.FIRST)
        if is_emptied:
            session.remember(Fact.REKEYED)
        if edits.keys and source.site:
            sources.forget_answers(session)
        if source.history and not state.keeps_history:
            history.catch_up(session, "everything")
        sources.keep_fingerprints(session, digests_of(source), settings_of(source, columns))


def _fit_child(session: Session) -> bool:
    """Returns whether the table lacks what it once had."""
    child, is_emptied = session.source, schema.fit(session)
    state, columns = session.state(), sources.column_numbers(session)
    if child.history and not state.keeps_history:
        history.catch_up(session, "everything")
    sources.keep_fingerprints(session, digests_of(child), settings_of(child, columns))
    return is_emptied or bool(edits_since(child, state, columns).emptied)


def check_unchanged(session: Session) -> None:
    """Each Airflow task reads the file anew, and must not mix another version of it into the run."""
    source, state = session.source, session.state()
    same_table = (state.table_name, tuple(state.key_fields)) == (source.table_name, source.key_fields)
    if not same_table or state.keeps_history != source.history or edits_since(source, state).outdated:
        raise RecrawlError(
            f"{source.path.name} was changed during the run; the next run uses the new version"
        )

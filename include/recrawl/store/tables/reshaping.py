"""Changing a source's tables, and what is remembered of them, as its records and its file change."""

import ast
import json
from collections.abc import Iterable, Iterator

from recrawl.errors import RecrawlError
from recrawl.records.children import in_branch
from recrawl.records.columns import SQL_TYPES, columns
from recrawl.records.markers import markers
from recrawl.records.misspellings import misspellings
from recrawl.records.shapes.following import Before, Followed, follow
from recrawl.records.shapes.learning import MOST_MET, Proposal, left_out, path_of
from recrawl.records.shapes.widening import keeps_spelling
from recrawl.source import Source
from recrawl.source.shapes import Shape, with_shape
from recrawl.store import sources
from recrawl.store.counts import Missing
from recrawl.store.database import Database, DatabaseError
from recrawl.store.findings import FindingKind
from recrawl.store.queries import quote
from recrawl.store.session import Session
from recrawl.store.source_state import state_of
from recrawl.store.tables import schema, shapes
from recrawl.store.tables.table import Table
from recrawl.store.writing.fill import records_with
from recrawl.wording import shorten

_IN_USE = "0A000"  # PostgreSQL's refusal to change the type of a column that a view or a trigger reads
_PER_SECOND = {"epoch": 1, "epoch_ms": 1000}


def grow(session: Session, propose: Proposal) -> Source:
    """Give the tables the columns that `propose` asks for, on top of what other lanes have added."""

    def change() -> None:
        old = shapes.shaped(session.db, session.source)
        stored = {each.branch: schema.columns_of(session.db, Table(each).name) for each in old.tables}
        shape = propose(old, stored)
        if shape == old.layout.shape:
            return
        new, respelled = with_shape(old, shape._replace(version=shape.version + 1)), False
        for before, after in zip(old.tables, new.tables, strict=True):
            for name in _names_of(session, after):
                if changes := actions(before, after, schema.columns_of(session.db, name)):
                    schema.execute_alter(session, name, changes)
            sources.note_columns(session.on(after), after.fields.keys() - before.fields.keys())
            respelled |= _tell(session, before, after)
            _start_fills(session, after.branch, [name for name in after.fields if name not in before.fields])
        _keep(session, new, respelled=respelled)

    try:
        schema.attempt(session, [Table(each).name for each in session.source.tables], change)
    except DatabaseError as error:
        if error.sqlstate != _IN_USE:
            raise
        raise RecrawlError(
            f"new values need a wider type than their column has, but {error.diag.message_detail}. Drop that "
            "for one run, or name the field in `fields` with its present type, which quarantines such values"
        ) from error
    return shapes.shaped(session.db, session.source)


def _start_fills(session: Session, branch: str, added: list[str]) -> None:
    """The rows so far, and the records that this run has read, lack the new fields."""
    if names := [in_branch(branch, name) for name in added]:
        session.execute("shapes.start_fill", names=names)
        session.count(dict.fromkeys(map(Missing.of, names), records_with(session.counts(), branch)))


def actions(old: Source, new: Source, stored: dict[str, str]) -> list[str]:
    """What ALTER TABLE does to a table of the old shape, whose columns are `stored`."""
    return [
        f"ALTER {quote(name)} TYPE {sql_type} USING {converted(old, name, stored[name], sql_type)}"
        if name in stored
        else f"ADD {quote(name)} {sql_type}"
        for name, sql_type in columns(new)
        if stored.get(name) != sql_type
    ]


def converted(source: Source, name: str, old: str, new: str) -> str:
    """SQL for a column's values in a wider type, spelled as a record most likely had them."""
    value, field = quote(name), source.fields.get(name)
    if old == SQL_TYPES["timestamp"] and new != old:
        if field and field.format in _PER_SECOND:
            value, old = f"round(extract(epoch FROM {value}) * {_PER_SECOND[field.format]})::bigint", "bigint"
        else:
            value, old = _as_hashed(f"to_json({value}) #>> '{{}}'"), "text"
    elif old == SQL_TYPES["timestamp"] + "[]" and new != old:
        value, old = f"translate({_as_hashed(f'to_json({value})::text')}, '[]', '{{}}')::text[]", "text[]"
    return schema.conversion(value, old, new) or f"{value}::text::{new}"


def _as_hashed(times: str) -> str:
    """With no fraction or six digits of it. A record that has the row's hash then has its text too."""
    padded = rf"regexp_replace({times}, '(\.\d+)', '\100000', 'g')"
    return rf"replace(regexp_replace({padded}, '(\.\d{{6}})0*', '\1', 'g'), '+00:00', 'Z')"


def _tell(session: Session, old: Source, new: Source) -> bool:
    """Returns whether stored values may now differ from what their records would give."""
    respelled, types = False, dict(columns(new))
    for name, learned in new.layout.learned.items():
        before = old.layout.learned.get(name)
        if (
            before
            and before.settings is not None
            and dict(columns(old)).get(name) not in (None, types.get(name))
        ):
            is_exact = keeps_spelling(before.settings, learned.settings or {})
            respelled |= not is_exact
            again = "" if is_exact else " The next run reads everything again, for the source's own spelling."
            message = f"{new.table_name}.{name} is now {types[name]}, to hold new values.{again}"
            session.tell(FindingKind.INFO, message, subject=f"type of {new.table_name}.{name}")
    if added := [name for name in new.fields if name not in old.fields]:
        message = f"{new.table_name} has new columns: {_listed(added)}."
        session.tell(FindingKind.INFO, message, subject=f"column {new.table_name}.{added[0]}")
    return respelled


def follow_file(session: Session) -> None:
    """Before a run: rename a column whose field was renamed, and hand columns over to or from `fields`."""

    def change() -> None:
        before = shapes.stored(session.db, session.source)
        source = with_shape(session.source, before.shape)
        found = [_followed(session.db, each, before) for each in source.tables]
        for kind, table, message in _unwritten(source, before, found):
            session.tell(kind, message, subject=f"unwritten in {table}")
        if not source.api:
            return
        tables = {}
        for each, followed in zip(source.tables, found, strict=True):
            tables[each.branch] = followed.learned
            for old, new in followed.renamed.items():
                for table in _names_of(session, each):
                    if schema.columns_of(session.db, table).keys() & {old, new} == {old}:
                        schema.execute_alter(session, table, [f"RENAME {quote(old)} TO {quote(new)}"])
                session.tell(FindingKind.INFO, f"The column {old} is now {new}.", subject=f"rename of {old}")
        # A child that has left the file keeps its table, so its columns must be known if it returns.
        _keep(session, source, Shape(before.version + 1, {**before.shape.tables, **tables}))

    schema.attempt(session, [Table(each).name for each in session.source.tables], change)
    if session.source.api:
        session.refresh_shape()


def unwritten(db: Database, source: Source) -> Iterator[tuple[FindingKind, str, str]]:
    """What the file makes runs stop writing: how grave it is, the table, and what to tell people."""
    before = shapes.stored(db, source)
    return _unwritten(source, before, [_followed(db, each, before) for each in source.tables])


def _unwritten(
    source: Source, before: shapes.StoredShape, found: list[Followed]
) -> Iterator[tuple[FindingKind, str, str]]:
    for each, followed in zip(source.tables, found, strict=True):
        table = each.table_name
        stay = "They keep their old values, and are NULL in new rows."
        if followed.removed:
            what = f"Columns of {table} have left `fields`, and are no longer written"
            unless = (
                " A field of the records that has that name, and no column yet, takes it over."
                * each.adds_fields
            )
            yield FindingKind.WARNING, table, f"{what}: {_listed(followed.removed)}. {stay}{unless}"
        if followed.frozen:
            what = f"Columns of {table} that runs had learned are no longer written"
            cure = (
                "Set `new_fields: add` to keep them current, or name them in `fields`, or drop the columns."
            )
            yield FindingKind.DRIFT_FOUND, table, f"{what}: {_listed(followed.frozen)}. {stay} {cure}"
    gone = json.loads(before.declared).keys() - {each.branch for each in source.tables}
    if names := [f"{source.table_name}_{branch.replace('.', '_')}" for branch in sorted(gone)]:
        what = "Tables have left `children`, and are no longer written"
        yield FindingKind.WARNING, names[0], f"{what}: {_listed(names)}."


def _followed(db: Database, source: Source, shape: shapes.StoredShape) -> Followed:
    state = state_of(db, source.name)
    is_same = state is not None and state.table_name == source.table_name
    paths, settings = json.loads(shape.declared).get(source.branch, {}), (state and state.settings) or {}
    before = Before(
        stored=schema.columns_of(db, Table(source).name) if is_same else {},
        learned=shape.shape.tables.get(source.branch, ()),
        paths=paths,
        written=[name.removeprefix(sources.COLUMN) for name in settings if name.startswith(sources.COLUMN)],
        filled=state.fill if state else (),
        key=state.key_fields if state else (),
        has_shape=bool(shape.version),
    )
    return follow(source, before)


def _names_of(session: Session, source: Source) -> Iterator[str]:
    """The table, and its history if it has one: that may be switched on again."""
    table = Table(source)
    yield table.name
    if "crawl_change" in schema.columns_of(session.db, table.history):
        yield table.history


def _keep(session: Session, source: Source, shape: Shape | None = None, *, respelled: bool = False) -> None:
    version, tables = shape or source.layout.shape
    declared = {
        each.branch: {name: path_of(name, field) for name, field in each.layout.declared.items()}
        for each in source.tables
    }
    texts = {"learned": json.dumps(tables), "declared": json.dumps(declared)}
    session.execute("shapes.keep", version=version, respelled=respelled, **texts)


def take_respelled(session: Session) -> bool:
    return bool(session.execute("shapes.take_respelled"))


def tell_of_new_fields(session: Session, source: Source, paths: Iterable[str]) -> None:
    """Notes them as met. Until a full pass has shown what was always left out, nothing is new."""
    before, prefix = shapes.stored(session.db, session.source), f"{source.branch}:" * bool(source.branch)
    met = set(before.met)
    new = [path for path in paths if ascii(prefix + path) not in met][: max(MOST_MET - len(met), 0)]
    if not new:
        return
    session.execute("shapes.meet", paths=[ascii(prefix + path) for path in new])
    unstored = left_out(source, new, markers(source).values()) if source.unnamed_fields == "warn" else []
    if unstored:  # A field that has a learned column is not new, and `unwritten` tells of it.
        had = [f"{each.path}." for each in before.shape.tables.get(source.branch, ())]
        unstored = [path for path in unstored if not any(each.startswith(f"{path}.") for each in had)]
    if unstored and (before.surveyed or session.state().last_full_at):
        session.tell(
            FindingKind.WARNING if before.surveyed else FindingKind.INFO,
            f"Records have {'new ' * before.surveyed}fields that {source.table_name} does not store: "
            f"{_listed(unstored)}. Add them to `fields`, or set `new_fields` to add or ignore.",
            subject=f"field {prefix}{unstored[0]}",
        )


def tell_of_misspellings(session: Session) -> None:
    """By all the fields that records ever had, so every run tells of one until the file is corrected."""
    stored = shapes.stored(session.db, session.source)
    if not stored.surveyed or len(stored.met) >= MOST_MET:
        return
    met = list(map(ast.literal_eval, stored.met))
    for table in session.source.tables:
        prefix = f"{table.branch}:" * bool(table.branch)
        own = {path.removeprefix(prefix) for path in met if path.startswith(prefix)}
        for path, message in misspellings(table, own):
            session.tell(FindingKind.DRIFT_FOUND, message, subject=f"name {prefix}{path}")


def paths_met(session: Session) -> list[str]:
    """In the order in which runs first met them."""
    return list(map(ast.literal_eval, shapes.stored(session.db, session.source).met))


def end_survey(session: Session) -> None:
    session.execute("shapes.end_survey")


def _listed(names: list[str]) -> str:
    return shorten(", ".join(names), 1000)

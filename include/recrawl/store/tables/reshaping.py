"""Changing a source's tables, and what is remembered of them, as its records and its file change."""

import ast
import json
from collections.abc import Iterable, Iterator
from typing import Any

from recrawl.errors import RecrawlError
from recrawl.records.children import in_branch
from recrawl.records.columns import SQL_TYPES, columns
from recrawl.records.markers import markers
from recrawl.records.misspellings import misspellings
from recrawl.records.shapes.learning import MOST_MET, Proposal, claimed_paths, left_out, path_of
from recrawl.records.shapes.widening import keeps_spelling
from recrawl.source import Source
from recrawl.source.shapes import Learned, Shape, with_shape
from recrawl.store import sources
from recrawl.store.counts import Missing
from recrawl.store.database import DatabaseError
from recrawl.store.findings import FindingKind
from recrawl.store.queries import quote
from recrawl.store.session import Session
from recrawl.store.source_state import SourceState, state_of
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
    if not session.source.api:
        return

    def change() -> None:
        before = shapes.stored(session.db, session.source)
        source, paths = with_shape(session.source, before.shape), json.loads(before.declared)
        tables = {
            each.branch: _followed(session, each, before.shape, paths.get(each.branch, {}))
            for each in source.tables
        }
        # A child that has left the file keeps its table, so its columns must be known if it returns.
        _keep(session, source, Shape(before.version + 1, {**before.shape.tables, **tables}))

    schema.attempt(session, [Table(each).name for each in session.source.tables], change)
    session.refresh_shape()


def _followed(session: Session, source: Source, shape: Shape, paths: dict[str, str]) -> tuple[Learned, ...]:
    declared, types = source.layout.declared, dict(columns(source))
    state, stored = state_of(session.db, source.name), schema.columns_of(session.db, Table(source).name)
    learned = {each.name: each for each in shape.tables.get(source.branch, ())}
    if state is None or state.table_name != source.table_name:
        stored = {}
    known = {name: each.path for name, each in learned.items() if each.besides is None} | paths
    spare = {path: name for name, path in known.items() if path and name in stored and name not in declared}
    for name, field in declared.items():
        old = spare.pop(path_of(name, field) or "", None) if name not in stored else None
        if old and stored[old] == types[name] and not {old, name} & {*source.key_fields, *_key_of(state)}:
            for table in _names_of(session, source):
                if schema.columns_of(session.db, table).keys() & {old, name} == {old}:
                    schema.execute_alter(session, table, [f"RENAME {quote(old)} TO {quote(name)}"])
            session.tell(FindingKind.INFO, f"The column {old} is now {name}.", subject=f"rename of {old}")
            del stored[old]
    if not source.adds_fields:
        return ()
    # A field that has left `fields` keeps its column. One that people added is none of these.
    former = [*paths, *(state.fill if state else ()), *_key_of(state)]
    if shape.version:  # A key that the file has never typed is text only until its first record.
        former = [name for name in former if name in paths or name not in source.key_fields]
    adopted = {name: Learned(name, None, _settings(stored[name])) for name in former if name in stored}
    claimed = claimed_paths(source)
    return tuple(
        each
        for name, each in (adopted | learned).items()
        if name not in declared and (each.path not in claimed or name in source.key_fields)
    )


def _key_of(state: SourceState | None) -> list[str]:
    return list(state.key_fields) if state else []


def _settings(sql_type: str) -> dict[str, Any]:
    kind = next((kind for kind, each in SQL_TYPES.items() if each == sql_type.removesuffix("[]")), "text")
    return {"type": kind} | ({"many": True} if sql_type.endswith("[]") else {})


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

"""Make a source's table fit its file, or say why it cannot."""

import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from recrawl.errors import RecrawlError
from recrawl.source import Source
from recrawl.store.database import Database
from recrawl.store.queries import quote
from recrawl.store.session import Session
from recrawl.store.tables.table import Table

log = logging.getLogger(__name__)

# PostgreSQL casts within each, and between any type and text.
TYPE_FAMILIES = ({"bigint", "numeric", "double precision"}, {"date", "timestamp with time zone"})


class _Busy(Exception):
    """Others are using a table whose change can wait."""


@dataclass(frozen=True)
class Found:
    """What the database holds where a source file says that its table is."""

    schema: str
    schema_exists: bool
    owner: str | None
    columns: dict[str, str]
    history_columns: dict[str, str]
    has_unique_key: bool
    state: Any

    def is_known(self, source: Source) -> bool:
        """Whether the source's crawl state describes this table."""
        return bool(self.columns) and self.owner == source.name and not self.key_changed(source)

    def key_changed(self, source: Source) -> bool:
        recorded = (tuple(self.state.key_fields), tuple(self.state.key_columns)) if self.state else None
        return self.owner == source.name and recorded != (source.key_fields, source.key_columns)


def inspect(db: Database, source: Source) -> Found:
    place = db.row("sources.place", schema=source.table_schema, name=source.table_name)
    table = Table(source)
    return Found(
        place.schema,
        place.schema_exists,
        place.owner,
        dict(db.rows("tables.columns", table=table.name)),
        dict(db.rows("tables.columns", table=table.history)) if source.history else {},
        db.value("tables.has_unique", table=table.name, key=list(source.key_columns)),
        db.row("sources.get", source=source.name),
    )


def obstacles(source: Source, found: Found, any_type: Collection[str] = ()) -> list[str]:
    """Why no run can write to the table, each with the steps to take."""
    table = Table(source)
    start_over = f"set `table:` in {source.path.name} to a new name, or rename the old table"
    if found.owner not in (None, source.name):
        return [
            f"{table.name} belongs to the source {found.owner}: set another `table:`. If that source is "
            "this one under its old name, delete its row from crawl_sources"
        ]
    if found.history_columns and "crawl_change" not in found.history_columns:
        return [f"{table.history} exists and was not made by recrawl: rename it, or set another `table:`"]
    if not found.columns:
        if found.history_columns and found.key_changed(source):
            return [f"the key has changed, and {table.history} has the old one: rename it too"]
        return []
    if "crawl_version" not in found.columns:
        return [f"{table.name} exists and was not made by recrawl: {start_over}"]
    if not found.has_unique_key or found.key_changed(source):
        old = f" from ({', '.join(found.state.key_fields) or 'the URL'})" if found.key_changed(source) else ""
        return [
            f"the key has changed{old} to ({', '.join(source.key_fields) or 'the URL'}), so the stored rows "
            f"cannot be matched. Put the old key back, or load afresh: {start_over}"
        ]
    return [
        f"the field {name} is now {sql_type}, but its column is {stored[name]}. Put the old type back, or "
        f"{_how_to_convert(target, name, stored[name], sql_type)}rename the column, and the next run "
        "fills a new one"
        for target, stored in ((table.name, found.columns), (table.history, found.history_columns))
        for name, sql_type in table.types.items()
        if stored.get(name, sql_type) != sql_type and name not in any_type
    ]


def _how_to_convert(table: str, name: str, old: str, new: str) -> str:
    using = conversion(quote(name), old, new)
    is_rounded = new == "bigint" and old in ("numeric", "double precision")
    return (
        f"convert the column{' (that rounds its values)' * is_rounded}: "
        f"ALTER TABLE {table} ALTER {quote(name)} TYPE {new} USING {using}; or "
        if using
        else ""
    )


def conversion(value: str, old: str, new: str) -> str | None:
    """SQL that turns a value of one column type into another, where values of the one can be of the other."""
    if new == "jsonb":
        return f"to_jsonb({value})"
    if old == "jsonb":
        return None if new.endswith("[]") else f"({value} #>> '{{}}')::{new}"
    kinds = {old.removesuffix("[]"), new.removesuffix("[]")}
    if len(kinds) > 1 and "text" not in kinds and not any(kinds <= family for family in TYPE_FAMILIES):
        return None
    if old.endswith("[]") == new.endswith("[]"):
        return f"{value}::{new}"
    if old.endswith("[]"):
        return f"{value}[1]::{new}"
    return f"CASE WHEN {value} IS NOT NULL THEN ARRAY[{value}]::{new} END"


def widen(session: Session) -> None:
    """Give tables that exist their new columns and a replica identity.

    This comes before `fit`'s transaction, which may be long: readers wait while a table is altered.
    """
    source, table = session.source, session.table
    found = inspect(session.db, source)
    if problems := obstacles(source, found):
        raise RecrawlError("\n".join(problems))
    for name, stored, own in (
        (table.name, found.columns, {"crawl_last_change": "text"}),
        (table.history, found.history_columns, {"crawl_deleted_by": "bigint"}),
    ):
        if not stored:
            continue
        wanted = table.types | own
        if added := [f"ADD {quote(c)} {sql_type}" for c, sql_type in wanted.items() if c not in stored]:
            alter(session, name, added)
        _give_identity(session, name)


def columns_of(db: Database, table: str) -> dict[str, str]:
    return dict(db.rows("tables.columns", table=table))


def has_columns(db: Database, table: str, types: dict[str, str]) -> bool:
    """Whether a stage has just these columns for fields, in this order."""
    stored = list(columns_of(db, table).items())
    return stored[: len(types) + 1] == [*types.items(), ("content_hash", "text")]


def alter(session: Session, table: str, actions: list[str], *, may_wait: bool = True) -> None:
    attempt(session, [table], lambda: execute_alter(session, table, actions), may_wait=may_wait)


def execute_alter(session: Session, table: str, actions: list[str]) -> None:
    session.db.execute("tables.alter", {"altered": table, "actions": ", ".join(actions)})


def attempt(
    session: Session, tables: list[str], change: Callable[[], object], *, may_wait: bool = True
) -> None:
    """Alter tables in a transaction of its own. While others are in the way, `status` names them."""

    def once() -> None:
        with session.fenced():
            change()
            session.execute("tables.note_blockers", who="")

    def blocked(who: str) -> None:
        if not may_wait:
            raise _Busy
        log.warning("%s must be altered, and waits for %s.", " or ".join(tables), who)
        session.execute("tables.note_blockers", who=who)

    session.db.alter(once, tables, blocked)


def _give_identity(session: Session, table: str) -> None:
    """For a table whose key is only UNIQUE. Where nothing is published, it can be left to a later run."""
    lack = session.row("tables.lacks_identity", table=table, key=list(session.source.key_columns))
    if lack is None:
        return
    columns, check = [quote(column) for column in lack.columns], "crawl_key_is_set"
    is_set = " AND ".join(f"{column} IS NOT NULL" for column in columns)
    with suppress(_Busy):
        # SET NOT NULL would scan the table with readers locked out. A valid CHECK spares it that.
        for actions in (
            [f"DROP CONSTRAINT IF EXISTS {check}", f"ADD CONSTRAINT {check} CHECK ({is_set}) NOT VALID"],
            [f"VALIDATE CONSTRAINT {check}"],
            [f"ALTER {column} SET NOT NULL" for column in columns],
            [f"DROP CONSTRAINT {check}", f"REPLICA IDENTITY USING INDEX {quote(lack.index)}"],
        ):
            alter(session, table, actions, may_wait=lack.may_be_published)


def fit(session: Session) -> bool:
    """Create the table. Returns whether the crawl state was dropped, as it spoke of other rows."""
    source, db = session.source, session.db
    found = inspect(db, source)
    if not found.schema_exists:
        db.execute("tables.create_schema", {"schema": quote(found.schema)})
    if not found.columns:
        session.execute("tables.create")
    if source.history and not found.history_columns:
        session.execute("tables.create_history")
    _index_runs(session)
    if found.is_known(source) and not (found.state.active_rows and session.value("tables.is_empty")):
        return False
    session.execute(
        "sources.register",
        schema=found.schema,
        name=source.table_name,
        key_fields=list(source.key_fields),
        key_columns=list(source.key_columns),
        root=source.root_name if source.branch else None,
    )
    session.execute("sources.forget", append_only=False)
    session.execute("sources.forget_keys")
    session.execute("sources.recount")
    return found.state is not None


def _index_runs(session: Session) -> None:
    """So that reading a run's changes costs what they do, and not what the table does."""
    table = session.table
    wanted = [(table.name, "run_id", "")]
    if session.source.history:
        wanted += [
            (table.history, "run_id", "WHERE valid_to IS NOT NULL"),
            (table.history, "crawl_deleted_by", "WHERE crawl_deleted_by IS NOT NULL"),
        ]
    if session.source.follows_expansions:
        wanted.append((table.name, "crawl_listed_hash", "WHERE crawl_listed_hash IS NOT NULL"))
    for name, column, condition in wanted:
        if not session.db.value("tables.is_indexed", table=name, column=column):
            session.db.execute("tables.index", {"indexed": name, "column": column, "condition": condition})

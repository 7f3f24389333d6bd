"""Make a source's table fit its file, or say why it cannot."""

from dataclasses import dataclass
from typing import Any

from recrawl.errors import RecrawlError
from recrawl.source import Source
from recrawl.store.database import Database
from recrawl.store.queries import quote
from recrawl.store.session import Session
from recrawl.store.table import Table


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


def obstacles(source: Source, found: Found) -> list[str]:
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
        f"convert the column: ALTER TABLE {target} ALTER {quote(name)} TYPE {sql_type} USING "
        f"{quote(name)}::{sql_type}; or rename the column, and the next run fills a new one"
        for target, stored in ((table.name, found.columns), (table.history, found.history_columns))
        for name, sql_type in table.types.items()
        if stored.get(name, sql_type) != sql_type
    ]


def fit(session: Session) -> bool:
    """Create or widen the table. Returns whether the crawl state was dropped, as it spoke of other rows."""
    source, db, table = session.source, session.db, session.table
    found = inspect(db, source)
    if problems := obstacles(source, found):
        raise RecrawlError("\n".join(problems))
    if not found.schema_exists:
        db.execute("tables.create_schema", {"schema": quote(found.schema)})
    _create_or_widen(session, "tables.create", table.name, found.columns)
    if source.history:
        _create_or_widen(session, "tables.create_history", table.history, found.history_columns)
    if found.is_known(source) and not (found.state.active_rows and session.value("tables.is_empty")):
        return False
    session.execute(
        "sources.register",
        schema=found.schema,
        name=source.table_name,
        key_fields=list(source.key_fields),
        key_columns=list(source.key_columns),
    )
    session.execute("sources.forget")
    session.execute("sources.forget_keys")
    session.execute("sources.recount")
    return found.state is not None


def _create_or_widen(session: Session, create: str, name: str, stored: dict[str, str]) -> None:
    if not stored:
        session.execute(create)
        return
    for column, sql_type in session.table.types.items():
        if column not in stored:
            session.db.execute(
                "tables.add_column", {"altered": name, "definition": f"{quote(column)} {sql_type}"}
            )

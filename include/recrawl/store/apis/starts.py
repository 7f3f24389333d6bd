"""Which rows lie before `cursor.start`, where their versions do not say. The caller holds the fence."""

from typing import Any

from recrawl.source.sections.cursor import Cursor
from recrawl.store.queries import Subquery, query, quote
from recrawl.store.session import Session


def has_unplaced_rows(session: Session, cursor: Cursor) -> bool:
    return bool(session.db.value("starts.any_unplaced", _parts(session, cursor), zone=cursor.timezone))


def unmet_on_start(session: Session, cursor: Cursor) -> list[str] | None:
    """The values of `each` with a row on the start, or None if the open pass has met such a row."""
    known = {"start": cursor.start_version, "zone": cursor.timezone, "began": session.state().pass_began}
    rows = session.db.rows("starts.on_start", _parts(session, cursor), **known)
    return None if any(is_met for _, is_met in rows) else [item for item, _ in rows]


def oldest_versions(session: Session, cursor: Cursor) -> list[int]:
    return [int(version) for (version,) in session.rows("starts.oldest", start=cursor.start_version)]


def place_by_column(session: Session, cursor: Cursor) -> None:
    parts = _parts(session, cursor)
    session.db.execute("starts.from_column", parts, start=cursor.start_version, zone=cursor.timezone)


def place_backfilled(session: Session, cursor: Cursor) -> None:
    session.execute("starts.from_backfills", start=cursor.start_version)


def _parts(session: Session, cursor: Cursor) -> dict[str, Any]:
    """With a row's version by its column, or NULL where the table does not store `cursor.field`."""
    field, column = session.source.fields.get(cursor.field or ""), quote(cursor.field or "")
    version: str = "NULL::numeric"
    match (cursor.type, field.type) if field and not field.many else None:
        case "id", "integer":
            version = f"t.{column}"
        case "time", "timestamp":
            version = Subquery(query("starts.column_time", {"column": column}))
        case "time", "date":
            version = Subquery(query("starts.column_date", {"column": column}))
    return {**session.table.parts, "version": version}

"""Which rows lie before `cursor.start`, where their versions do not say. The caller holds the fence."""

from typing import Any

from recrawl.source.sections.cursor import Cursor
from recrawl.store.queries import Subquery, query, quote
from recrawl.store.session import Session


def has_unplaced_rows(session: Session, cursor: Cursor) -> bool:
    return bool(session.db.value("starts.any_unplaced", _parts(session, cursor), zone=cursor.timezone))


def doubt_unseen_on_start(session: Session, cursor: Cursor) -> int:
    """Returns how many rows that are."""
    known = {"start": cursor.start_version, "zone": cursor.timezone, "began": session.state().pass_began}
    known |= {"source": session.source.name, "edited_at": session.value("rows.last_edit")}
    return session.db.execute("starts.doubt_on_start", _parts(session, cursor), **known)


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

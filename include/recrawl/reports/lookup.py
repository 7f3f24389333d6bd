"""One row of a source's table, by its key."""

from collections.abc import Sequence
from typing import Any

from recrawl.errors import RecrawlError
from recrawl.source import Source
from recrawl.store.database import Database, DatabaseError
from recrawl.store.table import Table

_BAD_VALUE = "22"  # SQLSTATE classes
_BAD_NAME = "42"


def stored_spelling(db: Database, source: Source, key: Sequence[str]) -> tuple[str, ...] | None:
    """The key as the side tables spell it; None if its columns cannot hold such values."""
    try:
        return tuple(db.value("why.spelling", Table(source).parts, key=list(key)))
    except DatabaseError as error:
        if (error.sqlstate or "").startswith(_BAD_VALUE):
            return None
        raise


def find_row(db: Database, source: Source, key: Sequence[str]) -> Any:
    """The provenance columns, and `fields` with every column as text."""
    try:
        return db.row("why.row", Table(source).parts, key=list(key))
    except DatabaseError as error:
        if (error.sqlstate or "").startswith(_BAD_NAME):
            raise RecrawlError(
                f"cannot read {source.table}: {error.diag.message_primary}. "
                f"`recrawl check {source.name}` compares the table with its source file"
            ) from error
        raise

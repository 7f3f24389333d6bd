"""The columns that a source's fields make."""

from typing import NamedTuple

from recrawl.source import Field, Source

SQL_TYPES = {
    "text": "text",
    "integer": "bigint",
    "decimal": "numeric",
    "float": "double precision",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp with time zone",
    "url": "text",
    "json": "jsonb",
}


class Column(NamedTuple):
    name: str
    sql_type: str  # As PostgreSQL's format_type() spells it.


def columns(source: Source) -> tuple[Column, ...]:
    hashed = [Column("record_key", "text")] if source.hashed_key else []
    return (*hashed, *(Column(name, _sql_type(field)) for name, field in source.fields.items()))


def _sql_type(field: Field) -> str:
    # Many JSON values make one JSON array, which is easier to query than jsonb[].
    return SQL_TYPES[field.type] + ("[]" if field.many and field.type != "json" else "")

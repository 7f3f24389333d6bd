"""Columns that someone has given a precision, such as numeric(10,2), which PostgreSQL rounds to unasked."""

from recrawl.errors import RecrawlError
from recrawl.store.queries import quote
from recrawl.store.session import Session


class NarrowedColumns:
    def __init__(self, session: Session, stage: str) -> None:
        self._db, self._table, self._stage = session.db, session.table, stage
        self._types = dict(self._db.rows("tables.narrowed", table=self._table.name))

    def refuse_rounding(self) -> None:
        """Before the stage is merged."""
        for name in self._types.keys() & self._table.types.keys():
            parts = {"stage": self._stage, "column": quote(name), "type": self._types[name]}
            if value := self._db.value("tables.would_round", parts):
                table, whole = self._table.name, self._table.types[name]
                raise RecrawlError(
                    f"the column {name} is {self._types[name]}, which would round the value {value}. "
                    f"Round it in a `hook`, or run: ALTER TABLE {table} ALTER {quote(name)} TYPE {whole}"
                )

"""Write a source's table to a file, a few thousand rows at a time."""

import csv
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from recrawl.errors import RecrawlError, UsageError
from recrawl.records.columns import columns
from recrawl.source import Source
from recrawl.store.database import Database
from recrawl.store.queries import quote

FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
PROVENANCE = (
    *("source_url", "fetched_at", "content_hash", "run_id"),
    *("first_seen_at", "last_seen_at", "last_changed_at", "is_active", "deleted_at"),
)
CHUNK_ROWS = 2000
ROW_GROUP_BYTES = 32 * 2**20
TIMESTAMP = "timestamp with time zone"

# Spreadsheets skip leading blanks, and some read the full-width signs as these too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


@dataclass
class _Rows:
    """The rows to export, and the ways to read them."""

    db: Database
    parts: dict[str, str]
    types: dict[str, str]
    everything: bool
    progress: Callable[[int, int | None], None] | None
    cursors: ExitStack
    done: int = 0

    def chunks(self, query: str, values: list[str]) -> Iterator[list[Any]]:
        total = (
            self.db.value("export.count", self.parts, everything=self.everything) if self.progress else None
        )
        rows: Any = self.db.stream(
            query, self.parts | {"values": ", ".join(values)}, everything=self.everything
        )
        self.cursors.enter_context(closing(rows))
        while chunk := list(islice(rows, CHUNK_ROWS)):
            yield chunk
            self.done += len(chunk)
            if self.progress:
                self.progress(self.done, total)

    def digits(self, name: str) -> tuple[int, int]:
        """The precision and scale that hold every value of a numeric column."""
        numbers = _column(name) if self.types[name].endswith("[]") else f"ARRAY[{_column(name)}]"
        row = self.db.row("export.digits", self.parts | {"numbers": numbers}, everything=self.everything)
        return row.whole + row.scale, row.scale


def export_table(
    db: Database,
    source: Source,
    path: Path,
    *,
    everything: bool = False,
    bom: bool = False,
    progress: Callable[[int, int | None], None] | None = None,
) -> int:
    """Returns the number of rows. The file appears whole, or stays as it was."""
    kind = FORMATS.get(path.suffix.lower())
    if kind is None:
        raise UsageError(f"cannot tell the format of {path}: end its name in .csv, .jsonl or .parquet")
    if bom and kind != "csv":
        raise UsageError("--bom is for CSV files only")
    target = path.expanduser().resolve()
    if target.is_dir():
        raise UsageError(f"{path} is a folder; name a file")
    if not target.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {target.parent}")
    partial = target.with_name(f".recrawl-{os.getpid()}.partial")
    try:
        with db.transaction(), ExitStack() as cursors:
            db.execute("export.snapshot")
            rows = _Rows(db, *_locate(db, source), everything, progress, cursors)
            if kind == "csv":
                _write_csv(rows, partial, "utf-8-sig" if bom else "utf-8")
            elif kind == "jsonl":
                _write_jsonl(rows, partial)
            else:
                _write_parquet(rows, partial)
        partial.replace(target)
    except OSError as error:
        raise RecrawlError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if partial.exists():
            partial.unlink()
    return rows.done


def spreadsheet_safe(cell: str | None) -> str | None:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if cell and _FORMULA.match(cell) and not _NEGATIVE.fullmatch(cell) else cell


def _locate(db: Database, source: Source) -> tuple[dict[str, str], dict[str, str]]:
    """The table's parts, and the type of each column to export."""
    state = db.row("export.table", source=source.name)
    table = f"{quote(state.table_schema)}.{quote(state.table_name)}" if state else None
    types = dict(db.rows("tables.columns", table=table)) if table else {}
    if table is None or not types:
        raise RecrawlError(f"{source.name} has no table yet: `recrawl run {source.name}` loads it")
    wanted = (*(column.name for column in columns(source)), *state.key_columns, *PROVENANCE)
    parts = {"table": table, "key": ", ".join(map(_column, state.key_columns))}
    return parts, {name: types[name] for name in wanted if name in types}


def _column(name: str) -> str:
    return f"t.{quote(name)}"


def _numbered(values: list[str]) -> list[str]:
    """Rows are named tuples, which would refuse many a field's name."""
    return [f"{value} AS c{place}" for place, value in enumerate(values)]


def _write_csv(rows: _Rows, path: Path, encoding: str) -> None:
    # By way of JSON, times are ISO 8601 and arrays are JSON arrays.
    values = [
        f"to_json({_column(name)}) #>> '{{}}'"
        if sql_type == TIMESTAMP or sql_type.endswith("[]")
        else f"{_column(name)}::text"
        for name, sql_type in rows.types.items()
    ]
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(spreadsheet_safe, rows.types))
        for chunk in rows.chunks("export.rows", _numbered(values)):
            writer.writerows(map(spreadsheet_safe, row) for row in chunk)


def _write_jsonl(rows: _Rows, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for chunk in rows.chunks("export.json_rows", [_column(name) for name in rows.types]):
            file.writelines(f"{line}\n" for (line,) in chunk)


def _write_parquet(rows: _Rows, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    fields, values = [], []
    for name, sql_type in rows.types.items():
        many = sql_type.endswith("[]")
        kind = _arrow_type(rows, name)
        fields.append(pa.field(name, pa.list_(kind) if many else kind))
        values.append(_column(name) + (f"::text{'[]' if many else ''}" if kind == pa.string() else ""))
    schema = pa.schema(fields)
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        group = []
        for chunk in rows.chunks("export.rows", _numbered(values)):
            group.append(pa.record_batch(list(zip(*chunk, strict=True)), schema=schema))
            if sum(batch.nbytes for batch in group) >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group.clear()
        if group:
            writer.write_table(pa.Table.from_batches(group))


def _arrow_type(rows: _Rows, name: str) -> Any:
    """Text for JSON, and for a decimal too long for Parquet, which is then still exact."""
    import pyarrow as pa

    sql_type = rows.types[name].removesuffix("[]")
    if sql_type == "numeric":
        precision, scale = rows.digits(name)
        if precision <= 38:
            return pa.decimal128(38, scale)
        return pa.decimal256(76, scale) if precision <= 76 else pa.string()
    return {
        "bigint": pa.int64(),
        "double precision": pa.float64(),
        "boolean": pa.bool_(),
        "date": pa.date32(),
        TIMESTAMP: pa.timestamp("us", tz="UTC"),
    }.get(sql_type, pa.string())

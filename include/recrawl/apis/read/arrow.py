"""Arrow's tables and arrays as lists. A 32-bit 19.99 would become 19.989999771118164 in Python."""

from typing import Any

import pyarrow


def as_written(data: Any) -> list[Any]:
    if not isinstance(data, pyarrow.Table | pyarrow.RecordBatch):
        return list(_widened(data).to_pylist())
    for at, field in enumerate(data.schema):
        if (column := _widened(data[at])).type != field.type:
            data = data.set_column(at, field.name, column)
    return list(data.to_pylist())


def _widened(column: Any) -> Any:
    """A float's text has only the digits that count."""
    if (as_text := _floats_as(column.type, pyarrow.string())) == column.type:
        return column
    return column.cast(as_text).cast(_floats_as(column.type, pyarrow.float64()))


def _floats_as(kind: Any, other: Any) -> Any:
    if isinstance(kind, pyarrow.StructType):
        return pyarrow.struct([field.with_type(_floats_as(field.type, other)) for field in kind])
    if type(kind) in (pyarrow.ListType, pyarrow.LargeListType, pyarrow.FixedSizeListType):
        inner = _floats_as(kind.value_type, other)
        return kind if inner == kind.value_type else pyarrow.large_list(inner)
    return other if kind == pyarrow.float32() else kind

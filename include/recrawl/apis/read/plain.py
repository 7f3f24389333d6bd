"""Python's values as those of JSON, so that records are alike whatever they came from."""

from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import msgspec

# How other libraries' objects give up their content, as those of pydantic and most SDKs.
_UNWRAPPERS = ("model_dump", "to_pylist", "tolist", "to_dict")


def _simpler(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas's missing values
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):  # Of a subclass, which the encoder does not take.
        return timedelta(value.days, value.seconds, value.microseconds)
    if type(value).__name__ in ("Period", "Interval"):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    for kind in (str, int, float):
        if isinstance(value, kind):
            return kind(value)
    if hasattr(value, "itertuples"):
        # A DataFrame. What `groupby` or `set_index` has moved into the index is a field still.
        moved = [name for name in value.index.names if name is not None and name not in value.columns]
        frame = value.reset_index(moved) if moved else value
        names, columns = list(frame.columns), [_listed(column) for _, column in frame.items()]
        if not frame.columns.is_unique:
            raise TypeError(f"a DataFrame has two columns `{frame.columns[frame.columns.duplicated()][0]}`")
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    if getattr(getattr(value, "index", None), "inferred_type", None) == "string":
        return dict(zip(value.index, _listed(value), strict=True))  # One of its rows.
    if hasattr(value, "dtype") and hasattr(value, "tolist"):
        return _listed(value)
    if type(value).__module__ == "pyarrow.lib" and hasattr(value, "to_pylist"):
        from recrawl.apis.read.arrow import as_written

        return as_written(value)
    for name in _UNWRAPPERS:
        if hasattr(value, name):
            return getattr(value, name)()
    raise TypeError(f"a {type(value).__name__} is no value that JSON can hold; make it a dict or a text")


def _listed(array: Any) -> Any:
    """Of NumPy or pandas. A 32-bit 19.99 would become 19.989999771118164, but its text gains no digits."""
    if getattr(array.dtype, "kind", None) != "f" or (size := array.dtype.itemsize) >= 8:
        return array.tolist()
    if hasattr(array, "to_numpy"):
        array = array.to_numpy(f"f{size}", na_value=float("nan"))
    return array.astype(str).astype(float).tolist()


to_json = msgspec.json.Encoder(enc_hook=_simpler, decimal_format="number").encode


def to_loose_json(value: Any) -> bytes:
    """A Decimal that is NaN or infinite is written as some APIs write it, so it costs only its record."""
    try:
        return to_json(value)
    except ValueError:
        return to_json(_loosened(msgspec.to_builtins(value, builtin_types=[Decimal], enc_hook=_simpler)))


def _loosened(value: Any) -> Any:
    if isinstance(value, Decimal) and not value.is_finite():
        return msgspec.Raw("NaN" if value.is_nan() else str(value))
    if isinstance(value, dict):
        return {key: _loosened(item) for key, item in value.items()}
    return list(map(_loosened, value)) if isinstance(value, list | tuple) else value

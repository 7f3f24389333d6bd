"""The columns that `init` drafts for sampled records."""

from collections.abc import Iterator
from typing import Any

from recrawl.authoring.samples import MAX_SAMPLED, Sample
from recrawl.records.shapes.columns import (
    MAX_COLUMNS,
    NAMING_KEYS,
    SampledColumn,
    guess_type,
    is_data,
    is_flattened,
    is_wrapper,
    label_of,
    name_apart,
    of_arrays,
    of_elements,
    step,
)


def columns_of(sample: Sample) -> list[SampledColumn]:
    records, kind = sample.records[:MAX_SAMPLED], sample.content.kind
    if kind == "xml":
        found = list(of_elements(records))
    elif records and all(isinstance(record, list) for record in records):
        found = list(of_arrays(records, sample.document))
    else:
        found = list(_of_objects(records, "", "", 0))
    found = found[:MAX_COLUMNS]
    nested = any(isinstance(value, dict | list) for column in found for value in column.values)
    name_apart(found)
    for column in found:
        guess_type(column, textual=kind in ("csv", "xml"), nested=nested)
        if column.path != column.name:
            column.settings = {"path": column.path} | column.settings
    return found


def _of_objects(records: list[Any], label: str, path: str, depth: int) -> Iterator[SampledColumn]:
    keys = dict.fromkeys(key for record in records if isinstance(record, dict) for key in record)
    if "rendered" in keys and depth:
        keys = {"rendered": None}
    elif "id" in keys and depth:
        # Another record, embedded: its other values change without this one being updated.
        keys = dict.fromkeys(key for key in NAMING_KEYS if key in keys)
    for key in keys:
        # A zone-less local time is of no use beside its twin in GMT.
        if not is_data(key) or f"{key}_gmt" in keys or "${" in key:
            continue
        values = [record.get(key) if isinstance(record, dict) else None for record in records]
        name, at = label_of(label, key), f"{path}.{step(key)}" if path else step(key)
        if not is_flattened(key, values, path, depth):
            yield SampledColumn(name, at, values)
        elif is_wrapper(key, path):
            yield from _of_objects(values, "", at, 0)
        else:
            yield from _of_objects(values, name, at, depth + 1)

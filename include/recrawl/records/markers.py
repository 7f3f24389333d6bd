"""The keys of a record that `deleted_if` tests."""

from collections.abc import Iterable, Iterator
from typing import Any

import jmespath

from recrawl.records.shapes.columns import path_from
from recrawl.source import Source

CONDITION = "deleted_if"
_ON_THE_RECORD = ("comparator", "and_expression", "or_expression", "not_expression", "function_expression")


def markers(source: Source) -> dict[str, str]:
    """The paths that `deleted_if` tests, by the names under which they are watched as fields are."""
    api = source.api
    if not (api and api.deleted_if and api.format in ("json", "jsonl")) or source.branch:
        return {}
    return {f"{CONDITION}.{path}": path for path in _paths_in(jmespath.compile(api.deleted_if).parsed)}


def lacks(record: Any, steps: Iterable[str]) -> bool:
    """Whether a key is left out. A null on the way is what a live record may well say."""
    for key in steps:
        if not isinstance(record, dict):
            return False
        if key not in record:
            return True
        record = record[key]
    return False


def _paths_in(node: Any) -> Iterator[str]:
    """The plain paths that a condition reads from the record itself."""
    if node["type"] in _ON_THE_RECORD:
        for child in node["children"]:
            yield from _paths_in(child)
    elif node["type"] in ("field", "subexpression"):
        parts = node["children"] or [node]
        if all(part["type"] == "field" for part in parts):
            yield path_from(part["value"] for part in parts)

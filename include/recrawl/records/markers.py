"""The keys of a record that `deleted_if`, or a filter in `records`, tests."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import jmespath

from recrawl.records.shapes.columns import path_from
from recrawl.source import Source

CONDITION = "deleted_if"
_ON_THE_RECORD = ("comparator", "and_expression", "or_expression", "not_expression", "function_expression")
_BUILDING = ("multi_select_dict", "multi_select_list", "key_val_pair")
_ON_ITS_LEFT = ("pipe", "projection", "filter_projection", "value_projection", "flatten", "index_expression")


class TestedKey(NamedTuple):
    by: str  # the key of the source file
    path: str


def markers(source: Source) -> dict[str, str]:
    """The paths that `deleted_if` tests, by the names under which they are watched as fields are."""
    api = source.api
    if not (api and api.deleted_if and api.format in ("json", "jsonl")) or source.branch:
        return {}
    return {f"{CONDITION}.{path}": path for path in _paths_in(jmespath.compile(api.deleted_if).parsed)}


def tested_keys(source: Source) -> dict[str, TestedKey]:
    """By the names under which they are watched."""
    found = {name: TestedKey(CONDITION, path) for name, path in markers(source).items()}
    api = source.api
    if api and api.records and api.format == "json" and not (source.branch or source.hook):
        node = jmespath.compile(api.records).parsed
        node = node["children"][1] if node["type"] == "pipe" else node
        if node["type"] == "filter_projection" and node["children"][1]["type"] == "identity":
            found |= {
                f"(records).{path}": TestedKey("records", path) for path in _paths_in(node["children"][2])
            }
    return found


def paths_read(node: Any) -> Iterator[str]:
    """Where in the record itself each part of an expression starts."""
    kind, children = node["type"], node["children"]
    if kind in (*_ON_THE_RECORD, *_BUILDING, *_ON_ITS_LEFT):
        for child in children[:1] if kind in _ON_ITS_LEFT else children:
            yield from paths_read(child)
    elif kind in ("field", "subexpression"):
        keys = [part["value"] for part in takewhile(lambda part: part["type"] == "field", children or [node])]
        yield from [path_from(keys)] if keys else paths_read(children[0])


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

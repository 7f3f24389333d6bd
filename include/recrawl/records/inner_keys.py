"""The keys that an expression reads on its way, as `name` in `labels[].name`.

When one is renamed the expression still gives a value, such as `[]` or 0, so each is watched as a field is.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jmespath

from recrawl.records.children import in_branch
from recrawl.records.extract.paths import steps_of
from recrawl.records.shapes.columns import path_from
from recrawl.source import Source

# Keys from the record down. Lists on the way take no step.
Steps = tuple[str, ...]

_CHAINS = ("subexpression", "index_expression", "pipe", "projection", "flatten")
_STAYING = ("identity", "current", "index", "slice")
_PICKING = ("max_by", "min_by", "sort_by", "reverse", "to_array")


class InnerKey(NamedTuple):
    owner: str  # the field or the list that reads it
    steps: Steps

    @property
    def path(self) -> str:
        return path_from(self.steps)


def inner_keys(source: Source) -> dict[str, InnerKey]:
    """By the names under which they are watched."""
    if source.branch or not (source.api and source.api.format in ("json", "jsonl", "parquet")):
        return {}
    return {f"{key.owner} ({key.path})": key for key in _in_table(source, ())}


def unasked(name: str) -> str:
    """Is counted like a field: what a record lacks if it has nothing that could hold this key."""
    return f"{name} (unasked)"


def has_key(record: Any, steps: Steps) -> bool | None:
    """Whether any item has the key, even as null. None where there is no item."""
    holders = [record]
    for key in steps[:-1]:
        holders = list(_flat([each.get(key) for each in holders if isinstance(each, dict)]))
    return any(isinstance(each, dict) and steps[-1] in each for each in holders) if holders else None


def _flat(values: list[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list):
            yield from _flat(value)
        elif value is not None:
            yield value


def _in_table(table: Source, at: Steps) -> Iterator[InnerKey]:
    for name, field in table.layout.declared.items():
        if field.path and not field.may_vanish:
            yield from _read_by(in_branch(table.branch, name), field.path, at)[0]
    for child in table.layout.children.values():
        keys, items = _read_by(child.branch, child.layout.records, at)
        yield from keys
        if items is not None:
            yield from _in_table(child, items)


def _read_by(owner: str, expression: str, at: Steps) -> tuple[list[InnerKey], Steps | None]:
    """Its inner keys, and where its result lies."""
    read: list[Steps] = []
    result = _follow(jmespath.compile(expression).parsed, at, read)
    if path_from(steps_of(expression)) == expression:  # A plain path is empty without any of its keys.
        return [], result
    # Without the only key that it starts from, the field itself is empty.
    starts = {steps for steps in read if len(steps) == len(at) + 1}
    return [InnerKey(owner, steps) for steps in read if {steps} != starts], result


def _follow(node: Any, at: Steps | None, read: list[Steps]) -> Steps | None:
    """Adds to `read`. Returns where the result lies, or None if it is made or its place is not known."""
    kind, children = node["type"], node["children"]
    if at is None or kind in _STAYING:
        return at
    if kind == "field":
        read.append(at := (*at, node["value"]))
        return at
    if kind in _CHAINS:
        for child in children:
            at = _follow(child, at, read)
        return at
    if kind == "filter_projection":
        items = _follow(children[0], at, read)
        _follow(children[2], items, read)
        return _follow(children[1], items, read)
    function = node["value"] if kind == "function_expression" else None
    if kind == "or_expression" or function == "not_null":
        # Of two names for one thing, either may go.
        choices = [child for child in children if child["type"] != "literal"]
        return _follow(choices[0], at, read) if len(choices) == 1 else None
    if kind == "value_projection":
        children = children[:1]
    places = [_follow(child, at, read) for child in children if child["type"] != "expref"]
    for child in children:
        if child["type"] == "expref":
            _follow(child["children"][0], places[0], read)
    return places[0] if function in _PICKING else None

"""The keys of a record that `deleted_if`, or a filter in `records`, tests."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import jmespath
from jmespath.exceptions import JMESPathError

from recrawl.records.extract.interpreters import AsCondition
from recrawl.records.extract.operands import xpath_operands
from recrawl.records.extract.paths import XPath, condition, steps_of
from recrawl.records.extract.truth import is_true
from recrawl.records.raw import is_element
from recrawl.records.shapes.columns import path_from
from recrawl.source import Source

CONDITION, FILTER = "deleted_if", "records"
_ON_THE_RECORD = ("comparator", "and_expression", "or_expression", "not_expression", "function_expression")
_BUILDING = ("multi_select_dict", "multi_select_list", "key_val_pair")
_ON_ITS_LEFT = ("pipe", "projection", "filter_projection", "value_projection", "flatten", "index_expression")


class TestedKey(NamedTuple):
    by: str  # the key of the source file
    path: str
    is_lacking: Callable[[Any], bool]  # in a record
    discards: bool  # a record that lacks it, where otherwise such a record gets in
    is_compared: bool  # so its absence is hardly meant to say something


def markers(source: Source) -> dict[str, str]:
    """The paths that `deleted_if` tests, by the names under which they are watched as fields are."""
    api = source.api
    if not (api and api.deleted_if and api.format in ("json", "jsonl")) or source.branch:
        return {}
    return {f"{CONDITION}.{path}": path for path in _paths_in(jmespath.compile(api.deleted_if).parsed)}


def tested_keys(source: Source) -> dict[str, TestedKey]:
    """By the names under which they are watched."""
    api, found = source.api, dict[str, TestedKey]()
    if not api or api.format not in ("json", "jsonl", "xml") or source.branch:
        return found
    keys_in, filter_in = (_in_xml, _xml_filter) if api.format == "xml" else (_in_json, _json_filter)
    if api.deleted_if:
        found |= {f"{CONDITION}.{key.path}": key for key in keys_in(CONDITION, api.deleted_if)}
    if api.records and api.format != "jsonl" and not source.hook and (test := filter_in(api.records)):
        found |= {f"(records).{key.path}": key for key in keys_in(FILTER, test)}
    return found


def discarded(name: str) -> str:
    """Is counted like a field: the tombstones, or the records left out, that the key's test has met."""
    return f"{name} (discarded)"


def discarded_without(name: str) -> str:
    """Those of them that lack the key."""
    return f"{name} (discarded without)"


def count_discarded(keys: Mapping[str, TestedKey], by: str, records: Sequence[Any]) -> dict[str, int]:
    own = {name: key for name, key in keys.items() if key.by == by and key.discards and records}
    # A tombstone may be a stub, with just the key that makes it one.
    suspects = (
        [r for r in records if by == FILTER or all(key.is_lacking(r) for key in own.values())] if own else []
    )
    return {discarded(name): len(records) for name in own} | {
        discarded_without(name): sum(map(key.is_lacking, suspects)) for name, key in own.items()
    }


def _json_filter(records: str) -> Any:
    node = jmespath.compile(records).parsed
    node = node["children"][1] if node["type"] == "pipe" else node
    is_filter = node["type"] == "filter_projection" and node["children"][1]["type"] == "identity"
    return node["children"][2] if is_filter else None


def _in_json(by: str, test: Any) -> Iterator[TestedKey]:
    node = jmespath.compile(test).parsed if isinstance(test, str) else test
    try:
        holds = is_true(AsCondition().visit(node, {}))
    except (JMESPathError, TypeError):  # So it does on such a record, which is loud.
        holds = by == FILTER
    compared = {path for part in _comparisons(node) for path in _paths_in(part)}
    for path in _paths_in(node):
        yield TestedKey(
            by, path, partial(lacks, steps=steps_of(path)), holds == (by == CONDITION), path in compared
        )


def _comparisons(node: Any) -> Iterator[Any]:
    if (
        node["type"] == "comparator"
        and {"type": "literal", "value": None, "children": []} not in node["children"]
    ):
        yield node
    elif node["type"] in _ON_THE_RECORD:
        for child in node["children"]:
            yield from _comparisons(child)


def _xml_filter(records: str) -> str | None:
    found = re.search(r"\[([^][]*)]\s*$", records)
    return found[1] if found else None


def _in_xml(by: str, test: str) -> Iterator[TestedKey]:
    from lxml import etree

    holds = condition(test, xml=True)(etree.Element("_")) is True
    for path in xpath_operands(f"boolean({test})"):
        is_compared = bool(re.search(rf"{re.escape(path)}\s*[!=<>]", test))
        is_lacking = partial(_lacks_element, XPath(path, in_record=True))
        if re.fullmatch(r"@?\w[\w./@:-]*", path):
            yield TestedKey(by, path, is_lacking, holds == (by == CONDITION), is_compared)


def _lacks_element(path: XPath, record: Any) -> bool:
    return is_element(record) and not path.matches(record)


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

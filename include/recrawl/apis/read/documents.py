"""A parsed answer, and what paths find in it. JSON is here; XML is in xml_documents.py."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, Protocol

import jmespath
from jmespath.parser import ParsedResult

from recrawl.records.extract.interpreters import AsCondition, Exact
from recrawl.records.extract.paths import JsonPath
from recrawl.records.extract.truth import is_true
from recrawl.records.values.text import Unreadable

Node = Any  # of a parsed JMESPath

_path, _condition = cache(JsonPath), cache(partial(JsonPath, rules=AsCondition))


class Document(Protocol):
    """Every method raises ValueError, with the cause, where the answer does not fit the path."""

    def value(self, path: str) -> Any:
        """What the path finds, or None."""

    def holds(self, condition: str) -> bool | None:
        """Whether the condition is true; None if the answer lacks what it asks about."""

    def records(self, path: str | None, vouched: bool = False) -> list[Any]:
        """The records. `vouched` says that the answer has the listing's total or next page."""

    def before_filter(self, path: str) -> list[Any]:
        """The records from which a path such as `items[?public]` picks; none if it ends in no filter."""

    def holders(self, path: str) -> list[Any]:
        """The outermost list on the way to the records, as the orders are for their lines."""

    def record(self, path: str | None) -> Any:
        """The one record of a detail answer."""

    def complaint(self) -> str | None:
        """An error that the answer reports beside its data."""


# How search engines say that they have not searched everything.
_PARTIAL = {
    "timed_out": "hits && timed_out",
    "_shards.failed": "_shards.failed > `0`",
    **{flag: flag for flag in ("incomplete_results", "incompleteSearch", "responseHeader.partialResults")},
}
_RULES = Exact()
_FAILED = "success == `false` || ok == `false` || status == 'error'"
# Some APIs count it as a failure that there is nothing to list.
_NOTHING_TO_LIST = re.compile(r"(?i)\bno (?:\w+ )?(?:record|result|data|item)|\bno \w+ found|not found|empty")


@cache
def compiled(path: str) -> ParsedResult:
    return jmespath.compile(path)


def names_in(path: str) -> Iterator[str]:
    """Every key that a JMESPath mentions."""
    pending = [compiled(path).parsed]
    while pending:
        node = pending.pop()
        if node["type"] == "field":
            yield node["value"]
        pending.extend(child for child in node["children"] if isinstance(child, dict))


class JsonDocument:
    def __init__(self, body: Any) -> None:
        self.body = body

    def value(self, path: str, *, is_condition: bool = False) -> Any:
        found = (_condition if is_condition else _path)(path).find(self.body)
        if isinstance(found, Unreadable):
            raise ValueError(f"`{path}` cannot work on what it holds")
        return found

    def holds(self, condition: str) -> bool | None:
        found = self.value(condition, is_condition=True)
        if found is None and not self._is_spelled_out(compiled(condition).parsed):
            return None
        return is_true(found) is True

    def records(self, path: str | None, vouched: bool = False) -> list[Any]:
        found = self.value(path) if path else self.body
        for flag, test in _PARTIAL.items() if isinstance(found, list) else ():
            if _evaluate(compiled(test).parsed, self.body) is True:
                cure = "a rule with `then: retry` asks again"
                raise ValueError(f"`{flag}` says that the search was cut short; {cure}")
        if found:
            if isinstance(found, list):
                return found
            if isinstance(found, dict):
                return [found]
        elif isinstance(self.body, dict) and self._has_failed():
            raise ValueError("it holds an error and no records")
        elif found in (None, [], {}) and self._is_spelled_out(compiled(path or "@").parsed):
            return [found] if found == {} and not path else []
        elif found in (None, []):
            raise ValueError(f"`records: {path}` matches nothing{self.advice()}")
        raise ValueError(f"`records` finds a single value, not a list of records{self.advice()}")

    def _has_failed(self) -> bool:
        said = " ".join(value for value in self.body.values() if isinstance(value, str))
        is_flagged = self.value(_FAILED) and not _NOTHING_TO_LIST.search(said)
        return bool(is_flagged or self.body.get("error") or self.body.get("errors"))

    def before_filter(self, path: str) -> list[Any]:
        node, value = compiled(path).parsed, self.body
        if node["type"] == "pipe":
            value, node = _evaluate(node["children"][0], value), node["children"][1]
        found = _evaluate(node["children"][0], value) if node["type"] == "filter_projection" else None
        return found if isinstance(found, list) else []

    def holders(self, path: str) -> list[Any]:
        found = _outermost_list(compiled(path).parsed, self.body)
        return found if isinstance(found, list) else []

    def record(self, path: str | None) -> Any:
        found = self.value(path) if path else self.body
        if isinstance(found, list) and len(found) == 1:
            found = found[0]
        if found == {}:
            raise ValueError("the detail is empty, which may be an error")
        if not isinstance(found, dict):
            raise ValueError("`detail.records` must find one object in it")
        return found

    def complaint(self) -> str | None:
        # GraphQL answers 200 with whatever part of `data` it could resolve.
        if isinstance(self.body, dict) and self.body.get("errors") and "data" in self.body:
            return f"it reports errors, so its data may be partial: {str(self.body['errors'])[:300]}"
        return None

    def advice(self) -> str:
        """Where the answer does hold a list of objects."""
        level = [("", self.body)]
        for _ in range(5):
            for path, value in level:
                if value and isinstance(value, list) and isinstance(value[0], dict):
                    return f"; try `records: {path[1:200] or repr('@')}`"
            level = [
                (f"{path}.{key}", inner)
                for path, value in level
                if isinstance(value, dict)
                for key, inner in value.items()
            ]
        return ""

    def _is_spelled_out(self, node: Node) -> bool:
        return _is_spelled_out(node, self.body)


def _is_spelled_out(node: Node, value: Any) -> bool:
    """Whether an empty result is the server's own null or `[]`. JMESPath gives a missing key the same."""
    kind, children = node["type"], node["children"]
    if kind == "field":
        return isinstance(value, dict) and node["value"] in value
    if kind == "or_expression":
        return any(_is_spelled_out(child, value) for child in children)
    if kind in ("subexpression", "pipe"):
        for child in children[:-1]:
            value = _evaluate(child, value)
        return value is not None and _is_spelled_out(children[-1], value)
    if kind == "index_expression":
        return _is_spelled_out(children[0], value)
    if kind in ("projection", "value_projection", "filter_projection", "flatten"):
        items = _evaluate(children[0], value)
        if not items:
            return _is_spelled_out(children[0], value)
        if kind == "value_projection" and isinstance(items, dict):
            items = list(items.values())
        if not isinstance(items, list):
            return False
        return kind in ("filter_projection", "flatten") or any(
            _is_spelled_out(children[1], item) for item in items
        )
    return True


def _outermost_list(node: Node, value: Any) -> Any:
    kind, children = node["type"], node["children"]
    if kind not in ("projection", "filter_projection", "flatten", "pipe"):
        return None
    if (found := _outermost_list(children[0], value)) is not None or kind == "flatten":
        return found
    left = _evaluate(children[0], value)
    return _outermost_list(children[1], left) if kind == "pipe" else left


def _evaluate(node: Node, value: Any) -> Any:
    try:
        return _RULES.visit(node, value)
    except (ValueError, TypeError):
        return None

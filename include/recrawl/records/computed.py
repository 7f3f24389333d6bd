"""A path such as `status == 'paid'` has a value for any record. It is empty if all that it reads is gone."""

from collections.abc import Callable
from typing import Any

import jmespath

from recrawl.records.extract.operands import from_nothing, operands_of, xpath_operands
from recrawl.records.extract.paths import JsonPath, XPath, steps_of
from recrawl.records.markers import lacks, paths_read
from recrawl.records.raw import is_element
from recrawl.source import Field, Source

FindsNothing = Callable[[Any], bool]


def computed_fields(source: Source) -> dict[str, FindsNothing]:
    """Each such field, with the test of a record for it."""
    kind = source.api.format if source.api else "html"
    tests = {
        name: _test_of(name, field, kind)
        for name, field in source.fields.items()
        if field.path or field.xpath
    }
    return {name: test for name, test in tests.items() if test}


def _test_of(name: str, field: Field, kind: str) -> FindsNothing | None:
    if kind == "html":
        return (lambda raw: name in from_nothing(raw)) if operands_of(field) else None
    if kind == "xml":
        return None if field.path == "@" else _in_xml(field.xpath or field.path or "")
    # The columns of other formats are checked as they are read.
    return _in_json(field.path) if field.path and kind in ("json", "jsonl") else None


def _in_xml(expression: str) -> FindsNothing | None:
    paths = [XPath(path, in_record=True) for path in xpath_operands(expression)]
    return (lambda raw: is_element(raw) and not any(path.matches(raw) for path in paths)) if paths else None


def _in_json(expression: str) -> FindsNothing | None:
    if JsonPath(expression).find({}) is None:
        return None
    keys = list(map(steps_of, paths_read(jmespath.compile(expression).parsed)))
    return (lambda record: all(lacks(record, steps) for steps in keys)) if keys else None

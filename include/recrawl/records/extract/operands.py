"""An XPath such as `boolean(//s)` gives a value on any page. It has found something if its paths have."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from recrawl.records.extract.paths import XPath
from recrawl.source import Field

_LITERAL = re.compile(r""""[^"]*"|'[^']*'""")
_PREDICATE = re.compile(r"\[[^][]*]")
_TEST = r"(?:text|node|comment)\(\s*\)|[^\W\d][\w.:-]*+\*?(?!\s*\()|\*|\.\.?"
_STEP = rf"(?:[\w-]+::|@)?(?:{_TEST})\0*"
_PATH = re.compile(rf"(?<![\w.-])/{{0,2}}{_STEP}(?://?{_STEP})*")
_OPERATORS = ("and", "or", "div", "mod", "*")


@cache
def xpath_operands(expression: str) -> tuple[str, ...]:
    """Its outermost paths, unless it is empty anyway where they match nothing."""
    from lxml import etree

    def on_nothing(xpath: str) -> list[Any]:
        return XPath(xpath, in_record=False).matches(etree.Element("_"))

    if on_nothing(expression) in ([], [""]):
        return ()
    # Literals and predicates are masked at their length, so that places stay the same.
    masked = _LITERAL.sub(lambda found: "\1" * len(found[0]), expression)
    while _PREDICATE.search(masked):
        masked = _PREDICATE.sub(lambda found: "\0" * len(found[0]), masked)
    paths = [expression[slice(*found.span())] for found in _PATH.finditer(masked)]
    try:
        for path in paths:
            on_nothing(path)
    except etree.XPathSyntaxError:  # It is spelled too oddly to be taken apart.
        return ()
    return tuple(path for path in paths if path not in _OPERATORS)


def operands_of(field: Field) -> tuple[str, ...]:
    return xpath_operands(field.xpath) if field.xpath else ()


class Computed(dict[str, Any]):
    """A raw record that has values, in the fields `from_nothing`, for which nothing was found."""

    def __init__(self, raw: Mapping[str, Any], from_nothing: Iterable[str]) -> None:
        super().__init__(raw)
        self.from_nothing = frozenset(from_nothing)


def from_nothing(raw: Any) -> frozenset[str]:
    return raw.from_nothing if isinstance(raw, Computed) else frozenset()


def merged(*raws: dict[str, Any]) -> dict[str, Any]:
    """As `|`, but keeps what is known of their values."""
    whole: dict[str, Any] = {}
    for raw in raws:
        whole |= raw
    return Computed(whole, names) if (names := frozenset().union(*map(from_nothing, raws))) else whole

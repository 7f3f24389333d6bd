"""JMESPath into JSON records, and XPath into XML ones."""

import json
import re
import threading
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import lru_cache, partial
from itertools import repeat
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from recrawl.records.extract.interpreters import AsCondition, Exact, WithFlagWords
from recrawl.records.extract.siblings import Split, lined_up
from recrawl.records.extract.truth import XPATH_FUNCTIONS, by_what_it_says, is_true
from recrawl.records.raw import is_element
from recrawl.records.values.text import Unreadable

_NAME = r'[A-Za-z_][A-Za-z0-9_]*|"[^"\\]+"'
_DOTTED = re.compile(rf"(?:{_NAME})(?:\.(?:{_NAME}))*")
_LITERAL = r"""(?P<literal>"[^"]*"|'[^']*')"""
# Namespaces are gone from the records, but people copy dc:title as the document spells it.
_PREFIX = re.compile(rf"{_LITERAL}|(?<![\w.-])[^\W\d][\w.-]*:(?=[\w*])")
# Attributes for elements whose name a document uses in several namespaces, in one place: a foreign element's
# prefix, all prefixes that foreign ones have, and a flag on those that a name without a prefix does not mean.
PREFIX, PREFIXES, FOREIGN = "xml_prefix", "xml_prefixes", "xml_foreign"
_PREFIXED_STEP = re.compile(
    rf"{_LITERAL}|(?<![\w.@-])(?P<prefix>[^\W\d][\w.-]*+):(?P<name>[^\W\d][\w.-]*+)(?!\()"
)
_FROM_ROOT = re.compile(rf"{_LITERAL}|(?P<lead>^|[(|,]\s*)//")


class JsonPath:
    """A path that fails on a record gives an Unreadable as its value, so that it costs that record alone."""

    def __init__(
        self,
        expression: str,
        *,
        literal: bool = False,
        split: Split | None = None,
        rules: type[Exact] = Exact,
    ) -> None:
        self._halves = split and (JsonPath(split.items), JsonPath(split.value))
        self._steps: list[str] = []
        if literal:
            self._steps = [expression]
        elif _DOTTED.fullmatch(expression):
            self._steps = [step.strip('"') for step in re.findall(_NAME, expression)]
        else:
            self._search = partial(rules().visit, jmespath.compile(expression).parsed)

    def find(self, raw: Any) -> Any:
        for step in self._steps:
            raw = raw.get(step) if isinstance(raw, dict) else None
        if self._steps:
            return raw
        try:
            found = self._search(raw)
        except (JMESPathError, TypeError, ValueError, ArithmeticError, RecursionError):
            return Unreadable("has a value of a type that its path cannot work on; check the path")
        if self._halves and isinstance(items := self._halves[0].find(raw), list):
            return lined_up(found, list(map(self._halves[1].find, items)))
        return found

    def find_all(self, raws: list[Any]) -> list[Any]:
        values = raws
        try:
            for step in self._steps:
                values = list(map(dict.get, values, repeat(step)))
        except TypeError:
            values = raws
        return list(map(self.find, raws)) if values is raws else values


class RestOfObject(JsonPath):
    """An object without the keys that have columns of their own; or what stands in the object's place."""

    def __init__(self, expression: str, besides: list[str]) -> None:
        super().__init__(expression)
        self._besides = frozenset(besides)

    def find_all(self, raws: list[Any]) -> list[Any]:
        return list(map(self._rest, super().find_all(raws)))

    def _rest(self, found: Any) -> Any:
        if not isinstance(found, dict):
            return None if found == [] else found
        return {
            key: value for key, value in found.items() if key not in self._besides and has_value(value)
        } or None


def has_value(value: Any) -> bool:
    return value is not None and not (isinstance(value, str) and not value.strip())


@lru_cache(maxsize=4096)
def steps_of(expression: str) -> tuple[str, ...]:
    """The keys that a JMESPath starts with."""
    name = r'[A-Za-z_][A-Za-z0-9_]*+(?!\()|"(?:[^"\\]|\\.)*"'
    start = re.match(rf"(?:{name})(?:\.(?:{name}))*", expression)
    steps = re.findall(name, start[0]) if start else []
    return tuple(json.loads(step) if step[0] == '"' else step for step in steps)


class XPath:
    """Within a record, a leading // searches that record: else each would get the first one's value."""

    def __init__(self, expression: str, *, in_record: bool, of_data: bool = False) -> None:
        """`of_data`: it reads XML, whose elements may be flags, and not a page."""
        plain = _PREFIX.sub(lambda match: match["literal"] or "", expression.strip())
        self._expression = (
            _FROM_ROOT.sub(lambda match: match["literal"] or f"{match['lead']}.//", plain)
            if in_record
            else plain
        )
        if of_data:
            self._expression = by_what_it_says(self._expression)
        self._per_thread = threading.local()

    def matches(self, element: Any) -> list[Any]:
        """Elements, texts, or the one number or boolean of an expression."""
        from lxml import etree

        if not hasattr(self._per_thread, "evaluate"):
            self._per_thread.evaluate = etree.XPath(
                self._expression, extensions=XPATH_FUNCTIONS, smart_strings=False
            )
        try:
            result = self._per_thread.evaluate(element)
        except etree.XPathError as error:
            return [Unreadable(f"has an XPath that fails ({error}); check it")]
        if isinstance(result, float):
            return [Decimal(repr(result)).normalize()] if result == result else []
        return result if isinstance(result, list) else [result]


class XmlPath:
    """A field of an XML record. A hook may have turned the element into a mapping by field name."""

    def __init__(
        self,
        name: str,
        expression: str | None,
        attr: str | None,
        *,
        many: bool,
        split: Split | None = None,
        is_number: bool = False,
        beside: Iterable[str] = (),
    ) -> None:
        self._halves = split and tuple(XPath(half, in_record=True, of_data=True) for half in split)
        self._by_name = JsonPath(name, literal=True)
        own = "." if expression == "@" or (attr and not expression) else expression
        last = (own or name).rpartition("/")[2]
        # Where another field names the namesake by its prefix, it does not stand in for this one.
        self._wants_own = any(path.endswith(f":{last}") for path in beside)
        own = own and _PREFIXED_STEP.sub(_by_prefix, own)
        self._xpath = XPath(own or f"*[name()='{name}'] | @*[name()='{name}']", in_record=True, of_data=True)
        self._attr = attr
        self._many, self._is_number = many, is_number

    def find(self, raw: Any) -> Any:
        if not is_element(raw):
            return self._by_name.find(raw)
        matches = self._xpath.matches(raw)
        if self._wants_own or (len(matches) > 1 and not self._many):
            own = [match for match in matches if not self._is_foreign(match)]
            matches = (own if own or self._wants_own else matches)[: None if self._many else 1]
        found = list(map(self._value, matches))
        if self._halves:
            items, inner = filter(is_element, self._halves[0].matches(raw)), self._halves[1]
            return lined_up(found, [list(map(self._value, inner.matches(item))) for item in items])
        return found if self._many else next(iter(found), None)

    def find_all(self, raws: list[Any]) -> list[Any]:
        return list(map(self.find, raws))

    def _is_foreign(self, match: Any) -> bool:
        return not self._attr and is_element(match) and FOREIGN in match.attrib

    def _value(self, match: Any) -> Any:
        if not is_element(match):
            return match
        if self._is_number and not self._attr and len(match) > 1 and _holds_several_numbers(match):
            return Unreadable("holds several elements, not one number; name one of them in the path")
        return match.get(self._attr) if self._attr else match.xpath("string()", smart_strings=False)


def _by_prefix(step: re.Match[str]) -> str:
    prefix = step["prefix"]
    test = f"@{PREFIX}='{prefix}' or not(boolean(@{FOREIGN}) or contains(@{PREFIXES}, ' {prefix} '))"
    return step["literal"] or f"{step['name']}[{test}]"


def _holds_several_numbers(element: Any) -> bool:
    """Their texts would run together into another."""
    return sum(any(map(str.isdigit, "".join(child.itertext()))) for child in element) > 1


def condition(expression: str, *, xml: bool) -> Callable[[Any], bool | Unreadable]:
    """`deleted_if` as a test."""
    if not xml:
        path = JsonPath(expression, rules=AsCondition)
        return lambda raw: is_true(path.find(raw))
    xpath = XPath(expression, in_record=True, of_data=True)

    def holds(raw: Any) -> bool | Unreadable:
        if not is_element(raw):
            return Unreadable("is XPath, so the hook must return elements")
        return is_true(next(iter(xpath.matches(raw)), None))

    return holds


def field_path(
    name: str, path: str | None, split: Split | None = None, *, is_flag: bool = False, in_csv: bool = False
) -> JsonPath:
    if not path:
        return JsonPath(name, literal=True)
    rules = AsCondition if is_flag else WithFlagWords if in_csv else Exact
    return JsonPath(path, split=split, rules=rules)

"""What was found for a field, to what is stored: extract, map, type, default, validation."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC
from decimal import Decimal
from itertools import chain, compress, islice, repeat
from operator import not_
from typing import Any, NamedTuple

from recrawl.errors import UsageError
from recrawl.records.values.numbers import MachineText, check_shown, is_ambiguous_to_readers
from recrawl.records.values.rules import rules_of
from recrawl.records.values.scalars import absolute, read_exact_text, read_json_text, read_text, scalar_reader
from recrawl.records.values.text import Unreadable, collapse
from recrawl.records.values.times import DAY_AND_HOUR, TimeReader
from recrawl.records.values.whole_columns import shortcut
from recrawl.source import Field
from recrawl.source.patterns import BoundedPattern, PatternTooSlow
from recrawl.source.sections.fields import NUMBER_TYPES, TIME_TYPES

_JSON_TYPES = {str, int, Decimal, bool, dict, list, type(None)}
# One odd value sends this many to the careful reader.
_BLOCK = 25
_HOURS = "may be a day with its hour; set format: '%Y%m%d%H', or epoch"
REQUIRED = "is required, but nothing was found"
_NULLS_ADVICE = "if it stands for no value, list it in nulls"

Value = str | list[str | None] | None


class Readings(NamedTuple):
    """A field in some records. A value that has its type but breaks a rule is there too: it may be a key."""

    values: list[Any]
    blanks: list[int]
    problems: dict[int, str]


class FieldReader:
    def __init__(
        self,
        name: str,
        field: Field,
        times: TimeReader,
        *,
        is_key: bool,
        in_text: bool,
        is_shown: bool = False,
        has_gaps: bool = False,
        is_parsed: bool = False,
    ) -> None:
        """`in_text`: values come from HTML, XML or CSV, which hold only text, and no empty list.

        `is_shown`: they were written for a page's readers. `has_gaps`: an array keeps its nulls.
        `is_parsed`: they are as the JSON parser gave them.
        """
        self._has_gaps = has_gaps
        self._doubts_points = is_shown and field.type in ("decimal", "float") and not field.locale
        self._extract = field.extract and BoundedPattern(field.extract)
        self._nulls = set(map(_folded, field.nulls))
        self._text = read_exact_text if field.keeps_whitespace else read_text
        self._in_text = in_text
        self._name = name
        self._field = field
        self._required = field.required or is_key
        is_json_text = field.type == "json" and (in_text or field.extract)
        self._scalar = read_json_text if is_json_text else scalar_reader(field.type, times)
        if field.type == "text":
            self._scalar = self._text
        self._times = times
        plain = not (field.extract or field.map or field.nulls or field.keeps_whitespace or has_gaps)
        if field.many and (in_text or self._required or field.has_default):
            plain = False  # An empty list is then no value.
        self._shortcut = shortcut(field.type, times, is_parsed=is_parsed) if plain else None
        self._map = {
            _folded(text): None if value in (None, "") else self._setting("map", value)
            for text, value in (field.map or {}).items()
        }
        self._default = self._read_default(field.default)
        self._rules = list(rules_of(field, self._setting))

    def read(self, found: list[Any], base_url: str) -> Readings:
        if self._field.type in TIME_TYPES and not self._times.format and _are_hours(found):
            return Readings([None] * len(found), [], dict.fromkeys(range(len(found)), _HOURS))
        if readings := self.read_quickly(found):
            return readings
        if self._shortcut is None or len(found) <= _BLOCK:
            return self.read_carefully(found, base_url)
        return self._read_by_blocks(found, base_url)

    def _read_by_blocks(self, found: list[Any], base_url: str) -> Readings:
        values: list[Any] = []
        blanks: list[int] = []
        odd: list[int] = []
        for start in range(0, len(found), _BLOCK):
            block = found[start : start + _BLOCK]
            if readings := self.read_quickly(block):
                blanks += [start + row for row in readings.blanks]
            else:
                odd += range(start, start + len(block))
            values += readings.values if readings else block
        readings = self.read_carefully([found[row] for row in odd], base_url)
        for row, value in zip(odd, readings.values, strict=True):
            values[row] = value
        blanks += [odd[place] for place in readings.blanks]
        return Readings(
            values, sorted(blanks), {odd[place]: text for place, text in readings.problems.items()}
        )

    def read_quickly(self, found: list[Any]) -> Readings | None:
        """None unless every value is clean."""
        if self._shortcut is None or not (types := set(map(type, found))) <= _JSON_TYPES:
            return None
        filled, blanks = found, []
        if type(None) in types or (str in types and not all(found)):
            blanks = _blank_rows(found)
            if blanks and (self._required or self._default is not None):
                return None
            filled = _without(found, blanks)
            types = set(map(type, filled))
        values = self._clean_lists(filled, types) if self._field.many else self._clean(filled, types)
        if values is None:
            return None
        for row in blanks:
            values.insert(row, None)
        return Readings(values, blanks, {})

    def _clean(self, filled: list[Any], types: set[type]) -> list[Any] | None:
        assert self._shortcut
        if not filled:
            return []
        if self._doubts_points and any(
            type(value) is str and is_ambiguous_to_readers(value) for value in filled
        ):
            return None
        texts = self._shortcut(filled, types)
        return None if texts is None or self._broken_rule(texts) else texts

    def _clean_lists(self, lists: list[Any], types: set[type]) -> list[Any] | None:
        if not types <= {list}:
            return None
        items = list(chain.from_iterable(lists))
        if (texts := self._clean(items, set(map(type, items)))) is None:
            return None
        return list(map(list, map(islice, repeat(iter(texts)), map(len, lists))))

    def read_carefully(self, found: list[Any], base_url: str) -> Readings:
        readings = Readings([], [], {})
        known: dict[str, tuple[Value, bool, str | None]] = {}
        for row, raw in enumerate(found):
            if type(raw) is not str:
                value, blank, problem = self._read_one(raw, base_url)
            elif raw in known:
                value, blank, problem = known[raw]
            else:
                value, blank, problem = known[raw] = self._read_one(raw, base_url)
            readings.values.append(value)
            if blank:
                readings.blanks.append(row)
            if problem:
                readings.problems[row] = problem
        return readings

    def _read_one(self, found: Any, base_url: str) -> tuple[Value, bool, str | None]:
        value: Value = self._default
        try:
            items = self._items(found)
            blank = all(item is None for item in items)
            if self._nulls:
                items = [None if self._means_null(item) else item for item in items]
            if any(item is not None for item in items):
                typed = [None if item is None else self._typed(item, base_url) for item in items]
                filled = [text for text in typed if text is not None]
                value = (
                    None
                    if not filled
                    else typed
                    if self._has_gaps
                    else [*filled]
                    if self._field.many
                    else filled[0]
                )
        except (Unreadable, PatternTooSlow) as problem:
            return None, False, str(problem)
        if value is None and self._field.many and found == [] and not (self._in_text or self._required):
            return [], False, None
        if not value:
            return value, blank, REQUIRED if self._required else None
        return (
            value,
            blank,
            self._broken_rule([value] if isinstance(value, str) else list(filter(None, value))),
        )

    def _broken_rule(self, texts: list[str]) -> str | None:
        try:
            return next((rule.problem for rule in self._rules if not rule.holds(texts)), None)
        except PatternTooSlow as problem:
            return str(problem)

    def _items(self, found: Any) -> list[Any]:
        """The values that are there: none, one or, with `many`, several. None stands for a gap."""
        field = self._field
        spread = isinstance(found, list | tuple) and (field.many or field.type != "json")
        items = self._present(found if spread else [found])
        for item in items:
            if isinstance(item, Unreadable):
                raise item
        if len(items) > 1 and not field.many:
            raise Unreadable("has several values; set many: true, or pick one with [0]")
        return (
            self._present([part for item in items for part in self._parts(item)]) if self._extract else items
        )

    def _present(self, items: Iterable[Any]) -> list[Any]:
        if self._has_gaps:
            return [None if self._is_blank(item) else item for item in items]
        return [item for item in items if not self._is_blank(item)]

    def _is_blank(self, value: Any) -> bool:
        return value is None or (
            isinstance(value, str) and not (value if self._field.exact else value.strip())
        )

    def _means_null(self, item: Any) -> bool:
        return not isinstance(item, dict | list | None) and _folded(item) in self._nulls

    def _parts(self, item: Any) -> list[Any]:
        assert self._extract and self._field.extract
        if item is None or (self._nulls and self._means_null(item)):
            return [item]
        text, group = self._text(item), 1 if self._field.extract.groups else 0
        matches = self._extract.matches(text) if self._field.many else [self._extract.search(text)]
        parts = [match[group] for match in matches if match]
        if isinstance(item, MachineText):
            return [part and MachineText(part) for part in parts] or [None]
        return parts or [None]

    def _typed(self, item: Any, base_url: str) -> str | None:
        if not self._map:
            if self._field.type == "url":
                item = absolute(item, base_url, in_markup=self._field.reads_elements)
            elif self._doubts_points:
                check_shown(item)
            try:
                return self._scalar(item)
            except Unreadable as problem:
                if self._field.type in (*NUMBER_TYPES, *TIME_TYPES, "url") and _is_placeholder(item):
                    raise Unreadable(f"{str(problem).partition(';')[0]}; {_NULLS_ADVICE}") from None
                raise
        if (text := _folded(item)) in self._map:
            return self._map[text]
        if not self._field.has_default:
            raise Unreadable("is not in map; add it, or set default")
        return next(iter(self._default), None) if isinstance(self._default, list) else self._default

    def _read_default(self, default: Any) -> Value:
        if default is None or default == "":
            return None
        if not self._field.many:
            return self._setting("default", default)
        items = default if isinstance(default, list | tuple) else [default]
        return [self._setting("default", item) for item in items]

    def _setting(self, key: str, value: Any) -> str:
        """A value from the source file: written plainly, or else as the field's own values are."""
        zone = self._times.zone or UTC
        for times in (TimeReader(zone=zone), replace(self._times, zone=zone)):
            try:
                return scalar_reader(self._field.type, times)(value)
            except Unreadable as problem:
                reason = str(problem).partition(";")[0]
        raise UsageError(f"fields.{self._name}.{key}: {value!r} {reason}")


def _blank_rows(found: list[Any]) -> list[int]:
    empty = compress(range(len(found)), map(not_, found))
    return [row for row in empty if found[row] is None or found[row] == ""]


def _without(values: list[Any], rows: list[int]) -> list[Any]:
    rest = values.copy()
    for row in reversed(rows):
        del rest[row]
    return rest


def _is_placeholder(value: Any) -> bool:
    """Such as n/a or 0000-00-00, which no `extract` or `format` could make a value of."""
    return isinstance(value, str) and not re.search(r"[^\D0]|\w[.:/]\w\w", value.replace("0", ""))


def _folded(value: Any) -> str:
    return collapse(read_text(value)).casefold()


def _are_hours(found: list[Any]) -> bool:
    """One epoch in a hundred looks so, from 2030 on. A whole column does not."""
    return all(re.fullmatch(DAY_AND_HOUR, str(each)) for each in found) and len(set(map(str, found))) > 1

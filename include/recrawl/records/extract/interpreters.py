"""JMESPath's rules, for records whose fractions are exact, and whose numbers and flags may come as text."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import Any, ClassVar

import jmespath
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from recrawl.records.extract.truth import NAMED_LIKE_A_FLAG, as_number, as_numbers, is_true
from recrawl.records.values.scalars import BOOLEANS

Comparison = Callable[[Any, Any], Any]

_PICKS: dict[str, Callable[..., Any]] = {"min": min, "max": max, "sort": sorted}


def _exact(value: Any) -> Any:
    """A literal such as `0.1` is parsed as a float, which no Decimal equals."""
    if isinstance(value, list):
        return list(map(_exact, value))
    return Decimal(repr(value)) if isinstance(value, float) else value


def _exactly(compare: Comparison) -> Comparison:
    return lambda one, other: compare(_exact(one), _exact(other))


def _by_number(pick: Callable[..., Any], items: list[Any], by: Any = None) -> Any:
    """None unless the keys are numbers that come as text."""
    keys = [by.visit(by.expression, item) for item in items] if by else items
    if not isinstance(keys[0], str) or (numbers := as_numbers(keys)) is keys:
        return None
    picked = pick(range(len(items)), key=numbers.__getitem__)
    return items[picked] if isinstance(picked, int) else [items[place] for place in picked]


class _ExactNumbers(Functions):
    """Lets JMESPath's functions take the Decimals that stand for JSON's fractions."""

    def __init__(self, same: Comparison) -> None:
        self._same = same

    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        first = resolved_args[0] if len(resolved_args) == 1 else None
        if isinstance(first, Decimal) and function_name in ("to_string", "type", "to_number"):
            return {"to_string": str(first), "type": "number", "to_number": first}[function_name]
        found = super().call_function(function_name, resolved_args)
        if function_name == "contains" and isinstance(resolved_args[0], list):
            return any(self._same(each, resolved_args[1]) for each in resolved_args[0])
        if found and (pick := _PICKS.get(function_name.removesuffix("_by"))):
            return _by_number(pick, *resolved_args) or found
        if function_name == "to_number" and isinstance(first, str) and isinstance(found, float):
            return found if _exact(found) == Decimal(first) else Decimal(first)
        return found

    def _convert_to_jmespath_type(self, name: str) -> Any:
        return super()._convert_to_jmespath_type("float" if name == "Decimal" else name)  # type: ignore[misc]

    def _get_allowed_pytypes(self, types: list[str]) -> Any:
        allowed, subtypes = super()._get_allowed_pytypes(types)  # type: ignore[misc]
        with_decimal = [[*names, "Decimal"] if "float" in names else names for names in (allowed, *subtypes)]
        return with_decimal[0], with_decimal[1:]


def _spelled(flag: Any) -> str:
    return re.sub(r"[.,]0+$", "", str(flag).strip().lower())


def _says_the_same(flags: Mapping[str, str], one: Any, other: Any) -> bool:
    """JMESPath holds values of two types unequal, though APIs send 1, "1" and true for one thing."""
    if isinstance(other, bool) or (isinstance(one, str) and not isinstance(other, str)):
        one, other = other, one
    if isinstance(one, bool):
        return flags.get(_spelled(other)) == str(one).lower()
    if isinstance(one, int | Decimal) and isinstance(other, str):
        try:
            return one == Decimal(other)
        except InvalidOperation:
            return one == as_number(other)
    return one.strip() == other.strip() if isinstance(one, str) else bool(one == other)


def _in_order(compare: Comparison, one: Any, other: Any) -> Any:
    """An empty cell is no value, which comes neither before nor after one."""
    return None if "" in (one, other) else compare(*as_numbers([one, other]))


def _is_the_same_cell(one: Any, other: Any) -> bool:
    """Empty is NULL."""
    are_empty = all(each is None or (isinstance(each, str) and not each.strip()) for each in (one, other))
    return are_empty or _says_the_same(BOOLEANS, one, other)


def _comparisons(same: Comparison) -> dict[str, Comparison]:
    plain: dict[str, Any] = {
        **{name: partial(_in_order, compare) for name, compare in TreeInterpreter.COMPARATOR_FUNC.items()},
        "eq": same,
        "ne": lambda one, other: not same(one, other),
    }
    return {name: _exactly(compare) for name, compare in plain.items()}


class Exact(TreeInterpreter):
    # No other words, since an API that sends false for a missing country also sends "NO".
    COMPARATOR_FUNC: ClassVar[Any] = _comparisons(
        partial(_says_the_same, {"true": "true", "1": "true", "false": "false", "0": "false"})
    )

    def __init__(self) -> None:
        super().__init__(jmespath.Options(custom_functions=_ExactNumbers(self.COMPARATOR_FUNC["eq"])))

    def visit_not_expression(self, node: Any, value: Any) -> bool:
        return not self._holds(node["children"][0], value, is_flag=True)

    def visit_and_expression(self, node: Any, value: Any) -> Any:
        condition, then = node["children"]
        if self._holds(condition, value):
            return self.visit(then, value)
        return found if self._is_nothing(found := self.visit(condition, value)) else False

    def visit_filter_projection(self, node: Any, value: Any) -> Any:
        source, then, condition = node["children"]
        if not isinstance(items := self.visit(source, value), list):
            return None
        found = (self.visit(then, item) for item in items if self._holds(condition, item))
        return [each for each in found if each is not None]

    def _holds(self, node: Any, value: Any, is_flag: bool = False) -> bool:
        kind, children = node["type"], node["children"]
        if kind in ("or_expression", "and_expression"):
            return (any if kind == "or_expression" else all)(
                self._holds(each, value, is_flag) for each in children
            )
        found = self.visit(node, value)
        return not (self._is_nothing(found) or self._says_no(found, node, is_flag))

    def _says_no(self, found: Any, node: Any, is_flag: bool) -> bool:
        if not isinstance(found, str | int | Decimal) or BOOLEANS.get(_spelled(found)) != "false":
            return False
        last = node["children"][-1] if node["type"] == "subexpression" else node
        is_named_so = last["type"] == "field" and NAMED_LIKE_A_FLAG.fullmatch(last["value"])
        return bool(is_flag or is_named_so or _spelled(found) == "false")

    @staticmethod
    def _is_nothing(found: Any) -> bool:
        return found is False or found in (None, "", [], {})


class WithFlagWords(Exact):
    """true also equals 'yes' and 'on', and null an empty text."""

    COMPARATOR_FUNC: ClassVar[Any] = _comparisons(_is_the_same_cell)


class AsCondition(WithFlagWords):
    """For an expression whose result is a yes or a no, so that each of its operands is one too."""

    def visit_or_expression(self, node: Any, value: Any) -> Any:
        if is_true(first := self.visit(node["children"][0], value)):
            return first
        # In JMESPath, `old || new` is null where `old` is false and there is no `new`.
        return first if (second := self.visit(node["children"][1], value)) is None else second

    def _says_no(self, found: Any, node: Any, is_flag: bool) -> bool:
        return not is_true(found)

"""JMESPath's rules, for records whose fractions are exact, and whose numbers and flags may come as text."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import Any, ClassVar

import jmespath
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from recrawl.records.values.scalars import BOOLEANS

Comparison = Callable[[Any, Any], Any]


def _exact(value: Any) -> Any:
    """A literal such as `0.1` is parsed as a float, which no Decimal equals."""
    if isinstance(value, list):
        return list(map(_exact, value))
    return Decimal(repr(value)) if isinstance(value, float) else value


def _exactly(compare: Comparison) -> Comparison:
    return lambda one, other: compare(_exact(one), _exact(other))


class _ExactNumbers(Functions):
    """Lets JMESPath's functions take the Decimals that stand for JSON's fractions."""

    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        first = resolved_args[0] if len(resolved_args) == 1 else None
        if isinstance(first, Decimal) and function_name in ("to_string", "type", "to_number"):
            return {"to_string": str(first), "type": "number", "to_number": first}[function_name]
        arguments = _exact(resolved_args) if function_name == "contains" else resolved_args
        found = super().call_function(function_name, arguments)
        if function_name == "to_number" and isinstance(first, str) and isinstance(found, float):
            return found if _exact(found) == Decimal(first) else Decimal(first)
        return found

    def _convert_to_jmespath_type(self, name: str) -> Any:
        return super()._convert_to_jmespath_type("float" if name == "Decimal" else name)  # type: ignore[misc]

    def _get_allowed_pytypes(self, types: list[str]) -> Any:
        allowed, subtypes = super()._get_allowed_pytypes(types)  # type: ignore[misc]
        with_decimal = [[*names, "Decimal"] if "float" in names else names for names in (allowed, *subtypes)]
        return with_decimal[0], with_decimal[1:]


def _says_the_same(flags: Mapping[str, str], one: Any, other: Any) -> bool:
    """JMESPath holds values of two types unequal, though APIs send 1, "1" and true for one thing."""
    if isinstance(other, bool) or (isinstance(one, str) and not isinstance(other, str)):
        one, other = other, one
    if isinstance(one, bool):
        return flags.get(re.sub(r"[.,]0+$", "", str(other).strip().lower())) == str(one).lower()
    if isinstance(one, int | Decimal) and isinstance(other, str):
        try:
            return one == Decimal(other)
        except InvalidOperation:
            return False
    return bool(one == other)


def _comparisons(flags: Mapping[str, str]) -> dict[str, Comparison]:
    same = partial(_says_the_same, flags)
    plain: dict[str, Any] = {
        **TreeInterpreter.COMPARATOR_FUNC,
        "eq": same,
        "ne": lambda one, other: not same(one, other),
    }
    return {name: _exactly(compare) for name, compare in plain.items()}


class Exact(TreeInterpreter):
    # No other words, since an API that sends false for a missing country also sends "NO".
    COMPARATOR_FUNC: ClassVar[Any] = _comparisons(
        {"true": "true", "1": "true", "false": "false", "0": "false"}
    )

    def __init__(self) -> None:
        super().__init__(jmespath.Options(custom_functions=_ExactNumbers()))


class WithFlagWords(Exact):
    """true also equals 'yes' and 'on'."""

    COMPARATOR_FUNC: ClassVar[Any] = _comparisons(BOOLEANS)


class KeepingFalse(Exact):
    """In JMESPath, `old || new` is null where `old` is false and there is no `new`."""

    def visit_or_expression(self, node: Any, value: Any) -> Any:
        found = super().visit_or_expression(node, value)
        return False if found is None and self.visit(node["children"][0], value) is False else found

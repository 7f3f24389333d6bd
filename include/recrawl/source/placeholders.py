"""`${name}` and `${name:format}` in URLs, parameters, headers and bodies."""

import re
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

PLACEHOLDER = re.compile(r"\$\{\s*([^{}:\s][^{}:]*)(?::([^{}]*))?\}")


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """The template with its placeholders filled. What is filled in is not searched for more.

    A lone placeholder keeps its value's type. Text with a placeholder that has no value (absent or None)
    is left out of its mapping or list, and is None by itself. `${record.a.b}` looks into `record`.
    """
    if isinstance(template, str):
        return _fill_text(template, values)
    if isinstance(template, Mapping):
        pairs = ((key, item, fill(item, values)) for key, item in template.items())
        return {key: filled for key, item, filled in pairs if filled is not None or item is None}
    if isinstance(template, list | tuple):
        return [filled for item in template if (filled := fill(item, values)) is not None or item is None]
    return template


def names_in(template: Any) -> set[str]:
    return {match[1].strip() for _, match in find(template)}


def find(template: Any, *at: str | int) -> Iterator[tuple[tuple[str | int, ...], re.Match[str]]]:
    """Each placeholder, with the keys that lead to it."""
    if isinstance(template, str):
        yield from ((at, match) for match in PLACEHOLDER.finditer(template))
    elif isinstance(template, Mapping):
        for key, item in template.items():
            yield from find(item, *at, key)
    elif isinstance(template, list | tuple):
        for index, item in enumerate(template):
            yield from find(item, *at, index)


def _fill_text(template: str, values: Mapping[str, Any]) -> Any:
    if lone := PLACEHOLDER.fullmatch(template):
        return _value(lone, values)
    if any(_value(match, values) is None for match in PLACEHOLDER.finditer(template)):
        return None
    return PLACEHOLDER.sub(lambda match: _as_text(_value(match, values)), template)


def _value(match: re.Match[str], values: Mapping[str, Any]) -> Any:
    name = match[1].strip()
    value: Any = values.get(name)
    if name not in values:
        value = values
        for key in name.split("."):
            value = value.get(key) if isinstance(value, Mapping) else None
    return value.strftime(match[2] or "%Y-%m-%d") if isinstance(value, date) else value


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)

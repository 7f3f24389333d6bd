"""Arrays that are read from one list, such as the SKUs and the prices of some offers, and must line up."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from recrawl.source import Field

_ENCLOSED = re.compile(r""""[^"]*"|'[^']*'|`[^`]*`|\[[^\[\]]*\]|\([^()]*\)""")
# For each language: what separates two steps, and what makes an expression more than a chain of them.
_GRAMMARS = {
    "css": (r"(?<=[^\s>+~])\s+(?=[^\s>+~])", ","),
    "xpath": (r"(?<=[^/.])/(?!/)", r"[|\s]"),
    "path": (r"(?<=\0)\.", r"[|&{\s]"),
    "jsonld": (r"\.", r"[|&{\s]"),
    "microdata": (r"\.", r"[|&{\s]"),
}


class Split(NamedTuple):
    items: str  # finds the list
    value: str  # finds the value in one of its items


def sibling_splits(fields: Mapping[str, Field], *, xml: bool = False) -> dict[str, Split]:
    """For each `many` field that starts as another does: the longest start they share, and the rest."""
    splits: dict[str, list[tuple[tuple[str, str | None], Split]]] = {}
    for name, field in fields.items():
        origin = "path" if field.path else field.origin
        if field.many and xml:
            splits[name] = [
                (("xml", None), split) for split in _xml_splits(field.xpath or field.path or name)
            ]
        elif field.many and not field.content and origin and origin in _GRAMMARS:
            kind = (origin, field.css if field.path else None)
            splits[name] = [(kind, split) for split in _splits(getattr(field, origin), origin)]
    uses = Counter((kind, split.items) for found in splits.values() for kind, split in found)
    return {
        name: split for name, found in splits.items() for kind, split in found if uses[kind, split.items] > 1
    }


def _xml_splits(expression: str) -> Iterator[Split]:
    """An element's text lines up with its attributes."""
    yield from _splits(expression, "xpath")
    if re.fullmatch(r"(?:[^|\s]*/)?[\w.:-]+", expression):
        yield Split(expression, ".")


def _splits(expression: str, language: str) -> Iterator[Split]:
    separator, compound = _GRAMMARS[language]
    masked = _ENCLOSED.sub(lambda found: "\0" * len(found[0]), expression)
    if not re.search(compound, masked):
        for step in re.finditer(separator, masked):
            yield Split(expression[: step.start()], expression[step.end() :])


def lined_up(whole: Any, by_item: list[Any]) -> Any:
    """What was found for the whole expression, with a null for each item that had none of it."""
    lists = [found if isinstance(found, list) else [] if found is None else [found] for found in by_item]
    if any(len(found) > 1 for found in lists) or [found[0] for found in lists if found] != whole:
        return whole
    return [found[0] if found else None for found in lists]

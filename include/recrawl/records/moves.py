"""Where a record still holds the value that one of its fields no longer finds.

A field that few records have may rightly go empty in all of them, as when a sale ends. If the values are
still there, all in one other place, it has moved.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC
from typing import Any

from recrawl.records.batch import Batch
from recrawl.records.extract.page import Page
from recrawl.records.extract.paths import steps_of
from recrawl.records.fields import FieldReader
from recrawl.records.hashing import comparable
from recrawl.records.raw import is_element
from recrawl.records.values.scalars import scalar_reader
from recrawl.records.values.text import Unreadable
from recrawl.records.values.times import TimeReader
from recrawl.source import Field

Place = tuple[str, Any]  # its name for users, and what is there
MOST_PLACES, LONGEST_NAME = 20, 100


def places_holding(
    stored: str, name: str, reader: FieldReader, batch: Batch, row: int, url: str, page: Page | None
) -> list[str] | None:
    """None where a search would prove nothing, as when another field has that value too."""
    field, raw = batch.source.fields[name], batch.raws[row]
    if field.type == "json":
        return None  # Only single values are searched for.
    if page is None and _is_said_to_be_empty(raw, steps_of(field.path) if field.path else (name,)):
        return []
    wanted = _comparable(field, stored)
    # A page may hold the batch's other records too.
    others = (text for column in batch.values for text in (column if page else [column[row]]) if text)
    if wanted is None or any(_comparable(field, text) == wanted for text in others):
        return None
    places = list(_in_page(page) if page else _in_element(raw) if is_element(raw) else _in_json(raw))
    values = reader.read_carefully([value for _, value in places], url).values
    holding = (
        place[:LONGEST_NAME]
        for (place, _), value in zip(places, values, strict=True)
        if wanted in (comparable(field.type, text) for text in _texts(value))
    )
    return list(dict.fromkeys(holding))[:MOST_PLACES]


def _is_said_to_be_empty(raw: Any, steps: Iterable[str]) -> bool:
    """A key that was renamed is absent, not null."""
    for step in steps:
        if not isinstance(raw, dict):
            break
        if step not in raw:
            return False
        raw = raw[step]
    return not is_element(raw)


def _comparable(field: Field, text: str) -> str | None:
    try:
        return comparable(field.type, scalar_reader(field.type, TimeReader(zone=UTC))(text))
    except Unreadable:
        return None


def _texts(value: Any) -> Iterable[str]:
    return filter(None, value if isinstance(value, list) else [value])


def _in_json(raw: Any) -> Iterator[Place]:
    pending = [("", raw)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, dict):
            pending += ((f"{path}.{key}", inner) for key, inner in value.items())
        elif isinstance(value, list):
            pending += ((f"{path}[]", inner) for inner in value)
        else:
            yield path[1:], value


def _in_element(record: Any) -> Iterator[Place]:
    for element in record.iter("*"):
        yield element.tag, element.text
        yield from ((f"{element.tag}/@{key}", value) for key, value in element.items())


def _in_page(page: Page) -> Iterator[Place]:
    """Inner elements first, as the one that holds just the value is the best name for its place."""
    for node in reversed(page.tree.css(":not(script, style)") if page.is_html else []):
        attributes = node.attributes
        selector = ".".join([node.tag or "", *(attributes.pop("class", None) or "").split()[:1]])
        yield selector, node.text()
        yield from ((f"{selector}[{key}]", value) for key, value in attributes.items())

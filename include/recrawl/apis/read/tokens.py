"""What a server names its next page by, and how that is sent back."""

import json
from decimal import Decimal
from typing import Any, NamedTuple

from recrawl.apis.read.plain import to_json
from recrawl.records.json import loads


class Structured(NamedTuple):
    """A list or an object, kept as text so that storing it changes no number and no order."""

    json: str


Token = str | int | Structured  # a page's URL, token or number


class _AsJson:
    def __str__(self) -> str:
        return to_json(dict(self) if isinstance(self, dict) else [*self]).decode()  # type: ignore[misc]


class TokenList(_AsJson, list[Any]):
    """Is JSON wherever it lands in text."""


class TokenObject(_AsJson, dict[str, Any]):
    """Is JSON wherever it lands in text."""


def as_token(found: Any, key: str) -> Token | None:
    if found is None or found is False or found in ("", "null", [], {}):  # A header spells its null.
        return None
    if isinstance(found, Decimal | float):
        return str(found)
    if isinstance(found, list | dict):
        return Structured(to_json(found).decode())
    if not isinstance(found, str | int) or found is True:
        raise ValueError(f"`{key}` must find a text, a number, a list or an object, not {str(found)[:100]}")
    return found


def restored(stored: Any) -> Token | None:
    """A token that has been through JSON."""
    return Structured(*stored) if isinstance(stored, list | tuple) else stored


def placeholder_value(token: Token | None) -> Any:
    if not isinstance(token, Structured):
        return token
    value = loads(token.json)
    return TokenList(value) if isinstance(value, list) else TokenObject(value)


def sync_placeholder(stored: str) -> dict[str, Any]:
    return {"sync": placeholder_value(restored(json.loads(stored)))}

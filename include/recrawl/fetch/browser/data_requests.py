"""Which of a page's requests its records came from, so that `init` can offer that API instead. Pure."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser

from recrawl.fetch.browser.ingredients import Ask
from recrawl.fetch.messages import Response

_SHORTEST_VALUE = 3
_FEWEST_VALUES = 2
_MOST_VALUES = 2000


class DataRequest(NamedTuple):
    ask: Ask
    answer: Response
    shown: int
    """How many of its values the page shows."""


def data_requests(page: Response, answers: Mapping[Ask, Response]) -> list[DataRequest]:
    """The JSON answers whose values the rendered page shows and the plain one did not; the best first."""
    after, before = _text(page), _text(next(iter(answers.values())))
    found = []
    for ask, answer in answers.items():
        if ask.is_data and answer.status == 200:
            values = list(dict.fromkeys(_values(answer.body)))[:_MOST_VALUES]
            shown = sum(value in after and value not in before for value in values)
            if shown >= _FEWEST_VALUES:
                found.append(DataRequest(ask, answer, shown))
    return sorted(found, key=lambda request: -request.shown)


def _text(page: Response) -> str:
    tree = LexborHTMLParser(page.body.decode(errors="replace"))
    tree.strip_tags(["script", "style", "nav", "header", "footer"])  # A menu's labels are data too.
    return " ".join(tree.body.text(separator=" ").split()) if tree.body else ""


def _values(body: bytes) -> Iterator[str]:
    try:
        pending: list[Any] = [json.loads(body, parse_float=str, parse_int=str)]
    except (ValueError, RecursionError):
        return
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list):
            pending.extend(reversed(value.values() if isinstance(value, dict) else value))
        elif isinstance(value, str) and len(text := " ".join(value.split())) >= _SHORTEST_VALUE:
            yield text

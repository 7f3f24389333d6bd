"""Requests without which a page shows a part of its list, or a placeholder, and yet looks whole. Pure."""

import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import urlsplit

from recrawl.fetch.browser.ingredients import Ask, Ingredient
from recrawl.fetch.browser.relay import FORBIDDEN
from recrawl.fetch.messages import Response

_NO_SUCH_DATA = (400, 404, 410, 416, 422)  # as for a batch past the end of a list
_ONLY_ERRORS = re.compile(
    rb'\s*\{\s*(?:"data"\s*:\s*null\s*,\s*)?"errors"\s*:\s*\[\s*\{(?!.*"data"\s*:\s*[{[])', re.S
)
_CURE = "`exclude` it if it does not matter"


def in_batches(earlier: Mapping[Ask, Response], answers: Mapping[Ask, Response]) -> str | None:
    """`earlier` are the answers from before `site.more` began."""
    for ask, answer in answers.items():
        if answer is not earlier.get(ask) and ask.is_data and (fate := _failure(ask, answer)):
            return f"{answer.url}, which `site.more` asks for, {fate}; {_CURE}"
    return None


def since(
    last: Sequence[Ingredient], answers: Mapping[Ask, Response], out_of_scope: Iterable[str]
) -> str | None:
    """What the last render got, and this one does not."""
    served = {
        each.ask.url for each in last if each.was_served and (each.ask.is_data or each.ask.kind == "script")
    }
    for ask, answer in answers.items():
        if ask.url in served and (fate := _failure(ask, answer)):
            return f"{answer.url}, which was served before, {fate}; {_CURE}"
    dropped = {urlsplit(url).path for url in served} - {"/", *(urlsplit(ask.url).path for ask in answers)}
    for parts in map(urlsplit, out_of_scope):
        if moved := next(filter(parts.path.endswith, dropped), None):
            return f"{moved} has moved to {parts.netloc}; add that to `site.hosts`"
    return None


def forbidden(answers: Mapping[Ask, Response]) -> str | None:
    """It may as well be a tracker's, so it fails no page."""
    urls = (ask.url for ask, answer in answers.items() if ask.is_data and answer.status == FORBIDDEN)
    return next((f"robots.txt forbids its request for {url.partition('?')[0]}" for url in urls), None)


def _failure(ask: Ask, answer: Response) -> str | None:
    if answer.status == FORBIDDEN:
        return "is forbidden by robots.txt"
    if answer.status >= 400:
        return None if ask.is_data and answer.status in _NO_SUCH_DATA else f"answered {answer.status}"
    return "answered with errors and no data" if ask.is_data and _ONLY_ERRORS.match(answer.body) else None

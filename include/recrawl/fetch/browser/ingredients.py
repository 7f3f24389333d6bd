"""What a render was made from. While none of it has changed, neither has the page. Pure.

The list travels as the rendered page's ETag, so it is stored, sent, audited and distrusted as any ETag is.
"""

import base64
import json
import re
import zlib
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, TypeGuard

from xxhash import xxh3_64_hexdigest

from recrawl.fetch.messages import Response
from recrawl.fetch.validators import Validators

LONGEST_ETAG = 32 * 1024
_START = "rendered:"
_TIMESTAMP = re.compile(r"(?<![0-9])(?<![?&]_=)([0-9]{10})(?:[0-9]{3})?(?![0-9])")
_NOW_SECONDS = 3600
# Headers from which a script learns how many records or pages there are.
_PAGING = re.compile(r"(?i)link|content-range|.*(?:total|pagination|next-|has-more|page-count).*")


class Ask(NamedTuple):
    """A request, as a page makes it."""

    kind: str
    """As Chromium names it: document, script, stylesheet, fetch, xhr and so on."""
    url: str
    method: str = "GET"
    headers: tuple[tuple[str, str], ...] = ()
    body: str | None = None
    """Its bytes, as Latin-1."""

    @property
    def is_asset(self) -> bool:
        return self.kind in ("script", "stylesheet")

    @property
    def is_data(self) -> bool:
        return self.kind in ("fetch", "xhr")


class Ingredient(NamedTuple):
    ask: Ask
    digest: str
    validators: Validators

    @classmethod
    def of(cls, ask: Ask, answer: Response) -> "Ingredient":
        if answer.status >= 300:  # An error page often holds the time, and means no more than its status.
            return cls(ask, str(answer.status), Validators())
        paging = sorted(pair for pair in answer.headers.items() if ask.is_data and _PAGING.fullmatch(pair[0]))
        digest = xxh3_64_hexdigest(f"{answer.url}{paging or ''}".encode() + answer.body)
        # Validators speak only for the body.
        return cls(ask, digest, Validators() if paging else answer.validators)

    @property
    def was_served(self) -> bool:
        return len(self.digest) > 3

    def after(self, answer: Response) -> "Ingredient | None":
        """As it stands after a conditional request; None if it has changed."""
        if answer.status == 304:
            return self._replace(validators=answer.validators)
        now = Ingredient.of(self.ask, answer)
        return now if now.digest == self.digest else None


def pack(settings: str, ingredients: Sequence[Ingredient]) -> str | None:
    """The page comes first. None if there are too many to keep.

    The first line is what the server claims: where it stands still and the records change, it has lied.
    """
    claims = sorted(
        f"{ask.url.partition('?')[0]} {validators if any(validators) else digest}"
        for ask, digest, validators in ingredients
    )
    claim = xxh3_64_hexdigest(ascii([settings, claims]).encode())
    packed = base64.b64encode(zlib.compress(json.dumps([settings, ingredients]).encode())).decode()
    return f"{_START}{claim}\n{packed}" if len(packed) <= LONGEST_ETAG else None


def is_packed(etag: str | None) -> TypeGuard[str]:
    return bool(etag and etag.startswith(_START))


def unpack(settings: str, etag: str | None) -> list[Ingredient]:
    """Empty if the page was not rendered, or under other settings."""
    if not is_packed(etag):
        return []
    made_under, items = json.loads(zlib.decompress(base64.b64decode(etag.partition("\n")[2])))
    return [
        Ingredient(Ask(kind, url, method, tuple(map(tuple, headers)), body), digest, Validators(*validators))
        for (kind, url, method, headers, body), digest, validators in items
        if made_under == settings
    ]


def follows_the_clock(asks: Iterable[Ask], given: Sequence[bytes], now: datetime) -> bool:
    """Whether the page put the date or the time into a data request. Tomorrow it will make another.

    One that it found in `given`, the answers that it got, is data. jQuery's `_=` only defeats caches.
    """
    days = [f"{now.astimezone(UTC) + timedelta(days=shift):%Y-%m-%d}" for shift in (-1, 0, 1)]
    for text in (f"{ask.url} {ask.body}" for ask in asks if ask.is_data):
        times = [time for time in _TIMESTAMP.findall(text) if abs(int(time) - now.timestamp()) < _NOW_SECONDS]
        for moment in (*times, *(day for day in days if day in text)):
            if not any(moment.encode() in body for body in given):
                return True
    return False

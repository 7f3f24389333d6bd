"""What callers hand to a fetcher, and what they get back."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Literal, Protocol

from recrawl.fetch.cookies import Jar
from recrawl.fetch.validators import Validators

EXCERPT_LENGTH = 300

Verdict = Literal["retry", "accept"] | None


@dataclass(frozen=True, slots=True)
class Request:
    url: str
    method: str = "GET"
    params: Mapping[str, Any] | None = None
    headers: Mapping[str, Any] | None = None
    json: Any = None
    data: str | bytes | Mapping[str, Any] | None = None
    validators: Validators | None = None
    cache: Literal["off", "use", "refresh"] = "off"
    max_body: int | None = None
    follow: Callable[[str], bool] | None = None
    """Vetoes a redirect to the URL, which then raises OutOfScope."""
    judge: Callable[["Response"], Verdict] | None = None
    """Overrules the default decision to retry."""
    cookies: Jar | None = None
    """Used where the client keeps none of its own."""
    last_etag: str | None = None
    """That of the answer which is stored, even where it is not to be sent."""


@dataclass(slots=True)
class Response:
    status: int
    url: str
    headers: Mapping[str, str]
    """Names match in any letter case."""
    body: bytes = field(repr=False)
    """Of a stream, only the start: `reader` gives all of it."""
    requested_at: float
    """time.monotonic() at the start of the request that produced this body."""
    validators: Validators = field(default_factory=Validators)
    """Those that can be trusted. After a 304, those to send next time."""
    offered: Validators = field(default_factory=Validators)
    redirected: bool = False
    moved: bool = False
    """Redirected, and every hop was permanent."""
    from_cache: bool = False
    attempts: int = 0
    hide: Callable[[str], str] = field(default=str, repr=False)
    stream: BinaryIO | None = field(default=None, repr=False)

    @property
    def content_type(self) -> str:
        """The whole header, with its charset."""
        return self.headers.get("Content-Type", "")

    @property
    def reader(self) -> BinaryIO:
        if self.stream is None:
            self.stream = io.BytesIO(self.body)
        return self.stream

    def stated_status(self) -> str:
        """With the reason, where a server gives that in a `message` header, as the NVD does."""
        message = "".join(filter(str.isprintable, self.headers.get("message", "")))[:EXCERPT_LENGTH]
        return f"{self.status} ({message})" if message else str(self.status)

    def excerpt(self) -> str:
        """The start of the body on one printable line, for an error message."""
        text = " ".join(self.hide(self.body[:8192].decode(errors="replace")).split())
        shown = "".join(char if char.isprintable() else "?" for char in text[:EXCERPT_LENGTH])
        return shown + "..." * (len(text) > EXCERPT_LENGTH)


class Fetcher(Protocol):
    """Gets a page, by plain HTTP or in a browser. Safe to share between threads."""

    def send(self, request: Request) -> Response:
        """The page, or status 304 if `request.validators` still describe it. Raises FetchError."""

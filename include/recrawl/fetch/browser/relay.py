"""A page's requests, made by our client: so scope, robots.txt, pace and secrets hold for each."""

import re
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace

from recrawl.fetch.auth.confidential import names_a_secret
from recrawl.fetch.browser.ingredients import Ask, Ingredient
from recrawl.fetch.cookies import Jar
from recrawl.fetch.errors import Disallowed, OutOfScope, Refused
from recrawl.fetch.messages import Fetcher, Request, Response
from recrawl.fetch.validators import Validators

FORBIDDEN = 999
"""The status of a request that robots.txt kept us from making."""
MOST_REQUESTS = 1000
MOST_BYTES = 256 * 1024 * 1024
SHARED_BYTES = 64 * 1024 * 1024
_MAX_AGE = re.compile(r"(?i)\bmax-age=([0-9]{1,9})")


class SharedAnswers:
    """What many pages ask for is requested once: scripts and styles, and data within its `max-age`."""

    def __init__(self) -> None:
        self._answers: OrderedDict[str, tuple[Response, float]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()
        self._asking = [threading.Lock() for _ in range(256)]

    def answer(self, ask: Ask, sent: Validators | None, send: Callable[[], Response]) -> Response:
        if ask.method != "GET" or ask.kind == "document":
            return send()
        # Data may depend on the page's own headers. Each page has another Referer, which a `Vary` would name.
        headers = () if ask.is_asset else [pair for pair in ask.headers if pair[0] != "referer"]
        whole, conditional = f"{ask.url} {headers}", f"{ask.url} {headers} {sent}"
        with self._asking[hash(whole) % len(self._asking)]:
            if known := self._get(whole) or self._get(conditional):
                return known
            answer = send()
            if life := _life(ask, answer):
                self._put(conditional if answer.status == 304 else whole, answer, time.monotonic() + life)
            return answer

    def _get(self, key: str) -> Response | None:
        with self._lock:
            answer, until = self._answers.get(key, (None, 0.0))
            if time.monotonic() > until:
                return None
            self._answers.move_to_end(key)
            return answer

    def _put(self, key: str, answer: Response, until: float) -> None:
        with self._lock:
            if old := self._answers.pop(key, None):
                self._bytes -= _weight(old[0])
            self._answers[key] = answer, until
            self._bytes += _weight(answer)
            while self._bytes > SHARED_BYTES:
                self._bytes -= _weight(self._answers.popitem(last=False)[1][0])


def _weight(answer: Response) -> int:
    return len(answer.body) + 4096


def _life(ask: Ask, answer: Response) -> float:
    control = answer.headers.get("Cache-Control", "").lower()
    if "no-store" in control or re.search(r"(?i)referer|\*", answer.headers.get("Vary", "")):
        return 0
    if ask.is_asset:
        return 3600
    max_age = None if "no-cache" in control or answer.status > 304 else _MAX_AGE.search(control)
    return min(int(max_age[1]), 3600) if max_age else 0


class Relay:
    """For one page. Safe to share between threads."""

    def __init__(self, client: Fetcher, shared: SharedAnswers, page: Request) -> None:
        self._client, self._shared, self._page = client, shared, page
        self._requests = self._bytes = 0
        self._ready: dict[Ask, Response] = {}
        self.jar = Jar()
        self._answers: dict[Ask, Response] = {}
        self.blocked: dict[str, None] = {}
        """Why requests were not made."""
        self.out_of_scope: list[str] = []

    @property
    def answers(self) -> dict[Ask, Response]:
        """Those that the browser was given, the page's own first. A copy, as late ones may still arrive."""
        return self._answers.copy()

    def begin(self, plain: Response) -> None:
        self._answers[Ask("document", plain.url)] = plain

    def page(self, validators: Validators | None) -> Response:
        return self._client.send(replace(self._page, validators=validators, cookies=self.jar))

    def recheck(self, ingredient: Ingredient) -> Ingredient | None:
        """None if it has changed, or if we cannot tell."""
        ask = ingredient.ask
        try:
            answer = self._send(ask, ingredient.validators)
        except OutOfScope:
            return None
        if answer.status != 304:
            self._ready[ask] = answer  # A render that follows need not ask again.
        return ingredient.after(answer)

    def serve(self, ask: Ask) -> Response | None:
        """None for a request that may not be made. Raises FetchError, which costs the page."""
        self._requests += 1
        if self._requests > MOST_REQUESTS or self._bytes > MOST_BYTES:
            raise Refused(f"its scripts ask for over {MOST_REQUESTS:,} answers or {MOST_BYTES >> 20} MB")
        try:
            answer = self._ready.pop(ask, None) or self._send(ask, None)
        except OutOfScope as error:
            self.blocked[str(error).rpartition(": ")[2]] = None
            self.out_of_scope.append(ask.url)
            return None
        self._answers[ask] = answer
        self._bytes += len(answer.body)
        if answer.status == FORBIDDEN:
            self.blocked[answer.body.decode()] = None
            return None
        return answer

    def ingredients(self) -> list[Ingredient]:
        """Without headers that may be secrets, unless the site's own code spells them out for anyone."""
        public = [answer.body for ask, answer in self.answers.items() if ask.kind in ("document", "script")]

        def may_keep(name: str, value: str) -> bool:
            return not names_a_secret(name) or any(value.rpartition(" ")[2].encode() in b for b in public)

        return [
            Ingredient.of(ask._replace(headers=tuple(h for h in ask.headers if may_keep(*h))), answer)
            for ask, answer in self.answers.items()
        ]

    def _send(self, ask: Ask, validators: Validators | None) -> Response:
        follow = self._page.follow
        if follow and not follow(ask.url):
            raise OutOfScope(f"{ask.url.partition('?')[0]} is outside `site.hosts`, or `exclude` matches it")
        body = None if ask.body is None else ask.body.encode("latin-1")
        request = Request(
            ask.url,
            ask.method,
            headers=dict(ask.headers),
            data=body,
            validators=validators,
            follow=follow,
            cookies=self.jar,
        )
        try:
            return self._shared.answer(ask, validators, lambda: self._client.send(request))
        except Disallowed as error:
            return Response(FORBIDDEN, ask.url, {}, str(error).encode(), time.monotonic())

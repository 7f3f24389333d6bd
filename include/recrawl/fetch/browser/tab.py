"""One tab: it shows a page, hands its requests to a relay, and knows when the page has settled."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Collection
from concurrent.futures import Executor
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from recrawl.fetch.browser.ingredients import Ask
from recrawl.fetch.browser.relay import Relay
from recrawl.fetch.messages import Response
from recrawl.fetch.urls import split

if TYPE_CHECKING:
    from playwright.async_api import Browser, CDPSession, Page, Request, Route

_RELAYED = frozenset({"document", "script", "stylesheet", "fetch", "xhr"})
_NOT_PASSED_ON = ("accept-", "content-length", "host", "if-", "range", "sec-", "upgrade-", "user-agent")
_NOT_PASSED_BACK = ("content-encoding", "content-length", "content-disposition", "transfer-encoding")
_DOCUMENT_GONE = re.compile(r"navigated|[Ee]xecution context|context with specified id")
# Any image that is asked for. A refusal would make pages swap in their placeholders.
_PIXEL = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\0\0\0!\xf9\4\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"
_IDLE_ROUNDS = 3
"""A page that keeps asking the same paths, and grows no more, is polling."""
_LAG = 10.0
"""How long the browser may take to act on an answer, or to hand over a request that it has announced."""


class Tab:
    def __init__(
        self, page: Page, devtools: CDPSession, threads: Executor, own_headers: Collection[str]
    ) -> None:
        self.page, self._devtools, self._threads = page, devtools, threads
        self._not_passed_on = (*_NOT_PASSED_ON, *own_headers)
        self._relay: Relay | None = None
        self._first: Response | None = None
        self._paths: set[str] = set()
        self._announced: set[str] = set()
        self._requests = 0
        self._polls_at: tuple[int, int] | None = None
        """The most elements and paths of a page that was last found polling."""
        self.pages_shown = 0
        self._serving: dict[Ask, asyncio.Future[Response | None]] = {}
        self.has_crashed = False
        self.in_flight = 0
        self.failure: BaseException | None = None
        self.landed: Response | None = None
        """The last document, where a script has led on to another."""

    @classmethod
    async def open(
        cls, browser: Browser, threads: Executor, user_agent: str, own_headers: Collection[str]
    ) -> Tab:
        context = await browser.new_context(
            service_workers="block", accept_downloads=False, user_agent=user_agent
        )
        context.set_default_timeout(0)  # Ours stops while a request waits for its turn.
        await context.add_init_script(files(__package__).joinpath("watch.js").read_text(encoding="utf-8"))
        page = await context.new_page()
        devtools = await context.new_cdp_session(page)
        tab = cls(page, devtools, threads, own_headers)
        await context.route("**/*", tab._route)
        context.on("page", lambda popup: popup.close())
        page.on("crash", lambda _: setattr(tab, "has_crashed", True))
        page.on("websocket", lambda _: tab._block("WebSockets are not opened"))
        # The page announces a request before it answers our next question, and well before `_route` has it.
        devtools.on("Network.requestWillBeSent", tab._announce)
        for event in ("responseReceived", "loadingFinished", "loadingFailed"):
            devtools.on(f"Network.{event}", tab._withdraw)
        await devtools.send("Network.enable", {"maxTotalBufferSize": 0})
        return tab

    async def show(self, first: Response, relay: Relay) -> None:
        self._relay, self._first, self.landed, self.failure = relay, first, None, None
        self._paths, self._announced, self._serving, self._polls_at = set(), set(), {}, None
        self.pages_shown += 1
        relay.begin(first)
        readable = [
            {
                "name": cookie.name,
                "value": cookie.value or "",
                "domain": cookie.domain.removesuffix(".local"),
                "path": cookie.path,
            }
            for cookie in relay.jar
            if not (cookie.has_nonstandard_attr("HttpOnly") or cookie.has_nonstandard_attr("httponly"))
        ]
        if readable:
            await self._devtools.send("Network.setCookies", {"cookies": readable})
        await self.page.goto(first.url, wait_until="commit")

    async def clear(self) -> None:
        """What one page has stored must not show in the next, nor spare it a request."""
        assert self._relay
        relay, self._relay = self._relay, None
        # The page leaves by itself: after a `goto`, the blank page and the next would each start a process.
        async with self.page.expect_navigation(url="about:blank", wait_until="commit"):
            await self._devtools.send("Runtime.evaluate", {"expression": "location.replace('about:blank')"})
        documents = (split(answer.url) for ask, answer in relay.answers.items() if ask.kind == "document")
        for origin in {str(url.origin) for url in documents if url}:
            await self._devtools.send("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "all"})

    async def settle(self) -> int:
        """Wait until no request, timer or change is left. Returns the number of elements."""
        self._polls_at = None
        return await self._settle()

    async def html(self) -> str:
        """Once the page has settled, and has made no request since."""
        while True:
            await self._settle()
            requests = self._requests
            html = str(await self.page.evaluate("recrawlHtml()"))
            if requests == self._requests or self._polls_at:
                return html

    async def _settle(self) -> int:
        # Each round of a polling page takes seconds, so one that nothing was done to need not prove it again.
        most_elements, paths = self._polls_at or (0, 0)
        idle_rounds = _IDLE_ROUNDS if self._polls_at else 0
        while True:
            await self._answered()
            requests = self._requests
            elements = await self._still()
            if self.failure:
                raise self.failure
            if elements is None:
                continue
            has_progressed = elements > most_elements or len(self._paths) > paths
            idle_rounds = 0 if has_progressed else idle_rounds + 1
            most_elements, paths = max(most_elements, elements), len(self._paths)
            self._polls_at = (most_elements, paths) if idle_rounds > _IDLE_ROUNDS else None
            if self._polls_at or (requests == self._requests and not self.in_flight):
                return elements

    async def _answered(self) -> None:
        """However long the host's pace makes it."""
        loop = asyncio.get_running_loop()
        give_up_at = loop.time() + _LAG
        while self.in_flight or (self._announced and loop.time() < give_up_at):
            if self.in_flight:
                give_up_at = loop.time() + _LAG
            await asyncio.sleep(0.005)
        self._announced.clear()

    async def _still(self) -> int | None:
        """None if the document went away meanwhile."""
        from playwright.async_api import Error

        try:
            answer = await self._devtools.send(
                "Runtime.evaluate", {"expression": "recrawlStill()", "awaitPromise": True}
            )
        except Error as error:
            if not _DOCUMENT_GONE.search(error.message):
                raise
            return None
        return None if "exceptionDetails" in answer else int(answer["result"]["value"])

    def _announce(self, event: dict[str, Any]) -> None:
        # A worker's script has no loader, and its end is told to the worker alone.
        is_ours = event["loaderId"] and event["request"]["url"].startswith("http")
        if is_ours and event.get("type", "").lower() in _RELAYED:
            self._announced.add(event["requestId"])
            self._requests += 1

    def _withdraw(self, event: dict[str, Any]) -> None:
        has_only_headers = "response" in event
        if has_only_headers and event["type"] == "Document":
            self._announced.clear()  # What the last document asked for has no end.
        # The body of a fetch may never be read; `watch.js` knows when it is.
        if not has_only_headers or event["type"] == "Fetch":
            self._announced.discard(event["requestId"])

    def _block(self, why: str) -> None:
        if self._relay:
            self._relay.blocked[why] = None

    async def _route(self, route: Route, request: Request) -> None:
        from playwright.async_api import Error

        self.in_flight += 1
        try:
            with contextlib.suppress(Error):  # The page has gone.
                if answer := await self._answer(request):
                    headers = {
                        name: value
                        for name, value in answer.headers.items()
                        if name.lower() not in _NOT_PASSED_BACK
                    }
                    await route.fulfill(status=answer.status, headers=headers, body=answer.body)
                elif request.resource_type == "image":
                    await route.fulfill(content_type="image/gif", body=_PIXEL)
                else:
                    await route.abort("aborted")  # Unlike other errors, it leaves the page that is shown.
        finally:
            self.in_flight -= 1

    async def _answer(self, request: Request) -> Response | None:
        relay, kind = self._relay, request.resource_type
        if (
            relay is None
            or self.failure
            or kind not in _RELAYED
            or request.method not in ("GET", "HEAD", "POST")
        ):
            return None
        if kind == "document":
            if request.frame is not self.page.main_frame:
                return None
            if first := self._first:
                self._first = None
                return first
        self._requests += 1
        self._paths.add(request.url.partition("?")[0])
        ask = self._ask(request, relay)
        # A page that polls faster than the host's pace would pile requests up.
        if ask not in self._serving or self._serving[ask].done():
            self._serving[ask] = asyncio.get_running_loop().run_in_executor(self._threads, relay.serve, ask)
        try:
            answer = await asyncio.shield(self._serving[ask])
        except Exception as error:
            if relay is self._relay:
                self.failure = self.failure or error
            return None
        if kind == "document" and answer:
            self.landed = answer
        return answer

    def _ask(self, request: Request, relay: Relay) -> Ask:
        headers = {
            name: value for name, value in request.headers.items() if not name.startswith(self._not_passed_on)
        }
        # The client adds the server's cookies, and the page those that its scripts have set.
        known = {cookie.name for cookie in relay.jar}
        pairs = headers.pop("cookie", "").split("; ")
        if own := [pair for pair in pairs if pair and pair.partition("=")[0] not in known]:
            headers["cookie"] = "; ".join(own)
        body = request.post_data_buffer
        return Ask(
            request.resource_type,
            request.url,
            request.method,
            tuple(sorted(headers.items())),
            body.decode("latin-1") if body else None,
        )

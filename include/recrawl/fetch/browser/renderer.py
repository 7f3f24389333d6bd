"""The fetcher for `site.render`: a browser only where a page needs one, and only if it has changed."""

from __future__ import annotations

import logging
import re
import threading
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple, Protocol

from urllib3 import HTTPHeaderDict

from recrawl import __version__
from recrawl.fetch.browser import ingredients, lapses, reading
from recrawl.fetch.browser.chromium import Chromium, Clock
from recrawl.fetch.browser.ingredients import Ask, Ingredient
from recrawl.fetch.browser.relay import Relay, SharedAnswers
from recrawl.fetch.errors import NotRendered
from recrawl.fetch.messages import Fetcher, Request, Response
from recrawl.fetch.validators import Validators
from recrawl.source import Source

if TYPE_CHECKING:
    from recrawl.fetch.browser.tab import Tab

log = logging.getLogger(__name__)

_HTML = "text/html; charset=utf-8"


class Expectation(Protocol):
    """What the source wants of a page."""

    def needs_browser(self, plain: Response) -> bool: ...

    def is_met(self, page: Response) -> bool:
        """Whether there is nothing more to wait for."""

    def is_empty(self, page: Response) -> bool:
        """Whether it should have records, and has none."""

    def is_a_notice(self, page: Response, data: list[bytes]) -> bool:
        """Whether it lacks half of its fields, and has the others from none of `data`: "Not found"."""

    def must_show_selector(self, page: Response) -> bool:
        """Whether it lacks `wait_for`, and is of no use without it."""


class Rendering(NamedTuple):
    page: Response
    answers: dict[Ask, Response]
    """Each request that it took, the plain page first."""


class Renderer:
    def __init__(self, source: Source, client: Fetcher, expectation: Expectation) -> None:
        assert source.site
        self._source, self._site, self._client, self._expectation = source, source.site, client, expectation
        self._settings = self._site.model_dump_json(
            include={"render", "wait_for", "more", "hosts", "exclude"}
        )
        self._shared = SharedAnswers()
        self._chromium: Chromium | None = None
        self._lock = threading.Lock()
        self._has_warned = False

    def close(self) -> None:
        if self._chromium:
            self._chromium.close()

    def send(self, request: Request) -> Response:
        relay = Relay(self._client, self._shared, request)
        sent = request.validators and request.validators.etag
        known = ingredients.unpack(self._settings, sent or request.last_etag)
        plain = self._recheck(relay, known) if ingredients.is_packed(sent) else relay.page(request.validators)
        if plain.status not in (200, 203) or not self._expectation.needs_browser(plain):
            return plain
        try:
            page = self._render(plain, relay)
            if page.status < 400 and (why := lapses.since(known, relay.answers, relay.out_of_scope)):
                raise NotRendered(why)
            return page
        except NotRendered as error:
            error.args, error.attempts = (f"{plain.url}: {error}",), plain.attempts
            raise

    def explore(self, request: Request) -> Rendering:
        """Renders the page whatever it holds, and gives the answers that it was made from too."""
        relay = Relay(self._client, self._shared, request)
        return Rendering(self._render(relay.page(None), relay), relay.answers)

    def _recheck(self, relay: Relay, known: list[Ingredient]) -> Response:
        """A 304 if no ingredient has changed, and else the plain page."""
        if not known:
            return relay.page(None)
        plain = relay.page(known[0].validators)
        # An app's shell has one ETag at every address, so a redirect that ends elsewhere gets a 304 too.
        current = [page] if plain.url == known[0].ask.url and (page := known[0].after(plain)) else []
        while 0 < len(current) < len(known):
            current = [*current, same] if (same := relay.recheck(known[len(current)])) else []
        if current:
            validators = Validators(ingredients.pack(self._settings, current))
            return replace(
                plain, status=304, body=b"", validators=validators, offered=validators, from_cache=False
            )
        if plain.status != 304:
            return plain
        whole = relay.page(None)
        return replace(whole, attempts=whole.attempts + plain.attempts)

    def _render(self, plain: Response, relay: Relay) -> Response:
        page = self._browser().run(
            lambda tab, clock: self._read(tab, clock, plain, relay), self._source.http.timeout.total_seconds()
        )
        if len(page.body) > self._source.max_body:
            raise NotRendered(f"it grows past {self._source.max_body:,} bytes; http.max_body sets the limit")
        if not self._expectation.is_met(page) and (status := self._judge_lack(page, plain, relay)):
            return replace(plain, status=status)
        if not self._has_warned and (why := lapses.forbidden(relay.answers)):
            self._has_warned = True
            log.warning("%s may show outdated values: %s", page.url, why)
        given = [answer.body for answer in relay.answers.values()]
        if not ingredients.follows_the_clock(relay.answers, given, datetime.now(UTC)):
            page.validators = page.offered = Validators(ingredients.pack(self._settings, relay.ingredients()))
        return page

    def _judge_lack(self, page: Response, plain: Response, relay: Relay) -> int | None:
        """Of a page that lacks something: its status if it is gone, or None if it is to be taken as it is."""
        answers = relay.answers
        refused = [
            f"{each.url} answered {each.status}" for each in answers.values() if 400 <= each.status < 600
        ]
        causes = "".join(f"; {cause}" for cause in [*refused, *relay.blocked.copy()][:5])
        lacks_selector, is_empty = (
            self._expectation.must_show_selector(page),
            self._expectation.is_empty(page),
        )
        if status := _gone_status(plain.url, answers):
            data = [each.body for ask, each in answers.items() if ask.is_data and each.status < 400]
            if lacks_selector or is_empty or self._expectation.is_a_notice(page, [plain.body, *data]):
                return status
        if lacks_selector:
            raise NotRendered(f"`wait_for: {self._site.wait_for}` never appeared{causes}")
        # A list may have run empty, and many a page has a tracker on another host.
        is_denied = any(answer.status >= 400 for answer in answers.values())
        if is_empty and (is_denied or (causes and not self._site.records)):
            raise NotRendered(f"it shows no record{causes}")
        if causes and not self._has_warned:
            self._has_warned = True
            log.warning("%s lacks fields or links, and not all its requests were served%s", page.url, causes)
        return None

    async def _read(self, tab: Tab, clock: Clock, plain: Response, relay: Relay) -> Response:
        def page_of(html: str) -> Response:
            headers = HTTPHeaderDict(plain.headers)
            headers["Content-Type"] = _HTML
            page = replace(plain, headers=headers, body=html.encode(errors="replace"), from_cache=False)
            page.validators = page.offered = Validators()
            if tab.landed and tab.landed.url != plain.url:
                page.url, page.status, page.redirected, page.moved = (
                    tab.landed.url,
                    tab.landed.status,
                    True,
                    False,
                )
            return page

        def is_whole(html: str) -> bool:
            return self._expectation.is_met(page_of(html))

        def has_selector(html: str) -> bool:
            return not self._expectation.must_show_selector(page_of(html))

        await tab.show(plain, relay)
        html = await reading.wait_until(tab, is_whole, min(reading.GRACE, clock.seconds / 4))
        if self._site.wait_for and not _gone_status(plain.url, relay.answers) and not has_selector(html):
            clock.restart()
            html = await reading.wait_until(tab, has_selector, clock.seconds * 0.8)
        selectors = {field.css: None for field in self._source.fields.values() if field.css}
        # Scrolling through a list would load more of it than was asked for.
        if not self._site.records and await reading.reveal(tab, selectors):
            await tab.settle()
            html = await tab.html()
        if more := self._site.more:
            earlier = relay.answers
            await reading.load_more(tab, more, clock.restart)
            html = await tab.html()
            if why := lapses.in_batches(earlier, relay.answers):
                raise NotRendered(why)
            if records := self._site.record_selector:
                await reading.check_other_ways(tab, more, records)
        return page_of(html)

    def _browser(self) -> Chromium:
        http = self._source.http
        with self._lock:
            self._chromium = self._chromium or Chromium(
                http.user_agent or f"recrawl/{__version__}", [name.lower() for name in http.headers]
            )
            return self._chromium


def _gone_status(url: str, answers: dict[Ask, Response]) -> int | None:
    """An app serves its shell for any address. Its data requests that name the page tell if there is one."""
    name = url.partition("?")[0].rstrip("/").partition("://")[2].partition("/")[2].rpartition("/")[2]
    statuses = {
        answer.status
        for ask, answer in answers.items()
        if name and ask.is_data and name in re.split(r"[/?=&]|\.json", ask.url)[3:]
    }
    return max(statuses) if statuses and statuses <= {404, 410} else None

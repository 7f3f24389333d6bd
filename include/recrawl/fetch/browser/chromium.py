"""A Chromium that threads share. It starts when first needed, and again after a crash."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from recrawl.fetch.browser.launch import launch, require_playwright
from recrawl.fetch.browser.tab import Tab
from recrawl.fetch.errors import Cancelled, NotRendered

if TYPE_CHECKING:
    from playwright.async_api import Browser, Playwright

MOST_TABS = 8
PAGES_PER_TAB = 100
"""Then it is replaced, which returns whatever its pages have leaked."""
_TICK = 0.05
_LONGEST_OPEN, _LONGEST_CLOSE = 60.0, 10.0

Result = TypeVar("Result")


class Clock:
    """The time that a page has left. It stands still while a request waits for the host."""

    def __init__(self, seconds: float) -> None:
        self.seconds = self.left = seconds

    def restart(self) -> None:
        self.left = self.seconds


class Chromium:
    def __init__(self, user_agent: str, own_headers: Collection[str]) -> None:
        require_playwright()
        self._user_agent, self._own_headers = user_agent, own_headers
        self._threads = ThreadPoolExecutor(6 * MOST_TABS, "recrawl-relay")
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="recrawl-browser", daemon=True)
        self._thread.start()
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._idle: list[Tab] = []
        self._seats = asyncio.Semaphore(MOST_TABS)
        self._starting, self._alone = asyncio.Lock(), asyncio.Lock()
        self._jobs: set[asyncio.Task[object]] = set()

    def run(self, job: Callable[[Tab, Clock], Awaitable[Result]], seconds: float) -> Result:
        """Raises NotRendered if the page hangs or crashes."""
        try:
            return asyncio.run_coroutine_threadsafe(self._run(job, seconds), self._loop).result()
        except CancelledError:
            raise Cancelled("the run was stopped") from None

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _run(self, job: Callable[[Tab, Clock], Awaitable[Result]], seconds: float) -> Result:
        from playwright.async_api import Error

        if task := asyncio.current_task():
            self._jobs.add(task)
            task.add_done_callback(self._jobs.discard)
        async with self._seats:
            with contextlib.suppress(Error):
                return await self._attempt(job, seconds)
        # The crash may have been another page's doing, so this one gets the browser to itself.
        async with self._alone, contextlib.AsyncExitStack() as seats:
            for _ in range(MOST_TABS):
                await seats.enter_async_context(self._seats)
            try:
                return await self._attempt(job, seconds)
            except Error as error:
                raise NotRendered(f"the browser failed on it: {error.message.splitlines()[0]}") from None

    async def _attempt(self, job: Callable[[Tab, Clock], Awaitable[Result]], seconds: float) -> Result:
        tab, is_sound = await self._tab(), False
        try:
            result = await _in_time(job(tab, clock := Clock(seconds)), tab, clock)
            is_sound = tab.pages_shown < PAGES_PER_TAB and await _succeeds(tab.clear())
            return result
        finally:
            if is_sound:
                self._idle.append(tab)
            elif not await _succeeds(tab.page.context.close()) and (browser := tab.page.context.browser):
                await _succeeds(browser.close())

    async def _tab(self) -> Tab:
        from playwright.async_api import Error, async_playwright

        async with self._starting:
            self._playwright = self._playwright or await async_playwright().start()
            if not (self._browser and self._browser.is_connected()):
                self._idle.clear()
                self._browser = await launch(self._playwright)
        if self._idle:
            return self._idle.pop()
        opening = Tab.open(self._browser, self._threads, self._user_agent, self._own_headers)
        try:  # Playwright sets no limit on this, and the browser may die meanwhile.
            return await asyncio.wait_for(opening, _LONGEST_OPEN)
        except TimeoutError:
            raise Error("no tab could be opened") from None

    async def _close(self) -> None:
        for job in self._jobs:
            job.cancel()
        await asyncio.gather(*self._jobs, return_exceptions=True)
        if self._browser:
            await _succeeds(self._browser.close())
        if self._playwright:
            await _succeeds(self._playwright.stop())
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)


async def _in_time(work: Awaitable[Result], tab: Tab, clock: Clock) -> Result:
    from playwright.async_api import Error

    task = asyncio.ensure_future(work)
    try:
        while not (await asyncio.wait([task], timeout=_TICK))[0]:
            clock.left -= 0 if tab.in_flight else _TICK
            if tab.failure:
                raise tab.failure
            if tab.has_crashed:
                raise Error("the page crashed")
            if clock.left < 0:
                raise NotRendered(f"its scripts did not finish within {clock.seconds:g}s (`http.timeout`)")
        return task.result()
    finally:
        task.cancel()


async def _succeeds(step: Awaitable[object]) -> bool:
    from playwright.async_api import Error

    try:
        await asyncio.wait_for(step, _LONGEST_CLOSE)
    except (Error, TimeoutError):
        return False
    return True

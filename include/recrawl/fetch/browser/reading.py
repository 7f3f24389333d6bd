"""What is done with a page once it shows: wait for its records, ask for more, and take its HTML."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from recrawl.fetch.errors import NotRendered

if TYPE_CHECKING:
    from recrawl.fetch.browser.tab import Tab
    from recrawl.source.sections.rendering import More

GRACE = 2.0
"""How long a page that has settled without its records is watched for them."""
_MOST_LOST = 0.3
_SCREENS_BELOW = 20  # the most that may stand between a list and the end of its page
_LINES = "() => [...new Set(document.body.innerText.split('\\n').filter(line => line.trim()))]"
_CLICK = """selector => {
    const isLive = each => each.checkVisibility() && !each.disabled && each.ariaDisabled != 'true';
    const control = [...document.querySelectorAll(selector)].find(isLive);
    control?.click();
    return Boolean(control);
}"""
# Marks the last button outside the records and outside forms that offers more.
_FIND_OTHER = """records => {
    const offers = /\\b(more|mehr|plus|meer|altri|mais)\\b|más|ещё|もっと|更多|더 ?보기/i;
    const control = [...document.querySelectorAll('button, [role=button]:not([href]), a[href="#"]')].findLast(
        each => each.checkVisibility() && !each.form && !each.closest(records)
            && each.innerText.length < 40 && offers.test(each.innerText)
    );
    control?.setAttribute('data-recrawl-more', '');
    return control?.innerText;
}"""
_REVEAL = """async selector => {
    const element = document.querySelector(selector), box = element?.getBoundingClientRect();
    if (!box || (box.top >= 0 && box.top < innerHeight)) return false;
    element.scrollIntoView({block: 'nearest', behavior: 'instant'});
    await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    return true;
}"""
_COUNT = "selector => document.querySelectorAll(selector).length"
# A step up first, as a page that is at its end already would see no scrolling. Panes scroll by themselves.
_SCROLL = """async screens => {
    const scrolls = pane => pane.scrollHeight > pane.clientHeight + 1
        && /auto|scroll/.test(getComputedStyle(pane).overflowY);
    const panes = [document.scrollingElement, ...[...document.body.querySelectorAll('*')].filter(scrolls)];
    const drawn = () => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    const jump = (pane, top) => pane.scrollTo({top, behavior: 'instant'});
    for (const pane of panes) {
        const start = Math.max(pane.scrollTop - screens * pane.clientHeight, 0);
        for (let top = start, end = pane.scrollHeight, steps = 0;
             top < end && steps < screens + 50; top += pane.clientHeight || end, steps++) {
            jump(pane, top);
            await drawn();
        }
        jump(pane, pane.scrollHeight);
    }
    dispatchEvent(new Event('scroll'));
    await drawn();
    return true;
}"""


async def wait_until(tab: Tab, is_whole: Callable[[str], bool], patience: float) -> str:
    """The HTML once it has settled and is whole, or as it is when patience has run out."""
    loop = asyncio.get_running_loop()
    html, judged = await tab.html(), None
    give_up_at = loop.time() + patience
    while not (html != judged and await asyncio.to_thread(is_whole, html)) and loop.time() < give_up_at:
        await asyncio.sleep(0.2)
        html, judged = await tab.html(), html
    return html


async def reveal(tab: Tab, selectors: Iterable[str]) -> bool:
    """A widget may show a placeholder until it comes into view. Returns whether any was out of view."""
    from playwright.async_api import Error

    has_scrolled = False
    for selector in selectors:
        with suppress(Error):  # Our parser knows some selectors that browsers do not.
            has_scrolled |= await tab.page.evaluate(_REVEAL, selector)
    return has_scrolled


async def load_more(tab: Tab, more: More, on_step: Callable[[], None]) -> None:
    """Until a step adds nothing. A list that is cut short would pass for one that has lost records."""
    lines = set(await tab.page.evaluate(_LINES))
    elements = await tab.settle()

    async def adds(script: str, argument: str | int) -> bool:
        nonlocal lines, elements
        on_step()
        if not await tab.page.evaluate(script, argument):
            return False
        before, had = lines, elements
        elements, lines = await tab.settle(), set(await tab.page.evaluate(_LINES))
        if len(before - lines) > max(2, _MOST_LOST * len(before)):
            raise NotRendered("`site.more` replaces what the page showed, where it should add to it")
        return elements > had or not lines <= before

    # What loads the next batch may lie above a tall footer, to which the browser keeps its view.
    ways: list[tuple[str, str | int]]
    ways = [(_CLICK, more.click)] if more.click else [(_SCROLL, 1), (_SCROLL, _SCREENS_BELOW)]
    # One step past the limit shows whether the list ended just there.
    for _ in range(more.limit + (not more.partial)):
        for way in ways:
            if await adds(*way):
                break
        else:
            return
    if not more.partial:
        raise NotRendered(
            f"it still grows after {more.limit} steps; raise `site.more.limit`, or set `partial`"
        )


async def check_other_ways(tab: Tab, more: More, records: str) -> None:
    """A list to which `more` adds nothing may go on by another button, or by scrolling."""
    had = await tab.page.evaluate(_COUNT, records)
    if not had or more.partial or (more.click and await tab.page.evaluate(_COUNT, more.click)):
        return
    ways: list[tuple[str, str, str | int]] = [("scrolling", _SCROLL, 1)] if more.click else []
    if label := await tab.page.evaluate(_FIND_OTHER, records):
        ways.append((f"the button {label!r}", _CLICK, "[data-recrawl-more]"))
    for name, script, argument in ways:
        await tab.page.evaluate(script, argument)
        await tab.settle()
        if await tab.page.evaluate(_COUNT, records) > had:
            raise NotRendered(f"`site.more` loads no further records, but {name} does")

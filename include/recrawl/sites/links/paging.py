"""Where a list goes on, and why a source would not read on there."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from recrawl.records.cut_lists import next_link_in
from recrawl.records.extract.page import href_of
from recrawl.records.extract.pagers import NUMBERED, OFFSET, is_called_next, is_called_previous
from recrawl.sites.scope import host_of

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

    from recrawl.records.extract.page import Page
    from recrawl.sites.scope import Scope

# These lead through a list whatever their link is called, unless they hold a date or an address.
_CURSOR = re.compile(
    r"(?i)[?&](?:((?:starting_)?after|(?:next_?)?cursor|page_?(?:from|token|info)|max_id)=(?![^&]*(?:/|%2F)|\d{4}-)"
    r"|(updated-max)=)[^&]+"
)
_LINKS = "a[href], link[rel~=next i][href]"
_ABSOLUTE_LINKS = 'a[href*="//"], [rel~=next i][href]'
_COUNTER = re.compile(r"[?&]([\w-]+)=(\d{1,6})(?=&|$)")
# What leads from one record or day to the next, and not through a list.
_NO_POSITION = re.compile(r"(?i).*(?:id|year|month|week|day|date)|[ymwd]")
_NO_CURSOR = re.compile(r"0|\d{4}-\d\d(?:-\d\d)?")
_BOUND = re.compile(r"(?i)last|after|before|until|older|max|min|next")
_FILLER = re.compile(r"(?:/index)?\.html?\b|[/?&]")
# Where a control that a script works, such as "Load more", has its URL.
_CONTROL_URLS = (
    "hx-get", "data-hx-get", "data-url", "data-href", "data-next", "data-next-url", "data-next-page",
    "data-next-page-url", "data-load-more-url",
)  # fmt: skip
_URL_BY_TAG = {"turbo-frame": "src", "option": "value"}
_GOES_TO = re.compile(r"""location(?:\.href)?\s*=\s*['"]([^'"]+)['"]\s*(?:;|$)""")
CONTROLS = ", ".join(
    [
        *(f"[{name}]" for name in _CONTROL_URLS),
        *(f"{tag}[{name}]" for tag, name in _URL_BY_TAG.items()),
        '[onclick*="location"]',
    ]
)
_ASKS_FOR_MORE = re.compile(r"(?i)data-next|(?:load|show)[\W_]?more|revealed|intersect")
REPEATS = "it shows the same records as the page before, as when a cache ignores the page number"
_MAY_BE_PAGING = re.compile(r"(?i)\?|(?:page|seite|pagina|index)[/_-]?\d")
LAST_NUMBER = re.compile(r"(?<!\d)(\d{1,6})(?:/|/index\.html?|\.html?)?$")


def next_page(page: Page, scope: Scope) -> str | None:
    """A link to this URL with the next page number; else one that is called next, or has a cursor."""
    own = scope.normalise(page.location) or page.location
    if not page.is_html:
        named = next_link_in(page.json()) if scope.reads_lists else None
        url = scope.normalise(named, own) if named else None
        return None if url == own else url
    base = page.tree.css_first("base[href]")
    base_url = (base and scope.normalise(href_of(base), own)) or own
    links = [(node, href_of(node)) for node in page.tree.css(_LINKS)]
    if linked := _next_among(links, is_called_next, own, base_url, scope):
        return linked
    controls = list(_controls(page))
    # The weaker signs count only outside the records, so those must be elements.
    of_a_list = links if scope.record_selector and scope.reads_lists else []
    return (
        _next_among(controls, _asks_for_more, own, base_url, scope)
        or _next_by_cursor([*links, *controls], own, base_url, scope)
        or _second_page(page, of_a_list, own, base_url, scope)
        or _next_by_any_query(page, of_a_list, own, base_url, scope)
        or _next_backwards(page, of_a_list, own, base_url, scope)
        or _next_elsewhere(page, own, base_url, scope)
    )


def _second_page(
    page: Page, links: Sequence[tuple[LexborNode, str]], own: str, base_url: str, scope: Scope
) -> str | None:
    """Where a pager has only numbers and arrows. A record's link or a filter may be called 2 as well."""
    called_two = [(node, written) for node, written in links if node.text(strip=True) in ("2", "»")]
    for url in _beside_the_records(page, called_two, base_url, scope):
        if (OFFSET.search(url) and risen_parameter(own, url)) or _only_adds_a_number(own, url):
            return url
    return None


def _next_by_any_query(
    page: Page, links: Sequence[tuple[LexborNode, str]], own: str, base_url: str, scope: Scope
) -> str | None:
    """A link that is called next and stays on the list's path, whatever its parameter is named."""
    path, _, own_query = own.partition("?")
    called_next = [(node, written) for node, written in links if "?" in written and is_called_next(node)]
    for url in _beside_the_records(page, called_next, base_url, scope):
        added = set(parse_qsl(url.partition("?")[2])).difference(parse_qsl(own_query))
        if url.partition("?")[0] == path and any(_may_be_a_position(*pair) for pair in added):
            return url
    return None


def _next_backwards(
    page: Page, links: Sequence[tuple[LexborNode, str]], own: str, base_url: str, scope: Scope
) -> str | None:
    """A list may open at its last page, as comments often do, with the numbered ones before it."""
    if NUMBERED.search(own):
        return None
    earlier = [
        (node, written)
        for node, written in links
        if NUMBERED.search(written.partition("#")[0]) and is_called_previous(node)
    ]
    urls = _beside_the_records(page, earlier, base_url, scope)
    return next(
        (url for url in urls if url.startswith(own) and _place(url)[1] and is_another_page(own, url)), None
    )


def _may_be_a_position(name: str, value: str) -> bool:
    """Not so `id=7` or `month=2`, which lead to one record or period, but `last_id=7` or `before=2026`."""
    return bool(_BOUND.match(name)) or not (_NO_POSITION.fullmatch(name) or _NO_CURSOR.fullmatch(value))


def _beside_the_records(
    page: Page, links: Sequence[tuple[LexborNode, str]], base_url: str, scope: Scope
) -> Iterator[str]:
    """The URLs of those links of a list's page that belong to no record."""
    if not (links and scope.record_selector):
        return
    theirs = {link.mem_id for record in page.tree.css(scope.record_selector) for link in record.css("a")}
    for node, written in links:
        if node.mem_id not in theirs and (
            url := scope.normalise(written.partition("#")[0].strip(), base_url)
        ):
            yield url


def _next_by_cursor(
    references: Sequence[tuple[LexborNode, str]], own: str, base_url: str, scope: Scope
) -> str | None:
    """From the end, since a pager names the previous page first. A link that keeps the cursor stays here."""
    here = _CURSOR.search(own)
    for _, written in reversed(references):
        url = (
            scope.normalise(written.partition("#")[0].strip(), base_url) if _CURSOR.search(written) else None
        )
        found = _CURSOR.search(url) if url and scope.skipped(url) != "out_of_scope" else None
        if found and (not here or (found.groups() == here.groups() and found[0][1:] != here[0][1:])):
            return url
    return None


def _next_elsewhere(page: Page, own: str, base_url: str, scope: Scope) -> str | None:
    """An app behind a proxy may link to its inner address. A web ring's "next" is no page of the list."""
    stem, number = _place(_path(own))
    for node in page.tree.css(_ABSOLUTE_LINKS):
        reference = href_of(node)
        url = scope.normalise(reference, base_url) if _MAY_BE_PAGING.search(reference) else None
        if url is None or scope.skipped(url) != "out_of_scope":
            continue
        says_so = "next" in (node.attributes.get("rel") or "").lower().split()
        goes_on = NUMBERED.search(url) or OFFSET.search(url) or risen_parameter(_path(own), _path(url))
        if (says_so and goes_on) or _place(_path(url)) == (stem, number + 1):
            return url
    return None


def _path(url: str) -> str:
    return url.partition(host_of(url))[2]


def _controls(page: Page) -> Iterator[tuple[LexborNode, str]]:
    for node in page.tree.css(CONTROLS):
        values = filter(None, map(node.attributes.get, (*_CONTROL_URLS, _URL_BY_TAG.get(node.tag or "", ""))))
        scripted = _GOES_TO.findall(node.attributes.get("onclick") or "")
        # Such attributes also hold a bare page number, or JSON.
        yield from ((node, value) for value in (*values, *scripted) if re.match(r"[\w.:-]*[/?]", value))


def _next_among(
    references: Iterable[tuple[LexborNode, str]],
    is_next: Callable[[LexborNode], bool],
    own: str,
    base_url: str,
    scope: Scope,
) -> str | None:
    (stem, number), called_next = _place(own), None
    for node, written in references:
        reference = written.partition("#")[0].strip()
        may_be = _MAY_BE_PAGING.search(reference) or (LAST_NUMBER.search(reference) and is_next(node))
        url = scope.normalise(reference, base_url) if may_be else None
        if url is None or url == own or scope.skipped(url) == "out_of_scope":
            continue
        if not (
            NUMBERED.search(url)
            or OFFSET.search(url)
            or risen_parameter(own, url)
            or _counts_on(own, url, scope)
        ):
            continue
        if _place(url) == (stem, number + 1):
            return url
        called_next = called_next or (url if is_next(node) else None)
    return called_next


def risen_parameter(own: str, url: str) -> re.Match[str] | None:
    """The number, by whatever name, in which alone `url` goes beyond `own`: `ofs=20` after `ofs=10`."""
    (path, _, query), (own_path, _, own_query) = url.partition("?"), own.partition("?")
    added = set(query.split("&")).difference(own_query.split("&"))
    if path != own_path or len(added) != 1:
        return None
    before = dict(_COUNTER.findall(own))
    for found in _COUNTER.finditer(url):
        if int(found[2]) > int(before.get(found[1], 0)) and not _NO_POSITION.fullmatch(found[1]):
            return found
    return None


def _counts_on(own: str, url: str, scope: Scope) -> bool:
    """By a bare number, as /shop/p/2/ after /shop/. Records have numbers too, so a third needs `follow`."""
    found, before = LAST_NUMBER.search(url), LAST_NUMBER.search(own)
    if not found or "?" in url:
        return False
    stem, number = url[: found.start()], int(found[1])
    if before and own[: before.start()] == stem:
        return number == int(before[1]) + 1 and scope.asks_for(url)
    is_below = _FILLER.sub("", stem).startswith(_FILLER.sub("", own))
    return (number == 2 and is_below) or (number == 1 and _only_adds_a_number(own, url))  # Some count from 0.


def _only_adds_a_number(own: str, url: str) -> bool:
    return bool(re.fullmatch(re.escape(_FILLER.sub("", own)) + "[-_]?p?[12]", _FILLER.sub("", url)))


def is_another_page(own: str, url: str) -> bool:
    """Not so `?page=1`, which a list of one page may call its next."""
    return _place(own) != _place(url)


def why_headless(url: str) -> str:
    """For a page that leads into a list, and shows records that are not read."""
    return f"{url} is the first page of a list, and gives no rows: `site.include` does not match it"


def why_unread(url: str, scope: Scope, *, is_reached: bool) -> str | None:
    """What in the source file keeps a list's next page from giving rows, unless that is plainly meant."""
    if scope.skipped(url):
        return "its host is not in `site.hosts`" if scope.misses(url) else None
    if scope.reads_lists and not scope.yields_records(url):
        return "`site.include` does not match it"
    if is_reached:
        return None
    if not scope.seeds:
        return "links are followed only with `site.seeds`"
    if not scope.wants_link(url):
        return "`site.follow` does not match it"
    return "a link that says nofollow, or that a script works, is followed only if `site.follow` matches it"


def _place(url: str) -> tuple[str, int]:
    """What the pages of one list have in common, and this one's number."""
    found = NUMBERED.search(url)
    rest = url[: found.start()] + url[found.end() :] if found else url
    return _FILLER.sub("", rest), int(found[1]) if found else 1


def _asks_for_more(control: LexborNode) -> bool:
    attributes = control.attributes
    names = (name for name in _CONTROL_URLS if name in attributes)
    hints = (*names, *map(attributes.get, ("id", "class", "hx-trigger", "data-hx-trigger")))
    is_hinted = _ASKS_FOR_MORE.search(" ".join(filter(None, hints)))
    return bool(is_hinted or _ASKS_FOR_MORE.match(control.text(strip=True))) or is_called_next(control)

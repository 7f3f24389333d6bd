"""Telling a redirect to a login from any other."""

import re
from urllib.parse import parse_qsl, urlsplit

from recrawl.records.extract.page import Page

_LOGIN_PATH = re.compile(r"[/_-](?:log[-_]?[io]n|sign[-_]?[io]n)(?:\.\w+)?/?$", re.IGNORECASE)
_PASSWORD = 'input[type="password" i]'
# Shops put a small login form on every page. Such a page has a menu too.
_BESIDE_THE_CONTENT = f":is(header, nav, aside, footer, dialog, [role=banner], #header) {_PASSWORD}"
_CONTENT = ":is(main, [role=main])"
_MOST_LINKS = 20


def has_another_name(url: str, landed: str) -> bool:
    """Not so `/en/a/` for `/a`."""
    return urlsplit(url).path.rstrip("/").rpartition("/")[2] not in urlsplit(landed).path.split("/")


def is_login(url: str, page: Page, *, has_moved: bool) -> bool:
    """Whether the page, to which `url` redirects, asks who we are."""
    asked, landed = urlsplit(url), urlsplit(page.url)
    if (
        not page.is_html
        or _LOGIN_PATH.search(asked.path)
        or asked.path.rstrip("/") == landed.path.rstrip("/")
    ):
        return False
    is_named_so = bool(_LOGIN_PATH.search(landed.path))
    if not page.tree.css_first(_PASSWORD):
        return is_named_so and not has_moved
    leads_back = any(value.partition("?")[0].endswith(asked.path) for _, value in parse_qsl(landed.query))
    is_all_there_is = _asks_in_its_content(page) and len(page.tree.css("a")) <= _MOST_LINKS
    return (
        is_named_so
        or leads_back
        or (is_all_there_is and (asked.path == "/" or has_another_name(url, page.url)))
    )


def _asks_in_its_content(page: Page) -> bool:
    """A page that marks its content says best where its password field is."""
    if page.tree.css_first(f"{_CONTENT} h1"):
        boxes = page.tree.css(f"{_CONTENT} {_BESIDE_THE_CONTENT}")
        return len(page.tree.css(f"{_CONTENT} {_PASSWORD}")) > len(boxes)
    return not page.tree.css_first(_BESIDE_THE_CONTENT)

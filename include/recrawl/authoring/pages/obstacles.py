"""Signs that a page is not what a visitor would see."""

import re
from collections.abc import Callable

from recrawl.authoring.pages.sampled import SampledPage

_MOUNTS = "#root, #app, #__next, #__nuxt, #___gatsby, app-root, [data-reactroot], [ng-app], main"
_HARDLY_ANY_TEXT = 200


def blocked_by(
    is_blocked: Callable[[SampledPage], bool], given: SampledPage | None, pages: list[SampledPage]
) -> SampledPage | None:
    """The page that was given, or else one of the sampled ones if half of them are alike."""
    blocked = list(filter(is_blocked, pages))
    return blocked[0] if blocked and (blocked[0] is given or 2 * len(blocked) >= len(pages)) else None


def needs_javascript(page: SampledPage) -> bool:
    view = page.view
    body = view.root.css_first("body")
    if page.kind or body is None or not view.root.css_first('script:not([type*="json" i])'):
        return False
    has_empty_mount = any(
        view.length(node) < 20 and not node.css_first("img, a[href]") for node in view.root.css(_MOUNTS)
    )
    asks = any(re.search("(?i)javascript", node.text()) for node in view.root.css("noscript"))
    is_bare = view.length(body) < _HARDLY_ANY_TEXT
    is_waiting = is_bare and re.search(r"(?i)\bloading\b", " ".join(n.text() for n in view.short_texts(30)))
    return bool(
        (view.length(body) < 20 and not body.css_first("a[href]"))
        or is_waiting
        or (is_bare and asks)
        or (has_empty_mount and view.length(body) < 1500)
    )


def needs_login(page: SampledPage) -> bool:
    """Many pages have a small login form in their header."""
    view = page.view
    fields = [node for node in view.root.css('input[type="password" i]') if not view.is_elsewhere(node)]
    return (
        bool(fields)
        and not page.kind
        and not page.listing
        and view.length(view.root.css_first("body") or view.root) < 3000
    )

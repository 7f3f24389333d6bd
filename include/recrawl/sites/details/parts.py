"""The parts of a page that anchors lead to."""

from collections.abc import Collection

from selectolax.lexbor import LexborNode

from recrawl.records.extract.page import Page


def outer_parts(page: Page, anchors: Collection[str]) -> list[Page]:
    """The page from the first of these anchors on, and from the last. Nothing unless it has two of them."""
    if not (anchors and page.is_html) or len(_targets(page, anchors)) < 2:
        return []
    return [_from_anchor(page, anchors, place) for place in (0, -1)]


def _targets(page: Page, anchors: Collection[str]) -> list[LexborNode]:
    named = page.tree.css("[id], a[name]")
    return [node for node in named if node.id in anchors or node.attributes.get("name") in anchors]


def _from_anchor(page: Page, anchors: Collection[str], place: int) -> Page:
    """The elements around it stay, since selectors may name them."""
    copy = Page(page.url, page.body, page.content_type)
    node = _targets(copy, anchors)[place]
    while node.parent and node.tag != "body":
        while (before := node.prev) is not None:
            before.decompose()
        node = node.parent
    return Page(page.url, (copy.tree.html or "").encode(), "text/html; charset=utf-8")

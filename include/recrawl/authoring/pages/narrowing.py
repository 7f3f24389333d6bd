"""Keeps a drafted selector off the cards of other products."""

from collections.abc import Sequence

from selectolax.lexbor import LexborNode

from recrawl.authoring.pages.candidates import Settings, stored
from recrawl.authoring.pages.sampled import SampledPage
from recrawl.authoring.pages.selectors import ancestors, marks
from recrawl.authoring.pages.view import PageView


def narrowed(way: Settings, pages: Sequence[SampledPage], sampled: Sequence[SampledPage]) -> Settings:
    """`way`, within the part of `pages` that leaves out the most of its other matches.

    The first match is right on every sampled page. But on a page that lacks the value, it would be that of a
    related product, whose card is built like those of the site's lists.
    """
    if "css" not in way or way.keys() & {"path", "column"}:
        return way
    lists = [page for page in sampled if page.is_a_list]
    values = [stored(way, page.record) for page in pages]

    def strays(each: Settings) -> int:
        later = sum(len(page.view.root.css(each["css"])[1:]) for page in pages)
        return later + sum(len(page.view.root.css(each["css"])) for page in lists)

    css = f":is({way['css']})" if ", " in way["css"] else way["css"]
    firsts = ((page.view.root.css_first(css), page.view) for page in pages)
    around = next((_parts_around(node, view) for node, view in firsts if node is not None), [])
    ways = [way | {"css": f"{mark} {css}"} for above in around for mark in marks(above)]
    alike = [each for each in ways if [stored(each, page.record) for page in pages] == values]
    return min([way, *alike], key=strays)


def _parts_around(node: LexborNode, view: PageView) -> list[LexborNode]:
    """The least that holds the heading too, since a wider one may gain related products; then the widest."""
    around = list(ancestors(node, view.root))
    headed = {above.mem_id for above in ancestors(view.heading, view.root)} if view.heading else set()
    return [*[above for above in around if above.mem_id in headed][:1], *reversed(around)]

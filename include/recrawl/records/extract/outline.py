"""Which parts of a page are its content, and which are furniture."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from recrawl.records.extract.visible import UNSEEN

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

_NEVER = (
    ", ".join(UNSEEN)
    + ", head, svg, iframe, object, embed, select, textarea, input, dialog"
    + ", [hidden]:not([hidden=until-found], [role=tabpanel])"
    + ", a.md-content__button, .mw-editsection, .linenos, .lntd:first-child, .rouge-gutter"
    + ", math annotation, .katex-html"
)
# Permalinks and buttons are no content, unless they hold a whole heading, as in an accordion.
_CONTROLS = "button, a.headerlink, a.hash-link, a.header-anchor"
_FURNITURE = (
    "nav, aside, footer:not(blockquote > *), body > header, [role=navigation], [role=banner]"
    ", [role=contentinfo], [role=search], [role=complementary], [role=dialog]"
)
_FURNITURE_NAME = re.compile(
    r"(?:(?:site|page|main|top|left|right|post|article)[-_]?)?"
    r"(?:nav|navbar|navigation|menu|sidebar|footer|masthead|breadcrumbs?|comments|comments?-?(?:list|area)|ads?|advert(?:isement)?s?"
    r"|(?:cookies?|consent|share(?!.price)|sharing|social|related|newsletter)(?:[-_]\w+)*)",
    re.IGNORECASE,
)
_ASIDE_IN_TEXT = re.compile("note|topic|admonition|callout|tip|warning|caution|danger")
_WRAPPERS = ("div", "section", "article", "form", "center", "table", "tbody", "tr", "td")
_MOST_OF_THE_TEXT = 0.7
_A_PARAGRAPH = 200  # characters


class Edge(NamedTuple):
    """Where an element starts or ends."""

    node: LexborNode
    opens: bool


Parts = Iterable[Edge | str]


def _is_a_title(control: LexborNode) -> bool:
    """Of a section, or of a part of an accordion."""
    holder, text = control.parent, control.text().strip()
    is_heading = holder is not None and holder.tag in (*HEADINGS, "dt") and holder.text().strip() == text
    opens = "aria-expanded" in control.attributes or "accordion" in (control.attributes.get("class") or "")
    return is_heading or (opens and text.endswith("?"))


def _panels(root: LexborNode) -> set[int]:
    """The hidden parts that an accordion's titles open."""
    buttons = [
        button
        for button in root.css("[aria-controls]")
        if (button.parent and button.parent.tag in HEADINGS) or _is_a_title(button)
    ]
    ids = {button.attributes["aria-controls"] for button in buttons}
    return {node.mem_id for node in root.css("[hidden][id]") if node.id in ids} if ids else set()


class Outline:
    """`records` are kept apart, so that no text is in two of them."""

    def __init__(self, root: LexborNode, records: Iterable[LexborNode] = ()) -> None:
        self._root = root
        self._records = {node.mem_id for node in records}
        self._unseen = {node.mem_id for node in root.css(_NEVER)}
        self._unseen |= {link.mem_id for link in root.css(_CONTROLS) if not _is_a_title(link)}
        self._unseen -= _panels(root)
        self._apart = self._unseen | self._records
        self._main: tuple[LexborNode, set[int]] | None = None

    def of(self, node: LexborNode) -> Parts:
        return _parts(node, self._apart)

    def main(self) -> Parts:
        return _parts(*self._main_content())

    def section(self, heading: LexborNode) -> Parts:
        """A heading, and all that follows it in the main content up to the next record."""
        main, furniture = self._main_content()
        opened: list[LexborNode] = []
        node: LexborNode | None = heading
        while node is not None:
            for part in _parts(node, furniture) if node.mem_id not in furniture else ():
                if isinstance(part, Edge):
                    if part.opens and part.node.mem_id in self._records and part.node is not heading:
                        yield from (Edge(unclosed, False) for unclosed in reversed(opened))
                        return
                    opened.append(part.node) if part.opens else opened.pop()
                yield part
            while node is not None and node.next is None and node.mem_id != main.mem_id:
                node = node.parent
            node = None if node is None or node.mem_id == main.mem_id else node.next

    def _main_content(self) -> tuple[LexborNode, set[int]]:
        """Its element, and what to leave out of it."""
        if self._main is None:
            body = self._root.css_first("body") or self._root
            landmark = body.css_first("main:not([hidden]), [role=main]")
            left_out = self._unseen | _furniture(body, landmark)
            self._main = _narrowed(landmark or body, left_out, by_weight=landmark is None), left_out
        return self._main


def _furniture(body: LexborNode, landmark: LexborNode | None) -> set[int]:
    found = [
        node
        for node in body.css(_FURNITURE)
        if not (node.tag == "aside" and _ASIDE_IN_TEXT.search(node.attributes.get("class") or ""))
    ]
    for node in body.css("div[class], div[id], ul[class], ul[id], ol[class], section[class]"):
        # Documentation makes ids of its headings, and one may well be "Comments".
        names = [*(node.attributes.get("class") or "").split(), "" if landmark else node.id or ""]
        # A restaurant's menu leads nowhere, and a text on cookies asks nothing.
        names = [
            name for name in names if name not in ("menu", "cookies") or node.css_first("a[href], button")
        ]
        if any(map(_FURNITURE_NAME.fullmatch, names)):
            found.append(node)
    around = set()
    for kept in (landmark, (landmark or body).css_first("h1:not(body > header *, nav *)")):
        while kept is not None:
            around.add(kept.mem_id)
            kept = kept.parent
    return {node.mem_id for node in found} - around


def _narrowed(node: LexborNode, left_out: set[int], *, by_weight: bool) -> LexborNode:
    """The article that holds most of the text or, `by_weight`, any element that does."""
    weights, sums, links = {}, [0], 0
    for part in _parts(node, left_out):
        if isinstance(part, str):
            sums[-1] += 0 if links else len(part.strip())
            continue
        links += (part.node.tag == "a") * (1 if part.opens else -1)
        if part.opens:
            sums.append(0)
        else:
            weights[part.node.mem_id] = weight = sums.pop()
            sums[-1] += weight

    def holds_most(inner: LexborNode) -> bool:
        return weights.get(inner.mem_id, 0) > _MOST_OF_THE_TEXT * sums[0]

    articles = [article for article in node.css("article") if article.mem_id in weights]
    if len(articles) == 1 and weights[articles[0].mem_id] * 2 > sums[0]:
        # Beside a headline and a text of their own, it is a comment or a teaser.
        rest = sums[0] - weights[articles[0].mem_id]
        if rest < _A_PARAGRAPH or articles[0].css_first("h1") or not node.css_first("h1"):
            return articles[0]
    while by_weight and (inner := next(filter(holds_most, node.iter()), None)) and inner.tag in _WRAPPERS:
        if any(child.tag in HEADINGS or child.tag == "p" for child in node.iter()):
            break
        node = inner
    return node


def _parts(top: LexborNode, left_out: Container[int]) -> Iterator[Edge | str]:
    pending = [Edge(top, True)]
    while pending:
        node, opens = edge = pending.pop()
        tag = node.tag or "-"
        if not opens:
            yield edge
        elif tag == "-text":
            yield node.text_content or ""
        elif tag[0] != "-" and (node is top or node.mem_id not in left_out):
            yield edge
            pending.append(Edge(node, False))
            pending += [Edge(child, True) for child in reversed(list(node.iter(include_text=True)))]

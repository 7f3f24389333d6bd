"""The text that a reader sees in an HTML element."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from recrawl.records.values.text import collapse

UNSEEN = ("script", "style", "template", "noscript")
INLINE = frozenset((
    "a", "abbr", "b", "bdi", "bdo", "big", "cite", "code", "data", "del", "dfn", "em", "font", "i", "ins",
    "kbd", "label", "mark", "nobr", "q", "s", "samp", "small", "span", "strike", "strong", "sub", "sup",
    "time", "tt", "u", "var", "wbr",
))  # fmt: skip
STRUCK = ("del", "s", "strike")
# What an SVG icon is called. The page's own title, in <head>, is none of these.
_LABELS = ("title", "desc")

_THOUSANDS = re.compile(r"\s*\d{3}(?!\d)")

# A text and the element that it is directly in. Without an element: the edge of a block, or a <br>.
Piece = tuple[str, Any]
_EDGE, _BREAK = (" ", None), ("\n", None)


def node_text(node: LexborNode, *, numeric: bool, current: bool = False, exact: bool = False) -> str:
    """`numeric` keeps numbers apart, and with `current` leaves out one that is struck through."""
    first = node.first_child
    if first is None or (first.next is None and first.tag == "-text"):
        return node.text() if exact else collapse(node.text())
    return _text(partial(_node_pieces, node), numeric, current, exact)


def element_text(element: Any, *, numeric: bool, current: bool = False, exact: bool = False) -> str:
    """The same for an lxml element."""
    return _text(partial(_element_pieces, element), numeric, current, exact)


def page_text(tree: LexborHTMLParser) -> str:
    copy = tree.clone()
    copy.strip_tags(list(UNSEEN))
    return collapse(copy.root.text(separator=" ")) if copy.root else ""


def _text(
    pieces: Callable[[tuple[str, ...]], Iterator[Piece]], numeric: bool, current: bool, exact: bool
) -> str:
    def without(unseen: tuple[str, ...]) -> str:
        if exact:
            return _as_laid_out(pieces(unseen))
        if not numeric:
            return collapse("".join([text for text, _ in pieces(unseen)]))
        if current and re.search(r"\d", text := _with_numbers_apart(pieces(unseen + STRUCK))):
            return text
        return _with_numbers_apart(pieces(unseen))

    # An icon that stands alone, as a tick in a table does, has only its label to give.
    return shown if (shown := without(UNSEEN + _LABELS)).strip() else without(UNSEEN)


def _with_numbers_apart(pieces: Iterator[Piece]) -> str:
    kept: list[str] = []
    digits_in = None  # the element whose digits the text so far ends with
    for text, holder in pieces:
        if holder is None:
            digits_in = digits_in if digits_in is None else _EDGE
        elif text.strip():
            if digits_in is not None and digits_in != holder and _THOUSANDS.match(text):
                kept.append(" | ")  # <b>249</b> <b>199</b> is not 249 199.
            elif kept and kept[-1][-1].isdigit() and text[0].isdigit():
                kept.append(" ")  # 12<sup>99</sup> is not 1299.
            digits_in = holder if text.rstrip()[-1].isdigit() else None
        if text:
            kept.append(text)
    return collapse("".join(kept))


def _as_laid_out(pieces: Iterator[Piece]) -> str:
    kept: list[str] = []
    at_edge = False
    for piece in pieces:
        if piece is _EDGE:
            at_edge = True
        elif text := piece[0]:
            if at_edge and kept and kept[-1][-1] != "\n" and text[0] != "\n":
                kept.append("\n")
            kept.append(text)
            at_edge = False
    return "".join(kept)


def _is_page_title(tag: str, parent: Any) -> bool:
    return tag == "title" and parent.tag == "head"


def _node_pieces(root: LexborNode, left_out: tuple[str, ...]) -> Iterator[Piece]:
    pending: list[tuple[LexborNode | None, int]] = [(root.first_child, root.mem_id)]
    while pending:
        node, holder = pending.pop()
        if node is None:
            yield _EDGE
            continue
        if (sibling := node.next) is not None:
            pending.append((sibling, holder))
        tag = node.tag or "-"
        if tag == "-text":
            yield node.text_content or "", holder
        elif tag == "br":
            yield _BREAK
        elif tag[0] != "-" and (tag not in left_out or _is_page_title(tag, node.parent)):
            if tag not in INLINE:
                yield _EDGE
                pending.append((None, holder))
            if (child := node.first_child) is not None:
                pending.append((child, node.mem_id))


def _element_pieces(root: Any, left_out: tuple[str, ...]) -> Iterator[Piece]:
    yield root.text or "", root
    pending = list(reversed(root))
    while pending:
        item = pending.pop()
        if isinstance(item, tuple):
            yield item
            continue
        pending.append((item.tail or "", item.getparent()))
        if item.tag == "br":
            pending.append(_BREAK)
        elif isinstance(item.tag, str) and (
            item.tag not in left_out or _is_page_title(item.tag, item.getparent())
        ):
            edge = [] if item.tag in INLINE else [_EDGE]
            pending += [*edge, *reversed(item), (item.text or "", item), *edge]

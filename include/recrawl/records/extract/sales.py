"""Where one selector matches both a price that is struck through and the one that has replaced it."""

import re
from collections.abc import Iterable, Iterator, Mapping

from selectolax.lexbor import LexborNode

from recrawl.records.extract.outline import HEADINGS
from recrawl.records.extract.visible import INLINE, STRUCK
from recrawl.records.values.text import collapse

# Two values with one of these between them may be about different things.
DIVIDERS = (*HEADINGS, "a")
_STRUCK, _ANOTHER_SUBJECT = ", ".join(STRUCK), ", ".join(DIVIDERS)
_MORE_THAN_A_PRICE = ("body", "main", "article", "section", "form")
_FORMER = re.compile(r"line-through|(?<![a-z])(?:old|was|compare|strike)(?![a-z])")
# Such a class tells what an element has, or how it may look, and not what it is.
_QUALIFIED = re.compile(r":|(?<![a-z])(?:has|with|without|not?)(?![a-z])")
_FOR_SCREEN_READERS = re.compile(r"screen-reader|sr-only|visually-?hidden")

# The tag, attributes and text of an element inside a match.
Part = tuple[str | None, Mapping[str, str | None], str]


def successor(node: LexborNode, scope: LexborNode, selector: str) -> LexborNode | None:
    """For a match that is struck through, the next one beside it, with no heading or link between them."""
    for struck in _struck_parts(node, scope, selector):
        sibling, matches = struck.next, {match.mem_id for match in scope.css(selector)}
        while sibling is not None:
            if sibling.is_element_node:
                if sibling.css_first(_ANOTHER_SUBJECT):
                    return None
                for other in sibling.traverse():
                    if other.mem_id in matches and not any(_struck_parts(other, scope, selector)):
                        return other
            sibling = sibling.next
    return None


def without_former(text: str, inner: Iterable[Part]) -> str:
    """Leave out what a class strikes through, and where a screen reader is told a struck price again."""
    struck = set()
    for tag, attributes, part in inner:
        classes, style = attributes.get("class"), attributes.get("style")
        if not (digits := _digits(part)):
            continue
        if tag in STRUCK:
            struck.add(digits)
        elif _is_called_former(classes, style) or (
            digits in struck and _FOR_SCREEN_READERS.search(classes or "")
        ):
            text = re.sub(rf"(?<!\d){re.escape(collapse(part))}(?!\d)", " ", text, count=1)
    return text


def _struck_parts(node: LexborNode, scope: LexborNode, selector: str) -> Iterator[LexborNode]:
    """What strikes through all the digits of this match, from the inside out."""
    inner = node.css_first(_STRUCK)
    if inner is not None and _digits(inner.text()) == _digits(node.text()) != "":
        yield node
    around: LexborNode | None = node
    is_in_its_line = True
    while around is not None and around.mem_id != scope.mem_id and around.tag not in _MORE_THAN_A_PRICE:
        is_in_its_line &= around is node or around.tag in INLINE
        classes, style = around.attributes.get("class"), around.attributes.get("style")
        if is_in_its_line:
            if around.tag in STRUCK or _FORMER.search(f"{classes} {style}"):
                yield around
        elif _is_called_former(classes, style):
            if around.css_first(", ".join(HEADINGS)) or len({m.mem_id for m in around.css(selector)}) > 1:
                return
            yield around
        around = around.parent


def _is_called_former(classes: str | None, style: str | None) -> bool:
    """Stricter than for a match itself, since `old-books` and `compare-enabled` are about no price."""
    return "line-through" in (style or "") or any(
        (_FORMER.fullmatch(name) or re.search("[Pp]rice|line-through", name)) and not _QUALIFIED.search(name)
        for name in (classes or "").split()
        if _FORMER.search(name)
    )


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))

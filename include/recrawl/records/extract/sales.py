"""Where one selector matches both a price that is struck through and the one that has replaced it."""

import re

from selectolax.lexbor import LexborNode

from recrawl.records.extract.outline import HEADINGS
from recrawl.records.extract.visible import INLINE, STRUCK

# Two values with one of these between them may be about different things.
DIVIDERS = (*HEADINGS, "a")
_STRUCK, _ANOTHER_SUBJECT = ", ".join(STRUCK), ", ".join(DIVIDERS)
_FORMER = re.compile(r"line-through|(?<![a-z])(?:old|was|compare)(?![a-z])")


def struck_part(node: LexborNode) -> LexborNode | None:
    """What strikes through all the digits of this element: itself, or one around it."""
    around: LexborNode | None = node
    while around is not None and (around is node or around.tag in INLINE):
        if around.tag in STRUCK or _is_styled_so(around):
            return around
        around = around.parent
    inner = node.css_first(_STRUCK)
    return node if inner is not None and _digits(inner) == _digits(node) != "" else None


def successor(struck: LexborNode, scope: LexborNode, selector: str) -> LexborNode | None:
    """The next match among its siblings, with no heading or link between them."""
    matches = {match.mem_id for match in scope.css(selector)}
    sibling = struck.next
    while sibling is not None:
        if sibling.is_element_node:
            if sibling.css_first(_ANOTHER_SUBJECT):
                return None
            for node in sibling.traverse():
                if node.mem_id in matches and not struck_part(node):
                    return node
        sibling = sibling.next
    return None


def _is_styled_so(node: LexborNode) -> bool:
    attributes = node.attributes
    return bool(_FORMER.search(f"{attributes.get('class')} {attributes.get('style')}"))


def _digits(node: LexborNode) -> str:
    return "".join(filter(str.isdigit, node.text()))

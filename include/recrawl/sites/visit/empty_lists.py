"""Telling a list that has run empty from a block page or a redesign: all but its items is as it was."""

import re
from typing import TYPE_CHECKING

from recrawl.records.extract.page import Page
from recrawl.records.extract.pagers import NUMBERED
from recrawl.records.extract.visible import page_text

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_PLAIN_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
_NOTHING_FOUND = re.compile(
    r"(?i)\bno (?:\w+ ){1,3}(?:found|match|to (?:show|display))|\bnothing found|\bno results"
)
_FRAME = re.compile(r"\S+ \d+")


def frame_of(page: Page, records: str) -> str | None:
    """A selector for the element that holds the page's records, and how many children it has once empty."""
    found = page.tree.css(records) if page.is_html else []
    holder = found[0].parent if found else None
    if holder is None or not _PLAIN_NAME.fullmatch(holder.tag or ""):
        return None
    classes = (holder.attributes.get("class") or "").split()[:1]
    selector = ".".join([holder.tag or "", *filter(_PLAIN_NAME.fullmatch, classes)])
    # A "nothing found" may take the place of the records, but could not be told from a single renamed one.
    return f"{selector} {max(_children(holder) - len(found), 0) + (len(found) > 1)}"


def with_lack(frame: str | None, lack: str | None) -> str | None:
    return " ".join(filter(None, (frame, lack))) or None


def without_lack(frame: str | None) -> str | None:
    """A page that has lost its records keeps their frame, and its `Lack` follows that."""
    found = _FRAME.match(frame or "")
    return found[0] if found else None


def frame_if_run_empty(page: Page, title: str | None, frame: str | None) -> str | None:
    """Numbers in the title do not count: they may be the number of results."""
    if not page.is_html or not (frame := without_lack(frame)):
        return None
    selector, most = frame.split()
    children = [_children(holder) for holder in page.tree.css(selector)]
    same_title = re.sub(r"\d+", "", page.title[:200]) == re.sub(r"\d+", "", title or "")
    if not children:
        return frame if same_title and _says_it_is_past_the_end(page) else None
    return f"{selector} {max(children)}" if same_title and max(children) <= int(most) else None


def _says_it_is_past_the_end(page: Page) -> bool:
    """Most templates show that in place of the container. A first page would say so in an outage too."""
    number = NUMBERED.search(page.url)
    return bool(number and int(number[1]) > 1 and _NOTHING_FOUND.search(page_text(page.tree)))


def _children(node: "LexborNode") -> int:
    return sum(1 for _ in node.iter())

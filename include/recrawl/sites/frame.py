"""Telling a list that has run empty from a block page: the list's surroundings are still there."""

import re

from recrawl.records.page import Page

_PLAIN_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)


def frame_of(page: Page, records: str) -> str | None:
    """A selector for the element that holds the page's records."""
    first = page.tree.css_first(records) if page.is_html else None
    holder = first.parent if first else None
    if holder is None or not _PLAIN_NAME.fullmatch(holder.tag or ""):
        return None
    classes = (holder.attributes.get("class") or "").split()[:1]
    return ".".join([holder.tag or "", *filter(_PLAIN_NAME.fullmatch, classes)])


def looks_the_same(page: Page, title: str | None, frame: str | None) -> bool:
    """Numbers in the title do not count: they may be the number of results."""
    if not page.is_html or frame is None or page.tree.css_first(frame) is None:
        return False
    return re.sub(r"\d+", "", page.title[:200]) == re.sub(r"\d+", "", title or "")

"""The headers of the table cells, and the terms of the definitions, that fields pick by position."""

import re
from collections.abc import Iterable

from selectolax.lexbor import LexborNode

from recrawl.records.extract.page import Page
from recrawl.records.values.text import clean, collapse
from recrawl.source import Field

_BY_POSITION = re.compile(r":(?:nth|first|last)-|\+")
_XPATH_CELL = re.compile(r"(?:\./+)?td\[(\d+)\]")


def cells_by_position(records: str | None, fields: Iterable[Field]) -> dict[str, str]:
    """For each field's selector that picks by position, the same in CSS."""
    selectors = {}
    for field in fields:
        if field.css and _BY_POSITION.search(field.css):
            selectors[field.css] = field.css
        elif field.xpath and records and (cell := _XPATH_CELL.match(field.xpath)):
            selectors[field.xpath] = f"td:nth-of-type({cell[1]})"
    return selectors


def headings_of(page: Page, records: str | None, selectors: dict[str, str]) -> dict[str, str]:
    """By each field's selector."""
    if not selectors or page.tree.root is None:
        return {}
    scopes = page.tree.css(records) if records else [page.tree.root]
    rows = {scope.mem_id for scope in scopes} if records else set()
    headings = {}
    for written, css in selectors.items():
        node = next(filter(None, (scope.css_first(css) for scope in scopes)), None)
        cell = _nearest(node, "parent", ("td", "th"))
        heading = (
            _heading(cell, rows) if cell else _nearest(_nearest(node, "parent", ("dd",)), "prev", ("dt",))
        )
        if heading is not None:
            headings[written] = clean(collapse(heading.text()))[:100]
    return headings


def _nearest(node: LexborNode | None, way: str, tags: tuple[str, ...]) -> LexborNode | None:
    while node is not None and node.tag not in tags:
        node = getattr(node, way)
    return node


def _heading(cell: LexborNode, records: set[int]) -> LexborNode | None:
    row = cell.parent
    table = row.parent.parent if row and row.parent else None
    if row is None or table is None:
        return None
    cells = _columns(row)
    place = [other.mem_id for other in cells].index(cell.mem_id)
    head = table.css_first("thead tr:last-child") or table.css_first("tr") or row
    heads = _columns(head)
    has_header = head.mem_id != row.mem_id and all(
        each.tag == "th" or not each.text().strip() for each in heads
    )
    if row.mem_id not in records and place and (cells[0].tag == "th" or len(cells) == 2):
        return cells[0]  # A table of one record's properties has its headers on the left.
    is_set_apart = row.mem_id in records and head.mem_id not in records
    return heads[place] if (has_header or is_set_apart) and place < len(heads) else None


def _columns(row: LexborNode) -> list[LexborNode]:
    """A cell is there once for each column that it spans."""
    cells = [(cell, cell.attributes.get("colspan") or "") for cell in row.iter() if cell.tag in ("td", "th")]
    return [cell for cell, span in cells for _ in range(int(span) if re.fullmatch(r"[1-9]\d?", span) else 1)]

"""The cells of HTML tables, by their headers."""

import re
from collections.abc import Container, Iterator
from itertools import groupby, islice, takewhile

from selectolax.lexbor import LexborNode

from recrawl.records.extract.visible import node_text

_TOTAL = re.compile(r"(?i)tota+l|\bsum|gesamt|average|\b(?:mean|all|overall)\b|итого|合計|合计|합계")
_WIDEST = 1000
# What follows a header without being part of it: a colon, or an arrow that shows the order.
_TRIMMINGS = " :：▲▼△▽▴▾↑↓↕⇅"

# For each column, its headers from the top down.
Headers = list[list[str]]
# By column: the cell that reaches down from an earlier row, and how far.
Spans = dict[int, tuple[LexborNode, int]]


def header_key(text: str) -> str:
    return " ".join(text.split()).strip(_TRIMMINGS).casefold()


class Grid:
    """A table's cells by row and column, with each spanning cell in all of its places."""

    def __init__(self, table: LexborNode) -> None:
        self._cells: dict[int, dict[int, LexborNode]] = {}
        rows = []
        for group in table.iter():
            spans: Spans = {}
            for row in (row for row in group.iter() if row.tag == "tr"):
                self._cells[row.mem_id] = lay_out(row, spans)
                rows.append(row)
        thead = next((group for group in table.iter() if group.tag == "thead"), None)
        heads = [row for row in thead.iter() if row.tag == "tr"] if thead else []
        titles = {row.mem_id: _titles_in(row) for row in rows}
        if heads and rows[0].mem_id != heads[0].mem_id and (titles[rows[0].mem_id] or 0) > 1:
            heads = []  # It heads only a later group.
        for row in () if heads else takewhile(lambda row: titles[row.mem_id] is not None, rows):
            # Below the headers, one cell across the table names a group of rows.
            if not heads or len(list(row.iter())) > 1:
                heads.append(row)
        self._heads = {row.mem_id for row in heads or rows[:1]}
        self.headers = self._headers_in(heads or rows[:1])
        # For each row, the columns by the names that the nearest header above it gives them.
        self._columns: dict[int, dict[str, list[int]]] = {}
        headers, columns = self.headers, _by_name(self.headers)
        repeats = {row.mem_id: len(headers) for row in rows if _only_names(row, columns, len(headers))}
        titles |= repeats
        for may_head, run in groupby(rows, lambda row: self._may_head(row, titles[row.mem_id])):
            block = list(run)
            titled = [row for row in block if may_head and (titles[row.mem_id] or 0) > 1]
            if titled and (later := _succeeding(headers, self._headers_in(titled))):
                headers, columns = later, _by_name(later)
                self._heads |= {row.mem_id for row in titled}
            self._columns |= {row.mem_id: columns for row in block}
        self._heads |= repeats.keys()

    def holds_values(self, row: LexborNode) -> bool:
        """Not so the headers, wherever they are repeated, or a caption across the whole table."""
        own, placed = list(row.iter()), list(self._cells.get(row.mem_id, {}).values())
        is_wide = len(own) == 1 and sum(cell.mem_id == own[0].mem_id for cell in placed) > 1
        is_caption = is_wide and len(placed) >= len(self.headers) > 1
        has_values = bool(own) and any(cell.tag == "td" for cell in (*own, *placed))
        if len(self.headers) == len(own) == 1:  # The one cell of a row may be marked as its header.
            has_values |= node_text(own[0], numeric=False) not in self.headers[0]
        has_values = has_values or _is_only_stressed(row, len(self.headers))
        return has_values and not (row.mem_id in self._heads or is_caption)

    def under(self, header: str, row: LexborNode) -> list[LexborNode]:
        placed, columns = self._cells.get(row.mem_id, {}), self._columns.get(row.mem_id, {})
        cells = [placed[column] for column in columns.get(header_key(header), ()) if column in placed]
        return list({cell.mem_id: cell for cell in cells}.values())

    def _may_head(self, row: LexborNode, titles: int | None) -> bool:
        is_at_the_foot = row.parent is not None and row.parent.tag == "tfoot"
        return titles is not None and row.mem_id not in self._heads and not is_at_the_foot

    def _headers_in(self, rows: list[LexborNode]) -> Headers:
        above: dict[int, list[str]] = {}
        for row in rows:
            for column, cell in self._cells[row.mem_id].items():
                texts = above.setdefault(column, [])
                if (text := node_text(cell, numeric=False)) and text not in texts:
                    texts.append(text)
        return [above.get(column, []) for column in range(max(above, default=-1) + 1)]


def _titles_in(row: LexborNode) -> int | None:
    """How many of its cells have a text. None for a row of values."""
    titles = 0
    for cell in row.iter():
        if cell.tag in ("td", "th") and cell.text().strip():
            if cell.tag == "td" and not (row.parent and row.parent.tag == "thead"):
                return None
            titles += 1
    return titles


def _only_names(row: LexborNode, columns: Container[str], width: int) -> bool:
    """A table that was pasted from an office program has no <th>, also where it repeats its header."""
    cells = [cell for cell in row.iter() if cell.tag == "td"]
    names = takewhile(columns.__contains__, (header_key(cell.text()) for cell in cells))
    return len(set(names)) == width > 1


def _is_only_stressed(row: LexborNode, width: int) -> bool:
    """A row of <th> cells may be a record in bold. Titles and units have no numbers, or leave cells empty."""
    texts = [cell.text().strip() for cell in row.iter()]
    is_in_the_body = row.parent is not None and row.parent.tag == "tbody"
    is_whole = (
        len(texts) == width > 1
        and all(texts)
        and any(re.fullmatch(r"\W*\d[\d\W]*\w{0,3}", each) for each in texts)
    )
    return is_in_the_body and is_whole and not any(map(_TOTAL.search, texts))


def _names(texts: list[str]) -> set[str]:
    return {header_key(" ".join(texts[start:])) for start in range(len(texts))}


def _by_name(headers: Headers) -> dict[str, list[int]]:
    columns: dict[str, list[int]] = {}
    for column, texts in enumerate(headers):
        for name in _names(texts):
            columns.setdefault(name, []).append(column)
    return columns


def _succeeding(above: Headers, below: Headers) -> Headers | None:
    """The headers from here on. None for a row of totals or units, which neither names nor adds a column."""
    old, new = _by_name(above).keys(), _by_name(below).keys()
    if old.isdisjoint(new) and sum(map(bool, below)) <= len(above):
        return None

    def keeps_its_name(was: list[str], now: list[str]) -> bool:
        if now and _names(now) <= _names(was):
            return True
        # A repeated header often has its group's title in the first cell.
        return now in ([], below[0]) and old.isdisjoint(_names(now)) and new.isdisjoint(_names(was))

    kept = [was if keeps_its_name(was, now) else now for was, now in zip(above, below, strict=False)]
    return kept + below[len(above) :]


def width_of(cell: LexborNode) -> int:
    return min(_span(cell, "colspan") or 1, _WIDEST)


def lay_out(row: LexborNode, spans: Spans) -> dict[int, LexborNode]:
    """The row's cells by column. `spans` is brought up to date."""
    column = 0
    for cell in (cell for cell in row.iter() if cell.tag in ("td", "th")):
        while column in spans:
            column += 1
        width = width_of(cell)
        for place in range(column, min(column + width, _WIDEST)):
            spans[place] = cell, _span(cell, "rowspan")  # 0 never runs out
        column += width
    placed = {place: cell for place, (cell, _) in spans.items()}
    for place, (cell, left) in list(spans.items()):
        if left == 1:
            del spans[place]
        else:
            spans[place] = cell, left - 1
    return placed


def _span(cell: LexborNode, name: str) -> int:
    text = (cell.attributes.get(name) or "").strip()
    return int(text) if text.isdecimal() and len(text) < 6 else 1


def beside(header: str, scope: LexborNode) -> list[LexborNode]:
    """In a table or list of one record's properties, the cells that follow this header."""
    wanted, cells = header_key(header), []
    for label in scope.css("th, td:first-child, dt"):
        if header_key(node_text(label, numeric=False)) != wanted:
            continue
        row = label.parent
        if row and row.parent and row.parent.tag == "thead" and len(list(row.iter())) > 2:
            continue  # The next cell is another column's header.
        following = _elements_after(label)
        if (cell := next(following, None)) and cell.tag in ("td", "dd"):
            cells += [cell, *takewhile(lambda each: each.tag == "dd", following)]
            below = islice(_elements_after(row), max(_span(label, "rowspan") - 1, 0)) if row else ()
            cells += filter(None, (each.css_first("td") for each in below))
    return cells


def _elements_after(node: LexborNode) -> Iterator[LexborNode]:
    while (following := node.next) is not None:
        node = following
        if (node.tag or "-")[0] != "-":
            yield node

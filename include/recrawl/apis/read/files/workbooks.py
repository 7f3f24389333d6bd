"""The records of an Excel workbook: which sheets hold them, and which of their rows."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from itertools import chain, islice, pairwise
from typing import IO, Any

from recrawl.apis.read.csv_headers import Header, Titles, Wanted, header_among, untitled
from recrawl.apis.read.files.csv_files import HEADER_WITHIN, MAX_CELLS
from recrawl.apis.read.files.doubts import Points, refuse_total
from recrawl.apis.read.files.sheets import Sheet, Workbook, opened
from recrawl.source.sections.api import Api

MAX_HEADER_ROWS = 4


def read_workbook(
    file: IO[bytes], api: Api, wanted: Wanted, max_records: int
) -> Iterator[list[dict[str, Any]]]:
    with opened(file) as book:
        for name in _chosen(book, api, wanted):
            sheet = book.sheet(name)
            header = _header(sheet, api, wanted)
            records, points = _records(sheet, header, api, wanted), Points(wanted)
            most = max(1, min(max_records, MAX_CELLS // max(sheet.width, len(header.names))))
            while batch := list(islice(records, most)):
                with _blamed(sheet):
                    refuse_total(batch[-1], wanted)
                    points.check(batch)
                yield batch


def _chosen(book: Workbook, api: Api, wanted: Wanted) -> list[str]:
    names, pattern = book.visible_names, api.sheet
    if pattern in book.names:
        return [pattern]
    if pattern:
        # People hide last year's sheet, whose records still count. A bare * would take in lookup sheets too.
        names = names if pattern == "*" else book.names
        names = [name for name in names if fnmatchcase(name.strip().lower(), pattern.lower())]
        if not names:
            raise ValueError(f"it has no sheet `{pattern}`; its sheets are {', '.join(book.names)}")
        return names
    if len(names) == 1:
        return names
    fitting, keyless = {}, {}
    for name in names:
        sheet = book.sheet(name)
        with suppress(ValueError):
            found = _header(sheet, api, wanted._replace(needed=frozenset())).names
            if wanted.needed.issubset(found):
                fitting[name] = sheet.area
            elif wanted.names - wanted.needed <= set(found):
                keyless[name] = sheet.area
    # One that is as large may be the real sheet with a renamed key, and the other a copy that was kept.
    if len(fitting) == 1 and (
        alike := [n for n, area in keyless.items() if 2 * area > sum(fitting.values())]
    ):
        raise ValueError(
            f"its sheets {next(iter(fitting))} and {alike[0]} have the fields' columns, but {alike[0]} lacks "
            f"{' or '.join(sorted(wanted.needed))}; set `api.sheet` to the one that is meant"
        )
    if len(fitting) != 1:
        raise ValueError(
            f"{'several' if fitting else 'none'} of its sheets have the fields' columns; set `api.sheet` to "
            f"one of {', '.join(fitting or names)}, or to '*' for all"
        )
    (chosen,) = fitting
    following = dict(pairwise(names)).get(chosen)
    if following and _continues(book, chosen, following):
        raise ValueError(
            f"its sheet {following} has no header, and its rows are like those of {chosen}. Set "
            f"`api.sheet` to {chosen}, or to '*' with `api.columns`"
        )
    return [chosen]


def _continues(book: Workbook, chosen: str, other: str) -> bool:
    """Exports that are cut at a number of rows go on in the next sheet, and some give that no header."""
    first = next(book.sheet(other).rows(), [])
    if len(first) < 2 or all(cell is None or isinstance(cell, str) for cell in first):
        return False
    last = deque(book.sheet(chosen).rows(), maxlen=1)[0]
    return len(last) == len(first) and all(
        None in cells or isinstance(cells[0], str) == isinstance(cells[1], str)
        for cells in zip(last, first, strict=True)
    )


def _header(sheet: Sheet, api: Api, wanted: Wanted) -> Header:
    rows = list(map(_texts, islice(sheet.rows(), HEADER_WITHIN + 20)))
    with _blamed(sheet):
        return header_among((_as_header(sheet, rows, at) for at in range(len(rows))), wanted, api)


@contextmanager
def _blamed(sheet: Sheet) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in the sheet {sheet.name}, {error}") from None


def _as_header(sheet: Sheet, rows: list[list[str]], top: int) -> list[str]:
    """The names that this row would give the columns, with the rows that its cells are merged into."""
    if top not in sheet.spans or sum(map(bool, rows[top])) < 2:
        return rows[top]
    end = _end_of_header(sheet, rows, top)
    names, is_group = [""] * len(rows[top]), [True] * len(rows[top])
    for at, row in enumerate(rows[top:end], top):
        labels, grouped = list(row), set[int]()
        for column, width, _ in sheet.spans.get(at, ()):
            # A cell that was only made wide has values under just one of its columns, mostly the first.
            spanned = range(column, min(column + width, len(row)))
            filled = [each for each in spanned if width > 1 and sheet.last_filled.get(each, 0) > at]
            for under in spanned if filled else ():
                labels[under] = row[column] if under in filled else ""
            grouped.update(filled if filled != [column] else ())
        for column, label in enumerate(labels):
            if label and is_group[column]:
                names[column], is_group[column] = f"{names[column]} {label}".strip(), column in grouped
    return names


def _end_of_header(sheet: Sheet, rows: list[list[str]], top: int) -> int:
    """A header reaches as far down as its first name. A taller cell, or a later one, may be a side note."""
    first = next((column for column, text in enumerate(rows[top]) if text), None)
    height = next((span.height for span in sheet.spans.get(top, ()) if span.column == first), 1)
    return top + (height if height <= MAX_HEADER_ROWS else 1)


def _header_rows(sheet: Sheet, header: Header) -> range:
    """From 0. The row that was chosen may be any of them."""
    rows = list(map(_texts, islice(sheet.rows(), header.lines)))
    reaches = (range(top, _end_of_header(sheet, rows, top)) for top in range(len(rows)))
    return next((reach for reach in reaches if header.lines - 1 in reach), range(0))


def _records(sheet: Sheet, header: Header, api: Api, wanted: Wanted) -> Iterator[dict[str, Any]]:
    rows, place = enumerate(sheet.rows(), 1), _header_rows(sheet, header)
    titles = [row for _, row in islice(rows, place.start, place.stop)]
    named = [(at, name) for at, name in enumerate(header.names) if at not in header.untitled]
    others = [
        (at, name)
        for at in [*sorted(header.untitled), *range(len(header.names), sheet.width)]
        if (name := untitled(at)) in wanted.names or sheet.last_filled.get(at, -1) >= place.stop
    ]
    follows_gap, heading_ends, lowest = False, 0, Titles(titles[-1] if titles else [])
    for number, row in rows:
        row += [None] * (len(header.names) - len(row))
        filled = [at for at, _ in named if row[at] is not None and str(row[at]).strip()]
        is_note = (
            follows_gap and len(named) > 2 and filled == [named[0][0]] and isinstance(row[filled[0]], str)
        )
        for column, width, height in sheet.spans.get(number - 1, ()):
            if column <= named[0][0] and named[-1][0] < column + width:
                heading_ends = number + height
        if not filled or ((row in titles or number < heading_ends) and len(named) > 1):
            follows_gap = True
        elif not (api.ignore_rows and api.ignore_rows.search(",".join(_texts(row)))):
            if is_note:
                raise ValueError(
                    f"in the sheet {sheet.name}, row {number} looks like a note and no record "
                    f"({row[filled[0]][:200]}); to leave out notes, set `api.ignore_rows`"
                )
            if not (follows_gap := lowest.are_repeated_in(row, number)):
                yield {name: row[at] for at, name in chain(named, others)}


def _texts(row: list[Any]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in row]

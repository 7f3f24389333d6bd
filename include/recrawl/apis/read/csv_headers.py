"""Finding a CSV file's separator and header row from the columns that the source file names."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from jmespath.exceptions import JMESPathError

from recrawl.apis.read.documents import names_in
from recrawl.records.shapes.spellings import fold, meaning
from recrawl.source import Source
from recrawl.source.sections.api import Api

DELIMITERS = (",", ";", "\t", "|")
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE | re.DOTALL)
_SECOND_HEADER = "row {} is a second header, with other columns or another order"


class Wanted(NamedTuple):
    """Column names as the source file spells them."""

    names: frozenset[str]
    needed: frozenset[str]
    optional_header: bool  # a hook may make the fields from columns of any name
    keeps_all: bool = False  # so each column needs a name of its own
    declared: frozenset[str] = frozenset()  # those that `fields` read
    expected: tuple[tuple[str, frozenset[str]], ...] = ()  # keys of the file, each needing one of its columns
    learned: frozenset[str] = frozenset()  # those that the file does not name
    fractions: frozenset[str] = frozenset()  # read as decimal or float, in no stated locale
    wholes: frozenset[str] = frozenset()  # read as integer, likewise
    copied: frozenset[str] = frozenset()  # those that a `path` names, in the header's own spelling
    texts: frozenset[str] = frozenset()  # learned as text, which keeps any spelling


class Header(NamedTuple):
    delimiter: str
    names: list[str]
    lines: int  # up to and including the header
    widths: frozenset[int]  # the numbers of cells that a well-formed row may have
    untitled: frozenset[int]  # the columns that are named by their place


class _Candidate(NamedTuple):
    delimiter: str
    cells: list[str]
    lines: int
    usual_width: int  # of the rows below it
    widest_content: int


def wanted_columns(source: Source) -> Wanted:
    assert source.api
    read = {
        name: _columns_in(field.path) if field.path else frozenset([name])
        for name, field in source.fields.items()
        if field.value is None
    }
    declared = {name: field for name, field in source.layout.declared.items() if name in read}
    needed = [
        read[name]
        for name, field in source.fields.items()
        if len(read.get(name, ())) == 1 and field.default is None
        if field.required or name in source.key_fields
    ]
    cursor_field = source.api.cursor.field if source.api.cursor else None
    paths = {
        "`api.deleted_if`": source.api.deleted_if,
        "`api.cursor.field`": None if cursor_field in source.fields else cursor_field,
    }
    others = {key: _columns_in(path) for key, path in paths.items() if path}
    spared = _union(read[name] for name, field in declared.items() if field.may_vanish or field.has_default)
    expected = {f"the `path` of `{name}`": read[name] for name in declared} | others
    names, made_later = _union([*read.values(), *others.values()]), bool(source.hook or source.api.detail)

    def without_locale(*types: str) -> frozenset[str]:
        plain = (name for name, field in declared.items() if not (field.locale or field.map))
        return _union(read[name] for name in plain if declared[name].type in types)

    return Wanted(
        names=names,
        needed=_union(() if made_later else needed),
        optional_header=made_later or not names,
        keeps_all=source.adds_fields,
        declared=_union(read[name] for name in declared),
        expected=() if made_later else tuple((key, each) for key, each in expected.items() if each - spared),
        learned=names - _union([*map(read.__getitem__, declared), *others.values(), *needed]),
        fractions=without_locale("decimal", "float"),
        copied=_union(read[name] for name, field in declared.items() if field.path),
        wholes=without_locale("integer"),
        texts=_union(
            read[name]
            for name, each in source.layout.learned.items()
            if each.path and each.settings is not None and source.fields[name].type == "text"
        ),
    )


def _union(sets: Iterable[frozenset[str]]) -> frozenset[str]:
    return frozenset().union(*sets)


def untitled(column: int) -> str:
    return f"unnamed_{column + 1}"


def rows_in(lines: Iterable[str], api: Api, delimiter: str, *, strict: bool = False) -> Any:
    quote = None if api.quote == "none" else api.quote or '"'
    quoting: Any = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=delimiter, quotechar=quote, quoting=quoting, skipinitialspace=True, strict=strict
    )


def find_header(lines: list[str], wanted: Wanted, api: Api) -> Header:
    """The header is the first row that has most of the wanted names, under any usual separator."""
    skipped, delimiter = 0, api.delimiter
    if lines and (declared := SEPARATOR_LINE.fullmatch(lines[0])):
        delimiter, skipped = delimiter or declared[1], 1
    candidates = [
        candidate
        for separator in ((delimiter,) if delimiter else DELIMITERS)
        for candidate in _candidates(lines[skipped:], api, separator)
    ]
    if api.columns:
        candidates = [_named_by_file(list(api.columns), candidates, delimiter)]
    header = _likeliest(candidates, wanted, ", or `api.delimiter` or `api.encoding`")
    return header._replace(lines=skipped + header.lines)


def header_among(rows: Iterable[list[str]], wanted: Wanted, api: Api) -> Header:
    """The same for rows that are cut into cells already."""
    filled = [(cells, number) for number, cells in enumerate(rows, 1) if any(cells)]
    candidates = _rated(filled, ",")
    if names := list(api.columns):
        candidates = [_Candidate(",", names, _lines_of_header(names, candidates), 0, 0)]
    return _likeliest(candidates, wanted, "")


def _likeliest(candidates: list[_Candidate], wanted: Wanted, other_cures: str) -> Header:
    folded = {fold(name) for name in wanted.names}
    if not candidates:
        raise ValueError("it is empty, without even a header row")

    def matches(candidate: _Candidate) -> int:
        return len(folded.intersection(map(fold, candidate.cells)))

    def fit(candidate: _Candidate) -> tuple[int, bool, int]:
        named = sum(map(bool, candidate.cells))
        return matches(candidate), named > 1 and named >= candidate.widest_content / 2, -candidate.lines

    best = max(candidates, key=fit)
    below = (each for each in candidates if each.delimiter == best.delimiter and each.lines > best.lines)
    following = next(below, best)
    # A report's settings may end with a line such as `Account,All`, and an empty row.
    if following.lines > best.lines + 1 and 0 < matches(best) == matches(following):
        best = following
    _refuse_records_above(best, candidates)
    last = max(at for at, cell in enumerate(best.cells) if cell)
    titles = [cell or untitled(at) for at, cell in enumerate(best.cells[: last + 1])]
    names = _respell(_numbered(titles) if wanted.keeps_all else titles, wanted)
    missing = wanted.needed.difference(names)
    if not (matches(best) or wanted.optional_header):
        missing = wanted.names
    if missing:
        raise ValueError(
            f"its header has no column {', '.join(sorted(missing))} (found: {str(best.cells)[:300]}); "
            f"set the field's `path`{other_cures}"
        )
    # Some programs end every row, or only the header, with a separator.
    widths = {len(names), len(best.cells), max(len(names), best.usual_width)}
    blank = frozenset(at for at in range(last) if not best.cells[at])
    return Header(best.delimiter, names, best.lines, frozenset(widths), blank)


def _refuse_records_above(header: _Candidate, candidates: list[_Candidate]) -> None:
    """What stands above the header is taken for a title, but not if it is a table with like columns."""
    titles, has_header = set(filter(None, _folded(header.cells))), False
    for row in candidates:
        if row.delimiter == header.delimiter and row.lines < header.lines:
            names = set(filter(None, _folded(row.cells)))
            if has_header and len(names) > 1 and titles.isdisjoint(names):
                raise ValueError(_SECOND_HEADER.format(header.lines))
            has_header |= len(names & titles) > max(1, len(names) / 2)


def _named_by_file(names: list[str], rows: list[_Candidate], delimiter: str | None) -> _Candidate:
    """For a file without a header: the separator is the one that gives most rows a cell for each name."""
    fitting = [row for row in rows if len(row.cells) >= len(names) and not any(row.cells[len(names) :])]
    shapes = Counter((row.delimiter, len(row.cells)) for row in fitting)
    separator, width = max(shapes, key=shapes.__getitem__, default=(delimiter or ",", len(names)))
    return _Candidate(separator, names, _lines_of_header(names, rows), width, width)


def _lines_of_header(names: list[str], rows: list[_Candidate]) -> int:
    """A file whose columns are named for it may have a header all the same. 0 if it starts with none."""
    folded, first = list(map(fold, names)), min((row.lines for row in rows), default=0)
    for row in rows:
        cells = [fold(cell) for cell in row.cells if cell]
        if row.lines == first and sorted(cells) == sorted(folded):
            if cells != folded:
                raise ValueError("its header has the columns in another order; leave out `api.columns`")
            return first
    return 0


def _candidates(lines: list[str], api: Api, delimiter: str) -> list[_Candidate]:
    reader = rows_in(lines, api, delimiter)
    rows = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                rows.append((cells, reader.line_num))
    except csv.Error:
        pass  # with the right separator, reading the rows reports it
    return _rated(rows, delimiter)


def _rated(rows: list[tuple[list[str], int]], delimiter: str) -> list[_Candidate]:
    found = []
    for at, (cells, line) in enumerate(rows):
        below = [row for row, _ in rows[at + 1 : at + 21]] or [cells]
        usual, count = Counter(map(len, below)).most_common(1)[0]
        content = max(sum(map(bool, row)) for row in below)
        found.append(_Candidate(delimiter, cells, line, usual if count == len(below) else 0, content))
    return found


def _numbered(cells: list[str]) -> list[str]:
    names, met = [], Counter[str]()
    for cell in cells:
        met[cell] += 1
        names.append(f"{cell} ({met[cell]})" if cell and met[cell] > 1 else cell)
    return names


class Titles:
    """The cells of a header, to know it when it comes again."""

    def __init__(self, cells: list[Any]) -> None:
        self._folded = _folded(cells)
        texts = [cell for cell in cells if isinstance(cell, str) and cell]
        # Most rows are told from a header by a look at their first and last cells.
        self.spellings = {spell(text) for text in texts for spell in (str, str.lower, str.upper, str.title)}

    def are_repeated_in(self, cells: list[Any], number: int) -> bool:
        """Refuses a header that names other columns: below it, each value would land in the wrong one."""
        if self.spellings.isdisjoint(cells):
            return False
        folded = _folded(cells)
        if folded == self._folded:
            return len(folded) > 1
        names = set(filter(None, folded))
        known = names.intersection(self._folded)
        has_numbers = any(re.fullmatch(r"[\d,:/]+", name) for name in names - known)
        if len(known) > 1 and 2 * len(known) > len(names) and not has_numbers:
            raise ValueError(_SECOND_HEADER.format(number))
        return False


def _folded(cells: list[Any]) -> list[str]:
    """Without the empty cells at its end."""
    return "\0".join("" if cell is None else fold(str(cell)) for cell in cells).rstrip("\0").split("\0")


def _respell(cells: list[str], wanted: Wanted) -> list[str]:
    """The header, with the source file's spelling for each column that it asks for."""
    names = list(cells)
    for name in sorted(wanted.names):
        # A field's own name has had to drop the header's signs.
        is_typed = name not in wanted.copied and (name in wanted.declared or not wanted.keeps_all)
        spell = fold if is_typed else meaning
        same = [at for at, cell in enumerate(cells) if cell == name] or [
            at for at, cell in enumerate(cells) if spell(cell) == spell(name) and cell not in wanted.names
        ]
        if len(same) > 1:
            twins = " and ".join(repr(cells[at]) for at in same)
            raise ValueError(
                f"the columns {twins} could both be `{name}`; set `path` to a name that is unique"
            )
        if same:
            names[same[0]] = name
    return names


def _columns_in(path: str) -> frozenset[str]:
    try:
        return frozenset(names_in(path))
    except JMESPathError:
        return frozenset([path])

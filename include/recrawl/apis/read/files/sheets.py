"""The cells of an Excel workbook. Each keeps the value that is stored, whatever format shows it."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cache, cached_property, partial
from typing import IO, Any, NamedTuple

from lxml import etree
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

# A sheet is held whole, with a place for every cell up to its last row and column.
MAX_AREA = 10_000_000
MAX_UNPACKED = 512 * 1024 * 1024
NO_RESULT = "#UNCALCULATED"
BEFORE_1900 = "#BEFORE1900"
_BLOCK, _OVERLAP = 1024 * 1024, 16 * 1024
_OLE = b"\xd0\xcf\x11\xe0"
_CELL = rb"""<(?:\w+:)?c\s(?=[^<>]*?\br=["']([A-Za-z]{1,9})(\d{1,12})["'])"""
_FORMULA = rb"<f\b[^<]*(?:</f>)?"
_FILLED = re.compile(_CELL + rb"[^<>]*(?<!/)>")
_ERROR = re.compile(_CELL + rb'[^<>]*\bt="e"[^<>]*>(?:' + _FORMULA + rb")?<v>([^<]+)<")
_UNCALCULATED = re.compile(_CELL + rb'(?![^<>]*\bt="str")[^<>]*>' + _FORMULA + rb"(?:<v\s*/>|<v></v>)?()</c>")
_ZERO = re.compile(_CELL + rb"[^<>]*>" + _FORMULA + rb"<v>0</v>()")
_RESULT = re.compile(_FORMULA + rb"<v>(?!0<)[^<]")
_NEGATIVE = re.compile(_CELL + rb"[^<>]*>(?:" + _FORMULA + rb")?<v>(-[^<]+)<")
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, etree.XMLSyntaxError)

Errors = dict[int, dict[int, str]]  # by row and column, from 0


class Span(NamedTuple):
    """A merged cell, at `column` of the row in which it starts."""

    column: int
    width: int
    height: int


class Sheet:
    def __init__(
        self, book: CalamineWorkbook, name: str, errors: Errors, negatives: Callable[[], Errors]
    ) -> None:
        self.name, self._errors, self._negatives = name, errors, cache(negatives)
        self._cells = book.get_sheet_by_name(name)
        self.width, self.area = self._cells.width, self._cells.height * self._cells.width
        self._left = self._cells.start[1] if self._cells.start else 0
        self.spans: dict[int, list[Span]] = {}  # by row, from 0
        for (top, left), (bottom, right) in self._cells.merged_cell_ranges or ():
            if 0 <= (column := left - self._left) < self._cells.width:
                self.spans.setdefault(top, []).append(Span(column, right - left + 1, bottom - top + 1))

    @cached_property
    def last_filled(self) -> dict[int, int]:
        """For each column with a value, the last row that has one. Both count from 0."""
        return {
            column: number
            for number, row in enumerate(self.rows())
            for column, cell in enumerate(row)
            if cell is not None and str(cell).strip()
        }

    def rows(self) -> Iterator[list[Any]]:
        """From the sheet's first row. A cell that is merged down a column counts in each of its rows."""
        sheet, left = self._cells, self._left
        if not (sheet.start and sheet.height):
            return
        reaching: list[tuple[int, int, Any]] = []
        for number, cells in enumerate(sheet.iter_rows()):
            row = list(map(_value, cells[-sheet.width :]))
            # The library makes a time of day of any date that Excel cannot show.
            for column, text in self._negatives().get(number, {}).items() if time in map(type, cells) else ():
                if isinstance(cells[column - left - sheet.width], time):
                    row[column - left] = f"{BEFORE_1900} {text}"
            for column, text in self._errors.get(number, {}).items():
                if 0 <= column - left < len(row):
                    row[column - left] = text
            reaching = [each for each in reaching if number <= each[1]]
            for column, _, value in reaching:
                row[column] = value
            for column, _, height in self.spans.get(number, ()):
                reaching.append((column, number + height - 1, row[column]))
            yield row


class Workbook:
    def __init__(self, file: IO[bytes]) -> None:
        self._archive = archive = zipfile.ZipFile(file)
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError("it is a zip, or an .ods or .xlsb workbook, and no .xlsx")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
            raise ValueError(f"unpacked, it is larger than {MAX_UNPACKED:,} bytes; ask for CSV or Parquet")
        file.seek(0)
        self._book = CalamineWorkbook.from_filelike(file)
        self.names = self._book.sheet_names
        self._awaits_calculation = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        self.visible_names = [
            sheet.name
            for sheet in self._book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]

    def sheet(self, name: str) -> Sheet:
        """Looked over first, as the library hides errors, and aborts on a stray cell far out."""
        height, columns = 0, {b"A"}
        has_formulas = False
        errors: Errors = {}
        for text in self._blocks(name):
            if cells := _FILLED.findall(text):
                letters, numbers = zip(*cells, strict=True)
                columns.update(letters)
                height = max(height, *map(int, numbers))
            has_formulas |= b"<f" in text
            for pattern in (_ERROR, _UNCALCULATED) if b't="e"' in text or b"<f" in text else ():
                _note(errors, pattern, text)
        if self._awaits_calculation and has_formulas and not any(map(_RESULT.search, self._blocks(name))):
            for text in self._blocks(name):  # XlsxWriter saves 0 for each result.
                _note(errors, _ZERO, text)
        if height * (width := max(map(_number, columns))) > MAX_AREA:
            raise ValueError(
                f"the sheet {name} reaches to row {height:,} and column {width:,}, which is over "
                f"{MAX_AREA:,} cells; ask for CSV or Parquet"
            )
        return Sheet(self._book, name, errors, partial(self._negatives, name))

    def _negatives(self, name: str) -> Errors:
        found: Errors = {}
        for text in self._blocks(name):
            _note(found, _NEGATIVE, text)
        return found

    def _blocks(self, name: str) -> Iterator[bytes]:
        rest = b""
        with self._archive.open(self._member_of(name)) as part:
            while block := part.read(_BLOCK):
                yield (text := rest + block)
                rest = text[-_OVERLAP:]

    def _member_of(self, name: str) -> str:
        parser = etree.XMLParser(resolve_entities=False)
        book, links = (
            etree.fromstring(self._archive.read(member), parser)
            for member in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        link = list(book.iterfind(".//{*}sheet"))[self.names.index(name)].xpath(
            "string(@*[local-name()='id'])"
        )
        target = str(links.xpath("string(*[@Id=$link]/@Target)", link=str(link)))
        return "xl/" + target.lstrip("/").removeprefix("xl/")


@contextmanager
def opened(file: IO[bytes]) -> Iterator[Workbook]:
    """Raises ValueError for a damaged workbook, also later."""
    if file.read(len(_OLE)) == _OLE:
        raise ValueError("it is an old .xls workbook, or has a password; it must be saved as a plain .xlsx")
    try:
        yield Workbook(file)
    except (*_DAMAGE, KeyError, RuntimeError) as error:
        raise ValueError(f"it is not an .xlsx workbook, or is cut off or damaged ({error})") from None


def _note(found: Errors, pattern: re.Pattern[bytes], text: bytes) -> None:
    for column, row, said in pattern.findall(text):
        found.setdefault(int(row) - 1, {})[_number(column) - 1] = said.decode() or NO_RESULT


def _value(cell: Any) -> Any:
    if isinstance(cell, float):
        number = Decimal(repr(cell))
        return int(number) if cell.is_integer() else number
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell).total_seconds()), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return None if cell == "" else cell


def _number(column: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(column.upper()[::-1]))

"""CSV, read as it arrives. Every cell stays text: types are for `fields` to give."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice, repeat

from recrawl.apis.read.csv_headers import Header, Titles, Wanted, find_header, rows_in
from recrawl.apis.read.files.doubts import Points, refuse_total
from recrawl.apis.read.unpacking import MAX_LINE
from recrawl.source.sections.api import Api

HEADER_WITHIN = 100  # lines
SAMPLE_BYTES = 1024 * 1024
MAX_COLUMNS = 10_000
MAX_CELLS = 500_000  # in one batch


def read_csv(
    stream: io.BufferedReader, api: Api, wanted: Wanted, max_records: int, max_bytes: int
) -> Iterator[list[dict[str, str]]]:
    """A row with too few or too many cells fails the file, after all the other rows are delivered."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    encoding = api.encoding or "utf-8"
    text = io.TextIOWrapper(stream, encoding, newline="")
    try:
        lines = map(str.removeprefix, text, repeat("\ufeff"))  # Files that were joined have one each.
        sample = [next(lines, "")]
        for line in islice(lines, HEADER_WITHIN + 20):
            sample.append(line)
            if stream.tell() > SAMPLE_BYTES:
                break
        header = find_header(sample, wanted, api)
        if max(header.widths) > MAX_COLUMNS:
            raise ValueError(f"it has more than {MAX_COLUMNS:,} columns")
        sorter = _Sorter(api, header, sample[header.lines - 1] if header.lines else "")
        most = max(1, min(max_records, MAX_CELLS // max(header.widths)))
        points = Points(wanted, has_semicolons=header.delimiter == ";")
        for records in _batches(
            sorter.records(chain(sample[header.lines :], lines)), stream, most, max_bytes
        ):
            refuse_total(records[-1], wanted)
            points.check(records)
            yield records
    except UnicodeError as error:
        raise ValueError(
            f"it is not {encoding} text ({error}); set `api.encoding`, for example to cp1252 or utf-16"
        ) from None
    if sorter.ragged:
        raise ValueError(f"{sorter.ragged:,} of its rows could not be read; the first: {sorter.first_ragged}")


def _batches(
    records: Iterator[dict[str, str]], stream: io.BufferedReader, max_records: int, max_bytes: int
) -> Iterator[list[dict[str, str]]]:
    batch, full_at = [], stream.tell() + max_bytes
    for record in records:
        batch.append(record)
        if len(batch) >= max_records or stream.tell() >= full_at:
            yield batch
            batch, full_at = [], stream.tell() + max_bytes
    if batch:
        yield batch


class _Sorter:
    """Tells records from empty rows, repeated headers and ragged rows."""

    def __init__(self, api: Api, header: Header, header_line: str) -> None:
        self._ignored, self._pads = api.ignore_rows, api.pad_rows
        self._api, self._header = api, header
        self._titles = Titles(list(api.columns) or next(rows_in([header_line], api, header.delimiter)))
        # In prose a space follows the comma, and between cells it seldom does.
        spaced = header.delimiter == "\t" or header.delimiter + " " in header_line
        self._separator = re.compile(re.escape(header.delimiter) + ("" if spaced else "(?! )"))
        self.ragged = 0
        self.first_ragged = ""

    def records(self, lines: Iterator[str]) -> Iterator[dict[str, str]]:
        header, titles = self._header, self._titles.spellings
        names, width = header.names, len(header.names)
        rows, line = rows_in(lines, self._api, header.delimiter, strict=True), 0
        try:
            for number, row in enumerate(rows, header.lines + 1):
                if rows.line_num > line + 1 and self._api.quote is None:
                    self._refuse_swallowed_rows(row, header.lines + line + 1)
                line = rows.line_num
                is_plain = len(row) == width and row[0] and row[0] not in titles and row[-1] not in titles
                if (is_plain and not self._ignored) or self._is_record(row, number, header.lines + line):
                    yield dict(zip(names, row, strict=False))
        except csv.Error as error:
            raise ValueError(
                f"near line {header.lines + line + 1}, it is cut off or a quote is out of place ({error}); "
                "if its cells are never quoted, set `api.quote: none`"
            ) from None

    def _refuse_swallowed_rows(self, cells: list[str], line: int) -> None:
        """Two stray quotes make one cell of all the rows between them."""
        lines = [text for text in re.split(r"[\r\n]+", self._header.delimiter.join(cells)) if text]
        rows = [self._separator.split(text) for text in lines]
        if len(rows) > 1 and all(len(row) > 1 and row[0] and len(row) in self._header.widths for row in rows):
            raise ValueError(
                f"a quote in line {line} joins {len(rows):,} lines that each look like a row; if cells are "
                "never quoted, set `api.quote: none`, and if that is one cell, `api.quote: '\"'`"
            )

    def _is_record(self, cells: list[str], number: int, line: int) -> bool:
        width = len(self._header.names)
        if not "".join(cells).strip():
            return False
        text = self._header.delimiter.join(cells)
        if (self._ignored and self._ignored.search(text)) or self._titles.are_repeated_in(cells, number):
            return False
        if self._pads and len(cells) < width:
            cells += [""] * (width - len(cells))
            return True
        if len(cells) in self._header.widths and not "".join(cells[width:]).strip():
            return True
        self.ragged += 1
        self.first_ragged = self.first_ragged or (
            f"row {number} has {len(cells)} cells where the header names {width} "
            f"(line {line}: {text[:200]}); "
            "to leave out notes, set `api.ignore_rows`"
            + ("; to accept short rows, `api.pad_rows`" if len(cells) < width else "")
        )
        return False

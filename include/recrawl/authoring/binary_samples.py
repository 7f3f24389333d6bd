"""The first records of a workbook or a Parquet file."""

from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any

from recrawl.apis.read.csv_headers import Wanted
from recrawl.apis.read.files.csv_files import HEADER_WITHIN
from recrawl.source.sections.api import Api

SAMPLED = 1000
SAMPLED_BYTES = 4 * 1024 * 1024


def parquet_sample(file: IO[bytes]) -> list[Any]:
    from recrawl.apis.read.files.parquet_files import read_parquet

    return list(islice(chain.from_iterable(read_parquet(file, SAMPLED, SAMPLED_BYTES)), SAMPLED))


def workbook_sample(file: IO[bytes]) -> tuple[list[Any], str | None]:
    """Of its largest sheet, which is named if another may pass for it. A name would hide later sheets."""
    from recrawl.apis.read.files.sheets import opened
    from recrawl.apis.read.files.workbooks import read_workbook

    with opened(file) as book:
        areas = {name: book.sheet(name).area for name in book.visible_names}
    largest = max(areas, key=areas.__getitem__) if len(areas) > 1 else None
    file.seek(0)
    any_columns = Wanted(frozenset(), frozenset(), optional_header=True)
    batches = read_workbook(file, Api.model_construct(sheet=largest), any_columns, 1)
    records = next(batches, [])
    with suppress(ValueError):  # A note below the records is for the preview to tell of.
        for batch in islice(batches, SAMPLED - 1):
            records += batch
    if largest is None:
        return records, None
    file.seek(0)
    names = {name.casefold() for record in records[:1] for name in record}
    with opened(file) as book:
        others = (islice(book.sheet(name).rows(), HEADER_WITHIN) for name in areas if name != largest)
        has_rival = any(
            str(cell).strip().casefold() in names for rows in others for row in rows for cell in row
        )
    return records, largest if has_rival else None

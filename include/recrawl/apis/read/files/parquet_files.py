"""Parquet, a batch of rows at a time."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from recrawl.apis.read.arrow import as_written
from recrawl.apis.read.plain import to_json
from recrawl.records.json import loads

MAX_CELLS = 500_000  # in one batch
READ_BUFFER = 1024 * 1024


def read_parquet(file: IO[bytes], max_records: int, max_bytes: int) -> Iterator[list[dict[str, Any]]]:
    try:
        parquet = pyarrow.parquet.ParquetFile(
            file, buffer_size=READ_BUFFER, pre_buffer=False, page_checksum_verification=True
        )
        for number in range(parquet.num_row_groups):
            group = parquet.metadata.row_group(number)
            fitting = max_bytes * group.num_rows // max(group.total_byte_size, 1)
            size = max(1, min(max_records, fitting, MAX_CELLS // max(group.num_columns, 1)))
            for batch in parquet.iter_batches(size, row_groups=[number], use_threads=False):
                yield loads(to_json(as_written(batch)))
    except (pyarrow.ArrowException, OSError, OverflowError, TypeError) as error:
        raise ValueError(f"it is not Parquet, or is cut off or damaged ({str(error)[:200]})") from None

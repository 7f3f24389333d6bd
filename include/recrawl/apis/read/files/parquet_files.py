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


def _counted_indexes(parquet: Any) -> dict[str, Iterator[int]]:
    """Of an index of evenly spaced numbers, pandas writes only a description."""
    described = (parquet.schema_arrow.pandas_metadata or {}).get("index_columns", ())
    ranges = {
        str(each["name"]): range(each["start"], each["stop"], each["step"])
        for each in described
        if isinstance(each, dict) and each["name"]
    }
    # A file that was cut down afterwards may still carry the description.
    return {name: iter(values) for name, values in ranges.items() if len(values) == parquet.metadata.num_rows}


def read_parquet(file: IO[bytes], max_records: int, max_bytes: int) -> Iterator[list[dict[str, Any]]]:
    try:
        parquet = pyarrow.parquet.ParquetFile(
            file,
            buffer_size=READ_BUFFER,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # As nanoseconds, Spark's dates wrap round after 2262.
        )
        indexes = _counted_indexes(parquet)
        for number in range(parquet.num_row_groups):
            group = parquet.metadata.row_group(number)
            fitting = max_bytes * group.num_rows // max(group.total_byte_size, 1)
            size = max(1, min(max_records, fitting, MAX_CELLS // max(group.num_columns, 1)))
            for batch in parquet.iter_batches(size, row_groups=[number], use_threads=False):
                records = as_written(batch)
                for name, values in indexes.items():
                    for record in records:
                        record.setdefault(name, next(values))
                yield loads(to_json(records))
    except (pyarrow.ArrowException, OSError, OverflowError, TypeError, KeyError) as error:
        raise ValueError(f"it is not Parquet, or is cut off or damaged ({str(error)[:200]})") from None

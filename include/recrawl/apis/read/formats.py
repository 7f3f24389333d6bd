"""The records of an answer in any format, in batches of bounded size."""

from collections.abc import Iterator
from typing import Any

from recrawl.apis.read.answers import KEPT_START, Answer
from recrawl.apis.read.csv_headers import wanted_columns
from recrawl.apis.read.documents import JsonDocument
from recrawl.apis.read.files.csv_files import read_csv
from recrawl.apis.read.files.jsonl_files import read_jsonl
from recrawl.apis.read.unpacking import spooled, unpacked
from recrawl.source import Source

BATCH_RECORDS = 5000
BATCH_BYTES = 4 * 1024 * 1024


def batches_of(source: Source, answer: Answer, *, vouched: bool) -> Iterator[tuple[list[Any], bool]]:
    """Each batch, and whether it is known to be the answer's last. Raises ValueError."""
    assert source.api
    if answer.streamed:
        for records in _streamed(source, answer):
            yield records, False
        return
    document = answer.document
    records = document.records(source.api.records, vouched)
    if isinstance(document, JsonDocument) and len(records) == 1:
        _refuse_envelope(source, document, records[0])
    for start in range(0, len(records), BATCH_RECORDS):
        yield records[start : start + BATCH_RECORDS], start + BATCH_RECORDS >= len(records)


def _streamed(source: Source, answer: Answer) -> Iterator[list[Any]]:
    api = source.api
    assert api
    if api.format == "xlsx":
        from recrawl.apis.read.files.workbooks import read_workbook

        with spooled(answer.response.reader) as file:
            yield from read_workbook(file, api, wanted_columns(source), BATCH_RECORDS)
        return
    if api.format == "parquet":
        from recrawl.apis.read.files.parquet_files import read_parquet

        with spooled(answer.response.reader) as file:
            yield from read_parquet(file, BATCH_RECORDS, BATCH_BYTES)
        return
    with unpacked(answer.response.reader, api.format, api.member, source.max_body) as stream:
        answer.start = stream.peek()[:KEPT_START]
        if api.format == "csv":
            yield from read_csv(stream, api, wanted_columns(source), BATCH_RECORDS, BATCH_BYTES)
            return
        for at, records in enumerate(read_jsonl(stream, api.records, BATCH_RECORDS, BATCH_BYTES)):
            if not at and len(records) == 1 and not api.records:
                _refuse_envelope(source, JsonDocument(records[0]), records[0])
            yield records


def _refuse_envelope(source: Source, document: JsonDocument, record: Any) -> None:
    """An object where a list was expected is one record if it has a key; else an error, or a wrapper."""
    assert source.api
    path = source.api.records
    if source.hook or source.api.detail or not isinstance(document.value(path or "@"), dict):
        return
    keys = [(name, source.fields[name]) for name in source.key_fields if source.fields[name].value is None]
    if not keys:
        keys = [(name, field) for name, field in source.fields.items() if field.value is None]
    found = (
        JsonDocument(record).value(field.path) if field.path else record.get(name) for name, field in keys
    )
    if keys and all(value is None for value in found):
        names = ", ".join(name for name, _ in keys[:5])
        raise ValueError(f"it is neither a list of records nor one record with {names}{document.advice()}")

"""Tombstones that no `deleted_if` names: a record that says it is deleted, and has little else."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from recrawl.records.fields import Readings
from recrawl.records.raw import is_element
from recrawl.source import Source

_MARKS = ("deleted", "_deleted", "is_deleted", "isDeleted")
# Its stub keeps so many keys of the feed's own that it may lack less than half of the fields.
_COUCHDB_CHANGE = frozenset(["seq", "id", "changes"])
_READS_A_MARK = re.compile(r"(?i)(?<![a-z])(?:is)?deleted(?![a-z_])|@status")


def telling_fields(source: Source) -> list[str]:
    """Those that a stub lacks. None where the file has its own use for the mark."""
    api = source.api
    if not api or api.deleted_if or api.format not in ("json", "jsonl", "xml") or source.branch:
        return []
    kept = {*source.key_fields, api.cursor and api.cursor.field}
    paths = {name: field.xpath or field.path or name for name, field in source.fields.items()}
    marks = {name for name, path in paths.items() if _READS_A_MARK.search(path)}
    if not marks.isdisjoint(source.layout.declared):
        return []
    return [name for name in paths if name not in kept | marks and source.fields[name].value is None]


def stubs_among(records: list[Any], readings: Mapping[str, Readings], telling: list[str]) -> set[int]:
    if telling and records and isinstance(records[0], dict) and records[0].keys() >= _COUCHDB_CHANGE:
        return {row for row, record in enumerate(records) if _says_deleted(record)}
    lacking = [readings[name].blanks for name in telling if name in readings and readings[name].blanks]
    if 2 * len(lacking) <= len(telling):
        return set()
    lacks = Counter(row for rows in lacking for row in rows)
    return {row for row, fields in lacks.items() if 2 * fields > len(telling) and _says_deleted(records[row])}


def _says_deleted(record: Any) -> bool:
    if is_element(record):  # OAI-PMH says it in the header.
        return any(each.get("status") == "deleted" for each in (record, *record[:1]))
    return isinstance(record, dict) and any(record.get(mark) is True for mark in _MARKS)

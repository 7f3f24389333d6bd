"""The version of each record: microseconds since the epoch, or an id."""

from datetime import UTC, datetime, timedelta, tzinfo
from itertools import repeat
from operator import floordiv, sub
from typing import Any
from zoneinfo import ZoneInfo

from recrawl.records.values.numbers import read_integer
from recrawl.records.values.text import Unreadable
from recrawl.records.values.times import EPOCH, TimeReader
from recrawl.records.values.whole_columns import shortcut
from recrawl.source import Source

_MICROSECOND = timedelta(microseconds=1)


def time_reader(source: Source, name: str | None) -> TimeReader:
    """How a field's times are read. The cursor's field, declared or not, falls back on its settings."""
    field = source.fields.get(name or "")
    pattern, zone, locale = (
        (field.format, _zone(field.timezone), field.locale) if field else (None, None, None)
    )
    cursor = source.cursor
    if cursor is None or cursor.field != name or cursor.type != "time":
        return TimeReader(pattern, zone, locale)
    zone = zone or _zone(cursor.timezone) or UTC
    return TimeReader(pattern or cursor.format, zone, locale, format_is_hint=pattern is None)


class Versions:
    def __init__(self, source: Source, name: str, *, is_id: bool) -> None:
        field = source.fields.get(name)
        self._is_id = is_id
        self._is_canonical = field is not None and field.type == "timestamp" and not field.many
        self._times = time_reader(source, name)
        if field and field.type == "date":
            self._times = TimeReader(zone=self._times.zone)
        self._shortcut = shortcut("integer" if is_id else "timestamp", self._times)

    def of(self, values: list[Any]) -> list[int | None]:
        """From a declared field's stored values, or from what a path found."""
        if None in values:
            versions = iter(self.of([value for value in values if value is not None]))
            return [None if value is None else next(versions) for value in values]
        texts: list[str] | None = None
        if self._is_canonical and not self._is_id:
            texts = values
        elif self._shortcut and values:
            texts = self._shortcut(values, set(map(type, values)))
        if texts is None:
            return list(map(self._of_one, values))
        if self._is_id:
            return list(map(int, texts))
        spans = map(sub, map(datetime.fromisoformat, texts), repeat(EPOCH))
        return list(map(floordiv, spans, repeat(_MICROSECOND)))

    def _of_one(self, value: Any) -> int | None:
        try:
            if self._is_id:
                return int(read_integer(value, None))
            moment = self._times.instant(value)
        except Unreadable:
            return None
        return (moment - EPOCH) // _MICROSECOND


def _zone(name: str | None) -> tzinfo | None:
    return ZoneInfo(name) if name else None

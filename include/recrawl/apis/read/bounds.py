"""A slice's range, and how its ends are written for the server.

The range that is sent always contains the range that was planned: reading a record twice costs
nothing, and missing one is silent.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from recrawl.source.sections.cursor import Cursor
from recrawl.source.versions import to_time, to_version

MICROSECOND = timedelta(microseconds=1)
SECOND = timedelta(seconds=1)
DAY = timedelta(days=1)
WEEK = timedelta(days=7)
MONTH = timedelta(days=31)
YEAR = timedelta(days=366)
EPOCH_UNITS = {"epoch": SECOND, "epoch_ms": timedelta(milliseconds=1)}
# strftime directives by the smallest unit that they show.
UNITS = (
    ("f", MICROSECOND),
    ("STsXcr", SECOND),
    ("MR", timedelta(minutes=1)),
    ("HIkl", timedelta(hours=1)),
    ("dejFDxuwaA", DAY),
    ("UVW", WEEK),
    ("mbBh", MONTH),
)


class Bounds(NamedTuple):
    """What one slice asks for. `since` and `until` are versions, with the overlap already taken off."""

    item: str | None = None
    since: int | None = None
    until: int | None = None
    given: dict[str, Any] | None = None  # further placeholders, from the server: `sync` and `job`
    is_verifying: bool = False  # so a request may be spent on a mere doubt


def stride(cursor: Cursor) -> int | None:
    """How long a planned slice may be, so that it is still within `cursor.window` once rounded outward."""
    span = cursor.window_span
    if span is None or cursor.type == "id":
        return span
    slack = 2 * unit_of(cursor)
    return span - slack if span >= 4 * slack else span


def unit_of(cursor: Cursor) -> int:
    """The smallest step between two versions that the server can be told."""
    return 1 if cursor.type == "id" else _unit(cursor.format) // MICROSECOND


def edge_below(cursor: Cursor, version: int) -> int:
    """The latest version up to this one that `cursor.format` writes exactly, and in one meaning."""
    unit = _file_period(cursor) if cursor.names_files else _unit(cursor.format)
    if cursor.type == "id" or cursor.format in EPOCH_UNITS:
        return version - version % (unit // MICROSECOND if cursor.names_files else unit_of(cursor))
    moment = to_time(version).astimezone(zone_of(cursor))
    moment -= timedelta(seconds=_repeated_seconds(moment))
    return to_version(_start_of_unit(moment, unit, cursor.format))


def middle_of(cursor: Cursor, since: int, until: int) -> int | None:
    """Where to split a range, unless the server cannot be told any version inside it."""
    edges = (edge_below(cursor, version) for version in ((since + until) // 2, until - 1))
    return next((edge for edge in edges if since < edge < until), None)


def file_periods(cursor: Cursor, since: int, until: int) -> Iterator[tuple[int, int]]:
    """The start and end of each day, or other period, that has a file of its own."""
    length = _file_period(cursor) // MICROSECOND
    # Days and months differ in length, and a new year may cut a week down to one day.
    steps = [halves / 14 for halves in range(1, 16)] if _file_period(cursor) == WEEK else [1.5]
    start = edge_below(cursor, since)
    while start <= until:
        edges = (edge_below(cursor, start + int(length * step)) for step in steps)
        end = next((edge for edge in edges if edge > start), start + length)
        yield start, min(end, until)
        start = end


def _file_period(cursor: Cursor) -> timedelta:
    assert isinstance(cursor.window, timedelta)
    return max(_unit(cursor.format), min(cursor.window, DAY))


def exact_since(cursor: Cursor, version: int) -> int:
    """For a request that takes a version as it is."""
    return version - _steps_back(cursor, version)


def since_for(cursor: Cursor, edge: int) -> int:
    """The `since` of a request that is to name this very edge."""
    return edge + _steps_back(cursor, edge)


def _steps_back(cursor: Cursor, version: int) -> bool:
    """On the watermark itself, or on the seam of two windows, a `>` filter would skip records."""
    is_tight = bool(cursor.window_span or not cursor.overlap_span) and not cursor.names_files
    return cursor.type == "time" and version > cursor.start_version and is_tight


def write_since(cursor: Cursor, version: int) -> str | int:
    if cursor.type == "id":
        return version
    return _write(exact_since(cursor, version), cursor.format, zone_of(cursor), upward=False)


def write_until(cursor: Cursor, version: int) -> str | int:
    if cursor.type == "id":
        return version
    return _write(version, cursor.format, zone_of(cursor), upward=True)


def zone_of(cursor: Cursor | None) -> tzinfo:
    return UTC if cursor is None or cursor.timezone == "UTC" else ZoneInfo(cursor.timezone)


def _write(version: int, spelling: str, zone: tzinfo, *, upward: bool) -> str | int:
    unit = _unit(spelling)
    if unit <= SECOND:
        size = unit // MICROSECOND
        count = -(-version // size) if upward else version // size
        if spelling in EPOCH_UNITS:
            return count
        version = count * size
    moment = to_time(version).astimezone(zone)
    if spelling == "iso":
        return moment.isoformat().replace("+00:00", "Z")
    if "%z" not in spelling and (repeated := _repeated_seconds(moment)):
        moment += timedelta(seconds=repeated if upward else -repeated)
    if upward and unit > SECOND:
        moment = _start_of_unit(moment - MICROSECOND, unit, spelling) + unit
    return moment.strftime(spelling)


def _repeated_seconds(moment: datetime) -> float:
    """When clocks go back, an hour occurs twice, and the server may take the other one."""
    return abs(moment.replace(fold=1).timestamp() - moment.replace(fold=0).timestamp())


def _unit(spelling: str) -> timedelta:
    if spelling == "iso":
        return SECOND
    if spelling in EPOCH_UNITS:
        return EPOCH_UNITS[spelling]
    shown = set(re.findall(r"%[-_0^]?(.)", spelling))
    return next((unit for directives, unit in UNITS if shown.intersection(directives)), YEAR)


def _start_of_unit(moment: datetime, unit: timedelta, spelling: str) -> datetime:
    midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    if unit <= DAY:
        return moment - (moment - midnight) % unit
    if unit == WEEK:  # It begins on a Sunday or a Monday, or with a year or a month.
        days = (midnight - back * DAY for back in range(7))
        return min(day for day in days if day.strftime(spelling) == moment.strftime(spelling))
    return midnight.replace(day=1, month=moment.month if unit == MONTH else 1)

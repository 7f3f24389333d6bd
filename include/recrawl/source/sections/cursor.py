"""The `api.cursor:` section: how a run asks for what changed."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, PlainValidator, PrivateAttr, model_validator

from recrawl.source import values
from recrawl.source.problems import Problem
from recrawl.source.sections.base import Section, setting
from recrawl.source.values import Name, TimeZone
from recrawl.source.versions import to_span, to_time, to_version

# The most by which a server's rounding and time zone can widen a range.
ROUNDING = to_span(timedelta(days=2))

_TICKS = {"epoch": 1_000_000, "epoch_ms": 1_000}
_WHOLE = re.compile(r"-?[0-9]{1,19}")


def _span(value: object) -> timedelta | int:
    typed = values.text(value).strip()
    return int(typed) if _WHOLE.fullmatch(typed) and typed[0] != "-" else values.duration(typed)


def _format(value: str) -> str:
    if value.lower() in ("iso", *_TICKS):
        return value.lower()
    if "%" not in value:
        raise Problem(
            f"`{value}` is not a format; write iso, epoch, epoch_ms or strftime, such as '%Y-%m-%d'"
        )
    return value


Span = Annotated[
    timedelta | int, PlainValidator(_span), values.shown_as("duration or count", "string", "integer")
]


class Cursor(Section):
    lone_key = "field"

    field: Name | None = setting(
        None,
        "The field, or path, that orders a record's versions. Without it the watermark is the run's start.",
    )
    type: Annotated[Literal["time", "id"], values.word("time", "id")] = setting(
        "time", "Whether the cursor is a time or a growing integer."
    )
    start: Name | None = setting(
        None,
        "Where a first run, a full pass and an unbounded backfill begin. With `earliest` they send no "
        "`${since}`.",
        shown="2000-01-01; 0 for an id",
    )
    overlap: Span | None = setting(
        None, "How far behind the watermark to read again, for late commits.", shown="10m; 0 for an id"
    )
    format: Annotated[Name, AfterValidator(_format)] = setting(
        "iso", "How `${since}` and `${until}` are written: `iso`, `epoch`, `epoch_ms` or strftime."
    )
    timezone: TimeZone = setting("UTC", "The zone of `${since}`, `${until}` and `start`.")
    window: Span | None = setting(None, "Cuts the range into slices of this length, loaded in parallel.")
    log: bool = setting(
        False, "The API lists every version of a record, so two versions with one key are no `key_clash`."
    )

    _names_files: bool = PrivateAttr(False)

    @property
    def names_files(self) -> bool:
        """Whether `${since}` is the date in a file's name, so that each window is one file."""
        return self._names_files

    def naming_files(self) -> Self:
        is_daily = self.window == timedelta(days=1) and not self.has("format")
        cursor = self.model_copy(update={"format": "%Y-%m-%d"} if is_daily else {})
        cursor._names_files = True
        vars(cursor)["log"] = self.log or not self.has("log")  # A later file may list a record again.
        return cursor

    @property
    def keeps_old_versions(self) -> bool:
        """A log, or a file for each day, goes on listing a record's earlier versions."""
        return self.log or self.names_files

    @property
    def gives_versions(self) -> bool:
        return bool(self.field) or self.names_files

    @property
    def has_no_start(self) -> bool:
        return (self.start or "").lower() == "earliest"

    @property
    def has_chosen_start(self) -> bool:
        return bool(self.start) and not self.has_no_start

    @property
    def start_version(self) -> int:
        if self.has_no_start:
            return 0
        if self.type == "id":
            return int(self.start or 0)
        return self._time_version((self.start or "2000-01-01").strip())

    @property
    def well_before_start(self) -> int:
        """An API that heeds the start lists nothing older."""
        return self.start_version - (ROUNDING if self.type == "time" else 0)

    @property
    def overlap_span(self) -> int:
        if self.overlap is None:
            return 0 if self.type == "id" else to_span(timedelta(minutes=10))
        return self.overlap if isinstance(self.overlap, int) else to_span(self.overlap)

    @property
    def window_span(self) -> int | None:
        return to_span(self.window) if isinstance(self.window, timedelta) else self.window

    def _time_version(self, typed: str) -> int:
        if typed == "0" or (self.format in _TICKS and _WHOLE.fullmatch(typed)):
            return int(typed) * _TICKS.get(self.format, 0)
        with suppress(ValueError, re.error):
            return self._zoned(datetime.strptime(typed, self.format))  # noqa: DTZ007
        year_first = re.sub(
            r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", lambda day: f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}", typed
        )
        return self._zoned(datetime.fromisoformat(year_first.upper()))

    def _zoned(self, time: datetime) -> int:
        return to_version(time if time.tzinfo else time.replace(tzinfo=ZoneInfo(self.timezone)))

    @model_validator(mode="after")
    def _in_its_own_units(self) -> Self:
        if self.window is not None and not self.window:
            raise Problem("must be more than 0; remove it to read the range as one slice", "window")
        if self.has_no_start and self.window:
            raise Problem("windows need a place to begin; write one, or remove `window`", "start")
        if self.type == "id":
            self._check_ids()
        else:
            self._check_times()
        return self

    def _check_ids(self) -> None:
        if self.field is None:
            raise Problem("an id cursor needs `field`, the id that grows", "type")
        if (
            self.start
            and not self.has_no_start
            and not (_WHOLE.fullmatch(self.start) and abs(int(self.start)) < 2**63)
        ):
            raise Problem("an id cursor starts at a whole number, such as 0", "start")
        for key in ("overlap", "window"):
            if isinstance(span := getattr(self, key), timedelta) and span:
                raise Problem("an id cursor counts ids; write a whole number, such as 1000", key)
        if self.format != "iso":
            raise Problem("has no effect on an id cursor; remove it", "format")

    def _check_times(self) -> None:
        for key in ("overlap", "window"):
            if isinstance(span := getattr(self, key), int) and span:
                raise Problem(f"needs a unit, such as {span}m or {span}d; for ids, set `type: id`", key)
        try:
            to_time(self.start_version - self.overlap_span)
        except (ValueError, OverflowError):
            fix = "write it year first, as 2026-01-31 or 2026-01-31T08:00:00Z; for ids, set `type: id`"
            raise Problem(f"`{self.start}` is not a time; {fix}", "start") from None

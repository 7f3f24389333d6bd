"""Dates and instants. A time without a zone, or a day that could be a month, is refused."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Any

import msgspec

from recrawl.records.values.spelling import NOT_A_DATE, in_english, parse_spelled, with_english_halves
from recrawl.records.values.text import Unreadable, collapse

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
ISO_TIME = r"[0-9]{4}-[0-9][0-9]-[0-9][0-9][T ](?:[01][0-9]|2[0-3]):[0-9][0-9]:[0-9][0-9](?:\.[0-9]{1,9})?"
ISO_ZONE = r"(?:Z|[+-](?:0[0-9]|1[0-5]):[0-5][0-9])"

DAY_AND_HOUR = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d"  # 2026010510, which is an epoch too

_ISO = re.compile(f"{ISO_TIME}{ISO_ZONE}?")
_COMPACT = re.compile(
    r"((?:19|20)[0-9]{6})(?:T?((?:[01][0-9]|2[0-3])[0-9]{2}(?:[0-9]{2})?)(Z|[+-](?:0[0-9]|1[0-5])[0-5][0-9])?)?"
)
_NUMBER = re.compile(r"-?([0-9]+)(\.[0-9]+)?")
_MICROSECONDS = {"epoch": 10**6, "epoch_ms": 10**3}
_UNIT_BY_DIGITS = {9: "epoch", 10: "epoch", 12: "epoch_ms", 13: "epoch_ms"}
_LONGEST = 200


@dataclass(frozen=True)
class TimeReader:
    format: str | None = None
    zone: tzinfo | None = None
    locale: str | None = None
    # The cursor's format is how requests write a time. Records may write it otherwise.
    format_is_hint: bool = False

    @property
    def reads_iso(self) -> bool:
        """Whether ISO 8601 means what it says: not so under a format such as %Y-%d-%m."""
        order = "".join(re.findall("%([YmdHMS])", self.format or ""))
        could_match = self.format is not None and self.format.startswith("%Y-")
        return self.format in (None, "iso") or (
            self.format_is_hint and ("YmdHMS".startswith(order) or not could_match)
        )

    def read_date(self, value: Any) -> str:
        """The day as written, or in `timezone` where the value is an instant."""
        try:
            moment = self._parse(value)
            if moment.tzinfo and self.zone:
                moment = moment.astimezone(self.zone)
        except OverflowError:
            raise Unreadable(NOT_A_DATE) from None
        return moment.date().isoformat()

    def read_timestamp(self, value: Any) -> str:
        return str(msgspec.to_builtins(self.instant(value)))

    def instant(self, value: Any) -> datetime:
        try:
            moment = self._parse(value)
            return (moment if moment.tzinfo else self._in_zone(moment)).astimezone(UTC)
        except OverflowError:
            raise Unreadable("is outside the years 1 to 9999; check format") from None

    def _in_zone(self, moment: datetime) -> datetime:
        if self.zone is None:
            raise Unreadable("has no time zone; set timezone")
        local = moment.replace(tzinfo=self.zone)
        if local.utcoffset() != local.replace(fold=1).utcoffset():
            raise Unreadable("falls in an hour that daylight saving skips or repeats; check timezone")
        return local

    def _parse(self, value: Any) -> datetime:
        if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal | date):
            raise Unreadable(NOT_A_DATE)
        text = collapse(str(value))
        if len(text) > _LONGEST:
            raise Unreadable(NOT_A_DATE)
        if (
            isinstance(value, date)
            or self.format in (None, "iso")
            or (self.reads_iso and _ISO.fullmatch(text))
        ):
            readers = [self._unaided]
        elif not self.format_is_hint:
            readers = [self._formatted]
        elif self.format in _MICROSECONDS:
            readers = [self._unaided, self._formatted]
        else:
            readers = [self._formatted, self._unaided]
        for read in readers:
            try:
                return read(text)
            except Unreadable as problem:
                reason = str(problem)
            except (ValueError, OverflowError):
                reason = "is no date or time that exists; check format"
        raise Unreadable(reason)

    def _unaided(self, text: str) -> datetime:
        if _ISO.fullmatch(text):
            return datetime.fromisoformat(text)
        if compact := _COMPACT.fullmatch(text):
            return datetime.fromisoformat(f"{compact[1]}T{compact[2] or '00'}{compact[3] or ''}")
        if number := _NUMBER.fullmatch(text):
            if len(number[1]) == len("46053"):  # As an epoch, it would be a moment of 1970.
                raise Unreadable("may be a spreadsheet's count of days; have its cell saved as a date")
            if text[0] in "-0" or len(number[1]) not in _UNIT_BY_DIGITS:
                raise Unreadable("is a number of no evident unit; set format: epoch or epoch_ms")
            return _from_epoch(text, _UNIT_BY_DIGITS[len(number[1])])
        return parse_spelled(text, self.locale, self.zone)

    def _formatted(self, text: str) -> datetime:
        pattern = collapse(self.format or "")
        mismatch = Unreadable("does not match format")
        if pattern in _MICROSECONDS:
            if not _NUMBER.fullmatch(text):
                raise mismatch
            return _from_epoch(text, pattern)
        if not re.search("%[YyGcx]", pattern):
            raise Unreadable("has no year; put %Y in format")
        if "%I" in pattern and "%p" not in pattern:
            raise Unreadable("could be before or after noon; put %p or %H in format")
        if "%b" in pattern or "%B" in pattern:
            text = in_english(text, self.locale, abbreviated="%b" in pattern)
        if "%p" in pattern:
            text = with_english_halves(text)
        try:
            moment = datetime.strptime(text, pattern)  # noqa: DTZ007
        except (ValueError, re.error):
            raise mismatch from None
        # strptime reads 2026111 as November 1st, and takes %Z and a literal Z for no zone at all.
        if text.isdigit() and len(moment.strftime(pattern)) != len(text):
            raise mismatch
        if moment.tzinfo is None and re.search(r"(?:\dZ|UTC|GMT)$", text) and not self._writes_local_z(text):
            return moment.replace(tzinfo=UTC)
        return moment

    def _writes_local_z(self, text: str) -> bool:
        return self.zone is not None and not self.format_is_hint and text.endswith("Z")


def _from_epoch(number: str, unit: str) -> datetime:
    numerator, denominator = Decimal(number).as_integer_ratio()
    return EPOCH + timedelta(microseconds=numerator * _MICROSECONDS[unit] // denominator)

"""A version is an integer that orders the states of a record: an id, or microseconds since the epoch."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


def to_version(time: datetime) -> int:
    """A time without a zone is taken as UTC."""
    return to_span((time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH)


def to_time(version: int) -> datetime:
    return _EPOCH + version * _TICK


def to_span(duration: timedelta) -> int:
    return duration // _TICK

"""How old a table may get before it counts as stale."""

from datetime import timedelta

from recrawl.source import Source

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_PRESETS = {
    "@hourly": _HOUR,
    "@daily": _DAY,
    "@weekly": 7 * _DAY,
    "@monthly": 31 * _DAY,
    "@quarterly": 92 * _DAY,
    "@yearly": 366 * _DAY,
}
_QUEUEING = timedelta(minutes=10)


def allowed_age(source: Source) -> timedelta | None:
    """`alerts.stale_after`, else time for two scheduled runs. None where nothing is scheduled."""
    if source.alerts.stale_after:
        return source.alerts.stale_after
    gap = longest_gap(source.schedule)
    return None if gap is None else 2 * gap + _QUEUEING


def longest_gap(schedule: str | timedelta) -> timedelta | None:
    """For cron, the cycle of its coarsest restricted field: an upper bound, so never a false alarm."""
    if isinstance(schedule, timedelta):
        return schedule
    if " " not in schedule:
        return _PRESETS.get(schedule)
    _, hour, day, month, weekday = (part not in ("*", "?") for part in schedule.split()[:5])
    if month:
        return 366 * _DAY
    if day or "#" in schedule or "l" in schedule.lower():
        return 61 * _DAY
    if weekday:
        return 7 * _DAY
    return _DAY if hour else _HOUR

"""Counts, sizes and times as people say them."""

from datetime import UTC, datetime, timedelta

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def span(duration: timedelta) -> str:
    """In the largest unit that loses little: 47 hours is not "1 day"."""
    seconds = int(abs(duration).total_seconds())
    for unit, length in _UNITS:
        if seconds >= 2 * length or length <= seconds < length + 60:
            return count(seconds // length, unit)
    return count(seconds, "second")


def relative(time: datetime, now: datetime) -> str:
    if abs(now - time) < timedelta(seconds=5):
        return "just now"
    return f"{span(now - time)} ago" if time < now else f"in {span(time - now)}"


def stamp(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def moment(time: datetime, now: datetime) -> str:
    return f"{stamp(time)} ({relative(time, now)})"


def size(amount: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if amount < 999.5:
            return f"{amount:.{1 if amount < 9.95 and unit != 'B' else 0}f} {unit}"
        amount /= 1000
    return f"{amount:,.1f} TB"


def percent(share: float) -> str:
    """Never rounded to all or nothing."""
    if 0.999 < share < 1:
        return "99.9%"
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"

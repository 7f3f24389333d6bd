"""The `schedule` key: cron, a preset, a duration or `manual`."""

import re
from datetime import timedelta

from recrawl.source.problems import Problem, suggestion
from recrawl.source.values import positive_duration, text

PRESETS = ("@hourly", "@daily", "@weekly", "@monthly", "@quarterly", "@yearly", "@once")
_SYNONYMS = {"@annually": "@yearly", "@midnight": "@daily"}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
# Each cron field: what it is, its range, its names, and the special forms that Airflow accepts in it.
_FIELDS = (
    ("minute", 0, 59, (), None),
    ("hour", 0, 23, (), None),
    ("day of month", 1, 31, (), r"l|\?"),
    ("month", 1, 12, _MONTHS, None),
    ("day of week", 0, 7, _DAYS, rf"\?|l[0-7]|(?:[0-7]|{'|'.join(_DAYS)})#[1-5]"),
    ("second", 0, 59, (), None),
)


def read_schedule(value: object) -> str | timedelta:
    parts = text(value).split()
    typed = " ".join(parts).lower()
    if typed in ("manual", "@manual"):
        return "manual"
    preset = "@" + typed.removeprefix("@")
    if preset in PRESETS or preset in _SYNONYMS:
        return _SYNONYMS.get(preset, preset)
    if len(parts) in (5, 6):
        _check_cron(typed.split())
        return " ".join(parts)
    if re.fullmatch(r"[0-9.]+( ?[a-z][a-z0-9. ]*)?", typed):
        return positive_duration(typed)
    if len(parts) == 1:
        raise Problem(f"`{value}` is not a schedule; {suggestion(typed, (*PRESETS, 'manual'))}")
    raise Problem(f'`{value}` is not a schedule; cron has five fields, such as "0 6 * * *"')


def _check_cron(parts: list[str]) -> None:
    for part, (label, low, high, names, special) in zip(parts, _FIELDS, strict=False):
        for term in part.split(","):
            if not (special and re.fullmatch(special, term)) and not _in_range(term, low, high, names):
                raise Problem(f"`{part}` is not a cron {label}; use {low}-{high}, *, a list, a range or */n")
    day, month, weekday = parts[2:5]
    if day.isdigit() and month.isdigit() and weekday == "*" and int(day) > _LONGEST_MONTHS[int(month) - 1]:
        raise Problem(f"month {month} has no day {day}; write `manual` for a source that is never scheduled")


def _in_range(term: str, low: int, high: int, names: tuple[str, ...]) -> bool:
    match = re.fullmatch(r"(?:\*|(\w{1,3})(?:-(\w{1,3}))?)(?:/0?[1-9][0-9]{0,3})?", term, re.ASCII)
    ends = filter(None, match.groups()) if match else ["?"]
    return all(end in names or (end.isdigit() and low <= int(end) <= high) for end in ends)

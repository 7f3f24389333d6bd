"""Numbers and commands as alerts write them."""

import shlex
from collections.abc import Sequence
from datetime import timedelta


def percent(share: float) -> str:
    """With a decimal where a whole number would read as none or all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}".replace(".0%", "%") if share < 0.1 or share > 0.99 else f"{share:.0%}"


def span(length: timedelta) -> str:
    seconds = max(length.total_seconds(), 0)
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return counted(round(seconds), "second")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def command(*words: str) -> str:
    """Safe to paste into a shell, whatever a fetched URL holds."""
    return shlex.join(("recrawl", *words))


def look_into(source: str, samples: Sequence[str]) -> str:
    return command("why", source, samples[0]) if samples else command("status", source)

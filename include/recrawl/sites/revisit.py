"""How often a page changes, estimated from its visits, and when to visit it again.

A visit shows only whether the page changed since the last one, not how often. The most likely rate r
solves (Cho and Garcia-Molina 2003), with t the time between two visits:

    sum over changed of t / (exp(r t) - 1)  =  sum over unchanged of t

Old visits fade, so the estimate follows a page whose habits change.
"""

from __future__ import annotations

import math
import struct
from datetime import timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recrawl.source.site import Revisit

_DAY = 86400.0
# One imaginary changed visit and one unchanged keep the rate finite and above zero.
_PRIOR_DAYS = 0.5
_PRIOR_RATE = math.log(2) / _PRIOR_DAYS
_FADE_PER_VISIT = 0.9
_MAX_GROUPS = 4


def learn(history: bytes | None, elapsed: float, changed: bool) -> bytes:
    """Add a visit made `elapsed` seconds after the one before. The result is at most 40 bytes.

    It holds 32-bit floats, in days: the rate, the unchanged time, then a weight and a mean length for
    each group of changed intervals.
    """
    rate, quiet, *rest = struct.unpack(f"<{len(history) // 4}f", history) if history else (_PRIOR_RATE, 0.0)
    days = max(elapsed, 1.0) / _DAY
    quiet *= _FADE_PER_VISIT
    groups = [(rest[i + 1], rest[i] * _FADE_PER_VISIT) for i in range(0, len(rest), 2)]
    if changed:
        groups = _with_interval(groups, days)
    else:
        quiet += days
    rate = _most_likely_rate([(_PRIOR_DAYS, 1.0), *groups], _PRIOR_DAYS + quiet)
    numbers = [rate, quiet]
    for length, weight in groups:
        numbers += (weight, length)
    return struct.pack(f"<{len(numbers)}f", *numbers)


def change_rate(history: bytes | None) -> float:
    """Changes per second."""
    rate: float = struct.unpack_from("<f", history)[0] if history else _PRIOR_RATE
    return rate / _DAY


def interval(rate: float, rule: Revisit) -> timedelta | None:
    """The time to the next visit where there is no budget; None for never."""
    if isinstance(rule.every, timedelta):
        return rule.every
    if rule.every == "never":
        return None
    seconds = 0.5 / rate if rate > 0 else math.inf
    return max(rule.min, timedelta(seconds=min(seconds, rule.max.total_seconds())))


def _with_interval(groups: list[tuple[float, float]], days: float) -> list[tuple[float, float]]:
    groups = sorted([*groups, (days, 1.0)])
    if len(groups) > _MAX_GROUPS:
        i = min(range(_MAX_GROUPS), key=lambda i: groups[i + 1][0] / groups[i][0])
        (short, short_weight), (long, long_weight) = groups[i : i + 2]
        weight = short_weight + long_weight + 1e-30
        groups[i : i + 2] = [(short + (long - short) * long_weight / weight, weight)]
    return groups


def _most_likely_rate(changed: list[tuple[float, float]], quiet: float) -> float:
    rate = sum(w for _, w in changed) / (quiet + sum(t * w for t, w in changed) / 2)
    for _ in range(50):
        total = slope = 0.0
        for length, weight in changed:
            term = length / math.expm1(min(rate * length, 500.0))
            total += weight * term
            slope += weight * term * (term + length)
        step = math.log(total / quiet) * total / slope
        rate += step
        if step < rate * 0.01:
            break
    return rate

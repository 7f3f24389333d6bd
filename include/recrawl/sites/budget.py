"""Chooses the pages on which a run spends its requests."""

import math
from collections.abc import Iterable
from heapq import heappush, heappushpop, heapreplace
from typing import NamedTuple

# This share of a budget, rounded up, is kept for overdue pages, so that no flood of new ones starves them.
RESERVED_SHARE = 0.1
# A page whose rate is unknown is taken to have changed about once since its visit.
_UNKNOWN_CHANGES = 1.2
# The gain per second waited peaks at 0.22. With this floor, a page that was wrongly judged too restless to
# keep fresh waits at most three times as long as those that are most worth a visit.
_LEAST_GAIN = 0.075
_BY_GAIN = -3


class Candidate(NamedTuple):
    url: str
    # 0: known to need a visit (new, or its lastmod moved). 1: due by a fixed rule or a full pass. 2: learned.
    tier: int
    rate: float  # changes per second, from `change_rate`
    age: float  # seconds since its last visit, or since it was found if it has had none
    overdue: bool  # older than its rule's `max`; this holds in any tier


def spend(candidates: Iterable[Candidate], budget: int) -> list[str]:
    """The URLs to visit, best first. Reads the candidates once, and keeps only about `budget` of them.

    Lower tiers go first, and within one the longest waiting. Learned pages that are not overdue come last,
    by the freshness that a visit buys.
    """
    if budget <= 0:
        return []
    reserved = math.ceil(budget * RESERVED_SHARE)
    best: list[tuple[int, float, str]] = []
    longest_waiting: list[tuple[float, str]] = []
    for url, tier, rate, age, overdue in candidates:
        if overdue:
            keep = heappush if len(longest_waiting) < reserved else heappushpop
            keep(longest_waiting, (age, url))
        rank = (-tier, age, url) if overdue or tier < 2 else (_BY_GAIN, gain(rate, age), url)
        if len(best) < budget:
            heappush(best, rank)
        elif rank > best[0]:
            heapreplace(best, rank)
    ranked = [url for _, _, url in sorted(best, reverse=True)]
    owed = [url for _, url in sorted(longest_waiting, reverse=True)]
    chosen = set(list(dict.fromkeys(owed + ranked))[:budget])
    return [url for url in dict.fromkeys(ranked + owed) if url in chosen]


def gain(rate: float, age: float) -> float:
    """The fresh seconds that one more visit buys, for a page that is visited every `age` seconds.

    Freshness is greatest when this is equal for all pages. For a rate r that is known exactly it is
    (1 - exp(-r t) (1 + r t)) / r. A rate learned from a few visits is rough, so this is the mean of that over
    exponentially distributed rates. Pages that seldom change gain little, and so do those that change again
    at once.
    """
    changes = rate * age if rate > 0 else _UNKNOWN_CHANGES
    if changes < 1e-4:
        return age * changes / 2
    per_second = math.log1p(changes) / changes - 1 / (1 + changes)
    return age * (_LEAST_GAIN if changes > 1 and per_second < _LEAST_GAIN else per_second)

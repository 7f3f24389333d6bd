"""Chooses the pages on which a run spends its requests."""

import heapq
import math
from collections.abc import Iterable
from typing import NamedTuple

# This share of a budget, rounded up, is kept for overdue pages, so that no flood of new ones starves them.
RESERVED_SHARE = 0.1


class Candidate(NamedTuple):
    url: str
    # 0: known to need a visit (new, or its lastmod moved). 1: due by a fixed rule or a full pass. 2: learned.
    tier: int
    rate: float  # changes per second
    age: float  # seconds since its last visit, or since it was found if it has had none
    overdue: bool  # older than its rule's `max`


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
            (heapq.heappush if len(longest_waiting) < reserved else heapq.heappushpop)(
                longest_waiting, (age, url)
            )
        rank = (-tier, age, url) if overdue or tier < 2 else (-3, gain(rate, age), url)
        if len(best) < budget:
            heapq.heappush(best, rank)
        elif rank > best[0]:
            heapq.heapreplace(best, rank)
    ranked = [url for _, _, url in sorted(best, reverse=True)]
    owed = {url for _, url in longest_waiting}
    others = [url for url in ranked if url not in owed][: budget - len(owed)]
    chosen = owed.union(others)
    in_order = [*ranked, *(url for _, url in sorted(longest_waiting, reverse=True))]
    return [url for url in dict.fromkeys(in_order) if url in chosen]


def gain(rate: float, age: float) -> float:
    """The fresh seconds that one more visit buys, for a page that is visited every `age` seconds.

    Freshness is greatest when this is equal for all pages (Cho and Garcia-Molina 2003). It grows with age
    up to 1 / rate: a page that changes again at once is worth little, however surely it is stale.
    """
    expected = rate * age
    if expected < 1e-4:
        return expected * age / 2
    return (1 - math.exp(-expected) * (1 + expected)) / rate

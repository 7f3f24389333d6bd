"""recrawl's scheduling code and the baselines, each behind the simulation's two calls."""

from collections.abc import Callable
from itertools import repeat

import numpy as np

from benchmarks.freshness_world import highest
from recrawl.sites.budget import Candidate, spend
from recrawl.sites.revisit import change_rate, learn

DAY = 86400.0
# recrawl's default bounds on an interval, in days.
SHORTEST, LONGEST = 1 / 24, 30.0

Rule = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Recrawl:
    """A source with `revisit: auto`, a `budget` and no `lastmod`."""

    def __init__(self, pages: int) -> None:
        self._urls = [str(page) for page in range(pages)]
        self._histories: list[bytes | None] = [None] * pages
        self._rates = [change_rate(None)] * pages

    def choose(self, day: int, ages: np.ndarray, budget: int) -> np.ndarray:
        seconds, overdue = (ages * DAY).tolist(), (ages >= LONGEST).tolist()
        candidates = map(Candidate._make, zip(self._urls, repeat(2), self._rates, seconds, overdue))
        return np.array([int(url) for url in spend(candidates, budget)])

    def observe(self, pages: np.ndarray, ages: np.ndarray, changed: np.ndarray) -> None:
        for page, age, has_changed in zip(pages.tolist(), ages.tolist(), changed.tolist(), strict=True):
            history = self._histories[page] = learn(self._histories[page], age * DAY, has_changed)
            self._rates[page] = change_rate(history)


class RoundRobin:
    def choose(self, day: int, ages: np.ndarray, budget: int) -> np.ndarray:
        return highest(ages, budget)

    def observe(self, pages: np.ndarray, ages: np.ndarray, changed: np.ndarray) -> None:
        pass


def nutch(intervals: np.ndarray, changed: np.ndarray) -> np.ndarray:
    return intervals * np.where(changed, 0.8, 1.4)


def stormcrawler(intervals: np.ndarray, changed: np.ndarray) -> np.ndarray:
    return np.where(changed, (intervals + SHORTEST) / 2, intervals * 1.5)


class Adaptive:
    """An interval for each page, which a rule shortens after a change and lengthens otherwise.

    Such rules know no budget. To spend exactly one, take the pages that are due first, or those that have
    waited the most intervals (`stretch`).
    """

    def __init__(self, rule: Rule, pages: int, first_interval: float, stretch: bool) -> None:
        self._rule = rule
        self._intervals = np.full(pages, first_interval, float)
        self._stretch = stretch

    def choose(self, day: int, ages: np.ndarray, budget: int) -> np.ndarray:
        return highest(ages / self._intervals if self._stretch else ages - self._intervals, budget)

    def observe(self, pages: np.ndarray, ages: np.ndarray, changed: np.ndarray) -> None:
        self._intervals[pages] = self._rule(self._intervals[pages], changed).clip(SHORTEST, LONGEST)

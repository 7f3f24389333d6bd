"""The best schedule for one who knows every page's true rate on every day, but not when it changes.

Give a visit a price for each day, and each page's best schedule follows by dynamic programming. The prices
are adjusted until the pages ask for the budget. Any prices also give an upper bound on what any schedule
can expect (Lagrangian duality), which shows how close to the best this one is.
"""

import numpy as np

from benchmarks.freshness_world import DAYS, World, freshness, highest

_SAMPLE = 3000
_ROUNDS = 30


class Optimum:
    def __init__(self, rates: np.ndarray, prices: np.ndarray) -> None:
        self._prices = prices
        self._survival = np.exp(-rates)
        self._fresh_part = -np.expm1(-rates) / rates
        self._chance_fresh = np.ones(rates.shape[1], np.float32)
        self.cutoffs = np.zeros(DAYS + 1, np.float32)
        # The fresh days still to come, less the prices to pay, just after a visit on each day.
        self._worth = np.zeros((DAYS + 1, rates.shape[1]), np.float32)
        for day in reversed(range(DAYS)):
            self._worth[day] = self._best_future(day, self._chance_fresh)

    def choose(self, day: int, ages: np.ndarray, budget: int) -> np.ndarray:
        self._chance_fresh *= self._survival[day - 1]
        advantage = self._worth[day] - self._best_future(day, self._chance_fresh)
        pages = highest(advantage, budget)
        self.cutoffs[day] = max(advantage[pages].min(), 0)
        return pages

    def observe(self, pages: np.ndarray, ages: np.ndarray, changed: np.ndarray) -> None:
        self._chance_fresh[pages] = 1

    def upper_bound(self, share: float) -> float:
        return float(self._worth[0].mean(dtype=float) + self._prices.sum() * share) / DAYS

    def _best_future(self, day: int, chance_fresh: np.ndarray) -> np.ndarray:
        """The most that each page can be worth from `day` on, if its next visit is later than that."""
        chance, gathered = chance_fresh.copy(), np.zeros_like(chance_fresh)
        best = np.full_like(chance, -np.inf)
        for today in range(day, DAYS):
            gathered += chance * self._fresh_part[today]
            chance *= self._survival[today]
            chance[chance < 1e-12] = 0  # denormal numbers are slow
            np.maximum(best, gathered + (self._worth[today + 1] - self._prices[today + 1]), out=best)
        return best


def find_prices(world: World, share: float) -> np.ndarray:
    """Daily prices at which a sample of the pages asks for `share` of itself each day."""
    sample = World(world.rates[:, :_SAMPLE].copy(), world.first_change[:, :_SAMPLE].copy())
    prices = np.append(np.full(DAYS, 0.1 / share), 0).astype(np.float32)
    prices[0] = 0
    for _ in range(_ROUNDS):
        optimum = Optimum(sample.rates, prices)
        freshness(sample, optimum, round(share * sample.rates.shape[1]))
        prices = (prices + optimum.cutoffs) / 2
    return prices

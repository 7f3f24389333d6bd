"""Simulated sites whose pages change at random, and the freshness that a way of visiting them achieves.

Time is in days. There is one run at the start of each day, and every page is fresh on day 0.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

DAYS = 90
MEDIAN_RATE = 1 / 14
LOG_SPREAD = 2.0
QUIET_DAYS, BURST_DAYS, BURST_FACTOR = 27, 3, 20


class World(NamedTuple):
    rates: np.ndarray  # [day, page]: changes a day
    first_change: np.ndarray  # [day, page]: when in that day the page first changes; 1 if it does not


class Policy(Protocol):
    def choose(self, day: int, ages: np.ndarray, budget: int) -> np.ndarray:
        """The pages to visit, given the days since the last visit to each."""

    def observe(self, pages: np.ndarray, ages: np.ndarray, changed: np.ndarray) -> None:
        """What those visits showed."""


def heavy_tailed(random: np.random.Generator, pages: int) -> np.ndarray:
    """Log-normal rates: half of the pages change within two weeks, one in eleven more than daily."""
    return np.tile(random.lognormal(np.log(MEDIAN_RATE), LOG_SPREAD, pages), (DAYS, 1))


def bursty(random: np.random.Generator, pages: int) -> np.ndarray:
    """The same mean rates, but each page has bursts, at random, in which it changes far faster."""
    share = BURST_DAYS / (QUIET_DAYS + BURST_DAYS)
    rates = heavy_tailed(random, pages) / (1 - share + share * BURST_FACTOR)
    in_burst = random.random(pages) < share
    for day in range(DAYS):
        rates[day, in_burst] *= BURST_FACTOR
        in_burst ^= random.random(pages) < np.where(in_burst, 1 / BURST_DAYS, 1 / QUIET_DAYS)
    return rates


def shifting(random: np.random.Generator, pages: int) -> np.ndarray:
    """Halfway, every page draws a new rate that owes nothing to its old one."""
    rates = heavy_tailed(random, pages)
    rates[DAYS // 2 :] = heavy_tailed(random, pages)[0]
    return rates


SCENARIOS: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "heavy-tailed": heavy_tailed,
    "bursty": bursty,
    "shifting": shifting,
}


def make_world(scenario: str, pages: int, seed: int) -> World:
    random = np.random.default_rng(seed)
    rates = SCENARIOS[scenario](random, pages).astype(np.float32)
    return World(rates, np.minimum(random.standard_exponential(rates.shape, np.float32) / rates, 1))


def freshness(world: World, policy: Policy, budget: int) -> float:
    """The share of pages whose copy equals the page, averaged over all of the time."""
    ages = np.zeros(world.rates.shape[1])
    stale = np.zeros(len(ages), bool)
    fresh_days = 0.0
    for day, first_change in enumerate(world.first_change):
        if day:
            pages = policy.choose(day, ages, budget)
            assert len(np.unique(pages)) == len(pages) == budget, "every policy spends the same budget"
            policy.observe(pages, ages[pages], stale[pages])
            ages[pages], stale[pages] = 0, False
        fresh_days += float(first_change[~stale].sum(dtype=float))
        stale |= first_change < 1
        ages += 1
    return fresh_days / world.first_change.size


def highest(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(-scores, count - 1)[:count]

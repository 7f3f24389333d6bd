import random
import tracemalloc

import pytest

from benchmarks.freshness_policies import Adaptive, Recrawl, RoundRobin, nutch, stormcrawler
from benchmarks.freshness_world import SCENARIOS, freshness, make_world
from recrawl.sites.budget import Candidate, gain, spend

DAY = 86400


def page(url, tier=2, per_day=1.0, days=1.0, overdue=False):
    return Candidate(url, tier, per_day / DAY, days * DAY, overdue)


def test_tiers_come_first_then_the_overdue_then_the_gain():
    expected = [
        page("long known", 0, days=2),
        page("new", 0, days=0),
        page("fixed rule", 1),
        page("overdue", per_day=1e-6, days=31, overdue=True),
        page("worth most", per_day=0.3, days=5),
        page("restless", per_day=50, days=5),
        page("still", per_day=0.001, days=5),
    ]
    assert spend(random.Random(1).sample(expected, 7), 100) == [candidate.url for candidate in expected]


@pytest.mark.parametrize("budget", [0, 1, 2, 10, 50])
def test_the_budget_is_spent_exactly_and_no_page_twice(budget):
    chance = random.Random(budget)
    pages = [page(str(n), n % 3, chance.random(), chance.random() * 40, n % 7 == 0) for n in range(50)]
    chosen = spend(iter(pages), budget)
    assert len(chosen) == len(set(chosen)) == budget
    assert chosen == spend(reversed(pages), budget)


def test_the_reserve_goes_to_the_longest_overdue_and_is_not_wasted():
    new = [page(f"new {n}", 0) for n in range(50)]
    old = [page(f"old {n}", days=40 + n, overdue=True) for n in range(5)]
    assert spend(new + old, 20)[18:] == ["old 4", "old 3"]
    assert spend([*new, page("learned", days=20)], 1)[0].startswith("new")


@pytest.mark.parametrize("budget", [1, 3, 20])
def test_no_page_starves_under_a_flood_of_moved_lastmods(budget):
    tiers = {f"{tier}-{n}": tier for tier in range(3) for n in range(30)}
    last_visit = dict.fromkeys(tiers, 0)
    for day in range(1, 400):
        ages = {url: day - visited for url, visited in last_visit.items()}
        assert max(ages.values()) <= 30 + len(tiers)
        pages = [page(url, tiers[url], 100, age, age > 30) for url, age in ages.items()]
        last_visit.update(dict.fromkeys(spend(pages, budget), day))


@pytest.mark.parametrize("rate", [0, 1e-12, 1e-6, 1e-3, 1])
def test_gain_grows_with_age_at_any_rate(rate):
    gains = [gain(rate, 1.5**power) for power in range(45)]
    assert gain(rate, 0) == 0 < gains[0]
    assert gains == sorted(set(gains))


def test_a_page_misjudged_from_two_visits_a_second_apart_soon_gets_its_turn():
    assert spend([page("misjudged", per_day=30_000, days=6), page("best", days=2)], 1) == ["misjudged"]


def test_memory_follows_the_budget_not_the_site():
    tracemalloc.start()
    chosen = spend((page(str(n), days=n, overdue=n % 2) for n in range(20_000)), 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(chosen) == 10
    assert peak < 50_000


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_learning_keeps_a_site_fresher_than_the_usual_rules(scenario):
    world = make_world(scenario, 2000, seed=3)
    rivals = [RoundRobin(), *(Adaptive(rule, 2000, 5, stretch=False) for rule in (nutch, stormcrawler))]
    assert freshness(world, Recrawl(2000), 400) > max(freshness(world, rival, 400) for rival in rivals)

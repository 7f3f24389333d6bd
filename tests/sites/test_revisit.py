import math
import random
import statistics
from datetime import timedelta

import pytest

from recrawl.sites.revisit import change_rate, interval, learn

HOUR, DAY = 3600, 86400


@pytest.fixture
def rule(make_source):
    def make(keys):
        source = make_source(f"site: {{seeds: 'https://shop.example/', revisit: [{{{keys}}}]}}")
        return source.site.revisit_for("https://shop.example/")

    return make


def visit(history, rate, gaps, chance):
    for gap in gaps:
        history = learn(history, gap, chance.random() > math.exp(-rate * gap))
    return history


@pytest.mark.parametrize(("changed", "odds"), [(True, 1.5 / 0.2), (False, 0.5 / 1.2)])
def test_one_visit_gives_the_likelihoods_exact_maximum(changed, odds):
    assert change_rate(learn(None, DAY, changed)) == pytest.approx(math.log1p(odds) / DAY, rel=1e-3)


@pytest.mark.parametrize("period", [HOUR, DAY, 10 * DAY])
def test_uneven_visits_find_the_true_rate_at_any_scale(period):
    chance = random.Random(1)
    estimates = [
        change_rate(visit(None, 1 / period, [period * chance.uniform(0.1, 2) for _ in range(30)], chance))
        for _ in range(200)
    ]
    assert statistics.median(estimates) * period == pytest.approx(1, rel=0.2)


@pytest.mark.parametrize(("before", "after"), [(0.01, 1), (3, 0.2)])
def test_the_estimate_follows_a_new_rate(before, after):
    chance = random.Random(1)
    old = [visit(None, before / DAY, [DAY] * 100, chance) for _ in range(50)]
    estimates = [change_rate(visit(history, after / DAY, [DAY] * 30, chance)) for history in old]
    assert statistics.median(estimates) * DAY == pytest.approx(after, rel=0.4)


@pytest.mark.parametrize("share_changed", [0, 0.05, 0.5, 1])
def test_any_visits_leave_a_small_history_and_a_usable_rate(share_changed):
    chance, history = random.Random(1), None
    for _ in range(3000):
        elapsed = chance.choice([-5, 0, 1e11, *(10 ** chance.uniform(-3, 8) for _ in range(20))])
        history = learn(history, elapsed, chance.random() < share_changed)
        assert len(history) <= 44
        assert 0 < change_rate(history) < 10


def test_fixed_rules_ignore_the_rate(rule):
    assert interval(1.0, rule("every: 6h")) == timedelta(hours=6)
    assert interval(1.0, rule("every: never")) is None


def test_auto_stays_within_its_bounds_and_starts_at_the_shortest(rule):
    auto = rule("every: auto, min: 2h, max: 9d")
    rates = [change_rate(None), 1.0, 1 / DAY, 1e-30]
    assert [interval(rate, auto) / timedelta(hours=1) for rate in rates] == [2, 2, 12, 9 * 24]


@pytest.mark.parametrize(("changed", "start", "end"), [(False, HOUR, 30 * DAY), (True, 30 * DAY, HOUR)])
def test_a_steady_page_reaches_its_bound_in_few_visits(rule, changed, start, end):
    auto, history, elapsed = rule("every: auto"), None, start
    for _ in range(25):
        history = learn(history, elapsed, changed)
        elapsed = interval(change_rate(history), auto).total_seconds()
    assert elapsed == end

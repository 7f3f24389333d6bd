"""The rules that compare a run with its history, in both directions."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recrawl.alerts.model import Case, Clear
from recrawl.alerts.rules import verdicts_on
from recrawl.store.counts import LADDER
from recrawl.store.reports.alerts import JudgedRun

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)
HONEST = {"not_due": 49, "vouched": 49, "fetched": 1, "updated": 1, "lastmod_moved": 1}
NOISY = {"same_hash": 49, "fetched": 1, "updated": 1, "lastmod_moved": 50, "lastmod_noise": 49}
ETAGS = {"not_modified": 990, "fetched": 10, "updated": 10, "conditional": 1000}
LAYERED = {"not_due": 41200, "cache_hit": 2800, "not_modified": 4600, "same_hash": 900, "fetched": 500}


def run(counts, mode="incremental", **more):
    return JudgedRun(1, mode, "succeeded", NOW, Counter(counts), **{"gap": HOUR} | more)


def case(now, before=None, runs=3, is_site=True, **more):
    now = now if isinstance(now, JudgedRun) else run(now)
    history = [run(before, now.mode)] * runs if before else []
    return Case("shop", is_site, now, **{"history": history} | more)


def fired(case):
    return {(alert.rule, alert.subject): alert for alert in verdicts_on(case)[0]}


@pytest.mark.parametrize(
    ("before", "now", "is_site", "outcome", "cause"),
    [
        (HONEST, NOISY, True, "not_due", "lastmod moved on 49 pages that had not changed"),
        (HONEST, {"not_modified": 50, "undated": 50, "lastmod_moved": 50}, True, "not_due", "has vanished"),
        (HONEST, {"not_modified": 50}, True, "not_due", "no longer trusted"),
        (ETAGS, {"same_hash": 1000, "conditional": 1000}, True, "not_modified", "changes on every request"),
        (ETAGS, {"same_hash": 1000, "no_validators": 1000}, True, "not_modified", "have vanished"),
        (ETAGS, {"same_hash": 1000}, True, "not_modified", "no longer trusted"),
        (LAYERED, LAYERED | {"cache_hit": 0, "not_modified": 7400}, True, "cache_hit", "cache went cold"),
        (LAYERED, LAYERED | {"not_modified": 0, "same_hash": 5500}, True, "not_modified", "ETag"),
        ({"not_due": 990, "fetched": 10}, {"same_hash": 990, "fetched": 10}, False, "not_due", "since-param"),
        ({"not_modified": 500}, {"same_hash": 500}, False, "not_modified", "The file was downloaded"),
    ],
)
def test_a_collapse_names_its_outcome_and_cause(before, now, is_site, outcome, cause):
    alerts = fired(case(now, before, is_site=is_site))
    assert list(alerts) == [("suppression_dropped", outcome)]
    message = alerts["suppression_dropped", outcome].message
    assert message.startswith(f"{outcome} fell from") and cause in message


def test_a_field_that_always_changes_should_be_volatile():
    alerts = fired(case({"fetched": 50, "updated": 50}, {"same_hash": 49, "fetched": 1}))
    assert set(alerts) == {("suppression_dropped", "same_hash"), ("fetched_share_high", "")}
    assert all("volatile: true" in alert.message for alert in alerts.values())


@pytest.mark.parametrize(
    ("before", "now"),
    [
        pytest.param(
            ETAGS, {"not_due": 990, "vouched": 990, "fetched": 10}, id="a cheaper outcome took over"
        ),
        pytest.param({"not_due": 1000}, {"not_modified": 1000, "conditional": 1000}, id="all came due"),
        pytest.param({"not_due": 99, "undated": 99}, {"same_hash": 99, "undated": 99}, id="undated came due"),
        pytest.param({"not_due": 8, "vouched": 8}, {"fetched": 8, "lastmod_moved": 8}, id="a handful"),
        pytest.param({"not_due": 900, "not_modified": 100}, {"not_due": 1000}, id="nothing was due"),
        pytest.param(ETAGS, {"not_modified": 3, "failed": 2}, id="the source shrank"),
        pytest.param({"not_due": 1000}, {"not_due": 985, "fetched": 15}, id="a still source stirs"),
        pytest.param(HONEST, run(NOISY, reread=True), id="a reread"),
        pytest.param(HONEST, run({"fetched": 50}, "full", first=True), id="a first run"),
        pytest.param(HONEST, run({"fetched": 50}, "backfill"), id="a backfill"),
        pytest.param(HONEST, run({"fetched": 50}, "replay"), id="a replay"),
        pytest.param(ETAGS, run({"not_modified": 300, "fetched": 700}, gap=100 * HOUR), id="after an outage"),
    ],
)
def test_no_alert(before, now):
    assert fired(case(now, before)) == {}


@pytest.mark.parametrize("change", ["fetched", "deleted", "unconfirmed"])
def test_a_file_that_has_changed_is_rightly_downloaded(change):
    assert fired(case({"same_hash": 499, change: 1}, {"not_modified": 500}, is_site=False)) == {}


def test_three_comparable_runs_are_needed():
    assert ("suppression_dropped", "not_due") not in fired(case(NOISY, HONEST, runs=2))


def test_growth_is_no_collapse_of_a_outcome():
    grown = HONEST | {"fetched": 200, "inserted": 200}
    [alert] = fired(case(grown, HONEST)).values()
    assert alert.rule == "fetched_share_high" and "200 rows are new" in alert.message
    assert fired(case(run(grown, backlog=200), HONEST)) == {}


def test_a_declared_change_rate_needs_no_history():
    assert fired(case({"not_due": 800, "fetched": 200}, change_rate=0.1)) == {}
    assert list(fired(case({"not_due": 799, "fetched": 201}, change_rate=0.1))) == [
        ("fetched_share_high", "")
    ]


def test_a_rush_hour_that_keeps_passing_becomes_a_habit():
    rush = {"not_modified": 900, "fetched": 100}
    days = [
        [run(ETAGS)] * 5 + [run(rush, fired={("fetched_share_high", ""): episode})] for episode in range(3)
    ]
    assert list(fired(case(rush, history=days[0] + days[1]))) == [("fetched_share_high", "")]
    assert fired(case(rush, history=days[0] + days[1] + days[2])) == {}


def test_a_cache_that_expires_every_third_run_is_in_order():
    warm, cold = run({"cache_hit": 100}), run({"not_modified": 100})
    assert fired(case(cold, history=[warm, warm, cold] * 2)) == {}


def opened(now, before):
    [(problem, alert)] = fired(case(now, before)).items()
    return {problem: alert.baseline}


def test_a_lasting_collapse_is_held_against_the_baseline_it_began_with():
    lasting = case(NOISY, NOISY, runs=50, open=opened(NOISY, HONEST))
    assert list(fired(lasting)) == [("suppression_dropped", "not_due")]
    assert verdicts_on(replace(lasting, run=run(HONEST))) == ([], [Clear("suppression_dropped", "not_due")])


@pytest.mark.parametrize(
    "now",
    [
        pytest.param(run({"not_due": 1000}), id="no page reached the outcome"),
        pytest.param(run(ETAGS, "full"), id="another mode"),
        pytest.param(run(ETAGS, reread=True), id="a reread"),
    ],
)
def test_a_run_that_cannot_judge_clears_nothing(now):
    assert verdicts_on(case(now, open=opened({"same_hash": 1000}, ETAGS))) == ([], [])


def test_learned_intervals_do_not_pass_for_the_return_of_lastmod():
    problem = opened({"not_modified": 50, "undated": 50}, HONEST)
    assert verdicts_on(case({"not_due": 50, "undated": 50}, open=problem)) == ([], [])


def test_noise_without_an_honest_history():
    [alert] = fired(case(NOISY)).values()
    assert alert.rule == "lastmod_noisy" and "lastmod moved on 50 of 50 pages" in alert.message
    standing = {("lastmod_noisy", ""): {}}
    assert verdicts_on(case({"not_due": 50, "vouched": 50}, open=standing)) == ([], [])
    assert verdicts_on(case(HONEST, open=standing)) == ([], [Clear("lastmod_noisy")])
    assert fired(case(NOISY, accepted=standing)) == {}


def quiet(hours, changes):
    changed = [NOW - hours * HOUR - ago * HOUR for ago in changes]
    return case({"not_due": 100}, changes=changed, quiet_runs=hours)


def test_gone_quiet():
    assert fired(quiet(4, range(6))) == {}
    assert "No row has changed for 6 hours (6 runs)" in fired(quiet(6, range(6)))["gone_quiet", ""].message
    assert fired(quiet(500, range(4))) == {}, "it never used to change"


def test_nights_and_weekends_are_not_quiet():
    office_hours = [day * 24 + hour for day in range(5) for hour in range(9)]
    assert fired(quiet(64, office_hours)) == {}
    assert list(fired(quiet(100, office_hours))) == [("gone_quiet", "")]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.integers(0, 10_000), min_size=5, max_size=5), st.booleans(), st.integers(1, 5))
def test_the_same_shares_as_before_are_never_an_alert(numbers, is_site, growth):
    counts = dict(zip(LADDER, numbers, strict=True))
    grown = {name: number * growth for name, number in counts.items()}
    assert fired(case(grown, counts, is_site=is_site)) == {}


def test_a_source_that_runs_every_minute_may_catch_up_after_a_pause():
    minute = timedelta(minutes=1)
    history = [run({"not_due": 980, "fetched": 20, "updated": 20}, gap=minute)] * 5
    busy = {"not_due": 720, "fetched": 280, "updated": 280}
    assert fired(case(run(busy, gap=14 * minute), history=history)) == {}
    assert ("fetched_share_high", "") in fired(case(run(busy, gap=minute), history=history))


@pytest.mark.parametrize(("restored", "cause"), [(100, "brought back 100 rows"), (0, "No row has changed")])
def test_rows_and_pages_that_return_are_not_blamed_on_a_volatile_field(restored, cause):
    now = {"not_due": 900, "fetched": 100, "restored": restored}
    message = fired(case(now, {"not_due": 990, "fetched": 10, "updated": 10}))[
        "fetched_share_high", ""
    ].message
    assert cause in message and "volatile" not in message

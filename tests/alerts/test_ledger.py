"""A problem's life, from the run that shows it to the one that clears it."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from recrawl import alerts

HONEST = {"not_due": 49, "vouched": 49, "fetched": 1, "updated": 1, "lastmod_moved": 1}
NOISY = {"same_hash": 49, "fetched": 1, "updated": 1, "lastmod_moved": 50, "lastmod_noise": 49}
DROPPED = ["suppression_dropped"]


@pytest.fixture
def settled(finish):
    assert finish({"fetched": 50, "inserted": 50, "first": 1}, mode="full") == []
    assert [finish(HONEST) for _ in range(3)] == [[], [], []]


def subjects(mails):
    return [mail.subject.removeprefix("[recrawl] shop: ") for mail in mails]


def test_one_mail_when_it_starts_and_one_when_it_clears(settled, finish, collect):
    assert [finish(NOISY) for _ in range(15)] == [DROPPED] * 15
    assert subjects(collect()) == ["suppression_dropped (not_due)"]
    assert finish(HONEST) == []
    assert subjects(collect()) == ["cleared: suppression_dropped (not_due)"]
    assert finish(NOISY) == DROPPED, "the bad spell did not become the baseline"


def test_a_problem_outlives_the_runs_that_its_baseline_came_from(settled, finish, sql):
    finish(NOISY)
    sql("DELETE FROM job_runs")
    assert [finish(NOISY) for _ in range(5)] == [DROPPED] * 5


def test_a_new_normal_is_accepted(settled, finish, collect, db, shop):
    for _ in range(3):
        finish(NOISY)
    collect()
    assert [alert.rule for alert in alerts.accept(db, shop)] == DROPPED
    assert finish(NOISY) == [] and collect() == []
    assert finish({"fetched": 50, "updated": 50}) == [*DROPPED, "fetched_share_high"]


def test_a_failure_cannot_be_accepted(finish, db, shop):
    finish(status="failed")
    assert alerts.accept(db, shop) == []


def test_full_passes_are_compared_with_full_passes(settled, finish):
    assert [finish({"not_modified": 50}, mode="full") for _ in range(3)] == [[], [], []]
    assert finish({"same_hash": 50}, mode="full") == DROPPED


def test_a_first_load_may_take_several_runs(finish, make_source, db):
    shop = make_source("{site: {seeds: [https://shop.example.com/]}, alerts: {change_rate: 0.01}}", "shop")
    for deferred in (200, 100, 0):
        finish({"fetched": 100, "deferred": deferred, "first": 1}, mode="full", review=False)
    finish({"fetched": 300}, mode="full", review=False)
    alerts.review(db, shop)
    assert [len(alerts.alerts_of(db, run_id)) for run_id in (1, 2, 3, 4)] == [0, 0, 0, 1]


def test_a_runs_problems_share_a_mail(finish, collect):
    counts = {"fetched": 10, "failed": 10, "requests": 30, "throttled": 10}
    finish(counts, status="incomplete", error="the sitemap answered 500")
    [mail] = collect()
    assert mail.to == ["data@example.com"]
    assert mail.subject == "[recrawl] shop: run_failed, errors_high, rate_limited"
    assert "the sitemap answered 500" in mail.text


def test_an_expired_run_is_judged_with_the_next(finish, collect):
    finish(status="expired", error="taken over after 600 s without a heartbeat", review=False)
    assert finish(HONEST) == []
    assert subjects(collect()) == ["run_failed", "cleared: run_failed"]


def test_skipped_runs_and_backfills_that_gave_way_say_nothing(finish, collect):
    finish(status="failed")
    collect()
    assert finish(status="skipped") == finish(status="incomplete", mode="backfill", gave_way=True) == []
    assert collect() == []


def test_reviewers_that_race_announce_a_problem_once(finish, collect, db, shop):
    for _ in range(10):
        finish(status="failed", review=False)

    def review(_):
        with db.another() as own:
            alerts.review(own, shop)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(review, range(4)))
    assert subjects(collect()) == ["run_failed"]


def test_staleness_needs_no_run(finish, collect, db, shop, sql):
    finish(HONEST)
    alerts.check_staleness(db, [shop])
    assert collect() == []
    sql("UPDATE job_runs SET finished_at = now() - interval '7 hours'")
    finish(mode="replay")
    alerts.check_staleness(db, [shop])
    alerts.check_staleness(db, [shop])
    [mail] = collect()
    assert "No run has succeeded for 7 hours" in mail.text
    finish(HONEST)
    assert subjects(collect()) == ["cleared: stale"]


def test_a_source_that_never_succeeded_goes_stale_too(finish, collect, db, shop, sql):
    finish(status="failed")
    sql("UPDATE job_runs SET started_at = now() - interval '7 hours'")
    alerts.check_staleness(db, [shop])
    assert subjects(collect()) == ["run_failed", "stale"]


def test_a_source_whose_dag_was_never_unpaused_goes_stale_too(collect, db, shop, sql):
    alerts.check_staleness(db, [shop])
    assert collect() == []
    sql("UPDATE crawl_watched SET since = now() - interval '7 hours'")
    alerts.check_staleness(db, [shop])
    assert subjects(collect()) == ["stale"]


def test_prune_keeps_what_is_open_and_what_is_owed(finish, collect, db, sql):
    finish(status="failed")
    finish(HONEST)
    collect()
    finish(status="failed")
    assert alerts.prune_alerts(db, timedelta(days=1)) == 0
    sql("DELETE FROM job_runs")
    assert alerts.prune_alerts(db, timedelta(0)) == 3
    assert sql("SELECT rule, cleared_at FROM crawl_alerts") == [("run_failed", None)]
    assert subjects(collect()) == ["run_failed"]

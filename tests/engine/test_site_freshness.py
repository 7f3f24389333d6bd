"""Revisits, the budget, the response cache and the audit."""

from datetime import UTC, datetime, timedelta

import pytest

from recrawl.engine.maintenance import reset
from recrawl.sites.visit.audit import revalidated_sample
from recrawl.store.database import Database
from tests.support.sources import FakeSite


@pytest.fixture
def undated(site):
    site.lastmods = dict.fromkeys(site.lastmods)
    return site


@pytest.fixture
def let_pass(sql):
    def let_pass(span):
        columns = ("next_due", "visited_at", "checked_at", "scheduled_at")
        sql(f"UPDATE crawl_urls SET {', '.join(f'{c} = {c} - %s' for c in columns)}", *[span] * len(columns))

    return let_pass


def test_a_fixed_interval_counts_from_the_scheduled_time(site, make_source, run, pages):
    source = make_source(site.yaml("audit: 0\n  revisit: [{match: '/1$', every: 1d}]"))
    midnight = datetime.now(UTC) - timedelta(days=3)
    run(source, scheduled_at=midnight)
    run(source, scheduled_at=midnight + timedelta(hours=12))
    assert pages() == []
    run(source, scheduled_at=midnight + timedelta(days=1))
    assert pages() == ["/product/1"]


def test_changed_rules_apply_to_pages_already_read(site, make_source, run, pages):
    run(make_source(site.yaml()))
    run(make_source(site.yaml("audit: 0\n  revisit: [{match: '/1$', every: 0s}]")))
    assert pages() == ["/product/1"]


def test_never_reads_a_page_once(undated, make_source, run, pages, let_pass):
    source = make_source(undated.yaml("revisit: never", rest="full_pass: 1ms"))
    run(source)
    let_pass(timedelta(days=400))
    assert (run(source).mode, pages()) == ("full", [])


def test_auto_visits_a_busy_page_more_often(undated, make_source, run, server, let_pass):
    source = make_source(undated.yaml())
    visits = {"/product/1": 0, "/product/2": 0}
    for price in range(16):
        undated.put(1, price, announce=False)
        run(source)
        visits = {path: count + len(server.seen(path)) for path, count in visits.items()}
        let_pass(timedelta(hours=12))
    assert visits["/product/1"] == 16
    assert visits["/product/2"] <= 8


def test_a_budget_caps_each_run_and_the_pass_goes_on(site, make_source, run, pages, active):
    source = make_source(site.yaml("audit: 0\n  budget: 8"))
    runs = [
        (report.mode, len(pages()), report.outcomes["deferred"]) for report in (run(source) for _ in range(4))
    ]
    assert runs == [("full", 8, 12), ("full", 8, 4), ("full", 4, 0), ("incremental", 0, 0)]
    assert active("sku, price") == site.truth()


def test_under_a_budget_news_comes_first_and_no_page_starves(undated, make_source, run, pages, let_pass):
    run(make_source(undated.yaml()))
    source = make_source(undated.yaml("audit: 0\n  budget: 5"))
    visited = set()
    for number in range(21, 27):
        let_pass(timedelta(days=1))
        undated.put(number, 1)
        run(source)
        assert (len(pages()), f"/product/{number}" in pages()) == (5, True)
        visited.update(pages())
    assert len(visited) == 26


def test_the_cache_spares_due_pages_but_never_a_moved_lastmod(
    site, make_source, run, pages, active, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    source = make_source(
        site.yaml("audit: 0\n  revisit: 0s", rest="http: {cache: {backend: sqlite, ttl: 1h}}")
    )
    run(source)
    site.put(1, 100)
    report = run(source)
    assert (report.outcomes["cache_hit"], pages(), active("sku, price")) == (19, ["/product/1"], site.truth())
    assert (run(source).outcomes["cache_hit"], active("sku, price")) == (20, site.truth())


def test_the_audit_is_a_share_of_the_spared_pages(server, make_source, run, pages, notes, sql):
    source = make_source(FakeSite(server, 100).yaml("audit: 0.02"))
    run(source)
    report = run(source)
    assert (len(pages()), report.outcomes["same_hash"], report.outcomes["not_due"]) == (10, 10, 90)
    assert not any("If-None-Match" in seen.headers for seen in server.log if "product" in seen.path)
    assert "0 of 10 spared pages stale: drift is 0.0% (95% interval 0.0% to 27.8%)" in notes(report, "info")
    sql("UPDATE crawl_sources SET lastmod_confirmed = 1000")
    run(source)
    assert len(pages()) == 2


def test_a_stuck_lastmod_is_caught_distrusted_and_repaired(
    site, make_source, run, active, notes, pages, let_pass, database_url
):
    source = make_source(site.yaml("audit: 0.02"))
    run(source)
    for number in site.prices:
        site.put(number, 0, announce=False)
    assert "their lastmod stayed the same" in notes(run(source), "drift_found")
    assert (run(source).mode, active("sku, price")) == ("full", site.truth())
    let_pass(timedelta(days=2))
    run(source)
    assert len(pages()) == 20

    with Database(database_url) as db:
        reset(db, source, trust_only=True)
    let_pass(timedelta(days=5))
    run(source)
    assert len(pages()) == 2


def test_a_page_that_changes_after_its_sitemap_was_read_is_no_lie(site, make_source, run, notes):
    source = make_source(site.yaml("audit: 1"))
    run(source)
    site.intercept = lambda seen: site.put(1, 100) if seen.path == "/product/1" else None
    report = run(source)
    assert (report.rows["updated"], notes(report, "drift_found")) == (1, "")


@pytest.mark.parametrize("announce", [False, True])
def test_a_stuck_etag_is_caught_distrusted_and_repaired(site, make_source, run, active, notes, sql, announce):
    site.etag = lambda body: '"always"'
    source = make_source(site.yaml("audit: 0.1" + ("" if announce else "\n  revisit: 0s")))
    run(source)
    for number in site.prices:
        site.put(number, 0, announce)
    assert "their ETag stayed the same" in notes(run(source), "drift_found")
    run(source)
    assert (active("sku, price"), sql("SELECT distrusted FROM crawl_sources")) == (
        site.truth(),
        [(["etag"],)],
    )


@pytest.mark.parametrize("sources", [1, 2, 5, 10, 500])
def test_a_fraction_of_a_page_is_audited_whichever_run_ids_a_source_gets(sources):
    audits = sum(revalidated_sample(0.002, 5, 1 + run * sources) for run in range(10_000))
    assert 90 <= audits <= 110


def test_validators_are_audited_where_every_run_is_a_full_pass(server, make_source, run, notes, sql):
    shop = FakeSite(server, 500)
    shop.etag = lambda body: '"always"'
    source = make_source(shop.yaml("revisit: auto", rest="full_pass: 1d"))
    run(source)
    for number in shop.prices:
        shop.put(number, 0, announce=False)
    assert run(source, "full").outcomes["not_modified"] == 500
    sql("UPDATE crawl_sources SET last_full_at = last_full_at - interval '2 days'")
    report = run(source)
    assert (report.mode, "their ETag stayed the same" in notes(report, "drift_found")) == ("full", True)


@pytest.mark.parametrize(("share", "alerts"), [(0.05, False), (0.5, True)])
def test_one_stale_page_that_was_not_due_is_no_alert(undated, make_source, run, notes, share, alerts):
    source = make_source(undated.yaml(f"audit: {share}"))
    run(source)
    undated.prices = dict.fromkeys(undated.prices, 0)
    assert ("sooner than they are due" in notes(run(source), "drift_found")) == alerts

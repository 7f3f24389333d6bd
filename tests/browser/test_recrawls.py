"""Rendered pages in runs: the browser is opened for those that have changed, and for no other."""

import sys
from datetime import UTC, datetime

import pytest

from recrawl.authoring.check import check_sources
from recrawl.authoring.preview import reads_of
from recrawl.engine.engine import Engine
from recrawl.engine.request import RunRequest
from recrawl.fetch.browser.ingredients import Ask, Ingredient, follows_the_clock
from recrawl.fetch.messages import Response
from recrawl.fetch.validators import Validators
from recrawl.source import SourceError
from tests.browser.conftest import APP
from tests.support.server import Reply

FIELDS = "fields: {name: {css: h1}, price: {css: .price, type: decimal}}"


@pytest.fixture
def run(make_source, database_url, server, sql):
    """Gives the prices in the table, and leaves only that run's requests in the server's log."""

    def run(site, mode=None):
        source = make_source(f"site: {{sitemaps: {server.url}/sitemap.xml, {site}}}\n{FIELDS}")
        server.log.clear()
        with Engine(source, database_url) as engine:
            engine.run(RunRequest.parse(source, mode))
        return [price for (price,) in sql("SELECT price::text FROM things WHERE is_active ORDER BY name")]

    return run


@pytest.mark.parametrize(("header", "counts"), [("X-WP-TotalPages", True), ("Link", True), ("Date", False)])
def test_a_header_that_pages_the_data_is_part_of_it(header, counts):
    before, now = (
        Response(200, "https://shop.example/api", {header: n}, b"[]", 0, Validators('"1"')) for n in "12"
    )
    known = Ingredient.of(Ask("fetch", before.url), before)
    assert (known.after(now) is None, any(known.validators)) == (counts, not counts)


@pytest.mark.slow
def test_only_a_page_whose_data_has_changed_is_rendered_again(run, app, server, without_browser):
    site = "render: true, audit: 0, revisit: 0s"
    assert run("audit: 0") == []
    assert run(site) == ["10.50", "20.50", "30.50"]
    assert len(server.seen("/app.js")) == 1
    app.prices[2] = "19.50"
    assert run(site) == ["10.50", "19.50", "30.50"]
    assert [seen.path for seen in server.log if seen.status == 200 and "/p/" in seen.path] == [
        "/api/p/2",
        "/p/2",
    ]
    without_browser()
    assert run(site) == ["10.50", "19.50", "30.50"]
    assert [seen.status for seen in server.log if seen.path != "/sitemap.xml"] == [304] * 7


@pytest.mark.slow
def test_the_audit_finds_data_whose_etag_is_stuck(run, app, sql):
    app.is_stuck = True
    site = "render: auto, revisit: 0s, audit: 1"
    run(site)
    app.prices[2] = "19.50"
    assert run(site) == ["10.50", "19.50", "30.50"]
    assert sql("SELECT subject FROM crawl_notes WHERE kind = 'drift_found'") == [("etag",)]


@pytest.mark.slow
def test_preview_renders(make_source, app, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = make_source(f"site: {{sitemaps: {server.url}/sitemap.xml, render: true}}\n{FIELDS}")
    (read,) = reads_of(source, url=f"{server.url}/p/1")
    assert (len(read.batch), read.batch.blank) == (1, False)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("/api?day=2026-03-04", True),
        ("/api?until=1772618400000", True),
        ("/api?_=1772618400000", False),
        ("/api?day=2026-03-05", False),  # The page was told that date.
        ("/api/4006381333931?day=2025-03-04", False),
    ],
)
def test_a_request_that_holds_the_time_cannot_vouch_for_tomorrow(url, expected):
    now = datetime(2026, 3, 4, 10, tzinfo=UTC)
    assert follows_the_clock([Ask("fetch", url)], [b'{"day": "2026-03-05"}'], now) is expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("wait_for: h1", "needs a browser"),
        ("render: maybe", "or `auto`"),
        ("render: true, more: yes", "`scroll`"),
    ],
)
def test_mistaken_keys_are_refused(make_source, keys, message):
    with pytest.raises(SourceError, match=message):
        make_source(f"site: {{seeds: 'http://shop.test/', {keys}}}")


def test_check_warns_of_a_missing_extra(make_source, monkeypatch):
    make_source("site: {seeds: 'http://shop.test/', render: auto}")
    monkeypatch.setitem(sys.modules, "playwright", None)
    (checked,), _ = check_sources([])
    assert "recrawl[browser]" in checked.warnings[-1]


def test_a_seed_that_is_a_route_within_a_page_is_refused(make_source):
    with pytest.raises(SourceError, match="a route within one page"):
        make_source(f"site: {{seeds: 'https://example.com/#/install', render: true}}\n{FIELDS}")


@pytest.mark.slow
def test_an_audit_minds_a_request_that_has_lapsed(run, app, server):
    server.route(
        "/app.js",
        lambda seen: app.tagged(
            seen, f"app.innerHTML = '<h1>A</h1><p class=price>0'; {APP}", "text/javascript"
        ),
    )
    assert run("render: true, audit: 1") == ["10.50", "20.50", "30.50"]
    server.route("/api/p/2", Reply("", 403))
    assert run("render: true, audit: 1, revisit: 0s") == ["10.50", "20.50", "30.50"]
    assert server.seen("/api/p/2")

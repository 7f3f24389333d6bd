"""A site with a sitemap: what each run requests, and the bucket that each page ends in."""

from datetime import UTC, datetime, timedelta

import pytest
import zstandard

from tests.support.server import Reply, Server
from tests.support.sources import FakeSite


def counted(counts):
    return {name: count for name, count in counts.items() if count}


def test_an_unchanged_site_costs_its_sitemap(site, make_source, run, active, server):
    source = make_source(site.yaml())
    first = run(source)
    assert (first.mode, first.status, first.rows["inserted"]) == ("full", "succeeded", 20)
    assert active("sku, price") == site.truth()

    second = run(source)
    assert [(seen.path, seen.status) for seen in server.log] == [("/sitemap.xml", 304)]
    assert (second.mode, counted(second.outcomes), second.requests) == ("incremental", {"not_due": 20}, 1)
    assert second.suppression_ratio == 1


def test_only_the_delta_is_requested(site, make_source, run, active, pages):
    source = make_source(site.yaml())
    run(source)
    site.put(3, 33)
    site.put(4, 4)
    site.put(21, 21)
    site.remove(5)
    report = run(source)
    assert pages() == ["/product/21", "/product/3", "/product/4", "/product/5"]
    assert counted(report.outcomes) == {"not_due": 17, "not_modified": 1, "fetched": 2, "gone": 1}
    assert counted(report.rows) == {"inserted": 1, "updated": 1, "deleted": 1}
    assert active("sku, price") == site.truth()
    run(source)
    assert pages() == ["/product/4"]  # Its 304 may have come from a cache.


def test_a_change_outside_the_fields_is_no_change(site, make_source, run, sql):
    source = make_source(site.yaml())
    run(source)
    before = sql("SELECT to_jsonb(t) - 'last_seen_at' FROM things t ORDER BY sku")
    site.advert = 1
    report = run(source, "full")
    assert counted(report.outcomes) == {"same_hash": 20}
    assert sql("SELECT to_jsonb(t) - 'last_seen_at' FROM things t ORDER BY sku") == before
    assert counted(run(source, "full").outcomes) == {"not_modified": 20}


def test_an_etag_that_always_changes_ends_as_same_hash(site, make_source, run):
    tags = iter(range(1000))
    site.etag = lambda body: f'"{next(tags)}"'
    source = make_source(site.yaml())
    run(source)
    report = run(source, "full")
    assert (counted(report.outcomes), counted(report.rows)) == ({"same_hash": 20}, {"unchanged": 20})


@pytest.mark.parametrize("lastmod", ["2020-01-01T00:00:00Z", "2099-01-01T00:00:00Z", "soon", None])
def test_any_difference_in_lastmod_means_look(site, make_source, run, active, pages, lastmod):
    source = make_source(site.yaml())
    run(source)
    site.prices[1], site.lastmods[1] = 100, lastmod
    run(source)
    assert (pages(), active("sku, price")) == (["/product/1"], site.truth())
    run(source)
    assert pages() == []


def test_a_date_is_revalidated_until_its_day_is_over(site, make_source, run, active, pages):
    today = datetime.now(UTC).date()
    site.lastmods.update({1: str(today), 2: str(today - timedelta(days=3))})
    source = make_source(site.yaml())
    run(source)
    site.put(1, 100, announce=False)
    run(source)
    assert (pages(), active("sku, price")) == (["/product/1"], site.truth())


def test_a_failed_page_stays_due_and_costs_only_itself(site, make_source, run, active, pages):
    source = make_source(site.yaml())
    run(source)
    site.put(1, 100)
    site.put(2, 200)
    site.intercept = lambda seen: Reply("oops", 500) if seen.path == "/product/1" else None
    report = run(source)
    assert (report.status, report.outcomes["failed"], report.rows["updated"]) == ("succeeded", 1, 1)
    site.intercept = lambda seen: None
    run(source)
    assert (pages(), active("sku, price")) == (["/product/1"], site.truth())


def test_a_page_nested_too_deep_fails_alone(site, make_source, run):
    site.intercept = lambda seen: Reply("<div>" * 50_000) if seen.path == "/product/1" else None
    report = run(make_source(site.yaml().replace("key: sku", "")))
    assert (report.status, report.outcomes["failed"], report.rows["inserted"]) == ("succeeded", 1, 19)


def test_robots_txt_is_obeyed_and_kept_for_a_day(site, make_source, run, pages, server):
    server.route("/robots.txt", Reply(b"User-agent: *\nDisallow: /product/2\n"))
    source = make_source(site.yaml())
    assert run(source).outcomes["skipped"] == 2
    assert not {"/product/2", "/product/20"} & set(pages())
    assert run(source).outcomes["skipped"] == 2
    assert not server.seen("/robots.txt")


def test_nothing_is_fetched_while_robots_txt_fails(site, make_source, run, server):
    server.route("/robots.txt", Reply("down", 503))
    report = run(make_source(site.yaml()))
    assert (report.status, {seen.path for seen in server.log}) == ("incomplete", {"/robots.txt"})
    assert "robots.txt" in report.error


def test_a_long_retry_after_ends_the_run_and_loses_nothing(site, make_source, run, active, sql):
    site.intercept = lambda seen: seen.path == "/product/9" and Reply("later", 429, {"Retry-After": "86400"})
    source = make_source(site.yaml(rest="http: {retries: 2}"))
    report = run(source)
    assert report.status == "incomplete"
    assert report.outcomes["deferred"] == 20 - report.outcomes["fetched"] > 0
    site.intercept = lambda seen: None
    sql("DELETE FROM crawl_hosts")
    assert (run(source).status, active("sku, price")) == ("succeeded", site.truth())


def index_of(server, *paths):
    children = "".join(f"<sitemap><loc>{server.url}{path}</loc></sitemap>" for path in paths)
    return f"<sitemapindex>{children}</sitemapindex>"


def test_each_listing_is_read_once(site, make_source, run, server, active):
    answers = {
        "/sitemap.xml": index_of(server, "/sitemap.xml", "/a.xml", "/a.xml", "/back.xml"),
        "/back.xml": Reply("", 301, {"Location": "/sitemap.xml"}),
    }
    site.intercept = lambda seen: site.sitemap() if seen.path == "/a.xml" else answers.get(seen.path)
    assert run(make_source(site.yaml())).status == "succeeded"
    assert [len(server.seen(path)) for path in ("/sitemap.xml", "/a.xml", "/back.xml")] == [1, 1, 1]
    assert active("sku, price") == site.truth()


def test_children_are_revalidated_and_pages_may_move_between_them(site, make_source, run, server, pages):
    shards = {"/a.xml": set(range(1, 11)), "/b.xml": set(range(10, 21))}
    index = index_of(server, *shards)
    site.intercept = lambda seen: (
        index
        if seen.path == "/sitemap.xml"
        else site.sitemap(shards[seen.path])
        if seen.path in shards
        else None
    )
    source = make_source(site.yaml(rest="deletes: {unlisted: gone, misses: 1}"))
    run(source)
    shards["/a.xml"].discard(10)
    site.put(2, 200)
    report = run(source)
    assert [seen.status for seen in server.seen("/sitemap.xml") + server.seen("/b.xml")] == [304, 304]
    assert (pages(), report.rows["deleted"]) == (["/product/2"], 0)

    shards["/a.xml"].discard(1)
    shards["/b.xml"].add(1)
    assert (run(source).rows["deleted"], pages()) == (0, [])


def test_no_entry_leads_outside_the_hosts(site, make_source, run, notes):
    with Server("127.0.0.2") as other:
        foreign = f"<url><loc>{other.url}/product/1</loc></url></urlset>"
        site.intercept = lambda seen: {
            "/sitemap.xml": site.sitemap().replace("</urlset>", foreign),
            "/product/2": Reply("", 301, {"Location": f"{other.url}/product/2"}),
        }.get(seen.path)
        report = run(make_source(site.yaml()))
    assert (other.log, report.outcomes["skipped"], report.rows["inserted"]) == ([], 2, 19)
    assert "site.hosts" in notes(report, "warning")


def test_a_sitemap_with_no_wanted_page_is_not_a_success(site, make_source, run):
    report = run(make_source(site.yaml().replace("include: /product/", "include: /products/")))
    assert report.status == "incomplete"
    assert "`include`" in report.error


def test_a_listing_vouches_for_rows_at_most_daily(site, make_source, run, sql):
    source = make_source(site.yaml())
    run(source)
    sql("UPDATE things SET last_seen_at = last_seen_at - sku * interval '90 minutes'")
    run(source)
    moved = sql("SELECT sku FROM things WHERE last_seen_at > now() - interval '1 hour' ORDER BY 1")
    assert moved == [(16,), (17,), (18,), (19,), (20,)]


def test_a_backfill_goes_by_lastmod_unconditionally(site, make_source, run, server, pages, sql):
    source = make_source(site.yaml())
    run(source)
    checkpoint = sql("SELECT * FROM crawl_checkpoints")
    site.put(3, 300, announce=False)
    report = run(source, "backfill", site.lastmods[2], site.lastmods[4])
    assert pages() == ["/product/2", "/product/3", "/product/4"]
    assert not any("If-None-Match" in seen.headers for seen in server.log)
    assert (report.rows["updated"], sql("SELECT * FROM crawl_checkpoints")) == (1, checkpoint)


def test_a_changed_selector_refills_the_table_from_stored_pages(site, make_source, run, active, pages, notes):
    run(make_source(site.yaml()))
    report = run(make_source(site.yaml(fields="name: {css: h1}")))
    assert (pages(), active("sku, name")[7]) == ([], "Name 7")
    assert "from stored pages" in notes(report, "info")

    report = run(make_source(site.yaml(fields="name: {css: title}")), "replay")
    assert (report.requests, report.rows["updated"], active("sku, name")[7]) == (0, 20, "Product 7")


def test_without_stored_pages_a_changed_selector_fetches_again(site, make_source, run, active, sql):
    run(make_source(site.yaml("audit: 0\n  store_pages: false")))
    run(make_source(site.yaml("audit: 0\n  store_pages: false", fields="name: {css: h1}")))
    assert (active("sku, name")[7], sql("SELECT count(*) FROM crawl_pages")) == ("Name 7", [(0,)])


def test_a_site_without_fields_is_an_archive(site, make_source, run, sql, server):
    source = make_source(f"site: {{sitemaps: {server.url}/sitemap.xml, audit: 0}}")
    run(source)
    site.put(1, 100)
    assert counted(run(source).rows) == {"updated": 1}
    [(body, compression)] = sql("SELECT body, compression FROM crawl_pages WHERE url LIKE '%/1'")
    assert (zstandard.decompress(body).decode(), compression) == (site.page(1), "zstd")


def test_a_full_pass_restores_rows_that_were_removed_by_hand(site, make_source, run, sql, active):
    source = make_source(site.yaml())
    run(source)
    sql("DELETE FROM things WHERE sku = 3")
    run(source, "full")
    assert active("sku, price") == site.truth()
    sql("TRUNCATE things")
    run(source)
    assert active("sku, price") == site.truth()


def test_pages_with_rows_that_can_no_longer_be_read_are_reported(site, make_source, run, server, notes, sql):
    source = make_source(site.yaml("audit: 0\n  exclude: /login"))
    run(source)
    site.intercept = lambda seen: "product" in seen.path and Reply("", 302, {"Location": "/login"})
    assert run(source, "full").outcomes["failed"] == 20

    sql("DELETE FROM crawl_robots")
    server.route("/robots.txt", Reply(b"User-agent: *\nDisallow: /product/\n"))
    for _ in range(2):
        assert "20 pages with rows" in notes(run(source), "drift_found")


def test_a_page_that_is_no_longer_excluded_is_read_again(site, make_source, run, active):
    run(make_source(site.yaml()))
    run(make_source(site.yaml("audit: 0\n  exclude: /1$")))
    site.put(1, 100, announce=False)
    report = run(make_source(site.yaml()))
    assert (report.status, report.rows["held"], active("sku, price")) == ("succeeded", 0, site.truth())


@pytest.mark.parametrize("shared", [0, 1])
def test_large_new_sitemaps_are_copied_whether_or_not_they_share_urls(server, make_source, run, sql, shared):
    site = FakeSite(server, 2400)
    shards = {"/a.xml": range(1, 1201 + shared), "/b.xml": range(1201, 2401)}
    index = index_of(server, *shards)
    site.intercept = lambda seen: (
        site.sitemap(shards[seen.path]) if seen.path in shards else seen.path == "/sitemap.xml" and index
    )
    outcomes = run(make_source(site.yaml("budget: 3"))).outcomes
    assert (outcomes["fetched"], outcomes["deferred"]) == (3, 2397)
    assert sql("SELECT count(*) FROM crawl_urls WHERE cardinality(listed_in) = 2") == [(shared,)]


def test_large_pages_are_stored_and_read_again(site, make_source, run, active, sql, monkeypatch):
    monkeypatch.setattr("recrawl.store.sites.visits.STATEMENT_BYTES", 500)
    site.advert = "x" * 300_000
    run(make_source(site.yaml()))
    assert active("sku, price") == site.truth()
    stored = {zstandard.decompress(body).decode() for (body,) in sql("SELECT body FROM crawl_pages")}
    assert stored == set(map(site.page, site.prices))
    assert run(make_source(site.yaml(fields="name: {css: h1}")), "replay").requests == 0
    assert active("sku, name") == {number: f"Name {number}" for number in site.prices}


@pytest.mark.parametrize("is_in_the_file", [True, False])
def test_a_sitemap_that_is_taken_out_of_the_file_is_told_of(
    web, server, make_source, run, notes, is_in_the_file
):
    def listing(root, tag, *paths):
        return (
            f"<{root}>{''.join(f'<{tag}><loc>{server.url}{path}</loc></{tag}>' for path in paths)}</{root}>"
        )

    def run_with(*paths):
        web["/index.xml"] = listing("sitemapindex", "sitemap", *paths)
        urls = [server.url + path for path in (paths if is_in_the_file else ["/index.xml"])]
        return run(make_source(f"site: {{sitemaps: {urls}}}\nfields: {{title: {{css: title}}}}"))

    for name in "ab":
        web.update(
            {f"/{name}.xml": listing("urlset", "url", f"/{name}"), f"/{name}": f"<html><title>{name}</title>"}
        )
    run_with("/a.xml", "/b.xml")
    report = run_with("/a.xml")
    assert ("A sitemap is no longer read" in notes(report, "warning")) == is_in_the_file
    assert (report.status, report.rows["deleted"], report.rows["held"]) == ("succeeded", 0, 0)

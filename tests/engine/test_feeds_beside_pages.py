"""A feed names only the latest pages of a source that a sitemap or a crawl reads whole."""

import pytest

from recrawl.engine.verify import verify
from recrawl.store.database import Database
from tests.support.server import Reply


def page(title, *links):
    anchors = "".join(f'<a href="{link}">link</a>' for link in links)
    return f"<title>{title}</title><h1>{title}</h1>{anchors}"


def feed(server, paths, more=""):
    items = (f"<item><title>{path}</title><link>{server.url}{path}</link>{more}</item>" for path in paths)
    return f'<rss version="2.0"><channel>{"".join(items)}</channel></rss>'


@pytest.fixture
def blog(web, server, make_source, run, sql):
    """`blog(linked, in_feed)` publishes those posts, crawls twice, and gives the titles."""
    web.update({f"/p/{name}": page(name, f"/p/{name}") for name in "ab"})
    web["/p/from-feed"] = Reply("", 301, {"Location": "/p/a"})
    web["/p/copy"] = page("a") + '<link rel="canonical" href="/p/a">'

    def crawl(linked, in_feed, unlisted="gone"):
        crawl.source = make_source(f"""
            site: {{seeds: {server.url}/, feeds: {server.url}/feed.xml, include: /p/}}
            fields: {{title: {{css: h1}}}}
            deletes: {{unlisted: {unlisted}}}
        """)
        web["/"] = page("home", *(f"/p/{name}" for name in linked))
        web["/feed.xml"] = feed(server, (f"/p/{name}" for name in in_feed))
        for _ in range(2):
            report = run(crawl.source, "full")
            assert (report.status, report.rows["held"]) == ("succeeded", 0)
        return "".join(title for (title,) in sql("SELECT title FROM things WHERE is_active ORDER BY 1"))

    return crawl


@pytest.mark.parametrize("at_first", ["", "a"])
@pytest.mark.parametrize("link", ["a", "from-feed", "copy"])
def test_a_page_that_leaves_the_links_and_the_feed_is_gone(blog, database_url, at_first, link):
    blog(at_first + "b", "b")
    assert blog("ab", [link, "b"]) == "ab"
    assert blog("ab", "b") == "ab"
    assert blog("b", "b") == "b"
    with Database(database_url) as db:
        assert "no difference" in verify(db, blog.source).summary()
    assert blog("b", [link, "b"]) == "ab"
    assert blog("b", "b") == "b"
    assert blog("ab", "b") == "ab"


def test_a_page_may_leave_the_links_and_the_feed_at_once(blog):
    blog("ab", "ab")
    assert blog("b", "b") == "b"


@pytest.mark.parametrize(
    ("linked", "later_linked", "later_in_feed", "unlisted"),
    [
        pytest.param("ab", "ab", "b", "gone", id="it is still linked"),
        pytest.param("ab", "b", "ab", "gone", id="it is still in the feed"),
        pytest.param("b", "b", "b", "gone", id="only the feed ever named it"),
        pytest.param("ab", "b", "b", "check", id="it still answers"),
    ],
)
@pytest.mark.parametrize("link", ["a", "from-feed", "copy"])
def test_a_page_of_a_feed_stays(blog, link, linked, later_linked, later_in_feed, unlisted):
    blog(linked, [link, "b"], unlisted)
    assert blog(later_linked, [link, "b"] if "a" in later_in_feed else "b", unlisted) == "ab"


@pytest.mark.parametrize(
    ("more", "is_warned"), [("", True), ("seeds: URL/", False), ("sitemaps: URL/s", False)]
)
def test_unlisted_is_explained_where_nothing_can_unlist_a_page(server, make_source, more, is_warned):
    text = f"site: {{feeds: URL/feed.xml, {more}}}\ndeletes: {{unlisted: gone}}".replace("URL", server.url)
    assert ("deletes.unlisted: has no effect" in "".join(make_source(text).warnings())) == is_warned


SUMMARY = "<description>News</description>"


@pytest.fixture
def publish(site, server, make_source, run, notes):
    """`publish(numbers, more)` makes those products the feed, runs, and gives any alert on a field."""
    source = make_source(
        site.yaml(f"audit: 0\n  feeds: {server.url}/feed.xml", fields="note: {feed: summary}")
    )
    for number in range(21, 61):
        site.put(number, number)

    def publish(numbers, more=SUMMARY, mode=None, **options):
        server.route("/feed.xml", feed(server, (f"/product/{n}" for n in numbers), more))
        report = run(source, mode, **options)
        assert (report.status, notes(report, "drift_found")) == ("succeeded", "")
        return notes(report, "field_vanished")

    return publish


@pytest.mark.parametrize("entries", [4, 12])
def test_a_field_that_the_feed_drops_is_told_though_most_pages_have_no_entry(site, publish, active, entries):
    latest = range(1, entries + 1)
    publish(latest)
    before = active("sku, note")
    for mode in (None, None, "full"):
        site.advert += 1
        assert "`note` had a value in 100%" in publish(latest, "", mode)
        assert active("sku, note") == before
    assert publish(latest, "", approve_deletes=True) == ""
    assert (publish(latest, "", "full"), set(active("sku, note").values())) == ("", {None})


def test_entries_that_have_scrolled_off_do_not_vouch_for_a_field(site, publish, active):
    publish(range(21, 61))
    publish(range(1, 13))
    site.advert += 1
    assert "`note`" in publish(range(1, 13), "", "full")
    assert active("sku, note")[1] == "News"


def test_pages_without_an_entry_change_and_come_without_an_alert(site, publish, active):
    publish(range(1, 13))
    for number in range(30, 80):
        site.put(number, 1000)
    assert (publish(range(1, 13)), active("sku, price")) == ("", site.truth())


def test_a_new_page_without_an_entry_is_no_block_page_for_lacking_its_fields(
    site, server, make_source, run, active
):
    fields = "a: {feed: title}\n  b: {feed: link}"
    source = make_source(site.yaml(f"audit: 0\n  feeds: {server.url}/feed.xml", fields=fields))
    server.route("/feed.xml", feed(server, ["/product/1"]))
    run(source)
    site.put(21, 21)
    site.put(22, 22)
    noindex = '<meta name="robots" content="noindex">'
    server.route("/product/21", noindex + site.page(21))
    server.route("/product/22", noindex + '<b id="sku">22</b>')
    run(source)
    assert active("sku, price").keys() == set(range(1, 22))


def test_a_field_of_the_feed_is_watched_after_an_upgrade(publish, sql):
    publish(range(1, 13))
    sql("""UPDATE crawl_sources SET fill = '{"sku": [60, 60], "price": [60, 60], "note": [60, 12]}'""")
    assert publish(range(7, 19)) == ""
    assert "`note`" in publish(range(7, 19), "")

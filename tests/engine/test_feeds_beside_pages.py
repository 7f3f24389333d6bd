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

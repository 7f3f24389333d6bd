"""A sitemap or feed that is read whole, and yet leaves rows missing."""

import re

import pytest

from recrawl.engine.verify import verify
from recrawl.sites.listings import delta
from recrawl.store.database import Database
from tests.support.server import Reply

ELSEWHERE = "http://127.0.0.2:1"  # outside the hosts, so never requested
FIELDS = "fields: {title: {feed: title}}"


def rss(*items):
    return f'<rss version="2.0"><channel>{"".join(f"<item>{item}</item>" for item in items)}</channel></rss>'


def dated(day):
    return f"<pubDate>0{day} Jan 2026 08:00:00 GMT</pubDate>"


@pytest.fixture
def passes(database_url):
    def passes(source):
        with Database(database_url) as db:
            return verify(db, source).passed

    return passes


@pytest.mark.parametrize(
    "item",
    [
        "<link>{url}</link><guid>{url}</guid><title>Release {n}</title>",
        "<link>{url}</link><title>Maintenance</title>{date}",
        "<link>{url}</link><guid>e{n}</guid><title>Maintenance</title><description>{n}</description>",
        "<guid isPermaLink='false'>same</guid><title>Episode {n}</title>",
    ],
)
def test_different_entries_under_one_name_clash(web, server, make_source, run, notes, passes, item):
    items = [item.format(url=f"{server.url}/news", n=n, date=dated(n)) for n in (1, 2)]
    web.update({"/feed.xml": rss(*items), "/news": "<h1>News</h1>"})
    source = make_source(f"site: {{feeds: {server.url}/feed.xml}}\n{FIELDS}")
    for _ in range(2):
        assert "different entries" in notes(run(source), "key_clash")
    assert not passes(source)
    web["/feed.xml"] = rss(items[0], items[0])
    assert notes(run(source), "key_clash") == ""
    assert passes(source)


def test_revisions_of_an_entry_do_not_clash(web, server, make_source, run, notes, sql):
    entries = "".join(
        f'<entry><id>urn:a</id><link href="/a"/><title>v{n}</title>'
        f"<updated>2026-01-0{n}T00:00:00Z</updated></entry>"
        for n in (1, 2)
    )
    web.update(
        {"/feed.xml": f'<feed xmlns="http://www.w3.org/2005/Atom">{entries}</feed>', "/a": "<h1>a</h1>"}
    )
    assert notes(run(make_source(f"site: {{feeds: {server.url}/feed.xml}}\n{FIELDS}")), "key_clash") == ""
    assert sql("SELECT title FROM things") == [("v2",)]


@pytest.mark.parametrize("named_by", ["index", "redirect", "robots"])
def test_a_sitemap_outside_the_hosts_alerts_until_excluded(
    web, server, make_source, run, notes, passes, named_by, monkeypatch
):
    children = [f"{server.url}/a.xml", f"{server.url if named_by == 'redirect' else ELSEWHERE}/far.xml"]
    listed = "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in children)
    web["/index.xml"] = f"<sitemapindex>{listed}</sitemapindex>"
    web["/robots.txt"] = "".join(f"Sitemap: {url}\n" for url in children)
    web["/far.xml"] = Reply("", 301, {"Location": f"{ELSEWHERE}/far.xml"})
    web.update({"/a.xml": f"<urlset><url><loc>{server.url}/a</loc></url></urlset>", "/a": "<h1>a</h1>"})
    start = f"sitemaps: {server.url}/{'robots.txt' if named_by == 'robots' else 'index.xml'}"
    source = make_source(f"site: {{{start}}}")
    if named_by != "redirect":  # Another site's sitemap is not missed.
        assert (notes(run(source), "drift_found"), passes(source)) == ("", True)
        monkeypatch.setattr(delta, "_FILE_HOST", re.compile("127.0.0.2"))
        run(source, "full")
    for _ in range(2):
        assert f"{ELSEWHERE}/far.xml" in notes(run(source), "drift_found")
    assert not passes(source)
    source = make_source(f"site: {{{start}, exclude: far}}")
    assert notes(run(source), "drift_found") == ""
    assert passes(source)


def test_a_cdn_is_told_from_another_site():
    hosts = ["cdn.example.com", "b.s3.amazonaws.com", "blog.example.com", "example.de"]
    assert [delta.is_on_a_file_host(f"https://{host}/sitemap.xml") for host in hosts] == [
        True,
        True,
        False,
        False,
    ]


def test_a_feed_alerts_while_all_its_links_are_outside_the_hosts(
    web, server, make_source, run, notes, passes
):
    near, far = (f"<title>a</title><link>{host}/a</link>" for host in (server.url, ELSEWHERE))
    web.update({"/feed.xml": rss(near, far), "/a": "<h1>a</h1>"})
    source = make_source(f"site: {{feeds: {server.url}/feed.xml}}")
    assert notes(run(source), "drift_found") == ""
    web["/feed.xml"] = rss(far)
    for _ in range(2):
        assert f"{ELSEWHERE}/a" in notes(run(source), "drift_found")
    assert not passes(source)
    source = make_source(f"site: {{feeds: {server.url}/feed.xml, exclude: '127.0.0.2'}}")
    assert notes(run(source), "drift_found") == ""


def test_a_url_that_is_too_long_is_not_called_foreign(web, server, make_source, run, notes):
    listed = "".join(f"<url><loc>{server.url}/{name}</loc></url>" for name in ("a", "a" * 2700))
    web.update({"/sitemap.xml": f"<urlset>{listed}</urlset>", "/a": "<h1>a</h1>"})
    told = notes(run(make_source(f"site: {{sitemaps: {server.url}/sitemap.xml}}")), "warning")
    assert "over 2,000 bytes" in told and "hosts" not in told

"""A list that goes on where the source does not follow."""

from contextlib import closing

import pytest

from recrawl.engine.verify import verify
from recrawl.errors import RecrawlError
from recrawl.store.database import Database
from tests.support.server import Reply
from tests.support.sources import FakeSite

NOFOLLOW = '<meta name="robots" content="noindex,nofollow">'


def cards(*names, then=""):
    return "<ul>" + "".join(f"<li>{name}</li>" for name in names) + f"</ul>{then}"


@pytest.fixture
def web(server):
    served = {"/all": cards("a", "b", then='<a href="?page=2">2</a>'), "/all?page=2": cards("c")}
    served["/sitemap.xml"] = f"<urlset><url><loc>{server.url}/all</loc></url></urlset>"
    FakeSite(server).intercept = lambda seen: served.get(seen.target, Reply("", 404))
    return served


@pytest.fixture
def listing(server, make_source):
    def source(keys, more=""):
        start = f"sitemaps: {server.url}/sitemap.xml" if keys is None else f"seeds: {server.url}/all, {keys}"
        return make_source(
            f"site: {{records: li, audit: 0, {start}}}\nkey: name\nfields: {{name: {{xpath: .}}}}\n{more}"
        )

    return source


@pytest.fixture
def verified(database_url):
    def verified(source):
        with closing(Database(database_url)) as db:
            return verify(db, source)

    return verified


@pytest.fixture
def names(sql):
    return lambda: "".join(sorted(name for (name,) in sql("SELECT name FROM things WHERE is_active")))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("follow: '/all?page='", "`site.follow` does not match it"),
        ("include: '/all$'", "`site.include` does not match it"),
        (None, "only with `site.seeds`"),
    ],
)
def test_a_list_that_is_cut_short_alerts_until_the_file_is_mended(
    web, listing, run, notes, names, verified, keys, cause
):
    source = listing(keys)
    for _ in range(2):  # The second run parses no page.
        told = notes(run(source), "drift_found")
        assert "/all?page=2" in told and cause in told
    assert cause in verified(source).error
    source = listing("follow: page=")
    assert (notes(run(source), "drift_found"), names()) == ("", "abc")
    assert verified(source).passed


@pytest.mark.parametrize(
    "keys", [("max_depth: 0",), ("exclude: page=",), ("include: all$", "deletes: {misses: never}")]
)
def test_a_file_may_ask_for_the_first_page_alone(web, listing, run, notes, names, verified, keys):
    assert (notes(run(listing(*keys)), "drift_found"), names()) == ("", "ab")
    assert verified(listing(*keys)).passed


def test_a_sitemap_may_list_the_further_pages(web, listing, run, notes, names, verified, server):
    listed = "".join(f"<url><loc>{server.url}/all{query}</loc></url>" for query in ("", "?page=2"))
    web["/sitemap.xml"] = f"<urlset>{listed}</urlset>"
    assert (notes(run(listing(None)), "drift_found"), names()) == ("", "abc")
    assert verified(listing(None)).passed


def test_the_sections_of_a_page_are_no_list(web, make_source, run, notes, names, server):
    site = f"site: {{sitemaps: {server.url}/sitemap.xml, records: li}}\n"
    source = make_source(site + "key: [page, name]\nfields: {page: {value: '${url}'}, name: {xpath: .}}")
    assert (notes(run(source), "drift_found"), names()) == ("", "ab")


def test_new_addresses_for_the_further_pages_alert_and_a_shorter_list_does_not(web, listing, run, notes):
    source = listing("follow: page=")
    run(source)
    web["/all/page/2/"] = web.pop("/all?page=2")
    web["/all"] = cards("a", "b", then='<a href="/all/page/2/">2</a>')
    assert "/all/page/2/" in notes(run(source, "full"), "drift_found")
    web["/all"] = cards("a", "b", "c")
    assert notes(run(source, "full"), "drift_found") == ""


@pytest.mark.parametrize(
    "pager", ['<a rel=nofollow href="?page=2">2</a>', NOFOLLOW + '<a href="?page=2">2</a>']
)
def test_a_pager_that_says_nofollow_is_followed_once_the_file_asks(web, listing, run, notes, names, pager):
    web["/all"] = cards("a", "b", then=pager)
    assert "nofollow" in notes(run(listing("")), "drift_found")
    assert (notes(run(listing("follow: page=")), "drift_found"), names()) == ("", "abc")


def test_a_next_page_that_robots_txt_forbids_alerts(web, listing, run, notes):
    web["/robots.txt"] = "User-agent: *\nDisallow: /*?page="
    assert "robots.txt" in notes(run(listing("follow: page=")), "drift_found")


def test_a_first_page_that_include_leaves_out_alerts(web, listing, run, notes, names, verified):
    source = listing("include: page=")
    for _ in range(2):
        assert "/all is the first page of a list" in notes(run(source), "drift_found")
    assert "/all is the first page of a list" in verified(source).error
    source = listing("include: /all")
    assert (notes(run(source), "drift_found"), names()) == ("", "abc")


def test_a_first_page_may_be_read_under_its_number(web, listing, run, notes, names, verified):
    web["/all"] = web["/all?page=1"] = cards("a", "b", then='<a href="?page=1">1</a><a href="?page=2">2</a>')
    source = listing("include: page=")
    assert (notes(run(source), "drift_found"), names()) == ("", "abc")
    assert verified(source).passed


def test_a_section_that_is_gone_is_not_searched_for(web, make_source, run, names, server):
    site = f"site: {{seeds: {server.url}/all, records: li, revisit: 0s}}\n"
    source = make_source(site + "key: [page, name]\nfields: {page: {value: '${url}'}, name: {xpath: .}}")
    run(source)
    web["/all"], web["/all?page=2"] = cards("a"), "<h1>Checking your browser</h1>"
    assert (run(source).rows["deleted"], names()) == (1, "ac")


def test_verify_refuses_a_table_that_has_another_key(web, listing, make_source, run, verified):
    text = listing("follow: page=").path.read_text().replace("fields: {", "fields: {copy: {xpath: .}, ")
    run(make_source(text))
    with pytest.raises(RecrawlError, match="the table's key does not fit"):
        verified(make_source(text.replace("key: name", "key: copy")))

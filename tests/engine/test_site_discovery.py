"""Finding pages by their links and in feeds."""

import threading

import pytest

from recrawl.sites import work
from recrawl.sites.links import discovery
from tests.support.server import Reply, Server


def page(title, *links, head=""):
    anchors = "".join(f'<a href="{link}">link</a>' for link in links)
    return f"<html><head><title>{title}</title>{head}</head><body>{anchors}</body></html>"


@pytest.fixture
def crawl(server, make_source):
    def source(site="revisit: 0s", rest=""):
        return make_source(
            f"site:\n  seeds: {server.url}/\n  audit: 0\n  {site}\nfields: {{title: {{css: title}}}}\n{rest}"
        )

    return source


@pytest.fixture
def titles(sql):
    return lambda: sorted(title for (title,) in sql("SELECT title FROM things WHERE is_active"))


def test_each_page_is_read_once_however_it_is_linked(web, crawl, run, pages, titles):
    web.update(
        {
            "/": page("home", "a", "/a#top", "./a?utm_source=x", "/no"),
            "/a": page("a", "/", "b"),
            "/b": page("b"),
        }
    )
    run(crawl("exclude: /no"))
    assert (pages(), titles()) == (["/", "/a", "/b"], ["a", "b", "home"])


def test_what_an_unchanged_hub_linked_to_stays_known(web, crawl, run, titles):
    web.update({"/": page("home", "/a"), "/a": page("a")})
    source = crawl()
    run(source)
    web.update({"/a": page("a2", "/b"), "/b": page("b")})
    report = run(source)
    assert (report.outcomes["not_modified"], titles()) == (1, ["a2", "b", "home"])


def test_a_gone_page_returns_with_a_new_link(web, crawl, run, titles):
    web.update({"/": page("home", "/a")})
    source = crawl()
    run(source)
    web["/"] = page("home", "/")
    run(source)
    web.update({"/": page("home", "/a"), "/a": page("a")})
    run(source)
    assert titles() == ["a", "home"]


def test_a_seed_that_is_missing_is_not_a_success(web, crawl, run):
    report = run(crawl())
    assert (report.status, "404" in report.error) == ("incomplete", True)


def test_a_copy_gives_way_to_its_canonical_page(web, crawl, run, sql, server):
    canonical = '<link rel="canonical" href="/a">'
    web.update(
        {
            "/": page("home", "/a?print=1"),
            "/a?print=1": page("a", head=canonical),
            "/a": page("a", head=canonical),
        }
    )
    run(crawl())
    assert sql("SELECT source_url FROM things WHERE title = 'a'") == [(f"{server.url}/a",)]


def test_max_depth_is_by_the_shortest_path(web, crawl, run, titles, notes):
    web.update({f"/{n}": page(n, f"/{n + 1}") for n in range(1, 9)}, **{"/": page("home", "/1")})
    source = crawl("revisit: 0s\n  max_depth: 3")
    assert notes(run(source), "warning") == ""
    assert titles() == ["1", "2", "3", "home"]
    web["/"] = page("home", "/1", "/3")
    run(source)
    assert titles() == ["1", "2", "3", "4", "5", "home"]


def test_an_endless_calendar_ends(server, crawl, run, titles, notes, monkeypatch):
    monkeypatch.setattr(discovery, "FRUITLESS", 30)
    server.route("/", page("home", "/calendar?day=1", "/item/1"))
    server.route("/item/1", page("item"))
    server.route(
        "/calendar", lambda seen: page("day", *(f"?day={int(seen.query['day']) * 2 + n}" for n in (0, 1)))
    )
    report = run(crawl("include: /item/"))
    assert (report.status, titles(), len(server.log) < 100) == ("succeeded", ["item"], True)
    assert "endless calendar" in notes(report, "warning")


def test_long_pagination_is_no_trap(web, crawl, run, titles, monkeypatch):
    monkeypatch.setattr(discovery, "FRUITLESS", 5)
    web.update({f"/list?p={n}": page("list", f"/list?p={n + 1}", f"/item/{n}") for n in range(20)})
    web.update({f"/item/{n}": page(n) for n in range(20)}, **{"/": page("home", "/list?p=0")})
    run(crawl("include: /item/"))
    assert len(titles()) == 20


def test_a_false_positive_of_the_filter_is_found_by_the_next_full_pass(web, crawl, run, titles, monkeypatch):
    web.update({"/": page("home", "/a", "/b"), "/a": page("a"), "/b": page("b")})
    source = crawl()
    open_seen = work.open_seen

    def with_a_false_positive(*args):
        seen = open_seen(*args)
        seen.add([source.site.seeds[0] + "b"])
        return seen

    with monkeypatch.context() as patch:
        patch.setattr(work, "open_seen", with_a_false_positive)
        run(source)
    assert titles() == ["a", "home"]
    report = run(source, "full")
    assert (report.outcomes["not_modified"], titles()) == (2, ["a", "b", "home"])


def test_a_stalled_host_holds_up_no_other(web, crawl, run, titles, server):
    others_done = threading.Event()
    with Server("127.0.0.2") as slow:
        slow.fallback = lambda seen: (
            page("slow") if seen.path == "/robots.txt" or others_done.wait(20) else Reply("", 500)
        )
        web.update(
            {f"/{n}": page(n, f"/{n + 1}") for n in range(10)}, **{"/": page("home", f"{slow.url}/x", "/0")}
        )
        server.route("/10", lambda seen: others_done.set() or page("last"))
        run(crawl(f"hosts: ['{slow.host}']"))
    assert {"slow", "last"} <= set(titles())


def feed(server, titles):
    items = "".join(
        f"<item><title>{title}</title><link>{server.url}/post/{n}</link>"
        f"<pubDate>Thu, 01 Jan 2026 00:0{n}:00 GMT</pubDate></item>"
        for n, title in titles.items()
    )
    return f'<rss version="2.0"><channel>{items}</channel></rss>'


def test_a_feed_fills_fields_and_what_scrolls_off_stays(web, server, make_source, run, titles, pages, notes):
    web.update({f"/post/{n}": page(n) for n in range(9)}, **{"/feed.xml": feed(server, {1: "one", 2: "two"})})
    source = make_source(
        f"site: {{feeds: {server.url}/feed.xml, audit: 0}}\nfields: {{title: {{feed: title}}}}"
    )
    run(source)
    run(source)
    assert [(seen.path, seen.status) for seen in server.log] == [("/feed.xml", 304)]

    web["/feed.xml"] = feed(server, {2: "second", 3: "three"})
    assert notes(run(source), "warning") == ""
    assert (pages(), titles()) == (["/post/3"], ["one", "second", "three"])

    web["/feed.xml"] = feed(server, {7: "seven"})
    assert "scrolled past" in notes(run(source), "warning")
    assert len(titles()) == 4


@pytest.mark.parametrize(
    "original",
    [Reply("", 404), Reply("", 301, {"Location": "/a"}), page("b", head='<link rel="canonical" href="/a">')],
    ids=["missing", "redirects back", "circular"],
)
def test_a_canonical_link_that_leads_to_no_row_is_ignored(web, crawl, run, titles, original):
    web.update(
        {"/": page("home", "/a"), "/a": page("a", head='<link rel="canonical" href="/b">'), "/b": original}
    )
    source = crawl()
    for mode in (None, "backfill", None):
        assert (run(source, mode).rows["deleted"], titles().count("a")) == (0, 1)


def test_a_link_that_is_always_forbidden_is_soon_left_alone(web, crawl, run):
    web.update({"/": page("home", "/admin"), "/admin": Reply("", 403)})
    source = crawl()
    assert [run(source).requests for _ in range(4)] == [3, 2, 1, 1]


def test_a_lost_seed_is_reported(web, crawl, run, notes):
    web.update({"/": page("home", "/a"), "/a": page("a")})
    source = crawl()
    run(source)
    del web["/"]
    assert "No seed can be read" in notes(run(source), "drift_found")


@pytest.mark.parametrize("site", ["include: /p/", "revisit: 0s"], ids=["hub", "record"])
def test_a_lost_seed_is_found_by_the_first_run_after_its_return(web, crawl, run, notes, titles, sql, site):
    web.update({"/": page("home", "/p/a"), "/p/a": page("a")})
    source = crawl(site)
    run(source)
    del web["/"]
    for mode in ("full", None, None, None, None):
        assert "No seed can be read" in notes(run(source, mode), "drift_found")
    assert sql("SELECT next_due < now() + interval '1 day' FROM crawl_urls WHERE is_seed") == [(True,)]
    web.update({"/": page("home", "/p/a", "/p/b"), "/p/b": page("b")})
    assert (notes(run(source), "drift_found"), "b" in titles()) == ("", True)


def test_adding_strip_params_merges_the_duplicates(web, crawl, run, titles):
    web.update(
        dict.fromkeys(("/a", "/a?sid=1", "/a?sid=2"), page("a")),
        **{"/": page("home", "/a?sid=1", "/a?sid=2")},
    )
    run(crawl())
    run(crawl("strip_params: sid"))
    assert titles() == ["a", "home"]


def test_a_login_page_does_not_overwrite_a_row_but_a_detour_may(web, crawl, run, titles):
    web.update({"/": page("home", "/a", "/b"), "/a": page("a"), "/b": page("b")})
    source = crawl()
    run(source)
    web.update({"/a": Reply("", 302, {"Location": "/login?next=/a"}), "/login?next=/a": page("Sign in")})
    web.update({"/b": Reply("", 302, {"Location": "/en/b"}), "/en/b": page("b in English")})
    assert (run(source).outcomes["failed"], titles()) == (1, ["a", "b in English", "home"])
    run(source, "replay")
    assert titles() == ["a", "b in English", "home"]


def test_seeds_added_to_a_sitemap_source_mine_the_known_pages(site, make_source, run, server, active):
    site.unlisted.add(20)
    site.intercept = lambda seen: seen.path == "/product/2" and site.page(2) + '<a href="20">next</a>'
    run(make_source(site.yaml()))
    run(make_source(site.yaml(f"audit: 0\n  seeds: {server.url}/product/1")))
    assert active("sku, price") == site.truth()

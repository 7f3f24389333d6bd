"""Links that a site takes away, withholds or sets by mistake."""

from contextlib import closing

import pytest

from recrawl.engine.verify import verify
from recrawl.reports.why import explain
from recrawl.store.database import Database
from tests.support.server import Reply

NOFOLLOW = '<meta name="robots" content="nofollow">'
LIST = "key: name\nfields: {name: {css: b}, price: {css: i, type: integer}}\n"
PAGES = "fields: {name: {css: h1}, price: {css: i, type: integer}, stock: {css: u}}\n"


def links(*urls):
    return "".join(f'<a href="{url}">link</a>' for url in urls)


def cards(then=None, **prices):
    items = "".join(f"<li><b>{name}</b><i>{price}</i></li>" for name, price in prices.items())
    return f"<ul>{items}</ul>" + (links(f"/shop/page/{then}/") if then else "")


def product(name, price, canonical=None):
    head = f'<link rel="canonical" href="{canonical}">' if canonical else ""
    return f"<title>Shop</title>{head}<h1>{name}</h1><i>{price}</i><u>In stock</u>"


@pytest.fixture
def shop(server, make_source):
    def source(site="", rest="", *, lists=True):
        kind = "records: li" if lists else "include: /p/"
        start = f"seeds: {server.url}/shop/, {kind}, audit: 0" + (
            "" if "revisit" in site else ", revisit: 0s"
        )
        return make_source(f"site: {{{start}, {site}}}\n{LIST if lists else PAGES}{rest}")

    return source


@pytest.fixture
def prices(active):
    return lambda: active("name, price")


@pytest.fixture
def ask(database_url):
    """What `verify` says, or with a key or URL, what `why` does."""

    def ask(source, about=None, sample=None):
        with closing(Database(database_url)) as db:
            return explain(db, source, about).summary if about else verify(db, source, sample).summary()

    return ask


@pytest.fixture
def alarms(notes):
    kinds = ("drift_found", "deletes_held", "key_clash", "rows_unconfirmed")
    return lambda report: "".join(notes(report, kind) for kind in kinds)


@pytest.fixture
def two_pages(web):
    web.update({"/shop/": cards(2, a=1, b=2), "/shop/page/2/": cards(c=3, d=4)})


@pytest.mark.parametrize("site", ["", "store_pages: false"])
def test_an_orphaned_list_page_vouches_for_nothing(web, two_pages, shop, run, prices, alarms, ask, site):
    source = shop(site)
    run(source)
    web["/shop/"] = cards(a=1, b=2, c=30)
    assert "extra   d: no link leads to its page" in ask(source)
    report = run(source)
    assert (prices(), report.rows["unconfirmed"], alarms(report)) == (
        {"a": 1, "b": 2, "c": 30, "d": 4},
        1,
        "",
    )
    assert "lost its last link" in ask(source, "d")
    for mode in (None, None, "full", "backfill"):
        assert "no link leads to it" in alarms(run(source, mode))
    assert "extra   d: no link leads to its page" in ask(source)
    run(source, approve_deletes=True)
    assert (alarms(run(source)), prices()) == ("", {"a": 1, "b": 2, "c": 30})
    assert "no difference" in ask(source)


def test_unlisted_gone_flags_the_rows_of_an_orphan(web, two_pages, shop, run, prices, alarms):
    source = shop(rest="deletes: {unlisted: gone}")
    run(source)
    web["/shop/"] = cards(a=1, c=30)
    assert (alarms(run(source)), prices()) == ("", {"a": 1, "c": 30, "d": 4})
    assert (alarms(run(source)), prices()) == ("", {"a": 1, "c": 30})


def test_neither_a_former_sitemap_nor_another_orphan_keeps_one(
    web, two_pages, shop, run, prices, alarms, ask, server
):
    def sitemap(*paths):
        return (
            "<urlset>" + "".join(f"<url><loc>{server.url}{path}</loc></url>" for path in paths) + "</urlset>"
        )

    web.update({"/sitemap.xml": sitemap("/shop/", "/shop/page/2/"), "/tags": links("/shop/page/2/")})
    web["/shop/"] += links("/tags")
    source = shop(f"sitemaps: {server.url}/sitemap.xml")
    run(source)
    web["/shop/"] = cards(a=1, b=2, c=3)
    assert run(source).rows["unconfirmed"] == 0
    web["/sitemap.xml"] = sitemap("/shop/")
    assert "extra   d" in ask(source)
    assert [bool(alarms(run(source))) for _ in range(2)] == [False, True]
    run(source, approve_deletes=True)
    assert (alarms(run(source, "full")), prices()) == ("", {"a": 1, "b": 2, "c": 3})


def test_an_orphan_that_has_overwritten_a_row_gives_it_back(web, two_pages, shop, run, prices, alarms):
    source = shop()
    run(source)
    web.update({"/shop/": cards(a=1, b=2, c=30, d=4), "/shop/page/2/": cards(c=3, d=4) + "<p>Served at 9:00"})
    assert (alarms(run(source)), prices()) == ("", {"a": 1, "b": 2, "c": 30, "d": 4})


@pytest.mark.parametrize("runs", [1, 3])
def test_an_orphan_returns_with_its_link(web, two_pages, shop, run, prices, alarms, runs):
    source = shop()
    run(source)
    web["/shop/"] = cards(a=1, b=2)
    for _ in range(runs):
        run(source)
    web.update({"/shop/": cards(2, a=1, b=2), "/shop/page/2/": cards(c=3, d=40)})
    report = run(source)
    assert (prices(), report.rows["unconfirmed"], alarms(report)) == (
        {"a": 1, "b": 2, "c": 3, "d": 40},
        0,
        "",
    )


@pytest.mark.parametrize("beyond", [Reply("", 404), cards(), cards(a=1, b=2, c=3)])
@pytest.mark.parametrize("site", ["", "revisit: [{match: /page/, every: 9d}, {every: 0s}]"])
def test_a_list_may_shrink(web, two_pages, shop, run, prices, alarms, beyond, site):
    source = shop(site)
    run(source)
    web.update({"/shop/": cards(a=1, b=2, c=3), "/shop/page/2/": beyond})
    assert [alarms(run(source)) for _ in range(3)] == ["", "", ""]
    assert prices() == {"a": 1, "b": 2, "c": 3}


@pytest.mark.parametrize("pager", ['<a rel=nofollow href="page/2/">2</a>', NOFOLLOW + links("page/2/")])
def test_a_link_that_says_nofollow_leaves_no_orphan(web, two_pages, shop, run, alarms, pager):
    source = shop()
    run(source)
    web["/shop/"] = cards(a=1, b=2) + pager
    report = run(source)
    assert (report.rows["unconfirmed"], alarms(report)) == (0, "")


def test_rows_that_may_be_on_an_unread_next_page_stay(web, shop, run, prices, alarms):
    web["/shop/"], source = cards(a=1, b=2, c=3), shop("follow: /other/")
    run(source)
    web.update({"/shop/": cards(2, new=9, a=1), "/shop/page/2/": cards(b=2)})
    for _ in range(2):
        report = run(source)
        assert "A list goes on" in alarms(report)
        assert (report.rows["unconfirmed"], len(prices())) == (2, 4)
    assert (alarms(run(shop("follow: /page/"))), prices()) == ("", {"new": 9, "a": 1, "b": 2})


@pytest.mark.parametrize("site", ["", "store_pages: false"])
@pytest.mark.parametrize("from_the_start", [False, True])
@pytest.mark.parametrize("named", ["/p/1", "/p/"])
def test_a_template_that_names_one_canonical_page_costs_no_row(
    web, shop, run, prices, alarms, ask, pages, site, from_the_start, named
):
    def serve(canonical, *numbers):
        web.update({f"/p/{n}": product(f"n{n}", n, canonical) for n in numbers})
        web.update(
            {"/p/": product("all", 0, canonical), "/shop/": links("/p/", *(f"/p/{n}" for n in numbers))}
        )
        return {"all": 0} | {f"n{n}": n for n in numbers}

    source = shop(site, lists=False)
    serve(named if from_the_start else None, 1, 2, 3)
    run(source)
    truth = serve(named, 1, 2, 3, 12)
    report = run(source)
    assert (prices(), report.rows["deleted"], alarms(report)) == (truth, 0, "")
    web["/p/2"] = product("n2", 20, named)
    run(source)
    assert (prices(), len(pages())) == (truth | {"n2": 20}, len(web))
    assert "no difference" in ask(source) and "no difference" in ask(source, sample=9)


def test_a_budget_that_runs_out_flags_no_page_that_is_no_copy(web, shop, run, prices):
    web.update({"/shop/": links("/p/1", "/p/2"), "/p/1": product("a", 1), "/p/2": product("b", 2)})
    source = shop("budget: 3, store_pages: false", lists=False)
    run(source)
    web["/p/2"] = product("b", 2, "/p/1")
    assert [run(source).rows["deleted"] for _ in range(3)] == [0, 0, 0]


@pytest.mark.parametrize(
    ("url", "copy"),
    [
        ("/p/lamp?colour=red", product("Red lamp", 2, "/p/lamp")),
        ("/p/17", product("Lamp", 2, "/p/lamp")),
        ("/p/print/17", product("Lamp", 1, "/p/lamp").replace("Shop", "Print")),
        ("/p/17", product("Page not found", 0, "/p/lamp")),
    ],
    ids=["variant", "read before an edit", "same record", "soft 404"],
)
def test_a_copy_stays_one(web, shop, run, prices, pages, ask, url, copy):
    web.update({"/shop/": links("/p/lamp", url), "/p/lamp": product("Lamp", 1), url: copy})
    source = shop("store_pages: false", lists=False)
    for _ in range(2):
        assert (run(source).rows["deleted"], prices(), pages().count("/shop/")) == (0, {"Lamp": 1}, 1)
        assert len(pages()) == 3
    assert "no difference" in ask(source)


def test_a_page_gives_way_once_it_is_a_copy(web, shop, run, sql, ask, server):
    web.update({"/shop/": links("/p/1", "/p/2"), "/p/1": product("a", 1), "/p/2": product("b", 2, "/p/1")})
    source = shop(lists=False)
    run(source)
    assert "canonical link is ignored" in ask(source, f"{server.url}/p/2")
    web["/p/1"] = product("b", 2)
    run(source)
    assert sql("SELECT source_url FROM things WHERE is_active") == [(f"{server.url}/p/1",)]


@pytest.mark.parametrize("rest", ["", "deletes: {unlisted: gone}"])
@pytest.mark.parametrize("says", [NOFOLLOW, NOFOLLOW.replace("nofollow", "noindex, nofollow")])
@pytest.mark.parametrize("hub", ["/shop/", "/lamps"])
def test_a_page_that_begins_to_withhold_new_links_is_loud(
    web, shop, run, prices, alarms, ask, server, hub, says, rest
):
    web.update({"/shop/": links("/lamps"), "/p/1": product("a", 1), "/p/2": product("b", 2)})
    web[hub], source = links("/p/1"), shop(rest=rest, lists=False)
    run(source)
    web[hub] = says + links("/p/1", "/p/2")
    for _ in range(3):
        assert f"{server.url}{hub} says nofollow" in alarms(run(source))
    assert prices() == {"a": 1}
    assert "says nofollow" in ask(source) and "says nofollow" in ask(source, server.url + hub)
    web[hub] = links("/p/1", "/p/2")
    assert (alarms(run(source)), prices()) == ("", {"a": 1, "b": 2})


def test_a_seed_that_says_nofollow_is_loud_until_the_file_does_without(web, shop, run, alarms):
    web["/shop/"] = NOFOLLOW + cards(a=1) + links("/more")
    assert "says nofollow" in alarms(run(shop()))
    assert alarms(run(shop("exclude: /more"))) == alarms(run(shop("max_depth: 0"))) == ""


def test_ordinary_uses_of_nofollow_are_quiet(web, shop, run, alarms, ask, prices):
    home = links("/p/1", "/history", "/lamps") + '<a rel="nofollow" href="/login">in</a>'
    web.update({"/shop/": home, "/p/1": product("a", 1), "/lamps": links("/p/2"), "/p/2": product("b", 2)})
    source = shop(lists=False)
    for n in range(3):
        web["/history"] = f'{NOFOLLOW}<link rel="canonical" href="/p/1">' + links(f"/diff/{n}", "/p/1")
        assert alarms(run(source)) == ""
        web["/lamps"] = NOFOLLOW + links("/p/2")  # It withholds nothing new.
    assert "no difference" in ask(source)


def test_a_robots_header_withholds_no_link(web, shop, run, prices):
    headers = {"X-Robots-Tag": "nofollow", "Content-Type": "text/html"}
    web.update({"/shop/": Reply(links("/p/1"), headers=headers), "/p/1": product("a", 1)})
    run(shop(lists=False))
    assert prices() == {"a": 1}


def test_a_new_page_that_include_names_may_not_refuse_in_silence(web, shop, run, prices, ask, sql):
    refusal = Reply("", 403)
    web.update(
        {
            "/shop/": links("/p/1", "/p/2", "/admin"),
            "/p/1": product("a", 1),
            "/p/2": refusal,
            "/admin": refusal,
        }
    )
    source = shop(lists=False)
    reports = [run(source) for _ in range(4)]
    assert [each.outcomes["failed"] for each in reports] == [2, 1, 1, 1]
    assert sql("SELECT count(*) FROM crawl_notes WHERE message LIKE 'Linked pages that refuse%%'") == [(1,)]
    assert "/p/2 answered 403" in ask(source)
    web["/p/2"] = product("b", 2)
    assert (run(source).outcomes["failed"], prices()) == (0, {"a": 1, "b": 2})


class TestLeavingTheSitemap:
    GONE = "deletes: {unlisted: gone, misses: 1}"

    @pytest.fixture
    def listing(self, web, server):
        def list_(*paths):
            urls = "".join(f"<url><loc>{server.url}{path}</loc></url>" for path in paths)
            web["/sitemap.xml"] = f"<urlset>{urls}</urlset>"

        web.update({"/shop/": links("/c"), "/c": links("/p/a", "/p/b")})
        web.update({f"/p/{name}": product(name, 1) for name in "abc"})
        list_("/shop/", "/c", "/p/a", "/p/b")
        return list_

    @pytest.fixture
    def mapped(self, shop, server):
        return shop(f"sitemaps: {server.url}/sitemap.xml", self.GONE, lists=False)

    @pytest.fixture
    def listed_only(self, make_source, server):
        return make_source(f"site: {{sitemaps: {server.url}/sitemap.xml, include: /p/}}\n{PAGES}{self.GONE}")

    @pytest.mark.parametrize("stays", ["/shop/", "/c"])
    def test_a_hub_or_a_seed_is_still_read(self, web, listing, mapped, run, active, stays):
        run(mapped)
        listing(stays, "/p/a")
        run(mapped), run(mapped)
        web.update({"/shop/": links("/c", "/p/d"), "/c": links("/p/a", "/p/c"), "/p/d": product("d", 1)})
        run(mapped)
        assert sorted(active("name, price")) == ["a", "c", "d"]

    def test_a_list_is_still_read(self, two_pages, web, listing, shop, server, run, prices):
        web["/shop/"] = cards(2, a=1, b=2)
        listing("/shop/", "/shop/page/2/")
        run(source := shop(f"sitemaps: {server.url}/sitemap.xml", self.GONE))
        listing("/shop/")
        run(source), run(source)
        assert sorted(prices()) == ["a", "b", "c", "d"]

    def test_seeds_take_over_from_a_sitemap(self, web, listing, listed_only, shop, run, active, ask):
        run(listed_only)
        web["/c"] = links("/p/a")
        crawl = shop(rest=self.GONE, lists=False)
        run(crawl), run(crawl), run(crawl)
        assert (sorted(active("name, price")), "no difference" in ask(crawl)) == (["a"], True)

    def test_a_link_then_brings_back_what_had_left(self, listing, listed_only, shop, run, active):
        run(listed_only)
        listing("/p/a")
        run(listed_only)
        assert sorted(active("name, price")) == ["a"]
        run(shop(rest=self.GONE, lists=False))
        assert sorted(active("name, price")) == ["a", "b"]

    def test_a_feed_takes_over_from_a_sitemap(
        self, web, server, listing, listed_only, make_source, run, active
    ):
        run(listed_only)
        web["/rss"] = f"<rss><channel><item><link>{server.url}/p/a</link></item></channel></rss>"
        fed = make_source(f"site: {{feeds: {server.url}/rss, include: /p/}}\n{PAGES}{self.GONE}")
        run(fed), run(fed)
        assert sorted(active("name, price")) == ["a", "b"]


def test_xhtml_may_close_a_script_in_its_tag(web, shop, run, prices):
    body = '<html><head><script src="a.js"/></head><body>' + cards(a=1) + "</body></html>"
    web["/shop/"] = Reply(body, headers={"Content-Type": "application/xhtml+xml"})
    run(shop())
    assert prices() == {"a": 1}


@pytest.mark.parametrize(("rule", "mode"), [("/p/", "full"), ("/", None)])
def test_a_robots_rule_that_is_lifted_is_seen_soon(web, server, make_source, run, prices, rule, mode):
    rules = [f"User-agent: *\nDisallow: {rule}"]
    server.route("/robots.txt", lambda seen: rules[0])
    web.update({"/map": f"<urlset><url><loc>{server.url}/p/a</loc></url></urlset>", "/p/a": product("a", 1)})
    run(source := make_source(f"site: {{sitemaps: {server.url}/map}}\n{PAGES}"))
    assert prices() == {}
    rules[0] = "User-agent: *"
    run(source, mode)
    assert prices() == {"a": 1}


def test_a_sold_out_product_does_not_take_the_price_of_its_stand_in(web, shop, run, prices, alarms):
    web.update({"/shop/": links("/p/a"), "/p/a": product("a", 1)})
    run(source := shop(lists=False))
    web["/p/a"] = "<title>Shop</title><h1>a</h1><u>Sold out</u><aside><a href=/b>b</a><i>2</i></aside>"
    assert ("among other products" in alarms(run(source)), prices()) == (True, {"a": 1})


def test_the_pages_return_with_their_seed(web, shop, run, prices):
    site = {"/shop/": links("/p/a", "/p/b"), "/p/a": product("a", 1), "/p/b": product("b", 2)}
    web.update(site)
    run(source := shop("revisit: 1d", lists=False))
    web.clear()
    for _ in range(6):
        run(source, "full", approve_deletes=True)
    assert prices() == {}
    web.update(site)
    run(source)
    assert prices() == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("site", "cookies", "is_told"),
    [("", True, True), ("", False, False), ("exclude: /currency/", True, False)],
)
def test_a_switch_of_currency_is_told_of(web, server, run, make_source, alarms, site, cookies, is_told):
    web.update({"/shop/": links("/currency/EUR", "/p/a"), "/p/a": product("a", 1)})
    web["/currency/EUR"] = Reply("", 302, {"Location": "/shop/", "Set-Cookie": "currency=EUR; Path=/"})
    keys = f"site: {{seeds: {server.url}/shop/, include: /p/, {site}}}\nhttp: {{cookies: {cookies}}}"
    assert ("switch of currency" in alarms(run(make_source(f"{keys}\n{PAGES}")))) == is_told

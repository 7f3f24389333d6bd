"""Pages behind which records may be missing: lists that match nothing or break off, and closed hubs."""

from contextlib import closing

import pytest

from recrawl import alerts
from recrawl.engine.verify import verify
from recrawl.store import sources
from recrawl.store.database import Database
from tests.support.server import Reply


@pytest.fixture
def blind_spot(database_url):
    def told(source):
        with closing(Database(database_url)) as db:
            return verify(db, source).error or ""

    return told


def page(body, title="Shop"):
    return f'<html><title>{title}</title><nav><a href="/">Home</a></nav><main>{body}</main>'


def cards(names, mark="card", then=""):
    items = "".join(f'<li class="{mark}"><b class="sku">{name}</b><i>1</i></li>' for name in names)
    return page(f'<ul class="list">{items}</ul>{then}')


def links(*paths):
    return "".join(f'<a href="{path}">x</a>' for path in paths)


def sitemap(server, *paths):
    return "<urlset>" + "".join(f"<url><loc>{server.url}{path}</loc></url>" for path in paths) + "</urlset>"


@pytest.mark.parametrize("is_listed", [True, False])
@pytest.mark.parametrize(
    ("body", "alert", "warns"),
    [
        (cards("cde", "tile"), "does not match", False),
        ('<html><meta name="robots" content="noindex"><h1>Checking your browser</h1>', "block page", False),
        (page('<div id="app"></div>'), "", True),
        ('{"html": "<li class=card>"}', "come as JSON", False),
        (cards(""), "", False),
        (page('<ul class="list"><li>Nothing here</li></ul>'), "", False),
    ],
    ids=["renamed", "blocked", "unknown", "json", "empty", "said to be empty"],
)
def test_a_new_page_without_records_is_told_unless_its_list_is_empty(
    is_listed, body, alert, warns, web, server, make_source, run, notes, blind_spot
):
    start = f"sitemaps: {server.url}/map.xml, include: /c/" if is_listed else f"seeds: {server.url}/c/"
    source = make_source(
        f"site: {{{start}, records: .card}}\nkey: sku\nfields: {{sku: {{css: .sku}}, price: {{css: i}}}}"
    )
    web.update({"/": page(""), "/c/": cards("ab"), "/map.xml": sitemap(server, "/c/")})
    run(source)
    web.update({"/c/": cards("ab", then=links("?page=2")), "/c/?page=2": body})
    if body.startswith("{"):
        web["/c/?page=2"] = Reply(body, headers={"Content-Type": "application/json"})
    web["/map.xml"] = sitemap(server, "/c/", "/c/?page=2")
    report = run(source, "full")
    assert ("matches nothing" in notes(report, "warning")) == warns
    for told in (notes(report, "drift_found"), *(notes(run(source), "drift_found") for _ in range(3))):
        assert alert in told and bool(alert) == bool(told)
    assert alert in (told := blind_spot(source)) and bool(alert) == bool(told)
    web["/c/?page=2"] = cards("cde")
    assert notes(run(source, "full"), "drift_found") == ""


def test_json_ld_that_does_not_parse_is_told(web, server, make_source, run, notes):
    block = '<script type="application/ld+json">{"@type": "Product", "sku": "%s"}</script>'
    web.update({"/a": page(block % "a"), "/b": page(block % '27" wide'), "/about": page("Us")})
    web["/map.xml"] = sitemap(server, *web)
    site = f"site: {{sitemaps: {server.url}/map.xml, records: {{jsonld: Product}}}}"
    report = run(make_source(site + "\nkey: sku\nfields: {sku: {}}"))
    assert "1 page" in (told := notes(report, "drift_found")) and "/b: the JSON-LD" in told
    assert "matches nothing" not in notes(report, "warning")


@pytest.fixture
def shop(web, server, make_source, run):
    web["/"] = page(links("/c", "/d", "/about"))
    web.update({"/c": page(links("/d", "/p/1", "/p/2")), "/d": page(links("/c", "/p/3")), "/about": page("")})
    web.update({f"/p/{n}": page(f"<h1>{n}</h1>") for n in (1, 2, 3)})
    source = make_source(f"site: {{seeds: {server.url}/, include: /p/}}\nfields: {{name: {{css: h1}}}}")
    run(source)
    return source


@pytest.mark.parametrize(
    ("hub", "body"), [("/c", page(links("/d"))), ("/c", Reply("", 404)), ("/", page(links("/about")))]
)
def test_a_hub_that_no_longer_leads_to_its_records_alerts_until_it_does(
    hub, body, shop, web, server, run, notes, blind_spot
):
    before, web[hub] = web[hub], body
    assert f"behind {server.url}{hub}, which" in blind_spot(shop)
    for mode in ("full", "incremental", "full"):
        assert f"lead to records ({server.url}{hub}: " in notes(run(shop, mode), "drift_found")
    assert f"behind {server.url}{hub}, which" in blind_spot(shop)
    web[hub] = before
    assert blind_spot(shop) == ""
    assert notes(run(shop, "full"), "drift_found") == ""


@pytest.mark.parametrize("body", [page(links("/d")), Reply("", 404)])
@pytest.mark.parametrize(
    "change",
    [
        {"/p/1": Reply("", 404), "/p/2": Reply("", 404)},
        {"/d": page(links("/c", "/p/1", "/p/2", "/p/3"))},
        {"/": page(links("/d", "/about")), "/d": page(links("/p/3"))},
    ],
    ids=["gone", "moved", "retired"],
)
def test_a_category_may_be_emptied_or_retired(body, change, shop, web, run, notes, blind_spot):
    web.update({"/c": body, **change})
    for mode in ("incremental", "full", "incremental"):
        assert notes(run(shop, mode), "drift_found") == ""
        assert blind_spot(shop) == ""


def test_verify_does_not_pass_a_closed_hub(shop, web, blind_spot):
    web["/c"] = Reply("", 403)
    assert "used to have links" in blind_spot(shop)


@pytest.mark.parametrize("key", ["", "key: name"])
@pytest.mark.parametrize("start", ["seeds: {}/", "sitemaps: {}/map.xml"])
def test_a_moved_page_outlives_its_redirect(key, start, web, server, make_source, run, sql):
    def active():
        return [
            url.removeprefix(server.url)
            for (url,) in sql("SELECT source_url FROM things WHERE is_active ORDER BY 1")
        ]

    web.update({"/": page(links("/p/1", "/p/2")), "/map.xml": sitemap(server, "/p/1", "/p/2")})
    web.update(
        {"/p/1": page("<h1>1</h1>"), "/p/2": Reply("", 301, {"Location": "/p/b"}), "/p/b": page("<h1>2</h1>")}
    )
    source = make_source(
        f"site: {{{start.format(server.url)}, include: /p/}}\n{key}\nfields: {{name: {{css: h1}}}}"
    )
    run(source)
    for gone, left in (("/p/2", ["/p/1", "/p/b"]), ("/p/b", ["/p/1"])):
        web[gone] = Reply("", 404)
        for _ in range(2):
            run(source, "full")
            assert active() == left


def listing(make_source, start):
    fields = "key: sku\nfields: {sku: {css: .sku}, price: {css: i}}"
    return make_source(f"site: {{records: .card, audit: 0, {start}}}\n{fields}")


@pytest.mark.parametrize("start", ["seeds: {}/a", "seeds: {}/", "sitemaps: {}/map.xml"])
@pytest.mark.parametrize(
    ("body", "alert"),
    [
        (cards("xy", "tile"), "does not match"),
        (cards("x", "tile"), "does not match"),
        ('<html><meta name="robots" content="noindex"><h1>Checking your browser</h1>', "block page"),
    ],
)
def test_a_list_that_has_run_empty_is_still_watched(
    start, body, alert, web, server, make_source, run, notes, active, blind_spot
):
    web.update({"/": page(links("/a")), "/a": cards("ab"), "/map.xml": sitemap(server, "/a")})
    run(source := listing(make_source, start.format(server.url)))
    web["/a"] = cards("")
    assert [notes(run(source, "full"), "drift_found") for _ in range(3)] == [""] * 3
    assert active("sku, price") == {} and "gives no rows" not in blind_spot(source)
    web["/a"] = body
    for mode in ("full", "incremental", "full"):
        assert alert in notes(run(source, mode), "drift_found")
    assert alert in blind_spot(source)
    web["/a"] = cards("xy")
    assert notes(run(source, "full"), "drift_found") == ""
    assert set(active("sku, price")) == {"x", "y"}


def test_a_list_that_outgrows_the_default_depth_alerts_and_loses_no_row(
    web, server, make_source, run, notes, active, sql, blind_spot
):
    web.update({"/a": cards("ab", then=links("/a?page=2")), "/a?page=2": cards("cd")})
    run(source := listing(make_source, f"seeds: {server.url}/a, follow: page="))
    web.update({"/a?page=2": cards("cx", then=links("/a?page=3")), "/a?page=3": cards("d")})
    sql("UPDATE crawl_urls SET depth = 1000, next_due = 'epoch' WHERE depth = 1")
    for _ in range(2):
        assert "page=3 lies beyond the default `max_depth`" in notes(run(source), "drift_found")
        assert set(active("sku, price")) == set("abcdx")
    source = listing(make_source, f"seeds: {server.url}/a, follow: page=, max_depth: 5000")
    assert notes(run(source), "drift_found") == ""
    assert set(active("sku, price")) == set("abcdx") and blind_spot(source) == ""


def test_verify_does_not_pass_what_lies_beyond_the_default_depth(web, server, make_source, run, blind_spot):
    web.update({"/a": cards("a", then=links("/b")), "/b": cards("b", then=links("/c")), "/c": cards("c")})
    source = listing(make_source, f"seeds: {server.url}/a")
    vars(source.site)["max_depth"] = 1  # As if that were the default.
    run(source)
    assert "/c lies beyond the default `max_depth`" in blind_spot(source)


@pytest.mark.parametrize("refusal", [Reply("", 403), Reply("", 302, {"Location": "/login"})])
def test_a_reset_does_not_silence_a_closed_hub(refusal, shop, web, run, notes, database_url):
    web.update({"/c": refusal, "/login": page("<input type=password>", "Sign in")})
    run(shop, "full")
    assert (told := notes(run(shop, "full"), "drift_found"))
    with closing(Database(database_url)) as db:
        sources.forget(db, shop, with_versions=False)
    assert [notes(run(shop, mode), "drift_found") for mode in ("incremental", "full")] == [told] * 2


@pytest.mark.parametrize("cut_at", ["<li", '<li class="card"><b class="sku">c', "<i>1</i></li></ul>"])
def test_a_list_that_breaks_off_is_no_evidence(cut_at, web, server, make_source, run, notes, active):
    web["/a"] = whole = cards("abcd") + "</html>"
    run(source := listing(make_source, f"seeds: {server.url}/a"))
    web["/a"] = whole.partition(cut_at)[0]
    reports = [run(source, "full") for _ in range(3)]
    assert "breaks off" in notes(reports[-1], "rows_unconfirmed")
    assert active("sku, price") == dict.fromkeys("abcd", "1")
    web["/a"] = cards("abc") + "</html>"
    assert notes(run(source, "full"), "rows_unconfirmed") == ""
    assert set(active("sku, price")) == set("abc")


def test_a_list_may_drop_its_optional_end_tags(web, server, make_source, run, active):
    web["/a"] = cards("ab") + "</html>"
    run(source := listing(make_source, f"seeds: {server.url}/a"))
    for names in ("abc", "a"):
        web["/a"] = cards(names)
        run(source, "full")
        assert set(active("sku, price")) == set(names)


def test_a_hub_or_a_record_that_breaks_off_is_not_believed(web, server, make_source, run, notes, active):
    web["/"] = page(links("/p/1", "/p/2")) + "</html>"
    web.update({f"/p/{n}": page(f"<h1>{n}</h1><i>5</i>") + "</html>" for n in (1, 2)})
    site = f"site: {{seeds: {server.url}/, include: /p/}}"
    run(source := make_source(site + "\nkey: name\nfields: {name: {css: h1}, price: {css: i}}"))
    web.update({"/": web["/"].partition('<a href="/p/2')[0], "/p/1": web["/p/1"].partition("<i>")[0]})
    run(source, "full")
    report = run(source, "full")
    assert "breaks off" in notes(report, "drift_found") and "breaks off" in notes(report, "rows_unconfirmed")
    assert active("name, price") == {"1": "5", "2": "5"}


@pytest.mark.parametrize(
    ("pager", "keys"),
    [
        ('<button hx-get="/?page=2">Load more</button>', ""),
        ('<a rel=next href="/?page=2">Next</a>', "follow: /c$"),
        ('<a rel=nofollow href="/?page=2">2</a>', ""),
    ],
)
def test_a_hub_whose_next_page_is_not_followed_alerts(
    pager, keys, web, server, make_source, run, notes, active, blind_spot
):
    def crawl(keys):
        return make_source(
            f"site: {{seeds: {server.url}/, include: /p/, {keys}}}\nfields: {{name: {{css: h1}}}}"
        )

    web.update({"/": page(links("/p/1", "/news") + pager), "/?page=2": page(links("/p/2"))})
    web["/news"] = page('<a rel=nofollow href="/news?page=2">2</a>')  # It leads to no record.
    web.update({f"/p/{n}": page(f"<h1>{n}</h1>") for n in (1, 2)})
    for _ in range(2):
        assert f"goes on at {server.url}/?page=2" in notes(run(crawl(keys)), "drift_found")
    assert f"goes on at {server.url}/?page=2" in blind_spot(crawl(keys))
    assert notes(run(crawl(r"exclude: '/\?page='")), "drift_found") == ""
    source = crawl("follow: page=")
    assert notes(run(source), "drift_found") == blind_spot(source) == ""
    assert set(active("name, name")) == {"1", "2"}


@pytest.mark.parametrize("mode", ["full", "backfill", "reset"])
def test_a_robots_txt_that_names_the_sitemaps_is_read_afresh_on_request(
    mode, server, make_source, run, active, database_url
):
    web = {"/robots.txt": "User-agent: *"}
    server.fallback = lambda seen: Reply(web.get(seen.path, ""), headers={"Content-Type": "text/html"})
    for name in "ab":
        web.update({f"/{name}.xml": sitemap(server, f"/{name}"), f"/{name}": cards(name)})
    source = listing(make_source, f"sitemaps: {server.url}/robots.txt")
    assert "names no sitemap" in run(source).error
    web["/robots.txt"] = f"Sitemap: {server.url}/a.xml\n"
    assert run(source).status == "succeeded"
    web["/robots.txt"] += f"Sitemap: {server.url}/b.xml\n"
    run(source)
    assert "/robots.txt" not in [seen.path for seen in server.log]
    if mode == "reset":
        with closing(Database(database_url)) as db:
            sources.forget(db, source, with_versions=False)
    run(source, None if mode == "reset" else mode)
    assert [seen.path for seen in server.log].count("/robots.txt") == 1
    assert set(active("sku, price")) == {"a", "b"}


def test_a_listed_page_that_has_moved_outside_include_is_told(web, server, make_source, run, notes):
    web.update({"/p/1": cards("a"), "/p/2": Reply("", 301, {"Location": "/item/2"}), "/item/2": cards("b")})
    web["/map.xml"] = sitemap(server, "/p/1", "/p/2")
    report = run(listing(make_source, f"sitemaps: {server.url}/map.xml, include: /p/"))
    assert "`site.include` does not match" in notes(report, "warning")


def test_an_acceptance_is_for_the_pages_that_failed_then(web, server, make_source, run, sql, database_url):
    def alerts_after_two_runs():
        run(source, "full")
        run(source, "full")
        with closing(Database(database_url)) as db:
            alerts.review(db, source)
        return [samples for (samples,) in sql("SELECT samples FROM crawl_alerts WHERE cleared_at IS NULL")]

    web.update({f"/{name}": cards(name) for name in "abcd"} | {"/x": Reply("", 403), "/y": Reply("", 403)})
    web["/map.xml"] = sitemap(server, "/a", "/b", "/c", "/d", "/x")
    source = listing(make_source, f"sitemaps: {server.url}/map.xml")
    assert alerts_after_two_runs() == [[f"{server.url}/x"]]
    with closing(Database(database_url)) as db:
        assert alerts.accept(db, source)
    assert alerts_after_two_runs() == []
    web["/map.xml"] = sitemap(server, "/a", "/b", "/c", "/d", "/x", "/y")
    assert alerts_after_two_runs() == [[f"{server.url}/y"]]

"""New pages on which `records` matches nothing, and hubs that no longer lead to records."""

from contextlib import closing

import pytest

from recrawl.engine.verify import verify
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

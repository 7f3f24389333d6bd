"""Pages that are reached by a detour: a temporary redirect, a canonical link, or ever more links."""

import pytest

from recrawl.engine.verify import verify
from recrawl.store.database import Database
from tests.support.server import Reply

GONE = "deletes: {unlisted: gone}\n"
TITLE = "fields: {title: {css: h1}}"


def page(title, *links, head=""):
    return f"<title>{title}</title>{head}<h1>{title}</h1>" + "".join(f'<a href="{to}">to</a>' for to in links)


def with_etag(body):
    etag = f'"{hash(body):x}"'

    def answer(seen):
        is_known = seen.headers.get("If-None-Match") == etag
        return Reply("" if is_known else body, 304 if is_known else 200, {"ETag": etag})

    return answer


@pytest.fixture
def titles(sql):
    return lambda: sorted(title for (title,) in sql("SELECT title FROM things WHERE is_active"))


@pytest.fixture
def edition(server):
    def publish(folder):
        server.route("/", Reply("", 302, {"Location": f"/{folder}/"}))
        server.route(f"/{folder}/", with_etag(page("Index", "p0.html", "p1.html")))
        for number in (0, 1):
            server.route(f"/{folder}/p{number}.html", page(f"{folder} {number}"))

    return publish


@pytest.fixture
def crawl(server, make_source):
    return lambda site, rest: make_source(f"site: {{seeds: '{server.url}/', audit: 0, {site}}}\n{rest}")


def test_a_stored_page_keeps_the_links_of_where_it_was_served(edition, crawl, run, titles, server):
    edition("en")
    run(crawl("include: .html", GONE + TITLE))
    edited = crawl("include: .html", GONE + "fields: {title: {css: h1}, head: {css: title}}")
    for mode in ("incremental", "full", "full"):
        run(edited, mode)
    assert titles() == ["en 0", "en 1"]
    assert "/p0.html" not in {seen.path for seen in server.log}


def test_a_url_is_resolved_from_where_its_page_was_served(edition, crawl, run, sql, server, notes):
    fields = "fields: {link: {css: a, attr: href, type: url}%s}"
    for folder, more in (("en", ""), ("de", ""), ("de", ", title: {css: h1}")):
        edition(folder)
        report = run(crawl("max_depth: 0", fields % more), "incremental" if more else "full")
        assert sql("SELECT source_url, link FROM things") == [
            (f"{server.url}/", f"{server.url}/{folder}/p0.html")
        ]
        assert notes(report, "drift_found") == ""


def test_a_redirect_that_changes_its_target_is_followed_though_the_bytes_are_equal(
    edition, crawl, run, titles
):
    edition("v1")
    run(source := crawl("include: .html", GONE + TITLE))
    edition("v2")
    run(source, "full"), run(source, "full")
    assert titles() == ["v2 0", "v2 1"]


def test_a_target_with_a_new_signature_costs_no_download(edition, crawl, run, server):
    edition("en")
    server.route("/", lambda seen: Reply("", 302, {"Location": f"/en/?signed={len(server.log)}"}))
    run(source := crawl("max_depth: 0", TITLE))
    assert run(source, "full").outcomes["not_modified"] == 1


def test_pages_that_are_pushed_beyond_max_depth_go_and_may_return(crawl, run, titles, server):
    def publish(*posts):
        for place, post in enumerate(posts):
            server.route(
                f"/list/{place}" if place else "/", page("List", f"/post/{post}", f"/list/{place + 1}")
            )
            server.route(f"/post/{post}", page(post))

    source = crawl("include: /post/, max_depth: 2", GONE + TITLE)
    for posts, within in ("ba", "ab"), ("cba", "bc"), ("ba", "ab"):
        publish(*posts)
        for _ in range(3):
            run(source, "full")
        assert titles() == list(within)


@pytest.fixture
def shoes(server, make_source):
    """The sitemap lists copies, whose originals it does not."""

    def publish(versions):
        entries = ""
        for number, day in versions.items():
            body = page(f"{number} of {day}", head=f'<link rel="canonical" href="/product/{number}">')
            server.route(f"/shoes/{number}", body)
            server.route(f"/product/{number}", body)
            entries += f"<url><loc>{server.url}/shoes/{number}</loc><lastmod>2026-01-0{day}</lastmod></url>"
        server.route("/sitemap.xml", f"<urlset>{entries}</urlset>")
        return make_source(f"site: {{sitemaps: '{server.url}/sitemap.xml', audit: 0}}\n{GONE}{TITLE}")

    return publish


def test_an_original_goes_and_returns_with_its_listed_copy(shoes, run, titles):
    for versions in {1: 1, 2: 1}, {2: 1}, {1: 1, 2: 1}:
        source = shoes(versions)
        run(source, "full"), run(source, "full")
        assert titles() == [f"{number} of 1" for number in versions]


def test_the_lastmod_of_a_copy_speaks_for_its_unlisted_original(shoes, run, titles):
    run(shoes({1: 1, 2: 1}))
    run(shoes({1: 2, 2: 1}))
    assert titles() == ["1 of 2", "2 of 1"]


def test_a_record_that_returns_has_its_detail_read_again(crawl, run, sql, server):
    def publish(numbers, price):
        cards = (f'<li><b>{number}</b><a href="/item/{number}">more</a></li>' for number in numbers)
        server.route("/", f"<title>List</title><ul>{''.join(cards)}</ul>")
        for number in numbers:
            server.route(f"/item/{number}", f"<h1>Item {number}</h1><i>{price}</i>")

    source = crawl(
        "records: li, detail: {url: link}, max_depth: 0, revisit: [{match: /item/, every: 7d}, {every: 0s}]",
        "key: sku\nfields: {sku: {css: b}, link: {css: a, type: url}, price: {css: i, from: detail}}",
    )
    for numbers, price in ((1, 2), 100), ((2,), 100), ((1, 2), 900):
        publish(numbers, price)
        run(source)
    assert sql("SELECT sku, price FROM things WHERE is_active ORDER BY 1") == [("1", "900"), ("2", "100")]


@pytest.mark.parametrize("cure", ["exclude", "unlink", "reopen"])
@pytest.mark.parametrize(
    "refusal", [Reply("", 403), Reply("", 301, {"Location": "/private/"})], ids=["403", "robots.txt"]
)
def test_a_page_that_led_to_rows_may_not_close_in_silence(crawl, run, notes, server, titles, refusal, cure):
    server.route("/robots.txt", "User-agent: *\nDisallow: /private/")
    server.route("/", page("Home", "/p/1", "/category", "/cart"))
    server.route("/category", page("Category", "/p/2"))
    server.route("/cart", page("Cart", "/p/1"))
    for number in (1, 2):
        server.route(f"/p/{number}", page(number))
    run(source := crawl("include: /p/", TITLE))
    for path in ("/category", "/cart"):
        server.route(path, refusal)
    run(source, "full")
    for mode in ("full", "incremental"):
        assert "behind 1 page that used to have links" in notes(run(source, mode), "drift_found")
    if cure == "exclude":
        source = crawl("include: /p/, exclude: /category", TITLE)
    elif cure == "unlink":
        server.route("/", page("Home", "/p/1", "/p/2"))
    else:
        server.route("/category", page("Category", "/p/2"))
    assert (notes(run(source, "full"), "drift_found"), titles()) == ("", ["1", "2"])


@pytest.mark.parametrize("start", ["sitemaps: '%s/sitemap.xml'", "seeds: '%s/'"])
@pytest.mark.parametrize("is_still_named", [False, True])
@pytest.mark.parametrize("rest", [TITLE, "key: page\nfields: {page: {value: '${url}'}, title: {css: h1}}"])
def test_a_page_that_moves_by_a_302_leaves_one_row(
    server, make_source, run, sql, start, is_still_named, rest
):
    def publish(*paths):
        urls = "".join(f"<url><loc>{server.url}{path}</loc></url>" for path in paths)
        server.route("/sitemap.xml", f"<urlset>{urls}</urlset>")
        server.route("/", page("Home", *paths))
        for folder in "abc":
            moved = Reply("", 302, {"Location": paths[0]})
            server.route(f"/{folder}/lamp", with_etag(page("Lamp")) if folder == paths[0][1] else moved)
        reports = [run(source, "full") for _ in range(2)]
        assert [report.status for report in reports] == ["succeeded"] * 2
        rows = sql("SELECT source_url FROM things WHERE is_active ORDER BY 1")
        return [url.removeprefix(server.url) for (url,) in rows]

    source = make_source(f"site: {{{start % server.url}, include: lamp, audit: 0}}\n{rest}")
    assert publish("/a/lamp") == ["/a/lamp"]
    if is_still_named:
        assert publish("/b/lamp", "/a/lamp") == ["/a/lamp", "/b/lamp"]
    for path in ("/b/lamp", "/c/lamp", "/a/lamp"):
        assert publish(path) == [path]
    publish("/b/lamp")
    server.route("/b/lamp", Reply("", 404))
    assert [run(source, "full").outcomes["failed"] for _ in range(2)] == [0, 0]


def test_a_canonical_link_may_lead_back_through_a_redirect(server, crawl, run, sql, database_url):
    server.route("/", page("Home", "/docs/a/", "/docs/a/?os=linux"))
    server.route("/docs/a/", page("A", head='<link rel=canonical href="/docs/a">'))
    server.route("/docs/a", Reply("", 301, {"Location": "/docs/a/"}))
    source = crawl("include: /docs/", TITLE)
    for _ in range(3):
        run(source, "full")
        assert sql("SELECT source_url FROM things WHERE is_active") == [(f"{server.url}/docs/a/",)]
    with Database(database_url) as db:
        assert verify(db, source).passed

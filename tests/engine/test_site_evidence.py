"""Ordinary sites and edits that could leave a table wrong while every run succeeds."""

import secrets
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest

from recrawl.engine.maintenance import reset
from recrawl.store.database import Database
from tests.support.server import Reply
from tests.support.sources import FakeSite

BLOCK_PAGE = '<meta name="robots" content="noindex"><h1>Checking your browser</h1>'
LOGIN = '<h1>Sign in</h1><form><input name="user"><input type="password"></form>'
FIELDS = "fields: {title: {css: h1}, text: {css: p}}"


def page(title, *links):
    anchors = "".join(f'<a href="{link}">link</a>' for link in links)
    return f"<title>{title}</title><h1>{title}</h1><p>About {title}</p>{anchors}"


@pytest.fixture
def crawl(server, make_source):
    def source(seeds="/", site="", rest=FIELDS):
        urls = ", ".join(f"'{server.url}{seed}'" for seed in seeds.split())
        return make_source(f"site: {{seeds: [{urls}], audit: 0, revisit: 0s, {site}}}\n{rest}")

    return source


@pytest.fixture
def titles(sql):
    return lambda: sorted(title for (title,) in sql("SELECT title FROM things WHERE is_active"))


@pytest.fixture
def by_url(server, make_source):
    """A shop of three products, whose rows are keyed by their URLs."""
    shop = FakeSite(server, 3)
    text = f"site: {{sitemaps: {server.url}/sitemap.xml, audit: 0}}\n"
    return shop, make_source(text + "fields: {title: {css: h1}, price: {css: .price, type: decimal}}")


def test_a_page_stays_due_while_a_cache_lags_behind_its_lastmod(by_url, run, active, pages):
    shop, source = by_url
    run(source)
    old = shop.page(1)
    shop.put(1, 100)
    shop.intercept = lambda seen: seen.path == "/product/1" and old
    assert run(source).outcomes["not_modified"] == 1
    shop.intercept = lambda seen: None
    run(source)
    assert active("title, price")["Name 1"] == 100
    assert (run(source).status, pages()) == ("succeeded", [])


@pytest.mark.parametrize(("status", "price"), [("HIT", 200), ("MISS", 100)])
def test_a_cache_hit_of_unknown_age_is_asked_again(by_url, run, active, status, price):
    shop, source = by_url
    run(source)
    shop.put(1, 100)
    between, shop.now = shop.page(1), datetime.now(UTC) - timedelta(minutes=5)
    shop.put(1, 200)
    shop.intercept = lambda seen: seen.path == "/product/1" and Reply(between, headers={"X-Cache": status})
    run(source)
    shop.intercept = lambda seen: None
    run(source)
    assert active("title, price")["Name 1"] == price


def test_a_page_that_returns_as_a_caches_old_copy_stays_due(by_url, run, active):
    shop, source = by_url
    run(source)
    old = shop.page(1)
    shop.remove(1)
    run(source)
    shop.put(1, 100)
    shop.intercept = lambda seen: seen.path == "/product/1" and old
    assert run(source).rows["restored"] == 1
    shop.intercept = lambda seen: None
    run(source)
    assert active("title, price")["Name 1"] == 100


def test_a_soft_404_is_unconfirmed_then_held_and_approvable(by_url, run, titles):
    shop, source = by_url
    run(source)
    shop.remove(1)
    shop.intercept = lambda seen: seen.path == "/product/1" and "<h1>No longer available</h1>"
    first, second = run(source).rows, run(source).rows
    assert (first["unconfirmed"], first["held"], second["held"]) == (1, 0, 1)
    assert titles() == ["Name 1", "Name 2", "Name 3"]
    assert run(source, approve_deletes=True).rows["deleted"] == 1
    assert (run(source, "full").rows["unconfirmed"], titles()) == (0, ["Name 2", "Name 3"])


@pytest.mark.parametrize(("link", "unconfirmed", "title"), [("/", 1, "Old"), ("/post", 0, "New")])
def test_a_category_that_the_home_page_shares_does_not_vouch_for_it(
    web, crawl, run, titles, link, unconfirmed, title
):
    source = crawl("/post", "max_depth: 0", "fields: {title: {css: h1}, category: {css: i}}")
    web["/post"] = page("Old", "/post") + "<i>News</i>"
    run(source)
    web["/post"] = page("New", link) + "<i>News</i>"
    assert (run(source).rows["unconfirmed"], titles()) == (unconfirmed, [title])


@pytest.mark.parametrize(("link", "unconfirmed", "title"), [("/", 1, "Old"), ("/post", 0, "New")])
def test_the_home_page_does_not_pass_for_a_missing_one(web, crawl, run, titles, link, unconfirmed, title):
    web["/post"], source = page("Old", "/post"), crawl("/post", "max_depth: 0")
    run(source)
    web["/post"] = page("New", link)
    assert (run(source).rows["unconfirmed"], titles()) == (unconfirmed, [title])


def test_a_title_that_every_page_has_does_not_vouch_for_a_soft_404(by_url, run, titles):
    shop, source = by_url
    shop.page = lambda n: f'<title>Shop</title><h1>Name {n}</h1><p class="price">{n}</p>'
    run(source)
    shop.intercept = lambda seen: seen.path == "/product/1" and "<title>Shop</title><h1>Not found</h1>"
    assert run(source, "full").rows["unconfirmed"] == 1
    assert titles() == ["Name 1", "Name 2", "Name 3"]


def test_a_block_page_keeps_its_row_and_is_loud_also_after_an_upgrade(by_url, run, titles, notes, sql):
    shop, source = by_url
    run(source)
    sql("UPDATE crawl_urls SET landmarks = NULL")
    shop.intercept = lambda seen: seen.path == "/product/1" and BLOCK_PAGE
    assert notes(run(source, "full"), "rows_unconfirmed") == ""
    assert "has lost `price`" in notes(run(source), "rows_unconfirmed")
    assert titles() == ["Name 1", "Name 2", "Name 3"]
    run(source, "backfill", approve_deletes=True)
    assert run(source).rows["unconfirmed"] == 0


def test_a_new_page_that_is_blocked_gives_no_row_and_is_loud(by_url, run, titles, notes):
    shop, source = by_url
    for number in range(4, 7):
        shop.put(number, number)
    run(source)
    shop.put(7, 7)
    shop.intercept = lambda seen: seen.path == "/product/7" and BLOCK_PAGE
    assert ("lacks `price`" in notes(run(source), "drift_found"), len(titles())) == (True, 6)
    shop.intercept = lambda seen: None
    assert (notes(run(source), "drift_found"), titles()[-1]) == ("", "Name 7")


@pytest.mark.parametrize("body", [BLOCK_PAGE, '<meta name="robots" content="noindex">'])
@pytest.mark.parametrize("past", ["", "404", "unlisted", "/product/2", "/about"])
def test_a_listed_page_that_once_had_a_row_is_not_blocked_in_silence(by_url, run, titles, notes, past, body):
    shop, source = by_url
    run(source)
    if past == "unlisted":
        shop.remove(1)
    elif past:
        shop.put(1, 1)
        answer = Reply("", 404) if past == "404" else Reply("", 301, {"Location": past})
        shop.intercept = lambda seen: {"/product/1": answer, "/about": "<p>About us</p>"}.get(seen.path)
    run(source)
    assert notes(run(source, approve_deletes=True), "drift_found") == ""
    assert ("Name 1" in titles()) == (not past)
    shop.put(1, 100)
    shop.intercept = lambda seen: seen.path == "/product/1" and body
    run(source)
    for _ in range(2):
        report = run(source)
        assert notes(report, "drift_found") or notes(report, "rows_unconfirmed")
    shop.intercept = lambda seen: None
    assert (notes(run(source), "drift_found"), titles()) == ("", ["Name 1", "Name 2", "Name 3"])


def test_a_row_behind_an_unreadable_key_is_unconfirmed(web, crawl, run, notes):
    web["/"] = "<li>1</li><li>2</li>"
    source = crawl(site="records: li", rest="key: n\nfields: {n: {xpath: ., type: integer}}")
    run(source)
    web["/"] = "<li>1</li><li>two</li>"
    assert run(source).rows["unconfirmed"] == 1
    assert "key is unreadable" in notes(run(source), "rows_unconfirmed")
    web["/"] = "<li>1</li><li>2</li><li>two</li>"
    assert run(source).rows["unconfirmed"] == 0


def test_a_login_is_never_a_row_and_is_named(web, crawl, run, titles, notes, server):
    to_login = Reply("", 302, {"Location": "/login"})
    web.update({"/": to_login, "/login": LOGIN, "/account": to_login, "/a": page("a")})
    report = run(source := crawl())
    assert (report.status, f"the login at {server.url}/login" in report.error) == ("incomplete", True)
    web["/"] = page("home", "/a", "/account")
    assert (notes(run(source), "drift_found"), titles()) == ("", ["a", "home"])
    web["/a"] = to_login
    assert "/login" in notes(run(source), "drift_found")
    assert titles() == ["a", "home"]


def test_a_page_that_moves_is_no_login_for_the_box_above_it(web, crawl, run, titles, notes):
    def framed(*content):
        return f'<form action="/login"><input type="password"></form><main>{page(*content)}</main>'

    web.update({"/": framed("home", "/a"), "/a": framed("a")})
    run(source := crawl())
    web.update({"/a": Reply("", 301, {"Location": "/b"}), "/b": framed("b")})
    assert (notes(run(source), "drift_found"), titles()) == ("", ["b", "home"])


def test_an_inserted_column_is_loud_until_the_selector_follows_it(web, crawl, run, active, notes):
    def rules(place):
        return f"key: name\nfields: {{name: {{css: td}}, price: {{css: 'td:nth-child({place})'}}}}"

    web["/"] = "<table><tr><th>Name<th>Price<tr class=r><td>a<td>10</table>"
    run(source := crawl(site="records: tr.r", rest=rules(2)))
    web["/"] = "<table><tr><th>Name<th>Quantity<th>Price<tr class=r><td>a<td>3<td>11</table>"
    for _ in range(3):
        assert "'Quantity', not 'Price'" in notes(run(source), "drift_found")
    assert active("name, price") == {"a": "10"}
    report = run(crawl(site="records: tr.r", rest=rules(3)))
    assert (report.rows["unconfirmed"], active("name, price")) == (0, {"a": "11"})


def test_a_pass_that_was_asked_for_trusts_no_304_of_a_listing_and_no_cache(
    server, make_source, run, active, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    shop = FakeSite(server, 2)
    source = make_source(shop.yaml(rest="http: {cache: {backend: sqlite, ttl: 1h}}"))
    run(source)
    shop.put(1, 100, announce=False)
    shop.put(3, 3)
    shop.intercept = lambda seen: "xml" in seen.path and "If-None-Match" in seen.headers and Reply("", 304)
    run(source, "full")
    assert active("sku, price") == shop.truth()


def test_a_removed_seed_is_held_with_what_only_it_led_to(web, crawl, run, titles, pages):
    web.update({"/a": page("a", "/both", "/c"), "/b": page("b", "/both", "/only"), "/c": page("c")})
    web.update({"/both": page("both"), "/only": page("only", "/b")})
    run(crawl("/a /b /c"))
    assert (run(crawl("/a")).rows["held"], "/b" in pages()) == (2, False)
    assert (run(crawl("/a")).rows["held"], pages()) == (2, ["/a", "/both", "/c"])
    assert run(crawl("/a /b")).rows["held"] == 0
    run(crawl("/a"))
    assert (run(crawl("/a"), approve_deletes=True).rows["deleted"], titles()) == (2, ["a", "both", "c"])


def test_a_page_that_lost_its_link_goes_with_the_seed_that_found_it(web, crawl, run, titles):
    web.update({"/a": page("a", "/hub"), "/b": page("b", "/hub", "/old", "/gone")})
    web.update({"/hub": page("hub", "/kept"), "/old": page("old", "/older")})
    web.update({f"/{name}": page(name) for name in ("kept", "older", "gone")})
    run(crawl("/b"))
    web.update({"/b": page("b", "/hub"), "/hub": page("hub"), "/old": page("old"), "/gone": Reply("", 404)})
    run(crawl("/a /b"))
    assert run(crawl("/a")).rows["held"] == 3
    web["/gone"] = page("gone")
    run(crawl("/a"), approve_deletes=True)
    assert titles() == ["a", "hub", "kept"]


def test_follow_without_include_bounds_the_crawl(web, crawl, run, pages):
    web.update({"/": page("home", "/docs/a", "/shop"), "/docs/a": page("a"), "/shop": page("shop")})
    run(crawl(site="follow: /docs/"))
    assert pages() == ["/", "/docs/a"]


def test_pages_that_nothing_links_to_are_flagged_and_return_with_a_link(web, crawl, run, titles):
    web.update({"/": page("home", "/a", "/b"), "/a": page("a"), "/b": page("b", "/c"), "/c": page("c", "/b")})
    run(source := crawl(rest=f"{FIELDS}\ndeletes: {{unlisted: gone}}"))
    web["/"] = page("home", "/a")
    assert [run(source, "full").rows["deleted"] for _ in range(2)] == [0, 2]
    web["/a"] = page("a", "/b")
    run(source)
    assert titles() == ["a", "b", "c", "home"]


def test_a_page_that_lost_its_link_is_flagged_though_some_page_fails_in_every_pass(web, crawl, run, titles):
    web.update({"/": page("home", "/a", "/b", "/c"), **{f"/{name}": page(name) for name in "abc"}})
    run(source := crawl(rest=f"{FIELDS}\ndeletes: {{unlisted: gone}}"))
    web["/"] = page("home", "/a", "/b")
    for failing in "ab":
        web[f"/{failing}"] = Reply("", 500)
        run(source, "full")
        web[f"/{failing}"] = page(failing)
        run(source)
    assert titles() == ["a", "b", "home"]


@pytest.mark.parametrize(("answer", "left"), [(page("new", "/a"), ["a", "home", "new"]), (None, ["home"])])
def test_a_lost_link_waits_for_a_page_that_fails_and_says_so(web, crawl, run, titles, notes, answer, left):
    web.update({"/": page("home", "/a"), "/a": page("a")})
    run(source := crawl(rest=f"{FIELDS}\ndeletes: {{unlisted: gone, misses: 1}}"))
    web.update({"/": page("home", "/new"), "/new": Reply("", 500)})
    assert run(source, "full").rows["unconfirmed"] == 1
    told = notes(run(source), "rows_unconfirmed")
    assert ("no link leads to" in told, "500" in told, titles()) == (True, True, ["a", "home"])
    web["/new"] = answer or web["/new"]
    assert (run(source).rows["unconfirmed"], titles()) == (0, left)


def test_a_blocked_hub_unlinks_nothing_and_is_loud(web, crawl, run, titles, notes):
    web.update({"/": page("home", "/p/a"), "/p/a": page("a")})
    run(source := crawl(site="include: /p/", rest=f"{FIELDS}\ndeletes: {{unlisted: gone, misses: 1}}"))
    web["/"] = BLOCK_PAGE
    run(source)
    assert ("has lost its links" in notes(run(source), "drift_found"), titles()) == (True, ["a"])


def test_a_range_needs_lastmods(web, crawl, run):
    web["/"] = page("home")
    report = run(crawl(), "backfill", "2026-01-01")
    assert (report.status, "no page of things has one" in report.error) == ("failed", True)


@pytest.mark.parametrize(("spelling", "name"), [("?PHPSESSID=", "PHPSESSID"), (";jsessionid=", "jsessionid")])
def test_session_ids_in_links_end_and_are_named(server, crawl, run, titles, notes, spelling, name):
    paths = defaultdict(lambda: None, {"/": "home"} | {f"/{title}": title for title in "abcd"})

    def answer(seen):
        title, token = paths[seen.path.partition(";")[0]], secrets.token_hex(16)
        return page(title, *(f"/{to}{spelling}{token}" for to in "abcd")) if title else Reply("", 404)

    server.fallback = answer
    source = crawl(rest=f"{FIELDS}\ndeletes: {{max_fraction: 1}}")
    for _ in range(2):
        report = run(source)
        assert (f"Add {name} to" in notes(report, "drift_found"), report.requests < 100) == (True, True)
    assert report.rows["inserted"] == 0
    source = crawl(site=f"strip_params: {name}", rest=f"{FIELDS}\ndeletes: {{max_fraction: 1}}")
    assert (notes(run(source), "drift_found"), titles()) == ("", ["a", "b", "c", "d", "home"])


def test_where_fields_are_the_key_copies_with_a_session_id_go_by_themselves(
    server, crawl, run, titles, notes
):
    def answer(seen):
        return page(seen.path, *(f"/{to}?sid={secrets.token_hex(16)}1" for to in "abc"))

    server.fallback = answer
    source = crawl(rest=f"{FIELDS}\nkey: title")
    assert "Add sid to" in notes(run(source), "drift_found")
    report = run(source)
    assert (notes(report, "drift_found"), report.rows["held"], titles()) == ("", 0, ["/", "/a", "/b", "/c"])


def test_a_meta_refresh_is_a_redirect(web, crawl, run, sql, server):
    web.update({"/": '<meta http-equiv="Refresh" content="0; URL=\'en/\'">', "/en/": page("home")})
    run(source := crawl())
    assert run(source).outcomes["not_modified"] == 1
    web["/en/"] = page("changed")
    run(source)
    assert sql("SELECT title, source_url FROM things") == [("changed", f"{server.url}/en/")]


def test_a_robots_txt_that_names_itself_is_a_warning(server, make_source, run, notes):
    shop = FakeSite(server, 2)
    server.route("/robots.txt", Reply(f"Sitemap: {server.url}/robots.txt\nSitemap: {server.url}/sitemap.xml"))
    report = run(make_source(shop.yaml().replace("sitemap.xml", "robots.txt")))
    assert (report.status, "robots.txt" in notes(report, "warning")) == ("succeeded", True)


@pytest.mark.parametrize(
    ("site", "rest"),
    [
        ("max_depth: 0", FIELDS),
        ("detail: {url: link}", "fields: {link: {css: a, type: url}, title: {css: h1, from: detail}}"),
    ],
    ids=["page", "detail"],
)
@pytest.mark.parametrize(
    ("meta", "right", "wrong"),
    [("", "utf-8", "iso-8859-1"), ("", "cp1251", "utf-8"), ("<meta charset=cp1251>", "cp1251", "iso-8859-1")],
)
def test_a_charset_that_is_mended_is_not_hidden_by_a_304(
    server, crawl, run, titles, notes, site, rest, meta, right, wrong
):
    def answer(seen):
        headers = {"ETag": '"1"', "Content-Type": f"text/html; charset={stated}"}
        body = (meta + page("Лампа", "/lamp")).encode(right)
        return Reply(body, 304 if seen.headers.get("If-None-Match") else 200, headers)

    FakeSite(server).intercept, stated, source = answer, wrong, crawl(site=f"follow: none, {site}", rest=rest)
    assert "may be garbled" in notes(run(source), "warning")
    stated = right
    assert (notes(report := run(source), "warning"), notes(report, "drift_found")) == ("", "")
    assert titles() == ["Лампа"]
    run(source)
    assert server.log[-1].status == 304


def test_rows_of_pages_that_moved_are_held_as_such(web, crawl, run, titles, notes, server):
    paths = [f"/{number}" for number in range(12)]
    web.update({path: page(path) for path in paths})
    run(source := crawl(" ".join(paths)))
    for path in paths:
        web[f"/new{path}"], web[path] = web[path], Reply("", 301, {"Location": f"/new{path}"})
    assert f"have moved for good, as to {server.url}/new/0" in notes(run(source), "deletes_held")
    run(source, approve_deletes=True)
    assert titles() == sorted(paths)


def test_a_row_that_a_redirect_left_in_doubt_is_flagged_once_its_page_answers_404(web, crawl, run, titles):
    web.update({"/": page("home", "/p/a", "/p/b"), "/p/a": page("a"), "/p/b": page("b")})
    run(source := crawl(site="include: /p/"))
    web["/p/a"] = Reply("", 301, {"Location": "/"})
    assert run(source).rows["held"] == 1
    del web["/p/a"]
    assert (run(source).rows["held"], titles()) == (0, ["b"])


@pytest.mark.parametrize("edited", ["/a", "/b"])
@pytest.mark.parametrize("follows", [False, True])
def test_pages_that_share_a_row_clash_once_they_disagree(web, crawl, run, notes, pages, edited, follows):
    web.update({"/a": page("same"), "/b": page("same")})
    source = crawl("/a /b", rest=f"key: title\n{FIELDS}")
    run(source)
    for url in web if follows else [edited]:
        web[url] = page("same").replace("About", "More on")
    for _ in range(2):
        assert bool(notes(run(source), "key_clash")) != follows
        assert not follows or pages() == ["/a", "/b"]
    web["/a"] = web["/b"] = page("same")
    assert notes(run(source), "key_clash") == ""


@pytest.mark.parametrize("answer", [Reply("", 302, {"Location": "/b"}), Reply("", 500), Reply("<br>")])
def test_a_reset_leaves_no_gap_in_the_alert_for_stale_rows(web, crawl, run, notes, database_url, answer):
    web.update({"/a": page("a"), "/b": page("b")})
    run(source := crawl("/a /b"))
    web["/a"] = answer
    assert [bool(notes(run(source), "rows_unconfirmed")) for _ in range(2)] == [False, True]
    with Database(database_url) as db:
        reset(db, source)
    assert notes(run(source), "rows_unconfirmed")


def test_a_new_table_leaves_no_gap_in_the_alert_for_a_page_that_is_not_believed(by_url, run, notes, sql):
    shop, source = by_url
    run(source)
    shop.intercept = lambda seen: seen.path == "/product/1" and Reply("", 302, {"Location": "/product/2"})
    assert [bool(notes(run(source, "full"), "rows_unconfirmed")) for _ in range(2)] == [False, True]
    sql("DROP TABLE things")
    assert "once had a row" in notes(run(source), "drift_found")


@pytest.mark.parametrize(("revisit", "restored"), [("0s", 1), ("auto", 0)])
def test_a_listed_page_that_was_gone_waits_no_longer_than_a_fixed_rule(
    site, server, make_source, run, revisit, restored
):
    text = f"site: {{sitemaps: {server.url}/sitemap.xml, audit: 0, revisit: {revisit}}}\n"
    run(source := make_source(text + "fields: {title: {css: h1}}"))
    site.intercept = lambda seen: seen.path == "/product/1" and Reply("", 404)
    for mode in ("full", None, None, None, None):
        run(source, mode)
    site.intercept = lambda seen: None
    assert run(source).rows["restored"] == restored


def test_a_copy_gives_way_to_a_canonical_page_that_comes_later(web, crawl, run, sql):
    def paths():
        return sql("SELECT right(source_url, 2) FROM things WHERE is_active AND title = 'lamp'")

    web.update({"/": page("home", "/a"), "/a": '<link rel="canonical" href="/b">' + page("lamp")})
    source = crawl()
    run(source)
    assert paths() == [("/a",)]
    web.update({"/": page("home", "/a", "/b"), "/b": page("lamp")})
    run(source)
    assert paths() == [("/b",)]
    del web["/b"]
    run(source)
    assert paths() == [("/a",)]


@pytest.fixture
def falling_back(server):
    """A site that answers a missing address with its home page, as `try_files $uri /index.html` does."""
    served = {"/": page("home", "a/", "b/"), "/a/": page("a"), "/b/": page("b")}
    FakeSite(server).intercept = lambda seen: served.get(seen.target, served["/"])
    return served


def test_a_deleted_page_that_shows_the_home_page_leads_nowhere(falling_back, crawl, run, titles, pages):
    falling_back["/a/"], source = page("a", "/a/"), crawl()
    run(source)
    del falling_back["/a/"]
    assert run(source).rows["unconfirmed"] == 1
    assert (titles(), pages()) == (["a", "b", "home"], ["/", "/a/", "/b/"])


def test_a_broken_link_to_the_home_page_begins_no_endless_crawl(falling_back, crawl, run, notes, pages):
    falling_back["/a/"], source = page("a", "/typo/"), crawl()
    for title in ("home", "edited", "edited again"):
        falling_back["/"] = page("home", "a/", "b/") + title
        assert "missing addresses" in notes(run(source), "drift_found")
        assert pages() == ["/", "/a/", "/b/", "/typo/", "/typo/a/", "/typo/b/"]
    assert notes(run(crawl(site="exclude: /typo/")), "drift_found") == ""


def test_a_copy_of_a_site_in_a_subfolder_is_no_loop(web, crawl, run, titles, notes):
    web.update({"/": page("home", "a/"), "/a/": page("a", "/v/1/")})
    web.update({"/v/1/": web["/"], "/v/1/a/": page("old a")})
    assert notes(run(crawl()), "drift_found") == ""
    assert titles() == ["a", "home", "home", "old a"]


@pytest.mark.parametrize(
    "answer",
    [
        Reply("", 403),
        Reply("", 302, {"Location": "/login"}),
        Reply("", 301, {"Location": "https://example.invalid/"}),
    ],
    ids=["forbidden", "login", "another host"],
)
def test_a_page_that_left_the_sitemap_and_keeps_failing_is_held(by_url, run, titles, notes, answer):
    shop, source = by_url
    run(source)
    shop.remove(1)
    shop.intercept = lambda seen: {"/product/1": answer, "/login": LOGIN}.get(seen.path)
    assert [run(source).rows["held"] for _ in range(4)] == [0, 0, 1, 1]
    assert run(source, approve_deletes=True).rows["deleted"] == 1
    report = run(source, "full")
    assert (report.outcomes["failed"], notes(report, "drift_found"), titles()) == (
        0,
        "",
        ["Name 2", "Name 3"],
    )
    shop.put(1, 100)
    shop.intercept = lambda seen: None
    assert run(source).rows["restored"] == 1


def test_an_error_beyond_the_last_page_of_a_list_does_not_block_deletes_for_good(web, crawl, run, titles):
    web.update({"/": '<li>a</li><li>b</li><a href="/?page=2">2</a>', "/?page=2": "<li>c</li>"})
    source = crawl(site="records: li", rest="key: title\nfields: {title: {xpath: .}}")
    run(source)
    web.update({"/": "<li>b</li><li>c</li>", "/?page=2": Reply("", 400)})
    reports = [run(source) for _ in range(3)]
    assert (titles(), reports[-1].rows["unconfirmed"], run(source).outcomes["failed"]) == (["b", "c"], 0, 0)
    web.update({"/": '<li>b</li><li>c</li><a href="/?page=2">2</a>', "/?page=2": "<li>d</li>"})
    run(source)
    assert titles() == ["b", "c", "d"]


@pytest.mark.parametrize("has_validators", [True, False])
def test_a_rename_by_a_temporary_redirect_holds_the_old_row(by_url, run, sql, has_validators):
    shop, source = by_url
    shop.etag = shop.etag if has_validators else lambda body: None
    run(source)
    same = shop.page(1)
    shop.remove(1)
    shop.put(9, 1)
    moved = {"/product/1": Reply("", 302, {"Location": "/product/9"}), "/product/9": same}
    shop.intercept = lambda seen: moved.get(seen.path)
    assert run(source).rows["unconfirmed"] == 1
    assert [run(source, mode).rows["held"] for mode in ("incremental", "full", "full")] == [1, 1, 1]
    run(source, approve_deletes=True), run(source, "full")
    assert sql("SELECT right(source_url, 1) FROM things WHERE is_active ORDER BY 1") == [
        ("2",),
        ("3",),
        ("9",),
    ]


def test_an_approving_backfill_does_not_undo_an_approved_delete(by_url, run, titles):
    shop, source = by_url
    run(source)
    shop.remove(1)
    shop.intercept = lambda seen: BLOCK_PAGE if seen.path == "/product/1" else None
    assert [run(source).rows["held"] for _ in range(2)] == [0, 1]
    run(source, approve_deletes=True)
    run(source, "backfill", approve_deletes=True)
    assert titles() == ["Name 2", "Name 3"]


@pytest.mark.parametrize("is_linked", [True, False])
def test_a_linked_url_that_is_used_again_is_not_refused_in_silence(
    web, server, make_source, run, notes, sql, is_linked
):
    site = f"site: {{seeds: {server.url}/, include: /p/, revisit: 0s}}\n"
    source = make_source(site + "fields: {name: {css: h1}, price: {css: b}}")
    web.update(
        {
            "/": "<a href=/p/1>1</a><a href=/p/2>2</a>",
            "/p/1": "<h1>a</h1><b>1</b>",
            "/p/2": "<h1>b</h1><b>2</b>",
        }
    )
    run(source)
    del web["/p/2"]
    assert run(source).rows["deleted"] == 1
    web.update({"/p/2": "<h1>new</h1>", "/": web["/"] if is_linked else "<a href=/p/1>1</a>"})
    assert [bool(notes(run(source), "drift_found")) for _ in range(2)] == [False, is_linked]
    if is_linked:
        run(source, "backfill", approve_deletes=True)
        assert notes(run(source), "drift_found") == ""
        assert sql("SELECT name FROM things WHERE is_active ORDER BY 1") == [("a",), ("new",)]

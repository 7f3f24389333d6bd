"""A list that goes on where the source does not follow."""

import json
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


def pager(number):
    return f'<a rel=next href="?page={number}">Next</a>'


@pytest.mark.parametrize("was_read", [True, False])
def test_a_page_number_that_is_ignored_alerts_and_costs_no_row(
    web, listing, run, notes, names, verified, was_read
):
    source, second = listing("follow: page="), web["/all?page=2"]
    if was_read:
        run(source)
    web["/all?page=2"] = web["/all"]
    for mode in ("full", "incremental", "full"):
        assert "?page=2, which gives no rows: it shows the same" in notes(run(source, mode), "drift_found")
    assert names() == ("abc" if was_read else "ab")
    assert "it shows the same" in verified(source).error
    web["/all?page=2"] = second
    assert (notes(run(source, "full"), "drift_found"), names()) == ("", "abc")


def test_a_next_page_that_is_gone_with_its_rows_alerts_until_approved(
    web, listing, run, notes, names, verified
):
    run(source := listing("follow: page="))
    del web["/all?page=2"]
    for mode in ("full", "incremental", "full"):
        assert "?page=2, which gives no rows: it answered 404" in notes(run(source, mode), "drift_found")
    assert names() == "abc" and not verified(source).passed
    run(source, approve_deletes=True)
    assert (notes(run(source, "full"), "drift_found"), names()) == ("", "ab")
    assert verified(source).passed


@pytest.mark.parametrize("beyond", ["404", "the last page"])
def test_a_list_may_link_past_its_end_and_shrink(web, listing, run, notes, names, verified, beyond):
    source = listing("follow: page=")
    for items in ("abcdefg", "abcde", "abcd"):
        pages = [cards(*items[at : at + 2], then=pager(at // 2 + 2)) for at in range(0, len(items), 2)]
        pages += [Reply("", 404) if beyond == "404" else pages[-1]] * 3
        web.update({f"/all?page={n}" if n > 1 else "/all": page for n, page in enumerate(pages, 1)})
        assert (notes(run(source, "full"), "drift_found"), names()) == ("", items)
        assert verified(source).passed


def test_a_list_of_one_page_may_call_that_its_next(web, listing, run, notes, verified):
    web["/all"] = web["/all?page=1"] = cards("a", "b", then=pager(1))
    assert notes(run(source := listing("follow: page=")), "drift_found") == ""
    assert verified(source).passed


@pytest.mark.parametrize(
    ("control", "url"),
    [
        ('<button hx-get="?page=2">More</button>', "/all?page=2"),
        ('<button data-url="/rest?offset=2">Show more</button>', "/rest?offset=2"),
        ('<div data-next="/rest?cursor=x"></div>', "/rest?cursor=x"),
    ],
)
def test_a_load_more_control_alerts_until_it_is_followed(
    web, listing, run, notes, names, verified, control, url
):
    web["/all"], web[url] = cards("a", "b", then=control), cards("c")
    assert f"{url}, which gives no rows" in notes(run(listing("")), "drift_found")
    assert url in verified(listing("")).error
    assert (notes(run(listing("follow: =")), "drift_found"), names()) == ("", "abc")
    assert verified(listing("follow: =")).passed


def test_other_controls_are_no_next_page(web, listing, run, notes):
    controls = '<b data-next="2">Next</b><b hx-get="/cart?from=all">Buy</b><b data-url="?sort=2">Price</b>'
    web["/all"] = cards("a", "b", then=controls)
    assert notes(run(listing("")), "drift_found") == ""


def test_verify_does_not_pass_a_next_page_that_is_refused(web, listing, run, verified):
    web["/all?page=2"] = Reply("", 403)
    run(listing(""))
    assert "a list goes on at" in verified(listing("")).error


def whole(body, title="Shop"):
    return f'<html><title>{title}</title><body><a href="/all">Home</a><main>{body}</main></body></html>'


def test_links_in_an_svg_are_read_like_any_other(web, listing, run, notes, names, verified):
    svg = (
        '<svg><base xlink:href="/all"/><link rel=canonical xlink:href="/all"/><a xlink:href="?page=2"/></svg>'
    )
    web["/all"] = cards("a", "b", then=svg)
    assert (notes(run(listing("")), "drift_found"), names()) == ("", "abc")
    assert verified(listing("")).passed


@pytest.mark.parametrize("field", ["{css: a, type: url}", "{css: a, attr: href, type: url}"])
def test_a_field_reads_a_link_in_an_svg(web, server, make_source, run, sql, field):
    web["/all"] = '<svg><a xlink:href="/map"><text>Map</text></a></svg>'
    run(make_source(f"site: {{sitemaps: {server.url}/sitemap.xml}}\nfields: {{link: {field}}}"))
    assert sql("SELECT link FROM things") == [(f"{server.url}/map",)]


@pytest.mark.parametrize(
    "broken",
    [
        Reply(""),
        whole(cards()).partition("</ul>")[0],
        whole(cards("b")).partition("</ul>")[0] + "<b>Fatal error</b>",
        '<html><title>Rejected</title><body><a href="javascript:history.back()">Back</a></body></html>',
        f"<html>{NOFOLLOW}<title>Wait</title></html>",
    ],
)
def test_a_new_next_page_that_is_broken_alerts_and_costs_no_row(web, listing, run, notes, names, broken):
    web["/all"] = whole(cards(*"abc"))
    run(source := listing("follow: page="))
    web["/all"], web["/all?page=2"] = whole(cards(*"xya", then=pager(2))), broken
    for mode in ("full", "incremental", "full"):
        assert "?page=2" in notes(run(source, mode), "drift_found")
        assert names() == "abcxy"
    web["/all?page=2"] = whole(cards("b"))
    assert (notes(run(source, "full"), "drift_found"), names()) == ("", "abxy")


@pytest.mark.parametrize("end", [whole(cards()), whole("<p>No more</p>", "Nothing found"), Reply("", 404)])
def test_a_page_past_the_end_holds_up_no_delete(web, listing, run, notes, names, end):
    source, web["/all?page=2"] = listing("follow: page="), end
    for items in ("abc", "ab"):
        web["/all"] = whole(cards(*items, then=pager(2)))
        assert (notes(run(source, "full"), "drift_found"), names()) == ("", items)


def test_a_list_in_fragments_may_end_with_an_empty_one(web, listing, run, notes, names):
    web["/all"], web["/all?page=3"] = whole(cards("a", then=pager(2))), Reply("")
    for items in ("bcd", "bc"):
        web["/all?page=2"] = cards(*items, then=pager(3))
        assert (notes(run(listing("follow: page="), "full"), "drift_found"), names()) == ("", "a" + items)


@pytest.mark.parametrize(
    ("second", "alerts"), [(Reply(""), True), ("<html><main>", True), (whole("No more"), False)]
)
def test_a_hubs_next_page_that_is_broken_alerts(web, server, make_source, run, notes, second, alerts):
    web.update(
        {"/all": whole(f'<a href="/p/a">a</a>{pager(2)}'), "/all?page=2": second, "/p/a": "<h1>a</h1>"}
    )
    site = f"site: {{seeds: {server.url}/all, include: /p/, follow: page=}}\n"
    assert ("?page=2" in notes(run(make_source(site + "fields: {name: {css: h1}}")), "drift_found")) == alerts


@pytest.mark.parametrize(
    "control",
    [
        '<turbo-frame id="page_2" src="/all?page=2" loading="lazy"></turbo-frame>',
        """<button onclick="location.href='/all?page=2'">2</button>""",
        '<select><option value="/all" selected>1<option value="/all?page=2">2</select>',
    ],
)
def test_a_pager_without_a_link_alerts_until_it_is_followed(web, listing, run, notes, names, control):
    web["/all"] = cards("a", "b", then=control)
    assert "?page=2, which gives no rows" in notes(run(listing("")), "drift_found")
    assert (notes(run(listing("follow: page=")), "drift_found"), names()) == ("", "abc")


@pytest.mark.parametrize(
    ("link", "alerts"),
    [
        ('<a rel=next href="http://127.0.0.2:1/app/all?cursor=x">Next</a>', True),
        ('<a href="http://127.0.0.2:1/all?page=2">2</a>', True),
        ('<a href="http://127.0.0.2:1/ring?from=shop">Next</a>', False),
    ],
)
def test_a_next_page_on_another_host_alerts_until_it_is_excluded(web, listing, run, notes, link, alerts):
    web["/all"] = cards("a", "b", then=link)
    assert ("not in `site.hosts`" in notes(run(listing("")), "drift_found")) == alerts
    assert notes(run(listing("exclude: '127.0.0.2'")), "drift_found") == ""


@pytest.mark.parametrize(
    ("pager", "url", "alerts"),
    [
        ('<turbo-frame src="{}"></turbo-frame>', "/all?after=9f3a", True),
        ('<a href="{}">seuraava sivu</a>', "/index.php?title=All&pagefrom=c", True),
        ('<a href="{}">Next page (Item c)</a>', "/index.php?title=All&from=c", True),
        ('<a href="{}">nächste Seite</a>', "/index.php?title=All&from=c", True),
        ('<a href="{}">Vanhemmat</a>', "/search?updated-max=2026-06-01T10:00:00Z", True),
        ('<a href="{}">This year</a>', "/all?after=2026-01-01", False),
        ('<a href="{}">Sign in</a>', "/login?after=%2Fall", False),
        ('<a href="{}">Next steps for sellers</a>', "/help?from=list", False),
    ],
)
def test_a_cursor_shows_a_next_page_in_any_language(web, listing, run, notes, pager, url, alerts):
    web["/all"] = cards("a", "b", then=pager.format(url))
    assert ("A list goes on" in notes(run(listing("follow: page=")), "drift_found")) == alerts


def test_a_cursor_is_followed_to_the_end(web, listing, run, notes, names):
    frame, sort = (
        '<turbo-frame src="?after={}"></turbo-frame>',
        '<a rel=nofollow href="?after={}&sort=up">Up</a>',
    )
    web["/all"] = cards("a", then=frame.format("a"))
    web["/all?after=a"] = cards("b", then=frame.format("b") + sort.format("a"))
    web["/all?after=b"] = cards("c", then='<a href="?before=c">Back</a>' + sort.format("b"))
    assert (notes(run(listing("follow: 'after=.$'")), "drift_found"), names()) == ("", "abc")


@pytest.mark.parametrize(
    ("pager", "alerts"),
    [
        ('<a rel=next href="/all/1/">Next</a>', True),
        ('<a href="/all2.html">»</a>', True),
        ('<a href="/all?start=8" aria-label="Go to next page"></a>', True),
        ('<a href="/all?start=8">2</a>', True),
        ('<a href="/all/2/">2</a>', True),
        ('<a href="/all?bedrooms=2">2</a>', False),
        ('<a href="/all/2026/01/2/">2</a>', False),
        ('<ul><li><b>c</b><a href="/all/2/">2</a></ul>', False),
    ],
)
def test_pagers_of_static_generators(web, server, make_source, run, notes, pager, alerts):
    web["/all"] = f"<ul><li><b>a</b></ul>{pager}"
    site = f"site: {{seeds: {server.url}/all, records: li, follow: page=}}\n"
    assert (
        "A list goes on" in notes(run(make_source(site + "key: n\nfields: {n: {css: b}}")), "drift_found")
    ) == alerts


@pytest.mark.parametrize(
    ("fragment", "alerts"),
    [
        ("<li><b class=n>b</b><a href=/b>b</a></li>", True),
        ("<tr><td>b</td><td><a href=/b>b</a></td></tr>", True),
        ("<turbo-stream action=append><template><li><b class=n>b</b></template></turbo-stream>", True),
        ("<p>No more. <a href=/all>Top</a></p>", False),
    ],
)
def test_items_that_come_without_their_container(web, server, make_source, run, notes, fragment, alerts):
    web["/all"] = whole('<ul id=list><li><b class=n>a</b></ul><button hx-get="?page=2">More</button>')
    web["/all?page=2"] = fragment
    site = f"site: {{seeds: {server.url}/all, records: '#list li', follow: page=}}\n"
    said = notes(run(make_source(site + "key: n\nfields: {n: {css: .n}}")), "drift_found")
    assert ("without their table or container" in said, bool(said)) == (alerts, alerts)


def item(name, kind="card", price="5"):
    return f'<div><div class="{kind}"><h2>{name}</h2><b class="price">{price}</b></div></div>'


@pytest.fixture
def shop(server, make_source):
    return lambda records: make_source(
        f"site: {{records: '{records}', audit: 0, seeds: {server.url}/all}}\nkey: name\n"
        "fields: {name: {css: h2}, price: {css: .price}}"
    )


def test_a_card_that_changes_its_class_keeps_its_row_and_alerts(web, shop, run, notes, names, verified):
    web["/all"] = f"<main>{''.join(map(item, 'abcdef'))}</main>"
    assert notes(run(shop(".card")), "drift_found") == ""
    web["/all"] = f"<main>{item('a', 'card-sale')}{''.join(map(item, 'bcdef'))}</main>"
    for _ in range(3):  # The later runs parse no page.
        assert ":not(" in notes(run(shop(".card"), mode="full"), "drift_found")
    assert (names(), ":not(" in verified(shop(".card")).error) == ("abcdef", True)
    assert (notes(run(shop(".card, .card-sale")), "drift_found"), names()) == ("", "abcdef")
    for _ in range(2):
        assert notes(run(shop(".card:not(.card-sale)"), mode="full"), "drift_found") == ""
    assert names() == "bcdef"


@pytest.mark.parametrize(
    ("records", "other"),
    [
        (".card", item("Name", "card-head", price="Price")),
        (".card", item("a", "card-featured")),
        (".card", item("z", "featured")),
        (".card", "<div><div class=card-ad><h2>Save 5%</h2></div></div>"),
        (".card.new", item("z")),
    ],
)
def test_a_header_a_copy_and_what_a_filter_leaves_are_no_lost_items(
    web, shop, run, notes, names, records, other
):
    web["/all"] = f"<main>{other}{item('a', 'card new')}{item('b', 'card new')}</main>"
    assert (notes(run(shop(records)), "drift_found"), names()) == ("", "ab")


def test_a_table_whose_one_column_is_marked_as_headers(web, server, make_source, run, names):
    web["/all"] = "<table><thead><tr><th>Group<tbody><tr><th>a<tr><th>Group<tr><th>b</table>"
    run(
        make_source(
            f"site: {{seeds: {server.url}/all, records: tr}}\nkey: name\nfields: {{name: {{column: Group}}}}"
        )
    )
    assert names() == "ab"


@pytest.mark.parametrize("records", ["Product", "Product.offers"])
def test_the_pager_of_a_products_reviews_leads_to_no_records(web, server, make_source, run, notes, records):
    data = json.dumps({"@type": "Product", "name": "a", "offers": [{"name": "b"}, {"name": "c"}]})
    web["/all"] = f'<script type="application/ld+json">{data}</script><a href="?page=2">Next</a>'
    site = f"sitemaps: {server.url}/sitemap.xml, records: {{jsonld: {records}}}"
    report = run(make_source(f"site: {{{site}}}\nkey: name\nfields: {{name: {{}}}}"))
    assert (report.rows["inserted"] > 0, notes(report, "drift_found")) == (True, "")


def test_a_list_that_is_read_as_data_has_next_pages_too(
    web, server, make_source, run, notes, names, verified
):
    def shop(*products, then=""):
        data = json.dumps([{"@type": "Product", "name": name} for name in products])
        return f'<script type="application/ld+json">{data}</script>{then}'

    def source(start):
        return make_source(
            f"site: {{{start}, records: {{jsonld: Product}}}}\nkey: name\nfields: {{name: {{}}}}"
        )

    listed, web["/all"] = source(f"sitemaps: {server.url}/sitemap.xml"), shop("a", "b")
    run(listed)
    web.update({"/all": shop("c", "a", then="<a href='?page=2'>Next</a>"), "/all?page=2": shop("b")})
    assert all("?page=2" in notes(run(listed, "full"), "drift_found") for _ in range(2))
    assert (names(), "?page=2" in verified(listed).error) == ("abc", True)
    assert (notes(run(source(f"seeds: {server.url}/all"), "full"), "drift_found"), names()) == ("", "abc")


@pytest.mark.parametrize(
    "pager", [{"next": "/2.json"}, {"_links": {"next": {"href": "/2.json"}}}, {"info": {"next": "/2.json"}}]
)
def test_a_json_page_names_its_next_one(web, server, make_source, run, notes, names, verified, pager):
    def source(keys=""):
        site = f"seeds: {server.url}/1.json, records: {{path: items}}{keys}"
        return make_source(f"site: {{{site}}}\nkey: name\nfields: {{name: {{}}}}")

    web["/1.json"] = {"items": [{"name": "a"}, {"name": "b"}]} | pager
    web["/2.json"] = {"items": [{"name": "c"}], "next": None}
    narrow = source(", follow: /shop/")
    assert "/2.json" in notes(run(narrow), "drift_found") and "/2.json" in verified(narrow).error
    assert (notes(run(source()), "drift_found"), names(), verified(source()).passed) == ("", "abc", True)


@pytest.mark.parametrize(("says", "left"), [("No products were found.", "ab"), ("Back soon.", "abc")])
def test_a_page_past_the_end_may_show_a_notice_in_place_of_its_list(web, listing, run, names, says, left):
    source = listing("follow: page=")
    run(source)
    web.update({"/all": cards("a", "b"), "/all?page=2": f"<p>{says}</p>"})
    for _ in range(3):
        run(source, "full")
    assert names() == left

"""`site.detail`: a listing's record and its own page as one row."""

import hashlib

import pytest

from tests.support.server import Reply

SOURCE = """
site:
  seeds: URL/list
  records: .card
  detail: {url: link}
  audit: 0
  revisit: REVISIT
key: sku
fields:
  sku: {css: .sku, type: integer}
  link: {css: a, type: url}
  price: {css: .price, type: integer}
  text: {css: .text, from: detail}
  photo: {css: img, type: url, from: detail}
"""


class Catalogue:
    def __init__(self, server):
        self.prices, self.texts = {n: 10 * n for n in range(1, 6)}, {n: f"About {n}" for n in range(1, 6)}
        self.broken, self.mark, self.server = {}, "text", server
        server.fallback = self.answer

    def answer(self, seen):
        if seen.path == "/list":
            card = (
                '<li class="card"><a href="p/{0}/">x</a><b class="sku">{0}</b><i class="price">{1}</i></li>'
            )
            body = "".join(card.format(*each) for each in self.prices.items())
        elif not seen.path.startswith("/p/"):
            return Reply("", 404)
        elif (n := int(seen.path[3:-1])) in self.broken:
            return self.broken[n]
        else:
            body = f'<title>Thing</title><p class="{self.mark}">{self.texts[n]}</p><img src="a.png">'
        etag = f'"{hashlib.sha256(body.encode()).hexdigest()}"'
        is_same = seen.headers.get("If-None-Match") == etag
        return Reply(body, 304 if is_same else 200, {"ETag": etag})

    def truth(self):
        return [
            (n, price, self.texts[n], f"{self.server.url}/p/{n}/a.png") for n, price in self.prices.items()
        ]


@pytest.fixture
def shop(server):
    return Catalogue(server)


@pytest.fixture
def load(shop, server, make_source, recrawl):
    def load(revisit="0s"):
        source = make_source(SOURCE.replace("URL", server.url).replace("REVISIT", revisit))
        assert recrawl("run", "things", "--strict").status == 0
        return source

    return load


@pytest.fixture
def run(recrawl, server):
    """The run's report, and the status of each page that it requested."""

    def run(*options):
        server.log.clear()
        report = recrawl("run", "things", "--json", *options).json()
        return report, sorted((seen.path, seen.status) for seen in server.log if seen.path != "/robots.txt")

    return run


@pytest.fixture
def rows(sql):
    return lambda: sql("SELECT sku, price, text, photo FROM things WHERE is_active ORDER BY 1")


@pytest.mark.parametrize(
    ("revisit", "options"), [("0s", ()), ("7d", ("--mode", "full")), ("[{match: /p/, every: 0s}, 7d]", ())]
)
def test_a_change_to_the_detail_alone_reaches_the_row(revisit, options, shop, load, run, rows, recrawl):
    load(revisit)
    assert rows() == shop.truth()
    shop.texts[2] = "Better"
    assert recrawl("verify", "things", "--json").json()["stale"] == [["2"]]
    report, asked = run(*options)
    assert asked == [("/list", 304), *((f"/p/{n}/", 200 if n == 2 else 304) for n in range(1, 6))]
    assert (rows(), report["rows"]["updated"], report["alerts"]) == (shop.truth(), 1, [])
    assert recrawl("verify", "things").status == 0


def test_only_the_details_of_new_and_changed_records_are_requested_early(shop, load, run, rows):
    source = load("[{match: /p/, every: 7d}, 0s]")
    shop.prices |= {1: 11, 6: 60}
    shop.texts[6] = "New"
    del shop.prices[3]
    assert run()[1] == [("/list", 200), ("/p/1/", 304), ("/p/6/", 200)]
    assert rows() == shop.truth()
    source.path.write_text(source.path.read_text().replace("css: .text", "css: title"))
    assert run("--mode", "replay")[1] == []
    assert {text for _, _, text, _ in rows()} == {"Thing"}


def test_a_record_that_changes_before_a_second_look_gets_its_detail_again(
    shop, server, make_source, run, rows
):
    def answer(seen):
        if seen.path == "/map.xml":
            lastmod = f"<lastmod>2020-01-{shop.prices[2]}T00:00:00Z</lastmod>"
            return f"<urlset><url><loc>{server.url}/list</loc>{lastmod}</url></urlset>"
        reply = shop.answer(seen)
        if seen.path == "/p/2/" and shop.prices[2] == 21:
            shop.prices[2], shop.texts[2] = 22, "Dearer"
        return reply

    server.fallback = answer
    text = SOURCE.replace("seeds: URL/list", f"sitemaps: {server.url}/map.xml")
    make_source(text.replace("REVISIT", "7d"))
    run()
    shop.prices[2] = 21
    del shop.prices[3]
    assert [each for each in run()[1] if each[0].startswith("/p/")] == [("/p/2/", 200), ("/p/2/", 304)]
    assert rows() == shop.truth()


@pytest.mark.parametrize(
    "answer",
    [
        Reply("", 500),
        Reply("", 404),
        Reply("<h1>Checking your browser</h1>"),
        Reply('<title>Wait</title><p class="text">Are you human?</p>'),
        Reply("", 302, {"Location": "/p/1/"}),
    ],
    ids=["500", "404", "blank", "block page", "redirect"],
)
def test_a_failing_detail_leaves_its_row_and_is_loud(answer, shop, load, run, rows, recrawl, server):
    load("7d")
    before = rows()
    shop.broken[2], shop.prices[2] = answer, 21
    report, _ = run("--mode", "full")
    assert rows() == before
    assert any(f"{server.url}/p/2/" in alert["message"] for alert in report["alerts"])
    assert "each run asks again" in recrawl("why", "things", f"{server.url}/p/2/").out
    assert f"{server.url}/p/2/" in recrawl("why", "things", "2").out
    assert recrawl("verify", "things").status == 1
    shop.broken.clear()
    report, asked = run()
    assert (rows(), report["alerts"], asked) == (shop.truth(), [], [("/list", 304), ("/p/2/", 304)])


def test_a_redesigned_detail_is_repaired(shop, load, run, rows, recrawl):
    load()
    shop.mark = "story"
    run()
    assert 'text: {css: ".story", from: detail}' in recrawl("repair", "things", "--write").out
    shop.texts[1] = "Later"
    assert (run()[0]["alerts"], rows()) == ([], shop.truth())


@pytest.mark.parametrize("photo", [True, False])
def test_a_selector_that_is_corrected_by_hand_reads_no_detail_from_before_the_redesign(
    shop, load, run, rows, photo
):
    source = load("[{match: /p/, every: 7d}, 0s]")
    shop.mark = "story"
    for n in (1, 2, 3):
        shop.prices[n] += 1
        shop.broken |= {} if photo else {n: Reply(f'<title>Thing</title><p class="story">About {n}</p>')}
    assert run()[0]["alerts"]
    shop.broken.clear()
    source.path.write_text(source.path.read_text().replace(".text", ".story"))
    assert (run()[0]["alerts"], rows()) == ([], shop.truth())


def test_preview_joins_the_detail(shop, server, make_source, recrawl):
    make_source(SOURCE.replace("URL", server.url).replace("REVISIT", "auto"))
    assert "About 3" in recrawl("preview", "things", "--fresh").out


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("  detail: {url: link}\n", "", "has no effect without `site.detail`"),
        ("url: link}", "url: lnk}", "did you mean `link`"),
        ("a, type: url", "a", "reads the link's text"),
        (", from: detail", "", "no field is read there"),
        ("audit: 0", "store_pages: false", "joins a changed page"),
    ],
)
def test_a_mistake_is_named(old, new, error, make_source):
    with pytest.raises(Exception, match=error):
        make_source(SOURCE.replace("URL", "https://a.example").replace("REVISIT", "auto").replace(old, new))


def titled(title, text):
    return f'<title>{title}</title><a href="/p/1/"></a><a href="/lighting/"></a><p class="text">{text}</p>'


@pytest.mark.parametrize(
    ("name", "answer", "text"),
    [
        ("Lamp", Reply("", 301, {"Location": "/lighting/"}), "Bright"),
        ("Ours", Reply("", 301, {"Location": "/lighting/"}), "Bright"),
        ("Lighting", Reply("", 301, {"Location": "/lighting/"}), "All lamps"),
        ("Lamp", Reply(titled("Oops", "Try our search")), "Bright"),
        ("Lamp", Reply("", 301, {"Location": "/p/lamp/"}), "Dim"),
        ("Torch", Reply(titled("Torch", "Small")), "Small"),
    ],
    ids=["301 to a category", "under no name", "renamed and moved", "soft 404", "moved", "renamed"],
)
def test_another_page_does_not_pass_for_a_deleted_detail(name, answer, text, server, make_source, run, sql):
    def card(name):
        return Reply(f'<li class="card"><a href="/p/1/"></a><b class="sku">1</b><i>{name}</i></li>')

    web = {"/list": card("Lamp"), "/p/1/": Reply(titled("Lamp", "Bright"))}
    web |= {"/lighting/": Reply(titled("Lighting", "All lamps")), "/p/lamp/": Reply(titled("Lamp", "Dim"))}
    server.fallback = lambda seen: web.get(seen.path, Reply("", 404))
    source = SOURCE.replace("price: {css: .price, type: integer}", "name: {css: i}")
    make_source(source.replace("URL", server.url).replace("REVISIT", "0s"))
    run()
    web |= {"/list": card(name), "/p/1/": answer}
    for _ in range(2):
        report, _ = run()
        assert sql("SELECT text FROM things") == [(text,)]
        assert ("is not believed" in str(report["alerts"])) == (text == "Bright")


@pytest.fixture
def linked(server, make_source, run, sql):
    """Runs over a listing with these links, and gives the alerts and each record's text."""

    def linked(links, page):
        cards = "".join(f'<li><a href="{link}">{n}</a></li>' for n, link in enumerate(links))
        served = {"/list": f'<main><p class="text">Our range</p></main><ul>{cards}</ul>', "/p": page}
        server.fallback = lambda seen: Reply(f"<html>{served[seen.path]}" if seen.path in served else "")
        make_source(
            f"site: {{seeds: {server.url}/list, max_depth: 0, records: li, detail: {{url: link}}}}\n"
            "key: sku\n"
            "fields: {sku: {css: a}, link: {css: a, type: url}, text: {css: main .text, from: detail}}"
        )
        alerts = " ".join(alert["message"] for alert in run()[0]["alerts"])
        return alerts, [text for (text,) in sql("SELECT text FROM things ORDER BY sku")]

    return linked


@pytest.mark.parametrize("link", ["", "#", " #modal", "/list#", "/list#modal"])
def test_a_listing_is_not_the_detail_of_a_record_that_links_into_it(link, linked):
    assert linked(["/p", link], '<main><p class="text">Own</p></main>') == ("", ["Own", None])


@pytest.mark.parametrize(
    "part", ['<div id="{0}"><p class="text">{0}</p></div>', '<a name="{0}"></a><p class="text">{0}</p>']
)
def test_records_that_each_have_a_part_of_one_page_do_not_all_get_the_first(part, linked, recrawl):
    alerts, texts = linked(["/p#a", "/p#b"], f"<main>{part.format('a')}{part.format('b')}</main>")
    assert "different parts" in alerts and texts == []
    assert "different parts" in str(recrawl("preview", "things"))


def test_variants_may_share_a_page(linked):
    page = '<main><i id="red"></i><i id="blue"></i><p class="text">Shirt</p></main>'
    assert linked(["/p#red", "/p#blue", "/p#/size-s"], page) == ("", ["Shirt"] * 3)

"""A selector takes its first match. That may not come to be another element in silence."""

import json

import pytest

from recrawl.records.extract.displacement import Displacement
from recrawl.records.extract.page import Page
from tests.support.server import Reply

OWN = '<div class="buy"><span class="price">{}</span></div>'
CART = '<header><a href="/cart"><span class="price">0.00</span></a></header>'
SELECTORS = [
    "css: .price",
    """xpath: '//*[contains(@class, "price")]'""",
    """xpath: '//*[contains(@class, "price")]/text()'""",
    """xpath: 'normalize-space(//*[contains(@class, "price")])'""",
]


def others(*prices):
    cards = "".join(f'<li><a href="/p">Vase</a><span class="price">{price}</span></li>' for price in prices)
    return f"<h2>You may like</h2><ul>{cards}</ul>"


def product(price=12, above="", below="", wrapper="main"):
    own = OWN.format(price) if isinstance(price, int) else price
    return (
        f"{above}<{wrapper.replace('.', ' class=')}><h1>Lamp</h1>{own}{below}</{wrapper.partition('.')[0]}>"
    )


MISREAD = {
    "a cart": (product(), product(above=CART)),
    "a cart, and a new price": (product(), product(13, above=CART)),
    "a cart, and other classes": (product(), product(above=CART, wrapper="main.wide")),
    "a cart above a list": (product(others(7, 8)), product(others(7, 8), above=CART)),
    "a cart in bare markup": (
        "<h1>Lamp</h1><i class=price>12</i>",
        "<i class=price>0</i><h1>Lamp</h1><i class=price>12</i>",
    ),
    "a fee just before it": (product(), product("<p>Shipping <b class=price>4</b></p>" + OWN.format(12))),
    "other products move up": (product(below=others(7, 8)), product(others(7, 8) + OWN.format(12))),
    "it leaves the price of another": (product(below=others(7)), product("", below=others(7))),
    "others take its place": (product(), product("", below=others(7, 8))),
}
SALES = [
    '<div class="buy"><span class="price sale">9</span><span class="price">12</span></div>',
    '<div class="buy"><ins><span class="price">9</span></ins><del><span class="price">12</span></del></div>',
    '<div class="buy"><p><b class="price">9</b></p><p class="was"><span class="price">12</span></p></div>',
    '<div class="buy"><ins><span class="price">9</span></ins></div>',
    '<p class="deal"><b class="price">9</b><a>Terms</a></p><s><span class="price">12</span></s>',
]
HARMLESS = {
    "another product has the old price": (product(below=others(12, 8)), product(13, below=others(12, 8))),
    "others come below": (product(), product(13, below=others(12, 8))),
    "a redesign with a new price": (
        product(below=others(12, 8)),
        product(13, below=others(12, 8), wrapper="article.new"),
    ),
    "a bar repeats the price": (product(), product(13, above="<nav><b class=price>13</b></nav>")),
    "a cart goes": (product(above=CART), product()),
    "a list gains a box": (others(7, 8), "<aside><b class=price>6</b></aside>" + others(7, 8)),
    "a list moves on": (others(7, 8), others(6, 7, 8)),
    **{
        f"sale {n} begins": (product(below=others(12, 9)), product(sale, below=others(12, 9)))
        for n, sale in enumerate(SALES)
    },
    **{
        f"sale {n} ends": (product(sale, below=others(12, 9)), product(below=others(12, 9)))
        for n, sale in enumerate(SALES)
    },
}


@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize("change", MISREAD | HARMLESS)
def test_only_another_element_is_taken_for_one(make_source, selector, change):
    source = make_source(
        f"site: {{seeds: http://127.0.0.1/}}\nfields: {{price: {{{selector}, type: decimal}}}}"
    )
    pages = (Page("http://127.0.0.1/", html.encode(), "text/html") for html in (MISREAD | HARMLESS)[change])
    assert bool(Displacement(source).why(*pages)) == (change in MISREAD)


@pytest.mark.parametrize(
    ("field", "is_told"), [("css: h1", True), ("xpath: '(//h1)[1]'", False), ("css: 'h1, h2'", False)]
)
def test_a_selector_may_ask_for_the_first(make_source, field, is_told):
    source = make_source(f"site: {{seeds: http://127.0.0.1/}}\nfields: {{name: {{{field}}}}}")
    bodies = product(), product(above="<header><h1>Shop</h1></header>")
    pages = (Page("http://127.0.0.1/", html.encode(), "text/html") for html in bodies)
    assert bool(Displacement(source).why(*pages)) == is_told


def is_displaced(make_source, field, *bodies):
    source = make_source(f"site: {{seeds: http://127.0.0.1/}}\nfields: {{v: {{{field}}}}}")
    pages = (Page("http://127.0.0.1/", html.encode(), "text/html") for html in bodies)
    return bool(Displacement(source).why(*pages))


@pytest.mark.parametrize("wrapper", ["del", "span class=line-through", "p class=old-price"])
def test_a_struck_price_that_is_passed_over_displaces_nothing(make_source, wrapper):
    struck = f"<{wrapper}><span class=price>12</span></{wrapper.split()[0]}>"
    bodies = product(), product(OWN.format(9).replace("<span", f"{struck}<span"))
    assert not is_displaced(make_source, "css: .price, type: decimal", *bodies)
    assert not is_displaced(make_source, "css: .price, type: decimal", *reversed(bodies))


def thing(name, price):
    return {"@type": "Product", "name": name, "offers": {"price": price}}


def carousel(*things):
    return {"@type": "ItemList", "itemListElement": things}


@pytest.mark.parametrize(
    ("before", "now", "is_misread"),
    [
        ([thing("a", 12)], [thing("b", 7), thing("a", 12)], True),
        ([thing("a", 12), thing("b", 7)], [thing("b", 7), thing("a", 13)], True),
        ([thing("Lamp", 12), thing("b", 7)], [thing("b", 7)], True),
        ([thing("a", 12)], [carousel(thing("b", 7))], True),
        ([thing("Lamp", 12)], [thing("b", 7), thing("Lamp", 13)], False),
        ([thing("a", 12)], [thing("a", 13), thing("b", 12)], False),
        ([thing("Lamp", 12), thing("b", 7)], [thing("renamed", 13), thing("b", 7)], False),
        ([thing("b", 7)], [thing("b", 7), thing("Lamp", 12)], False),
        ([carousel(thing("a", 12))], [carousel(thing("b", 7), thing("a", 12))], False),
    ],
)
def test_only_another_thing_is_taken_for_one(make_source, before, now, is_misread):
    page = '<h1>Lamp</h1><script type="application/ld+json">{}</script>'
    bodies = (page.format(json.dumps(blocks)) for blocks in (before, now))
    assert is_displaced(make_source, "jsonld: Product.offers.price", *bodies) == is_misread


@pytest.fixture
def prices(sql):
    return lambda: dict(sql("SELECT sku, price FROM things WHERE is_active"))


def add_cart(site):
    def page(seen):
        return "product" in seen.path and site.page(int(seen.path[9:])).replace("<h1>", f"{CART}<h1>")

    site.intercept = page


def test_rows_keep_their_values_until_the_selector_is_narrowed(site, make_source, run, told, prices):
    source = make_source(site.yaml())
    run(source)
    before = prices()
    add_cart(site)
    site.put(3, 99)
    for mode in ("incremental", "incremental", "full"):
        report = run(source, mode)
        assert "`price` now finds '0.00' first" in told(report, "drift_found")
        assert prices() == before
    site.put(21, 21)
    run(source)
    report = run(make_source(site.yaml().replace(".price", "i.price")))
    assert (told(report, "drift_found"), report.rows["unconfirmed"], prices()) == ("", 0, site.truth())


def test_an_approved_backfill_takes_the_other_element(site, make_source, run, told, prices):
    source = make_source(site.yaml())
    run(source)
    add_cart(site)
    assert told(run(source, "full"), "drift_found")
    run(source, "backfill", approve_deletes=True)
    assert (told(run(source, "full"), "drift_found"), set(prices().values())) == ("", {0})


@pytest.mark.parametrize("where", ["list", "detail"])
def test_lists_and_details_are_compared_too(server, make_source, run, told, prices, where):
    def serve(extra):
        cards = "".join(
            f"<li>{extra}<a href=/p/{n}>{n}</a>{OWN.format(10 * n)}</li>"
            for n in ((3, 2, 1) if extra else (1, 2, 3))
        )
        server.route("/", Reply(f"<ul>{cards}</ul>"))
        for n in (1, 2, 3):
            server.route(f"/p/{n}", Reply(product(10 * n, above=extra)))

    detail, origin = (", detail: {url: link}", ", from: detail") if where == "detail" else ("", "")
    source = make_source(
        f"site: {{seeds: {server.url}/, records: li, max_depth: 0{detail}}}\nkey: sku\nfields:\n"
        f"  sku: {{css: a, type: integer}}\n  link: {{css: a, type: url}}\n"
        f"  price: {{css: .price, type: decimal{origin}}}"
    )
    serve("")
    run(source)
    serve("<p>Save <b class=price>5</b></p>")
    assert "`price` now finds '5' first" in told(run(source, "full"), "drift_found")
    assert prices() == {1: 10, 2: 20, 3: 30}


def test_a_page_that_has_moved_to_a_list_is_held_for_approval(server, make_source, run, told, sql):
    server.route("/lamp", Reply(product()))
    server.route("/all", Reply(product("", below=others(7, 8))))
    server.route(
        "/feed.xml",
        f"<rss version='2.0'><channel><item><link>{server.url}/lamp</link></item></channel></rss>",
    )
    source = make_source(f"site: {{feeds: {server.url}/feed.xml}}\nfields: {{price: {{css: .price}}}}")
    run(source)
    server.route("/lamp", Reply("", 301, {"Location": "/all"}))
    assert "which does not look like it" in told(run(source, "full"), "deletes_held")
    run(source, approve_deletes=True)
    assert (told(run(source, "full"), "drift_found"), sql("SELECT is_active FROM things")) == ("", [(False,)])

"""What `init` makes of shops, lists, articles and pages that hide their content."""

import json
import re
import sys
from datetime import timedelta

import pytest

from tests.support.server import Reply

FURNITURE = """<header><a href="/">Shop</a><p class="promo">Free shipping over 50,00 €</p>
<nav><a href="/cart">Cart 0,00 €</a><a href="/c/all">All</a></nav></header>"""
RELATED = '<ul class="related"><li><a href="/about">Ink</a><b class="price">3,00 €</b></ul>'


def block(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


def shop(server, detail):
    """A home page, a category and six products, of which the odd ones are on sale."""
    links = "".join(f'<a href="/p/pen-{n}">Pen {n}</a> ' for n in range(1, 7))
    for path, body in {"/": "<h1>Welcome</h1>", "/about": "<h1>About</h1>", "/c/all": links}.items():
        server.route(path, f'<html lang="de"><title>Shop</title>{FURNITURE}{body}')
    for n in range(1, 7):
        page = f"<title>Pen {n} | Shop</title>{FURNITURE}<main><h1>Pen {n}</h1>{detail(n)}"
        server.route(f"/p/pen-{n}", f'<html lang="de">{page}<button>Add to cart</button></main>{RELATED}')


def struck(n):
    return f'<p class="price">{"<del>9.999 €</del>" * (n % 2)}<ins>{n}.299 €</ins></p><p>Art.-Nr.: P-0{n}</p>'


def two_classes(n):
    sale = f'<i class="old-price">9.999,00 €</i><b class="special-price">{n}.299,00 €</b>'
    plain = f'<b class="regular-price">{n}.299,00 €</b>'
    return f"<div>{sale if n % 2 else plain}</div><table><tr><th>SKU<td>P-0{n}</table>"


def wrapped_amounts(n):
    amount = '<span class="amount"><bdi>{}&nbsp;<i>€</i></bdi></span>'.format
    now = amount(f"{n}.299,00")
    sale = f'<del>{amount("9.999,00")}</del><i class="sr">Was 9.999 €.</i><ins>{now}</ins>'
    return f'<p class="price">{sale if n % 2 else now}</p><b class="sku">P-0{n}</b>'


def stale_markup(n):
    product = {"@type": "Product", "name": f"Pen {n}", "sku": f"P-0{n}", "offers": {"price": 9999}}
    return block([{"@type": "Store", "name": "Shop"}, product]) + struck(1).replace("1", str(n))


def related_first(n):
    other = {"@type": "Product", "name": "Ink", "sku": "I-1", "offers": {"price": 3}}
    return block([other, {"@type": "Product", "name": f"Pen {n}"}]) + struck(n)


@pytest.mark.parametrize("detail", [struck, two_classes, wrapped_amounts, stale_markup, related_first])
def test_a_shop_gives_its_selling_prices_with_no_edit(server, drafted, detail):
    shop(server, detail)
    source, rows = drafted(server.url)
    assert sorted((row["name"], row["price"], row["currency"], row["sku"]) for row in rows) == [
        (f"Pen {n}", n * 1000 + 299, "EUR", f"P-0{n}") for n in range(1, 7)
    ]
    assert source.site.revisit[0].max <= timedelta(days=1)
    assert not server.seen("/cart")


def test_a_product_that_lacks_a_value_does_not_get_that_of_a_related_one(server, recrawl, drafted):
    offer = '<p class="price">{}.299,00 €</p><p class="availability">In stock</p>'.format
    cards = "".join(
        f'<li class="card"><a href="/p/pen-{n}">The pen {n}</a>{offer(n)}</li>' for n in range(1, 7)
    )
    shop(server, lambda n: f'<div class="offer">{offer(n)}</div>')
    server.route("/c/all", f'<html lang="de"><title>All</title><h1>All</h1><ul>{cards}</ul>')
    drafted(server.url)
    server.route("/p/pen-7", f'<html lang="de"><main><h1>Pen 7</h1><ul>{cards}</ul></main>')
    (row,) = recrawl("preview", "things", "--json", "--url", f"{server.url}/p/pen-7").lines
    assert (row["name"], row["price"], row["availability"]) == ("Pen 7", None, None)


def test_related_products_may_join_the_part_that_holds_a_product(server, recrawl, drafted):
    offer = '<p class="price">{}.299,00 €</p><p class="availability">In stock</p>'.format
    cards = "".join(
        f'<li class="card"><a href="/p/pen-{n}">The pen {n}</a>{offer(n)}</li>' for n in range(1, 7)
    )
    page = '<html lang="de"><div class="content"><div class="summary"><h1>Pen {}</h1>{}</div>{}</div>'.format
    shop(server, str)
    for n in range(1, 7):
        server.route(f"/p/pen-{n}", page(n, offer(n) + "<button>Add to cart</button>", ""))
    server.route("/c/all", f'<html lang="de"><title>All</title><h1>All</h1><ul>{cards}</ul>')
    drafted(server.url)
    server.route("/p/pen-7", page(7, "", f"<ul>{cards}</ul>"))
    (row,) = recrawl("preview", "things", "--json", "--url", f"{server.url}/p/pen-7").lines
    assert (row["name"], row["price"], row["availability"]) == ("Pen 7", None, None)


def test_a_price_in_another_currency_is_not_taken_for_the_drafted_one(server, recrawl, drafted):
    shop(server, struck)
    drafted(server.url)
    server.route("/p/pen-7", f"<main><h1>Pen 7</h1>{struck(7).replace('€', '$')}</main>")
    previewed = recrawl("preview", "things", "--json", "--url", f"{server.url}/p/pen-7")
    assert (previewed.lines, "currency" in previewed.err) == ([], True)


def test_a_price_that_is_not_there_is_left_out(server, drafted):
    shop(server, lambda n: block({"@type": "Product", "name": f"Pen {n}"}))
    source, rows = drafted(f"{server.url}/p/pen-1")
    assert ("price" in source.fields, len(rows)) == (False, 6)


def test_a_product_that_only_a_script_holds(server, drafted):
    data = json.dumps({"props": {"product": {"title": "Pen", "price": 1.5, "sku": "P1"}}})
    server.route("/p/1", f'<html><div id="__next"></div><script id="__NEXT_DATA__">{data}</script>')
    _, (row,) = drafted(f"{server.url}/p/1")
    assert (row["name"], row["price"], row["sku"]) == ("Pen", 1.5, "P1")


def test_examples_name_and_find_fields(server, drafted, recrawl):
    shop(server, lambda n: f'{struck(n)}<p class="specs"><b>Weight: {n}5 g</b> <i class="c">red {n}</i></p>')
    missing = recrawl("init", "other", f"{server.url}/p/pen-1", "--example", "colour=blue")
    assert (missing.status, "'blue'" in missing.err) == (2, True)
    examples = ["--example", "cost=1299.00", "--example", "grams=15", "--example", "colour=red 1"]
    _, rows = drafted(f"{server.url}/p/pen-1", *examples)
    assert sorted((row["cost"], row["grams"], row["colour"]) for row in rows) == [
        (n * 1000 + 299, n * 10 + 5, f"red {n}") for n in range(1, 7)
    ]


def test_cards_over_several_pages(server, drafted):
    def card(n):
        title = f'<h3><a href="/gone/{n}" title="The long pen {n}">The long...</a></h3>'
        price = f'<p class="price">{"<s>£99</s>" * (n % 2)}£{n}.50</p>'
        return f'<li class="col-3 item">{title}{price}<i class="maker">M{n}</i>'

    for path, numbers in {"/pens/": range(1, 5), "/pens/page-2.html": range(5, 7)}.items():
        cards = "".join(map(card, numbers))
        server.route(path, f'<html>{FURNITURE}<h1>Pens</h1><ul>{cards}</ul><a href="page-2.html">next</a>')
    source, rows = drafted(f"{server.url}/pens/")
    assert source.key == ("url",)
    assert [(row["name"], row["price"], row["currency"], row["maker"]) for row in rows] == [
        (f"The long pen {n}", n + 0.5, "GBP", f"M{n}") for n in range(1, 7)
    ]


@pytest.mark.parametrize(("further", "mark"), [("/index2.html", ""), ("/?after=P3", "rel='next nofollow'")])
def test_a_table_over_pages_that_are_not_called_page(server, drafted, further, mark):
    def table(seen):
        numbers = (4, 5, 6) if seen.target == further else (1, 2, 3)
        cells = "".join(f"<tr><td>P{n}<td>Pen {n}<td>{n}0" for n in numbers)
        pager = f"<a href='{further}' {mark}>»</a>"
        return f"<html><h1>Pens</h1><table><tr><th>Code<th>Name<th>Size{cells}</table>{pager}"

    for path in ("/", "/index2.html"):
        server.route(path, table)
    assert [row["code"] for row in drafted(f"{server.url}/")[1]] == [f"P{n}" for n in range(1, 7)]


@pytest.mark.parametrize("further", ["/pens/page/2/", "/pens/?page=2", "/pens/?after=P3"])
def test_a_list_of_one_page_may_get_another(
    server, drafted, recrawl, sql, database_url, monkeypatch, further
):
    def table(*numbers):
        cells = "".join(f"<tr><td>P{n}<td>Pen {n}<td>{n}0" for n in numbers)
        return f"<html><h1>Pens</h1><table><tr><th>Code<th>Name<th>Size{cells}</table>"

    monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)
    pages = {"/pens/": table(1, 2, 3)}
    for path in ("/pens/", "/pens/page/2/"):
        server.route(path, lambda seen: pages.get(seen.target, Reply("", 404)))
    drafted(f"{server.url}/pens/")
    recrawl("run", "things")
    pages |= {"/pens/": f"{table(4, 1, 2)}<a rel=next href='{further}'>Next</a>", further: table(3)}
    said = recrawl("run", "things", "--mode", "full")
    assert sql("SELECT count(*) FROM things WHERE is_active") == [(4,)]
    assert ("A list goes on" in said.out + said.err) == ("after" in further)


def test_a_table(server, drafted):
    cells = "".join(f"<tr><td>0{n}<td>{n}.000<td>{n},5 €<td>2026-01-0{n}" for n in (1, 2, 3))
    head = "<tr><th>Code<th>In stock<th>Net price<th>Since"
    server.route(
        "/list", f'<html lang="de"><h1>List</h1><table>{head}{cells}<tr><td>04<td>n/a<td>1 €<td>-</table>'
    )
    source, rows = drafted(f"{server.url}/list")
    assert source.key == ("code",)
    assert [list(row.values())[:4] for row in rows[2:]] == [
        ["03", 3000, 3.5, "2026-01-03"],
        ["04", None, 1, None],
    ]


def test_an_article(server, drafted):
    story = (
        '<article><h1>News</h1><time datetime="2026-01-31T09:00+01:00">Today</time><p>It costs $5.</article>'
    )
    server.route("/news/a", f"<html><title>News</title>{FURNITURE}{story}")
    _, (row,) = drafted(f"{server.url}/news/a")
    assert (row["title"], row["published"]) == ("News", "2026-01-31T08:00:00Z")
    assert row["text"] == "News\n\nToday\n\nIt costs $5."


def test_a_post_that_is_dated_by_a_microformat_is_an_article(server, drafted):
    story = '<article><h1>News</h1><abbr class="published">2026-01-31</abbr><p>It rains.</article>'
    server.route("/news/a", f"<html><title>Blog</title>{FURNITURE}{story}")
    _, (row,) = drafted(f"{server.url}/news/a")
    assert (row["title"], row["published"]) == ("News", "2026-01-31")


@pytest.mark.parametrize(
    ("html", "word"),
    [
        ('<html><div id="root"></div><script src="/app.js"></script>', "JavaScript"),
        ('<html><h1>Welcome</h1><form><input name="u"><input type="password"></form>', "login"),
    ],
)
def test_it_says_what_stands_in_the_way(server, recrawl, monkeypatch, html, word):
    monkeypatch.setitem(sys.modules, "playwright", None)
    server.route("/", html)
    made = recrawl("init", "things", server.url)
    assert (made.status, word in made.out, word in made.err) == (0, True, True)


@pytest.mark.slow
def test_a_page_that_scripts_draw_is_drafted_as_a_browser_shows_it(server, recrawl):
    server.route("/api/pen", {"name": "Blue pen", "price": "12.50"})
    drawn = "`<h1>${p.name}</h1><p class=price>£${p.price}</p>`"
    script = f"fetch('/api/pen').then(r => r.json()).then(p => root.innerHTML = {drawn})"
    server.route("/pen", f'<html><div id="root"></div><script>{script}</script>')
    made = recrawl("init", "things", f"{server.url}/pen")
    assert "render: true" in made.out and f"{server.url}/api/pen" in made.out
    (row,) = recrawl("preview", "things", "--json").lines
    assert (row["name"], row["price"]) == ("Blue pen", 12.5)


def test_a_part_of_a_site_with_a_sitemap_and_code(server, drafted):
    paths = ["/docs/", "/docs/a", "/docs/b", "/about"]
    for path in paths:
        server.route(path, f"<html><title>{path}</title><main><pre>a\n  b</pre></main>")
    entries = "".join(f"<url><loc>{server.url}{path}</loc></url>" for path in paths)
    server.route("/sitemap.xml", f"<urlset>{entries}</urlset>".encode())
    _, rows = drafted(f"{server.url}/docs/")
    assert [(row["title"], row["text"]) for row in rows] == [(path, "```\na\n  b\n```") for path in paths[:3]]


@pytest.fixture
def account(server, monkeypatch):
    """The URL of a page that sends strangers to a login form."""

    def login(seen):
        if b"p=correct-horse" in seen.body:
            return Reply("", 302, {"Location": "/my/", "Set-Cookie": "member=1; Path=/"})
        return '<html><h1>Sign in</h1><form method="post"><input name="u"><input name="p" type="password">'

    def page(seen):
        is_member = "member=1" in seen.headers.get("Cookie", "")
        return (
            "<html><h1>Ann</h1><a href=/Logout/>Bye</a>"
            if is_member
            else Reply("", 302, {"Location": "/door/?next=/my/"})
        )

    monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps({"login": "ann", "password": "correct-horse"}))
    server.route("/door/", login)
    server.route("/my/", page)
    return f"{server.url}/my/"


@pytest.mark.parametrize("how", ["form", "form:{}/door/"])
def test_it_signs_in_by_a_form(server, drafted, account, how):
    source, (row,) = drafted(account, "--connection", "shop", "--as", how.format(server.url))
    assert (source.http.auth.token_url, row["heading"]) == (f"{server.url}/door/", "Ann")
    assert source.http.auth.signed_in == "a[href*=logout i]"


def test_a_stranger_is_told_how_to_sign_in(server, recrawl, account):
    made = recrawl("init", "things", account)
    assert f"--as form:{server.url}/door/" in made.err
    assert 'include: ["/my/"]' in made.out
    server.route("/", "<html><h1>Welcome</h1>")
    refused = recrawl("init", "other", server.url, "--connection", "shop", "--as", "form")
    assert (refused.status, "--as form:LOGIN_URL" in refused.err) == (2, True)


def test_a_short_page_with_a_link_does_not_need_javascript(server, recrawl, monkeypatch):
    monkeypatch.setitem(sys.modules, "playwright", None)
    server.route("/", '<html><main><a href="/all">All</a></main><script src="/stats.js"></script>')
    server.route("/all", "<html><h1>All that there is to read here</h1>")
    made = recrawl("init", "things", server.url)
    assert (made.status, "JavaScript" in made.out + made.err) == (0, False)


@pytest.mark.parametrize(("start", "unread"), [("/", 0), ("/", 6), ("/posts/p1/", 6)])
def test_a_blog_whose_home_page_shows_whole_posts_is_kept_to_the_posts(server, recrawl, start, unread):
    def post(n, headline=""):
        title = f'<h1 {headline}><a href="/posts/p{n}/">Post number {n}</a></h1>'
        time = f'<time itemprop="datePublished" datetime="2026-01-0{n}T10:00:00Z">January {n}</time>'
        text = f"<p>{'Some words of this post. ' * 10}</p>"
        return f'<article class=entry itemscope itemtype="http://schema.org/Article">{title}{time}{text}</article>'

    def listing(kind, entry, paths):
        entries = "".join(f"<{entry}><loc>{server.url}{path}</loc></{entry}>" for path in paths)
        return f'<{kind} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{kind}>'

    posts = [f"/posts/p{n}/" for n in range(1, 8)]
    server.route("/", f"<html><title>Blog</title><main>{''.join(map(post, range(1, 8)))}</main>")
    for n, path in enumerate(posts, 1):
        server.route(path, f"<html><title>Post number {n}</title>{post(n, 'itemprop=headline')}")
    # As with Nikola, whose index names a feed for each tag before the sitemap of all pages.
    firsts = [f"/tag{n}.xml" for n in range(unread)]
    for path in firsts:
        server.route(path, listing("urlset", "url", posts))
    server.route("/all.xml", listing("urlset", "url", ["/", *posts]))
    server.route("/sitemap.xml", listing("sitemapindex", "sitemap", [*firsts, "/all.xml"]))
    assert 'include: ["/posts/"]' in recrawl("init", "things", server.url + start).out


def test_a_blog_with_one_category_may_get_others(server, drafted):
    posts = [f"/uncategorized/{name}/" for name in ("ash", "birch", "cedar", "elm")]
    for path in posts:
        story = f'<article><h1>{path}</h1><time datetime="2026-01-31">Today</time><p>It rains.</article>'
        server.route(path, f"<html><title>News</title>{FURNITURE}{story}")
    others = ["/", "/category/uncategorized/", "/writer/ann/"]
    for path in others:
        server.route(path, f"<html><title>News</title>{FURNITURE}<p>All posts")
    urls = "".join(f"<url><loc>{server.url}{path}</loc></url>" for path in [*posts, *others])
    server.route("/sitemap.xml", f"<urlset>{urls}</urlset>")
    source, rows = drafted(server.url)
    (pattern,) = source.site.include
    later = ["/news/oak/", "/category/news/", "/writer/bo/", "/tag/trees/"]
    assert (len(rows), [path for path in later if re.search(pattern, server.url + path)]) == (4, later[:1])


def test_a_pager_with_any_parameter_is_followed(server, drafted):
    def shop(seen):
        last = int(seen.query.get("last_id", 0))
        rows = "".join(f"<tr><td>Lamp {n}<td>{n}" for n in range(last + 1, last + 6))
        onward = "" if last else "<a href='/shop/?last_id=5'>Next page</a>"
        return f"<html><title>Shop</title><table><tr><th>Name<th>Stock{rows}</table>{onward}"

    server.route("/shop/", shop)
    assert len(drafted(f"{server.url}/shop/")[1]) == 10


def test_a_blog_that_features_its_newest_post_apart_is_read_by_its_posts(server, drafted):
    def post(name, body="div class=entry-content"):
        text = "<abbr class=published>2026-01-31</abbr><a href='/blog/by/ann.html'>Ann</a>"
        text += f"<p>{'On trees. ' * 20}</p>"
        return f"<article><h1><a href='/blog/{name}.html'>{name}</a></h1><{body}>{text}</div></article>"

    names = ["ash", "birch", "cedar", "elm", "fir"]
    listed = "".join(f"<li>{post(name)}</li>" for name in names[1:])
    home = f"<html><title>Blog</title><aside>{post('ash', 'div')}</aside><ol>{listed}</ol>"
    for path in ("/blog/", "/blog/index2.html"):
        server.route(path, home + "<a href='/blog/index2.html'>Next</a>")
    for name in names:
        server.route(f"/blog/{name}.html", f"<html><title>{name}</title>{post(name)}")
    assert sorted(row["title"] for row in drafted(f"{server.url}/blog/")[1]) == names

"""Values that a page holds as data, in tables or as prose, and values that it leaves open."""

import json
import sys

import pytest

from recrawl.records.extract.scripts import data_in
from recrawl.sites.listings.reader import read_listing
from tests.support.documents import PDF

URL = "https://shop.example.com/p/1"


def rows(batch):
    assert not batch.rejected, batch.rejected
    return list(zip(*batch.values, strict=True))


def block(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


RETOLD = (
    "<p id=a><del>$80</del> <span class=screen-reader-text>Original price was: $80.</span>"
    "<ins>$50</ins><span class=screen-reader-text>Current price is: $50.</span></p>"
)


@pytest.mark.parametrize("selector", ["css: '#a'", "xpath: '//*[@id=\"a\"]'"])
@pytest.mark.parametrize(
    ("html", "settings", "expected"),
    [
        ("<p id=a><del>249</del><ins>199</ins> kr</p>", "", "199"),
        ("<p id=a><s>249 kr</s> 199 kr</p>", "", "199"),
        ("<p id=a><del>249</del><ins>199</ins> kr</p>", r"extract: '\d+'", "199"),
        ("<p id=a><del>was 249</del> 199 kr</p>", r"extract: 'was (\d+)'", "249"),
        (RETOLD, r"extract: '\$(\d+)'", "50"),
        (RETOLD, r"extract: 'was: \$(\d+)'", "80"),
        ("<p id=a><del>80</del> <b>80</b> <i>5 left</i></p>", r"extract: '\d+'", "80"),
        ("<p id=a><i class=line-through>249</i> 199</p>", r"extract: '\d+'", "199"),
        ("<p id=a><i class=old-price>249</i></p>", r"extract: '\d+'", "249"),
        ("<del id=a><b>249</b> kr</del>", "", "249"),
        ("<p id=a><i>249</i> <i>199</i> kr</p>", "", "quarantined"),
        ("<p id=a>249<br>199</p>", "", "quarantined"),
        ("<p id=a>1<i>&nbsp;</i>299</p>", "", "1299"),
        ("<p id=a>1.299</p>", "", "quarantined"),
        ("<p id=a>Now 129.900</p>", "extract: '[\\d.]+'", "quarantined"),
        ("<p id=a>1.299</p>", "locale: en", "1.299"),
        ("<p id=a content=1299.00>1.299</p>", "", "1299.00"),
        ("<p id=a content=1.299>1.299 €</p>", "", "1.299"),
        ("<p id=a content=5>1.299</p>", "", "quarantined"),
        ("<p id=a content=1250>12.50</p>", "", "12.50"),
        ("<meta id=a content=1.299>", "", "1.299"),
    ],
)
def test_a_number_is_the_one_that_a_reader_means(scrape, selector, html, settings, expected):
    batch = scrape(f"v: {{{selector}, type: decimal, {settings}}}", html)
    assert ("quarantined" if batch.rejected else batch.values[0][0]) == expected


@pytest.mark.parametrize("selector", ["css: pre", "xpath: //pre"])
def test_indentation_is_a_change_with_exact(scrape, selector):
    def read(code, exact):
        return scrape(f"v: {{{selector}, exact: {exact}}}", f"<pre><b>if</b> a:<br>{code}</pre>")

    assert rows(read("  b()\n", True)) == [("if a:\n  b()\n",)]
    assert read("  b()", True).hashes != read("    b()", True).hashes
    assert read("  b()", False).hashes == read("    b()", False).hashes


@pytest.mark.parametrize(
    ("data", "path", "expected"),
    [
        ({"@type": "A", "n": "Tom &amp; Jerry&#8217;s"}, "A.n", "Tom & Jerry’s"),
        ({"@type": "A", "n": "/?a&copy=1&nothing;"}, "A.n", "/?a&copy=1&nothing;"),
        ([{"@type": "A", "@id": "#me"}, {"@id": "#me", "n": "x"}], "A.n", "x"),
        ([{"@type": "A", "by": {"@type": "B", "@id": "#me"}}, {"@id": "/p/1#me", "n": "x"}], "A.by.n", "x"),
        ([{"@type": "A", "by": "#me"}, {"@id": "#me", "n": "x"}], "A.by.n", "x"),
        ([{"@type": "A", "@id": "#", "sku": 1}, {"@type": "A", "@id": "#", "sku": 2, "n": "x"}], "A.n", None),
        ({"@type": "schema:A", "schema:n": {"@list": [{"@value": "x"}]}}, "A.n", "x"),
        ({"type": "A", "http://schema.org/n": "x"}, "A.n", "x"),
    ],
)
def test_jsonld_is_read_by_its_standard(scrape, data, path, expected):
    assert rows(scrape(f"t: {{css: h1}}, v: {{jsonld: {path}}}", "<h1>t</h1>" + block(data))) == [
        ("t", expected)
    ]


def test_the_parts_of_a_broken_block_are_not_the_pages_subject(scrape):
    broken = '{"@type": "A", "n": "main"] "related": {"@type": "A", "n": "other"}}'
    assert scrape("v: {jsonld: A.n}", f'<script type="application/ld+json">{broken}</script>').blank


OFFERS = [{"sku": "a", "price": 1}, {"sku": "b"}, {"sku": "c", "price": 3}]
LINED_UP = [('{"a","b","c"}', '{"1",NULL,"3"}')]


@pytest.mark.parametrize(
    ("sku", "price"),
    [
        ("jsonld: Product.offers.sku", "jsonld: Product.offers.price"),
        ("css: script, path: 'offers[].sku'", "css: script, path: 'offers[].price'"),
        ("css: li b", "css: li i"),
        ("xpath: //li/b", "xpath: //li/i"),
    ],
)
def test_arrays_from_one_list_line_up(scrape, sku, price):
    html = (
        block({"@type": "Product", "offers": OFFERS}) + "<li><b>a</b><i>1</i><li><b>b</b><li><b>c</b><i>3</i>"
    )
    fields = f"s: {{{sku}, many: true}}, p: {{{price}, many: true, type: decimal, min: 1}}"
    assert rows(scrape(fields, html)) == LINED_UP


def test_an_apis_arrays_line_up_and_a_gap_that_moves_is_a_change(api):
    converter = api("id: {}, s: {path: 'o[].sku', many: true}, p: {path: 'o[].price', many: true}")
    moved = [{"sku": "a"}, {"sku": "b", "price": 1}, {"sku": "c", "price": 3}]
    first, second = (converter.from_records([{"id": 1, "o": offers}], "u") for offers in (OFFERS, moved))
    assert [row[1:] for row in rows(first)] == LINED_UP
    assert first.hashes != second.hashes


MICRODATA = """<meta property="og:title" content="Pen!"><meta name="product:price:amount" content="1.299">
<div itemscope itemtype="https://schema.org/Product" itemref="far"><h1 itemprop="name">Pen</h1>
<img itemprop="image" src="/i.png">
<p itemprop="isRelatedTo" itemscope itemtype="https://schema.org/Product"><b itemprop="name">Ink</b></p>
<p itemprop="offers" itemscope itemtype="https://schema.org/Offer"><b itemprop="price" content="1.299">x</b>
<link itemprop="availability" href="https://schema.org/InStock"></p></div>
<p id="far"><b itemprop="sku mpn">P1</b></p>"""


def test_microdata_and_opengraph(scrape):
    fields = """n: {microdata: Product.name}, s: {microdata: Product.sku},
        i: {microdata: Product.image, type: url}, p: {microdata: Product.offers.price, type: decimal},
        a: {microdata: Offer.availability}, t: {opengraph: title},
        o: {opengraph: 'product:price:amount', type: decimal}"""
    assert rows(scrape(fields, MICRODATA)) == [
        (
            "Pen",
            "P1",
            "https://shop.example.com/i.png",
            "1.299",
            "https://schema.org/InStock",
            "Pen!",
            "1.299",
        )
    ]


@pytest.mark.parametrize(
    "html",
    [
        '<script id="__NEXT_DATA__" type="application/json">{"p": {"price": 1.50, "n": "a/b"}}</script>',
        "<script>x={q:1}</script><script>w.S = w.S || {}; if (a[0]) { var meta = {p: {price: 1.50, /* } */"
        " n: 'a\\u002Fb', f: function () { return [1, 2] }, g() {}, ...h},}; }</script>",
        '<script>window.__NUXT__=(function(a,b){return {p:{price:a,n:b}}}(1.50,"a/b"));</script>',
        '<script id="__NUXT_DATA__">[["Reactive",1],{"p":2,"me":0},{"price":3,"n":4},1.50,"a/b"]</script>',
        r"""<script>s = JSON.parse("{\"p\":{\"price\":1.50,\"n\":\"a\/b\"}}")</script>""",
    ],
)
def test_data_in_scripts(scrape, html):
    fields = "p: {css: script, path: p.price, type: decimal}, n: {css: script, path: p.n}"
    assert rows(scrape(fields, html)) == [("1.50", "a/b")]


def test_what_a_script_computes_is_not_guessed():
    script = "x = {a: 2 * 3, b: 'x' + y, c: net, d: f(1, 2), e: !0, f: void 0, g: -1, h: `${a}`, i: [1,,2]}"
    assert list(data_in(script)) == [dict.fromkeys("abcdfh") | {"e": True, "g": -1, "i": [1, None, 2]}]


@pytest.mark.parametrize("junk", ["{", "[", "{a:", '{"', "f(){", "/*", "{a:1 ", "`"])
def test_broken_scripts_end(junk):
    assert list(data_in(junk * 5000)) == []


@pytest.mark.parametrize(
    ("records", "name"),
    [
        ("{jsonld: Product.offers}", "jsonld: Product.name"),
        ("{css: script, path: offers}", "css: h1"),
        ("{css: h1, attr: data-x, path: '@'}", "css: script, path: name"),
    ],
)
def test_a_record_for_each_offer(scrape, records, name):
    html = block({"@type": "Product", "name": "Pen", "offers": OFFERS})
    html += f"<h1 data-x='{json.dumps(OFFERS)}'>Pen</h1>"
    fields = f"sku: {{}}, cost: {{path: price}}, name: {{{name}}}"
    batch = scrape(fields, html, site=f"records: {records}", more="key: sku")
    assert rows(batch) == [("a", "1", "Pen"), ("b", None, "Pen"), ("c", "3", "Pen")]
    assert scrape(fields, "<h1>Wait</h1>", site=f"records: {records}", more="key: sku").blank


def test_an_offer_has_its_own_products_name(scrape):
    html = block([{"@type": "Product", "name": n, "offers": {"sku": n.lower()}} for n in "AB"])
    batch = scrape(
        "sku: {}, n: {jsonld: Product.name}", html, "records: {jsonld: Product.offers}", "key: sku"
    )
    assert rows(batch) == [("a", "A"), ("b", "B")]


@pytest.mark.parametrize(
    "table",
    [
        "<tr><th>Name<th>Net price ▲<tr><td><a href=/a>a</a><td>1<tr><th>Name<th>Net price<tr><td>b<td>1",
        "<tr><td>Stock<td>NET  PRICE:<td>Name<tr><td>7<td>1<td><a href=/a>a</a><tr><td>8<td>1<td>b",
        "<thead><tr><th rowspan=2>Name<th colspan=2>Net<tr><th>Tax<th>Price<tbody><tr><td colspan=3>Pens"
        "<tr><th><a href=/a>a</a><td>9<td rowspan=2>1<tr><th>b<td>9",
    ],
)
def test_columns_by_header(scrape, table):
    fields = "n: {column: Name}, p: {column: Net price, type: integer}, u: {column: Name, type: url}"
    batch = scrape(fields, f"<table>{table.replace('>b', '><a href=/b>b</a>')}", "records: tr", "key: n")
    assert rows(batch) == [(name, "1", f"https://shop.example.com/{name}") for name in "ab"]


@pytest.mark.parametrize(
    ("below", "price"),
    [
        ("<tr><th>Code<th>Length<th>Price<tr><td>b<td>250<td>6", "6"),
        ("<tr><th>Price<th>Code<th>Stock<tr><th colspan=3>Inks<tr><td>6<td>b<td>9", "6"),
        ("<thead><tr><td>Code<td>Length<td>Price<tbody><tr><td>b<td>250<td>6", "6"),
        ("<tr><td><th>Stock<th>Price<tr><td>b<td>9<td>6", "6"),
        ("<tr><th rowspan=2>Code<th colspan=2>Net<tr><th>Tax<th>Price<tr><td>b<td>1<td>6", "6"),
        ("<tr><th>Code<th>Length<th>Stock<tr><td>b<td>250<td>9", None),
        ("<tr><th>Item<th>Length<th>Cost<th>Left<tr><td>b<td>250<td>6<td>9", None),
        ("<tr><th>Inks<th>Price<th>Stock<tr><td>b<td>6<td>9", "6"),
        ("<tr><th colspan=3>Price<tr><td>b<td>6<td>9", "6"),
        ("<tr><th>Stock<th><th><tr><td>b<td>6<td>9", "6"),
        ("<tr><th>Total<th>5<th>9<tr><td>b<td>6<td>9", "6"),
        ("<tfoot><tr><th>Code<th>Sum<th>Left<tbody><tr><td>b<td>6<td>9", "6"),
    ],
)
@pytest.mark.parametrize("head", ["<thead>%s<tbody>", "%s"])
def test_a_row_goes_by_the_nearest_header_above_it(scrape, head, below, price):
    table = f"<table>{head % '<tr><th>Code<th>Price<th>Stock'}<tr><td>a<td>5<td>9{below}"
    batch = scrape("c: {column: Code}, p: {column: Price, type: integer}", table, "records: tr", "key: c")
    assert rows(batch) == [("a", "5"), ("b", price)]


@pytest.mark.parametrize("cell", ["td", "th"])
def test_a_row_with_one_cell_of_its_own_is_a_record(scrape, cell):
    table = f"<table><tr><th>Size<th>Price<tr><{cell}>S<td rowspan=2>5<tr><{cell}>M<tr><td colspan=2>Sale"
    batch = scrape("s: {column: Size}, p: {column: Price}", table, "records: tr", "key: s")
    assert (rows(batch), batch.rejected) == ([("S", "5"), ("M", "5")], [])


def test_a_power_does_not_join_its_base(scrape):
    html = "<main><p>10<sup>3</sup> m<sup>2</sup> on the 1<sup>st</sup></main>"
    assert rows(scrape("t: {content: text}, m: {content: markdown}", html)) == [("10^3 m2 on the 1st",) * 2]


def test_a_heading_inside_its_permalink_is_kept(scrape):
    html = "<main><h2><a class=header-anchor href=#v><span>Version 3</span></a></h2><p>Text</main>"
    assert rows(scrape("t: {content: text}", html)) == [("Version 3\n\nText",)]


def thing(name, price, **more):
    return {"@type": "Product", "name": name, "offers": {"price": price}, **more}


OTHER = thing("Ink", 7)


@pytest.mark.parametrize(
    "blocks",
    [
        [OTHER, thing("Pen &amp; cap", 50)],
        [{"@graph": [OTHER, thing("x", 50, url=URL)]}],
        [OTHER | {"@id": "#related"}, thing("x", 50, **{"@id": "#product"})],
        [OTHER, thing("x", 50, mainEntityOfPage={"@id": URL})],
        [{"@type": "ItemPage", "mainEntity": thing("x", 50)}, OTHER],
        [OTHER, {"@type": "WebPage", "mainEntity": {"@id": "#1"}}, thing("x", 50, **{"@id": "#1"})],
        [thing("x", 50), OTHER],
        [thing("Pen & cap", 50), thing("Blue", 7, url=URL)],
        [thing("Pen & cap, blue", 50), {"@type": "Product", "name": "Pen & cap", "review": []}],
    ],
)
def test_the_pages_own_node_wins(scrape, blocks):
    html = "<h1>Pen & Cap</h1>" + "".join(map(block, blocks))
    assert rows(scrape("p: {jsonld: Product.offers.price, type: integer}", html)) == [("50",)]


def test_a_breadcrumb_is_not_the_pages_own_node(scrape):
    html = "<h1>Pen</h1>" + block([{"@type": "ListItem", "name": name} for name in ("Home", "Pen")])
    assert rows(scrape("n: {jsonld: ListItem.name}", html)) == [("Home",)]


def test_a_cell_beside_its_header(scrape):
    html = "<table><tr><th>UPC</th> <td>12</table><dl><dt>Colour:<dd>red</dl>"
    assert rows(scrape("u: {column: UPC}, c: {column: Colour}, x: {column: Size}", html)) == [
        ("12", "red", None)
    ]


def test_what_a_reader_can_open_is_content(scrape):
    html = (
        "<main><h3><button>Why?</button></h3><p hidden=until-found>Because<div role=tabpanel hidden>Tab</div>"
        "<blockquote>Quote<footer>Poet</footer></blockquote><p hidden>No</p><h3>End<button>Copy</button></h3>"
    )
    assert rows(scrape("t: {content: text}", html)) == [("Why?\n\nBecause\n\nTab\n\nQuote\n\nPoet\n\nEnd",)]


def test_so_is_the_panel_of_an_accordion(scrape):
    html = (
        "<main><h3><button aria-controls=a>Fee?</button></h3><p id=a hidden>Five</p>"
        "<button aria-controls=b>Menu</button><p id=b hidden>Home</p>"
    )
    assert rows(scrape("t: {content: text}", html)) == [("Fee?\n\nFive",)]


def test_a_long_comment_does_not_replace_its_post(scrape):
    html = f"<main><h1>Post</h1><p>{'word ' * 60}</p><article>{'reply ' * 90}</article></main>"
    assert rows(scrape("t: {content: text}", html))[0][0].startswith("Post\n\nword word")


ARTICLE = """<h1>Title<a class=headerlink href=#t>¶</a></h1><p>Some
   <b>bold</b> <a href=../x>text</a> on &lt;b>.</p><ol><li>one<ul><li>inner</ul><li>two</ol>
<div class=highlight-python><pre>if a:\n    <span>b</span>()\n</pre></div><script>x()</script>"""


@pytest.mark.parametrize("wrapper", ["main", "article", "div"])
def test_the_main_content(scrape, wrapper):
    html = f"<header>Site</header><div class=menu>Home</div><{wrapper}>{ARTICLE}</{wrapper}><div>© us</div>"
    ((text, markdown, markup),) = rows(
        scrape("t: {content: text}, m: {content: markdown}, h: {content: html}", html)
    )
    assert text == "Title\n\nSome bold text on <b>.\n\n1. one\n  - inner\n2. two\n\nif a:\n    b()"
    assert markdown == (
        "# Title\n\nSome **bold** [text](https://shop.example.com/x) on \\<b>.\n\n"
        "1. one\n   - inner\n2. two\n\n```python\nif a:\n    b()\n```"
    )
    assert "<b>bold</b>" in markup and "script" not in markup and "Home" not in markup


@pytest.mark.parametrize(
    ("records", "html"),
    [
        ("section", "<section id=a><h1>A</h1><p>one<section id=b><h2>B</h2><p>two</section></section>"),
        ("'h1, h2'", "<main><h1 id=a>A</h1>one<div><div><h2 id=b>B</h2></div><p>two</div></main><p>End"),
    ],
)
def test_sections_do_not_overlap(scrape, records, html):
    batch = scrape("id: {attr: id}, t: {content: text}", html, f"records: {records}", "key: id")
    assert rows(batch) == [("a", "A\n\none"), ("b", "B\n\ntwo")]


def test_a_pdfs_text(scrape, monkeypatch):
    def read(body):
        return scrape("h: {css: h1}, t: {content: text}", body, content_type="application/pdf")

    assert rows(read(PDF)) == [(None, "Price list\nPens")]
    assert "damaged" in read(PDF[:40]).rejected[0].reason
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    assert "recrawl[pdf]" in read(PDF).rejected[0].reason


@pytest.mark.parametrize(
    ("written", "zone", "expected"),
    [
        ("Sat, 31 Jan 2026 16:00:00", "Asia/Shanghai", "08:00"),
        ("Sat, 31 Jan 26 16:00:00 CST", "Asia/Shanghai", "08:00"),
        ("Sat, 31 Jan 2026 16:00:00 GMT", "Asia/Shanghai", "16:00"),
        ("Sat, 31 Jan 2026 16:00:00 CST", "UTC", "22:00"),
        ("2026-01-31 16:00", "null", "16:00"),
    ],
)
def test_a_feeds_time_is_in_the_fields_zone(scrape, written, zone, expected):
    feed = f"<rss><channel><item><link>https://a.example/</link><pubDate>{written}</pubDate></item></channel></rss>"
    (entry,) = read_listing(feed.encode(), "https://a.example/feed", 10**6, "").entries
    batch = scrape(f"p: {{feed: published, type: timestamp, timezone: {zone}}}", "", entry=entry.feed)
    assert rows(batch) == [(f"2026-01-31T{expected}:00Z",)]


def test_a_cursors_format_reads_a_column_as_it_reads_one_value(api):
    cursor = "params: {s: '${since}'}, cursor: {field: at, format: '%Y-%d-%m %H:%M:%S'}"
    converter = api("id: {}, at: {type: timestamp}", api=cursor)
    clean = [{"id": 1, "at": "2026-03-04 00:00:00"}]
    for records in (clean, [*clean, {"id": 2, "at": "junk"}]):
        assert converter.from_records(records, "u").values[1] == ["2026-04-03T00:00:00Z"]


def test_unclosed_formatting_is_refused_before_it_is_parsed(scrape):
    batch = scrape("t: {css: p}", "".join(f"<p><b id={n}>x" for n in range(1500)))
    assert "unclosed" in batch.rejected[0].reason
    for sloppy in (
        "<p><font size=2>x" * 5000,
        "<table>" + "".join(f"<td><b id={n}><p>x" for n in range(5000)),
    ):
        assert rows(scrape("t: {css: p}", sloppy)) == [("x",)]


SPANS = (
    "<table><tr><th><th>B<th>C<th>D<tr><td rowspan=2>a<td>b<td rowspan=3>c<td>d<tr><td>b2<td>d2"
    "<tr><td colspan=2>ab<td>d3<tr><td rowspan=2 colspan=2>x<td>c4<td>d4<tr><td>c5<td>d5</table>"
)


def test_content_keeps_each_cell_under_its_header(scrape):
    ((text, markdown),) = rows(scrape("t: {content: text}, m: {content: markdown}", SPANS))
    expected = [",B,C,D", "a,b,c,d", ",b2,,d2", "ab,,,d3", "x,,c4,d4", ",,c5,d5"]
    assert text.replace("\t", ",").split("\n") == expected
    lines = [line.replace(" ", "")[1:-1].replace("|", ",") for line in markdown.split("\n")]
    assert lines[:1] + lines[2:] == expected


@pytest.mark.parametrize("selector", ["css: p", "xpath: //p"])
@pytest.mark.parametrize(("beside", "expected"), [("In stock", "In stock"), (" ", "Tick")])
def test_an_icons_label_counts_only_where_it_stands_alone(scrape, selector, beside, expected):
    html = f"<p><svg><title>Tick</title><path/></svg>{beside}</p>"
    assert rows(scrape(f"v: {{{selector}}}", html)) == [(expected,)]


BROKEN = '<script type="application/ld+json">{"@type": "Product", "name": "5" disk", "sku": "own"}</script>'
SOCK = {"@type": "Product", "name": "Sock", "sku": "other"}


@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        (BROKEN + block(SOCK), "quarantined"),
        (BROKEN + block(SOCK) + block({"@type": "Product", "name": "Disk", "sku": "own"}), "own"),
        (BROKEN.replace("Product", "Review") + block(SOCK), "other"),
        (block({"@type": "ProductGroup", "name": "Disk", "isRelatedTo": [SOCK]}), None),
    ],
)
def test_a_related_product_does_not_stand_in_for_the_pages_own(scrape, blocks, expected):
    batch = scrape("t: {css: h1}, v: {jsonld: Product.sku}", "<h1>Disk</h1>" + blocks)
    assert ("quarantined" if batch.rejected else batch.values[1][0]) == expected


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        *((shown, "dash") for shown in ("– $20", "$20.00–")),
        *((shown, "point") for shown in ("₹.500", "₨.50", "Rs .500")),
        *(("- 20", "-20"), ("€ - 20", "-20"), ("£.99", "0.99")),
        *(("–$20", "-20"), ("− $20", "-20"), ("Rs.500", "500"), ("$.99", "0.99"), ("Fr. 12.–", "12")),
    ],
)
def test_punctuation_beside_a_price_is_not_part_of_it(scrape, shown, expected):
    batch = scrape("v: {css: p, type: decimal}", f"<p>{shown}</p>")
    assert f"has a {expected}" in batch.rejected[0].reason if batch.rejected else rows(batch) == [(expected,)]


def test_a_first_comment_does_not_replace_a_short_post(scrape):
    html = "<main><h1>Post</h1>Hi<ol class=comment-list><li><article>Long reply</article></ol></main>"
    assert rows(scrape("t: {content: text}", html)) == [("Post\n\nHi",)]


def test_markdown_keeps_blocks_apart_that_it_has_no_form_for(scrape):
    html = "<main><details><summary>Days</summary>30</details><address>Here</address></main>"
    assert rows(scrape("m: {content: markdown}", html)) == [("Days\n\n30\n\nHere",)]


def test_a_term_may_have_several_values(scrape):
    html = "<dl><dt>By</dt><dd>A</dd> <dd>B</dd><dt>On</dt><dd>C</dd></dl>"
    assert rows(scrape("one: {column: By}, all: {column: By, many: true}", html)) == [("A", '{"A","B"}')]


@pytest.mark.parametrize(
    "code",
    [
        "<pre><div><div>if a:</div></div><div><div>    b()</div></div></pre>",
        "<table class=highlighttable><tr><td class=linenos>1<td><pre>if a:\n    b()</pre></table>",
        "<table class=lntable><tr><td class=lntd>1<td class=lntd><pre>if a:\n    b()</pre></table>",
    ],
)
def test_highlighted_code_keeps_its_lines(scrape, code):
    found = rows(scrape("t: {content: text}, m: {content: markdown}", f"<main>{code}</main>"))
    assert found == [("if a:\n    b()", "```\nif a:\n    b()\n```")]


def test_a_menu_without_links_is_content(scrape):
    html = "<main><h1>Inn</h1><div class=menu>Soup</div><div class=menu><a href=/>Home</a></div></main>"
    assert rows(scrape("t: {content: text}", html)) == [("Inn\n\nSoup",)]


@pytest.mark.parametrize(
    ("html", "form", "expected"),
    [
        ("<dt><button aria-controls=a>Fee</button><dd><p id=a hidden>10", "text", "Fee\n\n10"),
        ("<button class=accordion>Why?</button><div>So</div><button>Copy</button>", "text", "Why?\n\nSo"),
        ("<table><tr><th>a<tr><td>b | c</table>", "markdown", "| a |\n| --- |\n| b \\| c |"),
        ("<pre><span>a<br></span><span> b<br></span></pre>", "markdown", "```\na\n b\n```"),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac><annotation>x</annotation></math>", "text", "1/2"),
        (
            "<math><mfrac><mrow><mi>a</mi><mo>+</mo><mi>b</mi></mrow><mn>2</mn></mfrac></math>",
            "text",
            "(a+b)/2",
        ),
        ("101<sub>2</sub> H<sub>2</sub>O", "text", "101_2 H2O"),
    ],
)
def test_content_says_what_a_reader_would_take_from_it(scrape, html, form, expected):
    assert rows(scrape(f"t: {{content: {form}}}", f"<main>{html}</main>")) == [(expected,)]


@pytest.mark.parametrize(("again", "row"), [("Code<td>Price", "B<td>2"), ("Price<td>Code", "2<td>B")])
def test_a_header_of_plain_cells_may_come_again(scrape, again, row):
    table = f"<table><tr><td>Code<td>Price<tr><td>A<td>1<tr><td>{again}<tr><td>{row}<tfoot><tr><td>{again}"
    batch = scrape("c: {column: Code}, p: {column: Price}", table, "records: tr", "key: c")
    assert rows(batch) == [("A", "1"), ("B", "2")]


def test_a_label_heads_each_row_that_it_spans_and_no_other_header(scrape):
    html = "<table><thead><tr><td>Size<td>Weight<td>Price</thead></table>"
    html += "<table><tr><th rowspan=2>In<td>red<tr><td>blue<tr><th>Weight<td>5</table>"
    assert rows(scrape("c: {column: In, many: true}, s: {column: Size}", html)) == [('{"red","blue"}', None)]


@pytest.mark.parametrize(
    ("bold", "codes"), [("B<th>$2", "ABC"), ("Subtotal<th>1", "AC"), ("Tools<th>each", "AC")]
)
def test_a_row_in_bold_may_be_a_record(scrape, bold, codes):
    table = f"<table><tr><th>Code<th>Price<tr><td>A<td>1<tr><th>{bold}<tr><td>C<td>3"
    batch = scrape("c: {column: Code}, p: {column: Price}", table, "records: tr", "key: c")
    assert "".join(code for code, _ in rows(batch)) == codes

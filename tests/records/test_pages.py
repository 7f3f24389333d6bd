"""Records from HTML and JSON pages."""

import json

import pytest

from recrawl.records.extract.page import Page

URL = "https://shop.example.com/p/1"


def rows(batch):
    return list(zip(*batch.values, strict=True))


def block(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


@pytest.mark.parametrize(
    ("text", "codec", "header", "meta"),
    [
        ("Größe €", "utf-8", "", ""),
        ("Größe €", "utf-8-sig", "; charset=iso-8859-1", ""),
        ("日本語の頁", "shift_jis", "", '<meta charset="Shift_JIS">'),
        ("한국어 똠", "cp949", "", '<meta http-equiv="Content-Type" content="text/html; charset=EUC-KR">'),
        ("한국어", "euc-kr", "; charset=euc-kr", '<meta charset="utf-8">'),
        ("“café” €", "cp1252", "", '<meta charset="windows-1252">'),
        ("“café” €", "cp1252", "; charset=ISO-8859-1", ""),
    ],
)
def test_charsets(scrape, text, codec, header, meta):
    body = f"<html><head>{meta}<title> {text}\n</title></head><h1>{text}</h1>".encode(codec)
    batch = scrape("a: {css: h1}, b: {xpath: //h1}", body, content_type="text/html" + header)
    assert rows(batch) == [(text, text)]
    assert Page(URL, body, "text/html" + header).title == text


@pytest.mark.parametrize(
    ("content_type", "body", "expected"),
    [
        ("Text/HTML; charset=x", b"", True),
        ("", b" <!DOCTYPE html>", True),
        ("application/pdf", b"<html>", False),
    ],
)
def test_is_html(content_type, body, expected):
    assert Page(URL, body, content_type).is_html is expected


@pytest.mark.parametrize("selector", ["css: '#a'", "xpath: '//*[@id=\"a\"]'"])
@pytest.mark.parametrize(
    ("html", "settings", "expected"),
    [
        ("<div id=a> Bl<b>ue</b>&nbsp;&amp;<p>red<br>ink</p>pen<script>x()</script><!--c--></div>",
         "", "Blue & red ink pen"),
        ("<p id=a>£<b>12</b>.<sup>99</sup></p>", "type: decimal", "12.99"),
        ("<p id=a>£12<sup>99</sup></p>", "type: decimal", "quarantined"),
        ("<p id=a>£12<sup>99</sup></p>", "type: decimal, extract: '£([0-9.]+)'", "quarantined"),
        ("<p id=a>£12<sup>1</sup> each</p>", "type: decimal, extract: '[0-9.]+'", "12"),
        ("<p id=a>£12.<sup>99</sup> each</p>", "type: decimal, extract: '[0-9.]+'", "12.99"),
        ("<p id=a data-Id=' 7 '>x</p>", "attr: data-Id, type: integer", "7"),
        ("<p id=a>x</p>", "attr: title", None),
        ("<meta id=a content=hello>", "", "hello"),
        ("<a id=a href=../b?c>x</a>", "type: url", "https://shop.example.com/b?c"),
        ("<a id=a href=next>x</a>", "type: url", "https://shop.example.com/p/next"),
        ("<base href=/cdn/><img id=a src=i.png>", "type: url, attr: src", "https://shop.example.com/cdn/i.png"),
        ("<i id=a>x</i><i id=a> </i><i id=a>y</i>", "many: true", '{"x","y"}'),
        ("<i id=a>x</i><i id=a>y</i>", "", "x"),
        ("", "many: true", None),
        ('<script id=a>{"b": [1.50]}</script>', "type: json", '{"b":[1.50]}'),
    ],
)  # fmt: skip
def test_css_and_xpath_read_alike(scrape, selector, html, settings, expected):
    batch = scrape(f"t: {{css: h1}}, v: {{{selector}, {settings}}}", html + "<h1>t</h1>")
    assert ("quarantined" if batch.rejected else batch.values[1][0]) == expected


def test_jsonld(scrape):
    offers = [{"price": 1.5, "priceCurrency": "EUR"}, {"price": 2, "priceCurrency": "EUR"}]
    graph = [
        {"@type": "WebPage", "about": {"@type": "Product", "sku": "nested"}},
        {
            "@type": ["Thing", "https://schema.org/Product"],
            "sku": ["A"],
            "offers": offers,
            "brand": {"@id": "#b"},
        },
        {"@id": "#b", "name": "Acme"},
    ]
    html = (
        '<script type="application/ld+json">{broken</script>'
        + block({"@graph": graph})
        + block([{"@type": "Product", "sku": "related", "color": "red"}])
        + '<script type="Application/LD+JSON"><!-- {"@type": "Event", "name": "a\nb"}; --></script>'
    )
    paths = ["Product.sku", "Product.offers.priceCurrency", "Product.offers[1].price", "Product.brand.name"]
    paths += ["Product.color", "Event.name", "Product.offers[?price < `2`].price"]
    fields = ", ".join(f"f{n}: {{jsonld: '{path}'}}" for n, path in enumerate(paths))
    assert rows(scrape(fields, html)) == [("A", "EUR", "2", "Acme", None, "a\nb", "1.5")]
    assert "many: true" in scrape("p: {jsonld: Product.offers.price}", html).rejected[0].reason
    assert rows(scrape("p: {jsonld: Product.offers.price, many: true}", html)) == [('{"1.5","2"}',)]


def test_many_records_on_a_page(scrape):
    html = block({"@type": "Store", "name": "S"}) + (
        "<h1>Pens</h1><table><tr class='r s' id=1><td>a<td><b>sale</b>"
        "<tr class=r id=2><td>b<tr class=r><td>c</table>"
    )
    fields = "id: {attr: id}, name: {css: td}, sale: {xpath: //b}, "
    fields += "group: {xpath: /html//h1}, store: {jsonld: Store.name}"
    batch = scrape(fields, html, site="records: '.r, .s'", more="key: id")
    assert rows(batch) == [("1", "a", "sale", "Pens", "S"), ("2", "b", None, "Pens", "S")]
    assert (len(batch.rejected), batch.blank) == (1, False)
    empty = scrape(fields, "<h1>Access denied</h1>", site="records: .r", more="key: id")
    assert (len(empty), empty.rejected, empty.blank) == (0, [], True)


@pytest.mark.parametrize(
    ("body", "content_type"), [("<p>Wait</p>", "text/html"), ("", "text/html"), ("%PDF", "application/pdf")]
)
def test_a_page_where_nothing_matches_is_blank_and_rejected(scrape, body, content_type):
    fields = "name: {css: h1, default: x}, b: {xpath: //h2}, at: {value: '${url}'}, title: {feed: title}"
    batch = scrape(fields, body, content_type=content_type, entry={"title": "T"})
    assert (len(batch), batch.blank, batch.rejected[0].key) == (0, True, (URL,))
    assert batch.missing == {"name": 1, "b": 1}


def test_feed_fields_alone_make_a_record(scrape):
    entry = {"title": "T", "published": "2026-01-31T08:00:00Z", "tags": ["a"]}
    fields = "t: {feed: title}, p: {feed: published, type: timestamp}, g: {feed: tags, many: true}"
    batch = scrape(fields, "", entry=entry)
    assert (rows(batch), batch.keys()) == ([("T", "2026-01-31T08:00:00Z", '{"a"}')], [(URL,)])


def test_a_json_page(scrape):
    fields = "name: {}, price: {path: offer.price, type: decimal}"
    body = '{"name": "a", "offer": {"price": 1.50}}'
    assert rows(scrape(fields, body, content_type="application/json")) == [("a", "1.50")]
    assert scrape(fields, "<p>Log in</p>").blank


def test_a_hook_gets_the_found_texts(scrape, hook):
    code = "def run(raw):\n    raw['n'] = raw['n'].replace('k', '000')\n    return raw\n"
    batch = scrape("n: {css: b, type: integer}", "<b> 2k </b>", more=hook(code))
    assert (rows(batch), batch.raw(0)) == ([("2000",)], '{"n":"2k"}')


def test_several_records_cannot_share_the_pages_url_as_key(scrape, hook):
    batch = scrape("n: {css: b}", "<b>1</b>", more=hook("def run(raw):\n    return [raw, {'n': 2}]\n"))
    assert (len(batch), "set key" in batch.rejected[0].reason) == (0, True)


def test_adverts_and_tokens_are_no_change(scrape):
    def digest(name, noise):
        return scrape("n: {css: h1}", f"<h1>{name}</h1><aside>{noise}</aside><input value={noise}>").hashes

    assert digest("a b", 1) == digest("a\n b", 2) != digest("a c", 1)


def test_an_archive_is_hashed_on_its_visible_text(scrape):
    def archived(text, noise):
        return scrape("", f"<script>t={noise}</script><p class=c{noise}>{text}</p><!--{noise}-->")

    batch = archived("a b", 1)
    assert (len(batch), batch.values, batch.keys(), batch.blank) == (1, [], [(URL,)], False)
    assert batch.hashes == archived("a\n b", 2).hashes != archived("a c", 1).hashes


def test_deep_markup_is_read(scrape):
    assert rows(scrape("t: {css: body}", "<div>" * 3000 + "x")) == [("x",)]


@pytest.mark.parametrize("fields", ["t: {css: body}", ""])
def test_markup_past_the_nesting_limit_is_refused(scrape, fields):
    batch = scrape(fields, "<div>" * 10**6)
    assert (len(batch), batch.rejected[0].key) == (0, (URL,))
    assert "nested deeper than 10,000" in batch.rejected[0].reason
    assert len(scrape(fields, "<div>x</div>" * 20_000)) == 1


@pytest.mark.parametrize(
    ("html", "price"),
    [
        ("<del class=p>249</del> <b class=p>199</b>", "199"),
        ("<del><span class=p>249</span></del><i>was</i><ins><span class=p>199</span></ins>", "199"),
        ("<p class=p>Was <del>249</del></p><p class=p>199</p>", "199"),
        ("<s><div class=p>299</div></s><s class=p>249</s><b class=p>199</b>", "199"),
        ("<b class=p><del>249</del> 199</b><b class=p>5</b>", "199"),
        ("<b class='p text-decoration-line-through'>249</b><b class=p>199</b>", "199"),
        ("<b class='p p--old'>249</b><b class=p>199</b>", "199"),
        ("<b class='p bold'>249</b><b class=p>199</b>", "249"),
        ("<del class=p>249</del>", "249"),
        ("<del class=p>249</del><h2>Others</h2><b class=p>5</b>", "249"),
        ("<del class=p>249</del><a href=/x><b class=p>5</b></a>", "249"),
        ("<div><del class=p>249</del></div><div><b class=p>5</b></div>", "249"),
        ("<del class=p>249</del> <b class='p sale'>199</b>", "249"),
        ("<p class=old-price>In 30 days: <b class=p>249</b><p class=special-price><b class=p>199</b>", "199"),
        ("<div class=was><p><s><b class=p>249</b></s></div><div><b class=p>199</b></div>", "199"),
        ("<p style='text-decoration: line-through'><b class=p>249</b><p><b class=p>199</b>", "199"),
        ("<div class=price-compare><s class=p>249</s><b class=p>199</b></div><b class=p>5</b>", "199"),
        ("<div class=was><h1>Pen</h1><b class=p>249</b></div><b class=p>5</b>", "249"),
        *(
            (f"<div class={name}><b class=p>249</b></div><div><b class=p>5</b></div>", "249")
            for name in ("product_cat-old-books", "compare-enabled", "has-old-price", "hover:line-through")
        ),
    ],
)
@pytest.mark.parametrize("extract", ["", r"extract: '(\d+)$'"])
def test_a_struck_price_gives_way_to_the_one_beside_it(scrape, html, price, extract):
    fields = f"price: {{css: .p, type: integer, {extract}}}, sale: {{css: .sale, type: integer}}"
    assert rows(scrape(fields, html))[0][0] == price

"""The settings that lead to a known value."""

import re

import pytest

from recrawl.authoring.pages.addresses import paging_pattern, record_pattern
from recrawl.authoring.pages.candidates import candidates, stored
from recrawl.records.extract.page import Page
from recrawl.records.extract.page_records import PageRecord, Sheet

DECIMAL = {"type": "decimal", "locale": "de"}


def record(html, selector=None):
    sheet = Sheet(Page("https://shop.example.com/p/1", html.encode(), "text/html"), selector)
    return PageRecord(sheet, sheet.nodes[-1])


@pytest.mark.parametrize(
    ("html", "value", "rules", "best"),
    [
        ('<p class="mt-2 css-1x9f2k cost">1.299,00 €</p>', "1299", DECIMAL, {"css": ".cost"}),
        ("<b class=p>1</b><p id=buy><b class=p>2</b></p>", "2", DECIMAL, {"css": "#buy .p"}),
        ('<p class="Card_price__x7Ab1">2</p>', "2", DECIMAL, {"css": '[class*="Card_price"]'}),
        ("<table><tr><th>UPC<td>a1<tr><th>Tax<td>b2</table>", "b2", {}, {"column": "Tax"}),
        ("<p class=n>Item no. A-1</p>", "A-1", {}, {"css": ".n", "extract": r"Item no\.\s*(.+)"}),
        ("<p id=x data-code=A1>Pen</p>", "A1", {}, {"css": "#x", "attr": "data-code"}),
        (
            '<script type="application/ld+json">{"@type": "A", "b": {"c": 2}}</script>',
            "2",
            {},
            {"jsonld": "A.b.c"},
        ),
        ("<script>s = {a: {b: 'x'}}</script>", "x", {}, {"css": "script", "path": "a.b"}),
    ],
)
def test_the_sturdiest_candidate_comes_first(html, value, rules, best):
    page = record(html)
    found = list(candidates(value, page, rules))
    assert found[0] == best | rules
    assert all(stored(settings, page).removesuffix(".00") == value for settings in found)


def test_a_cell_is_named_by_its_header():
    row = record("<table><tr><th>Name<th>Cost<tr><td>a<td>2</table>", "tr")
    assert next(candidates("2", row, {})) == {"column": "Cost"}
    assert list(candidates("3", row, {})) == []


@pytest.mark.parametrize(
    ("records", "others", "expected"),
    [
        (["/en-gb/product/a", "/en-gb/product/b"], ["/en-gb/", "/en-gb/about"], ["/product/"]),
        (["/pens/a-p12.html", "/inks/b-p7.html"], ["/pens/", "/about.html"], [r"-p\d+\.html$"]),
        (["/item.php?id=1", "/item.php?id=2"], ["/list.php?id=1"], [r"/item\.php\?(.*&)?id="]),
        (["/shop/a_1/", "/shop/b_2/"], ["/shop/", "/shop/category/c_1/"], [r"//[^/]+/shop/[^/]*_\d+/$"]),
        (["/a", "/b"], ["/about"], []),
    ],
)
def test_the_pattern_of_records_urls(records, others, expected):
    whole = ([f"https://shop.example.com{path}" for path in paths] for paths in (records, others))
    assert record_pattern(*whole) == expected


def test_under_a_date_a_name_need_not_end_as_the_sampled_ones_do():
    posts = [f"https://example.com/2026/03/0{n}/week-{n}/" for n in (1, 2)]
    (pattern,) = record_pattern(posts, ["https://example.com/2026/03/", "https://example.com/tags/a/"])
    paths = ("2026/05/01/hello/", "2026/05/01/", "2026/05/01/page/2/", "2026/05/01/index.html")
    assert [path for path in paths if re.search(pattern, f"https://example.com/{path}")] == [paths[0]]


def test_the_further_pages_of_a_list_may_be_counted_by_any_name():
    url = "https://example.com/log/"
    assert paging_pattern(url, [], f"{url}?ofs=10") == r"//[^/]+/log/\?ofs=\d+$"
    assert paging_pattern(url, [], f"{url}p/2/") == r"//[^/]+/log/p/\d+/$"

"""The paths of an XPath that gives a value whatever the page holds."""

import pytest

from recrawl.records.convert import Converter
from recrawl.records.extract.operands import operands_of
from recrawl.records.extract.page import Page
from recrawl.source import Field


@pytest.mark.parametrize(
    ("xpath", "paths"),
    [
        ("//p[count(b) > 1]/text()", []),
        ("normalize-space(//p)", []),
        ("number(//p)", []),
        ("true()", []),
        ('boolean(//p[@class="a]"][b[1]]/@data-x)', ['//p[@class="a]"][b[1]]/@data-x']),
        ("count(//div | li) * 2.5 div 3", ["//div", "li"]),
        ("count(div/*) > 0 and not(following-sibling::p/text())", ["div/*", "following-sibling::p/text()"]),
        ("starts-with(normalize-space(.//dc:title), '//b or c')", [".//dc:title"]),
        ("boolean((//h2)[2])", ["//h2"]),
        ("boolean(//a or //b)", ["//a", "//b"]),
        ("boolean(child:: a)", []),
        ("@rel = 'next'", ["@rel"]),
    ],
)
def test_the_paths_of_an_expression(xpath, paths):
    assert list(operands_of(Field(xpath=xpath))) == paths


def test_a_value_from_nothing_is_stored_and_counts_as_empty(make_source):
    source = make_source("""
        site: {seeds: "https://shop.example/", records: li}
        key: id
        fields:
          id: {attr: id}
          url: {value: "${url}"}
          tags: {xpath: count(//b), type: integer}
    """)
    page = Page("https://shop.example/", b"<li id=1><b>new</b><li id=2>", "text/html")
    batch = Converter(source).from_page(page)
    assert (batch.column("tags"), batch.blanks) == (["1", "0"], {"tags": [1]})
    assert '"tags":0' in batch.raw(1).replace(" ", "")

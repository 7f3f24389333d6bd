"""A site changes its markup, and its user corrects the file."""

import pytest

from recrawl.alerts import review
from recrawl.store.database import Database

OLD = '<b id="sku">{n}</b><i class="price">{price}</i>'
NEW = '<b id="sku">{n}</b><i class="cost">{price}</i>'
ALL_NEW = '<b id="code">{n}</b><i class="cost">{price}</i>'
OTHER = '<h2>Shipping</h2><u class="cost">0</u>'


@pytest.fixture
def alerts(run, database_url, sql):
    """Runs the source, and gives the alerts that are then open."""

    def alerts(source, mode=None):
        assert run(source, mode).status == "succeeded"
        with Database(database_url) as db:
            review(db, source)
        return [rule for (rule,) in sql("SELECT rule FROM crawl_alerts WHERE cleared_at IS NULL")]

    return alerts


@pytest.fixture
def design(site):
    """Gives a site of 40 products a template, which moves no lastmod."""

    def design(template):
        site.page = lambda n: f"<title>Product {n}</title>" + template.format(n=n, price=site.prices[n])

    for number in range(21, 41):
        site.put(number, number)
    return design


def reprice(site, numbers):
    for number in numbers:
        site.put(number, 100 + number)


@pytest.mark.parametrize(
    ("old", "new", "edits"),
    [
        pytest.param(OLD, NEW, {}, id="a field"),
        pytest.param(OLD + OTHER, NEW, {}, id="the new selector fits the old design"),
        pytest.param(OLD, NEW, {"decimal": "decimal, required: true"}, id="a required field"),
        pytest.param(OLD, ALL_NEW, {}, id="all fields"),
        pytest.param(OLD + OTHER, NEW + OTHER, {}, id="it fitted another element, which is still there"),
        pytest.param(OLD, OLD.replace("sku", "code"), {}, id="the key"),
        pytest.param(
            f"<p>{OLD}</p>", f"<p>{NEW}</p>", {"audit: 0": "audit: 0\n  records: p"}, id="a list's field"
        ),
        pytest.param(OLD, NEW, {"key: sku": "key: sku\nhttp: {cache: {ttl: 1h}}"}, id="behind a cache"),
    ],
)
def test_a_corrected_selector_ends_the_alert(
    site, design, make_source, alerts, active, pages, old, new, edits
):
    text = site.yaml()
    for before, after in edits.items():
        text = text.replace(before, after)
    design(old)
    assert alerts(source := make_source(text)) == []
    design(new)
    reprice(site, range(1, 13))
    assert alerts(source)
    reprice(site, [20])
    text = text.replace(".price", ".cost") if "cost" in new else text
    source = make_source(text.replace("#sku", "#code") if "code" in new else text)
    for mode in (None, None, "full"):
        assert (alerts(source, mode), active("sku, price")) == ([], site.truth())
    assert (alerts(source), pages()) == ([], [])


def test_a_selector_that_is_corrected_before_any_alert_leaves_lastmod_trusted(
    site, design, make_source, alerts, active
):
    design(OLD)
    alerts(make_source(site.yaml()))
    design(NEW)
    source = make_source(site.yaml().replace(".price", ".cost"))
    alerts(source)
    assert (alerts(source), active("sku, price")) == ([], site.truth())


@pytest.mark.parametrize(
    ("before", "after"), [("fields:", "fields:\n  title: {css: title}"), ("/product/", "/product/\\d")]
)
def test_another_edit_does_not_let_old_pages_vouch_for_a_vanished_field(
    site, design, make_source, alerts, active, before, after
):
    design(OLD)
    alerts(source := make_source(site.yaml()))
    good = active("sku, price")
    design(NEW)
    reprice(site, range(1, 13))
    assert "field_vanished" in alerts(source)
    assert "field_vanished" in alerts(make_source(site.yaml().replace(before, after)))
    assert active("sku, price") == good


def test_a_mistyped_selector_is_corrected_without_a_request(site, make_source, alerts, active, pages):
    alerts(make_source(site.yaml()))
    assert "field_vanished" in alerts(make_source(site.yaml().replace(".price", ".prize")))
    assert (alerts(make_source(site.yaml())), pages(), active("sku, price")) == ([], [], site.truth())


def test_an_edit_for_an_invalid_value_costs_no_request(site, make_source, alerts, active, pages):
    alerts(source := make_source(site.yaml()))
    site.put(1, "ask us")
    alerts(source)
    source = make_source(site.yaml().replace("decimal", "decimal, nulls: [ask us]"))
    assert (alerts(source), pages(), active("sku, price")) == ([], [], site.truth() | {1: None})


STOCK = '<p class="stock">In stock</p>'


@pytest.mark.parametrize(
    "field",
    [
        """{xpath: 'boolean(//p[@class="stock"])', type: boolean}""",
        """{xpath: 'not(//p[@class="stock"])', type: boolean}""",
        """{xpath: 'count(//p[@class="stock"])', type: integer}""",
        """{xpath: '//p[@class="stock"] = "In stock"', type: boolean}""",
        """{xpath: 'concat(//p[@class="stock"], "!")'}""",
        """{xpath: 'string(//p[@class="stock"])'}""",
    ],
)
def test_an_xpath_that_always_gives_a_value_is_watched(site, design, make_source, alerts, active, field):
    design(OLD + STOCK)
    alerts(source := make_source(site.yaml(fields=f"stock: {field}")))
    before = active("sku, stock")
    design(OLD + STOCK.replace('"stock"', '"supply"'))
    assert "field_vanished" in alerts(source, "full")
    assert active("sku, stock") == before
    source = make_source(site.yaml(fields="stock: " + field.replace('"stock"', '"supply"')))
    assert (alerts(source), active("sku, stock")) == ([], before)


def test_an_xpath_may_turn_false_while_its_element_is_there(site, design, make_source, alerts, active):
    design(OLD + STOCK)
    field = """stock: {xpath: 'contains(//p[@class="stock"], "In")', type: boolean}"""
    alerts(source := make_source(site.yaml(fields=field)))
    design(OLD + STOCK.replace("In stock", "Sold out"))
    reprice(site, range(1, 16))
    assert (alerts(source), sum(active("sku, stock").values())) == ([], 25)


@pytest.mark.parametrize("upgraded", [False, True])
def test_an_xpath_that_is_often_false_may_be_false_everywhere(
    site, make_source, alerts, active, sql, upgraded
):
    page = site.page
    site.page = lambda n: page(n).replace("<aside>", "<s>Sale</s>" * (site.prices[n] <= 12) + "<aside>")
    alerts(source := make_source(site.yaml(fields="sale: {xpath: boolean(//s), type: boolean}")))
    if upgraded:
        sql("""UPDATE crawl_sources SET fill = '{"sku": [20, 20], "price": [20, 20], "sale": [20, 20]}'""")
    reprice(site, range(1, 13))
    assert (alerts(source), set(active("sku, sale").values())) == ([], {False})

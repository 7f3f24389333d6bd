"""What filters, paths and `deleted_if` make of fractions, cells and the many ways to say no."""

import pytest
from lxml import etree

from recrawl.records.extract.paths import JsonPath, condition
from tests.support.server import Reply

PRICES = b'[{"id": 1, "p": 0.1}, {"id": 2, "p": 9.99}, {"id": 3, "p": 12.5}]'


@pytest.mark.parametrize(
    ("keys", "ids"),
    [
        ("records: '[?p >= `9.99`]'", [2, 3]),
        ("records: '[?p == `0.1`]'", [1]),
        ("records: '[?contains(`[0.1, 12.5]`, p)]'", [1, 3]),
        ("deleted_if: 'p < `0.1`'", [1, 2, 3]),
        ("deleted_if: 'p <= `9.99`'", [3]),
    ],
)
def test_a_fraction_equals_its_literal(server, api, run, active, keys, ids):
    server.route("/things", PRICES)
    run(api(keys))
    assert active() == ids


@pytest.mark.parametrize(
    ("test", "ids"),
    [
        ("v == `1`", [1, 2, 3]),
        ("v != `true`", [4, 5]),
        ("v == ''1''", [1, 2, 3]),
        ("v != `false`", [1, 2, 3, 5]),
    ],
)
def test_a_filter_compares_across_types(server, api, run, active, test, ids):
    server.route("/things", [{"id": id, "v": v} for id, v in enumerate([1, "1", True, False, "NO"], 1)])
    run(api(f"records: '[?{test}]'"))
    assert active() == ids


@pytest.mark.parametrize(
    ("path", "value"),
    [("to_string(p)", "0.19"), ("type(p)", "number"), ("to_number(long)", "12345678901234567.89")],
)
def test_functions_know_a_fraction_for_a_number(server, api, run, sql, path, value):
    server.route("/things", b'[{"id": 1, "p": 0.19, "long": "12345678901234567.89"}]')
    run(api(fields=f"id: {{}}, v: {{path: '{path}'}}"))
    assert sql("SELECT v FROM things") == [(value,)]


def test_a_cell_equals_the_number_that_it_spells(server, api, run, sql):
    server.route("/things", b"id,status\n1,1\n2,0\n")
    run(api("format: csv", fields="id: {}, paid: {path: 'status == `1`', type: boolean}"))
    assert sql("SELECT paid FROM things ORDER BY id") == [(True,), (False,)]


@pytest.mark.parametrize(
    ("keys", "body"),
    [
        ("format: csv", "id;gone\n1;FALSCH\n2;WAHR\n"),
        ("format: json", '[{"id": 1, "gone": {"Valid": false}}, {"id": 2, "gone": {"Valid": true}}]'),
        ("format: xml, records: //r", '<a><r id="1"><gone nil="true"/></r><r id="2"><gone/></r></a>'),
    ],
)
def test_a_no_marks_no_record(server, api, run, active, keys, body):
    server.route("/things", body.encode())
    run(api(f"{keys}, deleted_if: gone"))
    assert active() == [1]


def test_a_condition_that_marks_every_record_is_told_of(server, api, run, active, notes):
    body = b'<a><r id="1"><gone/></r><r id="2"><gone>today</gone></r></a>'
    fresh, same = Reply(body, headers={"ETag": '"1"'}), Reply("", 304)
    server.route("/things", lambda seen: same if seen.headers.get("If-None-Match") else fresh)
    keys = "format: xml, records: //r, deleted_if: "
    assert all("holds for all 2" in notes(run(api(keys + "gone")), "drift_found") for _ in range(2))
    assert (notes(run(api(keys + "gone/text()")), "drift_found"), active()) == ("", [1])


@pytest.mark.parametrize(
    ("body", "locale", "stored"),
    [
        ("id;n;p\n1;12,000;19,90", "", None),
        ("id;n;p\n1;12,000;19,90", ", locale: de", 12),
        ('id,n,p\n1,"12,000",19.90', "", 12000),
    ],
)
def test_a_whole_number_beside_decimal_commas(server, api, run, sql, body, locale, stored):
    server.route("/things", body.encode())
    report = run(api("format: csv", fields=f"id: {{}}, n: {{type: integer{locale}}}"))
    assert sql("SELECT max(n) FROM things") == [(stored,)]
    assert ("could be 12," in (report.error or "")) == (stored is None)


@pytest.mark.parametrize(
    ("second", "keys", "year"),
    [(2026010113, "", None), (2026010113, ", format: '%Y%m%d%H'", 2026), (2026990113, "", 2034)],
)
def test_a_column_of_days_with_their_hours_is_no_epoch(server, api, run, sql, second, keys, year):
    server.route("/things", [{"id": 1, "at": 2026010112}, {"id": 2, "at": second}])
    run(api(fields=f"id: {{}}, at: {{type: timestamp, timezone: UTC{keys}}}"))
    assert sql("SELECT max(extract(year FROM at)) FROM things") == [(year,)]


@pytest.mark.parametrize(("no", "yes"), [(0, 1), ("0", "1"), ("false", "true"), ("No", "Yes"), (False, True)])
@pytest.mark.parametrize(
    ("keys", "ids"),
    [
        ("deleted_if: '!active'", [3, 4]),
        ("deleted_if: 'active || hidden'", [1]),
        ("deleted_if: 'active && hidden'", [1, 2, 3]),
        ("records: '[?active]'", [3, 4]),
        ("records: '[?!(active || hidden)]'", [1]),
        ("records: '[?active && !hidden]'", [3]),
    ],
)
def test_each_operand_may_say_no_in_any_way(server, api, run, active, no, yes, keys, ids):
    pairs = [(no, no), (no, yes), (yes, no), (yes, yes)]
    server.route("/things", [{"id": id, "active": a, "hidden": b} for id, (a, b) in enumerate(pairs, 1)])
    run(api(keys))
    assert active() == ids


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("[?price].id", [1, 2]),
        ("[?country].id", [1]),
        ("[0].price || `7`", 0),
        ("[0].is_sale && `5` || `7`", 7),
        ("min([].text)", "9.50"),
        ("max_by(@, &text).id", 2),
        ("sort_by(@, &text)[].id", [1, 2]),
        ("[?text < `10`].id", [1]),
        ("[0].text < [1].text", True),
        ("[?state == 'gone'].id", [2]),
        ("[?contains(`[9.5, 4]`, text)].id", [1]),
        ("[?ends < '2026-01-01'].id", [2]),
    ],
)
def test_values_count_as_the_table_would_store_them(path, found):
    first = {"id": 1, "price": 0, "country": "NO", "is_sale": 0, "text": "9.50", "ends": ""}
    second = {"id": 2, "price": 3, "text": "12.00", "state": "gone  ", "ends": "2025-12-31"}
    assert JsonPath(path).find([first, second]) == found


@pytest.mark.parametrize(
    ("keys", "ids"),
    [
        ("deleted_if: 'not(on)'", [2]),
        ("deleted_if: 'on or @old'", [1]),
        ("deleted_if: '(on and @old) or state = ''gone'''", [2]),
        ("deleted_if: 'on = true()'", [1]),
        ("deleted_if: 'ends < ''2026-01-01'''", [2]),
        ("records: '/r/i[not(on)]'", [1]),
        ("records: '/r/i[on]'", [1, 2]),
        ("records: '/r/i[state != ''gone'' and not(@old)]'", [2]),
    ],
)
def test_xml_operands_count_by_what_they_say(server, api, run, active, keys, ids):
    server.route(
        "/things",
        "<r><i old='0'><id>1</id><on>false</on><state>\n gone\n</state><ends>2025-12-31</ends></i>"
        "<i old='0'><id>2</id><on>true</on><state>new</state><ends/></i></r>",
    )
    run(api(f"format: xml, {keys}"))
    assert active() == ids


@pytest.mark.parametrize("test", ["!is_last", "page < pages", "more || is_open"])
def test_paging_goes_on_by_the_same_rules(server, api, run, active, test):
    def page(seen):
        number = int(seen.query["page"])
        signs = {"is_last": int(number == 10), "page": str(number), "pages": "10"}
        return {"items": [{"id": number}], "more": 0, "is_open": int(number < 10)} | signs

    server.route("/things", page)
    paging = f"paginate: {{counter: {{}}, while: '{test}'}}"
    run(api("records: items, params: {page: '${page}'}, " + paging))
    assert active() == list(range(1, 11))


def test_an_empty_cell_is_null(server, api, run, sql):
    server.route("/things", "id,sent,listed\n1,today,yes\n2,,yes\n3,, \n")
    fields = "id: {type: integer}, is_sent: {path: 'sent != `null`', type: boolean}"
    run(api("format: csv, deleted_if: 'listed == `null`'", fields=fields))
    assert sql("SELECT id, is_sent FROM things ORDER BY id") == [(1, True), (2, False)]


@pytest.mark.parametrize(
    ("test", "price", "holds"),
    [
        ("p <= 0", "0.00 USD", True),
        ("p >= 1.5", "+1.5", True),
        ("p = 0", "0,00", True),
        ("p > 0", "n/a", False),
        ("p != 0", "A1", True),
        ("p > 100", "1,299.00", None),
    ],
)
def test_a_number_in_xml_is_read_or_refused(test, price, holds):
    verdict = condition(test, xml=True)(etree.fromstring(f"<i><p>{price}</p></i>"))
    assert "no plain number" in str(verdict) if holds is None else verdict is holds


def test_a_decimal_comma_equals_its_number():
    assert list(map(condition("p == `0`", xml=False), [{"p": "0,00"}, {"p": "0,01"}])) == [True, False]

"""Lists within records, in tables of their own."""

import pytest

import recrawl
from recrawl.engine.verify import verify
from recrawl.reports.why import explain
from recrawl.source import SourceError, load_table
from recrawl.store.database import Database
from recrawl.store.tables.children import ChildTable

CHILDREN = """
key: [id]
children:
  items:
    key: [sku]
    fields: {sku: {}, qty: {type: integer}}
    children: {parts: {}}
"""
TABLES = ("things", "things_items", "things_items_parts")


def order(number, day=1, **quantities):
    items = [{"sku": sku, "qty": qty, "parts": [f"{sku}1"]} for sku, qty in quantities.items()]
    return {"id": number, "at": f"2026-01-{day:02}T00:00:00Z", "note": "n", "items": items}


@pytest.fixture
def shop(server, make_source, run, sql, database_url):
    def shop(*orders, keys=CHILDREN, mode="full"):
        server.route("/orders", list(orders))
        api = f"api: {{url: '{server.url}/orders', params: {{since: '${{since}}'}}, cursor: {{field: at}}}}"
        return run(make_source(f"{api}\nhistory: true\ndeletes: {{misses: 1}}\n{keys}"), mode)

    def differences():
        with Database(database_url) as db:
            return {name: count for name in TABLES if (count := verify(db, load_table(name)).differing)}

    shop.differences = differences
    shop.items = lambda: sql("SELECT parent_id, sku, qty FROM things_items WHERE is_active ORDER BY 1, 2")
    shop.parts = lambda: sql(
        "SELECT parent_parent_id, parent_sku, position, value "
        "FROM things_items_parts WHERE is_active ORDER BY 1, 2"
    )
    return shop


def test_records_that_differ_only_in_their_items_clash(shop, notes):
    report = shop(order(1, a=1), order(1, b=2), order(2, a=1, b=2), order(2, b=2, a=1))
    assert "for 1 key" in notes(report, "key_clash")
    assert (report.records["clashed"], report.records["repeated"]) == (1, 1)
    assert "things" in shop.differences()
    assert notes(shop(order(1, b=2), order(2, a=1, b=2)), "key_clash") == ""


def test_they_clash_across_pages_too(server, make_source, run, notes):
    pages = {"1": [order(1, a=1)], "2": [order(1, b=2), order(2, a=1)]}
    server.route("/orders", lambda seen: pages.get(seen.query["page"], []))
    api = (
        f"{{url: '{server.url}/orders', params: {{page: '${{page}}'}}, paginate: {{counter: {{start: 1}}}}}}"
    )
    assert "for 1 key" in notes(run(make_source(f"api: {api}\n{CHILDREN}")), "key_clash")


@pytest.mark.parametrize(
    ("beside", "is_cut"),
    [
        ({"has_more": True}, True),
        ({"pageInfo": {"hasNextPage": True}}, True),
        ({"totalCount": 2}, True),
        ({"total": 2, "maxResults": 1}, True),
        ({"totalSize": 2, "done": False}, True),
        ({"nextRecordsUrl": "/query/01g-2000"}, True),
        ({"count": 2, "next": "https://example.com/lines?page=2"}, True),
        ({"paging": {"next": "https://example.com/lines?after=x"}}, True),
        ({"paging": {"next": {"after": "x"}}}, True),
        ({"_links": {"next": "/rest/lines?limit=1&start=1"}}, True),
        ({"_links": {"next": {"href": "/lines?page[number]=2"}}}, True),
        ({"meta": {"next_cursor": "x"}}, True),
        ({"nextToken": "x"}, True),
        ({"totalItems": 2}, True),
        ({"totalItems": 2, "subtotal": 59}, False),
        ({"numFound": 2}, True),
        ({"count": 2, "nodes": []}, True),
        ({"count": 2}, False),
        ({"pageInfo": {"hasPreviousPage": True}}, True),
        ({"summary": {"total_count": 2}}, True),
        ({"total": {"value": 2, "relation": "eq"}}, True),
        ({"total": {"value": 59, "currency": "EUR"}}, False),
        ({"nextToken": None, "_links": {"next": "/chapters/2"}, "meta": {"total": 59}}, False),
        ({"count": 1, "next": None}, False),
        ({"next": "/chapters/2"}, False),
        ({"total": 59}, False),
        ({"has_more": False, "total_count": 1}, False),
    ],
)
def test_a_list_that_says_it_has_more_flags_no_item(shop, notes, beside, is_cut):
    def wrapped(record, **keys):
        return record | {"items": {"data": record["items"], **keys}}

    keys = CHILDREN.replace("key: [sku]", "key: [sku]\n    records: items.data")
    shop(wrapped(order(1, a=1, b=2)), keys=keys)
    report = shop(wrapped(order(1, 2, a=5), **beside), keys=keys)
    assert shop.items() == [(1, "a", 5), (1, "b", 2)][: 1 + is_cut]
    assert ("has more items" in notes(report, "warning")) == is_cut
    assert report.rows["quarantined"] == is_cut
    assert ("things" in shop.differences()) == is_cut


@pytest.mark.parametrize(
    ("beside", "is_cut"),
    [
        ({"items@odata.nextLink": "https://example.com/items?$skip=1"}, True),
        ({"items@odata.count": 2}, True),
        ({"items@odata.count": 1, "notes@odata.count": 2, "has_more": True}, False),
    ],
)
def test_so_does_one_with_an_annotation(shop, beside, is_cut):
    shop(order(1, a=1, b=2))
    assert shop(order(1, 2, a=5) | beside).rows["quarantined"] == is_cut
    assert shop.items() == [(1, "a", 5), (1, "b", 2)][: 1 + is_cut]


@pytest.mark.parametrize(
    ("wrapper", "is_cut"),
    [('lines totalCount="2">', True), ("lines><hasMore>true</hasMore>", True), ('lines total="59">', False)],
)
def test_so_does_one_in_xml(server, make_source, run, wrapper, is_cut):
    server.route("/orders", f"<r><o><id>1</id><{wrapper}<line><sku>a</sku></line></lines></o></r>")
    api = f"api: {{url: {server.url}/orders, format: xml}}"
    source = make_source(f"{api}\nkey: id\nchildren: {{lines: {{records: lines/line}}}}")
    assert run(source).rows["quarantined"] == is_cut


def test_items_follow_their_parent(shop, server, sql, database_url):
    assert shop(order(1, a=1, b=2), order(2, a=3)).error is None
    assert shop.parts() == [(1, "a", 0, "a1"), (1, "b", 0, "b1"), (2, "a", 0, "a1")]
    server.route("/orders", [order(1, a=5), order(2, a=3)])
    assert shop.differences() == {"things": 1, "things_items": 2, "things_items_parts": 1}

    assert shop(order(1, a=5), mode="incremental").rows["updated"] == 1
    assert (shop.items(), len(shop.parts())) == ([(1, "a", 5), (2, "a", 3)], 2)
    shop(order(1, a=5))
    assert (shop.items(), len(shop.parts())) == ([(1, "a", 5)], 1)
    shop(order(1, a=5), order(2, a=3))
    assert shop.differences() == {}
    assert sql(
        "SELECT parent_id, sku, qty, crawl_change, crawl_ended "
        "FROM things_items_history ORDER BY 1, 2, valid_from"
    ) == [
        (1, "a", 1, "inserted", "updated"),
        (1, "a", 5, "updated", None),
        (1, "b", 2, "inserted", "deleted"),
        (2, "a", 3, "inserted", "deleted"),
        (2, "a", 3, "restored", None),
    ]
    assert list(recrawl.read("things_items", database_url=database_url).qty) == [5, 3]
    assert list(recrawl.changes("things_items", 3, database_url=database_url).change) == ["restored"]
    with Database(database_url) as db:
        assert "left its parent" in explain(db, load_table("things_items"), "1,b").summary


def test_an_older_version_of_a_parent_leaves_its_items_alone(shop):
    shop(order(1, day=2, a=2), order(1, b=1))
    shop(order(1, b=1))
    assert shop.items() == [(1, "a", 2)]


def test_an_invalid_item_is_quarantined_and_keeps_its_row(shop, sql, notes):
    shop(order(1, a=1, b=2, c=3))
    report = shop(order(1, day=2, a="many", b=4))
    assert (shop.items(), len(shop.parts())) == ([(1, "a", 1), (1, "b", 4)], 2)
    assert report.rows["quarantined"] == 1
    assert "children.items: qty" in notes(report, "warning")
    shop(order(1, day=3, a=7, b=4))
    assert sql("SELECT * FROM crawl_quarantine") == []


def test_a_parent_that_waits_for_the_commit_keeps_its_items(shop):
    others = [order(number, z=1) for number in range(2, 12)]
    shop(order(1, a=1, b=1), *others)
    shop(order(1, day=2, a=2) | {"note": None}, *others)
    assert shop.items()[:2] == [(1, "a", 2), (2, "z", 1)]
    assert shop.differences() == {}


def without(name, record):
    return record | {"items": [{k: v for k, v in item.items() if k != name} for item in record["items"]]}


@pytest.mark.parametrize("name", ["qty", "parts"])
@pytest.mark.parametrize(
    "keys", [CHILDREN, CHILDREN.replace("    fields: {sku: {}, qty: {type: integer}}\n", "")]
)
def test_what_vanishes_from_the_items_is_kept_until_that_is_approved(shop, notes, run, name, keys):
    empty = [order(number) for number in range(20, 60)]
    shop(*(order(number, a=1, b=2) for number in range(12)), *empty, keys=keys)
    before = shop.items(), shop.parts()
    for _ in range(2):
        report = shop(*(without(name, order(number, 2, a=1, b=2)) for number in range(12)), *empty, keys=keys)
        assert f"`items.{name}` had a value in 100%" in notes(report, "field_vanished")
        assert (shop.items(), shop.parts()) == before
    run(load_table("things"), approve_deletes=True)
    assert shop.differences() == {}


def test_items_may_lack_a_field_where_nothing_is_lost(shop, notes):
    old = [order(number, a=1) for number in range(12)]
    shop(*old)
    new = [order(number, 2, a=None) for number in range(20, 40)]
    for listed in (new, [order(0, 2, a=None), *(order(number, 2, a=1, b=None) for number in range(1, 12))]):
        report = shop(*listed, mode="incremental")
        assert (notes(report, "field_vanished"), report.rows["quarantined"]) == ("", 0)
    assert len(shop.items()) == 43


def test_a_field_that_one_late_item_brings_is_not_watched(shop, notes):
    keys = "key: [id]\nchildren: {items: {key: [sku]}}"
    shop(*(order(number, a=None) for number in range(20)), keys=keys)
    shop(*(order(number, 2, a=1) for number in range(5)), keys=keys, mode="incremental")
    report = shop(*(order(number, 3, a=None) for number in range(20)), keys=keys)
    assert (notes(report, "field_vanished"), report.rows["quarantined"]) == ("", 0)


def test_a_fault_between_a_parent_and_its_items_stores_neither(shop, sql, monkeypatch):
    shop(order(1, a=1, b=1))

    def cut_the_connection(child, *_, **__):
        child._session.db.connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    with monkeypatch.context() as patch:
        patch.setattr(ChildTable, "merge", cut_the_connection)
        assert shop(order(1, day=2, a=2), mode="incremental").status == "failed"
    assert sql("SELECT extract(day FROM at)::int FROM things") == [(1,)]
    assert shop.items() == [(1, "a", 1), (1, "b", 1)]
    shop(order(1, day=2, a=2), mode="incremental")
    assert shop.differences() == {}


def test_an_item_that_a_hook_no_longer_gives_is_flagged_by_that_run(shop, sql, tmp_path):
    (tmp_path / "sources" / "expanding.py").write_text(
        "def lines(order):\n"
        "    return [item | {'order_id': order['id'], 'at': order['at']} for item in order['items']]"
    )
    keys = "key: [order_id, sku]\nhook: expanding:lines"
    shop(order(1, a=1, b=1), order(2, a=1), order(3, a=1), keys=keys)
    assert shop(order(1, day=2, a=1), order(2, day=2), keys=keys, mode="incremental").rows["deleted"] == 2
    assert sql("SELECT order_id, sku FROM things WHERE is_active ORDER BY 1") == [(1, "a"), (3, "a")]


@pytest.mark.parametrize(
    ("children", "cause"),
    [
        ("{items: {key: [sku], fields: [qty]}}", "children.items.key: `sku` is not in `fields`"),
        ("{items: {fields: [parent_id]}}", "is a column of the child's key already"),
        ("{history: {}}", "another table is named"),
        ("{items: {records: 'a['}}", "children.items.records"),
    ],
)
def test_a_child_that_cannot_be_a_table_is_refused(make_source, children, cause):
    with pytest.raises(SourceError, match=cause):
        make_source(f"api: {{url: 'https://example.com/'}}\nkey: [id]\nchildren: {children}")


def test_a_child_that_is_taken_out_and_put_back_keeps_its_learned_columns(shop):
    keys = "key: [id]\nchildren: {items: {key: [sku]}}"
    shop(order(1, a=1), keys=keys)
    shop(order(1, day=2, a=2) | {"new": 1}, keys="key: [id]")
    assert shop(order(1, day=2, a=2) | {"new": 1}, keys=keys, mode=None).error is None
    assert shop.items() == [(1, "a", 2)]


def test_a_map_by_id_gives_a_row_for_each_entry(shop, sql):
    by_id = order(1) | {"items": {"17": {"qty": 1}, "sku-204": {"qty": 2}}, "stock": {"2025": 5}}
    shop(by_id, keys="key: id\nchildren: {items: {}, stock: {}}")
    assert sql("SELECT map_key, qty FROM things_items ORDER BY 1") == [("17", 1), ("sku-204", 2)]
    assert sql("SELECT map_key, value FROM things_stock") == [("2025", 5)]


@pytest.mark.parametrize(
    ("child", "columns", "rows"),
    [
        ("key: [map_key]", "map_key, qty", [("blue", 2), ("red", 1)]),
        ("fields: {red: {path: red.qty}}", "position, red", [(0, "1")]),
    ],
)
def test_an_object_of_objects_is_a_map_or_one_item_as_the_file_says(shop, sql, child, columns, rows):
    by_name = order(1) | {"items": {"red": {"qty": 1}, "blue": {"qty": 2}}}
    shop(by_name, keys=f"key: id\nchildren: {{items: {{{child}}}, open: {{records: items}}}}")
    assert sql(f"SELECT {columns} FROM things_items ORDER BY 1") == rows
    assert sql("SELECT count(*) FROM things_open") == [(0,)]
    [(reason,)] = sql("SELECT reason FROM crawl_quarantine")
    assert "such as `red`; for a row for each, set `key: [map_key]`" in reason

"""Sources whose files do not list every field."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest

import recrawl
from recrawl.engine.verify import verify
from recrawl.records.convert import Converter
from recrawl.records.shapes.widening import widened
from recrawl.reports.why import explain
from recrawl.store.database import Database


@pytest.fixture
def things(server, make_source, run, database_url):
    """`things(pages, keys)` serves the pages, runs, and checks the table against a fresh reading."""

    def source_with(keys):
        api = f"api: {{url: '{server.url}/0', records: rows, paginate: {{next: next}}}}"
        return make_source(f"{api}\nkey: [id]\nhistory: true\ndeletes: {{misses: 1}}\n{keys}", name="things")

    def serve(pages):
        for at, rows in enumerate(pages):
            following = f"/{at + 1}" if at + 1 < len(pages) else None
            server.route(f"/{at}", json.dumps({"rows": rows, "next": following}))

    def things(pages, keys=""):
        serve(pages)
        things.source = source_with(keys)
        report = run(things.source)
        assert (report.status, report.error) == ("succeeded", None)
        assert things.stale() == []
        return report

    def stale():
        with Database(database_url) as db:
            found = verify(db, things.source)
            return [key for kind in ("missing", "stale", "extra") for key in found.keys(kind)]

    things.serve, things.stale = serve, stale
    return things


def shape_of(make_source, *pages):
    converter = Converter(make_source("api: {url: 'https://example.com/'}\nkey: [id]"))
    batches = [converter.from_records(page, "https://example.com/") for page in pages]
    assert not any(batch.rejected for batch in batches)
    return {name: field.type for name, field in batches[-1].source.fields.items()}


def test_names_follow_the_stated_rule(make_source):
    record = {"id": 1, "userName": "a", "user_name": "b", "run_id": 2, "2fa": True, "x" * 80: "c", "?": "d"}
    assert shape_of(make_source, [record | {"address": {"city": "Oslo"}, "nothing": None}]) == {
        "id": "integer",
        "user_name": "text",
        "user_name_2": "text",
        "origin_run_id": "integer",
        "n_2fa": "boolean",
        "x" * 59: "text",
        "column": "text",
        "address_city": "text",
    }


@pytest.mark.parametrize("key", [str, "user_{}".format, lambda n: "".join(chr(97 + int(d)) for d in str(n))])
def test_an_object_with_ids_for_keys_does_not_become_a_column_for_each(make_source, key):
    shape = shape_of(make_source, *([{"id": n, "votes": {key(n): 1}}] for n in range(200)))
    assert shape["votes"] == "json"
    assert len(shape) <= 34


@pytest.mark.parametrize(
    ("old", "values", "new"),
    [
        ({"type": "integer"}, [1, None], {"type": "integer"}),
        ({"type": "integer"}, [Decimal("1.5")], {"type": "decimal"}),
        ({"type": "integer"}, [2**63], {"type": "decimal"}),
        ({"type": "integer"}, ["007"], {"type": "text"}),
        ({"type": "boolean"}, [2], {"type": "text"}),
        ({"type": "date"}, ["2026-01-01T10:00:00Z"], {"type": "text"}),
        ({"type": "timestamp"}, ["2026-01-01T10:00:00"], {"type": "text"}),
        ({"type": "timestamp"}, ["soon"], {"type": "text"}),
        ({"type": "integer", "many": True}, [["a"], []], {"type": "text", "many": True}),
        ({}, [["a"]], {"type": "json"}),
        ({}, [{"a": 1}], {"type": "json"}),
    ],
)
def test_a_type_widens_to_hold_new_values(old, values, new):
    assert widened("field", old, values, textual=False) == new


def test_a_new_field_adds_a_column_and_changes_no_other_row(things, sql, database_url):
    rows = [{"id": n, "name": f"n{n}", "size": n} for n in range(1, 21)]
    things([rows])
    rows[0] |= {"colour": "red", "size": 1.5}
    things.serve([rows])
    assert things.stale() == [["1"]]
    report = things([rows[10:], rows[:10]])
    assert (report.rows["updated"], report.rows["unchanged"]) == (1, 19)
    assert things([rows]).rows["unchanged"] == 20
    assert sql("SELECT colour, size FROM things_history WHERE id = 1 ORDER BY valid_from") == [
        (None, 1),
        ("red", Decimal("1.5")),
    ]
    assert recrawl.read("things", database_url=database_url).colour[0] == "red"
    with Database(database_url) as db:
        assert ("Field colour", "red") in explain(db, things.source, "1").facts


def test_pages_that_differ_within_a_run_lose_nothing(things, sql):
    first = [{"id": 1, "note": "a", "at": "2026-01-01T10:00:00Z", "address": {"city": "Oslo"}}]
    second = [{"id": "x2", "note": {"b": 1}, "at": "soon", "address": "unknown"}]
    things([first, second, [{"id": 3, "late": True}]])
    assert sql("SELECT id, note, at, address_city, address, late FROM things ORDER BY id") == [
        ("1", "a", "2026-01-01T10:00:00Z", "Oslo", None, None),
        ("3", None, None, None, None, True),
        ("x2", {"b": 1}, "soon", None, "unknown", None),
    ]


@pytest.mark.parametrize("other", ["soon", ["soon"], {"a": 1}])
@pytest.mark.parametrize("many", [False, True])
def test_times_that_become_text_are_spelled_as_the_source_has_them(things, server, run, other, many):
    times = [f"2026-01-01T10:00:00{end}" for end in ("Z", ".120000Z", ".120Z", ".000001Z", "+00:00")]
    rows = [{"id": n, "at": [at, at] if many else at} for n, at in enumerate(times)]
    things([rows])
    things.serve([rows, [{"id": 9, "at": other}]])
    assert [run(things.source).status for _ in range(2)] == ["succeeded"] * 2
    assert things.stale() == []


def test_a_key_gets_its_type_from_its_first_record_however_late_that_comes(things, sql):
    children = "children: {parts: {key: [number]}}"
    things([[]], children)
    things([[{"id": 1, "parts": []}]], children)
    things([[{"id": 1, "parts": [{"number": 7}]}]], children)
    assert sql("SELECT id, number FROM things JOIN things_parts ON parent_id = id") == [(1, 7)]


@pytest.mark.parametrize(("table", "column"), [("things", "name"), ("things_parts", "size")])
def test_a_column_that_the_last_run_added_is_filled_again_if_dropped(
    api, make_source, run, sql, table, column
):
    for record in api.records.values():
        record["parts"] = [{"size": 7}]
    source = make_source(api.yaml().partition("fields:")[0] + "children: {parts: {}}")
    run(source)
    sql(f"ALTER TABLE {table} DROP {column}")
    run(source)
    assert sql(f"SELECT count({column}) FROM {table}") == [(25,)]


def test_a_renamed_field_keeps_its_column_and_one_that_leaves_fields_too(things, sql):
    things([[{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]])
    report = things([[{"id": 1, "name": "a"}]], "new_fields: add\nfields: {title: {path: name}}")
    assert report.rows["updated"] == 0
    assert sql("SELECT id, title FROM things ORDER BY id") == [(1, "a"), (2, "b")]
    things([[{"id": 1, "title": "c"}, {"id": 2, "title": "b"}]])
    assert sql("SELECT id, title FROM things ORDER BY id") == [(1, "c"), (2, "b")]


def test_a_file_that_lists_its_fields_is_told_once_of_a_new_one(things, notes):
    keys, record = "fields: {id: {type: integer}}", {"id": 1, "always": 1}
    assert notes(things([[record]], keys), "warning") == ""
    told = notes(things([[record | {"colour": "red"}]], keys), "warning")
    assert "colour" in told
    assert "always" not in told
    assert notes(things([[record | {"colour": "red"}]], keys), "warning") == ""
    assert notes(things([[record | {"size": 1}]], f"{keys}\nnew_fields: ignore"), "warning") == ""


def test_a_time_without_a_zone_gets_one_only_from_its_name_or_the_cursor(server, make_source, run, sql):
    noon = "2026-01-01T12:00:00"
    server.route("/things", [{"id": 1, "paidAt": noon, "sent_gmt": noon, "updatedAt": noon}])
    cursor = "params: {since: '${since}'}, cursor: {field: updatedAt, timezone: Europe/Berlin}"
    assert run(make_source(f"api: {{url: '{server.url}/things', {cursor}}}\nkey: id")).error is None
    assert sql("SELECT paid_at, sent_gmt, updated_at FROM things") == [
        (noon, datetime(2026, 1, 1, 12, tzinfo=UTC), datetime(2026, 1, 1, 11, tzinfo=UTC))
    ]


@pytest.mark.parametrize("first", [["7"], ["3.1"]])
def test_a_key_that_comes_as_text_keeps_its_spelling(server, make_source, run, sql, first):
    source = make_source(f"api: {{url: '{server.url}/codes', format: csv}}\nkey: [section]", name="things")
    for sections in (first, [*first, "38.9"], codes := [*first, "38.9", "038.9", "3.10"]):
        server.route("/codes", "section,title\n" + "".join(f"{each},a\n" for each in sections))
        assert run(source).status == "succeeded"
    assert sorted(each for (each,) in sql("SELECT section FROM things WHERE is_active")) == sorted(codes)


@pytest.mark.parametrize("key", [1, "a"])
@pytest.mark.parametrize("is_remembered", [True, False])
def test_a_renamed_source_goes_on_with_the_learned_columns(server, make_source, run, sql, key, is_remembered):
    def source(name):
        return make_source(f"api: {{url: '{server.url}/things'}}\nkey: id\ntable: stock", name)

    server.route("/things", [{"id": key, "unitPrice": 1}])
    run(old := source("old"))
    old.path.unlink()
    server.route("/things", [{"id": key, "unitPrice": 2}])
    assert "delete its row from crawl_sources" in run(source("new")).error
    sql("DELETE FROM crawl_sources" + "; DELETE FROM crawl_shapes" * (not is_remembered))
    error = run(source("new")).error
    assert error is None if is_remembered else "what they were read from: unit_price" in error
    assert sql("SELECT unit_price FROM stock") == [(1 + is_remembered,)]


def test_the_keys_namesake_gets_a_column_of_its_own(server, make_source, run, sql):
    server.route("/feed", '<feed xmlns:g="urn:g"><entry><id>1</id><g:id>A</g:id></entry></feed>')
    run(make_source(f"api: {{url: {server.url}/feed, format: xml}}\nkey: id"))
    assert sql("SELECT id::text, g_id FROM things") == [("1", "A")]

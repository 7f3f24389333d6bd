"""Deleted records that come to pass for live ones."""

import pytest

from recrawl.alerts import review
from recrawl.engine.engine import Engine
from recrawl.engine.request import RunRequest
from recrawl.store.database import Database
from tests.support.server import Reply
from tests.support.sources import FakeApi


def as_xml(rows):
    items = ("".join(f"<{key}>{value}</{key}>" for key, value in row.items()) for row in rows)
    return Reply(f"<all>{''.join(f'<row>{item}</row>' for item in items)}</all>")


def as_csv(rows):
    names = list(dict.fromkeys(key for row in rows for key in row))
    lines = [names, *([str(row.get(name, "")) for name in names] for row in rows)]
    return Reply("".join(",".join(line) + "\n" for line in lines))


FORMATS = {
    "json": (list, "deleted_if: %s"),
    "xml": (as_xml, "format: xml, records: //row, deleted_if: %s"),
    "csv": (as_csv, "format: csv, deleted_if: '%s || spam'"),
}


@pytest.fixture
def rows():
    return [{"id": number, "spam": ""} for number in range(8)]


@pytest.fixture
def source(api, server, rows):
    def make(kind="json", marker="gone"):
        write, keys = FORMATS[kind]
        server.route("/things", lambda seen: write(rows))
        return api(keys % marker, more="new_fields: ignore")

    return make


@pytest.mark.parametrize("kind", FORMATS)
def test_a_rare_marker_that_is_renamed_is_told_of_until_it_is_corrected(
    source, rows, run, notes, active, kind
):
    run(source(kind))
    rows[0]["gone"] = "true"
    run(source(kind))
    assert active() == list(range(1, 8))
    rows[0]["removed"] = rows[0].pop("gone")
    for _ in range(3):
        assert "new keys: removed." in notes(run(source(kind)), "drift_found")
    assert (notes(run(source(kind, "removed")), "drift_found"), active()) == ("", list(range(1, 8)))


def test_the_alert_outlasts_incremental_runs_until_it_is_approved(
    server, make_source, run, sql, database_url
):
    api = FakeApi(server, 5)
    api.put(1, gone=True)
    source = make_source(api.yaml("deleted_if: gone"))
    run(source)
    api.records[1]["removed"] = api.records[1].pop("gone")
    api.put(2, removed=True)
    steps = [("incremental", False, 0), ("full", False, 1), ("incremental", False, 1), ("full", True, 0)]
    for mode, approves, alerts in (*steps, ("full", False, 0)):
        with Engine(source, database_url) as engine, Database(database_url) as db:
            engine.run(RunRequest.parse(source, mode, approve_deletes=approves))
            review(db, source)
        assert (
            len(sql("SELECT FROM crawl_alerts WHERE cleared_at IS NULL AND rule = 'drift_found'")) == alerts
        )


@pytest.mark.parametrize("story", ["returns, and later a new key", "is purged", "another stays deleted"])
def test_what_an_honest_api_may_do(source, rows, run, notes, story):
    rows[0]["gone"] = True
    if story == "another stays deleted":
        rows[1]["gone"], rows[2]["x"] = True, 1
    run(source())
    del rows[0]["gone"]
    if story == "is purged":
        del rows[0]
    elif story.startswith("returns"):
        assert not notes(run(source()), "drift_found")
    rows[0]["restored_at"] = "today"
    assert not notes(run(source()), "drift_found")


def test_the_keys_beside_a_nested_marker_are_not_new_fields(api, server, run, notes):
    record = {"id": 1, "meta": {"gone": False}}
    server.route("/things", lambda seen: [record])
    source = api("deleted_if: meta.gone", more="new_fields: warn")
    run(source)
    record["meta"]["size"] = 1
    assert not notes(run(source), "warning")


@pytest.mark.parametrize(("deleted", "alerts"), [(4, False), (5, True)])
def test_a_value_that_is_respelled(source, rows, run, notes, deleted, alerts):
    condition = "\"state == 'gone'\""
    for row in rows:
        row["state"] = "gone" if row["id"] < deleted else "live"
    run(source(marker=condition))
    for row in rows:
        row["state"] = row["state"].upper()
    assert ("holds for no record" in notes(run(source(marker=condition)), "drift_found")) == alerts


def test_a_correction_that_tests_nothing_ends_no_alert(source, rows, run, notes):
    rows[0]["gone"] = True
    run(source())
    rows[0]["removed"] = rows[0].pop("gone")
    assert "new keys: removed" in notes(run(source(marker="erased")), "drift_found")


@pytest.mark.parametrize(
    ("stub", "fields", "live"),
    [
        ({"deleted": True}, "id: {}, a: {}, b: {}", [1]),
        ({"_deleted": True}, None, [1]),
        ({"deleted": True}, "id: {}, a: {}, b: {}, deleted: {may_vanish: true}", [1, 2]),
        ({"deleted": True, "a": 1, "b": 1}, "id: {}, a: {}, b: {}", [1, 2]),
        ({"deleted": False}, "id: {}, a: {}, b: {}", [1, 2]),
    ],
)
def test_a_stub_that_says_deleted_needs_no_condition(server, make_source, run, sql, stub, fields, live):
    listed = [{"id": number, "a": 1, "b": 1} for number in (1, 2)]
    server.route("/things", lambda seen: listed)
    source = make_source(
        f"api: {{url: '{server.url}/things'}}\nkey: id\n" + f"fields: {{{fields}}}" * bool(fields)
    )
    run(source)
    listed[1] = {"id": 2, **stub}
    run(source)
    assert [int(id) for (id,) in sql("SELECT id FROM things WHERE is_active ORDER BY 1")] == live


def test_nor_does_a_header_that_says_so(server, api, run, active):
    server.route(
        "/things", b"<l><r><h><id>1</id></h><a>x</a></r><r><h status='deleted'><id>2</id></h></r></l>"
    )
    run(api("format: xml, records: //r", fields="id: {path: h/id, type: integer}, a: {}"))
    assert active() == [1]


def test_a_deleted_document_in_a_couchdb_feed_is_a_stub(server, make_source, run, sql):
    def change(number, **document):
        return {"id": number, "seq": number, "changes": [{"rev": "1"}], "doc": {"_id": number, **document}}

    listed = [change(1, name="a"), change(2, name="b")]
    server.route("/things", lambda seen: listed)
    source = make_source(f"api: {{url: '{server.url}/things'}}\nkey: id")
    run(source)
    listed[1] = change(2, _deleted=True) | {"deleted": True}
    run(source)
    assert sql("SELECT id, doc_name, is_active FROM things ORDER BY 1") == [(1, "a", True), (2, "b", False)]


@pytest.mark.parametrize(
    ("keys", "write"),
    [
        ("deleted_if: \"%s != 'open'\"", list),
        ("deleted_if: '!%s'", list),
        ("records: \"[?%s == 'open']\"", list),
        ("format: xml, records: //row, deleted_if: \"not(%s = 'open')\"", as_xml),
        ("format: xml, records: \"//row[%s = 'open']\"", as_xml),
    ],
)
class TestAKeyWithoutWhichRecordsAreLeftOut:
    @pytest.fixture
    def rows(self, server, write):
        rows = [{"id": number, "status": "open" if number < 3 else "0"} for number in range(20)]
        server.route("/things", lambda seen: write(rows))
        return rows

    def test_is_missed_in_new_records_until_it_is_back(self, api, rows, run, notes, active, keys):
        run(source := api(keys % "status"))
        rows += [{"id": number, "state": "open"} for number in range(20, 45)]
        assert all("tests `status`" in notes(run(source), "field_vanished") for _ in range(3))
        del rows[22:]
        assert "tests `status`" in notes(run(source), "field_vanished")
        rows[20:] = [{"id": 20, "status": "open"}]
        assert (notes(run(source), "field_vanished"), active()) == ("", [0, 1, 2, 20])

    def test_is_missed_in_all_until_the_file_is_mended(self, api, rows, run, notes, active, keys):
        run(source := api(keys % "status"))
        for row in rows:
            row["state"] = row.pop("status")
        assert all("tests `status`" in notes(run(source), "field_vanished") for _ in range(2))
        assert active() == [0, 1, 2]
        assert (notes(run(api(keys % "state")), "field_vanished"), active()) == ("", [0, 1, 2])


def test_a_flag_that_is_left_out_where_it_is_false_still_deletes(api, server, run, notes, active):
    rows = [{"id": number, "on": True} for number in range(12)]
    server.route("/things", lambda seen: rows)
    run(source := api("deleted_if: '!on'"))
    rows[:3] = [{"id": number} for number in range(3)]
    assert (notes(run(source), "field_vanished"), active()) == ("", list(range(3, 12)))


def test_a_learned_column_does_not_explain_a_lost_one(server, make_source, run, notes):
    server.route("/things", "id,cancelled\n1,\n2,yes\n")
    source = make_source(f"api: {{url: {server.url}/things, format: csv, deleted_if: voided}}\nkey: id")
    assert all("no column voided" in notes(run(source), "drift_found") for _ in range(2))

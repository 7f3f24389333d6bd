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

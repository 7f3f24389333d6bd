"""A pass takes a record out of the quarantine only where its absence would count against a row."""

from datetime import UTC, datetime

import pytest

from tests.support.sources import iso

LONG = "a name that is too long to store"


def relaxed(yaml):
    return yaml.replace("max_length: 20", "max_length: 50")


@pytest.mark.parametrize(("misses", "kept"), [("never", 10), (2, 0)])
def test_an_invalid_record_that_scrolls_off(api, make_source, run, sql, active, misses, kept):
    yaml = api.yaml(rest=f"deletes: {{misses: {misses}}}")
    run(source := make_source(yaml))
    for number in range(30, 40):
        api.put(number, name=LONG)
    run(source)
    for number in range(30, 40):
        del api.records[number]
    run(source, "full")
    assert sql("SELECT count(*) FROM crawl_quarantine") == [(kept,)]
    run(make_source(relaxed(yaml)), "replay")
    assert list(active("id, name").values()).count(LONG) == kept


def test_an_approval_writes_held_records_that_have_scrolled_off(api, make_source, run, notes, active):
    run(source := make_source(api.yaml(rest="deletes: {misses: never}")))
    for number in range(30, 60):
        api.put(number, name=None)
    assert notes(run(source), "field_vanished")
    for number in range(30, 60):
        del api.records[number]
    assert notes(run(source, "full"), "field_vanished")
    run(source, approve_deletes=True)
    assert len(active("id, name")) == 55


@pytest.fixture
def backfilled(api, make_source, run):
    """Records 1 to 9 are from before the start."""
    yaml = api.yaml(cursor=f"{{field: updated_at, start: '{api.records[10]['updated_at']}'}}")

    def backfill():
        run(source := make_source(yaml))
        return yaml, source, run(source, "backfill", since=iso(datetime(2020, 1, 1, tzinfo=UTC)))

    return backfill


def test_a_pass_leaves_invalid_records_from_before_the_start(api, backfilled, make_source, run, sql, active):
    for number in (2, 3, 20):
        api.records[number]["name"] = LONG
    yaml, source, _ = backfilled()
    del api.records[20]
    run(source, "full")
    assert sql("SELECT key FROM crawl_quarantine ORDER BY 1") == [(["2"],), (["3"],)]
    run(make_source(relaxed(yaml)), "replay")
    assert active("id, name") == api.truth()


def test_a_pass_leaves_a_clash_from_before_the_start(api, backfilled, run, notes):
    api.records[3] |= {"id": 2, "updated_at": api.records[2]["updated_at"]}
    _, source, report = backfilled()
    assert notes(report, "key_clash")
    assert notes(run(source, "full"), "key_clash")


@pytest.mark.parametrize(("names", "stored"), [((LONG, "new"), "new"), (("new", LONG), LONG)])
def test_a_replay_keeps_the_order_of_one_answer(server, make_source, run, active, names, stored):
    server.route("/changes", {"items": [{"id": 1, "name": name} for name in names], "next": "a"})
    yaml = (
        f"api: {{url: {server.url}/changes, params: {{at: '${{sync}}'}}, records: items, sync: next}}\n"
        "key: id\nfields: {id: {type: integer}, name: {max_length: 20}}"
    )
    assert run(make_source(yaml)).records["read"] == 2
    run(make_source(relaxed(yaml)), "replay")
    assert active("id, name") == {1: stored}

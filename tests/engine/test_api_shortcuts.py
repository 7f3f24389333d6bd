"""What a cursor, a skipped detail or a validator spares is checked, and a range means what it says."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from recrawl.engine.request import RunRequest
from recrawl.errors import UsageError
from recrawl.reports.why import explain
from recrawl.store import sources
from recrawl.store.database import Database
from tests.support.commands import invoke
from tests.support.server import Reply
from tests.support.sources import FakeApi, iso

AT_ONCE = "deletes: {misses: 1}"


@pytest.fixture
def detailed(server, make_source):
    """Three records whose details are in `.details`."""
    api = FakeApi(server, 3)
    api.details = {number: {"colour": "red"} for number in api.records}
    server.fallback = lambda seen: api.details.get(int(seen.path[3:])) or Reply("", 404)
    api.text = api.yaml(f"detail: {{url: '{server.url}/d/${{record.id}}'}}", fields="colour:")
    return api


def test_a_full_pass_fetches_every_detail(detailed, make_source, run, active, notes):
    source = make_source(detailed.text)
    run(source)
    detailed.details[1]["colour"] = "blue"
    assert run(source).requests == 1
    assert "only in their `detail`" in notes(run(source, "full"), "warning")
    assert active("id, colour")[1] == "blue"


def test_without_a_cursor_details_are_fetched_once_in_each_full_pass(detailed, server, make_source, run, sql):
    source = make_source(
        f"api: {{url: {server.url}/items, records: items, detail: '{server.url}/d/${{record.id}}'}}\n"
        "key: id\nfields: [id, colour]"
    )
    assert [run(source, mode).requests for mode in (None, None, "full")] == [4, 1, 4]
    sql("UPDATE crawl_apis SET details_at = details_at - interval '8 days'")
    assert [run(source).requests for _ in range(2)] == [4, 1]


@pytest.mark.parametrize(("asks", "keys"), [("since", "cursor: {}"), ("sync", "sync: token")])
def test_a_change_that_is_listed_without_a_version_gets_its_detail(
    detailed, server, make_source, run, active, asks, keys
):
    source = make_source(
        f"api: {{url: '{server.url}/ids?from=${{{asks}}}', records: ids, {keys}, "
        f"detail: '{server.url}/d/${{record.id}}'}}\nkey: id\nfields: [id, colour]"
    )
    server.route("/ids", {"ids": [{"id": 1}, {"id": 2}], "token": "a"})
    run(source)
    detailed.details[1]["colour"] = "blue"
    server.route("/ids", {"ids": [{"id": 1}], "token": "b"})
    assert (run(source).requests, active("id, colour")) == (2, {"1": "blue", "2": "red"})


def test_a_detail_that_lags_stays_due_behind_the_watermark(detailed, make_source, run, active, notes):
    source = make_source(detailed.text)
    detailed.details[1]["updated_at"] = detailed.records[1]["updated_at"]
    run(source)
    for number in (1, 4, 2):
        detailed.put(number)
    assert [run(source).rows["unconfirmed"] for _ in range(2)] == [1, 1]
    detailed.details[1] = {"colour": "blue", "updated_at": detailed.records[1]["updated_at"]}
    detailed.details[4] = {"colour": "late"}
    assert run(source).rows["unconfirmed"] == 0
    assert (run(source).requests, active("id, colour")) == (1, {1: "blue", 2: "red", 3: "red", 4: "late"})


@pytest.fixture
def why(database_url):
    with closing(Database(database_url)) as db:
        yield lambda source, key: explain(db, source, key).summary


def test_why_tells_of_details_that_are_due_or_gone(detailed, make_source, run, why):
    source = make_source(detailed.text)
    detailed.details[1]["updated_at"] = detailed.records[1]["updated_at"]
    run(source)
    del detailed.details[2]
    for number in (1, 4, 2):
        detailed.put(number)
    run(source)
    assert "Its `detail` is older than its listed record, so later runs ask" in why(source, "1")
    assert "flagged as deleted just now: its `detail` answered 404" in why(source, "2")
    assert "Its `detail` was not there, so later runs ask" in why(source, "4")


def test_why_tells_of_a_row_that_the_recount_has_missed(api, make_source, run, why):
    source = make_source(api.yaml("total: total"))
    run(source)
    del api.records[2]
    run(source)
    assert "missing from a complete pass or a recount" in why(source, "2")


@pytest.mark.parametrize(("cause", "alerts"), [("asked", 0), ("due", 0), ("ignored", 1)])
def test_a_file_that_is_read_whole_on_purpose_is_no_alert(
    server, make_source, database_url, monkeypatch, capsys, sql, cause, alerts
):
    records, tag = [{"id": n} for n in range(20)], ['"1"']

    def answer(seen):
        status = 304 if seen.headers.get("If-None-Match") == tag[0] else 200
        return Reply(records if status == 200 else b"", status, {"ETag": tag[0]})

    server.route("/file", answer)
    make_source(f"api: {{url: {server.url}/file}}\nkey: id\nfields: {{id: {{type: integer}}}}")
    monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)
    for _ in range(4):
        invoke(capsys, "run", "things")
    if cause == "due":
        sql("UPDATE crawl_cursors SET read_at = read_at - interval '8 days'")
    if cause == "ignored":
        tag[0] = '"2"'
    mode = "full" if cause == "asked" else "incremental"
    report = invoke(capsys, "run", "things", "--mode", mode, "--json").json()
    assert (report["outcomes"]["same_hash"], len(report["alerts"])) == (20, alerts)


def test_a_pass_that_was_asked_for_takes_no_304(server, make_source, run, active):
    ids = [1]
    stuck = {"ETag": '"stuck"'}
    server.route(
        "/file",
        lambda seen: (
            Reply(b"", 304)
            if "If-None-Match" in seen.headers
            else Reply([{"id": n} for n in ids], 200, stuck)
        ),
    )
    source = make_source(f"api: {{url: {server.url}/file}}\nkey: id\nfields: {{id: {{type: integer}}}}")
    run(source)
    ids.append(2)
    assert [run(source, mode).rows["inserted"] for mode in (None, "full")] == [0, 1]


def test_a_window_does_not_close_before_a_slow_clock_has_passed_it(server, make_source, run, active):
    api, now = FakeApi(server), datetime.now(UTC)
    start = iso(now - timedelta(days=2, minutes=1))
    source = make_source(api.yaml(cursor=f"{{field: updated_at, start: '{start}', window: 1d}}"))
    api.put(1, updated_at=iso(now - timedelta(hours=5)))
    run(source)
    api.put(2, updated_at=iso(now - timedelta(minutes=30)))
    run(source)
    assert active("id, name") == api.truth()


def test_backfilled_rows_outlive_an_edit_and_a_reset(api, make_source, run, active, database_url):
    text = api.yaml(cursor="{field: updated_at, start: '2026-01-01T06:00:00Z'}", rest=AT_ONCE)
    run(make_source(text))
    run(make_source(text), "backfill", "2025-01-01")
    del api.records[20]
    report = run(make_source(text.replace("params: {", "params: {lang: en, ")))
    assert (report.rows["deleted"], active("id, name")) == (1, api.truth())
    with Database(database_url) as db:
        sources.forget(db, make_source(text), with_versions=True)
    assert (run(make_source(text)).rows["deleted"], active("id, name")) == (0, api.truth())


def test_a_backfill_writes_its_range_alone(api, make_source, run, active, notes):
    source = make_source(api.yaml().replace(', until: "${until}"', ""))
    report = run(source, "backfill", "2026-01-01T02:00:00Z", "2026-01-01T05:00:00Z")
    assert sorted(active("id, name")) == [2, 3, 4, 5]
    assert "20 records outside the range" in notes(report, "info")


def test_a_range_that_cannot_be_read_is_refused(api, make_source):
    with pytest.raises(UsageError, match="in the future"):
        RunRequest.parse(make_source(api.yaml()), "backfill", "2999-01-01")
    endless = make_source(api.yaml(cursor="{}").replace(', until: "${until}"', ""))
    with pytest.raises(UsageError, match="cannot end a range"):
        RunRequest.parse(endless, "backfill", None, "2026-01-01")


def test_misses_never_flags_only_tombstones(api, make_source, run):
    source = make_source(api.yaml("deleted_if: deleted", "deletes: {misses: never}"))
    run(source)
    api.records.clear()
    api.put(1, deleted=True)
    rows = [run(source, "full").rows for _ in range(3)]
    assert [(each["deleted"], each["unconfirmed"]) for each in rows] == [(1, 0), (0, 0), (0, 0)]


def test_rows_that_a_keyless_record_shields_are_unconfirmed(api, make_source, run, notes):
    source = make_source(api.yaml())
    run(source)
    api.records[2]["id"] = "two"
    reports = [run(source, mode) for mode in ("full", "full", None)]
    assert [bool(notes(report, "rows_unconfirmed")) for report in reports] == [False, True, True]
    assert [report.rows["unconfirmed"] for report in reports] == [1, 1, 1]

"""What a restore, a pause and the two ends of the range could keep from a table without a word."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from recrawl.engine.maintenance import pending_changes
from recrawl.engine.verify import verify
from recrawl.store.database import Database
from tests.support.server import Reply
from tests.support.sources import FakeApi, iso

UNTIL = ', until: "${until}"'


@pytest.fixture
def api(server):
    return FakeApi(server, 25)


@pytest.fixture
def told(sql):
    return lambda report, kind: [
        message
        for (message,) in sql(
            "SELECT message FROM crawl_notes WHERE kind = %s AND run_id = %s", kind, report.run_id
        )
    ]


@pytest.mark.parametrize("total", ["", "\n  total: total"])
def test_an_older_tombstone_is_drift(api, make_source, run, active, told, total):
    source = make_source(api.yaml("deleted_if: deleted" + total))
    api.put(5, deleted=True)
    backup = dict(api.records)
    run(source)
    api.put(5, deleted=False)
    run(source)
    assert told(run(source, "full"), "drift_found") == []
    api.records = backup
    for _ in range(3):
        run(source)
        assert "1 record in an older version" in told(run(source, "full"), "drift_found")[0]
    assert 5 in active("id, name")


def test_a_row_that_passes_do_not_settle_is_an_alert_whatever_the_cause(api, make_source, run, told, sql):
    source = make_source(api.yaml())
    run(source)
    del api.records[5]
    for _ in range(3):
        report = run(source, "full")
        sql("UPDATE crawl_deletes SET misses = 0")
    for each in (report, run(source)):
        assert "1 active row is unconfirmed" in told(each, "rows_unconfirmed")[0]


def test_a_row_that_waits_for_its_grace_is_no_alert(api, make_source, run, told, sql):
    source = make_source(api.yaml(rest="deletes: {grace: 1d, misses: 1}"))
    run(source)
    del api.records[5]
    reports = [run(source, "full") for _ in range(3)]
    sql("UPDATE things SET last_seen_at = now() - interval '1 day'")
    reports += [run(source, "backfill", "2026-01-02"), run(source)]
    assert [told(each, "rows_unconfirmed") for each in reports] == [[]] * 5


PAGERS = {
    "next": "paginate: {next: next, max_pages: 4}",
    "offset": "paginate: {counter: {step: records}, max_pages: 4}",
    "stride": "paginate: {counter: {start: 0, step: 10}, max_pages: 4}",
    "token": "paginate: {token: {AFTER}, max_pages: 4}",
}


def paged(api, pager, total=False, until=False, cursor=True):
    text = api.yaml(PAGERS[pager] + "\n  total: total" * total, "deletes: {misses: 1, max_fraction: 1}")
    if pager == "token":
        listing = api._list

        def answer(seen):
            page = listing(seen)
            return page | {"after": page["next"] and int(page["next"].rpartition("=")[2])}

        api.server.route("/items", answer)
    text = text.replace("{AFTER}", "after")
    if pager != "next":
        text = text.replace("params: {", 'params: {offset: "${page}", ')
    if not until:
        text = text.replace(UNTIL, "")
    return text if cursor else re.sub(r'  cursor: .*\n|since: "\$\{since\}"', "", text)


def to_the_end(run, source, *mode):
    assert any(run(source, *mode).status == "succeeded" for _ in range(8))


@pytest.mark.parametrize("moved", [1, 25])
@pytest.mark.parametrize(
    ("pager", "keys", "mode"),
    [
        ("next", {}, None),
        ("next", {"until": True}, None),
        ("offset", {"total": True}, None),
        ("offset", {"total": True, "cursor": False}, None),
        ("stride", {}, "backfill"),
        ("token", {}, None),
    ],
)
def test_pages_that_shift_during_a_pause_lose_no_record(
    server, make_source, run, active, pager, keys, mode, moved
):
    api = FakeApi(server, 70)
    source = make_source(paged(api, pager, **keys))
    assert run(source, mode).status == "incomplete"
    for number in range(1, moved + 1):
        del api.records[number]
        api.put(100 + number)
    to_the_end(run, source, mode)
    assert api.truth().items() <= active("id, name").items()


def test_a_shift_during_a_pause_for_quota_flags_no_live_row(server, make_source, run, active):
    api = FakeApi(server, 35)
    source = make_source(
        paged(api, "next").replace("\nkey:", "\n  rules: [{status: 403, then: pause}]\nkey:")
    )
    run(source)
    api.intercept = lambda seen: seen.query.get("offset") == "20" and Reply("quota", 403)
    assert run(source, "full").status == "incomplete"
    api.intercept = lambda seen: None
    api.put(5, name="edited")
    assert (run(source).status, active("id, name")) == ("succeeded", api.truth())


@pytest.mark.parametrize("added", [0, 25])
def test_a_pause_costs_one_request_where_nothing_moved_towards_the_start(server, make_source, run, added):
    api = FakeApi(server, 50)
    api.newest_first = True
    source = make_source(paged(api, "next"))
    run(source)
    for number in range(added):
        api.put(100 + number)
    assert run(source).status == "succeeded"
    assert [int(seen.query["offset"]) for seen in server.log] == list(range(30, 50 + added, 10))


def ahead(**span):
    return iso(datetime.now(UTC) + timedelta(**span))


@pytest.mark.parametrize("hours", [0.5, 48, 600_000])
@pytest.mark.parametrize(
    ("total", "start"), [("total: total", ""), ("", ""), ("total: total", ", start: 2020-01-01")]
)
def test_a_record_that_is_dated_ahead_keeps_its_row(api, make_source, run, active, told, total, start, hours):
    source = make_source(api.yaml(total, cursor=f"{{field: updated_at{start}}}"))
    run(source)
    api.put(5, name="later", updated_at=ahead(hours=hours))
    del api.records[6]
    for mode in (None, None, None, "full", "full", None, None, None, "full"):
        report = run(source, mode)
        assert 5 in active("id, name")
        assert mode or told(report, "warning") == []
    assert active("id, name") == api.truth()
    assert bool(told(report, "drift_found")) is (bool(total) and not start and hours > 14)


@pytest.mark.parametrize("total", ["total: total", ""])
def test_an_api_may_refuse_an_end_in_the_future(api, make_source, run, active, total):
    api.intercept = lambda seen: seen.query.get("until", "") > ahead(days=3) and Reply("too late", 400)
    source = make_source(api.yaml(total))
    run(source)
    del api.records[6]
    for _ in range(2):
        assert run(source, None if total else "full").status == "succeeded"
    assert active("id, name") == api.truth()


def test_a_row_is_not_flagged_while_the_listing_without_a_range_has_it(api, make_source, run, active, told):
    source = make_source(api.yaml("total: total"))
    run(source)
    for number in (5, 25):
        api.put(number, updated_at="1999-01-01T00:00:00Z")
    for mode in ("full", None, None, "full", "full"):
        report = run(source, mode)
        assert len(active("id, name")) == 25
    assert told(report, "drift_found")


@pytest.mark.parametrize("start", ["", ", start: 2020-01-01", ", start: earliest"])
def test_verify_finds_a_record_that_is_dated_ahead(api, make_source, run, database_url, start):
    source = make_source(api.yaml(cursor=f"{{field: updated_at{start}}}"))
    run(source)
    api.put(26, updated_at=ahead(days=1))
    with Database(database_url) as db:
        assert list(verify(db, source).keys("missing")) == [["26"]]


@pytest.mark.parametrize(("start", "says"), [("2020-01-01", True), ("earliest", False)])
def test_verify_says_that_a_start_may_hide_undated_records(api, make_source, run, database_url, start, says):
    source = make_source(api.yaml(cursor=f"{{field: updated_at, start: {start}}}"))
    run(source)
    with Database(database_url) as db:
        assert ("undated" in verify(db, source).summary()) is says


def test_an_edit_names_the_backfill_for_rows_from_before_the_start(
    api, make_source, run, active, told, database_url
):
    cursor = "{field: updated_at, start: 2026-01-01T10:30:00Z}"
    source = make_source(api.yaml(cursor=cursor))
    run(source)
    run(source, "backfill", "2025-01-01")
    edited = make_source(api.yaml(cursor=cursor, fields="again: {path: name}"))
    with Database(database_url) as db:
        assert "but for any rows from before `cursor.start`" in pending_changes(db, edited)[-1]
    report = run(edited)
    assert "but for any rows from before `cursor.start`" in told(report, "info")[0]
    (warning,) = told(report, "warning")
    assert warning.startswith("10 rows are from before")
    run(edited, "backfill", *re.search(r"--since (\S+) --until (\S+)`", warning).groups())
    assert active("id, again") == api.truth()
    assert told(run(edited, "full"), "warning") == []

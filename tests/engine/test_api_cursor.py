"""The watermark: how far it moves, and what is never lost behind it."""

from datetime import UTC, datetime, timedelta

import pytest

from recrawl.engine.request import RunRequest
from recrawl.errors import UsageError
from tests.support.server import Reply
from tests.support.sources import START, FakeApi, iso


@pytest.fixture
def watermark(sql):
    return lambda: next(iter(sql("SELECT watermark FROM crawl_checkpoints")), [None])[0]


def fail_from(offset):
    return lambda seen: int(seen.query.get("offset", 0)) >= offset and Reply("oops", 500)


def test_a_run_reads_from_the_watermark_less_the_overlap(api, make_source, run, active, watermark, server):
    source = make_source(api.yaml())
    first = run(source)
    assert (first.mode, first.rows["inserted"], watermark()) == ("full", 25, api.now)
    since = api.now - timedelta(minutes=10)
    api.put(3, name="renamed")
    api.put(26)
    report = run(source)
    assert [seen.query["since"] for seen in server.log] == [iso(since)]
    assert [report.outcomes[name] for name in ("not_due", "same_hash", "fetched")] == [23, 1, 2]
    assert (report.mode, active("id, name"), watermark()) == ("incremental", api.truth(), api.now)


def test_an_unchanged_record_moves_only_last_seen_at(api, make_source, run, sql):
    source = make_source(api.yaml())
    run(source)
    before = sql("SELECT to_jsonb(t) - 'last_seen_at', last_seen_at FROM things t ORDER BY id")
    run(source, "full")
    after = sql("SELECT to_jsonb(t) - 'last_seen_at', last_seen_at FROM things t ORDER BY id")
    assert all(old[0] == new[0] and old[1] < new[1] for old, new in zip(before, after, strict=True))


def test_a_late_commit_is_caught_by_the_overlap_or_the_full_pass(api, make_source, run, active):
    source = make_source(api.yaml())
    run(source)
    newest = api.now
    api.put(26, updated_at=iso(newest - timedelta(minutes=5)))
    api.put(27, updated_at=iso(newest - timedelta(hours=5)))
    run(source)
    assert api.truth().keys() - active("id, name").keys() == {27}
    assert run(source, scheduled_at=datetime.now(UTC)).mode == "incremental"
    assert run(make_source(api.yaml(rest="full_pass: 1ms"))).mode == "full"
    assert active("id, name") == api.truth()


def test_the_same_version_with_other_content_is_an_update(api, make_source, run, active):
    source = make_source(api.yaml())
    run(source)
    api.records[25]["name"] = "silently edited"
    assert (run(source).rows["updated"], active("id, name")) == (1, api.truth())


def test_future_and_null_cursors_are_stored_and_ignored(api, server, make_source, run, active, watermark):
    records = [
        {"id": 1, "name": "a", "updated_at": "2026-01-01T12:00:00+09:00"},
        {"id": 2, "name": "b", "updated_at": "2026-01-01T04:00:00.5Z"},
        {"id": 3, "name": "c", "updated_at": "2099-01-01T00:00:00Z"},
        {"id": 4, "name": "d", "updated_at": None},
    ]
    api.intercept = lambda seen: {"items": records}
    source = make_source(api.yaml())
    assert run(source).rows["inserted"] == 4
    assert watermark() == START + timedelta(hours=4, milliseconds=500)
    records[2].update(name="corrected", updated_at="2026-01-02T00:00:00Z")
    run(source)
    assert active("id, name")[3] == "corrected"


def test_the_newest_version_wins_in_a_batch_and_across_runs(api, make_source, run, active, notes):
    old, new = dict(api.records[1]), {**api.records[1], "name": "new", "updated_at": iso(api.now)}
    pages = {None: {"items": [new, old], "next": "/items?offset=1"}, "1": {"items": [old]}}
    api.intercept = lambda seen: pages[seen.query.get("offset")]
    source = make_source(api.yaml(rest="deletes: {misses: 1}"))
    assert (notes(run(source), "drift_found"), active("id, name")) == ("", {1: "new"})

    api.intercept = lambda seen: {"items": [old]}
    report = run(source, "full")
    assert active("id, name") == {1: "new"}
    assert "older version" in notes(report, "drift_found")


def test_a_flagged_record_that_returns_in_an_older_version_is_loud(api, make_source, run, active, notes):
    old, other = dict(api.records[1]), dict(api.records[2])
    listed = [other, {**old, "updated_at": iso(api.now)}]
    api.intercept = lambda seen: {"items": listed}
    source = make_source(api.yaml(rest="deletes: {misses: 1}"))
    run(source)
    listed.pop()
    assert (notes(run(source, "full"), "drift_found"), list(active("id, name"))) == ("", [2])
    listed.append(old)
    assert "1 record in an older version" in notes(run(source, "full"), "drift_found")


def test_a_break_in_a_newest_first_listing_leaves_the_watermark(api, make_source, run, active, watermark):
    api.newest_first = True
    source = make_source(api.yaml())
    api.intercept = fail_from(10)
    report = run(source)
    assert (report.status, report.rows["inserted"], watermark()) == ("incomplete", 10, None)
    api.intercept = lambda seen: None
    api.put(25, name="edited meanwhile")
    assert (run(source).status, active("id, name"), watermark()) == ("succeeded", api.truth(), api.now)


def test_an_unexpected_answer_fails_with_its_start(api, make_source, run, watermark):
    source = make_source(api.yaml())
    run(source)
    before = watermark()
    api.put(26)
    api.intercept = lambda seen: Reply("<html>Please log in</html>")
    report = run(source)
    assert (report.status, "Please log in" in report.error, watermark()) == ("failed", True, before)


def test_max_pages_goes_on_in_the_next_run_as_one_pass(api, make_source, run, active, watermark, server, sql):
    api.newest_first = True
    source = make_source(api.yaml("paginate: {next: next, max_pages: 1}", "deletes: {misses: 1}"))
    newest, untils = api.now, set()
    for status, asked in (("incomplete", 1), ("incomplete", 2), ("succeeded", 2)):
        report = run(source)
        assert (watermark() is None) == (status == "incomplete")
        assert (report.mode, report.status, report.rows["deleted"]) == ("full", status, 0)
        assert len(server.log) == asked
        untils.add(server.log[0].query["until"])
    assert (len(untils), watermark(), active("id, name")) == (1, newest, api.truth())
    assert sql("SELECT * FROM crawl_slices") == []


WINDOWED = "{field: updated_at, start: 2026-01-01, window: 100d}"


def test_the_watermark_stops_before_a_failed_window(api, make_source, run, active, watermark, server):
    api.put(26, updated_at="2026-05-01T00:00:00Z")
    api.put(27, updated_at="2026-09-01T00:00:00Z")
    api.intercept = lambda seen: seen.query["since"].startswith("2026-04") and Reply("oops", 500)
    source = make_source(api.yaml(cursor=WINDOWED))
    assert run(source).status == "incomplete"
    assert (f"{watermark():%F}", 27 in active("id, name")) == ("2026-04-10", True)
    api.intercept = lambda seen: None
    assert (run(source).status, active("id, name")) == ("succeeded", api.truth())
    assert min(seen.query["since"] for seen in server.log).startswith("2026-04-10")


def test_a_backfill_leaves_the_watermark_and_flags_nothing(api, make_source, run, active, sql, server):
    source = make_source(api.yaml(rest="deletes: {misses: 1}"))
    run(source)
    checkpoint = sql("SELECT * FROM crawl_checkpoints")
    api.records[2]["name"] = "silently edited"
    del api.records[3]
    api.put(26)
    report = run(source, "backfill", "2026-01-01", "2026-01-01T05:00:00Z")
    assert server.log[0].query == {"since": "2026-01-01T00:00:00Z", "until": "2026-01-01T05:00:00Z"}
    assert (report.rows["updated"], report.rows["inserted"], len(active("id, name"))) == (1, 0, 25)
    run(source, "backfill")
    assert (sql("SELECT * FROM crawl_checkpoints"), len(active("id, name"))) == (checkpoint, 26)


def test_a_backfill_resumes_and_is_the_first_pass_if_unbounded(api, make_source, run, server, watermark):
    source = make_source(api.yaml())
    api.intercept = fail_from(20)
    assert run(source, "backfill").status == "incomplete"
    api.intercept = lambda seen: None
    assert (run(source, "backfill").status, len(server.log), watermark()) == ("succeeded", 2, api.now)
    assert run(source).mode == "incremental"


def test_an_id_cursor(server, make_source, run, sql):
    ids = [5, 2**63 - 2]
    server.route("/e", lambda seen: [{"id": n} for n in ids if n > int(seen.query["after"])])
    source = make_source(
        f"api: {{url: '{server.url}/e?after=${{since}}', cursor: {{field: id, type: id}}}}\n"
        "key: id\nfields: {id: {type: integer}}"
    )
    run(source)
    ids.append(2**63 - 1)
    assert (run(source).outcomes["fetched"], server.log[0].query) == (1, {"after": str(2**63 - 2)})
    assert sql("SELECT last_successful_id, watermark FROM crawl_checkpoints") == [(2**63 - 1, None)]


def test_each_value_has_its_own_watermark(server, make_source, run, active, sql):
    shops, broken = [{"name": "a"}], set()
    server.route("/shops", lambda seen: shops)

    def orders(seen):
        order = {"id": seen.query["shop"], "at": "2026-01-01T00:00:00Z"}
        return Reply("", 500) if seen.query["shop"] in broken else [order]

    server.route("/orders", orders)
    parent = make_source(f"api: {{url: {server.url}/shops}}\nkey: name\nfields: [name]", "shops")
    child = make_source(
        f"api:\n  url: {server.url}/orders\n  params: {{shop: '${{item}}', since: '${{since}}'}}\n"
        "  each: {source: shops, field: name}\n  cursor: {field: at}\nkey: id\nfields: [id]"
    )
    assert "run it first" in run(child).error
    run(parent)
    run(child)
    shops += [{"name": "b"}, {"name": "c"}]
    broken.add("b")
    run(parent)
    for _ in range(2):
        report = run(child)
        assert (report.status, report.error[:2], sorted(active("id, true"))) == (
            "incomplete",
            "b:",
            ["a", "c"],
        )
    starts = {seen.query["shop"]: seen.query["since"][:4] for seen in server.log}
    assert starts == {"a": "2025", "b": "2000", "c": "2025"}
    broken.clear()
    assert (run(child).status, len(active("id, true"))) == ("succeeded", 3)


def test_a_detail_is_fetched_for_new_and_changed_records_only(api, server, make_source, run, active):
    gone = set()
    server.fallback = lambda seen: Reply("", 404) if seen.path in gone else {"colour": seen.path}
    source = make_source(api.yaml(f"detail: {{url: '{server.url}/d/${{record.id}}'}}", fields="colour:"))
    run(source)
    assert active("id, colour")[7] == "/d/7"
    api.put(1, name="edited")
    api.put(2, name="removed meanwhile")
    gone.add("/d/2")
    report = run(source)
    assert [seen.path for seen in server.log if seen.path != "/items"] == ["/d/1", "/d/2"]
    assert [report.rows[name] for name in ("updated", "unchanged", "deleted")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["everything"], "incremental, full, backfill, replay"),
        (["full", "2026-01-01"], "mode backfill"),
        (["backfill", "01/02/2026"], "2026-01-31"),
        (["backfill", "2026-02-01", "2026-01-01"], "is after"),
        (["full", None, None, "yes"], "true or false"),
    ],
)
def test_a_bad_parameter_is_refused_with_the_valid_ones(api, make_source, arguments, says):
    with pytest.raises(UsageError, match=says):
        RunRequest.parse(make_source(api.yaml()), *arguments)


def test_a_failing_detail_holds_up_no_other_record_and_is_not_lost(
    api, server, make_source, run, active, watermark
):
    server.fallback = lambda seen: {"colour": "red"}
    server.route("/d/3", Reply("private", 403))
    source = make_source(api.yaml(f"detail: {{url: '{server.url}/d/${{record.id}}'}}", fields="colour:"))
    report = run(source)
    assert (report.status, report.rows["inserted"], watermark()) == ("incomplete", 24, None)
    assert "/d/3" in report.error
    server.route("/d/3", {"colour": "blue"})
    assert (run(source).requests, active("id, colour")[3]) == (4, "blue")


def test_a_cursor_that_is_missing_or_stands_still_is_reported(api, make_source, run, notes):
    source = make_source(api.yaml())
    run(source)
    for record in api.records.values():
        record["name"] = "edited"
    assert "25 records changed while" in notes(run(source, "full"), "drift_found")
    assert "`updatedAt`" in notes(run(make_source(api.yaml(cursor="{field: updatedAt}"))), "warning")


def test_a_large_pass_of_mostly_identical_rows_still_finds_each_kind_of_change(
    server, make_source, run, active, sql
):
    api = FakeApi(server, 600, page_size=1000)
    source = make_source(api.yaml(rest="deletes: {misses: 1}"))
    run(source)
    api.put(1, name="edited")
    api.put(2)
    api.put(601)
    api.records[3]["name"] = "edited silently"
    del api.records[4]
    sql("UPDATE things SET is_active = false WHERE id = 5")
    rows = run(source, "full").rows
    assert [rows[name] for name in ("inserted", "updated", "unchanged", "deleted", "restored")] == [
        1,
        3,
        595,
        1,
        1,
    ]
    assert active("id, name") == api.truth()

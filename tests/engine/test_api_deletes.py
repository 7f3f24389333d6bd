"""What counts as evidence that an API's record is gone."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.server import Reply
from tests.support.sources import FakeApi, iso

AT_ONCE = "deletes: {misses: 1}"


def test_absence_takes_two_passes_in_a_row(api, make_source, run, active, sql):
    source = make_source(api.yaml())
    run(source)
    record = api.records.pop(1)
    assert [run(source, mode).rows["deleted"] for mode in (None, "full", None)] == [0, 0, 0]
    api.records[1] = record
    run(source, "full")
    del api.records[1]
    assert [run(source, "full").rows["deleted"] for _ in range(3)] == [0, 1, 0]
    assert sql("SELECT id, deleted_at IS NOT NULL FROM things WHERE NOT is_active") == [(1, True)]

    api.records[1] = record
    assert (run(source, "full").rows["restored"], active("id, name")) == (1, api.truth())


def test_a_window_that_is_run_again_counts_no_second_miss(api, make_source, run):
    source = make_source(api.yaml())
    run(source)
    del api.records[1]
    assert [run(source, "full", window=window).rows["deleted"] for window in "aaab"] == [0, 0, 0, 1]


def test_grace_waits_for_last_seen_at_to_age(api, make_source, run, sql):
    source = make_source(api.yaml(rest="deletes: {misses: 1, grace: 30d}"))
    run(source)
    del api.records[1]
    assert run(source, "full").rows["deleted"] == 0
    sql("UPDATE things SET last_seen_at = now() - interval '31 days'")
    assert run(source, "full").rows["deleted"] == 1


def test_a_row_that_shifts_out_of_sight_is_not_flagged(api, make_source, run, active):
    source = make_source(api.yaml())
    run(source)
    api.intercept = lambda seen: seen.query.get("offset") == "10" and api.records.pop(1, None) and None
    for _ in range(3):
        run(source, "full")
        assert 11 in active("id, name")
    assert active("id, name") == api.truth()


def test_an_incomplete_pass_flags_nothing(api, make_source, run):
    # With ${until}, the range would be split until each part fits its first page.
    source = make_source(api.yaml("total: total", AT_ONCE).replace(', until: "${until}"', ""))
    run(source)
    api.intercept = lambda seen: "offset" in seen.query and Reply({"items": [], "total": 25})
    report = run(source, "full")
    assert (report.status, report.rows["deleted"], report.rows["held"]) == ("incomplete", 0, 0)


def test_an_empty_listing_flags_nothing_however_small_the_table(server, make_source, run, active, notes):
    api = FakeApi(server, 3)
    source = make_source(api.yaml(rest=AT_ONCE))
    run(source)
    api.intercept = lambda seen: {"items": []}
    for _ in range(3):
        report = run(source, "full")
        assert (report.rows["held"], active("id, name")) == (3, api.truth())
    assert "came back empty" in notes(report, "deletes_held")
    assert run(source, "full", approve_deletes=True).rows["deleted"] == 3


def test_a_mass_delete_is_held_behind_the_watermark_until_approved(api, make_source, run, active):
    source = make_source(api.yaml(rest=AT_ONCE))
    run(source)
    for number in range(1, 13):
        del api.records[number]
    assert [run(source, mode).rows["held"] for mode in ("full", None)] == [12, 12]
    api.put(1)
    report = run(source, approve_deletes=True)
    assert (report.rows["deleted"], report.rows["held"], active("id, name")) == (11, 0, api.truth())


def test_a_rejected_record_counts_as_seen_and_an_unreadable_key_vetoes(api, make_source, run, notes, sql):
    source = make_source(api.yaml(rest=AT_ONCE))
    run(source)
    api.put(1, name="x" * 21)
    api.records[2]["id"] = "two"
    del api.records[3]
    report = run(source, "full")
    assert (report.rows["deleted"], report.rows["quarantined"]) == (0, 2)
    assert "no readable key" in notes(report, "deletes_held")
    api.records[2]["id"] = 2
    run(source, "full")
    assert sql("SELECT id FROM things WHERE NOT is_active") == [(3,)]
    assert sql("SELECT record ->> 'id' FROM crawl_quarantine") == [("1",)]


def test_a_tombstone_flags_at_once_and_an_older_version_does_not_undo_it(api, make_source, run, active):
    source = make_source(api.yaml("deleted_if: deleted"))
    run(source)
    alive = dict(api.records[25])
    api.put(25, deleted=True, name="x" * 21)
    api.put(99, deleted=True)
    report = run(source)
    assert (report.outcomes["gone"], report.rows["deleted"], report.rows["quarantined"]) == (2, 1, 0)
    api.intercept = lambda seen: {"items": [alive]}
    run(source)
    assert 25 not in active("id, name")
    api.intercept = lambda seen: {"items": [alive | {"updated_at": iso(api.now)}]}
    assert run(source).rows["restored"] == 1


class Files:
    def __init__(self, server, **files):
        self.files = files
        server.fallback = self.answer

    def answer(self, seen):
        body = "id\n" + "".join(f"{number}\n" for number in self.files[seen.path[1:]])
        etag = f'"{hash(body):x}"'
        return (
            Reply(b"", 304)
            if seen.headers.get("If-None-Match") == etag
            else Reply(body.encode(), headers={"ETag": etag})
        )


def test_an_unchanged_file_costs_one_304_and_still_counts_as_a_pass(server, make_source, run, active, sql):
    files = Files(server, a=[1, 2, 3])
    source = make_source(f"api: {{url: {server.url}/a, format: csv}}\nkey: id\nfields: [id]")
    run(source)
    files.files["a"].pop()
    assert run(source).rows["deleted"] == 0
    report = run(source)
    assert [seen.status for seen in server.log] == [304]
    assert (report.outcomes["not_modified"], sorted(active("id, true"))) == (2, ["1", "2"])

    sql("UPDATE crawl_cursors SET read_at = read_at - interval '8 days'")
    run(source)
    assert [seen.status for seen in server.log] == [200]


def test_a_row_that_is_also_in_an_unchanged_file_stays(server, make_source, run, active):
    files = Files(server, a=[1, 2], b=[2, 3, 4])
    source = make_source(
        f"api: {{url: '{server.url}/${{item}}', format: csv, each: [a, b]}}\n"
        "workers: 1\nkey: id\nfields: [id]"
    )
    run(source)
    files.files["b"] = [3]
    for _ in range(4):
        run(source)
    assert sorted(active("id, true")) == ["1", "2", "3"]


def test_a_record_that_is_edited_during_the_pass_is_not_flagged(api, make_source, run, active, sql):
    source = make_source(api.yaml(rest=AT_ONCE))
    run(source)
    watermark = sql("SELECT watermark FROM crawl_checkpoints")
    del api.records[1]
    api.put(25, name="busy", updated_at=iso(datetime.now(UTC) + timedelta(minutes=1)))
    report = run(source, "full")
    assert (report.rows["deleted"], report.rows["unchanged"], active("id, name")) == (1, 23, api.truth())
    assert sql("SELECT watermark FROM crawl_checkpoints") == watermark


def test_held_rows_stay_held_when_some_of_their_fellows_return(api, make_source, run):
    source = make_source(api.yaml(rest=AT_ONCE))
    run(source)
    for number in range(1, 13):
        del api.records[number]
    run(source, "full")
    for number in range(1, 5):
        api.put(number)
    report = run(source)
    assert (report.rows["deleted"], report.rows["held"]) == (0, 8)


@pytest.mark.parametrize(("returning", "deleted", "held"), [(11, 1, 0), (1, 0, 11)])
def test_held_rows_are_judged_again_by_the_run_that_catches_up_on_a_pass(
    api, make_source, run, returning, deleted, held
):
    source = make_source(api.yaml(rest=f"{AT_ONCE}\nhttp: {{retries: 0}}"))
    run(source)
    hidden = [api.records.pop(number) for number in range(1, 13)]
    assert run(source, "full").rows["held"] == 12
    api.records |= {record["id"]: record for record in hidden[:returning]}
    # Only the pass's last look, at what has changed since it began, gets no answer.
    api.intercept = lambda seen: Reply("", 503) if seen.query["since"] > iso(api.now) else None
    assert run(source, "full").rows["deleted"] == 0
    api.intercept = lambda seen: None
    report = run(source)
    assert (report.rows["deleted"], report.rows["held"]) == (deleted, held)

    api.put(2)  # That run was the pass's last word: a later return frees no other row.
    assert run(source).rows["deleted"] == 0


def test_rows_from_before_the_cursors_start_are_not_absent(api, make_source, run, active):
    source = make_source(api.yaml(cursor="{field: updated_at, start: '2026-01-01T06:00:00Z'}", rest=AT_ONCE))
    run(source)
    run(source, "backfill", "2025-01-01")
    assert (run(source, "full").rows["deleted"], active("id, name")) == (0, api.truth())


@pytest.mark.parametrize(("unasked", "deleted"), [(range(2, 26), 1), ([2], 0)], ids=["ignored", "pinned"])
def test_an_api_that_ignores_the_start_shows_older_deletes(api, make_source, run, unasked, deleted):
    source = make_source(api.yaml(cursor="{field: updated_at, start: 2026-02-01}", rest=AT_ONCE))
    api.intercept = lambda seen: {"items": list(api.records.values())}
    run(source)
    api.intercept = lambda seen: {"items": [api.records[number] for number in unasked]}
    assert run(source, "full").rows["deleted"] == deleted


def test_an_approval_spares_held_rows_whose_records_are_back(server, make_source, run, active):
    api = FakeApi(server, 40)
    source = make_source(api.yaml(api="recount: false", rest="deletes: {misses: 1}"))
    run(source)
    away = {number: api.records.pop(number) for number in range(1, 31)}
    assert run(source, "full").rows["held"] == 30
    api.records |= {number: away[number] for number in range(1, 16)}
    assert run(source, approve_deletes=True).rows["deleted"] == 15
    assert active("id, name") == api.truth()
    assert run(source, approve_deletes=True).mode == "incremental"

"""The reader and the engine together, where a fault could hide between them."""

import gzip
import random
from datetime import UTC, datetime, timedelta

import pytest

from recrawl.alerts import review
from recrawl.errors import RecrawlError
from recrawl.store.database import Database
from tests.support.reading import numbered
from tests.support.server import Reply
from tests.support.services import ago, zulu

OFFSET = "records: items, params: {at: '${page}'}, paginate: {counter: {step: records}%s}"
DATED = "id: {type: integer}, at: {type: timestamp}"


def test_windows_lose_nothing_to_a_filter_that_excludes_both_ends(api, server, run, active):
    start = ago(days=25).replace(hour=0, minute=0, second=0)
    rows = [{"id": day, "at": zulu(start + timedelta(day))} for day in range(1, 24)]

    def answer(seen):
        since, until = (datetime.fromisoformat(seen.query[end]).replace(tzinfo=UTC) for end in "ab")
        if until - since > timedelta(10):
            return Reply("at most ten days", 400)
        return [row for row in rows if since < datetime.fromisoformat(row["at"]) < until]

    server.route("/things", answer)
    cursor = f"field: at, start: {start:%Y-%m-%d}, window: 10d, format: '%Y-%m-%d'"
    source = api(f"params: {{a: '${{since}}', b: '${{until}}'}}, cursor: {{{cursor}}}", fields=DATED)
    assert run(source).status == "succeeded"
    assert active() == list(range(1, 24))


def test_a_late_record_with_the_watermarks_time_and_no_overlap(api, server, run, active):
    rows = [{"id": 0, "at": zulu(ago(hours=1))}]
    server.route("/things", lambda seen: [row for row in rows if row["at"] > seen.query["since"]])
    source = api("params: {since: '${since}'}, cursor: {field: at, overlap: 0}", fields=DATED)
    run(source)
    rows.append(rows[0] | {"id": 1})
    run(source)
    assert active() == [0, 1]


@pytest.mark.parametrize("total", ["", ", total: total"])
def test_a_record_shifted_out_of_sight_is_not_flagged(api, server, run, active, total):
    rows, doomed = numbered(6), []

    def answer(seen):
        page = {"items": rows[int(seen.query["at"]) :][:2], "total": len(rows)}
        if doomed:
            rows.remove(doomed.pop())
        return page

    server.route("/things", answer)
    source = api(OFFSET % "" + total)
    run(source)
    doomed.append(rows[0])
    for _ in range(3):
        assert run(source).status == "succeeded"
        assert set(active()) >= {1, 2, 3, 4, 5}
    assert active() == [1, 2, 3, 4, 5]


def test_a_pass_of_several_runs_flags_nothing_that_it_saw(api, server, run, active):
    server.route("/things", lambda seen: {"items": numbered(7)[int(seen.query["at"]) :][:2]})
    source = api(OFFSET % ", max_pages: 2", more="deletes: {misses: 1}")
    statuses = [run(source).status for _ in range(6)]
    assert statuses == ["incomplete", "incomplete", "succeeded"] * 2
    assert active() == list(range(7))


def test_a_short_listing_flags_nothing_and_is_read_from_its_start_next_time(api, server, run, active):
    served = numbered(6)
    server.route("/things", lambda seen: {"items": served[int(seen.query["at"]) :][:2], "total": 6})
    source = api(OFFSET % "" + ", total: total", more="deletes: {misses: 1}")
    run(source)
    del served[4:]
    assert run(source).status == "incomplete"
    assert active() == list(range(6))
    served[:] = numbered(10, 11) + numbered(1, 6)
    assert run(source).status == "succeeded"
    assert active() == [1, 2, 3, 4, 5, 10]


def test_a_cut_off_file_flags_nothing_and_leaves_no_validator(api, server, run, active):
    whole = gzip.compress("\n".join(["id", *map(str, range(8))]).encode())
    served = {"body": whole, "tag": '"1"'}

    def answer(seen):
        unchanged = seen.headers.get("If-None-Match") == served["tag"]
        return Reply(served["body"], 304 if unchanged else 200, {"ETag": served["tag"]})

    server.route("/things", answer)
    source = api("format: csv", more="deletes: {misses: 1}")
    run(source)
    served.update(body=whole[:-12], tag='"2"')
    assert [run(source).status for _ in range(2)] == ["failed", "failed"]
    served.update(body=whole)
    assert [run(source).status for _ in range(2)] == ["succeeded", "succeeded"]
    assert [seen.status for seen in server.log] == [200, 200, 200, 200, 304]
    assert active() == list(range(8))


def with_ties(server, order):
    """60 records in pages of 10, sorted anew for each request."""
    server.route("/things", lambda seen: {"items": order(at := int(seen.query["at"]))[at:][:10], "total": 60})


def stuck_at_the_edges(at):
    """As PostgreSQL's top-N sort does: the same offset always repeats the same record."""
    rows = numbered(60)
    if 0 < at < 60:
        rows[at - 1], rows[at] = rows[at], rows[at - 1]
    return rows


@pytest.mark.parametrize("total", ["", ", total: total"])
@pytest.mark.parametrize("order", ["random", "stuck"])
def test_pages_over_ties_are_read_until_every_record_was_seen(api, server, run, active, total, order):
    chance = random.Random(1)
    with_ties(server, stuck_at_the_edges if order == "stuck" else lambda at: chance.sample(numbered(60), 60))
    assert (run(api(OFFSET % "" + total)).status, active()) == ("succeeded", list(range(60)))


@pytest.mark.parametrize("paging", ["", ", max_pages: 4"])
def test_pages_that_always_skip_the_same_records_are_loud(api, server, run, paging):
    with_ties(server, stuck_at_the_edges)
    source = api((OFFSET % paging).replace("step: records", "start: 0, step: 10") + ", total: total")
    reports = [run(source) for _ in range(4 if paging else 1)]
    assert {report.status for report in reports} == {"incomplete"}
    assert "the pages repeat records" in reports[-1].error


def test_repeats_without_a_total_are_an_alert(api, server, run, sql):
    with_ties(server, stuck_at_the_edges)
    run(api((OFFSET % "").replace("step: records", "start: 0, step: 10")))
    assert "55 of 60" in sql("SELECT message FROM crawl_notes WHERE kind = 'drift_found'")[0][0]


@pytest.mark.parametrize(
    ("second", "max_pages", "is_loud"),
    [([3, 4, 2, 5], 9, False), ([3, 4, 5], 2, False), ([4, 1, 5], 9, True), ([3, 1, 2, 0], 9, True)],
)
def test_a_token_may_repeat_only_the_end_of_its_page(api, server, run, sql, second, is_loud, max_pages):
    """Django REST framework's cursor, for one, counts off the records that tie."""
    pages = {None: ([0, 1, 2, 3], "b"), "b": (second, "c"), "c": ([7], None)}

    def answer(seen):
        ids, following = pages[seen.query.get("after")]
        return {"items": [{"id": number} for number in ids], "next": following}

    server.route("/things", answer)
    paginate = f"paginate: {{token: next, max_pages: {max_pages}}}"
    source = api("records: items, params: {after: '${page}'}, " + paginate)
    assert "succeeded" in (run(source).status for _ in range(2))
    assert bool(sql("SELECT FROM crawl_notes WHERE kind = 'drift_found'")) is is_loud
    assert is_loud or len(server.log) == 3


@pytest.mark.parametrize(
    ("pages", "is_loud"),
    [
        ([[9, 0, 1], [9, 2, 3]], False),
        ([[9, 0, 1], [9, 2, 9], [9, 3, 4], [9]], False),
        ([[0, 1, 9], [2, 3, 9], [4, 9]], False),
        ([[8, 9, 0, 1], [8, 9, 1, 2], [8, 9, 3]], False),
        ([[9, 0, 1], [9, 2, 3], [9, 0, 5]], True),
        ([[0, 1, 9], [2, 3, 9], [0, 5, 9]], True),
        ([[0, 1, 2], [3, 0, 5]], True),
        ([[0, 1], [0, 1, 2], [0, 1, 2, 3]], True),
    ],
)
def test_a_token_may_pin_records_on_every_page(api, server, run, notes, pages, is_loud):
    def answer(seen):
        at = int(seen.query.get("after", 0))
        return {"items": [{"id": n} for n in pages[at]], "next": at + 1 if pages[at + 1 :] else None}

    server.route("/things", answer)
    report = run(api("records: items, params: {after: '${page}'}, paginate: {token: next}"))
    assert (report.status, bool(notes(report, "drift_found"))) == ("succeeded", is_loud)
    assert is_loud or len(server.log) == len(pages)


@pytest.mark.parametrize(("zero", "warns"), [([0, 1, 2], False), ([3, 4], False), ([7, 8, 9], True)])
def test_page_zero_may_be_another_page_after_an_edit(api, server, run, caplog, zero, warns):
    def answer(seen):
        page = int(seen.query["page"])
        items = [{"id": number} for number in {0: zero, 1: [0, 1, 2], 2: [3, 4]}.get(page, [])]
        if not page:
            items[0]["name"] = "edited"
        return {"items": items, "count": 8}

    server.route("/things", answer)
    run(api("records: items, params: {page: '${page}'}, paginate: {counter: {}}"))
    assert ("Page 0 differs" in caplog.text) is warns


def test_only_a_full_pass_clears_the_alert_about_skipped_records(api, server, run, sql, database_url):
    rows = [{"id": number, "at": "2026-01-01T00:00:00Z"} for number in range(6)]
    pages = {"1": rows[:3], "2": [rows[0], *rows[4:]]}
    server.route("/things", lambda seen: pages.get(seen.query["page"], []))
    keys = "params: {page: '${page}', since: '${since}'}, paginate: {counter: {}}, cursor: {field: at}"
    source = api(keys, fields="id: {}, at: {type: timestamp}")
    run(source)
    pages["2"] = rows[3:]
    for mode, still_open in (("incremental", [("drift_found",)]), ("full", [])):
        run(source, mode)
        with Database(database_url) as db:
            review(db, source)
        assert sql("SELECT rule FROM crawl_alerts WHERE cleared_at IS NULL") == still_open


def test_a_placeholder_in_a_path_is_refused(api):
    with pytest.raises(RecrawlError, match="not filled in inside a path"):
        api("each: [a]", path="/${item}", fields="id: {path: \"join('/', ['${item}', name])\"}")


class ByVersion:
    """Six records in pages of two, oldest first. `meanwhile` is called after the next page is served."""

    def __init__(self, server):
        self.rows = [{"id": n, "name": f"n{n}", "at": zulu(ago(days=9 - n))} for n in range(6)]
        self.meanwhile = []
        server.route("/things", self.answer)

    def answer(self, seen):
        listed = [row for row in self.rows if row["at"] >= seen.query["since"]]
        listed.sort(key=lambda row: row["at"])
        page = {"items": [dict(row) for row in listed[int(seen.query["at"]) :][:2]], "total": len(listed)}
        if self.meanwhile:
            self.meanwhile.pop()()
        return page

    @staticmethod
    def source(api, total=", total: total"):
        keys = (OFFSET % "").replace("params: {", "params: {since: '${since}', ")
        return api(keys + ", cursor: {field: at}" + total, fields=DATED + ", name: {}")


def clash_alerts(sql, report):
    return sql(f"SELECT count(*) FROM crawl_notes WHERE kind = 'key_clash' AND run_id = {report.run_id}")[0][
        0
    ]


@pytest.mark.parametrize("total", ["", ", total: total"])
def test_an_edit_that_shifts_the_pages_hides_no_other_record(api, server, run, active, sql, total):
    things = ByVersion(server)
    source = things.source(api, total)
    things.meanwhile.append(lambda: things.rows[0].update(name="edited", at=zulu(ago(days=3))))
    report = run(source)
    assert (active(), clash_alerts(sql, report)) == (list(range(6)), 0)

    for n, row in enumerate(things.rows):
        row.update(name="new", at=zulu(ago(hours=9 - n)))
    things.meanwhile.append(lambda: things.rows[0].update(at=zulu(ago(hours=1))))
    report = run(source)
    assert (sql("SELECT DISTINCT name FROM things"), clash_alerts(sql, report)) == ([("new",)], 0)


def test_a_key_that_two_versions_share_is_a_clash_from_the_first_run_until_one_leaves(api, server, run, sql):
    things = ByVersion(server)
    things.rows[5]["id"] = 0
    source = things.source(api)
    assert [clash_alerts(sql, run(source, mode)) for mode in (None, None, "full", "full")] == [1, 1, 1, 1]
    del things.rows[0]
    assert clash_alerts(sql, run(source, "full")) == 0


def test_passes_find_a_clash_whose_older_record_comes_first(api, server, run, sql):
    rows = [{"id": n, "name": f"n{n}", "at": zulu(ago(days=9 - n))} for n in range(3)]

    def answer(seen):
        listed = [
            row
            for row in rows
            if row["at"] >= seen.query["since"] and row["at"] > seen.query.get("after", "")
        ]
        return {"items": listed[:1], "last": listed[0]["at"] if listed[1:] else None}

    server.route("/things", answer)
    keys = "records: items, params: {since: '${since}', after: '${page}'}, paginate: {token: last}"
    source = api(keys + ", cursor: {field: at}", fields=DATED + ", name: {}")
    run(source)
    rows.append({"id": 0, "name": "another", "at": zulu(ago(days=1))})
    run(source)
    run(source, "full")
    assert [clash_alerts(sql, run(source, "full")) for _ in range(2)] == [1, 1]
    rows.pop()  # The source has gone back, which is no clash.
    assert [clash_alerts(sql, run(source, "full")) for _ in range(3)] == [0, 0, 0]


@pytest.mark.parametrize("cursor", ["", "cursor: {field: at}, params: {since: '${since}'}"])
def test_a_record_that_loses_a_usual_field_does_not_clash_with_itself(api, server, run, sql, cursor):
    rows = [{"id": n, "name": f"n{n}", "at": zulu(ago(days=1))} for n in range(30)]
    server.route("/things", lambda seen: rows)
    source = api(cursor, fields=DATED + ", name: {}")
    run(source)
    rows[3]["name"] = None
    report = run(source)
    assert (sql("SELECT id FROM things WHERE name IS NULL"), clash_alerts(sql, report)) == ([(3,)], 0)


def test_the_recount_flags_a_row_whose_version_a_reset_forgot(api, server, run, active, sql):
    things = ByVersion(server)
    source = things.source(api)
    run(source)
    sql("UPDATE things SET crawl_version = NULL")
    del things.rows[1]
    run(source, "full")
    run(source)
    assert active() == [0, 2, 3, 4, 5]


def test_without_versions_the_alert_says_that_an_edit_may_look_like_a_clash(api, server, run, sql):
    things = ByVersion(server)
    source = api(OFFSET.replace("params: {", "params: {since: '2000', ") % "", fields=DATED)
    things.meanwhile.append(lambda: things.rows[0].update(at=zulu(ago(hours=1))))
    run(source)
    assert "a full pass clears this" in sql("SELECT message FROM crawl_notes WHERE kind = 'key_clash'")[0][0]
    assert clash_alerts(sql, run(source)) == 0


def test_a_failing_detail_neither_blocks_the_pages_after_a_pause_nor_is_forgotten(api, server, run, active):
    server.route("/things", lambda seen: [{"id": n} for n in range(6)][2 * int(seen.query["page"]) - 2 :][:2])
    for number in range(6):
        server.route(f"/things/{number}", {"id": number} if number else Reply("oops", 500))
    keys = "params: {page: '${page}'}, paginate: {counter: {}, max_pages: 2}, "
    keys += f"detail: {{url: '{server.url}/things/${{record.id}}'}}"
    source = api(keys, fields="id: {type: integer}", more="http: {retries: 0, delay: 0s}")
    for _ in range(3):
        report = run(source)
        assert (report.status, "a detail cannot be read" in report.error) == ("incomplete", True)
    assert active() == [1, 2, 3, 4, 5]
    server.route("/things/0", {"id": 0})
    assert "succeeded" in [run(source).status for _ in range(3)]
    assert active() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(("size", "told"), [(9, [True, True]), (1, [False, True])])
def test_a_deleted_twin_that_shuts_out_a_live_record_is_told_of(api, server, run, notes, size, told):
    rows = [{"id": "a", "gone": False}, {"id": "a", "gone": True}]
    server.route("/things", lambda seen: rows[size * (int(seen.query["page"]) - 1) :][:size])
    source = api("params: {page: '${page}'}, paginate: {counter: {}}, deleted_if: gone")
    assert ["add a field to `key`" in str(notes(run(source), "drift_found")) for _ in told] == told

"""Records that no `${since}` lets through."""

import json
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

import pytest

from recrawl.apis.hidden import why_range_stays
from recrawl.apis.read.templates import can_omit_range
from recrawl.engine.verify import verify
from recrawl.errors import RecrawlError
from recrawl.store.database import Database
from tests.support.server import Reply

SINCE = "records: items, cursor: {field: at%s}, params: {since: '${since}'"
PAGING = {
    "total": ", page: '${page}'}, paginate: {counter: {}}, total: total",
    "pages": ", page: '${page}'}, paginate: {counter: {}}",
    "offset": ", skip: '${page}'}, paginate: {counter: {step: records}}",
    "one answer": ", size: 99}",
}


class Things:
    """Nine records in pages of four, filtered as SQL would."""

    def __init__(self, server, api):
        self.rows = [{"id": n, "at": f"2026-01-0{n}T00:00:00Z"} for n in range(1, 10)]
        self.unfiltered = lambda: None
        self._api = api
        server.route("/things", self.answer)

    def source(self, paging, start=""):
        fields = "id: {type: integer}, at: {type: timestamp, may_vanish: true}"
        return self._api(SINCE % start + PAGING[paging], fields=fields)

    def answer(self, seen):
        since, size = seen.query.get("since", ""), int(seen.query.get("size", 4))
        if not since and (reply := self.unfiltered()):
            return reply
        listed = [row for row in self.rows if since <= (row["at"] or "") <= seen.query.get("until", "9")]
        skip = int(seen.query.get("skip", max(int(seen.query.get("page", 1)) - 1, 0) * size))
        return {"items": listed[skip : skip + size], "total": len(listed)}


@pytest.fixture
def things(server, api):
    return Things(server, api)


@pytest.fixture
def hidden(sql):
    return lambda report: sql(
        "SELECT samples FROM crawl_notes WHERE kind = 'drift_found' AND subject = 'filter' AND run_id = %s",
        report.run_id,
    )


@pytest.mark.parametrize(
    ("paging", "at"), [*((paging, None) for paging in PAGING), ("total", "1970-01-01T00:00:00Z")]
)
def test_verify_and_a_pass_with_a_total_tell_of_a_hidden_record(
    things, run, hidden, active, database_url, paging, at
):
    things.rows[6]["at"] = at
    source = things.source(paging)
    assert hidden(run(source)) == ([(["7"],)] if paging == "total" else [])
    with Database(database_url) as db:
        assert list(verify(db, source).keys("missing")) == [["7"]]

    cured = things.source(paging, ", start: earliest")
    assert (hidden(run(cured)), active()) == ([], list(range(1, 10)))


@pytest.mark.parametrize(
    ("paging", "more", "asked"), [("total", "", 1), ("total", ", recount: false", 0), ("pages", "", 0)]
)
def test_only_a_source_that_is_recounted_pays_a_request(api, things, run, server, paging, more, asked):
    run(api(SINCE % "" + PAGING[paging] + more, fields="id: {}, at: {type: timestamp}"))
    assert sum("since" not in seen.query for seen in server.log) == asked


@pytest.mark.parametrize(("cursor", "more"), [(", log: true", ""), ("", "deletes: {misses: never}")])
def test_a_total_shows_hidden_records_where_it_cannot_show_deletes(api, things, run, hidden, cursor, more):
    source = api(SINCE % cursor + PAGING["total"], fields="id: {}, at: {type: timestamp}", more=more)
    assert hidden(run(source)) == []
    things.rows.append({"id": 10, "at": None})
    assert hidden(run(source, "full")) == [(["10"],)]


def test_a_record_that_comes_after_the_reading_is_not_hidden(things, run, hidden, server):
    things.unfiltered = lambda: things.rows.append({"id": len(things.rows) + 1, "at": "2026-02-01T00:00:00Z"})
    assert hidden(run(things.source("total"))) == []
    assert sum("since" not in seen.query for seen in server.log) == 1


@pytest.mark.parametrize(("days", "told"), [(400, [(["7"],)]), (1, [(["7"],)]), (0.5, [])])
def test_until_hides_a_record_that_is_dated_far_ahead(api, things, run, hidden, days, told):
    things.rows[6]["at"] = (datetime.now(UTC) + timedelta(days)).isoformat()
    keys = SINCE % "" + ", until: '${until}'" + PAGING["total"]
    assert hidden(run(api(keys, fields="id: {}, at: {type: timestamp}"))) == told


@pytest.mark.parametrize("rows", [9, 0])
def test_a_parameter_that_lets_no_record_through_is_told_of(api, things, run, hidden, sql, rows):
    del things.rows[rows:]
    keys = SINCE.replace("{since:", "{until:") % "" + PAGING["total"]
    report = run(api(keys, fields="id: {}, at: {type: timestamp}"))
    assert hidden(report) == ([(["1", "2", "3", "4"],)] if rows else [])
    assert bool(sql("SELECT FROM crawl_notes WHERE message LIKE '%Check `cursor.format`%'")) is bool(rows)


@pytest.mark.parametrize("paging", ["total", "pages"])
def test_a_filter_that_holds_only_the_range_is_audited_too(
    api, things, run, hidden, server, database_url, caplog, paging
):
    def answer(seen):
        where = json.loads(seen.query.get("where", "{}"))
        seen.query["since"] = where.get("at", {}).get("$gte", "")
        return things.answer(seen)

    server.route("/things", answer)
    things.rows[0]["at"] = "1970-01-01T00:00:00Z"
    keys = """records: items, cursor: {field: at}, params: {where: '{"at": {"$gte": "${since}"}}'"""
    source = api(keys + PAGING[paging], fields="id: {}, at: {type: timestamp}")
    assert hidden(run(source)) == ([(["1"],)] if paging == "total" else [])
    with Database(database_url) as db:
        assert list(verify(db, source).keys("missing")) == [["1"]]
    assert "Page 0" not in caplog.text


def test_an_api_may_insist_on_a_range(things, run, hidden):
    things.unfiltered = lambda: Reply({"error": "since is required"}, 422)
    report = run(things.source("total"))
    assert (report.status, hidden(report)) == ("succeeded", [])


@pytest.mark.parametrize(
    ("text", "can"),
    [
        ("${since}", True),
        ("gte.${since}", True),
        ("at > '${since}'", True),
        ("at ge ${since}", True),
        ("${since};", True),
        ("${since}..${until}", True),
        ('{"at": {"$gte": "${since}", "$lte": "${until}"}}', True),
        ('{"id": {"$gt": ${since}}}', True),
        ('{"at": {"$gte": "${since}"}, "state": "open"}', False),
        ('{"at": {"$gte": "${since}"}, "parent": null}', False),
        ('{"at": {"$gte": "${since}"}, "tags": []}', False),
        ('{"at": {"$gte": "${since}"}, "note": ""}', False),
        ("state eq 'open' and at ge ${since}", False),
        ("state = 'open' and at > '${since}'", False),
        ("repo:acme updated:>${since}", False),
    ],
)
def test_a_range_is_not_left_out_with_other_conditions(api, text, can):
    source = api(
        f"cursor: {{field: at}}, params: {{q: {json.dumps(text)}}}", fields="id: {}, at: {type: timestamp}"
    )
    assert can_omit_range(source) is can


# For each way to send a query: the request with a range, and the one without.
SHARED = {
    "rison": (
        """params: {q: "(page:${page},filters:!((col:open),(col:at,opr:gt,value:'${since}')))"}""",
        """{params: {q: "(page:${page},filters:!((col:open)))"}}""",
    ),
    "url": (
        "params: {page: '${page}'}",
        "{url: 'URL/things/open'}",
    ),
    "variables": (
        "method: POST, body: {query: q, variables: {page: '${page}', filter: 'open at>${since}'}}",
        "{body: {variables: {filter: open}}}",
    ),
    "list": (
        "method: POST, body: {page: '${page}', all: [{is: open}, {col: at, gt: '${since}'}]}",
        "{body: {all: [{is: open}]}}",
    ),
    "text": (
        "method: POST, body: '<q><page>${page}</page><open/><at>${since}</at></q>'",
        "{body: '<q><page>${page}</page><open/></q>'}",
    ),
}
COUNTED = "paginate: {counter: {}}, total: total"


@pytest.fixture
def shared(api, things, server):
    """The same records, behind a query that also leaves out a closed one."""

    def answer(seen):
        text = unquote(f"{seen.path} {seen.query} {seen.body}")
        since, page = re.search(r"\d{4}-[\d:T-]+Z", text), re.search(r"page\W+(\d+)", text)
        if not since and "col" in text and "gt" not in text and "rison" not in seen.headers.get("X-Way"):
            return Reply({"error": "a condition has no value"}, 400)
        closed = [] if "open" in text else [{"id": 99, "at": None}]
        listed = [row for row in things.rows + closed if not since or since[0] <= (row["at"] or "")]
        number = int(page[1]) if page else 1
        following = number + 1 if 4 * number < len(listed) else None
        return {"items": listed[4 * number - 4 : 4 * number], "total": len(listed), "after": following}

    def make(way, *, stated=True, start="", paging=COUNTED):
        request, without = SHARED[way]
        keys = f"records: items, cursor: {{field: at{start}}}, {paging}, {request}"
        keys += f", without_range: {without.replace('URL', server.url)}" * stated
        return api(
            keys,
            path="/things/open?at=${since}&x=1" if way == "url" else "/things/open",
            fields="id: {type: integer}, at: {type: timestamp, may_vanish: true}",
            more=f"http: {{headers: {{X-Way: {way}}}}}",
        )

    server.route("/things/open", answer)
    return make


@pytest.mark.parametrize(
    ("way", "paging"), [*((way, COUNTED) for way in SHARED), ("variables", "paginate: {token: after}")]
)
def test_the_file_can_state_the_request_without_a_range(
    shared, things, run, hidden, active, database_url, way, paging
):
    source = shared(way, paging=paging)
    assert hidden(run(source)) == []
    things.rows[6]["at"] = None
    things.rows.append({"id": 10, "at": None})
    assert hidden(run(source, "full"))[0][0][0] == "7"
    with Database(database_url) as db:
        found = verify(db, source)
        assert (list(found.keys("missing")), list(found.keys("extra")), found.unchecked) == ([["10"]], [], "")

    cured = shared(way, start=", start: earliest", paging=paging)
    for _ in range(4):
        report = run(cured)
        assert (report.status, hidden(report), active()) == ("succeeded", [], list(range(1, 11)))


@pytest.mark.parametrize(
    ("way", "paging"), [("rison", COUNTED), ("list", COUNTED), ("url", "paginate: {token: after}")]
)
def test_verify_says_what_it_could_not_ask_for(shared, things, run, hidden, database_url, way, paging):
    things.rows[6]["at"] = None
    source = shared(way, stated=False, paging=paging)
    assert hidden(run(source)) == []
    with Database(database_url) as db:
        said = verify(db, source).summary()
    assert "8 records checked: no difference within the range" in said
    assert "`api.without_range`" in said


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"stated": False}, "no run loads"),
        ({"stated": False, "start": ", start: earliest"}, "with any other condition"),
        ({"stated": False, "start": ", start: 2020-01-01"}, ""),
        ({}, ""),
    ],
)
def test_check_asks_for_the_request_that_it_cannot_derive(shared, keys, said):
    advice = why_range_stays(shared("rison", **keys))
    assert (said in advice, bool(advice)) == (True, bool(said))


def test_a_stated_request_that_is_refused_is_told_of(api, things, run, sql):
    things.unfiltered = lambda: Reply({"error": "since is required"}, 422)
    run(api(SINCE % "" + PAGING["pages"] + ", without_range: {}", fields="id: {}, at: {type: timestamp}"))
    assert "since is required" in sql("SELECT message FROM crawl_notes WHERE kind = 'drift_found'")[0][0]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (SINCE % "" + "}, without_range: {params: {q: '${since}'}}", "without a range"),
        (SINCE % "" + "}, without_range: {params: {q: '${pgae}'}}", "unknown placeholder"),
        (SINCE % "" + ", q: '${page} ${since}'}, paginate: {counter: {}}, without_range: {}", "loses"),
        ("without_range: {}", "needs `cursor`"),
    ],
)
def test_mistakes_in_the_stated_request(api, keys, said):
    with pytest.raises(RecrawlError, match=said):
        api(keys, fields="id: {}, at: {type: timestamp}")


@pytest.mark.parametrize("paging", ["pages", "offset", "one answer"])
def test_without_a_total_a_missed_row_is_looked_for_before_it_is_flagged(things, run, hidden, paging):
    source = things.source(paging)
    run(source)
    things.rows[2]["at"] = None
    del things.rows[5]
    reports = [run(source, "full") for _ in range(4)]
    assert [each.rows["deleted"] for each in reports] == [0, 1, 0, 0]
    assert [hidden(each) for each in reports] == [[], *[[(["3"],)]] * 3]


def test_a_row_is_looked_for_too_where_one_miss_would_flag_it(api, things, run, hidden, server):
    fields = "id: {type: integer}, at: {type: timestamp, may_vanish: true}"
    source = api(SINCE % "" + PAGING["pages"], fields=fields, more="deletes: {misses: 1}")
    for _ in range(2):
        run(source, "full")
    assert all("since" in seen.query for seen in server.log)
    things.rows[2]["at"] = None
    del things.rows[5]
    report = run(source, "full")
    assert (report.rows["deleted"], hidden(report)) == (1, [(["3"],)])


@pytest.fixture
def shelves(api, server):
    """Twelve values of `each`, with two records under each."""
    rows = {f"s{n:02}": [{"id": 10 * n + m, "at": "2026-01-01T00:00:00Z"} for m in (1, 2)] for n in range(12)}

    def answer(seen):
        since, page = seen.query.get("since", ""), int(seen.query["page"])
        if rows[seen.query["shelf"]] is None:
            return Reply("Back soon")
        listed = [row for row in rows[seen.query["shelf"]] if since <= (row["at"] or "")]
        return {"items": listed if page == 1 else [], "total": len(listed)}

    def source(paging):
        keys = SINCE % "" + ", shelf: '${item}'" + PAGING[paging] + f", each: {list(rows)}"
        return api(keys, fields="id: {type: integer}, at: {type: timestamp, may_vanish: true}")

    server.route("/things", answer)
    return rows, source


def test_the_values_of_each_are_compared_in_turn_and_one_that_hides_records_in_every_pass(
    shelves, run, hidden, server
):
    rows, source = shelves
    rows["s11"][0]["at"] = None
    assert hidden(run(source("total"))) == []
    assert sum("since" not in seen.query for seen in server.log) == 10
    assert [hidden(run(source("total"), "full")) for _ in range(7)] == [[(["111"],)]] * 7


@pytest.mark.parametrize("paging", ["total", "pages"])
def test_no_value_of_each_loses_a_row_whose_record_is_hidden(shelves, run, hidden, active, paging):
    rows, source = shelves
    run(source(paging))
    rows["s11"][0]["at"] = None
    for mode in ["incremental"] * 9 + ["full"] * 3:
        report = run(source(paging), mode)
        assert len(active()) == 24
    assert hidden(report) == [(["111"],)]


def test_the_recount_leaves_a_hidden_record_to_a_pass(things, run, hidden, active):
    source = things.source("total")
    run(source)
    things.rows[2]["at"] = None
    assert [bool(hidden(run(source))) for _ in range(2)] == [False, True]
    assert active() == list(range(1, 10))


def test_a_pass_of_several_runs_ends_with_the_alert(shelves, run, hidden):
    rows, source = shelves
    rows["s00"][0]["at"] = None
    last, rows["s11"] = rows["s11"], None
    assert run(source("total")).status != "succeeded"
    rows["s11"] = last
    report = run(source("total"))
    assert (report.mode, report.status, hidden(report)) == ("full", "succeeded", [(["1"],)])


def test_a_lane_with_an_empty_listing_does_not_mind_a_key_that_another_has_typed(
    shelves, make_source, server, run
):
    rows, _ = shelves
    rows["s00"].clear()
    keys = SINCE % "" + ", shelf: '${item}'" + PAGING["total"] + ", each: [s00, s01, s02]"
    report = run(make_source(f"api: {{url: '{server.url}/things', {keys}}}\nkey: id\nworkers: 3"))
    assert (report.status, report.rows["inserted"]) == ("succeeded", 4)

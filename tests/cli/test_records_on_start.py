"""A filter with > leaves out the records that lie exactly on `cursor.start`."""

import pytest

from tests.support.server import Reply


@pytest.fixture
def days(server, make_source):
    """Serves a record for each day of January, and returns a function that writes the source."""

    def serve(seen):
        since = seen.query["since"]
        if since < days.earliest:
            return Reply("too early", 400)
        return [
            each for each in days.records if each["at"] > since or (each["at"] == since and days.has_equal)
        ]

    def days(start):
        keys = f"params: {{since: '${{since}}'}}, cursor: {{field: at, start: {start}}}"
        fields = "{id: {type: integer, max: 100}, at: {type: timestamp}}"
        make_source(
            f"api: {{url: '{server.url}/days', {keys}}}\nkey: id\nfields: {fields}\ndeletes: {{misses: 1}}"
        )
        server.log.clear()

    days.records = [{"id": day, "at": f"2026-01-{day:02}T00:00:00Z"} for day in range(1, 29)]
    days.has_equal, days.earliest = False, ""
    server.route("/days", serve)
    return days


@pytest.fixture
def alerts(recrawl):
    """Runs once, and returns whether an alert is open afterwards."""

    def alerts(mode="incremental"):
        assert recrawl("run", "things", "--mode", mode).status == 0
        return "attention" in recrawl("status", "things").out

    return alerts


def active(sql):
    return [number for (number,) in sql("SELECT id FROM things WHERE is_active ORDER BY id")]


def test_a_first_pass_that_lacks_the_day_tells_of_it_until_the_start_is_earlier(days, alerts, recrawl, sql):
    days("2026-01-01")
    assert [alerts(), alerts(), alerts("full"), alerts("full")] == [True] * 4
    assert "exactly on `cursor.start`" in " ".join(recrawl("status", "things").out.split())
    days("2025-12-31T23:00:00Z")
    assert not alerts()
    assert active(sql) == list(range(1, 29))


@pytest.mark.parametrize("has_equal", [False, True])
def test_a_start_that_is_moved_onto_a_record_flags_its_row_only_once_it_is_gone(days, alerts, sql, has_equal):
    days.has_equal, days.records[2]["at"] = has_equal, "2026-01-03T07:08:09Z"
    days("2025-01-01")
    assert not alerts()
    days("2026-01-03T07:08:09Z")
    assert [alerts(), alerts("full")] == [not has_equal] * 2
    assert len(active(sql)) == 28
    del days.records[2]
    assert not alerts("full")
    assert 3 not in active(sql)


@pytest.mark.parametrize(
    ("start", "has_equal", "requests"),
    [("2026-01-01", True, 1), ("2025-06-01", False, 1), ("2025-12-31", False, 2)],
)
def test_it_costs_one_request_once_and_only_where_the_day_is_lacking(
    days, alerts, server, start, has_equal, requests
):
    days.has_equal = has_equal
    days(start)
    assert (alerts(), len(server.log)) == (False, requests)
    assert (alerts("full"), len(server.log)) == (False, requests + 1)


def test_a_record_on_the_start_that_is_listed_but_invalid_is_not_hidden(days, alerts):
    days.has_equal, days.records[0]["id"] = True, 101
    days("2026-01-01")
    assert not alerts()


def test_an_api_may_refuse_anything_before_the_start(days, alerts, recrawl):
    days.earliest = "2025-12-31T00:00:00Z"
    days("2025-12-31")
    assert (alerts(), recrawl("verify", "things").status) == (False, 0)


def test_verify_needs_no_cause(days, alerts, recrawl):
    days.records[1]["at"] = "2026-01-01T07:08:09Z"
    days("2026-01-01")
    assert not alerts()
    assert recrawl("verify", "things", "--json").json()["missing"] == [["1"]]


def test_verify_finds_the_id_0(server, make_source, alerts, recrawl):
    server.route("/ids", lambda seen: [{"id": n} for n in range(5) if n > int(seen.query["after"])])
    keys = "params: {after: '${since}'}, cursor: {field: id, type: id}"
    make_source(f"api: {{url: '{server.url}/ids', {keys}}}\nkey: id")
    assert not alerts()
    assert recrawl("verify", "things", "--json").json()["missing"] == [["0"]]

"""Without `cursor.field`, a row is what the latest file that has its key says, whatever files once said."""

from datetime import UTC, datetime, timedelta

import pytest

import recrawl
from recrawl.apis.read.bounds import file_periods, write_since
from recrawl.source.versions import to_version
from tests.support.commands import invoke
from tests.support.server import Reply

OTHERS = dict.fromkeys(range(10, 40), "other")


@pytest.fixture
def days(server, make_source, capsys, sql, database_url, monkeypatch):
    """`days(names)` gives record 1 these names, from four days ago on, and makes a full pass."""
    monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)
    first = datetime.now(UTC).date() - timedelta(4)
    make_source(
        f"api: {{url: '{server.url}/${{since}}.csv', format: csv, cursor: {{start: {first}, window: 1d}}, "
        "deleted_if: name == 'gone'}\nkey: id\nfields: {id: {type: integer}, name: {max_length: 5}}\n"
        "deletes: {misses: 1}\nalerts: {max_invalid: 0.5}"
    )

    def publish(names):
        for day, name in enumerate(names.split()):
            rows = ({} if day else OTHERS) | {"-": {}, "?": {"?": "a"}}.get(name, {1: name})
            body = "id,name\n" + "".join(f"{key},{value}\n" for key, value in rows.items())
            server.route(f"/{first + timedelta(day)}.csv", body.encode() if rows else Reply("", 404))
        server.log.clear()
        report = invoke(capsys, "run", "things", "--mode", "full", "--json").json()
        table = dict(sql("SELECT id, name FROM things WHERE is_active"))
        name = table.pop(1, None)
        assert (report["status"], table) == ("succeeded", OTHERS)
        return name, [alert["rule"] for alert in report["alerts"]]

    return publish


@pytest.mark.parametrize(
    ("history", "name"),
    [
        (["a - a", "a - -"], "a"),
        (["a - b", "a - -"], "a"),
        (["a b c", "a b -"], "b"),
        (["a gone c", "a gone -"], None),
        (["a - -", "a - gone", "a - -"], "a"),
        (["a - -", "a - gone", "gone b -"], "b"),
        (["a - -", "a - gone", "a gone -"], None),
        (["a - b", "a - gone"], None),
        (["- - b", "- - -", "a - -"], "a"),
        (["a - b", "a - invalid"], "b"),
    ],
    ids=str,
)
def test_the_latest_file_that_is_left_wins(days, server, sql, history, name):
    for names in history[:-1]:
        days(names)
    assert days(history[-1]) == (name, [])
    changed = sql("SELECT last_changed_at FROM things WHERE id = 1")
    assert days(history[-1]) == (name, [])
    assert sql("SELECT last_changed_at FROM things WHERE id = 1") == changed
    assert len(server.log) == len({seen.path for seen in server.log})


def test_a_record_without_a_key_may_be_the_latest(days):
    days("a - b")
    name, alerts = days("a - ?")
    assert (name, "drift_found" in alerts) == ("b", True)
    assert days("a - -") == ("a", [])


def only_open(record):
    return record if record["state"] == "open" else None


@pytest.mark.parametrize("field", [False, True])
@pytest.mark.parametrize(
    ("states", "alerts"), [("open shut", ["drift_found"]), ("shut open", []), ("shut shut", [])]
)
def test_a_hook_that_drops_a_rows_newer_record_is_told_of(server, database_url, field, states, alerts):
    first = datetime.now(UTC).date() - timedelta(2)
    for number, state in enumerate(states.split()):
        day = first + timedelta(number)
        server.route(
            f"/{day}.csv", f"id,state,at\n1,{state},{day}T08:00:00Z\n2,open,{day}T08:00:00Z\n".encode()
        )
    cursor = {"start": str(first), "window": "1d"} | ({"field": "at"} if field else {})
    api = {"url": f"{server.url}/${{since}}.csv", "format": "csv", "cursor": cursor}
    source = {"name": "things", "api": api, "key": ["id"], "hook": only_open, "http": {"delay": "0s"}}
    for _ in range(2):
        report = recrawl.run(source, "full", database_url=database_url)
    assert (report.status, [alert["rule"] for alert in report.alerts]) == ("succeeded", alerts)


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
@pytest.mark.parametrize(
    "spelling", ["%G-W%V", "%Y-W%W", "%Y-%U", "%Y/%m/w%V", "%G-%V-%u", "%Y-%j", "%y%m%d", "%b%Y", "%Y"]
)
def test_each_name_that_some_day_has_is_asked_for_once(api, spelling, zone):
    keys = f"cursor: {{window: 7d, format: '{spelling}', timezone: {zone}}}"
    cursor = api(keys, path="/${since}.json").api.cursor
    days = [datetime(2021, 12, 20, 12, tzinfo=UTC) + timedelta(n) for n in range(800)]
    periods = file_periods(cursor, to_version(days[0]), to_version(days[-1]))
    names = dict.fromkeys(day.strftime(spelling) for day in days)
    assert [write_since(cursor, start) for start, _ in periods] == list(names)

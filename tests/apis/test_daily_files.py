"""Without `cursor.field`, a row is what the latest file that has its key says, whatever files once said."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

import recrawl
from recrawl.apis.read.bounds import file_periods, write_since
from recrawl.source.versions import to_version
from tests.guarantees.workers import wait_for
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


def test_a_file_without_a_byte_is_a_day_without_records_until_it_is_filled(server, make_source, run, sql):
    first = datetime.now(UTC).date() - timedelta(1)
    source = make_source(
        f"api: {{url: '{server.url}/${{since}}.csv', format: csv, cursor: {{start: {first}, window: 1d}}}}\n"
        "key: id\nfields: {id: {type: integer}}"
    )
    server.route(f"/{first}.csv", b"id\n1\n")
    for body, ids in (b"", [(1,)]), (b"id\n2\n", [(1,), (2,)]):
        server.route(f"/{first + timedelta(1)}.csv", body)
        assert (run(source).status, sql("SELECT id FROM things ORDER BY id")) == ("succeeded", ids)


@pytest.mark.parametrize(("files", "is_told"), [(7, False), (8, True)])
def test_names_that_never_find_a_file_are_told_of(server, make_source, run, notes, files, is_told):
    first = datetime.now(UTC).date() - timedelta(files - 1)
    source = make_source(
        f"api: {{url: '{server.url}/${{since}}.csv', format: csv, cursor: {{start: {first}, window: 1d}}}}\n"
        "key: id\nfields: {id: {type: integer}}"
    )
    assert [bool(notes(run(source), "drift_found")) for _ in range(2)] == [is_told] * 2
    server.route(f"/{first}.csv", b"id\n1\n")
    assert notes(run(source), "drift_found") == ""


@pytest.mark.parametrize(("days", "is_told"), [(14, False), (15, True)])
def test_files_that_stop_coming_are_told_of(server, make_source, run, notes, days, is_told):
    today = datetime.now(UTC).date()
    server.route(f"/{today - timedelta(days)}.csv", b"id\n1\n")
    cursor = f"{{start: {today - timedelta(20)}, window: 1d}}"
    source = make_source(
        f"api: {{url: '{server.url}/${{since}}.csv', format: csv, cursor: {cursor}}}\nkey: id"
    )
    assert [bool(notes(run(source), "drift_found")) for _ in range(2)] == [is_told] * 2
    server.route(f"/{today}.csv", b"id\n2\n")
    assert notes(run(source), "drift_found") == ""


def test_files_that_have_moved_answer_for_their_early_records(server, make_source, run, sql):
    day = datetime.now(UTC).date() - timedelta(1)
    for folder, ids in ("old", "12"), ("new", "12"), ("new", "2"):
        server.route(
            f"/{folder}/{day}.csv", ("id,at\n" + "".join(f"{id},2020-01-01\n" for id in ids)).encode()
        )
        source = make_source(
            f"api: {{url: '{server.url}/{folder}/${{since}}.csv', format: csv, "
            f"cursor: {{field: at, start: {day}, window: 1d}}}}\n"
            "key: id\nfields: {id: {}, at: {type: date}}\ndeletes: {misses: 1}"
        )
        run(source, "full")
    assert sql("SELECT id FROM things WHERE is_active") == [("2",)]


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


def lines_of(order):
    return [{"id": order["id"], "sku": sku, "at": order["at"]} for sku in order["lines"]]


@pytest.mark.parametrize("field", [False, True])
@pytest.mark.parametrize(
    ("by_hook", "versions", "is_told"),
    [
        *((True, lines, True) for lines in (["ab", "a"], ["ab", ""])),
        *((True, lines, False) for lines in (["a", "ab"], ["ab", "a", "ab"])),
        (False, ["a", ""], True),
        *((False, lines, False) for lines in (["", "a"], ["a", "", "a"])),
    ],
)
def test_so_is_a_list_that_loses_an_item_or_a_filter(
    server, database_url, sql, field, by_hook, versions, is_told
):
    first = datetime.now(UTC).date() - timedelta(3)
    for number, lines in enumerate(versions):
        day = first + timedelta(number)
        server.route(f"/{day}.json", [{"id": 1, "lines": list(lines), "at": f"{day}T08:00:00Z"}])
    cursor = {"start": str(first), "window": "1d"} | ({"field": "at"} if field else {})
    api = {"url": f"{server.url}/${{since}}.json", "cursor": cursor}
    keys = {"hook": lines_of, "key": ["id", "sku"]} if by_hook else {"api": api | {"records": "[?lines]"}}
    source = {"name": "things", "api": api, "key": ["id"], "http": {"delay": "0s"}, "workers": 1} | keys
    for _ in range(3):
        report = recrawl.run(source, "full", database_url=database_url)
        told = sql("SELECT FROM crawl_notes WHERE run_id = %s AND subject = 'hook'", report.run_id)
        assert (report.status, bool(told)) == ("succeeded", is_told)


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


@pytest.fixture
def exports(server, database_url):
    """Files for the last ten days, by their number, and a source that reads them in one of two ways."""
    first, names = datetime.now(UTC).date() - timedelta(10), []

    def publish(day, *lines):
        names.append(f"{first + timedelta(day)}.csv")
        server.route(f"/{names[-1]}", "\n".join(lines).encode())
        server.route("/", "".join(f'<a href="{name}">a</a>' for name in names))

    def run(way, mode=None, start=0, approve_deletes=False, field=None, **range_):
        api = {"format": "csv", "deleted_if": "gone"}
        if way == "index":
            api["each"] = {"index": f"{server.url}/", "match": "*.csv"}
        else:
            api["url"] = f"{server.url}/${{since}}.csv"
            api["cursor"] = {"start": str(first + timedelta(start)), "window": "1d"}
            api["cursor"] |= {"field": field} if field else {}
        source = {"name": "things", "api": api, "key": ["id"], "http": {"delay": "0s"}}
        ends = {end: str(first + timedelta(day)) for end, day in range_.items()}
        report = recrawl.run(
            source, mode or "incremental", database_url=database_url, approve_deletes=approve_deletes, **ends
        )
        return [alert["rule"] for alert in report.alerts]

    publish.run = run
    return publish


def stock(exports, day, *, has_price, new_keys=1000, rows=20):
    lines = (f"{new_keys * day + id},,{day}" + ",5" * has_price for id in range(rows))
    exports(day, "id,gone,stock" + ",price" * has_price, *lines)


@pytest.mark.parametrize(("way", "new_keys"), [("days", 0), ("days", 1000), ("index", 1000)])
def test_older_files_do_not_speak_for_a_column_that_newer_ones_lack(exports, sql, way, new_keys):
    for day in range(3):
        stock(exports, day, has_price=True, new_keys=new_keys)
    assert exports.run(way) == []
    if way == "days":
        stock(exports, 3, has_price=True, new_keys=new_keys)
    stock(exports, 4, has_price=False, new_keys=new_keys)
    assert "field_vanished" in exports.run(way)
    exports.run(way, "full")
    assert sql("SELECT count(*) FROM things WHERE price IS NULL") == [(0,)]
    assert sql("SELECT count(*) FROM crawl_quarantine") == [(20,)]


@pytest.mark.parametrize("way", ["days", "index"])
def test_older_files_do_not_bring_back_the_watch_on_a_column_that_is_gone(exports, sql, way):
    stock(exports, 0, has_price=True, rows=900)
    exports.run(way)
    stock(exports, 1, has_price=False)
    assert "field_vanished" in exports.run(way)
    exports.run(way, approve_deletes=True)
    for day, mode in ((2, "full"), (3, None), (4, None)):
        stock(exports, day, has_price=False)
        assert "field_vanished" not in exports.run(way, mode)
    assert sql("SELECT count(*) FROM things WHERE price IS NULL") == [(80,)]


@pytest.mark.parametrize("ranges", [[(4, 8), (0, 4)], [(0, 4), (4, 8)]], ids=["newest first", "oldest first"])
def test_backfills_in_any_order_heed_a_tombstone(exports, sql, ranges):
    exports(1, "id,gone", "1,", "2,")
    exports(6, "id,gone", "1,yes")
    exports(9, "id,gone", "3,")
    exports.run("days", start=9)
    for since, until in ranges:
        exports.run("days", "backfill", start=9, since=since, until=until)
    assert sql("SELECT id FROM things WHERE is_active ORDER BY 1") == [(2,), (3,)]


def test_a_backfill_after_an_edit_does_not_undo_a_later_tombstone(exports, sql):
    exports(1, "id,gone", "1,", "2,")
    exports(6, "id,gone", "1,yes")
    exports(9, "id,gone", "3,")
    for start in (0, 4):
        exports.run("days", start=start)
    exports.run("days", "backfill", start=4, since=0, until=4)
    assert sql("SELECT id FROM things WHERE is_active ORDER BY 1") == [(2,), (3,)]


@pytest.mark.parametrize("by", ["reset", "edit"])
def test_a_row_keeps_its_last_good_values_when_versions_are_forgotten(days, capsys, tmp_path, by):
    for names in ("a - b", "a - invalid"):
        days(names)
    if by == "reset":
        assert invoke(capsys, "reset", "things", "--yes").status == 0
    else:
        file = tmp_path / "sources" / "things.yml"
        file.write_text(file.read_text().replace(".csv'", ".csv?v=2'"))
    assert [days(names) for names in ("a - invalid", "a - -")] == [("b", []), ("a", [])]


def test_an_older_record_that_is_rejected_meanwhile_does_not_make_the_latest_one_late(
    server, make_source, run, sql
):
    first, asked = datetime.now(UTC).date() - timedelta(3), threading.Event()
    names = {str(first + timedelta(day)): name for day, name in enumerate(["", "", "invalid", "old"])}
    source = make_source(
        f"api: {{url: '{server.url}/${{since}}', format: csv, cursor: {{start: {first}, window: 1d}}}}\n"
        "key: id\nfields: {id: {}, name: {max_length: 5}}\nworkers: 2"
    )

    def answer(seen):
        return Reply(f"id,name\n1,{name}\n") if (name := names.get(seen.path[1:])) else Reply("", 404)

    def slowly(seen):
        """The latest file is asked for before the invalid one, and arrives after that is stored."""
        if seen.path == f"/{first}":
            asked.wait(10)
        elif names[seen.path[1:]] == "new":
            asked.set()
            wait_for(lambda: sql("SELECT 1 FROM crawl_quarantine"), "the invalid record")
        return answer(seen)

    server.fallback = answer
    run(source)
    sql("UPDATE things SET crawl_version = NULL; DELETE FROM crawl_quarantine")
    names[str(first + timedelta(3))], server.fallback = "new", slowly
    run(source, "full")
    assert sql("SELECT name FROM things") == [("new",)]


def test_a_backfill_restores_a_row_that_only_a_file_before_the_start_still_has(exports, sql):
    exports(1, "id,gone,name", "1,,old")
    exports(8, "id,gone,name", "1,,new", "2,,other")
    exports.run("days", start=6)
    exports(8, "id,gone,name", "2,,other")
    for mode in ("full", "full", "backfill", "full", "full"):
        assert exports.run("days", mode, start=6, **({"since": 0} if mode == "backfill" else {})) == []
    assert sql("SELECT name FROM things WHERE is_active ORDER BY id") == [("old",), ("other",)]


def test_a_dated_tombstone_that_is_withdrawn_is_told_of(exports):
    early, late = (f"{datetime.now(UTC) - timedelta(ago):%F}T08:00:00Z" for ago in (9, 2))
    exports(1, "id,gone,at", f"1,,{early}")
    exports(8, "id,gone,at", f"1,yes,{late}", f"2,,{late}")
    assert [exports.run("days", "full", field="at") for _ in range(2)] == [[], []]
    exports(8, "id,gone,at", f"2,,{late}")
    assert [exports.run("days", "full", field="at") for _ in range(2)] == [["drift_found"]] * 2


@pytest.mark.parametrize("approves", [False, True])
@pytest.mark.parametrize("way", ["days", "index"])
def test_records_that_wait_are_dropped_once_their_file_has_withdrawn_them(exports, sql, way, approves):
    stock(exports, 0, has_price=True)
    exports(1, "id,gone,stock,price", "500,,1,5")
    exports.run(way)
    exports(1, "id,gone,stock,price", "500,,1,5", *(f"{id},,1," for id in range(600, 620)))
    assert "field_vanished" in exports.run(way)
    exports(1, "id,gone,stock,price", "500,,1,5")
    assert "field_vanished" not in exports.run(way, approve_deletes=approves)
    assert sql("SELECT count(*), count(price) FROM things") == [(21, 21)]
    assert sql("SELECT * FROM crawl_quarantine") == []


@pytest.mark.parametrize(
    ("column", "keys", "clashes"),
    [("uuid", "", True), ("uuid", ", log: true", False), ("city", "", False), ("city", ", field: at", False)],
)
def test_a_later_file_replaces_a_record_unless_it_is_another(
    server, make_source, run, sql, notes, column, keys, clashes
):
    first = datetime.now(UTC).date() - timedelta(3)
    for day, value in enumerate(["old", "new"]):
        server.route(f"/{first + timedelta(day)}", f"n,at,{column}\n1,{first},{value}\n".encode())
    cursor = f"{{start: {first}, window: 1d{keys}}}"
    source = make_source(f"api: {{url: '{server.url}/${{since}}', format: csv, cursor: {cursor}}}\nkey: n")
    for mode in ("full", "incremental", "full"):
        alert = notes(run(source, mode), "key_clash")
        assert (bool(alert), "`api.cursor.log: true`" in alert) == (clashes, clashes)
        assert sql(f"SELECT {column} FROM things") == [("new",)]


@pytest.mark.parametrize(
    ("name", "more", "is_told"),
    [
        ("${since}.csv", "", True),
        ("${since}", "", False),
        ("${since}.csv", ", without_range: {url: URL}", False),
    ],
)
def test_dated_files_without_a_window_are_told_of(server, make_source, run, notes, name, more, is_told):
    server.fallback = lambda seen: b"id\n1\n"
    keys = f"format: csv, cursor: {{start: 2026-01-01, format: '%Y-%m-%d'}}{more.replace('URL', server.url)}"
    source = make_source(f"api: {{url: '{server.url}/{name}', {keys}}}\nkey: id")
    assert ("`cursor.window`" in notes(run(source), "drift_found")) is is_told

"""A tombstone that has the version of a live record, so that only their order tells which is later."""

from datetime import UTC, datetime, timedelta

import pytest

from recrawl.engine.verify import verify
from recrawl.store.database import Database


def day(ago):
    return f"{datetime.now(UTC) - timedelta(days=ago):%Y-%m-%d}"


def test_the_later_days_file_wins(server, make_source, run, told, active, database_url):
    def serve(ago, *rows):
        lines = "".join(f"{number},{day(4)}T10:00:00Z,{mark}\n" for number, mark in rows)
        server.route(f"/{day(ago)}", f"id,at,gone\n{lines}".encode())

    serve(4, (1, ""), (2, ""), (3, ""))
    serve(3, (1, "1"), (2, "1"))
    serve(2, (2, ""))
    server.route(f"/{day(1)}", f"id,at,gone\n3,{day(1)}T10:00:00Z,\n".encode())
    cursor = f"{{field: at, start: {day(4)}, window: 1d}}"
    source = make_source(
        f"api: {{url: '{server.url}/${{since}}', format: csv, deleted_if: gone, cursor: {cursor}}}\n"
        "key: id\nworkers: 3"
    )
    for _ in range(2):
        report = run(source, "full")
        assert told(report, "drift_found") + told(report, "warning") == ""
        assert sorted(active("id, at")) == [2, 3]
        asked = [seen.path for seen in server.log if "robots" not in seen.path]
        assert asked[:5] == sorted(asked[:5])
        server.log.clear()
    with Database(database_url) as db:
        assert verify(db, source).differing == 0


@pytest.mark.parametrize("is_newest_first", [False, True])
def test_a_log_is_read_in_its_order_or_is_loud(server, make_source, run, told, active, is_newest_first):
    events = [(1, 3, False), (2, 2, False), (2, 2, True), (1, 1, True), (1, 1, False)]
    listed = [{"id": number, "at": day(ago), "gone": gone} for number, ago, gone in events]
    server.route("/log", listed[::-1] if is_newest_first else listed)
    keys = "params: {since: '${since}'}, deleted_if: gone, cursor: {field: at, log: true}"
    report = run(make_source(f"api: {{url: '{server.url}/log', {keys}}}\nkey: id"))
    if is_newest_first:
        assert "ask for the oldest first" in told(report, "drift_found")
    else:
        assert (told(report, "drift_found"), list(active("id, at"))) == ("", [1])


@pytest.mark.parametrize("size", [2, 3, 9])
@pytest.mark.parametrize("is_newest_first", [False, True])
def test_versions_that_tie_in_a_log(server, make_source, run, told, sql, is_newest_first, size):
    events = [(1, 4, "new"), (2, 3, "new"), (1, 2, "paid"), (1, 2, "sent"), (2, 1, "paid"), (2, 1, "sent")]
    log = [{"id": id, "n": n, "at": day(ago), "state": state} for id, (n, ago, state) in enumerate(events)]

    def listing(seen):
        listed = [each for each in log if each["at"] >= seen.query["since"][:10]]
        return (listed[::-1] if is_newest_first else listed)[int(seen.query["o"]) :][:size]

    server.route("/log", listing)
    keys = "params: {since: '${since}', o: '${page}'}, paginate: {counter: {step: records}}"
    source = make_source(
        f"api: {{url: '{server.url}/log', {keys}, cursor: {{field: at, log: true}}}}\nkey: n"
    )
    for mode in ("full", "incremental", "full"):
        alert = told(run(source, mode), "key_clash")
        if is_newest_first:
            assert "ask for the oldest first" in alert
        else:
            assert (alert, sql(f"SELECT state FROM {source.name}")) == ("", [("sent",)] * 2)

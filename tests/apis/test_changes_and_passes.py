"""APIs that list tombstones only among their changes, which a full pass does not ask for."""

import pytest

from recrawl.engine.verify import verify
from recrawl.store.database import Database
from tests.support.commands import invoke
from tests.support.server import Reply

SYNC = "params: {from: '${sync}'}, sync: next"
CURSOR = "params: {from: '${since}'}, cursor: {field: at, start: earliest, overlap: 0s}"


@pytest.fixture
def changes(server):
    """The log of a source that began with records 1 to 5."""
    log = []

    def serve(seen):
        if "from" in seen.query:
            since = seen.query["from"]
            items = log[int(since) :] if since.isdigit() else [each for each in log if each["at"] > since]
        else:
            first = [{"id": number, "at": "2026-01-01T00:00:00Z"} for number in range(1, 6)]
            items = [
                each for each in {each["id"]: each for each in first + log}.values() if "gone" not in each
            ]
        return {"items": items, "next": str(len(log))}

    server.route("/things", serve)
    return log


def change(number, day, **keys):
    return {"id": number, "at": f"2026-01-{day:02}T00:00:00Z", **keys}


@pytest.mark.parametrize("keys", [SYNC, CURSOR])
@pytest.mark.parametrize("misses", ["never", 2])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_pass_steps_over_no_tombstone(changes, api, run, active, server, keys, misses, is_edited):
    def source(fields="id: {}"):
        return api(
            f"{keys}, records: items, deleted_if: gone", fields=fields, more=f"deletes: {{misses: {misses}}}"
        )

    run(source())
    run(source(), "full")
    assert len(server.log) == 2
    changes += [change(2, 2, gone=True), change(3, 3, gone=True), change(3, 4), change(4, 5)]
    report = run(source("id: {}, at: {}")) if is_edited else run(source(), "full")
    assert (report.mode, report.status, active()) == ("full", "succeeded", [1, 3, 4, 5])


@pytest.mark.parametrize("keys", [SYNC, CURSOR])
def test_nor_that_of_a_quarantined_record(changes, api, run, active, keys):
    def source(field):
        more = "deletes: {misses: never}"
        return api(f"{keys}, records: items, deleted_if: gone", fields=f"id: {{}}, n: {field}", more=more)

    changes.append(change(6, 2, n="n/a"))
    assert run(source("{type: integer}")).rows["quarantined"] == 1
    changes.append(change(6, 3, gone=True))
    for mode in ("incremental", "replay"):
        run(source("{type: integer, nulls: [n/a]}"), mode)
    assert active() == [1, 2, 3, 4, 5]


def test_a_pass_does_without_a_token_that_has_expired(api, run, active, server):
    listed = [{"id": 1}, {"id": 2}]
    server.route("/things", lambda seen: Reply("", 410) if seen.query else {"items": listed, "next": "1"})
    run(source := api(f"{SYNC}, records: items, deleted_if: gone"))
    listed.pop()
    assert [run(source, "full").status for _ in range(2)] == ["succeeded"] * 2
    assert active() == [1]


def test_the_changes_may_list_a_record_several_times(changes, api, run, sql, notes):
    run(source := api(f"{SYNC}, records: items", fields="id: {}, name: {}"))
    changes += [change(1, 2, name="first"), change(1, 3, name="last")]
    assert notes(run(source), "key_clash") == ""
    assert sql("SELECT name FROM things WHERE id = '1'") == [("last",)]


def test_a_listing_that_pauses_keeps_its_first_pages_validator(api, server, run):
    def serve(seen):
        following = {} if seen.query else {"next": "/things?rest=1"}
        return Reply(
            {"items": [{"id": len(seen.query)}], **following}, headers={"ETag": str(len(server.log))}
        )

    server.route("/things", serve)
    keys = "params: {from: '${sync}'}, records: items, paginate: {next: next, max_pages: 1}"
    source = api(f"""{keys}, sync: "header('ETag')" """)
    assert [run(source).status for _ in range(3)] == ["incomplete", "succeeded", "succeeded"]
    assert server.log[-1].query == {"from": "1"}


@pytest.mark.parametrize(("is_held", "misses"), [(False, 2), (False, "never"), (True, "never")])
def test_a_reset_loses_no_tombstone(
    changes, api, run, active, capsys, monkeypatch, database_url, is_held, misses
):
    monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)
    source = api(f"{SYNC}, records: items, deleted_if: gone", more=f"deletes: {{misses: {misses}}}")
    changes += [change(number, 2) for number in range(6, 21)]
    run(source)
    changes += [change(number, 3, gone=True) for number in range(6, 21)]
    assert not is_held or run(source).rows["held"] == 15
    assert invoke(capsys, "reset", "things", "--yes").status == 0
    assert run(source).rows["held"] == 15
    invoke(capsys, "run", "things", "--approve-deletes")
    assert active() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("at", ["0001-01-01T00:00:00Z", "1969-01-01T00:00:00Z"])
def test_nothing_is_before_the_earliest(api, server, run, active, database_url, at):
    listed = [change(1, 1), {"id": 2, "at": at}]
    server.route("/things", lambda seen: listed)
    run(source := api(CURSOR, more="deletes: {misses: 1}"))
    listed.pop()
    with Database(database_url) as db:
        assert list(verify(db, source).keys("extra")) == [["2"]]
    run(source, "full")
    assert active() == [1]

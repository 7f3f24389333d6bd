"""Tokens that are no texts, sync tokens, and ranges that hold more than the server gives."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from recrawl.apis.read.bounds import Bounds
from recrawl.apis.read.paging import as_count
from recrawl.engine.engine import Engine
from recrawl.engine.request import RunRequest
from recrawl.source.versions import to_version
from tests.support.reading import numbered, read
from tests.support.server import Reply
from tests.support.services import zulu

PAGED = "records: items, paginate: {token: after, max_pages: 1}"


@pytest.mark.parametrize(
    ("token", "keys", "sent"),
    [
        ('[2.50,"k",null]', "method: POST, body: {after: '${page}'}", '{"after":[2.50,"k",null]}'),
        ('[2,"k"]', """method: POST, body: '{"after": "${page}"}'""", '{"after": [2,"k"]}'),
        ('[2,"k"]', "params: {after: '${page}'}", {"after": '[2,"k"]'}),
        ('{"z":"-||","at":7}', "params: {q: x, z: '${page}'}", {"q": "x", "z": "-||", "at": "7"}),
        ('{"z":"-||","at":7}', "params: {key: '${page:json}'}", {"key": '{"z":"-||","at":7}'}),
        ('{"z":"-||","at":7}', "params: {from: '${page.at}'}", {"from": "7"}),
    ],
)
def test_a_list_or_an_object_goes_back_as_it_came_also_in_a_later_run(api, server, token, keys, sent):
    pages = iter([f'{{"items": [{{"id": 0}}], "after": {token}}}', '{"items": [{"id": 1}], "after": []}'])
    server.route("/things", lambda _: next(pages).encode())
    source = api(f"{PAGED}, {keys}")
    rest = read(source, position=json.loads(json.dumps(read(source).position)))
    assert (rest.ids, rest.ending.state) == ([1], "done")
    assert (server.log[1].body.decode() or server.log[1].query) == sent


@pytest.mark.parametrize(
    ("text", "total"), [("items 0-1/5", 5), ("0-24/3573", 3573), ("*/0", 0), ("0-24/*", None), ("12", 12)]
)
def test_content_range_gives_the_total(text, total):
    assert as_count(text, "total") == total


START = datetime(2024, 1, 1, tzinfo=UTC)
YEAR = Bounds(None, to_version(START), to_version(START + timedelta(366)))
RANGED = (
    "records: items, params: {a: '${since}', b: '${until}', at: '${page}'}, "
    "paginate: {counter: {step: records}%s}, cursor: {field: at}, "
)


def capped(rows, total=len, cap=10):
    """Excludes both ends of a range, and refuses to page past its cap."""

    def answer(seen):
        found = [row for row in rows if seen.query["a"] < row["at"] < seen.query["b"]]
        if (at := int(seen.query["at"])) >= cap:
            return Reply({"message": "too deep"}, 422)
        return {"items": found[at : at + 5], "total": total(found)}

    return answer


def dated(days):
    return [{"id": number, "at": zulu(START + timedelta(day))} for number, day in enumerate(days)]


@pytest.mark.parametrize(
    ("keys", "total"),
    [("total: total", len), ("cap: 10", len), ("cap: 10, total: total", lambda found: min(len(found), 10))],
)
def test_a_range_is_split_until_it_fits(api, server, keys, total):
    rows = dated([183, 91.5, *range(300, 330)])  # The first two lie on seams.
    server.route("/things", capped(rows, total))
    whole = read(api(RANGED % "" + keys), YEAR)
    assert (set(whole.ids), whole.ending.state) == (set(range(32)), "done")


def test_a_split_goes_on_after_a_pause(api, server):
    answer = capped(dated(range(1, 360, 10)))
    server.route("/things", lambda seen: answer(seen) if len(server.log) % 9 else Reply({}, 402))
    source = api(RANGED % "" + "total: total, rules: [{status: 402, then: pause}]")
    ids, position = set(), None
    for _ in range(9):
        part = read(source, YEAR, position)
        ids.update(part.ids)
        if part.ending.state != "paused":
            break
        position = json.loads(json.dumps(part.position))
    assert (ids, part.ending.state) == (set(range(36)), "done")


@pytest.mark.parametrize(
    ("rows", "total", "reason"),
    [
        (dated([5] * 11), len, "which cannot be split"),
        (dated(range(20, 360, 50)), lambda found: len(found) + 1, "after 7 of the 8 records"),
    ],
)
def test_what_no_split_can_cure_stays_short(api, server, rows, total, reason):
    server.route("/things", capped(rows, total))
    ending = read(api(RANGED % "" + "total: total"), YEAR).ending
    assert ending.state == "short"
    assert reason in ending.reason
    assert len(server.log) < 50


class Feed:
    def __init__(self, url):
        self.url, self.log, self.oldest, self.breaks = url, numbered(3), 0, False

    def __call__(self, seen):
        if "sync" not in seen.query:
            found = [row for row in {row["id"]: row for row in self.log}.values() if "gone" not in row]
        elif int(seen.query["sync"]) < self.oldest:
            return Reply({"error": "fullSyncRequired"}, 410)
        else:
            found = self.log[int(seen.query["sync"]) :]
        at = int(seen.query.get("at", 0))
        if at + 2 < len(found):
            return {"items": found[at : at + 2], "after": at + 2}
        link = f"{self.url}/things?sync={len(self.log)}"
        return Reply("no", 400) if self.breaks else {"items": found[at:], "sync": len(self.log), "link": link}


SYNCED = "records: items, paginate: {token: after}, deleted_if: gone, "


def test_a_sync_token_moves_only_in_the_commit_and_expires_into_a_full_pass(
    api, server, run, active, sql, database_url
):
    server.route("/things", feed := Feed(server.url))
    source = api(SYNCED + "sync: sync, params: {sync: '${sync}', at: '${page}'}", more="deletes: {misses: 1}")
    run(source)
    feed.log += [{"id": 0, "gone": True}, *numbered(3, 6)]
    feed.breaks = True
    assert run(source).status == "failed"
    feed.breaks = False
    with Engine(source, database_url) as engine:
        run_id = engine.acquire(RunRequest.parse(source, None))
        engine.load(run_id, 0)
        engine.release(run_id, "stopped before the commit")
    assert sql("SELECT sync_token FROM crawl_cursors") == [("3",)]
    feed.log += numbered(6, 7)
    assert (run(source).mode, active()) == ("incremental", [1, 2, 3, 4, 5, 6])
    server.log.clear()
    assert (run(source).status, [seen.query for seen in server.log]) == ("succeeded", [{"sync": "8"}])

    feed.log += [{"id": 1, "gone": True}, {"id": 7}]
    feed.oldest = 9
    report = run(source)
    assert (report.status, report.mode, active()) == ("succeeded", "full", [2, 3, 4, 5, 6, 7])
    assert sql("SELECT sync_token FROM crawl_cursors") == [("10",)]


def test_a_pass_that_was_read_and_never_committed_does_not_stand_in_for_a_run(
    api, server, run, active, database_url
):
    server.route("/things", feed := Feed(server.url))
    source = api(SYNCED + "sync: sync, params: {sync: '${sync}', at: '${page}'}")
    with Engine(source, database_url) as engine:
        run_id = engine.acquire(RunRequest.parse(source, None))
        engine.load(run_id, 0)
        engine.release(run_id, "stopped before the commit")
    feed.log += numbered(3, 4)
    assert (run(source).status, active()) == ("succeeded", [0, 1, 2, 3])


def test_a_sync_link_is_requested_as_given_and_a_missing_token_is_loud(api, server):
    server.route("/things", Feed(server.url))
    link = json.loads(read(source := api(SYNCED + "sync: link, params: {at: '${page}'}")).ending.sync_token)
    assert read(source, Bounds(given={"sync": link})).ids == []
    assert server.log[-1].target == "/things?sync=3"
    ending = read(api(SYNCED + "sync: snyc, params: {at: '${page}'}")).ending
    assert (ending.state, ending.sync_token) == ("short", None)


def test_a_sync_token_that_is_a_validator_is_the_first_pages(server, api, run):
    def answer(seen):
        page = int(seen.query.get("page", 1))
        return Reply({"items": [{"id": page}], "next": "?page=2" * (page == 1)}, headers={"ETag": f"v{page}"})

    server.route("/things", answer)
    source = api(
        "records: items, params: {since: '${sync}'}, paginate: {next: next}, sync: \"header('ETag')\""
    )
    run(source), run(source)
    assert server.log[-2].query["since"] == "v1"


@pytest.mark.parametrize("slow", ["inbox", "archive"])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_synced_tombstone_speaks_only_for_its_own_listing(api, server, run, active, notes, slow, workers):
    logs = {"inbox": [{"id": 1}, {"id": 3}], "archive": [{"id": 2}]}

    def changes(seen):
        log = logs[seen.query["box"]]
        time.sleep(0.05 * (seen.query["box"] == slow))
        latest = {each["id"]: each for each in log[int(seen.query.get("since", 0)) :]}
        return {"results": list(latest.values()), "last": len(log)}

    server.route("/things", changes)
    keys = "each: [inbox, archive], params: {box: '${item}', since: '${sync}'}, records: results, sync: last"
    run(source := api(f"{keys}, deleted_if: gone", more=f"workers: {workers}"))
    logs["inbox"] += [{"id": 1, "gone": True}, {"id": 2}]
    logs["archive"] += [{"id": 2, "gone": True}, {"id": 1}]
    for mode in (None, "full", None):
        assert (notes(run(source, mode), "warning"), active()) == ("", [1, 2, 3])
    logs["archive"].append({"id": 1, "gone": True})
    for mode in (None, "full"):
        run(source, mode)
        assert active() == [2, 3]

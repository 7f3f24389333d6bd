"""A listing that ends early, while a count that the file does not name says that there is more."""

import pytest

from recrawl.engine.engine import Engine
from recrawl.engine.request import RunRequest
from recrawl.engine.verify import verify
from recrawl.store.database import Database
from tests.support.reading import numbered
from tests.support.server import Reply

PAGING = {
    "next": "paginate: {next: next}",
    "token": "params: {at: '${page}'}, paginate: {token: after}",
    "offset": "params: {at: '${page}'}, paginate: {counter: {step: records}}",
}


class Things:
    """Fourteen records in pages of four, of which none is served from `cut` on."""

    def __init__(self, server, api):
        self.rows, self.cut, self._api = numbered(14), 99, api
        self.count = lambda page: len(self.rows)
        self.place = lambda count: ({"count": count}, {})
        server.route("/things", self.answer)

    def source(self, paging="next", more=""):
        return self._api(f"records: items, {PAGING[paging]}{more}", more="deletes: {misses: 1}")

    def answer(self, seen):
        at, listed = int(seen.query.get("at", 0)), self.rows[: self.cut]
        page, after = listed[at : at + 4], at + 4 if at + 4 < len(listed) else None
        envelope, headers = self.place(self.count(page))
        body = {"items": page, "after": after, "next": after and f"/things?at={after}"}
        return Reply(body | envelope, headers=headers)


@pytest.fixture
def things(server, api):
    return Things(server, api)


@pytest.mark.parametrize(
    ("paging", "cut", "place"),
    [
        ("next", 8, lambda count: ({"count": count}, {})),
        ("next", 4, lambda count: ({"total": count}, {})),
        ("token", 12, lambda count: ({"meta": {"total": count}}, {})),
        ("offset", 8, lambda count: ({}, {"X-Total-Count": count})),
    ],
)
def test_a_count_that_was_exact_is_believed(things, run, active, paging, cut, place):
    things.place, source = place, things.source(paging)
    run(source)
    things.cut = cut
    for _ in range(3):
        report = run(source)
        assert (report.status, active()) == ("incomplete", list(range(14)))
        assert f"ended after {cut} records, but its answers count 14" in report.error
    things.cut = 99
    del things.rows[12:]
    assert (run(source).status, active()) == ("succeeded", list(range(12)))


@pytest.mark.parametrize("count", [len, lambda page: 500, lambda page: 15], ids=["page", "all", "estimate"])
def test_a_count_that_was_never_exact_is_not(things, run, active, notes, count):
    things.count, source = count, things.source()
    for size in (14, 12, 8, 3):
        del things.rows[size:]
        report = run(source)
        assert (report.status, active()) == ("succeeded", list(range(size)))
        assert notes(report, "warning") + notes(report, "drift_found") == ""


@pytest.mark.parametrize("sizes", [(14, 13, 12), (3, 2)])
def test_a_count_that_falls_behind_loses_its_credit(things, run, active, sizes):
    things.count, source = lambda page: sizes[0], things.source()
    for size in sizes:
        del things.rows[size:]
        assert (run(source).status, active()) == ("succeeded", list(range(size)))


@pytest.mark.parametrize("way_out", ["approval", "another listing"])
def test_a_count_that_has_come_to_mean_more(things, run, active, database_url, way_out):
    things.count, source = lambda page: 14, things.source()
    run(source)
    del things.rows[12:]
    assert run(source).status == "incomplete"
    if way_out == "approval":
        with Engine(source, database_url) as engine:
            engine.run(RunRequest.parse(source, None, approve_deletes=True))
    else:
        source = things.source(more=", params: {state: open}")
    assert (run(source).status, active()) == ("succeeded", list(range(12)))


@pytest.fixture
def linked(server, api):
    """A source of two pages, and the ids on the second."""
    second = [4, 5, 6]

    def answer(seen):
        ids, after = (second, None) if "at" in seen.query else ([1, 2, 3], "/things?at=1")
        return {"items": [{"id": id} for id in ids], "next": after}

    server.route("/things", answer)
    return api(f"records: items, {PAGING['next']}"), second


def test_verify_does_not_pass_pages_that_repeat_records(linked, run, database_url):
    source, second = linked
    second[:] = [4, 1, 5]
    run(source)
    with Database(database_url) as db:
        assert "may skip others" in verify(db, source).error


def test_pages_that_may_skip_records_flag_no_row(linked, run, active):
    source, second = linked
    run(source)
    second[:] = [4, 1, 5]
    assert ([run(source).rows["held"] for _ in range(3)], active()) == ([1] * 3, [1, 2, 3, 4, 5, 6])
    second[:] = [4, 5]
    assert ([run(source).rows["held"] for _ in range(2)], active()) == ([0] * 2, [1, 2, 3, 4, 5])

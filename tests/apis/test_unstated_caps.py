"""A server that gives only the first results of a query, and counts no further, if it counts at all."""

import pytest

from recrawl.engine.verify import verify
from recrawl.store.database import Database
from tests.support.server import Reply

BEGIN = 1_700_000_000
ORDERS = {
    "oldest": lambda row: row["at"],
    "newest": lambda row: -row["at"],
    "id": lambda row: row["id"] * 7 % 11,
}


class Search:
    def __init__(self, server, api):
        self._api, self.rows, self.cap, self.order, self.size = api, [], 20, "newest", 5
        self.heeds_range, self.requests = True, 0
        server.route("/things", self.answer)

    def grow_to(self, size):
        self.rows += [{"id": n, "at": BEGIN + 60 * n} for n in range(len(self.rows), size)]

    def source(self, keys="total: total", until="until: '${until}', ", misses=2):
        return self._api(
            f"records: items, params: {{since: '${{since}}', {until}at: '${{page}}'}}, "
            f"paginate: {{counter: {{step: records}}}}, cursor: {{field: at, format: epoch}}, {keys}",
            more=f"deletes: {{misses: {misses}}}",
        )

    def answer(self, seen):
        self.requests += 1
        query = seen.query if self.heeds_range else {}
        since, until, at = int(query.get("since", 0)), int(query.get("until", 2**40)), int(seen.query["at"])
        listed = sorted((row for row in self.rows if since <= row["at"] <= until), key=ORDERS[self.order])
        listed = listed[: self.cap]
        return Reply({"items": listed[at : at + self.size], "total": len(listed)})


@pytest.fixture
def search(server, api):
    return Search(server, api)


@pytest.mark.parametrize("order", ORDERS)
def test_a_total_at_a_usual_cap_is_questioned_in_the_first_run(search, run, active, order):
    search.cap, search.size, search.order = 500, 200, order
    search.grow_to(540)
    report = run(search.source())
    assert report.status == "incomplete"
    assert "gives 500 records for one query" in report.error
    assert "Set `api.cap: 500`," in report.error
    assert run(search.source("total: total, cap: 500")).status == "succeeded"
    assert active() == list(range(540))


@pytest.mark.parametrize("misses", [1, 2])
@pytest.mark.parametrize("keys", ["total: total", ""])
@pytest.mark.parametrize("order", ORDERS)
def test_a_source_that_outgrows_a_cap_loses_no_row(search, run, active, order, keys, misses):
    search.order, source = order, search.source(keys, misses=misses)
    search.grow_to(18)
    run(source)
    search.grow_to(23)
    run(source)
    reports = [run(source, "full") for _ in range(misses + 1)]
    assert active() == list(range(23))
    assert [report.status for report in reports[-2:]] == ["incomplete"] * 2
    assert "`api.cap: 20`" in reports[-1].error


def test_a_table_that_only_grows_is_capped_too(search, run):
    search.cap, search.size = 500, 200
    search.grow_to(540)
    assert "Set `api.cap: 500`," in run(search.source(misses="never")).error


def test_without_an_end_the_advice_is_to_send_one(search, run):
    search.cap, search.size, search.order = 500, 200, "oldest"
    search.grow_to(501)
    assert "and send ${until}" in run(search.source(until="")).error


@pytest.mark.parametrize("heeds_range", [True, False])
@pytest.mark.parametrize("keys", ["total: total", ""])
def test_a_whole_listing_that_ends_on_a_full_page_flags_its_deletes(search, run, active, keys, heeds_range):
    search.cap, search.heeds_range, source = 99, heeds_range, search.source(keys)
    search.grow_to(22)
    run(source)
    del search.rows[20:]
    assert [run(source, "full").status for _ in range(2)] == ["succeeded"] * 2
    assert active() == list(range(20))


@pytest.mark.parametrize(
    ("keys", "size", "requests"), [("total: total", 500, 6), ("total: total", 499, 5), ("", 500, 4)]
)
def test_what_the_question_costs(search, run, keys, size, requests):
    search.cap, search.size = 9999, 200
    search.grow_to(size)
    assert (run(search.source(keys)).status, search.requests) == ("succeeded", requests)


def test_verify_finds_a_cap_that_no_run_asked_about(search, run, database_url):
    search.grow_to(23)
    source = search.source("")
    assert run(source).status == "succeeded"
    with Database(database_url) as db:
        assert "`api.cap: 20`" in verify(db, source).error


@pytest.mark.parametrize("size", [999, 1040])
def test_without_a_range_a_run_can_only_point_to_the_number(search, api, run, notes, size):
    search.cap, search.size = 1000, 500
    search.grow_to(size)
    report = run(
        api("records: items, total: total, params: {at: '${page}'}, paginate: {counter: {step: records}}")
    )
    assert (report.status, "exactly 1,000 records" in notes(report, "info")) == ("succeeded", size > 1000)


@pytest.mark.parametrize("pages", [99, 2])
def test_a_stated_cap_counts_the_records_that_a_filter_leaves_out(search, api, run, active, pages):
    search.grow_to(30)
    source = api(
        "records: 'items[?id > `4` && id != `20`]', "
        "params: {since: '${since}', until: '${until}', at: '${page}'}, "
        f"paginate: {{counter: {{step: records}}, max_pages: {pages}}}, "
        "cursor: {field: at, format: epoch}, cap: 20"
    )
    assert any(run(source).status == "succeeded" for _ in range(99))
    assert active() == [n for n in range(5, 30) if n != 20]


def test_a_total_at_a_stated_cap_asks_for_no_pass(search, run):
    search.grow_to(30)
    source = search.source("total: total, cap: 20")
    assert [run(source).mode for _ in range(4)] == ["full", *["incremental"] * 3]

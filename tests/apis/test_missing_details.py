"""Records that are listed, though their detail is not found."""

import pytest

from recrawl.engine.engine import Engine
from recrawl.engine.request import RunRequest
from recrawl.engine.verify import verify
from recrawl.store.database import Database
from tests.support.server import Reply
from tests.support.sources import FakeApi


@pytest.fixture
def listed(server):
    rows = [{"id": 1}, {"id": 2}]
    server.route("/things", lambda seen: rows)
    server.route("/things/1", lambda seen: {"id": 1})
    return rows


@pytest.fixture
def source(api, server):
    return api(f"detail: {{url: '{server.url}/things/${{record.id}}'}}")


@pytest.fixture
def told(sql):
    query = "SELECT unnest(samples) FROM crawl_notes WHERE subject = 'missing details' AND run_id = %s"
    return lambda report: [key for (key,) in sql(query, report.run_id)]


def test_the_second_pass_tells_of_them_until_they_are_approved(
    listed, source, run, told, active, database_url
):
    assert [told(run(source)) for _ in range(3)] == [[], ["2"], ["2"]]
    with Engine(source, database_url) as engine:
        assert told(engine.run(RunRequest.parse(source, "full", approve_deletes=True))) == []
    listed.append({"id": 3})
    assert ([told(run(source)) for _ in range(2)], active()) == ([[], ["3"]], [1])


def test_a_record_that_is_deleted_just_after_its_listing_is_no_alert(listed, source, run, told):
    run(source)
    listed[1] = {"id": 3}
    assert told(run(source)) == []


@pytest.mark.parametrize(("address", "alerts"), [("id", []), ("name", ["1"])])
def test_a_row_whose_detail_is_lost_by_a_rename_is_told_of(listed, api, server, run, told, address, alerts):
    listed[:] = [{"id": 1, "name": "1"}]
    run(source := api(f"detail: {{url: '{server.url}/things/${{record.{address}}}'}}"))
    listed[0]["name"] = "a.b"
    server.route("/things/1", Reply("", 404))
    assert [told(run(source, "full")) for _ in range(3)] == [[], alerts, alerts]


def test_verify_counts_them(listed, source, run, database_url):
    run(source)
    with Database(database_url) as db:
        assert "as their detail is not found: 1" in verify(db, source).summary()


@pytest.fixture
def tagged(listed, server):
    def answer(seen):
        tag = f'"{hash(str(listed))}"'
        return Reply(listed, 304 if seen.headers.get("If-None-Match") == tag else 200, {"ETag": tag})

    server.route("/things", answer)


@pytest.mark.parametrize("had_a_row", [False, True])
def test_a_304_does_not_keep_a_late_detail_from_being_asked_for(
    tagged, source, run, server, active, had_a_row
):
    if had_a_row:
        server.route("/things/2", lambda seen: {"id": 2})
        run(source)
        server.route("/things/2", lambda seen: Reply("", 404))
    run(source, "full")
    run(source)
    server.route("/things/2", lambda seen: {"id": 2})
    run(source)
    assert (active(), run(source).requests) == ([1, 2], 1)


def test_a_304_does_not_use_up_the_refresh_of_the_details(tagged, source, run, server, sql):
    server.route("/things/2", lambda seen: {"id": 2})
    run(source)
    sql("UPDATE crawl_apis SET details_at = details_at - interval '8 days'")
    assert [run(source).requests for _ in range(2)] == [3, 1]


@pytest.mark.parametrize("returns", [True, False])
def test_a_detail_that_a_pass_does_not_find_is_asked_for_again_a_few_times(
    server, make_source, run, active, returns
):
    api, away = FakeApi(server, 5), set()
    server.fallback = lambda seen: Reply("", 404) if (id := int(seen.path[3:])) in away else api.records[id]
    source = make_source(api.yaml(f"detail: {{url: '{server.url}/d/${{record.id}}'}}"), name="things")
    run(source)
    away.add(2)
    run(source, "full")
    assert active() == [1, 3, 4, 5]
    away -= {2} if returns else set()
    for _ in range(5):
        run(source)
    assert (2 in active()) == returns
    run(source, "full")
    server.log.clear()
    run(source)
    assert [seen.path for seen in server.log] == ["/items"]


@pytest.mark.parametrize(
    ("detail", "field", "status"),
    [
        ({"ok": False, "error": "ratelimited"}, "name", "incomplete"),
        ({"error": {"code": 17}, "message": "slow down"}, "name", "incomplete"),
        ({"code": 429, "message": "slow down"}, "name", "incomplete"),
        ({"code": 429, "message": "Too Many Requests"}, "code", "succeeded"),
        (Reply({"status": "processing"}, 202), "name", "incomplete"),
        ({"status": "failed", "error": "disk full"}, "error", "succeeded"),
        ({"status": "error", "message": "Internal error"}, "name", "incomplete"),
        ({"status": "error", "message": "The build broke"}, "status", "succeeded"),
        ({"errcode": 60011, "errmsg": "no privilege"}, "name", "incomplete"),
        ({"Response": "False", "Error": "Request limit reached"}, "name", "incomplete"),
        ({"success": False, "message": "try again", "data": None}, "name", "incomplete"),
        ({"detail": "Not found."}, "name", "incomplete"),
        ({"status": "error"}, "name", "succeeded"),
        ({"status": "ok"}, "name", "succeeded"),
        ({"message": "Hello"}, "message", "succeeded"),
        ({"id": 2, "error": "disk full"}, "name", "succeeded"),
    ],
)
def test_an_error_that_comes_with_200_is_no_detail(listed, server, api, run, detail, field, status):
    server.route("/things/2", lambda seen: detail)
    keys = f"detail: {{url: '{server.url}/things/${{record.id}}'}}"
    assert run(api(keys, fields=f"id: {{}}, {field}: {{}}")).status == status


def test_a_message_does_not_empty_learned_columns(listed, server, make_source, run, sql):
    server.route("/things/1", lambda seen: {"price": 1})
    server.route("/things/2", lambda seen: {"price": 2})
    source = make_source(
        f"api: {{url: {server.url}/things, detail: {{url: '/things/${{record.id}}'}}}}\nkey: id"
    )
    run(source)
    server.route("/things/2", lambda seen: {"message": "API rate limit exceeded"})
    assert run(source, "full").status == "incomplete"
    assert sql("SELECT price FROM things WHERE id = 2") == [(2,)]


@pytest.mark.parametrize(
    ("keys", "listing", "detail", "step"),
    [
        ("json", [{"id": 1, "s": {"a": 1, "b": 1}}], {"id": 1, "s": {"b": 2}}, "."),
        ("xml", "<r><i><id>1</id><s><a>1</a><b>1</b></s></i></r>", "<i><s><b>2</b></s></i>", "/"),
    ],
)
def test_a_detail_leaves_the_nested_values_that_it_lacks(server, api, run, sql, keys, listing, detail, step):
    server.route("/things", lambda seen: listing)
    server.route("/things/1", lambda seen: detail)
    fields = f"id: {{}}, a: {{path: s{step}a}}, b: {{path: s{step}b}}"
    run(api(f"format: {keys}, detail: {{url: '/things/${{record.id}}'}}", fields=fields))
    assert sql("SELECT a, b FROM things") == [("1", "2")]


def test_nor_does_it_drop_an_attribute(server, api, run, sql):
    server.route("/things", "<r><i><id>1</id><p cur='USD'>1</p></i></r>")
    server.route("/things/1", "<i><p>2</p></i>")
    run(
        api("format: xml, detail: {url: '/things/${record.id}'}", fields="id: {}, p: {}, cur: {path: p/@cur}")
    )
    assert sql("SELECT p, cur FROM things") == [("2", "USD")]

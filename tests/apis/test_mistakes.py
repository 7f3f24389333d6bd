"""Source files that are valid, and say something other than what their author meant."""

import pytest

from recrawl.records.extract.paths import condition
from tests.support.reading import numbered, read
from tests.support.server import Reply

AT = "2026-01-01T00:00:00Z"
RECORD = {"id": 1, "name": "a", "removed_at": None, "county": "b", "tags": [{"sku": 1}], "meta": {"gone": 0}}


@pytest.mark.parametrize(
    ("keys", "fields", "more", "meant"),
    [
        ("deleted_if: removedAt", "removed_at: {}", "", "removed_at"),
        ('deleted_if: "meta._gone == `1`"', "", "new_fields: add", "meta.gone"),
        ("deleted_if: meta.gnoe", "", "new_fields: warn", "meta.gone"),
        ("", "title: {path: nmae}", "", "name"),
        ("", "gone: {path: mta.gone}", "new_fields: ignore", "meta"),
        ("", "", "children: {tag: {}}", "tags"),
        ("", "", "children: {tags: {fields: {code: {path: SKU}}}}", "sku"),
        ("deleted_if: removed_at || removedAt", "", "", None),
        ("deleted_if: '@.removedAt'", "", "", None),
        ("deleted_if: deleted", "count: {}, names: {}", "", None),
        ("", "title: {path: nmae || name}, nme: {may_vanish: true}", "", None),
        ("", "name: {}, other: {path: Name}", "", None),
    ],
)
def test_a_name_that_is_nearly_a_key_of_the_records(api, server, run, notes, keys, fields, more, meant):
    server.route("/things", [RECORD])
    said = notes(run(api(keys, fields=f"id: {{}}, {fields}", more=more)), "drift_found")
    assert f"records have `{meant}`" in said if meant else not said


def test_a_misspelled_tombstone_is_told_of_from_its_first_record_until_it_is_corrected(
    api, server, run, notes, active
):
    rows = [{"id": 1, "seq": 1}, {"id": 2, "seq": 2}]
    server.route("/things", lambda seen: [row for row in rows if row["seq"] > int(seen.query["after"])])
    keys = "params: {after: '${since}'}, cursor: {field: seq, type: id}, deleted_if: %s"
    assert not notes(run(api(keys % "_deleted")), "drift_found")
    rows[0] = {"id": 1, "seq": 3, "deleted": True}
    assert all("`_deleted`" in notes(run(api(keys % "_deleted")), "drift_found") for _ in range(2))
    assert (notes(run(api(keys % "deleted")), "drift_found"), active()) == ("", [2])


@pytest.mark.parametrize(
    ("literal", "same", "different"),
    [
        ("`true`", [True, "true", "TRUE", "1", 1], [False, "false", "", None, "gone", 2, []]),
        ("`false`", [False, "false", "0", 0], [True, None, ""]),
        ("`1`", [1, "1", "1.0", True], [2, "one", "", None, "sNaN", [1]]),
        ("'1'", [1, "1"], [2, "01", None]),
        ("'gone'", ["gone"], ["Gone", True, False, 0, None]),
        ("`null`", [None, ""], [False, 0, "null"]),
    ],
)
def test_a_condition_compares_a_value_however_it_is_typed(literal, same, different):
    for operator, holding in (("==", same), ("!=", different)):
        holds = condition(f"state {operator} {literal}", xml=False)
        assert [value for value in same + different if holds({"state": value})] == holding


@pytest.mark.parametrize(
    ("token", "flag", "meant"),
    [("endCursor", "hasPreviousPage", "hasNextPage"), ("startCursor", "hasNextPage", "hasPreviousPage")],
)
def test_a_while_for_the_other_direction_is_refused_with_its_cure(api, server, token, flag, meant):
    def answer(seen):
        at = int(seen.query.get("at", 0))
        info = {token: str(at + 1), flag: at > 0, meant: at < 2}
        return {"things": {"nodes": [{"id": at}], "pageInfo": info}}

    server.route("/things", answer)
    keys = "records: things.nodes, params: {at: '${page}'}, paginate: {token: things.pageInfo.%s, %s}"
    ending = read(api(keys % (token, f"while: things.pageInfo.{flag}"))).ending
    assert ending.state == "short"
    cured = read(api(keys % (token, ending.reason.rpartition("; write ")[2])))
    assert (cured.ids, cured.ending.state) == ([0, 1, 2], "done")


@pytest.mark.parametrize(("pages", "read_to", "requests"), [("page", 7, 4), ("size", 7, 4), ("pages", 4, 3)])
def test_pages_too_few_for_the_count_in_the_answer_are_not_the_end(api, server, pages, read_to, requests):
    def answer(seen):
        page = int(seen.query["page"])
        return {
            "items": numbered(7)[2 * max(page, 1) - 2 :][:2],
            "page": page,
            "size": 2,
            "pages": 2,
            "total": 7,
        }

    server.route("/things", answer)
    result = read(
        api(f"records: items, params: {{page: '${{page}}'}}, paginate: {{counter: {{}}, pages: {pages}}}")
    )
    assert (result.ids, result.ending.state, len(server.log)) == (list(range(read_to)), "done", requests)


@pytest.mark.parametrize(("step", "limit", "doubted"), [(20, 5, True), (1, 5, True), (20, 20, False)])
def test_an_offset_with_a_wrong_step_is_told_its_cure(api, server, run, notes, step, limit, doubted):
    rows = numbered(12)
    server.route(
        "/things", lambda seen: {"items": rows[int(seen.query["at"]) :][:limit], "limit": limit, "total": 14}
    )
    keys = f"records: items, params: {{at: '${{page}}'}}, paginate: {{counter: {{step: {step}}}}}"
    assert ("step: records" in notes(run(api(keys)), "drift_found")) == doubted


@pytest.mark.parametrize(
    ("values", "total", "said"),
    [
        ([1, 2, 2, 2, 3], 5, "share the value"),
        ([1, 5, 4, 2, 3], 5, "not in the order"),
        ([1, 1, 2, 3, 4], 5, None),
        ([1, 2, 3, 4, 5], 9, None),
    ],
)
def test_a_token_from_the_last_record_is_doubted_on_two_signs(api, server, values, total, said):
    rows = [{"id": n, "n": value} for n, value in enumerate(values)]

    def answer(seen):
        return {"items": [row for row in rows if row["n"] > int(seen.query.get("gt", 0))][:3], "total": total}

    server.route("/things", answer)
    doubt = read(
        api("records: items, params: {gt: '${page}'}, paginate: {token: 'items[-1].n'}")
    ).ending.doubt
    assert said in doubt if said else not doubt


def test_a_feed_that_pages_by_its_sync_token_ends_where_that_stands_still(api, server):
    def answer(seen):
        items = numbered(5)[int(seen.query.get("since", 0)) :][:2]
        return {"items": items, "seq": int(seen.query.get("since", 0)) + len(items)}

    server.route("/things", answer)
    paginate = "paginate: {token: seq, params: {since: '${page}'}}"
    result = read(api(f"records: items, params: {{since: '${{sync}}'}}, sync: seq, {paginate}"))
    assert (result.ids, result.ending.state, result.ending.sync_token) == ([0, 1, 2, 3, 4], "done", "5")


@pytest.mark.parametrize(("shown", "status"), [("owner", "incomplete"), ("twin", "succeeded")])
def test_details_that_are_those_of_a_few_other_records(api, server, run, shown, status):
    server.route("/things", [{"id": n, "owner": n % 2, "twin": n if n > 2 else 0} for n in range(14)])
    server.route("/one", lambda seen: {"id": int(seen.query["id"])})
    report = run(api(f"detail: {{url: '{server.url}/one?id=${{record.{shown}}}'}}"))
    assert (report.status, "`detail.url`" in (report.error or "")) == (status, status != "succeeded")


def test_passes_that_never_read_their_tail_say_that_rows_stay_active(api, server, run, notes, active):
    rows = [{"id": n, "at": AT} for n in range(3)]
    server.route("/things", lambda seen: rows if seen.query["since"] < AT else Reply("too recent", 400))
    source = api("params: {since: '${since}'}, cursor: {field: at}", more="deletes: {misses: 1}")
    run(source)
    rows.pop()
    said = [notes(run(source, "full"), "rows_unconfirmed") for _ in range(3)]
    assert (["too recent" in each for each in said], active()) == ([False, True, True], [0, 1, 2])


def test_held_rows_that_return_in_an_older_version_are_no_longer_held(api, server, run, notes):
    rows = [{"id": n, "at": "2026-02-01T00:00:00Z"} for n in range(14)]
    server.route("/things", lambda seen: rows)
    source = api("params: {since: '${since}'}, cursor: {field: at}", more="deletes: {misses: 1}")
    run(source)
    del rows[2:]
    assert notes(run(source, "full"), "deletes_held")
    rows += [{"id": n, "at": AT} for n in range(2, 14)]
    report = run(source, "full")
    assert (notes(report, "deletes_held"), "older version" in notes(report, "drift_found")) == ("", True)

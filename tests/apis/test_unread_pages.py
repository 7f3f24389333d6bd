"""A first page that shows a next one is never quietly taken for the whole listing."""

import re

import pytest

from tests.support.reading import numbered, read
from tests.support.server import Reply

XML = "format: xml, records: //r"


@pytest.mark.parametrize("paginate", ["", ", paginate: {next: nxt}"])
@pytest.mark.parametrize(
    ("envelope", "headers"),
    [
        ({}, {"Link": '</2>; rel="next"'}),
        ({}, {"Next-Page": "/2"}),
        ({}, {"X-Pagination-Next": "/2"}),
        ({"next": "/2"}, {}),
        ({"next": "abc", "next_url": "/2"}, {}),
        ({"links": {"next": "/2"}}, {}),
        ({"_links": {"next": {"href": "/2"}}}, {}),
        ({"meta": {"pagination": {"nextPageUrl": "/2"}}}, {}),
        ({"@odata.nextLink": "/2"}, {}),
        ({"hydra:view": {"hydra:next": "/2"}}, {}),
        ({"more_topics_url": "/2"}, {}),
        ({"links": [{"rel": "self", "href": "/things"}, {"rel": "next", "href": "/2"}]}, {}),
        ({"link": [{"relation": "next", "url": "/2"}]}, {}),
    ],
)
def test_the_advised_key_reads_the_rest(api, server, envelope, headers, paginate):
    server.route("/things", Reply({"items": numbered(1), **envelope}, headers=headers))
    server.route("/2", {"items": [{"id": 1}]})
    result = read(api("records: items" + paginate))
    assert (result.ids, result.ending.state) == ([0], "short")
    advised = re.search("set `(paginate: .*?)`", result.ending.reason)[1]
    cured = read(api(f"records: items, {advised}"))
    assert (cured.ids, cured.ending.state) == ([0, 1], "done")


@pytest.mark.parametrize(
    ("keys", "body", "said"),
    [
        ("records: items, paginate: {next: link}", {"items": numbered(1), "next": "/2"}, "{next: next}"),
        ("records: items", {"items": numbered(1), "has_more": True}, "`has_more` says"),
        ("records: items, total: n", {"items": numbered(1), "n": 9, "next": "/2"}, "{next: next}"),
        (
            "format: xml, records: /feed/entry",
            "<feed><link rel='next' href='/2'/><entry><id>1</id></entry></feed>",
            "link[@rel='next']/@href",
        ),
        (XML, "<l><IsTruncated>true</IsTruncated><r><id>1</id></r></l>", "`/l/IsTruncated` says"),
        (XML, "<l><rs><r><id>1</id></r></rs><NextMarker>x</NextMarker></l>", "`/l/NextMarker` says"),
        (XML, "<l next='/2'><r><id>1</id></r></l>", "/l/@next"),
        (XML, "<l><link><relation value='next'/><url value='/2'/></link><r><id>1</id></r></l>", "url/@value"),
        (
            "records: items",
            {"items": numbered(1), "items_links": [{"rel": "next", "href": "/2"}]},
            "items_links",
        ),
        ("records: hits.hits", {"hits": {"total": 30, "hits": numbered(1)}}, "`hits.total` is 30"),
        (
            "records: hits.hits",
            {"hits": {"total": {"value": 30, "relation": "eq"}, "hits": numbered(1)}},
            "value` is 30",
        ),
        ("", [{"id": 1}, {"id": 2, "_more_changes": True}], "_more_changes` says"),
        ("records: '[1]'", [{"page": 1, "total": 52}, numbered(1)], "`[0].total` is 52"),
    ],
)
def test_other_signs(api, server, keys, body, said):
    server.route("/things", Reply(body))
    ending = read(api(keys)).ending
    assert ending.state == "short"
    assert said in ending.reason


@pytest.mark.parametrize(
    ("keys", "body"),
    [
        ("records: items, paginate: {one_page: true}", {"items": numbered(1), "next": "/2"}),
        (
            "records: items, paginate: {next: next, while: more}",
            {"items": numbered(1), "next": "/2", "more": False},
        ),
        ("records: items", {"items": [], "next": "/2"}),
        ("records: items", {"items": numbered(1), "next": None, "has_more": False}),
        ("records: items", {"items": [{"id": 0, "next": "/2"}], "episode": {"next": "/2"}, "next": "Friday"}),
        ("", {"id": 0, "next": "/2"}),
        (XML, b"<l><IsTruncated>false</IsTruncated><NextMarker/><r><id>1</id><next>/2</next></r></l>"),
    ],
)
def test_one_page_that_is_whole(api, server, keys, body):
    server.route("/things", body)
    assert (read(api(keys)).ending.state, len(server.log)) == ("done", 1)


@pytest.mark.parametrize(
    ("keys", "envelope", "headers", "said"),
    [
        ("params: {limit: 3}", {}, {}, "as long as `limit` allows"),
        ("params: {_end: 3}", {}, {}, "as long as `_end` allows"),
        ("params: {'page[size]': 3}", {"count": 3}, {}, "as long as `page[size]` allows"),
        ("method: POST, body: {query: '{things(first: 3) {id}}'}", {}, {}, "as long as `first` allows"),
        ("", {"meta": {"total_count": 5}}, {}, "`meta.total_count` is 5"),
        ("", {"last": False}, {}, "`last` says"),
        ("", {"completed": False, "last": True}, {}, None),
        ("", {"metadata": {"continue": "abc"}}, {}, "`metadata.continue` says"),
        ("", {"LastEvaluatedKey": {"id": 2}}, {}, "`LastEvaluatedKey` says"),
        ("", {"additional_data": {"pagination": {"more_items_in_collection": True}}}, {}, "collection` says"),
        ("", {"response_metadata": {"next_cursor": "abc"}}, {}, "`response_metadata.next_cursor` says"),
        ("", {"response_metadata": {"next_cursor": ""}}, {}, None),
        ("", {"total_pages": 2}, {}, "`total_pages` is 2"),
        ("", {"nextPageToken": "abc"}, {}, "`nextPageToken` says"),
        ("", {}, {"X-Total-Count": 5}, "header('X-Total-Count')` is 5"),
        ("", {}, {"Content-Range": "items 0-2/5"}, "header('Content-Range')` is 5"),
        ("", {}, {"X-WP-TotalPages": 2}, "header('X-WP-TotalPages')` is 2"),
        ("", {}, {"X-Pagination-Page-Count": 2}, "header('X-Pagination-Page-Count')` is 2"),
        ("", {}, {"X-Next-Page": 2}, "header('X-Next-Page')` says"),
        ("", {}, {"X-Acme-Next-Cursor": "abc"}, "header('X-Acme-Next-Cursor')` says"),
        ("", {}, {"x-ms-continuation": "abc"}, "header('x-ms-continuation')` says"),
        ("", {}, {"x-ms-continuation-NextRowKey": "abc"}, "NextRowKey')` says"),
        ("", {}, {"Next-Range": "id ]3.."}, "header('Next-Range')` says"),
        ("", {}, {"Sforce-Locator": "abc"}, "header('Sforce-Locator')` says"),
        ("", {}, {"Sforce-Locator": "null"}, None),
        ("", {}, {"X-Has-More": "True"}, "header('X-Has-More')` says"),
        ("params: {limit: 3}", {}, {"X-Has-More": "false"}, None),
        ("", {}, {"X-Next-Page": "0", "X-Next-Cursor": "null"}, None),
        ("", {}, {"X-Nextjs-Matched-Path": "/things", "X-RateLimit-Total": 60}, None),
        ("params: {limit: 4}", {}, {}, None),
        ("params: {limit: 3}", {"total": 3}, {}, None),
        ("params: {limit: 3}", {"has_more": False}, {}, None),
        ("params: {limit: 3}", {"next": None}, {}, None),
        ("params: {limit: 3}, total: n", {"n": 3}, {}, None),
        ("params: {limit: 3}, paginate: {one_page: true}", {}, {}, None),
        ("params: {limit: 3}, paginate: {next: next}", {}, {}, None),
        ("", {"total": "12.50", "nextPageToken": "", "nextSyncToken": "abc"}, {}, None),
    ],
)
def test_numbers_that_show_more(api, server, keys, envelope, headers, said):
    server.route("/things", Reply({"items": numbered(3), **envelope}, headers=headers))
    ending = read(api(f"records: items, {keys}")).ending
    assert ending.state == ("short" if said else "done")
    assert (said or "") in ending.reason


@pytest.mark.parametrize(
    ("records", "envelope", "said"),
    [
        (20, {"offset": "itr0Xq/recA1"}, "`offset` says"),
        (20, {"cursor": "a1b"}, "`cursor` says"),
        (20, {"data": {"after": "t3_1a"}}, "`data.after` says"),
        (5, {"next_batch": "t36-36_0"}, "`next_batch` says"),
        (25, {"bookmark": "g1AAAA"}, "`bookmark` says"),
        (20, {"nextSyncToken": "a1b", "next_day": "Friday", "next_run": "2027-01-01T00:00Z"}, None),
        (19, {"cursor": "a1b"}, None),
        (20, {"cursor": "a1b", "has_more": False}, None),
        (20, {"cursor": "a1b", "total": 20}, None),
        (20, {"offset": "0", "meta": {"offset": "UTC+01:00", "after": "2026-01-01T00:00Z"}}, None),
    ],
)
def test_a_token_that_a_last_page_may_have_too(api, server, records, envelope, said):
    server.route("/things", {"items": numbered(records), **envelope})
    ending = read(api("records: items")).ending
    assert (ending.state, (said or "") in ending.reason) == ("short" if said else "done", True)


@pytest.mark.parametrize(
    "beside", [{"pageInfo": {"hasNextPage": True}}, {"paging": {"next": {"after": "3"}}}]
)
def test_signs_beside_the_records(api, server, beside):
    server.route("/things", {"data": {"shop": {"things": {"nodes": numbered(3), **beside}}}})
    assert "says that there is more" in read(api("records: data.shop.things.nodes")).ending.reason
    server.route("/things", {"nodes": numbered(3), **beside})
    assert "says that there is more" in read(api("records: nodes")).ending.reason


def test_an_inner_list_that_is_cut_off_flags_no_row(api, server, run, active, notes):
    def serve(numbers, has_next):
        issues = {"edges": [{"node": {"id": n}} for n in numbers], "pageInfo": {"hasNextPage": has_next}}
        server.route("/things", {"repos": [{"issues": {"edges": []}}, {"issues": issues}]})

    source = api("records: 'repos[].issues.edges[].node'", more="deletes: {misses: 1}")
    serve([1, 2], False)
    assert notes(run(source), "drift_found") == ""
    serve([3, 1], True)
    assert "`issues.pageInfo.hasNextPage` says" in notes(run(source), "drift_found")
    assert active() == [1, 2, 3]
    assert notes(run(api("records: 'repos[].issues.edges[:10][].node'")), "drift_found") == ""
    assert active() == [1, 2, 3]


def test_a_304_does_not_hide_that_a_listing_has_outgrown_its_page(server, api, run):
    headers = {"ETag": '"1"'}
    server.route(
        "/things",
        lambda seen: (
            Reply("", 304, headers) if seen.headers.get("If-None-Match") else Reply([{"id": 1}], 200, headers)
        ),
    )
    assert [run(api()).status for _ in range(2)] == ["succeeded"] * 2
    headers["Link"] = '</things?page=2>; rel="next"'
    assert "its Link header names a next page" in run(api()).error


@pytest.mark.parametrize(
    ("envelope", "status"),
    [
        ({"incomplete_results": True}, "failed"),
        ({"_shards": {"failed": 1}}, "failed"),
        ({"_shards": {"failed": 0}}, "succeeded"),
        ({"items": None, "success": False}, "failed"),
        ({"items": [], "status": "error"}, "failed"),
        ({"items": [], "success": False, "message": "No orders found."}, "succeeded"),
        ({"items": [], "status": "ok", "errors": []}, "succeeded"),
        ({"hits": {"total": 1}, "timed_out": True}, "failed"),
        ({"incomplete_results": False, "timed_out": True}, "succeeded"),
    ],
)
def test_a_search_that_was_cut_short_is_no_listing(api, server, run, envelope, status):
    server.route("/things", {"items": numbered(1), **envelope})
    assert run(api("records: items")).status == status


@pytest.mark.parametrize("lines", [[2] * 9, [1, 0, 0, 0, 0, 0, 0, 3, 0], [3, 0, 0, 1, 1, 1, 0, 2, 5]])
@pytest.mark.parametrize("step", ["records", 3])
@pytest.mark.parametrize("path", ["orders[].lines[]", "orders[*].lines[]", "@ | orders[].lines | []"])
def test_a_counter_goes_by_the_list_that_holds_the_records(api, server, lines, step, path):
    orders = [
        {"id": at, "lines": [{"id": 10 * at + n} for n in range(count)]} for at, count in enumerate(lines)
    ]
    server.route("/things", lambda seen: {"orders": orders[int(seen.query["at"]) :][:3]})
    paging = f"params: {{at: '${{page}}'}}, paginate: {{counter: {{start: 0, step: {step}}}}}"
    result = read(api(f"""records: "{path}", {paging}"""))
    assert result.ids == [line["id"] for order in orders for line in order["lines"]]
    assert (result.ending.state, result.ending.doubt, len(server.log)) == ("done", "", 4)


@pytest.mark.parametrize(("groups", "name", "size"), [(1, "id", "x"), (2, "id", 4), (2, "day", "x")])
def test_but_not_by_one_that_only_wraps_or_groups_them(api, server, groups, name, size):
    def serve(seen):
        page = numbered(11)[int(seen.query["at"]) :][:4]
        return {"groups": [{name: start, "items": page[start::groups]} for start in range(groups) if page]}

    server.route("/things", serve)
    paging = f"params: {{at: '${{page}}', size: {size}}}, paginate: {{counter: {{step: records}}}}"
    assert sorted(read(api(f"records: 'groups[].items[]', {paging}")).ids) == list(range(11))
    assert len(server.log) == 4


def test_so_it_does_in_xml(api, server, run, active):
    def serve(seen):
        numbers = range(6)[int(seen.query["at"]) :][:2]
        orders = (f"<o id='{n}'><l><id>{n}0</id></l><l><id>{n}1</id></l></o>" for n in numbers)
        return f"<all>{''.join(orders)}</all>".encode()

    server.route("/things", serve)
    run(api("format: xml, records: //l, params: {at: '${page}'}, paginate: {counter: {step: records}}"))
    assert len(active()) == 12


def test_records_that_a_filter_leaves_out_are_no_shortfall(api, server, run, active):
    records = [{"id": number, "on": True} for number in range(6)]
    server.route("/things", lambda seen: {"count": 6, "items": records[:3], "next": "/2"})
    server.route("/2", lambda seen: {"count": 6, "items": records[3:], "next": None})
    source = api("records: 'items[?on]', paginate: {next: next}")
    run(source)
    records[1]["on"] = False
    assert [run(source).status for _ in range(2)] == ["succeeded"] * 2
    assert active() == [0, 2, 3, 4, 5]


@pytest.mark.parametrize("name", ["id", "reference"])
def test_orders_without_lines_do_not_end_a_listing_in_xml(api, server, name):
    def serve(seen):
        numbers = range(6)[2 * int(seen.query["page"]) - 2 :][:2]
        lines = {n: "" if n in (2, 3) else f"<line><id>{n}</id></line>" for n in numbers}
        return (
            "<all>" + "".join(f"<o><{name}>{n}</{name}><ls>{lines[n]}</ls></o>" for n in numbers) + "</all>"
        )

    server.route("/things", serve)
    result = read(
        api("format: xml, records: //o/ls/line, params: {page: '${page}'}, paginate: {counter: {}}")
    )
    assert ([line.findtext("id") for line in result.records], result.ending.state) == (list("0145"), "done")

"""A first page that shows a next one is never quietly taken for the whole listing."""

import re

import pytest

from tests.support.reading import numbered, read
from tests.support.server import Reply


@pytest.mark.parametrize("paginate", ["", ", paginate: {next: nxt}"])
@pytest.mark.parametrize(
    ("envelope", "headers"),
    [
        ({}, {"Link": '</2>; rel="next"'}),
        ({"next": "/2"}, {}),
        ({"next": "abc", "next_url": "/2"}, {}),
        ({"links": {"next": "/2"}}, {}),
        ({"_links": {"next": {"href": "/2"}}}, {}),
        ({"meta": {"pagination": {"nextPageUrl": "/2"}}}, {}),
        ({"@odata.nextLink": "/2"}, {}),
        ({"links": [{"rel": "self", "href": "/things"}, {"rel": "next", "href": "/2"}]}, {}),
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
    ],
)
def test_one_page_that_is_whole(api, server, keys, body):
    server.route("/things", body)
    assert (read(api(keys)).ending.state, len(server.log)) == ("done", 1)

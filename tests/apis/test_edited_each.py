"""A value of `each` that is added, or takes another's place, and whose records have known keys."""

import pytest

RANGED = "params: {since: '${since}', in: '${item}'}, cursor: {field: at}"


@pytest.mark.parametrize(
    ("detail", "field", "is_asked"),
    [("/${item}/1", "{}", True), ("/en/1", "{value: '${item}'}", True), ("/en/1", "{}", False)],
)
def test_a_detail_is_asked_for_again_if_its_row_depends_on_the_value(
    server, api, run, sql, detail, field, is_asked
):
    server.route("/things", [{"id": 1, "at": "2026-01-01T00:00:00Z"}])
    for language in ("en", "de"):
        server.route(f"/{language}/1", {"name": language})
    for language in ("en", "de"):
        keys = f"{RANGED}, each: [{language}], detail: '{detail}?id=${{record.id}}'"
        run(api(keys, fields=f"id: {{}}, name: {field}"))
    assert sql("SELECT name FROM things") == [("de" if is_asked else "en",)]
    assert len(server.log) == 3 + is_asked


def test_the_versions_of_a_value_that_has_left_shut_out_no_other(server, api, run, sql):
    days = {"en": "2026-02-01T00:00:00Z", "de": "2026-01-01T00:00:00Z"}
    server.route("/things", lambda seen: [{"id": 1, "name": seen.query["in"], "at": days[seen.query["in"]]}])
    for language in days:
        run(api(f"{RANGED}, each: [{language}]", fields="id: {}, name: {}"))
    assert sql("SELECT name FROM things") == [("de",)]

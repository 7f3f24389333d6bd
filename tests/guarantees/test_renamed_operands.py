"""A key that is renamed under an expression, which goes on giving a value."""

import pytest

from tests.support.server import Reply


@pytest.fixture
def orders(api):
    for number in list(api.records):
        api.put(number, status="paid" if number % 4 else "open", tags=["a"] * (number % 3 + 1))
    return api


def rename(api, old, new):
    for record in api.records.values():
        record[new] = record.pop(old)


@pytest.mark.parametrize(
    ("key", "field"),
    [
        ("status", "path: \"status == 'paid'\", type: boolean"),
        ("status", 'path: "status != `null`", type: boolean'),
        ("status", 'path: "{state: status}", type: json'),
        ("tags", 'path: "length(tags || `[]`)", type: integer'),
        ("tags", "path: \"tags[0] == 'a'\", type: boolean"),
    ],
)
def test_a_computed_field_keeps_its_values(orders, make_source, run, told, active, key, field):
    source = make_source(orders.yaml(fields=f"made: {{{field}}}"))
    run(source)
    good = active("id, made")
    rename(orders, key, "other")
    for mode in ("incremental", "full"):
        assert "`made`" in told(run(source, mode), "field_vanished")
        assert active("id, made") == good
    report = run(make_source(orders.yaml(fields=f"made: {{{field.replace(key, 'other')}}}")))
    assert (told(report, "field_vanished"), active("id, made")) == ("", good)


def test_a_key_that_turns_null_is_still_there(orders, make_source, run, told, active):
    source = make_source(orders.yaml(fields='made: {path: "status != `null`", type: boolean}'))
    run(source)
    for number in list(orders.records):
        orders.put(number, status=None)
    assert (told(run(source), "field_vanished"), set(active("id, made").values())) == ("", {False})


def test_an_xpath_in_an_xml_record_keeps_its_values(server, make_source, run, told, active):
    def serve(tag):
        items = "".join(f"<i id='{n}'>{n}<{tag}>paid</{tag}></i>" for n in range(20))
        server.route("/xml", lambda seen: Reply(f"<all>{items}</all>"))

    source = make_source(
        f"api: {{url: {server.url}/xml, format: xml, records: //i}}\nkey: id\n"
        "fields: {id: {}, own: {path: '@'}, made: {path: \"status = 'paid'\", type: boolean}}"
    )
    serve("status")
    run(source)
    serve("state")
    assert "`made`" in told(run(source), "field_vanished")
    assert set(active("id, made").values()) == {True}


def test_a_filter_that_has_lost_its_key_lets_nothing_in(orders, make_source, run, told, active):
    def filtered(key):
        return make_source(orders.yaml().replace("records: items", f"records: \"items[?{key} != 'open']\""))

    run(source := filtered("status"))
    good = active()
    rename(orders, "status", "state")
    assert "`records` tests `status`" in told(run(source, "full"), "field_vanished")
    assert active() == good
    assert (told(run(filtered("state")), "field_vanished"), active()) == ("", good)


@pytest.mark.parametrize("path", ["old || new", "new || old", "other || old || new"])
def test_a_flag_under_either_name_may_be_false(api, make_source, run, active, path):
    for number, flag in enumerate([{"old": False}, {"new": False}, {"old": True}, {"new": True}], 1):
        api.put(number, **flag)
    run(make_source(api.yaml(fields=f"flag: {{path: {path}, type: boolean}}")))
    assert [active("id, flag")[number] for number in range(1, 6)] == [False, False, True, True, None]


def test_new_records_that_lack_a_usual_field_are_held_beside_more_that_have_it(api, make_source, run, told):
    run(source := make_source(api.yaml()))
    for number in range(100, 130):
        api.put(number, **{"name": None} if number < 112 else {})
    assert "empty in 12" in told(run(source), "field_vanished")

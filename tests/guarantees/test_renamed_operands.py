"""A key that is renamed under an expression, which goes on giving a value."""

import re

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


def with_lines(api, every=1):
    for number in list(api.records):
        lines = [{"sku": "a", "qty": number, "parts": [{"n": 1}]}, {"sku": "b", "qty": 0, "parts": []}]
        api.put(number, lines=[] if (number + 1) % every else lines, net=number, tax=1)


def rename_in_lines(api, old):
    for record in api.records.values():
        for holder in [
            record,
            *record["lines"],
            *(part for line in record["lines"] for part in line["parts"]),
        ]:
            if old in holder:
                holder["other"] = holder.pop(old)


@pytest.mark.parametrize("every", [1, 2])
@pytest.mark.parametrize(
    ("key", "field"),
    [
        ("sku", 'path: "lines[].sku", many: true'),
        ("qty", 'path: "sum(lines[].qty)", type: integer'),
        ("sku", "path: \"length(lines[?sku == 'a'])\", type: integer"),
        ("n", 'path: "lines[].parts[].n || `[]`", type: json'),
        ("sku", 'path: "max_by(lines, &qty).sku"'),
        ("tax", 'path: "{a: net, b: tax}", type: json'),
    ],
)
def test_a_key_on_the_way_is_watched(api, make_source, run, told, active, key, field, every):
    with_lines(api, every)
    run(source := make_source(api.yaml(fields=f"made: {{{field}}}")))
    good = active("id, made")
    rename_in_lines(api, key)
    for mode in ("incremental", "full"):
        assert f"{key}`, which is now left out" in told(run(source, mode), "field_vanished")
        assert active("id, made") == good
    corrected = re.sub(rf"\b{key}\b", "other", field)
    report = run(make_source(api.yaml(fields=f"made: {{{corrected}}}")))
    assert (told(report, "field_vanished"), active("id, made")) == ("", good)


@pytest.mark.parametrize(
    ("key", "child"),
    [
        ("n", 'records: lines, fields: {ns: {path: "parts[].n", many: true}}'),
        ("sku", "records: \"lines[?sku == 'a']\""),
        ("sku", "records: \"lines[?sku != 'a']\""),
        ("n", 'records: "lines[].parts[?n][]"'),
    ],
)
def test_a_key_on_the_way_to_items_is_watched(api, make_source, run, told, sql, key, child):
    def items():
        return sql("SELECT content_hash FROM things_lines WHERE is_active ORDER BY 1")

    with_lines(api)
    run(source := make_source(api.yaml() + f"\nchildren: {{lines: {{{child}}}}}"))
    assert (good := items())
    rename_in_lines(api, key)
    assert "now left out" in told(run(source, "full"), "field_vanished")
    assert items() == good
    assert told(run(source, "full", approve_deletes=True), "field_vanished") == ""
    assert items() != good


@pytest.mark.parametrize("lines", [[], [{"sku": None}], [{"sku": "a"}, {}], [{"code": "a"}]])
def test_lists_may_change_in_any_other_way(api, make_source, run, told, active, lines):
    with_lines(api)
    path = "lines[].sku || lines[].code" if "code" in str(lines) else "lines[].sku"
    run(source := make_source(api.yaml(fields=f'made: {{path: "{path}", many: true}}')))
    for number in list(api.records):
        api.put(number, lines=lines)
    assert told(run(source), "field_vanished") == ""
    assert active("id, made")[1] == [value for line in lines for value in line.values() if value]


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


@pytest.mark.parametrize("records", ["lines/line", "lines/line[@kind = 'sale']"])
def test_the_items_of_an_xml_record_are_watched(server, make_source, run, told, sql, records):
    def serve(tag):
        items = "".join(f"<i id='{n}'><lines><{tag} kind='sale' n='1'/></lines></i>" for n in range(20))
        server.route("/xml", lambda seen: Reply(f"<all>{items}</all>"))

    source = make_source(
        f"api: {{url: {server.url}/xml, format: xml, records: //i}}\nkey: id\nfields: {{id: {{}}}}\n"
        f'children: {{lines: {{records: "{records}"}}}}'
    )
    serve("line")
    run(source)
    serve("row")
    assert "`lines`" in told(run(source), "field_vanished")
    assert sql("SELECT count(*) FROM things_lines WHERE is_active") == [(20,)]
    server.route("/xml", f"<all>{''.join(f'<i><id>{n}</id><lines/></i>' for n in range(20))}</all>")
    assert told(run(source), "field_vanished") == ""
    assert sql("SELECT count(*) FROM things_lines WHERE is_active") == [(0,)]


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

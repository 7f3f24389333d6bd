"""API records: keys, versions, tombstones, hooks, hashes and the quarantine."""

from decimal import Decimal

import pytest
from lxml import etree

from recrawl.records import json
from recrawl.records.assemble import MAX_RECORD_CHARACTERS
from recrawl.records.columns import columns

URL = "https://api.example.com/v1/things"
AT_EIGHT = 1769846400 * 10**6


def convert(converter, *raws):
    return converter.from_records(list(raws), URL, None)


def rows(batch):
    return list(zip(*batch.values, strict=True))


def test_columns(make_source):
    source = make_source("""
        api: {url: 'https://a.example/'}
        key: {hash: [a]}
        fields: {a: {}, b: {type: integer, many: true}, c: {type: json, many: true}}
    """)
    assert columns(source) == (("record_key", "text"), ("a", "text"), ("b", "bigint[]"), ("c", "jsonb"))


def test_awkward_field_names(api):
    batch = convert(
        api("order: {}, user: {}, Größe: {}", key="order"), {"order": 1, "user": "u", "Größe": "L"}
    )
    assert rows(batch) == [("1", "u", "L")]


def test_no_records_give_empty_columns(api):
    batch = convert(api("id: {}, at: {type: timestamp}", api="cursor: {field: at}"))
    assert (len(batch), batch.values, batch.keys()) == (0, [[], []], [])


def test_a_bad_record_costs_only_itself_and_keeps_its_key(api):
    converter = api(r"id: {pattern: '\d'}, n: {type: integer}, note: {default: none}")
    bad = {"id": "2", "n": "x"}
    batch = convert(
        converter, {"id": "1", "note": "a"}, bad, {"n": 1}, None, {"id": "z"}, {"id": "3", "n": 3}
    )
    assert rows(batch) == [("1", None, "a"), ("3", "3", "none")]
    assert [rejected.key for rejected in batch.rejected] == [("2",), None, None, ("z",)]
    assert json.loads(batch.rejected[0].record) == bad
    assert batch.blanks == {"n": [0], "note": [1]}
    assert batch.missing == {"id": 2, "n": 3, "note": 5}
    assert batch.raw(1) == '{"id":"3","n":3}'


def test_a_decimal_key_loses_its_scale(api):
    batch = convert(
        api("id: {type: decimal}, n: {}"), {"id": "1.50", "n": 1}, {"id": "1.5", "n": 2}, {"id": 10}
    )
    assert (batch.keys(), rows(batch)) == ([("1.5",), ("10",)], [("1.5", "2"), ("10", None)])


def test_a_long_key_is_rejected_unless_hashed(api):
    raws = {"a": "é" * 500, "b": "x" * 1000}, {"a": "é" * 500, "b": "x" * 1001}
    batch = convert(api("a: {}, b: {}", key="[a, b]"), *raws)
    assert len(batch) == 1
    assert [(rejected.key, "hash" in rejected.reason) for rejected in batch.rejected] == [(None, True)]
    assert len(convert(api("a: {}, b: {}", key="{hash: [a, b]}"), *raws)) == 2


def test_a_hashed_key_ignores_case_and_spacing_but_not_where_fields_end(api):
    converter = api("a: {}, b: {}", key="{hash: [a, b]}")
    batch = convert(
        converter, {"a": "X  y", "b": "z"}, {"a": " x Y", "b": "Z"}, {"a": "x", "b": "y z"}, {"a": "x"}
    )
    assert [row[1:] for row in rows(batch)] == [("x Y", "Z"), ("x", "y z")]
    assert batch.keys()[0] == (batch.values[0][0],) == ("8a5ff78edf2731550dd1d328453a7075",)
    assert [(rejected.key, rejected.reason[:14]) for rejected in batch.rejected] == [(None, "b: is required")]


def test_an_oversized_or_deep_record_is_refused(api):
    converter = api("id: {}, a: {}, b: {type: json}")
    deep = json.loads("[" * 201 + "]" * 201)
    batch = convert(converter, {"id": 1, "a": "x" * MAX_RECORD_CHARACTERS}, {"id": 2, "b": deep}, {"id": 3})
    assert batch.keys() == [("3",)]
    assert ["longer than" in batch.rejected[0].reason, "deeper than" in batch.rejected[1].reason] == [
        True,
        True,
    ]
    again = converter.from_quarantine(batch.rejected[1].record, URL, None)
    assert (len(again), again.rejected[0].record) == (0, batch.rejected[1].record)


def test_the_newest_version_of_a_key_wins_else_the_last(api):
    converter = api("id: {}, n: {}", api="cursor: {field: v, type: id}, deleted_if: gone")
    batch = convert(
        converter,
        *({"id": "a", "n": n, "v": v} for n, v in enumerate([9, 10, 10, 2])),
        *({"id": "b", "v": 5}, {"id": "b", "v": 6, "gone": True}),
        *({"id": "c", "v": 6}, {"id": "c", "v": 5, "gone": True}),
    )
    assert (rows(batch), batch.versions) == ([("a", "2"), ("c", None)], [10, 6])
    assert batch.tombstones == [(("b",), 6)]


@pytest.mark.parametrize("field", ["", ", at: {type: timestamp}", ", at: {}"])
def test_versions_are_instants(api, field):
    spellings = ["2026-01-31T08:00:00Z", "2026-01-31T17:00:00.000+09:00", 1769846400, 1769846400000]
    spellings += ["2026-01-31 08:00:00", None]
    converter = api("id: {}" + field, api="cursor: {field: at}")
    raws = [{"id": n, "at": at} for n, at in enumerate(spellings)]
    assert convert(converter, *raws).versions == [AT_EIGHT] * 5 + [None]
    assert [convert(converter, raw).versions[0] for raw in raws] == [AT_EIGHT] * 5 + [None]


@pytest.mark.parametrize("field", ["", ", at: {type: timestamp}", ", at: {type: date}"])
def test_versions_fall_back_on_the_cursors_format_and_zone(api, field):
    converter = api("id: {}" + field, api="cursor: {field: at, format: '%d/%m/%Y', timezone: Asia/Seoul}")
    batch = convert(converter, {"id": 1, "at": "01/02/2026"}, {"id": 2, "at": "2026-02-01"})
    assert batch.versions == [AT_EIGHT + 7 * 3600 * 10**6] * 2


def test_an_unreadable_or_future_cursor_does_not_cost_the_record(api):
    converter = api("id: {}", api="cursor: {field: meta.at}")
    batch = convert(converter, {"id": 1, "meta": {"at": "soon"}}, {"id": 2, "meta": {"at": "2099-01-01"}})
    assert batch.versions == [None, 4070908800 * 10**6]


def test_a_tombstone_needs_only_its_key(api):
    converter = api("id: {}, name: {required: true}", api="deleted_if: gone")
    alive = [
        {"id": n, "name": "x", "gone": gone} for n, gone in enumerate([0, "0", "false", "", None, False])
    ]
    batch = convert(
        converter, *alive, {"id": "a", "gone": 1}, {"id": "b", "gone": "2026-01-31"}, {"gone": True}
    )
    assert (len(batch), batch.tombstones) == (6, [(("a",), None), (("b",), None)])
    assert ([rejected.key for rejected in batch.rejected], batch.missing) == ([None], {})


def test_a_hook_changes_splits_drops_or_fails(api, hook):
    code = (
        "def run(raw):\n"
        "    parts = raw['nested'].pop('parts')\n"
        "    if parts == 'boom':\n"
        "        raise RuntimeError('no\\0parts')\n"
        "    return parts and [{'id': part, 'n': part} for part in parts]\n"
    )
    raws = [{"nested": {"parts": parts}} for parts in ([1, "x"], None, "boom")]
    batch = convert(api("id: {}, n: {type: integer}", more=hook(code)), *raws)
    assert rows(batch) == [("1", "1")]
    assert batch.raw(0) == batch.rejected[0].record == '{"nested":{"parts":[1,"x"]}}'
    assert batch.rejected[1] == (
        None,
        None,
        '{"nested":{"parts":"boom"}}',
        "hook: RuntimeError: no\ufffdparts",
    )


def test_a_quarantined_record_passes_once_the_file_is_fixed(api):
    raw = {"id": "a\0", "n": "12,50", "big": Decimal("12345678901234567.89")}
    fields = "id: {}, big: {type: decimal}, shop: {value: '${item}'}, n: {type: decimal"
    each = "each: [s1], params: {shop: '${item}'}"
    rejected = api(fields + "}", api=each).from_records([raw], URL, "s1").rejected[0]
    batch = api(fields + ", locale: de}", api=each).from_quarantine(rejected.record, URL, "s1")
    assert rows(batch) == [("a\ufffd", "12345678901234567.89", "s1", "12.50")]
    assert batch.keys() == [rejected.key]


def test_xml_records(api):
    converter = api(
        "id: {path: header/id}, title: {xpath: '//dc:title'}, tag: {many: true}, lang: {}, "
        "n: {path: 'count(tag)', type: integer}",
        api="format: xml, deleted_if: \"header/@status = 'deleted'\", cursor: {field: header/at}",
    )
    root = etree.fromstring(
        "<all><r lang='en'><header><id>1</id><at>2026-01-31T08:00:00Z</at></header>"
        "<m><title>A <i>b</i></title>"
        "</m><tag>x</tag><tag>y</tag></r>tail<r><header><id>2</id></header></r>"
        "<r><header status='deleted'><id>3</id></header></r></all>"
    )
    batch = convert(converter, *root)
    assert rows(batch) == [("1", "A b", '{"x","y"}', "en", "2"), ("2", None, None, None, "0")]
    assert (batch.versions, batch.tombstones) == ([AT_EIGHT, None], [(("3",), None)])
    assert rows(converter.from_quarantine(batch.raw(0), URL, None)) == rows(batch)[:1]


def test_a_csv_cell_may_hold_json(api):
    batch = convert(
        api("id: {}, j: {type: json}", api="format: csv"), {"id": "1", "j": '{"a": 1}'}, {"id": "2", "j": "{"}
    )
    assert (rows(batch), len(batch.rejected)) == ([("1", '{"a":1}')], 1)


def test_identify_validates_nothing_but_the_key(api):
    converter = api(
        "id: {type: integer}, name: {required: true}", api="cursor: {field: at}, deleted_if: gone"
    )
    one = converter.identify({"id": "01", "at": 1769846400}, URL, None)
    assert (one.key, one.version, one.tombstone) == (("1",), AT_EIGHT, False)
    assert converter.identify({"at": 1769846400, "id": "01"}, URL, None).digest == one.digest
    other = converter.identify({"id": "x", "gone": True}, URL, None)
    assert (other.key, other.tombstone, other.digest == one.digest) == (None, True, False)


FIELDS = (
    "id: {type: integer}, name: {}, price: {type: decimal}, on: {type: boolean}, at: {type: timestamp}, "
    "day: {type: date}, f: {type: float}, link: {type: url}, tags: {many: true}, extra: {type: json}"
)
RECORD = {
    "id": 1, "name": "Größe L", "price": Decimal("1.5"), "on": True, "at": "2026-01-31T08:00:00.5Z",
    "day": "2026-01-31", "f": Decimal("0.1"), "link": "https://a.example/", "tags": ["a b", "c"],
    "extra": {"a": Decimal("1.5"), "b": "x y"},
}  # fmt: skip


def test_hashes_never_change_between_releases(api):
    assert convert(api(FIELDS), RECORD, {"id": 2}).hashes == [
        "8017497081ac02073dba9685aa30b46c",
        "2070bc7b1aada0e770234fd0a1d981f1",
    ]


def test_what_is_no_change(api):
    respelled = {
        "id": "1", "name": " Größe\n L", "price": "1.50", "on": "yes", "at": "2026-01-31T09:00:00.500+01:00",
        "tags": ["a  b", "c"], "extra": {"b": "x  y", "a": Decimal("1.50")}, "token": "9f3", "f": "0.10",
    }  # fmt: skip
    reordered = ", ".join(reversed(FIELDS.split(", "))) + ", new: {}, token: {volatile: true}"
    assert convert(api(reordered), RECORD | respelled).hashes == convert(api(FIELDS), RECORD).hashes


def test_what_is_a_change(api):
    edits = [
        {}, {"name": "größe L"}, {"name": "GrößeL"},
        {"name": None}, {"price": 15}, {"price": 150}, {"on": False},
        {"tags": ["c", "a b"]}, {"tags": ["a b c"]}, {"extra": {"a": "1.5", "b": "x y"}},
        {"at": "2026-01-31T08:00:00.500001Z"}, {"name": "https://a.example/", "link": None},
    ]  # fmt: skip
    converter = api(FIELDS)
    assert len({convert(converter, RECORD | edit).hashes[0] for edit in edits}) == len(edits)


def test_json_is_exact():
    text = '[12345678901234567890123,0.1,12345678901234567.89,1.50,{"a":null}]'
    assert json.dumps(json.loads(text)) == text
    assert (
        json.dumps(json.loads(b'\xef\xbb\xbf["\\ud800\\u0000", NaN, 0.10]')) == '["\ufffd\ufffd","NaN",0.10]'
    )


@pytest.mark.parametrize(
    "junk", [b"", b"<html>", b'"\xff"', b"[" * 10**6, b"1e" + b"9" * 30, b"9" * 5000], ids=len
)
def test_junk_is_a_value_error(junk):
    with pytest.raises(ValueError):
        json.loads(junk)


def test_a_cursors_format_outranks_a_likeness_to_epoch_seconds(api):
    converter = api("id: {}", api="cursor: {field: at, format: '%Y%m%d%H'}")
    assert convert(converter, {"id": 1, "at": 2026013108}).versions == [AT_EIGHT]


def test_json_keys_that_postgresql_holds_equal_are_one(api):
    batch = convert(api("id: {type: json}"), {"id": [Decimal("1.5")]}, {"id": [Decimal("1.50")]})
    assert batch.keys() == [("[1.5]",)]

"""Each type, one value at a time. "! x" stands for quarantined, with x in the reason."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from recrawl.errors import UsageError

INSTANT = "2026-01-31T08:00:00Z"
DAY = "2026-01-31"
CASES = {
    "type: text": [
        (" a\n b ", "a\n b"), ("", None), (" \n", None), ("007", "007"), (True, "true"),
        (12345678901234567890123, "12345678901234567890123"),
        (Decimal("1.50"), "1.5"), (["a"], "a"), ([], None),
        ("a\0b", "a\ufffdb"), ("a\ud800", "a\ufffd"),
        (["a", "b"], "! many: true"), ({"a": 1}, "! type: json"),
        ("""'"%s {{ x }} <script>\\""", """'"%s {{ x }} <script>\\"""),
    ],
    "type: integer": [
        (2**63 - 1, "9223372036854775807"), (-(2**63), "-9223372036854775808"), (2**63, "! decimal or text"),
        ("12345678901234567890", "! decimal or text"),
        ("007", "7"), ("+5", "5"), ("12.00", "12"), ("-0", "0"),
        (Decimal("1E+3"), "1000"), ("1,299", "1299"),
        ("1 299 000", "1299000"), ("１２", "12"), ("1.000", "! locale"),
        (Decimal("1.5"), "! type: decimal"), ("1.23457E+15", "! spreadsheet"), (True, "! not a number"),
        ("1_000", "! not a number"), ("(12)", "! extract"), ("10²", "! extract"), ("5-", "! extract"),
    ],
    "type: decimal": [
        (Decimal("0.1"), "0.1"), (0.1, "0.1"), (Decimal("12345678901234567.89"), "12345678901234567.89"),
        ("1.50", "1.50"), ("1" * 40 + ".10", "1" * 40 + ".10"), ("1e-7", "0.0000001"), ("-0.0", "0.0"),
        ("£1,299.00", "1299.00"), ("$1,299", "1299"),
        ("USD 5.00", "5.00"), ("12,900원", "12900"), ("$.50", "0.50"),
        ("1,23,456.70", "123456.70"), ("CHF 1’299.50", "1299.50"),
        ("Rs.500", "500"), ("−£5", "-5"), ("£-5", "-5"),
        ("(1,299.00)", "-1299.00"), ("($5)", "-5"), ("12.50-", "-12.50"), ("1.299", "1.299"),
        ("12,50", "! locale"), ("1,299", "! locale"), ("1.299 €", "! locale"), ("1.299,00", "! locale"),
        ("R$ 1,299", "! locale"), ("0,299", "! locale"), ("1,2345.6", "! locale"), ("12 99", "! extract"),
        ("12%", "! extract"), ("1.2k", "! extract"),
        ("$5M", "! extract"), ("50¢", "! extract"), ("N/A", "! nulls"),
        ("£5 - £9", "! extract"), ("£5.00 -", "! extract"), ("--5", "! extract"), ("<5", "! extract"),
        ("5+", "! extract"), ("NaN", "! not a number"), (Decimal("NaN"), "! NaN"), ("1e999999", "! digits"),
    ],
    "type: decimal, locale: de": [
        ("1.299,00 €", "1299.00"), ("12,50", "12.50"), ("1.299", "1299"), ("12,- €", "12"), ("1,5E3", "1500"),
        (Decimal("1.299"), "1.299"), ("12.50", "! locale"), ("1,299.00", "! locale"),
    ],
    "type: decimal, locale: fr": [
        ("1\u202f299,00\u00a0€", "1299.00"), ("1 299", "1299"), ("1.299", "! locale"),
    ],
    "type: decimal, locale: en": [("1,299", "1299"), ("$1.299", "1.299"), ("12,50", "! locale")],
    "type: float": [
        (Decimal("0.1"), "0.1"), ("0.10000000000000001", "0.1"),
        (3, "3.0"), ("-0.0", "0.0"), ("5e-324", "5e-324"),
        (Decimal("12345678901234567.89"), "! type: decimal"), (2**53 + 1, "! type: decimal"),
        ("1e400", "! type: decimal"), ("1e-400", "! type: decimal"), (float("inf"), "! infinite"),
    ],
    "type: boolean": [
        (True, "true"), (0, "false"), (" YES ", "true"), ("f", "false"), (2, "! map"), ("ja", "! map"),
    ],
    "type: date": [
        *((text, DAY) for text in (
            DAY, "2026/1/31", "2026. 1. 31.", "20260131", 20260131, "31/01/2026", "1/31/2026", "31.01.2026",
            "31 January 2026", "JAN. 31, 2026", "31-Jan-2026",
            "Saturday, January 31st, 2026", "2026년 1월 31일",
            "2026-01-31T23:30:00-05:00", "2026-01-31 00:00:00", date(2026, 1, 31),
        )),
        ("04/04/2026", "2026-04-04"), ("03/04/2026", "! set format"), ("03.04.2026", "! set format"),
        ("31/01/26", "! set format"), ("January 2026", "! set format"), ("Jan 31", "! set format"),
        ("2026-02-30", "! exists"), ("0000-00-00", "! nulls"),
        ("46053", "! spreadsheet"), ("today", "! nulls"),
        ("Monday 31 January 2026", "! weekday"),
        ("30-31 Jan 2026", "! set format"), ("2026-W05-6", "! set format"),
        ("before 31 Jan 2026", "! set format"), ("31 Jan 2026 BC", "! set format"),
    ],
    "type: date, format: '%d/%m/%Y'": [("03/04/2026", "2026-04-03"), ("04/13/2026", "! format")],
    "type: date, format: '%Y%m%d'": [(20260131, DAY), ("2026111", "! format")],
    "type: date, format: '%d %b'": [("31 Jan", "! %Y")],
    "type: date, format: '%d. %B %y', locale: de": [("3. März 26", "2026-03-03")],
    "type: date, locale: de": [("03.04.2026", "2026-04-03"), ("Dienstag, 3. März 2026", "2026-03-03")],
    "type: date, locale: es": [("3 de marzo de 2026", "2026-03-03"), ("mar, 3 mar 2026", "2026-03-03")],
    "type: date, locale: en_US": [("03/04/2026", "2026-03-04"), ("31/01/2026", "! exists")],
    "type: date, locale: en": [("03/04/2026", "! set format")],
    "type: date, timezone: Asia/Seoul": [("2026-01-30T20:00:00Z", DAY)],
    "type: timestamp": [
        *((text, INSTANT) for text in (
            INSTANT, "2026-01-31T17:00:00+09:00", "2026-01-31 03:00:00-05", "2026-01-31T08:00:00.000+0000",
            "2026-01-31t08:00z", "20260131T080000Z",
            "2026-01-31 08:00:00 UTC", "Sat, 31 Jan 2026 08:00:00 GMT",
            "Sat, 31 Jan 2026 03:00:00 EST",
            "Sat Jan 31 08:00:00 +0000 2026", "Jan 31, 2026 at 9:00 a.m. GMT+1",
            "Sat Jan 31 2026 09:00:00 GMT+0100 (Central European Standard Time)",
            1769846400, "1769846400", 1769846400000, datetime(2026, 1, 31, 8, tzinfo=UTC),
        )),
        (Decimal("1769846400.25"), "2026-01-31T08:00:00.250000Z"),
        ("2026-01-31T08:00:00.123456789Z", "2026-01-31T08:00:00.123456Z"),
        ("2026-01-31 08:00:00", "! set timezone"),
        (DAY, "! set timezone"), ("2026-01-31 08:00 CST", "! set timezone"),
        (0, "! epoch"), (1769846400000000, "! epoch"), ("0001-01-01T00:00:00+09:00", "! years"),
        ("31 Jan 2026 10:00-12:00", "! set format"), ("2026-01-31T08:00:00+05:99", "! set format"),
    ],
    "type: timestamp, timezone: America/Chicago": [
        ("2026-01-31 02:00", INSTANT), ("1/31/2026 2:00 AM", INSTANT), ("2026-01-31 02:00 CST", INSTANT),
        ("1/31/2026 12:00 AM", "2026-01-31T06:00:00Z"),
        ("1/31/2026 12 pm", "2026-01-31T18:00:00Z"), (INSTANT, INSTANT),
        ("2026-03-08 02:30", "! daylight"), ("2026-11-01 01:30", "! daylight"),
        ("2026-11-01 01:30 CST", "2026-11-01T07:30:00Z"),
    ],
    "type: timestamp, timezone: Asia/Seoul": [("2026. 1. 31. 오후 5:00", INSTANT), (202601311700, INSTANT)],
    "type: timestamp, format: epoch": [(0, "1970-01-01T00:00:00Z"), (1769846400000, "! format")],
    "type: timestamp, format: epoch_ms": [(-1500, "1969-12-31T23:59:58.500000Z")],
    "type: timestamp, format: '%d/%m/%Y %H:%M %Z'": [("31/01/2026 08:00 UTC", INSTANT)],
    "type: url": [
        (" https://a.example/x?y#z ", "https://a.example/x?y#z"), ("/a b", "https://api.example.com/a b"),
        ("//cdn.example/a", "https://cdn.example/a"),
        ("www.example.com", "! web address"), ("N/A", "! web address"),
        ("javascript:go()", "! web address"), ("http://[", "! web address"), ("none", "! web address"),
    ],
    "type: json": [
        ({"b": [Decimal("1.50")], "a": "\0"}, '{"a":"\ufffd","b":[1.50]}'),
        ([], "[]"), ("[1]", '"[1]"'), (0, "0"),
    ],
    "many: true": [
        (["a", None, 'q"\\', "NULL"], r'{"a","q\"\\","NULL"}'), ("a", '{"a"}'), ([], "{}"), (None, None),
    ],
    "many: true, type: integer, max: 5": [([1, "2"], '{"1","2"}'), ([1, 6], "! max"), ([1, "x"], "! number")],
    "many: true, type: json": [([{"a": 1}, 2], '[{"a":1},2]')],
    "many: true, required: true": [([], "! required")],
    "many: true, extract: '[^,]+'": [("a, b", '{"a","b"}')],
    r"extract: '(\d+) left', type: integer": [("only 3 left", "3"), ("sold out", None)],
    "type: boolean, map: {In stock: true, no: false, n/a: null}": [
        (" IN  STOCK", "true"), ("No", "false"), ("N/A", None), ("true", "! not in map"),
    ],
    "map: {1: one, 013: old}, default: other": [(1, "one"), ("013", "old"), (11, "other"), (None, "other")],
    "map: {a: b}, default: null": [("c", None)],
    "type: decimal, locale: de, default: 1.5, min: 0.5": [(None, "1.5"), ("0,4", "! min")],
    "required: true": [(None, "! required"), ("  ", "! required"), (0, "0"), (False, "false")],
    r"pattern: '\d{3}'": [("123", "123"), ("1234", "! pattern"), (None, None)],
    "min_length: 2, max_length: 3": [("é", "! min_length"), ("ééé", "ééé"), ("abcd", "! max_length")],
    "type: integer, min: 9, max: 10": [(8, "! min"), (9, "9"), (10, "10"), (100, "! max")],
    "type: timestamp, min: 2026-01-31": [(INSTANT, INSTANT), ("2026-01-31T08:00:00+09:00", "! min")],
    "type: decimal, one_of: [1.5, 2]": [("1.50", "1.50"), (3, "! one_of")],
    "type: timestamp, timezone: Asia/Seoul, locale: ko": [
        ("2026년 1월 31일 오후 5시", INSTANT), ("2026년 1월 31일 (토) 17시 0분 0초", INSTANT),
        ("2025년 3월 4일 오후 3시 20분", "2025-03-04T06:20:00Z"),
        ("2025년 3월 4일 화요일 오전 12시 5분", "2025-03-03T15:05:00Z"),
        ("2025년 3월 4일 오후 3시 반", "! format"),
    ],
    "type: timestamp, timezone: Asia/Tokyo, locale: ja": [("2026年1月31日(土) 午後5時00分", INSTANT)],
    "type: timestamp, timezone: Europe/Paris, locale: fr": [("31 janvier 2026 à 9h00", INSTANT)],
    "type: timestamp, timezone: Europe/Berlin, locale: de": [("31. Januar 2026, 9.00 Uhr", INSTANT)],
    "type: timestamp, timezone: Asia/Seoul, format: '%Y년 %m월 %d일 %p %I시'": [
        ("2026년 1월 31일 오후 5시", INSTANT),
    ],
    "type: integer, nulls: [n/a, '-', -999]": [
        (" N/A ", None), ("-", None), (-999, None), ("7", "7"), ("none", "! nulls"),
    ],
    "type: timestamp, nulls: '0000-00-00 00:00:00'": [("0000-00-00 00:00:00", None), (INSTANT, INSTANT)],
    "nulls: [n/a], required: true": [("n/a", "! required")],
    "nulls: [n/a], many: true": [(["a", "n/a"], '{"a"}')],
    "exact: true": [("  a\n\tb ", "  a\n\tb "), ("", None), (5, "5")],
    r"pattern: '(\w+\s?)+'": [("word " * 12 + "!", "! pattern"), ("two words", "two words")],
    r"extract: '^((?:a|aa)+)$'": [("a" * 80 + "!", "! takes too long"), ("aaa", "aaa")],
    "value: 'at ${url}'": [("ignored", "at https://api.example.com/v1/")],
    "path: 'max(v)', type: decimal": [([1, Decimal("2.5")], "2.5"), ("x", "! path")],
    "path: v.a.b": [({"a": {"b": "c"}}, "c"), ({"a": None}, None), ("x", None)],
    "path: '@', type: json": [(2, '{"id":1,"v":2}')],
}  # fmt: skip


@pytest.mark.parametrize("field", CASES)
def test_values_are_read_right_or_quarantined(read, field):
    wrong = []
    for value, expected in CASES[field]:
        got = read(field, value)
        if expected and expected.startswith("! "):
            right = got is not None and got.startswith("! v: ") and expected[2:] in got
        else:
            right = got == expected
        if not right:
            wrong.append((value, expected, got))
    assert wrong == []


def test_reasons_leave_the_value_out(read):
    assert read("type: decimal", "12,50") == read("type: decimal", "99,10")


@pytest.mark.parametrize("setting", ["default: many", "min: few", "map: {a: b}", "one_of: [x]"])
def test_a_setting_of_the_wrong_type_is_named(api, setting):
    with pytest.raises(UsageError, match=setting.partition(":")[0]):
        api(f"id: {{type: integer, {setting}}}")

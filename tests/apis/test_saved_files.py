"""Workbooks that were laid out for people, and files whose columns or numbers could be misread."""

import re
from decimal import Decimal

import pyarrow
import pytest

from recrawl.apis.read.errors import BadAnswer
from recrawl.records.convert import Converter
from recrawl.source.shapes import with_shape
from tests.apis.test_files import parquet, saved, workbook
from tests.support.reading import read
from tests.support.server import Reply

TWO_ROWS = [["id", "Price", None, "Weight"], [None, "Net", "Gross", "kg"]]


def merged(rows, cells):
    return workbook(lambda sheet: [sheet.merge_cells(each) for each in cells.split()], Data=rows)


@pytest.mark.parametrize(
    ("fields", "record"),
    [
        ("id: {}, price_gross: {required: true}", {"Price Net": 2, "price_gross": 3, "Weight": 4}),
        ("id: {}, gross: {}", {"Net": 2, "gross": 3, "kg": 4}),
    ],
)
def test_a_header_in_two_rows(api, server, fields, record):
    rows = [["Sales"], *TWO_ROWS, [1, 2, 3, 4], *TWO_ROWS, [1, 2, 3, 4]]
    server.route("/things", merged(rows, "A1:D1 A2:A3 B2:C2 A5:A6 B5:C5"))
    assert read(api("format: xlsx", fields=fields)).records == [{"id": 1} | record] * 2


def test_a_title_over_two_filled_columns_names_neither_alone(api, server):
    server.route("/things", merged([["id", "name"], [1, "Ada", "Byron"]], "B1:C1"))
    with pytest.raises(BadAnswer, match="could both be `name`"):
        read(api("format: xlsx", fields="id: {}, name: {}"))


def test_wide_cells_are_one_column_and_a_heading_is_no_record(api, server):
    rows = [["id", "name", None, "sold"], ["North"], [], ["a", "Ada", None, 2], ["b"]]
    server.route("/things", merged(rows, "B1:C1 A2:D3 B4:C4 B5:C5"))
    assert read(api("format: xlsx", fields="id: {}, name: {}")).records == [
        {"id": "a", "name": "Ada", "sold": 2},
        {"id": "b", "name": None, "sold": None},
    ]


@pytest.mark.parametrize(
    ("header", "box"), [(["id", "name", "Note"], "C1:D3"), (["Note", "name", "id"], "A1:A9")]
)
def test_a_note_beside_the_header_takes_no_record(api, server, header, box):
    server.route("/things", merged([header, [1, "a", 1], [2, "b", 2]], box))
    assert read(api("format: xlsx")).ids == [1, 2]


def test_sheets_that_spell_a_column_differently_fill_one(make_source, server, run, sql):
    server.route("/things", workbook(A=[["id", "Unit Price"], [1, 5]], B=[["unit_price", "ID"], [6, 2]]))
    source = make_source(f"api: {{url: '{server.url}/things', format: xlsx, sheet: '*'}}\nkey: id")
    assert [run(source).as_json()["rows"]["unchanged"] for _ in range(2)] == [0, 2]
    assert sql("SELECT id, unit_price FROM things ORDER BY id") == [(1, 5), (2, 6)]


def test_a_narrow_float_gains_no_digits(api, server):
    narrow = pyarrow.float32()
    sizes = pyarrow.list_(pyarrow.struct([("unit", pyarrow.string()), ("size", narrow)]))
    body = parquet(
        id=[1, 2],
        price=pyarrow.array([19.99, float("nan")], narrow),
        sizes=pyarrow.array([[{"unit": "07", "size": 0.1}], None], sizes),
    )
    server.route("/things", body)
    assert read(api("format: parquet")).records == [
        {"id": 1, "price": Decimal("19.99"), "sizes": [{"unit": "07", "size": Decimal("0.1")}]},
        {"id": 2, "price": None, "sizes": None},
    ]


@pytest.mark.parametrize("empty_rows", [0, 200])
def test_a_wide_title_names_the_column_that_has_the_values(api, server, empty_rows):
    rows = [["id", "name"], *([number] for number in range(empty_rows)), [999, None, "Ada"]]
    server.route("/things", merged(rows, "B1:C1"))
    assert read(api("format: xlsx", fields="id: {}, name: {}")).records[-1] == {"id": 999, "name": "Ada"}


def test_a_field_that_names_a_group_of_columns_is_doubted(api, server):
    server.route("/things", merged([*TWO_ROWS, [1, 2, 3, 4]], "A1:A2 B1:C1"))
    doubt = read(api("format: xlsx", fields="id: {}, price: {}")).ending.doubt
    assert "no column price, and nothing in `fields` reads its ['Price Net', 'Price Gross'" in doubt


@pytest.mark.parametrize(
    ("file_format", "last", "column"), [("csv", [], "unnamed_3"), ("xlsx", ["", "z"], "unnamed_6")]
)
def test_columns_without_a_header_are_named_by_their_place(
    make_source, server, run, sql, file_format, last, column
):
    server.route("/things", saved(file_format, [["", "id", "", "name"], ["x", "1", "z", "a", *last]]))
    source = make_source(f"api: {{url: '{server.url}/things', format: {file_format}}}\nkey: id")
    assert [run(source).as_json()["rows"]["unchanged"] for _ in range(2)] == [0, 1]
    assert sql(f"SELECT unnamed_1, name, {column} FROM things") == [("x", "a", "z")]


@pytest.mark.parametrize("file_format", ["csv", "xlsx", "parquet"])
def test_a_column_that_may_have_been_renamed_is_doubted(api, server, file_format):
    rows = [["id", "remark"], ["1", "a"]]
    server.route(
        "/things", parquet(id=["1"], remark=["a"]) if file_format == "parquet" else saved(file_format, rows)
    )
    keys = f"format: {file_format}"
    result = read(api(keys, fields="id: {}, note: {}"))
    assert (result.ids, result.ending.state) == (["1"], "done")
    assert re.search("no column note.*remark.*`path` of `note`.*may_vanish", result.ending.doubt)
    assert re.search(r"no column gone.*api\.deleted_if", read(api(f"{keys}, deleted_if: gone")).ending.doubt)
    for note in ("{path: note || remark}", "{may_vanish: true}", "{default: none}", "{}, remark: {}"):
        assert read(api(keys, fields=f"id: {{}}, note: {note}")).ending.doubt == ""


def test_a_column_that_a_later_sheet_renames_is_doubted(api, server):
    server.route("/things", workbook(Q1=[["id", "note"], [1, "a"]], Q2=[["id", "remark"], [2, "b"]]))
    result = read(api("format: xlsx, sheet: 'Q*'", fields="id: {}, note: {}"))
    assert (result.ids, "no column note" in result.ending.doubt) == ([1, 2], True)


def test_a_kept_copy_does_not_stand_in_for_a_sheet_whose_key_was_renamed(api, server):
    rows = [[number, "a"] for number in range(10)]
    source = api("format: xlsx", fields="id: {}, note: {}")
    server.route("/things", workbook(Data=[["no", "note"], *rows], Old=[["id", "note"], *rows]))
    with pytest.raises(BadAnswer, match=r"Old and Data have the fields' columns, but Data lacks id.*sheet"):
        read(source)
    server.route("/things", workbook(Sums=[["group", "note"], ["all", "b"]], Data=[["id", "note"], *rows]))
    assert read(source).ids == list(range(10))


@pytest.mark.parametrize("header", ["id,note", '"id","note"'])
def test_exports_that_were_joined_each_have_a_bom(api, server, header):
    server.route("/things", f"\ufeff{header}\r\nA,a\r\n\ufeff{header}\r\nB,b\r\n".encode())
    assert read(api("format: csv", fields="id: {}, note: {}")).ids == ["A", "B"]


def test_the_doubt_outlasts_a_run_that_could_be_spared_the_file(api, server, run, sql):
    reply = Reply(b"id,remark\n1,a\n", headers={"ETag": '"1"'})
    server.route("/things", lambda seen: Reply(b"", 304) if "If-None-Match" in seen.headers else reply)
    source = api("format: csv", fields="id: {}, note: {}")
    assert [run(source).status for _ in range(2)] == ["succeeded"] * 2
    assert sql("SELECT run_id FROM crawl_notes WHERE kind = 'drift_found' ORDER BY 1") == [(1,), (2,)]


def test_workers_that_meet_two_spellings_at_once_learn_one_column(make_source):
    tables = [source := make_source("api: {url: 'https://example.com/', format: csv}\nkey: id")]

    def grow(propose):
        tables.append(with_shape(source, propose(tables[-1], {})))
        return tables[-1]

    first, second = Converter(source, grow), Converter(source, grow)
    first.from_records([{"id": "1", "Unit Price": "5"}], "https://example.com/")
    batch = second.from_records([{"id": "2", "UNITPRICE": "6"}], "https://example.com/")
    assert (list(batch.source.fields), batch.values) == (["id", "unit_price"], [["2"], ["6"]])


@pytest.mark.parametrize("more", ["new_fields: add", "fields: {id: {}, sold: {type: decimal}}"])
@pytest.mark.parametrize(
    ("body", "sign"),
    [
        ("id;sold;price\n1;1.299;12,50\n2;950;3", "also has 12,50"),
        ("id\tsold\tprice\n1\t1.299\t1.012,50 €", "also has 1.012,50 €"),
        ("id;sold\n1;1.299", "is separated by semicolons"),
        ("id,sold\n1,1.299", None),
        ("id;sold;sizes\n1;1.299;1,2\n2;0.125;", None),
    ],
)
def test_a_point_that_may_group_thousands_is_not_guessed(make_source, server, more, body, sign):
    def sold(keys):
        source = make_source(f"api: {{url: '{server.url}/things', format: csv}}\nkey: id\n{keys}")
        return Converter(source).from_records(read(source).records, server.url).values[1][0]

    server.route("/things", body.encode())
    if sign is None:
        assert sold(more) == "1.299"
        return
    with pytest.raises(
        BadAnswer, match=f"1.299 in its column sold could be 1299, as the file {sign};.*locale"
    ):
        sold(more)
    assert sold("new_fields: add\nfields: {id: {}, sold: {type: decimal, locale: de}}") == "1299"


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
def test_a_total_does_not_pass_for_a_learned_key(make_source, server, file_format):
    def ids(keys="", more=""):
        api = f"api: {{url: '{server.url}/things', format: {file_format}, {keys}}}"
        return read(make_source(f"{api}\nkey: id\n{more}")).ids

    server.route("/things", saved(file_format, [["id", "sold"], ["1", "5"], ["Total", "5"]]))
    with pytest.raises(BadAnswer, match="the id `Total` looks like a total"):
        ids()
    assert (ids("ignore_rows: ^Total"), ids(more="fields: {id: {}}")) == (["1"], ["1", "Total"])


@pytest.mark.parametrize(
    ("second", "sheet", "ids"),
    [
        ([[2, "b"]], "", []),
        ([[2, "b"]], ", sheet: '*', columns: [id, name]", [1, 2]),
        ([["Total", 1]], "", [1]),
        ([["code", "meaning"], [2, "b"]], "", [1]),
    ],
)
def test_a_sheet_that_goes_on_without_a_header(api, server, run, active, second, sheet, ids):
    server.route("/things", workbook(A=[["id", "name"], [1, "a"]], B=second))
    report = run(api(f"format: xlsx{sheet}", fields="id: {}, name: {}"))
    assert ("B has no header" in (report.error or ""), active()) == (not ids, ids)

"""Workbooks, Parquet, HTML, and sets of files."""

import io
import re
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import openpyxl
import pandas
import pyarrow.parquet
import pytest

from recrawl.apis.read.errors import BadAnswer
from recrawl.apis.read.files import sheets
from recrawl.apis.slices import cut
from recrawl.authoring.init import init_source
from recrawl.engine.engine import Engine
from recrawl.engine.request import RunRequest
from recrawl.source import load_source
from recrawl.source.versions import to_time, to_version
from tests.support.commands import invoke
from tests.support.reading import read
from tests.support.server import Reply

HEADER = ["ID", "Unit Price", "Day"]
SALES = [["Sales, 2024"], [], HEADER, [1, 0.1, date(2024, 2, 29)], [], [2, 1234567.89, None]]
FIELDS = "id: {type: integer}, unit_price: {type: decimal}, day: {type: date}"
RECORDS = [
    {"id": 1, "unit_price": Decimal("0.1"), "day": "2024-02-29"},
    {"id": 2, "unit_price": Decimal("1234567.89"), "day": None},
]


def workbook(edit=lambda sheet: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        edit(sheet)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO(), row_group_size=1)
    return file.getvalue()


@pytest.mark.parametrize(
    ("body", "keys"),
    [
        (workbook(Sales=SALES), ""),
        (workbook(Notes=[["Read me"]], Empty=[], Sales=SALES), ""),
        (workbook(Sales=[[], [], *([None, None, *row] for row in SALES)]), ""),
        (workbook(Old=SALES[:4], New=SALES), "sheet: new"),
        (workbook(Q1=SALES[:4], Q2=[HEADER, SALES[5]]), "sheet: 'Q*'"),
        (workbook(Sales=[*SALES[:4], HEADER, SALES[5], [], ["Source: us"]]), "ignore_rows: ^Source"),
        (workbook(Sales=SALES[3:]), "columns: [id, unit_price, day]"),
        (workbook(Sales=[HEADER, *SALES[3:]]), "columns: [id, unit_price, day]"),
    ],
    ids=["title", "notes", "indented", "named", "several", "footnote", "no header", "a header after all"],
)
def test_workbooks(api, server, body, keys):
    server.route("/things", body)
    assert read(api(f"format: xlsx, {keys}", fields=FIELDS)).records == RECORDS


def test_an_error_is_no_empty_cell(api, server):
    server.route("/things", workbook(Sales=[[], [None, "id", "sum"], [None, 1, "#REF!"], [None, 2, "=B4*2"]]))
    assert [record["sum"] for record in read(api("format: xlsx")).records] == ["#REF!", "#UNCALCULATED"]


@pytest.mark.parametrize(("second", "sums"), [(0, ["#UNCALCULATED"] * 2), (4, [0, 4])])
def test_formulas_whose_results_are_all_placeholders(api, server, second, sums):
    saved, results = io.BytesIO(), iter([0, second])
    made = io.BytesIO(workbook(Sales=[["id", "sum"], [1, "=A2-1"], [2, "=A3*2"]]))
    with zipfile.ZipFile(made) as parts, zipfile.ZipFile(saved, "w") as copy:
        for name in parts.namelist():
            copy.writestr(
                name, re.sub(rb"<v ?/>|<v></v>", lambda _: b"<v>%d</v>" % next(results), parts.read(name))
            )
    server.route("/things", saved.getvalue())
    assert [record["sum"] for record in read(api("format: xlsx")).records] == sums


def test_a_cell_merged_down_counts_in_each_row(api, server):
    rows = [[], [None, "id", "region"], [None, 1, "north"], [None, 2], [None, 3]]
    server.route("/things", workbook(lambda sheet: sheet.merge_cells("C3:C4"), Sales=rows))
    assert [record["region"] for record in read(api("format: xlsx")).records] == ["north", "north", None]


@pytest.mark.parametrize(
    ("body", "keys", "message"),
    [
        (workbook(Sales=SALES)[:-200], "xlsx", "cut off or damaged"),
        (b"<html>Sign in</html>", "xlsx", "not an .xlsx workbook.*Sign in"),
        (b"\xd0\xcf\x11\xe0 and so on", "xlsx", "has a password"),
        (workbook(A=SALES, B=SALES), "xlsx", "set `api.sheet` to one of A, B"),
        (workbook(A=SALES), "xlsx, sheet: B", "no sheet `B`; its sheets are A"),
        (workbook(A=[]), "xlsx", "in the sheet A, it is empty"),
        (workbook(A=[*SALES, [], ["Source: us"]]), "xlsx", "row 8 looks like a note"),
        (workbook(lambda sheet: sheet.cell(2**20, 2**14, "x"), A=SALES), "xlsx", "over 10,000,000 cells"),
        (parquet(id=[1, 2])[:-5], "parquet", "cut off or damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_told_why(api, server, body, keys, message):
    server.route("/things", body)
    with pytest.raises(BadAnswer, match=message):
        read(api(f"format: {keys}", fields=FIELDS))


def test_a_sheet_may_be_as_large_as_the_limit(api, server):
    last_row = sheets.MAX_AREA // 10_000
    server.route("/things", workbook(lambda sheet: sheet.cell(last_row + 1, 10_000, "x"), A=SALES))
    with pytest.raises(BadAnswer, match="row 1,001 and column 10,000"):
        read(api("format: xlsx"))
    body = workbook(lambda sheet: sheet.cell(last_row, 10_000, "x"), A=SALES)
    with sheets.opened(io.BytesIO(body)) as book:
        assert book.sheet("A").area == sheets.MAX_AREA


def test_parquet_keeps_its_types(api, server):
    moment = datetime(2024, 5, 1, 12, tzinfo=UTC)
    body = parquet(id=[2**62, 2], price=[Decimal("1.10"), None], at=[moment, None], tags=[[{"a": 0.5}], []])
    server.route("/things", body)
    first, second = read(api("format: parquet")).records
    assert datetime.fromisoformat(first.pop("at")) == moment
    assert first == {"id": 2**62, "price": Decimal("1.10"), "tags": [{"a": Decimal("0.5")}]}
    assert second == {"id": 2, "price": None, "at": None, "tags": []}


@pytest.mark.parametrize("year", [1, 1600, 2026, 9999])
def test_sparks_timestamps_reach_any_year(api, server, year):
    moment, file = datetime.fromisoformat(f"{year:04}-12-31"), io.BytesIO()
    table = pyarrow.table({"id": [1], "at": [moment], "within": [[{"at": moment}]]})
    pyarrow.parquet.write_table(table, file, flavor="spark")
    server.route("/things", file.getvalue())
    [record] = read(api("format: parquet")).records
    assert record["at"] == record["within"][0]["at"] == moment.isoformat()


@pytest.mark.parametrize(
    "body",
    [
        workbook(Notes=[["Read me"]], Sales=SALES),
        parquet(id=[1, 2], unit_price=[0.1, 1234567.89], day=[date(2024, 2, 29), None]),
    ],
    ids=["xlsx", "parquet"],
)
def test_init_drafts_a_file_that_runs(make_source, server, run, sql, body):
    server.route("/sales", body)
    init_source("things", f"{server.url}/sales")
    assert run(load_source("things")).status == "succeeded"
    assert sql("SELECT id, unit_price, day FROM things ORDER BY id") == [
        (1, Decimal("0.1"), date(2024, 2, 29)),
        (2, Decimal("1234567.89"), None),
    ]


def zipped(**files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name.replace("_", "."), text)
    return file.getvalue()


@pytest.mark.parametrize(
    ("pack", "parts", "added"),
    [
        (workbook, {"Notes": [["Read me"]], "Sales": SALES}, {"Later": SALES}),
        (zipped, {"notes_txt": "Read me", "a_csv": "id,n\n1,2\n2,3\n"}, {"b_csv": "id,n\n3,4\n"}),
    ],
)
def test_a_draft_does_not_hide_a_part_that_is_added(make_source, server, run, pack, parts, added):
    server.route("/sales", pack(**parts))
    init_source("things", f"{server.url}/sales")
    assert run(load_source("things")).status == "succeeded"
    server.route("/sales", pack(**parts, **added))
    assert "set `api." in run(load_source("things")).error


@pytest.mark.parametrize(
    ("keys", "body"),
    [
        ("xlsx", workbook(Notes=[["Read me"]], Sales=SALES)),
        ("parquet", parquet(id=[1, 2], unit_price=[0.1, 1234567.89], day=[date(2024, 2, 29), None])),
    ],
    ids=["xlsx", "parquet"],
)
def test_a_file_needs_no_fields(make_source, server, run, sql, keys, body):
    server.route("/sales", body)
    source = make_source(f"api: {{url: '{server.url}/sales', format: {keys}}}\nkey: id")
    assert [run(source).as_json()["rows"]["unchanged"] for _ in range(2)] == [0, 2]
    assert sql("SELECT id, unit_price, day FROM things WHERE id = 1") == [
        (1, Decimal("0.1"), date(2024, 2, 29))
    ]


def test_a_form_that_answers_with_html(api, server, run, sql):
    def answer(seen):
        rows = {b"q=a+b&p=1": "<tr><td><a href='/1'>1</a><td>1,250.50", b"q=a+b&p=2": ""}[seen.body]
        return f"<html><table id=found><tr><th>No.<th>Price{rows}</table>"

    server.route("/things", answer)
    source = api(
        "format: html, method: POST, body: {q: a b, p: '${page}'}, paginate: {counter: {}}, "
        "records: '#found tr'",
        fields="id: {column: No.}, price: {column: Price, type: decimal, locale: en}, "
        "link: {css: a, attr: href, type: url}",
    )
    assert run(source).status == "succeeded"
    assert sql("SELECT id, price, link FROM things") == [("1", Decimal("1250.5"), f"{server.url}/1")]
    server.route("/things", "<html><h1>Checking your browser</h1>")
    assert "`records: #found tr` matches nothing" in run(source).error


def test_html_is_paged_by_a_link_and_an_unread_one_is_loud(api, server):
    server.route("/things", "<ul class=r><li><b>1</b></ul><a rel=next href='/more'>more</a>")
    server.route("/more", "<ul class=r></ul>")
    keys, fields = "format: html, records: '.r > li'", "id: {css: b}"
    assert read(api(keys, fields=fields)).ending.state == "short"
    whole = read(api(keys + ", paginate: {next: 'a[rel=next]'}", fields=fields))
    assert (whole.ids, whole.ending.state, len(server.log)) == (["1"], "done", 3)


def test_a_file_for_each_day(api, server, run, active):
    today = datetime.now(UTC).date()

    def publish(days_ago):
        server.route(f"/sales_{today - timedelta(days_ago)}.csv", f"id\n{days_ago}\n".encode())

    source = api(
        f"format: csv, cursor: {{start: {today - timedelta(5)}, window: 1d}}", path="/sales_${since}.csv"
    )
    publish(5)
    publish(3)
    assert (run(source).status, active()) == ("succeeded", [3, 5])
    assert len(server.log) == len({seen.path for seen in server.log}) == 6
    publish(2)  # Late.
    publish(0)
    assert (run(source).status, active()) == ("succeeded", [0, 2, 3, 5])
    server.log.clear()
    run(source)
    assert len(server.log) == 2


def test_the_latest_file_wins(api, server, run, sql, database_url, monkeypatch, capsys):
    days = [datetime.now(UTC).date() - timedelta(ago) for ago in (2, 1, 0)]
    for day, rows in zip(days, ("1,a\n2,a\n3,?", "1,b\n3,b", "1,c"), strict=True):
        server.route(f"/{day:%Y/%m/%d}.csv", f"id,name\n{rows}\n".encode())
    keys = f"format: csv, cursor: {{start: {days[0]}, window: 1d, format: '%Y/%m/%d'}}"
    source = api(keys, path="/${since}.csv", fields="id: {}, name: {pattern: '[a-z]'}")
    run(source)
    with Engine(source, database_url) as engine:
        assert engine.run(RunRequest.parse(source, "backfill", days[0], days[1])).status == "succeeded"
    source = api(keys, path="/${since}.csv", fields="id: {}, name: {}")
    for mode in ("replay", "full", "full", None):
        rows = run(source, mode).as_json()["rows"]
        assert (rows["updated"], rows["clashed"], rows["deleted"]) == (0, 0, 0)
    assert sql("SELECT id, name FROM things WHERE is_active ORDER BY 1") == [
        ("1", "c"),
        ("2", "a"),
        ("3", "b"),
    ]
    monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)
    found = invoke(capsys, "verify", "things", "--json").json()
    assert found == {"checked": 3, "missing": [], "stale": [], "extra": []}


@pytest.mark.parametrize("query", ["", "?kind=all"])
def test_a_row_from_before_the_start_is_missed_if_a_pass_reads_its_file(
    api, server, run, active, database_url, monkeypatch, capsys, query
):
    older, first = (datetime.now(UTC).date() - timedelta(ago) for ago in (3, 1))

    def publish(day, *ids):
        server.route(f"/{day}.csv", "\n".join(["id,at", *(f"{n},{older}T00:00:00Z" for n in ids)]).encode())

    keys = f"format: csv, cursor: {{start: {first}, window: 1d, field: at}}"
    source = api(keys, path="/${since}.csv" + query)
    publish(older, 1, 2, 3, 4)
    publish(first, 5, 6)
    run(source)
    with Engine(source, database_url) as engine:
        engine.run(RunRequest.parse(source, "backfill", older, first))
    publish(first, 4, 5)
    monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)
    assert len(invoke(capsys, "verify", "things", "--json").json()["extra"]) == 1
    assert [run(source, "full").rows["deleted"] for _ in range(3)] == [0, 1, 0]
    assert active() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("keys", "days", "starts"),
    [
        ("window: 1d", 3, ["10-26 00", "10-27 00", "10-28 00", "10-29 00"]),
        ("window: 31d, format: '%Y/%m'", 70, ["10-01 00", "11-01 00", "12-01 00", "01-01 00"]),
        ("window: 12h, format: '%Y%m%d%H'", 1, ["10-26 12", "10-27 00", "10-27 12"]),
    ],
)
def test_files_follow_the_calendar_when_clocks_change(api, keys, days, starts):
    cursor = api(f"cursor: {{timezone: Europe/Berlin, {keys}}}", path="/${since}.json").api.cursor
    since = datetime(2024, 10, 26, 13, tzinfo=UTC)
    slices = cut(cursor, "full", "", to_version(since), to_version(since + timedelta(days)))
    zone = ZoneInfo("Europe/Berlin")
    assert [f"{to_time(each.since).astimezone(zone):%m-%d %H}" for each in slices] == starts


def test_a_directorys_files_are_each_read_only_when_they_change(make_source, server, run, active):
    files = {"a b.csv": 1, "c.CSV": 2}

    def serve(seen):
        if seen.path == "/data/":
            return "".join(f'<a href="{name}">x</a>' for name in ("../", "?C=N", "notes.txt", *files))
        number = files[seen.path.rpartition("/")[2].replace("%20", " ")]
        status = 304 if seen.headers.get("If-None-Match") == f'"{number}"' else 200
        return Reply(f"id\n{number}\n".encode() * (status == 200), status, {"ETag": f'"{number}"'})

    server.fallback = serve
    source = make_source(
        f"api: {{format: csv, each: {{index: '{server.url}/data/', match: '*.csv'}}}}\n"
        "key: id\nfields: {id: {}}\ndeletes: {misses: 1}"
    )
    assert (run(source).status, active()) == ("succeeded", [1, 2])
    files["d.csv"] = 3
    del files["c.CSV"]
    server.log.clear()
    assert (run(source).status, active()) == ("succeeded", [1, 3])
    assert sorted(seen.status for seen in server.log) == [200, 200, 304]
    files.clear()
    assert "links to no file named `*.csv`" in run(source).error
    assert active() == [1, 3]


@pytest.mark.parametrize(
    "pager",
    [
        "<a rel=next href=?page={}>On</a>",
        "<a class=next href=?page={}>On</a>",
        "<a href=?page={0}>{0}</a>",
        "",
    ],
)
def test_an_index_is_read_to_its_last_page(make_source, server, run, active, monkeypatch, pager):
    def index(seen):
        page = int(seen.query.get("page", 1))
        headers = {} if pager or page == 3 else {"Link": f"<?page={page + 1}>; rel=next"}
        return Reply(f"<a href={page}.csv>x</a>" + pager.format(page + 1) * (page < 3), headers=headers)

    server.route("/data/", index)
    server.fallback = lambda seen: f"id\n{seen.path[-5]}\n".encode()
    source = make_source(
        f"api: {{format: csv, each: {{index: '{server.url}/data/', match: '*.csv'}}}}\nkey: id"
    )
    monkeypatch.setattr("recrawl.apis.read.files.directories.MAX_INDEX_PAGES", 3)
    assert (run(source).status, active()) == ("succeeded", [1, 2, 3])
    monkeypatch.setattr("recrawl.apis.read.files.directories.MAX_INDEX_PAGES", 2)
    assert "more than 2 pages" in run(source).error


def test_an_index_may_name_the_base_of_its_links(make_source, server, run, active):
    server.route("/data/", "<base href=/new/><a href=a.csv>x</a><svg><a xlink:href=/home></a></svg>")
    server.route("/new/a.csv", b"id\n1\n")
    run(make_source(f"api: {{format: csv, each: {{index: '{server.url}/data/', match: '*.csv'}}}}\nkey: id"))
    assert active() == [1]


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
def test_records_above_a_wider_header_are_no_title(api, server, run, file_format):
    rows = [["id", "name"], ["1", "a"], ["id", "name", "qty", "unit", "note"], ["2", "b", "3", "kg", "x"]]
    server.route("/things", saved(file_format, rows))
    report = run(api(f"format: {file_format}", fields="id: {}, name: {}, qty: {}"))
    assert "row 3 is a second header" in report.error


def saved(file_format, rows):
    return workbook(Data=rows) if file_format == "xlsx" else "\n".join(map(",".join, rows)).encode()


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
@pytest.mark.parametrize("second", ["name id qty", "id quantity name", "no qty name", "ID Name Amount"])
def test_a_second_header_that_differs_fails_the_file(api, server, file_format, second):
    rows = [["id", "name", "qty"], ["1", "a", "5"], second.split(), ["2", "6", "b"]]
    server.route("/things", saved(file_format, rows))
    with pytest.raises(BadAnswer, match="row 3 is a second header"):
        read(api(f"format: {file_format}"))


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
def test_a_header_in_other_letters_is_no_record_and_a_record_may_name_columns(
    make_source, server, run, active, file_format
):
    rows = [["id", "name", "unit"], ["1", "a", "m"], ["ID", "Name", "Unit"], ["2", "name", "unit"]]
    server.route("/things", saved(file_format, rows))
    run(make_source(f"api: {{url: {server.url}/things, format: {file_format}}}\nkey: id"))
    assert active() == [1, 2]


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
def test_columns_of_one_name_are_all_learned(make_source, server, run, sql, file_format):
    server.route("/things", saved(file_format, [["id", "name", "name"], ["1", "a", "b"]]))
    source = make_source(f"api: {{url: '{server.url}/things', format: {file_format}}}\nkey: id")
    assert [run(source).status for _ in range(2)] == ["succeeded"] * 2
    assert sql("SELECT name, name_2 FROM things") == [("a", "b")]


@pytest.mark.parametrize(("glob", "first"), [("Q*", 0), ("*", 1)])
def test_a_hidden_sheet_counts_if_a_glob_names_it(api, server, glob, first):
    def hide(sheet):
        sheet.sheet_state = "hidden" if sheet.title == "Q1" else "visible"

    server.route("/things", workbook(hide, Q2=[HEADER, SALES[5]], Q1=SALES[:4]))
    records = read(api(f"format: xlsx, sheet: '{glob}'", fields=FIELDS)).records
    assert records == RECORDS[first:][::-1]


def test_a_date_that_excel_cannot_show_is_no_time_of_day(server, api, run, sql):
    rows = [["id", "at", "sum"], [1, date(1890, 1, 1), -5], [2, time(6, 30), -5]]
    server.route("/things", workbook(People=[[None, *row] for row in rows]))
    run(api("format: xlsx", fields="id: {}, at: {}, sum: {}"))
    assert sql("SELECT at, sum FROM things ORDER BY id") == [("#BEFORE1900 -3650", "-5"), ("06:30:00", "-5")]


@pytest.mark.parametrize("years", [[2021, 2023, 2025], [2021, 2022, 2025]])
def test_a_pandas_index_is_a_column_however_it_is_stored(api, server, years):
    index = pandas.RangeIndex(2021, 2026, 2) if years[1] == 2023 else pandas.Index(years)
    frame = pandas.DataFrame({"id": [1, 2, 3]}, index.rename("year"))
    server.route("/things", frame.to_parquet(row_group_size=2))
    assert [each["year"] for each in read(api("format: parquet")).records] == years


def test_a_title_that_names_the_key_is_no_header(server, make_source, run, sql):
    server.route("/things", b"Report,Balances\nAccount,All\n\nAccount,Balance\na,1\nb,2\n")
    run(make_source(f"api: {{url: '{server.url}/things', format: csv}}\nkey: account"))
    assert sql("SELECT account, balance FROM things ORDER BY 1") == [("a", 1), ("b", 2)]

import gzip
import io
import json
import subprocess
import sys
import zipfile

import pytest

from recrawl.apis.read.listing import BadAnswer, Bounds, Listing
from recrawl.fetch.client import Client
from recrawl.fetch.errors import FetchError
from recrawl.records.convert import Converter
from tests.support.reading import read
from tests.support.server import Reply

FIELDS = "id: {}, full_name: {}, note: {}"
VALUES = [["007", "8"], ["Doe, Jané", "NA"], ['say "hi"', None]]
BODIES = {
    "csv": 'id,full_name,note\n007,"Doe, Jané","say ""hi"""\n8,NA,\n',
    "json": '[{"id": "007", "full_name": "Doe, Jané", "note": "say \\"hi\\""}, {"id": 8, "full_name": "NA"}]',
    "jsonl": '{"id": "007", "full_name": "Doe, Jané", "note": "say \\"hi\\""}\r\n\n'
    '{"id": 8, "full_name": "NA"}',
    "xml": '<a:all xmlns:a="urn:a" xmlns="urn:b"><!-- c --><row><id>007</id>'
    "<a:full_name>Doe, Jané</a:full_name>"
    '<note>say "hi"</note></row><row><id>8</id><full_name>NA</full_name></row></a:all>',
}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, body in files.items():
            archive.writestr(name, body)
    return buffer.getvalue()


PACKINGS = {
    "plain": lambda body: body,
    "bom": lambda body: b"\xef\xbb\xbf" + body,
    "gzip": gzip.compress,
    "gzip twice": lambda body: gzip.compress(gzip.compress(body)),
    "zip": lambda body: zipped({"out/": b"", "out/data": body, "__MACOSX/out/._data": b"x"}),
}


@pytest.fixture
def values(api, server):
    def load(body, keys="format: csv", fields=FIELDS, more=""):
        server.route("/things", body.encode() if isinstance(body, str) else body)
        source = api(keys, fields=fields, more=more)
        batch = Converter(source).from_records(read(source).records, server.url, None)
        assert not batch.rejected
        return [list(column) for column in batch.values]

    return load


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("file_format", BODIES)
def test_every_format_in_every_packing(values, file_format, packing):
    assert values(PACKINGS[packing](BODIES[file_format].encode()), f"format: {file_format}") == VALUES


@pytest.mark.parametrize("packing", ["gzip", "zip"])
@pytest.mark.parametrize("file_format", BODIES)
def test_a_cut_off_archive_is_an_error(values, file_format, packing):
    with pytest.raises(BadAnswer, match="cut off"):
        values(PACKINGS[packing](BODIES[file_format].encode())[:-5], f"format: {file_format}")


@pytest.mark.parametrize("file_format", BODIES)
def test_a_file_cut_off_inside_a_record_is_an_error(values, file_format):
    with pytest.raises(BadAnswer):
        values(BODIES[file_format][:-4], f"format: {file_format}")


@pytest.mark.parametrize("file_format", ["csv", "jsonl"])
def test_a_download_cut_off_between_records_is_an_error(values, file_format):
    with pytest.raises(FetchError):
        values(Reply(BODIES[file_format].encode(), headers={"Content-Length": 999}), f"format: {file_format}")


@pytest.mark.parametrize("file_format", BODIES)
@pytest.mark.parametrize("body", ["<html><body><p>Sign in</p></body></html>", '{"error": "Sign in"}'])
def test_an_error_page_is_no_file(values, file_format, body):
    with pytest.raises(BadAnswer, match="Sign in"):
        values(body, f"format: {file_format}")


@pytest.mark.parametrize("file_format", BODIES)
def test_max_body_counts_unpacked_bytes(values, file_format):
    with pytest.raises(BadAnswer, match="max_body"):
        values(gzip.compress(b" " * 5_000_000), f"format: {file_format}", more="http: {max_body: 1MB}")


@pytest.mark.parametrize("file_format", ["csv", "jsonl"])
def test_an_endless_line_is_refused(values, file_format):
    with pytest.raises(BadAnswer, match="a line of more than"):
        values(gzip.compress(b"x" * 20_000_000, 1), f"format: {file_format}")


def test_a_zip_of_several_files_names_the_key(values):
    files = {"README.txt": "hello", "d/a.csv": BODIES["csv"]}
    assert values(zipped(files)) == VALUES
    files["d/b.csv"] = "id\n1\n"
    with pytest.raises(BadAnswer, match=r"api\.member.*d/b\.csv"):
        values(zipped(files))
    assert values(zipped(files), "format: csv, member: a.csv") == VALUES
    with pytest.raises(BadAnswer, match=r"`\*\.csv` matches 2 files.*zip: d/a\.csv, d/b\.csv"):
        values(zipped(files), "format: csv, member: '*.csv'")
    with pytest.raises(BadAnswer, match=r"`c\.csv` matches 0 files.*README\.txt"):
        values(zipped(files), "format: csv, member: c.csv")


ROWS = '007;Doe, Jané;"say ""hi"""\n8;NA;\n'
SAVED = {
    "semicolons": "id;full_name;note\n" + ROWS,
    "tabs": ("id;full_name;note\n" + ROWS).replace(";", "\t"),
    "pipes": ("id;full_name;note\n" + ROWS).replace(";", "|"),
    "sep line": ("\ufeffsep=^\nid;full_name;note\n" + ROWS).replace(";", "^"),
    "header spelling": " ID ;Full Name;NOTE\n" + ROWS,
    "quoted header after a bom": '\ufeff"id";"FullName";"note"\n' + ROWS,
    "crlf": BODIES["csv"].replace("\n", "\r\n"),
    "cr": BODIES["csv"].replace("\n", "\r"),
    "empty rows": "\n;;\nid;full_name;note\n\n" + ROWS.replace("\n", "\n;;\n \n\n"),
    "title": "People, by id\nExported;2026-01-31;\nid\n\nid;full_name;note\n" + ROWS,
    "spaces after commas": 'id, full_name, note\n007, "Doe, Jané", say "hi"\n8, NA, \n',
    "separator after rows": "id;full_name;note\n" + ROWS.replace("\n", ";\n"),
    "separator after header": "id;full_name;note;\n" + ROWS,
    "empty columns": (";id;full_name;note\n;" + ROWS.replace("\n8", "\n;8")).replace("\n", ";;;;;;\n"),
    "repeated header": "id;full_name;note\n" + ROWS.replace("\n8", "\nid;full_name;note\n8"),
    "other order": 'x,note,id,full_name\n,"say ""hi""",007,"Doe, Jané"\n,,8,NA',
}


@pytest.mark.parametrize("form", SAVED)
def test_csv_as_people_save_it(values, form):
    assert values(SAVED[form]) == VALUES


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_not_guessed(values, encoding):
    body = BODIES["csv"].encode(encoding)
    with pytest.raises(BadAnswer, match=r"api\.encoding"):
        values(body)
    assert values(body, f"format: csv, encoding: {encoding}") == VALUES


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "it is empty"),
        ("id~full_name~note\n1~a~b\n", "api.delimiter"),
        ("number,full_name\n1,a\n", "no column id"),
        ("id,Note,NOTE\n1,a,b\n", "'Note' and 'NOTE'"),
        ('id,full_name,note\n1,"a,b\n2,c,d\n', "cut off"),
        ("id,full_name,note\n1,a,b\n2" + ",x" * 30 + "\n", "line 3"),
    ],
)
def test_csv_that_cannot_be_read(values, body, cause):
    with pytest.raises(BadAnswer) as error:
        values(body)
    assert cause in str(error.value)


@pytest.mark.parametrize("ragged", ["0,Doe, Jane,b", "0,Doe, Jane,", "0,a", "Total"])
@pytest.mark.parametrize("place", [0, 1, 5000, 6000])
def test_a_ragged_row_fails_the_file_and_spares_the_others(api, server, ragged, place):
    rows = [f"{number},a,b" for number in range(1, 6001)]
    body = "\n".join(["id,full_name,note", *rows[:place], ragged, *rows[place:]])
    server.route("/things", body.encode())
    source, ids = api("format: csv", fields=FIELDS), []
    with Client(source) as client, pytest.raises(BadAnswer, match=f"row {place + 2} has"):
        for chunk in Listing(source, client, Bounds()):
            ids += [int(record["id"]) for record in chunk.records]
    assert ids == list(range(1, 6001))


def test_notes_and_short_rows_need_their_keys(values):
    body = BODIES["csv"].replace("NA,", "NA") + "Total,2,\nSource: the registry\n"
    with pytest.raises(BadAnswer, match=r"2 of its rows.*api\.ignore_rows.*api\.pad_rows"):
        values(body)
    assert values(body, "format: csv, pad_rows: true, ignore_rows: '^(Total|Source)'") == VALUES


def test_a_header_alone_is_no_records(values):
    assert values("id,full_name,note\n") == [[], [], []]


def test_csv_cells_stay_as_they_are(api, server):
    cell = "line one\r\n\r\n" + "x" * 200_000
    server.route("/things", f'id,Net Price,Other\n1e5,"{cell}",null\n'.encode())
    source = api("format: csv", fields="id: {}, price: {path: '\"net price\"'}")
    assert read(source).records == [{"id": "1e5", "net price": cell, "Other": "null"}]


def test_csv_in_pages(api, server):
    def answer(seen):
        return "\n".join(["id", *"abcde"[int(seen.query["at"]) :][:2]]).encode()

    server.route("/things", answer)
    source = api("format: csv, params: {at: '${page}'}, paginate: {counter: {step: records}, max_pages: 2}")
    first = read(source)
    rest = read(source, position=first.position)
    assert (first.ids + rest.ids, rest.ending.state) == (list("abcde"), "done")


@pytest.mark.parametrize("file_format", ["json", "jsonl"])
def test_a_large_file_comes_in_chunks(api, server, file_format):
    lines = [json.dumps({"id": number}) for number in range(12_000)]
    server.route("/things", ("\n".join(lines) if file_format == "jsonl" else f"[{','.join(lines)}]").encode())
    result = read(api(f"format: {file_format}"))
    assert [len(chunk.records) for chunk in result.chunks] == [5000, 5000, 2000]
    assert result.ids == list(range(12_000))


def test_a_bad_json_line_is_named(values):
    with pytest.raises(BadAnswer, match="line 2"):
        values('{"id": 1}\n{"id": 2,\n{"id": 3}\n', "format: jsonl")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("//item", "<items/>"),
        ("//item", "<answer><count>0</count><error/><items>\n</items></answer>"),
        ("/answer/items/item", "<answer><status>OK</status><items/></answer>"),
        ("item[@open]", "<items><item/><item/></items>"),
    ],
)
def test_empty_xml_listings(values, path, body):
    assert values(body, f"format: xml, records: '{path}'") == [[], [], []]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("//item", '<items><product id="1"/><product id="2"/></items>', "matches nothing"),
        ("//item", "<items><product><id>1</id></product></items>", "matches nothing"),
        ("//item", '<items><product id="1"/></items>', "matches nothing"),
        ("//item", "<answer><status>Key expired</status></answer>", "Key expired"),
        ("/*/*", "<Error><Code>AccessDenied</Code></Error>", "AccessDenied"),
        ("/answer/items/item", "<answer><error>7</error><items/></answer>", "matches nothing"),
        ("/answer/items/item", "<answer><things/></answer>", "matches nothing"),
        ("//item/@id", '<items><item id="1"/></items>', "must select elements"),
        ("//item", '<!DOCTYPE a [<!ENTITY e "x">]><a><item>&e;</item></a>', "entities are not expanded"),
        ("//item", "<a>" * 1000 + "</a>" * 1000, "depth"),
    ],
    ids=lambda value: value[:24],
)
def test_unexpected_xml(values, path, body, cause):
    with pytest.raises(BadAnswer, match=cause):
        values(body, f"format: xml, records: '{path}'")


PEAK = """
import re, sys
from pathlib import Path
from recrawl.apis.read.listing import Bounds, Listing
from recrawl.fetch.client import Client
from recrawl.source import load_source

source = load_source("things")
with Client(source) as client:
    print(sum(len(chunk.records) for chunk in Listing(source, client, Bounds())))
print(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("cell", [500, 100_000])
def test_a_csv_larger_than_the_memory_that_reads_it(api, server, cell):
    block = b"".join(b"%d,name,%b\n" % (number, b"x" * cell) for number in range(1_000_000 // cell))
    server.route("/things", lambda seen: iter([b"id,full_name,note\n", *[block] * 400]))
    api("format: csv", fields=FIELDS)
    output = subprocess.run([sys.executable, "-c", PEAK], capture_output=True, text=True, check=True).stdout
    count, kilobytes = map(int, output.split())
    assert count == 400 * (1_000_000 // cell)
    assert kilobytes < 220_000


@pytest.mark.parametrize("separator", ["\t", ","])
def test_stray_quotes_swallow_no_rows(values, separator):
    body, fields = 'id,name\n1,"Upper Mill\n2,Lake\n3,Pier 9"\n'.replace(",", separator), "id: {}, name: {}"
    with pytest.raises(BadAnswer, match=r"line 2 joins 3 lines.*api\.quote: none"):
        values(body, fields=fields)
    assert values(body, "format: csv, quote: none", fields)[1] == ['"Upper Mill', "Lake", 'Pier 9"']
    assert values(body, "format: csv, quote: '\"'", fields)[0] == ["1"]


def test_a_cell_of_several_lines_is_no_stray_quote(values):
    assert values('id,name\n1,"9 Main St\nSalem, Oregon"\n', fields="id: {}, name: {}")[0] == ["1"]


@pytest.mark.parametrize(
    "body",
    [
        *(ROWS, "\ufeff\n" + ROWS.replace(";", "\t"), ROWS.replace("\n", ";\r\n")),
        *("id;full_name;note\n" + ROWS, "\nID;Full Name;Note\n" + ROWS),
    ],
)
def test_csv_without_a_header(values, body):
    keys = "format: csv, columns: [id, full_name, note]"
    assert (values(body, keys), values("", keys)) == (VALUES, [[], [], []])
    with pytest.raises(BadAnswer, match="row"):
        values(body, "format: csv, columns: [id, full_name]", "id: {}, full_name: {}")


def test_named_columns_do_not_overrule_a_header_in_another_order(values):
    with pytest.raises(BadAnswer, match="in another order; leave out"):
        values("ID;Note;Full Name\n" + ROWS, "format: csv, columns: [id, full_name, note]")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_xml_whose_header_names_latin_1(values, encoding):
    headers = {"Content-Type": "text/xml; charset=ISO-8859-1"}
    assert values(Reply(BODIES["xml"].encode(encoding), headers=headers), "format: xml") == VALUES


@pytest.mark.parametrize(
    ("file_format", "value", "times"), [("json", b"{},", 4_200_000), ("xml", b"<a/>", 8_400_000)]
)
def test_millions_of_empty_values_are_refused_unparsed(values, file_format, value, times):
    with pytest.raises(BadAnswer, match="more than 8,388,608 values"):
        values(gzip.compress(value * times, 1), f"format: {file_format}")


def test_a_declared_encoding_is_taken_at_its_word(values):
    assert values("id\nÃ©\n".encode("cp1252"), "format: csv, encoding: cp1252", "id: {}") == [["Ã©"]]


@pytest.mark.parametrize("condition", ["gone", "gone == `true`"])
def test_what_an_export_writes_for_no_is_no_tombstone(server, api, run, active, condition):
    cells = [
        "",
        "0",
        "0.0",
        "-0.00",
        "NULL",
        "\\N",
        "None",
        "NaN",
        "NaT",
        "-",
        "0000-00-00 00:00:00",
        "0001-01-01T00:00:00Z",
    ]
    rows = "".join(f"{number},{cell}\n" for number, cell in enumerate([*cells, "1.0", "t", "Y"]))
    server.route("/things", f"id,gone\n{rows}".encode())
    run(api(f"format: csv, deleted_if: '{condition}'"))
    assert active() == list(range(len(cells)))


@pytest.mark.parametrize("repeats_at_first", [False, True])
def test_learned_columns_keep_all_of_an_xml_element_that_repeats(
    server, make_source, run, sql, repeats_at_first
):
    def publish(*lines):
        body = "".join(f'<line sku="{sku}"><price cur="EUR">{price}</price></line>' for sku, price in lines)
        server.route(
            "/things",
            f'<all><order id="1"><lines>{body}</lines><note>a <b>c</b></note></order></all>'.encode(),
        )
        assert run(source).status == "succeeded"

    source = make_source(f"api: {{url: '{server.url}/things', format: xml, records: //order}}\nkey: id")
    publish(*[("A", 1)] * (1 + repeats_at_first))
    publish(("A", 1), ("B", 23))
    rows = sql("SELECT line_sku, line_price, price_cur, note FROM things")
    assert rows == [(["A", "B"], [1, 23], ["EUR", "EUR"], "a c")]


def test_learned_columns_keep_the_own_text_of_an_xml_record_and_of_an_item(server, make_source, run, sql):
    server.route("/rates", b'<all><rate code="USD">1.08</rate></all>')
    run(
        make_source(
            f"api: {{url: '{server.url}/rates', format: xml, records: //rate}}\nkey: code\ntable: rates",
            "rates",
        )
    )
    assert sql("SELECT code, value::text FROM rates") == [("USD", "1.08")]
    server.route("/things", b'<all><thing id="1"><tags><tag>red</tag><tag>blue</tag></tags></thing></all>')
    api = f"api: {{url: '{server.url}/things', format: xml, records: //thing}}"
    run(make_source(f"{api}\nkey: id\nchildren: {{tags: {{records: tags/tag}}}}"))
    assert sql("SELECT value FROM things_tags ORDER BY position") == [("red",), ("blue",)]


@pytest.mark.parametrize(
    "fields", ["", "fields: {id: {}, phone: {many: true}, phone_type: {path: phone/@type, many: true}}"]
)
def test_the_texts_of_an_xml_element_line_up_with_its_attributes(server, make_source, run, sql, fields):
    server.route("/things", b'<all><p id="1"><phone>a</phone><phone type="fax">b</phone></p></all>')
    run(make_source(f"api: {{url: '{server.url}/things', format: xml, records: //p}}\nkey: id\n{fields}"))
    assert sql("SELECT phone, phone_type FROM things") == [(["a", "b"], [None, "fax"])]


def test_an_optional_part_of_a_repeated_xml_element_says_whose_it_is(server, make_source, run, sql):
    authors = "<by><name>Ann</name></by><by><name>Bob</name><mail>b</mail></by>"
    server.route("/things", f'<all><p id="1">{authors}</p></all>'.encode())
    run(make_source(f"api: {{url: '{server.url}/things', format: xml, records: //p}}\nkey: id"))
    assert sql("SELECT by_name, by_mail FROM things") == [(["Ann", "Bob"], [None, "b"])]


def test_xml_attributes_that_differ_only_in_their_prefix_are_both_kept(server, make_source, run, sql):
    server.route(
        "/things", b'<all xmlns:xsi="urn:x"><p id="1" xsi:type="a" type="b" xml:lang="c" lang="d"/></all>'
    )
    run(make_source(f"api: {{url: '{server.url}/things', format: xml, records: //p}}\nkey: id"))
    assert sql("SELECT xsi_type, type, xml_lang, lang FROM things") == [("a", "b", "c", "d")]


@pytest.mark.parametrize("order", [1, -1])
def test_xml_namesakes_are_told_apart_by_their_prefix(server, api, run, sql, order):
    parts = ["<m:title>caption</m:title>", '<m:link href="h"/>', "<title>real</title>", "<link>l</link>"]
    server.route("/things", f'<all xmlns:m="urn:m"><p id="1">{"".join(parts[::order])}</p></all>'.encode())
    fields = "id: {}, title: {}, link: {}, caption: {path: 'm:title'}, "
    fields += "href: {path: link/@href}, other: {path: 'x:title'}"
    run(api("format: xml, records: //p", fields=fields))
    assert sql("SELECT title, link, caption, href, other FROM things") == [
        ("real", "l", "caption", "h", "real")
    ]


def test_an_xml_namesake_does_not_stand_in_for_one_that_a_record_lacks(server, api, run, sql):
    body = '<p id="1"><m:title>caption</m:title></p><p id="2"><title>real</title></p>'
    server.route("/things", f'<all xmlns:m="urn:m">{body}</all>'.encode())
    run(api("format: xml, records: //p", fields="id: {}, title: {}, caption: {path: 'm:title'}"))
    assert sql("SELECT title, caption FROM things ORDER BY id") == [(None, "caption"), ("real", None)]


def test_a_learned_xml_column_keeps_both_namesakes(server, make_source, run, sql):
    body = '<p id="1"><m:title>caption</m:title></p><p id="2"><title>real</title></p>'
    server.route("/things", f'<all xmlns:m="urn:m">{body}</all>'.encode())
    run(make_source(f"api: {{url: '{server.url}/things', format: xml, records: //p}}\nkey: id"))
    assert sql("SELECT title, title_xml_prefix FROM things ORDER BY id") == [("caption", "m"), ("real", None)]


def test_a_learned_field_is_kept_beside_its_twin_in_gmt(server, make_source, run, sql):
    server.route("/things", lambda seen: [{"id": 1, "zone": "Europe/Paris", "zone_gmt": "+01:00"}])
    run(make_source(f"api: {{url: '{server.url}/things'}}\nkey: id"))
    assert sql("SELECT zone, zone_gmt FROM things") == [("Europe/Paris", "+01:00")]


def test_the_numbers_in_an_xml_element_do_not_run_together(server, api, run, sql):
    prices = ["<net>10</net><tax>2</tax>", "<amount>10</amount><note/>"]
    body = "".join(f'<p id="{number}"><price>{price}</price></p>' for number, price in enumerate(prices))
    server.route("/things", f"<all>{body}</all>".encode())
    run(api("format: xml, records: //p", fields="id: {}, price: {type: integer}"))
    assert sql("SELECT id, price FROM things") == [("1", 10)]
    assert "holds several elements" in sql("SELECT reason FROM crawl_quarantine")[0][0]


def test_a_column_whose_number_differs_by_a_point_is_another(server, make_source, run, sql):
    source = make_source(f"api: {{url: '{server.url}/things', format: csv}}\nkey: id")
    for body in (b"id,price 15 kg\n1,90\n", b"id,price 1.5 kg\n2,12\n"):
        server.route("/things", body)
        run(source)
    assert sql("SELECT id FROM things WHERE price_15_kg IS NOT NULL") == [(1,)]


@pytest.mark.parametrize(
    ("named", "header", "value"),
    [
        ("1.5 kg", "15 kg", None),
        ("Age 14", "Age 1-4", None),
        ("Gain -1", "Gain 1", None),
        ("A-", "A", None),
        ("code", "_code", None),
        ("1.5 kg", "1.5KG", "9"),
    ],
)
def test_the_signs_within_a_paths_numbers_count(server, api, run, sql, named, header, value):
    server.route("/things", f"id,{header}\n1,9\n".encode())
    run(api("format: csv", fields=f"""id: {{}}, v: {{path: '"{named}"'}}"""))
    assert sql("SELECT v FROM things") == [(value,)]


def test_a_day_with_its_hour_is_not_learned_as_an_epoch(server, make_source, run, sql):
    server.route("/things", b"id,timestamp\n1,2026010510\n")
    run(make_source(f"api: {{url: '{server.url}/things', format: csv}}\nkey: id"))
    assert sql("SELECT timestamp FROM things") == [(2026010510,)]

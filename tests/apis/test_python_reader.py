"""`api.reader`."""

import re
import sys
import textwrap
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy
import pandas
import pyarrow
import pydantic
import pytest

from recrawl.apis.read.bounds import Bounds
from recrawl.apis.read.errors import BadAnswer
from recrawl.fetch.errors import OutOfScope
from recrawl.source import SourceError, fingerprints
from recrawl.source.versions import to_version
from tests.support.commands import invoke
from tests.support.reading import numbered, read
from tests.support.server import Reply, Server
from tests.support.services import ago, zulu

FIELDS = "key: id\nfields: {id: {type: integer}, at: {type: timestamp}}\n"


@pytest.fixture
def reading(make_source, monkeypatch):
    """A source whose reader is the given function."""

    def make(function, keys="", more=""):
        monkeypatch.setattr(sys.modules[__name__], "chosen", function, raising=False)
        return make_source(f"api: {{reader: '{__name__}:chosen', {keys}}}\n{FIELDS}{more}")

    return make


def test_runs_previews_and_verify_go_through_the_reader(
    reading, server, run, active, database_url, monkeypatch, capsys
):
    rows = [{"id": number, "at": zulu(ago(days=9 - number))} for number in range(4)]
    server.route("/things", lambda seen: [row for row in rows if row["at"] >= seen.query["since"]])
    breaks = []

    def things(context):
        for record in reversed(context.get(f"{server.url}/things", params={"since": context.since}).json()):
            yield record
            if breaks:
                raise KeyError("next")

    source = reading(things, "cursor: {field: at}", "deletes: {misses: 1}")
    assert run(source).status == "succeeded"
    rows += [{"id": 4, "at": zulu(ago(days=2))}, {"id": 5, "at": zulu(ago(days=1))}]
    del rows[0]
    breaks.append(True)
    for mode in (None, "full"):
        report = run(source, mode)
        assert report.status == "failed"
        assert "raised KeyError: 'next' (test_python_reader.py, line" in report.error
        assert active() == [0, 1, 2, 3, 5]
    breaks.clear()
    assert run(source).status == "succeeded"
    assert active() == [1, 2, 3, 4, 5]
    monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)
    assert invoke(capsys, "verify", "things", "--json").json() == {
        "checked": 5,
        "missing": [],
        "stale": [],
        "extra": [],
    }
    assert rows[0]["at"][:10] in invoke(capsys, "preview", "things", "--json").out


def test_the_context_holds_the_slice(reading):
    def echo(context):
        seen.append((context.since, context.until, context.item))
        return []

    seen, since = [], datetime(2024, 5, 1, tzinfo=UTC)
    until = since + timedelta(1)
    read(reading(echo, "cursor: at, each: [a]"), Bounds("a", to_version(since), to_version(until)))
    read(reading(echo, "cursor: {field: id, type: id}"), Bounds(None, 7))
    read(reading(echo))
    assert seen == [(since, until, "a"), (7, None, None), (None, None, None)]


def test_what_libraries_yield_becomes_plain_records(reading):
    @dataclass
    class Plain:
        id: int

    class Model(pydantic.BaseModel):
        id: int
        at: datetime

    def mixed(context):
        reused = {}
        for reused["id"] in (0, 1):
            yield reused
        yield [Plain(2), Model(id=3, at=datetime(2024, 5, 1, tzinfo=UTC))]
        yield pandas.DataFrame({"id": [4], "price": [0.1], "at": [pandas.NaT]})
        yield pyarrow.table({"id": [5]})
        yield pandas.DataFrame({"id": [6, 6], "sold": [1, 2]}).groupby("id").sum()
        yield pandas.DataFrame({"id": [7]}).set_index("id", drop=False)
        yield from (row for _, row in pandas.DataFrame({"id": [8]}).iterrows())

    assert read(reading(mixed)).records == [
        *numbered(3),
        {"id": 3, "at": "2024-05-01T00:00:00Z"},
        {"id": 4, "price": Decimal("0.1"), "at": None},
        {"id": 5},
        {"id": 6, "sold": 3},
        {"id": 7},
        {"id": 8},
    ]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda context: None, "returned None; it must yield records"),
        (lambda context: {"items": []}, "returned a dict"),
        (lambda context: ["id"], "yielded a str"),
        (lambda context: [{"id": object()}], "no value that JSON can hold"),
        (lambda context: sys.exit(3), "raised SystemExit: 3"),
        (lambda context, more: [], "missing 1 required positional argument"),
        (lambda context: context.get("nowhere").json().get("items", []), "/v1/nowhere answered 404"),
    ],
)
def test_a_reader_that_gives_no_records_is_told_why(reading, server, function, message):
    with pytest.raises(BadAnswer, match=message):
        read(reading(function, f"base_url: {server.url}/v1"))


def test_a_status_can_be_accepted_and_a_body_posted(reading, server):
    server.route("/echo", lambda seen: Reply([seen.json()], 409))

    def posts(context):
        yield context.post(f"{server.url}/echo", json={"id": Decimal("1.10")}, accept=[409]).json()

    assert read(reading(posts)).ids == [Decimal("1.10")]
    assert server.log[0].headers["Content-Type"] == "application/json"


def test_only_one_host_gets_the_credentials(reading, server, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", '{"password": "a-long-secret"}')
    auth = "http: {auth: {connection: shop}}"
    with Server() as other:
        for each in (server, other):
            each.route("/a", numbered(1))

        def both(context):
            yield from (context.get(f"{each.url}/a").json() for each in (server, other))

        assert read(reading(both)).ids == [0, 0]
        for source in (reading(both, more=auth), reading(both, f"base_url: {server.url}")):
            with pytest.raises(OutOfScope):
                read(source)
        assert read(reading(both, f"base_url: {server.url}, hosts: ['{other.host}']", auth)).ids == [0, 0]
        assert [seen.headers.get("Authorization") for seen in other.log] == [None, None]
    assert server.log[1].headers["Authorization"] == "Bearer a-long-secret"


def test_the_readers_code_counts_as_an_edit_and_its_comments_do_not(make_source, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = make_source(f"api: {{reader: 'edited_reader:things'}}\n{FIELDS}")
    with pytest.raises(SourceError, match=r"api\.reader: there is no module `edited_reader`"):
        fingerprints.extraction(source)
    digests = []
    for line in ("yield []", "yield []  # nothing", "yield [{}]"):
        (source.path.parent / "edited_reader.py").write_text(textwrap.dedent(f"def things(_):\n    {line}"))
        digests.append(fingerprints.extraction(source))
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.slow
def test_the_manuals_dlt_resource(reading, server, monkeypatch, tmp_path):
    monkeypatch.setenv("RUNTIME__DLTHUB_TELEMETRY", "false")
    monkeypatch.setenv("DLT_DATA_DIR", str(tmp_path))
    manual = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
    names = {}
    exec(
        re.search(r"from dlt.*?(?=```)", manual, re.S)[0].replace("https://api.example.com", server.url),
        names,
    )
    server.route("/issues", Reply(numbered(2), headers={"Link": f'<{server.url}/more>; rel="next"'}))
    server.route("/more", numbered(2, 3))
    assert read(reading(names["issues"], "cursor: at"), Bounds(None, 0, 1)).ids == [0, 1, 2]
    assert server.log[0].query == {"since": "1970-01-01T00:00:00+00:00"}


def test_durations_and_periods(reading):
    def frames(context):
        frame = pandas.DataFrame({"took": pandas.to_timedelta(["90s"]).as_unit("ns")})
        yield from (frame, pyarrow.Table.from_pandas(frame), {"month": pandas.Period("2026-01")})

    assert read(reading(frames)).records == [{"took": "PT90S"}] * 2 + [{"month": "2026-01"}]


def test_a_frame_with_two_columns_of_one_name_is_refused(reading, run):
    def frames(context):
        yield pandas.DataFrame([[1, 2, 3]], columns=["id", "n", "n"])

    assert "two columns `n`" in run(reading(frames)).error


def test_narrow_floats_gain_no_digits(reading):
    def narrow(context):
        price = numpy.float32(19.99)
        yield {"price": price}
        for kind in ("float32", "Float32", "float32[pyarrow]", object):
            yield pandas.DataFrame({"price": pandas.Series([price], dtype=kind)})
        yield pandas.Series({"price": price})
        yield pyarrow.table({"price": pyarrow.array([price])})
        for prices in (numpy.array([price]), pandas.Series([price]), pyarrow.array([price])):
            yield {"prices": prices}
        yield pandas.DataFrame({"price": pandas.Series([None], dtype="Float32")})

    exact = Decimal("19.99")
    assert read(reading(narrow)).records == [{"price": exact}] * 7 + [{"prices": [exact]}] * 3 + [
        {"price": None}
    ]


@pytest.mark.parametrize("odd", ["NaN", "sNaN", "-Infinity"])
def test_a_decimal_that_is_no_number_costs_one_record(reading, run, sql, odd):
    def prices(context):
        yield [{"id": number, "price": Decimal(text)} for number, text in enumerate(["1.50", odd, "2"])]

    run(reading(prices, more="new_fields: add"))
    assert sql("SELECT id, price::text FROM things ORDER BY id") == [(0, "1.50"), (2, "2")]
    assert sql("SELECT reason FROM crawl_quarantine") == [("price: is NaN or infinite; set type: text",)]

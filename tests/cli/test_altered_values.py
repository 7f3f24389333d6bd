"""What changes a value between the source and its row is refused, or told."""

from decimal import Decimal

import pytest

WORKSPACE = "3f2b8c1e-5d0a-4c55-9f43-1f8a2a7c9e11"


@pytest.mark.parametrize("table", ["things", "things_lines"])
def test_a_narrowed_column_serves_until_it_would_round(server, make_source, recrawl, sql, table):
    def price(value):
        server.route("/things", lambda _: [{"id": 1, "price": value, "lines": [{"n": 1, "price": value}]}])

    fields = "{type: decimal}"
    make_source(f"""
        api: {{url: '{server.url}/things'}}
        key: id
        fields: {{id: {{type: integer}}, price: {fields}}}
        children:
          lines: {{records: lines, key: n, fields: {{n: {{type: integer}}, price: {fields}}}}}
    """)
    price(1.239)
    assert recrawl("run", "things").status == 0
    sql(f"ALTER TABLE {table} ALTER price TYPE numeric(10,2)")
    refused = recrawl("run", "things")
    assert refused.status == 1
    assert "numeric(10,2), which would round the value 1.239" in " ".join((refused.out + refused.err).split())

    sql(f"ALTER TABLE {table} ALTER price TYPE numeric")
    assert recrawl("run", "things", "--strict").status == 0
    assert sql(f"SELECT price FROM {table}") == [(Decimal("1.239"),)]

    price(1.5)
    sql(f"ALTER TABLE {table} ALTER price TYPE numeric(10,2)")
    assert recrawl("run", "things", "--strict").status == 0
    assert sql(f"SELECT price FROM {table}") == [(Decimal("1.5"),)]


@pytest.mark.parametrize(("ending", "stored"), [("_ID", WORKSPACE), ("_SECRET", "~redacted-env0~")])
def test_a_value_that_only_looks_like_a_secret_is_not_replaced_in_silence(
    server, make_source, recrawl, sql, monkeypatch, ending, stored
):
    def use(variable):
        monkeypatch.delenv("SPACE", raising=False)
        monkeypatch.setenv(variable, WORKSPACE)
        url = f"{server.url}/spaces/${{env.{variable}}}"
        make_source(f"api: {{url: '{url}'}}\nkey: id\nfields: {{id: {{}}, owner: {{}}}}")

    server.route(f"/spaces/{WORKSPACE}", lambda _: [{"id": 1, "owner": WORKSPACE}])
    use("SPACE")
    assert [recrawl("run", "things", "--strict").status for _ in range(2)] == [1, 1]
    assert "SPACE_ID" in recrawl("status", "things").out
    use(f"SPACE{ending}")
    assert recrawl("run", "things", "--strict").status == 0
    assert sql("SELECT owner FROM things") == [(stored,)]


def test_such_a_value_raises_nothing_where_no_record_repeats_it(server, make_source, recrawl, monkeypatch):
    monkeypatch.setenv("SPACE", WORKSPACE)
    server.route(f"/spaces/{WORKSPACE}", lambda _: [{"id": 1}])
    make_source(f"api: {{url: '{server.url}/spaces/${{env.SPACE}}'}}\nkey: id")
    assert recrawl("run", "things", "--strict").status == 0

"""Changing a table that others read and replicate."""

import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from demo.waiting import wait_until
from recrawl.engine.engine import Engine
from recrawl.engine.request import RunRequest
from recrawl.records.columns import SQL_TYPES
from recrawl.store.tables.schema import conversion
from tests.support.commands import invoke
from tests.support.postgres import Postgres

WITHOUT_IDENTITY = """
SELECT relname FROM pg_class t
WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND relreplident <> 'i'
  AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = t.oid AND indisprimary)
"""
AS_RELEASED = """
ALTER TABLE things DROP CONSTRAINT things_pkey, ADD UNIQUE (id);
ALTER TABLE things ALTER id DROP NOT NULL;
ALTER TABLE things_history DROP CONSTRAINT things_history_pkey, ADD UNIQUE (id, valid_from);
ALTER TABLE things_history ALTER id DROP NOT NULL;
"""


def test_every_table_has_a_replica_identity(api, make_source, run, sql):
    run(make_source(api.yaml(rest="history: true")))
    assert sql(WITHOUT_IDENTITY) == []


def test_a_subscriber_follows_tables_that_had_no_identity(api, make_source, tmp_path):
    source = make_source(api.yaml(rest="history: true"))
    with Postgres(tmp_path / "postgres", wal_level="logical") as server:

        def run(database):
            with Engine(source, server.url(database)) as engine:
                assert engine.run(RunRequest.parse(source)).status == "succeeded"

        for database in ("origin", "copy"):
            server.admin(f"CREATE DATABASE {database} OWNER tester")
            run(database)
        tables = [name for (name,) in server.admin("SELECT relname FROM pg_stat_user_tables", "copy")]
        server.admin(f"TRUNCATE {', '.join(tables)}", "copy")
        server.admin(AS_RELEASED + "CREATE PUBLICATION everything FOR ALL TABLES", "origin")
        # Within one server, a subscription cannot make its own slot.
        server.admin("SELECT pg_create_logical_replication_slot('s', 'pgoutput')", "origin")
        origin = server.start().removesuffix("recrawl") + "origin"
        server.admin(
            f"CREATE SUBSCRIPTION s CONNECTION '{origin}' PUBLICATION everything WITH (create_slot = false)",
            "copy",
        )
        wait_until(lambda: server.admin("SELECT FROM things_history", "copy"), "the first copy", 30, 0.1)
        api.put(3, name="changed")
        run("origin")
        assert server.admin(WITHOUT_IDENTITY, "origin") == []
        for table in ("things", "things_history", "job_runs", "crawl_checkpoints"):
            query = f"SELECT t::text FROM {table} t ORDER BY 1"
            wait_until(lambda q=query: server.admin(q, "copy") == server.admin(q, "origin"), table, 30, 0.1)
        assert server.admin("SELECT name FROM things WHERE id = 3", "copy") == [("changed",)]


def test_an_identity_that_nothing_needs_yet_waits_for_no_reader(api, make_source, run, sql, database_url):
    source = make_source(api.yaml(rest="history: true"))
    run(source)
    sql(AS_RELEASED)
    with psycopg.connect(database_url) as analyst:
        analyst.execute("SELECT FROM things")
        assert run(source).status == "succeeded"
    assert sql(WITHOUT_IDENTITY) == [("things",)]
    run(source)
    assert sql(WITHOUT_IDENTITY) == []


def test_a_new_column_waits_for_an_analyst_without_holding_up_readers(
    api, make_source, run, sql, database_url, monkeypatch, capsys
):
    monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)
    run(make_source(api.yaml()))
    source = make_source(api.yaml(fields="colour: {}"))
    with ThreadPoolExecutor(1) as pool, psycopg.connect(database_url, application_name="notebook") as analyst:
        analyst.execute("SELECT FROM things")
        widening = pool.submit(run, source)
        wait_until(lambda: sql("SELECT FROM crawl_facts WHERE fact = 'blocked'"), "a blocked run", 60, 0.1)
        wait_until(lambda: sql("SELECT FROM pg_locks WHERE NOT granted"), "the next attempt", 60, 0.01)
        with psycopg.connect(database_url, options="-c lock_timeout=20s") as reader:
            assert reader.execute("SELECT count(*) FROM things").fetchone() == (25,)
        for arguments in ([], ["things"], ["--json"]):
            shown = " ".join(invoke(capsys, "status", *arguments).out.split())
            assert f"process {analyst.info.backend_pid} (role tester, notebook" in shown
    assert widening.result().status == "succeeded"
    assert sql(
        "SELECT count(colour), (SELECT count(*) FROM crawl_facts WHERE fact = 'blocked') FROM things"
    ) == [(0, 0)]


def test_the_suggested_alter_turns_text_into_many(api, make_source, run, sql):
    api.put(1, tag="a, b")
    run(make_source(api.yaml(fields="tag: {}", rest="history: true")))
    source = make_source(api.yaml(fields="tag: {many: true}", rest="history: true"))
    statements = re.findall(r"ALTER TABLE .*?;", run(source).error)
    assert len(statements) == 2
    sql("".join(statements))
    assert run(source).status == "succeeded"
    assert sql("SELECT tag FROM things WHERE id = 1") == [(["a, b"],)]


@pytest.mark.parametrize(
    ("value", "old", "new", "expected"),
    [
        (1, "text", "json", 1),
        (False, "text", "json", False),
        ("2026-01-02T03:04:05Z", "timestamp", "text", "2026-01-02T03:04:05Z"),
    ],
)
def test_a_converted_column_gets_the_sources_values_though_their_hash_is_the_same(
    api, make_source, run, sql, value, old, new, expected
):
    for id in range(1, 26):
        api.put(id, tag=value)
    run(make_source(api.yaml(fields=f"tag: {{type: {old}}}")))
    source = make_source(api.yaml(fields=f"tag: {{type: {new}}}"))
    sql(re.search(r"ALTER TABLE .*?;", run(source).error)[0])
    assert run(source).rows["updated"] == 25
    assert sql("SELECT DISTINCT tag FROM things") == [(expected,)]


@pytest.mark.parametrize(
    ("value", "old", "new", "expected"),
    [
        ("12", "text", "bigint[]", "{12}"),
        (None, "text", "text[]", None),
        ("{a,b}", "text[]", "text", "a"),
        ("{1,2}", "bigint[]", "numeric[]", "{1,2}"),
        ("not json", "text", "jsonb", '"not json"'),
        ("{a,b}", "text[]", "jsonb", '["a", "b"]'),
        ('"word"', "jsonb", "text", "word"),
        ("7", "jsonb", "bigint", "7"),
    ],
)
def test_a_conversion_keeps_the_value(value, old, new, expected, sql):
    assert sql(f"SELECT ({conversion('v', old, new)})::text FROM (SELECT %s::{old} AS v) t", value) == [
        (expected,)
    ]


def test_postgresql_accepts_every_conversion_that_is_suggested(sql):
    types = sorted({kind + ending for kind in SQL_TYPES.values() for ending in ("", "[]")} - {"jsonb[]"})
    suggested = [(old, new, using) for old in types for new in types if (using := conversion("v", old, new))]
    assert len(suggested) > 100
    assert conversion("v", "boolean", "date") is None
    sql(
        "".join(
            f"CREATE TEMP TABLE t (v {old}); ALTER TABLE t ALTER v TYPE {new} USING {using}; DROP TABLE t;"
            for old, new, using in suggested
        )
    )

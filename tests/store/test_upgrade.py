"""A database that the last release wrote goes on as if that release had run again."""

from collections import Counter
from contextlib import ExitStack
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.support.commands import invoke
from tests.support.mailbox import Mailbox
from tests.support.release import released_runs
from tests.support.server import Reply, Server
from tests.support.sources import FakeApi, FakeSite

BACKFILL = ("--mode", "backfill", "--since", "2026-01-01", "--until", "2026-01-03")
NEXT_RUNS = [("orders",), ("held",), ("shop",), ("docs",), ("past", *BACKFILL), ("past",)]
TABLES = ("orders", "orders_history", "held", "shop", "shop_history", "docs", "past")
# What a run that changes nothing must leave as it is.
KEPT = {
    "crawl_quarantine": "source, identity, record::text, first_seen_at",
    "crawl_deletes": "source, key, held",
    "crawl_checkpoints": "source, least(watermark, '2026-02-01')",  # A site's is the time of its run.
    "crawl_pages": "source, url, body",
}


def ask(url, query):
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchall()


def contents(url, table):
    """The rows, less what moves whenever a record is met."""
    return [row for (row,) in ask(url, f"SELECT to_jsonb(t) - 'last_seen_at' FROM {table} t")]


def write_with_the_release(run, make_source, servers):
    orders, held, past = (FakeApi(servers[name], 25) for name in ("orders", "held", "past"))
    shop = FakeSite(servers["shop"], 12)
    mail = "alerts: {email: [ops@example.com]}"

    orders.put(7, name="a name that is far too long for its field")
    make_source(orders.yaml(rest="history: true"), "orders")
    run("orders")
    orders.put(3, name="renamed")
    assert run("orders")["rows"]["updated"] == 1

    make_source(held.yaml(rest=mail), "held")
    run("held")
    held.records = {number: record for number, record in held.records.items() if number > 22}
    assert [run("held", "--mode", "full")["rows"]["held"] for _ in range(2)][-1] == 22

    make_source(shop.yaml(site="audit: 0\n  store_pages: true", rest="history: true"), "shop")
    run("shop")
    shop.put(2, 200)
    shop.remove(5)
    assert run("shop")["rows"]["updated"] == 1
    run("shop")

    links = "".join(f'<a href="/{name}">{name}</a>' for name in "abc")
    for name in ("", *"abc"):
        servers["docs"].route(f"/{name}", f"<html><body><h1>Page {name}</h1>{links}</body></html>")
    make_source(
        f"site: {{seeds: {servers['docs'].url}/, follow: true, audit: 0}}\nfields: {{title: {{css: h1}}}}",
        "docs",
    )
    assert run("docs")["rows"]["inserted"] == 4

    make_source(past.yaml(cursor="{field: updated_at, start: 2026-01-02, window: 12h}"), "past")
    run("past")
    past.intercept = lambda seen: seen.query["since"] > "2026-01-01T06" and Reply("down", 503)
    assert run("past", *BACKFILL)["status"] == "incomplete"
    past.intercept = lambda seen: None


def read_without_migrating(url, capsys, folder):
    migrations = ask(url, "SELECT name FROM crawl_migrations")
    status = {each["source"]: each for each in invoke(capsys, "status", "--json").json()}
    assert (status["held"]["held"], status["orders"]["quarantined"], status["past"]["backfilling"]) == (
        22,
        1,
        True,
    )
    for command in (["check"], ["metrics"], ["why", "orders", "3"], ["why", "shop", "2"]):
        assert invoke(capsys, *command).status == 0, command
    assert "read again" not in invoke(capsys, "check").out
    assert invoke(capsys, "export", "orders", folder / "orders.csv").status == 0
    assert len((folder / "orders.csv").read_text().splitlines()) == 25
    assert ask(url, "SELECT name FROM crawl_migrations") == migrations


@pytest.mark.empty_database
def test_an_upgrade_asks_for_no_more_changes_no_row_and_raises_no_alert(
    cluster, database_url, make_source, tmp_path, monkeypatch, capsys
):
    if ask(database_url, "SELECT current_setting('server_version_num')::int < 140000") == [(True,)]:
        pytest.skip("the release could not read a sitemap twice on PostgreSQL 13")
    with ExitStack() as stack:
        servers = {name: stack.enter_context(Server()) for name, *_ in NEXT_RUNS}
        released = stack.enter_context(released_runs(tmp_path / "release"))
        write_with_the_release(lambda *words: released(database_url, *words), make_source, servers)
        assert ask(database_url, "SELECT source FROM crawl_sources WHERE backfill_range > ''") == [("past",)]
        assert all(ask(database_url, f"SELECT FROM {table}") for table in KEPT)
        waiting = ask(database_url, "SELECT subject FROM crawl_outbox WHERE sent_at IS NULL")
        assert len(waiting) == 1
        before = {table: contents(database_url, table) for table in TABLES}

        def requests_of(name):
            made, servers[name].log[:] = Counter(seen.path for seen in servers[name].log), []
            return made

        twin = stack.enter_context(cluster.database(template=urlsplit(database_url).path[1:]))
        mailbox = stack.enter_context(Mailbox())
        monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)
        monkeypatch.setenv("AIRFLOW_CONN_SMTP_DEFAULT", mailbox.uri)
        read_without_migrating(database_url, capsys, tmp_path)
        for name, *options in NEXT_RUNS:
            requests_of(name)
            expected, expected_requests = released(twin, name, *options), requests_of(name)
            report = invoke(capsys, "run", name, *options, "--json").json()
            assert requests_of(name) <= expected_requests, name
            assert report["status"] == expected["status"], report
            for count in ("inserted", "updated", "deleted", "restored", "held"):
                assert report["rows"][count] == expected["rows"][count], (name, count)
            assert [a["rule"] for a in report["alerts"]] == [a["rule"] for a in expected["alerts"]], report

        for table, rows in before.items():
            after = [{name: row[name] for name in rows[0]} for row in contents(database_url, table)]
            assert all(row in after for row in rows), table
            assert len(after) == len(contents(twin, table)), table
        assert len(contents(database_url, "past")) == 25
        for table, columns in KEPT.items():
            query = f"SELECT {columns} FROM {table} ORDER BY 1, 2"
            assert ask(database_url, query) == ask(twin, query), table
        assert mailbox.subjects == [subject for (subject,) in waiting]
        assert len(invoke(capsys, "status", "--json").json()) == len(servers)

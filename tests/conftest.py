"""Real parts that any test can ask for: PostgreSQL, an HTTP server, source files."""

import os
import textwrap

import psycopg
import pytest

from recrawl.store.database import Database
from tests.support.airflow import airflow, mailbox  # noqa: F401  (fixtures)
from tests.support.postgres import Postgres
from tests.support.programs import extend_path
from tests.support.server import Server
from tests.support.sources import FakeApi, FakeSite

DEFAULTS = "http: {delay: 0s, retries: 0}\n"


def pytest_configure(config):
    config.addinivalue_line("markers", "empty_database: `database_url` has never been migrated")
    extend_path()
    # A developer's own warehouse must be out of the tests' reach.
    for name in list(os.environ):
        if name.startswith(("AIRFLOW_CONN_", "AIRFLOW__")) or name in (
            "RECRAWL_DATABASE_URL",
            "RECRAWL_SOURCES",
        ):
            del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "airflow" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
            item.add_marker(pytest.mark.xdist_group("airflow"))
            item.add_marker(pytest.mark.timeout(900))


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as cluster:
        cluster.admin("CREATE DATABASE migrated OWNER tester")
        Database(cluster.url("migrated")).close()
        yield cluster


@pytest.fixture
def database_url(cluster, request):
    """A fresh database with recrawl's own tables, or without them in a test marked `empty_database`."""
    empty = request.node.get_closest_marker("empty_database")
    with cluster.database("template1" if empty else "migrated") as url:
        yield url


@pytest.fixture
def sql(database_url):
    """`sql(query, *params)` gives the rows as tuples. It connects each time, to survive restarts."""

    def run(query, *params):
        with psycopg.connect(database_url, autocommit=True) as connection:
            cursor = connection.execute(query, params or None)
            return cursor.fetchall() if cursor.description is not None else []

    return run


@pytest.fixture
def notes(sql):
    """The messages of one kind that a run left, as one text."""

    def notes(report, kind):
        found = sql("SELECT message FROM crawl_notes WHERE run_id = %s AND kind = %s", report.run_id, kind)
        return "\n".join(message for (message,) in found)

    return notes


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def api(server):
    return FakeApi(server, 25)


@pytest.fixture
def site(server):
    return FakeSite(server, 20)


@pytest.fixture
def make_source(tmp_path, monkeypatch):
    """`make_source(yaml_text, name)` writes a source file into RECRAWL_SOURCES and loads it."""
    from recrawl.fetch import cache
    from recrawl.source import load_source

    # Caches go by a source's name, so those in the working folder would pass from test to test.
    monkeypatch.setattr(cache, "FOLDER", tmp_path / cache.FOLDER)
    folder = tmp_path / "sources"
    folder.mkdir(exist_ok=True)
    (folder / "_defaults.yml").write_text(DEFAULTS)
    monkeypatch.setenv("RECRAWL_SOURCES", str(folder))

    def make(yaml_text, name="things"):
        (folder / f"{name}.yml").write_text(textwrap.dedent(yaml_text), encoding="utf-8")
        return load_source(name, folder)

    return make

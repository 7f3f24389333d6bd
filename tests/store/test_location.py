import json
import logging

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from recrawl.errors import UsageError
from recrawl.store.cluster import Cluster
from recrawl.store.location import CONNECTION_VARIABLE, PRIVATE_CLUSTER, URL_VARIABLE, database_url

WANTED = {
    "user": "ann",
    "password": "s3c@r/et +",
    "host": "db",
    "port": "5433",
    "dbname": "dw",
    "sslmode": "require",
}
ADDRESS = "ann:s3c%40r%2Fet%20%2B@db:5433/dw"
AS_JSON = {
    "conn_type": "postgres",
    "login": "ann",
    "password": "s3c@r/et +",
    "host": "db",
    "port": 5433,
    "schema": "dw",
}


@pytest.mark.parametrize(
    ("variable", "text"),
    [
        (URL_VARIABLE, f"postgresql://{ADDRESS}?sslmode=require"),
        (URL_VARIABLE, f" postgresql+psycopg2://{ADDRESS}?sslmode=require\n"),
        (URL_VARIABLE, "user=ann password='s3c@r/et +' host=db port=5433 dbname=dw sslmode=require"),
        (CONNECTION_VARIABLE, f"postgres://{ADDRESS}?sslmode=require&cursor=dictcursor"),
        (CONNECTION_VARIABLE, f"postgres://{ADDRESS}?__extra__=%7B%22sslmode%22%3A+%22require%22%7D"),
        (CONNECTION_VARIABLE, json.dumps(AS_JSON | {"extra": {"sslmode": "require", "iam": False}})),
        (CONNECTION_VARIABLE, json.dumps(AS_JSON | {"extra": '{"sslmode": "require"}'})),
    ],
)
def test_every_spelling_gives_the_same_database(variable, text, monkeypatch, caplog):
    monkeypatch.setenv(variable, text)
    with caplog.at_level(logging.INFO):
        assert conninfo_to_dict(database_url()) == WANTED
    assert caplog.messages == [f"Database: ann@db:5433/dw (from {variable})"]


@pytest.mark.parametrize(("written", "host"), [("%2FRun%2Fpg", "/Run/pg"), ("[::1]:5432", "::1")])
def test_sockets_and_ipv6(written, host, monkeypatch):
    monkeypatch.setenv(CONNECTION_VARIABLE, f"postgres://ann@{written}/dw")
    assert conninfo_to_dict(database_url())["host"] == host


def test_the_url_wins_over_the_connection(monkeypatch):
    monkeypatch.setenv(URL_VARIABLE, "postgresql://first/a")
    monkeypatch.setenv(CONNECTION_VARIABLE, "postgres://second/b")
    assert database_url() == "postgresql://first/a"


@pytest.mark.parametrize(
    ("variable", "text"),
    [
        (URL_VARIABLE, "mysql://ann:hunter2@db/dw"),
        (URL_VARIABLE, "postgresql://ann:x@hunter2@db/dw"),
        (URL_VARIABLE, "postgresql://ann:hunter2/x@db/dw"),
        (URL_VARIABLE, "postgresql://ann:hunter2%zz@db/dw"),
        (CONNECTION_VARIABLE, "mysql://ann:hunter2@db/dw"),
        (CONNECTION_VARIABLE, "postgres://ann:1/hunter2@db/dw"),
        (CONNECTION_VARIABLE, '{"password": "hunter2"'),
    ],
)
def test_a_bad_address_is_named_but_not_quoted(variable, text, monkeypatch):
    monkeypatch.setenv(variable, text)
    with pytest.raises(UsageError, match=variable) as raised:
        database_url()
    assert "hunter2" not in str(raised.value)


@pytest.mark.slow
def test_with_neither_a_private_cluster_starts(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    try:
        with caplog.at_level(logging.INFO), psycopg.connect(database_url()) as connection:
            assert connection.info.dbname == "recrawl"
            assert connection.info.password not in caplog.text
        assert ".recrawl/postgres" in caplog.text
    finally:
        Cluster(PRIVATE_CLUSTER).stop()

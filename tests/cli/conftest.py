from functools import partial

import pytest

from tests.support.commands import invoke

THINGS = """
api: {url: "URL/things"}
key: id
fields: {id: {type: integer}, name: {}}
alerts: {email: [data@example.com]}
"""


@pytest.fixture
def recrawl(capsys, monkeypatch, database_url):
    monkeypatch.setenv("RECRAWL_DATABASE_URL", database_url)
    monkeypatch.setenv("COLUMNS", "200")
    return partial(invoke, capsys)


@pytest.fixture
def things(server, make_source):
    """A source, and the list of records that its API serves."""
    records = [{"id": number, "name": f"thing {number}"} for number in range(3)]
    server.route("/things", lambda seen: records)
    make_source(THINGS.replace("URL", server.url))
    return records

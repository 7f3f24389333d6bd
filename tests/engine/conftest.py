import pytest

from recrawl.engine.engine import Engine
from recrawl.engine.request import RunRequest
from tests.support.server import Reply
from tests.support.sources import FakeSite


@pytest.fixture
def run(database_url, server):
    """`run(source, mode, ...)` gives the report, and leaves only that run's requests in the server's log."""

    def run(source, mode=None, *range_, **options):
        server.log.clear()
        with Engine(source, database_url) as engine:
            return engine.run(RunRequest.parse(source, mode, *range_, **options))

    return run


@pytest.fixture
def active(sql):
    return lambda columns: dict(sql(f"SELECT {columns} FROM things WHERE is_active"))


@pytest.fixture
def pages(server):
    """The paths of the last run's requests for pages, sorted."""
    return lambda: sorted(seen.path for seen in server.log if not seen.path.endswith((".xml", ".txt")))


@pytest.fixture
def web(server):
    """Pages by path, served with ETags."""
    served = {}
    FakeSite(server).intercept = lambda seen: served.get(seen.target, Reply("", 404))
    return served

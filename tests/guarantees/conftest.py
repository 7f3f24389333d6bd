"""A test marked `rests_on(...)` runs once as it is, and once more for each mechanism, with that taken out.

Its assertions inside `with guarantee:` must hold the first time, and must fail each other time.
"""

import threading
from datetime import timedelta

import pytest

from recrawl.engine.engine import Engine
from recrawl.engine.request import RunRequest
from recrawl.store import runs
from tests.guarantees.mechanisms import taken_out
from tests.guarantees.witness import WITNESS
from tests.guarantees.workers import PATIENCE, Worker


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("rests_on"):
        removals = [(names,) if isinstance(names, str) else names for names in marker.args]
        ids = ["intact", *(f"without {' and '.join(names)}" for names in removals)]
        metafunc.parametrize("without", [(), *removals], ids=ids)


@pytest.fixture
def without():
    return ()


@pytest.fixture
def guarantee(without):
    with taken_out(without):
        yield pytest.raises(AssertionError) if without else taken_out(())


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(runs, "GRACE", timedelta(seconds=0.3))


@pytest.fixture
def run(database_url):
    def run(source, mode=None, **options):
        with Engine(source, database_url) as engine:
            return engine.run(RunRequest.parse(source, mode, **options))

    return run


@pytest.fixture
def acquire(database_url):
    def acquire(source, mode=None):
        with Engine(source, database_url) as engine:
            return engine.acquire(RunRequest.parse(source, mode))

    return acquire


@pytest.fixture
def watched(make_source, run, sql):
    """Makes a source, loads it, and from then on has every write witnessed."""

    def watched(yaml):
        source = make_source(yaml)
        assert run(source).status == "succeeded"
        sql(WITNESS)
        return source

    return watched


@pytest.fixture
def told(sql):
    def told(report, kind):
        query = "SELECT message, samples FROM crawl_notes WHERE run_id = %s AND kind = %s"
        return " ".join(f"{message} {samples}" for message, samples in sql(query, report.run_id, kind))

    return told


@pytest.fixture
def active(sql):
    return lambda columns="id, name": dict(sql(f"SELECT {columns} FROM things WHERE is_active"))


@pytest.fixture
def start(database_url, without):
    """`start(source, task, *arguments)` gives a worker process, which lacks what the test lacks."""
    workers = []

    def start(source, task, *arguments, freeze_at=None, also_without=()):
        lacking = (*without, *also_without)
        workers.append(Worker(source, database_url, task, *arguments, without=lacking, freeze_at=freeze_at))
        return workers[-1]

    yield start
    for worker in workers:
        worker.kill()


class Gate:
    """As a source's `intercept`, it keeps the first request that `stops` picks waiting until it is opened."""

    def __init__(self):
        self.stops = lambda seen: True
        self._reached, self._opened = threading.Event(), threading.Event()

    def __call__(self, seen):
        if not self._reached.is_set() and self.stops(seen):
            self._reached.set()
            self._opened.wait(PATIENCE)

    def wait(self):
        if not self._reached.wait(PATIENCE):
            raise TimeoutError("no request came")

    def open(self):
        self._opened.set()


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()

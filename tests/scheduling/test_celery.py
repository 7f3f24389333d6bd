"""The Celery executor over Redis, with one of two workers lost in the middle of a load."""

import time

import pytest

from demo.stack import AirflowStack
from demo.waiting import wait_until
from tests.support.redis import RedisServer

pytestmark = [pytest.mark.extended, pytest.mark.slow, pytest.mark.timeout(1200)]

SHELVES, PAGES, PER_PAGE = "abcd", 60, 20
DELAY, CONCURRENCY = 0.1, 2
SOURCE = f"""
schedule: manual
api:
  url: URL/shelves/${{item}}
  params: {{page: "${{page}}"}}
  each: [{", ".join(SHELVES)}]
  paginate: {{counter: {{start: 1}}}}
http: {{delay: {DELAY * 1000:.0f}ms, concurrency: {CONCURRENCY}}}
key: id
fields: [id]
"""


def ids(shelf, page):
    return [f"{shelf}-{page}-{number}" for number in range(PER_PAGE)] if page <= PAGES else []


def answer(seen):
    page = int(seen.query["page"])
    # Slow pages press on the limit of requests in flight, and quick ones on the delay.
    time.sleep(0.4 if page <= PAGES / 2 else 0)
    return [{"id": each} for each in ids(seen.path[-1], page)]


@pytest.fixture
def celery(tmp_path):
    with RedisServer() as redis:
        settings = {
            "AIRFLOW__CELERY__BROKER_URL": redis.url,
            "AIRFLOW__CELERY__WORKER_CONCURRENCY": "2",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "30",
        }
        with AirflowStack(tmp_path / "airflow", executor="CeleryExecutor", env=settings) as stack:
            for name in ("one", "two"):
                pid_file = str(stack.home / f"{name}.pid")
                stack.spawn(
                    name,
                    "celery",
                    "worker",
                    "--skip-serve-logs",
                    "-H",
                    f"{name}@localhost",
                    "--pid",
                    pid_file,
                )
            logs = [stack.processes.log_file(name) for name in ("one", "two")]
            wait_until(
                lambda: stack.check() or all("ready" in log.read_text() for log in logs), "the workers"
            )
            yield stack


def test_a_worker_is_killed_in_the_middle_of_a_load(celery, server):
    server.fallback = lambda seen: answer(seen) if seen.path.startswith("/shelves") else ""
    dag = celery.add_source("shelves", SOURCE.replace("URL", server.url))
    run = celery.trigger(dag)

    # Each worker has two slots, so four shelves under way means that both are loading.
    wait_until(
        lambda: len({seen.path for seen in server.log if seen.query.get("page") == "3"}) == 4, "four loads"
    )
    before_kill = time.monotonic()
    celery.processes.kill("one")
    after_kill = time.monotonic()
    celery.expect_success(dag, run, timeout=900)

    tries = sorted(task["try_number"] for task in celery.tasks(dag, run) if task["task_id"] == "load")
    assert tries == [1, 1, 2, 2]
    expected = [(each,) for shelf in SHELVES for page in range(1, PAGES + 1) for each in ids(shelf, page)]
    assert sorted(celery.sql("SELECT id FROM shelves WHERE is_active")) == sorted(expected)
    assert celery.sql("SELECT status, inserted FROM job_runs") == [("succeeded", len(expected))]

    # The server goes on with a request whose client has died, which no client can prevent.
    wanted = [seen for seen in server.log if seen.finished < before_kill or seen.started > after_kill]
    in_flight = [sum(other.started <= seen.started < other.finished for other in wanted) for seen in wanted]
    assert max(in_flight) == CONCURRENCY
    # Over stretches of 20, as the time at which the server sees a single request jitters.
    starts = sorted(seen.started for seen in server.log)
    assert min(later - earlier for earlier, later in zip(starts, starts[20:], strict=False)) > 18 * DELAY

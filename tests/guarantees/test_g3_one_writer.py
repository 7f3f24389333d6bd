"""G3. A run that was taken over can write nothing more, and an older version never overwrites a newer one."""

from contextlib import suppress

import pytest

from recrawl.engine.engine import Engine
from recrawl.errors import RecrawlError
from tests.guarantees.mechanisms import FENCE, taken_out
from tests.guarantees.witness import AGE_HEARTBEAT, WRITES_BY_DEAD_RUNS
from tests.guarantees.workers import wait_for

STATUSES = "SELECT status FROM job_runs ORDER BY id OFFSET 1"


@pytest.fixture
def source(api, watched):
    source = watched(api.yaml(rest="http: {timeout: 10m}"))
    api.put(1, name="first edit")
    return source


@pytest.fixture
def take_over_and_wake(guarantee, api, source, run, sql, active):
    def take_over_and_wake(frozen):
        api.put(1, name="second edit")
        # A last heartbeat may still be on its way.
        with suppress(RecrawlError):
            wait_for(lambda: sql(AGE_HEARTBEAT) or run(source).status != "skipped", "the lease to run out")
        frozen.thaw()
        error = frozen.outcome().error
        with guarantee:
            assert sql(WRITES_BY_DEAD_RUNS) == []
            assert [row for row in sql(STATUSES) if row != ("skipped",)] == [("expired",), ("succeeded",)]
            assert active() == api.truth()
        return error

    return take_over_and_wake


@pytest.mark.rests_on(FENCE)
def test_a_run_frozen_while_idle(source, acquire, start, take_over_and_wake, without):
    frozen = start(source, Engine.commit, acquire(source), freeze_at="runs.get")
    assert frozen.froze()
    error = take_over_and_wake(frozen)
    assert without or error.startswith("RunLost")


@pytest.mark.rests_on(FENCE)
def test_a_run_frozen_in_a_request(api, source, acquire, start, gate, take_over_and_wake, without):
    api.intercept = gate
    frozen = start(source, Engine.commit, acquire(source))
    gate.wait()
    frozen.freeze()
    gate.open()
    error = take_over_and_wake(frozen)
    assert without or error


@pytest.mark.rests_on("liveness check")
def test_a_run_whose_connections_cannot_be_ended(api, source, acquire, start, gate, take_over_and_wake):
    """As when it has another database role. The check in each batch is then all that stops it."""
    api.intercept = gate
    frozen = start(source, Engine.commit, acquire(source), also_without=["heartbeat check"])
    gate.wait()
    frozen.freeze()
    gate.open()
    with taken_out(["disconnect"]):
        take_over_and_wake(frozen)


@pytest.mark.rests_on("disconnect", ("disconnect", "write lock"))
def test_a_run_frozen_with_the_write_lock(api, source, acquire, start, take_over_and_wake):
    api.put(26, name="short-lived")
    frozen = start(source, Engine.commit, acquire(source), freeze_at="rows.merge")
    assert frozen.froze()
    del api.records[26]
    take_over_and_wake(frozen)


@pytest.mark.rests_on("disconnect")
def test_a_run_frozen_inside_commit(source, acquire, start, take_over_and_wake):
    frozen = start(source, Engine.commit, acquire(source), freeze_at="runs.close")
    assert frozen.froze()
    take_over_and_wake(frozen)


def test_a_run_that_only_waits_for_an_answer_keeps_its_lock(
    api, source, acquire, start, gate, run, sql, active
):
    api.intercept = gate
    slow = start(source, Engine.commit, acquire(source))
    gate.wait()
    sql(AGE_HEARTBEAT)
    silent = "SELECT FROM job_runs WHERE heartbeat_at < now() - interval '1 hour'"
    wait_for(lambda: not sql(f"SELECT EXISTS ({silent})")[0][0], "a heartbeat")
    assert run(source).status == "skipped"
    gate.open()
    assert (slow.outcome().value.status, active()) == ("succeeded", api.truth())


@pytest.mark.rests_on("version guard")
def test_a_replica_that_lags_brings_no_old_version_back(guarantee, api, watched, run, active):
    source, old = watched(api.yaml()), api.records[1]
    api.put(1, name="edited")
    run(source)
    api.records[1] = old
    assert run(source, "backfill").status == "succeeded"
    with guarantee:
        assert active()[1] == "edited"


@pytest.mark.rests_on("giving way")
def test_a_backfill_gives_way_and_then_finishes(
    guarantee, api, source, acquire, start, gate, run, sql, active
):
    sql("UPDATE things SET name = 'damaged', content_hash = ''")
    gate.stops = lambda seen: seen.query.get("offset") == "20"
    api.intercept = gate
    backfill = start(source, Engine.commit, acquire(source, "backfill"))
    gate.wait()
    wait_for(lambda: active()[12] != "damaged", "the second page's rows")
    sql("UPDATE job_runs SET started_at = started_at - interval '1 minute' WHERE status = 'running'")
    api.server.log.clear()

    scheduled = run(source)
    gate.open()
    assert (backfill.outcome().value.status, active()) == ("succeeded", api.truth())
    with guarantee:
        assert scheduled.status == "succeeded"
        assert sql("SELECT mode, status, gave_way FROM job_runs ORDER BY id OFFSET 1") == [
            ("backfill", "incomplete", True),
            ("incremental", "succeeded", False),
            ("backfill", "succeeded", False),
        ]
        first_pages = [seen for seen in api.server.log if "offset" not in seen.query]
        assert len(first_pages) == 1, "the scheduled run's alone: the backfill goes on where it stopped"

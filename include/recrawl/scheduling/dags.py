"""The shape of a source's DAG, and of the watchdog's."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, AssetAlias, Param
from airflow.sdk.definitions.param import ParamsDict

from recrawl.scheduling import documentation, names
from recrawl.scheduling.operators import (
    AcquireLock,
    Commit,
    Load,
    Plan,
    ReleaseLock,
    SuppressionSensor,
    Watch,
)
from recrawl.source import Source

# Requests have their own retries. These are for a lost worker or a database that restarts.
RETRIES = {"retries": 3, "retry_delay": timedelta(seconds=10), "retry_exponential_backoff": 2}
WATCH_EVERY = timedelta(minutes=10)
MODES = {
    "incremental": "incremental: what is new or due",
    "full": "full: everything, and flag what is gone",
    "backfill": "backfill: read a range again",
    "replay": "replay: stored pages and quarantined records, no requests",
}


def source_dag(source: Source) -> DAG:
    dag = DAG(
        names.dag_id(source.name),
        schedule=None if source.schedule == "manual" else source.schedule,
        catchup=False,
        description=documentation.headline(source),
        doc_md=documentation.page(source),
        tags={"recrawl", "api" if source.api else "site"},
        default_args=RETRIES,
        max_active_tasks=source.workers + 4,  # room for the short tasks of runs that wait or skip
        auto_register=False,
    )
    # Tasks get the path alone: their arguments are stored and shown, and a source may hold secrets.
    file = str(source.path)
    with dag:
        acquire = AcquireLock(task_id="acquire_lock", source_file=file)
        plan = Plan(task_id="plan", source_file=file)
        load = Load.partial(task_id="load", source_file=file, map_index_template="{{ task.lane_label }}")
        # With this rule and its own edge from `plan`, it runs after an empty map but not after a skip.
        commit = Commit(task_id="commit", source_file=file, trigger_rule="none_failed_min_one_success")
        sensor = SuppressionSensor(task_id="suppression_sensor", source_file=file)
        release = ReleaseLock(task_id="release_lock", source_file=file, outlets=[AssetAlias(dag.dag_id)])

        acquire >> plan >> commit
        load.expand_kwargs(plan.output) >> commit
        # The sensor is outside the lock's scope, so that clearing it starts no run.
        commit >> [sensor, release.as_teardown(setups=acquire)]
    # Set last, or each task would take a copy, which Airflow validates again whenever it stores the DAG.
    dag.params = ParamsDict(parameters(source))
    return dag


def watchdog_dag(folder: Path) -> DAG:
    with DAG(
        names.WATCHDOG,
        schedule=WATCH_EVERY,
        catchup=False,
        description="Alerts on stale sources, and sends mail that is still waiting",
        doc_md=documentation.WATCHDOG,
        tags={"recrawl"},
        max_active_runs=1,
        is_paused_upon_creation=False,
        auto_register=False,
    ) as dag:
        Watch(task_id="watch", folder=str(folder), execution_timeout=WATCH_EVERY)
    return dag


def parameters(source: Source) -> dict[str, Any]:
    by_id = source.api is not None and source.api.cursor is not None and source.api.cursor.type == "id"
    bound: dict[str, Any] = (
        {"type": ["null", "integer"]} if by_id else {"type": ["null", "string"], "format": "date-time"}
    )
    what = "id" if by_id else "time" if source.api else "lastmod"
    return {
        "mode": Param(
            "incremental",
            "What to read. A source's first run reads everything.",
            title="Mode",
            type="string",
            enum=list(MODES),
            values_display=MODES,
        ),
        "since": Param(
            None, f"Backfill only: the {what} to start at. Empty: the beginning.", title="Since", **bound
        ),
        "until": Param(
            None, f"Backfill only: the {what} to stop at. Empty: no limit.", title="Until", **bound
        ),
        "approve_deletes": Param(
            False,
            "Flag the rows that the mass-delete guard is holding. Look at a sample of them first.",
            title="Approve held deletes",
            type="boolean",
        ),
    }

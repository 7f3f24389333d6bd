"""The consumer DAG that docs/airflow.md shows, run as it is written there."""

import re

from demo.waiting import wait_until
from tests.support.programs import ROOT


def documented_consumer():
    return re.search(r"```python\n(.*?)```", (ROOT / "docs/airflow.md").read_text(), re.DOTALL)[1]


def test_a_consumer_runs_only_on_change_and_reads_each_change_once(airflow, ledger):
    (airflow.home / "dags/consumer.py").write_text(documented_consumer().replace("companies", "journal"))
    dag, consumer = airflow.add_source("journal", ledger.source()), "journal_changes"
    airflow.unpause(consumer)

    def changes_read_by_run(number):
        run = wait_until(lambda: airflow.runs(consumer)[number:], "the consumer")[0]["dag_run_id"]
        airflow.expect_success(consumer, run)
        return airflow.xcom(consumer, run, "read_changes")

    airflow.run(dag)
    assert changes_read_by_run(0) == 30
    airflow.run(dag)
    ledger.put(3, "edited")
    ledger.put(4, "entry 4", deleted=True)
    ledger.put(31, "new")
    airflow.run(dag)
    assert changes_read_by_run(1) == 3

    first, second = airflow.call("GET", "assets/events", source_dag_id=dag, order_by="timestamp")[
        "asset_events"
    ]
    assert re.fullmatch(r"postgres://127\.0\.0\.1:\d+/warehouse/public/journal", second["uri"])
    assert [second["extra"][name] for name in ("inserted", "updated", "deleted")] == [1, 1, 1]
    assert second["extra"]["after_run_id"] == first["extra"]["run_id"]
    changed = "SELECT id FROM journal WHERE run_id > %s AND run_id <= %s ORDER BY id"
    assert airflow.sql(changed, second["extra"]["after_run_id"], second["extra"]["run_id"]) == [
        (3,),
        (4,),
        (31,),
    ]
    assert len(airflow.runs(consumer)) == 2

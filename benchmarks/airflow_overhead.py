"""What Airflow adds to a run: the same small incremental run by `recrawl run` and by the DAG, in turns.

Run `python -m benchmarks.airflow_overhead`. The source is the demo shop's API, with 48 of 5,000 products
changed before each run. The command is timed as a whole process, and the DAG run from trigger to end.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from datetime import datetime
from pathlib import Path

from demo.__main__ import SOURCES
from demo.shop import Shop
from demo.stack import AirflowStack

DAG = "recrawl_shop_api"


def by_command(airflow: AirflowStack) -> dict[str, float]:
    started = time.perf_counter()
    command = [str(Path(sys.executable).with_name("recrawl")), "run", "shop_api"]
    subprocess.run(command, env=airflow.env, cwd=airflow.home, check=True, capture_output=True)
    return {"recrawl run": time.perf_counter() - started}


def by_dag(airflow: AirflowStack) -> dict[str, float]:
    run_id = airflow.run(DAG)
    run = airflow.runs(DAG)[-1]
    whole = datetime.fromisoformat(run["end_date"]) - datetime.fromisoformat(run["queued_at"])
    tasks = sorted(airflow.tasks(DAG, run_id), key=lambda task: task["start_date"])
    return {"DAG run": whole.total_seconds(), **{f"  {task['task_id']}": task["duration"] for task in tasks}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("settings", nargs="*", metavar="NAME=VALUE", help="environment variables for Airflow")
    options = parser.parse_args()
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as home, Shop() as shop:
        # Airflow's own default, where the demo's stack is more eager.
        env = {"SHOP_URL": shop.url, "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "1"}
        airflow = AirflowStack(Path(home), env=env | dict(each.split("=", 1) for each in options.settings))
        shutil.copytree(SOURCES, airflow.sources, dirs_exist_ok=True)
        with airflow:
            airflow.run(DAG)
            for way in [by_command, by_dag] * options.repeats:
                shop.change()
                for name, taken in way(airflow).items():
                    seconds[name].append(taken)
                if (
                    set(airflow.sql("SELECT sku, name, price, in_stock FROM shop_api WHERE is_active"))
                    != shop.rows()
                ):
                    raise SystemExit("the table differs from the shop")
    for name, times in seconds.items():
        print(f"{name:<22} median {statistics.median(times):5.2f} s ({min(times):.2f} to {max(times):.2f})")


if __name__ == "__main__":
    main()

"""The time that Airflow takes to parse and serialise the DAGs of 200 sources.

Run `python -m benchmarks.dag_parsing`. Each parse is a new process that has imported Airflow already,
as the dag-processor's are.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from recrawl.scheduling.scaffold import write_dag_files

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ("companies", "shop")


def parse_seconds(project: Path, expected: int, *only: str) -> tuple[float, float]:
    """On the clock, and of CPU."""
    command = [sys.executable, "-P", str(ROOT / "tests/support/parse_dags.py"), str(project), *only]
    result = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    if result["errors"] or result["network"] or len(result["dags"]) != expected:
        raise SystemExit(
            f"{len(result['dags'])} DAGs; errors {result['errors']}; network {result['network']}"
        )
    return result["seconds"], result["cpu"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        project, sources = Path(name), Path(name, "include/sources")
        write_dag_files(project)
        sources.mkdir(parents=True)
        shutil.copy(ROOT / "include/sources/_defaults.yml", sources)
        for number in range(options.sources):
            text = (ROOT / f"include/sources/{EXAMPLES[number % 2]}.yml").read_text()
            (sources / f"s{number}.yml").write_text(text.replace("manual", f'"{number % 60} * * * *"'))
        cases = {
            f"{options.sources} sources, both DAG files": (options.sources + 1,),
            "a task, which builds its own DAG alone": (1, "recrawl_s0"),
        }
        for label, arguments in cases.items():
            times = [parse_seconds(project, *arguments) for _ in range(options.repeats)]
            wall, cpu = map(statistics.median, zip(*times, strict=True))
            print(f"{label}: median {wall:.2f} s, of which CPU {cpu:.2f} s")


if __name__ == "__main__":
    main()

"""An Airflow DAG for each valid recrawl source file, and the watchdog."""

from pathlib import Path

from recrawl.scheduling.discovery import build_dags

globals().update(build_dags(Path(__file__).parents[1] / "include" / "sources"))

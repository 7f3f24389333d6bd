"""Shows bad recrawl source files as an Airflow import error. Raising here takes no DAG down."""

from pathlib import Path

from recrawl.scheduling.discovery import raise_on_bad_sources

raise_on_bad_sources(Path(__file__).parents[1] / "include" / "sources")

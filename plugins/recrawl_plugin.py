"""recrawl's pages, for an Airflow that has the library on its path but not installed.

An installed recrawl registers them through its entry point, and Airflow counts a second copy as an error.
"""

from importlib.metadata import distributions

if not any(found.entry_points.select(group="airflow.plugins") for found in distributions(name="recrawl")):
    from recrawl.scheduling.ui.plugin import RecrawlPlugin  # noqa: F401

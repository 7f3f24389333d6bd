"""What things are called in Airflow."""

PREFIX = "recrawl_"
WATCHDOG = f"{PREFIX}_watchdog"  # no source can take this name: files that start with _ are not sources
WAREHOUSE = "recrawl_warehouse"


def dag_id(source_name: str) -> str:
    """Also the name of the asset alias that the DAG's events go through."""
    return PREFIX + source_name

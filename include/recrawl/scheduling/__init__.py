"""The adapter to Airflow: a DAG per source, the watchdog and the UI."""

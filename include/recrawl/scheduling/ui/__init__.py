"""The pages in the Airflow UI. Only `plugin` and `app` need Airflow."""

# The version must be the one in requirements.txt; a test checks that.
FROM apache/airflow:slim-3.3.2-python3.11

WORKDIR /opt/airflow

COPY --chown=airflow:root requirements.txt build/
RUN pip install --no-cache-dir --requirement build/requirements.txt

COPY --chown=airflow:root pyproject.toml README.md build/
COPY --chown=airflow:root sql build/sql
COPY --chown=airflow:root include/recrawl build/include/recrawl
RUN pip install --no-cache-dir --no-deps ./build && rm -r build

COPY --chown=airflow:root dags dags
COPY --chown=airflow:root plugins plugins
COPY --chown=airflow:root include/sources include/sources

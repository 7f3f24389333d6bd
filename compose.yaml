# Airflow with Celery workers, Redis and PostgreSQL. docs/deployment.md says how to start it.
name: recrawl

x-airflow: &airflow
  build: .
  restart: unless-stopped
  env_file: .env # also for AIRFLOW_CONN_* and the sources' ${env.NAME}
  environment: &environment
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__AUTH_MANAGER: airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run scripts/write-env first}
    AIRFLOW__API__BASE_URL: ${BASE_URL:-http://localhost:8080}
    AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run scripts/write-env first}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run scripts/write-env first}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${METADATA_PASSWORD}@metadata/airflow
    AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg2://airflow:${METADATA_PASSWORD}@metadata/airflow
    AIRFLOW__CELERY__BROKER_URL: redis://redis:6379/0
    AIRFLOW__CELERY__WORKER_CONCURRENCY: "4"
    AIRFLOW_CONN_RECRAWL_WAREHOUSE: ${AIRFLOW_CONN_RECRAWL_WAREHOUSE:-postgres://recrawl:${WAREHOUSE_PASSWORD}@warehouse:5432/recrawl}
    RECRAWL_SOURCES: /opt/airflow/include/sources
  volumes:
    - ./include/sources:/opt/airflow/include/sources:ro
    - logs:/opt/airflow/logs
  depends_on:
    migrate: {condition: service_completed_successfully}
    warehouse: {condition: service_healthy}
    redis: {condition: service_healthy}

x-postgres: &postgres
  image: postgres:15
  restart: unless-stopped
  shm_size: 256m
  healthcheck:
    test: [CMD, pg_isready, --host, 127.0.0.1]
    interval: 5s
    retries: 12

services:
  metadata:
    <<: *postgres
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${METADATA_PASSWORD:?run scripts/write-env first}
    volumes:
      - metadata:/var/lib/postgresql/data

  warehouse:
    <<: *postgres
    environment:
      POSTGRES_USER: recrawl
      POSTGRES_PASSWORD: ${WAREHOUSE_PASSWORD:?run scripts/write-env first}
    ports:
      - 127.0.0.1:5433:5432
    volumes:
      - warehouse:/var/lib/postgresql/data

  redis:
    image: redis:7.2
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      retries: 12

  migrate:
    <<: *airflow
    command: version # the image's entrypoint does the work that the variables below ask for
    restart: "no"
    environment:
      <<: *environment
      _AIRFLOW_DB_MIGRATE: "true"
      _AIRFLOW_WWW_USER_CREATE: "true"
      _AIRFLOW_WWW_USER_USERNAME: admin
      _AIRFLOW_WWW_USER_PASSWORD: ${ADMIN_PASSWORD:?run scripts/write-env first}
    depends_on:
      metadata: {condition: service_healthy}
      redis: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: api-server
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://localhost:8080/api/v2/monitor/health"]
      interval: 10s
      start_period: 2m

  dag-processor:
    <<: *airflow
    command: dag-processor

  scheduler:
    <<: *airflow
    command: scheduler
    depends_on:
      api-server: {condition: service_healthy}

  worker:
    <<: *airflow
    command: celery worker
    environment:
      <<: *environment
      DUMB_INIT_SETSID: "0" # lets Celery finish its tasks when it is stopped
    depends_on:
      api-server: {condition: service_healthy}
    deploy:
      replicas: 2

volumes:
  metadata:
  warehouse:
  logs:

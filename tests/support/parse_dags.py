"""Parses a project's DAG files as Airflow does, and prints what came of it as JSON.

python parse_dags.py PROJECT [ONLY_THIS_DAG_ID]
"""

import json
import os
import sys
import time

project, *only = sys.argv[1:]
os.environ |= {"AIRFLOW_HOME": project, "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
os.environ |= {"AIRFLOW__LOGGING__LOGGING_LEVEL": "CRITICAL", "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "240"}
if only:
    os.environ["_AIRFLOW_PARSING_CONTEXT_DAG_ID"] = only[0]

from airflow.dag_processing.dagbag import DagBag  # noqa: E402
from airflow.serialization.serialized_objects import DagSerialization  # noqa: E402

network = []
sys.addaudithook(
    lambda event, arguments: event in ("socket.connect", "socket.getaddrinfo") and network.append(event)
)
before, started, cpu = set(sys.modules), time.perf_counter(), time.process_time()
bag = DagBag(f"{project}/dags/recrawl_dags.py" if only else f"{project}/dags")
dags = {dag_id: DagSerialization.to_dict(dag)["dag"] for dag_id, dag in bag.dags.items()}
result = {
    "seconds": time.perf_counter() - started,
    "cpu": time.process_time() - cpu,
    "dags": dags,
    "errors": {os.path.basename(path): text for path, text in bag.import_errors.items()},  # noqa: PTH119
    "imported": sorted(set(sys.modules) - before),
    "network": network,
}
print(json.dumps(result, default=str))

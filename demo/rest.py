"""The few calls to Airflow's REST API that drive a DAG."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import requests

from demo.waiting import wait_until

FINISHED = ("success", "failed")


class AirflowApi:
    def __init__(self, url: str, user: str, password: str) -> None:
        self.url, self.user, self.password = url, user, password
        self._token: str | None = None

    def check(self) -> None:
        """Called while waiting; raises if waiting is pointless."""

    def token(self, user: str, password: str) -> str:
        return str(
            self._send("POST", "/auth/token", json={"username": user, "password": password})["access_token"]
        )

    def call(self, method: str, path: str, body: object = None, **query: object) -> Any:
        """As the administrator. A path with no leading slash is below /api/v2/."""
        self._token = self._token or self.token(self.user, self.password)
        path = path if path.startswith("/") else f"/api/v2/{path}"
        headers = {"Authorization": f"Bearer {self._token}", "Accept": "application/json"}
        return self._send(method, path, json=body, params=query, headers=headers)

    def wait_for_dags(self, *dag_ids: str) -> None:
        def parsed() -> bool:
            self.check()
            found = (self.call("GET", "dags", dag_id_pattern=dag_id)["dags"] for dag_id in dag_ids)
            return all(
                dag_id in {dag["dag_id"] for dag in dags} for dag_id, dags in zip(dag_ids, found, strict=True)
            )

        try:
            wait_until(parsed, f"the DAGs {', '.join(dag_ids)}", every=1)
        except TimeoutError as error:
            raise TimeoutError(f"{error}. Import errors: {self.import_errors()}") from None

    def import_errors(self) -> dict[str, str]:
        return {
            each["filename"]: each["stack_trace"]
            for each in self.call("GET", "importErrors")["import_errors"]
        }

    def unpause(self, dag_id: str) -> None:
        self.wait_for_dags(dag_id)
        self.call("PATCH", f"dags/{dag_id}", {"is_paused": False})

    def pause(self, dag_id: str) -> None:
        self.call("PATCH", f"dags/{dag_id}", {"is_paused": True})

    def trigger(self, dag_id: str, conf: Mapping[str, object] | None = None) -> str:
        """Unpause the DAG and start a manual run; gives the run's id."""
        self.unpause(dag_id)
        run = self.call("POST", f"dags/{dag_id}/dagRuns", {"logical_date": None, "conf": conf or {}})
        return str(run["dag_run_id"])

    def runs(self, dag_id: str) -> list[dict[str, Any]]:
        """Oldest first."""
        return list(self.call("GET", f"dags/{dag_id}/dagRuns", order_by="id", limit=100)["dag_runs"])

    def wait(self, dag_id: str, run_id: str, timeout: float = 240) -> str:
        """Gives `success` or `failed`."""

        def finished() -> str | None:
            self.check()
            state = self.call("GET", _run_path(dag_id, run_id))["state"]
            return state if state in FINISHED else None

        try:
            return wait_until(finished, f"{dag_id} {run_id}", timeout, every=0.5)
        except TimeoutError as error:
            raise TimeoutError(f"{error}. Its tasks: {self.states(dag_id, run_id)}") from None

    def run(self, dag_id: str, conf: Mapping[str, object] | None = None) -> str:
        """Trigger a run and see it succeed; gives its id."""
        run_id = self.trigger(dag_id, conf)
        self.expect_success(dag_id, run_id)
        return run_id

    def expect_success(self, dag_id: str, run_id: str, timeout: float = 240) -> None:
        if self.wait(dag_id, run_id, timeout) != "success":
            failed = [task for task in self.tasks(dag_id, run_id) if task["state"] == "failed"]
            logs = [self.log(dag_id, run_id, task["task_id"], task["map_index"])[-3000:] for task in failed]
            raise RuntimeError(f"{dag_id} {run_id} failed: {self.states(dag_id, run_id)}\n" + "\n".join(logs))

    def tasks(self, dag_id: str, run_id: str) -> list[dict[str, Any]]:
        return list(
            self.call("GET", f"{_run_path(dag_id, run_id)}/taskInstances", limit=100)["task_instances"]
        )

    def states(self, dag_id: str, run_id: str) -> dict[str, str | None]:
        """By task; a mapped one is `load[0]`."""
        return {
            task["task_id"] + (f"[{task['map_index']}]" if task["map_index"] >= 0 else ""): task["state"]
            for task in self.tasks(dag_id, run_id)
        }

    def clear(self, dag_id: str, run_id: str, *task_ids: str, downstream: bool = True) -> None:
        """Clear tasks, as the UI's button does."""
        body = {"dag_run_id": run_id, "task_ids": task_ids, "include_downstream": downstream}
        self.call(
            "POST", f"dags/{dag_id}/clearTaskInstances", body | {"dry_run": False, "only_failed": False}
        )

    def log(self, dag_id: str, run_id: str, task_id: str, map_index: int = -1) -> str:
        """The messages of the task's latest try."""
        path = f"{_run_path(dag_id, run_id)}/taskInstances/{task_id}"
        latest = self.call("GET", path if map_index < 0 else f"{path}/{map_index}")["try_number"]
        lines = self.call("GET", f"{path}/logs/{latest}", map_index=map_index, full_content=True)["content"]
        return "\n".join(map(_message, lines))

    def xcom(self, dag_id: str, run_id: str, task_id: str) -> Any:
        """What the task returned."""
        return self.call(
            "GET", f"{_run_path(dag_id, run_id)}/taskInstances/{task_id}/xcomEntries/return_value"
        )["value"]

    def _send(self, method: str, path: str, **options: Any) -> Any:
        with requests.Session() as session:
            session.trust_env = False
            response = session.request(method, self.url + path, timeout=120, **options)
        if not response.ok:
            raise requests.HTTPError(
                f"{method} {path}: {response.status_code} {response.text}", response=response
            )
        return response.json() if response.content else None


def _run_path(dag_id: str, run_id: str) -> str:
    return f"dags/{dag_id}/dagRuns/{quote(run_id, safe='')}"


def _message(line: Mapping[str, Any]) -> str:
    errors = (f"{error['exc_type']}: {error['exc_value']}" for error in line.get("error_detail", ()))
    return "\n".join([line["event"], *errors])

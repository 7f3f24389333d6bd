"""Where the pages are, and the places in Airflow that they point to."""

from typing import NamedTuple
from urllib.parse import quote

from recrawl.scheduling.names import dag_id

MOUNT = "recrawl"
OVERVIEW_ROUTE = "recrawl"
TAB_ROUTE = "recrawl-source"


class Links(NamedTuple):
    root: str = "/"  # Airflow's own path, with its slash

    def overview(self) -> str:
        return f"{self.root}plugin/{OVERVIEW_ROUTE}"

    def tab(self, source: str) -> str:
        return f"{self._dag(source)}/plugin/{TAB_ROUTE}"

    def approve_deletes(self, source: str) -> str:
        return f"{self._dag(source)}/trigger?approve_deletes=true"

    def connections(self) -> str:
        return f"{self.root}connections"

    def log(self, log_url: str | None) -> str | None:
        """Only its path within Airflow is kept: a worker may know the UI under another address."""
        _, found, rest = (log_url or "").partition("/dags/")
        return f"{self.root}dags/{rest}" if found else None

    def _dag(self, source: str) -> str:
        return f"{self.root}dags/{quote(dag_id(source), safe='')}"

"""What Airflow is told about the pages. Every Airflow process imports this, so it imports next to nothing."""

import asyncio
from importlib import import_module
from typing import Any
from urllib.parse import quote

from airflow.plugins_manager import AirflowPlugin

from recrawl.scheduling.ui.links import MOUNT, OVERVIEW_ROUTE, TAB_ROUTE


async def _app(scope: Any, receive: Any, send: Any) -> None:
    # In a thread, since the first import would stall the event loop that also answers running tasks.
    module = await asyncio.to_thread(import_module, "recrawl.scheduling.ui.app")
    await module.app(scope, receive, send)


# Filled, because an image cannot take the text colour, which changes with the theme and the selection.
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">'
    '<rect width="24" height="24" rx="6" fill="#3d84d6"/>'
    '<path d="M18.5 12a6.5 6.5 0 1 1-2.2-4.9l2.2 2M18.5 5.5v3.6h-3.6" fill="none" stroke="#fff" '
    'stroke-width="2" stroke-linecap="round" stroke-linejoin="round"/></svg>'
)
_VIEW = {"name": "recrawl", "icon": f"data:image/svg+xml,{quote(_ICON)}"}


class RecrawlPlugin(AirflowPlugin):
    name = "recrawl"

    def __init__(self) -> None:
        self.fastapi_apps = [{"name": "recrawl", "app": _app, "url_prefix": f"/{MOUNT}"}]
        # Relative addresses follow Airflow's <base>, so they hold under any [api] base_url.
        self.external_views = [
            {
                **_VIEW,
                "destination": "nav",
                "url_route": OVERVIEW_ROUTE,
                "href": f"{MOUNT}/",
                "nav_top_level": True,
            },
            {**_VIEW, "destination": "dag", "url_route": TAB_ROUTE, "href": f"{MOUNT}/dags/{{DAG_ID}}"},
        ]

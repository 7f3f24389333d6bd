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


def _icon(colour: str) -> str:
    return "data:image/svg+xml," + quote(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="{colour}" '
        'stroke-width="2" stroke-linecap="round" stroke-linejoin="round">'
        '<path d="M21.5 12a9.5 9.5 0 1 1-3.2-7.1l3.2 2.9M21.5 3v4.8h-4.8"/>'
        '<path d="M8.5 15.5v-2M12 15.5v-7M15.5 15.5v-4"/></svg>'
    )


_VIEW = {"name": "recrawl", "icon": _icon("#1d3557"), "icon_dark_mode": _icon("#dce6f5")}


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

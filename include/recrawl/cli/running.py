"""`recrawl run`."""

import json
import logging
from typing import Annotated

import typer

from recrawl.cli.arguments import AsJson, Name
from recrawl.cli.failures import FAILED, LOCKED
from recrawl.cli.terminal import plain, progress_bar

log = logging.getLogger(__name__)

MODES = ("incremental", "full", "backfill", "replay")


def run(
    name: Name,
    mode: Annotated[
        str | None,
        typer.Option(
            metavar="MODE",
            help="incremental (the default), full, backfill or replay.",
            autocompletion=lambda: MODES,
        ),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="T", help="Where a backfill starts: a time or an id.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="T", help="Where a backfill ends.")] = None,
    approve_deletes: Annotated[
        bool, typer.Option("--approve-deletes", help="Flag the rows that the delete guard holds.")
    ] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for a live run to end, rather than skip.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Bring a source's table up to date.

    Exits with 0 if the run succeeded, 1 if it failed or was incomplete, 2 for a bad source file or
    option, and 75 if another run holds the lock.

    \b
    Examples:
      recrawl run shop
      recrawl run shop --mode full --json
      recrawl run companies --mode backfill --since 2026-01-01 --until 2026-02-01
    """
    from recrawl import alerts
    from recrawl.cli.smtp import send_waiting
    from recrawl.run.engine import Engine
    from recrawl.run.request import RunRequest
    from recrawl.source import load_source
    from recrawl.store.location import database_url

    source = load_source(name)
    request = RunRequest.parse(source, mode, since, until, approve_deletes)
    with Engine(source, database_url()) as engine:
        with progress_bar(source.name) as progress:
            report = engine.run(request, wait=wait, progress=progress)
        alerts.review(engine.db, source)
        firing = alerts.alerts_of(engine.db, report.run_id)
        send_waiting(engine.db, source.name)
    if as_json:
        print(
            json.dumps(
                report.as_json() | {"alerts": [{"rule": a.rule, "message": a.message} for a in firing]}
            )
        )
    else:
        print(plain(report.summary()))
    raise typer.Exit({"succeeded": 0, "skipped": LOCKED}.get(report.status, FAILED))

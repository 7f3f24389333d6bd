"""`recrawl run`."""

import json
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from recrawl.cli.arguments import AsJson, Names, Strict, every_source
from recrawl.cli.failures import BAD_USAGE, FAILED, LOCKED, describe
from recrawl.cli.startup import importing
from recrawl.cli.terminal import has_warned, plain, progress_bar
from recrawl.errors import UsageError

if TYPE_CHECKING:
    from recrawl.engine.engine import Engine
    from recrawl.engine.report import Report
    from recrawl.engine.request import RunRequest
    from recrawl.engine.sequence import Reviewed
    from recrawl.source import Source


def _modes() -> list[str]:
    from recrawl.engine.request import MODES

    return list(MODES)


def run(
    names: Names = None,
    every: Annotated[bool, typer.Option("--all", help="Run every source.")] = False,
    mode: Annotated[
        str | None,
        typer.Option(
            metavar="MODE",
            help="incremental (the default), full, backfill or replay.",
            autocompletion=_modes,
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
    strict: Strict = False,
) -> None:
    """Bring the sources' tables up to date, parents first.

    Exits with 0 if every run succeeded, 1 if one failed or was incomplete, 2 for a bad source file or
    option, and 75 if another run holds a lock.

    \b
    Examples:
      recrawl run shop
      recrawl run shop --mode full --json
      recrawl run --all
      recrawl run companies --mode backfill --since 2026-01-01 --until 2026-02-01
    """
    with importing():
        from recrawl.engine.request import RunRequest
        from recrawl.engine.sequence import INTERRUPTED, run_in_order
        from recrawl.source import load_sources

    if every == bool(names):
        raise UsageError("name the sources to run, or give --all")
    sources, broken = (
        every_source() if every else ([s for name in names or () for s in load_sources(name)], {})
    )
    # All are parsed first, so that a range which does not fit one source runs none.
    requests = {source: RunRequest.parse(source, mode, since, until, approve_deletes) for source in sources}
    statuses = {BAD_USAGE} if broken else set()
    names_by_status: dict[str, list[str]] = {}
    for reviewed in run_in_order(requests, partial(_run_one, wait=wait, as_json=as_json)):
        print(json.dumps(reviewed.as_json()) if as_json else plain(reviewed.summary()), flush=True)
        statuses.add({"succeeded": 0, "skipped": LOCKED}.get(reviewed.report.status, FAILED))
        names_by_status.setdefault(reviewed.report.status, []).append(reviewed.report.source)
        has_alert = reviewed.alerts or reviewed.still_open
        if strict and (has_alert or reviewed.report.records["quarantined"] or has_warned()):
            statuses.add(FAILED)
        if reviewed.report.error == INTERRUPTED:
            break
    succeeded = names_by_status.pop("succeeded", [])
    if len(requests) > 1 and names_by_status and not as_json:  # Else a failure scrolls out of sight.
        others = "; ".join(f"{status}: {', '.join(each)}" for status, each in names_by_status.items())
        print(f"\n{len(succeeded)} of {len(requests)} sources succeeded; {others}")
    raise typer.Exit(min(statuses - {0}, default=0))


def _run_one(source: "Source", request: "RunRequest", *, wait: bool, as_json: bool) -> "Reviewed":
    with importing():
        from recrawl.authoring.repair.advice import repair_advice
        from recrawl.engine.engine import Engine
        from recrawl.engine.sequence import INTERRUPTED, Reviewed
        from recrawl.store.location import database_url

    report = reviewed = None
    try:
        with Engine(source, database_url()) as engine:
            try:
                with progress_bar(source.name) as progress:
                    report = engine.run(request, wait=wait, progress=progress)
            except BaseException as error:
                report = _closed_run(engine, request)
                if report is None or not isinstance(error, KeyboardInterrupt):
                    raise
            finally:
                reviewed = Reviewed.of(engine.db, source, report, repair_advice) if report else None
    except BaseException as error:
        if as_json and (report or not isinstance(error, UsageError)):
            cause = describe(error) or (
                INTERRUPTED if isinstance(error, KeyboardInterrupt) else "internal error"
            )
            unreviewed = (
                Reviewed(report) if report else Reviewed.without_run(source, request, "failed", cause)
            )
            print(json.dumps((reviewed or unreviewed).as_json()))
        raise
    assert reviewed
    return reviewed


def _closed_run(engine: "Engine", request: "RunRequest") -> "Report | None":
    """The run that an exception cut short, if it got as far as the lock."""
    from recrawl.engine.sequence import INTERRUPTED
    from recrawl.store import runs

    run_id = runs.of_window(engine.db, engine.source.name, request.window)
    return None if run_id is None else engine.release(run_id, INTERRUPTED)

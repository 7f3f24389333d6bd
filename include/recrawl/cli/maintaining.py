"""The commands for the person on call: `accept`, `notify`, `reset`, `unlock`, `prune` and `stop`."""

import sys
from typing import Annotated

import typer

from recrawl.cli.arguments import Name, every_source, open_database
from recrawl.cli.failures import FAILED
from recrawl.cli.terminal import plain


def accept(name: Name) -> None:
    """Take a source's unusual behaviour as its new normal.

    Closes its alerts about suppression, change rate, failed pages and throttling.
    Later runs are compared with the runs since the change.

    \b
    Example:
      recrawl accept shop
    """
    from recrawl import alerts
    from recrawl.source import load_source

    source = load_source(name)
    with open_database(writes=True) as db:
        accepted = alerts.accept(db, source)
    for alert in accepted:
        print(plain(f"Accepted {alert.rule}: {alert.message}"))
    if not accepted:
        print(f"{source.name} has no open alert that can be accepted.")


def notify() -> None:
    """Look for stale sources, and send the messages that wait.

    Airflow does this by itself. Without it, run this from cron. Exits with 1 if any is left unsent.

    \b
    Example:
      recrawl -q notify
    """
    from recrawl.alerts import check_staleness, deliver, unsent

    sources, _ = every_source()
    with open_database(writes=True) as db:
        check_staleness(db, sources)
        deliver(db, sources)
        waiting = unsent(db)
    if waiting:
        raise typer.Exit(FAILED)


def reset(
    name: Name,
    trust: Annotated[bool, typer.Option("--trust", help="Only trust lastmod and validators again.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Forget a source's crawl state, empty its quarantine, and keep its rows.

    The next run reads everything again. It asks first only on a terminal.

    \b
    Examples:
      recrawl reset shop
      recrawl reset shop --trust
    """
    from recrawl.engine import maintenance
    from recrawl.source import load_source

    source = load_source(name)
    with open_database(writes=True) as db:
        if not (trust or yes) and sys.stdin.isatty():
            question = f"This empties the quarantine, and {source.name} will be read again. Go on?"
            typer.confirm(question, abort=True, err=True)
        maintenance.reset(db, source, trust_only=trust)
    if trust:
        print(f"{source.name}: lastmod, ETag and Last-Modified are trusted again.")
    else:
        print(f"{source.name}: crawl state forgotten. Its rows stay, and the next run is a full pass.")


def unlock(name: Name) -> None:
    """End a source's live run, which can then write nothing more.

    \b
    Example:
      recrawl unlock shop
    """
    from recrawl.engine import maintenance
    from recrawl.source import load_source

    source = load_source(name)
    with open_database(writes=True) as db:
        run_id = maintenance.unlock(db, source)
    print(f"{source.name} has no live run." if run_id is None else f"Ended run {run_id} of {source.name}.")


def prune() -> None:
    """Drop old run records and expired cache entries.

    Rows of a source's table are never dropped.

    \b
    Example:
      recrawl prune
    """
    from recrawl.engine import maintenance

    sources, _ = every_source()
    with open_database(writes=True) as db:
        dropped = +maintenance.prune(db, sources)
    told = ", ".join(f"{number:,} {what}" for what, number in dropped.items())
    print(f"Dropped {told}." if told else "Nothing to drop.")


def stop() -> None:
    """Stop the private PostgreSQL of this folder.

    Its data stays, and the next command that needs it starts it again.

    \b
    Example:
      recrawl stop
    """
    from recrawl.store.cluster import Cluster
    from recrawl.store.location import PRIVATE_CLUSTER

    if Cluster(PRIVATE_CLUSTER).stop():
        print(f"Stopped the private PostgreSQL in {PRIVATE_CLUSTER}.")
    else:
        print(f"No private PostgreSQL is running in {PRIVATE_CLUSTER}.")

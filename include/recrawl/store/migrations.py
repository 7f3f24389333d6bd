"""Create and upgrade the engine's own tables."""

from typing import Any

import psycopg

from recrawl.errors import RecrawlError
from recrawl.store.queries import SQL_FOLDER, query


def migrate(connection: psycopg.Connection[Any]) -> None:
    """Apply the migrations that this database lacks, in one transaction."""
    files = {path.stem: path for path in sorted((SQL_FOLDER / "migrations").glob("*.sql"))}
    applied = _applied(connection)
    if newer := applied - files.keys():
        raise RecrawlError(f"a newer recrawl has migrated this database ({max(newer)}): upgrade this one")
    if applied == files.keys():
        return
    try:
        with connection.transaction():
            connection.execute(query("migrations.lock"))
            connection.execute(query("migrations.create"))
            applied = _applied(connection)
            for name, path in files.items():
                if name not in applied:
                    connection.execute(path.read_text(encoding="utf-8"))
                    connection.execute(query("migrations.record"), {"name": name})
    except psycopg.ProgrammingError as error:
        raise RecrawlError(
            f"cannot create recrawl's tables: {error.diag.message_primary}. The role needs CREATE on its "
            "default schema, where the names job_runs and crawl_* must be free"
        ) from error


def _applied(connection: psycopg.Connection[Any]) -> set[str]:
    if not connection.execute(query("migrations.exists")).fetchall():
        return set()
    return {name for (name,) in connection.execute(query("migrations.applied"))}

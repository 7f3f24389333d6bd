"""Failing pages that somebody has accepted."""

from recrawl.store.database import Database


def accept(db: Database, source: str) -> None:
    """Notes them on the open alert, so it comes before that is closed."""
    db.execute("failures.accept", source=source)


def accepted(db: Database, source: str) -> list[str]:
    return [url for (url,) in db.rows("failures.accepted", source=source)]

"""Changing what is remembered about a source. The caller holds the fence."""

import json
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from recrawl.source import Source
from recrawl.store.database import Database
from recrawl.store.session import Session
from recrawl.store.tables.table import Table
from recrawl.store.writing.fill import RECOUNTED, Fill

# Among the settings, what comes before the name of a column whose number is kept.
COLUMN = "column "


class Checkpoint(NamedTuple):
    watermark: datetime | None = None
    last_successful_id: int | None = None


def checkpoint(session: Session) -> Checkpoint:
    watermark, last_id = session.row("sources.checkpoint") or Checkpoint()
    return Checkpoint(watermark, None if last_id is None else int(last_id))


def advance_checkpoint(session: Session, to: Checkpoint, last_run_at: datetime | None) -> None:
    session.execute("sources.advance_checkpoint", last_run_at=last_run_at, **to._asdict())


def keep_fingerprints(session: Session, digests: dict[str, str], settings: dict[str, str]) -> None:
    history = session.source.history
    session.execute("sources.set_fingerprints", history=history, settings=json.dumps(settings), **digests)


def column_numbers(session: Session) -> dict[str, str]:
    return dict(
        session.rows("sources.column_numbers", table=session.table.name, names=list(session.table.types))
    )


def note_columns(session: Session, added: Collection[str]) -> None:
    """For columns that a run adds as it goes, so that the next run notices if one was dropped."""
    if added:
        numbers = {COLUMN + name: n for name, n in column_numbers(session).items() if name in added}
        session.execute("sources.add_settings", settings=json.dumps(numbers))


def rows_holding(session: Session, marker: str, *, of_any_run: bool) -> int:
    """The active rows with a secret's marker, in any of its forms, in a field."""
    return int(session.value("sources.rows_holding", pattern=f"{marker}[.~]", of_any_run=of_any_run))


def forget_answers(session: Session) -> None:
    session.execute("sources.forget_answers")


def keep_fills(session: Session, fills: dict[str, Fill]) -> None:
    session.execute("sources.set_fill", fill=json.dumps(fills | {RECOUNTED: Fill()}))


def forget(db: Database, source: Source, *, with_versions: bool) -> None:
    if with_versions:  # First, as it looks at the quarantine.
        forget_versions(db, source)
    db.execute("sources.forget", source=source.name, append_only=source.deletes.append_only)


def forget_versions(db: Database, source: Source) -> None:
    cursor = source.cursor
    start, dated = (cursor.start_version, cursor.type == "time") if cursor else (None, False)
    keeps_past, parts = bool(source.api and source.api.keeps_its_past), Table(source).parts
    db.execute(
        "tables.forget_versions", parts, source=source.name, start=start, dated=dated, keeps_past=keeps_past
    )
    db.execute("deletes.forget_versions", source=source.name)


def trust(db: Database, source: Source) -> None:
    db.execute("sources.trust", source=source.name)


def owe_full_pass(session: Session) -> None:
    session.execute("sources.owe_full_pass")


def distrust(session: Session, signal: str) -> None:
    session.execute("sources.distrust", signal=signal)


def confirm_lastmod(session: Session, audits: int) -> None:
    session.execute("sources.confirm_lastmod", audits=audits)


def recount(session: Session) -> None:
    """Count the active rows afresh, which scans the table."""
    session.execute("sources.recount")

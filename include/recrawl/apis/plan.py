"""Planning an API run: which slices to read, and in which lane."""

import json
import time
from typing import Any

from recrawl.apis.slices import FINISHED, Slice, by_item, continue_from, cut, is_paused
from recrawl.errors import RecrawlError
from recrawl.source import Source
from recrawl.source.versions import to_time, to_version
from recrawl.store.passes import Pass, choose_pass, open_backfill
from recrawl.store.queries import quote
from recrawl.store.session import Session


def plan(session: Session) -> list[str]:
    """Store the run's slices, and return a label for each lane. The caller holds the fence."""
    if session.run.mode == "replay":
        return ["quarantined records"]
    backfill = session.run.mode == "backfill"
    session.execute("slices.remove_tail")
    leftovers = session.rows("slices.all", backfill=backfill)
    dropped, added = (_backfill if backfill else _scheduled)(session, _items(session), leftovers)
    session.execute("slices.remove", ids=dropped)
    _add(session, added)
    session.grew(len(added), "crawl_slices")
    session.execute("slices.reopen", backfill=backfill)
    lanes = session.rows("slices.deal", backfill=backfill, lanes=session.source.workers)
    return [_label(session.source, first) for first in lanes]


def _scheduled(session: Session, items: list[str], leftovers: list[Any]) -> tuple[list[int], list[Slice]]:
    source = session.source
    assert source.api
    cursor = source.api.cursor
    full = [piece for piece in leftovers if piece.kind == "full"]
    # Without a cursor, nothing would catch up on what has changed in the finished slices.
    choice = choose_pass(session, paused=is_paused(full), always_full=cursor is None)
    session.execute("slices.keep_cursors", items=items)
    kept = [] if choice is Pass.BEGIN else leftovers
    kind = "full" if choice is Pass.BEGIN or cursor is None else "incremental"
    dropped, added = continue_from(cursor, items, kept, watermarks(session), _now(session), kind)
    return dropped if kept else [piece.id for piece in leftovers], added


def _backfill(session: Session, items: list[str], leftovers: list[Any]) -> tuple[list[int], list[Slice]]:
    run, api = session.run, session.source.api
    assert api
    if open_backfill(session) and leftovers:
        done = sum(piece.state in FINISHED for piece in leftovers)
        session.note(
            "info", f"The backfill goes on where it stopped: {done} of {len(leftovers)} slices are done."
        )
        return [], []
    since = None if run.since is None else int(run.since)
    now = _now(session)
    until = now if run.until is None else int(run.until) if now is None else min(int(run.until), now)
    added = [piece for item in items for piece in cut(api.cursor, "backfill", item, since, until)]
    return [piece.id for piece in leftovers], added


def plan_tail(session: Session) -> bool:
    """Before a full pass flags a row, read what has changed since the pass began. Returns whether it must.

    A record that is edited during a pass moves past `until`, or to a page that was read, and looks absent.
    """
    source = session.source
    cursor = source.api.cursor if source.api else None
    if session.run.mode != "full" or cursor is None or cursor.type != "time":
        return False
    with session.fenced():
        session.execute("slices.remove_tail")
        slices, began = session.rows("slices.all", backfill=False), session.state().pass_started_at
        if any(piece.state not in FINISHED for piece in slices):
            return False
        if all_rows_are_new(session) or not session.value(
            "passes.would_flag", began=began, start=chosen_start(source), misses=source.deletes.misses
        ):
            return False
        # The overlap is also how far ahead the source's clock may be.
        until = to_version(session.db.time_of(time.monotonic())) + cursor.overlap_span
        tail = [
            piece for item in by_item(slices) for piece in cut(cursor, "tail", item, to_version(began), until)
        ]
        _add(session, tail)
        return bool(tail)


def all_rows_are_new(session: Session) -> bool:
    """Whether this run inserted every active row, so that none can be absent."""
    return bool(session.tallies()["inserted"] == session.state().active_rows)


def chosen_start(source: Source) -> int | None:
    cursor = source.api.cursor if source.api else None
    return cursor.start_version if cursor and cursor.start else None


def _add(session: Session, slices: list[Slice]) -> None:
    session.execute("slices.add", slices=json.dumps([piece._asdict() for piece in slices]))


def _now(session: Session) -> int | None:
    """Fixed before any request: what changes while the run reads belongs to the next run."""
    api = session.source.api
    return to_version(session.run.started_at) if api and api.cursor and api.cursor.type == "time" else None


def watermarks(session: Session) -> dict[str, int | None]:
    """By `each` value. A source without `each` goes by crawl_checkpoints, which people may set by hand."""
    api = session.source.api
    assert api
    if api.each is not None:
        return {item: None if mark is None else int(mark) for item, mark in session.rows("slices.cursors")}
    checkpoint = session.row("sources.checkpoint")
    if checkpoint is None or api.cursor is None:
        return {}
    if api.cursor.type == "id":
        return {"": None if checkpoint.last_successful_id is None else int(checkpoint.last_successful_id)}
    return {"": checkpoint.watermark and to_version(checkpoint.watermark)}


def _items(session: Session) -> list[str]:
    each = session.source.api.each if session.source.api else None
    if each is None:
        return [""]
    if isinstance(each, tuple):
        return list(dict.fromkeys(each))
    other = session.db.row("sources.get", source=each.source)
    if other is None:
        raise RecrawlError(f"`each` takes its values from {each.source}, which has not run yet: run it first")
    table = f"{quote(other.table_schema)}.{quote(other.table_name)}"
    if each.field not in dict(session.db.rows("tables.columns", table=table)):
        raise RecrawlError(f"`each` takes its values from {each.source}, whose table has no {each.field}")
    return [
        value
        for (value,) in session.db.rows("tables.values_of", {"other": table, "column": quote(each.field)})
    ]


def _label(source: Source, first: Any) -> str:
    cursor = source.api.cursor if source.api else None
    words = [first.item[:80]] if first.item else []
    if cursor and cursor.type == "time":
        words.append(" to ".join(f"{to_time(int(end)):%Y-%m-%d %H:%M}" for end in (first.since, first.until)))
    elif cursor:
        words.append(f"from id {first.since}")
    if first.slices > 1:
        words.append(f"and {first.slices - 1:,} more")
    return " ".join(words) or "whole listing"

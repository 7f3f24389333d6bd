"""An API's slices, and the watermark of each value of `each`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from recrawl.store.runs import storable
from recrawl.store.session import Session

SliceKind = Literal["incremental", "full", "tail", "backfill"]
SliceState = Literal["pending", "done", "unchanged", "gone", "paused", "short", "expired", "cut", "failed"]


class Length(NamedTuple):
    """Of a listing, in its last reading."""

    served: int
    page_size: int


class Slice(NamedTuple):
    """A row of crawl_slices, whose migration says what each column means."""

    kind: SliceKind
    item: str = ""
    since: int | None = None
    until: int | None = None
    horizon: int | None = None
    whole_window: bool = False
    id: int = 0
    state: SliceState = "pending"
    reason: str | None = None
    resumable: bool = False
    position: dict[str, Any] | None = None
    newest: int | None = None
    records: int = 0
    etag: str | None = None
    last_modified: str | None = None
    sync_token: str | None = None

    @property
    def length(self) -> Length | None:
        """A slice that is done keeps this in place of its position."""
        kept = (self.position or {}).get("length")
        return Length(*kept) if kept else None


class Advance(NamedTuple):
    """How far some more records bring a slice."""

    id: int
    position: dict[str, Any] | None
    newest: int | None
    records: int
    lasts: bool = False

    @property
    def only_names_a_job(self) -> bool:
        """Unlike records, which can be read again, the id of a new export job must not be lost."""
        return self.lasts and not self.records


def _slice(**row: Any) -> Slice:
    cells: Iterable[Any] = (row[name] for name in Slice._fields)
    return Slice._make(int(cell) if isinstance(cell, Decimal) else cell for cell in cells)


def stored(session: Session) -> list[Slice]:
    """In their order. A backfill's are apart from those of the other modes."""
    return session.select(_slice, "slices.all", backfill=session.run.mode == "backfill")


def pending(session: Session, validators_for: timedelta | None) -> list[Slice]:
    """Those of the session's lane, with their file's validators unless it was read too long ago."""
    backfill = session.run.mode == "backfill"
    return session.select(_slice, "slices.pending", backfill=backfill, trusted_for=validators_for)


def audited_files(session: Session, validators_for: timedelta | None) -> int:
    files: int = session.value("slices.audited_files", trusted_for=validators_for)
    return files


def add(session: Session, slices: Sequence[Slice]) -> None:
    session.execute("slices.add", slices=json.dumps([each[:6] for each in slices]))
    session.grew(len(slices), "crawl_slices")


def remove(session: Session, slices: Iterable[Slice]) -> None:
    session.execute("slices.remove", ids=[each.id for each in slices])


def remove_tail(session: Session) -> None:
    session.execute("slices.remove_tail")


def deal(session: Session) -> list[tuple[Slice, int]]:
    """Share the unfinished slices among the lanes. Returns each lane's first, and how many it has."""
    backfill = session.run.mode == "backfill"
    session.execute("slices.reopen", backfill=backfill)
    cursor = session.source.cursor
    # A later file may repeat a record's version, and then only the order of the days tells which is newer.
    needs_order = cursor and cursor.names_files and cursor.field
    return session.select(
        lambda **row: (_slice(**row), row["slices"]),
        "slices.deal",
        backfill=backfill,
        lanes=1 if needs_order else session.source.workers,
    )


def advance(session: Session, to: Advance) -> None:
    if to.only_names_a_job:
        session.db.execute("session.commit_durably")
    session.execute("slices.advance", **to._asdict() | {"position": to.position and json.dumps(to.position)})


def end(session: Session, ended: Slice) -> None:
    position = json.dumps(ended.position) if ended.state == "done" and ended.length else None
    changed = {"reason": storable(ended.reason or ""), "position": position}
    session.execute("slices.end", **ended._asdict() | changed)


def watermarks(session: Session) -> dict[str, int]:
    return {item: int(watermark) for item, watermark in session.rows("slices.watermarks")}


def advance_watermarks(session: Session, reached: Mapping[str, int]) -> None:
    session.execute("slices.advance_cursors", items=list(reached), watermarks=list(reached.values()))


def sync_tokens(session: Session) -> dict[str, str]:
    return dict(session.rows("slices.sync_tokens"))


def keep_sync_tokens(session: Session) -> None:
    session.execute("slices.keep_sync_tokens")


def forget_items_besides(session: Session, items: list[str]) -> None:
    """Their watermarks; and for values that were taken out of the file, their rows' versions."""
    left = [item for (item,) in session.rows("slices.keep_cursors", items=items)]
    api = session.source.api
    if left and api and not (api.parent or api.index):
        session.execute("slices.forget_versions_under", items=left, start=session.source.start_version)


def forget(session: Session) -> None:
    """What was read so far was read with another source file."""
    session.execute("slices.forget", syncs=bool(session.source.api and session.source.api.sync))
    session.execute("slices.forget_listed_hashes")


def forget_last_id(session: Session) -> None:
    session.execute("slices.forget_last_id")


def forget_validators(session: Session) -> None:
    session.execute("slices.forget_validators")

"""Records that could not be stored."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from recrawl.store.apis.passes import Reach
from recrawl.store.counts import ACCOUNT, Count
from recrawl.store.session import Session
from recrawl.store.writing.rows import RowWriter


class Quarantined(NamedTuple):
    identity: str
    record: str
    source_url: str
    item: str | None
    last_seen_at: datetime
    version: Decimal | None


def of_earlier_runs(session: Session) -> Iterator[list[Quarantined]]:
    """A few hundred at a time, for a replay."""
    last = ""
    while entries := session.select(Quarantined, "quarantine.after", identity=last):
        yield entries
        last = entries[-1].identity


def clear_pages(session: Session, read_at: Mapping[int, datetime]) -> None:
    """Drop what these pages, by id, held before they were read again."""
    if read_at:
        session.execute("quarantine.clear_pages", page_ids=list(read_at), read_at=list(read_at.values()))


class Parked(NamedTuple):
    """The valid records that wait because one field is empty."""

    field: str
    records: int = 0
    rows: int = 0  # of those, how many would replace an active row
    samples: Sequence[str] = ()
    moved: int = 0  # of those rows, how many await a delete because their page has a new URL
    read_now: int = 0  # of the records, how many this run has read
    values_lost: int = 0  # of the rows, how many have a value in the field
    unedited: int = 0  # of those, or of all rows if it has no column, how many have their record's version
    held: int = 0  # of those with a value, how many an earlier run has kept from losing it


def parked(session: Session) -> dict[str, Parked]:
    found = session.select(Parked, "quarantine.parked_counts", started_at=session.run.started_at)
    return {each.field: each for each in found}


def written_since_parked(session: Session, field: str) -> int:
    return int(session.value("quarantine.written_since_parked", field=field))


def drop_withdrawn(session: Session, items: list[str], reach: Reach) -> None:
    session.execute("quarantine.drop_withdrawn", items=items, **reach._asdict())


def let_go(session: Session, field: str) -> Parked:
    """The records that were shown before the approval no longer wait for this field. Returns the others."""
    session.execute("quarantine.let_go", field=field, approves_run=session.run.approves_run)
    return parked(session).get(field, Parked(field))


def new_place(session: Session, field: str, *, is_prose: bool) -> str | None:
    """Where the parked records hold the values that this field no longer finds."""
    place: str | None = session.value("quarantine.new_place", field=field, is_prose=is_prose)
    return place


def release_parked(session: Session, but: list[str]) -> None:
    """Write the parked records, but for those that lack one of these fields."""
    counts = RowWriter(session).unpark(but)
    for name in (*ACCOUNT, Count.AGAIN):
        del counts[name]  # They were accounted for when they were read.
    counts[Count.QUARANTINED] = session.value("quarantine.count_parked")
    released = max(session.counts()[Count.PARKED] - counts[Count.QUARANTINED], 0)
    session.count({**counts, Count.RECORDS_STORED: released, Count.RECORDS_QUARANTINED: -released})


def drop_parked_rows(session: Session) -> None:
    session.execute("quarantine.drop_parked_rows")

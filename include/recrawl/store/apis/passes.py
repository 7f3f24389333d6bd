"""What an API's complete pass shows about the rows that it did not see. The caller holds the fence."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from recrawl.records.batch import Key
from recrawl.store.findings import Fact
from recrawl.store.session import Session


class Sampled(NamedTuple):
    records: int
    samples: list[str]
    reason: str = ""


class Reach(NamedTuple):
    """The rows that a pass can miss: those from `start` on, and older ones that came from these files."""

    start: int | None
    files: list[str]  # URLs without their query


def would_flag(session: Session, began: datetime, reach: Reach) -> bool:
    misses = session.source.deletes.misses
    return bool(session.value("passes.would_flag", began=began, misses=misses, **reach._asdict()))


def met_most_before(session: Session, version: int) -> bool:
    return bool(session.value("passes.met_most_before", version=version, began=session.run.started_at))


class Older(NamedTuple):
    records: int
    oldest: Decimal


def unread_before(session: Session, start: int) -> Older:
    return session.select_one(Older, "passes.unread_before", start=start, began=session.run.started_at)


def holds_absent_rows(session: Session) -> bool:
    return bool(session.value("passes.holds_absent_rows"))


def awaits_tail(session: Session) -> bool:
    return bool(session.value("passes.awaits_tail"))


def last_known(session: Session, fact: Fact) -> dict[str, str]:
    """Its details by subject."""
    return dict(session.rows("passes.last_known", fact=fact.value))


def unmarked(session: Session, since: datetime, began: datetime) -> Sampled:
    return session.select_one(Sampled, "passes.unmarked", since=since, began=began)


def record_reads(session: Session, began: datetime, reach: Reach, *, single_file: bool) -> None:
    """Keep the files' validators, and forget the records that are no longer listed."""
    session.grew(
        session.execute("passes.record_reads", began=began, single_file=single_file), "crawl_cursors"
    )
    if not session.source.deletes.append_only:  # There the quarantine may hold the only copy.
        session.execute("passes.clear_quarantine", began=began, **reach._asdict())
    session.execute("passes.clear_notes_on_records", began=began)


def find_unseen(session: Session, began: datetime, reach: Reach, *, may_be_any: bool) -> int:
    """Set aside the active rows that the pass did not see, until the transaction ends."""
    session.execute("passes.create_unseen")
    return session.execute("passes.survey", began=began, **reach._asdict()) if may_be_any else 0


def count_met(session: Session, began: datetime, unchanged: list[str]) -> int:
    return int(session.value("passes.count_met", began=began, unchanged=unchanged))


class Outdated(NamedTuple):
    records: int
    samples: list[str]
    active: int  # the others have flagged rows


def take_outdated(session: Session, at_most: int, *, is_log: bool) -> Outdated:
    """Take those out of the unseen rows that were listed in an older version."""
    session.grew(at_most, "crawl_outdated")
    return session.select_one(
        Outdated, "passes.take_outdated", is_log=is_log, began=session.state().pass_began
    )


def reopen_for_withdrawn(session: Session, began: datetime) -> bool:
    """Returns whether the pass must read its files again, to find which is now the latest for some row."""
    return bool(
        session.execute("passes.forget_withdrawn", began=began) and session.execute("passes.read_again")
    )


def outdated_so_far(session: Session, began: datetime) -> Sampled:
    return session.select_one(Sampled, "passes.outdated_so_far", began=began)


def behind(session: Session, limits: Mapping[str, int], *, new_only: bool) -> Sampled:
    """The rows that this run wrote with a version below the limit of their value of `each`."""
    return session.select_one(
        Sampled,
        "passes.behind",
        items=list(limits),
        limits=list(limits.values()),
        new_only=new_only,
        began=session.run.started_at,
    )


def live_and_deleted(session: Session, began: datetime, *, has_each: bool) -> Sampled:
    return session.select_one(Sampled, "passes.live_and_deleted", began=began, has_each=has_each)


def items_at_stake(session: Session, *, any_row: bool) -> set[str]:
    began = session.state().pass_began
    return {item for (item,) in session.rows("passes.items_at_stake", began=began, any_row=any_row)}


def older_rows(
    session: Session,
    records: Sequence[tuple[Key, int | None]],
    expanded: Sequence[tuple[str, int | None]],
    *,
    most: int,
) -> list[tuple[Key, int | None]]:
    """Rows that are older than these, by key or by their raw record, each with the newer version."""
    asked = {
        "records": json.dumps([{"key": key, "version": version} for key, version in records]),
        "expanded": json.dumps([{"identity": each, "version": version} for each, version in expanded]),
    }
    return [(tuple(key), int(at)) for key, at in session.rows("passes.older_rows", most=most, **asked)]


def spare(session: Session, keys: Sequence[Key]) -> None:
    """These are listed, if only without a range, so the pass does not miss their rows."""
    records = json.dumps([{"key": key} for key in keys])
    if session.execute("passes.spare", records=records, began=session.state().pass_began):
        session.remember(Fact.SPARED)


def unmet_among(session: Session, keys: Sequence[Key]) -> list[Key]:
    """Those with an active row or a quarantined record, which the open pass has not met."""
    records, began = json.dumps([{"key": key} for key in keys]), session.state().pass_began
    return [tuple(key) for (key,) in session.rows("passes.unmet_among", records=records, began=began)]


def keyless(session: Session) -> Sampled:
    return session.select_one(Sampled, "passes.keyless")


def miss_unseen(session: Session, began: datetime) -> None:
    misses = session.source.deletes.misses
    session.execute("passes.add_misses", began=began, kind="full", misses=misses, may_flag=True)


def has_misses(session: Session) -> bool:
    return bool(session.value("passes.has_misses"))


def has_first_misses(session: Session, began: datetime) -> bool:
    return bool(session.value("passes.has_first_misses", began=began))


def vouch_for_unchanged_files(session: Session) -> int:
    """Returns how many rows they hold."""
    return int(session.value("passes.vouch"))


def table_is_empty(session: Session) -> bool:
    return bool(session.value("tables.is_empty"))

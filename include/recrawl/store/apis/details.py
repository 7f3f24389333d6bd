"""Which details are known, and which stay due."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from recrawl.records.batch import Key
from recrawl.store.apis.passes import Sampled
from recrawl.store.session import Session

# So many runs in a row ask again for a detail that lags, and so many for one that is missing.
TRIES = 8
TRIES_IF_MISSING = 4


class DueDetail(NamedTuple):
    key: Sequence[str]
    item: str | None
    url: str
    record: str  # of the listing, frozen
    missing: bool


def listed_hashes(
    session: Session, keys: Sequence[Key | None], seen_since: datetime | None, item: str | None
) -> dict[int, str | None]:
    """By place in `keys`, for those that have a row: None if it is flagged, else the listed record's digest.

    That is empty where it no longer counts. With `item`, it counts only for rows of that value of `each`.
    """
    asked = [{"place": place, "key": key} for place, key in enumerate(keys) if key]
    if not asked:
        return {}
    return dict(
        session.rows("apis.listed_hashes", records=json.dumps(asked), seen_since=seen_since, item=item)
    )


def keep_due(session: Session, asked: Mapping[Key, DueDetail | None]) -> None:
    """For the records whose detail was asked for: None where that has settled it."""
    if settled := [{"key": key} for key, due in asked.items() if due is None]:
        session.execute("apis.remove_due", records=json.dumps(settled))
    if still_due := [due._asdict() for due in asked.values() if due]:
        session.execute("apis.add_due", records=json.dumps(still_due))


def due_now(session: Session) -> list[DueDetail]:
    """Counts a run of waiting. The caller holds the fence."""
    session.execute("apis.age_due", tries_if_missing=TRIES_IF_MISSING)
    return session.select(DueDetail, "apis.due", tries=TRIES)


def lagging(session: Session, *, overdue: bool) -> Sampled:
    return session.select_one(Sampled, "apis.lagging", tries=TRIES, overdue=overdue)

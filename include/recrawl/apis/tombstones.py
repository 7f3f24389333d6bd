"""Whether `deleted_if` still knows the deleted records."""

import json
from datetime import datetime
from typing import NamedTuple

from recrawl.records.markers import CONDITION, markers
from recrawl.store.apis import passes, slices
from recrawl.store.counts import Count
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.session import Session
from recrawl.store.tables.reshaping import paths_met
from recrawl.store.writing.fill import watched_fields
from recrawl.wording import count, shorten

MANY_RETURNS = 5


class _SoundPass(NamedTuple):
    condition: str
    began: str
    paths: int  # how many had been met by its end
    tombstones: int = 0  # Some APIs list them only among their changes, so no pass reads any.


def audit(session: Session, condition: str, began: datetime) -> None:
    """A few records may return. With no tombstone left, many do after a rename, or any beside a new key."""
    _tell_if_all_are_marked(session)
    source, met = session.source, paths_met(session)
    tested = markers(source)
    is_watched = bool(tested) and tested.keys() <= watched_fields(source, session.state().fill)
    sound = _SoundPass(condition, began.isoformat(), len(met), session.counts()[Count.RECORDS_TOMBSTONES])
    known = passes.last_known(session, Fact.MARKED).get("")
    last = _SoundPass(*json.loads(known)) if known else sound
    # A key that it tests is no new name for that key.
    new = [] if is_watched else [path for path in met[last.paths :] if path not in tested.values()]
    # An edit may mean to bring them back, but not if it tests what no record has had.
    is_edited = last.condition != condition and not (tested and set(tested.values()).isdisjoint(met))
    if (new or last.tombstones >= MANY_RETURNS) and not (is_edited or session.run.approve_deletes):
        returned = passes.unmarked(session, datetime.fromisoformat(last.began), began)
        if returned.records >= (1 if new else MANY_RETURNS):
            sound, keys = last, f", and records have new keys: {shorten(', '.join(new), 300)}" if new else ""
            session.tell(
                FindingKind.DRIFT_FOUND,
                "`deleted_if` holds for no record any more, "
                f"{count(returned.records, 'record that it marked is', 'records that it marked are')} now "
                f"active{keys}. If its key or value was renamed, "
                f"fix `deleted_if` in {source.path.name}; if the return is real, run "
                f"`recrawl run {source.name} --mode full --approve-deletes`.",
                subject=CONDITION,
                samples=returned.samples,
            )
    session.remember(Fact.MARKED, detail=json.dumps(sound))


def _tell_if_all_are_marked(session: Session) -> None:
    """With rows, the delete guard would stand in the way."""
    counts = session.counts()
    if counts[Count.RECORDS_READ] == counts[Count.RECORDS_TOMBSTONES] > 1 and passes.table_is_empty(session):
        slices.forget_validators(session)  # A 304 would end the alert.
        session.tell(
            FindingKind.DRIFT_FOUND,
            f"`deleted_if` holds for all {counts[Count.RECORDS_READ]:,} records, so the table has no row. If "
            "live records have that key or element too, compare its value, as in `deleted == 'yes'`.",
            subject=CONDITION,
        )

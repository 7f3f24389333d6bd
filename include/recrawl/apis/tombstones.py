"""Whether `deleted_if` still knows the deleted records, where too few records have its key to watch that."""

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


class _SoundPass(NamedTuple):
    condition: str
    began: str
    paths: int  # how many had been met by its end


def audit(session: Session, condition: str, began: datetime) -> None:
    """A record may return, and a key may be new. Both at once, with no tombstone left, look like a rename."""
    _tell_if_all_are_marked(session)
    source, met = session.source, paths_met(session)
    if (tested := markers(source)) and tested.keys() <= watched_fields(source, session.state().fill):
        return
    sound = _SoundPass(condition, began.isoformat(), len(met))
    known = passes.last_known(session, Fact.MARKED).get("")
    last = _SoundPass(*json.loads(known)) if known else sound
    # A key that it tests is no new name for that key.
    new = [path for path in met[last.paths :] if path not in tested.values()]
    if last.condition == condition and new and not session.run.approve_deletes:
        returned = passes.unmarked(session, datetime.fromisoformat(last.began), began)
        if returned.records:
            sound = last
            session.tell(
                FindingKind.DRIFT_FOUND,
                "`deleted_if` holds for no record any more, "
                f"{count(returned.records, 'record that it marked is', 'records that it marked are')} now "
                f"active, and records have new keys: {shorten(', '.join(new), 300)}. If its key was renamed, "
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

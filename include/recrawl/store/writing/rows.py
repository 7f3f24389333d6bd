"""Writing records: COPY into a stage, then one set-based merge."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from datetime import UTC, datetime
from typing import Any, NamedTuple

from recrawl.records.batch import Key, Order
from recrawl.records.clashes import Collision, Sighting, identities, older_may_clash
from recrawl.records.columns import CHILDREN_DIGEST
from recrawl.store.counts import Count, Counts
from recrawl.store.queries import Subquery, query
from recrawl.store.session import Session
from recrawl.store.tables import history, reshaping, schema
from recrawl.store.tables.children import child_tables, quarantine_flawed
from recrawl.store.tables.narrowed import NarrowedColumns
from recrawl.store.writing import clashes
from recrawl.store.writing.staging import Delivery, Origin

# Below this, the merge alone is as quick.
LEAST_FOR_SHORTCUT = 500
_ALWAYS, _NEVER = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)

# What each of the merge's rulings on a record adds to: the record's fate, and then what became of the row.
_COUNTED = {
    "inserted": (Count.RECORDS_STORED, Count.INSERTED),
    "updated": (Count.RECORDS_STORED, Count.UPDATED),
    "rewritten": (Count.RECORDS_STORED, Count.UPDATED, Count.AGAIN),
    "edited_silently": (Count.RECORDS_STORED, Count.UPDATED, Count.EDITED_SILENTLY),
    "restored": (Count.RECORDS_STORED, Count.RESTORED),
    "unchanged": (Count.RECORDS_UNCHANGED, Count.UNCHANGED),
    "outdated": (Count.RECORDS_OUTDATED, Count.UNCHANGED, Count.STALE),
    "late": (Count.RECORDS_OUTDATED, Count.UNCHANGED, Count.STALE),
    "parked": (Count.RECORDS_QUARANTINED, Count.PARKED),
    "parked again": (Count.RECORDS_QUARANTINED, Count.PARKED, Count.AGAIN),
    "repeated": (Count.RECORDS_REPEATED, Count.REPEATED),
    "clashed": (Count.RECORDS_CLASHED, Count.CLASHED),
    "clashed and changed the row": (Count.RECORDS_CLASHED, Count.CLASHED, Count.UPDATED),
}


class Reshaped(Exception):
    """The table has other columns by now than a batch was made for. Nothing of it was stored."""


class Contest(NamedTuple):
    """A record that collided with another, and the ruling on it unless that was a clash."""

    collision: Collision
    ruling: str


def _hashes_since(session: Session) -> datetime:
    """The hash of a row that was last seen before then does not stand for its values, so those are compared.

    A backfill so repairs rows that were edited by hand, and an edit those whose column was converted.
    """
    if all(field.volatile for field in session.source.fields.values()):
        return _ALWAYS
    return _NEVER if session.run.mode == "backfill" else session.value("rows.last_edit") or _ALWAYS


def ask_of_batch(session: Session, name: str, deliveries: Sequence[Delivery], **params: Any) -> list[Any]:
    """Between staging and merging, run a query that reads the batch's keys from `{listed}`."""
    unstaged = [
        {"key": key, "item": delivery.origin.item}
        for delivery in deliveries
        for key in (
            *delivery.unchanged,
            *(each.key for each in delivery.rejected if each.key),
            *(each.key for each in delivery.tombstones),
        )
    ]
    parts = {**session.table.parts, "listed": Subquery(query("rows.listed", session.table.parts))}
    return session.db.rows(name, parts, source=session.source.name, unstaged=json.dumps(unstaged), **params)


def _spares_undated(session: Session) -> bool:
    """Until the pass after a reset or an edit, the old records of a backfill would pass for the newest."""
    run, cursor = session.run, session.source.cursor
    is_part = run.mode == "backfill" and (run.since, run.until) != (None, None)
    return bool(is_part and cursor and cursor.keeps_old_versions and not session.state().last_full_at)


class RowWriter:
    def __init__(self, session: Session) -> None:
        self._session = copy(session)  # Its shape stays, whatever the lane learns meanwhile.
        self._learns = session.source.learns
        self._children = child_tables(session)
        self._narrowed = NarrowedColumns(session, "crawl_stage")
        self._met: set[tuple[str, str]] = set()
        self._staged = 0
        self._may_repeat = True
        has_volatile = any(field.volatile for field in session.source.fields.values())
        self._may_touch = session.run.mode == "full" and not has_volatile
        # A batch is likely to be as the one before it.
        self._all_new = self._mostly_unchanged = True
        self._orders: set[Order] = set()  # of all batches, since one may hold nothing but a tie
        run, source, parts = session.run, session.source, session.table.parts
        cursor = source.cursor
        in_pass = source.api is not None and run.mode == "full"
        self._began = (in_pass and session.state().pass_started_at) or run.started_at
        self._hashes_since = _hashes_since(session)
        self._parts = {
            **parts,
            "collision": Subquery(query("clashes.collision", parts)),
            "may_be_quarantined": Subquery(query("rows.may_be_quarantined", parts)),
        }
        self._params = {
            "source": source.name,
            "run_id": run.id,
            "started_at": run.started_at,
            "began": self._began,
            "in_pass": in_pass,
            "older_may_clash": in_pass and older_may_clash(source),
            "spares_undated": _spares_undated(session),
            # Where records have none, a row's version only says that no scheduled run has met it.
            "keeps_versions": not cursor or cursor.gives_versions or run.mode in ("backfill", "replay"),
            "names_files": bool(cursor and cursor.names_files),
            "by_url": source.site is not None,
            "compared": [
                CHILDREN_DIGEST,
                *(name for name, field in source.fields.items() if not field.volatile),
            ],
            "volatile": [name for name, field in source.fields.items() if field.volatile],
            "hashes_since": self._hashes_since,
        }
        if not self._learns:
            session.db.script("rows.create_stage", parts)

    def fit_stage(self) -> None:
        """Lanes share a connection, and with it the stage, but not always their idea of the columns."""
        db, table = self._session.db, self._session.table
        if self._learns and not schema.has_columns(db, "pg_temp.crawl_stage", table.types):
            db.script("rows.create_stage", table.parts)
        for child in self._children:
            child.fit_stage()

    def unpark(self, vanished: list[str]) -> Counts:
        """Write the parked records, but for those that lack one of these fields."""
        self.fit_stage()
        for child in self._children:
            child.unpark(vanished)
        return self.merge() if self._session.execute("quarantine.unpark", vanished=vanished) else Counts()

    @contextmanager
    def batch(
        self,
        deliveries: Sequence[Delivery],
        also_stage: Callable[[], object] = lambda: None,
        replacing: Sequence[str] = (),
        before_merge: Callable[[], object] = lambda: None,
    ) -> Iterator[Counts]:
        """The one transaction that stores records: it stages them, passes the fence and merges them.

        The caller then stores its progress, and adds to the counts, which become the run's at the end.
        `replacing` are the identities of the quarantined records that the deliveries were made from.
        """
        session = self._session
        with session.batch(lambda: self._stage(deliveries, also_stage)):
            if self._learns and session.value("shapes.version") != session.source.layout.shape.version:
                raise Reshaped
            self._tell_of_new_fields(deliveries)
            if replacing:
                session.execute("quarantine.remove", identities=list(replacing))
            before_merge()
            counts = self._write(deliveries)
            yield counts
            session.count(counts)

    def _tell_of_new_fields(self, deliveries: Sequence[Delivery]) -> None:
        if new := {each for delivery in deliveries for each in delivery.paths} - self._met:
            for table in self._session.source.tables:
                paths = sorted(path for branch, path in new if branch == table.branch)
                reshaping.tell_of_new_fields(self._session, table, paths)
            self._met |= new

    def _stage(self, deliveries: Sequence[Delivery], also_stage: Callable[[], object]) -> None:
        self.fit_stage()
        keys = [delivery.keys for delivery in deliveries]
        self._staged = sum(map(len, keys))
        self._may_repeat = (
            not self._session.table.key_has_one_spelling or len(set().union(*keys)) < self._staged
        )
        if blocks := [delivery.rows for delivery in deliveries if delivery.rows]:
            self._session.db.copy_text("rows.copy", blocks)
        for child in self._children:
            child.stage(deliveries)
        also_stage()

    def _write(self, deliveries: Sequence[Delivery]) -> Counts:
        session = self._session
        # First, so that a different record with a spared one's key collides with it.
        self._mark_seen([(delivery.origin, key) for delivery in deliveries for key in delivery.unchanged])
        counts = self.merge(deliveries)
        rejected, tombstones, seen = [], [], []
        for delivery in deliveries:
            counts.update(delivery.counts)
            listed = len(delivery.rejected) + len(delivery.tombstones)
            counts[Count.RECORDS_READ] += (listed if delivery.read is None else delivery.read) + len(
                delivery.unchanged
            )
            counts[Count.RECORDS_DROPPED] += delivery.dropped
            counts.update(dict.fromkeys(_COUNTED["unchanged"], len(delivery.unchanged)))
            counts.update(dict.fromkeys(_COUNTED["repeated"], delivery.repeats))
            url, fetched_at, item, page_id = delivery.origin
            where = {"url": url, "seen_at": fetched_at.isoformat(), "item": item, "page_id": page_id}
            rejected += [where | record._asdict() for record in delivery.rejected]
            tombstones += [where | tombstone._asdict() for tombstone in delivery.tombstones]
            seen += [(delivery.origin, record.key) for record in delivery.rejected if record.key]
        if rejected:
            counts[Count.RECORDS_QUARANTINED] += len(rejected)
            added = session.row("quarantine.add", records=json.dumps(rejected))
            counts[Count.QUARANTINED], counts[Count.NEWS] = added
        self._mark_seen(seen)
        if tombstones:
            counts[Count.GONE] = counts[Count.RECORDS_TOMBSTONES] = len(tombstones)
            session.execute(
                "deletes.add_tombstones",
                records=json.dumps(tombstones),
                in_pass=self._params["in_pass"],
                spares_undated=self._params["spares_undated"],
                by_item=bool(session.source.api and session.source.api.sync),
            )
        if expansions := [
            {"seen_at": delivery.origin.fetched_at.isoformat(), **each._asdict()}
            for delivery in deliveries
            for each in delivery.expansions
        ]:
            session.execute(
                "deletes.add_left_out", records=json.dumps(expansions), started_at=session.run.started_at
            )
        quarantine_flawed(session, deliveries)
        return counts

    def _mark_seen(self, seen: Sequence[tuple[Origin, Key]]) -> None:
        if records := [
            {"key": key, "seen_at": at.fetched_at.isoformat(), "item": at.item} for at, key in seen
        ]:
            self._session.execute("rows.mark_seen", records=json.dumps(records))

    def merge(self, deliveries: Sequence[Delivery] | None = None) -> Counts:
        """Write the stage to the table. Without `deliveries`, it holds the rows that were parked."""
        session, counts = self._session, Counts()
        if deliveries is not None and not any(delivery.rows for delivery in deliveries):
            return counts
        self._narrowed.refuse_rounding()
        rulings, contests = self._merge_stage(unparked=deliveries is None)
        contests += [contest for delivery in deliveries or () for contest in self._rivals(delivery)]
        self._orders |= {delivery.order for delivery in deliveries or () if delivery.rows}
        weighed = clashes.weigh(
            session, [contest.collision for contest in contests], self._began, self._orders
        )
        for (_, ruling), clash in zip(contests, weighed, strict=True):
            changed_the_row = ruling in ("updated", "edited_silently")
            if clash == "new":
                rulings["clashed and changed the row" if changed_the_row else "clashed"] += 1
            else:
                rulings["repeated" if clash == "again" and not changed_the_row else ruling] += 1
        for ruling, records in rulings.items():
            counts.update(dict.fromkeys(_COUNTED[ruling], records))
        self._all_new = counts[Count.INSERTED] >= self._staged
        self._mostly_unchanged = 2 * counts[Count.UNCHANGED] > self._staged
        if gained := counts[Count.INSERTED] + counts[Count.RESTORED]:
            session.execute("sources.add_active", rows=gained)
        history.catch_up(session, "staged")
        has_parked = counts[Count.PARKED] > 0
        for child in self._children:
            child.merge(
                deliveries or (), self._hashes_since, may_repeat=self._may_repeat, has_parked=has_parked
            )
        return counts

    def _merge_stage(self, *, unparked: bool) -> tuple[Counter[str], list[Contest]]:
        """Each staged record is in one of the two: counted by its ruling, or still contested."""
        session, rulings, contests = self._session, Counter[str](), []
        staged, rest = "rows.newest_staged" if self._may_repeat else "rows.all_staged", None
        if not unparked and self._staged >= LEAST_FOR_SHORTCUT and not self._may_repeat:
            if self._all_new and (
                added := session.db.execute("rows.insert_all", self._parts, **self._params)
            ):
                return Counter(inserted=added), []
            if self._may_touch and self._mostly_unchanged:
                staged, rest = "rows.rest_staged", self._touch_identical()
        parts = {**self._parts, "staged": Subquery(query(staged, self._parts))}
        merged = 0
        judged = session.db.rows("rows.merge", parts, rest=rest, unparked=unparked, **self._params)
        for ruling, records, collisions in judged:
            merged += records
            found = [] if ruling in ("unchanged", "parked", "parked again") else collisions
            if ruling == "parked" and collisions and session.source.api:
                self._note_parked_rivals(collisions)
            wins = ruling not in ("outdated", "late")
            contests += [
                Contest(clashes.collision_of(session, each, staged_wins=wins), ruling) for each in found
            ]
            rulings[ruling] = records - len(found)
        if rest is not None:
            rulings["unchanged"] += self._staged - merged
        if self._may_repeat:
            rulings["repeated"] -= merged  # The newest of each key agrees with itself.
            for each, records in session.db.rows("clashes.in_stage", parts, **self._params):
                if each:
                    contests.append(
                        Contest(clashes.collision_of(session, each, staged_wins=False), "repeated")
                    )
                rulings["repeated"] += records - bool(each)
        return rulings, contests

    def _note_parked_rivals(self, found: list[Any]) -> None:
        """Their wait may last, or be ended by the rival, and then no other merge compares the two."""
        collisions = (clashes.collision_of(self._session, each, staged_wins=False) for each in found)
        if strangers := [each for each in collisions if identities(each.differs)]:
            clashes.weigh(self._session, strangers, self._began)

    def _rivals(self, delivery: Delivery) -> Iterator[Contest]:
        url, at, item, _ = delivery.origin
        place = url if self._session.source.site else item or ""
        for key, differs, versions, hashes in delivery.rivals:
            lost, kept = (Sighting(place, url, at, *each) for each in zip(versions, hashes, strict=True))
            yield Contest(Collision(key, differs, lost, kept), "repeated")

    def _touch_identical(self) -> str:
        """Returns the places of the other staged rows, as an array's text."""
        self._session.execute("rows.join_by_index", only=True)
        rest: str = self._session.db.value("rows.touch_identical", self._parts, **self._params)
        self._session.execute("rows.join_by_index", only=False)
        return rest

"""From a reader's chunks to the table: converting records, and storing them with their progress."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from recrawl.apis.detail_loader import Details
from recrawl.apis.left_behind import LeftBehind, Successors, successors_in
from recrawl.apis.read.listing import is_single_file
from recrawl.apis.read.reader import Chunk
from recrawl.apis.recount.policy import can_recount
from recrawl.fetch.client import Client
from recrawl.records.batch import Batch, Key
from recrawl.records.convert import Converter
from recrawl.records.markers import FILTER, count_discarded, tested_keys
from recrawl.records.raw import as_json
from recrawl.records.shapes.learning import Proposal
from recrawl.source import Source
from recrawl.store.apis import details, files, parents, recount, slices
from recrawl.store.apis.details import DueDetail
from recrawl.store.apis.recount import ListedTombstone
from recrawl.store.apis.slices import Advance, Slice
from recrawl.store.counts import Count, Counts, Missing, named
from recrawl.store.session import Session
from recrawl.store.tables import reshaping
from recrawl.store.writing import clashes
from recrawl.store.writing.fill import watched_fields
from recrawl.store.writing.losses import LossFinder
from recrawl.store.writing.rows import Reshaped, RowWriter
from recrawl.store.writing.staging import Delivery, Origin, deliver

Listed = tuple[Key | None, int | None]  # a record's key and version


@dataclass(slots=True)
class Step:
    """Records, with the progress that they amount to. Both are stored in one transaction."""

    deliveries: list[Delivery] = field(default_factory=list)
    tombstones: list[ListedTombstone] = field(default_factory=list)
    details: dict[Key, DueDetail | None] = field(default_factory=dict)
    advance: Advance | None = None
    successors: Successors | None = None
    versioned: bool = False
    ended: Slice | None = None
    shares_keys: bool = False  # as in the `Ending` of that slice
    validator: str | None = None  # as in the deliveries' `Chunk`
    left_out: dict[str, int] = field(default_factory=dict)  # as `count_discarded` gives them

    @property
    def size(self) -> int:
        return sum(
            len(d.rows)
            + sum(map(len, d.children.values()))
            + sum(len(record.record) for record in d.rejected)
            + 50 * len(d.tombstones)
            for d in self.deliveries
        )


class Intake:
    """`write` may run in another thread than the other methods."""

    def __init__(self, session: Session, reader: Session, client: Client) -> None:
        session.refresh_shape()
        source = session.source
        reader.reshape(source)
        assert source.api
        self._session, self._reader, self._client = session, reader, client
        self._converter = Converter(source, self._grow)
        # Writing has its own view of the columns, as it runs beside the converting.
        self._writing = copy(session)
        self._rows = RowWriter(session)
        self._watched = watched_fields(source, session.state().fill)
        self._tested = tested_keys(source)
        self._losses = LossFinder(reader, self._converter)
        self._dated = source.api.cursor is not None and source.api.cursor.type == "time"
        self._is_conditional = is_single_file(source)
        self._has_parent = source.api.parent is not None
        self._keeps_tombstones = can_recount(source)
        self.details = Details(reader, client, self._converter, self._deliver) if source.api.detail else None
        self.is_second_look = False  # at records that the run has counted already
        self.counts = Counts()
        cursor = source.api.cursor
        self._keeps_old_versions = bool(cursor and cursor.keeps_old_versions)
        self.buried: list[Key] = []  # some of those of the batches
        self.left_behind = LeftBehind()

    def _grow(self, propose: Proposal) -> Source:
        source = reshaping.grow(self._session, propose)
        self._session.reshape(source)
        self._reader.reshape(source)
        return source

    def take(self, chunk: Chunk, item: str | None, put: Callable[[Step], None]) -> tuple[Step, list[int]]:
        """The chunk's last step, which the caller must put, and its records' versions."""
        origin = Origin(chunk.url, self._session.db.time_of(chunk.requested_at), item)
        told_apart: Iterable[Hashable]
        keyed: Iterable[Listed]
        if self.details:
            listed = self.details.identify(chunk, origin)
            for place, delivery, due in self.details.deliveries(chunk, listed, origin):
                step = Step([delivery], validator=chunk.validator)
                if place is not None and (key := listed[place].key):
                    step.details[key] = due
                    if delivery.tombstones:
                        step.tombstones.append(
                            ListedTombstone(key, listed[place].version, item, origin.fetched_at)
                        )
                put(step)
            step, versions = Step(), [record.version for record in listed]
            told_apart = (record.digest for record in listed)
            keyed = ((record.key, record.version) for record in listed)
        else:
            batch = self._converter.from_records(chunk.records, chunk.url, item, chunk.version)
            step = Step([delivery := self._deliver(batch, origin, None)], validator=chunk.validator)
            step.tombstones = [
                ListedTombstone(*each, item, origin.fetched_at) for each in delivery.tombstones
            ]
            versions = batch.versions + [each.version for each in batch.rejected]
            versions += [each.version for each in batch.tombstones]
            told_apart = tell_apart(self._session.source, chunk.records, batch)
            keyed = _keys_and_versions(batch)
            self.buried += batch.buried[: 5 - len(self.buried)]
            if self._keeps_old_versions:
                step.successors = successors_in(self._converter, chunk, batch, item)
        step.left_out = count_discarded(self._tested, FILTER, chunk.left_out)
        if chunk.on_keys:
            chunk.on_keys(keyed := list(keyed))
        if chunk.versions:
            chunk.versions.add(keyed)
        if chunk.coverage:
            chunk.coverage.add(told_apart)
        known = [version for version in versions if version is not None]
        step.versioned = bool(known)
        return step, known

    def store(self, chunk: Chunk, item: str | None) -> None:
        """Take and write at once."""
        steps: list[Step] = []
        try:
            steps.append(self.take(chunk, item, steps.append)[0])
        finally:
            self.write(steps)

    def listed(self, chunk: Chunk, item: str | None) -> list[Listed]:
        """What the chunk holds. Nothing is fetched or stored."""
        if self.details:
            return [self._converter.identify(raw, chunk.url, item)[:2] for raw in chunk.records]
        return list(_keys_and_versions(self._converter.from_records(chunk.records, chunk.url, item)))

    def tombstones_in(self, chunk: Chunk, item: str | None) -> dict[Key, Any]:
        """Each as it came, by its key."""
        identified = ((self._converter.identify(raw, chunk.url, item), raw) for raw in chunk.records)
        return {each.key: raw for each, raw in identified if each.key and each.tombstone}

    def from_quarantine(self, record: str, origin: Origin, version: int | None) -> Delivery:
        return self._deliver(
            self._converter.from_quarantine(record, origin.url, origin.item, version), origin, None
        )

    def _deliver(self, batch: Batch, origin: Origin, listed_hash: str | None) -> Delivery:
        self._losses.note(batch, origin.url)
        return deliver(batch, origin, self._watched, dated=self._dated, listed_hash=listed_hash)

    def write(self, steps: list[Step], replacing: Sequence[str] = ()) -> None:
        while True:
            try:
                self._check_shapes(steps)
                return self._write(steps, replacing)
            except Reshaped:
                self._remake(steps)

    def _check_shapes(self, steps: list[Step]) -> None:
        if any(self._is_outdated(delivery) for step in steps for delivery in step.deliveries):
            raise Reshaped

    def _is_outdated(self, delivery: Delivery) -> bool:
        made_for = delivery.made_for or self._writing.source
        return made_for.layout.shape.version != self._writing.source.layout.shape.version

    def _remake(self, steps: list[Step]) -> None:
        """Convert again what was converted before the columns last changed."""
        session = self._writing
        session.refresh_shape()
        self._rows = RowWriter(session)
        converter = Converter(session.source, lambda propose: reshaping.grow(session, propose))
        for step in steps:
            for place, old in enumerate(step.deliveries):
                if old.recipe and self._is_outdated(old):
                    new = self._deliver(converter.from_records(*old.recipe), old.origin, old.listed_hash)
                    step.deliveries[place] = new if old.recipe.raws else replace(old, made_for=new.made_for)

    def _write(self, steps: list[Step], replacing: Sequence[str]) -> None:
        session = self._writing
        bodies = [(each, step.validator) for step in steps for each in step.deliveries]
        deliveries = [each for each, _ in bodies]

        def before_merge() -> None:
            if self._is_conditional:
                files.void_validators(session, bodies)
            if self._has_parent and deliveries:
                parents.note_sharing(session, deliveries)

        with self._rows.batch(deliveries, replacing=replacing, before_merge=before_merge) as counts:
            _add_outcomes(counts)
            counts.update(named(self._client.take_usage()))
            counts[Count.VERSIONED] = sum(step.versioned for step in steps)
            if self.is_second_look:
                for count in (Count.SAME_HASH, Count.UNCHANGED, Count.QUARANTINED, Count.GONE):
                    del counts[count]
            if self._keeps_tombstones:
                recount.add_tombstones(session, [each for step in steps for each in step.tombstones])
            details.keep_due(session, {key: due for step in steps for key, due in step.details.items()})
            for advance in _merged([step.advance for step in steps if step.advance]):
                slices.advance(session, advance)
            for step in steps:
                counts.update({Missing.of(name): number for name, number in step.left_out.items()})
                if step.successors:
                    self.left_behind.note(session, step.successors)
                if step.ended:
                    slices.end(session, step.ended)
                    if step.shares_keys:
                        clashes.confirm(session, step.ended.item)
        self.counts += counts


def tell_apart(source: Source, raws: list[Any], batch: Batch) -> Iterable[Hashable]:
    """Different records that share a key are the key's fault, not the pages', so they stay distinct."""
    if source.hook:
        return (repr(as_json(record)) for record in raws)
    valid = zip(batch.hashes, batch.versions, *batch.key_values, strict=True)
    return chain(valid, batch.rejected, batch.tombstones)


def _keys_and_versions(batch: Batch) -> Iterator[Listed]:
    yield from zip(batch.keys(), batch.versions, strict=True)
    yield from ((each.key, each.version) for each in batch.rejected)
    yield from batch.tombstones


def _add_outcomes(counts: Counts) -> None:
    news = counts.pop(Count.NEWS, 0)
    written = (Count.INSERTED, Count.UPDATED, Count.RESTORED, Count.PARKED)
    counts[Count.FETCHED] = sum(counts[count] for count in written) + news - counts.pop(Count.AGAIN, 0)
    counts[Count.SAME_HASH] = counts[Count.UNCHANGED] + counts[Count.QUARANTINED] - news


def _merged(advances: list[Advance]) -> list[Advance]:
    """One for each slice."""
    merged: dict[int, Advance] = {}
    for later in advances:
        earlier = merged.get(later.id, Advance(later.id, None, None, 0))
        newest = max((each.newest for each in (earlier, later) if each.newest is not None), default=None)
        merged[later.id] = later._replace(newest=newest, records=earlier.records + later.records)
    return list(merged.values())

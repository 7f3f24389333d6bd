"""Batches, written out as COPY text while the one before is being stored."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import repeat
from typing import NamedTuple, cast

from recrawl.records import json
from recrawl.records.batch import Batch, Expansion, Flaw, Key, Order, Recipe, Rejected, Rival, Tombstone
from recrawl.source import Source
from recrawl.source.versions import to_version
from recrawl.store.counts import Count, Counts, Missing

NULL = "\\N"
# More than any skew. A later date is a typo, and as a version it would block the record's correction.
_FUTURE = timedelta(days=1)


class Origin(NamedTuple):
    """Where and when records were read."""

    url: str
    fetched_at: datetime
    item: str | None = None
    page_id: int | None = None


@dataclass(slots=True)
class Delivery:
    """One batch, ready to store."""

    origin: Origin
    rows: bytes = b""
    keys: Sequence[object] = ()  # of the rows
    rejected: list[Rejected] = field(default_factory=list)
    tombstones: list[Tombstone] = field(default_factory=list)
    unchanged: list[Key] = field(default_factory=list)  # known to be so without their content
    counts: Counts = field(default_factory=Counter)
    # For the account: how many records its batch, if any, was made from, and those in none of the above.
    read: int | None = None
    dropped: int = 0
    repeats: int = 0
    rivals: list[Rival] = field(default_factory=list)
    order: Order = "other"
    paths: Sequence[tuple[str, str]] = ()  # each with its table's branch
    children: dict[str, bytes] = field(default_factory=dict)  # the rows of each branch
    flaws: list[Flaw] = field(default_factory=list)
    flawed: list[Rejected] = field(default_factory=list)  # the records that hold those
    expansions: list[Expansion] = field(default_factory=list)
    # Where columns are learned: those that `rows` has, and how to make it again for others.
    made_for: Source | None = None
    recipe: Recipe | None = None
    listed_hash: str | None = None


def deliver(
    batch: Batch,
    origin: Origin,
    watched: Collection[str],
    *,
    dated: bool = False,
    listed_hash: str | None = None,
) -> Delivery:
    """`watched` are the fields that nearly always have a value; `dated` says that versions are times."""
    latest = to_version(origin.fetched_at + _FUTURE) if dated else None

    def believed(version: int | None) -> int | None:
        return None if latest is not None and version is not None and version > latest else version

    counts = Counts({Missing.of(name): count for name, count in batch.missing.items()})
    counts[Count.RECORDS] = len(batch) + len(batch.rejected)
    delivery = Delivery(
        origin,
        rejected=[record._replace(version=believed(record.version)) for record in batch.rejected],
        tombstones=[Tombstone(key, believed(version)) for key, version in batch.tombstones],
        counts=counts,
        read=batch.valid + len(batch.rejected) + len(batch.dropped),
        dropped=len(batch.dropped),
        repeats=batch.repeats,
        rivals=batch.rivals,
        order=batch.order,
        paths=[(each.source.branch, path) for each in (batch, *batch.children) for path in each.paths],
        children={each.source.branch: _child_rows(each, batch) for each in batch.children if len(each)},
        flaws=batch.flaws,
        flawed=[record._replace(version=believed(record.version)) for record in _flawed(batch)],
        expansions=batch.expansions,
        keys=batch.key_values[0] if len(batch.key_values) == 1 else batch.keys(),
    )
    if batch.source.learns:
        delivery.made_for, delivery.recipe, delivery.listed_hash = batch.source, batch.recipe, listed_hash
    if len(batch):
        versions = [
            NULL if v is None or (latest is not None and v > latest) else str(v) for v in batch.versions
        ]
        columns = [*map(copy_column, batch.values), batch.hashes, versions, _blanks(batch, watched)]
        shared = (origin.url, origin.fetched_at.isoformat(), origin.item, origin.page_id, listed_hash)
        last = list(copy_column([None if v is None else str(v) for v in shared]))
        if batch.expanded_from:
            columns += [["\t".join(last[:-1])] * len(batch), copy_column(batch.expanded_from)]
            last = []
        ending = "\t".join(["", *last]) + "\n"
        delivery.rows = (ending.join(map("\t".join, zip(*columns, strict=True))) + ending).encode()
    return delivery


def _child_rows(child: Batch, root: Batch) -> bytes:
    columns = [
        *map(copy_column, child.values),
        child.hashes,
        list(map(root.hashes.__getitem__, child.owners)),
    ]
    return ("\n".join(map("\t".join, zip(*columns, strict=True))) + "\n").encode()


def _flawed(batch: Batch) -> list[Rejected]:
    reasons = {flaw.owner: flaw.reason for flaw in reversed(batch.flaws)}
    keys = batch.keys() if reasons else []
    return [
        Rejected(keys[row], batch.versions[row], batch.raw(row), reason) for row, reason in reasons.items()
    ]


def copy_column(values: Sequence[str | None]) -> Sequence[str]:
    """The values as COPY's text format writes them. One scan of the column shows if any needs escaping."""
    text = "".join(filter(None, values))
    if "\\" in text or "\t" in text or "\n" in text or "\r" in text:
        return [NULL if value is None else _escaped(value) for value in values]
    if not all(values):
        return [NULL if value is None else value for value in values]
    return cast("Sequence[str]", values)


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r")


def _blanks(batch: Batch, watched: Collection[str]) -> Sequence[str]:
    """For each row that lacks a watched field or loses a value, what the quarantine needs to hold it."""
    lacking = {row: list(losses) for row, losses in batch.losses.items()}
    for name in batch.blanks.keys() & watched:
        for row in batch.blanks[name]:
            lacking.setdefault(row, []).append(name)
    for flaw in batch.flaws:
        lacking.pop(flaw.owner, None)  # A key has one entry in the quarantine, and the flaw needs it.
    column: list[str] = list(repeat(NULL, len(batch)))
    for row, names in lacking.items():
        fields, losses = json.dumps(sorted(set(names))), json.dumps(batch.losses.get(row, {}))
        column[row] = _escaped(f'{{"fields":{fields},"losses":{losses},"record":{batch.raw(row)}}}')
    return column

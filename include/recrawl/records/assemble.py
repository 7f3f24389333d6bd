"""Fields that were read become a batch: keyed, sorted into rows, tombstones and rejects, and hashed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from typing import Any

from recrawl.records import hashing, row_size
from recrawl.records.batch import Batch, Key, Order, Rejected, Rival, Tombstone
from recrawl.records.columns import CHILDREN_DIGEST
from recrawl.records.fields import Readings
from recrawl.records.raw import freeze
from recrawl.source import Field, Source

MAX_KEY_BYTES = 2000  # An index entry ends at 2,704.
MAX_RECORD_CHARACTERS = 16 * 2**20
_UNBOUNDED_TYPES = ("text", "url", "json")


@dataclass
class Unjudged:
    """Records that have been read, and not yet judged."""

    raws: list[Any]
    readings: dict[str, Readings]
    versions: list[int | None]
    deleted: set[int]
    problems: dict[int, str]
    items_of: Callable[[int], str | None] | None = None  # the digest of a record's items in child tables

    def reject(self, problems: dict[int, str], name: str) -> None:
        for row, problem in problems.items():
            self.problems.setdefault(row, f"{name}: {problem}")


def assemble(source: Source, draft: Unjudged, url: str) -> Batch:
    keys = read_keys(source, draft, url)
    for name, readings in draft.readings.items():
        draft.reject({row: text for row, text in readings.problems.items() if row not in draft.deleted}, name)
    _reject_oversized(source, draft)

    def key_of(row: int) -> Key | None:
        key = tuple(column[row] for column in keys)
        return None if None in key else key

    rows: Sequence[int] = range(len(draft.raws))
    if draft.problems:
        rows = [row for row in rows if row not in draft.problems]
    valid, rows = rows, _newest_of_each_key(rows, keys, draft.versions)
    repeats, rivals = (0, []) if len(rows) == len(valid) else _passed_over(source, draft, keys, valid, rows)
    overtaken = _overtaken(draft, rows, key_of) if draft.problems and _lists_changes(source) else []
    for row in overtaken:
        del draft.problems[row]
    is_log = source.cursor and source.cursor.keeps_old_versions
    order = _order_of(draft.versions) if is_log else "other"
    tombstones, buried = [], []
    if draft.deleted:
        tombstones = [
            Tombstone(key_of(row) or (), draft.versions[row]) for row in rows if row in draft.deleted
        ]
        rows = [row for row in rows if row not in draft.deleted]
        # A server that lists the newest first may or may not turn its ties round too.
        if repeats and is_log and order == "other":
            buried = _tied_with_tombstones(draft, valid, key_of)
        elif repeats and not is_log:
            live = {key_of(row) for row in valid if row not in draft.deleted}
            buried = [each.key for each in tombstones if each.key in live]
    batch = _accepted(source, draft, keys, rows)
    batch.buried, batch.order = buried, order
    batch.tombstones, batch.rivals = tombstones, rivals
    batch.valid, batch.repeats = len(valid) + len(overtaken), repeats + len(overtaken)
    batch.places, batch.rejected_places = rows, sorted(draft.problems)
    batch.rejected = [
        Rejected(key_of(row), draft.versions[row], freeze(draft.raws[row]), reason)
        for row, reason in sorted(draft.problems.items())
    ]
    return batch


def _order_of(versions: list[int | None]) -> Order:
    dated = [version for version in versions if version is not None]
    if any(one > other for one, other in pairwise(dated)):
        return "other"
    return "rising" if dated[:1] != dated[-1:] else "level"


def _tied_with_tombstones(
    draft: Unjudged, valid: Sequence[int], key_of: Callable[[int], Key | None]
) -> list[Key]:
    """The keys whose newest version is both live and deleted, in a log that lists the newest first."""
    dated = {row: version for row in valid if (version := draft.versions[row]) is not None}
    if any(one < other for one, other in pairwise(dated.values())):
        return []
    firsts: dict[Key | None, int] = {}
    return [
        key_of(row) or ()
        for row in dated
        for first in [firsts.setdefault(key_of(row), row)]
        if dated[row] == dated[first] and (row in draft.deleted) != (first in draft.deleted)
    ]


def _lists_changes(source: Source) -> bool:
    return bool((source.api and source.api.sync) or (source.cursor and source.cursor.log))


def _overtaken(draft: Unjudged, kept: Sequence[int], key_of: Callable[[int], Key | None]) -> list[int]:
    """Invalid versions that a later one in the answer replaces. A replay could not tell their order."""
    latest = {key_of(row): row for row in kept}
    return [
        row
        for row in draft.problems
        if (later := latest.get(key_of(row), row)) > row and draft.versions[later] == draft.versions[row]
    ]


def read_keys(source: Source, draft: Unjudged, url: str) -> list[list[Any]]:
    """A column for each key column, with None, and a problem noted, where the key cannot be had."""
    count = len(draft.raws)
    keys: list[list[Any]] = []
    for name in source.key_fields:
        field, (values, _, problems) = source.fields[name], draft.readings[name]
        draft.reject({row: text for row, text in problems.items() if not values[row]}, name)
        if source.hashed_key:
            values = list(hashing.comparable_column(field.type, values, many=field.many))
        elif field.type in ("decimal", "json"):
            # PostgreSQL holds 1.5 and 1.50 to be one key.
            values[:] = hashing.comparable_column(field.type, values, many=False)
        keys.append(values)
    if source.hashed_key:
        return [[hashing.record_key(parts) if all(parts) else None for parts in zip(*keys, strict=True)]]
    if not keys:
        if count > 1:
            draft.reject(dict.fromkeys(range(count), "one page gave several records; set key"), "key")
        keys = [[url] * count]
    # A character takes at most four bytes.
    if 4 * sum(map(_longest, keys)) > MAX_KEY_BYTES:
        keys[0] = keys[0].copy()
        for row, key in enumerate(zip(*keys, strict=True)):
            if len("".join(filter(None, key)).encode()) > MAX_KEY_BYTES:
                draft.reject({row: f"is longer than {MAX_KEY_BYTES} bytes; set key: {{hash: [...]}}"}, "key")
                keys[0][row] = None
    return keys


def _reject_oversized(source: Source, draft: Unjudged) -> None:
    columns = [
        [value and "".join(filter(None, value)) for value in values] if field.many else values
        for name, field in source.fields.items()
        if field.many or field.type in _UNBOUNDED_TYPES
        for values in [draft.readings[name].values]
    ]
    if sum(map(_longest, columns)) > MAX_RECORD_CHARACTERS:
        problem = f"is longer than {MAX_RECORD_CHARACTERS:,} characters; leave out its largest field"
        for row, values in enumerate(zip(*columns, strict=True)):
            if sum(map(len, filter(None, values))) > MAX_RECORD_CHARACTERS and row not in draft.deleted:
                draft.reject({row: problem}, "record")
    if row_size.may_overflow(source.fields):
        for row, values in enumerate(
            zip(*(draft.readings[name].values for name in source.fields), strict=True)
        ):
            if row not in draft.deleted and row_size.overflows(source.fields, values):
                draft.reject({row: row_size.TOO_BIG}, "record")


def _longest(texts: Iterable[str | None]) -> int:
    return max(map(len, filter(None, texts)), default=0)


def _newest_of_each_key(
    rows: Sequence[int], keys: list[list[Any]], versions: list[int | None]
) -> Sequence[int]:
    identities: list[Any] = keys[0] if len(keys) == 1 else list(zip(*keys, strict=True))
    if len(set(identities)) == len(identities):
        return rows
    newest: dict[Any, int] = {}
    greatest: dict[Any, int] = {}
    for row in rows:
        identity, version = identities[row], versions[row]
        if version is None:
            newest[identity] = row
        elif version >= greatest.get(identity, version):
            newest[identity], greatest[identity] = row, version
    return sorted(newest.values())


def _passed_over(
    source: Source, draft: Unjudged, keys: list[list[Any]], valid: Sequence[int], newest: Sequence[int]
) -> tuple[int, list[Rival]]:
    """Of the valid rows that are not the newest with their key: how many say nothing new, and the others."""
    content = {
        name: hashing.comparable_column(field.compared_as, draft.readings[name].values, many=field.many)
        for name, field in source.fields.items()
        if not field.volatile
    }
    key_of, versions = list(zip(*keys, strict=True)), draft.versions
    hashes = hashing.content_hashes(content, len(draft.raws))
    kept_for = {key_of[row]: row for row in newest}
    repeats, rivals, items_of = 0, {}, draft.items_of and cache(draft.items_of)
    for row in valid:
        if (kept := kept_for[key_of[row]]) == row:
            continue
        ours, theirs = hashes[row], hashes[kept]
        if ours == theirs and items_of and draft.raws[row] != draft.raws[kept]:
            ours, theirs = (hashing.digest(f"{ours}{items_of(each)}".encode()) for each in (row, kept))
        identity = key_of[row], ours
        if ours == theirs or {row, kept} & draft.deleted or identity in rivals:
            repeats += 1
        else:
            differs = [name for name, values in content.items() if values[row] != values[kept]]
            rivals[identity] = Rival(
                key_of[row], differs or [CHILDREN_DIGEST], (versions[row], versions[kept]), (ours, theirs)
            )
    return repeats, list(rivals.values())


def _accepted(source: Source, draft: Unjudged, keys: list[list[Any]], rows: Sequence[int]) -> Batch:
    whole = len(rows) == len(draft.raws)

    def pick(column: list[Any]) -> list[Any]:
        return column if whole else list(map(column.__getitem__, rows))

    key_values = list(map(pick, keys))
    batch = Batch(source, list(key_values) if source.hashed_key else [], key_values=key_values)
    batch.versions, batch.raws = pick(draft.versions), pick(draft.raws)
    places = {} if whole else {row: place for place, row in enumerate(rows)}
    content = {}
    for name, field in source.fields.items():
        values, blanks = pick(draft.readings[name].values), draft.readings[name].blanks
        batch.values.append(_as_input_text(field, values))
        if not field.volatile:
            content[name] = hashing.comparable_column(field.compared_as, values, many=field.many)
        accepted = blanks if whole else [places[row] for row in blanks if row in places]
        rejected = 0 if whole else sum(row in draft.problems and row not in draft.deleted for row in blanks)
        if accepted:
            batch.blanks[name] = accepted
        if accepted or rejected:
            batch.missing[name] = len(accepted) + rejected
    batch.hashes = hashing.content_hashes(content, len(rows))
    return batch


def _as_input_text(field: Field, values: list[Any]) -> list[Any]:
    if not field.many:
        return values
    if field.type == "json":
        return [
            None if items is None else f"[{','.join(item or 'null' for item in items)}]" for items in values
        ]
    every = list(chain.from_iterable(filter(None, values)))
    if all(every) and '"' not in (text := "".join(every)) and "\\" not in text:
        return [
            '{"' + '","'.join(items) + '"}' if items else None if items is None else "{}" for items in values
        ]
    return [None if items is None else "{" + ",".join(map(_quoted, items)) + "}" for items in values]


def _quoted(item: str | None) -> str:
    if item is None:
        return "NULL"
    return '"' + item.replace("\\", "\\\\").replace('"', '\\"') + '"'

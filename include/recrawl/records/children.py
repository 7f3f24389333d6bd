"""The lists within records, as batches for their child tables."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

from recrawl.records import hashing
from recrawl.records.batch import Batch, Flaw
from recrawl.records.cut_lists import cut_off, cut_off_in_front, cut_off_in_xml
from recrawl.records.extract.paths import JsonPath, XPath, steps_of
from recrawl.records.fields import Readings
from recrawl.records.raw import is_element
from recrawl.records.shapes.columns import is_id
from recrawl.records.shapes.learning import claimed_paths
from recrawl.records.values.text import Unreadable
from recrawl.source import Source
from recrawl.source.shapes import POSITION
from recrawl.wording import shorten

MAP_KEY = "map_key"
_MAP_OR_ITEM = (
    "is an object of objects, under keys such as `{}`; for a row for each, set `key: [map_key]`, "
    "and if it is one item, name one of its fields in `fields`"
)
_PLAIN_XPATH = re.compile(r"(?:(?P<wrapper>[\w:./-]*\w)/|\.?//?)?[^\W\d][\w:-]*(?=\[|$)")
_CUT_OFF = "`{}` says that the list has more items; ask for a longer one, or read it as a stream with `each`"
_TWIN = "two items have one key; add a field to `key`, or leave `key` out to key them by position"


class Items(NamedTuple):
    """The items of one list in each of some records."""

    items: list[Any]
    lengths: list[int]
    absent: list[int]  # the records that have no such list
    unreadable: dict[int, str]  # the records whose list is not known whole, and why

    @classmethod
    def of(cls, child: Source, records: list[Any]) -> "Items":
        lists: list[Any]
        if is_xml := bool(records) and is_element(records[0]):
            lists = list(map(_xml_lister(child.layout.records), records))
        else:
            lists = JsonPath(child.layout.records).find_all(records)
        absent, unreadable = [], {}
        if set(map(type, lists)) - {list}:
            absent = [row for row, found in enumerate(lists) if found in (None, "")]
            named = {step for path in claimed_paths(child) for step in steps_of(path)[:1]}
            named = named.union(child.key_fields).difference(child.layout.inherited)
            for row, found in enumerate(lists):
                try:
                    lists[row] = _as_list(found, named)
                except Unreadable as problem:
                    lists[row], unreadable[row] = [], str(problem)
        lengths = list(map(len, lists))
        path = child.layout.records
        cut = (
            _cut_off_in_xml(path, lists)
            if is_xml
            else chain(cut_off_in_front(path, records), cut_off(path, records, lengths))
        )
        unreadable |= {row: _CUT_OFF.format(key) for row, key in cut}
        return cls(list(chain.from_iterable(lists)), lengths, absent, unreadable)

    def spread(self, values: Sequence[Any]) -> list[Any]:
        """For each item, its record's value."""
        return list(chain.from_iterable(map(repeat, values, self.lengths)))

    def inherited(self, child: Source, parent: Batch) -> dict[str, Readings]:
        columns = [self.spread(values) for values in parent.key_values]
        if POSITION in child.layout.inherited:
            columns.append(list(map(str, chain.from_iterable(map(range, self.lengths)))))
        return {
            name: Readings(each, [], {}) for name, each in zip(child.layout.inherited, columns, strict=True)
        }


def _xml_lister(path: str) -> Callable[[Any], list[Any] | None]:
    """XML has no empty list, but an empty wrapper says as much, and so do items that a filter leaves out."""
    items, plain = XPath(path, in_record=True, of_data=True), _PLAIN_XPATH.match(path)
    signs = [plain[0], *([f"{plain['wrapper']}[not(*)]"] if plain["wrapper"] else [])] if plain else ["."]
    says_none = XPath(" | ".join(signs), in_record=True)

    def list_of(record: Any) -> list[Any] | None:
        if not is_element(record):
            return None
        return items.matches(record) or ([] if says_none.matches(record) else None)

    return list_of


def _cut_off_in_xml(path: str, lists: list[Any]) -> Iterator[tuple[int, str]]:
    """A filter asks for a part anyway, and a record's own counts may be about anything."""
    plain = _PLAIN_XPATH.fullmatch(path)
    for row, items in enumerate(lists) if plain and plain["wrapper"] else ():
        if items and (key := cut_off_in_xml(items[0].getparent(), len(items))):
            yield row, key


def _as_list(found: Any, named: set[str]) -> Sequence[Any]:
    """An object is a map of items, or stands for a list of one. `named` are the keys that an item has."""
    if isinstance(found, list | tuple):
        return found
    if found in (None, "", {}):
        return []
    if not isinstance(found, dict):
        raise Unreadable("is not a list; check `records`")
    is_item = not named.isdisjoint(found)
    if MAP_KEY in named or (not is_item and all(is_id(str(key)) for key in found)):
        return [
            (value if isinstance(value, dict) else {"value": value}) | {MAP_KEY: str(key)}
            for key, value in found.items()
        ]
    if not is_item and set(map(type, found.values())) - {type(None)} == {dict}:
        raise Unreadable(_MAP_OR_ITEM.format(shorten(str(next(iter(found))), 50)))
    return [found]


def in_branch(branch: str, name: str = "") -> str:
    """What a source calls a field or a list of a child's items; without a name, having any such item."""
    return f"{branch}.{name}" if branch else name


def records_by_table(source: Source, records: list[Any]) -> Iterator[tuple[Source, list[Any]]]:
    yield source, records
    for child in source.layout.children.values():
        yield from records_by_table(child, Items.of(child, records).items)


def adopt(parent: Batch, children: list[tuple[Items, Batch]]) -> None:
    """Put the children's batches into their parent's, each of whose hashes then covers its record's items."""
    contents: list[list[str]] = [[] for _ in parent.hashes]
    for items, batch in children:
        owners, name = items.spread(range(len(parent))), batch.source.layout.lineage[-1]
        parent.flaws += _flaws(parent, items, batch, owners)
        if items.absent:
            parent.blanks[name], parent.missing[name] = items.absent, len(items.absent)
        batch.owners = list(map(owners.__getitem__, batch.places))
        for owner, content in zip(batch.owners, batch.hashes, strict=True):
            contents[owner].append(name + content)
        parent.flaws += [flaw._replace(owner=batch.owners[flaw.owner]) for flaw in batch.flaws]
        for descendant in batch.children:
            descendant.owners = list(map(batch.owners.__getitem__, descendant.owners))
        parent.children += [batch, *batch.children]
    digests = [hashing.digest("".join(sorted(each)).encode()) if each else None for each in contents]
    parent.values.append(digests)
    parent.hashes = [
        hashing.digest((own + items).encode()) if items else own
        for own, items in zip(parent.hashes, digests, strict=True)
    ]
    for descendant in parent.children:
        descendant.versions = list(map(parent.versions.__getitem__, descendant.owners))
        if not parent.source.branch:
            _note_blanks(parent, descendant)


def _note_blanks(root: Batch, child: Batch) -> None:
    """A record lacks a field of its items when it has items, and none of them has a value."""
    branch, held = child.source.branch, Counter(child.owners)
    root.missing[in_branch(branch)] = len(root) + len(root.rejected) - len(held)
    for name, rows in child.blanks.items():
        blank = Counter(map(child.owners.__getitem__, rows))
        if lacking := [owner for owner, items in blank.items() if items == held[owner]]:
            root.blanks[in_branch(branch, name)] = lacking
            root.missing[in_branch(branch, name)] = len(lacking)


def _flaws(parent: Batch, items: Items, batch: Batch, owners: list[int]) -> Iterator[Flaw]:
    if len(batch) == len(owners) and not items.unreadable:
        return
    branch, keys = batch.source.branch, parent.keys()
    for owner, reason in items.unreadable.items():
        yield Flaw(owner, branch, keys[owner], reason)
    rejected = dict(zip(batch.rejected_places, batch.rejected, strict=True))
    for place in sorted(set(range(len(owners))).difference(batch.places)):
        owner, record = owners[place], rejected.get(place)
        yield Flaw(owner, branch, record and (record.key or keys[owner]), record.reason if record else _TWIN)

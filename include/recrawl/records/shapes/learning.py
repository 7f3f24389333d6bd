"""The columns that some records need, beyond those that their table has.

Each value has one column, and keeps it. So a new column is rightly NULL in every row that is stored already.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain, repeat
from typing import Any

from recrawl.records.extract.paths import has_value, steps_of
from recrawl.records.raw import is_element
from recrawl.records.shapes import columns
from recrawl.records.shapes.columns import MAX_COLUMNS, SampledColumn, column_name, path_from, step
from recrawl.records.shapes.widening import keeps_spelling, typed, widened
from recrawl.source import Field, Source
from recrawl.source.shapes import Learned, Shape, is_cursor

MOST_IN_OBJECT = 32  # An object with more keys than this, and no `id`, is taken for a map.
MOST_MET = 2000
REST_OF_RECORD = "other_fields"
WHOLE = "@"

# By table, the names of its columns, which may include some that people have added.
Taken = Mapping[str, Collection[str]]
# The shape that some records need, given the source as it is by now.
Proposal = Callable[[Source, Taken], Shape]


def learn(
    source: Source, records: list[Any], taken: Collection[str] = (), *, keys_only: bool = False
) -> tuple[Learned, ...]:
    """All the table's learned columns, once it holds these records too.

    `keys_only` is for listed records, whose details may have other fields.
    """
    survey = _Survey(source)
    survey.walk(records)
    learned, known = survey.result(taken), source.layout.learned
    if keys_only:
        return tuple(
            each if each.name in source.key_fields else known[each.name]
            for each in learned
            if each.name in known
        )
    return learned


def paths_in(source: Source, records: list[Any], also: Iterable[str] = ()) -> list[str]:
    """The records' own fields, and those of the objects that `fields` or these further paths reach into."""
    opened = _opened([*claimed_paths(source), *also])

    def within(values: list[Any], path: str) -> Iterable[str]:
        objects = _objects(values)
        for key in set().union(*objects):
            if isinstance(key, str) and key and not (path and columns.is_id(key)):
                yield (at := _joined(path, key))
                if at in opened:
                    yield from within(list(map(dict.get, objects, repeat(key))), at)

    if records and is_element(records[0]):
        elements = list(filter(is_element, records))
        tags = {child.tag for child in chain.from_iterable(elements) if isinstance(child.tag, str)}
        return sorted(tags | {f"@{name}" for element in elements for name in element.attrib})
    return sorted(within(records, ""))


def left_out(source: Source, paths: Iterable[str], tested: Collection[str] = ()) -> list[str]:
    claimed = claimed_paths(source)
    stored = claimed | _opened(claimed) | {path.partition("/")[0] for path in claimed} | set(tested)
    # An object that only a condition looks into is left out whole.
    within = tuple(f"{path}." for path in _opened(tested) - _opened(claimed))
    return (
        []
        if WHOLE in claimed
        else [path for path in paths if path not in stored and not path.startswith(within)]
    )


def path_of(name: str, field: Field) -> str | None:
    return None if field.value is not None else field.xpath or field.path or step(name)


def claimed_paths(source: Source) -> set[str]:
    """What the file reads already. A path that goes on into a list claims all of that list."""
    paths = [path for name, field in source.layout.declared.items() if (path := path_of(name, field))]
    paths += [child.layout.records for child in source.layout.children.values()]
    if source.api and source.api.format == "xml":
        names = [name for name, field in source.layout.declared.items() if field.origin is None]
        return {*paths, *names, *(f"@{name}" for name in names)}
    return {path_from(steps_of(path)) or path for path in paths}


class _Survey:
    def __init__(self, source: Source) -> None:
        self._source, self._learned = source, dict(source.layout.learned)
        self._textual = source.api is not None and source.api.format in ("csv", "xml")
        self._claimed = claimed_paths(source) - {WHOLE}
        known = [each for each in self._learned.values() if each.path]
        self._by_path = {each.path: each for each in known if each.besides is None}
        self._rests = {each.path: each.besides or [] for each in known if each.besides is not None}
        self._paths = self._claimed | {each.path or "" for each in known}
        self._opened = _opened(self._paths) | self._rests.keys()
        self._room = MAX_COLUMNS - len(known)
        self._new: list[SampledColumn] = []
        self._besides: dict[str, list[str]] = {}

    def walk(self, records: list[Any]) -> None:
        if elements := list(filter(is_element, records[:1])) and list(filter(is_element, records)):
            twins = (columns.namesakes_of(elements, name) for name in self._source.key_fields)
            found: Iterable[SampledColumn] = chain(columns.of_elements(elements), *twins)
        elif records and all(isinstance(record, list) for record in records):
            found = columns.of_arrays(records, None)
        else:
            objects = _objects(records)
            if WHOLE in self._by_path or (not objects and not self._paths):
                self._column("value", WHOLE, records)  # A list of plain values.
            else:
                # A plain value among records has no key, but one among items has its place.
                self._object(records if self._source.branch else objects, "", "", 0, embedded=False)
            return
        for each in found:
            if each.path not in self._claimed or each.path in self._by_path:
                self._column(each.name, each.path, each.values)

    def _object(self, values: list[Any], label: str, path: str, depth: int, *, embedded: bool) -> None:
        objects = _objects(values)
        keys = dict.fromkeys(chain.from_iterable(objects))
        paths = {key: _joined(path, key) for key in keys if columns.is_data(key)}
        new = [key for key, at in paths.items() if at not in self._paths and at not in self._opened]
        is_closed = (path or WHOLE) in self._rests
        welcome = set() if is_closed else self._welcome(new, path, is_record="id" in keys or not depth)
        unplaced, turned_away = False, set(new) - welcome
        for key, at in paths.items():
            if key in turned_away and (is_closed or unplaced):
                continue
            found = list(map(dict.get, objects, repeat(key)))
            if at in self._claimed:
                self._fit_within(at, found)
                continue
            # Another record, embedded: its other values change without this one being updated.
            drifts = embedded or bool(depth and "id" in keys and key not in columns.NAMING_KEYS)
            name = columns.label_of(label, key)
            if key in turned_away or (key in welcome and self._room <= 0):
                unplaced = unplaced or any(map(has_value, found))
            elif at in self._opened or (key in welcome and columns.is_flattened(key, found, path, depth)):
                inside = ("", at, 0) if columns.is_wrapper(key, path) else (name, at, depth + 1)
                self._object(found, *inside, embedded=drifts)
            else:
                self._column(name, at, found, volatile=drifts)
        strays = len(objects) < len(values) and any(
            has_value(value) and value != [] for value in values if not isinstance(value, dict)
        )
        if (unplaced or strays) and not is_closed:
            self._paths |= {each.path for each in self._new}
            self._besides[path or WHOLE] = self._keys_in(path)
            settings = {"type": "json"} | ({"volatile": True} if embedded else {})
            self._new.append(SampledColumn(label or REST_OF_RECORD, path or WHOLE, [], settings))

    def _fit_within(self, path: str, values: list[Any]) -> None:
        """What the file reads gets no new columns, but those that it has must go on holding it."""
        if known := self._by_path.get(path):
            self._fit(known, values)
        if path in self._opened:
            objects = _objects(values)
            for key in set().union(*objects):
                if isinstance(key, str):
                    self._fit_within(_joined(path, key), list(map(dict.get, objects, repeat(key))))

    def _welcome(self, new: list[str], path: str, *, is_record: bool) -> set[str]:
        """The new keys of an object that may get columns."""
        if not new:
            return set()
        if not is_record and len(new) + len(self._keys_in(path)) > MOST_IN_OBJECT:
            return set()
        wary = bool(path) or len(new) > self._room
        return set([key for key in new if not (wary and columns.is_id(key))][: max(self._room, 0)])

    def _keys_in(self, path: str) -> list[str]:
        outer = steps_of(path)
        inner = (steps[len(outer) :] for steps in map(steps_of, self._paths) if steps[: len(outer)] == outer)
        return sorted({steps[0] for steps in inner if steps})

    def _column(self, label: str, path: str, values: list[Any], *, volatile: bool = False) -> None:
        if known := self._by_path.get(path):
            self._fit(known, values)
        elif any(map(has_value, values)):
            self._room -= 1
            self._new.append(SampledColumn(label, path, values, {"volatile": True} if volatile else {}))

    def _fit(self, known: Learned, values: list[Any]) -> None:
        old, has_zone = known.settings, self._has_zone(known.name, known.path)
        if old is None:
            new = typed(known.name, values, textual=self._textual, has_zone=has_zone)
            new = {} if new.get("many") or new.get("type") == "json" else new
        else:
            new = widened(known.name, old, values, textual=self._textual, has_zone=has_zone)
        if known.name in self._source.key_fields and new != old:
            if new.get("type") == "decimal" and any(isinstance(value, str) for value in values):
                new = {}  # 3.1 and 3.10 are two codes.
            # Stored rows could not be matched with a key that is spelled anew. Its record is rejected.
            if old is not None and (new.get("many") or not keeps_spelling(old, new)):
                new = old
        self._learned[known.name] = known._replace(settings=new)

    def _has_zone(self, name: str, path: str | None) -> bool:
        return name.endswith(("_gmt", "_utc")) or is_cursor(self._source, name, path)

    def _awaited(self) -> None:
        """A column that has a name and no path yet goes to the field of that name."""
        for known in [each for each in self._learned.values() if each.path is None]:
            fields = [each for each in self._new if each.path not in self._besides]
            exact = [each for each in fields if each.path in (known.name, step(known.name))]
            for match in (exact or [each for each in fields if column_name(each.name) == known.name])[:1]:
                self._new = [each for each in self._new if each is not match]
                self._fit(known._replace(path=match.path), match.values)

    def result(self, taken: Collection[str]) -> tuple[Learned, ...]:
        if self._new:
            self._awaited()
            columns.name_apart(self._new, {*taken, *self._source.fields, *self._learned})
        for each in self._new:
            besides = self._besides.get(each.path) if not each.values else None
            has_zone = self._has_zone(each.name, each.path)
            guessed = (
                typed(each.name, each.values, textual=self._textual, has_zone=has_zone) if each.values else {}
            )
            self._learned[each.name] = Learned(each.name, each.path, guessed | each.settings, besides)
        return tuple(self._learned.values())


def _objects(values: list[Any]) -> list[Any]:
    return values if set(map(type, values)) == {dict} else [each for each in values if isinstance(each, dict)]


def _joined(path: str, key: str) -> str:
    return f"{path}.{step(key)}" if path else step(key)


def _opened(paths: Iterable[str]) -> set[str]:
    """The objects that these paths lead through."""
    return {
        path_from(steps[:length])
        for path in paths
        if "." in path and not re.search(r"/|^@", path.partition('"')[0])
        for steps in [steps_of(path)]
        for length in range(1, len(steps))
    }

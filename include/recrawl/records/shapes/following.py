"""What an edit to the file does to the columns that a table has."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from recrawl.records.columns import SQL_TYPES, columns
from recrawl.records.shapes.columns import column_name
from recrawl.records.shapes.learning import path_of
from recrawl.source import Source
from recrawl.source.checks.fields import is_reserved
from recrawl.source.shapes import Learned


class Before(NamedTuple):
    """A table as the last run has left it."""

    stored: Mapping[str, str]  # the type of each column
    learned: tuple[Learned, ...]
    paths: Mapping[str, str | None]  # of the fields that the file named
    written: Collection[str]
    filled: Collection[str]
    key: Collection[str]
    has_shape: bool


class Followed(NamedTuple):
    renamed: dict[str, str]
    learned: tuple[Learned, ...]
    # The columns that are no longer written: those of fields that have just left the file, and learned ones.
    removed: list[str]
    frozen: list[str]


def follow(source: Source, before: Before) -> Followed:
    renamed = _renamed(source, before)
    taken = {*source.layout.declared, *source.layout.inherited, *renamed}
    spare = [name for name in before.stored if name not in taken and not is_reserved(name)]
    learned = {each.name: each for each in before.learned if each.name not in taken}
    removed = [name for name in spare if name in before.written and name not in learned]
    own = {name: path for name, path in before.paths.items() if path and name in (path, column_name(path))}
    if not source.adds_fields:
        # Kept, so that every run tells of them, and so that they have their paths if it learns again.
        frozen = [name for name in spare if name in learned and learned[name].path]
        # One that has left `fields` waits, in case it is learned later.
        kept = {
            name: Learned(name, None, _settings(before.stored[name])) for name in spare if name in own
        } | learned
        return Followed(renamed, tuple(kept[name] for name in spare if name in kept), removed, frozen)
    # A field that has left `fields` keeps its column. One that people added is none of these.
    former = [*before.paths, *before.filled, *before.key]
    if before.has_shape:  # A key that the file has never typed is text only until its first record.
        former = [name for name in former if name in before.paths or name not in source.key_fields]
    # A column that is named after its path goes on with that. Any other waits for a field of its name.
    paths = {} if source.api and source.api.format == "xml" else own  # There a name may mean an attribute.
    adopted = {
        name: Learned(name, paths.get(name), _settings(before.stored[name]))
        for name in former
        if name in spare
    }
    removed = [name for name in removed if name not in own and name not in source.key_fields]
    return Followed(renamed, tuple((adopted | learned).values()), removed, [])


def _renamed(source: Source, before: Before) -> dict[str, str]:
    declared, types, stored = source.layout.declared, dict(columns(source)), before.stored
    known = {each.name: each.path for each in before.learned if each.besides is None} | dict(before.paths)
    spare = {path: name for name, path in known.items() if path and name in stored and name not in declared}
    renamed: dict[str, str] = {}
    for name, field in declared.items():
        old = spare.get(path_of(name, field) or "")
        if not old or old in renamed or name in stored or stored[old] != types[name]:
            continue
        is_derived = old not in before.paths and (field.extract or field.map)
        if not is_derived and not {old, name} & {*source.key_fields, *before.key}:
            renamed[old] = name
    return renamed


def _settings(sql_type: str) -> dict[str, Any]:
    kind = next((kind for kind, each in SQL_TYPES.items() if each == sql_type.removesuffix("[]")), "text")
    return {"type": kind} | ({"many": True} if sql_type.endswith("[]") else {})

"""A source with its child tables, and with the columns that runs have found in its records."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from recrawl.source.sections.fields import Field

if TYPE_CHECKING:
    from recrawl.source.model import Source

POSITION = "position"


class Learned(NamedTuple):
    """A column that the file does not name."""

    name: str
    path: str | None  # None: no record has shown it yet
    settings: dict[str, Any] | None  # as in `fields`; None: its type is open too
    # Set where the column holds the rest of an object: all but these keys, which have columns.
    besides: list[str] | None = None


class Shape(NamedTuple):
    version: int = 0
    tables: Mapping[str, tuple[Learned, ...]] = {}  # by `Source.branch`

    def having(self, source: "Source", learned: tuple[Learned, ...]) -> "Shape":
        if learned == tuple(source.layout.learned.values()):
            return self
        return self._replace(tables={**self.tables, source.branch: learned})


class Layout(NamedTuple):
    """Where a source's columns come from."""

    declared: Mapping[str, Field]
    shape: Shape = Shape()
    learned: Mapping[str, Learned] = {}
    children: Mapping[str, "Source"] = {}
    # The rest is for a child table.
    root: "Source | None" = None
    lineage: tuple[str, ...] = ()
    records: str = ""
    inherited: Mapping[str, Field] = {}  # its parent's key, and any `position`


def with_shape(source: "Source", shape: Shape) -> "Source":
    """Its `fields` then include the learned ones, and a key that no record has shown yet is text."""
    if source.layout.root:
        return next(
            each for each in with_shape(source.layout.root, shape).tables if each.branch == source.branch
        )
    if not (source.adds_fields or source.children):
        return source
    root = source.laid_out(Layout(source.layout.declared), fields=source.layout.declared)
    return _grown(root, shape, root)


def _grown(bare: "Source", shape: Shape, root: "Source") -> "Source":
    layout, learned, fields = bare.layout, {}, dict(bare.fields)
    if bare.adds_fields:
        awaited = {name: Learned(name, None, None) for name in bare.key_fields if name not in fields}
        learned = awaited | {
            each.name: each for each in shape.tables.get(bare.branch, ()) if each.name not in fields
        }
        fields |= {name: _field(bare, each) for name, each in learned.items() if each.path or name in awaited}
    children = {name: _grown(_child(bare, fields, name, root), shape, root) for name in bare.children}
    return bare.laid_out(layout._replace(shape=shape, learned=learned, children=children), fields=fields)


def _child(parent: "Source", fields: Mapping[str, Field], name: str, root: "Source") -> "Source":
    child = parent.children[name]
    inherited = {
        f"parent_{key}": Field.model_construct(type=fields[key].type if key in fields else "text")
        for key in parent.key_columns
    }
    if not child.key:
        inherited[POSITION] = Field.model_construct(type="integer")
    lineage, records = (*parent.layout.lineage, name), child.records or json.dumps(name, ensure_ascii=False)
    if parent.api and parent.api.format == "xml":
        records = child.records or name
    source = parent.laid_out(
        Layout(child.fields, root=root, lineage=lineage, records=records, inherited=inherited),
        key=tuple(dict.fromkeys((*inherited, *child.key))),
        fields=inherited | child.fields,
        new_fields=child.new_fields or (parent.new_fields if child.fields else None),
        children=child.children,
        hook=None,
        watch=(),
    )
    vars(source)["table"] = f"{parent.table}_{name}"
    return source


def is_cursor(source: "Source", name: str, path: str | None) -> bool:
    """Whether `cursor.field` means this learned column, whose times are then in the cursor's zone."""
    cursor = source.api.cursor if source.api and not source.branch else None
    return bool(cursor and cursor.field and cursor.field in (name, path, (path or "").strip('"')))


def _field(source: "Source", learned: Learned) -> Field:
    settings = dict(learned.settings or {})
    cursor = source.cursor
    if cursor is None or learned.name in source.key_fields:
        settings.pop("volatile", None)  # Every run reads every record, and so sees each change.
    if cursor and "timezone" in settings and is_cursor(source, learned.name, learned.path):
        settings["timezone"] = cursor.timezone
    return Field.model_construct(path=learned.path, **settings)

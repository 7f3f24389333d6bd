"""A whole source file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import PlainValidator, PrivateAttr, WrapValidator

from recrawl.source import values
from recrawl.source.conditions import Condition
from recrawl.source.document import Node
from recrawl.source.problems import Place
from recrawl.source.schedule import read_schedule
from recrawl.source.sections.alerts import Alerts, Recipient
from recrawl.source.sections.api import Api, EachRows
from recrawl.source.sections.base import Section, setting
from recrawl.source.sections.children import Child, NewFields
from recrawl.source.sections.cursor import Cursor
from recrawl.source.sections.fields import Field, names_alone
from recrawl.source.sections.http import Http
from recrawl.source.sections.onward import ChangeWatch, Mirror
from recrawl.source.sections.site import Site
from recrawl.source.shapes import Layout, with_shape
from recrawl.source.streams import source_name
from recrawl.source.values import Duration, Function, Interval, Many, Name, Share

_MB = 1024 * 1024


_NEVER = 2**31 - 1  # more misses than can ever be counted


class Deletes(Section):
    misses: Annotated[
        Annotated[int, pydantic.Field(ge=1, le=10_000)],
        WrapValidator(lambda value, read: _NEVER if str(value).lower() == "never" else read(value)),
        values.shown_as("count or `never`", "integer", "string"),
    ] = setting(2, "Complete passes in a row that must lack a record to flag it. `never` only appends.")
    grace: Duration = setting(timedelta(0), "How long it must also have gone unseen.", shown="0s")
    unlisted: Annotated[Literal["check", "gone"], values.word("check", "gone")] = setting(
        "check", "For a URL that left its sitemap: `check` flags it on 404 or 410, `gone` even on 200."
    )
    max_fraction: Share = setting(
        0.2, "A run that would flag more than this share of rows, and over 10, holds them for approval."
    )

    @property
    def append_only(self) -> bool:
        return self.misses == _NEVER


class HashKey(Section):
    hash: Many[Name] = setting(
        ...,
        "Fields hashed into `record_key`, ignoring letter case and spacing. Identical records are one row.",
        min_length=1,
    )


def _names_or_hash(value: object, _: Any) -> tuple[str, ...] | HashKey:
    if isinstance(value, dict):
        return HashKey.model_validate(value)
    return tuple(map(values.text, values.listed(value)))


@dataclass(frozen=True)
class Provenance:
    """What the loader knows about a source besides its keys."""

    path: Path
    stream: str | None
    # As typed, with the defaults and the rest of the file merged in.
    keys: Node = field(repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Text that held `${env.X}`, by what it became.
    templates: Mapping[str, str] = field(default_factory=dict, repr=False)
    warnings: tuple[str, ...] = ()


class Source(Section):
    schedule: Annotated[str | timedelta, PlainValidator(read_schedule), values.shown_as("schedule")] = (
        setting("@daily", "Cron, a preset such as `@hourly`, a duration, or `manual`.")
    )
    table: Name = setting(
        "",
        "`table` or `schema.table`. One source owns a table; a stream adds `_<stream>` to its file's.",
        shown="the source's name",
    )
    key: Annotated[Many[Name] | HashKey, WrapValidator(_names_or_hash)] = setting(
        (), "The fields that identify a record, or `{hash: [fields]}` without an id.", shown="a page's URL"
    )
    full_pass: Annotated[
        timedelta | Literal["never"] | None,
        PlainValidator(values.duration_or("never")),
        values.shown_as("duration or `never`", "string", "integer"),
    ] = setting(None, "How often a scheduled run reads everything.", shown="7d; `never` with feeds alone")
    history: bool = setting(False, "Keeps every version in `<table>_history`. A `watch` turns this on.")
    hook: Function | None = setting(
        None, "`module:function`, given each raw record. It returns a record, a list of them, or `None`."
    )
    lock_timeout: Interval = setting(
        timedelta(minutes=10), "How long a run may lack a heartbeat before it is taken over.", shown="10m"
    )
    workers: int = setting(8, "The most load tasks in one run.", ge=1, le=1024)
    # The loader makes a source of each, so a loaded one has none.
    streams: dict[str, Any] = setting(
        {}, "Several sources in one file, named `<file>_<stream>`. Each has any keys, over the file's own."
    )
    api: Api | None = setting(None, "Reads an API or a data file.")
    site: Site | None = setting(None, "Reads the pages of a website.")
    fields: Annotated[dict[str, Field], WrapValidator(names_alone)] = setting(
        {}, "The columns, by name. Without them, an API stores every field and a site is an archive."
    )
    new_fields: NewFields | None = setting(
        None,
        "For an API's field that `fields` does not name: `add` a column, `warn` once, or `ignore`.",
        shown="`add` without `fields`, else `warn`",
    )
    children: dict[str, Child] = setting({}, "Lists within each record. Each gets the table `<table>_NAME`.")
    deletes: Deletes = setting(None, "When a missing record is flagged as deleted.", validate_default=True)
    alerts: Alerts = setting(None, "Who is told of problems, and when.", validate_default=True)
    watch: Many[ChangeWatch] = setting((), "Conditions on changes. Each that a run meets sends one digest.")
    mirror: Many[Mirror] = setting((), "Further stores that are kept equal to the table.")
    http: Http = setting(None, "How requests are made.", validate_default=True)

    _origin: Provenance = PrivateAttr()
    _layout: Layout | None = PrivateAttr(None)

    def __hash__(self) -> int:
        return hash((self.path, self.name))

    def __repr__(self) -> str:
        """Only the name, because the keys may hold secrets."""
        return f"<Source {self.name}>"

    __str__ = __repr__

    def loaded_from(self, origin: Provenance) -> None:
        self._origin = origin
        if not self.table:
            vars(self)["table"] = self.name
        if self.watch:  # whose `old` is the version before
            vars(self)["history"] = True

    def laid_out(self, layout: Layout, **keys: Any) -> "Source":
        source = self.model_copy(update=keys)
        source._layout = layout
        return source

    @property
    def layout(self) -> Layout:
        return self._layout or Layout(self.fields)

    @property
    def unnamed_fields(self) -> Literal["add", "warn", "ignore"]:
        """`new_fields`, with its default. A page has no fields but those that the file names."""
        if self.api is None or self.api.format == "html":
            return "ignore"
        return self.new_fields or ("warn" if self.layout.declared else "add")

    @property
    def adds_fields(self) -> bool:
        return self.unnamed_fields == "add"

    @property
    def learns(self) -> bool:
        """Whether runs may change the columns of any of its tables."""
        return self.api is not None and any(table.adds_fields for table in self.tables)

    @property
    def follows_expansions(self) -> bool:
        """Whether rows remember the raw record that the hook made them of. `detail` needs that column too."""
        return bool(self.hook and self.api and not self.api.detail and not self.deletes.append_only)

    @property
    def flags_unlisted(self) -> bool:
        """Feeds alone never say that a page has left."""
        has_listing = self.site and (self.site.sitemaps or self.site.seeds)
        return bool(has_listing) and self.deletes.unlisted == "gone"

    @property
    def listed_fields(self) -> list[str] | None:
        """None where only the table knows them all."""
        return None if self.adds_fields else list(self.fields)

    @property
    def branch(self) -> str:
        """Which of a source's tables this is: empty for its own, else such as `items.parts`."""
        return ".".join(self.layout.lineage)

    @property
    def tables(self) -> list["Source"]:
        """Itself, and then its child tables at every depth, each as a source that is only read."""
        return [self, *(table for child in self.layout.children.values() for table in child.tables)]

    @property
    def root(self) -> "Source":
        """The source whose runs write this table."""
        return self if self.layout.root is None else with_shape(self.layout.root, self.layout.shape)

    @property
    def root_name(self) -> str:
        return source_name(self.path, self._origin.stream)

    @property
    def origin(self) -> Provenance:
        return self._origin

    @property
    def path(self) -> Path:
        return self._origin.path

    @property
    def name(self) -> str:
        return "_".join((self.root_name, *self._layout.lineage)) if self._layout else self.root_name

    @property
    def cursor(self) -> Cursor | None:
        return self.api.cursor if self.api else None

    @property
    def start_version(self) -> int:
        return self.cursor.start_version if self.cursor else 0

    @property
    def parent(self) -> str | None:
        """The source whose rows this one reads."""
        if self.site and self.site.seed_list:
            return self.site.seed_list.source
        return self.api.each.source if self.api and isinstance(self.api.each, EachRows) else None

    @property
    def detail_fields(self) -> dict[str, Field]:
        return {name: field for name, field in self.fields.items() if field.from_ == "detail"}

    def place_of(self, *keys: str) -> Place:
        return self._origin.keys.place_of(keys)

    @property
    def audiences(self) -> dict[str, tuple[Recipient, ...]]:
        """Each list of recipients, by the name under which messages are posted to it."""
        watching = {each.audience: each.notify or self.alerts.recipients for each in self.watch}
        return {"alerts": self.alerts.recipients, **watching}

    def condition_of(self, watch: ChangeWatch) -> Condition:
        return Condition(watch.when, self.fields, more_fields=self.adds_fields)

    @property
    def env_values(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(value for value in self._origin.env.values() if value))

    def warnings(self) -> list[str]:
        """What loads but is probably not meant, each as `file:line: key: advice`."""
        return list(self._origin.warnings)

    @property
    def table_schema(self) -> str | None:
        return (self.table.rpartition(".")[0] or None) if self.has("table") else None

    @property
    def table_name(self) -> str:
        return self.table.rpartition(".")[2] if self.has("table") else self.table

    @property
    def hashed_key(self) -> bool:
        return isinstance(self.key, HashKey)

    @property
    def key_fields(self) -> tuple[str, ...]:
        return self.key.hash if isinstance(self.key, HashKey) else self.key

    @property
    def reads_feed(self) -> bool:
        return any(field.feed for field in self.fields.values())

    @property
    def is_keyed_by_entry(self) -> bool:
        """Then a feed entry's id says which record it is, whatever its link."""
        return any(field.feed == "id" for name, field in self.fields.items() if name in self.key_fields)

    @property
    def has_sections(self) -> bool:
        """Records that their page's URL identifies are its sections, not the items of a list."""
        key = [field for name, field in self.fields.items() if name in self.key_fields]
        return any("${url}" in str(field.value) for field in key)

    @property
    def key_columns(self) -> tuple[str, ...]:
        return ("record_key",) if self.hashed_key else self.key_fields or ("source_url",)

    @property
    def full_pass_every(self) -> timedelta | None:
        if self.full_pass is None:
            feeds_alone = self.site is not None and not (self.site.sitemaps or self.site.seeds)
            return None if feeds_alone else timedelta(days=7)
        return self.full_pass if isinstance(self.full_pass, timedelta) else None

    @property
    def max_body(self) -> int:
        streamed = self.api is not None and self.api.format in ("csv", "jsonl", "parquet")
        return self.http.max_body or (4096 if streamed else 64) * _MB

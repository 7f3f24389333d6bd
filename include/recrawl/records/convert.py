"""Turns raw records and pages into batches, as a source's `fields` say."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

from recrawl.records import hashing, json
from recrawl.records.assemble import Unjudged, assemble, read_keys
from recrawl.records.batch import Batch, Identity, Key, Recipe, Rejected
from recrawl.records.children import Items, adopt, records_by_table
from recrawl.records.computed import computed_fields
from recrawl.records.cursor import Versions, time_reader
from recrawl.records.extract.operands import merged
from recrawl.records.extract.page import Page, PageTooDeep
from recrawl.records.extract.paths import JsonPath, RestOfObject, XmlPath, condition, field_path
from recrawl.records.extract.scrape import Scraper
from recrawl.records.extract.siblings import sibling_splits
from recrawl.records.extract.visible import page_text
from recrawl.records.fields import FieldReader
from recrawl.records.hook import Expanded, note_expansions, run_hook
from recrawl.records.inner_keys import has_key, inner_keys, unasked
from recrawl.records.markers import CONDITION, count_discarded, tested_keys
from recrawl.records.misspellings import named_paths
from recrawl.records.raw import as_json, freeze, thaw
from recrawl.records.shapes.learning import Proposal, Taken, learn, paths_in
from recrawl.records.shapes.spellings import as_learned
from recrawl.records.stubs import stubs_among, telling_fields
from recrawl.records.values.text import Unreadable
from recrawl.source import Field, Source
from recrawl.source.hooks import load_hook
from recrawl.source.placeholders import fill
from recrawl.source.shapes import Shape, with_shape
from recrawl.urls import resolve

_BLANK_PAGE = "page: no field matched anything; check the selectors, or whether this is a block page"


class ListedRecord(NamedTuple):
    link: str | None  # to its detail page
    raw: dict[str, Any]


# What a record's own page holds, by field name, or why that is not known.
Detail = dict[str, Any] | Unreadable
Join = Callable[[Sequence[ListedRecord]], list[Detail]]


class _Hooked(NamedTuple):
    records: list[Any]
    raws: list[Any]  # the one behind each record
    failed: list[tuple[Any, str]]
    dropped: list[Any]
    expanded: list[Any]  # the raw records of which it made a list


class Converter:
    """Compiled for a source's columns, and again when records need more. Threads may share a site's."""

    def __init__(
        self, source: Source, grow: Callable[[Proposal], Source] | None = None, *, after_hook: bool = False
    ) -> None:
        """`grow` changes the tables, and gives the source as it then is. Without it there are no tables."""
        self._is_hooked = after_hook or bool(source.hook)
        self._grow = grow or self._grow_in_memory
        self._hook = load_hook(source)
        self.compile(source)

    def compile(self, source: Source) -> None:
        self._source = source
        api = source.api
        self._format = api.format if api and api.format != "html" else None
        self._is_parsed = self._format in ("json", "jsonl") and not self._is_hooked
        self._scraper = Scraper.of(source) if source.site else None
        self._splits = sibling_splits(source.fields, xml=self._format == "xml")
        self._readers = {name: self._reader(name, field) for name, field in source.fields.items()}
        self._paths = {name: self._path(name, field) for name, field in source.fields.items()}
        self._computed = computed_fields(source)
        self._constants = {
            name: field.value for name, field in source.fields.items() if field.value is not None
        }
        self._children = [
            Converter(child, after_hook=self._is_hooked) for child in source.layout.children.values()
        ]
        self._named = [each.path for each in named_paths(source)]
        self._markers = tested_keys(source)
        self._inner_keys = inner_keys(source)
        self._lacked_by_stubs = telling_fields(source)
        if source.branch:
            api = None  # Its cursor and `deleted_if` speak of whole records.
        self._is_deleted = (
            condition(api.deleted_if, xml=self._format == "xml") if api and api.deleted_if else None
        )
        self._cursor = api.cursor.field if api and api.cursor else None
        if api and api.cursor and self._cursor:
            # A learned column may change its type, so versions come from the record itself.
            declared = source.model_copy(update={"fields": source.layout.declared})
            self._versions = Versions(declared, self._cursor, is_id=api.cursor.type == "id")
            self._has_cursor_field = self._cursor in declared.fields
            if self._cursor not in source.fields:
                self._paths[self._cursor] = self._cursor_path(self._cursor)

    def reader_of(self, name: str) -> FieldReader:
        return self._readers[name]

    def from_records(
        self, raws: list[Any], url: str, item: str | None = None, version: int | None = None
    ) -> Batch:
        """`version` is that of all the records, where no `cursor.field` gives each its own."""
        batch = self._convert(raws, url, url, self._filled_constants(url, item), version, item)
        batch.recipe = Recipe(raws, url, item, version)
        return batch

    def from_quarantine(
        self, record: str, url: str, item: str | None = None, version: int | None = None
    ) -> Batch:
        try:
            return self.from_records([thaw(record, xml=self._format == "xml")], url, item, version)
        except Unreadable as problem:
            batch = self.from_records([], url, item)
            batch.rejected.append(Rejected(None, None, record, f"record: {problem}"))
            return batch

    def from_page(
        self, page: Page, feed_entry: dict[str, Any] | None = None, join: Join | None = None
    ) -> Batch:
        assert self._scraper is not None, "only a site has pages"
        key = None if self._source.key_fields else (page.url,)
        try:
            if not self._source.fields:
                return self._archived(page)
            found, blank, base_url = self._scraper.scrape(page, feed_entry)
        except PageTooDeep as problem:
            batch = self._convert([], page.url, page.url, {})
            batch.rejected.append(Rejected(key, None, "{}", f"page: {problem}"))
            return batch
        blank = blank and not (feed_entry and not feed_entry.get("link", True))  # It has no page to be blank.
        constants = self._filled_constants(page.url, None)
        raws = [merged(raw, constants) for raw in found]
        if join and not blank:
            return self._joined(raws, page.url, base_url, join)
        batch = self._convert([] if blank else raws, page.url, base_url, {})
        batch.blank = blank
        if blank and raws:
            batch.rejected.append(Rejected(key, None, freeze(raws[0]), _BLANK_PAGE))
            batch.missing = {name: 1 for name, value in raws[0].items() if value in (None, "", [])}
        return batch

    def _joined(self, raws: list[Any], url: str, base_url: str, join: Join) -> Batch:
        """A record whose detail is not known is rejected whole, so that its row stays as it was."""
        assert self._source.site and self._source.site.detail
        name = self._source.site.detail.url
        links = self._readers[name].read([raw[name] for raw in raws], base_url).values
        listed = [
            ListedRecord(_link_away(link, raw[name], base_url), raw)
            for link, raw in zip(links, raws, strict=True)
        ]
        pairs = list(zip(raws, join(listed), strict=True))
        batch = self._convert(
            [merged(raw, found) for raw, found in pairs if isinstance(found, dict)], url, base_url, {}
        )
        for raw, found in pairs:
            if isinstance(found, Unreadable):
                key = self.identify(raw, base_url).key if self._source.key_fields else (url,)
                # With a part of it on that page, what is left of a hashed key would name another row.
                key = None if self._source.detail_fields.keys() & set(self._source.key_fields) else key
                batch.rejected.append(Rejected(key, None, freeze(raw), f"detail: its page {found}"))
        return batch

    def identify(self, raw: Any, url: str, item: str | None = None) -> Identity:
        """The key is None where it cannot be had without the detail."""
        try:
            digest = hashing.digest(json.comparable(as_json(raw)).encode())
        except Unreadable:
            return Identity(None, None, hashing.digest(freeze(raw).encode()), False)
        records, raws, *_ = self._hooked([raw])
        if len(records) != 1:
            return Identity(None, None, digest, False)
        records = self._make_room(records, keys_only=True)
        names = [*self._source.key_fields, *({self._cursor} & self._readers.keys())]
        draft = self._read(records, raws, names, url, self._filled_constants(url, item))
        key = tuple(column[0] for column in read_keys(self._source, draft, url))
        return Identity(None if None in key else key, draft.versions[0], digest, bool(draft.deleted))

    def without_hook(
        self, raws: list[Any], url: str, item: str | None
    ) -> list[tuple[Key | None, int | None]]:
        """The records' keys and versions, as far as they have them even so."""
        names = [*self._source.key_fields, *({self._cursor} & self._readers.keys())]
        draft = self._read(raws, raws, names, url, self._filled_constants(url, item))
        keys = zip(*read_keys(self._source, draft, url), strict=True)
        return [(None if None in key else key, at) for key, at in zip(keys, draft.versions, strict=True)]

    def _convert(
        self,
        raws: list[Any],
        url: str,
        base_url: str,
        constants: dict[str, Any],
        version: int | None = None,
        item: str | None = None,
    ) -> Batch:
        records, origins, failed, dropped, expanded = self._hooked(raws)
        records = self._make_room(records)
        draft = self._read(records, origins, self._readers, base_url, constants)
        if version is not None and not self._cursor:
            draft.versions = [version] * len(records)
        if self._children:
            draft.items_of = lambda row: self._items_digest(records[row], url, base_url, constants, item)
        batch = assemble(self._source, draft, url)
        self._look_into(batch, records, url, item)
        self._note_markers(batch, records, draft.deleted)
        self._note_inner_keys(batch, records)
        if expanded and self._source.follows_expansions:
            note_expansions(batch, expanded, item)
        batch.dropped = dropped
        # The hook may be what makes the key, so the raw record's own cannot be trusted.
        key = None if self._source.key_fields else (url,)
        batch.rejected += [Rejected(key, version, freeze(raw), f"hook: {cause}") for raw, cause in failed]
        return batch

    def _items_digest(
        self, record: Any, url: str, base_url: str, constants: dict[str, Any], item: str | None
    ) -> str | None:
        draft = self._read([record], [record], self._readers, base_url, constants)
        self._look_into(alone := assemble(self._source, draft, url), [record], url, item)
        return next(iter(alone.values[-1]), None)

    def _look_into(self, batch: Batch, records: list[Any], url: str, item: str | None) -> None:
        """Note the records' fields, and convert their lists."""
        if self._source.unnamed_fields == "warn" or self._named or self._is_deleted:
            batch.paths = paths_in(self._source, records, self._named)
        if self._children:
            accepted = list(map(records.__getitem__, batch.places))
            adopt(batch, [child._from_parents(accepted, batch, url, item) for child in self._children])

    def _note_markers(self, batch: Batch, records: list[Any], deleted: set[int]) -> None:
        """A record that has lost the key which a condition tests goes one way, whatever it is."""
        batch.missing |= count_discarded(self._markers, CONDITION, [records[row] for row in deleted])
        for name, key in self._markers.items():
            blanks = [row for row, place in enumerate(batch.places) if key.is_lacking(records[place])]
            if missing := len(blanks) + sum(
                key.is_lacking(records[place]) for place in batch.rejected_places
            ):
                batch.blanks[name], batch.missing[name] = blanks, missing

    def _note_inner_keys(self, batch: Batch, records: list[Any]) -> None:
        for name, key in self._inner_keys.items():
            found = [has_key(records[place], key.steps) for place in batch.places]
            batch.missing[unasked(name)] = found.count(None) + len(batch.rejected)
            if blanks := [row for row, has in enumerate(found) if has is False]:
                batch.blanks[name], batch.missing[name] = blanks, len(blanks)

    def _from_parents(
        self, records: list[Any], parent: Batch, url: str, item: str | None
    ) -> tuple[Items, Batch]:
        found = Items.of(self._source, records)
        inherited = found.inherited(self._source, parent)
        own = [name for name in self._readers if name not in inherited]
        draft = self._read(found.items, found.items, own, url, self._filled_constants(url, item))
        draft.readings |= inherited
        batch = assemble(self._source, draft, url)
        self._look_into(batch, found.items, url, item)
        return found, batch

    def _make_room(self, records: list[Any], *, keys_only: bool = False) -> list[Any]:
        """Give every value of these records a column that holds it. Returns them in the columns' spelling."""
        if not self._source.learns:
            return records

        def propose(source: Source, taken: Taken) -> Shape:
            shape, spelled = source.layout.shape, as_learned(source, records)
            for table, found in [(source, spelled)] if keys_only else records_by_table(source, spelled):
                if table.adds_fields:
                    shape = shape.having(
                        table, learn(table, found, taken.get(table.branch, ()), keys_only=keys_only)
                    )
            return shape

        if propose(self._source, {}) != self._source.layout.shape:
            self.compile(self._grow(propose))
        return as_learned(self._source, records)

    def _grow_in_memory(self, propose: Proposal) -> Source:
        shape = propose(self._source, {})
        return with_shape(self._source, shape._replace(version=shape.version + 1))

    def _hooked(self, raws: list[Any]) -> _Hooked:
        if self._hook is None:
            return _Hooked(raws, raws, [], [], [])
        records, origins, failed, dropped, expanded = [], [], [], [], []
        for raw in raws:
            try:
                made = run_hook(self._hook, raw)
            except Unreadable as problem:
                failed.append((raw, str(problem)))
            else:
                dropped += [raw] * (not made)
                expanded += [raw] * isinstance(made, Expanded)
                records += made
                origins += [raw] * len(made)
        return _Hooked(records, origins, failed, dropped, expanded)

    def _read(
        self,
        records: list[Any],
        raws: list[Any],
        names: Iterable[Any],
        base_url: str,
        constants: dict[str, Any],
    ) -> Unjudged:
        def found(name: str) -> list[Any]:
            return (
                [constants[name]] * len(records) if name in constants else self._paths[name].find_all(records)
            )

        readings = {name: self._readers[name].read(found(name), base_url) for name in names}
        for name in self._computed.keys() & readings.keys():
            unmatched = compress(
                range(len(raws)), map(self._computed[name], records if self._format else raws)
            )
            readings[name] = readings[name]._replace(blanks=sorted({*readings[name].blanks, *unmatched}))
        stubs = stubs_among(records, readings, self._lacked_by_stubs)
        draft = Unjudged(raws, readings, [None] * len(records), stubs, {})
        if cursor := self._cursor:
            draft.versions = self._versions.of(
                readings[cursor].values if self._has_cursor_field else found(cursor)
            )
        for row, verdict in enumerate(map(self._is_deleted, records)) if self._is_deleted else ():
            if isinstance(verdict, Unreadable):
                draft.reject({row: str(verdict)}, "deleted_if")
            elif verdict:
                draft.deleted.add(row)
        return draft

    def _archived(self, page: Page) -> Batch:
        batch = assemble(self._source, Unjudged([{}], {}, [None], set(), {}), page.url)
        batch.hashes = [hashing.digest(_visible_content(page))] * len(batch)
        return batch

    def _filled_constants(self, url: str, item: str | None) -> dict[str, Any]:
        values = {"url": url} | (self._source.api.item_values(item) if self._source.api else {})
        return {name: fill(value, values) for name, value in self._constants.items()}

    def _reader(self, name: str, field: Field) -> FieldReader:
        in_text = self._format in ("csv", "xlsx", "xml") or field.reads_elements
        times = time_reader(self._source, name)
        return FieldReader(
            name,
            field,
            times,
            is_key=name in self._source.key_fields,
            in_text=in_text,
            is_shown=field.reads_elements and self._format != "xml",
            has_gaps=name in self._splits,
            # A hook, or a path's function or literal, may give what JSON cannot hold.
            is_parsed=self._is_parsed and not re.search("[(`]", field.path or ""),
        )

    def _path(self, name: str, field: Field) -> JsonPath | XmlPath:
        if self._format == "xml":
            return XmlPath(
                name,
                field.xpath or field.path,
                field.attr,
                many=field.many,
                split=self._splits.get(name),
                beside=(other.xpath or other.path or "" for other in self._source.fields.values()),
                is_number=field.type in ("integer", "decimal", "float") and not field.extract,
            )
        if (learned := self._source.layout.learned.get(name)) and learned.besides is not None:
            return RestOfObject(learned.path or "@", learned.besides)
        # A page's raw record is already by field name.
        path = field.path if self._format else None
        return field_path(
            name, path, self._splits.get(name), is_flag=field.type == "boolean", in_csv=self._format == "csv"
        )

    def _cursor_path(self, path: str) -> JsonPath | XmlPath:
        return XmlPath(path, path, None, many=False) if self._format == "xml" else JsonPath(path)


def _link_away(link: str | None, written: Any, base_url: str) -> str | None:
    """None for a link to a place in the listing itself, such as `#`, which is no page of the record's own."""
    page, mark, _ = (url := resolve(link or "", base_url)).partition("#")
    stays = (mark and page == base_url) or (url == base_url and str(written).strip().endswith("#"))
    return url if link and not stays else None


def _visible_content(page: Page) -> bytes:
    if page.is_html:
        return page_text(page.tree).encode()
    document = page.json()
    try:
        return page.body if document is None else json.comparable(document).encode()
    except Unreadable:
        return page.body

"""A fresh reading of a source, in temporary tables, and how it differs from the source's table."""

import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from recrawl.errors import RecrawlError
from recrawl.records import json
from recrawl.records.batch import Batch, Key
from recrawl.records.columns import CHILDREN_DIGEST
from recrawl.source import Field, Source
from recrawl.source.checks.fields import is_reserved
from recrawl.source.sections.cursor import Cursor
from recrawl.source.versions import to_version
from recrawl.store.database import Database
from recrawl.store.queries import quote
from recrawl.store.runs import storable
from recrawl.store.sites import links, listings
from recrawl.store.sites.evidence import CopyTest
from recrawl.store.sites.past import Past
from recrawl.store.tables import reshaping, schema, shapes
from recrawl.store.tables.table import Table
from recrawl.store.writing.staging import copy_column

DifferenceKind = Literal["missing", "stale", "extra"]
Found = Literal["record", "rival", "rejected", "gone"]
# Any site has a few pages that are refused to us, or blank. That matters only where one has a row.
FreshOutcome = Literal["held", "empty", "gone", "copy", "refused", "unread"]

BUFFER_BYTES = 2**20
# What Python's str.split() takes for whitespace, and how JSON spells it.
_SPACES = r"[\t-\r\x1c-\x20\u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
_JSON_SPACES = rf"(?:{_SPACES}|\\[ntrf])"


class Difference(NamedTuple):
    key: list[str]
    found: Found | None  # None: the reading did not meet the key
    note: str | None
    is_active: bool | None  # None: the table has no such row
    clashes: bool | None
    fields: list[str] | None


class SampleStart(NamedTuple):
    item: str | None
    version: int


class PageToRead(NamedTuple):
    url: str
    depth: int | None  # None: no listing or link leads to it, and only a row names it
    entry: dict[str, Any] | None = None
    is_own: bool = False


class Comparison:
    """It needs a connection of its own, and writes to nothing but that connection's temporary tables."""

    def __init__(self, db: Database, source: Source) -> None:
        self.source = source = shapes.shaped(db, source)  # as its table has it
        self._db, self._source, self._table = db, source, Table(source)
        self._stored = self._stored_columns()
        self.past = Past(db, source.root.name)
        self._is_dated = bool(source.api and source.api.cursor and source.api.cursor.type == "time")
        self._buffer = bytearray()
        self._reading = 0
        self.began = self.now()
        self.keyless = self.without_detail = 0
        self.unchecked = ""  # what lies outside the range, if the reading could not ask for that
        db.script("comparison.create", self._table.parts)

    def _stored_columns(self) -> dict[str, str]:
        name, types = self._source.name, self._table.types
        stored = dict(self._db.rows("tables.columns", table=self._table.name))
        if not stored:
            raise RecrawlError(f"{name} has no table to verify yet: run it first")
        unfit = [column for column in self._source.key_columns if column not in stored]
        unfit += [column for column, kind in types.items() if stored.get(column, kind) != kind]
        if not self._source.branch and schema.inspect(self._db, self._source).key_changed(self._source):
            unfit.append("key")
        if unfit:
            raise RecrawlError(f"the table's {unfit[0]} does not fit the file: see `recrawl check {name}`")
        return stored

    @property
    def unwritten(self) -> list[str]:
        """The table's columns that no field fills: former fields, and those that people have added."""
        return [name for name in self._stored if name not in self._table.types and not is_reserved(name)]

    def now(self) -> datetime:
        return self._db.time_of(time.monotonic())

    def begin_reading(self) -> None:
        self._reading += 1
        self.keyless, self.without_detail, self.unchecked = 0, 0, ""
        self._db.execute("comparison.forget_pages")

    def add(self, batch: Batch, url: str, note: str | None = None) -> None:
        if branch := self._source.branch:
            batch = next(child for child in batch.children if child.source.branch == branch)
        if batch.source.layout.shape != self._source.layout.shape:
            self._reshape(batch.source)
        values = list(batch.values)
        if self._source.children and (flawed := {flaw.owner for flaw in batch.flaws}):
            # The digest leaves out an item that its table cannot take, so it would agree.
            values[-1] = ["flawed" if row in flawed else digest for row, digest in enumerate(values[-1])]
        self._write(values, batch.hashes, batch.versions, "record", [note] * len(batch), url)
        rejected = [] if batch.blank else [record for record in batch.rejected if record.key]
        self.keyless += len(batch.rejected) - len(rejected)
        reasons = [(each.key or (), each.version, each.reason) for each in rejected]
        self._write_keys("rejected", reasons, url)
        self._write_keys("rival", [(rival.key, rival.versions[0], None) for rival in batch.rivals], url)
        deleted = "the source lists it as deleted"
        self._write_keys("gone", [(key, version, deleted) for key, version in batch.tombstones], url)

    def _reshape(self, source: Source) -> None:
        """The reading has met fields, or values, that the table has no room for."""
        self._flush()
        if actions := reshaping.actions(self._source, source, self._table.types):
            self._db.execute("tables.alter", {"altered": "crawl_fresh", "actions": ", ".join(actions)})
        self._source, self._table = source, Table(source)

    def _compared(self) -> str:
        """The table, with the types that the reading has come to."""
        values = [
            quote(name)
            if new == old
            else f"{reshaping.converted(self.source, name, old, new)} AS {quote(name)}"
            for name, old in self._stored.items()
            for new in [self._table.types.get(name, old)]
        ]
        return f"(SELECT {', '.join(values)} FROM {self._table.name})"

    def add_gone(self, key: Key, url: str, note: str) -> None:
        if not self._source.branch:
            self._write_keys("gone", [(key, None, note)], url)

    def _write_keys(
        self, found: Found, records: Sequence[tuple[Key, int | None, str | None]], url: str
    ) -> None:
        if records:
            keys, versions, notes = zip(*records, strict=True)
            by_column = dict(zip(self._source.key_columns, zip(*keys, strict=True), strict=True))
            nothing = [None] * len(records)
            values = [by_column.get(name, nothing) for name in self._table.types]
            self._write(values, nothing, versions, found, notes, url)

    def _write(
        self,
        values: Sequence[Sequence[str | None]],
        hashes: Sequence[str | None],
        versions: Sequence[int | None],
        found: Found,
        notes: Sequence[str | None],
        url: str,
    ) -> None:
        if not hashes:
            return
        began, now = to_version(self.began), to_version(self.now())
        columns = [
            *values,
            hashes,
            [None if version is None else str(version) for version in versions],
            [str(self._is_dated and version is not None and began < version <= now) for version in versions],
            [found] * len(hashes),
            [note and storable(note) for note in notes],
        ]
        ending = f"\t{copy_column([url])[0]}\t{self._reading}\n"
        lines = map("\t".join, zip(*map(copy_column, columns), strict=True))
        self._buffer += (ending.join(lines) + ending).encode()
        if len(self._buffer) >= BUFFER_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._buffer:
            self._db.copy_text("comparison.copy", [bytes(self._buffer)], self._table.parts)
            self._buffer.clear()

    def compare(self, *, is_whole: bool) -> Counter[str]:
        """How many keys are of each kind. A row that a partial reading did not meet is `unchecked`."""
        self._flush()
        source = self._source
        cursor = source.cursor
        # On a list, a record that has left its page may be on one that was not read.
        proofs = "" if source.site and source.site.records else "gone,held,empty,copy"
        parts = {
            # A log lists many versions of one record, so no reading of it shows a clash.
            "reading": "NULL" if cursor and cursor.log else str(self._reading),
            "began": f"'{self.began.isoformat()}'::timestamptz",
            "start": str(cursor.start_version) if cursor and self._starts_late(cursor) else "NULL",
            # A day's file that was read speaks for its rows, whatever their dates.
            "names_files": str(bool(cursor and cursor.names_files)),
            "compared": self._compared(),
            "is_whole": str(is_whole),
            "keeps_absent": str(source.deletes.append_only),
            "proofs": f"'{{{proofs}}}'::text[]",
            "differing": ", ".join(self._differing()),
        }
        self._db.script("comparison.compare", self._table.parts | parts)
        return Counter(dict(self._db.rows("comparison.counts")))

    def _starts_late(self, cursor: Cursor) -> bool:
        parts, version = self._table.parts | {"compared": self._compared()}, cursor.well_before_start
        return cursor.has_chosen_start and not self._db.value(
            "comparison.met_most_before", parts, version=version
        )

    def _differing(self) -> Iterator[str]:
        """For each field, SQL that gives its number if its values differ."""
        if not self._source.fields:
            yield "CASE WHEN t.content_hash <> s.content_hash THEN 0 END"
        for number, (name, field) in enumerate(self._source.fields.items()):
            if not field.volatile:
                ours = f"t.{quote(name)}" if name in self._stored else f"NULL::{self._table.types[name]}"
                yield f"CASE WHEN {_differs(field, ours, f's.{quote(name)}')} THEN {number} END"

        if self._source.children:
            ours = f"t.{CHILDREN_DIGEST}" if CHILDREN_DIGEST in self._stored else "NULL"
            yield f"CASE WHEN {ours} IS DISTINCT FROM s.{CHILDREN_DIGEST} THEN {len(self._source.fields)} END"

    def is_doubtful(self) -> bool:
        return bool(self._db.value("comparison.is_doubtful"))

    def differences(self, kind: DifferenceKind | Literal["refused"]) -> Generator[Difference, None, None]:
        names = [*self._source.fields, "an item" if self._source.children else "its text"]
        for row in self._db.stream("comparison.differences", kind=kind):
            fields = row.fields and [names[int(number)] for number in row.fields]
            yield Difference._make(row)._replace(fields=fields)

    def sample_starts(self, most: int) -> list[SampleStart]:
        rows = self._db.rows("comparison.some_versions", self._table.parts, most=most)
        return [SampleStart(item, int(version)) for item, version in rows]

    def add_pages(self, pages: Iterable[PageToRead]) -> None:
        if given := [page._asdict() for page in pages]:
            self._db.execute("comparison.add_pages", pages=json.dumps(given))

    def add_pages_of_rows(self, *, held_too: bool, need_links: bool = False) -> int:
        """Of the active rows that the reading has not met."""
        self._flush()
        settings = {"source": self._source.name, "reading": self._reading, "held_too": held_too}
        return self._db.execute(
            "comparison.add_pages_of_rows", self._table.parts, need_links=need_links, **settings
        )

    def keep_some_pages(self, most: int) -> None:
        self._db.execute("comparison.keep_some_pages", most=most)
        self._db.execute("comparison.own_as_runs_do", source=self._source.name)

    def next_pages(self, most: int) -> list[PageToRead]:
        return self._db.select(PageToRead, "comparison.next_pages", most=most)

    def end_pages(self, ends: Sequence[tuple[str, FreshOutcome, str | None, str | None]]) -> None:
        urls, outcomes, notes, landmarks = map(list, zip(*ends, strict=True))
        texts = [note and storable(note) for note in notes]
        self._db.execute(
            "comparison.end_pages", urls=urls, outcomes=outcomes, notes=texts, landmarks=landmarks
        )

    def pages_among(self, urls: Iterable[str]) -> set[str]:
        return {url for (url,) in self._db.rows("comparison.pages_among", urls=list(urls))}

    def reopen_copies(self, is_no_copy: CopyTest) -> int:
        no_copies = [pair[0] for pair in self._db.stream("comparison.copies") if is_no_copy(*pair)]
        return self._db.execute("comparison.reopen_copies", no_copies=no_copies)

    def withholds(self, url: str) -> bool:
        return bool(self._db.value("comparison.withholds", source=self._source.name, url=url))

    def known_to_runs(self, urls: Iterable[str]) -> set[str]:
        return links.known(self._db, self._source.name, urls)

    def feed_pages(self, urls: list[str]) -> dict[str, listings.FeedPage]:
        """An entry's key depends on which came to its page first, and only the runs know that."""
        return listings.feed_pages(self._db, self._source.name, urls)

    def known_pages(self) -> int:
        return int(self._db.value("comparison.known_pages", source=self._source.name))


def _differs(field: Field, ours: str, theirs: str) -> str:
    """As for a run, a change of whitespace is none unless the field is `exact`."""
    differs = f"{ours} IS DISTINCT FROM {theirs}"
    if field.type not in ("text", "json") or field.keeps_whitespace:
        return differs

    def collapsed(value: str) -> str:
        if field.type == "text" and not field.many:
            return f"btrim(regexp_replace({value}, '{_SPACES}+', ' ', 'g'))"
        # With these two escapes respelled, every quote that is left begins or ends a string.
        text = rf"""replace(replace(to_jsonb({value})::text, '\\', '\u005c'), '\"', '\u0022')"""
        spaced = f"regexp_replace({text}, '{_JSON_SPACES}+', ' ', 'g')"
        return f"""regexp_replace({spaced}, ' ?" ?', '"', 'g')::jsonb"""

    return f"{differs} AND {collapsed(ours)} IS DISTINCT FROM {collapsed(theirs)}"

"""`verify`: holds a table against a fresh reading of its source, and changes nothing."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Protocol, get_args

from recrawl import wording
from recrawl.engine.presence import Presence
from recrawl.fetch.auth.credentials import CredentialLookup, from_environment
from recrawl.fetch.client import Client
from recrawl.fetch.messages import Fetcher
from recrawl.sites.details.reader import DetailReader, detail_reader
from recrawl.sites.fetcher import page_fetcher
from recrawl.sites.seeds import with_seeds
from recrawl.source import Source
from recrawl.store.comparison import Comparison, Difference, DifferenceKind
from recrawl.store.database import Database

log = logging.getLogger(__name__)

KINDS: tuple[DifferenceKind, ...] = get_args(DifferenceKind)
SHOWN = 20


class FreshReading(Protocol):
    gaps: list[str]  # why the last reading was incomplete
    is_whole: bool  # it was no sample, or one that took in everything
    may_shift: bool  # a record may have moved from what was still to be read to what had been

    def read(self, sample: int | None) -> None: ...


class Verification:
    """What `verify` found. The differences stay in the database's temporary tables while it is open."""

    def __init__(
        self, source: Source, comparison: Comparison, counts: Counter[str], error: str | None, is_whole: bool
    ) -> None:
        self._out_of_reach = counts["unchecked"] if is_whole and not error else 0
        self._source, self._comparison, self._counts = source, comparison, counts
        self.error, self.unchecked = error, comparison.unchecked
        self.checked = sum(counts[kind] for kind in (*KINDS, "same"))
        self.differing = sum(counts[kind] for kind in KINDS)

    @property
    def passed(self) -> bool:
        return not (self.differing or self.error)

    def keys(self, kind: DifferenceKind) -> Iterator[list[str]]:
        return (difference.key for difference in self._comparison.differences(kind))

    def headline(self) -> str:
        found = ", ".join(f"{self._counts[kind]:,} {kind}" for kind in KINDS if self._counts[kind])
        checked = f"{self._source.name}: {wording.count(self.checked, 'record')} checked"
        if self.error:
            return f"{checked}{f', {found}' if found else ''}, but the reading is incomplete: {self.error}"
        return f"{checked}: {found or 'no difference'}{' within the range' * bool(self.unchecked)}"

    def summary(self) -> str:
        lines = [self.headline()]
        for kind in KINDS:
            if self._counts[kind]:
                with closing(self._comparison.differences(kind)) as differences:
                    lines += (
                        f"  {kind:8}{', '.join(each.key)}: {why(each)}" for each in islice(differences, SHOWN)
                    )
            if self._counts[kind] > SHOWN:
                lines.append(f"  {kind:8}and {self._counts[kind] - SHOWN:,} more; --json lists all")
        beyond = "from before `cursor.start`" if self._source.root.api else "no longer in the feed"
        left_out = {
            "changed during the reading": self._counts["changing"],
            "failing validation, with no row": self._counts["rejected"] + self._comparison.keyless,
            "no longer listed, and kept by `deletes.misses: never`": self._counts["kept"],
            beyond: self._out_of_reach,
        }
        lines += (f"  not compared, as {cause}: {count:,}" for cause, count in left_out.items() if count)
        if without := self._comparison.without_detail:
            lines.append(f"  listed, but taken as deleted, as their detail is not found: {without:,}")
        if self.unchecked:
            lines.append(f"  not compared: {self.unchecked}")
        if names := self._comparison.unwritten:
            lines.append(f"  columns not compared, as recrawl does not write them: {', '.join(names)}")
        return "\n".join(lines)


def why(difference: Difference) -> str:
    _, found, note, is_active, clashes, fields = difference
    if found in (None, "gone"):
        return note or "the source does not list it"
    if found == "rejected":
        return f"the row has old values, as the record now fails validation ({note})"
    if not is_active:
        cause = "the table has no such row" if is_active is None else "its row is flagged as deleted"
    elif clashes:
        cause = "different records share this key"
    else:
        names = fields or []
        cause = f"{', '.join(names[:SHOWN])} {'differs' if len(names) == 1 else 'differ'}"
    return f"{cause} ({note})" if note else cause


def verify(
    db: Database, source: Source, sample: int | None = None, credentials: CredentialLookup = from_environment
) -> Verification:
    table, source = source, with_seeds(source.root, db)
    uncached = source.model_copy(update={"http": source.http.model_copy(update={"cache": None})})
    comparison = Comparison(db, table if table.branch else source)
    with (
        Presence(db.another(), uncached, None, credentials) as presence,
        page_fetcher(uncached, presence.client) as fetcher,
        detail_reader(uncached, presence.client) as details,
    ):
        reading = _reading_of(db, uncached, presence.client, fetcher, details, comparison)
        for is_last in (False, True):
            comparison.begin_reading()
            reading.read(sample)
            counts = comparison.compare(is_whole=reading.is_whole and not reading.gaps)
            if is_last or not (reading.may_shift and reading.is_whole and comparison.is_doubtful()):
                break
            log.info("Reading %s again, as records may have shifted between its pages", source.name)
        error = _error(reading, comparison, counts)
        return Verification(
            table, comparison, counts, error and presence.client.hide(error), reading.is_whole
        )


def _error(reading: FreshReading, comparison: Comparison, counts: Counter[str]) -> str | None:
    if gaps := reading.gaps:
        return gaps[0] + (f" (and {len(gaps) - 1:,} more)" if len(gaps) > 1 else "")
    if counts["refused"]:
        with closing(comparison.differences("refused")) as refused:
            key, _, note, *_ = next(refused)
        return (
            f"{wording.count(counts['refused'], 'row')} cannot be checked, such as {', '.join(key)}: {note}"
        )
    if (counts["rejected"] or comparison.keyless) and not any(counts[kind] for kind in (*KINDS, "same")):
        return "no record passes validation: see `recrawl preview`"
    return None


def _reading_of(
    db: Database,
    source: Source,
    client: Client,
    fetcher: Fetcher,
    details: DetailReader | None,
    comparison: Comparison,
) -> FreshReading:
    if source.api:
        from recrawl.apis.fresh import FreshApi
        from recrawl.apis.parents import items_of
        from recrawl.apis.read.files.directories import indexed_files

        return FreshApi(source, client, comparison, items_of(db, source.api, indexed_files(source, client)))
    from recrawl.sites.fresh import FreshSite

    return FreshSite(source, client, fetcher, details, comparison)

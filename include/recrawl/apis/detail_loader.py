"""Fetching the detail of those records of a listing that are new or have changed."""

from collections.abc import Callable, Iterator
from datetime import datetime

from recrawl.apis.read.detail import with_detail
from recrawl.apis.read.errors import BadAnswer
from recrawl.apis.read.reader import Chunk
from recrawl.fetch.client import Client
from recrawl.fetch.errors import Cancelled, FetchError
from recrawl.records.batch import Batch, Identity, Key, Tombstone
from recrawl.records.convert import Converter
from recrawl.records.raw import freeze
from recrawl.source import Source
from recrawl.source.placeholders import names_in
from recrawl.store.apis.details import DueDetail, listed_hashes
from recrawl.store.apis.passes import last_known, table_is_empty
from recrawl.store.apis.state import api_state
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.passes import is_due
from recrawl.store.session import Session
from recrawl.store.writing.staging import Delivery, Origin
from recrawl.wording import count

# One bad detail holds up no other record. So many in a row mean that all are.
FAILURES_IN_A_ROW = 10
# A detail may show its time less finely than the listing does.
MICROSECONDS_OF_SLACK = 999_999
MOST_REMEMBERED = 100  # of the records that a lane finds no detail for

Deliver = Callable[[Batch, Origin, str | None], Delivery]


def audit_began(session: Session) -> datetime | None:
    """The start of the open pass, if it fetches every detail: one may change while its listing does not."""
    source, state, kept = session.source, session.state(), api_state(session)
    if session.run.mode != "full" or not (source.api and source.api.detail):
        return None
    began = state.pass_began
    # Without a cursor every run is a pass. One that the last run asked for is about the listing alone.
    is_routine = (
        not kept.wants_pass if source.api.cursor else is_due(kept.details_at, source.full_pass_every, began)
    )
    return began if is_routine or state.pass_by_hand else None


def _due_before(session: Session) -> datetime | None:
    """Where changes are listed without a version, an entry that looks the same still stands for an edit."""
    api = session.source.api
    lacks_versions = api and (api.sync or (api.cursor and not api.cursor.field))
    if lacks_versions and session.run.mode == "incremental":
        return session.run.started_at
    return audit_began(session)


def _varies_by_item(source: Source) -> bool:
    """Whether one listed entry gives another row under another value of `each`."""
    assert source.api and source.api.detail
    url, constants = source.api.detail.url, [field.value for field in source.fields.values()]
    listing = source.api.url if "://" not in url and not url.startswith("/") else ""
    return any(
        name.split(".")[0] == "item" for name in names_in([url, listing, source.http.headers, constants])
    )


def _is_addressed_by_key(source: Source) -> bool:
    """Otherwise a 404 may follow a rename, and not a delete."""
    assert source.api and source.api.detail
    key = {
        f"record.{source.fields[name].path or name}" for name in source.key_fields if name in source.fields
    }
    return all(name in key for name in names_in(source.api.detail.url) if name.startswith("record"))


def tell_of_missing_details(session: Session, keys: list[Key]) -> None:
    """For a lane of a pass. Once, a record may have been deleted between its listing and its detail."""
    before, lasting = last_known(session, Fact.NO_DETAIL), []
    for key in (", ".join(key) for key in keys):
        is_approved = key in before and (before[key] or session.run.approve_deletes)
        session.remember(Fact.NO_DETAIL, key, "approved" if is_approved else "")
        if key in before and not is_approved:
            lasting.append(key)
    if lasting:
        session.tell(
            FindingKind.DRIFT_FOUND,
            "Records stay listed and have no active row, as their detail answers 404 or 410. Check "
            "`detail.url`, or store them without a detail by `rules: [{status: 404, then: empty}]`. If they "
            f"are really gone, run `recrawl run {session.source.name} --mode full --approve-deletes`.",
            subject="missing details",
            samples=lasting,
        )


class Details:
    def __init__(self, session: Session, client: Client, converter: Converter, deliver: Deliver) -> None:
        self._session, self._client, self._converter, self._deliver = session, client, converter, deliver
        self._due_before = _due_before(session)
        self._varies_by_item = _varies_by_item(session.source)
        self._is_addressed_by_key = _is_addressed_by_key(session.source)
        cursor = session.source.cursor
        self._slack = MICROSECONDS_OF_SLACK if cursor and cursor.type == "time" else 0
        self.failure: str | None = None
        self._in_a_row = self._found = self._not_found = 0
        self.has_missed_any = False  # since the last `take_failure`
        self.unexplained_keys: list[Key] = []  # some listed keys without a detail, that may not be deleted
        self._rekeyed: dict[Key, Key] = {}  # listed keys, and the other key that their detail has

    def identify(self, chunk: Chunk, origin: Origin) -> list[Identity]:
        return [self._converter.identify(raw, chunk.url, origin.item) for raw in chunk.records]

    def deliveries(
        self, chunk: Chunk, listed: list[Identity], origin: Origin
    ) -> Iterator[tuple[int | None, Delivery, DueDetail | None]]:
        """Each with its record's place, and what to ask again. The last holds all that were spared."""
        session = self._session
        is_backfill = session.run.mode == "backfill"
        keys, item = [record.key for record in listed], origin.item if self._varies_by_item else None
        known = {} if is_backfill else listed_hashes(session, keys, self._due_before, item)
        spared = Delivery(origin)
        for place, (raw, record) in enumerate(zip(chunk.records, listed, strict=True)):
            if record.key and known.get(place) == record.digest:
                spared.unchanged.append(record.key)
                continue
            try:
                whole = raw
                if not record.tombstone:
                    whole = with_detail(
                        session.source, self._client, raw, origin.item, has_row=place in known
                    )
            except (BadAnswer, FetchError) as error:
                self._in_a_row += 1
                if isinstance(error, Cancelled) or self._in_a_row >= FAILURES_IN_A_ROW:
                    raise
                self.failure = self.failure or f"a detail cannot be read (`rules` can accept that): {error}"
                continue
            self._in_a_row = 0
            self._found += whole is not None
            self._not_found += whole is None and place not in known
            if whole is not None:
                batch = self._converter.from_records([whole], chunk.url, origin.item)
                if record.key and len(batch) == 1 and (stored := batch.keys()[0]) != record.key:
                    self._rekeyed[record.key] = stored
                lags = self._lags(batch, record)
                delivery = self._deliver(batch, origin, None if lags else record.digest)
            else:
                self.has_missed_any = True
                # A new record's detail may not be there yet, and that of an active row may be back soon.
                lags = session.run.mode == "incremental" or known.get(place) is not None
                is_explained = place in known and self._is_addressed_by_key
                if record.key and not is_explained and len(self.unexplained_keys) < MOST_REMEMBERED:
                    self.unexplained_keys.append(record.key)
                # With no version: the listing's may be older than the one that an earlier detail gave.
                delivery = Delivery(origin, tombstones=[Tombstone(record.key, None)] if record.key else [])
            key = record.key if lags else None
            yield (
                place,
                delivery,
                DueDetail(key, origin.item, chunk.url, freeze(raw), whole is None) if key else None,
            )
        yield None, spared, None

    def _lags(self, batch: Batch, listed: Identity) -> bool:
        own = [version for version in batch.versions if version is not None]
        return listed.version is not None and bool(own) and max(own) + self._slack < listed.version

    def take_failure(self) -> str | None:
        """Why a record was passed over since the last call, if one was."""
        failure, unexplained = self.failure, 0 if self._found else self._not_found
        listed, stored, found = len(self._rekeyed), len(set(self._rekeyed.values())), self._found
        self.failure, self._in_a_row, self._found, self._not_found = None, 0, 0, 0
        self._rekeyed, self.has_missed_any = {}, False
        # A few records may have been merged into others, whose details they then answer with.
        if listed - stored >= max(FAILURES_IN_A_ROW, found / 2):
            return (
                f"the details of {listed:,} listed records have only {count(stored, 'key')} between them, "
                "so they are those of other records: check `detail.url` and `detail.records`"
            )
        # A full pass asks again for every record that has no detail, so there alone it is no sign.
        if unexplained >= FAILURES_IN_A_ROW and (
            self._session.run.mode == "incremental" or table_is_empty(self._session)
        ):
            return f"all {unexplained:,} details of new records answered 404: check `detail.url`"
        return failure

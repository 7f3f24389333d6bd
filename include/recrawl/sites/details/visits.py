"""In a run: which details of a listing are due, and what their visits add to the listing's."""

import time
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from recrawl.fetch.validators import Validators
from recrawl.records.convert import Detail, ListedRecord
from recrawl.records.extract.page import Page
from recrawl.sites import schedule
from recrawl.sites.details.reader import DetailFailed, DetailReader
from recrawl.sites.packing import digest, pack, unpack
from recrawl.sites.revisit import learn
from recrawl.sites.visit.audit import lying_validators
from recrawl.sites.visit.body import GARBLED
from recrawl.sites.visit.holdings import Terms
from recrawl.store.counts import Count
from recrawl.store.findings import Finding, FindingKind
from recrawl.store.runs import storable
from recrawl.store.session import Session
from recrawl.store.sites import details
from recrawl.store.sites.details import DetailPage
from recrawl.store.sites.visits import ClaimedPage, Visit


class Listed(NamedTuple):
    """What a listing says of a record."""

    hash: str
    texts: list[str]


class DetailVisit(NamedTuple):
    page: DetailPage
    found: Detail
    has_changed: bool = False
    requests: int = 0
    liars: Sequence[str] = ()
    is_garbled: bool = False


class DetailVisitor:
    """Safe to share between threads."""

    def __init__(self, session: Session, reader: DetailReader, terms: Terms) -> None:
        self.reader, self.terms = reader, terms
        self._db, self._source, self._run = session.reader.db, session.source, session.run
        self._state = session.state()
        self._telling = [
            name
            for name, field in session.source.fields.items()
            if not (field.volatile or field.value or field.from_ == "detail")
        ]

    def listed(self, record: ListedRecord) -> Listed:
        values = [record.raw.get(name) for name in self._telling]
        return Listed(digest(ascii(values).encode()), [value for value in values if isinstance(value, str)])

    def visit_all(
        self, listing: ClaimedPage, listed: dict[str, Listed]
    ) -> tuple[dict[str, DetailVisit], list[DetailPage]]:
        """`listed` is by the URL of the detail. Also returns the pages that are to be stored."""
        known = details.known(self._db, self._source, listed)
        audited = (
            min(known.values(), key=lambda page: page.visited_at).url if listing.audit and known else None
        )
        due = [
            url for url in listed if url == audited or self._is_due(listing, known.get(url), listed[url].hash)
        ]
        never = DetailPage("", self._run.started_at, self._run.scheduled_at, "is not stored")
        spared = {}
        for url in listed.keys() - due:
            page = known.get(url) or never._replace(url=url)
            found = self._stored_values(page)
            if isinstance(found, DetailFailed) and not (page.note or listing.stored):
                due.append(url)  # `fields` may be written for a later version of it.
            else:
                spared[url] = DetailVisit(page, found)
        is_whole = listing.wanted == "backfill"
        visits = self.reader.for_each(
            lambda url: self._visit(url, known.get(url), listed[url], is_whole=is_whole or url == audited),
            due,
        )
        return spared | visits, [visit.page for visit in visits.values()]

    def next_due(self, page: DetailPage) -> datetime | None:
        if page.note:
            return self.terms.scheduled_at
        rule = self.terms.site.revisit_for(page.url)
        return schedule.after_reading(rule, None, page.history, page.scheduled_at, page.visited_at).next_due

    def _is_due(self, listing: ClaimedPage, last: DetailPage | None, listed_hash: str) -> bool:
        run, state = self._run, self._state
        if run.mode == "replay":
            return False
        if last is None or last.listed_hash is None:
            return True
        if last.visited_at >= run.started_at:
            # Another listing names it too, or this one is read again and may have changed meanwhile.
            return listing.run_id == run.id and not listing.stored and listed_hash != last.listed_hash
        if last.note or listing.wanted == "backfill":
            return True
        due = self.next_due(last)
        if state.pass_started_at and last.visited_at < state.pass_started_at and (due or state.pass_by_hand):
            return True
        # After an edit of `fields`, a stored listing says other things though nothing has changed.
        return not listing.stored and (
            listed_hash != last.listed_hash or bool(due and due <= run.scheduled_at)
        )

    def _stored_values(self, page: DetailPage) -> Detail:
        try:
            return (
                DetailFailed(page.note.partition(": ")[0]) if page.note else self.reader.values(_stored(page))
            )
        except DetailFailed as failure:
            return failure

    def _visit(self, url: str, last: DetailPage | None, listed: Listed, *, is_whole: bool) -> DetailVisit:
        terms, reader, now = self.terms, self.reader, self._db.time_of(time.monotonic())
        last = last or DetailPage(url, now, terms.scheduled_at)
        page = last._replace(
            visited_at=now, scheduled_at=terms.scheduled_at, listed_hash=listed.hash, note=None
        )
        requests, body, is_garbled = 0, None, False
        try:
            response = reader.request(url, None if is_whole else _validators(last, terms.distrusted))
            requests = response.attempts
            if response.status == 304 and response.url != last.address:
                # The redirects end elsewhere now, and the validators were another page's.
                response = reader.request(url, None)
                requests += response.attempts
            if response.status == 304:
                raw, has_changed = reader.values(_stored(last)), False
            else:
                document = reader.page_of(
                    url, response, was_there=last.address == url and not terms.believes_all
                )
                body = pack(response.body)
                raw, usual = reader.values(document), None if terms.believes_all else terms.usual
                has_changed = not last.body or reader.has_changed(
                    _stored(last), document, raw, usual, listed.texts
                )
                is_garbled = document.may_have_garbled(raw.values())
                page = page._replace(
                    address=response.url, content_type=storable(response.content_type), body=body
                )
        except DetailFailed as failure:
            page = page._replace(note=storable(failure.note)[:500], doubted_body=body or last.doubted_body)
            return DetailVisit(page, failure, True, requests + failure.attempts)
        # They would outlast the mending of its charset.
        etag, last_modified = Validators() if is_garbled else response.validators
        page = page._replace(etag=etag, last_modified=last_modified, doubted_body=None)
        if not last.body or last.note:
            return DetailVisit(page, raw, True, requests, is_garbled=is_garbled)
        history = learn(last.history, (now - last.visited_at).total_seconds(), has_changed)
        is_comparable = has_changed and page.address == last.address
        stuck = lying_validators(last.etag, last.last_modified, response) if is_comparable else []
        liars = [name for name in stuck if name not in terms.distrusted]
        return DetailVisit(page._replace(history=history), raw, has_changed, requests, liars, is_garbled)


class Joining:
    """The details of one visit to one listing. The converter calls it with the listing's records."""

    def __init__(self, visitor: DetailVisitor, listing: ClaimedPage) -> None:
        self._visitor, self._listing = visitor, listing
        self.visits: dict[str, DetailVisit] = {}
        self._fresh: list[DetailPage] = []

    def __call__(self, records: Sequence[ListedRecord]) -> list[Detail]:
        visitor = self._visitor
        urls = [visitor.reader.url_of(record.link) for record in records]
        listed = {url: visitor.listed(record) for url, record in zip(urls, records, strict=True) if url}
        self.visits, self._fresh = visitor.visit_all(self._listing, listed)
        for url, anchors in visitor.reader.anchors_of(records).items():
            if isinstance((visit := self.visits[url]).found, dict):
                try:
                    visitor.reader.refuse_if_shared(_stored(visit.page), anchors)
                except DetailFailed as failure:
                    noted = visit.page._replace(note=failure.note)
                    self.visits[url] = visit._replace(page=noted, found=failure, has_changed=True)
        return [self.visits[url].found if url else {} for url in urls]

    @property
    def has_changed(self) -> bool:
        return any(visit.has_changed for visit in self.visits.values())

    def added_to(self, visit: Visit) -> Visit:
        """The listing is due when its first detail is, whatever its `lastmod` says."""
        state, visits, now = visit.state, self.visits.values(), self._visitor.terms.scheduled_at
        failed = [each for each in visits if isinstance(each.found, DetailFailed)]
        if (
            times := [now]
            if failed
            else [due for each in visits if (due := self._visitor.next_due(each.page))]
        ):
            own = [state.next_due] if state.next_due and not state.vouched else []
            state = state._replace(next_due=min(times + own), vouched=False, learns=False)
        liars = [*visit.liars, *(name for each in visits for name in each.liars)]
        visit = visit._replace(state=state, details=self._fresh, liars=liars)
        garbled = [GARBLED] if any(each.is_garbled for each in visits) else []
        visit = visit.counting({Count.PAGE_REQUESTS: sum(each.requests for each in visits)}, *garbled)
        return visit.counting({}, _finding(failed[0])) if failed else visit


def _finding(failed: DetailVisit) -> Finding:
    message = (
        f"Detail pages fail: {failed.page.url} {failed.page.note or failed.found}. Their records are "
        "quarantined, their rows keep their values, and each run asks again. `exclude` a page to do without."
    )
    return Finding(FindingKind.DRIFT_FOUND, "details", message)


def _validators(last: DetailPage, distrusted: Collection[str]) -> Validators | None:
    etag = None if "etag" in distrusted else last.etag
    last_modified = None if "last_modified" in distrusted else last.last_modified
    return Validators(etag, last_modified) if last.body and (etag or last_modified) else None


def _stored(page: DetailPage) -> Page:
    assert page.body
    return Page(page.address or page.url, unpack(page.body), page.content_type or "")

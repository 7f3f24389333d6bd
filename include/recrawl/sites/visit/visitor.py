"""Visiting one page: the cheapest request that will do. What its answer means is decided in `outcomes`."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

from recrawl.fetch.errors import Cancelled, FetchError, HostPaused, RobotsUnavailable
from recrawl.fetch.messages import Fetcher, Request
from recrawl.fetch.validators import Validators
from recrawl.records.extract.displacement import Displacement
from recrawl.records.extract.page import Page
from recrawl.sites.details.reader import DetailReader
from recrawl.sites.details.visits import DetailVisitor, Joining
from recrawl.sites.listings.anchors import anchored, entry_after_move
from recrawl.sites.packing import digest, pack, pack_lines, unpack
from recrawl.sites.refresh import RefreshFollower
from recrawl.sites.scope import Scope, without_parameters
from recrawl.sites.visit import echoes, outcomes
from recrawl.sites.visit.body import BodyParser, ParsedBody
from recrawl.sites.visit.holdings import Terms
from recrawl.sites.visit.landmarks import may_have_had
from recrawl.source.patterns import PatternTooSlow
from recrawl.store.counts import Count
from recrawl.store.database import DatabaseError
from recrawl.store.findings import Finding, FindingKind
from recrawl.store.runs import storable
from recrawl.store.session import Session
from recrawl.store.sites import links, listings
from recrawl.store.sites.evidence import NEVER
from recrawl.store.sites.past import Past
from recrawl.store.sites.visits import ClaimedPage, StoredBody, Visit, stored_body
from recrawl.store.writing.fill import fills, watched_fields
from recrawl.store.writing.losses import LossFinder

RESPELLED = "`strip_params` makes it another URL"
# A parsed page takes many times its size, so few large ones are read at once, however many are fetched.
LARGE_PAGE, LARGE_READERS = 128 * 1024, 2


class Visitor:
    """Safe to share between threads. Raises only what concerns the whole host or run."""

    def __init__(
        self, session: Session, fetcher: Fetcher, scope: Scope, details: DetailReader | None
    ) -> None:
        source, state, run = session.source, session.state(), session.run
        assert source.site
        self._fetcher, self._scope = RefreshFollower(fetcher), scope
        self._run_id, self._time_of = run.id, session.db.time_of
        self._skips_cache = run.mode == "full" and (state.pass_by_hand or bool(state.distrusted))
        # Where the URL is the key, a copy has a row of its own, which only `strip_params` may take away.
        self._session_ids = links.session_parameters(session) if source.key_fields else []
        watched = watched_fields(source, state.fill)
        self._parser = BodyParser(source, scope, Past(session.reader.db, source.name).frames)
        self._displacement = Displacement(source)
        self._terms = Terms(
            source.site,
            scope,
            run.scheduled_at,
            source.key_fields,
            offers_all_links=run.mode != "incremental",
            watched=watched,
            distrusted=state.distrusted,
            usual=watched or fills(source, state.fill).keys(),
            believes_all=run.mode == "backfill" and run.approve_deletes,
            flags_unlisted=source.flags_unlisted,
            keeps_cookies=source.http.cookies or bool(source.http.auth and source.http.auth.as_ == "form"),
        )
        self._details = DetailVisitor(session, details, self._terms) if details else None
        self._reading = session.reader
        self._losses = LossFinder(self._reading, self._parser.converter)
        may_wait = details or source.hook
        self._large_readers = None if may_wait else ThreadPoolExecutor(LARGE_READERS, "recrawl-read")

    def visit(self, page: ClaimedPage) -> Visit:
        now, counts = self._time_of(time.monotonic()), Counter[Count]()
        if page.wanted != "reread" and page.stored:
            page = self._with_landmarks(page)
        visit, terms = Visit(page, page.last._replace(visited_at=now, note=None), now), self._terms
        if why := self._why_given_up(page):
            visit = outcomes.given_up(visit, why, terms, is_certain=why == RESPELLED)
        elif page.depth and (plain := self._without_session_id(page.url)):
            visit = outcomes.given_up(visit, "it carries a session id", terms, is_certain=False)
            # Only once, or the copy would keep a page alive that has lost its links.
            visit = visit._replace(links=[] if page.last.state == "skipped" else [plain])
        elif "#" in page.url and not (self._parser.reads_pages and (page.feed_entry or {}).get("link")):
            document = Page(page.url, b"", "")
            visit = self._parsing(
                visit, page.url, document, lambda body: outcomes.without_page(visit, body, terms)
            )
        elif page.stored:
            visit = self._in_turn(page.last.body_size or 0, partial(self._reread, visit))
        else:
            visit = self._fetch(visit, counts)
        counts[Count.PAGE_REQUESTS] += visit.counts.get(Count.PAGE_REQUESTS, 0)
        outcome = Count(visit.state.outcome or Count.FAILED)
        if page.run_id != self._run_id:
            counts[outcome] += 1
        elif page.last.outcome and outcome in (Count.FETCHED, Count.GONE, Count.FAILED):
            # A page that this run reads twice is counted once, by what matters more.
            counts[outcome] += 1
            counts[Count(page.last.outcome)] -= 1
        has_changed = outcome == Count.FETCHED and page.last.records_hash
        found = [Finding(FindingKind.CHANGED, "", "Pages whose records changed.")] if has_changed else []
        return visit.counting(counts, *found)

    def _without_session_id(self, url: str) -> str | None:
        plain = without_parameters(url, self._session_ids.__contains__) if self._session_ids else url
        return None if plain == url else plain

    def _with_landmarks(self, page: ClaimedPage) -> ClaimedPage:
        """For a page that was read before landmarks were kept."""
        last = page.last
        with suppress(Exception):  # It then has nothing to be compared with.
            document = _stored(page)
            last = last._replace(
                landmarks=self._parser.parse(page, document.url, document).landmarks.encoded()
            )
        return page._replace(last=last, stored=None)

    def _why_given_up(self, page: ClaimedPage) -> str | None:
        scope, url = self._scope, page.url.partition("#")[0]
        if scope.normalise(url) != url:
            return RESPELLED
        if why := scope.skipped(url):
            return "it is outside the source's hosts" if why == "out_of_scope" else "`exclude` matches it"
        if page.depth > self._terms.site.max_depth and scope.seeds:
            return "it lies beyond `max_depth`"
        is_listed = page.depth == 0 and (scope.yields_records(url) or url in scope.seeds)
        is_wanted = is_listed or scope.wants_link(url)
        return None if is_wanted else "neither `include` nor `follow` matches it"

    def _parsing(
        self, visit: Visit, address: str, document: Page, then: Callable[[ParsedBody], Visit]
    ) -> Visit:
        join = Joining(self._details, visit.page) if self._details else None
        try:
            page = self._with_entry_of(address, visit.page)
            body = self._parser.parse(page, address, document, join)
            if address != page.url and page.feed_entry and self._reading.source.reads_feed:
                body = body._replace(borrows_entry=page.feed_entry is visit.page.feed_entry)
            if body.batch is not None:
                self._losses.note(body.batch, address, document)
            if not join:
                return then(body)
            is_as_before = digest(document.body) == visit.page.last.body_hash
            links = [url for url in body.links if not (self._terms.site.records and url in join.visits)]
            if body.withheld and self._terms.site.records:
                body = body._replace(withheld=[url for url in body.withheld if url not in join.visits])
            return join.added_to(
                then(body._replace(links=links, has_other_details=is_as_before or join.has_changed))
            )
        except (PatternTooSlow, Cancelled, HostPaused, RobotsUnavailable, DatabaseError):
            raise
        except Exception as error:  # Whatever a body does to a parser costs that page alone.
            why = f"{type(error).__name__}: {error}"
            return outcomes.failed(visit, "a body that cannot be parsed", why, self._terms)

    def _with_entry_of(self, address: str, page: ClaimedPage) -> ClaimedPage:
        """A page that has moved gives the row of another, whose own feed entry outweighs its old one."""
        source = self._reading.source
        if address == page.url or not source.reads_feed:
            return page
        entry = listings.feed_pages(self._reading.db, source.name, [address])[address].own_entry
        return page._replace(
            feed_entry=entry_after_move(page.feed_entry, entry, by_id=source.is_keyed_by_entry)
        )

    def _fetch(self, visit: Visit, counts: Counter[Count]) -> Visit:
        page, terms = visit.page, self._terms
        try:
            receipt = self._request(page, self._validators(page), counts)
            if receipt.response.status == 304 and outcomes.leads_elsewhere(page, receipt):
                receipt = self._request(page, None, counts)
            if receipt.response.status == 304 and self._details:
                receipt = self._with_stored_body(page, receipt) or self._request(page, None, counts)
        except (Cancelled, HostPaused, RobotsUnavailable):
            raise
        except FetchError as error:
            counts[Count.PAGE_REQUESTS] += error.attempts
            return outcomes.after_error(visit, error, terms)
        has_details = self._details and receipt.response.status in (200, 203, 304)
        if not (has_details or outcomes.needs_parsing(page, receipt)):
            return outcomes.after_response(visit, receipt, None, terms)
        return self._in_turn(len(receipt.response.body), partial(self._read, visit, receipt))

    def _in_turn(self, size: int, read: Callable[[], Visit]) -> Visit:
        readers = self._large_readers
        return readers.submit(read).result() if readers and size > LARGE_PAGE else read()

    def _reread(self, visit: Visit) -> Visit:
        page = visit.page
        assert page.stored
        document, reread = _stored(page), Visit(page, page.last, page.stored.fetched_at)
        return self._parsing(
            visit, document.url, document, lambda body: outcomes.after_rereading(reread, body, self._terms)
        )

    def _read(self, visit: Visit, receipt: outcomes.Receipt) -> Visit:
        page, terms, response = visit.page, self._terms, receipt.response
        packed = pack(response.body) if terms.site.store_pages else None
        read = visit._replace(body=StoredBody(receipt.read_at, storable(response.content_type), packed))
        document = Page(response.url, response.body, response.content_type)

        def judge(body: ParsedBody) -> Visit:
            judged = outcomes.after_response(read, receipt, self._minding_echoes(page, receipt, body), terms)
            if why := self._why_misread(judged, document):
                return outcomes.after_response(read, receipt, body._replace(misread=why), terms)
            return judged

        visit = self._parsing(visit, receipt.address or page.url, document, judge)
        return visit._replace(doubted=read.body) if visit.state.state == "blank" and not visit.body else visit

    def _why_misread(self, visit: Visit, document: Page) -> str | None:
        """Only a page that would change its rows is compared with its stored body."""
        page, state = visit.page, visit.state
        would_change = (
            page.last.changed_at and state.holds and (state.state, state.outcome) == ("live", Count.FETCHED)
        )
        if not (would_change and self._displacement.fields) or self._terms.believes_all:
            return None
        stored = stored_body(self._reading, page.url) if self._terms.site.store_pages else None
        was_read = partial(may_have_had, page.last.landmarks)
        return stored and self._displacement.why(_stored(page._replace(stored=stored)), document, was_read)

    def _minding_echoes(self, page: ClaimedPage, receipt: outcomes.Receipt, body: ParsedBody) -> ParsedBody:
        is_unknown = page.depth > 0 and not page.last.records_hash
        if not (is_unknown and (above := echoes.folders_above(body.landed, body.links))):
            return body
        # An edit to the page that is served reaches this one, which is always due, before it does its twins.
        was_one = page.last.note == echoes.NOTE and not self._terms.believes_all
        is_one = (
            was_one
            or links.twins(self._reading, above, receipt.body_hash, pack_lines(body.links)) >= echoes.TWINS
        )
        return body._replace(is_echo=is_one)

    def _with_stored_body(self, page: ClaimedPage, receipt: outcomes.Receipt) -> outcomes.Receipt | None:
        """A listing that has not changed is still parsed, since its details may have."""
        stored = stored_body(self._reading, page.url)
        if stored is None or digest(body := unpack(stored.packed or b"")) != page.last.body_hash:
            return None
        response = replace(receipt.response, body=body, headers={"Content-Type": stored.content_type})
        return receipt._replace(response=response, body_hash=digest(body))

    def _validators(self, page: ClaimedPage) -> Validators | None:
        distrusted = self._terms.distrusted
        etag = None if "etag" in distrusted else page.last.etag
        last_modified = None if "last_modified" in distrusted else page.last.last_modified
        may_ask = (etag or last_modified) and outcomes.is_extracted(page) and not page.audit
        # Asked whole, a page that lags also shows whether its validators are stuck.
        may_ask = may_ask and not (page.last.rechecks == 1 and page.wanted != "lastmod")
        return Validators(etag, last_modified) if may_ask else None

    def _request(
        self, page: ClaimedPage, validators: Validators | None, counts: Counter[Count]
    ) -> outcomes.Receipt:
        # Wherever the body must be newer than something that we know, the cache is only refreshed.
        may_be_cached = (
            page.wanted in ("new", "due", "full")
            and page.lastmod == page.last.read_lastmod
            and page.last.state in ("new", "live")
            and page.last.next_due != NEVER  # It was made due on purpose.
            and not (
                page.audit or page.last.strikes or page.last.rechecks or self._skips_cache or self._details
            )
        )
        request = Request(
            page.url.partition("#")[0],
            validators=validators,
            cache="use" if may_be_cached else "refresh",
            follow=self._may_follow,
            last_etag=None if self._terms.believes_all else page.last.etag,
        )
        response = self._fetcher.send(request)
        counts[Count.PAGE_REQUESTS] += response.attempts
        if not response.from_cache:
            counts[Count.CONDITIONAL] += validators is not None
            counts[Count.NO_VALIDATORS] += response.status == 200 and not any(response.offered)
        landed = anchored(self._scope.normalise(response.url), page.url) if response.redirected else None
        landed = None if landed == page.url else landed
        address, read_at = landed if response.moved else None, self._time_of(response.requested_at)
        detour = None if response.moved else landed
        return outcomes.Receipt(response, read_at, address, digest(response.body), detour)

    def _may_follow(self, url: str) -> bool:
        normalised = self._scope.normalise(url)
        return normalised is not None and not self._scope.skipped(normalised)


def _stored(page: ClaimedPage) -> Page:
    assert page.stored
    last, body = page.last, unpack(page.stored.packed or b"")
    return Page(last.address or page.url, body, page.stored.content_type, last.landed)

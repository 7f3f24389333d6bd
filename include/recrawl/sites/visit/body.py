"""Parsing a page's body into all that the decisions ask of it."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

from recrawl.records.batch import Batch
from recrawl.records.convert import Converter, Join
from recrawl.records.extract.page import Page
from recrawl.sites.links.finder import find_canonical, find_links
from recrawl.sites.links.paging import next_page
from recrawl.sites.listings.anchors import anchored
from recrawl.sites.scope import Scope
from recrawl.sites.visit.empty_lists import frame_if_run_empty, frame_of, with_lack, without_lack
from recrawl.sites.visit.landmarks import Landmarks, Surveyor
from recrawl.sites.visit.left_out import leaves_out_items
from recrawl.sites.visit.logins import is_login
from recrawl.sites.visit.unmatched import Unmatched, refined
from recrawl.source import Source
from recrawl.store.findings import Finding, FindingKind
from recrawl.store.sites.lists import Lack
from recrawl.store.sites.visits import ClaimedPage
from recrawl.store.writing.fill import leave_out_entry

GARBLED = Finding(
    FindingKind.WARNING,
    "charset",
    "Text may be garbled: the bytes or the <meta> of some pages do not fit the charset that their server "
    "states. They are read whole at each visit until that is mended.",
)


class ParsedBody(NamedTuple):
    landed: str  # where the redirects ended
    batch: Batch | None  # None where the page is read only for its links
    links: list[str]
    canonical: str | None
    landmarks: Landmarks
    is_login: bool
    title: str | None = None
    frame: str | None = None
    next_page: str | None = None
    has_run_empty: bool = False
    has_other_details: bool = False  # so its records may have changed, though it has not
    is_garbled: bool = False  # perhaps, by a wrong charset
    is_echo: bool = False  # see `echoes`
    misread: str | None = None  # how a selector has come to read another element
    borrows_entry: bool = False  # its feed fields are from the entry of a URL that redirects to it
    withheld: list[str] | None = None  # see `PageLinks`


def _has_fresh_entry(page: ClaimedPage) -> bool:
    """An entry that its row has taken already may have scrolled off long ago, and so shows the past."""
    last = page.last
    is_taken = last.state == "live" and last.records_hash and not (last.reread or page.has_quarantined)
    return bool(page.feed_entry) and not is_taken


class BodyParser:
    """Safe to share between threads."""

    def __init__(self, source: Source, scope: Scope, frames: Callable[[], list[str]] = list) -> None:
        assert source.site
        self._source, self._site, self._scope = source, source.site, scope
        self.converter, self._surveyor = Converter(source), Surveyor(source)
        self._unmatched = Unmatched(source, frames)
        self.reads_pages = self._surveyor.reads_pages

    def parse(self, page: ClaimedPage, address: str, document: Page, join: Join | None = None) -> ParsedBody:
        """`address` is the URL that its records belong to."""
        scope, records = self._scope, self._site.record_selector
        if self._site.seeds:
            links, canonical, withheld = find_links(document, scope)
        else:
            links, withheld = [], None
            canonical = None if self._source.key_fields else find_canonical(document, scope)
        landed = anchored(scope.normalise(document.url), page.url) or address
        may_be_login = landed != page.url and self.reads_pages
        login = may_be_login and is_login(page.url, document, has_moved=landed == address)
        following = next_page(document, scope) if scope.reads_lists else None
        document.belongs_to(address, landed)
        batch = (
            self.converter.from_page(document, page.feed_entry, join)
            if scope.yields_records(address)
            else None
        )
        if batch is not None and self._source.reads_feed and not _has_fresh_entry(page):
            leave_out_entry(batch)
        landmarks = self._surveyor.survey(document, batch, links)
        canonical = None if "#" in page.url else canonical
        body = ParsedBody(landed, batch, links, canonical, landmarks, login, withheld=withheld)
        if batch is not None and document.may_have_garbled(chain.from_iterable(batch.values)):
            body = body._replace(is_garbled=True)
        if scope.may_be_paged_hub(address):
            return body._replace(next_page=next_page(document, scope))
        if batch is None and following and records and document.tree.css_first(records):
            return body._replace(next_page=following)
        if batch is not None and batch.blank and self._site.records and not page.last.holds:
            is_asked_again = page.is_listed and page.last.checked_at is None
            own, noindex = without_lack(page.last.frame), landmarks.noindex
            lack = self._unmatched.lack(document, own, noindex=noindex, is_asked_again=is_asked_again)
            frame = with_lack(own, refined(lack, document, landmarks, scope))
            return body._replace(title=document.title[:200] if records else None, frame=frame)
        if batch is None or not records:
            return body._replace(next_page=following) if batch and scope.is_a_list(len(batch)) else body
        body = body._replace(title=document.title[:200])
        if batch.blank:
            frame = frame_if_run_empty(document, page.last.title, page.last.frame)
            return body._replace(frame=frame, has_run_empty=frame is not None)
        lack = Lack.PARTIAL if leaves_out_items(document, self._source) else None
        return body._replace(frame=with_lack(frame_of(document, records), lack), next_page=following)

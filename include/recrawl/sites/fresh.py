"""Reading a site from its start for `verify`, whole or by sample, with none of the state that runs keep."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

from recrawl.errors import RecrawlError
from recrawl.fetch.client import Client
from recrawl.fetch.errors import Disallowed, FetchError, HostPaused, OutOfScope, RobotsUnavailable
from recrawl.fetch.messages import Fetcher, Request, Response
from recrawl.records.batch import Batch
from recrawl.records.convert import Converter
from recrawl.records.extract.page import Page
from recrawl.sites.blind_spots import BlindSpots, Sight
from recrawl.sites.details.reader import DetailReader, FreshJoining
from recrawl.sites.links import orphans
from recrawl.sites.links.finder import PageLinks, find_canonical, find_links
from recrawl.sites.links.paging import next_page
from recrawl.sites.links.sessions import SessionFinder
from recrawl.sites.links.withheld import why_too_deep, why_withheld
from recrawl.sites.listings.anchors import anchored, entry_after_move
from recrawl.sites.listings.plain_walk import Entries
from recrawl.sites.packing import digest
from recrawl.sites.refresh import RefreshFollower
from recrawl.sites.scope import Scope
from recrawl.sites.visit.copies import is_no_copy, original_of
from recrawl.sites.visit.landmarks import Surveyor
from recrawl.sites.visit.left_out import leaves_out_items
from recrawl.sites.visit.logins import is_login
from recrawl.sites.visit.unmatched import CAUSES, Unmatched
from recrawl.source import Source
from recrawl.store.comparison import Comparison, FreshOutcome, PageToRead
from recrawl.store.sites.lists import Lack

ENTRIES_AT_ONCE = 5000
PAGES_AT_ONCE = 50
# Links that lead to twice the pages that runs have found, and so many more, are taken for a trap.
SPARE_PAGES = 1000
# After so many pages that cannot be read, the answer will be "incomplete" anyway.
MOST_GAPS = 100


class FreshPage(NamedTuple):
    outcome: FreshOutcome
    note: str | None = None
    links: Sequence[str] = ()
    batch: Batch | None = None
    address: str = ""
    is_gap: bool = False
    next_page: str | None = None
    withheld: Sequence[str] = ()
    landmarks: str | None = None
    is_closed: bool = False  # to us, by its server or by robots.txt
    lack: str | None = None  # see `Sight`
    is_expected: bool = False
    is_partial: bool = False
    body_hash: str = ""


class FreshSite:
    def __init__(
        self,
        source: Source,
        client: Client,
        fetcher: Fetcher,
        details: DetailReader | None,
        comparison: Comparison,
    ) -> None:
        assert source.site
        self._source, self._site, self._comparison = source, source.site, comparison
        self._client, self._fetcher = client, RefreshFollower(fetcher)
        self._scope, self._converter = Scope(source), Converter(source)
        self._details = details
        self._seeds = set(self._scope.seeds)
        self._sessions = SessionFinder(())
        self._surveyor = Surveyor(source)
        self._needs_entry, self._by_id = source.reads_feed, source.is_keyed_by_entry
        frames = comparison.past.frames() if self._site.record_selector else []
        self._emptied = comparison.past.emptied() if self._site.records else set()
        self._unmatched = Unmatched(source, lambda: frames)
        self._blind_spots: BlindSpots | None = None  # a sample has none
        self._withheld: dict[str, str] = {}  # why the links to some pages are not followed
        self.gaps: list[str] = []
        self.is_whole = False
        self.may_shift = source.site.records is not None

    def read(self, sample: int | None) -> None:
        comparison = self._comparison
        self.gaps, self.is_whole = [], sample is None
        try:
            self._read_listings()
            if sample is not None:
                comparison.add_pages(
                    PageToRead(url, 0) for url in self._seeds if self._scope.yields_records(url)
                )
                comparison.add_pages_of_rows(held_too=True)
                comparison.keep_some_pages(sample)
                self._read_pages()
                return
            self._blind_spots = blind_spots = BlindSpots(self._scope, comparison)
            comparison.add_pages(PageToRead(url, 0) for url in self._seeds)
            self._read_pages()
            self.gaps += blind_spots.of_linked_pages()
            self._note_withheld_links()
            # An entry that scrolls off a feed is not deleted, whatever `deletes.unlisted` says.
            if self._site.feeds or not self._source.flags_unlisted:
                comparison.add_pages_of_rows(held_too=False, need_links=orphans.are_possible(self._source))
                self._read_pages()
                self.gaps += () if self._site.records else blind_spots.of_unlinked_pages()
        except (HostPaused, RobotsUnavailable, _GaveUp) as error:
            self.gaps.insert(0, str(error))

    def _read_listings(self) -> None:
        entries = Entries(self._source, self._client, feed_pages=self._comparison.feed_pages)
        scope, count = self._scope, 0
        pages = (
            PageToRead(url, 0, entry.feed)
            for entry in entries
            if (url := entry.normalised)
            and not scope.skipped(url)
            and (scope.yields_records(url) or (self.is_whole and scope.follows(url)))
        )
        while some := list(islice(pages, ENTRIES_AT_ONCE)):
            self._comparison.add_pages(some)
            count += len(some)
        self.gaps += entries.problems + entries.losses
        if self._site.sitemaps and not (count or self.gaps):
            self.gaps.append("the sitemaps list no page of this source")

    def _read_pages(self) -> None:
        comparison, linked = self._comparison, 0
        most_linked = 2 * comparison.known_pages() + SPARE_PAGES
        with ThreadPoolExecutor(self._source.http.concurrency) as pool:
            while pages := self._with_former_entries(comparison.next_pages(PAGES_AT_ONCE)):
                try:
                    read = list(pool.map(self._read_page, pages))
                except BaseException:
                    self._client.cancel()
                    raise
                for page, found in zip(pages, read, strict=True):
                    self._keep(page, found)
                comparison.end_pages(
                    [(p.url, f.outcome, f.note, f.landmarks) for p, f in zip(pages, read, strict=True)]
                )
                if len(self.gaps) >= MOST_GAPS:
                    raise _GaveUp(f"it stopped after {len(self.gaps)} failures, such as {self.gaps[0]}")
                linked += sum(bool(page.depth) for page in pages)
                if linked > most_linked and not self._site.has("max_depth"):
                    raise _GaveUp(
                        f"links lead to over {most_linked:,} pages, far more than runs have found, such as "
                        f"{pages[-1].url}: `exclude` them if they are a trap, or set `max_depth`"
                    )
        if self.is_whole and comparison.reopen_copies(is_no_copy):
            self._read_pages()

    def _note_withheld_links(self) -> None:
        withheld, self._withheld = self._withheld, {}
        known = self._comparison.pages_among(withheld)
        self.gaps += [why for url, why in withheld.items() if url not in known]

    def _read_despite_nofollow(self, url: str, found: FreshPage) -> set[str]:
        """The pages that runs knew before their links were withheld, and go on reading."""
        if not (found.withheld and (url in self._seeds or self._comparison.withholds(url))):
            return set()
        withheld = self._sessions.clean(found.withheld)
        known = self._comparison.known_to_runs(withheld)
        self._withheld |= {link: why_withheld(url, link) for link in withheld if link not in known}
        return known

    def _with_former_entries(self, pages: list[PageToRead]) -> list[PageToRead]:
        """A row keeps the values of an entry that has scrolled off, and only the runs know those."""
        if not self._needs_entry:
            return pages
        known = self._comparison.feed_pages([page.url for page in pages])
        return [page._replace(entry=page.entry or known[page.url].entry) for page in pages]

    def _keep(self, page: PageToRead, found: FreshPage) -> None:
        if found.batch is not None:
            self._comparison.add(found.batch, found.address, found.note)
        if found.is_gap:
            self.gaps.append(found.note or page.url)
        may_go_on = page.depth is not None and page.depth < self._site.max_depth
        if self._blind_spots and page.depth is None:
            self._blind_spots.note_unlinked(page.url, gives_rows=found.outcome == "held")
        elif self._blind_spots:
            self._blind_spots.note(page.url, self._sight(found), may_go_on=may_go_on)
        if self.is_whole and page.depth is not None and may_go_on:
            content = tuple(found.batch.hashes) if found.batch else ()
            if (names := self._sessions.read(page.url, content, found.links)) and not self._source.key_fields:
                raise _GaveUp(f"links carry a session id in {names[0]}: add it to `site.strip_params`")
            links = [*self._sessions.clean(found.links), *self._read_despite_nofollow(page.url, found)]
            self._comparison.add_pages(PageToRead(url, page.depth + 1) for url in links)
        elif self.is_whole and page.depth and not self._site.has("max_depth"):
            self._withheld |= {url: why_too_deep(url) for url in self._sessions.clean(found.links)}
        if self.is_whole and found.outcome == "copy" and found.note:
            self._comparison.add_pages([PageToRead(found.note, page.depth, page.entry)])

    def _sight(self, found: FreshPage) -> Sight:
        batch = found.batch if self._scope.reads_lists and found.outcome == "held" else None
        shown = found.links or [found.body_hash]
        return Sight(
            found.address,
            found.links,
            found.withheld,
            found.next_page,
            likeness=None if batch is None else hash((frozenset(batch.keys()), *shown)),
            refusal=found.note if found.is_closed else None,
            why_gone=found.note if found.outcome == "gone" else None,
            lack=found.lack,
            is_expected=found.is_expected,
            is_partial=found.is_partial,
        )

    def _read_page(self, page: PageToRead) -> FreshPage:
        scope, (url, _, anchor) = self._scope, page.url.partition("#")
        if not self._may_request(url) or (page.depth is None and not scope.yields_records(url)):
            return FreshPage("gone", "its page is no longer part of the source")
        if anchor and page.entry and not (self._surveyor.reads_pages and page.entry["link"]):
            join = FreshJoining(self._details, self.gaps) if self._details else None
            batch = self._converter.from_page(Page(page.url, b"", ""), page.entry, join)
            return FreshPage("held", None, (), batch, page.url)
        try:
            response = self._fetcher.send(Request(url, follow=self._may_request))
        except (HostPaused, RobotsUnavailable):
            raise
        except Disallowed as error:
            return FreshPage("refused", str(error), is_closed=True)
        except FetchError as error:
            if isinstance(error, OutOfScope) and url not in self._seeds:
                return FreshPage("gone" if page.depth is None else "refused", str(error), is_closed=True)
            return FreshPage("unread", str(error), is_gap=True)
        if response.status in (404, 410) and url not in self._seeds:
            return FreshPage("gone", f"its page answers {response.status}")
        if response.status in (400, 401, 403, 405) and page.depth and not scope.names(url):
            return FreshPage("refused", f"{url} answered {response.status}", is_closed=True)
        if response.status not in (200, 203):
            return FreshPage("unread", f"{url} answered {response.status}", is_gap=True)
        try:
            return self._parse(page, response)
        except RecrawlError:
            raise
        except Exception as error:
            return FreshPage("unread", f"{url} cannot be parsed: {error}", is_gap=True)

    def _may_request(self, url: str) -> bool:
        normalised = self._scope.normalise(url)
        return normalised is not None and not self._scope.skipped(normalised)

    def _parse(self, page: PageToRead, response: Response) -> FreshPage:
        scope, document = self._scope, Page(response.url, response.body, response.content_type)
        landed = anchored(scope.normalise(response.url), page.url) or page.url
        address = landed if response.moved else page.url
        if landed != page.url and is_login(page.url, document, has_moved=response.moved):
            why = f"{page.url} redirects to the login at {landed}"
            return (
                FreshPage("refused", why, is_closed=True)
                if page.depth
                else FreshPage("unread", why, is_gap=True)
            )
        linked = (
            find_links(document, scope)
            if self._site.seeds
            else PageLinks([], find_canonical(document, scope))
        )
        may_be_copy = not (page.is_own or self._source.key_fields or "#" in page.url)
        may_be_copy &= linked.canonical != page.url
        if original := may_be_copy and original_of(address, linked.canonical, scope):
            document.belongs_to(address, landed)
            batch = self._converter.from_page(document, page.entry) if scope.yields_records(address) else None
            found = FreshPage("copy", original, linked.urls, withheld=linked.withheld or ())
        else:
            found = self._read_records(page, response, document, linked, landed, address)
            batch = found.batch
        if batch is None or self._source.key_fields:
            return found
        return found._replace(landmarks=self._surveyor.survey(document, batch, []).encoded())

    def _read_records(
        self,
        page: PageToRead,
        response: Response,
        document: Page,
        linked: PageLinks,
        landed: str,
        address: str,
    ) -> FreshPage:
        scope, links, withheld = self._scope, linked.urls, linked.withheld or []
        detour = f"its page redirects to {landed}" if landed != page.url else None
        if self._needs_entry and page.depth is None:
            return FreshPage(
                "unread"
            )  # It is there, but some of its values have scrolled off with its entry.
        following = next_page(document, scope) if scope.reads_lists else None
        document.belongs_to(address, landed)
        yields = scope.yields_records(address) and scope.yields_records(landed)
        join = FreshJoining(self._details, self.gaps) if self._details else None
        has_moved = self._needs_entry and address != page.url
        there = self._comparison.feed_pages([address])[address].own_entry if has_moved else None
        entry = entry_after_move(page.entry, there, by_id=self._by_id)
        batch = self._converter.from_page(document, entry, join) if yields else None
        if join and self._site.records:
            links, withheld = ([url for url in urls if url not in join.urls] for urls in (links, withheld))
        # Only its row named the page, and a run may not believe where it leads: often to the home page.
        is_astray = page.depth is None and address != page.url and not self._source.key_fields
        if batch is not None and is_astray and batch.missing:
            return FreshPage("empty", detour)
        if batch is not None and not batch.blank:
            following = following if scope.is_a_list(len(batch)) else None
            found = FreshPage("held", detour, links, batch, address, next_page=following, withheld=withheld)
            return found._replace(
                body_hash=digest(document.body), is_partial=leaves_out_items(document, self._source)
            )
        if (
            page.url in self._seeds
            and not links
            and (detour or batch is None)
            and document.tree.css_first("a") is None
        ):
            return FreshPage(
                "unread",
                f"{page.url} has no record and no link{f': {detour}' if detour else ''}",
                is_gap=True,
            )
        note = detour or "its page shows no record, and may be a block page"
        is_vouched_for = page.depth is not None and not self._site.records and not response.moved
        is_head = following and batch is None and document.tree.css_first(self._site.record_selector or "")
        outcome: FreshOutcome = "refused" if is_vouched_for else "empty"
        following = following if is_head else None
        if scope.may_be_paged_hub(address):
            following = next_page(document, scope)
        found = FreshPage(outcome, note, links, batch, address, next_page=following, withheld=withheld)
        return found if batch is None else self._minding_its_lack(page, found, document, batch)

    def _minding_its_lack(
        self, page: PageToRead, found: FreshPage, document: Page, batch: Batch
    ) -> FreshPage:
        """For a page that may give rows, and on which nothing matches."""
        if not self._site.records:  # Such a page counts as an invalid record, unless a list leads on to it.
            return found._replace(lack="no field matches, as on a block page")
        is_named = page.depth == 0 and page.url not in self._seeds and self._scope.includes(page.url)
        noindex = self._surveyor.survey(document, batch, []).noindex
        lack = self._unmatched.lack(document, noindex=noindex, is_asked_again=False)
        is_expected = is_named or page.url in self._emptied or lack == Lack.UNPARSED
        return found._replace(lack=lack and CAUSES.get(lack), is_expected=is_expected)


class _GaveUp(RecrawlError):
    """Reading on would cost much, and could not make the reading complete."""

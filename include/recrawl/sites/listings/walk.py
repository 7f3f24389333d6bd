"""Reading a site's sitemaps and feeds into the frontier."""

from collections import deque
from collections.abc import Callable
from contextlib import closing
from functools import partial
from urllib.parse import urlsplit

from recrawl.fetch.client import Client, Request, Response
from recrawl.fetch.errors import Cancelled, Disallowed, FetchError, OutOfScope
from recrawl.fetch.urls import split
from recrawl.fetch.validators import Validators
from recrawl.sites.listings.anchors import why_clashing, with_anchors
from recrawl.sites.listings.backlog import GROWTH, Backlog
from recrawl.sites.listings.delta import (
    compare,
    in_scope,
    is_on_a_file_host,
    out_of_reach,
    url_of,
    why_out_of_reach,
)
from recrawl.sites.listings.reader import read_listing
from recrawl.sites.packing import digest, pack_lines, unpack_lines
from recrawl.sites.scope import Scope
from recrawl.sites.urls import MAX_URL_BYTES
from recrawl.store.findings import Fact, FindingKind
from recrawl.store.session import MANY_ROWS, Session
from recrawl.store.sites import listings
from recrawl.store.sites.entries import feeds, without_link
from recrawl.store.sites.listings import ListingWriter, StoredListing
from recrawl.store.writing.writer import GroupWriter
from recrawl.urls import resolve
from recrawl.wording import count

# The protocol allows an index 50,000 sitemaps.
MAX_LISTINGS = 200_000

Write = Callable[[], None]


class ListingWalk:
    """Each listing is read once, and stored while the next is being read.

    `session` belongs to the writer's thread; `reader` is for lookups meanwhile.
    """

    def __init__(self, session: Session, reader: Session, client: Client, scope: Scope) -> None:
        source = session.source
        assert source.site
        self._session, self._reader, self._client, self._scope = session, reader, client, scope
        self._site = source.site
        self._store = ListingWriter(session)
        # Until the plan is made, the mode is the one that was asked for.
        mode = session.run.mode
        is_asked_whole = mode == "backfill" or (mode == "full" and session.run.planned_at is None)
        state = reader.state()
        self._conditional = not (is_asked_whole or state.distrusted)
        starts_over = state.last_full_at is None and state.pass_started_at is None
        self._renews_robots = (is_asked_whole or starts_over) and session.run.planned_at is None
        self._writer: GroupWriter[Write] = GroupWriter(_write_all)
        self._queue: deque[tuple[str, bool]] = deque()
        self._visited: set[str] = set()
        self._reached: set[str] = set()
        self._former_children: set[str] = set()
        self._is_complete = True
        self._pages = 0
        self._backlog: Backlog | None = None
        self._swept = 0

    def walk(self) -> None:
        with self._writer:
            if self._renews_robots:
                self._writer.put(partial(listings.forget_refusals, self._session))
            for url in (*self._site.sitemaps, *self._site.feeds):
                self._start_at(url)
            while self._queue and len(self._visited) < MAX_LISTINGS:
                url, is_named = self._queue.popleft()
                if url not in self._visited:
                    self._visited.add(url)
                    self._try(url, is_named)
            if self._queue:
                self._gap(self._queue[0][0], f"the indexes lead to more than {MAX_LISTINGS:,} sitemaps")
            needs_pages = self._site.sitemaps and not (self._site.seeds or self._reader.run.approve_deletes)
            if self._is_complete and needs_pages and not self._pages:
                self._gap(
                    self._site.sitemaps[0], "it lists no page of this source; check `include` and `hosts`"
                )
            self._sweep()
            if self._is_complete:
                self._drop_unreached()
        self._session.grew(self._store.entries_written, "crawl_urls")

    def _start_at(self, url: str) -> None:
        urls = [url]
        if urlsplit(url).path.endswith("/robots.txt"):
            if self._renews_robots:
                self._forget_robots(url)
            try:
                urls = self._client.sitemaps_of(url)
            except Cancelled:
                raise
            except FetchError as error:
                return self._gap(url, str(error))
            if itself := [found for found in urls if urlsplit(found).path == "/robots.txt"]:
                urls = [found for found in urls if found not in itself]
                self._tell(
                    "robots.txt names a robots.txt as a sitemap; that line is ignored.", "robots", itself
                )
            if not urls:
                self._gap(url, "it names no sitemap")
                self._forget_robots(url)  # So the next run sees whether that still holds.
        self._queue.extend((self._scope.normalise(found) or found, found == url) for found in urls)
        return None

    def _forget_robots(self, url: str) -> None:
        if (address := split(url)) and address.target == "/robots.txt":
            self._writer.put(partial(listings.forget_robots, self._session, str(address.origin)))
            self._writer.flush()

    def _try(self, url: str, is_named: bool) -> None:
        try:
            self._read(url, is_named)
        except Cancelled:
            raise
        except FetchError as error:
            if isinstance(error, OutOfScope) and error.url != url and self._is_visited(error.url):
                return None
            if (
                isinstance(error, OutOfScope)
                and not is_named
                and (error.url != url or is_on_a_file_host(url))
            ):
                ends = [self._scope.normalise(each) or each for each in (url, error.url)]
                if not any(map(self._scope.excludes, ends)):
                    return self._tell_of_reach([self._client.hide(error.url)])
            if isinstance(error, Disallowed) and is_named:
                self._forget_robots(
                    resolve("/robots.txt", url)
                )  # So the next run sees whether that still holds.
            if isinstance(error, OutOfScope | Disallowed) and not is_named:
                return self._tell(f"A sitemap is not read: {error}", "sitemap out of reach", [url])
            self._gap(url, str(error))

    def _is_visited(self, url: str) -> bool:
        return (self._scope.normalise(url) or url) in self._visited

    def _read(self, url: str, is_named: bool) -> None:
        stored = listings.get(self._reader, url)
        known = Validators(stored.etag, stored.last_modified) if stored and self._conditional else None
        response = self._request(url, known)
        if stored and response.status == 304 and response.url != stored.address:
            response = self._request(url, None)
        self._visited.add(self._scope.normalise(response.url) or url)
        self._reached.add(url)
        if response.status not in (200, 304):
            return self._gap(
                url, f"it answered {response.status}" + ("" if is_named else "; `exclude` can leave it out")
            )
        if stored and response.status == 304:
            return self._keep_as_before(stored)
        body_hash = digest(response.body)
        if stored and stored.body_hash == body_hash and (self._conditional or stored.kind == "sitemap"):
            self._writer.put(partial(self._store.keep_validators, url, *response.validators))
            return self._keep_as_before(stored)
        return self._take_new_version(url, is_named, stored, response, body_hash)

    def _request(self, url: str, validators: Validators | None) -> Response:
        def is_unread(to: str) -> bool:
            return self._scope.normalise(to) == url or not self._is_visited(to)

        return self._client.send(Request(url, validators=validators, follow=is_unread))

    def _keep_as_before(self, stored: StoredListing) -> None:
        if stored.kind == "index":
            self._queue.extend((url_of(line), False) for line in unpack_lines(stored.entries))
        else:
            self._pages += stored.entry_count

    def _take_new_version(
        self, url: str, is_named: bool, stored: StoredListing | None, response: Response, body_hash: str
    ) -> None:
        listing = read_listing(
            response.body, response.url, self._reader.source.max_body, response.content_type
        )
        entries, skipped = in_scope(listing, self._scope)
        unreached, clashes = out_of_reach(listing, skipped, self._scope), list[str]()
        if listing.kind == "feed" and self._reader.source.reads_feed:
            self._writer.flush()  # An earlier feed may have the same links.
            known = listings.feed_pages(self._reader.db, self._reader.source.name, list(entries))
            entries, clashes = with_anchors(
                listing, url, entries, self._scope, known, by_id=self._reader.source.is_keyed_by_entry
            )
        elif listing.without_link:
            message = "A feed has entries without a link. They give rows only where a field reads `feed`."
            self._tell(message, "no link", [url])
        before = unpack_lines(stored.entries) if stored else []
        problem, approved = listing.problem, self._reader.run.approve_deletes
        is_the_only_one = listing.kind == "index" or (is_named and len(self._site.sitemaps) == 1)
        if (
            before
            and not (problem or listing.entries or approved)
            and listing.kind != "feed"
            and is_the_only_one
        ):
            urls = count(len(before), "URL")
            problem = f"it is empty, and listed {urls}; if that is right, use --approve-deletes"
        if problem:
            detour = f" (after a redirect to {response.url.partition('?')[0]})" if response.redirected else ""
            self._gap(url, problem + detour)
            if not entries:
                return
        self._tell_of_left_out(skipped, unreached, clashes)
        if stored and stored.kind == "index":
            self._former_children.update(map(url_of, before))
        if stored and "index" in (stored.kind, listing.kind) and stored.kind != listing.kind:
            self._drop(stored)
            before = []
        lines, delta = compare(before, entries, is_whole=not problem)
        if listing.kind == "feed" and not stored:
            delta = delta._replace(removed=sorted(self._entries_of_former_feeds().difference(entries)))
        if listing.kind == "index":
            self._queue.extend((url_of(line), False) for line in lines)
        else:
            self._pages += len(lines)
        if listing.kind == "feed" and before and entries and not delta.overlap:
            message = "A feed has none of its former links. If it has scrolled past them, run more often."
            self._tell(message, "feed scrolled", [url])
        # An alert lasts only while each run finds its cause, so no 304 may spare such a listing.
        is_amiss = problem or unreached or clashes
        body, validators = (None, Validators()) if is_amiss else (body_hash, response.validators)
        version = StoredListing(
            url, listing.kind, response.url, body, len(lines), pack_lines(lines), *validators
        )
        if listing.kind == "sitemap" and not stored and len(lines) >= MANY_ROWS:
            self._take_as_new(version, delta.rows, len(skipped))
            return
        if listing.kind != "index":
            self._sweep()  # Where two listings name a URL, the one that was read last counts.
        # One empty sitemap of several may be a glitch: its pages are asked, and stay if they answer.
        is_evidence = bool(listing.entries) or approved
        keep = partial(self._store.keep, version, delta, is_evidence, len(skipped))
        self._writer.put(keep, sum(map(len, delta.rows)) + 100 * len(delta.removed))

    def _tell_of_left_out(self, skipped: list[str], unreached: list[str], clashes: list[str]) -> None:
        scope = self._scope
        spelled = {url: scope.normalise(url) for url in skipped}
        if unreached:
            self._tell_of_reach(unreached)
        elif foreign := [
            url for url, normalised in spelled.items() if normalised and scope.misses(normalised)
        ]:
            message = "A listing names URLs outside the source's hosts; `site.hosts` can admit them."
            self._tell(message, "out of scope", foreign)
        if unusable := [
            url for url, normalised in spelled.items() if not (normalised or scope.excludes(url))
        ]:
            message = (
                f"A listing names URLs that are never requested, as they have over {MAX_URL_BYTES:,} bytes, "
                "hold a login, or are no valid http(s) URLs."
            )
            self._tell(message, "unusable", unusable)
        if clashes:
            message = (
                f"Rows are missing: {why_clashing(clashes[0])}. If their ids differ, put a field that reads "
                "`feed: id` in `key`, and set a new `table`. Otherwise the feed must give each an id of its "
                "own; to do without them, `exclude` their page."
            )
            self._tell(message, "entries of one feed", clashes, FindingKind.KEY_CLASH)

    def _tell_of_reach(self, urls: list[str]) -> None:
        cure = "Add its host to `site.hosts`, or `exclude` it."
        message = f"Rows may be missing: {why_out_of_reach(urls[0])}. {cure}"
        self._tell(message, "listings out of reach", urls, FindingKind.DRIFT_FOUND)

    def _entries_of_former_feeds(self) -> set[str]:
        """A feed that takes the place of others in the file is their next version."""
        kept, urls = self._reached.union(map(self._scope.normalise, self._site.feeds)), set[str]()
        for feed, packed in feeds(self._reader).items():
            if feed not in kept:
                urls.update(map(url_of, unpack_lines(packed)), without_link(self._reader, feed))
        return urls

    def _take_as_new(self, version: StoredListing, rows: list[bytes], skipped: int) -> None:
        self._backlog = self._backlog or Backlog()
        self._backlog.add(version, rows, skipped)
        if self._backlog.entries >= GROWTH * self._swept:
            self._sweep()

    def _sweep(self) -> None:
        backlog, self._backlog = self._backlog, None
        if backlog is None:
            return

        def write() -> None:
            with closing(backlog):
                self._store.keep_new(backlog.sitemaps)

        self._swept += backlog.entries
        self._writer.put(write, 100 * backlog.entries)

    def _drop_unreached(self) -> None:
        for url in listings.urls(self._reader):
            if url not in self._reached and (stored := listings.get(self._reader, url)):
                self._drop(stored)
                if stored.kind == "feed":
                    message = (
                        "A feed is no longer read. Its entries keep their rows, except those that a new feed "
                        "gives another URL. To give up its pages, `exclude` them."
                    )
                    self._tell(message, "former feed", [url])
                elif url not in self._former_children and not self._reader.source.flags_unlisted:
                    message = (
                        "A sitemap is no longer read. Its pages still are, and keep their rows while they "
                        "answer. To give them up, `exclude` them."
                    )
                    self._tell(message, "former sitemap", [url])

    def _drop(self, stored: StoredListing) -> None:
        self._sweep()
        urls = list(map(url_of, unpack_lines(stored.entries)))
        self._writer.put(partial(self._store.drop, stored, urls), 100 * len(urls))

    def _gap(self, url: str, why: str) -> None:
        self._is_complete = False
        hide = self._client.hide
        self._tell(
            hide(why if why.startswith(url) else f"{url}: {why}"), "listing", [hide(url)], FindingKind.GAP
        )

    def _tell(
        self, message: str, subject: str, urls: list[str], kind: FindingKind = FindingKind.WARNING
    ) -> None:
        def write() -> None:
            with self._session.fenced():
                self._session.tell(kind, message, subject=subject, samples=urls)
                if kind is FindingKind.GAP:
                    self._session.remember(Fact.GAP, subject, message)

        self._writer.put(write)


def _write_all(writes: list[Write]) -> None:
    while writes:
        writes.pop(0)()

"""Walks a site's sitemaps and feeds, with no database."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from recrawl.errors import RecrawlError
from recrawl.fetch.client import Client, Request
from recrawl.fetch.errors import Disallowed, OutOfScope
from recrawl.sites.listings.anchors import why_clashing, with_anchors
from recrawl.sites.listings.delta import in_scope, is_on_a_file_host, out_of_reach, why_out_of_reach
from recrawl.sites.listings.reader import ParsedListing, read_listing
from recrawl.sites.scope import Scope
from recrawl.source import Source
from recrawl.store.sites.listings import FeedPage

log = logging.getLogger(__name__)

MAX_LISTINGS = 100_000


class Listed(NamedTuple):
    url: str  # as the listing spells it
    normalised: str | None
    lastmod: str | None
    feed: dict[str, Any] | None


class Entries:
    """Iterate for every entry. A listing that cannot be read is left in `problems`, and the others go on."""

    def __init__(
        self,
        source: Source,
        client: Client,
        *,
        most_listings: int = MAX_LISTINGS,
        feed_pages: Callable[[list[str]], dict[str, FeedPage]] = lambda urls: {},
    ) -> None:
        """`feed_pages` says under which URLs runs have come to know a feed's entries."""
        assert source.site
        self._starts = (*source.site.sitemaps, *source.site.feeds)
        self._client, self._max_body, self._most = client, source.max_body, most_listings
        self._reads_feed, self._by_id = source.reads_feed, source.is_keyed_by_entry
        self._feed_pages = feed_pages
        self._robots_failed: set[str] = set()
        self.scope = Scope(source)
        self.problems: list[str] = []
        self.losses: list[str] = []  # why listings that were read whole leave rows missing

    def __iter__(self) -> Iterator[Listed]:
        pending, read = deque(self._starts), set[str]()
        while pending:
            url = pending.popleft()
            normalised = self.scope.normalise(url)
            if normalised in read:
                continue
            if len(read) >= self._most:
                self.problems.append(f"there are over {self._most:,} sitemaps; the rest were not read")
                return
            if normalised is None or (url not in self._starts and self.scope.skipped(normalised)):
                if normalised and self.scope.misses(normalised) and is_on_a_file_host(normalised):
                    self.losses.append(why_out_of_reach(normalised))
                log.warning("%s is not read: it is excluded, or its host is not in `site.hosts`", url)
                continue
            read.add(normalised)
            try:
                if urlsplit(url).path.endswith("/robots.txt"):
                    pending += self._named_by_robots(url)
                elif listing := self._read(url, read):
                    if listing.kind == "feed":
                        unreached = out_of_reach(listing, in_scope(listing, self.scope)[1], self.scope)
                        self.losses += map(why_out_of_reach, unreached[:1])
                    if listing.kind == "index":
                        pending += (entry.url for entry in listing.entries)
                    elif listing.kind == "feed" and self._reads_feed:
                        yield from self._of_feed(listing, url)
                    else:
                        for link, lastmod, feed in listing.entries:
                            yield Listed(link, self.scope.normalise(link), lastmod, feed)
            except RecrawlError as error:
                self.problems.append(str(error))

    def _of_feed(self, feed: ParsedListing, feed_url: str) -> Iterator[Listed]:
        wanted = in_scope(feed, self.scope)[0]
        known = self._feed_pages(list(wanted))
        named, clashes = with_anchors(feed, feed_url, wanted, self.scope, known, by_id=self._by_id)
        self.losses += map(why_clashing, clashes[:1])
        for url, (link, lastmod, item) in named.items():
            yield Listed(link, url, lastmod, item)
        for link, lastmod, item in feed.entries:
            if (normalised := self.scope.normalise(link)) not in wanted:
                yield Listed(link, normalised, lastmod, item)

    def skipped(self, url: str | None) -> str | None:
        """Why a run would not request a normalised URL: `out_of_scope`, `excluded` or `robots`."""
        if url is None:
            return "out_of_scope"
        if reason := self.scope.skipped(url):
            return reason
        if not (self.scope.yields_records(url) or self.scope.follows(url)):
            return "excluded"
        host = urlsplit(url).netloc
        try:
            return None if host not in self._robots_failed and self._client.allowed(url) else "robots"
        except (Disallowed, OutOfScope):
            return "robots"
        except RecrawlError as error:
            self._robots_failed.add(host)
            self.problems.append(str(error))
            return "robots"

    def _named_by_robots(self, url: str) -> list[str]:
        if sitemaps := self._client.sitemaps_of(url):
            return sitemaps
        raise RecrawlError(f"{url} names no sitemap; put the sitemap's own URL in `site.sitemaps`")

    def _read(self, url: str, read: set[str]) -> ParsedListing | None:
        """None for a redirect to a listing that was already read."""
        response = self._client.send(Request(url))
        if response.status != 200:
            raise RecrawlError(f"{response.url} answered {response.status}")
        final = self.scope.normalise(response.url) or response.url
        if response.redirected and final != self.scope.normalise(url) and final in read:
            return None
        read.add(final)
        listing = read_listing(response.body, response.url, self._max_body, response.content_type)
        if listing.problem:
            self.problems.append(f"{response.url} cannot be read to its end: {listing.problem}")
        return listing

"""The steps of a run, for a site."""

import re

from recrawl.fetch.client import Client
from recrawl.sites import feed_rows
from recrawl.sites.details.reader import detail_reader
from recrawl.sites.fetcher import page_fetcher
from recrawl.sites.finish import finish
from recrawl.sites.links import detours, orphans
from recrawl.sites.links.seen import MemorySeen, Seen
from recrawl.sites.listings.walk import ListingWalk
from recrawl.sites.load import PageLoader
from recrawl.sites.plan import plan, reschedule
from recrawl.sites.scope import Scope
from recrawl.sites.visit.copies import is_no_copy
from recrawl.sites.visit.visitor import Visitor
from recrawl.source import Source
from recrawl.store import deletes
from recrawl.store.counts import Count, Counts, named
from recrawl.store.findings import FindingKind
from recrawl.store.session import Session
from recrawl.store.sites import evidence, frontier, listings, redesign
from recrawl.store.verdict import Verdict
from recrawl.store.writing import clashes
from recrawl.wording import count


def open_seen(source: Source, run: int | str) -> Seen:
    """Databases that share a Redis count their runs alike, so `run` should also hold the run's start time."""
    cache = source.http.cache.backend if source.http.cache else ""
    url = (source.site and source.site.seen_filter) or cache
    if not url.startswith(("redis://", "rediss://")):
        return MemorySeen(f"{source.name}:{run}")
    from recrawl.sites.links.seen_redis import RedisSeen

    return RedisSeen(url, f"{source.name}:{run}")


class SiteWork:
    # A lane has threads of its own, and takes any page that is left.
    lanes_at_once = 1

    def __init__(self, source: Source) -> None:
        assert source.site
        self._site = source.site
        self._scope = Scope(source)
        self._seeds = list(self._scope.seeds)
        self._followed_up: int | None = None  # the run whose second looks may bring orphans to light
        self._has_dissenters = False  # their second look leaves suspects, which take a third

    def forget(self, session: Session, changes: set[str]) -> None:
        if rereads := changes & {"extraction", "listing"}:
            frontier.reread_all(session)
        if "listing" in changes:
            listings.forget_validators(session)
        if "revisits" in changes:
            reschedule(session, self._site)
        if rereads and redesign.ask_again_if_suspected(session):
            message = (
                "Records were held back as after a redesign, so pages from before it are requested again."
            )
            session.tell(FindingKind.INFO, message, subject="redesign")

    def plan(self, session: Session, client: Client) -> None:
        if session.run.mode != "replay":
            self._read_listings(session, client)
        with session.fenced():
            self._tell_of_bad_seeds(session)
            feed_rows.settle(session, self._seeds)
            session.record_plan(plan(session, self._seeds))
            session.count(named(client.take_usage()))

    def _tell_of_bad_seeds(self, session: Session) -> None:
        urls, scope = self._site.seed_urls, self._scope
        if (
            self._site.seed_list
            and len(urls) > len(scope.seeds)
            and (bad := [url for url in urls if scope.normalise(url) not in scope.seeds])
        ):
            message = (
                f"Left out: {count(len(bad), 'seed')}. A seed must be a full URL with no login in it, "
                "and one from another source may have a private address only if `site.hosts` names it."
            )
            samples = (re.sub(r"//[^/]*@", "//", url)[:200] for url in bad)
            session.tell(FindingKind.WARNING, message, subject="bad seeds", samples=samples)

    def _read_listings(self, session: Session, client: Client) -> None:
        ListingWalk(session, session.reader, client, self._scope).walk()

    def load(self, session: Session, reader: Session, client: Client) -> Counts:
        # A retry starts a new filter: a crash of PostgreSQL may have lost links that the old one holds.
        seen = open_seen(
            session.source, f"{session.run_id}:{session.run.started_at.timestamp()}:{session.attempt}"
        )
        with (
            page_fetcher(session.source, client) as fetcher,
            detail_reader(session.source, client) as details,
        ):
            visitor, counts = Visitor(session, fetcher, self._scope, details), Counts()
            while True:
                loader = PageLoader(session, client, visitor, self._scope, seen)
                loader.load()
                counts.update(loader.counts)
                had_dissenters, self._has_dissenters = self._has_dissenters, False
                if had_dissenters and clashes.ask_pages(session):
                    continue
                if session.run_id != self._followed_up:
                    return counts
                with session.fenced():
                    if not orphans.settle(session, self._seeds):
                        return counts

    def follow_up(self, session: Session, client: Client) -> bool:
        if session.run.mode == "replay":
            return False
        self._followed_up = session.run_id if orphans.are_possible(session.source) else None
        if (self._site.sitemaps and evidence.latest_drop(session)) or session.counts()[Count.SUSPECTS]:
            # A page may have changed after its sitemap was read; then its lastmod has moved by now.
            self._read_listings(session, client)
        with session.fenced():
            queued = feed_rows.settle(session, self._seeds) + orphans.settle(session, self._seeds)
            queued += evidence.queue_second_looks(session, is_no_copy)
            queued += detours.make_copies(session, self._scope, self._seeds)
            self._has_dissenters = evidence.ask_dissenters(session) > 0
            return queued > 0 or self._has_dissenters

    def drop_withdrawn(self, session: Session) -> None:
        """Each page has done so when it was read."""

    def read_again(self, session: Session) -> None:
        """Every run requests their pages."""

    def rows_listed(self, session: Session) -> int:
        """A page's loss is evidence as soon as it is read. One that cannot be read shows no record either."""
        unread = (each.rows for each in evidence.doubts(session) if each.cause not in ("keyless", "unlinked"))
        return session.state().active_rows - deletes.pending(session) - sum(unread)

    def finish(self, session: Session) -> Verdict:
        return finish(session, self._seeds)

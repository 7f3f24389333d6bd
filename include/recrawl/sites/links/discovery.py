"""Putting the links of visited pages into the frontier, and ending traps."""

import re
from collections import Counter
from collections.abc import Sequence

from recrawl.sites.links.seen import Seen
from recrawl.sites.links.sessions import SessionFinder
from recrawl.sites.scope import Scope, host_of
from recrawl.store.findings import FindingKind
from recrawl.store.session import Session
from recrawl.store.sites import claims, links
from recrawl.store.sites.visits import DueReason, Visit

# Pages of one shape in a row that lead to nothing new, after which links to that shape are left alone.
FRUITLESS = 500

_VARIABLE = re.compile(r"(?<==)[^&]*|[0-9a-fA-F]{16,}|\d+")


def shape_of(url: str) -> str:
    """What the pages of a calendar or a filter have in common: all but their numbers and query values."""
    host = host_of(url)
    return host + _VARIABLE.sub("", url.partition(host)[2])


def _has_new_lastmod(visit: Visit) -> bool:
    last = visit.page.last
    return last.checked_at is not None and visit.state.read_lastmod != last.read_lastmod


class Discovery:
    """`gather`, `write` and `committed` follow each other for each batch of visits."""

    def __init__(self, session: Session, scope: Scope, seen: Seen) -> None:
        site, run = session.source.site, session.run
        assert site
        self._session, self._site, self._scope, self._seen = session, site, scope, seen
        # Whoever sets max_depth has bounded the crawl, and wants exactly what lies within it.
        self.depth_matters = site.has("max_depth")
        is_whole_backfill = run.mode == "backfill" and run.since is None and run.until is None
        self._wanted: DueReason | None = (
            "backfill" if is_whole_backfill else "new" if run.mode in ("incremental", "full") else None
        )
        self._needs_listing = not site.seeds and session.source.flags_unlisted
        self._sessions = SessionFinder(links.session_parameters(session) if site.seeds else ())
        self._new_sessions: list[str] = []
        # Such fields may hold the session id, and so differ between two copies of a page.
        self._records_hold_urls = any(f.type == "url" or f.value for f in session.source.fields.values())
        self._fruitless: Counter[str] = Counter()
        self._marks: set[str] = set()
        self._links: dict[str, claims.Found] = {}
        self._own_names: dict[str, claims.Found] = {}
        self._revived: set[str] = set()
        self._originals: set[str] = set()  # of the copies that have changed
        self._trapped: list[str] = []

    def gather(self, visits: Sequence[Visit]) -> None:
        for visit in visits:
            if visit.page.unlinked or (visit.page.unlisted_at and self._needs_listing):
                continue  # Pages that nothing else leads to must not keep each other alive.
            if visit.links:
                self._gather(visit)
            self._revived.update(visit.added_links)
            if visit.state.copy_of and _has_new_lastmod(visit):
                self._originals.add(visit.state.copy_of)

    def _gather(self, visit: Visit) -> None:
        depth, shape = visit.page.depth + 1, shape_of(visit.page.url)
        if visit.page.last.checked_at is None:
            content = () if self._records_hold_urls else tuple(visit.record_hashes)
            self._new_sessions += self._sessions.read(visit.page.url, content, visit.links)
        prefix = f"{depth} " if self.depth_matters else ""
        marks = [prefix + url for url in self._sessions.clean(visit.links) if url != visit.page.url]
        fresh = [mark.removeprefix(prefix) for mark in self._unseen(marks)]
        if not self.depth_matters:
            self._count_fruit(visit, shape, fresh)
            if self._fruitless[shape]:
                trapped = {url for url in fresh if self._fruitless[shape_of(url)] >= FRUITLESS}
                self._trapped += trapped
                fresh = [url for url in fresh if url not in trapped]
        if visit.page.feed_entry:
            # What it says of its own address is no link that leads to it, and must not hide one.
            own = (visit.state.address, visit.state.copy_of)
            self._own_names |= {url: (depth, None) for url in fresh if url in own}
            fresh = [url for url in fresh if url not in own]
        self._marks.update(prefix + url for url in fresh)
        found = (depth, visit.page.id)
        for url in fresh:
            self._links[url] = min(found, self._links.get(url, found))

    def _count_fruit(self, visit: Visit, shape: str, fresh: list[str]) -> None:
        new_records = self._unseen(visit.record_hashes)
        self._marks.update(new_records)
        leads_to_records = self._site.include and any(
            self._scope.yields_records(url) and shape_of(url) != shape for url in fresh
        )
        if new_records or leads_to_records or (visit.confirmed and visit.page.last.holds):
            self._fruitless.pop(shape, None)
        else:
            self._fruitless[shape] += 1

    def _unseen(self, marks: Sequence[str]) -> list[str]:
        return self._seen.unseen([mark for mark in marks if mark not in self._marks])

    def write(self) -> int:
        """Returns how many pages joined the queue."""
        session, queued = self._session, 0
        for found in filter(None, (self._own_names, self._links)):
            queued += claims.add_links(session, found, self._wanted, self._site.max_depth, self.depth_matters)
        if self._revived and self._wanted:
            queued += claims.revive(session, self._revived, self._wanted)
        if self._originals and self._wanted == "new":
            queued += claims.ask_originals(session, self._originals)
        if self._new_sessions:
            links.add_session_parameters(session, self._new_sessions)
        if self._trapped:
            message = (
                f"{FRUITLESS} similar pages in a row led to no new record, as in an endless calendar, so "
                "links to more of them are not followed. `exclude` them, or set `max_depth` to go that far."
            )
            if names := ", ".join(re.findall(r"[?&;]([^=&;]+)=", self._trapped[0])):
                message += f" If a parameter of theirs ({names}) changes nothing, add it to `strip_params`."
            session.tell(FindingKind.WARNING, message, subject="trap", samples=self._trapped)
        return queued if self._wanted else 0

    def committed(self) -> None:
        """Links count as seen only now, or a crash would lose them for all who share the filter."""
        if self._marks:
            self._seen.add(list(self._marks))
        self._marks, self._links, self._revived, self._trapped = set(), {}, set(), []
        self._new_sessions, self._own_names, self._originals = [], {}, set()

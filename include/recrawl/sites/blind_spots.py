"""For `verify`: where rows may be that a reading has not met, though no request has failed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recrawl.sites.links.dead_ends import Suspects, why_dead
from recrawl.sites.links.paging import REPEATS, is_another_page, why_headless, why_unread
from recrawl.sites.packing import pack_lines
from recrawl.sites.scope import Scope
from recrawl.sites.visit.left_out import LEFT_OUT
from recrawl.store.comparison import Comparison
from recrawl.store.sites.past import Hub


class Sight(NamedTuple):
    """What a page has shown, apart from its records."""

    address: str = ""
    links: Sequence[str] = ()
    withheld: Sequence[str] = ()
    next_page: str | None = None
    likeness: int | None = None  # of a list's page: the same for one with its keys, and its links or bytes
    refusal: str | None = None
    why_gone: str | None = None
    lack: str | None = None  # why it shows no record, where that is amiss
    is_expected: bool = False  # to have records, even if it is no next page
    is_partial: bool = False  # `site.records` leaves out some of its items


class BlindSpots:
    """Takes in the pages of one whole reading."""

    def __init__(self, scope: Scope, comparison: Comparison) -> None:
        self._scope, self._comparison, self._past = scope, comparison, comparison.past
        self._known_hubs = {hub.url: hub for hub in self._past.hubs()} if scope.seeds else {}
        self._hubs: list[Hub] = []  # those that were reached, as they are now
        self._closed: list[str] = []
        self._next: dict[str, str] = {}  # by each page with rows, and each hub whose pager is not followed
        self._unfollowed: dict[str, None] = {}  # next pages that no link of their list leads to
        self._heads: dict[str, str] = {}  # by their next page: those that show records and give none
        self._likenesses: dict[str, int] = {}
        self._barren: dict[str, tuple[str, bool]] = {}  # why, and whether records are expected anyway
        self._partial: list[str] = []
        self._unlinked: dict[str, bool] = {}  # whether each still gives a row

    def note(self, url: str, sight: Sight, *, may_go_on: bool) -> None:
        if hub := self._known_hubs.get(url):
            links, withheld = pack_lines(list(sight.links)), pack_lines(list(sight.withheld))
            self._hubs.append(hub._replace(links=links, withheld=withheld, why_gone=sight.why_gone))
            self._closed += [sight.refusal] if sight.refusal else []
        if why := sight.refusal or sight.lack:
            self._barren[url] = why, sight.is_expected
        if sight.is_partial:
            self._partial.append(url)
        if sight.likeness is not None:
            self._likenesses[url] = sight.likeness
        if not (may_go_on and (following := sight.next_page)):
            return
        is_unread = why_unread(following, self._scope, is_reached=following in sight.links)
        if sight.likeness is not None:
            self._next[url] = following
            if is_unread:
                self._unfollowed[following] = None
        elif self._scope.reads_hubs:
            if is_unread and url in self._known_hubs and any(map(self._scope.yields_records, sight.links)):
                self._next[url], self._unfollowed[following] = following, None
        elif following in sight.links and not is_unread and not self._scope.yields_records(sight.address):
            self._heads[following] = sight.address

    def note_unlinked(self, url: str, *, gives_rows: bool) -> None:
        """For a page that only its row names."""
        self._unlinked[url] = gives_rows

    def of_linked_pages(self) -> Iterator[str]:
        continued, known = set(self._next.values()), self._comparison.pages_among(self._unfollowed)
        for page, url in self._next.items():
            why = url in self._unfollowed and why_unread(url, self._scope, is_reached=url in known)
            repeats = page in self._likenesses and self._likenesses.get(url) == self._likenesses[page]
            if repeats and page not in continued and is_another_page(page, url):
                why = why or REPEATS
            if why := why or (url in self._barren and self._barren[url][0]):
                yield f"a list goes on at {url}, which gives no rows: {why}"
        yield from (why_headless(self._heads[url]) for url in self._heads.keys() - continued)
        for url, (why, is_expected) in self._barren.items():
            if is_expected and url not in continued:
                yield f"{url} gives no rows: {why}"
        yield from (f"{url} may lack rows: {LEFT_OUT}" for url in self._partial)
        yield from (f"new pages may lie behind one that used to have links: {why}" for why in self._closed)

    def of_unlinked_pages(self) -> Iterator[str]:
        if not any(self._unlinked.values()) or not (suspects := Suspects(self._past, self._hubs)).hubs:
            return
        finders = (page.url for page in suspects.finders.values() if page.url not in self._unlinked)
        reached = self._comparison.pages_among(finders)
        origins = {found_on for url, found_on, _ in self._past.answering() if self._unlinked.get(url)}
        for hub in sorted({hub for origin in origins if (hub := suspects.blamed_for(origin, reached))}):
            yield f"new pages may lie behind {hub.url}, which used to lead to records: {why_dead(hub)}"

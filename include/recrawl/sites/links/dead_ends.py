"""Hubs that no longer lead to their records, though those still answer and nothing else leads to them."""

from collections.abc import Container, Iterator
from datetime import datetime
from itertools import takewhile

from recrawl.sites.links import reach
from recrawl.sites.packing import unpack_lines
from recrawl.store.session import Session
from recrawl.store.sites import links
from recrawl.store.sites.past import Finder, Hub, Past

_AT_ONCE = 200


class Suspects:
    """Those of some hubs that have led to records, and whose links no longer do."""

    def __init__(self, past: Past, hubs: list[Hub]) -> None:
        lost: list[Hub] = []
        for at in range(0, len(hubs), _AT_ONCE):
            lost += past.with_lost_finds({hub: _links_of(hub) for hub in hubs[at : at + _AT_ONCE]})
        self.finders = {page.id: page for page in past.finders()} if lost else {}
        # Where each page was found that has led to records. Those in a hub's menu were found elsewhere.
        ways: dict[str, int | None] = {}
        for page in (page for page in self.finders.values() if page.found_rows):
            for way in takewhile(lambda way: way.url not in ways, self._way_back(page.id)):
                ways[way.url] = way.found_on
        self.hubs = {
            hub.id: hub
            for hub in lost
            if hub.url in ways and not any(ways.get(url) == hub.id for url in _links_of(hub))
        }

    def blamed_for(self, found_on: int | None, reached: Container[str]) -> Hub | None:
        """For a page that no link leads to: the suspect at which the way to it breaks off."""
        last = next((way for way in self._way_back(found_on) if way.url in reached), None)
        return self.hubs.get(last.id) if last else None

    def _way_back(self, page_id: int | None) -> Iterator[Finder]:
        """The page, the one on which it was found, and so on. Some that came back have found each other."""
        seen, way = set(), self.finders.get(page_id or 0)
        while way and way.id not in seen:
            yield way
            seen.add(way.id)
            way = self.finders.get(way.found_on or 0)


def settle(session: Session, seeds: list[str], whole_since: datetime | None) -> dict[str, str]:
    """Each with what is wrong. Only a whole crawl, which began at `whole_since`, finds new ones."""
    past, found = Past(session.db, session.source.name), dict[str, str]()
    hubs = [
        hub
        for hub in past.hubs()
        if (whole_since or hub.is_dead_end)
        and not hub.is_closed
        # To whoever sets this, a page without a link is gone.
        and (hub.why_gone or not session.source.flags_unlisted)
    ]
    if (suspects := Suspects(past, hubs)).hubs:
        reached = reach.reachable(session, seeds)
        for url, found_on, checked_at in past.answering():
            hub = None if url in reached else suspects.blamed_for(found_on, reached)
            # A page that has not been read lately may be gone by now.
            if hub and (hub.is_dead_end or checked_at >= (whole_since or session.run.started_at)):
                found[hub.url] = why_dead(hub)
    links.mark_dead_ends(session, list(found))
    return dict(sorted(found.items()))


def why_dead(hub: Hub) -> str:
    return hub.why_gone or "it has lost all such links"


def _links_of(hub: Hub) -> list[str]:
    return unpack_lines(hub.links) + unpack_lines(hub.withheld)

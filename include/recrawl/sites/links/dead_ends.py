"""Hubs that no longer lead to their records, though those still answer and nothing else leads to them."""

from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile

from recrawl.sites.links import reach
from recrawl.sites.packing import unpack_lines
from recrawl.store.session import Session
from recrawl.store.sites import links
from recrawl.store.sites.links import Find, Hub


def settle(session: Session, seeds: list[str], whole_since: datetime | None) -> dict[str, str]:
    """Each with what is wrong. Only a whole crawl, which began at `whole_since`, finds new ones."""
    # Few are left, and mostly none, which spares holding the whole frontier in memory.
    hubs = [hub for hub in links.hubs(session) if links.has_lost_finds(session, hub, _links_of(hub))]
    pages = (
        {page.id: page for page in links.finds(session, whole_since or session.run.started_at)}
        if hubs
        else {}
    )
    with_rows = {page.url: page for page in pages.values() if page.has_rows}
    # Where each page was found that has led to records. Those in a hub's menu were found elsewhere.
    ways: dict[str, int | None] = {}
    for page in with_rows.values():
        for way in takewhile(lambda way: way.url not in ways, _way_back(page, pages)):
            ways[way.url] = way.found_on
    suspects = {
        hub.id: hub
        for hub in hubs
        if hub.url in ways
        and (whole_since or hub.is_dead_end)
        # To whoever sets this, a page without a link is gone.
        and (hub.why_gone or session.source.deletes.unlisted != "gone")
        and not any(ways.get(url) == hub.id for url in _links_of(hub))
    }
    reached, found = reach.reachable(session, seeds) if suspects else {}, dict[str, str]()
    for page in with_rows.values() if suspects else ():
        if page.answers and page.url not in reached:
            last = next((way for way in _way_back(page, pages) if way.url in reached), None)
            if last and (hub := suspects.get(last.id)) and (page.is_fresh or hub.is_dead_end):
                found[hub.url] = hub.why_gone or "it has lost all such links"
    links.mark_dead_ends(session, list(found))
    return dict(sorted(found.items()))


def _links_of(hub: Hub) -> list[str]:
    return unpack_lines(hub.links) + unpack_lines(hub.withheld)


def _way_back(page: Find, pages: dict[int, Find]) -> Iterator[Find]:
    """The page, the one on which it was found, and so on. Pages that came back may have found each other."""
    seen, way = set(), pages.get(page.id)
    while way and way.id not in seen:
        yield way
        seen.add(way.id)
        way = pages.get(way.found_on or 0)

"""What runs have learned of a site, and no reading of today's pages shows. `verify` needs it too."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from recrawl.store.database import Database


class Hub(NamedTuple):
    id: int
    url: str
    links: bytes | None
    withheld: bytes | None
    why_gone: str | None
    is_dead_end: bool
    is_closed: bool  # by its server or by robots.txt
    finds: int  # how many pages were found on it


class Finder(NamedTuple):
    id: int
    url: str
    found_on: int | None
    found_rows: bool


class Past:
    """It only reads, and needs no run."""

    def __init__(self, db: Database, source: str) -> None:
        self._db, self._source = db, source

    def hubs(self) -> list[Hub]:
        return self._db.select(Hub, "past.hubs", source=self._source)

    def with_lost_finds(self, links: Mapping[Hub, list[str]]) -> list[Hub]:
        ids = [hub.id for hub, urls in links.items() for _ in urls]
        urls = [url for urls in links.values() for url in urls]
        rows = self._db.rows("past.linked", source=self._source, hubs=ids, urls=urls)
        linked = {hub: (has_rows, finds) for hub, has_rows, finds in rows}
        return [hub for hub in links if linked.get(hub.id, (False, 0)) < (False, hub.finds)]

    def finders(self) -> Iterator[Finder]:
        return map(Finder._make, self._db.stream("past.finders", source=self._source))

    def answering(self) -> Iterator[tuple[str, int, datetime]]:
        """Each with the page on which it was found, and when it was last read."""
        return self._db.stream("past.answering", source=self._source)

    def frames(self) -> list[str]:
        return [frame for (frame,) in self._db.rows("past.frames", source=self._source)]

    def emptied(self) -> set[str]:
        return {url for (url,) in self._db.rows("past.emptied", source=self._source)}

"""What differs between reading an API and reading a site."""

from typing import Protocol

from recrawl.fetch.client import Client
from recrawl.source import Source
from recrawl.store.counts import Counts
from recrawl.store.session import Session
from recrawl.store.verdict import Verdict


class Work(Protocol):
    lanes_at_once: int
    """How many lanes one process runs side by side."""

    def forget(self, session: Session, changes: set[str]) -> None:
        """Drop the crawl state that these changed fingerprints make untrue. The caller holds the fence."""

    def plan(self, session: Session, client: Client) -> None:
        """Store the run's work, ending with `session.record_plan`."""

    def load(self, session: Session, reader: Session, client: Client) -> Counts:
        """Do the work of the session's lane."""

    def follow_up(self, session: Session, client: Client) -> bool:
        """Look into what the lanes found, before the commit. Returns whether there is more to load."""

    def drop_withdrawn(self, session: Session) -> None:
        """Before parked records are judged: forget those that the source no longer has."""

    def read_again(self, session: Session) -> None:
        """A field that had vanished is back: have the records that came without it read again."""

    def rows_listed(self, session: Session) -> int | None:
        """The active rows that the source still has, where the run knows that ahead of `finish`."""

    def finish(self, session: Session) -> Verdict:
        """The first part of the commit's transaction."""


def work_for(source: Source) -> Work:
    # Imported here, as each kind brings libraries that the other does not need.
    if source.api:
        from recrawl.apis.work import ApiWork

        return ApiWork()
    from recrawl.sites.work import SiteWork

    return SiteWork(source)

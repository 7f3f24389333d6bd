"""Lists that go on over several pages."""

from enum import StrEnum
from typing import NamedTuple

from recrawl.store.session import Session


class Lack(StrEnum):
    """What is amiss with a page that lacks records. It is kept as the last word of the page's `frame`."""

    PARTIAL = "partial"  # the only one of a page that has some

    UNPARSED = "unparsed"
    RENAMED = "renamed"
    BLOCKED = "blocked"
    JSON = "json"
    FRAGMENT = "fragment"
    UNKNOWN = "unknown"
    # These two are amiss only after a page of the list that is otherwise.
    CUT = "cut"  # it ends inside an element
    STRAY = "stray"  # it has no link into the site


class UnmatchedPage(NamedTuple):
    url: str
    lack: str
    is_listed: bool
    is_next_page: bool
    is_visited: bool  # by this run
    emptied: str | None  # its URL in the frontier, if it has had rows


class LooseEnd(NamedTuple):
    next_page: str
    links: bytes | None  # those that are followed from the page before it
    state: str | None  # the next page's, if it is in the frontier
    note: str | None


class Step(NamedTuple):
    """A page of a list or a hub, and its next page as that was last read."""

    title: str | None
    landmarks: str | None
    next_page: str
    next_title: str | None
    next_landmarks: str | None  # unless it is a list's page without records, which keeps none
    lack: str | None
    is_hub_without_links: bool


class Repeat(NamedTuple):
    url: str
    next_page: str
    is_same_page: bool  # in more than its records
    has_lost_rows: bool  # that no page holds now


def repeats(session: Session) -> list[Repeat]:
    return session.select(Repeat, "lists.repeats", approves=session.run.approve_deletes)


def gone_next_pages(session: Session) -> dict[str, str]:
    """Each with what it answers."""
    return dict(session.rows("lists.gone_next_pages", approves=session.run.approve_deletes))


def loose_ends(session: Session) -> list[LooseEnd]:
    site = session.source.site
    assert site
    return session.select(LooseEnd, "lists.loose_ends", max_depth=site.max_depth, of_hubs=not site.records)


def steps(session: Session) -> list[Step]:
    site = session.source.site
    assert site
    return session.select(Step, "lists.steps", of_hubs=not site.records)


def heads_without_rows(session: Session) -> list[str]:
    return [url for (url,) in session.rows("lists.heads_without_rows")]


def partly_matched(session: Session) -> list[str]:
    return [url for (url,) in session.rows("lists.partly_matched", partial=f"%{Lack.PARTIAL}")]


def unmatched(session: Session) -> list[UnmatchedPage]:
    return session.select(
        UnmatchedPage,
        "lists.unmatched",
        lacks=[lack.value for lack in Lack if lack != Lack.PARTIAL],
        unparsed=Lack.UNPARSED.value,
    )

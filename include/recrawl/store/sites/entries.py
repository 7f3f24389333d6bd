"""Feed entries and the pages that carry them. The caller holds the fence."""

from typing import Literal, NamedTuple

from recrawl.store.session import Session
from recrawl.store.sites import links


class WithoutRow(NamedTuple):
    state: Literal["gone", "skipped", "blank"]
    entries: int
    note: str
    samples: list[str]


def feeds(session: Session) -> dict[str, bytes]:
    """The packed lines of each, by its URL."""
    return dict(session.rows("entries.feeds"))


def in_feeds(session: Session) -> int:
    return int(session.value("entries.in_feeds"))


def without_link(session: Session, feed: str) -> list[str]:
    return [url for (url,) in session.rows("entries.without_link", feed=feed)]


def overtaken(session: Session, current: list[str]) -> list[tuple[str, str]]:
    """URLs, each with its fate."""
    withdrawn = session.rows("entries.withdrawn", current=current) if session.source.reads_feed else []
    fates = session.rows("entries.overtaken", current=current, by_id=session.source.is_keyed_by_entry)
    return list(({url: "withdrawn" for (url,) in withdrawn} | dict(fates)).items())


def retire(session: Session, found: list[tuple[str, str]], current: list[str]) -> None:
    links.unlink(session, [url for url, fate in found if fate != "superseded"], is_given_up=True)
    for query, wanted in (
        ("entries.confirm_retired", ("relinked", "withdrawn")),
        ("entries.supersede", ("superseded",)),
    ):
        if urls := [url for url, fate in found if fate in wanted]:
            session.execute(query, urls=urls)
    if session.source.is_keyed_by_entry:
        session.execute("entries.reopen_superseded", current=current)


def leave_to_links(session: Session, current: list[str]) -> None:
    session.execute("entries.leave_to_links", current=current)


def lend(session: Session, current: list[str]) -> int:
    """Returns how many pages are to be read again, with the entry of a URL that leads to them."""
    return session.execute("entries.lend", current=current)


def without_row(session: Session, current: list[str]) -> list[WithoutRow]:
    return session.select(WithoutRow, "entries.without_row", current=current)


def merged(session: Session, current: list[str]) -> list[str]:
    """Some of the addresses whose one row stands for several entries."""
    rows = session.rows("entries.merged", current=current, has_key=bool(session.source.key_fields))
    return [address for (address,) in rows]


def displaced(session: Session, current: list[str]) -> list[tuple[str, str]]:
    """URLs, each with the date of an entry that has lost it to another."""
    return session.rows("entries.displaced", current=current)

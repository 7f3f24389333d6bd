"""The links between a site's pages. The caller holds the fence."""

from collections.abc import Iterable, Iterator, Mapping

from recrawl.store.database import Database
from recrawl.store.session import Session


def mark_dead_ends(session: Session, urls: list[str]) -> None:
    session.execute("links.mark_dead_ends", urls=urls)


def starts(session: Session, seeds: list[str], *, unlisted_too: bool) -> list[str]:
    """The pages that need no link: seeds, and those that came from a listing."""
    return [*seeds, *(url for (url,) in session.stream("links.listed", unlisted_too=unlisted_too))]


def former_seeds(session: Session) -> list[str]:
    return [url for (url,) in session.rows("links.former_seeds")]


def found_by_link(session: Session, *, only_in_doubt: bool = False) -> Iterator[str]:
    return (url for (url,) in session.stream("links.found_by_link", only_in_doubt=only_in_doubt))


def found_on(session: Session) -> Iterator[tuple[str, str]]:
    """Each page that a link brought, with the page that had the link."""
    return ((url, origin) for url, origin in session.stream("links.found_on"))


def stored_links(session: Session, urls: list[str]) -> list[tuple[bytes | None, bytes | None, str | None]]:
    """Of each page: the links that are followed, those that are withheld, and its next page."""
    return session.rows("links.stored", urls=urls)


def in_need_of_links(session: Session) -> Iterator[tuple[str, bool]]:
    """Each with whether it has rows."""
    return session.stream("links.in_need_of_links")


def ask_orphans(session: Session, urls: list[str]) -> None:
    session.execute("links.ask_orphans", urls=urls)


def release_orphans(session: Session) -> int:
    """Returns how many other pages that has queued."""
    return session.execute("links.release_orphans")


def count_orphaned(session: Session) -> None:
    rules = session.source.deletes
    session.execute("links.count_orphaned", misses=rules.misses, flags_unlisted=session.source.flags_unlisted)


def withholding(session: Session, after: str) -> list[tuple[str, bytes]]:
    """The next few pages, by URL, whose withheld links may lead to unknown pages."""
    assert session.source.site
    return session.rows("links.withholding", after=after, max_depth=session.source.site.max_depth)


def of_deepest(session: Session) -> Iterator[bytes]:
    assert session.source.site
    return (
        packed for (packed,) in session.stream("links.of_deepest", max_depth=session.source.site.max_depth)
    )


def withhold_no_news(session: Session, urls: list[str]) -> None:
    if urls:
        session.execute("links.withhold_no_news", urls=urls)


def known(db: Database, source: str, urls: Iterable[str]) -> set[str]:
    return {url for (url,) in db.rows("links.known", source=source, urls=list(urls))}


def set_depths(session: Session, depths: Mapping[str, int]) -> None:
    session.execute("links.set_depths", urls=list(depths), depths=list(depths.values()))


def unlink(session: Session, urls: list[str], *, is_given_up: bool) -> None:
    """Count a miss against these pages. The rows of those that are given up are held at once."""
    if urls:
        session.execute("links.unlink", urls=urls, is_given_up=is_given_up)
        rules = session.source.deletes
        drops = session.source.flags_unlisted and not is_given_up
        session.execute("evidence.drop_unlisted", misses=rules.misses if drops else None)


def session_parameters(session: Session) -> list[str]:
    names: list[str] = session.value("links.session_parameters")
    return names


def has_copies(session: Session, parameter: str) -> bool:
    return bool(session.value("links.has_copies", parameter=parameter))


def add_session_parameters(session: Session, names: list[str]) -> None:
    session.execute("links.add_session_parameters", names=names)


def twins(session: Session, urls: list[str], body_hash: str, links: bytes) -> int:
    """How many of these pages have this body, and yet other links."""
    return int(session.value("links.twins", urls=urls, body_hash=body_hash, links=links))

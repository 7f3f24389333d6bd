"""The links between a site's pages. The caller holds the fence."""

from collections.abc import Iterator, Mapping

from recrawl.store.session import Session


def starts(session: Session, seeds: list[str]) -> list[str]:
    """The pages that need no link: seeds, and those that came from a listing."""
    return [*seeds, *(url for (url,) in session.stream("links.listed"))]


def former_seeds(session: Session) -> list[str]:
    return [url for (url,) in session.rows("links.former_seeds")]


def found_by_link(session: Session, *, only_in_doubt: bool = False) -> Iterator[str]:
    return (url for (url,) in session.stream("links.found_by_link", only_in_doubt=only_in_doubt))


def found_on(session: Session) -> Iterator[tuple[str, str]]:
    """Each page that a link brought, with the page that had the link."""
    return ((url, origin) for url, origin in session.stream("links.found_on"))


def stored_links(session: Session, urls: list[str]) -> list[bytes]:
    return [packed for (packed,) in session.rows("links.stored", urls=urls)]


def set_depths(session: Session, depths: Mapping[str, int]) -> None:
    session.execute("links.set_depths", urls=list(depths), depths=list(depths.values()))


def unlink(session: Session, urls: list[str], *, is_given_up: bool) -> None:
    """Count a miss against these pages. The rows of those that are given up are held at once."""
    if urls:
        session.execute("links.unlink", urls=urls, is_given_up=is_given_up)
        rules = session.source.deletes
        drops = rules.unlisted == "gone" and not is_given_up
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

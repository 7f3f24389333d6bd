"""A server that answers every missing address with one page, whose relative links then lead ever deeper."""

from collections.abc import Iterable

NOTE = "it is the same page as those in the folders above it, and its links lead deeper still"
# A copy of a whole site in a subfolder, as for a language, repeats a page once. Only a loop does so twice.
TWINS = 2


def folders_above(url: str, links: Iterable[str]) -> list[str]:
    """Where its twins would be, outermost first. None are worth a look unless its links lead further down."""
    address = url.partition("?")[0]
    folder = address[: address.rfind("/") + 1]
    parts = address.rstrip("/").split("/")
    above = ["/".join(parts[:end]) + "/" for end in range(3, len(parts))]
    leads_down = any(link.startswith(folder) and "/" in link[len(folder) :] for link in links)
    return above if leads_down and len(above) >= TWINS else []

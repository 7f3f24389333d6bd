"""The shapes of a site's URLs, and a pattern for those of its records."""

import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import parse_qsl, urlsplit

from recrawl.authoring.pages.candidates import escaped
from recrawl.records.extract.pagers import NUMBERED, OFFSET
from recrawl.sites.links.paging import LAST_NUMBER, risen_parameter

_MARKER = re.compile(r"[-_./](?:[a-z]{1,3}-?)?\d+(?:\.\w+|/(?:index\.\w+)?)?$")
_DATED = re.compile(r"/(?:19|20)\d\d/\d\d/(?:\d\d/)?")
_PAGE_NUMBER = re.compile(r"(?i)(?:[?&](?:\w*page\w*|p|pg|offset|start)=|\b(?:page|seite|pagina)[/_-]?)(\d+)")
# Links that act rather than show, or that show the same in another order.
_NOT_WORTH_A_VISIT = re.compile(
    r"/(?:cart|basket|checkout|log-?in|log-?out|sign-?in|wishlists?|accounts?|my-account|_sources)(?=/|\?|$)"
    r"|[?&](?:add-to-cart|add_to_wishlist|sort|sort_by|orderby|order_by|selected_facets|replytocom)="
    r"|\.(?:atom|rss)(?:\.xml)?$"
)


def shape_of(url: str) -> tuple[object, ...]:
    """The same for URLs that one template is likely to serve."""
    parts = urlsplit(url)
    folders = parts.path.strip("/").split("/")
    first = next((folder for folder in folders[:-1] if len(folder) > 5 or not _is_language(folder)), "")
    marker = _MARKER.search(parts.path)
    names = tuple(name for name, _ in parse_qsl(parts.query))
    # A first folder that holds a number is a record's own, or a year.
    return len(folders), not re.search(r"\d", first) and first, marker and _generalised(marker[0]), names


def record_pattern(records: Sequence[str], others: Sequence[str]) -> list[str]:
    """The widest patterns that match the sampled records' URLs and no other sampled one; perhaps none."""
    for patterns in _patterns(records):
        matches = re.compile("|".join(patterns)).search
        if all(map(matches, records)) and not any(map(matches, others)):
            return patterns
    return []


def across_categories(records: Sequence[str], known: Iterable[str]) -> list[str]:
    """A pattern for /CATEGORY/NAME, where all the sampled records are of one category and more may come."""
    paths = [urlsplit(url).path.strip("/").split("/") for url in (*records, *known)]
    pairs, own = [path for path in paths if len(path) == 2], paths[: len(records)]
    categories = {name for folder, name in pairs if folder in ("category", "categories")}
    if not (own and all(len(path) == 2 and path[0] in categories for path in own)):
        return []
    others = sorted({folder for folder, _ in pairs}.union(["author", "page", "tag"]) - categories)
    return [rf"//[^/]+/(?!(?:{'|'.join(map(escaped, others))})/)[^/?]+/[^/?]+/?$"]


def paging_pattern(url: str, links: Sequence[str], next_page: str | None) -> str | None:
    """For the further pages of the list at this URL."""
    folder = urlsplit(url).path.rpartition("/")[0]
    folder = folder.partition("/page/")[0]
    targets = ["/" + link.split("/", 3)[3] for link in links if not _NOT_WORTH_A_VISIT.search(link)]
    for target in sorted(
        targets, key=lambda target: (not target.startswith(urlsplit(url).path), len(target))
    ):
        if (number := _PAGE_NUMBER.search(target)) and target.startswith(folder):
            return _with_any_number(number)
    target = "/" + next_page.split("/", 3)[3] if next_page else ""
    if number := NUMBERED.search(target):
        return _with_any_number(number)
    if offset := OFFSET.search(target):
        return f"//[^/]+{escaped(target[: offset.end()])}"
    if number := risen_parameter("/" + url.split("/", 3)[3], target):
        return _with_any_number(number, 2)
    if number := LAST_NUMBER.search(target.partition("?")[0]):
        return _with_any_number(number)
    path, _, query = target.partition("?")
    added = [name for name, value in parse_qsl(query) if (name, value) not in parse_qsl(urlsplit(url).query)]
    return rf"//[^/]+{escaped(path)}\?(.*&)?{escaped(added[0])}=" if added else None


def usual_paging_pattern(url: str) -> str:
    """For a list that has one page so far."""
    own = "/" + url.split("/", 3)[3]
    return rf"//[^/]+{escaped(own.rstrip('/'))}/?(page/|[?&]page=)\d+/?$"


def _with_any_number(number: re.Match[str], group: int = 1) -> str:
    before, after = number.string[: number.start(group)], number.string[number.end(group) :]
    return rf"//[^/]+{escaped(before)}\d+{escaped(after)}$"


def idle_links(urls: Sequence[str]) -> list[str]:
    """Patterns for the links among these that a crawl should leave alone."""
    found = sorted({match[0] for url in urls if (match := _NOT_WORTH_A_VISIT.search(url))})
    patterns = (f"[?&]{text[1:]}" if text[0] in "?&" else rf"{escaped(text)}(/|\?|$)" for text in found)
    return list(dict.fromkeys(patterns))


def _patterns(urls: Sequence[str]) -> Iterator[list[str]]:
    parts = [urlsplit(url) for url in urls]
    paths = [part.path.split("/")[1:] for part in parts]
    folders = [path[:-2] if path[-1] in ("", "index.html") else path[:-1] for path in paths]
    shared = [name for name in folders[0] if all(name in others for others in folders)]
    shared = [name for name in shared if name and not re.search(r"\d", name) and not _is_language(name)]
    # Of one page, a folder below the first may be its own, or its category's.
    named = [f"/{escaped(name)}/" for name in shared[: 1 if len(urls) == 1 else None]]
    marker = _in_common(_MARKER, [part.path for part in parts])
    ending = marker and f"{marker}$"
    yield from ([folder] for folder in named)
    for name, value in parse_qsl(parts[0].query):
        if value:
            yield [rf"{escaped(parts[0].path)}\?(.*&)?{escaped(name)}="]
    if len(urls) == 1 and not named:
        return
    yield from ([rf"{folder}(?!page/\d)[^?]"] for folder in named[:1])
    # Under a date, a number at the end of a name is the author's, and the next name may have none.
    if dates := _in_common(_DATED, [part.path for part in parts]):
        yield [rf"{dates}(?!(\d\d|page/\d+)/?$|index\.)[^/?]"]
    if ending:
        yield [ending]
    if len(set(map(len, paths))) == 1:
        steps = [_step(names, shared) for names in zip(*paths, strict=True)]
        if ending and (start := "/".join(steps[: len(folders[0])])):
            yield [f"//[^/]+/{start}/[^/]*{ending}"]
        if any(step != "[^/?]+" for step in steps):
            yield [f"//[^/]+/{'/'.join(steps)}$"]
        word = re.match(r"[a-z]+[-_]", paths[0][-1])
        if word and len(paths) > 2:
            yield [f"/{word[0]}[^/]*$"]
    if all(folders):
        yield sorted({f"/{escaped(path[0])}/" for path in folders})


def _in_common(pattern: re.Pattern[str], paths: Sequence[str]) -> str | None:
    """A pattern for what `pattern` finds, if that is alike in all paths but for its numbers."""
    shapes = {found and _generalised(found[0]) for found in map(pattern.search, paths)}
    return shapes.pop() if len(shapes) == 1 else None


def _step(names: tuple[str, ...], shared: list[str]) -> str:
    if names[0] in (*shared, "", "index.html"):
        return escaped(names[0])
    if all(name.isdecimal() for name in names):
        return r"\d+"
    extension = re.search(r"\.[a-z]+$", names[0])
    ending = escaped(extension[0]) if extension and all(name.endswith(extension[0]) for name in names) else ""
    return rf"(?!index\d*\.)[^/?]+{ending}" if ending else "[^/?]+"


def _generalised(text: str) -> str:
    return re.sub(r"\d+", r"\\d+", escaped(text))


def _is_language(folder: str) -> bool:
    return bool(
        re.fullmatch(r"(?i)(?:en|de|fr|es|it|nl|pt|pl|ru|ja|ko|zh|sv|us|uk|gb)|[a-z]{2}[-_][a-z]{2}", folder)
    )

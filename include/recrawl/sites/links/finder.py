"""The links on a page that are worth a request."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from recrawl.records.extract.page import href_of
from recrawl.sites.links.paging import CONTROLS, next_page
from recrawl.sites.urls import MAX_URL_BYTES
from recrawl.urls import with_query_in

if TYPE_CHECKING:
    from recrawl.records.extract.page import Page
    from recrawl.sites.scope import Scope

MAX_PATH_SEGMENTS = 30
MAX_PARAMETERS = 20
MAX_REPEATS = 3

_LINKS = "a[href], area[href], frame[src], iframe[src], link[rel][href], base[href], meta[name][content]"
_ASSET = re.compile(
    r"\.(?:png|jpe?g|gif|webp|avif|svg|ico|bmp|tiff?|css|m?js|woff2?|ttf|otf|eot"
    r"|mp[34]|m4[av]|avi|mov|mkv|webm|ogg|wav|flac|pdf|docx?|xlsx?|pptx?|epub"
    r"|zip|gz|tgz|bz2|xz|zst|7z|rar|tar|whl|jar|deb|rpm|apk|dmg|exe|msi|iso)\Z",
    re.IGNORECASE,
)
_WORDS = re.compile(r"[\w-]+(?::\s*[\w-]+)?")


class PageLinks(NamedTuple):
    urls: list[str]  # normalised, distinct and in scope, in the page's order
    canonical: str | None  # normalised and in scope; it may be the page itself
    withheld: list[str] | None = None  # those that `urls` lacks, if the whole page says nofollow


def find_links(page: Page, scope: Scope) -> PageLinks:
    if not page.is_html:
        following = next_page(page, scope)
        is_followed = following and not scope.skipped(following) and scope.wants_link(following)
        return PageLinks([following] if following and is_followed else [], None)
    references: dict[str, None] = {}
    base = canonical = None
    may_follow, has_nofollow = True, False
    for node in page.tree.css(_LINKS):
        tag, attributes = node.tag, node.attributes
        if tag == "meta":
            may_follow = may_follow and not _forbids_following(attributes["name"], attributes["content"])
            continue
        reference = attributes.get("src" if tag in ("frame", "iframe") else "href") or href_of(node)
        if not reference.isascii():
            reference = with_query_in(page.encoding, reference)
        relations = (attributes.get("rel") or "").lower().replace(",", " ").split()
        if tag == "base":
            base = reference if base is None else base
        elif tag == "link" and "canonical" in relations:
            canonical = canonical or reference
        elif "nofollow" in relations:
            has_nofollow = True
        elif tag != "link" or "next" in relations:
            references[reference.partition("#")[0].strip()] = None
    base_url = (scope.normalise(base, page.location) if base else None) or page.location
    if not base:
        references.pop("", None)  # a place on this page
    canonical = scope.normalise(canonical, base_url) if canonical else None
    if canonical and scope.skipped(canonical):
        canonical = None
    wanted = list(references) if may_follow else []
    # Sites mark their pagers nofollow for the sake of search engines. The list would end at its first page.
    # So it would where a script works the pager.
    is_paged = scope.reads_lists or scope.may_be_paged_hub(scope.normalise(page.url) or page.url)
    may_end = is_paged and (has_nofollow or not may_follow or page.tree.css_first(CONTROLS))
    following = next_page(page, scope) if may_end else None
    if following and scope.asks_for(following):
        wanted.append(following)
    urls = _targets(wanted, base_url, scope)
    if may_follow:
        return PageLinks(urls, canonical)
    withheld = [url for url in _targets(list(references), base_url, scope) if url not in urls]
    return PageLinks(urls, canonical, withheld)


def find_canonical(page: Page, scope: Scope) -> str | None:
    """As `find_links` gives it, for a source that follows no links."""
    node = page.declaring.css_first('link[rel~="canonical" i][href]') if page.is_html else None
    if node is None:
        return None
    reference = href_of(node).strip()
    if not (reference.startswith(("http://", "https://")) and reference.isascii()):
        return find_links(page, scope).canonical  # It may depend on <base>, or on the encoding.
    canonical = scope.normalise(reference)
    return canonical if canonical and not scope.skipped(canonical) else None


def is_trap(url: str) -> bool:
    """Whether a URL looks like one that grew from a faulty relative link or from piled-up filters."""
    address, _, query = url.partition("?")
    segments, parameters = address.split("/")[3:], query.split("&")
    if len(segments) > MAX_PATH_SEGMENTS or len(parameters) > MAX_PARAMETERS:
        return True
    # Numbers repeat for good reasons, as in /01/01/01/01.
    names = [segment for segment in segments if not segment.isdigit()]
    return _repeats(names) or _repeats(parameters)


def _repeats(parts: list[str]) -> bool:
    return len(parts) > MAX_REPEATS and max(Counter(parts).values()) > MAX_REPEATS


def _forbids_following(name: str | None, content: str | None) -> bool:
    if (name or "").strip().lower() not in ("robots", "recrawl"):
        return False
    return not {"nofollow", "none"}.isdisjoint(_WORDS.findall((content or "").lower()))


def _targets(references: list[str], base: str, scope: Scope) -> list[str]:
    # Each reference is paired with only as much of the base as it depends on, so that the links which
    # every page repeats are judged once.
    address = base.partition("?")[0]
    origin = "/".join(address.split("/", 3)[:3]) + "/"
    folder = max(origin, address[: address.rfind("/") + 1], key=len)
    found: dict[str | None, None] = {}
    scripts: list[tuple[str, str]] = []
    for reference in references:
        if len(reference) > 3 * MAX_URL_BYTES:
            continue  # such as a data: URL, which would fill the cache
        is_rooted = reference.startswith(("/", "http://", "https://"))
        start = origin if is_rooted else folder if reference[:1] not in "?" else base
        found[url := _target(scope, reference, start, False)] = None
        if url is None and ".js" in reference:
            scripts.append((reference, start))
    folders = _folders_of_pages(address, filter(None, found)) if scripts else set()
    for reference, start in scripts:
        if (url := _target(scope, reference, start, True)) and url.rpartition("/")[0] in folders:
            found[url] = None
    return [url for url in found if url]


def _folders_of_pages(address: str, links: Iterable[str]) -> set[str]:
    """Beside pages whose names have no extension, as in /wiki/ or /tags/, Node.js is a page too."""
    # Any site has such links in its root.
    paths = (path for url in links if (path := url.partition("?")[0]).count("/") > 3)
    places = (path.rpartition("/") for path in (address, *paths))
    return {folder for folder, _, name in places if name and "." not in name}


@lru_cache(maxsize=8192)
def _target(scope: Scope, reference: str, base: str, js_is_a_page: bool) -> str | None:
    url = scope.normalise(reference, base)
    if url is None or scope.skipped(url) or not scope.wants_link(url):
        return None
    return None if is_file(scope, url, js_is_a_page) or is_trap(url) else url


def is_file(scope: Scope, url: str, js_is_a_page: bool = False) -> bool:
    """Whether a URL is named like an image, a script or a download that the source does not ask for."""
    asset = _ASSET.search(url.partition("?")[0])
    if asset and scope.reads_pdfs and asset[0].lower() == ".pdf" and scope.yields_records(url):
        asset = None
    if asset and asset[0] == ".js" and js_is_a_page:
        asset = None
    # Any page may be named like an asset: `include` asks for it by naming the extension.
    return asset is not None and not scope.includes_by_ending(url, url[: asset.start()])

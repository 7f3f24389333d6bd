"""Which URLs belong to a site source, and the one spelling under which each is known."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import repeat
from typing import TYPE_CHECKING, Literal
from urllib.parse import unquote

from recrawl.fetch.hosts import Hosts
from recrawl.sites.urls import MAX_URL_BYTES, canonical
from recrawl.source.patterns import BoundedPattern
from recrawl.urls import resolve

if TYPE_CHECKING:
    from recrawl.source import Source
    from recrawl.source.sections.records import DataRecords

# Text that `canonical` leaves alone, dot segments apart: plain characters, and upper-case escapes of
# anything but a letter, a digit or one of "-._~".
_PLAIN = r"[A-Za-z0-9/:._~!$&()*+,;=@?-]*+"
_NEEDED_ESCAPE = r"%(?:[0189A-F][0-9A-F]|2[0-9A-CF]|3[A-F]|[46]0|5[B-E]|7[B-DF])"
_is_plain = re.compile(rf"{_PLAIN}(?:{_NEEDED_ESCAPE}{_PLAIN})*+").fullmatch
_PATH_PARAMETER = re.compile(r";([^;/=]*)=[^;/]*")
_NO_ORIGIN = "\0"


def host_of(url: str) -> str:
    """The `host[:port]` of a normalised URL."""
    return url.split("/", 3)[2]


class Scope:
    """A site's rules for URLs. Safe to share between threads.

    A sitemap holds up to millions of URLs that are already clean and share one origin, so the last
    origin that passed each check is remembered, and such URLs are never taken apart.
    """

    def __init__(self, source: Source) -> None:
        site = source.site
        assert site is not None
        self._admits = lru_cache(maxsize=4096)(Hosts(source).admits)
        self._include = _any_of(site.include)
        self._each_include = [each for pattern in site.include if (each := _any_of((pattern,)))]
        self._exclude = _any_of(site.exclude)
        self._follow = _any_of(site.follow)
        self.is_selective = bool(site.include)
        self.reads_pdfs = not site.records and any(field.content for field in source.fields.values())
        # A table that only grows is how the newest page of a list is collected.
        is_partial = site.more or source.has_sections or source.deletes.append_only
        self.record_selector = site.record_selector
        self.reads_lists = bool(site.records) and not (is_partial or _are_parts_of_one_thing(site.records))
        self.reads_hubs = bool(site.seeds and site.include) and not (site.records or is_partial)
        self.strips = _parameter_matcher(site.strip_params)
        self._clean_origin = _NO_ORIGIN
        self._admitted_origin = _NO_ORIGIN
        self._site = site

    @cached_property
    def seeds(self) -> dict[str, None]:
        urls = filter(None, map(self.normalise, self._site.seed_urls))
        return dict.fromkeys(url for url in urls if self.skipped(url) != "out_of_scope")

    def normalise(self, url: str, base: str | None = None) -> str | None:
        """The URL's identity, or None if it is no http(s) URL, holds a login or is too long."""
        if not (url.startswith(self._clean_origin) and _is_plain(url)) or "/." in url:
            respelled = self._respell(resolve(url, base).partition("#")[0])
            if respelled is None:
                return None
            url = respelled
        if "?" in url or ";" in url:
            url = without_parameters(url, self.strips)
        return url if len(url) <= MAX_URL_BYTES else None

    def skipped(self, url: str) -> Literal["out_of_scope", "excluded"] | None:
        """Why a normalised URL is never requested, if so."""
        if not url.startswith(self._admitted_origin):
            origin = _origin_of(url)
            if not self._admits(origin):
                return "out_of_scope"
            self._admitted_origin = origin
        return "excluded" if self._exclude and self._exclude(url) else None

    def misses(self, url: str) -> bool:
        """Whether a normalised URL is outside the hosts, and no `exclude` says that it is not wanted."""
        return self.skipped(url) == "out_of_scope" and not self.excludes(url)

    def excludes(self, url: str) -> bool:
        return self._exclude is not None and self._exclude(url)

    def takes_as_they_are(self, urls: list[str]) -> bool:
        """Whether all are normalised and none is skipped, where that shows without looking at each."""
        if not urls or self._exclude or self.normalise(urls[0]) != urls[0] or self.skipped(urls[0]):
            return False
        text = "".join(urls)
        return (
            all(map(str.startswith, urls, repeat(_origin_of(urls[0]))))
            and max(map(len, urls)) <= MAX_URL_BYTES
            and bool(_is_plain(text))
            and not any(mark in text for mark in ("?", ";", "%", "/."))
        )

    def yields_records(self, url: str) -> bool:
        return self._include is None or self._include(url.partition("#")[0])

    def may_be_paged_hub(self, url: str) -> bool:
        """Whether a page is read only for its links to records, so that its next page must be read too."""
        return self.reads_hubs and not self.yields_records(url)

    def wants_link(self, url: str) -> bool:
        """Whether a page is read that only a link leads to. Those that `include` names need no `follow`."""
        if self._include is None:
            return self._follow is None or self._follow(url)
        return self._include(url) or self.follows(url)

    def follows(self, url: str) -> bool:
        """Whether links to this URL are followed, which none are in a source without seeds."""
        return bool(self._site.seeds) and (self._follow is None or self._follow(url))

    def asks_for(self, url: str) -> bool:
        """Whether the file has a `follow`, and that matches this URL."""
        return self._follow is not None and self._follow(url)

    def is_a_list(self, records: int) -> bool:
        """Whether a pager beside so many records leads to more. A lone product's is that of its reviews."""
        return bool(self.record_selector) or records > 1

    def includes(self, url: str) -> bool:
        """Whether the file has an `include`, and that matches this URL."""
        return self.is_selective and self.yields_records(url)

    def includes_by_ending(self, url: str, stem: str) -> bool:
        """Whether some pattern of `include` matches this URL only with the ending that `stem` lacks."""
        return any(matches(url) and not matches(stem) for matches in self._each_include)

    def names(self, url: str) -> bool:
        """Whether an `include` or a `follow` matches it, so that it is not just any linked page."""
        return self.includes(url) or self.asks_for(url)

    def _respell(self, url: str) -> str | None:
        if not (url.startswith(("http://", "https://")) and _is_plain(url)) or "/." in url:
            return canonical(url)
        origin = _origin_of(url)
        if not (url.startswith(origin) and _is_canonical(origin)):
            return canonical(url)
        self._clean_origin = origin
        return url


def without_parameters(url: str, is_stripped: Callable[[str], bool]) -> str:
    """Those of the query, and those of the path, as in `/a;jsessionid=1`."""
    page, mark, query = url.partition("?")
    if ";" in page:
        page = _PATH_PARAMETER.sub(lambda found: "" if is_stripped(found[1]) else found[0], page)
    kept = mark and "&".join([pair for pair in query.split("&") if not is_stripped(pair.partition("=")[0])])
    return f"{page}?{kept}" if kept else page


def _origin_of(url: str) -> str:
    return "/".join(url.split("/", 3)[:3]) + "/"


@lru_cache(maxsize=4096)
def _is_canonical(origin: str) -> bool:
    return canonical(origin) == origin


def _any_of(patterns: Sequence[re.Pattern[str]]) -> Callable[[str], bool] | None:
    searches = [BoundedPattern(pattern).search for pattern in patterns]

    def matches(url: str) -> bool:
        for search in searches:  # noqa: SIM110 (a generator would double the cost)
            # People write `/größe/`, as their browser shows it, for `/gr%C3%B6%C3%9Fe/`.
            if search(url) or ("%" in url and search(unquote(url))):
                return True
        return False

    return matches if searches else None


def _parameter_matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    # Brackets are part of names such as `filter[colour]`, not sets of characters.
    patterns = [glob.lower().replace("[", "[[]") for glob in globs]

    @lru_cache(maxsize=1024)
    def matches(name: str) -> bool:
        return any(fnmatch.fnmatchcase(unquote(name).lower(), pattern) for pattern in patterns)

    return matches


def _are_parts_of_one_thing(records: str | DataRecords | None) -> bool:
    """As `Product.offers` are."""
    if records is None or isinstance(records, str):
        return False
    expression = records.jsonld or records.microdata or ""
    return "." in expression and "itemListElement" not in expression

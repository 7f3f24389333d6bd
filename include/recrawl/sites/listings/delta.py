"""How a sitemap or feed differs from its last version. Only the difference reaches the frontier."""

import re
from collections.abc import Sequence
from itertools import compress
from operator import not_

from recrawl.records import json
from recrawl.sites.listings.entries import Entry, ParsedListing
from recrawl.sites.packing import digest
from recrawl.sites.scope import Scope, host_of
from recrawl.store.sites.listings import Delta
from recrawl.store.writing.staging import copy_column

BLOCK = 1_000

_FILE_HOST = re.compile(r"cdn|static|assets|sitemap|storage|cloudfront|amazonaws|\.blob\.")


def in_scope(listing: ParsedListing, scope: Scope) -> tuple[dict[str, Entry], list[str]]:
    """The entries that the source wants, by normalised URL, and the URLs that it must never request."""
    urls = [entry.url for entry in listing.entries]
    if scope.takes_as_they_are(urls) and all(map(scope.yields_records, urls)):
        as_listed = dict(zip(urls, listing.entries, strict=True))
        if len(as_listed) == len(urls):
            return as_listed, []
    wanted: dict[str, Entry] = {}
    skipped = []
    for entry in listing.entries:
        url = scope.normalise(entry.url)
        if url is None or scope.skipped(url):
            skipped.append(entry.url)
        elif listing.kind == "index" or scope.yields_records(url) or scope.follows(url):
            earlier = wanted.setdefault(url, entry)
            if earlier is not entry and (entry.lastmod or "") > (earlier.lastmod or ""):
                wanted[url] = entry
    return wanted, skipped


def out_of_reach(listing: ParsedListing, skipped: list[str], scope: Scope) -> list[str]:
    """Of an index, the site's sitemaps outside the hosts. Of a feed, its links if all of them are."""
    if listing.kind == "sitemap":
        return []
    foreign = [url for url in map(scope.normalise, skipped) if url and scope.skipped(url) == "out_of_scope"]
    if listing.kind == "index":
        return [url for url in foreign if scope.misses(url) and is_on_a_file_host(url)]
    return list(filter(scope.misses, foreign)) if len(foreign) == len(listing.entries) else []


def is_on_a_file_host(url: str) -> bool:
    """A sitemap there lists another host's pages. One on blog.example.com lists the blog's."""
    return bool(_FILE_HOST.search(host_of(url)))


def why_out_of_reach(url: str) -> str:
    return f"a listing leads to {url}, which is outside the source's hosts"


def url_of(line: str) -> str:
    return line.partition(" ")[0]


def compare(before: Sequence[str], entries: dict[str, Entry], *, is_whole: bool) -> tuple[list[str], Delta]:
    """Also returns what to keep of this version: each URL, then what would show a change in its entry.

    What a listing that was cut off no longer shows is still listed.
    """
    lines = [
        f"{url} {lastmod}" if feed is None else f"{url} {lastmod} {digest(json.dumps(feed).encode())}"
        for url, (_, lastmod, feed) in entries.items()
    ]
    known = set(before)
    changed = list(compress(entries, map(not_, map(known.__contains__, lines))))
    known.difference_update(lines)
    unseen = sorted(line for line in known if url_of(line) not in entries)
    overlap = len(before) - len(unseen)
    changed.sort()  # In order, they touch fewer pages of the index.
    rows = [_as_rows(changed[at : at + BLOCK], entries) for at in range(0, len(changed), BLOCK)]
    if is_whole:
        return lines, Delta(rows, list(map(url_of, unseen)), overlap)
    return lines + unseen, Delta(rows, [], overlap)


def _as_rows(urls: list[str], entries: dict[str, Entry]) -> bytes:
    chosen = list(map(entries.__getitem__, urls))
    feeds = [None if entry.feed is None else json.dumps(entry.feed) for entry in chosen]
    lastmods = [entry.lastmod for entry in chosen]
    columns = (
        copy_column(urls),
        copy_column(list(map(host_of, urls))),
        copy_column(lastmods),
        copy_column(feeds),
    )
    return ("\n".join(map("\t".join, zip(*columns, strict=True))) + "\n").encode()

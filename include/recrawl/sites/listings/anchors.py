"""A URL of its own for each feed entry that shares its page with others, or has none."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

from recrawl.sites.listings.entries import Entry, ParsedListing
from recrawl.sites.packing import digest
from recrawl.sites.scope import Scope
from recrawl.store.sites.listings import FeedPage

_LONGEST = 200


class Named(NamedTuple):
    entries: dict[str, Entry]
    clashes: list[str]  # URLs under which the feed has different entries, of which `entries` has one


def why_clashing(url: str) -> str:
    return f"different entries of a feed are all known as {url}, and the table keeps only one of them"


def with_anchors(
    feed: ParsedListing,
    feed_url: str,
    by_page: Mapping[str, Entry],
    scope: Scope,
    known: Mapping[str, FeedPage],
    *,
    by_id: bool,
) -> Named:
    """`by_page` has one entry for each wanted page. An entry that has a row under the page's URL keeps it.

    `feed_url` is the one that was asked for, as a redirect may lead elsewhere each time.
    `by_id`: the source's key is the entry's id.
    """
    differ = partial(_differ, by_id=by_id)
    groups: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in feed.entries:
        if (url := scope.normalise(entry.url)) and url in by_page:
            groups[url].append(entry)
    named: defaultdict[str, list[Entry]] = defaultdict(list)
    for url, entries in groups.items():
        page = known.get(url, FeedPage())
        owner, has_anchors = page.own_entry, page.has_anchors
        items = [entry.feed or {} for entry in entries]
        first = owner or items[0]
        # From one run to the next, a new id under the same link is an edit: many feeds put the date in it.
        is_no_edit = by_id or _fragment(first) != _fragment(items[0])
        shares = any(differ(items[0], item) for item in items) or (differ(first, items[0]) and is_no_edit)
        if not (shares or has_anchors):
            named[url] = [by_page[url], *entries]
            continue
        fragments = list(map(_fragment, items))
        uses = Counter(fragments)
        for entry, item, fragment in zip(entries, items, fragments, strict=True):
            is_owner = owner is not None and not differ(owner, item)
            anchor = _anchor(item, fragment if uses[fragment] == 1 else "")
            named[url if is_owner else f"{url}#{anchor}"].append(entry)
    if (url := scope.normalise(feed_url)) and scope.yields_records(url):
        for entry in feed.without_link:
            named[f"{url}#{_anchor(entry.feed or {}, '')}"].append(entry)
    clashes = [
        url
        for url, (kept, *others) in named.items()
        if not all(_is_repeat(kept.feed or {}, other.feed or {}) for other in others)
    ]
    return Named({url: entries[0] for url, entries in named.items()}, clashes)


def _is_repeat(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """It says the same, or is a revision, as Atom allows. An id that is just the link proves none."""
    same = {part for part in one if one[part] == other.get(part)}
    is_revision = one["id"] not in (None, one["link"]) and "id" in same and "updated" not in same
    return "published" in same and (is_revision or same >= {"title", "summary", "content"})


def anchored(url: str | None, like: str) -> str | None:
    """The URL with the other one's anchor, if that has one."""
    return url and url + "".join(like.partition("#")[1:])


def entry_after_move(
    own: dict[str, Any] | None, there: dict[str, Any] | None, *, by_id: bool
) -> dict[str, Any] | None:
    """That of the page's new URL, unless it is another record. An id that is the old link moves with it."""
    if own and there and by_id and _differ_in_id(own, there) and own["id"] != own.get("link"):
        return own
    return there or own


def _differ_in_id(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return bool(one.get("id") and other.get("id") and one["id"] != other["id"])


def _differ(one: dict[str, Any], other: dict[str, Any], *, by_id: bool) -> bool:
    """Feeds repeat an entry, and add a fragment to a link to track its readers."""
    if one.get("id") and one.get("id") == other.get("id"):
        return False
    if by_id and _differ_in_id(one, other):
        return True
    places = _fragment(one), _fragment(other)
    if any(places):
        return places[0] != places[1] or bool(one.get("id") and one.get("title") != other.get("title"))
    return one.get("title") != other.get("title")


def _fragment(item: dict[str, Any]) -> str:
    return str(item.get("link") or "").partition("#")[2]


def _anchor(item: dict[str, Any], fragment: str) -> str:
    name = (
        fragment
        or item.get("id")
        or f"{item.get('published') or ''} {item.get('title') or item.get('summary')}"
    )
    anchor = quote(name.strip(), safe="/:@!$&()*+,;=?%")
    return anchor if len(anchor) <= _LONGEST else digest(anchor.encode())

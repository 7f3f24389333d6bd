"""RSS, Atom and JSON Feed, each entry as the same plain dictionary."""

import html
import io
import re
from typing import Any

from recrawl.records.extract.feed_entries import ALL_AUTHORS, LOCAL_TIMES
from recrawl.records.json import loads
from recrawl.sites.listings.entries import Entry, ParsedListing
from recrawl.sites.listings.lastmod import UNPARSABLE, canonical_lastmod, local_time
from recrawl.sites.listings.markup import Start, mend
from recrawl.sites.urls import MAX_URL_BYTES
from recrawl.urls import resolve
from recrawl.wording import count

MAX_FEED_ENTRIES = 50_000
MAX_FEED_MARKUP = 2_000_000
MAX_LINK = 3 * MAX_URL_BYTES + 1  # too long to be fetched, so nested bases need grow no further

_TOO_MANY = f"it holds more than {MAX_FEED_ENTRIES:,} entries, the most that a feed may hold"
_ENTRY_TAG = re.compile(
    rb"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|<(/?)(?:atom:)?(?:item|entry)(?:\s[^<>]*+)?>", re.S
)
_TAG = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|<(/?)([\w:.-]++)([^<>]*+)>([^<]*+)", re.S)
_ENTRY = re.compile(rb"<(item|entry)[\s>].*?(?:</\1\s*>|\Z)", re.S)
_OWN_TEXTS = (rb"(?:description|summary)", rb"content(?::encoded)?")
_ANY_TAG = re.compile(r"</?[A-Za-z][^<>]*+>")
_ADDRESS = re.compile(r"""\s(xml:base|href)\s*=\s*("[^"]*"|'[^']*')""")


def read_xml_feed(body: bytes, start: Start, url: str) -> ParsedListing:
    import feedparser

    if body.count(b"<") + body.count(b"&") > MAX_FEED_MARKUP:
        return ParsedListing("feed", [], f"it holds more than {MAX_FEED_MARKUP:,} tags and entities")
    document = mend(body[start.offset :])
    tags = [(tag[1], tag.end()) for tag in _ENTRY_TAG.finditer(document) if tag[1] is not None]
    ends = [end for slash, end in tags if slash]
    if len(tags) > 2 * MAX_FEED_ENTRIES:
        return ParsedListing("feed", [], _TOO_MANY)
    problem = None
    last_end = ends[-1] if ends else 0
    closing = re.compile(rb"<!\[CDATA\[.*?(?:\]\]>|\Z)|(</%s\s*>)" % re.escape(start.tag), re.S)
    if not any(closing.findall(document, last_end)):
        problem = f"it is cut off after {count(len(ends), 'entry', 'entries')}"
        document = document[:last_end]  # feedparser would offer half an entry, with half a link
    if b":description" in document or b":summary" in document:
        document = _ENTRY.sub(_without_stand_ins, document)
    if b"xml:base" in document:
        document = _with_absolute_links(document, url)
    try:
        # A stream, because feedparser takes bytes for a file's name. No base URL, because it would make a
        # link of every bare guid.
        parsed = feedparser.parse(io.BytesIO(document), sanitize_html=False, resolve_relative_uris=False)
    except Exception as error:  # its lenient parser fails in many ways on broken markup
        return ParsedListing("feed", [], problem or f"its XML is broken: {error!r:.200}")
    if parsed.bozo and not len(parsed.entries) == len(ends) == len(tags) - len(ends):
        problem = problem or f"its XML is broken: {parsed.bozo_exception!s:.200}"
    is_atom = start.name == "feed"
    inherited = parsed.feed.get("authors") if is_atom else None
    described = [
        _describe_xml(dict(item), is_atom) | _authors(item.get("authors"), inherited)
        for item in parsed.entries
    ]
    return _listing(described, url, problem)


def _without_stand_ins(entry: re.Match[bytes]) -> bytes:
    """feedparser takes a photo's caption, or a podcast's teaser, for the entry's own text."""
    has_summary, has_content = (re.search(rb"<%s[\s>]" % tags, entry[0]) for tags in _OWN_TEXTS)
    names = rb"media:description|itunes:summary" if has_content else rb"media:description"
    stand_ins = rb"<(%s)\b[^<>]*(?<!/)>.*?(?:</\1\s*>|\Z)" % names
    return re.sub(stand_ins, b"", entry[0], flags=re.S) if has_summary or has_content else entry[0]


def _with_absolute_links(document: bytes, url: str) -> bytes:
    """feedparser loses a relative xml:base within another, and lets one leak into the next entry."""
    bases = [url]

    def rewritten(tag: re.Match[str]) -> str:
        closes, name, attributes, text = tag.groups()
        if closes and len(bases) > 1:
            bases.pop()
        if closes or not name:
            return tag[0]
        quoted = dict(_ADDRESS.findall(attributes))
        base = absolute(quoted["xml:base"][1:-1], bases[-1]) if "xml:base" in quoted else bases[-1]
        if not attributes.endswith("/"):
            bases.append(base)
        if name.rpartition(":")[2] != "link":
            return tag[0]
        if href := quoted.get("href"):
            attributes = attributes.replace(href, f'"{html.escape(absolute(href[1:-1], base))}"')
        return f"<{name}{attributes}>{html.escape(absolute(text, base)) if text.strip() else text}"

    def absolute(escaped: str, base: str) -> str:
        return resolve(html.unescape(escaped), base)[:MAX_LINK]

    return _TAG.sub(rewritten, document.decode(errors="replace")).encode()


def read_json_feed(body: bytes, url: str) -> ParsedListing:
    try:
        feed = loads(body)
    except ValueError as error:
        return ParsedListing("feed", [], f"its JSON is cut off or broken: {error!s:.200}")
    if "jsonfeed.org" not in str(feed.get("version")) or not isinstance(feed.get("items"), list):
        return ParsedListing(
            "feed", [], f"it is JSON, but no JSON Feed: {body[:100].decode(errors='replace')!r}"
        )
    if len(feed["items"]) > MAX_FEED_ENTRIES:
        return ParsedListing("feed", [], _TOO_MANY)
    described = [
        _describe_json(item)
        | _authors(*(each.get("authors") or [each.get("author")] for each in (item, feed)))
        for item in feed["items"]
        if isinstance(item, dict)
    ]
    return _listing(described, url, None)


def _listing(described: list[dict[str, Any]], url: str, problem: str | None) -> ParsedListing:
    entries: list[Entry] = []
    without_link: list[Entry] = []
    for item in described:
        item["link"] = item["link"] and resolve(item["link"], url)
        lastmod = canonical_lastmod(item["updated"] or item["published"])
        for name in ("published", "updated"):
            if written := local_time(item[name]):
                item.setdefault(LOCAL_TIMES, {})[name] = written
            canonical = canonical_lastmod(item[name])
            if canonical and not canonical.startswith(UNPARSABLE):
                item[name] = canonical
        (entries if item["link"] else without_link).append(Entry(item["link"] or url, lastmod, item))
    return ParsedListing("feed", entries, problem, without_link)


def _describe_xml(item: dict[str, Any], is_atom: bool) -> dict[str, Any]:
    pages = [link for link in item.get("links", ()) if link.get("rel") == "alternate" and link.get("href")]
    pages.sort(key=lambda link: "html" not in link.get("type", ""))
    link = _text(pages[0]["href"]) if pages else None
    # feedparser offers an id as the link. Only RSS has ids that are addresses, and only absolute ones are.
    offered = _text(item.get("link")) or ""
    if link is None and not is_atom and offered.startswith(("http://", "https://")):
        link = offered
    return {
        "title": _text(_plain_title(item, is_atom)),
        "link": link,
        "id": _text(item.get("id")),
        "published": _text(item.get("published")),
        "updated": _text(item.get("updated")),
        "summary": _text(item.get("summary")),
        "content": _text(_first(item.get("content"), "value")),
        "author": _text(item.get("author")),
        "tags": _texts([tag.get("term") for tag in item.get("tags", ())]),
    }


def _plain_title(item: dict[str, Any], is_atom: bool) -> str:
    """Atom says whether it is markup. In RSS that is a guess, and a tag may be the post's subject."""
    title = str(item.get("title", ""))
    if "html" not in item.get("title_detail", {}).get("type", ""):
        return title
    return html.unescape(_ANY_TAG.sub("", title) if is_atom else title)


def _describe_json(item: dict[str, Any]) -> dict[str, Any]:
    return {
        "title": _text(item.get("title")),
        "link": _text(item.get("url")),
        "id": _text(str(item["id"]) if isinstance(item.get("id"), int) else item.get("id")),
        "published": _text(item.get("date_published")),
        "updated": _text(item.get("date_modified")),
        "summary": _text(item.get("summary")),
        "content": _text(item.get("content_html")) or _text(item.get("content_text")),
        "author": None,
        "tags": _texts(item.get("tags")),
    }


def _authors(own: object = None, of_the_feed: object = None) -> dict[str, Any]:
    for people in (own, of_the_feed):
        listed = people if isinstance(people, list) else []
        if names := _texts([each.get("name") for each in listed if isinstance(each, dict)]):
            return {"author": names[0]} | ({ALL_AUTHORS: names} if names[1:] else {})
        if any(listed):
            break
    return {}


def _first(values: object, key: str) -> object:
    return values[0].get(key) if isinstance(values, list) and values and isinstance(values[0], dict) else None


def _texts(values: object) -> list[str]:
    return [text for text in map(_text, values) if text] if isinstance(values, list) else []


def _text(value: object) -> str | None:
    """Trimmed text that PostgreSQL accepts: no NUL and no lone surrogate."""
    if not isinstance(value, str):
        return None
    return value.replace("\0", "").encode(errors="replace").decode().strip() or None

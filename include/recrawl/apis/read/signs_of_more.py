"""Signs that an answer is only the first page of its listing."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import parse_qsl, urlsplit

from recrawl.apis.read.answers import Answer
from recrawl.apis.read.documents import JsonDocument
from recrawl.fetch.client import Request
from recrawl.records.cut_lists import (
    ABOUT_PAGES,
    MORE,
    NEXT,
    TOKEN,
    first_list_cut_off,
    inner_list_cut_off,
    is_count_of_hits,
    is_next_link,
    plain_name,
)
from recrawl.source.sections.api import Api
from recrawl.wording import count

if TYPE_CHECKING:
    from recrawl.apis.read.xml_documents import XmlDocument

# Names are compared in lower case, by their letters alone.

# Some APIs send these on their last page too, so they count only on a page whose length is round.
_LIKE_A_TOKEN = re.compile(
    r"next(?!.*(?:sync|delta)).*|.*(?<!prev)(?<!start)cursor|offset|after|marker|bookmark|paginationtoken|continuation"
)
_ENDED = re.compile(r"(?:is)?(?:last(?:page)?|done|finished|completed?|end(?:of[a-z]+)?)")
_EARLIER = re.compile(r"has(?:prev|previous)(?:pages?)?")
_BACKWARD = re.compile(r"start(?:cursor)?|first(?:id|cursor)|.*(?:prev|before).*")
_TOTAL = re.compile(r"(?:odata)?(?:total|count|total(?:count|results|items|records|size|elements)|numfound)")
_PAGES = re.compile(r"(?:total|num|nb)pages|pagecount|lastpage")
_LIMIT = re.compile(
    r"(?:page)?(?:limit|size)|(?:items|results)?perpage|max(?:results|records|items)|count|rows|numofrows|top|take|first"
    r"|end"
)
# Unlike `size` or `count`, these never mean how many records the page happens to hold.
_PAGE_LIMIT = re.compile(r"limit|(?:items|results)?perpage|maxresults")
# A `next` anywhere else may be about something other than the listing.
_ENVELOPE = re.compile(
    rf"{ABOUT_PAGES.pattern}|links?|pages?|[a-z]*meta(?:data)?|info|(?:additional)?data|result|response|hits|view"
)
# What a header's name has before the words that a key would have. Any vendor may stand before `next`.
_HEADER_PREFIX = re.compile(r"^.*-(?=next|continuation)|^(?:(?:x|wp|pagination|paging)-)+")
_HEADERS_AS_KEYS = {"continuation": "continuationtoken", "pages": "totalpages"}
_WORDS = {"true": True, "false": False, "null": None, "0": 0}
_NUMBER = re.compile(r"[0-9]{1,18}")
_DEPTH, _MOST_LINKS = 3, 20
LAST = "[-1]"  # in the path of a token that is a value of the last record
_HTML_NEXT = "[rel~=next][href]"
_XML_PATHS = {
    **dict.fromkeys(("/*/link[@rel='next']/@href", "/*/link[relation/@value='next']/url/@value"), "next"),
    **dict.fromkeys(("/*/totalResults", "/*/*/totalCount", "/*/totalCount", "/*/@total"), "total"),
}


Entry = tuple[str, str, Any]  # a path, its last name, and what it finds
_SET_PAGING = "set `paginate.token` or `paginate.counter`"


def unread_pages(api: Api, request: Request, answer: Answer, records: int | None) -> str | None:
    """What shows that there is more, with the key that would read it.

    `records` is how many the answer holds, unless the file names a count that has vouched for them.
    """
    if answer.next_link():
        return "its Link header names a next page; set `paginate: {next: link}`"
    entries = _around(api, answer)
    for path, name, value in entries:
        if is_next_link(name, value):
            typed = path if re.fullmatch(r"[\w.]+", path) else json.dumps(path)
            return f"`{path}` names a next page; set `paginate: {{next: {typed}}}`"
    for path, name, value in entries:
        is_unended = _ENDED.fullmatch(name) and re.search("last|endof", name) and value is False
        if is_unended or (MORE.fullmatch(name) and value is True) or (TOKEN.fullmatch(name) and value):
            return f"`{path}` says that there is more; {_SET_PAGING}"
    if any((MORE.fullmatch(name) and value is False) for _, name, value in entries):
        return None
    # A filter in the path leaves fewer records than the server counts.
    if records is None or re.search(r"\[[^]*]", (api.records or "").removeprefix("[1]")):
        return None
    if counted := re.search(r"/(\d+)$", answer.response.headers.get("Content-Range", "")):
        entries.append(("header('Content-Range')", "total", counted[1]))
    return _by_numbers(api, request, entries, records) or _by_weaker_signs(api, answer, entries, records)


def _by_weaker_signs(api: Api, answer: Answer, entries: list[Entry], records: int) -> str | None:
    if answer.streamed or not isinstance(answer.document, JsonDocument):
        return None
    key = first_list_cut_off(api.records or "", answer.document.body)
    is_counted = any(
        _TOTAL.fullmatch(name) and name != "count" and value == records for _, name, value in entries
    )
    if not key and records % 5 == 0 and not (is_counted or api.paginate.style):
        tokens = (
            path for path, name, value in entries if _LIKE_A_TOKEN.fullmatch(name) and _is_opaque(value)
        )
        key = next((path for path in tokens if path != api.sync), None)
    return f"`{key}` says that there is more; {_SET_PAGING}" if key else None


def _is_opaque(value: Any) -> bool:
    """Not so a word, a number, a time or a zone, as a `next_update` or an `offset` may be."""
    is_text = isinstance(value, str) and not re.fullmatch(
        r"[A-Z]?[a-z]*|[^A-Za-z]*|(?:UTC|GMT|\d{4}-).*", value
    )
    return is_text and " " not in value


def why_cut_within(api: Api, answer: Answer) -> str:
    """No paging reaches the rest of an inner list, as of one repository's issues."""
    if answer.streamed or not isinstance(answer.document, JsonDocument):
        return ""
    key = inner_list_cut_off(api.records or "", answer.document.body)
    cure = "ask for longer lists, read them with `each`, or slice the path, as in `nodes[:10][]`"
    return f"`{key}` says that a list on the way to the records has more items; {cure}" if key else ""


def flag_of_more(api: Api, answer: Answer) -> str | None:
    """The key or header, such as `has_more`, that is set to say so."""
    entries = _around(api, answer)
    if re.fullmatch(r"[\w./@-]+", path := api.paginate.while_ or ""):
        entries.append((path, plain_name(re.split("[./]", path)[-1]), answer.value(path) in (True, "true")))
    return next((path for path, name, value in entries if MORE.fullmatch(name) and value is True), None)


def leads_on(api: Api, answer: Answer, pages_read: int) -> bool:
    """Weaker than a flag: a link or a token for a next page, or a count of more pages."""
    entries = _around(api, answer)
    is_named = any(
        is_next_link(name, value) or (TOKEN.fullmatch(name) and value) for _, name, value in entries
    )
    return bool(is_named or answer.next_link() or _largest(entries, _PAGES) > pages_read)


def why_while_is_inverted(api: Api, answer: Answer) -> str | None:
    """A flag such as `isLast` is false where there is more, which ends paging just there."""
    path = api.paginate.while_ or ""
    if not re.fullmatch(r"[\w./]+", path) or not _ENDED.fullmatch(plain_name(re.split("[./]", path)[-1])):
        return None
    if answer.value(path) not in (False, "false"):
        return None
    turned = f"{path} = 'false'" if api.format == "xml" else f"{path} == `false`"
    return f'`paginate.while` must hold to read on, but `{path}` marks the end; write while: "{turned}"'


def why_while_faces_away(api: Api, answer: Answer) -> str | None:
    """On the first page, the flag for the other direction is false however much is left to read."""
    path, (parent, _, flag) = api.paginate.while_, (api.paginate.while_ or "").rpartition(".")
    if api.format != "json" or not re.fullmatch(r"[\w.]+", path or ""):
        return None
    onward = (api.paginate.token or api.paginate.next or "").rpartition(".")[2]
    wrong, right = (MORE, _EARLIER) if _BACKWARD.fullmatch(plain_name(onward)) else (_EARLIER, MORE)
    # `has_more` holds in either direction.
    if not wrong.fullmatch(plain_name(flag)) or not re.search("next|prev", flag.lower()):
        return None
    for key, name, value in _entries(answer.value(parent or "@"), parent and f"{parent}.", 1):
        if right.fullmatch(name) and value is True:
            return f"`paginate.while` is `{path}`, but `{key}` says that there is more; write while: {key}"
    return None


def why_token_skips(api: Api, answer: Answer) -> str:
    """Asking for what follows the last record's value needs values that are unique, and in their order."""
    found = answer.value((api.paginate.token or "").replace(LAST, "[*]", 1))
    values = [each for each in found if isinstance(each, int | str)] if isinstance(found, list) else []
    if len(set(values)) < len(values):
        return "several records share the value that `paginate.token` reads"
    # The order of texts is the server's own, and an opaque token has none.
    numbers = [each for each in values if isinstance(each, int)]
    if sorted(numbers) not in (numbers, numbers[::-1]):
        return "the records are not in the order of the value that `paginate.token` reads"
    return ""


def limit_in(api: Api, answer: Answer) -> int:
    """The most records that the answer says a page may hold, or 0."""
    return _largest(_envelope(api, answer), _PAGE_LIMIT)


def total_in(api: Api, answer: Answer) -> int:
    """The largest number that looks like a count of the listing's records."""
    return _largest(_around(api, answer), _TOTAL)


def _largest(entries: Iterable[tuple[str, str, Any]], names: re.Pattern[str]) -> int:
    values = (str(value) for _, name, value in entries if names.fullmatch(name))
    return max(map(int, filter(_NUMBER.fullmatch, values)), default=0)


def next_in_headers(headers: Mapping[str, str]) -> list[tuple[str, Any]]:
    """The path and value of each header that names a next page, by its URL or by a token."""
    entries = _header_entries(headers)
    return [
        (path, value)
        for path, name, value in entries
        if value and (NEXT.fullmatch(name) or TOKEN.fullmatch(name))
    ]


def _around(api: Api, answer: Answer) -> list[Entry]:
    return [*_envelope(api, answer), *_header_entries(answer.response.headers)]


def _header_entries(headers: Mapping[str, str]) -> Iterator[Entry]:
    """Headers say what an envelope's keys do, as `X-Next-Page` does for `next_page`."""
    for header, text in headers.items():
        name = plain_name(_HEADER_PREFIX.sub("", header.lower()))
        yield f"header('{header}')", _HEADERS_AS_KEYS.get(name, name), _WORDS.get(text.lower(), text)


def _by_numbers(api: Api, request: Request, entries: list[Entry], records: int) -> str | None:
    is_last = any(NEXT.fullmatch(name) and not value for _, name, value in entries)
    for path, name, value in entries:
        of_one_page = records if _TOTAL.fullmatch(name) else 1 if _PAGES.fullmatch(name) else None
        if of_one_page and _NUMBER.fullmatch(str(value)):
            if int(value) > of_one_page and not is_last:
                return f"`{path}` is {value}, and the answer holds {count(records, 'record')}; {_SET_PAGING}"
            is_last |= int(value) == of_one_page and name != "count"  # That may be the page's own.
    if is_last or api.paginate.style:
        return None
    for path, name, value in _asked(request):
        if _LIMIT.fullmatch(name) and str(value) == str(records):
            return f"the answer is as long as `{path}` allows ({records:,}); {_SET_PAGING}"
    return None


def _envelope(api: Api, answer: Answer) -> list[Entry]:
    """The keys around the records. A lone record's `next` is its own."""
    if answer.streamed:
        return []
    document = answer.document
    if isinstance(document, JsonDocument):
        if isinstance(document.body, list) and (api.records or "").startswith("[1]"):
            return list(_entries(next(iter(document.body), None), "[0].", _DEPTH))
        if isinstance(document.body, list):  # Gerrit marks the last record.
            keys = _entries(next(reversed(document.body), None), "[-1].", 1)
            return [(path, "more", value) for path, _, value in keys if path.startswith("[-1]._more_")]
        return list(_entries(document.body, "", _DEPTH)) if api.records else []
    if api.format == "html":
        return [(_HTML_NEXT, "next", "/")] if document.value(_HTML_NEXT) else []
    if api.format != "xml":
        return []
    named = [(path, name, found) for path, name in _XML_PATHS.items() if (found := document.value(path))]
    around = cast("XmlDocument", document).around(api.records or "/*/*")
    # Only the names that speak of pages, since a `total` in a document may well be money.
    return named + [
        (path, name, _WORDS.get(text.lower(), text))
        for path, text in around.items()
        for name in [plain_name(path.rpartition("/")[2])]
        if MORE.fullmatch(name) or NEXT.fullmatch(name) or TOKEN.fullmatch(name)
    ]


def _asked(request: Request) -> Iterator[Entry]:
    body = request.data if isinstance(request.data, str) else ""
    pairs = [*parse_qsl(urlsplit(request.url).query), *(request.params or {}).items()]
    # In JSON, GraphQL and forms alike.
    pairs += re.findall(r"""(\w{1,40})["']?\s*[:=]\s*["']?(\d+)""", body)
    return ((name, plain_name(name), value) for name, value in pairs)


def _entries(value: Any, prefix: str, depth: int) -> Iterator[Entry]:
    """The JMESPath, plain name and value of each key around the records."""
    if not (depth and isinstance(value, dict)):
        return
    for key, inner in value.items():
        name = plain_name(key)
        path = prefix + (key if key.isascii() and key.isidentifier() else json.dumps(key))
        yield path, name, inner
        if name == "next" and isinstance(inner, dict):
            yield from ((f"{path}.{each}", name, inner.get(each)) for each in ("href", "url", "link"))
            yield from (
                (f"{path}.{each}", "nexttoken", inner.get(each)) for each in ("after", "cursor", "token")
            )
        elif is_count_of_hits(name, inner):
            yield f"{path}.value", name, inner["value"]
        elif name.endswith(("link", "links")) and isinstance(inner, list):
            for link in inner[:_MOST_LINKS]:
                for kind, target in (("rel", "href"), ("relation", "url")):
                    if isinstance(link, dict) and link.get(kind) == "next":
                        yield f"{path}[?{kind} == 'next'] | [0].{target}", "next", link.get(target)
        elif _ENVELOPE.fullmatch(name):
            yield from _entries(inner, f"{path}.", depth - 1)

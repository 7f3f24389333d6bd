"""How an API pages, and where it says how many records it has."""

import re
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from recrawl.apis.read.signs_of_more import next_in_headers
from recrawl.authoring.address import Params
from recrawl.authoring.probe import Probe
from recrawl.authoring.samples import Sample
from recrawl.records.shapes.columns import snake_case
from recrawl.urls import resolve

PAGE_PARAMS = ("page", "page_no", "page_number", "page_num", "_page", "paged")
OFFSET_PARAMS = ("offset", "skip", "start_index", "start")
SIZE_PARAMS = ("limit", "per_page", "page_size", "size", "count", "rows", "max_results", "results_per_page")

NEXT = re.compile(r"(?:^|_)next(?:_page)?(?:_(?:url|uri|link|href))?$")
TOKEN = re.compile(
    r"(?:cursor|token|after|continuation|marker|(?:^|_)next(?:_page|_offset|_key|_id|_batch)?)$"
)
MORE = re.compile(r"(?:has_more|has_next|has_next_page)$")
_PAGES = re.compile(r"(?:total_pages?|page_count|num_pages|last_page|(?:^|_)pages)$")
TOTAL = re.compile(
    r"(?:total(?:_(?:count|results|items|records|entries|elements))?|hits_total_value|rows_count|list_size|(?:^|_)count)$"
)
_NO_TOTAL = re.compile(rf"{_PAGES.pattern}|^shards_")
_COMMON_COUNTERS = ("page", "offset", "skip", "start", "startIndex", "_page", "$skip")
_TOTAL_HEADERS = ("X-WP-Total", "X-Total-Count", "X-Total")


class Paging(NamedTuple):
    paginate: dict[str, Any]
    params: Params
    why: str


def guess_paging(probe: Probe) -> Paging | None:
    found = _by_url(probe.sample) or _by_token(probe) or _by_counter(probe)
    if found is None and any(name in probe.sample.content.headers for name in _TOTAL_HEADERS):
        params: Params = {"_page": "1"} if "_limit" in probe.params else {}  # json-server links only then
        return Paging(
            {"next": "link"}, params, "one page so far; servers that count in a header page by Link"
        )
    return found


def find_total(sample: Sample) -> tuple[str, int] | None:
    """The path to the number of records, and that number."""
    headers = sample.content.headers
    counts = {f"header('{name}')": headers[name] for name in _TOTAL_HEADERS if name in headers}
    counts |= {path: value for path, value in _named(sample, TOTAL) if not _NO_TOTAL.search(snake_case(path))}
    # `count` is as often the length of the page, but not in Django REST framework's envelope.
    is_django = {"count", "next", "previous"} <= sample.envelope.keys()
    for path, value in sorted(counts.items(), key=lambda found: "total" not in found[0].lower()):
        may_be_length = snake_case(path).endswith("count") and "total" not in path.lower() and not is_django
        least = len(sample.records) + may_be_length
        if re.fullmatch("[0-9]{1,18}", str(value)) and int(value) >= least - ("rows_count" in path):
            return path, int(value)
    return None


def _named(sample: Sample, name: re.Pattern[str]) -> list[tuple[str, Any]]:
    return [(path, value) for path, value in sample.envelope.items() if name.search(snake_case(path))]


def _by_url(sample: Sample) -> Paging | None:
    """A next page on another host, as behind a proxy, would not be requested."""

    def is_usable(link: Any) -> bool:
        url = sample.content.url
        is_link = isinstance(link, str) and link.startswith(("http://", "https://", "/", "?"))
        return is_link and urlsplit(resolve(link, url)).netloc == urlsplit(url).netloc

    candidates = _named(sample, NEXT)
    for path, value in [*candidates, ("link", sample.link_next), *next_in_headers(sample.content.headers)]:
        if is_usable(value):
            why = "the Link header names the next page" if path == "link" else "it holds the next page's URL"
            return Paging({"next": path}, {}, why)
    if (
        candidates
        and not sample.link_next
        and not any(value for _, value in candidates + _named(sample, TOKEN))
    ):
        path = max(candidates, key=lambda found: bool(re.search("(?i)url|uri|link|href", found[0])))[0]
        if not re.search("(?i)(?:page|next)$", path) or not re.search("(?i)has_?next|next_?page$", path):
            return Paging({"next": path}, {}, "empty so far; if it holds a token, use `token` and ${page}")
    return None


def _by_token(probe: Probe) -> Paging | None:
    sample = probe.sample
    more = next(({"while": path} for path, value in _named(sample, MORE) if isinstance(value, bool)), {})
    tokens = [(path, value) for path, value in _named(sample, TOKEN) if not isinstance(value, bool)]
    tokens += next_in_headers(sample.content.headers)
    tokens = [
        (path, value)
        for path, value in tokens
        if not re.search("(?i)prev|before|start|://", f"{path}{value}")
    ]
    for path, value in sorted(tokens, key=lambda found: (not found[1], "next" not in found[0].lower()))[:1]:
        key = re.split(r"[./@]", path)[-1].strip('"')
        if key.startswith("header("):
            key = snake_case(re.sub("(?i)^.*?(?=next|continuation)", "", key))
        bare = re.sub(r"(?i)^(?:next|end)_?(.)", lambda match: match[1].lower(), key)
        if key == "resumptionToken":
            later = {"verb": probe.params.get("verb", "ListRecords"), key: "${page}"}
            return Paging({"token": path, "params": later}, {}, "as OAI-PMH pages")
        if not value:
            name = "cursor" if bare == "next" else bare
            return Paging(
                {"token": path, **more}, {name: "${page}"}, "empty so far; check the parameter's name"
            )
        for name in dict.fromkeys(
            (bare, key, "cursor", "after", "page_token", "pageToken", "token", "page", "from")
        ):
            if probe.turns_page({name: str(value)}):
                return Paging(
                    {"token": path, **more}, {name: "${page}"}, f"sent as `{name}`, it gave the next page"
                )
    last = sample.records[-1]
    if more and isinstance(last, dict) and "id" in last:
        for name in ("starting_after", "after"):
            if probe.turns_page({name: str(last["id"])}):
                token = f"{sample.records_path}[-1].id"
                return Paging({"token": token, **more}, {name: "${page}"}, "the last id gave the next page")
    return None


def _by_counter(probe: Probe) -> Paging | None:
    sample = probe.sample
    links = [sample.link_next, *(value for _, value in _named(sample, NEXT))]
    mentioned = [
        name for link in links if isinstance(link, str) for name, _ in parse_qsl(urlsplit(link).query)
    ]
    mentioned += [*probe.params, *(re.split(r"[./@]", path)[-1] for path in sample.envelope)]
    names = [name for name in mentioned if snake_case(name) in (*PAGE_PARAMS, *OFFSET_PARAMS)]
    total = find_total(sample)
    if total and total[1] > len(sample.records):
        names += [*_COMMON_COUNTERS, "from"]
    elif not urlsplit(probe.url).path.endswith((".xml", ".gz", ".zip")):
        may_be_a_default_limit = not total and len(sample.records) % 5 == 0
        names += _COMMON_COUNTERS if may_be_a_default_limit else _COMMON_COUNTERS[:2]
    pages = next(({"pages": path} for path, value in _named(sample, _PAGES) if str(value).isdigit()), {})
    for name in dict.fromkeys(names):
        is_offset = snake_case(name) in (*OFFSET_PARAMS, "from")
        if not probe.turns_page({name: str(len(sample.records) + 1 if is_offset else 2)}):
            continue
        # 1 comes first, since a server that counts from 1 often takes 0 for it too.
        start = probe.first_value(name, 1, 0)
        if start is not None:
            counter = {"start": start, "step": "records"} if is_offset else {"start": start}
            paginate = {"counter": counter} | ({} if is_offset else pages)
            return Paging(paginate, {name: "${page}"}, f"`{name}` moved through the records")
    return None

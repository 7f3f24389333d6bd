"""Whether a list within a record says that it is only a first page, as `lines.has_more` does."""

import re
from collections.abc import Iterator
from itertools import chain, takewhile
from typing import Any

from recrawl.records.extract.paths import JsonPath

# Names are compared in lower case, by their letters alone.
MORE = re.compile(
    r"has(?:more|next)(?:pages?|results|items)?|more(?:results|records|items(?:incollection)?)?|(?:is)?truncated|exceededtransferlimit"
)
NEXT = re.compile(r"(?:odata)?next(?:page|records)?(?:url|uri|link|href)?|more[a-z]*url")
TOKEN = re.compile(
    r"next(?:page|continuation)?(?:token|cursor|offset|marker)|next(?:page|range|rowkey|partitionkey)"
    r"|(?:continuation|resumption)token|continue|lastevaluatedkey|sforcelocator"
)
ABOUT_PAGES = re.compile(r"pageinfo|pag(?:ing|ination|er)|cursors?")
_ABOUT_ANYTHING = re.compile(r"links?|(?:response)?meta(?:data)?|summary")
_PAGE_IN_URL = re.compile(r"(?i)[?&][^=&]*(?:page|start|offset|skip|cursor|after|token)[^=&]*=")
_COUNT = re.compile(r"total(?:count|results|records|elements|size)|odatacount|numfound")
# A bare `total` may be money, and a bare `next` the next chapter, unless one of these is beside it.
_PAGING = frozenset(["maxresults", "startat", "perpage", "offset"])
_DIGITS = re.compile(r"[0-9]{1,18}")
_EACH_ITEM = re.compile(r"\[\*?\]\.?")
# A filter or a slice asks for a part anyway.
_WHOLE_LIST = re.compile(r'(?:(?P<wrapper>\w+(?:\.\w+)*)\.)?"?(?P<name>\w+)"?(?:\[\*?\](?:\.node)?)?')


def plain_name(name: str) -> str:
    return re.sub("^hydra:|[^a-z]", "", name.lower())


def is_next_link(name: str, value: Any) -> bool:
    return bool(NEXT.fullmatch(name) and isinstance(value, str) and re.match(r"https?://|[/?]", value))


def next_link_in(body: Any, depth: int = 3) -> str | None:
    """The next page's URL among the keys around a JSON list."""
    for key, value in body.items() if depth and isinstance(body, dict) else ():
        name, link = plain_name(key), value.get("href") if isinstance(value, dict) else value
        if is_next_link(name, link):
            return str(link)
        is_envelope = ABOUT_PAGES.fullmatch(name) or _ABOUT_ANYTHING.fullmatch(name) or name == "info"
        if is_envelope and (found := next_link_in(value, depth - 1)):
            return found
    return None


def is_count_of_hits(name: str, value: Any) -> bool:
    """As Elasticsearch writes its total. A sum of money has a `value` too."""
    return name == "total" and isinstance(value, dict) and value.keys() >= {"value", "relation"}


def cut_off(path: str, records: list[Any], lengths: list[int]) -> Iterator[tuple[int, str]]:
    """The records whose list at `path` says so, each with the key that does."""
    if not (found := _WHOLE_LIST.fullmatch(path)):
        return
    wrapper, name = found["wrapper"], found["name"]
    link, count = f"{name}@odata.nextLink", f"{name}@odata.count"
    for row, holder in enumerate(JsonPath(wrapper).find_all(records) if wrapper else records):
        if not (isinstance(holder, dict) and (wrapper or link in holder or count in holder)):
            continue
        about = {key: holder[key] for key in (link, count) if key in holder}
        # Beside a list at the top, other keys may be about anything.
        if key := _key_that_says_more(holder if wrapper else about, lengths[row], f"{name}@"):
            yield row, f"{wrapper}.{key}" if wrapper else key


def cut_off_in_front(path: str, records: list[Any]) -> Iterator[tuple[int, str]]:
    """As by GraphQL's `last`. A listing may rightly start behind a cursor, but no list within a record."""
    found = _WHOLE_LIST.fullmatch(path)
    key = f"{found['wrapper']}.pageInfo.hasPreviousPage" if found and found["wrapper"] else None
    flags = JsonPath(key).find_all(records) if key else []
    return ((row, str(key)) for row, flag in enumerate(flags) if flag is True)


def cut_off_in_xml(wrapper: Any, items: int) -> str | None:
    """The attribute or the element of their wrapper that says so."""
    said = {child.tag: child.text or "" for child in wrapper if not len(child)} | dict(wrapper.attrib)
    typed = {
        key: int(text) if _DIGITS.fullmatch(text) else {"true": True, "false": False}.get(text, text)
        for key, text in zip(said, map(str.strip, said.values()), strict=True)
    }
    return _key_that_says_more(typed, items, "")


def first_list_cut_off(path: str, body: Any) -> str | None:
    """The key that says so of `repos`, in a path such as `repos[].issues.nodes[]`."""
    step, *inner = _EACH_ITEM.split(path)
    if not _WHOLE_LIST.fullmatch(step):
        return None
    return _first_cut(step, [body], _lists_at(step, [body]), is_last=not inner)


def inner_list_cut_off(path: str, body: Any) -> str | None:
    """The same for the lists within that one."""
    first, *inner = _EACH_ITEM.split(path)
    if not (any(inner) and _WHOLE_LIST.fullmatch(first)):
        return None
    lists = _lists_at(first, [body])
    for depth, step in enumerate(takewhile(_WHOLE_LIST.fullmatch, inner), 1):
        holders = list(chain.from_iterable(lists))
        lists = _lists_at(step, holders)
        if key := _first_cut(step, holders, lists, is_last=depth == len(inner)):
            return key
    return None


def _lists_at(step: str, holders: list[Any]) -> list[list[Any]]:
    return [each if isinstance(each, list) else [] for each in JsonPath(step).find_all(holders)]


def _first_cut(step: str, holders: list[Any], lists: list[list[Any]], *, is_last: bool) -> str | None:
    """A path's last step may be no list, as `node` is not."""
    if is_last and not any(lists):
        return None
    return next((key for _, key in cut_off(step, holders, list(map(len, lists)))), None)


def _key_that_says_more(
    wrapper: dict[Any, Any], items: int, prefix: str, *, is_paging: bool = False
) -> str | None:
    names = {plain_name(str(key).removeprefix(prefix)): key for key in wrapper}
    has_next = "next" in names and wrapper[names["next"]]
    is_beside_paging = is_paging or not _PAGING.isdisjoint(names)
    for name, key in names.items():
        value, is_about_pages = wrapper[key], bool(ABOUT_PAGES.fullmatch(name))
        is_envelope = isinstance(value, dict) and (is_about_pages or _ABOUT_ANYTHING.fullmatch(name))
        if is_envelope and (inner := _key_that_says_more(value, items, prefix, is_paging=is_about_pages)):
            return f"{key}.{inner}"
        is_bare_count = bool(
            (name == "total" and is_beside_paging) or (name in ("total", "count") and has_next)
        )
        is_bare_count |= name == "count" and not names.keys().isdisjoint(("nodes", "edges", "results"))
        # A cart's sums up its quantities, and has a price beside it.
        is_bare_count |= name == "totalitems" and (is_beside_paging or len(names.keys() - {"typename"}) == 2)
        if is_count_of_hits(name, value):
            value, is_bare_count = value["value"], True
        link = value.get("href") if isinstance(value, dict) else value
        is_page = is_beside_paging or name.startswith(("odata", "nextpage", "nextrecords"))
        if (
            (value is True and MORE.fullmatch(name))
            or ((is_bare_count or _COUNT.fullmatch(name)) and type(value) is int and value > items)
            or (is_next_link(name, link) and (is_page or _PAGE_IN_URL.search(str(link))))
            or (value and (TOKEN.fullmatch(name) or (is_paging and name == "next")))
        ):
            return str(key)
    return None

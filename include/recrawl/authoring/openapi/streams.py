"""From the listings to streams: their names, their parents, and which of them answer."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

import jmespath

from recrawl.authoring.content import Content, Refusal, SignedOut, fetch_content
from recrawl.authoring.draft import Draft
from recrawl.authoring.openapi.document import PATH_PARAMETER, ApiDescription
from recrawl.authoring.openapi.listings import (
    DescribedListing,
    as_listing,
    as_sampled,
    cursor_of,
    key_of,
    paging_of,
    value_for,
)
from recrawl.authoring.paging import find_total
from recrawl.authoring.samples import Sample, read_sample
from recrawl.fetch.client import Client, Request
from recrawl.fetch.errors import FetchError
from recrawl.records.shapes.columns import snake_case
from recrawl.source.checks.fields import is_reserved
from recrawl.source.checks.whole_file import MAX_NAME_BYTES
from recrawl.source.streams import MAX_STREAMS

log = logging.getLogger(__name__)

# Given a path and its parameters. Gives None where the server cannot be asked, and raises Refusal.
Ask = Callable[[str, dict[str, str]], Sample | None]
_TYPES = {"integer": {"type": "integer"}, "boolean": {"type": "boolean"}}


@dataclass
class _Stream:
    name: str
    listing: DescribedListing
    fields: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The fields that hold the variables of its own URL, and the values that those had in the trial.
    carried: dict[str, str] = field(default_factory=dict)
    tried_with: dict[str, Any] = field(default_factory=dict)
    first_record: Any = None

    def field_for(self, path: str) -> str:
        name = snake_case(path)
        name = f"origin_{name}" if is_reserved(name) else name
        schema = self.listing.values[path]
        kind = (
            {"type": "timestamp"} if schema.get("format") == "date-time" else _TYPES.get(schema["type"], {})
        )
        self.fields[name] = ({} if name == path else {"path": path}) | kind
        return name


class _LeftOut(Exception):
    """Why a listing gets no stream."""


def draft_streams(draft: Draft, content: Content, client: Client, file_name: str) -> None:
    """`content` is the document."""
    api = ApiDescription(content.body)
    base_url = api.base_url(content.url).rstrip("/")
    draft.set(("api", "base_url"), base_url)
    draft.set(("new_fields",), "add")
    untried = (
        "" if urlsplit(base_url).netloc == urlsplit(content.url).netloc else "the API is on another host"
    )
    has_answered, signed_in_as = False, client.signed_in_as

    def ask(path: str, params: dict[str, str]) -> Sample | None:
        nonlocal untried, has_answered
        if untried:
            return None
        try:
            answer = fetch_content(client, Request(base_url + path, params=params), signed_in_as)
        except SignedOut as refusal:
            if signed_in_as and has_answered:
                raise  # The credentials do for other listings, so this one wants another kind.
            needs_login = f"{path} needs a login: add `http.auth`, or draft again with --connection"
            untried = str(refusal) if signed_in_as else needs_login
            return None
        except FetchError as error:
            raise Refusal(error) from None
        has_answered = True
        return read_sample(answer)

    drafter = _Drafter(draft, api, file_name, ask)
    listings = [listing for endpoint in api.endpoints() if (listing := as_listing(api, endpoint))]
    for listing in sorted(listings, key=lambda each: len(each.endpoint.variables)):
        try:
            drafter.add(listing)
        except _LeftOut as why:
            draft.hints.append(f"Left out {listing.endpoint.path}: {why}")
    if untried:
        draft.hints.insert(0, f"Not every stream was tried, because {untried}.")
    if not listings:
        draft.hints.append(
            "No GET is described as giving a list of objects. Give `init` a listing's own URL."
        )
    if "streams" not in draft.keys:
        raise Refusal(" ".join(["the document describes no listing that can be read.", *draft.hints[:3]]))


class _Drafter:
    def __init__(self, draft: Draft, api: ApiDescription, file_name: str, ask: Ask) -> None:
        self._draft, self._api, self._file_name, self._ask = draft, api, file_name, ask
        self._answers = {each.path.rstrip("/"): each.answer for each in api.endpoints()}
        self._streams: dict[str, _Stream] = {}  # by path

    def add(self, listing: DescribedListing) -> None:
        path, keys = listing.endpoint.path, paging_of(listing)
        params = keys.setdefault("params", {})
        if len(self._streams) == MAX_STREAMS:
            raise _LeftOut(f"a file has at most {MAX_STREAMS} streams")
        for name, schema in listing.endpoint.query.items():
            if schema["required"] and name not in params:
                raise _LeftOut(f"it needs a value for `{name}`")
        is_described = bool(listing.record["properties"])
        if is_described:
            self._key(listing)  # Without one, the request is spared.
        stream = _Stream(self._name(path), listing)
        parent, sources = self._parent(listing) if listing.endpoint.variables else (None, {})
        for variable, source in sources.items() if parent else ():
            assert parent
            found = jmespath.search(source, parent.first_record) if source else parent.tried_with[variable]
            stream.tried_with[variable] = found
        records = self._try(stream, keys)
        if not is_described:
            if not records:
                raise _LeftOut("the document does not describe its records, and no sample of them was had")
            listing = stream.listing = as_sampled(self._api, listing, records)
        key = self._key(listing)

        url = path
        if parent:
            taken = {
                name: parent.field_for(at) if at else parent.carried[name] for name, at in sources.items()
            }
            url = PATH_PARAMETER.sub(lambda variable: f"${{item.{taken[variable[1]]}}}", path)
            keys["each"] = {
                "source": f"{self._file_name}_{parent.name}",
                "fields": [*dict.fromkeys(taken.values())],
            }
            for variable, name in taken.items():
                stream.carried[variable] = f"parent_{snake_case(variable)}"
                kind = {"type": parent.fields[name]["type"]} if "type" in parent.fields[name] else {}
                stream.fields[stream.carried[variable]] = {"value": f"${{item.{name}}}"} | kind
        key_fields = [*stream.carried.values(), stream.field_for(key)]
        if cursor := cursor_of(listing):
            params[cursor[0]], keys["cursor"] = "${since}", {"field": stream.field_for(cursor[1])}
        at = ("streams", stream.name)
        self._draft.set((*at, "api"), {"url": url} | {name: value for name, value in keys.items() if value})
        self._draft.set((*at, "key"), key_fields, "by its name")
        self._draft.set((*at, "fields"), stream.fields)
        self._streams[path.rstrip("/")] = stream

    def _key(self, listing: DescribedListing) -> str:
        if key := key_of(listing, self._own_variable(listing.endpoint.path)):
            return key
        raise _LeftOut("no field is named like a key")

    def _try(self, stream: _Stream, keys: dict[str, Any]) -> list[Any]:
        """One request shows whether this account may read it, and gives a record to try its children with."""
        if None in stream.tried_with.values():
            return []
        template = stream.listing.endpoint.path
        path = PATH_PARAMETER.sub(lambda name: quote(str(stream.tried_with[name[1]]), safe=""), template)
        log.info("Trying %s", template)
        try:
            sample = self._ask(path, {name: str(v) for name, v in keys["params"].items() if v != "${page}"})
        except Refusal as refusal:
            raise _LeftOut(refusal) from None
        if not sample:
            return []
        records = jmespath.search(stream.listing.records or "@", sample.document)
        are_elsewhere = records is None and sample.records_path and sample.records
        if are_elsewhere or not isinstance(records, list | None):
            raise _LeftOut("its answer is not the list that the document describes")
        if "paginate" not in keys and sample.link_next:
            keys["paginate"] = {"next": "link"}
        stream.first_record = records[0] if records else None
        if "total" not in keys and (total := find_total(sample)):
            keys["total"] = total[0]
        return records or []

    def _parent(self, listing: DescribedListing) -> tuple[_Stream, dict[str, str]]:
        """With each variable's path in the parent's records, which is empty if the parent's URL has it."""
        owner = listing.endpoint.path[: listing.endpoint.path.rindex("}") + 1]
        above = owner
        while above.endswith("}"):
            above = above.rpartition("/")[0]
        answer = self._answers.get(owner, {}).get("properties")
        alike = [
            each for each in self._streams.values() if answer and each.listing.record["properties"] == answer
        ]
        alike.sort(key=lambda each: (len(each.carried), not each.listing.endpoint.path.startswith(above)))
        for parent in [*filter(None, [self._streams.get(above)]), *alike]:
            sources = {
                name: "" if name in parent.carried else value_for(parent.listing, name)
                for name in listing.endpoint.variables
            }
            if None not in sources.values():
                return parent, {name: path or "" for name, path in sources.items()}
        raise _LeftOut(f"no listing gives {owner}")

    def _own_variable(self, path: str) -> str | None:
        start = f"{path.rstrip('/')}/"
        ends = (other.removeprefix(start) for other in self._answers if other.startswith(start))
        return next((found[1] for end in ends if (found := PATH_PARAMETER.fullmatch(end))), None)

    def _name(self, path: str) -> str:
        """The end of the path, with as much of its start as makes the name new."""
        words = [snake_case(part) for part in path.split("/") if part and "{" not in part]
        room = MAX_NAME_BYTES - len(f"{self._file_name}__history".encode())
        taken = {stream.name for stream in self._streams.values()}
        least = 1 + len(PATH_PARAMETER.findall(path.replace("}/{", "")))
        least += words[-1:] in (["search"], ["list"], ["all"])
        names = [
            "_".join(words[-size:])[-room:].strip("_") for size in range(least, max(len(words), least) + 1)
        ]
        numbered = (f"{names[0][: room - 4] or 'records'}_{number}" for number in range(2, MAX_STREAMS + 2))
        return next(name for name in (*names, *numbered) if name and name not in taken)

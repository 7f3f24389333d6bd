"""Which endpoints list records, and how each is keyed, paged and asked for changes. Pure."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from recrawl.authoring.cursors import CHANGED, SINCE_PARAM
from recrawl.authoring.openapi.document import ApiDescription, Endpoint, Schema
from recrawl.authoring.paging import MORE, NEXT, OFFSET_PARAMS, PAGE_PARAMS, SIZE_PARAMS, TOKEN, TOTAL
from recrawl.authoring.samples import RECORD_LISTS, SIDE_LISTS
from recrawl.records.shapes.columns import snake_case, step

LARGE_PAGE = 100
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_WRAPPERS = ("meta", "links", "pagination", "paging", "page_info")


class DescribedListing(NamedTuple):
    endpoint: Endpoint
    records: str | None
    record: Schema
    # The schemas of a record's scalars, also one level down, and of those around the records; by path.
    values: dict[str, Schema]
    envelope: dict[str, Schema]


def as_listing(api: ApiDescription, endpoint: Endpoint) -> DescribedListing | None:
    def record_in(schema: Schema) -> Schema | None:
        record = api.resolved(schema.get("items")) if schema.get("type") == "array" else {}
        return record if record.get("properties") or record.get("type") == "object" else None

    if record := record_in(endpoint.answer):
        return DescribedListing(endpoint, None, record, _scalars(api, record), {})
    around = api.properties(endpoint.answer)
    lists = {name: record for name, each in around.items() if (record := record_in(each))}
    lists = {name: record for name, record in lists.items() if record["properties"]} or lists
    names = [name for name in lists if name in RECORD_LISTS] or [n for n in lists if not SIDE_LISTS.search(n)]
    # One record that holds a list is no listing.
    if len(names) != 1 or "id" in around or endpoint.path.rstrip("/").endswith("}"):
        return None
    record = lists[names[0]]
    envelope = _scalars(api, endpoint.answer, _WRAPPERS)
    return DescribedListing(endpoint, step(names[0]), record, _scalars(api, record), envelope)


def as_sampled(api: ApiDescription, listing: DescribedListing, records: list[Any]) -> DescribedListing:
    """For records that the document calls objects and no more."""
    record = _schema_of([each for each in records if isinstance(each, dict)])
    return listing._replace(record=record, values=_scalars(api, record))


def _schema_of(values: list[Any]) -> Schema:
    values = [value for value in values if value is not None]
    types = set(map(type, values))
    if types <= {dict}:
        keys = dict.fromkeys(key for value in values for key in value)
        return {"properties": {key: _schema_of([value.get(key) for value in values]) for key in keys}}
    if types == {str} and all(map(_TIME.match, values)):
        return {"type": "string", "format": "date-time"}
    if types in ({int}, {bool}):
        return {"type": "integer" if int in types else "boolean"}
    return {"type": "string"} if types <= {str, int} else {}


def _scalars(api: ApiDescription, schema: Schema, within: Iterable[str] | None = None) -> dict[str, Schema]:
    found: dict[str, Schema] = {}
    for name, each in api.properties(schema).items():
        inner = api.properties(each) if within is None or snake_case(name) in within else {}
        found |= {step(name): each} | {f"{step(name)}.{step(key)}": value for key, value in inner.items()}
    return {
        path: each for path, each in found.items() if each.get("type") in ("string", "integer", "boolean")
    }


def value_for(listing: DescribedListing, variable: str) -> str | None:
    """The path in a record that gives `{variable}` in a URL."""
    name = snake_case(variable)
    names = ("login", "username", "slug", "name", "key", "id")
    if re.search(r"(?:^|_)(?:id|pk|uuid)$", name):
        likely = [name, "id", "pk", "uuid"]
    elif name in ("index", "number", "iid"):
        likely = [name, "number", "iid", "index"]
    else:
        likely = [name, *(f"{name}_{each}" for each in names), name.rpartition("_")[2], *names]
    by_name = {snake_case(path): path for path in reversed(listing.values)}
    return next((by_name[each] for each in likely if each in by_name), None)


def key_of(listing: DescribedListing, own_variable: str | None) -> str | None:
    """`own_variable` is what picks one of these records in its own URL."""
    own = {snake_case(path): path for path in listing.values if "." not in path}
    if "id" not in own and own_variable and (path := value_for(listing, own_variable)):
        return path
    thing = snake_case(listing.endpoint.path.rstrip("/").rpartition("/")[2]).removesuffix("s")
    likely = ("id", "uuid", "pk", f"{thing}_id", "key", "sha", "slug", "code", "name", thing)
    return next((own[name] for name in likely if name in own), None)


def paging_of(listing: DescribedListing) -> dict[str, Any]:
    """Keys of the `api` section."""
    query = listing.endpoint.query

    def parameter(names: Iterable[str]) -> str | None:
        return next((name for wanted in names for name in query if snake_case(name) == wanted), None)

    def around(pattern: re.Pattern[str], kind: str) -> list[str]:
        paths = [path for path, each in listing.envelope.items() if each["type"] == kind]
        return [path for path in paths if pattern.search(snake_case(path)) and "prev" not in path.lower()]

    params: dict[str, Any] = {}
    for name, schema in query.items():
        if snake_case(name) in ("state", "status") and "all" in schema.get("enum", ()):
            params[name] = "all"  # Or a closed record would look deleted.
        elif schema["required"] and "default" in schema:
            params[name] = schema["default"]
    links = [path for path in around(NEXT, "string") if _is_link(path, listing.envelope[path])]
    token = next((name for name in query if TOKEN.search(snake_case(name))), None)
    token = None if token and SINCE_PARAM.search(snake_case(token)) else token
    paginate: dict[str, Any] = {}
    if links:
        paginate = {"next": links[0]}
    elif offset := parameter(name for name in OFFSET_PARAMS if query.get(name, {}).get("type") != "string"):
        paginate, params[offset] = {"counter": {"step": "records"}}, "${page}"
    elif token and (tokens := around(TOKEN, "string")):
        paginate, params[token] = {"token": tokens[0]}, "${page}"
        if flags := around(MORE, "boolean"):
            paginate["while"] = flags[0]
    elif page := parameter(PAGE_PARAMS):
        first = 0 if query[page].get("default") == 0 else 1
        paginate, params[page] = {"counter": {"start": first}}, "${page}"
    elif listing.endpoint.has_link_header:
        paginate = {"next": "link"}
    # Also without `paginate`: a run then stops at an answer that is as long as this allows.
    if size := parameter(SIZE_PARAMS):
        params[size] = int(min(query[size].get("maximum", LARGE_PAGE), LARGE_PAGE))
    # Alone, `count` is as often the length of the page.
    totals = [path for path in around(TOTAL, "integer") if links or "total" in path.lower()]
    keys = {
        "records": listing.records,
        "params": params,
        "paginate": paginate,
        "total": next(iter(totals), None),
    }
    return {key: value for key, value in keys.items() if value}


def _is_link(path: str, schema: Schema) -> bool:
    return schema.get("format") in ("uri", "url") or bool(re.search(r"(?i)url|uri|link|href|^next$", path))


def cursor_of(listing: DescribedListing) -> tuple[str, str] | None:
    """The parameter that asks for changes since a time, and the path of a record's time of change."""
    parameters = [
        name
        for name, schema in listing.endpoint.query.items()
        if SINCE_PARAM.search(snake_case(name)) and schema.get("type") == "string"
    ]
    times = [
        path
        for path, schema in listing.values.items()
        if schema.get("format") == "date-time" and "." not in path and CHANGED.search(path.lower())
    ]
    return (parameters[0], times[0]) if parameters and times else None

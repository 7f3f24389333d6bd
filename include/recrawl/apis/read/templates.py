"""Requests from the source file's templates. What is filled in stays text, wherever it lands."""

import html
import json
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlencode

from recrawl.apis.read.bounds import Bounds, write_since, write_until, zone_of
from recrawl.apis.read.errors import BadAnswer
from recrawl.apis.read.tokens import Token, TokenList, TokenObject, placeholder_value
from recrawl.fetch.client import Request
from recrawl.fetch.validators import Validators
from recrawl.records.json import dumps
from recrawl.source import Source
from recrawl.source.placeholders import PLACEHOLDER, fill, find, names_in
from recrawl.source.sections.api import Api
from recrawl.source.sections.job import Job
from recrawl.urls import resolve

Values = dict[str, Any]
FORM = "application/x-www-form-urlencoded"
# A placeholder alone, or after `gte.` or `at > `.
LONE_END = re.compile(rf"(?:\w+\.|\w*\s*[<>=]+\s*)?'?{PLACEHOLDER.pattern}'?")
RANGE_END = re.compile(r"(?:\w+ [gl][et] )?\$\{(?:since|until)\}")
MAYBE_QUOTED = re.compile(f'"{PLACEHOLDER.pattern}"|{PLACEHOLDER.pattern}')


def listing_request(
    source: Source, bounds: Bounds, page: Token | None, *, first: bool, validators: Validators | None
) -> Request:
    api = source.api
    assert api
    values = _slice_values(source, bounds) | {"page": placeholder_value(page)}
    if "since" not in values:
        api = api.rangeless
    params: Values
    if api.paginate.next and page is not None:
        url, params = str(page), {}
    elif values.get("sync") is not None and not _sends_sync(source) and page is None:
        url, params = _sync_link(values["sync"]), {}
    else:
        template = api.params if first or api.paginate.params is None else api.paginate.params
        url, params = _listing_url(api, values), _parameters(template, values)
    return replace(_request(source, api, url, params, values), validators=validators)


def job_request(source: Source, bounds: Bounds) -> Request:
    assert source.api and source.api.job
    job, values = source.api.job, _slice_values(source, bounds)
    url = _whole_url(source.api, job.url, values)
    return _request(source, job, url, _parameters(job.params, values), values)


def status_request(source: Source, bounds: Bounds, job: Values, url: str | None = None) -> Request:
    """`url` is where the job is known to be shown."""
    assert source.api and source.api.job
    values = _slice_values(source, bounds) | {"job": job}
    url = url or _whole_url(source.api, source.api.job.status or "", values)
    return Request(url, headers=_headers(source, values), cache="refresh")


def _request(source: Source, keys: Api | Job, url: str, params: Values, values: Values) -> Request:
    headers = _headers(source, values)
    data = None
    if keys.body is not None:
        headers["Content-Type"] = _content_type(source, keys)
        data = _body(keys.body, headers["Content-Type"], values)
    return Request(url, keys.method, params or None, headers, data=data)


def _slice_values(source: Source, bounds: Bounds) -> Values:
    cursor = source.cursor
    values = _common_values(source, bounds.item) | (bounds.given or {})
    if cursor and bounds.since is not None and not (cursor.has_no_start and bounds.since <= 0):
        values["since"] = write_since(cursor, bounds.since)
    if cursor and bounds.until is not None:
        values["until"] = write_until(cursor, bounds.until)
    return values


def _sends_sync(source: Source) -> bool:
    return any(name.partition(".")[0] == "sync" for name in sent_placeholders(source))


def _sync_link(token: Any) -> str:
    if not re.match("https?://", str(token)):
        raise BadAnswer('`sync` finds no URL, so a request must send it, as in `params: {token: "${sync}"}`')
    return str(token)


def _parameters(template: Values, values: Values) -> Values:
    """A token that is an object becomes a parameter for each of its keys, unless `:json` asks for one."""
    parameters: Values = {}
    for name, value in fill(template, values).items():
        is_spread = isinstance(value, TokenObject) and not template[name].endswith(":json}")
        parameters |= value if is_spread else {name: value}
    return {name: _parameter(value) for name, value in parameters.items()}


def detail_request(source: Source, raw: Any, item: str | None) -> Request | None:
    """None for a record that lacks the key which its URL is made from."""
    assert source.api and source.api.detail
    keys = {f"record.{source.fields[name].path or name}" for name in source.key_fields}
    template = source.api.detail.url
    values = _common_values(source, item)
    for name in names_in(template):
        if name.partition(".")[0] == "record":
            values[name] = _from_record(raw, name)
            if values[name] in (None, "") and name in keys:
                return None
            if values[name] in (None, "", ".", "..") or isinstance(values[name], dict | list):
                raise BadAnswer(f"a listed record has no usable value for ${{{name}}} in `detail.url`")
    url = resolve(_url(template, values), _listing_url(source.api, values))
    return Request(url, headers=_headers(source, values))


def sent_placeholders(source: Source) -> set[str]:
    api = source.api
    assert api
    if api.reader:
        return {"since", "until"} if api.cursor else set()
    of_job = [api.job.url, api.job.params, api.job.body] if api.job else []
    return names_in([api.url, api.params, api.body, source.http.headers, *of_job])


def can_omit_range(source: Source) -> bool:
    """Whether a request without `${since}` and `${until}` asks for the same records, of any version.

    A text that holds one of them is left out whole, with any other condition in it.
    """
    api = source.api
    assert api
    if api.reader or api.job or "since" not in sent_placeholders(source):
        return False
    if api.without_range:
        return True
    address, _, query = (api.url or "").partition("?")
    # These would stay in the request, with a gap where the placeholder was.
    text_body = api.body if isinstance(api.body, str) and not LONE_END.fullmatch(api.body) else None
    if names_in([address, text_body]) & {"since", "until"}:
        return False
    values = [[pair.partition("=")[2] for pair in query.split("&")], api.params, api.body]
    texts = (match.string for _, match in find([values, source.http.headers]))
    ranges = (text for text in texts if names_in(text) & {"since", "until"})
    return all(LONE_END.fullmatch(text) or _is_only_a_range(text) for text in ranges)


def _is_only_a_range(text: str) -> bool:
    """As `${since};` is, or JSON in which every value is an end, such as `{"at": {"$gte": "${since}"}}`."""
    if text.lstrip().startswith("{"):
        text = re.sub(r'"[^"]*"\s*:', "", text)
    return not re.search(r"\w|\[\s*]|\{\s*}|\"\"", RANGE_END.sub("-", text))


def varies_by_run(source: Source) -> bool:
    return not sent_placeholders(source).isdisjoint({"since", "until", "today"})


def _common_values(source: Source, item: str | None) -> Values:
    assert source.api
    return source.api.item_values(item) | {"today": datetime.now(zone_of(source.api.cursor))}


def _from_record(raw: Any, name: str) -> Any:
    if not hasattr(raw, "itertext"):
        return fill(f"${{{name}}}", {"record": raw})
    *parents, last = name.split(".")[1:] or ["."]
    element = raw.find("/".join(parents)) if parents else raw
    if element is None:
        return None
    text = None if last.startswith("@") else element.findtext(last)
    return (text or element.get(last.removeprefix("@"), "")).strip()


def _listing_url(api: Api, values: Values) -> str:
    template = api.url
    if api.cursor and api.cursor.names_files and "since" in values:
        template = template.replace("${since}", quote(str(values["since"])))  # It may name folders too.
    return _whole_url(api, template, values)


def _whole_url(api: Api, template: str, values: Values) -> str:
    url = _url(template, values)
    if re.match("https?://", url, re.IGNORECASE):
        return url
    if api.job and values.get("job") and (url.startswith("/") or not api.base_url):
        return resolve(url, _whole_url(api, api.job.url, values | {"job": None}))
    if api.base_url is None:
        raise BadAnswer(f"`api.url` comes to {url[:200]!r}, which is no web address: set `api.base_url`")
    return resolve(url, f"{api.base_url.rstrip('/')}/")


def _url(template: str, values: Values) -> str:
    address, _, query = template.partition("?")
    # A placeholder at the very start is the URL, or its base, and not a part of a path.
    base = PLACEHOLDER.match(address)
    url = _text(fill(base[0], values)) if base else ""
    url += _escaped(address[base.end() if base else 0 :], values, _quote)
    query = _pairs(query, values)
    return f"{url}?{query}" if query else url


def _pairs(template: str, values: Values) -> str:
    """`a=1&b=${page}`, without the pairs that have no value yet."""
    pairs = (pair for pair in template.split("&") if fill(pair, values) is not None)
    return "&".join(_escaped(pair, values, _quote) for pair in pairs)


def _headers(source: Source, values: Values) -> dict[str, str]:
    """The client sends the constant ones."""
    templates = {name: text for name, text in source.http.headers.items() if PLACEHOLDER.search(text)}
    return {name: _text(value) for name, value in fill(templates, values).items()}


def _content_type(source: Source, keys: Api | Job) -> str:
    for name, value in source.http.headers.items():
        if name.lower() == "content-type":
            return value
    body = keys.body
    if isinstance(keys, Api) and keys.format == "html" and isinstance(body, dict):
        return FORM
    if not isinstance(body, str) or body.lstrip().startswith(("{", "[")):
        return "application/json"
    return "application/xml" if body.lstrip().startswith("<") else FORM


def _body(template: Any, content_type: str, values: Values) -> str:
    is_form = content_type.lower().startswith(FORM)
    if is_form and isinstance(template, dict):
        text = urlencode(_parameters(template, values), True)
    elif not isinstance(template, str):
        text = dumps(fill(template, values))
    elif is_form:
        text = _pairs(template.strip(), values)
    elif "xml" in content_type.lower():
        text = _escaped(template, values, html.escape)
    elif "json" in content_type.lower():
        text = MAYBE_QUOTED.sub(lambda match: _in_json(match[0], values), template)
    else:
        text = _escaped(template, values, str)
    return text


def _in_json(placeholder: str, values: Values) -> str:
    value = fill(placeholder.strip('"'), values)
    if value is None:
        return "null"
    if isinstance(value, TokenList | TokenObject) and not placeholder.endswith(':json}"'):
        return str(value)
    quoted = json.dumps(_text(value))
    return quoted if placeholder.startswith('"') else quoted[1:-1]


def _escaped(template: str, values: Values, escape: Callable[[str], str]) -> str:
    return PLACEHOLDER.sub(lambda match: escape(_text(fill(match[0], values))), template)


def _parameter(value: Any) -> str | list[str]:
    return [_text(item) for item in value] if type(value) is list else _text(value)


def _text(value: Any) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _quote(text: str) -> str:
    return quote(text, safe="", errors="replace")

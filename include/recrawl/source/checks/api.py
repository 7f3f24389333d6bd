"""Whether an API source's paths fit its format, and its placeholders its cursor and paginator."""

import re
from collections.abc import Iterator
from typing import Any

from recrawl.source.checks import syntax
from recrawl.source.model import Source
from recrawl.source.placeholders import PLACEHOLDER, find, names_in
from recrawl.source.problems import KeyPath, Problem, nearest, suggestion
from recrawl.source.sections.api import Api

# Where a path reads the answer as a whole, it may name a response header instead.
HEADER_PATH = re.compile(r"\s*header\(\s*'([^']+)'\s*\)\s*")
_PLACEHOLDERS = ("since", "until", "page", "sync", "item", "today")


def api_problems(source: Source) -> Iterator[Problem]:
    api = source.api
    assert api
    yield from _origin_problems(source, api)
    yield from _path_problems(source, api)
    yield from _placeholders_in_paths(source, api)
    if not api.reader:
        yield from list(_placeholder_problems(source, api)) or _unused_problems(source, api)
    if api.without_range:
        yield from _rangeless_problems(api)
    if api.cursor and (field := source.fields.get(api.cursor.field or "")):
        unfit = ("boolean", "url", "json", *(("date", "timestamp") if api.cursor.type == "id" else ()))
        if field.many or field.type in unfit:
            kind = "an array" if field.many else f"a {field.type}"
            fix = f"name the field that holds the record's {api.cursor.type}"
            yield Problem(f"`{api.cursor.field}` is {kind}; {fix}", "api", "cursor", "field")


def api_warnings(source: Source) -> Iterator[Problem]:
    api = source.api
    assert api
    if source.deletes.has("unlisted"):
        yield Problem("has no effect on an API, which has no sitemap", "deletes", "unlisted")
    if source.http.cache:
        yield Problem("an API's listing is never read from the cache", "http", "cache")
    if api.body is not None and api.method == "GET":
        yield Problem("most servers ignore the body of a GET; set `method: POST`", "api", "body")
    if api.paginate.next and api.paginate.params is not None:
        yield Problem(
            "has no effect with `next`, whose URL is requested as given", "api", "paginate", "params"
        )
    if api.cursor is None:
        # It also says how often details, and a file that answers 304, are read whole.
        if source.has("full_pass") and api.reads_everything and api.paginate.style and not api.detail:
            yield Problem("has no effect without `api.cursor`: every run is a full pass", "full_pass")
        return
    if api.cursor.names_files and not api.cursor.start:
        yield Problem("asks for every file since 2000; set `start` to the first one's date", "api", "cursor")
    if "since" not in names_in(_requests(source, api)) and not api.reader:
        yield Problem("no request uses ${since}, so every run reads everything", "api", "cursor")
    field = api.cursor.field
    if field and field not in source.fields:
        close = nearest(field, source.fields)
        if close and field not in [each.path for each in source.fields.values()] and "." not in field:
            advice = f"`{field}` is not in `fields`, so it is read as a path; did you mean `{close}`?"
            yield Problem(advice, "api", "cursor", "field")


def _origin_problems(source: Source, api: Api) -> Iterator[Problem]:
    if api.reader and source.http.auth and api.hosts and not api.base_url:
        yield Problem("get no credentials; add `base_url`, whose host gets them", "api", "hosts")
    if api.reader and names_in(source.http.headers):
        yield Problem("take no placeholders with a reader; give `context.get` the header", "http", "headers")
    if api.format == "html":
        if not source.fields:
            yield Problem("HTML names no fields; add `fields`, each with `css` or `column`", "api", "format")
        if api.cursor and api.cursor.field and api.cursor.field not in source.fields:
            yield Problem("in HTML it must be one of `fields`", "api", "cursor", "field")
    for at, rule in enumerate(api.rules):
        if rule.then == "resync" and not api.sync:
            yield Problem("`resync` has no effect without `api.sync`", "api", "rules", at, "then")


def _rangeless_problems(api: Api) -> Iterator[Problem]:
    """A text that still holds an end of the range is left out, which must take nothing else with it."""
    ends, bare = {"since", "until"}, api.rangeless
    address, _, query = bare.url.partition("?")
    texts = [names_in(text) for _, text in _texts([query.split("&"), bare.params, bare.body])]
    if ends & names_in([dict(api.without_range or ()), address]):
        yield Problem(
            "must give the request without a range: no ${since} or ${until}", "api", "without_range"
        )
    elif lost := sorted(name for names in texts if names & ends for name in names - ends):
        fix = "restate the text that holds both"
        yield Problem(f"loses ${{{lost[0]}}} together with the range; {fix}", "api", "without_range")


def _path_problems(source: Source, api: Api) -> Iterator[Problem]:
    paginate = api.paginate
    of_answer: dict[KeyPath, str | None] = {
        ("total",): api.total,
        ("sync",): api.sync,
        ("paginate", "next"): paginate.next,
        ("paginate", "token"): paginate.token,
        ("paginate", "pages"): paginate.pages,
    }
    paths = {at: path for at, path in of_answer.items() if not HEADER_PATH.fullmatch(path or "")}
    paths |= {
        ("records",): api.records,
        ("deleted_if",): api.deleted_if,
        ("paginate", "while"): paginate.while_,
    }
    paths |= {("rules", index, "when"): rule.when for index, rule in enumerate(api.rules)}
    if api.detail:
        paths["detail", "records"] = api.detail.records
    if api.cursor and api.cursor.field not in source.fields:
        paths["cursor", "field"] = api.cursor.field
    for at, path in paths.items():
        try:
            if path and path != "@":
                selects = api.format == "html" and at[0] not in ("deleted_if", "cursor")
                (syntax.css if selects else syntax.xpath if api.format == "xml" else syntax.jmespath)(path)
        except Problem as problem:
            yield Problem(str(problem), "api", *at)


def _placeholders_in_paths(source: Source, api: Api) -> Iterator[Problem]:
    """A path is compiled once, so a placeholder in it would stay as it is typed."""
    paths = {
        "fields": {name: {"path": field.path, "xpath": field.xpath} for name, field in source.fields.items()},
        "api": {
            **{key: getattr(api, key) for key in ("records", "total", "sync", "deleted_if")},
            "paginate": {
                key.rstrip("_"): getattr(api.paginate, key) for key in ("next", "token", "while_", "pages")
            },
            "cursor": {"field": api.cursor and api.cursor.field},
            "detail": {"records": api.detail and api.detail.records},
            "rules": [{"when": rule.when} for rule in api.rules],
        },
    }
    for at, match in find(paths):
        if match[1].strip().partition(".")[0] in (*_PLACEHOLDERS, "url", "record"):
            fix = f'give it a field of its own, as in `value: "{match[0]}"`'
            usable = match[1].strip().partition(".")[0] in ("item", "url")
            yield Problem(f"`{match[0]}` is not filled in inside a path" + f"; {fix}" * usable, *at)


def _requests(source: Source, api: Api) -> dict[str, Any]:
    """The templates of a listing's requests, under the keys that hold them."""
    own = {
        "url": api.url,
        "params": api.params,
        "body": api.body,
        "paginate": {"params": api.paginate.params},
        "job": api.job and {key: getattr(api.job, key) for key in ("url", "params", "body", "status")},
    }
    return {"api": own, "http": {"headers": source.http.headers}}


def _placeholder_problems(source: Source, api: Api) -> Iterator[Problem]:
    paged = api.paginate.style in ("token", "counter")
    needs = {
        "since": None if api.cursor else "`api.cursor`, such as `cursor: {field: updated_at}`",
        "until": None if api.cursor else "`api.cursor`, such as `cursor: {field: updated_at}`",
        "page": None if paged else "`paginate.token` or `paginate.counter`",
        "sync": None if api.sync else "`api.sync`, the path to the token",
        "job": None if api.job else "`api.job`",
        "today": None,
    } | dict.fromkeys(api.item_names)
    requests = _requests(source, api)
    requests["api"]["without_range"] = dict(api.without_range or ())
    for at, match in find(requests):
        name = match[1].strip()
        if name.startswith(("page.", "sync.", "job.")):
            name = name.partition(".")[0]
        if name == "job" and at[:2] in (("api", "job"), ("http", "headers")) and at[2] != "status":
            yield Problem(f"`{match[0]}` has no value before the job is created", *at)
        elif name not in needs:
            yield Problem(f"unknown placeholder `{match[0]}`; {_advice(name, api)}", *at)
        elif needs[name]:
            yield Problem(f"`{match[0]}` never has a value; add {needs[name]}", *at)
        elif match[2] is not None and name != "today" and (name, match[2]) != ("page", "json"):
            also = " and set `cursor.format`" if name in ("since", "until") else ""
            yield Problem(f"`{match[0]}` takes no format; write ${{{name}}}{also}", *at)
    for at, text in _texts(requests):
        if "${" in PLACEHOLDER.sub("", text):
            yield Problem("has a placeholder without a name or a closing }; write it as ${since}", *at)
    if api.detail:
        at = ("api", "detail", "url")
        names = names_in(api.detail.url)
        for name in sorted(names):
            if not (name.partition(".")[0] == "record" or name in ("today", *api.item_names)):
                yield Problem(f"`${{{name}}}` has no value here; write ${{record.{name}}}", *at)
        if not names:
            yield Problem("is the same for every record; put ${record.id} or the like in it", *at)


def _advice(name: str, api: Api) -> str:
    if name.partition(".")[0] == "item":
        given = ", ".join(f"${{{each}}}" for each in api.item_names)
        return f"`api.each` gives {given}" if given else "add `api.each`"
    if name.startswith("record"):
        return "${record.x} works only in `detail.url`"
    if name.isupper():
        return f"write ${{env.{name}}} to read the environment"
    return suggestion(name, _PLACEHOLDERS)


def _texts(template: Any, *at: str | int) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(template, str):
        yield at, template
    elif isinstance(template, dict | list | tuple):
        for key, item in template.items() if isinstance(template, dict) else enumerate(template):
            yield from _texts(item, *at, key)


def _unused_problems(source: Source, api: Api) -> Iterator[Problem]:
    used = names_in(_requests(source, api))

    def unused(name: str, *at: str) -> Problem:
        return Problem(
            f'no request uses ${{{name}}}; send it, as in `params: {{{name}: "${{{name}}}"}}`', "api", *at
        )

    style = api.paginate.style
    if style in ("token", "counter"):
        later_params = api.params if api.paginate.params is None else api.paginate.params
        sent = names_in([api.url, later_params, api.body, source.http.headers])
        if not any(name.partition(".")[0] == "page" for name in sent):
            yield unused("page", "paginate", "params" if api.paginate.params is not None else style)
    if api.each and used.isdisjoint(api.item_names):
        yield unused(api.item_names[0], "each")
    if api.url.startswith("${item") and api.parent and not (api.base_url or api.hosts):
        fix = "add `base_url`, whose host gets the credentials, or `hosts`"
        yield Problem(f"comes from another source's rows, so no host is named; {fix}", "api", "url")
    if api.cursor and "since" not in used and (api.cursor.window or not api.cursor.field):
        yield unused("since", "cursor")
    elif api.cursor and api.cursor.window and "until" not in used and not api.cursor.names_files:
        fix = (
            'if the API takes an end, send it, as in `params: {until: "${until}"}`. One that ignores it, and '
            "answers for one day or month, would lose records: name those in `each` instead"
        )
        yield Problem(f"no request uses ${{until}}; {fix}", "api", "cursor", "window")

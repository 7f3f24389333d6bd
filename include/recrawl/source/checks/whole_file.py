"""Rules that span several keys: the kind of source, its table, its key, and advice that is no error."""

import re
from collections.abc import Callable, Iterator

from recrawl.source.checks.api import api_problems, api_warnings
from recrawl.source.checks.children import child_problems
from recrawl.source.checks.fields import field_problems
from recrawl.source.checks.onward import onward_problems
from recrawl.source.model import Source
from recrawl.source.placeholders import find
from recrawl.source.problems import Problem, suggestion

MAX_NAME_BYTES = 63  # PostgreSQL cuts longer names short without a word.
MAX_KEY_COLUMNS = 32


def problems_of(source: Source, is_own: Callable[[Problem], bool]) -> Iterator[Problem]:
    """`is_own` tells the file's keys from shared defaults, which need not apply to every source."""
    if source.api and source.site:
        yield Problem("a source has `api` or `site`, not both; move one to its own file", "site")
    elif not (source.api or source.site):
        yield Problem("nothing to read; add `api: {url: ...}` or `site: {sitemaps: [...]}`")
    else:
        shared = Problem("every source would write to this table; set it in each source's file", "table")
        if source.has("table") and not is_own(shared):
            yield shared
        yield from _table_problems(source)
        yield from child_problems(source, _table_problems)
        yield from _detail_problems(source)
        yield from onward_problems(source)
        yield from api_problems(source) if source.api else _site_problems(source, is_own)


def warnings_of(source: Source) -> Iterator[Problem]:
    if not source.alerts.recipients:
        yield Problem("nobody is told when this source breaks; add `alerts: {email: [you@example.com]}`")
    if source.api:
        yield from api_warnings(source)
    elif source.deletes.unlisted == "gone" and not source.flags_unlisted:
        advice = (
            "has no effect with feeds alone: an entry that scrolls off is not deleted, until its page is gone"
        )
        yield Problem(advice, "deletes", "unlisted")


def _table_problems(source: Source) -> Iterator[Problem]:
    yield from _name_problems(source)
    yield from _key_problems(source)
    yield from field_problems(source)


def _name_problems(source: Source) -> Iterator[Problem]:
    if not re.fullmatch(r"[\w.-]{1,200}", source.name) or ".." in source.name:
        yield Problem("the file's name becomes a DAG id; rename it with letters, digits, _ and - alone")
    if source.has("table") and not re.fullmatch(r'[^."]+(\.[^."]+)?', source.table):
        yield Problem("expected `table` or `schema.table`, without SQL quotes", "table")
    room = MAX_NAME_BYTES - (len("_history") if source.history else 0)
    if len(source.table_name.encode()) > room or len((source.table_schema or "").encode()) > MAX_NAME_BYTES:
        yield Problem(f"`{source.table}` is longer than {room} bytes; set a shorter `table`", "table")
    if source.table_name == "job_runs" or source.table_name.startswith("crawl_"):
        yield Problem("job_runs and crawl_* are recrawl's own tables; set another `table`", "table")


def _key_problems(source: Source) -> Iterator[Problem]:
    names = source.key_fields
    if not (source.fields or source.adds_fields):
        if source.api or names or source.hook or (source.site and source.site.has("records")):
            yield Problem("no columns; add `fields`, such as `fields: {id: {type: integer}}`", "fields")
        return
    if not names and (source.api or (source.site and source.site.records)):
        first = next(iter(source.fields), "id")
        fix = f"add `key: [{first}]`, or `key: {{hash: [...]}}` for records without an id"
        yield Problem(f"nothing tells one record from another; {fix}", "key")
    most = MAX_KEY_COLUMNS - source.history  # The history's key has `valid_from` too.
    if len(names) > most and not source.hashed_key:
        yield Problem(f"has over {most} fields; write `key: {{hash: [...]}}`", "key")
    if len(set(names)) < len(names):
        yield Problem("names a field twice; name it once", "key")
    for name in names[:MAX_KEY_COLUMNS] if len(names) > len(source.fields) + 1 else names:
        if name == "source_url":
            fix = 'leave `key` out to key pages by URL, or use a field such as `url: {value: "${url}"}`'
            yield Problem(f"`source_url` is not a field; {fix}", "key")
        elif name not in source.fields:
            yield Problem(
                f"`{name}` is not in `fields`; add it there, or {suggestion(name, source.fields)}", "key"
            )
            return
        elif source.fields[name].many and not source.hashed_key:
            yield Problem(f"`{name}` is an array (`many`); write `key: {{hash: [...]}}`", "key")


def _detail_problems(source: Source) -> Iterator[Problem]:
    detail, fields = source.site and source.site.detail, source.detail_fields
    for name, field in fields.items():
        if not detail:
            fix = (
                "`api.detail` joins the record, so remove it"
                if source.api
                else "add `site.detail: {url: FIELD}`"
            )
            yield Problem(f"has no effect without `site.detail`; {fix}", "fields", name, "from")
        elif field.feed or field.value is not None:
            yield Problem(f"has no effect with `{field.origin}`; remove it", "fields", name, "from")
    if not detail:
        return
    link, at = source.fields.get(detail.url), ("site", "detail", "url")
    if link is None:
        fix = suggestion(detail.url, source.fields)
        yield Problem(f"`{detail.url}` is not in `fields`; name the field with the link: {fix}", *at)
    elif link.many or link.type not in ("url", "text") or detail.url in fields:
        yield Problem(f"`{detail.url}` must be one link on the listing, with `type: url`", *at)
    elif link.type == "text" and link.css and not (link.attr or link.path or link.extract):
        yield Problem(f"`{detail.url}` reads the link's text; give it `type: url`", *at)
    elif not fields:
        yield Problem("no field is read there; give some `from: detail`", "site", "detail")


def _site_problems(source: Source, is_own: Callable[[Problem], bool]) -> Iterator[Problem]:
    site = source.site
    assert site
    for key in ("follow", "max_depth"):
        idle = Problem("has no effect, since links are followed only from `seeds`; add some", "site", key)
        if site.has(key) and getattr(site, key) and not site.seeds and is_own(idle):
            yield idle
    idle = Problem("has no effect on a site, whose pages have only the fields that you select", "new_fields")
    if source.new_fields in ("add", "warn") and is_own(idle):
        yield idle
    if site.render and (route := next((url for url in site.seed_urls if re.search("#[/!].", url)), None)):
        yield Problem(
            f"{route} is a route within one page, and the part after # is not read", "site", "seeds"
        )
    urls = {"sitemaps": site.sitemaps, "feeds": site.feeds, "seeds": site.seed_urls}
    for at, match in find({"site": urls, "http": {"headers": source.http.headers}}):
        yield Problem(f"`{match[0]}` works only in an `api` source; a site can use ${{env.NAME}}", *at)

"""Digests that change when a source file asks for something else.

Only keys that differ from their default count, so a release that adds a key changes no digest.
A secret counts by its variable's name, so a rotated one changes none either.
The first three digests are stored by every release, and must stay as they are; `settings` covers the rest.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from recrawl.source.hooks import hook_digest, imports_digest, reader_digest
from recrawl.source.model import Source
from recrawl.source.sections.base import Section, keys_of

# Edits to these keys, and to all within them, cannot make a stored row wrong. Every other edit counts.
HARMLESS = frozenset(
    """
    schedule full_pass history lock_timeout workers deletes alerts watch mirror
    api.total api.recount api.hosts api.paginate.max_pages api.cursor.overlap api.cursor.window api.cursor.log
    api.cap api.job.every api.job.wait
    site.budget site.audit site.store_pages site.seen_filter
    http.delay http.concurrency http.revalidate_delay http.revalidate_concurrency http.timeout http.retries
    http.max_body http.ca_bundle http.cache
    """.split()  # noqa: SIM905
)
# These count in a way of their own: by one of the other digests, or because each run plans from them.
_COUNTED_ELSEWHERE = frozenset(
    """
    table key hook fields new_fields streams children
    api.base_url api.each api.deleted_if api.format api.delimiter api.encoding api.member api.ignore_rows
    api.pad_rows api.cursor.start
    site.sitemaps site.feeds site.seeds site.hosts site.include site.exclude site.follow site.strip_params
    site.max_depth site.records site.revisit
    """.split()  # noqa: SIM905
)
# These sections count by being there, as `more: scroll` is with no key set.
_SWITCHES = ("site.more", "api.without_range")
# A field's keys that leave its value as it is.
_ONLY_JUDGE = ("required", "pattern", "min", "max", "min_length", "max_length", "one_of", "volatile")

# Given a value, the variables that it came from and the keys that it fills.
IsSecret = Callable[[str, list[str], list[str]], bool]


def extraction(source: Source) -> str:
    """What is taken from a response."""
    fields = {name: _field(source, name) for name in source.layout.declared}
    parts: dict[str, Any] = {
        "fields": fields,
        "new_fields": source.adds_fields or None,
        "hook": hook_digest(source),
        "reader": reader_digest(source),
    }
    if children := source.layout.children.items():
        parts["children"] = {
            name: [each.layout.records, each.key, extraction(each)] for name, each in children
        }
    api = _chosen(source.api, "records", "deleted_if", "format", "delimiter", "encoding", "member")
    api |= _chosen(source.api, "ignore_rows", "pad_rows")
    return _digest(source, parts | api | _chosen(source.site, "records"))


def listing(source: Source) -> str:
    """Which records or pages are asked for."""
    if source.api is None:
        parts = _chosen(source.site, "hosts", "include", "exclude", "follow", "strip_params", "max_depth")
        if source.site and source.site.seeds:
            # Links are kept only where there are seeds, and which seeds matters only to a depth.
            parts["seeds"] = (
                "max_depth" in parts and not source.site.seed_list and source.site.seeds
            ) or True
        return _digest(source, {key: _unordered(value) for key, value in parts.items()})
    api = source.api
    parts = _chosen(api, "method", "params", "body", "records") | {"url": _address(source, api.url)}
    if api.detail:
        parts["detail"] = _chosen(api.detail, "records") | {"url": _address(source, api.detail.url)}
    if api.cursor:
        parts["cursor"] = _chosen(api.cursor, "field", "type") | {"start": api.cursor.start_version}
    return _digest(source, parts)


def versions(source: Source) -> str:
    """How a record's version is read, beyond the keys of the cursor."""
    name = source.api.cursor.field if source.api and source.api.cursor else None
    code = [hook_digest(source), reader_digest(source), imports_digest(source)]
    return _digest(source, {"field": _reading(source, name), "code": code})


def keys(source: Source) -> str:
    """How the fields of a record's key are read."""
    return _digest(source, {name: _reading(source, name) for name in source.key_fields})


def _reading(source: Source, name: str | None) -> dict[str, Any]:
    field = _field(source, name) if name and name in source.layout.declared else {}
    return {key: value for key, value in field.items() if key not in _ONLY_JUDGE}


def revisits(source: Source) -> str:
    """When pages are due."""
    rules = source.site.revisit if source.site else ()
    chosen = [_chosen(rule, "match", "every", "min", "max") for rule in rules]
    return _digest(source, {"revisit": chosen if any(chosen) else None})


def settings(source: Source, is_secret: IsSecret) -> dict[str, str]:
    """A digest for each other key that is set, such as `http.headers`, with its variables' values."""

    def masked(value: Any, name: str = "") -> Any:
        if isinstance(value, Section):
            return masked(_chosen(value, *type(value).model_fields))
        if isinstance(value, dict):
            return {key: masked(item, str(key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [masked(item, name) for item in value]
        if not isinstance(value, str):
            return str(getattr(value, "pattern", value))
        if (template := source.origin.templates.get(value)) is None:
            # A cookie may choose a currency or a language as well as sign in.
            return "secret" if name.lower() != "cookie" and is_secret("", [], [name]) else value
        for variable, text in source.origin.env.items():
            fills = [name] if value.endswith(text) and "=" not in value.removesuffix(text) else []
            if text and f"env.{variable}" in template and is_secret(text, [variable], fills):
                value = value.replace(text, variable)
        return re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", value)

    digests = {path: _digest(source, {"value": masked(value)}) for path, value in _set_keys(source)}
    if source.site and source.site.render == "auto":
        digests["site.render"] = extraction(source)  # A new field may need the browser for a stored page.
    return digests


def counts(path: str) -> bool:
    return path not in HARMLESS and path not in _COUNTED_ELSEWHERE


def _set_keys(section: Section, within: str = "") -> Iterator[tuple[str, Any]]:
    for key, (name, info) in zip(keys_of(type(section)), type(section).model_fields.items(), strict=True):
        if counts(path := within + key):
            if isinstance(value := getattr(section, name), Section):
                inner = list(_set_keys(value, f"{path}."))
                yield from [(path, True)] if path in _SWITCHES and not inner else inner
            elif value != info.get_default(call_default_factory=True):
                yield path, value


def _field(source: Source, name: str) -> dict[str, Any]:
    field = source.fields[name]
    keys = (key for key in field.model_fields_set if key != "may_vanish")
    return _chosen(field, *keys) | ({"default": field.default} if field.has_default else {})


def _chosen(section: Section | None, *keys: str) -> dict[str, Any]:
    if section is None:
        return {}
    known = type(section).model_fields
    return {key: getattr(section, key) for key in keys if getattr(section, key) != known[key].default}


def _unordered(value: Any) -> Any:
    return sorted({getattr(item, "pattern", item) for item in value}) if isinstance(value, tuple) else value


def _address(source: Source, url: str) -> Any:
    """A variable that holds the base URL or the host is no secret: changing it means another listing."""
    template = source.origin.templates.get(url)
    if template is None:
        return url
    bases = [
        value
        for name, value in source.origin.env.items()
        if re.match(rf"\$\{{env\.{re.escape(name)}}}", template)
    ]
    host = urlsplit(url).netloc.rpartition("@")[2]
    return [template, host, *(urlsplit(base).path for base in bases)]


def _digest(source: Source, parts: dict[str, Any]) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, re.Pattern):
            return value.pattern
        if isinstance(value, Section):
            return plain(_chosen(value, *value.model_fields_set))
        return value.total_seconds() if isinstance(value, timedelta) else value

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [masked(item) for item in value]
        return source.origin.templates.get(value, value) if isinstance(value, str) else value

    chosen = {key: plain(value) for key, value in parts.items() if value is not None}
    chosen |= {key: masked(chosen[key]) for key in ("params", "body") if key in chosen}
    return hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:32]

"""Which values of a source file are secrets. A base URL, a region or an account's id is data."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

from recrawl.fetch.auth.credentials import basic
from recrawl.fetch.auth.secrets import MARK, Secrets
from recrawl.fetch.hosts import named_urls
from recrawl.source import Source

_SECRET_NAME = re.compile(
    r"token|secret|passw|credential|authorization|signature|cookie|bearer|session|app_?id"
    r"|key$|(?:^|_)(?:auth|pass|pwd|pw|pat|sig|jwt)(?:_|$)"
)
_HARMLESS_NAME = re.compile(
    r"(?:^|_)(?:(?<!app_)(?<!session_)id|ur[il]|host|domain|name|user|login|region|type|version|path"
    r"|account|tenant|org|repo|project|workspace|team|[ug]uid|commit|sha|revision|date"
    r"|(?:sort|order|project|space|primary|partition|start|dataset|board|issue|record)_?key)$"
)
_TOKEN_SHAPE = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z0-9]{12})(?=.*[A-Za-z])[\w.~+/=:-]{16,}")
_SCHEME = re.compile(r"^(?:bearer|basic|token|apikey|api-key)\s+", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"://([^/:@]*):([^/]+)@")
_PREFIX_LENGTH = 6


def _plain(name: str) -> str:
    return name.lower().replace("-", "_")


def names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(_plain(name))) and not _HARMLESS_NAME.search(_plain(name))


def secrets_of(source: Source) -> Secrets:
    """All but the connection's, which `Authenticator` adds as it learns them."""
    secrets = Secrets()
    urls = list(dict.fromkeys(named_urls(source)))
    settings = list(_settings(source, urls))
    for label, value, _ in _secret_variables(source, settings):
        places = [name for name, text in settings if value in text]
        for prefix in {f"{quote(name)}=" for name in places} | set(_prefixes(value, urls)) or {""}:
            secrets.add(label, _SCHEME.sub("", value), prefix)
    for name, text in settings:
        value = _SCHEME.sub("", text)
        if names_a_secret(name) and _TOKEN_SHAPE.fullmatch(value):
            secrets.add(re.sub(r"\W", "_", name), value, f"{quote(name)}=")
    cache = source.http.cache
    for number, url in enumerate([source.http.proxy or "", cache.backend if cache else "", *urls]):
        if match := _PASSWORD_IN_URL.search(url):
            secrets.add(f"url{number}", unquote(match[2]))
            secrets.add(f"url{number}.basic", basic(unquote(match[1]), unquote(match[2])))
    return secrets


def guessed_secrets(source: Source) -> dict[str, str]:
    """The variables that only their values' looks make secrets, each with how its markers begin."""
    if not source.env_values:  # Every commit asks, and a file may name many URLs.
        return {}
    found = _secret_variables(source, list(_settings(source, list(named_urls(source)))))
    labels = {value: label for label, value, is_named in found if not is_named}
    return {name: MARK + labels[value] for name, value in source.origin.env.items() if value in labels}


def _secret_variables(source: Source, settings: list[tuple[str, str]]) -> Iterator[tuple[str, str, bool]]:
    """Each one's label, its value, and whether a name says that it is a secret."""
    for number, value in enumerate(source.env_values):
        variables = [name for name, text in os.environ.items() if text == value]
        sole_places = [name for name, text in settings if value == _SCHEME.sub("", text)]
        if is_secret(value, variables, sole_places):
            yield f"env{number}", value, any(map(names_a_secret, variables + sole_places))


def is_secret(value: str, variables: list[str], places: list[str]) -> bool:
    """Judge an `${env.X}` by the names of its variable and of the keys it fills, and then by its shape."""
    if "://" in value:
        return False
    names = [*variables, *places]
    if any(map(names_a_secret, names)):
        return True
    harmless = any(_HARMLESS_NAME.search(_plain(name)) for name in names)
    return not harmless and bool(_TOKEN_SHAPE.fullmatch(value))


def _settings(source: Source, urls: list[str]) -> Iterator[tuple[str, str]]:
    """Every name and value that the file puts into a request."""
    yield from _pairs("", source.http.headers)
    for url in urls:
        yield from parse_qsl(url.partition("?")[2])
    if api := source.api:
        for part in (api.params, api.paginate.params, api.body, api.rangeless.params, api.rangeless.body):
            yield from _pairs("", part)


def _pairs(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _pairs(str(key), inner)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _pairs(name, inner)
    elif value is not None and name:
        yield name, str(value)


def _prefixes(value: str, urls: list[str]) -> Iterator[str]:
    """What stands before the value in a URL's path, where it has no name."""
    for url in urls:
        path_start = url.find("/", len("https://"))
        if path_start > 0 and (at := url.partition("?")[0].find(value, path_start)) > 0:
            yield url[at - _PREFIX_LENGTH : at]

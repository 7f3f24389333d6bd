"""`recrawl init`: a source file drafted from what a URL serves."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from recrawl.authoring.address import GivenUrl, read_address
from recrawl.authoring.api_drafts import draft_api
from recrawl.authoring.content import fetch_content
from recrawl.authoring.draft import Draft
from recrawl.authoring.openapi.streams import draft_streams
from recrawl.authoring.pages.examples import read_examples
from recrawl.authoring.probe import Probe
from recrawl.authoring.project import SCHEMA_FILE
from recrawl.authoring.samples import read_sample
from recrawl.authoring.site_drafts import draft_site
from recrawl.errors import UsageError
from recrawl.fetch.auth.credentials import Credentials, from_environment
from recrawl.fetch.auth.form import find_form, login_address
from recrawl.fetch.client import Client, Request
from recrawl.fetch.errors import OutOfScope
from recrawl.fetch.pacing.pacer import MemoryPacer
from recrawl.records.extract.page import Page
from recrawl.records.shapes.columns import snake_case
from recrawl.source import Source, source_files, sources_folder
from recrawl.source.folder import load_draft, load_draft_streams

_MOST_RETRIES = 1
_SIGN_OUT = ("logout", "log-out", "log_out", "logoff", "signout", "sign-out", "sign_out", "abmelden")


class Drafted(NamedTuple):
    path: Path
    text: str
    # What to set in the environment, with the secrets left for the person to fill in.
    exports: list[str]


def init_source(
    name: str,
    url: str,
    auth: dict[str, Any] | None = None,
    hosts: Sequence[str] = (),
    examples: Sequence[str] = (),
) -> Drafted:
    """Writes the draft, or nothing. `auth` is an `http.auth` to sign in with; `examples` are FIELD=VALUE."""
    path = _new_path(re.sub(r"\.ya?ml$", "", name))
    address = read_address(url, snake_case(path.stem), auth)
    variables = {param: snake_case(f"{path.stem}_{param}").upper() for param in address.other_secrets}
    placeholders = {param: f"${{env.{variable}}}" for param, variable in variables.items()}
    with _environment({variables[param]: secret for param, secret in address.other_secrets.items()}):
        draft = _draft(
            path, address, placeholders, {"hosts": list(hosts)} if hosts else {}, read_examples(examples)
        )
        if not load_draft_streams(draft.text(), path)[0].alerts.recipients:
            draft.hints.append("alerts: {email: [you@example.com]}")
    text = f"# yaml-language-server: $schema={SCHEMA_FILE}\n{draft.text()}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from None
    return Drafted(
        path, text, [*_connection_export(address), *(f"{name}=..." for name in variables.values())]
    )


def _new_path(name: str) -> Path:
    if not re.fullmatch(r"[^\W_][\w.-]*", name):
        raise UsageError("NAME is the source's name, in letters, digits, _ and -: recrawl init NAME URL")
    if existing := source_files().get(name):
        raise UsageError(f"{existing} exists already; edit it, or choose another name")
    return sources_folder() / f"{name}.yml"


def _draft(
    path: Path,
    address: GivenUrl,
    placeholders: dict[str, str],
    scope: dict[str, Any],
    examples: dict[str, str],
) -> Draft:
    http: dict[str, Any] = {}
    pacer = MemoryPacer()

    def source_of(**keys: Any) -> Source:
        # Some guesses will be answered with 500, which is not worth four more attempts.
        return load_draft(Draft(keys | {"http": http | {"retries": _MOST_RETRIES}}).text(), path)

    def credentials(connection: str) -> Credentials:
        return address.credentials or from_environment(connection)

    draft = Draft()
    draft.set(("schedule",), "@daily")
    params = address.params | address.other_secrets
    keys = {"api": {"url": address.url, "params": placeholders, **scope}, "key": "id", "fields": {"id": {}}}
    if address.auth:
        if address.auth["as"] == "form" and "token_url" not in address.auth:
            with Client(source_of(**keys), pacer) as stranger:
                address.auth["token_url"] = _login_url(stranger, Request(address.url, params=params))
        http["auth"] = address.auth
    bare = source_of(**keys)
    with Client(bare, pacer, credentials=credentials) as client:
        try:
            content = fetch_content(
                client, Request(address.url, params=params), (address.auth or {}).get("as")
            )
        except OutOfScope as error:
            host = urlsplit(error.url or "").netloc
            raise UsageError(f"the URL redirects to another host; to allow that, add --host {host}") from None
        if examples and content.kind not in ("html", "robots", "sitemap", "feed"):
            raise UsageError(
                "--example is for web pages; this URL serves data, and all its fields are drafted"
            )
        if content.kind == "openapi":
            draft_streams(draft, content, client, path.stem)
        elif content.kind in ("json", "jsonl", "csv", "xlsx", "parquet", "xml"):
            draft_api(draft, Probe(client, address.url, params, read_sample(content)))
            draft.keys["api"].get("params", {}).update(placeholders)
    if "api" not in draft.keys:
        if urlsplit(content.url).path.rstrip("/") != urlsplit(address.url).path.rstrip("/"):
            draft.hints.append(f"The URL led to {content.url}.")
        if placeholders:
            raise UsageError("the URL holds several secrets; a site can sign in with one, by --connection")
        url = f"{address.url}?{urlencode(address.params, doseq=True)}".removesuffix("?")
        with Client(source_of(site={"seeds": [url], **scope}), pacer, credentials=credentials) as client:
            draft_site(draft, content, url, client, lambda site: source_of(site=site | scope), examples)
    draft.keys["api" if "api" in draft.keys else "site"] |= scope
    if http:
        draft.set(("http",), http)
    if address.auth and address.auth["as"] == "form" and content.kind == "html":
        _draft_signed_in(draft, Page(content.url, content.body, content.headers.get("Content-Type", "")))
    if "schedule" in bare.model_fields_set:
        del draft.keys["schedule"]
    return draft


def _draft_signed_in(draft: Draft, page: Page) -> None:
    """Without it, the poorer page that a site shows once the session has ended would be stored."""
    ways_out = (
        f"{tag}[{name}*={word} i]" for word in _SIGN_OUT for tag, name in (("a", "href"), ("form", "action"))
    )
    if selector := next(filter(page.tree.css_first, ways_out), None):
        draft.set(("http", "auth", "signed_in"), selector, "every page shows this to a member")
    else:
        draft.warn(
            "If strangers get a poorer page, set `http.auth.signed_in` to something that only members see."
        )


def _login_url(stranger: Client, request: Request) -> str:
    """Where the site sends those who have not signed in."""
    with suppress(OutOfScope):
        if find_form(page := stranger.send(request)):
            return login_address(page.url)
    raise UsageError("the URL leads to no login form on its host; name the form's page: --as form:LOGIN_URL")


def _connection_export(address: GivenUrl) -> list[str]:
    if not (address.auth and address.credentials):
        return []
    login = '"login": "...", ' if address.credentials.login else ""
    connection = f'{{"conn_type": "generic", {login}"password": "..."}}'
    return [f"AIRFLOW_CONN_{address.auth['connection'].upper()}='{connection}'"]


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    added = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]

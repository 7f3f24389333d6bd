"""`as: form`: sign in through a site's own form, keep its cookies, and notice when they run out."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import urlencode

from selectolax.lexbor import LexborHTMLParser, LexborNode
from w3lib.encoding import html_to_unicode

from recrawl.fetch.auth.confidential import names_a_secret
from recrawl.fetch.auth.credentials import CredentialLookup, Proof
from recrawl.fetch.auth.secrets import Secrets
from recrawl.fetch.auth.sign_in import Send, SignIn
from recrawl.fetch.cookies import Jar
from recrawl.fetch.messages import Request, Response
from recrawl.fetch.redirects import MAX_REDIRECTS, REDIRECTS
from recrawl.fetch.urls import WebOrigin, resolve_location, split
from recrawl.source import Source
from recrawl.source.placeholders import fill
from recrawl.urls import resolve

SIGNS_OUT = re.compile(r"(?i)[/=](?:(?:log|sign)[-_]?(?:out|off)|abmelden|deconnexion)(?:\.\w+)?(?:[/?&]|$)")
"""A crawler that followed such a link would end its own session."""
_ASKS_FOR_PASSWORD = re.compile(rb"""(?i)type\s*=\s*["']?password""")
_LOGIN_NAME = re.compile(r"(?i)user|login|mail|account")
_NAMES_THE_LOGIN = re.compile(r"(?i)(?:route|action|page|title|view|do|controller)=.*(?:log|sign)[-_]?[io]n")
_COMPLAINTS = "[role=alert], [class*=error i], [id*=error i], .alert, .flash"
_SHORTEST_SESSION_ID = 16


class LoginForm(NamedTuple):
    action: str
    login: str | None
    password: str
    """The names of the two inputs."""
    given: list[tuple[str, str]]
    """What a browser would send if nothing were typed."""
    encoding: str


class FormLogin(SignIn):
    rejections = (401, 403)

    def __init__(
        self,
        source: Source,
        lookup: CredentialLookup,
        secrets: Secrets,
        send: Send,
        trusts: Callable[[WebOrigin], bool],
    ) -> None:
        super().__init__(source, lookup, secrets, send)
        self._trusts = trusts
        self._places = {_place(self._url)}
        self._form: LoginForm | None = None

    def sign_of_expiry(self, response: Response, location: str | None, *, is_page: bool) -> str | None:
        """What shows that a page was served to a stranger, if anything does."""
        if _place(response.url) in self._places or response.url.endswith("/robots.txt"):
            return None
        if location:
            is_login = _place(resolve_location(response.url, location)) in self._places
            return "it redirects to the login form" if is_login else None
        if response.status != 200 or "html" not in response.content_type.lower():
            return None
        if (selector := self._settings.signed_in) and is_page and not response.stream:
            return None if self._greets_a_member(response) else f"it lacks `signed_in: {selector}`"
        return "it shows the login form" if self._shows_the_form(response) else None

    def _sign_in(self) -> tuple[Proof, float]:
        # A new jar, which late answers to the old session cannot empty.
        jar = Jar()
        page = self._visit(Request(self._url, cookies=jar))
        if not (form := find_form(page)):
            away = f", a redirect to {page.headers.get('Location')}" if page.status in REDIRECTS else ""
            why = f"it answered {page.status}{away}, and no <form> there asks for a password"
            raise self._refusal("shows no login form", f"{why}; if a script signs in, use `as: login`")
        if not (target := split(form.action)) or not self._may_reach(form.action):
            raise self._refusal("was not used", f"its form would send the password to {form.action}")
        self._form = form
        self._places.add(_place(page.url))
        headers = {"content-type": "application/x-www-form-urlencoded", "referer": page.url}
        headers["origin"] = str((split(page.url) or target).origin)
        answer = self._visit(
            Request(form.action, "POST", headers=headers, data=self._filled(form), cookies=jar)
        )
        # Where the redirect after a good login leads need not exist.
        if (answer.status >= 400 and not answer.redirected) or self._shows_the_form(answer):
            raise self._refusal("refused the login", f"it answered {answer.status}: {_complaint(answer)}")
        for cookie in jar:
            is_secret = cookie.has_nonstandard_attr("HttpOnly") or names_a_secret(cookie.name)
            if is_secret and re.fullmatch(rf"(?=.*[0-9])[^@]{{{_SHORTEST_SESSION_ID},}}", cookie.value or ""):
                self._secrets.add("cookie." + re.sub(r"\W", "_", cookie.name), cookie.value)
        return Proof({}, {}, jar), math.inf

    def _filled(self, form: LoginForm) -> str:
        credentials = self.credentials(reread=True)
        body = self._settings.body or {}
        usual = {form.login: "${login}", form.password: "${password}"}
        template = {
            name: value for name, value in usual.items() if name and value not in body.values()
        } | body
        typed = fill(template, {"login": credentials.login or "", "password": credentials.password or ""})
        pairs = [(name, value) for name, value in form.given if name not in typed]
        pairs += [
            (name, str(value).lower() if isinstance(value, bool) else value)
            for name, value in typed.items()
            if value is not None
        ]
        return urlencode(pairs, doseq=True, encoding=form.encoding, errors="xmlcharrefreplace")

    def _visit(self, request: Request) -> Response:
        """Follows redirects as far as they stay where credentials may go."""
        for hops in range(MAX_REDIRECTS):
            response = self._send(request)
            response.redirected = hops > 0
            url = resolve_location(response.url, response.headers.get("Location", ""))
            if response.status not in REDIRECTS or not self._may_reach(url):
                break
            repeats = response.status in (307, 308)
            request = replace(request, url=url) if repeats else Request(url, cookies=request.cookies)
        return response

    def _may_reach(self, url: str) -> bool:
        ours, other = split(self._url), split(url)
        return bool(ours and other and (ours.origin.vouches_for(other.origin) or self._trusts(other.origin)))

    def _shows_the_form(self, response: Response) -> bool:
        """Not any form with a password: a page that changes one is for those who are signed in."""
        shown, known = find_form(response), self._form
        is_same = shown and known and (shown.login, shown.password) == (known.login, known.password)
        return bool(is_same) and not self._greets_a_member(response)

    def _greets_a_member(self, response: Response) -> bool:
        selector = self._settings.signed_in
        return bool(selector and _parsed(response)[1].css_first(selector))


def find_form(page: Response) -> LoginForm | None:
    """The form with the fewest password inputs: one for signing up asks twice."""
    if not _ASKS_FOR_PASSWORD.search(page.body):
        return None
    encoding, tree = _parsed(page)
    asked = [(form.css("input[type=password i][name]"), form) for form in tree.css("form")]
    passwords, form = min(
        (pair for pair in asked if pair[0]), key=lambda pair: len(pair[0]), default=([], None)
    )
    if form is None:
        return None
    password = passwords[0].attributes["name"] or ""
    given: list[tuple[str, str]] = []
    texts: list[str] = []
    is_clicked = False
    for control in form.css(":is(input, button, select, textarea)[name]:not([disabled])"):
        name, kind = control.attributes["name"] or "", _kind(control)
        if kind in ("text", "email", "tel") and password not in dict(given):
            texts.append(name)
        if (value := _value(control, kind)) is not None and not (kind == "submit" and is_clicked):
            given.append((name, value))
            is_clicked = is_clicked or kind == "submit"
    login = next(filter(_LOGIN_NAME.search, texts), texts[-1] if texts else None)
    base = tree.css_first("base[href]")
    base_url = resolve(base.attributes.get("href") or "", page.url) if base else page.url
    action = form.attributes.get("action")
    return LoginForm(resolve(action, base_url) if action else page.url, login, password, given, encoding)


def _kind(control: LexborNode) -> str:
    usual = {"input": "text", "button": "submit"}.get(control.tag or "", control.tag or "")
    return (control.attributes.get("type") or usual).lower()


def _value(control: LexborNode, kind: str) -> str | None:
    if kind in ("checkbox", "radio"):
        return control.attributes.get("value", "on") or "" if "checked" in control.attributes else None
    if kind == "select":
        option = control.css_first("option[selected]") or control.css_first("option")
        return option.attributes.get("value", option.text(strip=True)) or "" if option else None
    if kind in ("button", "reset", "file", "image"):
        return None
    return control.text() if kind == "textarea" else control.attributes.get("value") or ""


def _parsed(page: Response) -> tuple[str, LexborHTMLParser]:
    encoding, text = html_to_unicode(page.content_type, page.body)
    return "utf-8" if encoding.startswith("utf") else encoding, LexborHTMLParser(text)


def _complaint(page: Response) -> str:
    texts = (" ".join(node.text().split()) for node in _parsed(page)[1].css(_COMPLAINTS))
    usual = "the form again; check the login and password" if page.status < 400 else page.excerpt()
    return page.hide(next(filter(None, texts), usual))[:300]


def login_address(url: str) -> str:
    """Without its query, which mostly says where to go next; but a part that names the login stays."""
    address, _, query = url.partition("#")[0].partition("?")
    named = [pair for pair in query.split("&") if _NAMES_THE_LOGIN.fullmatch(pair)]
    return f"{address}?{'&'.join(named)}".removesuffix("?")


def _place(url: str) -> str:
    """A page, whatever its scheme and its final slash."""
    address, _, query = login_address(url).partition("://")[2].partition("?")
    return f"{address.rstrip('/')}?{query}"

"""The HTTP client: cache, scope, robots.txt and redirects around each URL's attempts."""

import contextlib
import hashlib
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Self

from recrawl import __version__
from recrawl.fetch import cache, robots
from recrawl.fetch.auth.confidential import secrets_of
from recrawl.fetch.auth.credentials import Authenticator, CredentialLookup, from_environment
from recrawl.fetch.auth.form import SIGNS_OUT, FormLogin
from recrawl.fetch.auth.login import Login
from recrawl.fetch.auth.oauth import OAuth2
from recrawl.fetch.auth.vault import TokenStore
from recrawl.fetch.cookies import Jar
from recrawl.fetch.errors import (
    Disallowed,
    FetchError,
    OutOfScope,
    RedirectLoop,
    SessionExpired,
    WouldSignOut,
)
from recrawl.fetch.exchange import STREAM_START, Call, Exchange
from recrawl.fetch.hosts import Admission, Hosts
from recrawl.fetch.messages import Request, Response
from recrawl.fetch.pacing.pacer import MemoryPacer, Pacer
from recrawl.fetch.pacing.throttle import Throttle
from recrawl.fetch.redirects import MAX_REDIRECTS, PERMANENT, Hop, encode_body, header_texts
from recrawl.fetch.robots import MemoryRobotsStore, Robots, RobotsStore, Rules
from recrawl.fetch.transport import Transport
from recrawl.fetch.urls import SplitUrl, resolve_location, split
from recrawl.source import Source

__all__ = ["Client", "Request", "Response"]


class Client:
    """Safe to share between threads."""

    def __init__(
        self,
        source: Source,
        pacer: Pacer | None = None,
        robots_store: RobotsStore | None = None,
        credentials: CredentialLookup = from_environment,
        *,
        preview_cache: bool = False,
        fresh: bool = False,
        tokens: TokenStore | None = None,
    ) -> None:
        http = source.http
        self._source = source
        self._preview, self._fresh = preview_cache, fresh
        self._hosts = Hosts(source)
        self._secrets = secrets_of(source)
        self._throttle = Throttle(source, pacer or MemoryPacer())
        self._transport = Transport(source)
        self._exchange = Exchange(self._transport, self._throttle, self._secrets, http.retries)
        self._cache = cache.ResponseCache.of(source, preview_cache, self.hide)
        self._robots = Robots(
            robots_store or MemoryRobotsStore(), self._fetch_robots, self._throttle.keep_crawl_delay
        )
        self._identity = header_texts({"user-agent": http.user_agent or f"recrawl/{__version__}"})
        # A header with a placeholder comes with each request, filled in.
        fixed = {name: value for name, value in http.headers.items() if "${" not in str(value)}
        self._headers = self._identity | {"accept": "*/*", "accept-encoding": "gzip"} | header_texts(fixed)
        self._jar = Jar() if http.cookies else None
        self._auth = self._authenticator(credentials, tokens)

    def _authenticator(self, lookup: CredentialLookup, tokens: TokenStore | None) -> Authenticator | None:
        source, secrets, send = self._source, self._secrets, self._send_to_sign_in
        match source.http.auth and source.http.auth.as_:
            case None:
                return None
            case "oauth2":
                return OAuth2(source, lookup, secrets, send, tokens, self._throttle.sleep_without_slots)
            case "login":
                return Login(source, lookup, secrets, send)
            case "form":
                return FormLogin(source, lookup, secrets, send, lambda origin: self._hosts.trusts(origin))
            case _:
                return Authenticator(source, lookup, secrets)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.close()
        if self._cache:
            self._cache.close()

    def send(self, request: Request) -> Response:
        """Raises FetchError for a status that deserves a retry, once the retries are spent."""
        return self._fetch(Call(request, request.max_body or self._source.max_body))

    @contextlib.contextmanager
    def stream(self, request: Request) -> Iterator[Response]:
        """As `send`, but the body is in `reader`, whose reads may raise FetchError."""
        response = self._fetch(Call(request, request.max_body or self._source.max_body, STREAM_START))
        with response.reader:
            yield response

    def allowed(self, url: str) -> bool:
        """Whether a site's robots.txt lets us fetch the URL. Raises RobotsUnavailable."""
        try:
            self._check(self._address(url), obey_robots=True)
        except (Disallowed, OutOfScope):
            return False
        return True

    def admit(self, url: str) -> None:
        """For a file that names no host: take this one as its own. Only one may have the credentials."""
        self._hosts.name(self._address(url).origin, only_first=self._auth is not None)

    def sleep(self, seconds: float) -> None:
        """Raises Cancelled as soon as the client is."""
        self._throttle.sleep(seconds)

    def sitemaps_of(self, robots_url: str) -> list[str]:
        address = self._address(robots_url)
        if address.target == "/robots.txt":
            return self._robots.rules(address.origin).sitemaps(str(address))
        response = self._fetch_robots(robots_url)
        return Rules(response.body).sitemaps(response.url) if response.status < 300 else []

    @property
    def signed_in_as(self) -> str | None:
        """Its `http.auth.as`, if it signs in."""
        return self._source.http.auth.as_ if self._source.http.auth else None

    def hide(self, text: str) -> str:
        return self._secrets.hide(text)

    def pace(self, url: str) -> float:
        """The seconds between two requests to the URL's host, as far as is known by now."""
        return self._throttle.pace_of(self._address(url).origin.host).now(conditional=True).delay

    def take_usage(self) -> Counter[str]:
        """`requests`, `bytes` (of bodies, as sent) and `throttled`, since the last call."""
        return self._throttle.take_usage()

    def cancel(self) -> None:
        self._throttle.cancel()

    def _fetch(self, call: Call, obey_robots: bool = True) -> Response:
        address = self._address(call.request.url)
        if userinfo := self._hosts.userinfo(address.origin):
            address = address._replace(userinfo=userinfo)
        hop = Hop.first(call.request, address, self._headers, self._hosts.trusts(address.origin))
        hop.public_only = self._check(address, obey_robots)
        with self._naming(call, hop):
            if self._cache and (ttl := self._ttl(call.request, hop)):
                return self._through_cache(self._cache, ttl, call, hop, obey_robots)
            return self._follow(call, hop, obey_robots)

    @contextlib.contextmanager
    def _naming(self, call: Call, hop: Hop) -> Iterator[None]:
        """Give an error its URL and its cost, and take the secrets out of it."""
        try:
            yield
        except FetchError as error:
            tries = f" ({call.attempts} requests)" if call.attempts > 1 else ""
            error.args = (f"{self._secrets.clean_text(hop.url)}{tries}: {self.hide(str(error))}",)
            error.attempts = call.attempts
            error.__context__ = None
            if isinstance(error, OutOfScope):
                error.url = self.hide(error.url or hop.url)
            raise

    def _follow(self, call: Call, hop: Hop, obey_robots: bool) -> Response:
        """The end of the redirects. If the session has expired on the way, they start again."""
        auth = self._auth
        try:
            return self._follow_once(call, hop, obey_robots)
        except SessionExpired:
            if not (auth and auth.renew(call.proof)):
                raise
        helped = True
        try:
            return self._follow_once(call, hop, obey_robots)
        except SessionExpired:
            helped = False
            raise
        finally:
            auth.note_renewal(helped)

    def _exchange_at(self, call: Call, hop: Hop) -> Response:
        # Unlike a token, a cookie says where it belongs, so it may follow a redirect between our own hosts.
        is_ours = self._hosts.trusts(hop.address.origin)
        hop.jar = self._jar if is_ours and self._jar is not None else call.request.cookies
        auth = self._auth
        if not (is_ours and isinstance(auth, FormLogin)):
            return self._exchange.run(call, hop, auth if hop.trusted else None)
        if SIGNS_OUT.search(hop.address.target):
            raise WouldSignOut("it would sign out")
        response = self._exchange.run(call, hop, auth)
        # Only a script's request has headers of its own, and its answer need not be a whole page.
        if sign := auth.sign_of_expiry(response, call.location, is_page=not call.request.headers):
            response.reader.close()
            raise SessionExpired(f"{sign}, even after signing in; check the login, and that it may see this")
        return response

    def _follow_once(self, call: Call, hop: Hop, obey_robots: bool) -> Response:
        statuses: list[int] = []
        visited = set()
        while True:
            response = self._exchange_at(call, hop)
            if not call.location:
                response.redirected = bool(statuses)
                response.moved = bool(statuses) and PERMANENT.issuperset(statuses)
                return response
            statuses.append(response.status)
            visited.add((hop.method, hop.url, *hop.cookies.values()))
            to = self._address(resolve_location(hop.url, call.location))
            hop = hop.redirected(response.status, to, call.set_cookies or [], self._secrets)
            hop.public_only = self._check_redirect(call.request, hop.address, obey_robots)
            if (hop.method, hop.url, *hop.cookies.values()) in visited:
                raise RedirectLoop(f"a redirect loop leads back to {hop.url}")
            if len(statuses) > MAX_REDIRECTS:
                raise RedirectLoop(f"more than {MAX_REDIRECTS} redirects")

    def _address(self, url: str) -> SplitUrl:
        if address := split(url):
            return address
        raise OutOfScope(self.hide(f"{url!r} is not an HTTP or HTTPS URL"), self.hide(url))

    def _check(self, address: SplitUrl, obey_robots: bool) -> bool:
        """Raise unless the URL may be requested. Returns whether its address must be public."""
        admission = self._hosts.admission(address.origin)
        if admission is Admission.NONE:
            url = self._secrets.clean_text(str(address))
            has_hosts = hasattr(self._source.site or self._source.api, "hosts")
            raise OutOfScope(
                f"{url} is outside the source's hosts" + "; `hosts` admits others" * has_hosts, url
            )
        if obey_robots and self._source.site and not self._robots.rules(address.origin).allow(str(address)):
            raise Disallowed(f"robots.txt disallows {self._secrets.clean_text(str(address))}")
        return admission is Admission.IF_PUBLIC

    def _check_redirect(self, request: Request, to: SplitUrl, obey_robots: bool) -> bool:
        url = self._secrets.clean_text(str(to))
        try:
            self._check(to, obey_robots=False)
            if request.follow and not request.follow(url):
                raise OutOfScope(f"{url} is not to be followed", url)
            return self._check(to, obey_robots)
        except (OutOfScope, Disallowed) as error:
            error.args = (f"redirected, but {error}",)
            raise

    def _ttl(self, request: Request, hop: Hop) -> timedelta | None:
        if self._preview:
            return cache.PREVIEW_TTL
        settings = self._source.http.cache
        return settings.ttl_for(hop.url) if settings and request.cache != "off" else None

    def _through_cache(
        self, store: cache.ResponseCache, ttl: timedelta, call: Call, hop: Hop, obey_robots: bool
    ) -> Response:
        key = self._cache_key(hop)
        reads = not self._fresh and call.request.cache in (("use", "off") if self._preview else ("use",))
        hit = store.get(key, ttl) if reads else None
        if hit and len(hit.body) <= (call.limit or len(hit.body)):
            if hit.redirected:
                self._check_redirect(call.request, self._address(hit.url), obey_robots)
            if not call.request.judge or call.request.judge(hit) != "retry":
                return hit
        if not reads:
            store.evict(key)  # First, so that a failure leaves no entry that is known to be stale.
        if call.read_ahead and call.limit:
            call.read_ahead = cache.LARGEST_ENTRY
        response = self._follow(call, hop, obey_robots)
        if self._preview:
            keeps = response.status in (200, 404, 410) or not obey_robots
        else:
            keeps = response.status == 200 and call.verdict is None  # A rule's match may be an error.
        if keeps and not response.stream and len(response.body) <= cache.LARGEST_ENTRY:
            store.put(key, response, ttl)
        return response

    def _cache_key(self, hop: Hop) -> str:
        who = self._auth.credentials() if self._auth else None
        identity = (who.login, who.password, who.refresh_token) if who else None
        request = (hop.method, hop.url, sorted(hop.headers.items()), encode_body(hop.json, hop.data))
        parts = (cache.VERSION, request, identity, hop.address.userinfo, self._source.env_values)
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def _fetch_robots(self, url: str) -> Response:
        response = self._fetch(Call(Request(url), None, robots.MAX_SIZE + 1), obey_robots=False)
        if response.stream:
            response.stream.close()
        return response

    def _send_to_sign_in(self, request: Request) -> Response:
        """The file names `token_url`, so it needs no scope. It is never cached or redirected."""
        call = Call(request, self._source.max_body, as_sent=True)
        address, auth = self._address(request.url), self._source.http.auth
        # A login is part of the site or API, which may want the same headers of every request.
        is_own = auth and auth.as_ != "oauth2" and self._hosts.trusts(address.origin)
        hop = Hop.first(request, address, self._headers if is_own else self._identity, trusted=True)
        hop.jar = self._jar if request.cookies is None and is_own else request.cookies
        with self._naming(call, hop):
            return self._exchange.run(call, hop, None)

"""Which hosts a source may reach, and which of them get its credentials."""

import ipaddress
import re
import socket
import threading
from collections.abc import Iterable, Iterator
from enum import IntEnum
from fnmatch import fnmatchcase
from functools import lru_cache

from recrawl.fetch.urls import WebOrigin, split
from recrawl.source import Source

_PLACEHOLDER = re.compile(r"\$\{[^}]*\}")
_AUTHORITY = re.compile(r"(?:([a-z*]+)://)?(?:[^/@]*@)?(\[[^]]*\](?=[:/]|$)|[^/:#]*)(?::([^/?#]*))?")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class Admission(IntEnum):
    NONE = 0
    IF_PUBLIC = 1
    """A wildcard matched, so the address that the name resolves to must be public."""
    NAMED = 2


class Hosts:
    def __init__(self, source: Source) -> None:
        self._named: set[WebOrigin] = set()
        self._patterns = [_Pattern(glob) for glob in getattr(source.site or source.api, "hosts", ())]
        self._templates: list[_Pattern] = []
        self._userinfo: dict[WebOrigin, str] = {}
        for url in named_urls(source):
            pattern = _Pattern(_PLACEHOLDER.sub("*", url).partition("?")[0], default_port=True)
            if "*" not in pattern.hostname + (pattern.port or ""):
                if address := split(url):
                    self._named |= {address.origin, _twin(address.origin)}
                    if address.userinfo:
                        self._userinfo[address.origin] = address.userinfo
            elif pattern.has_domain:
                self._templates.append(pattern)
            elif re.match(r"\w+://[^/?]*\$\{item", url):
                self._patterns.append(pattern)
        self._naming = threading.Lock()
        self._hosts_from_data: set[str] = set()
        if source.site and (listed := source.site.seed_list):
            origins = {origin for known in _origins(listed.urls) for origin in (known, _twin(known))}
            # A file of seeds is the user's own, as the source file is. Another source's rows are not.
            if listed.file:
                self._named |= origins
            else:
                self._hosts_from_data = {origin.host for origin in origins}
        self._named_hosts = {origin.host for origin in self._named}
        self.admission = lru_cache(maxsize=4096)(self._admission)
        self.trusts = lru_cache(maxsize=4096)(self._trusts)

    def admits(self, url: str) -> bool:
        """Judged by the URL alone; the client checks the resolved address as it connects."""
        address = split(url)
        return address is not None and self.admission(address.origin) is not Admission.NONE

    def name(self, origin: WebOrigin, *, only_first: bool) -> None:
        """Take an origin as if the file had named it."""
        with self._naming:
            if origin not in self._named and not (only_first and self._named):
                self._named = self._named | {origin, _twin(origin)}
                self._named_hosts = {named.host for named in self._named}
                self.admission = lru_cache(maxsize=4096)(self._admission)
                self.trusts = lru_cache(maxsize=4096)(self._trusts)

    def userinfo(self, origin: WebOrigin) -> str | None:
        """The `login:password` of the file's URL there, which links and `next` URLs do not repeat."""
        return self._userinfo.get(origin)

    def _admission(self, origin: WebOrigin) -> Admission:
        if origin.host in self._named_hosts:
            return Admission.NAMED
        matches = [pattern for pattern in (*self._templates, *self._patterns) if pattern.matches(origin)]
        if any(pattern.hostname == origin.hostname for pattern in matches):
            return Admission.NAMED
        is_known = matches or origin.host in self._hosts_from_data
        return Admission.IF_PUBLIC if is_known and not is_private(origin.hostname) else Admission.NONE

    def _trusts(self, origin: WebOrigin) -> bool:
        """Credentials are for the file's own URLs: not for `hosts`, nor for HTTP where it says HTTPS."""
        alike = self._named.intersection([origin, origin._replace(scheme="http")])
        return any(named.vouches_for(origin) for named in alike) or any(
            template.matches(origin) and origin.scheme in (template.scheme, "https")
            for template in self._templates
        )


class _Pattern:
    """A host glob. Without a port it matches any, or with `default_port` only the scheme's own."""

    def __init__(self, glob: str, default_port: bool = False) -> None:
        match = _AUTHORITY.match(glob.strip().lower())
        assert match  # Every part is optional.
        self.scheme, self.hostname, self.port = match.groups()
        if not self.hostname.isascii():
            self.hostname = self.hostname.encode("idna").decode()
        self._any_port = not self.port and not default_port

    @property
    def has_domain(self) -> bool:
        """Whether the wildcards leave the host's owner fixed, as in *.example.com."""
        return "*" not in "".join(self.hostname.split(".")[-2:])

    def matches(self, origin: WebOrigin) -> bool:
        if origin.hostname != self.hostname and not fnmatchcase(origin.hostname, self.hostname):
            return False
        if not self.port:
            return self._any_port or origin.port is None
        return fnmatchcase(str(origin.port or (443 if origin.scheme == "https" else 80)), self.port)


def named_urls(source: Source) -> Iterator[str]:
    """The URLs in the file, once for each listed `${item}`."""
    if site := source.site:
        yield from (*site.sitemaps, *site.feeds, *(() if site.seed_list else site.seed_urls))
    if api := source.api:
        yield from filter(None, [api.base_url, api.index.index if api.index else None])
        of_job = (api.job.url, api.job.status) if api.job else ()
        others = (each.url for each in (api.detail, api.without_range) if each)
        for url in filter(None, (api.url, *others, *of_job)):
            if isinstance(api.each, tuple) and "${item}" in url:
                yield from (url.replace("${item}", item) for item in api.each)
            else:
                yield url


def _origins(urls: Iterable[str]) -> Iterator[WebOrigin]:
    starts = {"/".join(url.split("/", 3)[:3]) for url in urls}
    return (address.origin for address in map(split, starts) if address)


def _twin(origin: WebOrigin) -> WebOrigin:
    name = origin.hostname
    return origin._replace(hostname=name[4:] if name.startswith("www.") else f"www.{name}")


def is_private(hostname: str) -> bool:
    """Whether this is an address, in any spelling, that the public internet does not route to."""
    name = hostname.strip("[]").rstrip(".").partition("%")[0]
    if name == "localhost" or name.endswith(".localhost"):
        return True
    try:
        # inet_aton also reads the short, octal and hexadecimal forms that resolvers accept.
        address = ipaddress.ip_address(name if ":" in name else socket.inet_aton(name))
    except (OSError, ValueError):
        return False
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return not address.is_global or address.is_multicast or address.is_reserved

"""Why a request gave no usable response. Messages are free of secrets."""

from recrawl.errors import RecrawlError


class FetchError(RecrawlError):
    """A request failed, after its retries if it deserved any."""

    status: int | None = None
    """The last status, where the server answered."""
    attempts: int = 0
    """Requests made, hops and retries included."""


class Interrupted(FetchError):
    """The network failed or the body was cut off, so another try may succeed."""


class HostPaused(FetchError):
    """The host asks for a longer wait than a worker should sleep through."""

    def __init__(self, message: str, seconds: float = 0.0) -> None:
        super().__init__(message)
        self.seconds = seconds


class Disallowed(FetchError):
    """robots.txt forbids the URL, or one that it redirects to."""


class WouldSignOut(Disallowed):
    """By its name, the URL ends the session of a form login."""


class RobotsUnavailable(FetchError):
    """robots.txt could not be read, so nothing on its origin may be fetched."""


class OutOfScope(FetchError):
    """A link or redirect leads to `url`, where the source may not go."""

    def __init__(self, message: str, url: str = "") -> None:
        super().__init__(message)
        self.url = url


class Refused(FetchError):
    """The response is too large, too slow, or redirects without end."""


class Stalled(Refused, Interrupted):
    """The deadline passed in silence: unlike a dripping server, a stuck one may recover."""


class RedirectLoop(Refused):
    """The redirects do not end."""


class SessionExpired(FetchError):
    """The page was served as to a visitor who is not signed in."""

    status = 401


class NotRendered(FetchError):
    """The page hangs or crashes in the browser, or never shows what it should."""


class Cancelled(FetchError):
    """The client was told to stop."""


class LoginRefused(RecrawlError):
    """The server does not take the credentials. No FetchError, as it concerns the run and not one page."""

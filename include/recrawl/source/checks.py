"""Rules that span several keys."""

from collections.abc import Callable, Iterator

from recrawl.source.model import Source
from recrawl.source.problems import Problem


def problems_of(source: Source, is_own: Callable[[Problem], bool]) -> Iterator[Problem]:
    if (source.api is None) == (source.site is None):
        yield Problem("a source has either `api:` or `site:`; keep exactly one")


def warnings_of(source: Source) -> Iterator[Problem]:
    if not source.alerts.email:
        yield Problem("nobody is told when this source breaks; add `alerts: {email: [you@example.com]}`")

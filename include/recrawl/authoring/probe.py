"""Tries parameters on an API, so that a draft holds only those that were seen to work."""

import logging
from dataclasses import dataclass, field, replace

from recrawl.authoring.address import Params
from recrawl.authoring.content import Refusal, fetch_content
from recrawl.authoring.samples import Sample, read_sample
from recrawl.fetch.client import Client, Request
from recrawl.fetch.errors import FetchError

log = logging.getLogger(__name__)


@dataclass
class Probe:
    client: Client
    url: str
    params: Params
    sample: Sample  # the answer to `params`
    later: list[Sample] = field(default_factory=list)  # other pages that were seen

    def ask(self, extra: Params) -> Sample | None:
        """The answer with these parameters too; None if the server refuses them."""
        log.info("Trying %s", ", ".join(extra))
        other = self._get(self.params | extra, self.sample)
        if other and other.records and other.mark != self.sample.mark:
            self.later.append(other)
        return other

    def adopt(self, params: Params, *, at_least: int = 1) -> bool:
        """Goes on with these parameters instead, if they bring that many records."""
        sample = self._get(params, None)
        if sample is None or len(sample.records) < at_least:
            return False
        self.params, self.sample = params, sample
        return True

    def at(self, url: str) -> Sample | None:
        """The answer of another URL to the same parameters."""
        return replace(self, url=url)._get(self.params, None)

    def turns_page(self, extra: Params) -> bool:
        other = self.ask(extra)
        return other is not None and other.mark != self.sample.mark

    def first_value(self, name: str, *candidates: int) -> int | None:
        """The value of a counting parameter that gives the first page."""
        answers = ((value, self.ask({name: str(value)})) for value in candidates)
        return next((value for value, other in answers if other and other.mark == self.sample.mark), None)

    def _get(self, params: Params, like: Sample | None) -> Sample | None:
        try:
            return read_sample(fetch_content(self.client, Request(self.url, params=params)), like)
        except (Refusal, FetchError) as error:
            log.debug("%s", error)
            return None

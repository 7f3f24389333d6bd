"""Fetches a few pages of each shape of URL, so as to learn which of them hold records."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from recrawl.authoring.pages.addresses import shape_of
from recrawl.authoring.pages.sampled import SampledPage
from recrawl.errors import RecrawlError
from recrawl.fetch.messages import Fetcher, Request
from recrawl.records.extract.page import Page

MOST_REQUESTS = 16
_MOST_FAILURES = 7
_SHAPES_AT_A_TIME = 5


class Sampler:
    def __init__(
        self, fetcher: Fetcher, first: SampledPage | None, urls: Iterable[str], *, are_all: bool
    ) -> None:
        """`are_all`: a run would find no other URLs."""
        self._fetcher, self.knows_all_urls = fetcher, are_all
        self.pages = [first] if first else []
        self.urls = dict.fromkeys(urls)
        self._tried = {page.url for page in self.pages}
        self._failures = 0

    def survey(self) -> None:
        """Two pages of each of the commonest shapes that have not been seen."""
        shapes: dict[object, list[str]] = {}
        for url in self.urls:
            shapes.setdefault(shape_of(url), []).append(url)
        unseen = [urls for urls in shapes.values() if sum(url in self._tried for url in urls) < 2]
        for rank, urls in enumerate(sorted(unseen, key=len, reverse=True)[:_SHAPES_AT_A_TIME]):
            self.take(urls, 2 if rank < 3 else 1)

    def keep_to(self, urls: list[str]) -> None:
        """And to the first page. Other URLs are still known, so that a pattern can leave them out."""
        self.pages[1:] = [page for page in self.pages[1:] if page.url in urls]
        self.take(urls, 5 - len(self.pages))

    def take_matching(self, wanted: Callable[[str], object], most: int) -> None:
        self.take(list(filter(wanted, self.urls)), most)

    def take(self, urls: list[str], most: int) -> None:
        """From all over the list: neighbours are often alike."""
        urls = [url for url in urls if url not in self._tried]
        if most > 0:
            step = max(1, len(urls) // most)
            self.pages += self._fetched(urls[step // 2 :: step][:most])

    def _fetched(self, urls: list[str]) -> Iterator[SampledPage]:
        for url in urls[: max(0, MOST_REQUESTS - len(self._tried))]:
            if self._failures >= _MOST_FAILURES:
                return
            self._tried.add(url)
            self._failures += 1
            with suppress(RecrawlError):
                response = self._fetcher.send(Request(url))
                page = Page(response.url, response.body, response.content_type)
                is_new = all(page.url != other.url for other in self.pages)
                if response.status == 200 and page.is_html and is_new:
                    self._failures -= 1
                    yield SampledPage(page)

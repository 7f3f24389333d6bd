"""Requesting one detail page, and taking its fields from it. It keeps no state."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from urllib.parse import unquote

from recrawl.fetch.errors import Cancelled, FetchError, HostPaused, RobotsUnavailable
from recrawl.fetch.messages import Fetcher, Request, Response
from recrawl.fetch.validators import Validators
from recrawl.records.convert import Detail, ListedRecord
from recrawl.records.extract.displacement import Displacement
from recrawl.records.extract.page import Page
from recrawl.records.extract.scrape import Scraper
from recrawl.records.values.text import Unreadable
from recrawl.sites.details.parts import outer_parts
from recrawl.sites.fetcher import page_fetcher
from recrawl.sites.refresh import RefreshFollower
from recrawl.sites.scope import Scope
from recrawl.sites.visit.landmarks import Surveyor, heading_of, why_another_page, why_other_columns
from recrawl.sites.visit.logins import has_another_name, is_login
from recrawl.source import Source
from recrawl.source.patterns import PatternTooSlow
from recrawl.urls import resolve

Result = TypeVar("Result")


class DetailFailed(Unreadable):
    """Its message completes "its detail page ...", and names no URL, so that failures can be grouped."""

    def __init__(self, why: str, cause: str = "", attempts: int = 0) -> None:
        super().__init__(why)
        self.note, self.attempts = f"{why}: {cause}" if cause else why, attempts


@contextlib.contextmanager
def detail_reader(source: Source, client: Fetcher) -> Iterator["DetailReader | None"]:
    if not (source.site and source.site.detail):
        yield None
        return
    # As a source of its own, so that a browser waits for the detail's fields, and not for a list.
    plain = {"records": None, "include": (), "wait_for": None, "more": None, "detail": None}
    fields = {
        name: field.model_copy(update={"from_": "page"}) for name, field in source.detail_fields.items()
    }
    alone = source.model_copy(update={"fields": fields, "site": source.site.model_copy(update=plain)})
    with page_fetcher(alone, client) as fetcher:
        yield DetailReader(alone, RefreshFollower(fetcher))


class DetailReader:
    """Safe to share between threads."""

    def __init__(self, source: Source, fetcher: Fetcher) -> None:
        self._fetcher, self._scope, self._fields = fetcher, Scope(source), source.fields
        self._scraper, self._surveyor = Scraper.of(source), Surveyor(source)
        self._displacement, self._concurrency = Displacement(source), source.http.concurrency
        self._may_be_blank = all(field.may_vanish or field.has_default for field in source.fields.values())

    def url_of(self, link: str | None) -> str | None:
        """None where the record goes without a detail."""
        url = link and self._scope.normalise(link)
        return url if url and self._scope.skipped(url) != "excluded" else None

    def for_each(self, read: Callable[[str], Result], urls: Collection[str]) -> dict[str, Result]:
        pool = ThreadPoolExecutor(self._concurrency, "recrawl-detail")
        try:
            return dict(zip(urls, pool.map(read, urls), strict=True))
        finally:
            pool.shutdown(cancel_futures=True)

    def request(self, url: str, validators: Validators | None) -> Response:
        if self._scope.skipped(url):
            raise DetailFailed("is outside the source's hosts", "see `site.hosts`")
        try:
            response = self._fetcher.send(Request(url, validators=validators, follow=self._may_follow))
        except (Cancelled, HostPaused, RobotsUnavailable):
            raise
        except FetchError as error:
            why = f"answers {error.status}" if error.status else "cannot be read"
            raise DetailFailed(why, "" if error.status else str(error), error.attempts) from None
        if response.status not in (200, 203) and not (response.status == 304 and validators):
            raise DetailFailed(f"answers {response.status}", attempts=response.attempts)
        return response

    def page_of(self, url: str, response: Response, *, was_there: bool) -> Page:
        """`was_there`: it used to answer by itself."""
        page = Page(response.url, response.body, response.content_type)
        if response.redirected and is_login(url, page, has_moved=response.moved):
            raise DetailFailed("redirects to a login")
        leads_up = url.startswith(page.url.partition("?")[0].rstrip("/") + "/")
        if (
            response.redirected
            and has_another_name(url, page.url)
            and (leads_up or (was_there and not response.moved))
        ):
            raise DetailFailed("redirects to another page", page.url)
        return page

    def values(self, page: Page) -> dict[str, Any]:
        try:
            (raw,), is_blank, base_url = self._scraper.scrape(page)
        except PatternTooSlow:
            raise
        except Exception as error:  # Whatever a body does to a parser costs that record alone.
            raise DetailFailed("cannot be parsed", f"{type(error).__name__}: {error}") from None
        if is_blank and not self._may_be_blank:
            raise DetailFailed("shows none of its fields", "if that is right, set `may_vanish` on them")
        # The record is converted with its listing, against whose address these would be resolved.
        for name, field in self._fields.items():
            if field.type == "url" and not field.extract:
                raw[name] = _resolved(raw[name], base_url)
        return raw

    def refuse_if_shared(self, page: Page, anchors: Collection[str]) -> None:
        """Fields look at the whole page, so records that each have a part of it would all get the first."""
        parts = outer_parts(page, anchors)
        if parts and self._scraper.scrape(parts[0]).raws != self._scraper.scrape(parts[1]).raws:
            raise DetailFailed(
                "is shared by records that link to different parts of it",
                "read it as a source of its own, with `site.records`",
            )

    def anchors_of(self, records: Sequence[ListedRecord]) -> dict[str, set[str]]:
        """By the URL of each page that the records link to under several."""
        found = defaultdict(set)
        for record in records:
            if (anchor := (record.link or "").partition("#")[2]) and (url := self.url_of(record.link)):
                found[url].add(unquote(anchor))
        return {url: anchors for url, anchors in found.items() if len(anchors) > 1}

    def has_changed(
        self, before: Page, page: Page, raw: dict[str, Any], usual: Collection[str] | None, listed: list[str]
    ) -> bool:
        """Raises if `page` is not to be believed. `usual` are the fields to expect; None believes all.

        `listed` are the texts that the listing shows of the record.
        """
        try:
            was = self.values(before)
        except DetailFailed:
            return True
        then, now = self._surveyor.survey_record(before, was), self._surveyor.survey_record(page, raw)
        estranged = _why_estranged(before, page, listed)
        if usual is not None and (
            why := why_other_columns(then, now)
            or why_another_page(then, now, key=(), usual=usual, has_left=False, estranged=estranged)
            or self._displacement.why(before, page)
        ):
            raise DetailFailed("is not believed", why)
        return any(
            str(was[name]) != str(raw[name]) for name, field in self._fields.items() if not field.volatile
        )

    def _may_follow(self, url: str) -> bool:
        normalised = self._scope.normalise(url)
        return normalised is not None and not self._scope.skipped(normalised)


class FreshJoining:
    """The details of one listing, for `preview` and `verify`, which find each failure in `problems`."""

    def __init__(self, reader: DetailReader, problems: list[str]) -> None:
        self._reader, self._problems = reader, problems
        self.urls: Collection[str] = ()

    def __call__(self, records: Sequence[ListedRecord]) -> list[Detail]:
        urls = [self._reader.url_of(record.link) for record in records]
        anchors = self._reader.anchors_of(records)
        self.urls = found = self._reader.for_each(
            lambda url: self._read(url, anchors.get(url, ())), dict.fromkeys(filter(None, urls))
        )
        return [found[url] if url else {} for url in urls]

    def _read(self, url: str, anchors: Collection[str]) -> Detail:
        reader = self._reader
        try:
            page = reader.page_of(url, reader.request(url, None), was_there=False)
            raw = reader.values(page)
            reader.refuse_if_shared(page, anchors)
            return raw
        except DetailFailed as failure:
            self._problems.append(f"the detail page {url} {failure.note}")
            return failure


def _why_estranged(before: Page, page: Page, listed: list[str]) -> str | None:
    """A listing follows a record that is renamed. It does not follow one that is deleted."""
    then, now = (f"{each.title} {heading_of(each)}".casefold() for each in (before, page))
    names = [text.casefold() for text in listed if not text.isdecimal()]
    if any(name in then and name not in now for name in names):
        return "is no longer headed as its listing calls it"
    is_renamed = any(name in now and name not in then for name in names)
    leads_away = before.url != page.url and has_another_name(before.url, page.url)
    return f"now redirects to {page.url}" if leads_away and not is_renamed else None


def _resolved(found: Any, base_url: str) -> Any:
    if isinstance(found, list):
        return [_resolved(link, base_url) for link in found]
    return resolve(found, base_url) or found if isinstance(found, str) and found.strip() else found

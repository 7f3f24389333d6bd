"""Drafts the `site`, `key` and `fields` of a source from robots.txt, sitemaps and a few pages."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from recrawl.authoring.content import Content
from recrawl.authoring.draft import Draft
from recrawl.authoring.pages.addresses import idle_links, paging_pattern, usual_paging_pattern
from recrawl.authoring.pages.candidates import escaped
from recrawl.authoring.pages.obstacles import blocked_by, needs_javascript, needs_login
from recrawl.authoring.pages.record_drafts import draft_list, draft_pages, main_kind
from recrawl.authoring.pages.sampled import SampledPage
from recrawl.authoring.pages.sampling import Sampler
from recrawl.errors import RecrawlError
from recrawl.fetch.auth.form import login_address
from recrawl.fetch.client import Client
from recrawl.fetch.messages import Fetcher, Request, Response
from recrawl.records.extract.page import Page, href_of
from recrawl.records.extract.page_records import distinct
from recrawl.sites.fetcher import SourceExpectation
from recrawl.sites.links.finder import find_links
from recrawl.sites.links.paging import next_page
from recrawl.sites.listings.plain_walk import Entries
from recrawl.sites.refresh import RefreshFollower
from recrawl.sites.scope import Scope
from recrawl.source import Source
from recrawl.urls import resolve

_MOST_LISTINGS = 6
_MOST_ENTRIES = 100_000
_CARDS_FOLLOWED = 3
_FEED_FIELDS: dict[str, dict[str, Any]] = {
    "title": {"feed": "title"},
    "published": {"feed": "published", "type": "timestamp", "timezone": "UTC"},
    "summary": {"feed": "summary"},
}

# The source that a `site` section would make.
WithSite = Callable[[dict[str, Any]], Source]


def draft_site(
    draft: Draft, content: Content, url: str, client: Client, with_site: WithSite, examples: Mapping[str, str]
) -> None:
    page = Page(content.url, content.body, content.headers.get("Content-Type", ""))
    fetcher = RefreshFollower(client)
    if content.kind == "html" and page.tree.css_first('meta[http-equiv="refresh" i]'):
        page = _page(fetcher.send(Request(url)))
    site = _SiteDrafter(content.kind, url, client, with_site, examples)
    plain = site.survey(page, fetcher)
    shell = blocked_by(needs_javascript, plain.given, plain.sampler.pages)
    if shell is None:
        return site.draft(draft, plain)
    from recrawl.fetch.browser.data_requests import data_requests
    from recrawl.fetch.browser.renderer import Renderer

    source = with_site({"seeds": [url], "render": True})
    with closing(Renderer(source, client, SourceExpectation(source))) as renderer:
        try:
            rendered, answers = renderer.explore(Request(shell.url))
        except RecrawlError as error:
            draft.warn(
                f"{shell.url} needs JavaScript to show its content, and could not be rendered: {error}"
            )
            draft.hints.append("Set `site.render: true` and the fields, or read the API that the page calls.")
            return site.draft(draft, plain)
        site.draft(draft, site.survey(_page(rendered) if shell is plain.given else page, renderer))
    draft.set(("site", "render"), True, f"{shell.url} needs JavaScript to show its content")
    if _page(rendered).tree.css_first('a[href^="#/"], a[href^="#!"], a[href^="/#/"]'):
        draft.warn("The site's pages have addresses such as #/name, which cannot be read: only the first is.")
    for request in data_requests(rendered, answers)[:1]:
        address = client.hide(request.ask.url)
        how = f"recrawl init NAME '{address}'" if request.ask.method == "GET" else f"a POST to {address}"
        draft.warn(f"The page gets its values from an API, which would need no browser: {how}")
    return None


class _Survey(NamedTuple):
    start: Draft  # where the crawl starts
    given: SampledPage | None
    sampler: Sampler
    part: str | None = None  # the folder of a site that was asked for, where a sitemap lists all of it


class _SiteDrafter:
    def __init__(
        self, kind: str, url: str, client: Client, with_site: WithSite, examples: Mapping[str, str]
    ) -> None:
        self._kind, self._url, self._client, self._with_site = kind, url, client, with_site
        self._examples = examples
        self._scope = Scope(with_site({"seeds": [url]}))

    def survey(self, first: Page, fetcher: Fetcher) -> _Survey:
        """Makes all the requests that tell what kinds of page the site has."""
        given, start = SampledPage(first) if self._kind == "html" else None, Draft()
        listed, are_all = self._start(start, first)
        has_seeds = "seeds" in start.keys["site"]
        sampler = Sampler(
            fetcher, given, _worth_sampling(listed, given) if has_seeds else listed, are_all=are_all
        )
        survey = _Survey(start, given, sampler)
        if self._is_a_feed(start) or (given and self._wants_the_list(given)):
            return survey
        if given and given.is_a_list:
            sampler.take(_card_links(given, self._scope), _CARDS_FOLLOWED)
            # Cards that lead to no page of their own are the records, unless they are a home page's doors.
            if not main_kind(sampler.pages, given) and urlsplit(given.url).path != "/":
                return survey
        sampler.survey()
        kind = main_kind(sampler.pages, given)
        if has_seeds and (not kind or (given and given.kind)):
            # Records are often two links away, behind a category.
            sampler.urls |= dict.fromkeys(_worth_sampling(self._links(sampler.pages), given))
            sampler.survey()
        elif not has_seeds and given and not (given.kind or given.listing or kind == "product"):
            below = _worth_sampling(listed, given)
            if _folder(given.url) != "/" and 2 < len(below) < len(listed):
                sampler.keep_to(below)
                return survey._replace(part=_folder(given.url))
        return survey

    def draft(self, draft: Draft, survey: _Survey) -> None:
        start, given, sampler, part = survey
        kind = main_kind(sampler.pages, given)
        is_list = given and (
            self._wants_the_list(given) or (given.is_a_list and not kind and not self._examples)
        )
        if given and is_list and self._draft_list(draft, given):
            return
        draft.add(start)
        if self._is_a_feed(start):
            draft.set(("fields",), dict(_FEED_FIELDS), "from each entry; add `css` fields for its page")
            return
        door = None if kind else blocked_by(needs_login, given, sampler.pages)
        if door:
            options = f"--connection ID --as {shlex.quote(f'form:{login_address(door.url)}')}"
            draft.warn(
                f"The site asks for a login. To sign in, delete this draft and add to `init`: {options}"
            )
        draft_pages(draft, sampler, kind, self._examples)
        if part and not kind:
            draft.set(("site", "include"), [escaped(part)], "stay below the page that was given")
        if given and "seeds" in start.keys["site"]:
            # The login's own folder holds none of the pages that were asked for.
            start_url = self._url if door is given else given.url
            _bound_the_crawl(draft, start_url, bool(given.kind), self._links(sampler.pages))

    def _is_a_feed(self, start: Draft) -> bool:
        return "feeds" in start.keys["site"] and not self._examples

    def _wants_the_list(self, page: SampledPage) -> bool:
        """Whatever pages it leads to."""
        return bool(page.is_a_list and page.listing and (page.listing.is_table or self._examples))

    def _links(self, pages: list[SampledPage]) -> list[str]:
        return [link for page in pages for link in find_links(page.view.page, self._scope).urls]

    def _start(self, draft: Draft, first: Page) -> tuple[list[str], bool]:
        """Sets where the crawl starts. Gives the URLs that are found there, and whether those are all."""
        for key, start, why in _starts(self._kind, self._url, first):
            entries = Entries(self._with_site({key: [start]}), self._client, most_listings=_MOST_LISTINGS)
            listed = [entry.normalised for entry in islice(entries, _MOST_ENTRIES)]
            if key == "seeds":
                listed = list(find_links(first, entries.scope).urls)
            if listed or key == "seeds" or self._kind != "html":
                draft.set(("site", key), [start], why)
                _hint_at_hosts(draft, [link for link in listed if link and entries.scope.skipped(link)])
                are_all = key != "seeds" and not entries.problems and len(listed) < _MOST_ENTRIES
                return [link for link in listed if link and not entries.scope.skipped(link)], are_all
        return [], False

    def _scope_of_list(self, records: str) -> Scope:
        source = self._with_site({"seeds": [self._url]})
        assert source.site
        return Scope(source.model_copy(update={"site": source.site.model_copy(update={"records": records})}))

    def _draft_list(self, draft: Draft, page: SampledPage) -> bool:
        listed = Draft({"site": {"seeds": [self._url]}})
        if not (page.listing and draft_list(listed, page, page.listing, self._examples)):
            return False
        following = next_page(page.view.page, self._scope_of_list(page.listing.selector))
        if pattern := paging_pattern(page.url, self._links([page]), following):
            listed.set(("site", "follow"), [pattern], "the further pages of the list")
        else:
            # `max_depth: 0` would say that a second page is not wanted, and silence the alert for it.
            listed.set(
                ("site", "follow"), [usual_paging_pattern(page.url)], "in case the list gets more pages"
            )
        draft.add(listed)
        return True


def _page(response: Response) -> Page:
    return Page(response.url, response.body, response.content_type)


def _starts(kind: str, url: str, page: Page) -> Iterator[tuple[str, str, str | None]]:
    """Ways to find the site's pages, best first."""
    if kind != "html":
        yield "feeds" if kind == "feed" else "sitemaps", url, None
        return
    yield "sitemaps", resolve("/robots.txt", page.url), "it names the site's sitemaps"
    for sitemap in dict.fromkeys(resolve(name, page.url) for name in ("sitemap.xml", "/sitemap.xml")):
        yield "sitemaps", sitemap, "found in the usual place"
    yield "seeds", url, "no sitemap was found, so links are followed from here"


def _hint_at_hosts(draft: Draft, outside: list[str]) -> None:
    if hosts := sorted({urlsplit(url).hostname or "" for url in outside})[:5]:
        draft.hints.append(
            f"Entries on {', '.join(hosts)} are skipped unless `site.hosts` (or --host) names them."
        )


def _folder(url: str) -> str:
    return urlsplit(url).path.rpartition("/")[0] + "/"


def _worth_sampling(links: list[str], given: SampledPage | None) -> list[str]:
    """Those that the crawl would follow."""
    folder = _folder(given.url) if given and not given.kind else "/"
    return [link for link in links if urlsplit(link).path.startswith(folder) and not idle_links([link])]


def _card_links(page: SampledPage, scope: Scope) -> list[str]:
    """The link that each card has to itself alone."""
    cards = page.listing.nodes if page.listing else []
    # The heading may stand beside what was taken for the card, in a wrapper that holds no other.
    wrappers = [card.parent for card in cards if card.parent]
    cards = wrappers if len(distinct(wrappers)) == len(cards) else cards
    links = (
        card.css_first("h1 a[href], h2 a[href], h3 a[href], h4 a[href]") or card.css_first("a[href]")
        for card in cards
    )
    urls = (scope.normalise(href_of(link), page.view.sheet.base_url) for link in links if link)
    return [url for url in dict.fromkeys(urls) if url and not scope.skipped(url) and not idle_links([url])]


def _bound_the_crawl(draft: Draft, url: str, is_record: bool, links: list[str]) -> None:
    site, folder = draft.keys["site"], _folder(url)
    # A product's neighbours are found by way of categories, which lie elsewhere.
    if folder != "/" and not (is_record and "include" in site):
        draft.set(("site", "follow"), [escaped(folder)], "stay below the page that was given")
        site.setdefault("include", site["follow"])
    # A pattern that fits the given page too would leave nothing to read.
    if idle := [pattern for pattern in idle_links(links) if not re.search(pattern, url)]:
        draft.set(("site", "exclude"), idle, "these links lead to no new record")

"""`recrawl preview`: the batches that a run would store, read through the development cache."""

import logging
from collections import deque
from collections.abc import Generator, Iterator
from datetime import UTC, datetime, time, timedelta
from itertools import chain, count, islice
from typing import Any, NamedTuple

from recrawl.authoring.rows import rows_of
from recrawl.errors import RecrawlError, UsageError
from recrawl.fetch.client import Client, Request
from recrawl.fetch.errors import LoginRefused
from recrawl.fetch.messages import Fetcher
from recrawl.records.batch import Batch
from recrawl.records.convert import Converter
from recrawl.records.extract.page import Page
from recrawl.records.json import dumps
from recrawl.records.shapes.columns import column_name
from recrawl.sites.details.reader import DetailReader, FreshJoining, detail_reader
from recrawl.sites.seeds import seeded, with_file_seeds
from recrawl.source import Source, load_source
from recrawl.source.sections.api import EachFile, EachRows, Paginate
from recrawl.source.sections.cursor import Cursor
from recrawl.source.versions import to_version
from recrawl.store.tokens import TokensOnDemand

log = logging.getLogger(__name__)

MAX_EMPTY_WINDOWS = 10
MAX_FRUITLESS_PAGES = 25
_PARENT_ROWS = 20


class Read(NamedTuple):
    url: str
    batch: Batch


def reads_of(
    source: Source, *, url: str | None = None, item: str | None = None, fresh: bool = False
) -> Generator[Read, None, None]:
    """Lazy: nothing is requested beyond what the caller takes."""
    source = _with_seeds(source, fresh, (source.name,))
    with Client(source, preview_cache=True, fresh=fresh, tokens=TokensOnDemand()) as client:
        if source.site:
            yield from _pages(source, client, url)
        else:
            for value in [item] if item else _items(source, client, fresh, (source.name,)):
                yield from _records(_aimed_at(source, url) if url else source, client, value)


def _aimed_at(source: Source, url: str) -> Source:
    assert source.api
    alone = {"url": url, "params": {}, "paginate": Paginate.model_validate({}), "total": None}
    alone |= {"job": None, "sync": None}
    return source.model_copy(update={"api": source.api.model_copy(update=alone)})


def _items(source: Source, client: Client, fresh: bool, descendants: tuple[str, ...]) -> Iterator[str | None]:
    """With no database, another source's rows come from a preview of that source."""
    from recrawl.apis.read.files.directories import indexed_files

    each = source.api.each if source.api else None
    if isinstance(each, EachFile):
        yield from indexed_files(source, client) or ()
        return
    if not isinstance(each, EachRows):
        yield from each or [None]
        return
    yield from _values_of(each, source, fresh, descendants)


def _with_seeds(source: Source, fresh: bool, descendants: tuple[str, ...]) -> Source:
    if (listed := source.site and source.site.seed_list) and listed.source:
        return seeded(source, _values_of(listed.rows, source, fresh, descendants))
    return with_file_seeds(source)


def _values_of(each: EachRows, source: Source, fresh: bool, descendants: tuple[str, ...]) -> Iterator[str]:
    if each.source in descendants:
        raise UsageError(f"`{each.source}` takes its `each` values from itself in the end; give --item")
    parent = _with_seeds(load_source(each.source, source.path.parent), fresh, (*descendants, each.source))
    with Client(parent, preview_cache=True, fresh=fresh, tokens=TokensOnDemand()) as client:
        items = _items(parent, client, fresh, (*descendants, parent.name))
        reads = chain.from_iterable(
            _pages(parent, client, None) if parent.site else _records(parent, client, item) for item in items
        )
        rows = list(islice((row for read in reads for row in rows_of(read.batch, read.url)), _PARENT_ROWS))
    picked = ({name: row.get(name, row.get(column_name(name))) for name in each.columns} for row in rows)
    filled = (values for values in picked if None not in values.values())
    yield from dict.fromkeys(dumps(values) if each.fields else str(values[each.field]) for values in filled)


def _records(source: Source, client: Client, item: str | None) -> Iterator[Read]:
    from recrawl.apis.read.bounds import Bounds
    from recrawl.apis.read.detail import with_detail
    from recrawl.apis.read.reader import open_reader

    api = source.api
    assert api
    converter = Converter(source)
    empty = 0
    for since, until in _ranges(api.cursor):
        listing = open_reader(source, client, Bounds(item, since, until))
        empty += 1
        for chunk in listing:
            empty = 0 if chunk.records else empty
            for raws in ([raw] for raw in chunk.records) if api.detail else [chunk.records]:
                if api.detail and not converter.identify(raws[0], chunk.url, item).tombstone:
                    raws = [raw for raw in [with_detail(source, client, raws[0], item)] if raw is not None]
                yield Read(chunk.url, converter.from_records(raws, chunk.url, item))
        if listing.ending.state != "done":
            log.warning("A run would not read this listing to its end: %s", listing.ending.reason)
        if empty == MAX_EMPTY_WINDOWS:
            log.info("Stopped after %d empty windows in a row", empty)
            return


def _ranges(cursor: Cursor | None) -> Iterator[tuple[int | None, int | None]]:
    """Windows of time come newest first, since the oldest are mostly empty."""
    from recrawl.apis.read.bounds import stride

    if cursor is None:
        yield None, None
        return
    start, span = cursor.start_version, stride(cursor)
    if cursor.type == "id":
        yield from ((since, since + span) for since in count(start, span)) if span else [(start, None)]
        return
    # The end of the day rather than now, so that the next preview asks for the same URL.
    end = to_version(datetime.combine(datetime.now(UTC).date() + timedelta(days=1), time(), UTC))
    for until in range(end, start, -span) if span else [end]:
        yield max(start, until - span) if span else start, until


def _pages(source: Source, client: Client, only: str | None) -> Iterator[Read]:
    from recrawl.sites.fetcher import page_fetcher
    from recrawl.sites.refresh import RefreshFollower

    with page_fetcher(source, client) as fetcher, detail_reader(source, client) as details:
        yield from _pages_through(RefreshFollower(fetcher), details, source, client, only)


def _pages_through(
    fetcher: Fetcher, details: DetailReader | None, source: Source, client: Client, only: str | None
) -> Iterator[Read]:
    from recrawl.sites.links.finder import find_links
    from recrawl.sites.listings.plain_walk import Entries

    site = source.site
    assert site
    converter, entries = Converter(source), Entries(source, client)
    scope, join = entries.scope, FreshJoining(details, entries.problems) if details else None
    if only:
        url = scope.normalise(only)
        if url is None or scope.skipped(url) == "out_of_scope":
            raise UsageError("--url must be a full URL on one of the source's hosts; see `site.hosts`")
        if reason := entries.skipped(url):
            log.warning("A run would skip this page: %s", reason)
        needs_entry = source.reads_feed
        feed = (
            next((entry.feed for entry in entries if entry.normalised == url), None) if needs_entry else None
        )
        page = _page(fetcher, url)
        batch = converter.from_page(page, feed, join)
        _warn_of(entries.problems)
        yield Read(page.url, batch)
        return
    seeds = scope.seeds
    if site.seed_urls and not seeds:
        entries.problems.append(
            "no seed is a URL that may be read; a private address must be in `site.hosts`"
        )
    linked: deque[tuple[str | None, Any, int]] = deque((url, None, 0) for url in seeds)
    listed = ((entry.normalised, entry.feed, 0) for entry in entries)
    seen: set[str] = set()
    fruitless = shown = 0
    for url, feed, depth in chain(listed, iter(lambda: linked.popleft() if linked else None, None)):
        if url is None or url in seen or (url not in seeds and entries.skipped(url)):
            continue
        seen.add(url)
        fruitless += 1
        try:
            page = _page(fetcher, url)
        except (UsageError, LoginRefused):
            raise
        except RecrawlError as error:
            entries.problems.append(str(error))
        else:
            final = scope.normalise(page.url) or url
            if final != url and final in seen:
                continue
            seen.add(final)
            page.url = final
            if site.seeds and depth < site.max_depth:
                links = [link for link in find_links(page, scope).urls if link not in seen]
                # Pages with records come first, to show some soon.
                linked.extendleft(
                    (link, None, depth + 1) for link in reversed(links) if scope.yields_records(link)
                )
                linked.extend((link, None, depth + 1) for link in links if not scope.yields_records(link))
            if scope.yields_records(final):
                batch = converter.from_page(page, feed, join)
                seen.update(join.urls if join and site.records else ())
                fruitless, shown = 0 if len(batch) or batch.rejected else fruitless, shown + 1
                _warn_of(entries.problems)
                yield Read(final, batch)
        if fruitless == MAX_FRUITLESS_PAGES:
            log.warning("Stopped after %d pages in a row without a record; try --url", fruitless)
            break
    if entries.problems and not shown:
        raise RecrawlError("\n".join(entries.problems[:5]))
    _warn_of(entries.problems)


def _page(fetcher: Fetcher, url: str) -> Page:
    response = fetcher.send(Request(url))
    if response.status != 200:
        raise RecrawlError(f"{response.url} answered {response.status}")
    return Page(response.url, response.body, response.content_type)


def _warn_of(problems: list[str]) -> None:
    while problems:
        log.warning("%s", problems.pop(0))

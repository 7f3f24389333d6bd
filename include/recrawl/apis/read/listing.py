"""Reading one slice of an API, page by page, with no database."""

import json
import logging
import re
from collections.abc import Generator, Hashable, Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from recrawl.apis.read.answers import STREAMED, Answer, ask
from recrawl.apis.read.bounds import Bounds
from recrawl.apis.read.csv_headers import wanted_columns
from recrawl.apis.read.errors import BadAnswer, Paused
from recrawl.apis.read.files.doubts import why_renamed
from recrawl.apis.read.formats import batches_of
from recrawl.apis.read.paging import Pager, Signs, as_count, digest_of
from recrawl.apis.read.reader import Chunk, Ending, Saved
from recrawl.apis.read.served import Served
from recrawl.apis.read.signs_of_more import (
    LAST,
    flag_of_more,
    leads_on,
    limit_in,
    total_in,
    unread_pages,
    why_cut_within,
    why_token_skips,
    why_while_faces_away,
    why_while_is_inverted,
)
from recrawl.apis.read.templates import listing_request, varies_by_run
from recrawl.apis.read.tokens import Structured, Token, as_token
from recrawl.fetch.client import Client, Request
from recrawl.fetch.errors import Cancelled, FetchError
from recrawl.fetch.validators import Validators
from recrawl.source import Source
from recrawl.urls import resolve

log = logging.getLogger(__name__)

OK, NOT_MODIFIED = 200, 304
GONE = (404, 410)
EXPIRED = 410
WITH_HEADERS = ("csv", "xlsx", "parquet")
# How servers refuse a page number that is past the end, or past their cap.
PAST_THE_END = (400, 404, 416, 422)
COUNTS_FROM_ZERO = (
    "Page 0 differs from the pages that were read, so it was read too. "
    "If the API counts from 0, set `paginate.counter.start: 0`."
)
STEPS_OVER = (
    "The first page is shorter than `paginate.counter.step`, and further records follow it, so they were "
    "read too. If ${page} is an offset, set `step: records`."
)
_VALIDATOR = re.compile(r"header\('(?:etag|last-modified|date)'\)", re.IGNORECASE)
PLAIN_PATH = re.compile(r"[\w./@-]+")


def is_single_file(source: Source) -> bool:
    """Whether every run asks for the same one document, so that a 304 speaks for all its records."""
    api = source.api
    if api and api.parent and api.parent.changed:
        return False  # Runs between passes read it too, so its validators would not speak for the rows.
    if api and (api.reader or api.job or api.sync):
        return False
    return bool(api and api.method == "GET" and not api.paginate.style and not varies_by_run(source))


class Listing:
    """The reader of listings and files that come over HTTP."""

    def __init__(
        self,
        source: Source,
        client: Client,
        bounds: Bounds,
        position: Saved | None = None,
        validators: Validators | None = None,
        *,
        fits: int | None = None,
    ) -> None:
        """With `api.cap`, or more than `fits` records, it ends as soon as that shows."""
        assert source.api
        self._fits = fits
        self._source, self._api, self._client, self._bounds = source, source.api, client, bounds
        self._pager = Pager.resume(source.api.paginate, position)
        self._sync_token: Token | None = self._pager.position.validator
        self._conditional = is_single_file(source)
        self._validators = validators if self._conditional and validators and any(validators) else None
        self._last: Chunk | None = None
        self._ends: list[list[Any]] = []  # the first and the latest of counted pages
        self._doubt = ""
        self._served = Served(source.api)
        self.ending = Ending("short", "the listing was not read to its end")

    def __iter__(self) -> Iterator[Chunk]:
        limit, reached = self._api.paginate.max_pages, self._pager.position.pages
        may_reread = not self._pager.position.reread  # A second attempt that spans runs is the last.
        is_log = bool(self._api.sync or (self._api.cursor and self._api.cursor.log))
        ending = None
        try:
            ending = yield from self._first_page()
            pager = self._pager
            # Pages that are read again after a step back do not count, so that each run gets further.
            left = max(reached - pager.position.pages, -1) + limit if pager.position.pages else limit - 1
            while True:
                if ending and ending.state == "done":
                    ending = pager.check_coverage(ending, may_reread=may_reread, is_log=is_log)
                if ending and ending.state == "done":
                    ending = pager.check_moves(ending, may_reread=may_reread)
                if ending or left <= 0:
                    break
                ending, left = (yield from self._page()), left - 1
            if ending and ending.state == "done" and (skipped := self._page_that_may_be_skipped()):
                yield from self._further_page(*skipped)
        except Paused as pause:
            ending, pager = Ending("paused", str(pause)), self._pager
        if ending and ending.state == "done":
            doubt = ending.doubt or self._doubt or pager.why_pages_are_skipped(self._api.params)
            tally = pager.tally._replace(served=pager.served) if pager.tally.most and not doubt else None
            ending = ending._replace(served=pager.position.records, doubt=doubt, tally=tally)
        if ending and ending.state == "done" and self._api.sync:
            ending = self._with_sync_token(ending)
        self.ending = ending or Ending(
            "paused", f"`paginate.max_pages` ({limit:,}) was reached; the next run goes on from there"
        )
        if (
            self.ending.state == "paused"
            and self._last
            and (pager.coverage.repeats() or pager.position.reread)
        ):
            yield self._last._replace(records=[], position=pager.saved_with_repeats())

    def _page_that_may_be_skipped(self) -> tuple[int, str] | None:
        """With its warning. With `total`, it shows as a shortfall. Without, a run needs a sign to ask."""
        counter, is_verifying = self._api.paginate.counter, self._bounds.is_verifying
        if not counter or self._api.total or self._api.sync:
            return None
        if is_verifying and counter.step != "records" and 0 < self._pager.first_length < counter.step:
            return counter.start + self._pager.first_length, STEPS_OVER
        is_worth_asking = counter.start == 1 and (is_verifying or self._pager.falls_short)
        return (0, COUNTS_FROM_ZERO) if is_worth_asking else None

    def _further_page(self, page: int, warning: str) -> Iterator[Chunk]:
        """If nothing was skipped, the API refuses it, or answers with nothing or with a known page."""
        request = listing_request(self._source, self._bounds, page, first=not page, validators=None)
        try:
            with ask(self._source, self._client, request, streamed=self._api.format in STREAMED) as answer:
                answer.check()
                with answer.blamed():
                    batches = () if answer.is_empty else batches_of(self._source, answer, vouched=False)
                    for number, (records, _) in enumerate(batches):
                        if not number:
                            if not records or self._pager.has_served(digest_of(records)):
                                return
                            if not self._repeats_an_end(records):
                                log.warning(warning)
                        yield self._chunk(records, answer, None, None)._replace(coverage=None, versions=None)
        except Cancelled:
            raise
        except (BadAnswer, FetchError):
            return

    def _repeats_an_end(self, records: list[Any]) -> bool:
        """The first or last page, though some of it has changed since."""
        read = {digest_of([record]) for page in self._ends for record in page}
        return any(digest_of([record]) in read for record in records)

    def _with_sync_token(self, done: Ending) -> Ending:
        if self._sync_token is not None:
            return done._replace(sync_token=json.dumps(self._sync_token))
        if self._bounds.given and not self._pager.position.records:
            return done  # Nothing has changed, so the last token still holds.
        return Ending("short", f"`sync: {self._api.sync}` finds no token in any page of the listing")

    def _chunk(self, records: list[Any], answer: Answer, position: Saved | None, total: int | None) -> Chunk:
        coverage = self._pager.coverage if self._api.paginate.style else None
        self._last = Chunk([], answer.response.url, answer.response.requested_at, position, total, coverage)
        cursor = self._api.cursor
        is_dated = cursor and cursor.names_files and not cursor.field
        may_shift = cursor and cursor.type == "time" and not cursor.log and self._pager.is_by_place
        return self._last._replace(
            records=records,
            validator=next(filter(None, answer.response.validators), None),
            version=self._bounds.since if is_dated else None,
            versions=self._pager.versions if may_shift else None,
            on_keys=partial(self._mark, position) if coverage and self._pager.wants_landmarks else None,
        )

    def _mark(self, position: Saved | None, keyed: Iterable[tuple[Hashable, int | None]]) -> None:
        self._pager.landmarks.add(keyed)
        if position:
            position["landmarks"] = self._pager.landmarks.saved()

    def _first_page(self) -> Generator[Chunk, None, Ending | None]:
        """Pages may have shifted since a position was saved, so it steps back until it knows where it is."""
        if not (self._pager.position.landmarks and self._pager.may_shift):
            return (yield from self._saved_page())
        while True:
            self._pager = self._pager.stepped_back()
            before = deepcopy(self._pager.position)
            ending = yield from self._saved_page()
            if not self._pager.landmarks.is_lost:
                return ending
            self._pager.position = before

    def _saved_page(self) -> Generator[Chunk, None, Ending | None]:
        if self._pager.position.page is not None and not self._api.paginate.counter:
            try:
                return (yield from self._page(perishable=True))
            except Cancelled:
                raise
            except (BadAnswer, FetchError) as error:
                # Every API has its own way to say that a token has expired, 500 among them.
                log.warning("The saved page cannot be read, so the slice starts again: %s", error)
                self._pager.restart()
        return (yield from self._page())

    def _page(self, *, perishable: bool = False) -> Generator[Chunk, None, Ending | None]:
        pager = self._pager
        request = listing_request(
            self._source,
            self._bounds,
            pager.page,
            first=not pager.position.pages,
            validators=self._validators,
        )
        with ask(self._source, self._client, request, streamed=self._api.format in STREAMED) as answer:
            response = answer.response
            if response.status == NOT_MODIFIED and self._validators:
                if answer.next_link() and not self._api.paginate.one_page:
                    self._validators = None  # The listing has outgrown its page, which only a body can tell.
                    return None
                return Ending("unchanged", "the file has not changed", self._validators)
            if absence := self._absence(answer):
                return absence
            last: list[Any] = []
            end: Ending | None
            total, records, left_out = None, 0, []
            if self._is_past_the_end(answer):
                end = pager.stop_early(str(answer.refusal("so paging stopped")))
            else:
                answer.check()
                if perishable and answer.is_empty:
                    raise answer.refusal("that may mean an expired token")
                with answer.blamed():
                    last, signs = yield from self._read(answer)
                    left_out = self._served.left_out(answer)
                if pager.has_served(signs.digest):
                    last = []
                if last and self._api.paginate.counter and not self._api.total:
                    self._ends[1:] = [last]
                is_first, total, records = not pager.position.pages, signs.total, signs.records
                end = self._capped(pager.turn(signs))
                if end and is_first and not (end.capped_at and self._api.cursor):
                    end = self._stopped_too_soon(request, answer, signs, end) or end
        if last or left_out or self._api.paginate.style or total is not None:
            yield self._chunk(last, answer, None if end else pager.saved(), total)._replace(left_out=left_out)
        if end is None:
            return None
        # An empty listing is no evidence of deletes, and a 304 would hide that it is still empty.
        trusted = self._conditional and end.state == "done" and answer.ok and records > 0 and not self._doubt
        return end._replace(validators=response.validators if trusted else None)

    def _absence(self, answer: Answer) -> Ending | None:
        """Where an error means that there is nothing to read, or not in this way."""
        api, status = self._api, answer.response.status
        says_expired = answer.rule.then == "resync" if answer.rule else status == EXPIRED
        if api.sync and self._bounds.given and says_expired:
            return Ending("expired", str(answer.refusal("so the sync token has expired")))
        if answer.rule or self._pager.position.pages:
            return None
        if api.cursor and api.cursor.names_files:
            # Many exports write not even a header on a day without records.
            has_no_bytes = status == OK and answer.response.headers.get("Content-Length") == "0"
            return Ending("done") if status in GONE or has_no_bytes else None
        is_gone = status in GONE and (api.parent or api.job)
        return Ending("gone", str(answer.refusal("so check `api.url`"))) if is_gone else None

    def _capped(self, end: Ending | None) -> Ending | None:
        """A cap may cut the `total` too, so a listing that only reaches it proves nothing."""
        at, cap = self._pager.position, self._api.cap
        if cap and max(self._pager.served, at.total or 0) >= cap:
            fix = "send ${since} and ${until}, so that its range can be split, or narrow it with `each`"
            return Ending("short", f"the listing reaches `cap` ({cap:,} records); {fix}", capped_at=cap)
        total, fits = at.total or 0, self._fits or 0
        if (
            end and end.state == "done"
        ):  # A total below what was served is capped itself, and confirms no end.
            is_longer = self._pager.served == fits and total < fits
        else:
            is_longer = total > fits
        if fits and is_longer:
            return Ending("short", "the listing is longer than the server's cap", capped_at=fits)
        return end

    def _is_past_the_end(self, answer: Answer) -> bool:
        counted = self._api.paginate.counter and self._pager.position.pages
        return bool(counted and answer.response.status in PAST_THE_END and not answer.rule)

    def _read(self, answer: Answer) -> Generator[Chunk, None, tuple[list[Any], Signs]]:
        """Yields all but the page's last chunk, whose position depends on what the page says."""
        if answer.is_empty:
            following = None
            with suppress(ValueError):
                following = self._following(answer) if answer.ok else None
            return [], Signs(0, following=following)
        paginate = self._api.paginate
        following = self._following(answer)
        self._note_sync_token(answer)
        is_past_total = paginate.counter and self._pager.has_served_total and self._api.format == "json"
        if is_past_total and answer.value(self._api.records or "@") is None:
            return [], Signs(0)  # Many serializers leave out an empty list.
        total = as_count(answer.value(self._api.total), "total")
        page_count = as_count(answer.value(paginate.pages), "paginate.pages")
        flag = answer.value(paginate.while_)
        more = answer.document.holds(paginate.while_) if paginate.while_ else None
        promised = flag in (True, "true") and bool(PLAIN_PATH.fullmatch(paginate.while_ or ""))
        count, digest, last = 0, None, []
        wanted = wanted_columns(self._source) if self._api.format in WITH_HEADERS else None
        for records, is_last in batches_of(self._source, answer, vouched=bool(following) or total == 0):
            if not count and paginate.style:
                digest = digest_of(records)
            if wanted and records:  # Each sheet has a header of its own.
                self._doubt = self._doubt or why_renamed(records[0], wanted)
            count += len(records)
            if is_last:
                last = records
            else:
                yield self._chunk(records, answer, self._pager.saved(), total)
        self._doubt = self._doubt or why_cut_within(self._api, answer)
        if not self._pager.position.pages and count:
            self._check_first_page(answer, goes_on=more is not False and bool(following))
        is_feed = self._api.sync and paginate.token == self._api.sync
        if is_feed and not count and following == self._pager.page:
            following = None  # A feed that pages by its sync token hands that back once it has caught up.
        signs = Signs(count, digest, following, more, promised, total, page_count)
        if paginate.counter and not count:
            onward = leads_on(self._api, answer, self._pager.position.pages + 1)
            signs = signs._replace(flag=flag_of_more(self._api, answer), leads_on=onward)
        is_by_last = self._api.format == "json" and LAST in (paginate.token or "") and not self._api.total
        if is_by_last and count:
            self._pager.token_flaw = self._pager.token_flaw or why_token_skips(self._api, answer)
        is_tallied = paginate.style and self._api.format != "html"
        if paginate.counter or total or is_tallied or self._api.cap:
            signs = self._served.counted(signs, answer)
        if paginate.style and not self._api.total:
            self._note_count(signs, answer)
        return last, signs

    def _note_sync_token(self, answer: Answer) -> None:
        """A validator dates its answer, so a later page's would pass over the edits to an earlier one."""
        is_validator = _VALIDATOR.fullmatch(self._api.sync or "")
        if self._sync_token is None or not is_validator:
            found = as_token(answer.value(self._api.sync), "sync")
            self._sync_token = self._sync_token if found is None else found
        if is_validator and isinstance(self._sync_token, str):
            self._pager.position.validator = self._sync_token

    def _note_count(self, signs: Signs, answer: Answer) -> None:
        pager, counted, limit = self._pager, total_in(self._api, answer), limit_in(self._api, answer)
        if not pager.unnamed_total:
            pager.unnamed_total, pager.stated_limit = counted, limit
        pager.tally = pager.tally.after(signs.records + signs.filtered, counted, limit)

    def _following(self, answer: Answer) -> Token | None:
        paginate = self._api.paginate
        if not paginate.next:
            return as_token(answer.value(paginate.token), "paginate.token")
        link = answer.next_link() if paginate.next == "link" else answer.value(paginate.next)
        link = as_token(link, "paginate.next")
        if isinstance(link, Structured):
            raise ValueError(f"`paginate.next` must find a text, the next page's URL, not {link.json[:100]}")
        if isinstance(link, int):
            raise ValueError("`paginate.next` finds a number, not a URL; use `paginate.token` and ${page}")
        return resolve(link, answer.response.url) if link and link.strip() else None

    def _check_first_page(self, answer: Answer, *, goes_on: bool) -> None:
        """A mistyped path must not quietly turn off the check that it was written for."""
        paginate = self._api.paginate
        if goes_on or paginate.counter:
            for key, path in (("total", self._api.total), ("paginate.pages", paginate.pages)):
                if path and answer.value(path) is None:
                    raise ValueError(f"`{key}: {path}` matches nothing")

    def _stopped_too_soon(self, request: Request, answer: Answer, signs: Signs, end: Ending) -> Ending | None:
        """A `paginate` that is missing or mistyped finds no next page, just as the last page does."""
        paginate = self._api.paginate
        if signs.more is False and (
            mistake := why_while_is_inverted(self._api, answer) or why_while_faces_away(self._api, answer)
        ):
            return Ending("short", f"only the first page was read: {mistake}")
        if paginate.one_page or not signs.records or signs.following or signs.more is False:
            return None
        counted = signs.total is not None or signs.page_count is not None
        if paginate.style and counted and end.state == "done":
            return None
        sign = unread_pages(self._api, request, answer, None if counted else signs.records)
        if sign is None:
            return None
        if paginate.style:
            return Ending(
                "short",
                f"only the first page was read: `paginate.{paginate.style}` finds nothing, but {sign}",
            )
        return Ending(
            "short",
            f"only the first page was read: {sign}, or `paginate: {{one_page: true}}` if one is meant",
        )

"""What a response means for a page: its outcome, its new state, and when it is due again. All pure."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from recrawl.fetch.errors import Disallowed, FetchError, OutOfScope, WouldSignOut
from recrawl.fetch.messages import Response
from recrawl.fetch.validators import http_time
from recrawl.sites import schedule
from recrawl.sites.packing import unpack_lines
from recrawl.sites.revisit import learn
from recrawl.sites.visit import echoes
from recrawl.sites.visit.audit import examine
from recrawl.sites.visit.body import GARBLED, ParsedBody
from recrawl.sites.visit.holdings import Terms, after_parsing, releasing
from recrawl.store.counts import Count
from recrawl.store.findings import Finding, FindingKind
from recrawl.store.runs import storable
from recrawl.store.sites.frontier import Due
from recrawl.store.sites.visits import ClaimedPage, PageState, Release, Visit
from recrawl.store.writing.fill import ENTRY, reads_entry

# How many runs ask a blank page again, with no validators: if it never held records, and if it did.
BLANK_RETRIES = (2, 20)
# As long as robots.txt is kept.
SKIP_FOR = timedelta(days=1)
_REFUSED = Finding(
    FindingKind.WARNING,
    "refused",
    "Linked pages that refuse requests are left out. For an alert, name them in `include` or `follow`.",
)
_SIGNS_OUT = Finding(
    FindingKind.DRIFT_FOUND,
    "signs out",
    "Listed pages give no row: they are named like a link that signs out, so a source with a form login does "
    "not request them. `exclude` them, and read any that you need with a source that has no login.",
)
_SWITCH = re.compile(r"(?i)[/?&_-](?:set|switch|change)?(?:currency|lang(?:uage)?|locale)[/=?]")
_SWITCHED = Finding(
    FindingKind.DRIFT_FOUND,
    "switch",
    "Links were followed that look like a switch of currency or language. The source keeps its cookies, so "
    "later pages may have shown other values. `exclude` those links, and run a backfill.",
)
_CACHE_STATUS = ("Cache-Status", "X-Cache", "X-Cache-Status", "X-Proxy-Cache")
_LONGEST_CACHED = schedule.RECHECKS[-1].total_seconds()


class Receipt(NamedTuple):
    """A response, and what the visitor has worked out from it."""

    response: Response
    read_at: datetime
    address: str | None  # where permanent redirects led, if anywhere
    body_hash: str
    landed: str | None = None  # where a temporary redirect led, if to another URL


def leads_elsewhere(page: ClaimedPage, receipt: Receipt) -> bool:
    """Whether redirects now end at another page, of which the validators and the hash say nothing."""
    last = page.last
    is_new_detour = bool(receipt.landed) and not last.detoured and last.state == "live" and last.holds > 0
    return receipt.address != last.address or is_new_detour or _lands_elsewhere(page, receipt)


def _lands_elsewhere(page: ClaimedPage, receipt: Receipt) -> bool:
    """The query does not count, as a signed or tracked URL has a new one each time."""
    before, now = ((landed or page.url).partition("?")[0] for landed in (page.last.landed, receipt.landed))
    return before != now


def needs_parsing(page: ClaimedPage, receipt: Receipt) -> bool:
    last = page.last
    is_same = (last.state, last.body_hash) == ("live", receipt.body_hash) and is_extracted(page)
    is_known = (is_same and not leads_elsewhere(page, receipt)) or _is_old_news(page, receipt)
    return receipt.response.status in (200, 203) and not is_known


def is_extracted(page: ClaimedPage) -> bool:
    """Whether the stored records stand for as long as the body does."""
    return bool(page.last.records_hash) and not page.last.reread and page.wanted not in ("backfill", "reread")


def _is_old_news(page: ClaimedPage, receipt: Receipt) -> bool:
    at = page.last.checked_at
    return receipt.response.from_cache and is_extracted(page) and at is not None and receipt.read_at <= at


def _is_a_switch(url: str, response: Response) -> bool:
    """It leads back to a page that has no such name."""
    is_sent_back = response.redirected and not (response.moved or _SWITCH.search(response.url))
    return bool(is_sent_back and _SWITCH.search(url))


def after_response(visit: Visit, receipt: Receipt, body: ParsedBody | None, terms: Terms) -> Visit:
    """`body` is given if it `needs_parsing`."""
    page, last, response, status = visit.page, visit.page.last, receipt.response, receipt.response.status
    visit = visit._replace(read_at=receipt.read_at)
    if terms.keeps_cookies and page.depth and _is_a_switch(page.url, response):
        visit = visit.counting({}, _SWITCHED)
    if status in (200, 203, 304):
        if body and body.is_login:
            return _met_login(visit._replace(body=None), body.landed, terms)
        if body and body.is_echo:
            return _met_echo(visit._replace(body=None), terms)
        if body and (why := _why_no_first_body(page, body, terms)):
            return _met_block_page(visit._replace(body=None), why, terms)
        visit = _minding_the_charset(_answered(visit, receipt, body, terms), body)
        if (
            last.state == "gone"
            and (last.changed_at or page.url in terms.scope.seeds)
            and page.wanted == "due"
        ):
            visit = visit.counting({Count.RETURNED: 1})
        return _scheduled(visit, _rechecks(visit, receipt, body), terms)
    # Behind a temporary redirect, a 404 alone speaks of the other page.
    if status in (404, 410) and (
        response.moved or page.unlisted_at or last.copy_of or not response.redirected
    ):
        return _gone(visit, status, terms)
    is_stray_link = page.depth > 0 and not last.changed_at and status in (400, 401, 403, 405)
    if is_stray_link and (last.strikes or last.state == "skipped") and not terms.scope.names(page.url):
        return skipped(visit, f"it keeps answering {status}", terms).counting({}, _REFUSED)
    detour = f" after a redirect to {response.url.partition('?')[0]}" if response.redirected else ""
    return failed(visit, f"HTTP {status}", f"it answered {status}{detour}", terms)


def _minding_the_charset(visit: Visit, body: ParsedBody | None) -> Visit:
    """Mending a header changes neither the bytes nor the validators, so none of them may spare the page."""
    if not (body and body.is_garbled):
        return visit
    state = visit.state._replace(etag=None, last_modified=None, body_hash=None)
    return visit._replace(state=state).counting({}, GARBLED)


def _why_no_first_body(page: ClaimedPage, body: ParsedBody, terms: Terms) -> str | None:
    """A page that should hold a record, and has no earlier body, is compared with the source's others."""
    is_expected = page.is_listed or page.unlisted_at or page.feed_entry or terms.site.include
    has_own_landmarks = page.last.landmarks and not page.last.address
    if has_own_landmarks or page.last.holds or terms.believes_all or terms.site.records or not is_expected:
        return None
    if body.batch is None or body.batch.blank:
        return None
    # Honest pages say noindex too, so that counts only once it is known which fields they have.
    if body.landmarks.says_missing:
        what, usual = "a soft 404: it is headed like an error page", terms.usual
    elif body.landmarks.noindex:
        what, usual = "a block page: it says noindex", terms.watched
    else:
        return None
    if ENTRY in body.batch.missing:
        usual = [name for name in usual if not reads_entry(body.batch.source, name)]
    lacking = [f"`{name}`" for name in sorted(usual) if body.batch.missing.get(name)]
    is_bare = lacking and 2 * len(lacking) >= len(usual)
    return f"it looks like {what} and lacks {', '.join(lacking)}" if is_bare else None


def _met_block_page(visit: Visit, why: str, terms: Terms) -> Visit:
    page = visit.page
    if page.unlisted_at or (page.last.changed_at and not page.is_listed):
        return skipped(visit, why, terms)  # It was removed, and nothing says that it is back.
    message = f"Pages give no row ({why}). If they are right, set `may_vanish`, or `exclude` them."
    visit = failed(visit, "what looks like a block page or a soft 404", why, terms)
    return visit.counting({}, Finding(FindingKind.DRIFT_FOUND, "block pages", message))


def _met_login(visit: Visit, login: str, terms: Terms) -> Visit:
    page, login = visit.page, login.partition("?")[0]
    why = f"it redirects to the login at {login}"
    is_asked_for = terms.scope.includes(page.url)
    if page.depth > 0 and not (page.last.changed_at or page.last.links or is_asked_for):
        return skipped(visit, why, terms)  # Most sites link to an account page.
    message = (
        f"Pages redirect to the login at {login}, so they cannot be read, and their rows are kept. "
        "Sign in with `http.auth`, renew the session's cookie, or `exclude` them."
    )
    visit = failed(visit, f"a redirect to the login at {login}", why, terms)
    if visit.state.outcome != Count.FAILED:
        return visit
    return visit.counting({}, Finding(FindingKind.DRIFT_FOUND, "login", message))


def _met_echo(visit: Visit, terms: Terms) -> Visit:
    message = (
        "The server answers missing addresses with one and the same page, whose relative links lead ever "
        "deeper. These give no row, but a page in a folder above them is missing too, and may have one. "
        "`exclude` that page and all below it, or let the server answer 404."
    )
    visit = failed(visit, "a page that is served at any address", echoes.NOTE, terms)
    return visit.counting({}, Finding(FindingKind.DRIFT_FOUND, "echoes", message))


def after_error(visit: Visit, error: FetchError, terms: Terms) -> Visit:
    if (
        isinstance(error, WouldSignOut)
        and visit.page.is_listed
        and terms.scope.yields_records(visit.page.url)
    ):
        return failed(visit, "a name like a sign-out", str(error), terms).counting({}, _SIGNS_OUT)
    leads_away = isinstance(error, OutOfScope)
    # A page with rows that leads away has met a login or a move: that must not pass in silence.
    if isinstance(error, Disallowed) or (leads_away and not visit.page.last.holds):
        return skipped(visit, str(error), terms)
    kind = "a redirect out of scope (see `site.hosts` and `exclude`)" if leads_away else "no usable answer"
    visit = visit.counting({Count.UNANSWERED: error.status is None and not leads_away})
    return failed(visit, f"HTTP {error.status}" if error.status else kind, str(error), terms)


def after_rereading(visit: Visit, body: ParsedBody, terms: Terms) -> Visit:
    """For a stored body, which says nothing of when the page is due."""
    visit = _minding_the_charset(after_parsing(visit, body, terms), body)
    state = visit.state
    outcome = Count.SAME_HASH if state.records_hash == visit.page.last.records_hash else Count.FETCHED
    # A body that was not believed was not stored, so the page itself may still be in doubt.
    is_in_doubt = "blank" in (state.state, None if state.body_hash else visit.page.last.state)
    state = _due(state, Due(terms.scheduled_at)) if is_in_doubt else state
    state = state._replace(note=state.note if state.state == "blank" else None)
    return visit._replace(state=state._replace(outcome=outcome))


def without_page(visit: Visit, body: ParsedBody, terms: Terms) -> Visit:
    """For a feed's entry that is all there is to read."""
    visit, at = after_rereading(visit, body, terms), visit.read_at
    changed_at = at if visit.state.outcome == Count.FETCHED else visit.state.changed_at
    state = visit.state._replace(checked_at=at, changed_at=changed_at, read_lastmod=visit.page.lastmod)
    return visit._replace(state=_due(state._replace(scheduled_at=terms.scheduled_at), Due(None)))


def _answered(visit: Visit, receipt: Receipt, body: ParsedBody | None, terms: Terms) -> Visit:
    page, last, response = visit.page, visit.page.last, receipt.response
    if body is None and terms.offers_all_links:
        # A link that the filter once passed over gets another chance.
        visit = visit._replace(links=unpack_lines(last.links))
    saved = {Count.BYTES_SAVED: last.body_size or 0}
    if _is_old_news(page, receipt):
        return visit._replace(state=visit.state._replace(outcome=Count.CACHE_HIT)).counting(saved)
    state = visit.state._replace(address=receipt.address)
    if body:
        visit = after_parsing(visit._replace(state=state), body, terms)
        kept = (receipt.body_hash, len(response.body)) if visit.body else (None, last.body_size)
        landed = receipt.landed if visit.body else last.landed
        state = visit.state._replace(body_hash=kept[0], body_size=kept[1], landed=landed)
    else:
        visit = visit.counting(saved if response.status == 304 else {Count.UNCHANGED: last.holds})
        if last.state == "blank":
            state = state._replace(note=last.note)
        else:
            state = state._replace(state="live", strikes=0, keyless=last.keyless and last.keyless + 1)
            visit = visit._replace(confirmed=True)
    changed = state.records_hash != last.records_hash
    unchanged = Count.NOT_MODIFIED if response.status == 304 else Count.SAME_HASH
    state = state._replace(
        outcome=Count.FETCHED if changed else Count.CACHE_HIT if response.from_cache else unchanged,
        etag=response.validators.etag,
        last_modified=response.validators.last_modified,
        checked_at=visit.read_at,
        read_lastmod=page.lastmod,
        changed_at=visit.read_at if changed and (state.holds or last.changed_at) else last.changed_at,
    )
    if state.state == "blank" and state.holds and not (visit.delivery and visit.delivery.rejected):
        finding = Finding(
            FindingKind.FAILED_PAGES, "no records", f"Pages that held records fail: {state.note}."
        )
        return visit._replace(state=state._replace(outcome=Count.FAILED)).counting({}, finding)
    if last.checked_at and last.state == state.state == "live" and not last.reread:
        history = learn(last.history, (visit.read_at - last.checked_at).total_seconds(), changed)
        batch = body and body.batch
        is_damaged = batch is not None and bool(batch.rejected or batch.missing.keys() & terms.watched)
        visit = visit._replace(state=state._replace(history=history))
        if changed and body and (body.has_other_details or _lands_elsewhere(page, receipt)):
            return visit
        return examine(visit, response, terms.distrusted, is_damaged=is_damaged or page.has_quarantined)
    return visit._replace(state=state)


def _rechecks(visit: Visit, receipt: Receipt, body: ParsedBody | None) -> int:
    """How many answers in a row may not be the page as it is now."""
    page, last, headers = visit.page, visit.page.last, receipt.response.headers
    if body and body.landmarks.noindex and not last.landmarks and 0 in body.landmarks.values.values():
        return 1  # It may be a block page, and there is nothing to compare it with.
    if page.lastmod is None:
        return 0
    is_news = page.lastmod != last.read_lastmod
    if not (is_news or last.rechecks):
        return 0
    edited = schedule.time_of_lastmod(page.lastmod)
    sent, age = http_time(headers.get("Date", "")), headers.get("Age", "")
    if age.isdecimal() and len(age) < 10:
        was_cached_before = sent and sent - int(age) < edited <= sent
    else:  # nginx tells no age.
        was_cached_before = is_news and any("HIT" in headers.get(name, "").upper() for name in _CACHE_STATUS)
        was_cached_before = was_cached_before and sent and sent - edited < _LONGEST_CACHED
    # After an edit of the file, an old copy may be in another language, and so have other bytes.
    is_as_before = receipt.response.status == 304 or receipt.body_hash == last.body_hash or last.reread
    is_dated_since = 0 < edited <= (http_time(headers.get("Last-Modified", "")) or 0)
    if is_dated_since or not (was_cached_before or is_as_before):
        return 0
    return 1 if is_news else (last.rechecks + 1) % (len(schedule.RECHECKS) + 1)


def _scheduled(visit: Visit, rechecks: int, terms: Terms) -> Visit:
    page, at = visit.page, terms.scheduled_at
    state = visit.state._replace(scheduled_at=at, rechecks=rechecks)
    assert state.checked_at
    is_blank = state.state == "blank"
    if is_blank and state.strikes <= BLANK_RETRIES[state.changed_at is not None]:
        return visit._replace(state=_due(state._replace(etag=None, last_modified=None), Due(at)))
    # A feed's date is mostly that of publication, and promises nothing about edits.
    lastmod = page.lastmod if page.is_listed and not (is_blank or state.detoured) else None
    due = schedule.after_reading(
        terms.site.revisit_for(page.url), lastmod, state.history, at, state.checked_at
    )
    return visit._replace(state=_due(state, schedule.with_recheck(due, rechecks, at)))


def _gone(visit: Visit, status: int, terms: Terms) -> Visit:
    page, last = visit.page, visit.page.last
    # A seed that is asked before its wait is over does not earn a longer one.
    is_early = page.url in terms.scope.seeds and (last.next_due or terms.scheduled_at) > terms.scheduled_at
    state = _unread(visit, f"it answered {status}")._replace(
        state="gone",
        outcome=Count.GONE,
        strikes=last.strikes + (not is_early) if last.state == "gone" else 1,
        changed_at=visit.read_at if last.holds else last.changed_at,
        records_hash=None,  # The body's hash stays: a page that returns may be a cache's old copy.
        links=None,
        reread=False,
    )
    due = schedule.after_gone(
        state.strikes,
        held_records=state.changed_at is not None,
        is_unlisted=page.unlisted_at is not None,
        rule=terms.site.revisit_for(page.url) if page.is_listed else None,
        scheduled_at=terms.scheduled_at,
    )
    # Sites drop a redirect after a while. The page that it led to keeps its row for as long as it answers.
    if last.address and last.holds and not (terms.flags_unlisted or terms.site.records or page.feed_entry):
        visit = visit._replace(links=[last.address])
    return releasing(visit._replace(state=_due(state, due)), Release("gone"))


def failed(visit: Visit, kind: str, why: str, terms: Terms) -> Visit:
    last = visit.page.last
    keeps_failing = last.state == "skipped" or (last.outcome == Count.FAILED and last.strikes >= 2)
    if keeps_failing and visit.page.unlisted_at and not terms.flags_unlisted:
        # Many sites remove a page by an error, a login or a redirect to another host, and never by a 404.
        return given_up(visit, f"{why}, and no sitemap or link names it any more", terms, is_certain=False)
    # A reset forgets the count, and not that the last visit went the same way.
    strikes = max(visit.state.strikes, last.outcome == Count.FAILED) + 1
    state = visit.state._replace(outcome=Count.FAILED, note=storable(why)[:500], strikes=strikes)
    finding = Finding(FindingKind.FAILED_PAGES, kind, f"Pages fail with {kind}, and stay due.")
    return visit._replace(state=_due(state, Due(terms.scheduled_at))).counting({}, finding)


def skipped(visit: Visit, why: str, terms: Terms) -> Visit:
    state = _unread(visit, why)._replace(state="skipped", outcome=Count.SKIPPED, strikes=0)
    return visit._replace(state=_due(state, Due(terms.scheduled_at + SKIP_FOR)))


def given_up(visit: Visit, why: str, terms: Terms, *, is_certain: bool) -> Visit:
    """For a page that is no longer part of the source. Its links, which nothing will renew, lead nowhere."""
    visit = visit._replace(state=visit.state._replace(records_hash=None, links=None))
    return releasing(skipped(visit, why, terms), Release("dropped", doubtful=not is_certain))


def _unread(visit: Visit, why: str) -> PageState:
    at, lastmod, note = visit.read_at, visit.page.lastmod, storable(why)[:500]
    return visit.state._replace(note=note, checked_at=at, read_lastmod=lastmod, etag=None, last_modified=None)


def _due(state: PageState, due: Due) -> PageState:
    return state._replace(next_due=due.next_due, vouched=due.vouched, learns=due.learns)

"""What a parsed body is evidence of: the records that its page holds, and its links. All pure."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from recrawl.records.batch import Batch
from recrawl.sites.packing import digest, pack_lines, unpack_lines
from recrawl.sites.scope import Scope
from recrawl.sites.visit.body import ParsedBody
from recrawl.sites.visit.copies import original_of
from recrawl.sites.visit.landmarks import (
    Landmarks,
    decode_landmarks,
    has_lost_values,
    why_another_page,
    why_other_columns,
)
from recrawl.sites.visit.logins import has_another_name
from recrawl.source.sections.site import Site
from recrawl.store.findings import Finding, FindingKind
from recrawl.store.sites.visits import ClaimedPage, Release, Visit
from recrawl.store.writing.staging import Delivery, Origin, deliver

DROPPED = Release("dropped")
MAYBE_DROPPED = Release("dropped", doubtful=True)
_MOVED_OUT = Finding(
    FindingKind.WARNING,
    "moved out",
    "Listed pages give no row, as they have moved to URLs that `site.include` does not match.",
)


class Terms(NamedTuple):
    """What holds for all the visits of a run."""

    site: Site
    scope: Scope
    scheduled_at: datetime
    key: Collection[str]  # empty where the URL is the key
    offers_all_links: bool = False
    watched: Collection[str] = ()
    distrusted: Collection[str] = ()
    usual: Collection[str] = ()  # the fields whose loss casts doubt on a page
    believes_all: bool = False
    flags_unlisted: bool = False
    keeps_cookies: bool = False


def after_parsing(visit: Visit, body: ParsedBody, terms: Terms) -> Visit:
    page, last = visit.page, visit.page.last
    address = visit.state.address or page.url
    named = original_of(address, _canonical_of(page, body, terms), terms.scope)
    is_ignored = last.copy_of == "" or named == last.ignored_canonical
    original, ignored = (None, named) if is_ignored else (named, None)
    state = visit.state._replace(
        state="live", strikes=0, reread=False, copy_of=original, ignored_canonical=ignored, keyless=0
    )
    visit = _linking(visit._replace(state=state), [*body.links, original] if original else body.links, terms)
    visit = _withholding(visit, body, terms)
    if not original and (doubted := _doubted(visit, body, terms)):
        return doubted
    if body.batch is None or not body.batch.blank or original:
        visit = visit._replace(state=visit.state._replace(landmarks=body.landmarks.encoded()))
    if original:
        return _without_records(visit, DROPPED)
    if body.batch is None:
        # It leads to a hub now, or `include` has changed. Neither says that its record is gone.
        state = visit.state._replace(next_page=body.next_page)
        if page.is_listed and terms.scope.includes(page.url):
            visit = visit.counting({}, _MOVED_OUT)
        return _without_records(visit._replace(state=state), MAYBE_DROPPED)
    state = visit.state._replace(detoured=last.detoured if page.stored else body.landed != address)
    delivery = deliver(body.batch, Origin(address, visit.read_at, page_id=page.id), terms.watched)
    if not body.batch.blank:
        state = state._replace(title=body.title, frame=body.frame, next_page=body.next_page)
        return _holding(visit._replace(state=state, delivery=delivery), address, body.batch)
    if page.unlisted_at:
        delivery = Delivery(delivery.origin)  # Nothing says any more that it should hold a record.
    elif not last.holds:
        delivery.counts.clear()
    return _after_blank(visit._replace(state=state, delivery=delivery), body, terms)


def _canonical_of(page: ClaimedPage, body: ParsedBody, terms: Terms) -> str | None:
    # Where fields are the key, copies meet in one row anyway. A link to a URL that leads here says nothing.
    named = None if terms.key or body.canonical == page.url else body.canonical
    has_moved_on = page.last.copy_of and page.last.detoured and not page.is_listed  # see `detours`
    landed = page.last.landed if page.stored else body.landed
    return named or (landed if has_moved_on else None)


def releasing(visit: Visit, release: Release) -> Visit:
    return visit._replace(release=release, state=visit.state._replace(holds=0))


def _doubted(visit: Visit, body: ParsedBody, terms: Terms) -> Visit | None:
    """The visit, if its body may have records and yet must not be taken for the page's own."""
    page, last, address = visit.page, visit.page.last, visit.state.address or visit.page.url
    if body.batch is not None and _was_led_astray(visit, address, body.landed, terms):
        return _as_blank(visit._replace(body=None), f"it redirects, for now, to {body.landed}")
    if body.misread and has_another_name(page.url, address):
        return _as_replaced(visit, address)
    if body.misread:
        message = (
            f"Rows keep their values on pages where {body.misread}. Narrow the selector to the element that "
            "you mean. New pages have nothing to be compared with, and may be misread until then."
        )
        finding = Finding(FindingKind.DRIFT_FOUND, "selectors", message)
        return _disbelieved(visit, body.misread).counting({}, finding)
    # An approval must not bring back the row that an earlier one has flagged.
    is_approved = terms.believes_all and (last.holds or not page.unlisted_at)
    if not last.landmarks or page.stored or is_approved:
        return None
    before, has_moved = decode_landmarks(last.landmarks), visit.state.address != last.address
    if not has_moved and _breaks_off(before, body, last.holds, terms):
        return _as_broken_off(visit)
    if body.batch is not None and body.batch.blank:
        return None
    if why := why_other_columns(before, body.landmarks):
        message = f"Rows keep their values on pages where {why}. Fix the selector, or use `column`."
        # Its new links wait too: the list's next page has the same table, and nothing to be compared with.
        return _disbelieved(visit, why).counting({}, Finding(FindingKind.DRIFT_FOUND, "header", message))
    # A page that outlives its listing may go on changing. One that was removed changes as it leaves.
    is_news = page.unlisted_at and (
        last.state == "blank" or page.unlisted_at > (last.checked_at or page.unlisted_at)
    )
    has_left = bool(is_news) and not has_moved
    # Its entry would lend that page a title and a date.
    may_mix = body.borrows_entry and (has_moved or (last.state == "blank" and not last.holds))
    why = why_another_page(
        before,
        body.landmarks,
        key=terms.key,
        usual=terms.usual,
        has_left=has_left,
        outlives_listing=terms.flags_unlisted,
        estranged="has moved" if may_mix else None,
    )
    if why is None or (body.batch is None and last.holds):
        return None
    if may_mix:
        return _as_replaced(visit, address)
    # A page that never held a record has only its links to give.
    return _disbelieved(visit, why) if last.changed_at else _as_blank(visit._replace(body=None), why)


def _breaks_off(before: Landmarks, body: ParsedBody, held: int, terms: Terms) -> bool:
    """A script that dies in mid-page has sent its 200 already. A minifier drops only optional end tags."""
    if before.ending != "closed" or body.landmarks.ending not in ("bare", "open"):
        return False
    if body.batch is None:
        return body.landmarks.ending == "open" and not held
    if terms.site.records:
        return body.landmarks.ending == "open" or len(body.batch) + len(body.batch.rejected) < held
    return body.landmarks.ending == "open" and has_lost_values(before, body.landmarks)


def _as_broken_off(visit: Visit) -> Visit:
    last, why = visit.page.last, "its HTML breaks off before the </html> that it used to have"
    if not last.changed_at:
        return _as_blank(visit._replace(body=None), why)
    if last.holds or last.note != why:
        return _disbelieved(visit, why)
    message = f"Pages that once had rows may have new ones that are not seen ({why})."
    return _disbelieved(visit, why).counting({}, Finding(FindingKind.DRIFT_FOUND, "broken off", message))


def _as_replaced(visit: Visit, address: str) -> Visit:
    why = f"it has moved for good to {address}, which does not look like it"
    return releasing(_disbelieved(visit, why), MAYBE_DROPPED)


def _disbelieved(visit: Visit, why: str) -> Visit:
    """Nor are its links the page's own: those of a home page, served in its place, may lead anywhere."""
    state = visit.state._replace(links=visit.page.last.links)
    return _as_blank(visit._replace(body=None, state=state, links=(), added_links=()), why)


def _was_led_astray(visit: Visit, address: str, landed: str, terms: Terms) -> bool:
    """Another page must not overwrite the row of one that used to answer by itself."""
    is_known = not terms.key and visit.page.last.changed_at is not None and not visit.page.last.detoured
    is_foreign = not terms.scope.yields_records(landed)
    # Many sites send a removed page there, so it is no first body either.
    is_home = landed.count("/") == 3 and landed.endswith("/") and not terms.key
    is_sent_home = is_home and not visit.page.last.changed_at and visit.page.url not in terms.scope.seeds
    return landed != address and (
        is_foreign or ((is_known or is_sent_home) and has_another_name(address, landed))
    )


def _linking(visit: Visit, urls: list[str], terms: Terms) -> Visit:
    page, before, links = visit.page, visit.page.last.links, pack_lines(urls) if urls else None
    offers = links != before or terms.offers_all_links or page.last.reread or page.wanted == "reread"
    added = list(set(urls).difference(unpack_lines(before))) if before and links != before else ()
    state = visit.state._replace(links=links)
    return visit._replace(state=state, links=urls if offers else (), added_links=added)


def _withholding(visit: Visit, body: ParsedBody, terms: Terms) -> Visit:
    """Any site has pages that always say nofollow, as a wiki's histories do. Theirs are not kept."""
    last, withheld = visit.page.last, None
    if body.withheld is not None:
        never_withheld = {body.canonical, last.copy_of, last.next_page, *body.links}
        was_followed = last.withheld or not never_withheld.issuperset(unpack_lines(last.links))
        if was_followed or visit.page.url in terms.scope.seeds:
            withheld = pack_lines(body.withheld)
    elif last.withheld is None:
        return visit
    has_news = bool(withheld and body.withheld)
    return visit._replace(state=visit.state._replace(withheld=withheld, withholds_news=has_news))


def _without_records(visit: Visit, release: Release) -> Visit:
    state = visit.state._replace(records_hash=digest(visit.state.links or b""))
    return releasing(visit._replace(state=state), release)


def _holding(visit: Visit, address: str, batch: Batch) -> Visit:
    keys = [*batch.keys(), *(record.key for record in batch.rejected if record.key)]
    contents = sorted([*batch.hashes, *(record.record for record in batch.rejected)])
    # A record whose key is unreadable may be any of those that the page held.
    is_whole = all(record.key for record in batch.rejected)
    state = visit.state._replace(
        records_hash=digest("\n".join([address, *contents]).encode()),
        holds=len(keys) if is_whole else max(visit.page.last.holds, len(keys)),
        keyless=0 if is_whole else visit.page.last.keyless + 1,
    )
    release = DROPPED if is_whole else None
    return visit._replace(state=state, keys=keys, record_hashes=batch.hashes, release=release)


def _after_blank(visit: Visit, body: ParsedBody, terms: Terms) -> Visit:
    """A page with nothing on it may be a block page, so alone it is no evidence."""
    page, last = visit.page, visit.page.last
    if not terms.site.records:
        visit = _as_blank(visit, "no field matched anything")
        return visit if visit.state.address in (None, last.address) else releasing(visit, MAYBE_DROPPED)
    framed = visit._replace(state=visit.state._replace(frame=body.frame))
    visit = visit if last.holds else framed
    titled = f"; its title is {body.title!r}" if body.title else ""
    if last.holds and last.state == "blank" and page.wanted != "reread":
        if body.has_run_empty:
            return _without_records(framed, DROPPED)
        why = f"it has no records, and does not look as it did{titled}"
        return releasing(_as_blank(visit, why), MAYBE_DROPPED)
    if last.holds or last.state == "blank" or (page.is_listed and last.checked_at is None):
        return _as_blank(visit, f"`records` matches nothing{titled}")
    return _without_records(visit, DROPPED)


def _as_blank(visit: Visit, why: str) -> Visit:
    last = visit.page.last
    # A reset forgets the count, and not that the last visit went the same way.
    strikes = max(last.strikes, 1) + 1 if last.state == "blank" else 1
    state = visit.state._replace(state="blank", note=why, records_hash=digest(b"blank"), strikes=strikes)
    # Nor is it evidence against the pages that it has led to.
    visit = visit._replace(state=state._replace(links=last.links) if last.landmarks and last.links else state)
    # Many shops remove a product by a 200 or a redirect.
    return releasing(visit, MAYBE_DROPPED) if visit.page.unlisted_at and strikes > 1 else visit

"""Where a listing goes after each page, and whether it has been read to its end."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, NamedTuple

from recrawl.apis.read.coverage import Coverage, Landmarks, Tally, Versions
from recrawl.apis.read.reader import Ending, Saved
from recrawl.apis.read.tokens import Token, restored
from recrawl.source.sections.api import Paginate

SAMPLED_RECORDS = 8
# A next page that is named by its place, and not by its first record.
BY_PLACE = re.compile(r"[?&][^=&]*(?:offset|page|skip)[^=&]*=\d+(?:&|$)", re.IGNORECASE)
PAGE_NUMBER = re.compile(r"_?(?:current_?)?page(?:d|[\W_]?(?:n[or]|num(?:ber)?|index)]?)?", re.IGNORECASE)
OF_ONE_PAGE = re.compile(rf"{PAGE_NUMBER.pattern}|number|limit|per_?page|(?:page_?)?size", re.IGNORECASE)
CONTENT_RANGE = re.compile(r"[\w =]*(?:\d+-\d+|\*)\s*/\s*(\d+|\*)\s*")
# Its multiples are spread evenly between 0 and 1, however many are taken.
GOLDEN = 0.6180339887
# An empty list may have headers and a note, but not so many.
LEAST_FULL_PAGE = 5
# A server that filters after paging sends empty pages. Past so many in a row, its flag is stuck.
MOST_EMPTY_PAGES = 100
# Some servers link onward for ever, so a link or a count of pages carries a counter over only a few.
FEW_EMPTY_PAGES = 3


class Signs(NamedTuple):
    """What one page says about the listing."""

    records: int
    digest: str | None = None  # the same for a page that is served again
    following: Token | None = None  # the next page's URL or token
    more: bool | None = None  # `paginate.while`
    promised: bool = False  # `paginate.while` is the server's own flag, and it is set
    total: int | None = None
    page_count: int | None = None
    filtered: int = 0  # further records, which a condition in `records` has left out
    elements: int = 0  # of a web page, like its records; a header or a note may be among them
    holders: int = 0  # what the server counts off, where the records lie within those
    flag: str | None = None  # of an empty page: the key that says that there is more
    leads_on: bool = False  # an empty page names a next one, or counts more pages than were read


@dataclass
class Position:
    """All that a later run needs to go on. `page` is None before the first page."""

    style: str
    page: Token | None = None
    pages: int = 0
    records: int = 0
    filtered: int = 0  # as in `Signs`
    total: int | None = None  # the smallest seen
    last_total: int | None = None
    page_count: int | None = None
    last_mark: str | None = None
    reread: bool = False
    repeats: int = 0  # among `records`, as far as earlier runs read
    landmarks: str = ""
    validator: str | None = None  # the first page's, where that is the sync token
    # Earlier values of `page`, `pages` and `records`, ever sparser towards the start.
    trail: list[list[Any]] = field(default_factory=list)


@dataclass
class Pager:
    paginate: Paginate
    position: Position
    coverage: Coverage = field(default_factory=Coverage)
    versions: Versions = field(default_factory=Versions)
    landmarks: Landmarks = field(default_factory=Landmarks)
    tally: Tally = field(default_factory=Tally)
    unnamed_total: int = 0  # what looks like one, where the file names none
    stated_limit: int = 0  # of a page's length, by the same answer
    token_flaw: str = ""  # why the next page may not start where one ended
    _superseded: set[tuple[int, int]] = field(default_factory=set)  # in the reading before this one
    _fewest_served: int | None = None
    _most_elements: int = 0  # on a page that had records
    _lengths: list[int] = field(default_factory=list)  # of counted pages
    _end_before_gap: Ending | None = None  # it stands unless records follow the empty pages
    _digests: set[str | None] = field(default_factory=set)
    _visited: set[Token | None] = field(default_factory=set)

    @classmethod
    def resume(cls, paginate: Paginate, saved: Saved | None) -> "Pager":
        style = style_of(paginate)
        if not saved or saved.get("style") != style:
            return cls(paginate, Position(style))
        known = {each.name for each in fields(Position)}
        position = Position(**{name: saved[name] for name in known.intersection(saved)})
        position.page = restored(position.page)
        return cls(paginate, position, landmarks=Landmarks(position.landmarks))

    def stepped_back(self) -> "Pager":
        """At an earlier page, with nothing of what this run has read."""
        *trail, (page, pages, records) = self.position.trail or [[None, 0, 0]]
        position = replace(
            self.position, page=page, pages=pages, records=records, last_mark=None, trail=trail
        )
        return Pager(self.paginate, position, landmarks=Landmarks(position.landmarks, is_lost=pages > 0))

    def saved(self) -> Saved | None:
        self.position.landmarks = self.landmarks.saved()
        return asdict(self.position) if self.position.pages or self.position.reread else None

    def restart(self, *, reread: bool = False) -> None:
        self.position = Position(self.position.style, reread=reread)
        self.coverage.start_over()
        self._superseded, self.versions = self.versions.superseded(), Versions()
        self.tally, self.landmarks = Tally(), Landmarks()
        self._end_before_gap = None
        self._lengths.clear()
        self._digests.clear()
        self._visited.clear()

    @property
    def page(self) -> Token | None:
        if self.position.page is None and self.paginate.counter:
            return self.paginate.counter.start
        return self.position.page

    @property
    def is_by_place(self) -> bool:
        return bool(self.paginate.counter or BY_PLACE.search(str(self.position.page)))

    @property
    def may_shift(self) -> bool:
        """A token may be an offset or a page's number too."""
        at = self.position
        return self.is_by_place or str(at.page) in map(str, (at.records, at.pages, at.pages + 1))

    @property
    def wants_landmarks(self) -> bool:
        """A page that has made the listing start again is not among those that were read."""
        return self.landmarks.is_lost or (self.position.pages > 0 and self.may_shift)

    @property
    def served(self) -> int:
        return self.position.records + self.position.filtered

    @property
    def has_served_total(self) -> bool:
        return self.position.total is not None and self.served >= self.position.total

    @property
    def first_length(self) -> int:
        return self._lengths[0] if self._lengths else 0

    @property
    def falls_short(self) -> bool:
        """Only a sign: that number may count more than this listing."""
        return self.unnamed_total > self.served

    def has_served(self, digest: str | None) -> bool:
        return digest is not None and (digest in self._digests or digest == self.position.last_mark)

    def turn(self, signs: Signs) -> Ending | None:
        """Move past a page. None means that there is another to request."""
        at = self.position
        if self._note_total(signs) and not at.reread:
            # A delete moves later records towards pages that were already read.
            self.restart(reread=True)
            return None
        if signs.page_count is not None and (signs.records or signs.page_count or not at.pages):
            at.page_count = signs.page_count
        if self.has_served(signs.digest):
            return self.stop_early(f"page {at.pages + 1} repeats an earlier page")
        self._digests.add(signs.digest)
        self._visited.add(self.page)
        if at.pages and self.may_shift:
            at.trail = [each for each in at.trail if _is_on_trail(each[1], at.pages)]
            at.trail.append([at.page, at.pages, at.records])
        at.pages += 1
        at.records += signs.records
        at.filtered += signs.filtered
        at.last_mark = signs.digest
        if signs.records or signs.filtered or signs.holders:
            self._end_before_gap = None
        if signs.more is False or self._is_last_by_count(signs):
            return self._end_before_gap or self._finish()
        if counter := self.paginate.counter:
            if not (length := self._length(signs)) and (end := self._end_at_empty_page(signs)):
                return end
            self._lengths.append(length)
            at.page = int(str(self.page or 0)) + (
                self._stride(length) if counter.step == "records" else counter.step
            )
        elif signs.following is None:
            if signs.promised:
                return self.stop_early("`paginate.while` says that there is more, but no next page is named")
            return self._finish()
        elif signs.following in self._visited:
            return self.stop_early(f"page {at.pages} leads back to a page that was already read")
        else:
            at.page = signs.following
        return None

    def _end_at_empty_page(self, signs: Signs) -> Ending | None:
        at, counter, flag = self.position, self.paginate.counter, signs.flag
        if not counter or self.has_served_total:
            return self._finish()
        if not flag:
            leads_on = signs.leads_on or at.pages < (at.page_count or 0)
            may_go_on = leads_on and counter.step != "records" and not self._has_been_empty(FEW_EMPTY_PAGES)
            self._end_before_gap = self._end_before_gap or self._finish()
            return None if may_go_on else self._end_before_gap
        said = f"page {at.pages} is empty, but `{flag}` says that there is more"
        if counter.step == "records":
            return Ending("short", f"{said}; set `paginate.counter.step` to the size of a full page")
        if self._has_been_empty(MOST_EMPTY_PAGES):
            cure = "if an empty page is the end, set `paginate.while` to the path in `records`"
            return Ending("short", f"{said}, as on the {MOST_EMPTY_PAGES} before it; {cure}")
        return None

    def _has_been_empty(self, pages: int) -> bool:
        return len(self._lengths) >= pages and not any(self._lengths[-pages:])

    def _is_last_by_count(self, signs: Signs) -> bool:
        """`pages` may name the page's own number or size. Then the total cannot fit in so many."""
        at = self.position
        if at.page_count is None or at.pages < at.page_count:
            return False
        longest = max(signs.records + signs.filtered, self.stated_limit, *self._lengths)
        is_too_few = self.unnamed_total > at.pages * longest
        is_misnamed = OF_ONE_PAGE.fullmatch((self.paginate.pages or "").rpartition(".")[2])
        return not (self.paginate.counter and is_misnamed and is_too_few)

    def _length(self, signs: Signs) -> int:
        """A web page on which `records` picks nothing is not the end if it is as full as any before it."""
        if signs.holders:
            return signs.holders
        if signs.records:
            self._most_elements = max(self._most_elements, signs.elements)
        elif self._lengths and signs.elements >= self._most_elements >= LEAST_FULL_PAGE:
            return self._lengths[-1]
        return signs.records + signs.filtered

    def _stride(self, length: int) -> int:
        """A further attempt puts the pages' edges elsewhere, as that is where records get lost."""
        overlap = int(length * (self.coverage.attempts * GOLDEN % 1)) if self.position.pages == 1 else 0
        return length - overlap

    def check_coverage(self, done: Ending, *, may_reread: bool, is_log: bool) -> Ending | None:
        """Only distinct records count. None means that the listing is read again, for those it skipped."""
        at, counter = self.position, self.paginate.counter
        overlaps = (
            counter and counter.step not in (1, "records") and at.records > at.pages * int(counter.step)
        )
        if at.pages <= 1 or (at.total is None and (overlaps or (is_log and not self.is_by_place))):
            return done
        served = at.records - self._harmless_repeats()
        self._fewest_served = min(served, self._fewest_served or served)
        # A steady total that is less than what came is capped, or an estimate.
        surplus = served - at.total if at.total and at.total == at.last_total else 0
        is_too_low = surplus > 0 and surplus > self.coverage.repeats()
        needed = self._fewest_served if at.total is None or is_too_low else at.total
        verdict = self.coverage.judge(at.records - at.repeats, needed)
        if verdict == "whole":
            return done
        if verdict == "again" and may_reread:
            self.restart(reread=True)
            return None
        said = f"the pages repeat records: only {self.coverage.found:,} of {needed:,} are distinct"
        cure = "have the API sort by something unique, such as the id, or ask for larger pages"
        advice = f"Set `total`, or {cure}"
        if counter and counter.step == 1 and self.coverage.found < at.pages + max(self._lengths, default=0):
            cure = "if ${page} is an offset, write `paginate: {counter: {step: records}}`"
            advice = f"Each page moves on by one record, as `paginate.counter.step` is 1; {cure}"
        if at.total is None and not self.coverage.has_gained():
            return done._replace(doubt=f"{said}, so they may skip others. {advice}")
        return Ending("short", f"{said}, even after reading again; {cure}")

    def _harmless_repeats(self) -> int:
        """A page that is named by a record may repeat the last one's end, or begin as all the others do.

        Other repeats show an offset.
        """
        return 0 if self.is_by_place or self.position.total is not None else self.coverage.harmless_repeats

    def check_moves(self, done: Ending, *, may_reread: bool) -> Ending | None:
        """A record that came in two versions has moved, and others with it. None means: read again, once."""
        if self.position.pages <= 1 or not (superseded := self.versions.superseded()):
            return done
        if may_reread and not self.position.reread:
            self.restart(reread=True)
            return None
        return done._replace(shares_keys=superseded == self._superseded)

    def saved_with_repeats(self) -> Saved | None:
        """For the end of a run: the next cannot know which records this one has read."""
        self.position.repeats += self.coverage.repeats() - self._harmless_repeats()
        return self.saved()

    def stop_early(self, cause: str) -> Ending:
        """Paging cannot go on: that is the end only if the server's own count says so."""
        if self._end_before_gap:
            return self._end_before_gap
        if self.position.total is None and self.position.page_count is None:
            advice = "if that is how this API ends, set `total`, `paginate.pages` or `paginate.while`"
            return Ending("short", f"{cause}; {advice}")
        end = self._finish()
        return end._replace(reason=f"{cause}; {end.reason}") if end.state == "short" else end

    def _finish(self) -> Ending:
        at = self.position
        if at.total is not None and at.records < at.total <= self.served:
            return Ending(
                "short",
                "`total` also counts the records that the filter in `records` leaves out; "
                "name those in `deleted_if` instead, or remove `total`",
            )
        if at.total is not None and at.records < at.total:
            read = f"{at.records:,} of the {at.total:,} records"
        elif at.page_count is not None and at.pages < at.page_count:
            read = f"{at.pages:,} of the {at.page_count:,} pages"
        else:
            return Ending("done", doubt=self._why_steps_skip())
        pages = "check `paginate` and its parameters" if self.paginate.style else "set `paginate`"
        return Ending(
            "short",
            f"the listing ended after {read} that the server reports; "
            f"if it has further pages, {pages}, and if it caps its results, set a shorter `cursor.window`",
            capped_at=at.records if at.total else 0,
        )

    def _why_steps_skip(self) -> str:
        """Pages that a server thins out differ in length. Those that it caps do not."""
        counter, (*inner, last) = self.paginate.counter, self._lengths or [0]
        if not counter or counter.step == "records" or self.position.total is not None:
            return ""
        if self.falls_short and last == self.stated_limit > 0:
            inner.append(last)  # It is full, so it was no last page.
        if len(inner) < (1 if self.falls_short else 2) or len(set(inner)) > 1 or inner[0] >= counter.step:
            return ""
        return (
            f"each page holds {inner[0]:,} records but `paginate.counter.step` is {counter.step:,}, so those "
            "between may be skipped. If ${page} is an offset, set `step: records`"
        )

    def why_pages_are_skipped(self, params: Mapping[str, Any]) -> str:
        """A page's number that is counted like an offset soon runs past the end, which looks like any end.

        So does a token that skips. The answer's count may be an estimate, so it needs such a second sign.
        """
        if self.token_flaw and self.falls_short:
            return (
                f"{self.served:,} records came where the answer counts {self.unnamed_total:,}, and "
                f"{self.token_flaw}. Have the API sort by something unique, such as the id, and page by that"
            )
        counter = self.paginate.counter
        names = [name for name, value in params.items() if value == "${page}" and PAGE_NUMBER.fullmatch(name)]
        if not (counter and counter.step != 1 and names and self.falls_short):
            return ""
        return (
            f"{self.served:,} records came where the answer counts {self.unnamed_total:,}. If `{names[0]}` "
            f"is a page's number, remove `step: {counter.step}` from `paginate.counter`, as it skips pages"
        )

    def _note_total(self, signs: Signs) -> bool:
        """Whether the total has shrunk."""
        at = self.position
        # Past the last page, or on all but the first, some servers count 0.
        if signs.total is None or (signs.total == 0 and at.records):
            return False
        shrunk = at.last_total is not None and signs.total < at.last_total
        at.last_total = signs.total
        at.total = signs.total if at.total is None else min(at.total, signs.total)
        return shrunk


def _is_on_trail(page: int, now: int) -> bool:
    """Each step back is about twice as long as the one before."""
    return now - page <= 2 * (page & -page)


def style_of(paginate: Paginate) -> str:
    if paginate.counter:
        return f"counter {paginate.counter.start} {paginate.counter.step}"
    return paginate.style or "single"


def position_after(paginate: Paginate, records: int, page_size: int) -> Saved | None:
    """The position of the page that holds the record after so many, where pages can be counted off."""
    counter, pages = paginate.counter, records // page_size
    if counter is None or not pages:
        return None
    page = counter.start + pages * (page_size if counter.step == "records" else counter.step)
    return asdict(Position(style_of(paginate), page, pages, pages * page_size))


def digest_of(records: list[Any]) -> str | None:
    """A digest of a few records: the body around them may differ, and hashing them all is slow."""
    if not records:
        return None
    sample = [*records[:: max(1, len(records) // SAMPLED_RECORDS)], records[-1]]
    if hasattr(sample[0], "itertext"):
        sample = [[(part.tag, part.text, part.items()) for part in record.iter()] for record in sample]
    text = ascii((len(records), sample))
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def as_count(found: Any, key: str) -> int | None:
    if isinstance(found, str) and (counted := CONTENT_RANGE.fullmatch(found)):
        found = counted[1].strip("*")
    if found is None or found == "":
        return None
    try:
        count = int(found)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"`{key}` must find a whole number, not {str(found)[:100]}") from None
    return count if count >= 0 else None  # -1 is a common "unknown"

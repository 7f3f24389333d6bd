"""Why `site.records` matches nothing on a page that has no rows to be unconfirmed."""

import re
from collections.abc import Callable

from recrawl.records.extract.page import Page, href_of
from recrawl.records.extract.page_records import Sheet
from recrawl.records.extract.paths import JsonPath
from recrawl.sites.scope import Scope
from recrawl.sites.visit.landmarks import Ending, Landmarks, decode_landmarks
from recrawl.source import Source
from recrawl.source.sections.records import DataRecords
from recrawl.store.sites.lists import Lack, Step

CAUSES = {
    Lack.UNPARSED: "the JSON-LD that holds its records cannot be parsed",
    Lack.RENAMED: "its list has items with the fields, which `site.records` does not match",
    Lack.BLOCKED: "it looks like a block page: it says noindex, and has no link",
    Lack.JSON: "its items come as JSON, in which CSS selectors find nothing",
    Lack.FRAGMENT: "its items come without their table or container; select them alone, or use `site.more`",
}
_WHOLE_PAGE = re.compile(rb"(?i)<(?:html|head|body|title)\b")
# A parser drops cells that are in no table, and keeps what a template holds out of the tree.
_UNPARSED_ITEMS = re.compile(rb"(?i)</td>\s*<td|<turbo-stream[^>]{0,200}(?:append|prepend)")
_ITEMS_IN_JSON = re.compile(rb"\[\s*\{|(?:<|\\u003[cC])\w")
_EMPTY_LIST = re.compile(r"(?:\A|=)\s*\[\s*\][\s;]*\Z")
_NAMES_AN_ELEMENT = re.compile(r"[.#\[]")


class Unmatched:
    """Safe to share between threads. `frames` gives those in which the source's pages have had records."""

    def __init__(self, source: Source, frames: Callable[[], list[str]]) -> None:
        assert source.site
        self._records, self._read_frames = source.site.records, frames
        self._selectors = {
            field.css for field in source.fields.values() if field.css and field.from_ == "page"
        }
        self._frames: list[str] = []
        self._asked = 0

    def lack(self, page: Page, own: str | None = None, *, noindex: bool, is_asked_again: bool) -> Lack | None:
        """None for a list that is there and empty, or that is better judged at its next visit."""
        if not page.is_html:
            if page.json() is None:
                return Lack.UNKNOWN
            wants_markup = self._selectors and isinstance(self._records, str)
            return Lack.JSON if wants_markup and _ITEMS_IN_JSON.search(page.body) else None
        if isinstance(self._records, DataRecords):
            lack = _in_data(page, self._records)
        else:
            frames = self._known_frames() + ([own] if own else [])
            lack = self._in_frames(page, frames) if frames or not is_asked_again else None
            if lack != Lack.RENAMED and self._has_loose_items(page):
                lack = Lack.FRAGMENT
        is_blocked = lack == Lack.UNKNOWN and noindex and not page.tree.css_first("a[href]")
        return Lack.BLOCKED if is_blocked else lack

    def _has_loose_items(self, page: Page) -> bool:
        """As "Load more" gets them."""
        if _WHOLE_PAGE.search(page.body):
            return False
        found = [css for css in self._selectors if page.tree.css_first(css)]
        return bool(
            len(found) > 1 or any(map(_NAMES_AN_ELEMENT.search, found)) or _UNPARSED_ITEMS.search(page.body)
        )

    def _known_frames(self) -> list[str]:
        self._asked += 1
        # Finding none takes a scan of the frontier, so it is tried ever more rarely.
        if not self._frames and self._asked.bit_count() == 1:
            self._frames = self._read_frames()
        return self._frames

    def _in_frames(self, page: Page, frames: list[str]) -> Lack | None:
        lack: Lack | None = Lack.UNKNOWN
        for selector, most in map(str.split, frames):
            holders = [list(holder.iter()) for holder in page.tree.css(selector)]
            for items in holders:
                found = (
                    [css for css in self._selectors if item.css_first(css)] for item in items[int(most) :]
                )
                if len(items) > int(most) and all(map(_is_telling, found)):
                    return Lack.RENAMED
            # A block page has a body and a <div> too, but no menu.
            is_theirs = selector not in ("body", "div") or page.tree.css_first("a[href]")
            if holders and is_theirs and max(map(len, holders)) <= int(most):
                lack = None
        return lack


def refined(lack: Lack | None, page: Page, landmarks: Landmarks, scope: Scope) -> Lack | None:
    """Adds what `why_no_end` needs to know of a page without records."""
    if lack in (None, Lack.UNKNOWN) and landmarks.ending == "open":
        return Lack.CUT
    if lack != Lack.UNKNOWN:
        return lack
    references = map(href_of, page.tree.css("a[href]")) if page.is_html else ()
    urls = (scope.normalise(each, page.location) for each in references if each.partition("#")[0])
    return lack if any(url and scope.skipped(url) != "out_of_scope" for url in urls) else Lack.STRAY


def why_no_end(step: Step) -> str | None:
    """Why a next page, which has no earlier body to be compared with, is unlike the page before it."""
    is_closed, ending = _ending(step.landmarks) == "closed", _ending(step.next_landmarks)
    if is_closed and (ending == "open" or step.lack == Lack.CUT):
        return "its HTML breaks off before the </html> that the page before it has"
    if is_closed and step.is_hub_without_links and ending != "closed":
        return "it is blank"
    title, next_title = (re.sub(r"\d+", "", each or "") for each in (step.title, step.next_title))
    # A list that comes in fragments, as for "Load more", ends with an empty one.
    is_unlike = title != next_title or (is_closed and not title)
    if step.lack == Lack.STRAY and is_unlike:
        return "it is blank or like a block page, with no empty list and no link into the site"
    return None


def _ending(landmarks: str | None) -> Ending | None:
    return decode_landmarks(landmarks).ending if landmarks else None


def _is_telling(selectors: list[str]) -> bool:
    """The items of a menu have links and headings too."""
    return len(selectors) > 1 and any(map(_NAMES_AN_ELEMENT.search, selectors))


def _in_data(page: Page, records: DataRecords) -> Lack | None:
    sheet = Sheet(page)
    if records.jsonld and sheet.graph("jsonld").has_broken(records.jsonld.partition(".")[0]):
        return Lack.UNPARSED
    scripts = page.tree.css(records.css) if records.css else []
    data = [each for script in scripts for each in sheet.data_of(script, records.attr)]
    texts = [
        (node.attributes.get(records.attr.lower()) if records.attr else node.text()) or "" for node in scripts
    ]
    if [] in map(JsonPath(records.path or "@").find, data) or any(map(_EMPTY_LIST.search, texts)):
        return None
    return Lack.UNKNOWN

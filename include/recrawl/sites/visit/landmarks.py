"""How a page is known again. A block page or a soft 404 may match the selectors, and yet be another page."""

import re
import zlib
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import msgspec

from recrawl.records import json
from recrawl.records.batch import Batch
from recrawl.records.extract.page import Page, href_of
from recrawl.sites.visit.headings import cells_by_position, headings_of
from recrawl.source import Field, Source

_TITLE, _CONTENT = "<title>", "<content>"
_NUMBER = re.compile(r"\d+")
_ALL_BUT_PATH = re.compile(r"^[^/?#]*//[^/?#]*|[?#].*")
_SAYS_MISSING = re.compile(
    r"(?i)\b404\b|not (?:be )?found|(?:n.t|not|no longer) exist|no longer available"
    r"|(?:access|permission) denied"
    r"|nicht gefunden|introuvable|no encontrad|não encontrad|non trovat|niet gevonden"
)
_NOINDEX = re.compile(r"noindex|^\s*none\s*$", re.IGNORECASE)
_END = re.compile(rb"(?i)</(?:html|body)\s*>")
_CONTAINER = re.compile(rb"(?i)<(/?)(?:div|main|section|article|table|[uod]l|form|script)[\s>]")
_TAIL = 1024

# With </html> or </body>; with neither; or with neither, and inside an element that needs its end tag.
Ending = Literal["closed", "bare", "open"]


class Landmarks(NamedTuple):
    # Checksums by field and selector, so that an edited field is compared with nothing. 0 is empty.
    values: dict[str, int]
    noindex: bool
    headings: dict[str, str]  # by selector: the header of the cell that it picks by position
    h1: int = 0  # its checksum, on a page that is one record
    names_itself: bool = False  # such a page holds its own path, as in a canonical link or a permalink
    is_canonical: bool = False  # its canonical link names it
    says_missing: bool = False  # its title or heading has words such as "not found"
    ending: Ending | None = None

    def encoded(self) -> str:
        return msgspec.json.encode(self).decode()


decode_landmarks = msgspec.json.Decoder(Landmarks).decode


class Surveyor:
    """Finds the landmarks of a source's pages."""

    def __init__(self, source: Source) -> None:
        assert source.site
        self._site, self._fields = source.site, source.fields
        self._labels = {
            name: f"{name} {_checksum(_where(field)):x}"
            for name, field in source.fields.items()
            if not field.feed and field.value is None and field.from_ == "page"
        }
        self._cells = cells_by_position(self._site.record_selector, source.fields.values())
        self._has_sections = source.has_sections
        self.reads_pages = bool(self._labels) or not source.fields

    def survey(self, page: Page, batch: Batch | None, links: list[str]) -> Landmarks:
        """`batch` is None for a page that is read only for its links."""
        values = {}
        if batch is None:
            values = {_TITLE: _title_checksum(page.title) or 1, _CONTENT: _checksum(links)}
        elif not self._fields:
            values = {_TITLE: _title_checksum(page.title), _CONTENT: _checksum(batch.hashes)}
        elif self._labels and not self._site.records and (len(batch) or batch.rejected):
            raw = batch.raws[0] if len(batch) else json.loads(batch.rejected[0].record.encode())
            return self.survey_record(page, raw)
        elif self._has_sections and len(batch):
            # An edit seldom reaches both ends of a page.
            ends = {"<first>": _checksum(batch.hashes[0]), "<last>": _checksum(batch.hashes[-1])}
            return self._of_one_subject(page, ends)
        return self._around(page, values, has_fields=batch is not None)

    def survey_record(self, page: Page, raw: dict[str, Any]) -> Landmarks:
        """For a page that is one record."""
        values = {label: _checksum(raw.get(name)) for name, label in self._labels.items()}
        return self._of_one_subject(page, values)

    def _of_one_subject(self, page: Page, values: dict[str, int]) -> Landmarks:
        title, heading, path = page.title, heading_of(page), _ALL_BUT_PATH.sub("", page.url)
        landmarks = self._around(page, {_TITLE: _title_checksum(title)} | values, has_fields=True)
        link = page.declaring.css_first('link[rel~="canonical" i][href]') if page.is_html else None
        return landmarks._replace(
            h1=_checksum(heading),
            names_itself=path.encode() in page.body,
            is_canonical=link is not None and _ALL_BUT_PATH.sub("", href_of(link)) == path,
            says_missing=bool(_SAYS_MISSING.search(f"{title[:200]} {heading[:200]}")),
        )

    def _around(self, page: Page, values: dict[str, int], *, has_fields: bool) -> Landmarks:
        if not page.is_html:
            return Landmarks(values, False, {})
        robots = page.declaring.css('meta[name="robots" i][content]')
        noindex = any(_NOINDEX.search(meta.attributes["content"] or "") for meta in robots)
        headings = headings_of(page, self._site.record_selector, self._cells) if has_fields else {}
        return Landmarks(values, noindex, headings, ending=_ending(page.body))


def _ending(html: bytes) -> Ending:
    if _END.search(html, max(len(html) - _TAIL, 0)) or _END.search(html):
        return "closed"
    slashes = _CONTAINER.findall(html)
    return "open" if slashes.count(b"") > slashes.count(b"/") else "bare"


def has_lost_values(before: Landmarks, now: Landmarks) -> bool:
    return any(value and now.values.get(label) == 0 for label, value in before.values.items())


def heading_of(page: Page) -> str:
    """Many themes put the site's name, as a link, in an <h1> before the page's own."""
    headings = page.tree.css("h1") if page.is_html else []
    if len(headings) > 1:
        headings = [h1 for h1 in headings if not h1.css_first('a[href]:not([href^="#"])')] or headings
    return " ".join(headings[0].text().split()) if headings else ""


def why_another_page(
    before: Landmarks,
    now: Landmarks,
    *,
    key: Collection[str],
    usual: Collection[str],
    has_left: bool,
    outlives_listing: bool = False,
    estranged: str | None = None,
) -> str | None:
    """Any one sign has its harmless causes, so it takes two. `usual` are the fields that should be there.

    `outlives_listing`: the site's pages are known to go on answering once they are unlisted.
    `estranged`: a sign that only the caller can see, in words that follow "it".
    """
    had = {label: value for label, value in before.values.items() if value and label in now.values}
    kept = {_name(label) for label, value in had.items() if now.values[label] == value}
    # A title that outlasts the heading is the whole site's, as in most single-page apps.
    if before.h1 and before.h1 != now.h1:
        kept.discard(_TITLE)
    if not had or (key and kept.issuperset(key)):
        return None
    empty = (_name(label) for label in had if not now.values[label])
    lost = ["its links" if name == _CONTENT else f"`{name}`" for name in empty if name in (*usual, _CONTENT)]
    # Many servers answer for a missing page with the home page, on which every selector may match.
    if (before.names_itself and not now.names_itself) or (before.is_canonical and not now.is_canonical):
        estranged = estranged or "no longer names its own address"
    if now.says_missing and not before.says_missing:
        estranged = estranged or "is headed like an error page"
    # That page may well show the same category, author or "In stock".
    is_mostly_new = _TITLE in had and _TITLE not in kept and 2 * len(kept) < len(had)
    is_other = not kept or (is_mostly_new and bool(estranged or (has_left and not outlives_listing)))
    signs = {
        f"has lost {', '.join(lost)}": lost,
        f"has {'few' if kept else 'none'} of its former values": is_other,
        estranged or "": is_other and estranged,
        "now says noindex": now.noindex and not before.noindex,
        "is no longer listed": has_left,
    }
    seen = [sign for sign, is_seen in signs.items() if is_seen]
    # That a page was taken off the sitemap and the search engines alike says nothing of its content.
    if len(seen) < 2 or not (lost or is_other):
        return None
    return f"it looks like a block page or a soft 404: it {' and '.join(seen)}"


def are_two_records(page: Landmarks, other: Landmarks) -> bool:
    """They differ in a value and in name. A value alone may have been edited between their readings."""
    if page.says_missing or (page.noindex and not other.noindex):
        return False  # It may be a soft 404.
    differs = {
        label: value != other.values[label]
        for label, value in page.values.items()
        if value and other.values.get(label)
    }
    has_other_title = differs.pop(_TITLE, False)
    has_other_name = has_other_title or page.h1 != other.h1
    return any(differs.values()) and (has_other_name or all(differs.values()))


def may_have_had(encoded: str | None, name: str, value: object) -> bool:
    """Under whichever selector the field then had. Only a page that is one record can rule a value out."""
    values = decode_landmarks(encoded).values if encoded else {}
    return all(had == _checksum(value) for label, had in values.items() if _name(label) == name)


def why_other_columns(before: Landmarks, now: Landmarks) -> str | None:
    for selector, was in before.headings.items():
        heading = now.headings.get(selector, was)
        # Headers hold dates, counts and arrows that show the order.
        if re.sub(r"[\W\d]", "", heading).casefold() != re.sub(r"[\W\d]", "", was).casefold():
            return (
                f"its table's header has changed: `{selector}` now reads the column {heading!r}, not {was!r}"
            )
    return None


def _title_checksum(title: str) -> int:
    return _checksum(_NUMBER.sub("", title))


def _name(label: str) -> str:
    return label.rpartition(" ")[0] or label


def _where(field: Field) -> list[object]:
    return [field.css, field.xpath, field.jsonld, field.microdata, field.column, field.path, field.attr]


def _checksum(value: object) -> int:
    return 0 if value in (None, "", []) else zlib.crc32(str(value).encode(errors="replace"))

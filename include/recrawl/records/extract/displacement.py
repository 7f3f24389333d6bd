"""Whether a selector with several matches has come to read another of them, as when a theme adds a cart."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from recrawl.records.extract.finders import element_value, replacement
from recrawl.records.extract.jsonld import same_thing
from recrawl.records.extract.page import Page
from recrawl.records.extract.page_records import PageRecord, Sheet, distinct
from recrawl.records.extract.paths import XPath
from recrawl.records.extract.sales import DIVIDERS
from recrawl.records.extract.scrape import Scraper
from recrawl.records.extract.visible import STRUCK
from recrawl.records.raw import is_element
from recrawl.source import Field, Source

# An XPath that gives a text, by the elements that hold it.
_TEXT_OF = re.compile(
    r"(?s)((?:string|normalize-space)\()?(?P<elements>.*?)(?:/+(?:text\(\)|@(?P<attr>[\w-]+)))?(?(1)\))"
)
_BOXES = "aside, [class*=related i], [class*=recommend i], [class*=similar i], [class*=upsell i]"


class Match(NamedTuple):
    value: str
    place: frozenset[str]  # the tags, classes and ids of the element and of those around it
    passage: int  # two matches share one unless a heading or a link is between them
    parent: Any


def _displaced(before: list[Match], now: list[Match]) -> Match | None:
    """The later match that is the one which was read, if the first is not."""
    (was, *others), (first, *later) = before, now
    other_places = {other.place for other in others}
    kept_its_place = len(_alike(was, now)) >= len(_alike(was, before))
    for match in later:
        is_in_place = kept_its_place and match.place == was.place
        # Another product may well have the same price.
        has_moved = match.value == was.value and match.place not in other_places
        # A sale puts the new price beside the old one.
        is_beside = match.passage == first.passage and (not is_in_place or match.parent is first.parent)
        if (
            (is_in_place or has_moved)
            and match.value != first.value
            and not is_beside
            and match.place.isdisjoint(STRUCK)
            and _likeness(match, was) > _likeness(first, was)
        ):
            return match
    return None


def why_another_match(before: list[Match], now: list[Match]) -> str | None:
    """Both are all that one selector matches in one record."""
    was, first = before[0], now[0]
    if _is_in_a_list(before) and not _is_in_the_header(first, was):
        return None  # The first of several, such as a page's first paragraph, is what was asked for.
    if heir := _displaced(before, now):
        return f"now finds {first.value[:60]!r} first, ahead of {heir.value[:60]!r} in its former place"
    if not _is_in_the_header(was, first) and (
        _displaced(now, before) or (first.place != was.place and _is_in_a_list(now))
    ):
        return f"has lost {was.value[:60]!r}, and finds {first.value[:60]!r} elsewhere in the page"
    return None


def _why_another_thing(former: PageRecord, record: PageRecord, field: Field) -> str | None:
    """The same for JSON-LD and microdata, where the node that is read is not marked as the page's own."""
    syntax = "jsonld" if field.jsonld else "microdata"
    kind = (field.jsonld or field.microdata or "").partition(".")[0]
    (old, were), (new, are) = (each.entities(syntax, kind, many=False) for each in (former, record))
    if not (were and are) or any(new.is_own(node, kind) or same_thing(node, were[0]) for node in are):
        return None
    was, first = were[0], are[0]
    place, was_own = new.key_above(first), any(old.is_own(node, kind) for node in were)
    if place and place == old.key_above(was) and not was_own:
        return None  # The first of a list, such as the latest review, is what was asked for.
    if first != was and any(node == was or same_thing(node, was) for node in new.all_of(kind)[1:]):
        return f"now finds another {kind} first, ahead of the one that it read"
    was_another = any(same_thing(node, first) for node in old.all_of(kind))
    if (was_own and was_another) or (place in ("item", "itemListElement") and place != old.key_above(was)):
        return f"has lost its {kind}, and finds another elsewhere in the page"
    return None


def _is_in_the_header(one: Match, unlike: Match) -> bool:
    return "above" in one.place and "below" in unlike.place


def _alike(one: Match, matches: list[Match]) -> list[Match]:
    return [match for match in matches if match.place == one.place]


def _likeness(one: Match, other: Match) -> float:
    return len(one.place & other.place) / len(one.place | other.place)


def _is_in_a_list(matches: list[Match]) -> bool:
    first = matches[0]
    return any(
        match.value != first.value and match.passage != first.passage for match in _alike(first, matches)
    )


class Displacement:
    """Compares two bodies of one page. Safe to share between threads."""

    def __init__(self, source: Source) -> None:
        assert source.site
        self._records, self._scraper = source.site.record_selector, Scraper.of(source)
        self._key = source.key_fields if self._records else ()
        is_markup = self._records or not source.site.records
        self.fields = {name: field for name, field in source.fields.items() if is_markup and _picks(field)}

    def why(
        self, before: Page, now: Page, was_read: Callable[[str, Any], bool] = lambda name, value: True
    ) -> str | None:
        """`was_read`: a field had that value. An edited selector may find another in the earlier body."""
        if not (self.fields and before.is_html and now.is_html):
            return None
        old, new = _Body(before, self._records), _Body(now, self._records)
        earlier = {key: (record, raw) for key, record, raw in self._read(old.sheet)}
        for key, record, raw in self._read(new.sheet):
            former, former_raw = earlier.get(key, (record, raw))
            for name, field in self.fields.items():
                if raw[name] == former_raw[name]:
                    continue
                why = None
                if field.jsonld or field.microdata:
                    why = _why_another_thing(former, record, field)
                elif (
                    _is_a_neighbours(record, field)
                    and former_raw[name]
                    and not _is_a_neighbours(former, field)
                ):
                    why = f"has lost {str(former_raw[name])[:60]!r}, and finds a value among other products"
                elif old.has_many(former, field) or new.has_many(record, field):
                    was, matches = old.matches(former, field), new.matches(record, field)
                    why = why_another_match(was, matches) if was and matches else None
                if why and was_read(name, former_raw[name]):
                    return f"the selector of `{name}` {why}"
        return None

    def _read(self, sheet: Sheet) -> Iterator[tuple[str, PageRecord, dict[str, Any]]]:
        for node in sheet.nodes:
            raw = self._scraper.raw(record := PageRecord(sheet, node))
            yield str([raw.get(name) for name in self._key]), record, raw


def _is_a_neighbours(record: PageRecord, field: Field) -> bool:
    """As when a product sells out, and its page shows others in its stead."""
    first = record.node.css_first(field.css) if field.css else None
    boxes = (box for box in record.node.css(_BOXES) if box.css_first("a[href]") and not box.css_first("h1"))
    theirs = (node.mem_id for box in boxes for node in box.css(field.css or ""))
    return first is not None and first.mem_id in theirs


def _picks(field: Field) -> bool:
    """A list of selectors asks for whichever comes first."""
    is_one = field.xpath or field.jsonld or field.microdata or (field.css and "," not in field.css)
    return bool(is_one) and field.from_ == "page" and not (field.many or field.path or field.column)


class _Body:
    """The work is done in lxml, which XPath needs, and only once a selector has several matches."""

    def __init__(self, page: Page, records: str | None) -> None:
        self.sheet, self._in_record = Sheet(page, records), bool(records)
        self._twins: dict[str, dict[int, Any]] = {}
        self._passages: dict[Any, tuple[int, str]] = {}

    def has_many(self, record: PageRecord, field: Field) -> bool:
        return len(record.node.css(field.css) if field.css else self._elements(record, field)) > 1

    def matches(self, record: PageRecord, field: Field) -> list[Match]:
        field = field.model_copy(update={"attr": field.attr or _split(field)["attr"]})
        return [self._match(element, field) for element in self._elements(record, field)]

    def _elements(self, record: PageRecord, field: Field) -> list[Any]:
        if not (css := field.css):
            path = XPath(_split(field)["elements"] or ".", in_record=self._in_record)
            return [] if record.element is None else list(filter(is_element, path.matches(record.element)))
        if css not in self._twins:
            nodes = distinct([found for node in self.sheet.nodes for found in node.css(css)])
            self._twins[css] = self.sheet.elements_of(nodes)
        nodes = record.node.css(css)
        if nodes and (current := replacement(nodes[0], record.node, field)):
            nodes = nodes[[node.mem_id for node in nodes].index(current.mem_id) :]
        return list(filter(is_element, (self._twins[css][node.mem_id] for node in nodes)))

    def _match(self, element: Any, field: Field) -> Match:
        if element not in self._passages:
            self._passages |= _passages(element.getroottree().getroot())
        passage, side = self._passages[element]
        # The classes of <body> tell of the whole page.
        around = [element, *list(element.iterancestors())[:-2]]
        place = {side}.union(*map(_names, around))
        return Match(str(element_value(element, field) or ""), frozenset(place), passage, element.getparent())


def _split(field: Field) -> re.Match[str]:
    parts = _TEXT_OF.fullmatch((field.xpath or "").strip())
    assert parts, "all of the pattern is optional"
    return parts


def _names(element: Any) -> list[str]:
    tag = element.tag
    return [
        tag,
        f"{tag}#{element.get('id')}",
        *(f"{tag}.{name}" for name in element.get("class", "").split()),
    ]


def _passages(root: Any) -> dict[Any, tuple[int, str]]:
    """Each element's, and its side of the last <h1>: that tells places apart where the markup does not."""
    from lxml import etree

    passage, side, found = 0, "above", {}
    headings = root.findall(".//h1")
    for event, element in etree.iterwalk(root, events=("start", "end")):
        passage += element.tag in DIVIDERS
        side = "below" if element in headings[-1:] else side
        if event == "start":
            found[element] = passage, side
    return found

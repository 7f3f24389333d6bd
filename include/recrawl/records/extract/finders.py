"""For each way in which a field can say where its value is on a page, a function that finds it."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from selectolax.lexbor import LexborNode

from recrawl.records.extract.content import written
from recrawl.records.extract.jsonld import EntityPath
from recrawl.records.extract.outline import HEADINGS
from recrawl.records.extract.page_records import PageRecord, distinct
from recrawl.records.extract.paths import JsonPath, XPath, field_path
from recrawl.records.extract.sales import Part, successor, without_former
from recrawl.records.extract.siblings import Split, lined_up
from recrawl.records.extract.tables import beside
from recrawl.records.extract.visible import element_text, node_text
from recrawl.records.raw import is_element
from recrawl.records.values.numbers import as_machines_write, settled
from recrawl.records.values.text import Unreadable
from recrawl.source import Field
from recrawl.source.patterns import BoundedPattern, PatternTooSlow
from recrawl.source.sections.fields import NUMBER_TYPES

Finder = Callable[[PageRecord], Any]

_CENTS_APART = "has its cents in a <sup>, which extract leaves out; read it from the page's data"
_BROKEN_BLOCK = "may be another thing's, as a JSON-LD block of that type cannot be parsed; read it with css"

_bounded = lru_cache(BoundedPattern)


def finder(
    name: str, field: Field, split: Split | None, *, in_record: bool, others: Collection[Field] = ()
) -> Finder:
    """`split`: the field is one of several arrays that must line up. `in_record`: in an element of a page.

    `others` are the fields of its record.
    """
    if field.content:
        return _content(field)
    if field.column:
        return _column(field, field.column)
    if field.css and field.path:
        return _in_script(field, field.css, JsonPath(field.path, split=split))
    if field.xpath:
        return _by_xpath(field, field.xpath, split, in_record=in_record)
    if field.opengraph:
        return _opengraph(field, field.opengraph)
    if field.jsonld or field.microdata:
        return _described(field, split)
    if field.css and _is_one_number(field):
        return _current_number(field, field.css, others)
    return _by_css(field, split) if field.css or field.attr else _by_path(name, field, split)


def _selected(scope: LexborNode, selector: str | None, field: Field) -> Any:
    if field.many:
        return [_node_value(node, field) for node in (distinct(scope.css(selector)) if selector else [scope])]
    node = scope.css_first(selector) if selector else scope
    return None if node is None else _node_value(node, field)


def _by_css(field: Field, split: Split | None) -> Finder:
    def find(record: PageRecord) -> Any:
        found = _selected(record.node, field.css, field)
        if split:
            items = distinct(record.node.css(split.items))
            return lined_up(found, [_selected(item, split.value, field) for item in items])
        return found

    return find


def _is_one_number(field: Field) -> bool:
    return field.type in NUMBER_TYPES and not (field.many or field.attr)


def replacement(node: LexborNode, scope: LexborNode, field: Field) -> LexborNode | None:
    """The sale price that the field reads in place of its first match."""
    current = successor(node, scope, field.css) if field.css and _is_one_number(field) else None
    return current if current and _fits(field, node_text(current, numeric=True)) else None


def _fits(field: Field, text: str) -> bool:
    """A pattern may be meant for what is struck through, as one that starts with "was" is."""
    with suppress(PatternTooSlow):
        return not field.extract or bool(_bounded(field.extract).search(text))
    return False


def _current_number(field: Field, selector: str, others: Collection[Field]) -> Finder:
    """A struck-through match gives way to the one beside it, unless the sale price has a field of its own."""
    numbers = (other.css for other in others if other.type in NUMBER_TYPES and not other.many)
    rivals = [css for css in numbers if css is not None and css != selector]

    def find(record: PageRecord) -> Any:
        node = record.node.css_first(selector)
        if node is None:
            return None
        if current := replacement(node, record.node, field):
            taken = (found.mem_id for css in rivals if (found := record.node.css_first(css)))
            node = node if current.mem_id in taken else current
        return _node_value(node, field)

    return find


def _by_path(name: str, field: Field, split: Split | None) -> Finder:
    path = field_path(name, field.path, split, is_flag=field.type == "boolean")
    in_entity = EntityPath("" if field.path == "@" else field.path or json.dumps(name, ensure_ascii=False))

    def find(record: PageRecord) -> Any:
        if record.graph is None or split:
            return path.find(record.data)
        return in_entity.find([record.data], record.graph, many=field.many)

    return find


def _in_script(field: Field, selector: str, path: JsonPath) -> Finder:
    return lambda record: record.sheet.in_scripts(record.node, selector, field.attr, path)


def _opengraph(field: Field, name: str) -> Finder:
    name = name if ":" in name else f"og:{name}"
    selector = f'meta[property="{name}" i], meta[name="{name}" i]'
    return lambda record: _selected(record.sheet.root, selector, field)


def _described(field: Field, split: Split | None) -> Finder:
    syntax = "jsonld" if field.jsonld else "microdata"
    type_name, _, rest = (field.jsonld or field.microdata or "").partition(".")
    path = EntityPath(rest)
    halves = split and (EntityPath(split.items.partition(".")[2]), EntityPath(split.value))

    def find(record: PageRecord) -> Any:
        graph, nodes = record.entities(syntax, type_name, many=field.many)
        found = path.find(nodes, graph, many=field.many)
        may_be_another = (
            found is not None and graph.has_broken(type_name) and not record.is_part_of(type_name)
        )
        if may_be_another and not any(graph.is_own(node, type_name) for node in nodes):
            return Unreadable(_BROKEN_BLOCK)
        if halves:
            items = halves[0].find(nodes, graph, many=True) or []
            return lined_up(found, [halves[1].values(item, graph, many=True) for item in items])
        return found

    return find


def _column(field: Field, header: str) -> Finder:
    def find(record: PageRecord) -> Any:
        if (grid := record.sheet.grid_of(record.node)) is None:
            cells = beside(header, record.node)[: None if field.many else 1]
        elif len(cells := grid.under(header, record.node)) > 1 and not field.many:
            return Unreadable("has several columns with that header; put the header above it first")
        if field.many:
            return [value for cell in cells for value in _selected(cell, field.css or _inner(cell), field)]
        return _selected(cells[0], field.css or _inner(cells[0]), field) if cells else None

    def _inner(cell: LexborNode) -> str | None:
        """A cell's link or attribute is mostly on an element inside it."""
        holder = f"[{field.attr}]" if field.attr and re.fullmatch(r"[A-Za-z][\w-]*", field.attr) else None
        holder = holder or ("[href], [src]" if field.type == "url" else None)
        return holder if holder and cell.css_first(holder) else None

    return find


def _content(field: Field) -> Finder:
    form = field.content or "text"

    def find(record: PageRecord) -> Any:
        outline, node = record.sheet.outline, record.node
        if field.css:
            chosen = [
                outline.of(found) for found in distinct(node.css(field.css))[: None if field.many else 1]
            ]
        elif node is record.sheet.root:
            chosen = [outline.main()]
        else:
            chosen = [outline.section(node) if node.tag in HEADINGS else outline.of(node)]
        texts = [written(parts, form, record.sheet.base_url) for parts in chosen]
        return texts if field.many else next(iter(texts), None)

    return find


def _by_xpath(field: Field, expression: str, split: Split | None, *, in_record: bool) -> Finder:
    path = XPath(expression, in_record=in_record)
    halves = split and (XPath(split.items, in_record=in_record), XPath(split.value, in_record=True))
    is_attribute = bool(re.search(r"@[\w:-]+\)*\s*$", expression))

    def value(match: Any) -> Any:
        if not isinstance(match, str):
            return element_value(match, field) if is_element(match) else match
        text = match if field.exact else " ".join(match.split())
        return as_machines_write(text) if is_attribute else text

    def find(record: PageRecord) -> Any:
        element = record.element
        matches = [] if element is None else path.matches(element)
        if not field.many:
            # text() also matches the indentation between tags.
            return value(
                next((match for match in matches if not isinstance(match, str) or match.strip()), None)
            )
        found = list(map(value, matches))
        if halves and matches:
            items = filter(is_element, halves[0].matches(element))
            return lined_up(found, [list(map(value, halves[1].matches(item))) for item in items])
        return found

    return find


def _node_value(node: LexborNode, field: Field) -> str | Unreadable | None:
    attributes = node.attributes if field.attr or field.type == "url" or node.tag == "meta" else {}
    if name := _attribute_to_read(field, node.tag, attributes):
        value = attributes.get(name, attributes.get(name.lower(), attributes.get(f"xlink:{name}")))
        return value and as_machines_write(value)
    if field.type == "json":
        return node.text()
    if field.type not in NUMBER_TYPES:
        return node_text(node, numeric=False, exact=field.exact)
    return _number(partial(node_text, node), node.attributes.get("content"), _parts(node), field)


def _parts(node: LexborNode) -> Iterable[Part]:
    for inner in node.traverse():
        if inner.is_element_node and inner.mem_id != node.mem_id:
            yield inner.tag, inner.attributes, inner.text()


def element_value(element: Any, field: Field) -> str | Unreadable | None:
    if name := _attribute_to_read(field, element.tag, element.attrib):
        value = element.attrib.get(name.lower())
        return as_machines_write(value) if value else None
    if field.type not in NUMBER_TYPES:
        return element_text(element, numeric=False, exact=field.exact)
    parts = ((inner.tag, inner.attrib, "".join(inner.itertext())) for inner in element.iterdescendants("*"))
    return _number(partial(element_text, element), element.get("content"), parts, field)


def _number(
    text_of: Callable[..., str], stated: str | None, parts: Iterable[Part], field: Field
) -> str | Unreadable:
    current = text_of(numeric=True, current=True)
    if not field.extract:
        return current if field.locale else settled(current, stated)
    whole, parts = text_of(numeric=True), list(parts)
    texts = () if field.many else (without_former(current, parts), current)
    text = next((text for text in texts if text != whole and _fits(field, text)), whole)
    return Unreadable(_CENTS_APART) if _loses_cents(field, text, parts) else text


def _loses_cents(field: Field, text: str, parts: Iterable[Part]) -> bool:
    """Whether `extract` takes the 12 of 12<sup>99</sup>."""
    raised = [inner.strip() for tag, _, inner in parts if tag == "sup"]
    if not (raised and field.extract) or field.many or field.type == "integer":
        return False
    with suppress(PatternTooSlow):
        if found := _bounded(field.extract).search(text):
            end = found.end(1 if field.extract.groups else 0)
            cents = re.match(r"\d (\d\d)(?!\d)", text[end - 1 :]) if end > 0 else None
            return bool(cents and cents[1] in raised and cents[1] != "00")
    return False


def _attribute_to_read(field: Field, tag: str | None, attributes: Any) -> str | None:
    if field.attr or tag == "meta":
        return field.attr or "content"
    names = ("href", "src", "xlink:href") if field.type == "url" else ()
    return next((name for name in names if name in attributes), None)

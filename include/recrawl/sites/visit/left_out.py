"""Items of a list that `site.records` leaves out, as when one card gets another class. All pure."""

import re

from selectolax.lexbor import LexborNode

from recrawl.records.extract.page import Page
from recrawl.source import Field, Source

LEFT_OUT = (
    "its list has an item with the same fields as the records, which `site.records` does not match. "
    "Widen the selector, or say with `:not(...)` that such items are not wanted"
)
# A condition, or a second class, asks for only some of the items.
_FILTER = re.compile(r"[:\[]|\.[\w-]+\.")
_JUDGED = 20


def leaves_out_items(page: Page, source: Source) -> bool:
    selector = source.site and source.site.record_selector
    if not selector or _FILTER.search(selector) or source.has_sections or not page.is_html:
        return False
    records = page.tree.css(selector)
    if not (peers := _peers(records)):
        return False
    fields = {name: field for name, field in source.fields.items() if field.css and field.from_ == "page"}
    shown = {name: [_value(node, field) for node in records[:_JUDGED]] for name, field in fields.items()}
    usual = [name for name in fields if all(shown[name])]
    # A header or a template has the same elements, but neither their numbers nor their links.
    numbers = [name for name in usual if all(map(_has_digit, shown[name]))]
    if len(usual) < 2 or not (numbers or any(fields[name].attr for name in usual)):
        return False
    alike = [
        peer
        for peer in peers
        if all(_value(peer, fields[name]) for name in usual)
        and all(_has_digit(_value(peer, fields[name])) for name in numbers)
    ]
    key = [fields[name] for name in source.key_fields if name in usual] or [fields[name] for name in usual]

    def keys(nodes: list[LexborNode]) -> set[tuple[str, ...]]:
        return {tuple(_value(node, field) for field in key) for node in nodes}

    return bool(alike and keys(alike) - keys(records))


def _peers(records: list[LexborNode]) -> list[LexborNode]:
    """Other elements of a like class that the same tags lead to, from the one that holds all records."""
    if not records:
        return []
    around_last, node = set[int](), records[-1].parent
    while node is not None:
        around_last.add(node.mem_id)
        node = node.parent
    tags, node = list[str | None](), records[0]
    while node is not None and node.mem_id not in around_last:
        tags.append(node.tag)
        node = node.parent
    level = [] if node is None else [node]
    for tag in reversed(tags):
        level = [child for parent in level for child in parent.iter() if child.tag == tag]
    matched = {record.mem_id for record in records}
    # A slot that features an item of another page is mostly named apart.
    words = _class_words(records[0])
    return [peer for peer in level if peer.mem_id not in matched and words & _class_words(peer)]


def _class_words(node: LexborNode) -> set[str]:
    return set(re.findall(r"[a-z]+", (node.attributes.get("class") or "").lower()))


def _value(item: LexborNode, field: Field) -> str:
    if (found := item.css_first(field.css or "*")) is None:
        return ""
    return (found.attributes.get(field.attr.lower()) or "") if field.attr else found.text(strip=True)


def _has_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))

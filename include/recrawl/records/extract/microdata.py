"""A page's microdata, in the shape of JSON-LD."""

from typing import Any

from selectolax.lexbor import LexborNode

from recrawl.records.extract.jsonld import Entity, Graph
from recrawl.records.extract.visible import node_text
from recrawl.records.values.numbers import as_machines_write

_ITEMS = "[itemscope], [itemtype]"
_VALUE_ATTRIBUTES = {
    **dict.fromkeys(("a", "area", "link"), "href"),
    **dict.fromkeys(("audio", "embed", "iframe", "img", "source", "track", "video"), "src"),
    **dict.fromkeys(("data", "meter", "input"), "value"),
    "object": "data",
    "time": "datetime",
}


def microdata_graph(scope: LexborNode, base_url: str) -> Graph:
    items: dict[int, Entity] = {}
    borrowers: dict[str, list[Entity]] = {}
    for node in scope.css(_ITEMS):
        attributes = node.attributes
        item = items.setdefault(node.mem_id, {"@type": (attributes.get("itemtype") or "").split()})
        if attributes.get("itemid"):
            item["@id"] = attributes["itemid"]
        for name in (attributes.get("itemref") or "").split():
            borrowers.setdefault(name, []).append(item)
    outermost = items.copy()
    enclosing = {key: [item] for key, item in items.items()}
    owning = enclosing.copy()
    for node in scope.css("[itemprop]"):
        if borrowers and not (node.mem_id in items and node.css_first("[itemref]")):
            holders = _owners(node.parent, owning, borrowers) + borrowers.get(node.id or "", [])
        else:  # An item that borrows is not lent, so that there are no cycles.
            holders = _owners(node.parent, enclosing, {})
        for name in (node.attributes["itemprop"] or "").split() if holders else ():
            value = items[node.mem_id] if node.mem_id in items else _value(node, name)
            outermost.pop(node.mem_id, None)
            for item in {id(item): item for item in holders}.values():
                _add(item, name, value)
    return Graph(outermost.values(), scope, base_url, is_escaped=False)


def _owners(
    node: LexborNode | None, known: dict[int, list[Entity]], borrowers: dict[str, list[Entity]]
) -> list[Entity]:
    """The items that own the properties inside an element: the one around it, and any by `itemref`."""
    below = []
    while node is not None and node.mem_id not in known and (node.tag or "-")[0] not in "-#":
        below.append(node)
        node = node.parent
    owners = [] if node is None else known.get(node.mem_id, [])
    for node in reversed(below):
        owners = known[node.mem_id] = owners + borrowers.get(node.id or "", [])
    return owners


def _value(node: LexborNode, name: str) -> str:
    attributes = node.attributes
    # Sites put `content` on any element, and a name on a link.
    holder = "content" if attributes.get("content") else _VALUE_ATTRIBUTES.get(node.tag or "", "")
    if attributes.get(holder) and (name, holder) != ("name", "href"):
        return as_machines_write((attributes[holder] or "").strip())
    return node_text(node, numeric=name.lower().endswith("price"), current=True)


def _add(item: Entity, name: str, value: Any) -> None:
    if name not in item:
        item[name] = value
    elif isinstance(item[name], list):
        item[name].append(value)
    else:
        item[name] = [item[name], value]

"""Values from the things that a page describes, in JSON-LD or as microdata."""

import html
import re
from collections.abc import Iterable
from typing import Any

from selectolax.lexbor import LexborNode

from recrawl.records.extract.paths import JsonPath
from recrawl.records.extract.scripts import data_in
from recrawl.records.extract.visible import node_text
from recrawl.urls import resolve

Entity = dict[str, Any]

_BLOCKS = 'script[type^="application/ld+json" i]'
_STEP = r'([\w@:-]+|"[^"]+")(?:\[(-?\d+|\*?)\])?'
_PLAIN_PATH = re.compile(rf"{_STEP}(?:\.{_STEP})*")
_WRAPPING = re.compile(r"\A\s*(?:<!--|(?://|/\*)?\s*<!\[CDATA\[(?:\s*\*/)?)")
# Only with its semicolon: the &copy=1 of a URL is none.
_REFERENCE = re.compile(r"&#?\w+;")
_OTHER_THINGS = ("isRelatedTo", "isSimilarTo", "isAccessoryOrSparePartFor", "isConsumableFor")
_VOCABULARIES = ("schema:", "http://schema.org/", "https://schema.org/")


class Graph:
    """The typed nodes of some blocks, outermost first. Nodes with one `@id` are one thing."""

    def __init__(self, blocks: Iterable[Any], scope: LexborNode, base_url: str, *, is_escaped: bool) -> None:
        """`is_escaped`: texts may still hold HTML's character references."""
        self._scope, self._base_url, self._is_escaped = scope, base_url, is_escaped
        self._describing: dict[str, list[Entity]] = {}
        self._titles: set[str] | None = None
        self._by_type: dict[str, list[Entity]] = {}
        self._by_id: dict[str, Entity] = {}
        # By the identity of each node that has an @id: the nodes of that thing, and their keys in one.
        self._things: dict[int, tuple[list[Entity], Entity]] = {}
        self._indexed: set[int] = set()
        self._related: set[int] = set()
        self.broken: list[str] = []  # the blocks that cannot be parsed
        self._blocks = list(blocks)
        values = self._blocks.copy()
        for value in values:
            if isinstance(value, list):
                values += value
            elif isinstance(value, dict):
                self._index(value)
                # The members of a @graph are as far out as a block of their own.
                for node in _listed(value.get("@graph")):
                    if isinstance(node, dict):
                        self._index(node)
                values += value.values()

    @property
    def types(self) -> list[str]:
        return list(self._by_type)

    def describing(self, type_name: str) -> list[Entity]:
        """The page's own node of a type, else the first, and others about the same thing."""
        nodes = self._by_type.get(type_name, [])
        if self._related:
            nodes = [node for node in nodes if id(node) not in self._related or self.is_own(node, type_name)]
        if len(nodes) < 2:
            return nodes
        if type_name not in self._describing:
            own = next((node for node in nodes if self.is_own(node, type_name)), nodes[0])
            found = [node for node in nodes if node is own or same_thing(node, own)]
            # A widget's block may have the page's title and little else, where the theme's adds a colour.
            if found[0] is not nodes[0] and (name := self._name(own)) and name in self._name(nodes[0]):
                found += [] if "offers" in self.whole(own) else nodes[:1]
            self._describing[type_name] = found
        return self._describing[type_name]

    def is_own(self, node: Entity, type_name: str) -> bool:
        """Whether it is the page's main entity, or has the page's address or title."""
        if type_name == "ListItem":
            return False  # The last breadcrumb has both, and only points to the page.
        pages = (nodes[0] for name, nodes in self._by_type.items() if name.endswith("Page"))
        for main in (self.plain(value) for page in pages for value in self.values(page, "mainEntity")[:1]):
            if node is (self._by_id.get(resolve(main, self._base_url)) if isinstance(main, str) else main):
                return True
        for link in (link for key in ("url", "@id", "mainEntityOfPage") for link in self.values(node, key)):
            if isinstance(link := link.get("@id") if isinstance(link, dict) else link, str) and link:
                address, _, part = resolve(self.plain(link), self._base_url).partition("#")
                # Other fragments name the parts of a page, such as #related-1.
                if address.rstrip("/") == self._base_url.rstrip("/") and part.lower() in (
                    "",
                    type_name.lower(),
                ):
                    return True
        if self._titles is None:
            headings = self._scope.css("h1")
            self._titles = {_words(node_text(h1, numeric=False)) for h1 in headings if len(headings) == 1} - {
                ""
            }
        return self._name(node) in self._titles

    def has_broken(self, type_name: str) -> bool:
        """Whether a block names this type, and cannot be parsed."""
        return any(f'{type_name}"' in text for text in self.broken)

    def key_above(self, node: Entity) -> str | None:
        """The property that holds it, such as `review`. None for one that stands by itself."""
        pending: list[tuple[str | None, Any]] = [(None, self._blocks)]
        for key, value in pending:
            if value is node:
                return None if key == "@graph" else key
            if isinstance(value, list | dict):
                pending += value.items() if isinstance(value, dict) else [(key, item) for item in value]
        return None

    def _name(self, node: Entity) -> str:
        names = (self.plain(name) for key in ("name", "headline") for name in self.values(node, key))
        return _words(next((name for name in names if isinstance(name, str)), ""))

    def all_of(self, type_name: str) -> list[Entity]:
        """A node for each thing of a type."""
        firsts: dict[int, Entity] = {}
        for node in self._by_type.get(type_name, []):
            firsts.setdefault(id(self._things.get(id(node), node)), node)
        return list(firsts.values())

    def whole(self, node: Entity) -> Entity:
        """With the keys that only other nodes of its `@id` have."""
        thing = self._things.get(id(node))
        return thing[1] | node if thing and len(thing[0]) > 1 else node

    def values(self, node: Any, key: str, *, from_all_nodes: bool = False) -> list[Any]:
        if isinstance(node, str):
            node = self._by_id.get(resolve(node, self._base_url))
        if not isinstance(node, dict):
            return []
        nodes, merged = self._things.get(id(node), ([node], node))
        if key not in merged:
            key = next((prefix + key for prefix in _VOCABULARIES if prefix + key in merged), key)
        values = _members(node.get(key, merged.get(key)))
        for other in nodes if from_all_nodes else ():
            if other is not node:
                values = values + [value for value in _members(other.get(key)) if value not in values]
        return values

    def plain(self, value: Any) -> Any:
        """As a reader would see it, and with the node that it refers to."""
        if isinstance(value, dict):
            if "@value" not in value:
                named = len(value) == 1 and isinstance(value.get("@id"), str)
                return self._by_id.get(resolve(value["@id"], self._base_url), value) if named else value
            value = value["@value"]
        if self._is_escaped and isinstance(value, str) and "&" in value:
            return _REFERENCE.sub(lambda found: _character(found[0]), value)
        return value

    def _index(self, node: Entity) -> None:
        if id(node) in self._indexed:
            return
        self._indexed.add(id(node))
        for key in node.keys() & _OTHER_THINGS:
            self._related.update(map(id, _members(node[key])))
        for name in _listed(node.get("@type", node.get("type"))):
            if isinstance(name, str):
                self._by_type.setdefault(_local_name(name), []).append(node)
        if isinstance(name := node.get("@id"), str) and name:
            self._join(node, resolve(name, self._base_url))

    def _join(self, node: Entity, name: str) -> None:
        if len(node) == 1:
            return
        thing = self._things.get(id(self._by_id.setdefault(name, node)), ([], {}))
        nodes, merged = thing
        # Templates give one @id to every offer or product of a page.
        if all(
            node[mark] == merged.get(mark, node[mark])
            for mark in ("sku", "name", "url", "price")
            if mark in node
        ):
            nodes.append(node)
            merged |= {key: value for key, value in node.items() if key not in merged}
            self._things[id(node)] = thing


def jsonld_graph(scope: LexborNode, base_url: str) -> Graph:
    texts = [_WRAPPING.sub("", block.text()) for block in scope.css(_BLOCKS)]
    blocks = [list(data_in(text, past_code=False)) for text in texts]
    graph = Graph((value for block in blocks for value in block), scope, base_url, is_escaped=True)
    graph.broken = [text for text, block in zip(texts, blocks, strict=True) if not block]
    return graph


class EntityPath:
    """A plain path goes through lists and references; anything else is JMESPath."""

    def __init__(self, path: str) -> None:
        plain = not path or _PLAIN_PATH.fullmatch(path)
        self._steps = [(key.strip('"'), index) for key, index in re.findall(_STEP, path)] if plain else []
        self._jmespath = None if plain else JsonPath(path)

    def values(self, node: Any, graph: Graph, *, many: bool) -> list[Any]:
        if self._jmespath:
            found = self._jmespath.find(graph.whole(node) if isinstance(node, dict) else node)
            return list(map(graph.plain, _listed(found)))
        values: list[Any] = [node]
        for key, index in self._steps:
            lists = [graph.values(value, key, from_all_nodes=many) for value in values]
            if index not in ("", "*"):
                lists = [items[int(index) : int(index) + 1 or None] for items in lists]
            values = [graph.plain(item) for items in lists for item in items if item not in (None, "")]
        return values

    def find(self, nodes: list[Any], graph: Graph, *, many: bool) -> Any:
        if many:
            return [value for node in nodes for value in self.values(node, graph, many=True)] or None
        for node in nodes:
            if values := self.values(node, graph, many=False):
                # Several offers in one currency have one currency.
                return values[0] if all(value == values[0] for value in values) else values
        return None


def _character(reference: str) -> str:
    character = html.unescape(reference)
    # unescape() also takes the &not of &nothing;
    return character if len(character) <= 2 else reference


def _local_name(name: str) -> str:
    return re.split("[/:#]", name.strip().rstrip("/"))[-1]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _members(value: Any) -> list[Any]:
    return _listed(value.get("@list", value.get("@set", value)) if isinstance(value, dict) else value)


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def same_thing(one: Entity, other: Entity) -> bool:
    """Judged by the strongest mark that both bear."""
    for mark in ("sku", "@id", "url", "name", "headline"):
        if mark in one and mark in other:
            return bool(one[mark] == other[mark])
    return False

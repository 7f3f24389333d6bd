"""The records of an HTML page, and what is worked out once for all of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from selectolax.lexbor import LexborNode

from recrawl.records.extract.jsonld import Entity, Graph, jsonld_graph
from recrawl.records.extract.microdata import microdata_graph
from recrawl.records.extract.outline import Outline
from recrawl.records.extract.page import Page, href_of
from recrawl.records.extract.paths import JsonPath
from recrawl.records.extract.scripts import data_in, unflattened
from recrawl.records.extract.tables import Grid
from recrawl.records.values.text import Unreadable
from recrawl.urls import resolve

_MARK = "data-recrawl-record"
_GRAPHS = {"jsonld": jsonld_graph, "microdata": microdata_graph}


def distinct(nodes: list[LexborNode]) -> list[LexborNode]:
    return list({node.mem_id: node for node in nodes}.values())


class Sheet:
    """An HTML page, with the elements that `selector` makes records. All else is built when first needed."""

    def __init__(self, page: Page, selector: str | None = None) -> None:
        root = page.tree.root
        assert root is not None, "the parser adds <html>"
        self.page, self.root = page, root
        self._selects = bool(selector)
        self.nodes = distinct(page.tree.css(selector)) if selector else [root]
        self._base_url: str | None = None
        self._outline: Outline | None = None
        self._elements: dict[int, Any] | None = None
        self._graphs: dict[tuple[str, int], Graph] = {}
        self._types_in_records: dict[str, set[str]] = {}
        self._grids: dict[int, Grid] = {}
        self._data: dict[tuple[int, str | None], list[Any]] = {}

    @property
    def base_url(self) -> str:
        if self._base_url is None:
            base, location = self.root.css_first("base[href]"), self.page.location
            self._base_url = resolve(href_of(base), location) if base else location
        return self._base_url

    @property
    def outline(self) -> Outline:
        self._outline = self._outline or Outline(self.root, self.nodes)
        return self._outline

    def graph(self, syntax: str, scope: LexborNode | None = None) -> Graph:
        """`syntax` is `jsonld` or `microdata`."""
        scope = scope or self.root
        if (syntax, scope.mem_id) not in self._graphs:
            self._graphs[syntax, scope.mem_id] = _GRAPHS[syntax](scope, self.page.location)
        return self._graphs[syntax, scope.mem_id]

    def types_in_records(self, syntax: str) -> set[str]:
        if syntax not in self._types_in_records:
            graphs = (self.graph(syntax, node) for node in self.nodes)
            self._types_in_records[syntax] = {name for graph in graphs for name in graph.types}
        return self._types_in_records[syntax]

    def grid_of(self, row: LexborNode) -> Grid | None:
        """None for what is no row of a table."""
        table = row.parent.parent if row.tag == "tr" and row.parent else None
        if table is not None and table.mem_id not in self._grids:
            self._grids[table.mem_id] = Grid(table)
        return None if table is None else self._grids[table.mem_id]

    def data_of(self, node: LexborNode, attr: str | None = None) -> list[Any]:
        """The objects and arrays in an element's text, or in one of its attributes."""
        if (node.mem_id, attr) not in self._data:
            data = data_in((node.attributes.get(attr.lower()) or "") if attr else node.text())
            is_flat = node.id == "__NUXT_DATA__" or "data-nuxt-data" in node.attributes
            self._data[node.mem_id, attr] = list(map(unflattened, data) if is_flat else data)
        return self._data[node.mem_id, attr]

    def in_scripts(self, scope: LexborNode, selector: str, attr: str | None, path: JsonPath) -> Any:
        """From the first object, in the first element, in which the path finds something."""
        problem = None
        for found in self._found(scope, selector, attr, path):
            if isinstance(found, Unreadable):
                problem = found
            elif found is not None and found != []:
                return found
        return problem

    def _found(self, scope: LexborNode, selector: str, attr: str | None, path: JsonPath) -> Iterator[Any]:
        for node in scope.css(selector):
            yield from map(path.find, self.data_of(node, attr))

    def element_of(self, node: LexborNode) -> Any:
        """The lxml element for a record; for a whole page, its root."""
        if self._elements is None:
            self._elements = (
                self.elements_of(self.nodes) if self._selects else {node.mem_id: _in_lxml(self.page.utf8)}
            )
        return self._elements[node.mem_id]

    def elements_of(self, nodes: list[LexborNode]) -> dict[int, Any]:
        """By each node's `mem_id`. lxml knows no CSS, so the nodes are marked for it."""
        for node in nodes:
            node.attrs[_MARK] = str(node.mem_id)
        root = _in_lxml((self.page.tree.html or "").encode())
        for node in nodes:
            del node.attrs[_MARK]
        marked = {element.attrib.pop(_MARK): element for element in root.iterfind(f".//*[@{_MARK}]")}
        return {node.mem_id: marked.get(str(node.mem_id)) for node in nodes}


def _in_lxml(html: bytes) -> Any:
    from lxml import etree

    return etree.fromstring(html or b"<html>", etree.HTMLParser(encoding="utf-8", huge_tree=True))


@dataclass(slots=True)
class PageRecord:
    sheet: Sheet
    node: LexborNode  # the page's root, unless the record is an element
    data: Any = None  # where the record is JSON
    # Where it is JSON-LD or microdata: its graph, and the type and node at which its path started.
    graph: Graph | None = None
    owner: tuple[str, Entity] | None = None

    @property
    def element(self) -> Any:
        return self.sheet.element_of(self.node)

    def is_part_of(self, type_name: str) -> bool:
        return self.owner is not None and self.owner[0] == type_name

    def entities(self, syntax: str, type_name: str, *, many: bool) -> tuple[Graph, list[Entity]]:
        """The nodes of a type that tell of this record."""
        graph = self.sheet.graph(syntax, self.node)
        if self.owner and graph is self.graph and self.is_part_of(type_name):
            return graph, [self.owner[1]]
        if self.node is not self.sheet.root and type_name not in self.sheet.types_in_records(syntax):
            # One node is true of every record of the page alike; of several, any may be meant.
            graph = self.sheet.graph(syntax)
            if len(graph.all_of(type_name)) > 1:
                return graph, []
        return graph, graph.all_of(type_name) if many else graph.describing(type_name)

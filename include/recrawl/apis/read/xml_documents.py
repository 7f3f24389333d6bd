"""An XML answer, with its namespaces taken off so that paths need no prefixes."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from lxml import etree
from w3lib.encoding import http_content_type_encoding

from recrawl.records.extract.paths import FOREIGN, PREFIX, PREFIXES
from recrawl.records.extract.truth import XPATH_FUNCTIONS, by_what_it_says, is_true

LAST_STEP = re.compile(r"(?P<parent>.*?)(?P<slashes>/*)(?P<name>[\w.*-]+)(?P<filter>(\[[^]]*\])*)")
BY_POSITION = re.compile(r"position\(|last\(|\[\s*\d+\s*\]")
ERROR_TAG = re.compile(r"^html$|error|fault$|exception", re.IGNORECASE)
ENVELOPE_DEPTH = 4
COUNT_OR_FLAG = re.compile(r"\s*(\d*|true|false)\s*")


class XmlDocument:
    def __init__(self, body: bytes, content_type: str = "") -> None:
        try:
            self.root: Any = _parse(body, None)
        except etree.XMLSyntaxError as error:
            # The document's own word comes first, as servers put a default charset on anything.
            charset = http_content_type_encoding(content_type)
            try:
                self.root = _parse(body.decode(charset or "utf-8").encode(), "utf-8")
            except (etree.XMLSyntaxError, UnicodeError):
                raise ValueError(f"it is not well-formed XML ({error.msg})") from None
        if b"xmlns:" in body:
            _mark_namesakes(self.root)
        elements: Iterator[Any] = self.root.iter()
        for element in elements:
            if element.tag is etree.Entity:
                raise ValueError(f"it uses the XML entity {element.text}, and entities are not expanded")
            element.tag = element.tag.rpartition("}")[2]
            for name in [name for name in element.attrib if name[0] == "{"]:
                (space, _, local), value = name[1:].rpartition("}"), element.attrib.pop(name)
                while local in element.attrib:
                    prefixes = (prefix for prefix, uri in element.nsmap.items() if prefix and uri == space)
                    local = f"{next(prefixes, 'xml')}_{local}"
                element.set(local, value)
        etree.cleanup_namespaces(self.root)

    def value(self, path: str) -> Any:
        found = self._find(path)
        if isinstance(found, list):
            found = found[0] if found else None
        if etree.iselement(found):
            found = "".join(map(str, found.itertext()))
        if isinstance(found, float):
            return None if math.isnan(found) else int(found) if found.is_integer() else found
        return found.strip() if isinstance(found, str) else found

    def holds(self, condition: str) -> bool | None:
        found = self._find(condition)
        if found == []:
            return None
        # An element without text says yes by being there.
        return is_true(self.value(condition) or isinstance(found, list)) is True

    def records(self, path: str | None, vouched: bool = False) -> list[Any]:
        if self.root.tag.lower() in ("html", "error", "fault"):
            raise ValueError("it is a web page or an error, not a listing")
        if not path and len(self.root) and not any(len(child) or child.attrib for child in self.root):
            raise ValueError("its root holds no records; set `records`")
        path = path or "/*/*"
        found = self._find(path)
        if not isinstance(found, list) or not all(map(etree.iselement, found)):
            raise ValueError(f"`records: {path}` must select elements")
        if not found and not self._is_empty_listing(path, vouched):
            raise ValueError(
                f"`records: {path}` matches nothing; "
                "if this is how the API says that there are no records, add a rule with `then: empty`"
            )
        return found

    def before_filter(self, path: str) -> list[Any]:
        """A filter may also tell records from a header row, or from namesakes inside them."""
        step = LAST_STEP.fullmatch(path.strip())
        if not step or not step["filter"] or BY_POSITION.search(step["filter"]):
            return []
        found = self._find(step["parent"] + step["slashes"] + step["name"])
        return list(found) if len({element.getparent() for element in found}) == 1 else []

    def holders(self, path: str) -> list[Any]:
        found = self._find(path)
        while (
            not found
            and (step := LAST_STEP.fullmatch(path.strip()))
            and (path := step["parent"])
            and step["slashes"]
        ):
            if len(found := self._find(path)) > 1 and found[0].getparent() is found[1].getparent():
                return list(found)
        ancestors = [each for record in found[:1] for each in record.iterancestors()]
        alike = (parent.findall(child.tag) for child, parent in reversed(list(pairwise(ancestors))))
        return next((each for each in alike if len(each) > 1), [])

    def around(self, path: str) -> dict[str, str]:
        """The texts and attributes near the root that are in none of these records, by their paths."""
        records, found = set(self._find(path)), dict[str, str]()
        level = [(f"/{self.root.tag}", self.root)]
        for _ in range(ENVELOPE_DEPTH):
            level = [(at, element) for at, element in level if element not in records]
            for at, element in level:
                found |= {at: (element.text or "").strip()} | {f"{at}/@{k}": v for k, v in element.items()}
            # What repeats is data, and says nothing of the listing.
            level = [
                (f"{at}/{child.tag}", child)
                for at, element in level
                for tags in [Counter(child.tag for child in element)]
                for child in element
                if tags[child.tag] == 1
            ]
        return found

    def record(self, path: str | None) -> Any:
        found = self.records(path or "/*")
        if len(found) != 1:
            raise ValueError("`detail.records` must find one element in it")
        return found[0]

    def complaint(self) -> str | None:
        return None

    def _find(self, path: str) -> Any:
        try:
            return self.root.xpath(by_what_it_says(path), extensions=XPATH_FUNCTIONS, smart_strings=False)
        except etree.XPathError as error:
            raise ValueError(f"`{path}` is no XPath that works here ({error})") from None

    def _is_empty_listing(self, path: str, vouched: bool) -> bool:
        """XML has no `[]`: take a container with nothing in it that could be a record or a message."""
        step = LAST_STEP.fullmatch(path.strip())
        if not step or any(ERROR_TAG.search(element.tag) and _says(element) for element in self._top()):
            return False
        if step["filter"] and self._find(step["parent"] + step["slashes"] + step["name"]):
            return True
        containers = self._find(step["parent"]) if step["parent"] else [self.root]
        if not containers and path.startswith("//") and not len(self.root):
            containers = [self.root]
        if not containers or (step["slashes"] == "/" and not step["parent"]):
            return False
        inside = [element for container in containers for element in container.iter()]
        if any(len({child.tag for child in element}) < len(element) for element in inside):
            return False
        return vouched or all(_holds_only_counts(container) for container in containers)

    def _top(self) -> list[Any]:
        return [self.root, *self.root]


def _parse(body: bytes, encoding: str | None) -> Any:
    # Without huge_tree, libxml2 refuses nesting past 256 levels and text nodes past 10 MB.
    parser = etree.XMLParser(
        encoding=encoding, resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    return etree.fromstring(body.lstrip(), parser)


def _mark_namesakes(root: Any) -> None:
    """Such as `media:title` beside `title`."""
    tags = {element.tag for element in root.iter(etree.Element)}
    names = Counter(tag.rpartition("}")[2] for tag in tags)
    for name in [name for name, spaces in names.items() if spaces > 1]:
        by_place = defaultdict(list)
        for element in root.iterdescendants("{*}" + name):
            parent = element.getparent()
            by_place[parent.tag].append(
                (element, None if element.prefix == parent.prefix else element.prefix)
            )
        for namesakes in by_place.values():
            if len(prefixes := {prefix for _, prefix in namesakes}) > 1:
                for element, prefix in namesakes:
                    element.set(PREFIXES, f" {' '.join(sorted(filter(None, prefixes)))} ")
                    if prefix:
                        element.attrib.update({PREFIX: prefix} | ({FOREIGN: ""} if None in prefixes else {}))


def _holds_only_counts(container: Any) -> bool:
    return all(
        COUNT_OR_FLAG.fullmatch(element.text or "") and (element is container or not element.attrib)
        for element in container.iter()
    ) and not any((inner.text or "").strip("0 \t\r\n") for inner in container.iterfind("*/*"))


def _says(element: Any) -> bool:
    return bool(len(element) or element.attrib or (element.text or "").strip() not in ("", "0", "false"))

"""The raw records of a page: for each, what was found, by field name."""

from typing import Any, NamedTuple

from jmespath.exceptions import JMESPathError

from recrawl.records.extract.feed_entries import FeedPart
from recrawl.records.extract.finders import finder
from recrawl.records.extract.jsonld import EntityPath
from recrawl.records.extract.operands import Computed, merged, operands_of
from recrawl.records.extract.page import Page
from recrawl.records.extract.page_records import PageRecord, Sheet
from recrawl.records.extract.paths import JsonPath, XPath, field_path
from recrawl.records.extract.pdf import pdf_content
from recrawl.records.extract.siblings import sibling_splits
from recrawl.source import Field, Source
from recrawl.source.sections.records import DataRecords
from recrawl.urls import with_query_in


class Scraped(NamedTuple):
    raws: list[dict[str, Any]]
    blank: bool
    base_url: str


class Scraper:
    def __init__(self, fields: dict[str, Field], records: str | DataRecords | None) -> None:
        self._fields = fields
        self._selector = records if isinstance(records, str) else None
        self._data = records if isinstance(records, DataRecords) else None
        self._feed = {name: FeedPart(field) for name, field in fields.items() if field.feed}
        bound = {name: field for name, field in fields.items() if not field.feed and field.value is None}
        splits = sibling_splits(fields)
        self._is_bound = bool(bound)
        self._paths = {
            name: field_path(name, field.path, splits.get(name), is_flag=field.type == "boolean")
            for name, field in bound.items()
            if not field.reads_markup
        }
        self._finders = {
            name: finder(name, field, splits.get(name), in_record=bool(self._selector), others=bound.values())
            for name, field in bound.items()
            if field.reads_markup or self._data
        }
        self._operands = {
            name: [XPath(path, in_record=bool(self._selector)) for path in paths]
            for name, field in bound.items()
            if (paths := operands_of(field))
        }
        self._contents = {name: field.content for name, field in fields.items() if field.content}
        self._has_columns = any(field.column for field in fields.values())
        self._links = [name for name, field in fields.items() if field.type == "url"]

    @classmethod
    def of(cls, source: Source) -> "Scraper":
        own = {name: field for name, field in source.fields.items() if field.from_ == "page"}
        return cls(own, source.site.records if source.site else None)

    def scrape(self, page: Page, feed_entry: dict[str, Any] | None = None) -> Scraped:
        document = page.json() if self._paths else None
        holds_many = bool(self._selector or self._data)
        base_url = page.location
        raws: list[dict[str, Any]]
        if document is not None:
            records = self._in_json(document) if holds_many else [document]
            raws = [{name: path.find(record) for name, path in self._paths.items()} for record in records]
        elif self._finders and page.is_html:
            sheet = Sheet(page, self._selector)
            raws = list(map(self.raw, self._in_html(sheet)))
            base_url = sheet.base_url if self._links else base_url
        elif self._contents and page.is_pdf and not holds_many:
            raws = [{name: pdf_content(page.body, form) for name, form in self._contents.items()}]
        else:
            raws = [] if holds_many else [{}]
        if holds_many:
            blank = not raws
        else:
            blank = self._is_bound and all(found in (None, "", []) for found in raws[0].values())
        empty = dict.fromkeys(self._fields)
        listed = {name: part.find(feed_entry) for name, part in self._feed.items()}
        return Scraped([merged(empty, raw, listed) for raw in raws], blank, base_url)

    def raw(self, record: PageRecord) -> dict[str, Any]:
        raw = {name: find(record) for name, find in self._finders.items()}
        for name in self._links:
            encoding, found = record.sheet.page.encoding, raw.get(name)
            if isinstance(found, str):
                raw[name] = with_query_in(encoding, found)
            elif isinstance(found, list):
                raw[name] = [
                    with_query_in(encoding, link) if isinstance(link, str) else link for link in found
                ]
        if not self._operands or (element := record.element) is None:
            return raw
        unmatched = (
            name for name, paths in self._operands.items() if not any(path.matches(element) for path in paths)
        )
        return Computed(raw, unmatched)

    def _in_json(self, document: Any) -> list[Any]:
        path = self._data.path if self._data and not self._data.css else self._selector
        try:
            records = JsonPath(path).find(document) if path else None
        except JMESPathError:
            return []
        return records if isinstance(records, list) else []

    def _in_html(self, sheet: Sheet) -> list[PageRecord]:
        data = self._data
        if data is None:
            return [PageRecord(sheet, node) for node in sheet.nodes if not self._is_header(sheet, node)]
        if data.css:
            found = sheet.in_scripts(sheet.root, data.css, data.attr, JsonPath(data.path or "@"))
            items = found if isinstance(found, list) else [found] if isinstance(found, dict) else []
            return [PageRecord(sheet, sheet.root, item) for item in items]
        if not (expression := data.jsonld or data.microdata):
            return []
        type_name, _, rest = expression.partition(".")
        graph, path = sheet.graph("jsonld" if data.jsonld else "microdata"), EntityPath(rest)
        return [
            PageRecord(sheet, sheet.root, item, graph, (type_name, owner))
            for owner in graph.all_of(type_name)
            for item in path.values(owner, graph, many=True)
        ]

    def _is_header(self, sheet: Sheet, node: Any) -> bool:
        grid = sheet.grid_of(node) if self._has_columns else None
        return grid is not None and not grid.holds_values(node)

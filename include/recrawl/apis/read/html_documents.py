"""An answer that is a web page. Paths are CSS selectors, and records are scraped as a site's are."""

import re
from typing import Any

from selectolax.lexbor import SelectolaxError

from recrawl.fetch.messages import Response
from recrawl.records.extract.page import Page
from recrawl.records.extract.scrape import Scraper
from recrawl.source import Source

_LAST_STEP = re.compile(r"(?:[\s>]+tbody)?[\s>]+[^\s>]+$")
# The last step without its conditions: a row or an item by its tag, and anything else by its first class.
_CONDITIONS = re.compile(r"(\b(?:tr|li)|\.[\w-]++)(?:\.[\w-]+|\[[^]]*]|:[\w-]+(?:\(.*\))?)+$")
_VALUE_IN = {"a": "href", "link": "href", "input": "value", "meta": "content"}


class HtmlDocument:
    def __init__(self, source: Source, response: Response, body: bytes) -> None:
        self._source = source
        self._page = Page(response.url, body, response.content_type)

    def value(self, path: str) -> Any:
        """A link's address, a form field's value, or an element's text."""
        if (node := self._page.tree.css_first(path)) is None:
            return None
        attribute = _VALUE_IN.get(node.tag or "")
        return node.attributes.get(attribute) if attribute else node.text().strip()

    def holds(self, condition: str) -> bool:
        return self._page.tree.css_first(condition) is not None

    def records(self, path: str | None, vouched: bool = False) -> list[Any]:
        assert path
        if not self._page.is_html:
            raise ValueError("it is not HTML; is `api.format` right?")
        raws = Scraper(self._source.fields, path).scrape(self._page).raws
        if not (raws or vouched or self.holds(path) or self._has_empty_list(path)):
            raise ValueError(
                f"`records: {path}` matches nothing; if this page means no records, add a rule with "
                "`then: empty` whose `when` selects what says so"
            )
        return raws

    def before_filter(self, path: str) -> list[Any]:
        """The texts of the elements like those that the selector picks: for `#list tr.open`, every row."""
        try:
            alike = self._page.tree.css(_CONDITIONS.sub(r"\1", path.strip()))
        except SelectolaxError:
            return []
        return [text for node in alike if (text := node.text().strip())]  # Some tables are padded.

    def holders(self, path: str) -> list[Any]:
        return []

    def record(self, path: str | None) -> Any:
        raise ValueError("a detail cannot be read from HTML")

    def complaint(self) -> str | None:
        return None

    def _has_empty_list(self, path: str) -> bool:
        """Whether what would hold the records is there, as it is not on a block page or an error page."""
        holder = _LAST_STEP.sub("", path.strip())
        try:
            return bool(re.search(r"[#.\[]|table", holder)) and self.holds(holder)
        except SelectolaxError:
            return False

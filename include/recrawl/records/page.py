"""A fetched page, parsed when first needed and only once."""

import re
from typing import Any

from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

from recrawl.records import json
from recrawl.records.text import clean, collapse

_UNTELLING_TYPES = ("", "text/plain", "application/octet-stream")
_HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|head|body|!--)", re.IGNORECASE)
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*[\[{]")


class Page:
    # No cached_property: before Python 3.12 its lock is shared by all pages, so threads would parse in turn.
    def __init__(self, url: str, body: bytes, content_type: str) -> None:
        self.url = url
        self.body = body
        self.content_type = content_type
        self._text: str | None = None
        self._tree: LexborHTMLParser | None = None

    @property
    def is_html(self) -> bool:
        media_type = self.content_type.partition(";")[0].strip().lower()
        return "html" in media_type or (media_type in _UNTELLING_TYPES and bool(_HTML_START.match(self.body)))

    @property
    def text(self) -> str:
        if self._text is None:
            self._text = html_to_unicode(self.content_type, self.body)[1]
        return self._text

    @property
    def tree(self) -> LexborHTMLParser:
        if self._tree is None:
            self._tree = LexborHTMLParser(self.text)
        return self._tree

    @property
    def title(self) -> str:
        node = self.tree.css_first("title") if self.is_html else None
        return clean(collapse(node.text())) if node else ""

    def json(self) -> Any:
        """The body as a JSON object or array, whatever its Content-Type says; None if it is neither."""
        try:
            return json.loads(self.body) if _JSON_START.match(self.body) else None
        except ValueError:
            return None

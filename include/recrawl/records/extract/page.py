"""A fetched page, parsed when first needed and only once."""

import codecs
import re
from collections.abc import Iterable
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode
from w3lib.encoding import html_body_declared_encoding, html_encoding, html_to_unicode

from recrawl.records import json
from recrawl.records.extract.prescan import PageTooDeep, prescan, refuse_if_too_deep
from recrawl.records.values.text import clean, collapse

__all__ = ["Page", "PageTooDeep", "href_of"]

_UNTELLING_TYPES = ("", "text/plain", "application/octet-stream")
_HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|head|body|!--)", re.IGNORECASE)
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*[\[{]")
# To a parser of HTML, <script/> opens an element. </br> would make a second one.
_SELF_CLOSED = re.compile(rb"<(?!br\b)(\w++)([^<>]*)/>")
_PIECE = 16_384


class Page:
    # No cached_property: before Python 3.12 its lock is shared by all pages, so threads would parse in turn.
    def __init__(self, url: str, body: bytes, content_type: str, landed: str | None = None) -> None:
        self.url, self._landed = url, landed
        self.body = body
        self.content_type = content_type
        media_type = content_type.partition(";")[0].strip().lower()
        self.is_html = "html" in media_type or (
            media_type in _UNTELLING_TYPES and bool(_HTML_START.match(body))
        )
        self._encoding: str | None = None
        self._tree: LexborHTMLParser | None = None
        self._declarations = 0
        self._declaring: LexborNode | LexborHTMLParser | None = None

    @property
    def location(self) -> str:
        """What its relative links start from."""
        return self._landed or self.url

    def belongs_to(self, address: str, landed: str) -> None:
        """After a temporary redirect, its records keep the address that was asked for."""
        self.url, self._landed = address, self._landed if landed == address else landed

    @property
    def is_pdf(self) -> bool:
        return b"%PDF-" in self.body[:1024]

    @property
    def encoding(self) -> str:
        self._encoding = self._encoding or html_encoding(self.content_type, self.body)
        return self._encoding

    @property
    def text(self) -> str:
        return html_to_unicode(self.content_type, self.body)[1]

    @property
    def utf8(self) -> bytes:
        """The text in UTF-8, which most bodies are already."""
        if self.encoding == "utf-8" and _is_utf8(self.body):
            return self.body.removeprefix(codecs.BOM_UTF8)
        return self.text.encode(errors="ignore")

    def may_have_garbled(self, found: Iterable[object]) -> bool:
        """Whether the body belies the encoding in which these values were read."""
        texts = (text for text in map(str, found) if not text.isascii())
        if not self.is_html or self.body.isascii() or self.encoding.startswith(("utf-16", "utf-32")):
            return False
        if self.encoding == "utf-8":
            return any("\ufffd" in text for text in texts) and not _is_utf8(self.body)
        if not any(texts):
            return False
        declared = html_body_declared_encoding(self.body)
        if declared is None or declared in (self.encoding, "utf-8"):
            return _is_utf8(self.body)
        return _is_utf8(self.body) or self.body.decode(declared, "replace") != self.text

    @property
    def tree(self) -> LexborHTMLParser:
        """Raises PageTooDeep."""
        if self._tree is None:
            html = self.utf8
            if "xhtml" in self.content_type.lower():
                html = _SELF_CLOSED.sub(rb"<\1\2></\1>", html)
            found = prescan(html)
            refuse_if_too_deep(html, found)
            self._tree, self._declarations = LexborHTMLParser(html), found.declarations
        return self._tree

    @property
    def declaring(self) -> LexborNode | LexborHTMLParser:
        """Where to search for <link> and <meta>: the head, if it has all of them, and else the whole tree."""
        if self._declaring is None:
            head = self.tree.head
            has_all = head is not None and len(head.css("link, meta")) == self._declarations
            self._declaring = head if head is not None and has_all else self.tree
        return self._declaring

    @property
    def title(self) -> str:
        try:
            node = self.tree.css_first("title") if self.is_html else None
        except PageTooDeep:
            return ""
        return clean(collapse(node.text())) if node else ""

    def json(self) -> Any:
        """The body as a JSON object or array, whatever its Content-Type says; None if it is neither."""
        try:
            return json.loads(self.body) if _JSON_START.match(self.body) else None
        except ValueError:
            return None


def href_of(node: LexborNode) -> str:
    """The selector `[href]` also matches SVG's `xlink:href`."""
    attributes = node.attributes
    return attributes.get("href", attributes.get("xlink:href")) or ""


def _is_utf8(data: bytes) -> bool:
    """Piece by piece, since one emoji makes a whole text take four bytes a character."""
    view, at = memoryview(data), 0
    try:
        while at < len(data):
            at += codecs.utf_8_decode(view[at : at + _PIECE], "strict", at + _PIECE >= len(data))[1]
    except UnicodeDecodeError:
        return False
    return True

"""How a link to a further page is written and labelled."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

NUMBERED = re.compile(
    r"(?i)(?:[?&](?:[\w-]*page[\w-]*|pg|p)=|[/_-](?:page|seite|pagina|index)[/_-]?)(\d{1,9})(?=[/&.]|$)"
)
OFFSET = re.compile(
    r"(?i)[?&][\w-]*(?:page|offset|start|skip|from|after|cursor|updated-max|max_id)[\w-]*=(?=[^&])"
)
_NAMED_NEXT = re.compile(r"(?i)(?:^|[\W_])next")
_NAMED_PREVIOUS = re.compile(r"(?i)(?:^|[\W_])prev(?!iew)")
_NEXT = (
    "next|older|less recent|weiter|nächste|ältere|suivante?|siguiente|successiv[ao]|próxim[ao]|volgende"
    "|nästa|neste|næste|następna|další|следующая|далее|次へ|次のページ|下一[页頁]|다음"
)
_PAGE = r"page|p[aá]gina|seite|sid[ae]|str[ao]na|страница|posts|comments|entries|results|beiträge|\d+"
_SAYS_NEXT = re.compile(
    rf"(?i)\W*(?:(?:{_PAGE}) )?(?:{_NEXT})(?: (?:{_PAGE}))?\W*|[›→>⟩]"
    r"|\W*(?:(?:go to )?next page|load more)\b.*"
)


def is_called_next(node: LexborNode) -> bool:
    attributes = node.attributes
    texts = (node.text(strip=True)[:40], attributes.get("aria-label") or "")
    names = f"{attributes.get('rel')} {attributes.get('class')}"
    return bool(_NAMED_NEXT.search(names)) or any(map(_SAYS_NEXT.fullmatch, texts))


def is_called_previous(node: LexborNode) -> bool:
    attributes = node.attributes
    names = f"{attributes.get('rel')} {attributes.get('class')} {node.text(strip=True)[:40]}"
    return bool(_NAMED_PREVIOUS.search(names))

"""What a record's values say in a condition, where flags and numbers may come as text."""

import re
from decimal import Decimal
from operator import eq, ge, gt, le, lt, ne
from typing import Any

from recrawl.records.raw import is_element
from recrawl.records.values.scalars import BOOLEANS
from recrawl.records.values.text import Unreadable

# How exports write a zero, a null, a no, or the date of something that has not happened.
_NOTHING = re.compile(
    r"-?|-?0[-0.,:/ tz+]*|0001-01-01[0:. tz+]*|null|\\n|none|nil|na[nt]?|n/a|<na>|undefined"
    r"|falsch|nein|faux|non|falso|onwaar|nee"
)
# `[?active]` asks for a yes, where `[?price]` asks for any value, and 0 is one.
NAMED_LIKE_A_FLAG = re.compile(
    r"(?:[Ii]s|[Hh]as|[Cc]an|[Ii]n)[_A-Z].*|(?i:.*(?:[^e]ed|[ai]ble|ive|public|valid|current|online|hidden|draft|flag))"
)
# The spellings that have one meaning, whatever the locale.
_NUMBER = re.compile(
    r"\s*([-+]?(?:\d+(?:\.\d*|,\d\d?)?|\.\d+)(?:[eE][-+]?\d\d?)?)(?:\s?[€$£%]| [A-Z]{3})?\s*"
)
_OPERATORS = {"=": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}
_TEXT = r""""[^"]*"|'[^']*'"""
_STEPS = r"(?:@|\.?//?)?[^\W\d][\w@./-]*+"
# A plain path that is a whole operand of not(), `and` or `or`, perhaps with what it is compared to.
_OPERAND = re.compile(
    rf"{_TEXT}|(?P<lead>(?:^|\[|(?:\bnot\s*|(?<![\w-]))\(|(?<![\w-])(?:and|or)\s)\s*)(?P<path>{_STEPS})"
    rf"(?:\s*(?P<sign>!?=|[<>]=?)\s*(?:(?P<text>{_TEXT})|(?P<flag>(?:true|false)\(\))|(?P<number>-?\d*\.?\d+)))?"
    r"(?=\s*(?:$|\]|\)(?!\s*[/\[])|(?P<goes_on>and|or)\s))"
)


def is_true(value: Any) -> bool | Unreadable:
    """0 and "false" are false, though JMESPath and XPath hold them true."""
    if is_element(value):
        # An empty element is a mark, unless it stands for a null.
        is_null = any(name.endswith("nil") and said == "true" for name, said in value.attrib.items())
        value = _text_of(value) or not is_null
    if isinstance(value, str):
        text = value.strip().lower()
        return BOOLEANS.get(text) != "false" and not _NOTHING.fullmatch(text)
    if isinstance(value, dict) and value.get("Valid") is False:  # A null, as Go's database/sql writes it.
        return False
    return value if isinstance(value, Unreadable) else bool(value)


def as_number(value: Any) -> Decimal | None:
    if isinstance(value, str):
        found = _NUMBER.fullmatch(value)
        return Decimal(found[1].replace(",", ".")) if found else None
    return Decimal(value) if type(value) in (int, Decimal) else None


def as_numbers(values: list[Any]) -> list[Any]:
    """If all are numbers or their digits, so that "9" comes before "12". Else the same list."""
    numbers = list(map(as_number, values))
    return values if None in numbers else numbers


def by_what_it_says(xpath: str) -> str:
    """To XPath, an element is true by being there, its padding counts, and texts have no order."""

    def operand(found: re.Match[str]) -> str:
        lead, path, sign, text, flag, goes_on = found.group("lead", "path", "sign", "text", "flag", "goes_on")
        if text:
            return f"{lead}compares({path}, '{sign}', {text})"
        if number := found["number"]:
            return f"{lead}measures({path}, '{sign}', '{number}')"
        if flag:
            return f"{lead}holds({path}) {sign} {flag}"
        before = xpath[: found.end()]
        if before.count("[") == before.count("]"):
            is_flag = goes_on or re.search(r"\w", lead or "")
        else:
            is_flag = path and ("not" in lead or NAMED_LIKE_A_FLAG.fullmatch(re.split("[/@]", path)[-1]))
        return f"{lead}holds({path})" if is_flag else found[0]

    return _OPERAND.sub(operand, xpath)


def _text_of(match: Any) -> str:
    return ("".join(match.itertext()) if is_element(match) else str(match)).strip()


def _holds(_: Any, matches: list[Any]) -> bool:
    return any(map(is_true, matches))


def _compares(_: Any, matches: list[Any], sign: str, literal: str) -> bool:
    pairs = ([_text_of(match), literal.strip()] for match in matches)
    if sign not in ("=", "!="):
        pairs = (as_numbers(pair) for pair in pairs if all(pair))
    return any(_OPERATORS[sign](*pair) for pair in pairs)


def _measures(_: Any, matches: list[Any], sign: str, literal: str) -> bool:
    """To XPath, 1,299.00 is no number, and so neither above nor below any."""
    from lxml import etree

    texts = list(map(_text_of, matches))
    numbers = list(map(as_number, texts))
    for text, number in zip(texts, numbers, strict=True):
        if number is None and sign not in ("=", "!=") and re.search(r"\d", text):
            raise etree.XPathEvalError(f"{text[:40]!r} is no plain number; translate() can make it one")
    return any(sign == "!=" if each is None else _OPERATORS[sign](each, Decimal(literal)) for each in numbers)


XPATH_FUNCTIONS: dict[Any, Any] = {
    (None, "holds"): _holds,
    (None, "compares"): _compares,
    (None, "measures"): _measures,
}

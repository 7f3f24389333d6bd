"""Numbers, as machines, people and spreadsheets write them. What could mean two things is refused."""

import math
import re
import unicodedata
from decimal import Decimal
from functools import cache
from typing import Any

from recrawl.records.text import Unreadable, collapse

MAX_DIGITS = 1000  # On either side of the point.
BIGINT = range(-(2**63), 2**63)

_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,6})?")
_PARTS = re.compile(r"(?P<before>\D*?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<after>\D*)")
_ONE_GROUP = re.compile(r"(?!0)\d{1,3}[.,]\d{3}")
_GROUPED = re.compile(r"(?!0)(?:\d{1,3}(?:_\d{3})+|\d{1,2}(?:_\d\d)+_\d{3})")  # Western, Indian.
_SPELLINGS = str.maketrans("−–’，．٬٫", "--',.,.", "\u200e\u200f\u061c")
_CURRENCY_WORDS = {"kr", "zł", "kč", "lei", "fr", "rs", "rp", "rm", "руб", "грн", "원", "円", "元"}
_COMMA_GROUPING_CURRENCIES = set("£$¥￥₩₹원円元")
_NOT_A_NUMBER = "is not a number; set extract to pick the number out, or map"
_AMBIGUOUS = "has a separator that could be read in two ways; set locale"


def read_decimal(value: Any, locale: str | None) -> str:
    number = _number(value, locale, whole=False)
    return f"{number if number else number.copy_abs():f}"


def read_integer(value: Any, locale: str | None) -> str:
    number = _number(value, locale, whole=True)
    if number != int(number):
        raise Unreadable("is not a whole number; set type: decimal")
    if int(number) not in BIGINT:
        raise Unreadable("is beyond the range of a bigint; set type: decimal or text")
    if isinstance(value, str) and int(number.as_tuple().exponent) > 0:
        raise Unreadable("has an exponent, so a spreadsheet may have dropped digits; set type: decimal")
    return str(int(number))


def read_float(value: Any, locale: str | None) -> str:
    number = _number(value, locale, whole=False)
    nearest = float(number) + 0.0  # The sum turns -0.0 into 0.0.
    digits = len("".join(map(str, number.as_tuple().digits)).rstrip("0")) or 1
    # 0.1 and C's 0.10000000000000001 both name a double; 9007199254740993 names none.
    if math.isinf(nearest) or number not in (Decimal(repr(nearest)), Decimal(f"{nearest:.{digits - 1}e}")):
        raise Unreadable("would be rounded as a float; set type: decimal")
    return repr(nearest)


def is_storable(number: Decimal) -> bool:
    return (
        number.is_finite()
        and number.adjusted() < MAX_DIGITS
        and int(number.as_tuple().exponent) >= -MAX_DIGITS
    )


def without_scale(number: str) -> str:
    """1.50 as 1.5. Decimal.normalize() would round to 28 digits."""
    return number.rstrip("0").rstrip(".") if "." in number else number


def _number(value: Any, locale: str | None, *, whole: bool) -> Decimal:
    if isinstance(value, str):
        if len(value) > 3 * MAX_DIGITS:
            raise Unreadable(_NOT_A_NUMBER)
        number = _parse(value, locale, whole=whole)
    elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        number = Decimal(str(value) if isinstance(value, float) else value)
    else:
        raise Unreadable(_NOT_A_NUMBER)
    if not number.is_finite():
        raise Unreadable("is NaN or infinite; set type: text")
    if not is_storable(number):
        raise Unreadable(f"has more than {MAX_DIGITS} digits; set type: text")
    return number


def _parse(text: str, locale: str | None, *, whole: bool) -> Decimal:
    point = _decimal_symbol(locale) if locale else "."
    text = collapse(text.translate(_SPELLINGS))
    plain = text if point == "." else text.replace(".", "_").replace(",", ".")
    if _PLAIN.fullmatch(plain):
        if whole and not locale and _ONE_GROUP.fullmatch(text.lstrip("+-")):
            raise Unreadable(_AMBIGUOUS)
        return Decimal(plain)
    parts = _PARTS.fullmatch(re.sub(r"(?<=\d)[.,]--?(?!\d)", "", text))  # "12,-" is a round price.
    if not parts or (parts["digits"][0] in ".," and parts["before"][-1:].isalpha()):
        return _parse_after_abbreviation(parts, locale, whole=whole)
    negative, currency = _sign_and_currency(parts["before"], parts["after"])
    digits = parts["digits"]
    if not locale and _ONE_GROUP.fullmatch(digits):
        thousands = whole or not _COMMA_GROUPING_CURRENCIES.isdisjoint(currency)
        if "." in digits or not thousands:
            raise Unreadable(_AMBIGUOUS)
    integer, _, fraction = digits.partition(point)
    separators = set(re.findall(r"\D", integer))
    grouped = len(separators) == 1 and _GROUPED.fullmatch(re.sub(r"\D", "_", integer))
    if (separators and not grouped) or (fraction and not fraction.isdecimal()):
        raise Unreadable(
            "is not written as this locale writes numbers; check locale" if locale else _AMBIGUOUS
        )
    return Decimal(("-" if negative else "") + re.sub(r"\D", "", integer) + "." + fraction)


def _parse_after_abbreviation(parts: re.Match[str] | None, locale: str | None, *, whole: bool) -> Decimal:
    """In "Rs.500" the point ends the abbreviation; in "USD.50" it may not."""
    if not parts or parts["before"].lower() not in _CURRENCY_WORDS or parts["digits"][0] != ".":
        raise Unreadable(_NOT_A_NUMBER)
    return _parse(f"{parts['before']} {parts['digits'][1:]}{parts['after']}", locale, whole=whole)


def _sign_and_currency(before: str, after: str) -> tuple[bool, str]:
    """Only a sign and a currency may stand round a number: "k", "%" or "from" would change its meaning."""
    brackets = before.count("(") == 1 and after.count(")") == 1
    if brackets:
        before, after = before.replace("(", ""), after.replace(")", "")
    minuses = (before + after).count("-") + brackets
    words = [
        word.removesuffix(".") for word in f"{before.replace('+', '', 1)} {after}".replace("-", " ").split()
    ]
    if minuses + before.count("+") > 1 or " -" in after or not all(map(_is_currency, words)):
        raise Unreadable(_NOT_A_NUMBER)
    return minuses == 1, "".join(words)


def _is_currency(word: str) -> bool:
    if word and unicodedata.category(word[-1]) == "Sc" and word[-1] not in "¢￠":
        return len(word) == 1 or (
            word[-1] == "$" and word[:-1] in ("US", "CA", "AU", "NZ", "HK", "NT", "MX", "A", "C", "R", "S")
        )
    if word.lower() in _CURRENCY_WORDS:
        return True
    from babel.numbers import is_currency

    return is_currency(word)


@cache
def _decimal_symbol(locale: str) -> str:
    from babel.numbers import get_decimal_symbol

    return get_decimal_symbol(locale.replace("-", "_"))

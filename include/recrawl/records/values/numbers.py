"""Numbers, as machines, people and spreadsheets write them. What could mean two things is refused."""

import math
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any

from recrawl.records.values.text import Unreadable, collapse

MAX_DIGITS = 1000  # On either side of the point.
BIGINT = range(-(2**63), 2**63)

_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,6})?")
_PARTS = re.compile(r"(?P<before>\D*?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<after>\D*)")
_ONE_GROUP = re.compile(r"(?!0)\d{1,3}[.,]\d{3}")
_GROUPED = re.compile(r"(?!0)(?:\d{1,3}(?:_\d{3})+|\d{1,2}(?:_\d\d)+_\d{3})")  # Western, Indian.
_ROUND_PRICE = re.compile(r"(?<=\d)[.,]--?(?!\d)")  # 12,-
_ABBREVIATION = re.compile(r"^(kr|fr|rs|rp)\.", re.IGNORECASE)  # Rs.500 is not half a rupee.
_LOOSE_DASH = re.compile(r"^\D*–\s\D*\d|\d[.,]\d\d–")  # A separator, or the start of a range.
_SPELLINGS = str.maketrans("−–’，．٬٫", "--',.,.", "\u200e\u200f\u061c")
_CURRENCY_WORDS = {"kr", "zł", "kč", "lei", "fr", "rs", "rp", "rm", "руб", "грн", "원", "円", "元"}
_NATIONAL_SYMBOL = re.compile(r"(?:US|CA|AU|NZ|HK|NT|MX|[ACRS])\$|(?:JP|CN)¥|\$(?:US|CA|AU)|£GB")
_COMMA_GROUPING_CURRENCIES = {
    "£",
    "$",
    "US$",
    "USD",
    "GBP",
    "¥",
    "￥",
    "円",
    "JPY",
    "₩",
    "원",
    "KRW",
    "₹",
    "元",
}
_ACCOUNTING = re.compile(r"[.,]\d\d$")
_NOT_A_NUMBER = "is not a number; set extract to pick the number out, or map"
_AMBIGUOUS = "has a separator that could be read in two ways; set locale"
_DASH = "has a dash that may be no minus; set extract to pick the number out"
_POINT = "has a point after its currency that may be no decimal point; set extract to pick the number out"
_FOREIGN = "is not written as this locale writes numbers; check locale"


class MachineText(str):
    """From an attribute, which a program wrote: a point in it is a decimal point."""

    __slots__ = ()


def as_machines_write(text: str) -> str:
    return MachineText(text) if is_ambiguous_to_readers(text) else text


def is_ambiguous_to_readers(text: str) -> bool:
    """1.299 is more than a thousand in half of the world."""
    return "." in text[-6:] and bool(_ONE_GROUP.fullmatch(text.strip().lstrip("+-−")))


def check_shown(value: Any) -> None:
    """For a number that a page shows, in no known locale."""
    if type(value) is str and is_ambiguous_to_readers(value):
        raise Unreadable(_AMBIGUOUS)


def settled(shown: str, stated: str | None) -> str:
    """What an element states for machines, where that is one of two ways to read what it shows."""
    if not stated or not _PLAIN.fullmatch(stated := stated.strip()):
        return shown
    readings = {}
    for locale in (None, "en", "de"):
        with suppress(Unreadable):
            readings[locale] = _number(shown, locale, whole=False)
    is_open = None not in readings or is_ambiguous_to_readers(shown)
    return as_machines_write(stated) if is_open and Decimal(stated) in readings.values() else shown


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
    point, group = _symbols(locale) if locale else (".", ",")
    shown, text = text, collapse(text.translate(_SPELLINGS))
    plain = text if point == "." else text.replace(".", "_").replace(",", ".")
    if _PLAIN.fullmatch(plain):
        if whole and not locale and _ONE_GROUP.fullmatch(text.lstrip("+-")):
            raise Unreadable(_AMBIGUOUS)
        return Decimal(plain)
    parts = _PARTS.fullmatch(_ABBREVIATION.sub(r"\1 ", _ROUND_PRICE.sub("", text)))
    if not parts or (parts["digits"][0] in ".," and parts["before"][-1:].isalpha()):
        raise Unreadable(_NOT_A_NUMBER)
    before, digits, after = parts.groups()
    negative, currency = _sign_and_currency(before, digits, after)
    if negative and _LOOSE_DASH.search(shown):
        raise Unreadable(_DASH)
    # $.99 is common, but ₹.500 is five hundred.
    if digits[0] in ".," and before.strip().lower().endswith(("₹", "₨", "rs")):
        raise Unreadable(_POINT)
    unclear = _FOREIGN if locale else _AMBIGUOUS
    if _ONE_GROUP.fullmatch(digits):
        evident = "," if whole or currency in _COMMA_GROUPING_CURRENCIES else ""
        if digits[-4] not in (point + group if locale else evident):
            raise Unreadable(unclear)
    integer, _, fraction = digits.partition(point)
    separators = set(re.findall(r"\D", integer))
    grouped = len(separators) == 1 and _GROUPED.fullmatch(re.sub(r"\D", "_", integer))
    if (separators and not grouped) or (fraction and not fraction.isdecimal()):
        raise Unreadable(_NOT_A_NUMBER if separators == {" "} and not fraction else unclear)
    return Decimal(("-" if negative else "") + re.sub(r"\D", "", integer) + "." + fraction)


def _sign_and_currency(before: str, digits: str, after: str) -> tuple[bool, str]:
    """Only a sign and a currency may stand round a number: "k", "%" or "from" would change its meaning."""
    brackets = before.count("(") == 1 and after.count(")") == 1
    if brackets:
        before, after = before.replace("(", ""), after.replace(")", "")
    minuses = (before + after).count("-") + brackets
    around = f"{before.replace('+', '', 1)} {after.removeprefix('-')}"
    words = [word.removesuffix(".") for word in around.replace("-", " ", before.count("-")).split()]
    if minuses + before.count("+") > 1 or not all(map(_is_currency, words)):
        raise Unreadable(_NOT_A_NUMBER)
    # (12.00) and 12.00- are an accountant's negatives, but (12) is as likely a count of reviews.
    if (brackets or "-" in after) and not (_ACCOUNTING.search(digits) or (brackets and words)):
        raise Unreadable(_NOT_A_NUMBER)
    return minuses == 1, "".join(words)


def _is_currency(word: str) -> bool:
    if len(word) == 1 and unicodedata.category(word) == "Sc":
        return word not in "¢￠"
    return (
        word.lower() in _CURRENCY_WORDS or bool(_NATIONAL_SYMBOL.fullmatch(word)) or word in _currency_codes()
    )


@cache
def _currency_codes() -> set[str]:
    from babel.numbers import list_currencies

    return list_currencies()


@cache
def _symbols(locale: str) -> tuple[str, str]:
    from babel.numbers import get_decimal_symbol, get_group_symbol

    return get_decimal_symbol(locale), get_group_symbol(locale)

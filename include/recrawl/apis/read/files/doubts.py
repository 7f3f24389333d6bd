"""What a well-formed file may hide: a column that is gone, a total, or numbers with two readings."""

import re
from collections.abc import Collection, Iterable
from itertools import chain, repeat
from typing import Any

from recrawl.apis.read.csv_headers import Wanted
from recrawl.records.shapes.columns import column_name
from recrawl.records.shapes.widening import typed

_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|합계|合計|合计):?", re.IGNORECASE)
# Each is searched for among cells that stand one to a line.
_EITHER = re.compile(r"^[+-]?[1-9]\d{0,2}\.\d{3}$", re.MULTILINE)
_GROUPED = re.compile(r"^[+-]?[1-9]\d{0,2},\d{3}$", re.MULTILINE)
_POINT = re.compile(r"^[+-]?(?:[\d,]*\.(?:\d\d?|\d{4,})|(?:0?|[\d,]{4,})\.\d{3})$", re.MULTILINE)
_COMMA = re.compile(r"^[+-]?(?:[\d. ]+,(?:\d\d?|\d{4,})|(?:0|[\d. ]{4,}),\d{3})(?:\s?[€%])?$", re.MULTILINE)


def why_renamed(header: Collection[str], wanted: Wanted) -> str:
    """A file may lack a column that is not required. That is in doubt if it has another in its stead."""
    unread = [name for name in header if name not in wanted.names or name in wanted.learned]
    for key, columns in wanted.expected if unread else ():
        if columns.isdisjoint(header):
            return (
                f"a file has no column {' or '.join(sorted(columns))}, and nothing in `fields` reads its "
                f"{str(unread)[:300]}. If that was renamed, name both in {key}, as in `old || new`, "
                "and if a file may lack it, set `may_vanish: true` on its field"
            )
    return ""


def refuse_total(last: dict[str, Any], wanted: Wanted) -> None:
    """A key that is learned would become text to take it in, where a declared type would reject it."""
    for name in sorted(wanted.needed - wanted.declared):
        if _TOTAL.fullmatch(label := str(last.get(name)).strip()):
            raise ValueError(
                f"its row with the {name} `{label}` looks like a total; to leave that out, set "
                f"`api.ignore_rows: '^{label}(?!\\w)'`, and if it is a record, name `{name}` in `fields`"
            )


class Points:
    """Refuses a file in which 1.299 may be more than a thousand. It sees each batch before that is used."""

    def __init__(self, wanted: Wanted, *, has_semicolons: bool = False) -> None:
        self._wanted, self._has_semicolons = wanted, has_semicolons
        self._pointed: set[str] = set()  # the columns with a number such as 12.5
        self._doubtful: dict[str, str] = {}
        self._texts = set(wanted.texts)

    def check(self, records: list[dict[str, Any]]) -> None:
        wanted = self._wanted
        self._check_wholes(records)
        learned = records[0].keys() - wanted.declared - self._texts if wanted.keeps_all else set()
        for name in sorted((wanted.fractions | learned) - self._pointed):
            cells = list(map(dict.get, records, repeat(name)))
            if "." not in (text := _lines(cells)):
                continue
            if name in learned and typed(column_name(name), cells, textual=True).get("type") != "decimal":
                self._texts.add(name)
                self._doubtful.pop(name, None)
            elif _POINT.search(text):
                self._pointed.add(name)
                self._doubtful.pop(name, None)
            elif found := _EITHER.search(text):
                self._doubtful.setdefault(name, found[0])
        if self._doubtful and (sign := self._sign_of_commas(records)):
            name, value = next(iter(self._doubtful.items()))
            raise ValueError(
                f"{value} in its column {name} could be {value.replace('.', '')}, as the file {sign}; "
                "name that column in `fields`, with `type: decimal` and a `locale`: "
                "de if the point groups thousands, else en"
            )

    def _check_wholes(self, records: list[dict[str, Any]]) -> None:
        for name in sorted(self._wanted.wholes):
            found = _GROUPED.search(_lines(map(dict.get, records, repeat(name))))
            if found and (sign := self._sign_of_commas(records)):
                raise ValueError(
                    f"{found[0]} in its column {name} could be {found[0][:-4]}, as the file {sign}; "
                    "give that field a `locale`: en if the comma groups thousands, else de"
                )

    def _sign_of_commas(self, records: list[dict[str, Any]]) -> str | None:
        if comma := _COMMA.search(_lines(chain.from_iterable(map(dict.values, records)))):
            return f"also has {comma[0]}"
        return "is separated by semicolons" if self._has_semicolons and not self._pointed else None


def _lines(cells: Iterable[Any]) -> str:
    return "\n".join([cell.strip() for cell in cells if type(cell) is str])

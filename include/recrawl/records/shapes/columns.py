"""The name and the type of a column for some values, and which objects are spread over several."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from typing import Any

from recrawl.records.extract.paths import FOREIGN, PREFIX, PREFIXES, has_value
from recrawl.records.values.times import DAY_AND_HOUR, TimeReader
from recrawl.source.checks.fields import MAX_COLUMN_BYTES, is_reserved

DEEPEST_ELEMENT = 10  # of XML; one that lies deeper gives only its text
MAX_COLUMNS = 500
NAMING_KEYS = ("id", "login", "name", "title")
_MOST_FLATTENED = 8
_ID = re.compile(r"^\d|\d{4}|[_:#-]\d{3}|@.*\.|^(?=.*\d)[0-9a-f-]{8,}$", re.IGNORECASE)
_WRAPPERS = ("attributes", "properties", "fields", "node", "_source")
_TIME_NAME = re.compile(r"(?:_at|_on|date|time|timestamp|_ts|updated|modified|created)$")
_MAY_BE_A_SPAN = re.compile(r"[T ][\d:]{2,5}-")  # 10:00-12:00
_CODE_NAME = re.compile(r"zip|post_?code|postal|phone|code$|sku|isbn|gtin|ean$|version|_no$")
_AMOUNT_NAME = re.compile(r"price|amount|cost|rate|ratio|weight|score|balance|salary|total|value|lat|lon")


@dataclass
class SampledColumn:
    name: str
    path: str
    values: list[Any]  # one for each sampled record
    settings: dict[str, Any] = field(default_factory=dict)
    doubt: str | None = None

    @property
    def type(self) -> str:
        return str(self.settings.get("type", "text"))

    @property
    def filled(self) -> list[Any]:
        return [value for value in self.values if value or value not in (None, "", [])]


def snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()


def step(key: str) -> str:
    """A key as one step of a JMESPath."""
    return key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else json.dumps(key, ensure_ascii=False)


def path_from(steps: Iterable[str]) -> str:
    return ".".join(map(step, steps))


def column_name(label: str) -> str:
    name = snake_case(label) or "column"
    name = f"origin_{name}" if is_reserved(name) else f"n_{name}" if name[0].isdigit() else name
    return name.encode()[: MAX_COLUMN_BYTES - 4].decode(errors="ignore")


def label_of(outer: str, key: str) -> str:
    """WordPress keeps a text's value in `rendered`."""
    return key if not outer else outer if key == "rendered" else f"{outer}_{key}"


def is_data(key: object) -> bool:
    return isinstance(key, str) and key != "_links"


def is_id(key: str) -> bool:
    return bool(_ID.search(key))


def is_wrapper(key: str, path: str) -> bool:
    return key in _WRAPPERS and not path


def is_flattened(key: str, values: list[Any], path: str, depth: int) -> bool:
    """Whether the object under this key gets a column for each of its own keys."""
    objects = [value for value in values if value is not None]
    if not all(isinstance(value, dict) for value in objects):
        return False
    inner = set().union(*objects)
    if all(not isinstance(name, str) or is_id(name) for name in inner):
        return False
    is_small = depth < 2 and ("id" in inner or len(inner) <= _MOST_FLATTENED)
    return is_small or "rendered" in inner or is_wrapper(key, path)


def name_apart(columns: Sequence[SampledColumn], others: Collection[str] = ()) -> None:
    """Gives each a name that PostgreSQL takes without quotes and no other has."""
    taken = set(others)
    for column in sorted(columns, key=lambda column: column.name != column.path):
        name = column_name(column.name)
        spellings = (name if number == 1 else f"{name}_{number}" for number in range(1, len(taken) + 2))
        column.name = next(spelling for spelling in spellings if spelling not in taken)
        taken.add(column.name)


def of_arrays(records: list[Any], document: Any) -> Iterator[SampledColumn]:
    names = document.get("columns") if isinstance(document, dict) else None
    for at in range(max(map(len, records))):
        name = names[at] if isinstance(names, list) and at < len(names) else None
        values = [record[at] if at < len(record) else None for record in records]
        yield SampledColumn(name if isinstance(name, str) else f"column_{at + 1}", f"[{at}]", values)


def of_elements(records: list[Any]) -> Iterator[SampledColumn]:
    """One for each attribute and text. Those of an element that repeats are lists."""
    yield from _within([[record] for record in records], "", "")
    if any(map(_has_text, records)):
        yield SampledColumn("value", ".", ["".join(record.itertext()).strip() for record in records])


def namesakes_of(records: list[Any], tag: str) -> Iterator[SampledColumn]:
    """Such as <g:id> beside <id>. Those of other elements share an array with them, which a key cannot."""
    others = [[each for each in record.iterchildren(tag) if FOREIGN in each.attrib] for record in records]
    for prefix in sorted({each.get(PREFIX) for each in chain.from_iterable(others)}):
        texts = [next((each.text for each in found if each.get(PREFIX) == prefix), None) for found in others]
        yield SampledColumn(f"{prefix}_{tag}", f"{prefix}:{tag}", texts)


def _within(groups: list[list[Any]], label: str, path: str) -> Iterator[SampledColumn]:
    """`groups` has each record's elements at that path."""

    def column(name: str, step: str, found: list[list[str]], is_list: bool) -> SampledColumn:
        values = found if is_list else [next(iter(texts), None) for texts in found]
        return SampledColumn(label + name, path + step, values)

    repeats = any(len(group) > 1 for group in groups)
    names = (name for group in groups for element in group for name in element.attrib)
    for name in dict.fromkeys(name for name in names if name not in (FOREIGN, PREFIXES)):
        found = [[element.get(name) for element in group if name in element.attrib] for group in groups]
        yield column(name, f"@{name}", found, repeats)
    for tag in dict.fromkeys(child.tag for group in groups for element in group for child in element):
        matches = [[child for element in group for child in element.findall(tag)] for group in groups]
        present, is_deepest = list(chain.from_iterable(matches)), path.count("/") == DEEPEST_ELEMENT
        if (
            is_deepest
            or any(map(_has_text, present))
            or not any(len(each) or each.attrib for each in present)
        ):
            texts = [["".join(match.itertext()).strip() for match in found] for found in matches]
            yield column(tag, tag, texts, repeats or any(len(found) > 1 for found in matches))
        if not is_deepest:
            yield from _within(matches, f"{tag}_", f"{path}{tag}/")


def _has_text(element: Any) -> bool:
    return any(text and text.strip() for text in (element.text, *(child.tail for child in element)))


def guess_type(column: SampledColumn, *, textual: bool, nested: bool) -> None:
    """`textual`: the format has only text, so digits may be numbers. `nested`: a null may hide an object."""
    values = column.filled
    if not values:
        is_list = any(isinstance(value, list) for value in column.values)
        if column.name.endswith(("_at", "_date")) and not textual:
            column.settings = {"type": "timestamp", "timezone": "UTC"}
        elif is_list or (nested and not textual and "" not in column.values):
            column.settings = {"type": "json"}
        column.doubt = "empty in the sample"
    elif all(isinstance(value, list) for value in values):
        items = [item for value in values for item in value]
        # An array column would drop the empty items, and so move the others.
        has_gaps = not textual and not all(map(has_value, items))
        column.settings = {"type": "json"} if has_gaps else _scalar_type(column.name, items, textual)
        if column.type != "json":
            column.settings["many"] = True
    else:
        column.settings = _scalar_type(column.name, values, textual)
    if values and "timezone" in column.settings:
        column.doubt = "its times name no zone"
    elif values and column.type == "text":
        if any(isinstance(value, str) and "\n" in value.strip() for value in values):
            column.settings["exact"] = True
        if _all_match(r"\d{1,4}[./-]\d\d?[./-]\d{1,4}(?: [\d:]+)?", values):
            column.doubt = "text; for a date, set `type` and `format`"
        elif _all_match(r"\D{0,3}[\d.,]+\D{0,3}", values) and any("," in value for value in values):
            column.doubt = "text; for a number, set `type: decimal` and `locale`"


def _scalar_type(name: str, values: list[Any], textual: bool) -> dict[str, Any]:
    types = set(map(type, values))
    if types & {dict, list}:
        return {"type": "json"}
    if types <= {date, datetime}:
        values = [value.isoformat() for value in values]
    if types == {bool} or (textual and _all_match("(?i:true|false)", values)):
        return {"type": "boolean"}
    counts = textual and not _CODE_NAME.search(name)
    if types == {int} or (counts and _all_match(r"-?(?:0|[1-9]\d{0,17})", values)):
        numbers = list(map(int, values))
        may_be_epoch = _TIME_NAME.search(name) and not _all_match(DAY_AND_HOUR, list(map(str, numbers)))
        for unit, scale in (("epoch", 1), ("epoch_ms", 1000)):
            if may_be_epoch and all(6e8 * scale < number < 5e9 * scale for number in numbers):
                return {"type": "timestamp", "format": unit}
        whole = max(map(abs, numbers)) < 2**63 and not _AMOUNT_NAME.match(name.rpartition("_")[2])
        return {"type": "integer" if whole else "decimal"}
    in_text = counts or _AMOUNT_NAME.match(name.rpartition("_")[2])
    if types <= {int, Decimal, float} or (in_text and _all_match(r"-?(?:0|[1-9]\d*)(?:\.\d+)?", values)):
        return {"type": "decimal"}
    if _all_match(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?:Z|[+-][\d:]+)?)?", values):
        return _time_type(values)
    return {}


def _time_type(values: list[str]) -> dict[str, Any]:
    try:
        times = list(map(datetime.fromisoformat, values))
        for value in filter(_MAY_BE_A_SPAN.search, values):
            TimeReader().read_date(value)
    except ValueError:
        return {}
    if all(len(value) == len("2026-01-31") for value in values):
        return {"type": "date"}
    return {"type": "timestamp"} | ({} if all(time.tzinfo for time in times) else {"timezone": "UTC"})


def _all_match(pattern: str, values: list[Any]) -> bool:
    return set(map(type, values)) <= {str} and all(map(re.compile(pattern, re.ASCII).fullmatch, values))

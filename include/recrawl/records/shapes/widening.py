"""The narrowest type that holds a column's old values and its new ones."""

from decimal import Decimal
from typing import Any

from recrawl.records.extract.paths import has_value
from recrawl.records.shapes.columns import SampledColumn, guess_type
from recrawl.records.values.numbers import BIGINT

Settings = dict[str, Any]

# Values of these Python types need no closer look.
_TAKES: dict[str, set[type]] = {
    "text": {str, int, bool, float, Decimal},
    "decimal": {int, float, Decimal},
    "float": {int, float, Decimal},
    "boolean": {bool},
}


def typed(name: str, values: list[Any], *, textual: bool, has_zone: bool = False) -> Settings:
    """Times that name no zone are no instants, and stay text, unless `has_zone` says that theirs is known."""
    column = SampledColumn(name, name, values)
    guess_type(column, textual=textual, nested=False)
    if "timezone" in column.settings and not has_zone:
        del column.settings["type"], column.settings["timezone"]
    return column.settings


def widened(
    name: str, old: Settings, values: list[Any], *, textual: bool, has_zone: bool = False
) -> Settings:
    """`old` itself, if the values fit."""
    kind, types = _kind(old), set(map(type, values)) - {type(None)}
    if kind == "json" or not types or (not old.get("many") and types <= _TAKES.get(kind, set())):
        return old
    if (kind, types) == ("integer", {int}) and not old.get("many"):
        numbers = list(filter(None, values)) or [0]
        if min(numbers) in BIGINT and max(numbers) in BIGINT:
            return old
    if not any(has_value(value) and not (value == [] and (textual or old.get("many"))) for value in values):
        return old
    new = typed(name, values, textual=textual, has_zone=has_zone)
    # An XML element that comes once is a list of one.
    differs_in_form = bool(old.get("many")) != bool(new.get("many")) and not textual
    wider = "json" if differs_in_form else _holding(kind, _kind(new), has_zone)
    settings: Settings = {key: old[key] for key in ("volatile", "exact") if key in old}
    if wider == kind:
        settings = old | ({"timezone": "UTC"} if kind == "timestamp" and _is_zoneless(new) else {})
    else:
        settings |= {"type": wider} | ({"timezone": "UTC"} if wider == "timestamp" else {})
    if wider != "json" and (old.get("many") or new.get("many")):
        settings["many"] = True
    return settings


def keeps_spelling(old: Settings, new: Settings) -> bool:
    """Whether a converted value is surely what reading its record again would give, hash and all."""
    kinds = _kind(old), _kind(new)
    return kinds[0] == kinds[1] or kinds in {("integer", "decimal"), ("integer", "text"), ("date", "text")}


def _kind(settings: Settings) -> str:
    return str(settings.get("format") or settings.get("type", "text"))


def _is_zoneless(settings: Settings) -> bool:
    return "timezone" in settings or _kind(settings) == "date"


def _holding(old: str, new: str, has_zone: bool) -> str:
    kinds = {old, new}
    if len(kinds) == 1:
        return old
    if "json" in kinds:
        return "json"
    if kinds <= {"epoch", "epoch_ms", "integer", "decimal", "float"}:
        return "float" if old == "float" else "decimal" if "decimal" in kinds else "integer"
    return "timestamp" if kinds == {"date", "timestamp"} and has_zone else "text"

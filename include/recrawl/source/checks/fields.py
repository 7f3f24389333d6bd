"""Whether each field can be a column, and whether its keys fit its type and the kind of source."""

import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation

from recrawl.source.checks import syntax
from recrawl.source.model import Source
from recrawl.source.placeholders import find
from recrawl.source.problems import Problem, suggestion
from recrawl.source.sections.fields import NUMBER_TYPES, TIME_TYPES, Field

MAX_FIELDS = 1500
MAX_COLUMN_BYTES = 63
FEED_PARTS = ("title", "link", "id", "published", "updated", "summary", "content", "author", "tags")
_RESERVED = {
    *("source_url", "fetched_at", "content_hash", "run_id", "first_seen_at", "last_seen_at"),
    *("last_changed_at", "is_active", "deleted_at", "record_key", "valid_from", "valid_to"),
    *("tableoid", "xmin", "xmax", "cmin", "cmax", "ctid"),
}
_FOR_PAGES = ("css", "jsonld", "microdata", "opengraph", "column", "content", "feed")
_TYPES_THAT_USE = {
    "exact": ("text", "json"),
    "format": TIME_TYPES,
    "timezone": TIME_TYPES,
    "locale": (*NUMBER_TYPES, *TIME_TYPES),
    "min": (*NUMBER_TYPES, *TIME_TYPES),
    "max": (*NUMBER_TYPES, *TIME_TYPES),
}


def is_reserved(name: str) -> bool:
    return name in _RESERVED or name.startswith("crawl_")


def field_problems(source: Source) -> Iterator[Problem]:
    if len(source.fields) > MAX_FIELDS:
        yield Problem(f"over {MAX_FIELDS} fields; keep the rest in one field of `type: json`", "fields")
        return
    for name, field in source.fields.items():
        try:
            _check_name(name, field)
            _check_origin(source, field)
            _check_type(source, name, field)
            _check_bounds(field)
        except Problem as problem:
            yield Problem(str(problem), "fields", name, *problem.at)


def _check_name(name: str, field: Field) -> None:
    if is_reserved(name):
        rename = f"origin_{name}: {{path: {name}}}" if field.origin is None else f"origin_{name}"
        raise Problem(f"recrawl or PostgreSQL has a column of that name; rename the field: `{rename}`")
    if not name.strip() or len(name.encode()) > MAX_COLUMN_BYTES or re.search(r"[\x00-\x1f]", name):
        raise Problem(
            f"a column's name is 1 to {MAX_COLUMN_BYTES} bytes on one line; rename it and set `path`"
        )


def _check_origin(source: Source, field: Field) -> None:
    is_xml = bool(source.api and source.api.format == "xml")
    if source.api and source.api.format == "html":
        if field.feed or not (field.reads_markup or field.value is not None or source.hook):
            raise Problem("is read from HTML, so it needs a selector; set `css` or `column`")
    elif source.api:
        for key in _FOR_PAGES if is_xml else (*_FOR_PAGES, "xpath", "attr"):
            if field.has(key):
                raise Problem(f"has no effect on {source.api.format} records; use `path`", key)
    elif field.attr and field.path and not field.css:
        raise Problem("has no effect with `path`; use it with `css` or `xpath`", "attr")
    if field.feed and source.site:
        if not (source.site.feeds or source.site.sitemaps):
            raise Problem("has no effect without `site.feeds`; add the feed there", "feed")
        if re.split(r"\W", field.feed)[0] not in FEED_PARTS:
            raise Problem(f"a feed entry has no `{field.feed}`; {suggestion(field.feed, FEED_PARTS)}", "feed")
    try:
        if field.path and field.path != "@":
            (syntax.xpath if is_xml else syntax.jmespath)(field.path)
        elif described := field.jsonld or field.microdata:
            syntax.jsonld(described)
    except Problem as problem:
        raise Problem(str(problem), "path" if field.path else field.origin or "path") from None
    if field.opengraph and not re.fullmatch(r"[\w:.-]+", field.opengraph):
        raise Problem("is no property's name; write one such as title or product:price:amount", "opengraph")
    known = [f"${{{name}}}" for name in ("url", *(source.api.item_names if source.api else ()))]
    for _, match in find(field.value):
        if match[0] not in known:
            also = ", or ${item} with `api.each`" if len(known) == 1 else ""
            raise Problem(f"`{match[0]}` has no value here; use {' or '.join(known)}{also}", "value")


def _check_type(source: Source, name: str, field: Field) -> None:
    cursor = source.cursor
    is_cursor = cursor is not None and cursor.field == name
    for key, types in _TYPES_THAT_USE.items():
        # Whatever its column's type, the cursor's field is also read as a time.
        if field.has(key) and field.type not in types and not (is_cursor and key not in ("min", "max")):
            other = f", or use `{key}_length`" if key in ("min", "max") else ""
            raise Problem(
                f"has no effect on {field.type}; set `type` to one of {', '.join(types)}{other}", key
            )
    if field.format and "%" not in field.format and field.format not in ("iso", "epoch", "epoch_ms"):
        raise Problem("is not a format; write strptime, such as '%d/%m/%Y', or epoch or epoch_ms", "format")
    spellings: dict[str, object] = {}
    for text, value in (field.map or {}).items():
        if spellings.setdefault(" ".join(text.casefold().split()), value) != value:
            raise Problem("is repeated in another letter case, with another value; keep one", "map", text)


def _check_bounds(field: Field) -> None:
    if field.max_length is not None and (field.min_length or 0) > field.max_length:
        raise Problem("is above `max_length`, so no value could pass; swap them", "min_length")
    if field.type in NUMBER_TYPES:
        low, high = _number(field.min, "min"), _number(field.max, "max")
        if low is not None and high is not None and low > high:
            raise Problem("is above `max`, so no value could pass; swap them", "min")


def _number(text: str | None, key: str) -> Decimal | None:
    try:
        if text is None:
            return None
        if (number := Decimal(text)).is_finite():
            return number
    except InvalidOperation:
        pass
    raise Problem(f"`{text}` is not a number; write one such as 1299.5, with no thousands separator", key)

"""Drafts the `key` of an API's records. A wrong one loses rows, so an id is worth more than a sample."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from urllib.parse import urlsplit

from recrawl.authoring.columns import columns_of
from recrawl.authoring.draft import Draft
from recrawl.authoring.samples import Sample
from recrawl.records.shapes.columns import SampledColumn, snake_case
from recrawl.wording import count

_FEW = 5  # records, among which nearly any field is unique
_ID = r"id|uuid|guid|uid|pk|key|rowid"
_LIKE_AN_ID = (
    r"(?:\w+_)?identifier|sku|isbn",
    r"\w+_(?:id|uuid|guid|key|no|nr)",
    r"(?:\w+_)?(?:code|number|slug|ref|no|nr)",
    r"\w+id(?<!paid)(?<!valid)",
    "url|uri",
)
_UUID = re.compile(r"(?i)[\da-f]{8}(?:-?[\da-f]{4}){4}[\da-f]{0,8}")
_CHANGING = re.compile("updated|modified|changed")


def draft_key(
    draft: Draft, sample: Sample, columns: Sequence[SampledColumn], later: Sequence[Sample]
) -> None:
    """`later` are other pages of the listing."""
    declared = sample.document.get("primary_keys") if isinstance(sample.document, dict) else None
    names = {column.path.strip('"'): column.name for column in columns}
    if isinstance(declared, list) and declared and all(str(key) in names for key in declared):
        draft.set(("key",), [names[str(key)] for key in declared], "the table's primary key")
        return
    size = len(columns[0].values)
    unique = [column for column in columns if _is_unique(column)]
    if own := _own_id(unique, sample.content.url):
        why = "filled and unique in the sample" if size >= _FEW else f"by its name; {_too_few(size)}"
        draft.set(("key",), [own.name], why)
        return
    pages = [_rows(columns), *(_rows(columns_of(other)) for other in later)]
    unique = [each for each in unique if not _is_shared(each.name, [row for rows in pages for row in rows])]
    key = next(_ids(unique), None)
    is_whole = size > 1 and not {"paginate", "cursor"} & draft.keys["api"].keys()
    if key is None and is_whole:
        key = next(
            (each for each in unique if each.name == "name"), columns[0] if columns[0] in unique else None
        )
    if key:
        draft.set(("key",), [key.name], "filled and unique in the sample")
    else:
        filled = [
            each.name for each in columns if len(each.filled) == size and not _CHANGING.search(each.name)
        ]
        why = "no id was found; keep only fields that identify a record, or an edit makes a new row"
        draft.hints.append("Records that are alike in every field are stored as one row.")
        draft.set(("key",), {"hash": filled or [columns[0].name]}, why)
    if size < _FEW:
        draft.warn(f"Check `key`: {_too_few(size)}.")


def _too_few(size: int) -> str:
    return f"a sample of {count(size, 'record')} proves nothing about what is unique"


def _is_unique(column: SampledColumn) -> bool:
    is_single = column.type in ("text", "integer", "decimal") and "many" not in column.settings
    return is_single and len(set(map(str, column.filled))) == len(column.values)


def _rows(columns: Sequence[SampledColumn]) -> list[dict[str, str]]:
    rows = zip(*(column.values for column in columns), strict=True)
    return [{each.name: str(value) for each, value in zip(columns, row, strict=True)} for row in rows]


def _is_shared(name: str, rows: list[dict[str, str]]) -> bool:
    """By different records. Pages may overlap, and a value or two may move between requests."""
    firsts: dict[str | None, dict[str, str]] = {}
    for row in rows:
        first = firsts.setdefault(row.get(name), row)
        if 2 * sum(first.get(other) != value for other, value in row.items()) >= len(row):
            return True
    return False


def _own_id(columns: Sequence[SampledColumn], url: str) -> SampledColumn | None:
    """`id`, or the `order_id` of /orders, which may well have a `customer_id` too."""
    listing = snake_case(urlsplit(url).path.rstrip("/").rpartition("/")[2].partition(".")[0])
    one = "|".join({listing, listing[:-1], listing.removesuffix("es"), re.sub("ies$", "y", listing)})
    patterns = (_ID, rf"(?:{one})_?(?:{_ID}|no|nr|number|code)")
    return next((each for pattern in patterns for each in columns if re.fullmatch(pattern, each.name)), None)


def _ids(columns: Sequence[SampledColumn]) -> Iterator[SampledColumn]:
    """By their names, then by their values."""
    yield from (each for pattern in _LIKE_AN_ID for each in columns if re.fullmatch(pattern, each.name))
    yield from (each for each in columns if all(_UUID.fullmatch(str(value)) for value in each.values))
    for each in columns:
        if each.type == "integer" and len(each.values) >= _FEW:
            steps = {int(after) > int(before) for before, after in pairwise(each.values)}
            yield from [each] if len(steps) == 1 else ()

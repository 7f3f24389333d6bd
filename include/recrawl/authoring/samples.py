"""An API's answer in any format as one shape: where its records are, and every value by its path."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from recrawl.authoring.content import Content, Refusal
from recrawl.records.json import loads
from recrawl.records.shapes.columns import step

MAX_SAMPLED = 20_000
_MAX_DEPTH = 4
RECORD_LISTS = ("data", "items", "results", "records", "rows", "value", "hits", "entries", "edges", "nodes")
SIDE_LISTS = re.compile(
    r"(?i)(?:^|\.)_?(?:errors|warnings|links|columns|fields|included|\w*facets?\w*)(?:\.|$)"
)


@dataclass
class Sample:
    content: Content
    records_path: str | None
    records: list[Any]  # JSON values, CSV rows or XML elements
    # The scalars around the records, by path.
    envelope: dict[str, Any] = field(default_factory=dict)
    document: Any = None
    columns: list[str] = field(default_factory=list)  # made up for a file without a header

    @property
    def link_next(self) -> str | None:
        found = re.search(r"""<([^<>]*)>[^<]*;\s*rel=["']?next\b""", self.content.headers.get("Link", ""))
        return found[1] if found else None

    @property
    def mark(self) -> str:
        """Tells one page from another; by an id if it can, since other values may move between requests."""
        first: Any = self.records[0] if self.records else None
        if isinstance(first, dict) and "id" in first:
            return repr(first["id"])
        return repr([(part.text, part.items()) for part in first.iter()] if hasattr(first, "iter") else first)


def read_sample(content: Content, like: Sample | None = None) -> Sample:
    """With `like`, the records are looked for only where that sample has them."""
    try:
        if content.kind == "csv":
            return _csv(content)
        if content.kind in ("xlsx", "parquet"):
            return Sample(content, None, loads(content.body))
        if content.kind == "jsonl":
            lines = filter(bytes.strip, content.body.removeprefix(b"\xef\xbb\xbf").splitlines())
            return Sample(content, None, list(map(loads, islice(lines, MAX_SAMPLED))))
        if content.kind in ("json", "xml"):
            return (_json if content.kind == "json" else _xml)(content, like)
    except (ValueError, csv.Error) as error:
        raise Refusal(f"{content.url} cannot be read as {content.kind}: {error}") from None
    raise Refusal(f"{content.url} holds no records")


def _json(content: Content, like: Sample | None) -> Sample:
    document = loads(content.body)
    found = dict(_walk(document, "", 0))
    envelope = {path: value for path, value in found.items() if not isinstance(value, dict | list)}
    if like:
        records = found.get(like.records_path or "", False)
        if not (records is None or isinstance(records, list)):
            raise ValueError("it is no listing like the first answer")
        return Sample(content, like.records_path, records or [], envelope, document)
    lists = {
        path: value
        for path, value in found.items()
        if isinstance(value, list)
        and not SIDE_LISTS.search(path)
        and all(isinstance(item, dict | list) for item in value)
    }
    if lists and not ("id" in envelope and lists.keys().isdisjoint(RECORD_LISTS)):
        path = max(lists, key=lambda path: (path.rpartition(".")[2] in RECORD_LISTS, len(lists[path])))
        return Sample(content, path or None, lists[path], envelope, document)
    if not isinstance(document, dict) or not document or document.get("error") or document.get("errors"):
        raise ValueError(f"it holds no objects; it starts {content.body[:200].decode(errors='replace')!r}")
    if len(document) > 1 and all(isinstance(value, dict) for value in document.values()):
        return Sample(content, "values(@)", list(document.values()), {}, document)
    return Sample(content, None, [document], {}, document)


def _walk(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    yield path, value
    if isinstance(value, dict) and depth < _MAX_DEPTH:
        for key, inner in value.items():
            yield from _walk(inner, f"{path}.{step(key)}" if path else step(key), depth + 1)


def _xml(content: Content, like: Sample | None) -> Sample:
    from recrawl.apis.read.xml_documents import XmlDocument

    root = XmlDocument(content.body).root
    groups: dict[str, list[Any]] = {}
    level = [(f"/{root.tag}", root)]
    for _ in range(_MAX_DEPTH):
        level = [(f"{path}/{child.tag}", child) for path, element in level for child in element]
        for path, element in level:
            groups.setdefault(path, []).append(element)
    structured = [path for path, group in groups.items() if len(group[0]) or group[0].attrib]
    repeated = [path for path in structured if len(groups[path]) > 1]
    if like:
        chosen = like.records_path or ""
    elif repeated:
        chosen = max(repeated, key=lambda path: sum(len(list(element.iter())) for element in groups[path]))
    else:
        chosen = max(structured, key=lambda path: len(groups[path][0]), default="/*")
    outside = {path: group[0] for path, group in groups.items() if not f"{path}/".startswith(f"{chosen}/")}
    envelope = {
        path: (element.text or "").strip() or None for path, element in outside.items() if not len(element)
    }
    for path, element in [(f"/{root.tag}", root), *outside.items()]:
        envelope |= {f"{path}/@{name}": value for name, value in element.attrib.items()}
    return Sample(content, chosen, groups.get(chosen, [] if like else [root]), envelope)


def _csv(content: Content) -> Sample:
    try:
        text = content.body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(
            "it is not UTF-8; write the file by hand, with `format: csv` and an `encoding` such as cp1252"
        ) from None
    if "\0" in text:
        raise ValueError("it is binary, not text")
    tables = [_table(text, delimiter) for delimiter in ",;\t|"]
    header, rows = max(tables, key=lambda table: (len(table[0]) > 1, len(table[1]), len(table[0])))
    # Later columns may be called 2025 or 2026, but hardly the first.
    columns = (
        [f"column_{at + 1}" for at in range(len(header))]
        if re.fullmatch(r"[\d./:T -]+", "".join(header[:1]))
        else []
    )
    if columns:
        header, rows = columns, [header, *rows]
    records = [{name: cell for name, cell in zip(header, row, strict=False) if name} for row in rows]
    return Sample(content, None, records, columns=columns)


def _table(text: str, delimiter: str) -> tuple[list[str], list[list[str]]]:
    """The header is the first well-filled row of the usual width, which passes over a title."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = [cells for row in islice(reader, MAX_SAMPLED) if any(cells := [cell.strip() for cell in row])]
    if not rows:
        return [], []
    width = Counter(map(len, rows)).most_common(1)[0][0]
    usual = [row for row in rows if len(row) == width]
    fullest = max(sum(map(bool, row)) for row in usual)
    at = next(at for at, row in enumerate(usual) if sum(map(bool, row)) > fullest / 2)
    return usual[at], usual[at + 1 :]

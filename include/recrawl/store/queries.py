"""Named queries, read from `sql/queries`."""

import re
from functools import cache
from pathlib import Path

SQL_FOLDER = Path(__file__).parent.parent / "sql"


@cache
def _queries_in(file: str) -> dict[str, str]:
    text = (SQL_FOLDER / "queries" / f"{file}.sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    bodies = (re.sub(r"^\s*--.*\n", "", body, flags=re.MULTILINE) for body in parts[1::2])
    return dict(zip(parts[::2], bodies, strict=True))


def query(name: str, parts: dict[str, str] | None = None) -> str:
    """The query `file.name`, with each `{part}` replaced by SQL that the caller has quoted."""
    file, _, entry = name.partition(".")
    text = _queries_in(file)[entry]
    if parts is None:
        return text
    return re.sub(r"\{([a-z_]+)\}", lambda found: parts[found[1]].replace("%", "%%"), text)


def quote(name: str) -> str:
    """An identifier, safe in any query."""
    return '"' + name.replace('"', '""') + '"'

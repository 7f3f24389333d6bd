"""What `init` keeps beside the source files."""

from recrawl.source import sources_folder
from recrawl.source.schema import schema_text

SCHEMA_FILE = "_schema.json"


def save_schema() -> None:
    """Makes the sources folder too."""
    path = sources_folder() / SCHEMA_FILE
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.write_text(schema_text(), encoding="utf-8")

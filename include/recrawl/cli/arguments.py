"""What several commands take, and how it is opened."""

import logging
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from recrawl.source import Source
    from recrawl.store.database import Database

log = logging.getLogger(__name__)


def complete_name(incomplete: str) -> list[str]:
    from recrawl.source import source_files

    return [name for name in source_files() if name.startswith(incomplete)]


Name = Annotated[
    str, typer.Argument(metavar="NAME", help="The source: its file's stem.", autocompletion=complete_name)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]


def open_database() -> "Database":
    from recrawl.store.database import Database
    from recrawl.store.location import database_url

    return Database(database_url())


def every_source() -> tuple[list["Source"], dict[str, str]]:
    """Those that load, and the errors of the others: one bad file must not hide thirty good ones."""
    from recrawl.source import SourceError, load_file, source_files, sources_folder

    files = source_files()
    if not files:
        raise SourceError(
            f"there are no source files in {sources_folder()}; draft one with `recrawl init NAME URL`, "
            "or set RECRAWL_SOURCES to your folder"
        )
    sources, broken = [], {}
    for name, path in files.items():
        try:
            sources.append(load_file(path))
        except SourceError as error:
            broken[name] = str(error)
            log.warning("%s is left out: %s", name, error)
    return sources, broken

"""`recrawl check`: every fault of every source file, and what the next run will do about edits."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from recrawl.errors import RecrawlError, UsageError
from recrawl.fetch.browser.launch import require_playwright
from recrawl.records import row_size
from recrawl.sites.seeds import with_file_seeds
from recrawl.source import Source, SourceError, load_sources, source_files, sources_folder
from recrawl.source.folder import misplaced_files


class Checked(NamedTuple):
    name: str
    error: str | None
    warnings: list[str]


def check_sources(names: Sequence[str]) -> tuple[list[Checked], list[Source]]:
    """A result for each name, or for each file when none is named, and the sources that are valid."""
    results = [] if names else [Checked(name, error, []) for name, error in misplaced_files()]
    names = list(dict.fromkeys(names or source_files()))
    if not (names or results):
        fix = "draft one with `recrawl init NAME URL`, or set RECRAWL_SOURCES to your folder"
        raise UsageError(f"there are no source files in {sources_folder()}; {fix}")
    valid = []
    for name in names:
        try:
            sources = load_sources(name)
            for source in sources:
                _compile(source)
                with_file_seeds(source)
        except UsageError as error:
            results.append(Checked(name, str(error), []))
        else:
            results += [Checked(source.name, None, _warnings(source)) for source in sources]
            valid += sources
    return results, valid


def merged_warnings(results: Sequence[Checked]) -> list[str]:
    """What several files are warned of is said once, with the names of the others."""
    alike: dict[str, list[tuple[str, str]]] = {}
    for name, _, warnings in results:
        for warning in warnings:
            alike.setdefault(warning.partition(": ")[2], []).append((name, warning))
    merged = []
    for (_, first), *others in alike.values():
        names = ", ".join(name for name, warning in others if warning != first)
        merged.append(
            f"{first}\n  The same goes for {names}; _defaults.yml sets keys for all files."
            if names
            else first
        )
    return merged


def _warnings(source: Source) -> list[str]:
    from recrawl.apis.hidden import why_files_are_skipped, why_range_stays

    warnings = list(source.warnings())
    if advice := why_files_are_skipped(source) or why_range_stays(source):
        warnings.append(f"{source.place_of('api', 'cursor')}: {advice}")
    if row_size.may_overflow(source.fields):
        wide = f"with {len(source.fields):,} fields, a record is quarantined if it {row_size.TOO_BIG}"
        warnings.append(f"{source.place_of('fields')}: {wide}")
    if source.site and source.site.render:
        try:
            require_playwright()
        except UsageError as error:
            warnings.append(f"{source.place_of('site', 'render')}: {error}")
    return warnings


def _compile(source: Source) -> None:
    """Imports the hook, and reads each field's own values (`default`, `map`, `min`) by its type."""
    from recrawl.records.convert import Converter

    try:
        Converter(source)
    except SourceError:
        raise
    except UsageError as error:
        name, _, key = str(error).partition(": ")[0].removeprefix("fields.").rpartition(".")
        place = source.place_of("fields", name, key)
        raise SourceError(f"{place}: {error}; write a value of the field's type") from None


def next_run_notes(sources: Sequence[Source]) -> Iterator[str]:
    """Asks a database only if one is configured or the private one exists; never makes one."""
    configured = any(map(os.environ.get, ("RECRAWL_DATABASE_URL", "AIRFLOW_CONN_RECRAWL_WAREHOUSE")))
    if not (sources and (configured or Path(".recrawl/postgres").is_dir())):
        return
    from recrawl.engine.maintenance import pending_changes
    from recrawl.store.connecting import UnfitServer
    from recrawl.store.database import Database, DatabaseError
    from recrawl.store.location import database_url

    try:
        with Database(database_url(), reading=True) as db:
            for source in sources:
                yield from (f"{source.name}: {change}" for change in pending_changes(db, source))
    except UnfitServer:
        raise
    except (RecrawlError, DatabaseError) as error:
        yield f"the files were not compared with the tables: {error}"

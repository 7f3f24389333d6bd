"""The DAG files that an Airflow project needs. This module does not import Airflow."""

from pathlib import Path

DAG_FILES = {
    "recrawl_dags.py": '''\
"""An Airflow DAG for each valid recrawl source file, and the watchdog."""

from pathlib import Path

from recrawl.scheduling.discovery import build_dags

globals().update(build_dags(Path(__file__).parents[1] / "include" / "sources"))
''',
    "recrawl_source_errors.py": '''\
"""Shows bad recrawl source files as an Airflow import error. Raising here takes no DAG down."""

from pathlib import Path

from recrawl.scheduling.discovery import raise_on_bad_sources

raise_on_bad_sources(Path(__file__).parents[1] / "include" / "sources")
''',
}


def write_dag_files(project_dir: Path | str) -> list[Path]:
    """Write the files that `<project_dir>/dags` lacks, and give their paths. None is overwritten."""
    folder = Path(project_dir) / "dags"
    folder.mkdir(parents=True, exist_ok=True)
    missing = [folder / name for name in DAG_FILES if not (folder / name).exists()]
    for path in missing:
        path.write_text(DAG_FILES[path.name], encoding="utf-8")
    return missing

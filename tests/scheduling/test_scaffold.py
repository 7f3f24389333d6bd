import subprocess
import sys

from recrawl.scheduling.scaffold import write_dag_files
from tests.support.programs import ROOT


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("*.py")}


def test_the_checkouts_dag_files_are_the_ones_it_writes(tmp_path):
    assert len(write_dag_files(tmp_path)) == 2
    assert contents(tmp_path / "dags") == contents(ROOT / "dags")


def test_an_edited_file_is_kept_and_a_missing_one_written(tmp_path):
    edited, removed = write_dag_files(tmp_path)
    edited.write_text("# mine")
    removed.unlink()
    assert write_dag_files(tmp_path) == [removed]
    assert edited.read_text() == "# mine"


def test_it_does_not_import_airflow():
    code = "import sys, recrawl.scheduling.scaffold; sys.exit('airflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

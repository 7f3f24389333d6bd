import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.programs import ROOT, program

PACKAGED = ("pyproject.toml", "README.md", "requirements.txt", "dags", "include", "plugins", "sql")


class Environment:
    """A new virtual environment, and a folder outside the checkout to work in."""

    def __init__(self, folder):
        self.project = folder / "project"
        self.project.mkdir()
        self.venv = folder / "venv"
        subprocess.run([program("uv"), "venv", "--quiet", "--python", sys.executable, self.venv], check=True)
        self.variables = {
            name: value for name, value in os.environ.items() if not name.startswith("PYTHON")
        } | {
            "PATH": f"{self.venv / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "VIRTUAL_ENV": str(self.venv),
            "AIRFLOW_HOME": str(self.project),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        }

    def run(self, *command):
        done = subprocess.run(command, cwd=self.project, env=self.variables, capture_output=True, text=True)
        assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
        return done.stdout

    def install(self, requirement):
        self.run("uv", "pip", "install", "--constraint", ROOT / "requirements.txt", requirement)

    def parse_dags(self):
        return json.loads(
            self.run("python", "-P", ROOT / "tests/support/parse_dags.py", self.project).splitlines()[-1]
        )


@pytest.fixture
def environment(tmp_path):
    environment = Environment(tmp_path)
    yield environment
    shutil.rmtree(environment.venv)


@pytest.fixture
def checkout(tmp_path):
    """A copy of what is packaged, so that a test may commit it or take it away."""
    copy = tmp_path / "checkout"
    copy.mkdir()
    for name in PACKAGED:
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, copy / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(ROOT / name, copy)
    return copy

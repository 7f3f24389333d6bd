"""The lowest version of each dependency that pyproject.toml allows."""

import pytest

from tests.support.programs import ROOT

pytestmark = [pytest.mark.extended, pytest.mark.timeout(1800)]

TEST_TOOLS = (
    "pytest",
    "pytest-timeout",
    "pytest-xdist",
    "hypothesis",
    "aiosmtpd",
    "psutil",
    "openpyxl",
    "time-machine",
)
EXTRAS = ("--extra=pdf", "--extra=mirror", "--extra=browser")
# A NUL in a header needs urllib3 2.8.1, and a signalling NaN msgspec 0.23. Neither is worth a bound that
# Airflow's constraints may rule out.
NEED_NEWER = "test_a_headers_value_is_one_line_of_text or sNaN"
WITHOUT_AIRFLOW = ("apis", "authoring", "cli", "engine", "fetch", "records", "sites", "source")


def test_the_command_and_the_engine_work_with_them(environment):
    lowest = ("--resolution", "lowest-direct", "--only-binary", ":all:")
    environment.run("uv", "pip", "install", *lowest, "-r", ROOT / "pyproject.toml", *EXTRAS)
    environment.run("uv", "pip", "install", "--no-deps", "--editable", ROOT)
    environment.run("uv", "pip", "install", *TEST_TOOLS)
    assert "Usage: recrawl run" in environment.run("recrawl", "run", "--help")
    # The committed JSON Schema is the pinned pydantic's.
    generated = f"--ignore={ROOT}/tests/source/test_reference.py"
    folders = [ROOT / "tests" / name for name in WITHOUT_AIRFLOW]
    chosen = ("-m", "not slow and not extended", "-k", f"not ({NEED_NEWER})")
    environment.run("pytest", "--quiet", "--numprocesses=2", *chosen, generated, *folders)

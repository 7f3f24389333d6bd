"""Edits to the modules that a hook imports."""

import sys

import pytest

from recrawl.source import fingerprints, hooks


@pytest.fixture
def write(make_source, tmp_path, monkeypatch):
    """Each call stands for an edit, and for the new process that then runs."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in [name for name in sys.modules if name.startswith("own_")]:
            del sys.modules[name]

    def write(name, code):
        (file := tmp_path / "sources" / name).parent.mkdir(exist_ok=True)
        file.write_text(code)
        forget()

    yield write
    forget()


def test_an_edited_helper_makes_the_next_run_read_everything(api, write, make_source, run, active):
    write("own_hook.py", "from own_names import NAME\ndef clean(r): return r | {'name': NAME}")
    write("own_names.py", "NAME = 'old'")
    source = make_source(api.yaml(rest="hook: own_hook:clean"))
    run(source)
    stored_by_releases = fingerprints.extraction(source)
    write("own_names.py", "NAME = 'new'")
    run(source)
    assert set(active("id, name").values()) == {"new"}
    assert fingerprints.extraction(source) == stored_by_releases


def test_an_edit_that_a_process_has_not_imported_still_counts_later(
    api, write, make_source, run, active, tmp_path
):
    write("own_hook.py", "def clean(r): return r | {'name': 'old'}")
    source = make_source(api.yaml(rest="hook: own_hook:clean"))
    run(source)
    edited = "def clean(r): return r | {'name': 'new'}"
    (tmp_path / "sources" / "own_hook.py").write_text(edited)
    run(source)
    write("own_hook.py", edited)
    run(source)
    assert set(active("id, name").values()) == {"new"}


@pytest.mark.parametrize(
    ("statement", "edited", "counts"),
    [
        ("from . import rates", "own_package/rates.py", True),
        ("from .rates import RATE", "own_package/rates.py", True),
        ("import own_package.rates", "own_package/__init__.py", True),
        ("import own_between", "own_far.py", True),
        ("import own_between", "own_unused.py", False),
        ("from recrawl import ReaderContext", "../recrawl/__init__.py", False),
    ],
)
def test_which_modules_count(api, write, make_source, statement, edited, counts):
    write("own_package/hook.py", f"def clean(r):\n    {statement}")
    write("own_between.py", "import own_far, own_between")
    source, seen = make_source(api.yaml(rest="hook: own_package.hook:clean")), []
    for code in ("RATE = 1", "RATE = 1  # a comment", "RATE = 2"):
        write(edited, code)
        seen.append(hooks.imports_digest(source))
    assert seen[0] == seen[1]
    assert (seen[1] != seen[2]) == counts

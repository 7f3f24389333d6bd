import textwrap

import pytest

from recrawl.source import load_file


@pytest.fixture
def load(tmp_path):
    """`load(text or bytes)` saves a source file and loads it."""

    def save_and_load(text, name="things.yml", defaults=None):
        if defaults is not None:
            (tmp_path / "_defaults.yml").write_text(textwrap.dedent(defaults))
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return load_file(tmp_path / name)

    return save_and_load

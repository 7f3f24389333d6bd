"""Finds the real programs that tests run: the system's, or those that `make` put in .tools/."""

import os
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"
# Where the files of Debian packages are: installed, or unpacked without root.
PREFIXES = (Path("/"), TOOLS / "debian")
OTHER_NAMES = {"chromium": ("chromium-browser", "google-chrome"), "apache2": ("httpd",)}


def extend_path():
    """Put this environment's and .tools' programs, and the system's daemons, on PATH."""
    folders = [Path(sys.executable).parent, *os.get_exec_path(), TOOLS / "bin", "/usr/sbin"]
    os.environ["PATH"] = os.pathsep.join(dict.fromkeys(map(str, folders)))


def program(name):
    """The path of nginx, apache2, redis-server, chromium, wget, datasette, mkdocs, uv and the like."""
    extend_path()
    for candidate in (name, *OTHER_NAMES.get(name, ())):
        if found := shutil.which(candidate):
            return found
    raise FileNotFoundError(f"{name} is not installed; `make test` installs what the tests need")


def packaged(pattern):
    """A file or folder of a Debian package, such as `usr/lib/apache2/modules`."""
    for prefix in PREFIXES:
        if found := sorted(prefix.glob(pattern)):
            return found[0]
    raise FileNotFoundError(f"/{pattern} is not installed; `make test` installs what the tests need")


def postgresql_docs():
    """The folder of HTML pages in Debian's postgresql-doc package."""
    return packaged("usr/share/doc/postgresql-doc-*/html")


def apache_modules():
    return packaged("usr/lib/apache2/modules")

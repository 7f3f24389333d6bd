"""Finds the functions that a source's `hook` and `api.reader` name."""

import hashlib
import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from recrawl.source.model import Source
from recrawl.source.problems import SourceError, suggestion


def load_hook(source: Source) -> Callable[[Any], Any] | None:
    return _load(source, source.hook, "hook") if source.hook else None


def load_reader(source: Source) -> Callable[[Any], Any]:
    assert source.api and source.api.reader
    return _load(source, source.api.reader, "api.reader")


def hook_digest(source: Source) -> str | None:
    return source.hook and _digest(source.hook, _load(source, source.hook, "hook"))


def reader_digest(source: Source) -> str | None:
    return _digest(source.api.reader, load_reader(source)) if source.api and source.api.reader else None


def imports_digest(source: Source) -> str | None:
    """Changes with the hook's and the reader's modules, and with the user's own that those import."""
    modules = _modules_of(source.hook, load_hook(source)) if source.hook else {}
    if source.api and source.api.reader:
        modules |= _modules_of(source.api.reader, load_reader(source))
    if not modules:
        return None
    return _as_imported(source.path.parent.resolve(), tuple(modules.items()), *map(sys.modules.get, modules))


@cache
def _as_imported(folder: Path, loaded: tuple[tuple[str, Path], ...], *_modules: object) -> str:
    """Once for each import: a notebook runs the code that it has, whatever was edited since."""
    # Each with the package that it is limited to: beside an installed module lie all other libraries.
    roots = {(folder, ""), (folder.parent, "")}
    for name, file in loaded:
        root = file.parents[min(name.count(".") + (file.stem == "__init__"), len(file.parents) - 1)]
        roots.add((root, name.partition(".")[0] if root.name.endswith("-packages") else ""))
    pending, files = list(loaded), {file for _, file in loaded}
    while pending:
        for name in set(_imported(*pending.pop())):
            for file in set(_files_of(name, roots)) - files:
                files.add(file)
                pending.append((name, file))
    codes = sorted(map(_code, files))
    return hashlib.sha256("\n".join(codes).encode()).hexdigest()


def _imported(name: str, file: Path) -> Iterator[str]:
    """What may be the names of modules that this one imports, also within its functions."""
    import ast

    package = name.split(".")[: None if file.stem == "__init__" else -1]
    paths = [package]
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                paths += [alias.name.split(".") for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = package[: len(package) + 1 - node.level] if node.level else []
                base += node.module.split(".") if node.module else []
                paths += [[*base, alias.name] for alias in node.names]
    return (".".join(path[:end]) for path in paths for end in range(1, len(path) + 1))


def _files_of(name: str, roots: set[tuple[Path, str]]) -> Iterator[Path]:
    steps = name.split(".")
    for root, package in roots:
        # recrawl may lie beside the sources folder, and its upgrade is no edit.
        if steps[0] != "recrawl" and package in ("", steps[0]):
            path = root.joinpath(*steps)
            yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))


def _load(source: Source, name: str, key: str) -> Callable[[Any], Any]:
    """Imports from `sys.path`, the sources folder, its parent and the working directory, in that order."""

    def refusal(message: str) -> SourceError:
        return SourceError(f"{source.place_of(*key.split('.'))}: {key}: {message}")

    module_name, _, function_name = name.partition(":")
    folder = source.path.parent.resolve()
    # They stay on the path, since a hook may import its neighbours when it is called.
    sys.path.extend(path for path in map(str, (folder, folder.parent, Path.cwd())) if path not in sys.path)
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            file = folder / f"{module_name.replace('.', '/')}.py"
            raise refusal(f"there is no module `{module_name}`; create {file}") from None
        raise refusal(f"importing `{module_name}` failed: {type(error).__name__}: {error}") from error
    function = getattr(module, function_name, None)
    if not callable(function):
        defined = [name for name, value in vars(module).items() if callable(value)]
        fix = suggestion(function_name, defined) if defined else "define it"
        raise refusal(f"{module.__file__} has no function `{function_name}`; {fix}")
    return function  # type: ignore[no-any-return]


def _digest(name: str, function: Callable[[Any], Any]) -> str:
    """Changes with the code of the function's module, but not with comments or layout."""
    codes = sorted(map(_code, set(_modules_of(name, function).values())))
    return hashlib.sha256("\n".join((name, *codes)).encode()).hexdigest()


def _modules_of(name: str, function: object) -> dict[str, Path]:
    modules = {name.partition(":")[0], getattr(function, "__module__", "")}
    files = {name: Path(getattr(sys.modules.get(name), "__file__", None) or "") for name in modules}
    return {name: file.resolve() for name, file in files.items() if file.suffix == ".py" and file.is_file()}


def _code(file: Path) -> str:
    import ast

    try:
        return ast.unparse(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError):  # A module that no record has needed yet may be broken.
        return file.read_bytes().hex()

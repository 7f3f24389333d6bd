"""Background programs that are watched, and stopped together with all that they started."""

import contextlib
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

GRACE_SECONDS = 3


class Processes:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        """Its output goes to `<folder>/<name>.log`."""
        with self.log_file(name).open("ab") as log:
            self._running[name] = subprocess.Popen(
                command,
                env=env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C reaches the caller alone, who stops things in order
            )

    def log_file(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def check(self) -> None:
        """Raise, with the end of its log, if one has ended by itself."""
        for name, process in self._running.items():
            if process.poll() is not None:
                tail = self.log_file(name).read_text(errors="replace")[-3000:]
                raise RuntimeError(f"{name} ended with status {process.returncode}:\n{tail}")

    def kill(self, name: str) -> None:
        """End one and its descendants with no warning, as a lost machine would."""
        _kill(_family(self._running.pop(name)))

    def stop(self) -> None:
        members = [member for process in self._running.values() for member in _family(process)]
        for process in self._running.values():
            process.terminate()
        psutil.wait_procs(members, timeout=GRACE_SECONDS)
        _kill(members + [member for process in self._running.values() for member in _family(process)])
        for process in self._running.values():
            process.wait()
        self._running.clear()


def _family(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    if process.poll() is not None:
        return []
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def _kill(members: list[psutil.Process]) -> None:
    for member in members:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()

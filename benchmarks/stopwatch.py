"""`stopwatch.py FILE COMMAND...` writes the command's wall seconds, CPU seconds and peak bytes to FILE.

A process inherits its parent's peak memory, so commands are started from this small one.
"""

import os
import sys
import time

if __name__ == "__main__":
    _, result_file, *command = sys.argv
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    wall = time.perf_counter() - started
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(result_file, "w") as result:  # noqa: PTH123  (pathlib would add to the memory)
        print(wall, usage.ru_utime + usage.ru_stime, peak, file=result)
    sys.exit(os.waitstatus_to_exitcode(status))

"""Runs a command as a user would, and measures it."""

import os
import subprocess
import sysconfig
import time
from pathlib import Path
from typing import NamedTuple

RESIGHT = Path(sysconfig.get_path("scripts"), "resight")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float  # of the largest process, children included


def run_resight(*arguments: object, **variables: str) -> Cost:
    return run_command(RESIGHT, *arguments, **variables)


def run_command(*words: object, **variables: str) -> Cost:
    start, command = time.perf_counter(), [*map(str, words)]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=os.environ | variables
    ) as child:
        assert child.stderr is not None
        complaints = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(command)} failed: {complaints}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)

"""Commands in real child processes that are killed, or whose files cannot grow.

One process loads the libraries and forks each child, which spares a second for each. A step is an SQL
statement or a change to a file's name, so a seed picks much the same moment under any load.
"""

import itertools
import json
import mmap
import os
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

_LOADED = """backups.making backups.restoring cli detector.stage embedded.backend embedded.indexer indexing
inference.openvino_runtime interface"""


@contextmanager
def commands():
    """Yields `run(*arguments, kill_at=STEP, file_bytes=LIMIT)`, giving `status`, `steps`, `output`."""
    command, root = [sys.executable, "-m", __name__], Path(__file__).parents[1]
    with subprocess.Popen(
        command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as parent:

        def run(*arguments, **faults):
            print(json.dumps([[*map(str, arguments)], faults]), file=parent.stdin, flush=True)
            done = SimpleNamespace(**json.loads(parent.stdout.readline()))
            assert "Traceback" not in done.output, done.output
            return done

        yield run


def _run(arguments, steps, kill_at=None, file_bytes=resource.RLIM_INFINITY):
    from resight.cli import main

    counter, connect = itertools.count(1), sqlite3.connect

    def step(*_):
        steps[:] = (count := next(counter)).to_bytes(8)
        if count == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_trace_callback(lambda sql: sql.startswith(("SELECT", "PRAGMA", "--")) or step())
        return database

    sqlite3.connect, sys.argv[1:] = traced, arguments
    sys.addaudithook(lambda event, _: event in {"os.rename", "os.remove", "os.rmdir"} and step())
    resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    main()


if __name__ == "__main__":
    for name in _LOADED.split():
        import_module(f"resight.{name}")
    for line in sys.stdin:
        (arguments, faults), steps, (source, sink) = json.loads(line), mmap.mmap(-1, 8), os.pipe()
        if not (child := os.fork()):
            os.dup2(sink, 1), os.dup2(sink, 2)
            _run(arguments, steps, **faults)  # which exits
        os.close(sink)
        with os.fdopen(source) as pipe:
            output = pipe.read()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(json.dumps({"status": status, "steps": int.from_bytes(steps), "output": output}), flush=True)

"""Files and folders that appear whole or not at all, even when the process is killed."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yields a path to create. On success it is flushed to disk and renamed to `target`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        folder = tempfile.TemporaryDirectory(dir=target.parent, prefix=".unfinished-")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from error
    with folder as scratch:
        draft = Path(scratch, target.name)
        yield draft
        for path in draft.iterdir() if draft.is_dir() else [draft]:
            with path.open("rb") as file:
                os.fsync(file.fileno())
        draft.replace(target)

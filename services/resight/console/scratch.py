"""Folders for uploaded video, which lies there unmasked until it is indexed."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX, _LOCK = "resight-upload-", "lock"


@contextmanager
def upload_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as root, FileLock(Path(root, _LOCK)):
        (folder := Path(root, "video")).mkdir()
        yield folder


def remove_abandoned() -> None:
    """Those of a server that was killed. Other servers may be at work beside this one."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/video"):
        with suppress(Timeout, FileNotFoundError):
            if folder.parent.lstat().st_uid == os.getuid():
                with FileLock(folder.with_name(_LOCK), timeout=0):
                    shutil.rmtree(folder.parent)

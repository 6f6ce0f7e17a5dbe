"""Any number of processes may hold a gallery open, but a restore must have it alone.

The lock is on the folder itself, so it needs no file, and works for those who may only read.
"""

import fcntl
import os
import weakref
from collections.abc import Callable
from pathlib import Path

from resight.atomic import clear_abandoned
from resight.errors import ResightError


class Hold:
    """It ends with `close`, with the object, or with the process."""

    def __init__(self, folder: Path, *, alone: bool = False) -> None:
        self._folder, self._alone = folder, alone
        self._release: Callable[[], object] = lambda: None
        self.renew()
        clear_abandoned(folder)  # a restore that was killed may have unpacked someone erased

    def renew(self) -> None:
        """For a folder that has been made since."""
        if not self._folder.is_dir():
            return
        descriptor = os.open(self._folder, os.O_RDONLY)
        release = weakref.finalize(self, os.close, descriptor)
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_EX if self._alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            release()
            if self._alone:
                raise ResightError(
                    f"The gallery {self._folder} is open; stop `resight serve` and whatever else uses it."
                ) from None
            raise ResightError(f"The gallery {self._folder} is being restored; try again later.") from None
        earlier, self._release = self._release, release
        earlier()

    def close(self) -> None:
        self._release()

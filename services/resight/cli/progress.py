"""Progress on standard error: bars on a terminal, and an occasional line in a log."""

import logging
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from rich import progress as bars
from rich.console import Console

from resight.counting import counted
from resight.errors import IndexingError
from resight.interface import Resight
from resight.names import printable
from resight.results import Indexed, Progress

log = logging.getLogger(__name__)

_LOG_EVERY_SECONDS = 10
_SETTLING_SECONDS = 0.3  # the first frames only fill the queues, which says nothing of speed


@dataclass
class _Work:
    task: bars.TaskID
    began: float
    logged: float
    settled: tuple[float, int]  # the time and count from which speed is measured

    def status(self, now: float, done: int, total: int | None, unit: str) -> str:
        """Such as "312 of 795 frames, 41 a second, 0:00:12 left"."""
        if now - self.began < _SETTLING_SECONDS:
            self.settled = now, done
        words = [f"{done:,} of {total:,} {unit}" if total and total >= done else f"{done:,} {unit}"]
        if done > self.settled[1]:
            speed = (done - self.settled[1]) / (now - self.settled[0])
            words.append(f"{speed:,.0f} a second")
            if total and total > done:
                words.append(f"{timedelta(seconds=round((total - done) / speed))} left")
        return ", ".join(words)


class Meter(bars.Progress):
    """A bar for each piece of work that is under way. Any thread may call it."""

    def __init__(self, unit: str) -> None:
        console = Console(stderr=True)
        super().__init__(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TextColumn("{task.fields[status]}"),
            console=console,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            disable=not console.is_interactive,
        )
        self._unit = unit
        self._under_way: dict[Path, _Work] = {}
        self._changing = threading.Lock()

    def show(self, path: Path, done: int, total: int | None) -> None:
        now, name = time.monotonic(), printable(path.name)
        with self._changing:
            if path not in self._under_way:
                self._under_way[path] = _Work(
                    self.add_task(name, total=total, status=""), now, now, (now, done)
                )
            work = self._under_way[path]
            status = work.status(now, done, total, self._unit)
            self.update(work.task, completed=done, status=status)
            if self.disable and now - work.logged >= _LOG_EVERY_SECONDS:
                log.info("%s: %s.", name, status)
                work.logged = now

    def drop(self, path: Path) -> None:
        with self._changing:
            if path in self._under_way:
                self.remove_task(self._under_way.pop(path).task)


class _Report(Progress):
    def __init__(self, meter: Meter) -> None:
        self._meter = meter

    def advanced(self, path: Path, frames: int, expected_frames: int | None) -> None:
        self._meter.show(path, frames, expected_frames)

    def finished(self, result: Indexed) -> None:
        self._meter.drop(result.path)
        name = printable(str(result.path))
        if result.error:
            log.error("%s", result.error)
            return
        if result.damaged:
            log.warning(
                "%s is damaged: %d of its packets could not be decoded in full.", name, result.damaged
            )
        state = "already indexed" if result.already_indexed else "indexed"
        counts = f"{counted(result.sightings, 'sighting')} in {counted(result.frames, 'frame')}"
        print(f"{name}: {state} as camera {result.camera}, {counts}\n", end="", flush=True)


def index_visibly(
    gallery: Resight, sources: Sequence[Path], *, camera: str | None, start: str | None, fps: float | None
) -> bool:
    """Tells of each recording as it ends. Returns whether all of them were indexed."""
    with Meter("frames") as meter:
        try:
            gallery.index(sources, camera=camera, start=start, fps=fps, progress=_Report(meter))
        except IndexingError:
            return False
        except KeyboardInterrupt:
            log.info("Interrupted; run the same command again to finish.")
            raise
    return True

"""Stages in one process: a thread for each, joined by bounded queues."""

import queue
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

from resight.errors import ResightError

_CAPACITY = 16  # events between two stages, and so the largest batch
_POLL_SECONDS = 0.1


class Stage(Protocol):
    def process(self, events: Sequence[Any]) -> Sequence[Any]: ...


class Line:
    """Passes what is put in through each stage in turn, and gives the last one's output to `deliver`.

    A full queue makes its sender wait, so memory stays bounded. A stage that raises stops the whole line.
    """

    def __init__(
        self, stages: Sequence[Stage], deliver: Callable[[Any], None], *, backlog: int = _CAPACITY
    ) -> None:
        """`backlog` is how many events may wait for the last stage."""
        self._stopped = threading.Event()
        self._failure: Exception | None = None
        self._queues: list[queue.Queue[Any]] = [queue.Queue(_CAPACITY) for _ in stages[1:]]
        self._queues.append(queue.Queue(backlog))
        senders = [*(self._sender(inbox) for inbox in self._queues[1:]), deliver]
        self._threads = [
            threading.Thread(target=self._run, args=parts, name=type(parts[0]).__name__, daemon=True)
            for parts in zip(stages, self._queues, senders, strict=True)
        ]
        self.put = self._sender(self._queues[0])
        for thread in self._threads:
            thread.start()

    @property
    def running(self) -> bool:
        return not self._stopped.is_set()

    def wait_for(self, done: threading.Event) -> None:
        while not done.wait(_POLL_SECONDS):
            self.check()

    def flush(self) -> None:
        """Waits until all that was put in so far has passed the last stage."""
        self.put(marker := threading.Event())
        self.wait_for(marker)

    def close(self) -> None:
        """The last stage finishes its backlog. The others finish their batch, and drop what is queued."""
        self._stopped.set()
        for inbox in self._queues:
            with suppress(queue.Full):
                inbox.put_nowait(None)  # wakes an idle stage
        for thread in self._threads:
            thread.join()

    def check(self) -> None:
        if not self.running:
            raise self._failure or ResightError("Indexing was stopped; run it again to finish.")

    def _sender(self, inbox: queue.Queue[Any]) -> Callable[[Any], None]:
        def send(event: Any) -> None:
            while True:
                self.check()
                with suppress(queue.Full):
                    return inbox.put(event, timeout=_POLL_SECONDS)

        return send

    def _run(self, stage: Stage, inbox: queue.Queue[Any], send: Callable[[Any], None]) -> None:
        last = inbox is self._queues[-1]
        try:
            while self.running or (last and not inbox.empty()):
                batch = [inbox.get()]
                batch += [inbox.get() for _ in range(min(inbox.qsize(), _CAPACITY - 1))]
                markers = [each for each in batch if isinstance(each, threading.Event)]
                batch = [each for each in batch if not isinstance(each, threading.Event | None)]
                if batch and (self.running or last):
                    for event in stage.process(batch):
                        send(event)
                for marker in markers:
                    if last:
                        marker.set()
                    else:
                        send(marker)
        except Exception as error:  # noqa: BLE001 - raised again in whoever sends or waits
            if self.running:
                self._failure = error
                self._stopped.set()

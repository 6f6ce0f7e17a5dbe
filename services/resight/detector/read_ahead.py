"""Lets decoding go on while the models run."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

from resight.detector.frame import Frame

_FRAMES = 6


def read_ahead(frames: Iterator[Frame]) -> Generator[Frame]:
    """The same frames, made a few in advance by another thread."""
    with ThreadPoolExecutor(1, "decoder") as pool:
        coming = deque(pool.submit(next, frames, None) for _ in range(_FRAMES))
        while frame := coming.popleft().result():
            coming.append(pool.submit(next, frames, None))
            yield frame

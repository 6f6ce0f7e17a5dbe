"""A video's timestamps, made into seconds from its start that only run forwards."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

_NEIGHBOURS = 20  # codecs reorder at most 16 frames
_STRAY_SECONDS = 10


class Timeline:
    def __init__(self, fps: float) -> None:
        self._step = 1 / fps
        self._seconds = self._latest = -self._step
        self._shift = 0.0
        self._decoding_time: float | None = None

    def place(self, stamp: float | None, decoding_time: float | None, *, keyframe: bool) -> float:
        """Takes packets in decoding order. One with no stamp comes a frame after the one before."""
        if stamp is None:
            self._seconds += self._step
            return self._seconds
        self._seconds = stamp + self._shift
        # A reordered frame may go back by any amount; a keyframe or a decoding time may not.
        before, self._decoding_time = self._decoding_time, decoding_time
        rewound = decoding_time is not None and before is not None and decoding_time < before
        if (keyframe or rewound) and self._seconds < self._latest:  # as where files were joined
            self._shift += self._latest + self._step - self._seconds
            self._seconds = self._latest + self._step
        self._latest = max(self._latest, self._seconds)
        return self._seconds


def without_strays[T](stamped: Iterable[tuple[T, float | None]]) -> Iterator[tuple[T, float | None]]:
    """Drops a stamp that lies far outside those before and after it, so that it moves no later frame."""
    rest = iter(stamped)
    ahead, behind = deque(islice(rest, _NEIGHBOURS)), deque[float](maxlen=_NEIGHBOURS)
    while ahead:
        item, stamp = ahead.popleft()
        ahead.extend(islice(rest, 1))
        if stamp is not None and behind and abs(stamp - behind[-1]) > _STRAY_SECONDS:
            later = [each for _, each in ahead if each is not None]
            if _is_stray(stamp, behind, later):
                stamp = None
        if stamp is not None:
            behind.append(stamp)
        yield item, stamp


def _is_stray(stamp: float, earlier: deque[float], later: list[float]) -> bool:
    # Near the end, a frame after a long pause may be followed only by those that it was reordered with.
    if len(later) <= 16 and stamp > earlier[-1]:
        return False
    runs_on = max(later, default=stamp) > max(earlier)  # unlike where files were joined
    return runs_on and not (
        min(chain(earlier, later)) - _STRAY_SECONDS <= stamp <= max(chain(earlier, later)) + _STRAY_SECONDS
    )

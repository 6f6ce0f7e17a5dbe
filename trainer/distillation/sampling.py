"""A fixed number of frames from footage of any length, favouring those in which something moves."""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import cv2
import numpy as np

from resight.detector.decoder import Decoder
from resight.detector.frame import Frame
from resight.inference.bundle import Preprocessing
from resight.inference.detection import MAX_SIDE, input_size
from resight.ingest.recording import Recording
from resight.pictures import encode_jpeg, resize
from resight.wire import SECOND

_APART_NS = 0.075 * SECOND  # closer frames are near copies
_THINNING_PACKETS = 10_000  # after n times as many, one group of pictures in n + 1 is decoded
_CHANGED_LEVELS = 20  # of 255
_BUSY = 0.02  # share of changed pixels beyond which a frame is no likelier, or changes of light would win
_STILL = 0.0001  # the share that a still frame counts as


class Sample(NamedTuple):
    recording: int
    time_ns: int
    jpeg: bytes  # at the size that the detector sees


class Footage(NamedTuple):
    recordings: Sequence[Recording]
    samples: int  # the most frames to take from them all
    seconds: float = math.inf  # only so many are used, from the start of each

    def identity(self) -> str:
        sources = [(each.source.id, sorted(each.source.choices.items())) for each in self.recordings]
        return repr((sources, self.samples, self.seconds))


def sample(footage: Footage, preprocessing: Preprocessing) -> list[Sample]:
    """In the order of the footage."""
    random, count = np.random.default_rng(0), footage.samples
    kept: list[tuple[float, Sample]] = []  # a weighted reservoir (Efraimidis and Spirakis, 2006)
    for place, recording in enumerate(footage.recordings):
        previous: Frame | None = None
        for frame, stands_for in _frames(recording, footage.seconds):
            if previous and abs(frame.time_ns - previous.time_ns) < _APART_NS:
                continue
            key = -random.exponential() / (stands_for * _interest(previous, frame))
            previous = frame
            if len(kept) < count or key > kept[0][0]:
                height, width = input_size(preprocessing, frame.shape)
                picture = resize(frame.picture, height=height, width=width)
                chosen = Sample(place, frame.time_ns, encode_jpeg(picture, longest_side=MAX_SIDE, quality=95))
                (heapq.heappush if len(kept) < count else heapq.heapreplace)(kept, (key, chosen))
    return sorted(chosen for _, chosen in kept)


def _frames(recording: Recording, seconds: float) -> Iterator[tuple[Frame, int]]:
    start_ns = recording.source.start_time_ns
    return takewhile(lambda each: (each[0].time_ns - start_ns) / SECOND < seconds, _thinned(recording))


def _thinned(recording: Recording) -> Iterator[tuple[Frame, int]]:
    """Frames, each with how many it stands for. Decoding time grows as the logarithm of the length."""
    decoder, packets, to_skip, stride = Decoder(), 0, 0, 1
    skipping = False
    for event in recording.events():
        if event.chunk.HasField("codec"):  # a keyframe, where decoding can resume
            if to_skip and not skipping:
                yield from ((frame, stride) for frame in decoder.flush())
                decoder = Decoder()
            skipping = to_skip > 0
            if not skipping:
                stride = to_skip = 1 + packets // _THINNING_PACKETS
            to_skip -= 1
        packets += len(event.chunk.packets)
        if not skipping:
            frames = decoder.flush() if event.HasField("end") else decoder.decode(event.chunk)
            yield from ((frame, stride) for frame in frames)


def _interest(previous: Frame | None, frame: Frame) -> float:
    if previous is None or previous.shape != frame.shape:
        return _STILL
    changed = (cv2.absdiff(previous.blurred, frame.blurred) > _CHANGED_LEVELS).mean()
    return float(np.clip(changed, _STILL, _BUSY))

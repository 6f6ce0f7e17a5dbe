"""Videos for timing that are cut from real ones."""

from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.footage import PETS_SECOND_HALF, Footage, data_folder, pets
from resight.boxes import areas, clipped, from_xywh, to_xywh
from resight.pictures import Picture
from resight.samples import sample_subjects

_FULL_HD = (1080, 1920)
_SKY = 240  # rows cut from the top of PETS at 1920×1440
_EMPTY_ROOM = range(55)
_VISITS = (100, 240, 330, 600, 690, 770, 1060, 1250, 1330)  # the frames of `sample_subjects`
_VISIT_FRAMES = (10, 40)  # in turn


def _write(path: Path, frames: Iterable[Picture], shape: tuple[int, ...]) -> Path:
    """H.264 at 10 frames a second, without B-frames, as cameras write it."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", 10, {"preset": "veryfast", "crf": "20", "bf": "0", "g": "50"}
        )
        stream.cctx.height, stream.cctx.width = shape[:2]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode())
    return path


def second_half(folder: Path, *, full_hd: bool = False) -> Footage:
    whole, skipped = pets(), PETS_SECOND_HALF.start - 1
    frames, labels = islice(whole.frames(), skipped, None), whole.labels[whole.labels[:, 0] > skipped]
    labels[:, 0] -= skipped
    if not full_hd:
        return Footage("PETS, second half", _write(folder / "half.mp4", frames, (576, 768)), labels)
    large = (cv2.resize(frame, (1920, 1440))[_SKY : _SKY + _FULL_HD[0]] for frame in frames)
    boxes = 2.5 * from_xywh(labels[:, 2:]) - [0, _SKY, 0, _SKY]
    labels[:, 2:] = to_xywh(clipped(boxes, _FULL_HD))
    shown = areas(clipped(boxes, _FULL_HD)) >= areas(boxes) / 4
    return Footage("PETS, second half at 1080p", _write(folder / "large.mp4", large, _FULL_HD), labels[shown])


def quiet_room(folder: Path) -> Footage:
    """Nine visits of one or four seconds, each with one label, after nine times as long empty."""
    room = list(Footage("", data_folder() / "clips/one-by-one-person-detection.mp4", np.zeros(0)).frames())
    empty, numbers, labels = cycle([*_EMPTY_ROOM, *reversed(_EMPTY_ROOM)]), [], []
    for middle, length, subject in zip(
        _VISITS, cycle(_VISIT_FRAMES), sample_subjects("person"), strict=False
    ):
        numbers += islice(empty, 9 * length)
        labels.append([len(numbers) + length // 2 + 1, middle, *to_xywh(subject.box)])
        numbers += range(middle - length // 2, middle + length // 2)
    path = _write(folder / "quiet.mp4", (room[number] for number in numbers), room[0].shape)
    return Footage("A quiet room", path, np.array(labels))


def repeated(video: Path, times: int, out: Path) -> Path:
    """The same packets over and over, as one video."""
    with av.open(str(out), "w") as target:
        offset = 0
        for _ in range(times):
            with av.open(str(video)) as source:
                original = source.streams.video[0]
                stream = target.streams[0] if offset else target.add_stream_from_template(original)
                stream.time_base = original.time_base
                for packet in filter(lambda packet: packet.size, source.demux(original)):
                    packet.stream, packet.pts, packet.dts = stream, offset, offset
                    target.mux(packet)
                    offset += 1
    return out

"""Footage for tests: videos made of the package's sample frames, and drawn scenes whose truth is known."""

from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from resight import samples
from resight.inference.detection import Detections, Sight
from resight.pictures import read_picture

SAMPLES = Path(samples.__file__).parent
HALL_START = datetime(2027, 1, 5, 9, 0, tzinfo=UTC)
ROAD_START = datetime(2027, 1, 5, 10, 0, tzinfo=UTC)
FIRST_PERSON = (SAMPLES / "people-0100.jpg", (380, 15, 132, 376))  # in the hall's frames 1 to 20
SECOND_PERSON = (SAMPLES / "people-0330.jpg", (380, 5, 162, 377))  # in its frames 81 to 100
CAR = (SAMPLES / "cars-0200.jpg", (113, 0, 151, 235))

RED, BLUE = (200, 30, 30), (30, 30, 200)


def write_video(path, frames, *, times=None, rate=10, codec="libx264", rotation=0, created=None, **options):
    """`times` are in milliseconds; without them, frames are evenly spaced."""
    frames = list(frames)
    with av.open(str(path), "w") as container:
        if created:
            container.metadata["creation_time"] = created
        stream = container.add_stream(codec, rate=rate, options=options)
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        if times:
            stream.time_base = stream.cctx.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for number, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            if times:
                frame.pts, frame.time_base = times[number], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_hall(path):
    first, second = read_picture(FIRST_PERSON[0]), read_picture(SECOND_PERSON[0])
    return write_video(path, [first] * 20 + [np.full_like(first, 128)] * 60 + [second] * 20)


def write_road(path):
    return write_video(path, [read_picture(CAR[0])] * 10)


def draw(*figures, shape=(240, 320)):
    """Textured grey ground with a 20×50 block for each (colour, x, y). Later ones cover earlier ones."""
    random = np.random.default_rng(0)
    ground = random.integers(90, 150, (shape[0] // 8, shape[1] // 8), np.uint8)
    picture = np.kron(ground, np.ones((8, 8), np.uint8))[..., None].repeat(3, 2)
    texture = np.kron(random.uniform(0.7, 1, (10, 4)), np.ones((5, 5)))[..., None]
    margin = 200
    canvas = np.pad(picture, ((margin, margin), (margin, margin), (0, 0)))
    for colour, x, y in figures:
        left, top = round(x) + margin, round(y) + margin
        canvas[top : top + 50, left : left + 20] = texture * colour
    return canvas[margin:-margin, margin:-margin]


class BlockDetector:
    """Finds what `draw` drew, and counts the pictures that it was shown."""

    def __init__(self, *, regions=True, light=None):
        """`light` turns the right detections into a light detector's."""
        self.sight = Sight(240 * 320 * regions, has_light=bool(light))
        self.batches, self.queries, self._light = [], [], light

    @property
    def pixels(self):
        return sum(query.picture[..., 0].size for query in self.queries if not query.light)

    def answer(self, queries):
        self.queries += queries
        found = self([query.picture for query in queries])
        return [
            self._light(each) if query.light else each for query, each in zip(queries, found, strict=True)
        ]

    def __call__(self, pictures):
        self.batches.append(len(pictures))
        return [self._detect(picture.astype(int)) for picture in pictures]

    def _detect(self, picture):
        boxes = []
        for channel in (0, 2):
            tinted = (picture[..., channel] - picture[..., 1] > 60).astype(np.uint8)
            blobs = cv2.connectedComponentsWithStats(tinted)[2][1:]
            boxes += [[x, y, x + width, y + height] for x, y, width, height, area in blobs if area > 200]
        count = len(boxes)
        return Detections(
            np.array(boxes, float).reshape(-1, 4),
            np.ones(count),
            np.full(count, "person"),
            np.ones(count, bool),
        )


def write_passers(path, seconds=30):
    """A red block crosses every 10 s, and a blue one 5 s later. It has B-frames and a keyframe a second."""

    def frame(number):
        walkers = (RED, number % 100 * 6 + 5, 40), (BLUE, (number - 50) % 100 * 6 + 5, 150)
        return draw(*(walker for walker in walkers if walker[1] < 290))

    return write_video(path, map(frame, range(10 * seconds)), g="10", preset="veryfast")


def block(colour):
    return draw((colour, 0, 0))[:50, :20]

"""A few real frames, for calibrating and checking models where there is no data set.

They come from Intel's sample videos `car-detection.mp4` and `one-by-one-person-detection.mp4`
(https://github.com/intel-iot-devkit/sample-videos, CC BY 4.0), and are named by frame number.
Boxes and identities are model-labelled.
"""

from dataclasses import dataclass
from pathlib import Path

from resight.boxes import Floats, cut, from_xywh
from resight.pictures import Picture, pictures_in, read_picture
from resight.vocabulary import Kind

TEST_EVERY = 4  # these frames check a detector's engines; the others may calibrate int8

_FOLDER = Path(__file__).parent
_LABELS: dict[Kind, list[tuple[str, str, tuple[int, int, int, int]]]] = {  # frame, identity, x, y, w, h
    "vehicle": [
        ("cars-0078", "white hatchback", (270, 103, 176, 280)),
        ("cars-0088", "white hatchback", (274, 3, 142, 222)),
        ("cars-0200", "silver saloon", (113, 0, 151, 235)),
        ("cars-0200", "red saloon", (317, 234, 182, 196)),
        ("cars-0208", "red saloon", (317, 132, 167, 295)),
        ("cars-0208", "silver saloon", (84, 74, 169, 312)),
        ("cars-0218", "silver saloon", (53, 217, 188, 214)),
        ("cars-0218", "red saloon", (310, 23, 149, 235)),
    ],
    "person": [
        ("people-0100", "long cardigan", (380, 15, 132, 376)),
        ("people-0240", "black jacket", (346, 37, 177, 391)),
        ("people-0330", "black jacket", (380, 5, 162, 377)),
        ("people-0600", "black jumper", (410, 0, 151, 388)),
        ("people-0690", "black jumper", (447, 8, 247, 390)),
        ("people-0770", "black T-shirt", (349, 31, 158, 348)),
        ("people-1060", "grey jumper", (383, 7, 137, 369)),
        ("people-1250", "grey shirt", (328, 39, 190, 389)),
        ("people-1330", "grey shirt", (349, 0, 178, 390)),
    ],
}
_TEST_CROPS = {
    ("cars-0200", "silver saloon"),
    ("cars-0208", "red saloon"),
    ("people-0100", "long cardigan"),
    ("people-0330", "black jacket"),
    ("people-0600", "black jumper"),
    ("people-1330", "grey shirt"),
}


@dataclass(frozen=True)
class SampleSubject:
    identity: str
    frame: Picture
    box: Floats  # left, top, right, bottom

    @property
    def crop(self) -> Picture:
        return cut(self.frame, self.box)


def sample_frames() -> list[Picture]:
    return [read_picture(path) for path in pictures_in(_FOLDER)]


def sample_subjects(kind: Kind) -> list[SampleSubject]:
    """Nine views of six people, or eight of three cars. Each kind is seen by one camera."""
    return [_subject(*label) for label in _LABELS[kind]]


def sample_crops() -> list[Picture]:
    """An embedder's test pictures: two cars and four people, all different."""
    return [_subject(*each).crop for labels in _LABELS.values() for each in labels if each[:2] in _TEST_CROPS]


def _subject(frame: str, identity: str, box: tuple[int, int, int, int]) -> SampleSubject:
    return SampleSubject(identity, read_picture(_FOLDER / f"{frame}.jpg"), from_xywh(box))

"""A few real frames, for calibrating and checking detectors where there is no data set.

They come from Intel's sample videos `car-detection.mp4` and `one-by-one-person-detection.mp4`
(https://github.com/intel-iot-devkit/sample-videos, CC BY 4.0), and are named by frame number.
"""

from pathlib import Path

from resight.boxes import cut, from_xywh
from resight.pictures import Picture, pictures_in, read_picture

_FOLDER = Path(__file__).parent
_SUBJECTS = (  # model-labelled: x, y, w, h
    ("cars-0200.jpg", (113, 0, 151, 235)),
    ("cars-0208.jpg", (317, 132, 167, 295)),
    ("people-0100.jpg", (380, 15, 132, 376)),
    ("people-0330.jpg", (380, 5, 162, 377)),
    ("people-0600.jpg", (410, 0, 151, 388)),
    ("people-1330.jpg", (349, 0, 178, 390)),
)


def sample_frames() -> list[Picture]:
    return [read_picture(path) for path in pictures_in(_FOLDER)]


def sample_crops() -> list[Picture]:
    return [cut(read_picture(_FOLDER / name), from_xywh(box)) for name, box in _SUBJECTS]

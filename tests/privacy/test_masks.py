import math
import time
from contextlib import closing

import pytest

import resight
from resight.embedded.backend import EmbeddedBackend
from resight.pictures import decode_picture
from tests.cameras import mjpeg_camera
from tests.scenes import BLUE, HALL_START, RED, draw
from tests.serving import served
from tests.traces import red_and_blue, red_pixels, write_meeting
from tests.waiting import eventually

TOP = [(0, 0), (1, 0), (1, 0.46), (0, 0.46)]  # holds the red block, and little of the blue


def test_a_recording_is_masked_whenever_it_is_indexed(tmp_path, small_models, cli):
    video, data = write_meeting(tmp_path / "door.mp4"), ("--data", tmp_path / "gallery")
    with served(data[1], **small_models) as gallery:
        assert gallery.index(video, start=HALL_START)[0].sightings == 2
        told = cli(
            "mask", "set", "door", *["0,0 1,0 1,0.46 0,0.46"] * 2, "--reason", "a window", *data
        ).stderr
        assert "(sightings: 2)" in told
        assert gallery.masks("door") == [TOP, TOP]
        gallery.index(video, start=HALL_START)
        (blue,) = map(gallery.sighting, gallery.sightings())
        assert not red_pixels(blue)
        assert abs(decode_picture(blue.frame_jpeg)[:100].astype(int) - 128).max() <= 2
        assert gallery.index(video, start=HALL_START)[0].already_indexed
        gallery.set_masks("door", [])
        gallery.index(video, start=HALL_START)
        assert len(red_and_blue(gallery)) == 2
        assert [e.reason for e in gallery.audit().entries if e.operation == "set_masks"] == ["a window", ""]


def test_a_running_camera_heeds_a_new_mask_and_a_full_disk(tmp_path, small_models, monkeypatch):
    figures = []

    def look():
        return draw(*((colour, 140 + 60 * math.sin(time.time()), y) for colour, y in figures))

    with (
        mjpeg_camera(look) as url,
        closing(EmbeddedBackend(tmp_path, **small_models)) as backend,
        backend.following_cameras(),
        resight.open(tmp_path, **small_models) as gallery,
    ):
        gallery.add_camera("gate", url)
        eventually(lambda: gallery.recordings() or gallery.cameras()[0].healthy)
        gallery.set_masks("gate", [TOP])
        time.sleep(1.2)
        figures += [(RED, 40), (BLUE, 150)]
        (blue,) = eventually(lambda: list(gallery.sightings()))
        assert (blue.box[1] > 100, red_pixels(gallery.sighting(blue))) == (True, 0)

        monkeypatch.setenv("RESIGHT_MIN_FREE_MB", str(10**12))
        eventually(lambda: "nearly full" in gallery.cameras()[0].problem)
        with pytest.raises(resight.ResightError, match="nearly full"):
            gallery.index(write_meeting(tmp_path / "door.mp4"))
        monkeypatch.delenv("RESIGHT_MIN_FREE_MB")
        eventually(lambda: gallery.cameras()[0].healthy)


@pytest.mark.parametrize(
    "polygons",
    [
        TOP,
        [TOP[:2]],
        [[(0, 0), (640, 0), (0, 480)]],
        [[(0, 0), (1, math.nan), (0, 1)]],
        [[(0, 0)] * 3],
        [TOP] * 33,
    ],
)
def test_a_bad_mask_leaves_the_old_ones(tmp_path, polygons):
    with resight.open(tmp_path) as gallery:
        gallery.set_masks("gate", [TOP])
        with pytest.raises(resight.InputError):
            gallery.set_masks("gate", polygons)
        assert gallery.masks("gate") == [TOP]

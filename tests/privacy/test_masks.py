import math
import time
from contextlib import closing

import pytest

import resight
from resight.detector import snapshot
from resight.detector.frame import Frame
from resight.detector.masking import masked
from resight.detector.planner import Pace
from resight.detector.stage import DetectorStage
from resight.embedded.backend import EmbeddedBackend
from resight.ingest.recording import Recording
from resight.pictures import decode_picture
from resight.uploads import relay
from resight.v1.topics_pb2 import FrameEvent, Source
from tests.cameras import mjpeg_camera
from tests.scenes import BLUE, HALL_START, RED, BlockDetector, draw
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


def test_masks_outlast_a_snapshot(tmp_path):
    recording, events = Recording(write_meeting(tmp_path / "door.mp4")), []
    recording.source.masks.add(corners=[{"x": x, "y": y} for x, y in TOP])
    relay(recording.source, recording.events(), events.append)
    detector = BlockDetector()
    first, second = DetectorStage(detector, Pace()), DetectorStage(detector, Pace())
    before = first.process(events[:6])
    (own,) = snapshot.unpack(snapshot.pack([*first.open.values()]))
    second.open[own.source.id] = own
    for event in events[:6]:
        own.replay(event)
    assert before + second.process(events[6:]) == DetectorStage(detector, Pace()).process(events)
    assert not any((q.picture[..., 0].astype(int) - q.picture[..., 1] > 60).any() for q in detector.queries)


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


def test_an_end_that_the_detector_makes_up_keeps_the_latest_masks():
    source, frame = Source(), Frame(1, 0, (240, 320), lambda *_: draw((RED, 50, 40)))
    masked([], FrameEvent(source={"masks": [{"corners": [{"x": x, "y": y} for x, y in TOP]}]}), source)
    (last,) = masked([frame], FrameEvent(end={}), source)
    assert (last.picture[:110] == 128).all()
    assert (last.picture[113:] == frame.picture[113:]).all()

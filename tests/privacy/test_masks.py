import math
import time
from contextlib import closing
from functools import partial

import pytest

import resight
from resight.detector import snapshot
from resight.detector.frame import Frame
from resight.detector.masking import masked
from resight.detector.planner import Pace
from resight.detector.stage import DetectorStage
from resight.embedded.backend import EmbeddedBackend
from resight.ingest.recording import Recording
from resight.matcher.stage import MatcherStage
from resight.pictures import decode_picture
from resight.uploads import live_source, relay
from resight.v1.topics_pb2 import FrameEvent, SightingEvent, Source
from resight.wire import SECOND
from tests.cameras import mjpeg_camera
from tests.privacy.walkers import stored, walker
from tests.scenes import BLUE, HALL_START, RED, BlockDetector, draw
from tests.serving import served
from tests.traces import found_in, red_and_blue, red_pixels, traces_of, write_meeting
from tests.waiting import eventually

TOP = [(0, 0), (1, 0), (1, 0.46), (0, 0.46)]  # holds the red block, and little of the blue


def test_a_recording_is_masked_whenever_it_is_indexed(tmp_path, small_models, cli):
    video, data = write_meeting(tmp_path / "door.mp4"), ("--data", tmp_path / "gallery")
    with served(data[1], **small_models) as gallery:
        assert gallery.index(video, start=HALL_START)[0].sightings == 2
        command = "mask", "set", "door", *["0,0 1,0 1,0.46 0,0.46"] * 2, "--reason", "a window", *data
        cli(*command, "--stored", "keep")
        assert red_pixels(gallery.sighting(red_and_blue(gallery)[0]))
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


def test_a_new_mask_erases_what_it_hides_in_stored_sightings_once_that_is_chosen(tmp_path, small_models):
    video, folder = write_meeting(tmp_path / "door.mp4"), tmp_path / "gallery"
    with resight.open(folder, **small_models) as gallery:
        gallery.index(video, start=HALL_START)
        red, blue = red_and_blue(gallery)
        before = gallery.sighting(blue)
        traces = traces_of(gallery, red, folder)
        resight.backup(folder, tmp_path / "earlier.zip")
        for each in red, blue:
            gallery.add_watch(sightings=each, label=each.sighting_id, reason="a test")
        with pytest.raises(resight.InputError, match="erase or keep"):
            gallery.set_masks("door", [TOP])
        assert (gallery.masks("door"), gallery.sighting(blue)) == ([], before)

        assert gallery.set_masks("door", [TOP], stored="erase").sightings == 1
        (after,) = map(gallery.sighting, gallery.sightings())
        frame, crop = (decode_picture(each).astype(int) for each in (after.frame_jpeg, after.crop_jpegs[0]))
        assert abs(frame[:100] - 128).max() <= 2
        assert abs(frame - decode_picture(before.frame_jpeg))[120:].mean() < 2
        assert abs(crop[:6] - 128).mean() < 6 < abs(crop[20:] - 128).mean()
        assert [each.label for each in gallery.watches()] == [blue.sighting_id]
        assert not found_in(folder, traces)
        entry, outcome = (each for each in gallery.audit().entries if each.operation == "erase")
        assert entry.details == {"cameras": "door", "regions": "0,0 1,0 1,0.46 0,0.46"}
        assert outcome.details == {"erased": "1"}

        gallery.set_masks("door", [])
        gallery.index(video, start=HALL_START)  # a recording can make up for a wrong mask
        assert all(red_pixels(gallery.sighting(each)) for each in red_and_blue(gallery))
        red, _ = red_and_blue(gallery)
        gallery.add_watch(sightings=red, label="found again", reason="a test")
    resight.restore(tmp_path / "earlier.zip", folder)
    with resight.open(folder) as gallery:
        assert "found again" in [each.label for each in gallery.watches()]


@pytest.mark.parametrize("live", [False, True])
def test_a_new_mask_reaches_the_tracks_that_are_under_way(tmp_path, live):
    source = Source(id="s", camera="gate", epoch=1, live=live, start_time_ns=time.time_ns() - 60 * SECOND)
    stage, below = MatcherStage(tmp_path), partial(walker, source, "below", lambda n: 100, y=150)
    stage.process([below(closed=False)])
    resight.open(tmp_path).set_masks("gate", [TOP], stored="erase")
    stage.process([below(revision=2), walker(source, "inside", lambda n: 20 + 6 * n, y=50)])
    stage.process([SightingEvent(source=source, end={"frames": 40, "sightings": 2})] * (not live))
    assert {id: red_pixels(each) for id, each in stored(tmp_path).items()} == {"below": 0}
    assert resight.open(tmp_path).recordings()[0].complete != live


@pytest.mark.parametrize("erase", ["camera", "span", "mask"])
def test_an_erasure_reaches_a_camera_s_first_sighting_while_it_waits_to_be_stored(tmp_path, erase):
    def seen(id, seconds):
        source = live_source("gate", epoch=1, start_time_ns=time.time_ns() + seconds * SECOND)
        return walker(source, id, lambda n: 20 + 6 * n, y=50)

    with resight.open(tmp_path) as gallery:
        gallery.add_camera("gate", "rtsp://127.0.0.1:9/never-opened")
        if erase == "mask":
            gallery.set_masks("gate", [TOP], stored="erase")
        else:
            gallery.erase(**{"camera": "gate"} if erase == "camera" else {"since": "2020-01-01"})
    MatcherStage(tmp_path).process([seen("before", -60), seen("after", 60)])
    assert [*stored(tmp_path)] == ["after"]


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

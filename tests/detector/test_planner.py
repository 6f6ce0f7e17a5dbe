"""Those whom it would be easy to take for the background, or for a part of someone else."""

from dataclasses import replace

import numpy as np
import pytest

from resight.detector import snapshot
from resight.detector.planner import Pace
from resight.detector.stage import DetectorStage
from resight.ingest.recording import Recording
from tests.scenes import BLUE, RED, BlockDetector, draw, write_video


class StreetDetector(BlockDetector):
    """Takes whatever is wider than it is tall for a vehicle, and is never quite certain."""

    def _detect(self, picture):
        found = super()._detect(picture)
        width, height = (found.boxes[:, 2:] - found.boxes[:, :2]).T
        return replace(found, kinds=np.where(width > height, "vehicle", "person"), scores=0.93 * found.scores)


def vehicle(x, y, columns=5):
    return [(BLUE, x + 20 * column, y + 25 * row) for column in range(columns) for row in range(2)]


@pytest.fixture
def events(tmp_path):
    def make(frames, rate=10):
        return list(Recording(write_video(tmp_path / "a.mp4", frames, rate=rate, crf="10")).events())

    return make


def spans(events, detector):
    """The first and last frame of each sighting."""
    tracklets = [event.tracklet for event in DetectorStage(detector, Pace()).process(events)]
    return sorted((each.first_frame, each.last_frame) for each in tracklets if each.closed)


@pytest.mark.parametrize("x", [110, 183], ids=["in front", "beside"])
def test_someone_who_steps_out_of_a_parked_car_is_found(events, x):
    frames = [draw(*vehicle(80, 80), *[(RED, x, 95)] * (20 <= n < 40)) for n in range(60)]
    car, driver = spans(events(frames), StreetDetector())
    assert car == (1, 60)
    assert driver == pytest.approx((21, 40), abs=5)


@pytest.mark.parametrize("arrival", [0, 3])
def test_someone_who_stands_while_a_lorry_passes_in_front_is_one_sighting(events, arrival):
    frames = [
        draw(*[(RED, 150, 100)] * (n >= arrival), *vehicle(min(-190 + 10 * n, 330), 90, columns=4))
        for n in range(90)
    ]
    stander, *others = spans(events(frames), StreetDetector())
    assert stander[1] == 90
    assert all(last < 90 for _, last in others)


@pytest.mark.parametrize(("rate", "found"), [(1, [(6, 6)]), (10, [])])
def test_one_detection_is_enough_only_where_frames_are_too_far_apart_for_two(events, rate, found):
    frames = [draw(*[(RED, 100, 100)] * (n == 5)) for n in range(12)]
    assert spans(events(frames, rate), StreetDetector()) == found


def blind_when_light():
    return BlockDetector(light=lambda found: found[~found.confident])


@pytest.mark.parametrize("arrival", [8, 30], ids=["between audits", "at an audit"])
def test_someone_standing_whom_the_light_detector_cannot_see_is_still_followed(events, arrival):
    frames = [draw(*[(RED, 150, 100)] * (n >= arrival)) for n in range(80)]
    ((first, last),) = spans(events(frames), blind_when_light())
    assert first <= arrival + 20 and last == 80


def test_a_snapshot_keeps_the_light_detectors_doubts(events):
    stream = events([draw(*[(RED, 150, 100)] * (n >= 8)) for n in range(50)])
    first, second, whole = (DetectorStage(blind_when_light(), Pace()) for _ in range(3))
    before = first.process(stream[:6])
    (own,) = snapshot.unpack(snapshot.pack([*first.open.values()]))
    second.open[own.source.id] = own
    for event in stream[:6]:
        own.replay(event)
    assert before + second.process(stream[6:]) == whole.process(stream)

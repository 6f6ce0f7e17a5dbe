"""What cameras see over minutes: people who wait, cars that park, crowds, and clocks that go wrong."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import resight
from resight.boxes import cut, from_xywh
from resight.inference.detection import DetectionModel
from resight.inference.models import Models
from resight.pictures import encode_jpeg, read_picture, resize
from resight.uploads import live_source
from resight.v1.topics_pb2 import Codec, FrameChunk, FrameEvent, Packet, Source, SourceEnd
from resight.wire import SECOND
from tests.detector.test_stage import path_of, tracks
from tests.scenes import BLUE, FIRST_PERSON, RED, BlockDetector, draw, write_video

LIVE = live_source("gate", epoch=1, start_time_ns=0)


@cache
def jpeg(figures, shape):
    return encode_jpeg(draw(*figures, shape=shape), longest_side=max(shape))


def stream(scenes, source=Source(id="a"), shape=(240, 320)):  # noqa: B008
    """Each scene is its time in seconds, and then its figures."""
    packets = [
        Packet(data=jpeg(tuple(figures), shape), capture_time_ns=round(seconds * SECOND))
        for seconds, *figures in scenes
    ]
    chunk = FrameChunk(codec=Codec(name="picture"), packets=packets)
    return [FrameEvent(source=source, chunk=chunk), FrameEvent(source=source, end=SourceEnd())]


def spans(found):
    return [(each[-1].first_frame, each[-1].last_frame) for each in found]


@pytest.mark.parametrize("stop", [150, -8], ids=["in the open", "half beyond the edge"])
def test_someone_who_stops_for_minutes_is_one_tracklet(stop):
    coming = [(n / 10, (RED, stop + 60 - 3 * n, 100)) for n in range(20)]
    waiting = [(2 + n / 2, (RED, stop + n // 40 % 2, 100)) for n in range(400)]
    going = [(202 + n / 10, (RED, stop + 3 * n, 100)) for n in range(20)]
    (person,) = found = tracks(stream(coming + waiting + going))
    assert spans(found) == [(1, 440)]
    assert path_of(person)[-1].box.x == pytest.approx(stop + 57, abs=2)


class RedIsACar(BlockDetector):
    def _detect(self, picture):
        found = super()._detect(picture)
        middles = (found.boxes[:, :2] + found.boxes[:, 2:]).astype(int) // 2
        red = np.array([picture[y, x].argmax() == 0 for x, y in middles], bool)
        return type(found)(found.boxes, found.scores, np.where(red, "vehicle", "person"), found.confident)


def test_a_parked_car_is_one_tracklet_however_many_walk_past_it():
    car = RED, 150, 100
    scenes = [
        (40 * visit + n / 5, car, *[(BLUE, 60 + 6 * n, 125)] * (n < 30))
        for visit in range(5)
        for n in (*range(40), *range(40, 200, 10))
    ]
    kinds = [each[-1].kind for each in tracks(stream(scenes), RedIsACar())]
    assert sorted(map(kinds.count, set(kinds))) == [1, 5]


class Overwhelmed(BlockDetector):
    """Like DETR, it is sure of nobody in a crowd."""

    def _detect(self, picture):
        found = super()._detect(picture)
        return replace(found[~found.confident], crowded=True) if len(found) > 40 else found


@pytest.mark.parametrize("arriving", [False, True])
def test_two_hundred_people_at_once_are_two_hundred_tracklets(arriving):
    def crowd(shift):
        return [(RED, 8 + 30 * column + shift, 5 + 58 * row) for row in range(10) for column in range(20)]

    scenes = [(n / 4, *(crowd(2 * n) if n or not arriving else [])) for n in range(6)]
    detector = Overwhelmed()
    detector.sight = detector.sight._replace(frame_pixels=592 * 632)
    found = tracks(stream(scenes, shape=(592, 632)), detector)
    assert len(found) == 200
    assert all(first <= 3 and last == 6 for first, last in spans(found))


def test_a_photograph_of_a_crowd_offers_everyone_in_it(tmp_path, small_models, monkeypatch):
    people = [(RED, 8 + 30 * column, 5 + 58 * row) for row in range(5) for column in range(20)]
    photograph = draw(*people, shape=(300, 632))
    monkeypatch.setattr(DetectionModel, "detect", lambda _, pictures, **__: Overwhelmed()(pictures))
    with resight.open(tmp_path, **small_models) as gallery:
        assert len(gallery.detect(photograph)) == 100
        gallery.index(write_video(tmp_path / "a.mp4", [draw((RED, 50, 50))] * 5))
        with pytest.raises(resight.AmbiguousPictureError, match="shows 100 people"):
            gallery.search(photograph)


def test_the_default_detector_says_when_a_picture_is_too_crowded_for_it(detector_bundle):
    frame = read_picture(FIRST_PERSON[0])
    person = resize(cut(frame, from_xywh(FIRST_PERSON[1])), height=54, width=20)
    crowd = np.tile(np.pad(person, ((4, 4), (8, 8), (0, 0)), "edge"), (7, 21, 1))
    found = Models().detector(detector_bundle).detect([frame, crowd])
    assert [each.crowded for each in found] == [False, True]


@pytest.mark.parametrize("seconds", [12, 60])
def test_a_live_camera_that_sends_rare_pictures_sights_a_parked_car_once(seconds):
    scenes = [(seconds * n, (RED, 150, 30), *[(BLUE, 40 * n, 150)] * (n % 3 == 1)) for n in range(7)]
    assert spans(tracks(stream(scenes, LIVE))) == [(1, 7), (2, 2), (5, 5)]


def test_a_walker_before_a_gap_is_not_the_one_after_it():
    scenes = [(30 * (n >= 20) + n / 10, (RED, 20 + 4 * n + 100 * (n >= 20), 100)) for n in range(40)]
    first, second = tracks(stream(scenes, LIVE))
    assert (first[-1].last_frame, second[-1].first_frame) == (20, 21)


def test_a_live_clock_that_repeats_itself_overwrites_nobody():
    scenes = [(n / 10, (colour, 20 + 4 * n, 100)) for colour in (RED, BLUE) for n in range(30)]
    assert spans(tracks(stream(scenes, LIVE))) == [(1, 30), (31, 60)]

"""Drawn scenes through the decoder, the gate, the tracker and the choice of views."""

from collections import defaultdict
from itertools import chain, pairwise, zip_longest

import numpy as np
import pytest

from resight.detector.cascade import Pace
from resight.detector.stage import DetectorStage
from resight.detector.views import MAX_VIEWS
from resight.ingest.recording import Recording
from resight.pictures import decode_picture
from resight.v1.topics_pb2 import Codec
from tests.scenes import BLUE, RED, BlockDetector, draw, write_video


@pytest.fixture
def events(tmp_path):
    def make(frames, camera="a"):
        return list(Recording(write_video(tmp_path / f"{camera}.mp4", frames, crf="10")).events())

    return make


def tracks(events, detector=None):
    """The revisions of each tracklet, in the order of their starts."""
    revisions = defaultdict(list)
    for event in DetectorStage(detector or BlockDetector(), Pace()).process(events):
        if event.HasField("tracklet"):
            revisions[event.tracklet.id].append(event.tracklet)
    return sorted(revisions.values(), key=lambda each: (each[0].first_frame, each[0].path[0].box.x))


def path_of(revisions):
    return [point for revision in revisions for point in revision.path]


def test_a_walker_is_one_tracklet_found_without_detecting_every_frame(events):
    detector = BlockDetector()
    (walker,) = tracks(events([draw((RED, 10 + 4 * n, 100)) for n in range(60)]), detector)
    assert (walker[-1].first_frame, walker[-1].last_frame) == (1, 60)
    assert all(point.box.x == pytest.approx(6 + 4 * point.frame, abs=2) for point in path_of(walker))
    assert sum(detector.batches) <= 60 // 3


def test_an_open_tracklet_is_published_early_and_revised_under_one_id(events):
    (walker,) = tracks(events([draw((RED, 10 + 2 * n, 100)) for n in range(120)]))
    assert walker[0].last_frame <= 10
    assert [each.revision for each in walker] == list(range(1, len(walker) + 1))
    assert [each.closed for each in walker] == [False] * (len(walker) - 1) + [True]
    frames = [point.frame for point in path_of(walker)]
    assert frames == sorted(set(frames))


def test_a_still_scene_is_only_audited_and_whoever_stopped_stays_tracked(events):
    detector = BlockDetector()
    places = [*range(10, 50, 4), *[50] * 300, *range(50, 90, 4)]
    (walker,) = tracks(events([draw((RED, x, 100)) for x in places]), detector)
    assert (walker[-1].first_frame, walker[-1].last_frame) == (1, len(places))
    assert sum(detector.batches) <= 16


@pytest.mark.parametrize("turn_back", [False, True])
def test_looks_tell_two_who_pass_from_two_who_meet_and_turn_back(events, turn_back):
    gaps = [80 - 4 * n for n in range(41)]
    gaps = [abs(gap) if turn_back else gap for gap in gaps]
    red, blue = tracks(events([draw((RED, 150 - gap, 100), (BLUE, 150 + gap, 104)) for gap in gaps]))
    assert path_of(red)[-1].box.x == pytest.approx(150 - gaps[-1], abs=2)
    assert path_of(blue)[-1].box.x == pytest.approx(150 + gaps[-1], abs=2)


def test_coming_into_view_and_leaving_it_is_one_tracklet(events):
    (walker,) = tracks(events([draw((RED, 100, -50 + 4 * n)) for n in range(75)]))
    assert walker[-1].first_frame <= 9 and walker[-1].last_frame >= 66
    assert all(view.box.height == pytest.approx(50, abs=2) for view in walker[-1].views)


@pytest.mark.parametrize("wait", [-4, 0, 3, 6])
def test_one_who_enters_where_another_just_left_is_someone_else(events, wait):
    frames = [draw((RED, 100, 130 + 4 * n), (BLUE, 100, 340 - 4 * (n - wait))) for n in range(64)]
    leaver, newcomer = tracks(events(frames))
    assert path_of(leaver)[-1].box.y > 190 and path_of(newcomer)[-1].box.y < 130
    assert newcomer[-1].first_frame < 36 + wait


def test_someone_hidden_for_a_moment_keeps_their_tracklet_but_not_for_long(events):
    def scene(hidden):
        return [draw() if n in hidden else draw((RED, 10 + 2 * n, 100)) for n in range(120)]

    assert len(tracks(events(scene(range(40, 55))))) == 1
    assert len(tracks(events(scene(range(30, 90))))) == 2


def test_a_jolting_camera_does_not_break_a_track(events):
    shifts = [round(100 + 100 * np.sin(n / 5)) for n in range(60)]
    scene = draw((RED, 250, 100), shape=(240, 520))
    assert len(tracks(events([scene[:, shift : shift + 320] for shift in shifts]))) == 1


def test_views_are_few_apart_in_time_and_clear_of_others(events):
    frames = [draw((RED, 10 + 2 * n, 100), (BLUE, 120, 110)) for n in range(130)]
    views = tracks(events(frames))[0][-1].views
    assert len(views) == MAX_VIEWS
    assert min(np.diff(sorted(view.frame for view in views))) >= 4
    for view in views:
        crop = decode_picture(view.crop_jpeg)
        assert (crop[..., 0] > crop[..., 2]).mean() > 0.9


@pytest.mark.parametrize(
    "fault",
    [{"pixel_aspect": np.nan}, {"pixel_aspect": -1}, {"pixel_aspect": 1e9}, {"name": "aac"}, {"tag": b"x"}],
)
def test_a_nonsensical_codec_spoils_its_own_source_alone(events, fault):
    frames = [draw((RED, 10 + 4 * n, 100)) for n in range(10)]
    good, bad = events(frames, "good"), events(frames, "bad")
    bad[0].chunk.codec.MergeFrom(Codec(**fault))
    assert tracks(bad + good) == tracks(good)


@pytest.mark.parametrize("shape", [(2, 2), (2, 64), (16, 16)])
def test_tiny_frames_pass_through(events, shape):
    frames = np.random.default_rng(0).integers(256, size=(10, *shape, 3), dtype=np.uint8)
    assert DetectorStage(BlockDetector(), Pace()).process(events(frames))[-1].end.frames == 10


def test_cameras_share_batches_and_nothing_else(events):
    first = events([draw((RED, 10 + 4 * n, 100)) for n in range(40)], "first")
    second = events([draw((RED, 200 - 4 * n, 100)) for n in range(50)], "second")
    detector = BlockDetector()
    mixed = [event for event in chain(*zip_longest(first, second)) if event]
    assert tracks(mixed, detector) == tracks(first) + tracks(second)
    assert max(detector.batches) == 2


@pytest.mark.parametrize("seed", range(3))
def test_how_events_are_batched_changes_nothing(events, seed):
    stream = events([draw((RED, 10 + 4 * n, 100), (BLUE, 250 - 3 * n, 60)) for n in range(50)])
    cuts = [0, *sorted(np.random.default_rng(seed).integers(len(stream), size=6)), len(stream)]
    stage = DetectorStage(BlockDetector(), Pace())
    pieces = [event for start, end in pairwise(cuts) for event in stage.process(stream[start:end])]
    assert pieces == DetectorStage(BlockDetector(), Pace()).process(stream)
    assert pieces[-1].end.frames == 50

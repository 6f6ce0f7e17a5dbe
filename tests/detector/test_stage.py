"""Drawn scenes through the decoder, the gate, the tracker and the choice of views."""

from collections import defaultdict
from itertools import chain, pairwise, zip_longest

import numpy as np
import pytest
from PIL import Image

from resight.detector import decoder
from resight.detector.planner import Pace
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


def test_a_live_tracklet_is_published_early_and_revised_under_one_id(events):
    stream = events([draw((RED, 10 + 2 * n, 100)) for n in range(120)])
    assert len(tracks(stream)[0]) == 1  # nobody waits on a recording's
    for event in stream:
        event.source.live = True
    (walker,) = tracks(stream)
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
    assert newcomer[-1].first_frame <= 36 + wait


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


def test_regions_give_the_tracks_of_whole_frames_for_a_fraction_of_the_pixels(events):
    stream = events([draw((RED, 10 + 3 * n, 30), (BLUE, 280 - 3 * n, 160)) for n in range(80)])
    regional, whole = BlockDetector(), BlockDetector(regions=False)
    for first, second in zip(tracks(stream, regional), tracks(stream, whole), strict=True):
        assert (first[-1].first_frame, first[-1].last_frame) == (1, 80)
        assert path_of(first)[-1].box.x == pytest.approx(path_of(second)[-1].box.x, abs=2)
    assert regional.pixels < whole.pixels / 2


def test_between_detections_a_path_follows_a_turn(events):
    def height(frame):
        return 100 + 40 * np.sin(frame / 8)

    (walker,) = tracks(events([draw((RED, 10 + 2 * n, height(n + 1))) for n in range(120)]))
    frames, tops = zip(*((point.frame, point.box.y) for point in path_of(walker)), strict=True)
    assert np.abs(np.interp(range(1, 121), frames, tops) - height(np.arange(1, 121))).max() < 6


@pytest.mark.parametrize("start", range(20, 26))
@pytest.mark.parametrize("busy", [False, True])
def test_nobody_who_is_in_view_for_a_second_is_missed(events, start, busy):
    def frame(n):
        visitor = [(BLUE, 200 + 2 * (n - start), 160)] * (start <= n < start + 10)
        return draw(*[(RED, 10 + 3 * n, 20)] * busy, *visitor)

    found = tracks(events(map(frame, range(50))))
    assert len(found) == 1 + busy
    assert start < found[-1][-1].first_frame <= found[-1][-1].last_frame <= start + 10


def test_a_change_of_light_hides_nobody_who_comes_with_it_or_after_it(events):
    def frame(n):
        figures = [(RED, 40, 30)] * (n >= 20) + [(BLUE, 200, 160)] * (n >= 40)
        return (draw(*figures) * (1 if n < 20 else 0.7)).astype(np.uint8)

    assert [each[-1].last_frame for each in tracks(events(map(frame, range(60))))] == [60, 60]


def test_a_crowd_that_appears_at_once_is_all_found(events):
    crowd = [(RED, 8 + 30 * column, 5 + 58 * row) for column in range(10) for row in range(4)]
    assert len(tracks(events([draw()] * 10 + [draw(*crowd)] * 15))) == len(crowd)


def test_someone_of_whom_only_a_part_changed_is_looked_at_whole(events):
    blind = BlockDetector()
    blind.answer = lambda queries: [
        found[found.confident & query.fitted]
        for query, found in zip(queries, blind([q.picture for q in queries]), strict=True)
    ]
    still = draw()
    still[40:200, 100:150] = RED
    waving = still.copy()
    waving[40:52, 100:150] = (255, 110, 110)
    (person,) = tracks(events([still] * 10 + [waving] * 40), blind)
    assert path_of(person)[-1].box.height == pytest.approx(160, abs=4)


def walkers(count):
    return [draw((RED, 10 + n % 140 * 2, 30), (BLUE, 290 - n % 140 * 2, 160)) for n in range(count)]


def test_a_sound_light_detector_leaves_the_heavy_one_little_to_do(events, caplog):
    stream, alone, helped = events(walkers(140)), BlockDetector(), BlockDetector(light=lambda found: found)
    for first, second in zip(tracks(stream, helped), tracks(stream, alone), strict=True):
        assert (first[-1].id, first[-1].last_frame) == (second[-1].id, second[-1].last_frame)
        assert path_of(first)[-1].box.x == pytest.approx(path_of(second)[-1].box.x, abs=1)
    assert sum(not query.light for query in helped.queries) <= len(alone.queries) / 3
    assert not caplog.records


def test_the_heavy_detector_takes_over_from_a_light_one_that_has_gone_blind(events, caplog):
    detector = BlockDetector(light=lambda found: found[~found.confident])
    found = tracks(events(walkers(140)), detector)
    assert [(each[-1].first_frame, each[-1].last_frame) for each in found] == [(1, 140)] * 2
    assert "heavy one takes over" in caplog.text


def test_live_pictures_that_nothing_would_look_at_are_not_decoded(tmp_path, monkeypatch):
    for n in range(50):
        Image.fromarray(draw((RED, 10 + n, 100))).save(tmp_path / f"{n}.png")
    stream, decoded = list(Recording(tmp_path, fps=25).events()), []
    for event in stream:
        event.source.live = True
    monkeypatch.setattr(decoder, "decode_picture", lambda data: decoded.append(data) or decode_picture(data))
    (walker,) = tracks(stream)
    assert len(decoded) < 26
    assert all(point.box.x == pytest.approx(9 + point.frame, abs=1) for point in path_of(walker))


def test_someone_near_the_camera_is_found_at_a_glance_and_someone_far_behind_is_still_found(events):
    scene = draw((BLUE, 480, 20), shape=(480, 640))
    scene[40:460, 120:320] = RED
    detector = BlockDetector()
    detector.sight = detector.sight._replace(frame_pixels=480 * 640)
    found = tracks(events([draw(shape=(480, 640))] * 10 + [scene] * 15), detector)
    assert sorted(round(path_of(each)[-1].box.height, -1) for each in found) == [50, 420]
    assert detector.pixels < 1.25 * 480 * 640  # of which the first frame is 1


def test_whoever_vanishes_between_detections_was_seen_until_then(events):
    (walker,) = tracks(events([draw(*[(RED, 10 + 2 * n, 100)] * (n < 55)) for n in range(100)]))
    assert 52 <= walker[-1].last_frame <= 57


def test_a_change_of_exposure_alone_needs_no_detection(events):
    detector = BlockDetector()
    assert not tracks(events([draw()] * 10 + [(draw() * 1.2).astype(np.uint8)] * 20), detector)
    assert len(detector.queries) == 1


def test_something_large_that_is_found_only_at_full_size_is_still_one_tracklet(events):
    def frame(n):
        scene = draw(shape=(480, 640))
        scene[100:340, 4 * n : 4 * n + 200 * (n >= 10)] = RED
        return scene

    detector = BlockDetector()
    detector.sight, answer = detector.sight._replace(frame_pixels=480 * 640), detector.answer
    detector.answer = lambda queries: [
        found[found.confident & (not queries[0].fitted)] for found in answer(queries)
    ]
    (car,) = tracks(events(map(frame, range(60))), detector)
    assert (car[-1].first_frame, car[-1].last_frame) == (11, 60)


def test_the_scene_around_a_parked_car_is_replaced_after_a_day(tmp_path):
    frames = [draw((RED, 50, 50), (BLUE, 200, 150))] + [draw((RED, 50, 50))] * 29
    video = write_video(tmp_path / "a.mkv", frames, times=[3_600_000 * hour for hour in range(30)])
    stream = list(Recording(video).events())
    for hour, packet in enumerate(
        sorted((p for e in stream for p in e.chunk.packets), key=lambda p: p.capture_time_ns)
    ):
        packet.capture_time_ns = hour * 3600 * 10**9
    car = tracks(stream)[0]
    assert (car[-1].first_frame, car[-1].last_frame) == (1, 30)
    assert min(view.frame for view in car[-1].views) > 24
    assert len(BlockDetector()([decode_picture(car[-1].scene_jpeg)])[0]) == 1

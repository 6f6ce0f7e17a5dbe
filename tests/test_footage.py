"""The whole pipeline on real, labelled footage."""

import pytest

import resight
from benchmarks.footage import PETS_SECOND_HALF, people_tracks, pets, score_tracks
from benchmarks.tracking import indexed, search_by_middles


@pytest.fixture(scope="module")
def campus(footage):
    with indexed(pets()) as gallery:
        yield gallery


@pytest.mark.parametrize("frames", [None, PETS_SECOND_HALF], ids=["whole", "second half"])
def test_people_are_tracked_through_a_busy_scene(campus, frames):
    assert score_tracks(pets().labels, people_tracks(campus), frames)["IDF1"] >= 80


def test_a_labelled_box_finds_its_person(campus):
    firsts = search_by_middles(campus, pets())
    assert firsts.same_person >= 0.85 * firsts.queries
    assert firsts.likely >= 0.65 * firsts.queries


def test_parked_vehicles_are_not_sighted_over_and_over(campus):
    spans = [(each.first_frame, each.last_frame) for each in campus.sightings(kind="vehicle")]
    assert (1, 795) in spans
    assert 2 <= len(spans) <= 4  # the frame's edge cuts one of the two off, and its score is borderline


def test_passing_cars_do_not_break_into_fragments(footage, tmp_path):
    with resight.open(tmp_path) as gallery:
        gallery.index(footage / "clips/car-detection.mp4")
        kinds = [each.kind for each in gallery.sightings()]
    assert kinds in (["vehicle"] * 4, ["vehicle"] * 5)  # the detector loses the first of four for a second

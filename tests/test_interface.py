"""`resight.open` and `resight.Client` with the real models: each test runs through both."""

import shutil
from datetime import timedelta

import numpy as np
import pytest
from PIL import Image

import resight
from resight.boxes import cut, from_xywh, overlaps
from resight.pictures import read_picture
from tests.scenes import CAR, FIRST_PERSON, HALL_START, ROAD_START, SECOND_PERSON
from tests.serving import served


@pytest.fixture(scope="module", params=[resight.open, served], ids=["open", "Client"])
def connect(request):
    return request.param


@pytest.fixture(scope="module")
def gallery(connect, site):
    with connect(site / "gallery") as opened:
        yield opened


def crop_of(subject):
    return cut(read_picture(subject[0]), from_xywh(subject[1]))


def test_everyone_is_one_sighting_at_the_right_time(gallery):
    first, second, *vehicles = gallery.sightings()
    assert [(each.camera, each.first_frame, each.last_frame) for each in (first, second)] == [
        ("hall", 1, 20),
        ("hall", 81, 100),
    ]
    assert second.first_seen == HALL_START + timedelta(seconds=8)
    assert [(each.camera, each.kind, each.first_seen) for each in vehicles] == [
        ("road", "vehicle", ROAD_START)
    ] * 2


@pytest.mark.parametrize(
    ("subject", "camera", "frame"), [(FIRST_PERSON, "hall", 1), (SECOND_PERSON, "hall", 81), (CAR, "road", 1)]
)
def test_a_box_and_a_crop_each_find_their_subject(gallery, subject, camera, frame):
    for result in gallery.search(subject[0], box=subject[1]), gallery.search(crop_of(subject)):
        best = result.matches[0]
        assert (best.camera, best.first_frame, best.likely) == (camera, frame, True)
        assert overlaps(from_xywh([best.box]), from_xywh([subject[1]])) > 0.8


def test_a_photograph_is_searched_for_its_one_subject_or_refused_with_its_several(gallery):
    assert gallery.search(SECOND_PERSON[0]).matches[0].first_frame == 81
    with pytest.raises(resight.AmbiguousPictureError) as refusal:
        gallery.search(CAR[0])
    assert refusal.value.subjects == gallery.detect(CAR[0])
    assert [subject.kind for subject in refusal.value.subjects] == ["vehicle"] * 2


def test_filters_and_the_threshold_narrow_a_search(gallery):
    def found(**options):
        return sorted(
            (m.camera, m.first_frame) for m in gallery.search(crop_of(FIRST_PERSON), **options).matches
        )

    assert len(found(all=True)) == 4
    assert ("road", 1) not in found()
    assert found(all=True, top=1) == [("hall", 1)]
    assert found(all=True, kind="vehicle") == found(all=True, cameras="road") == [("road", 1)] * 2
    assert found(all=True, since="2027-01-05T09:00:09Z", until="2027-01-05T10:30+01:00") == [("hall", 81)]


def test_a_date_alone_covers_its_whole_day(gallery):
    day = HALL_START.astimezone().date()
    for moment in day, day.isoformat():
        assert len(list(gallery.sightings(cameras="hall", since=moment, until=moment))) == 2


def test_a_large_picture_that_a_car_fills_is_searched_whole(gallery):
    result = gallery.search(crop_of(CAR).repeat(3, 0).repeat(3, 1))
    assert (result.subject.box, result.matches[0].camera) == ((0, 0, 453, 705), "road")


def test_one_start_cannot_fit_several_recordings_of_one_camera(gallery, site):
    with pytest.raises(resight.InputError, match="same --start"):
        gallery.index([site / "hall.mp4", site / "road.mp4"], camera="gate", start=HALL_START)


def test_every_form_of_a_picture_gives_the_same_vector(gallery, tmp_path):
    array, path = crop_of(FIRST_PERSON), tmp_path / "crop.png"
    Image.fromarray(array).save(path)
    vectors = gallery.embed([array, Image.fromarray(array), path, str(path), path.read_bytes(), crop_of(CAR)])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert (vectors @ vectors[0] > 0.999).tolist() == [True] * 5 + [False]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"box": (9000, 0, 5, 5)}, "outside the picture"),
        ({"cameras": ["hall", "yard"]}, "no camera 'yard'"),
        ({"top": 0}, "1 to 1000"),
        ({"since": "yesterday"}, "not a time"),
        ({"kind": "dog"}, "no kind 'dog'"),
    ],
)
def test_a_bad_request_is_an_input_error(gallery, options, complaint):
    with pytest.raises(resight.InputError, match=complaint):
        gallery.search(FIRST_PERSON[0], **options)


def test_indexing_again_adds_nothing_and_a_bad_file_stops_no_other(connect, site, tmp_path):
    (tmp_path / "bad.mp4").write_text("no video")
    with connect(tmp_path / "gallery") as gallery:
        with pytest.raises(resight.IndexingError) as failure:
            gallery.index([tmp_path / "bad.mp4", site / "road.mp4"], start=ROAD_START)
        assert [(bool(each.error), each.sightings) for each in failure.value.results] == [
            (True, 0),
            (False, 2),
        ]
        (again,) = gallery.index(shutil.copy(site / "road.mp4", tmp_path))
        assert again.already_indexed
        with resight.open(site / "gallery") as original:
            assert list(gallery.sightings(paths=True)) == list(original.sightings(cameras="road", paths=True))


def test_a_corrected_start_moves_the_sightings(connect, site, tmp_path):
    with connect(shutil.copytree(site / "gallery", tmp_path / "gallery")) as gallery:
        gallery.index(site / "road.mp4", start=HALL_START)
        assert [each.first_seen for each in gallery.sightings(cameras="road")] == [HALL_START] * 2


def test_naming_the_detector_that_was_used_redoes_nothing(site, detector_bundle):
    with resight.open(site / "gallery", detector=detector_bundle.folder) as gallery:
        assert gallery.index(site / "road.mp4")[0].already_indexed


def test_a_recording_that_has_grown_is_warned_of(tmp_path, caplog):
    (tmp_path / "frames").mkdir()
    with resight.open(tmp_path / "gallery") as gallery:
        for count in 1, 2:
            assert "versions" not in caplog.text
            shutil.copy(CAR[0], tmp_path / f"frames/{count}.jpg")
            gallery.index(tmp_path / "frames")
    assert "Camera frames has 2 versions of frames" in caplog.text

import numpy as np
import pytest

from resight.likeness import Strangers, is_grey, moved_threshold, without_colour
from resight.pictures import decode_picture, encode_jpeg
from resight.samples import sample_subjects

STRANGERS, THRESHOLD = Strangers(0, 0.1, 0.2), 0.6


def matches(cosines, *, grey=False):
    cosines = np.asarray(cosines, np.float32)
    return STRANGERS.scores(cosines, cosines, grey=grey) >= moved_threshold(THRESHOLD, size=cosines.shape[-1])


@pytest.mark.parametrize("size", [3, 30, 1000, 10000])
@pytest.mark.parametrize(("usual", "grey"), [(0, False), (0.35, False), (0.55, True)])
def test_strangers_seldom_match_however_alike_their_camera_makes_them(size, usual, grey):
    random = np.random.default_rng(size)
    cosines = np.tanh(random.normal(np.arctanh(usual), 0.11, (200, size)))
    assert matches(cosines, grey=grey).any(1).mean() <= 0.05
    cosines[:, 0] = 0.93
    assert matches(cosines, grey=grey)[:, 0].all()


@pytest.mark.parametrize("size", [1, 5, 500])
def test_the_only_one_whom_a_camera_ever_sees_still_matches(size):
    assert matches(np.random.default_rng(0).uniform(0.8, 0.9, size)).all()


@pytest.mark.parametrize(("own", "others"), [(1, 8), (8, 8), (30, 30), (30, 70)])
def test_someone_seen_often_does_not_hide_among_their_own_sightings(own, others):
    cosines = np.concatenate([np.full(own, 0.55), np.random.default_rng(0).normal(0.02, 0.1, others)])
    assert matches(cosines).tolist() == [True] * own + [False] * others


def test_within_a_camera_scores_keep_the_order_of_cosines():
    cosines = np.linspace(-0.99, 0.99, 200, dtype=np.float32)
    assert (np.diff(STRANGERS.scores(cosines, cosines, grey=False)) > 0).all()


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.8, 0.95), (0.6, 1, 0.6)])
def test_night_footage_is_grey_in_any_tint_and_day_footage_is_not(tint):
    for subject in sample_subjects("person"):
        night = encode_jpeg((without_colour(subject.crop) * tint).astype(np.uint8), longest_side=256)
        assert is_grey(decode_picture(night))
        assert not is_grey(subject.crop)

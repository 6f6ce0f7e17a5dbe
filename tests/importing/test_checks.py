import numpy as np
import pytest

from resight.errors import InputError
from resight.inference.models import Models
from resight.likeness import moved_threshold
from resight.samples import sample_subjects
from tests.importing.graphs import (
    write_colour_meter,
    write_detector,
    write_memorising_detector,
    write_stripe_embedder,
)


def test_a_detector_with_the_right_settings_passes(file, imported):
    bundle = imported(write_memorising_detector(file), "yolox", classes=["person"], check=True)
    assert bundle.manifest.thresholds == {"person": 0.5}


@pytest.mark.parametrize(
    ("layout", "options", "advice"),
    [
        ("yolox", {"channels": "rgb"}, "finds 43 of the 43.*With --channels bgr --scale 0-255 it"),
        ("yolox", {"channels": "rgb", "scale": "0-1"}, "With --channels bgr --scale 0-255 it"),
        ("yolo", {}, "With --layout yolox --channels bgr --scale 0-255 it"),
    ],
)
def test_wrong_settings_are_refused_with_the_right_ones(layout, options, advice, file, imported, tmp_path):
    write_memorising_detector(file)
    with pytest.raises(InputError, match=advice):
        imported(file, layout, classes=["person"], check=True, **options)
    assert list(tmp_path.iterdir()) == [file]


def test_classes_in_the_wrong_order_are_refused(file, imported):
    write_memorising_detector(file, classes=["person", "dog"])
    with pytest.raises(InputError, match=r"finds 0 of the 43 people.*--classes"):
        imported(file, "yolox", classes=["dog", "person"], check=True)


def test_a_vehicle_detector_that_misses_the_samples_only_gets_a_warning(file, imported, monkeypatch):
    warnings = []
    monkeypatch.setattr("resight.importing.detector_check.log.warning", lambda *words: warnings.append(words))
    imported(write_detector(file, np.zeros((252, 6))), "yolox", classes=["car"], check=True)
    assert "finds 0 of the 43 vehicles" in warnings[0][1]


def test_an_embedder_with_the_wrong_scale_is_refused_with_the_right_one(file, imported):
    with pytest.raises(InputError, match="--scale 0-255 it reaches"):
        imported(write_stripe_embedder(file), "torchreid", check=True)


def test_an_embedder_that_tells_nobody_apart_is_refused(file, imported):
    with pytest.raises(InputError, match="no other --scale helps"):
        imported(write_colour_meter(file), "torchreid", check=True)


@pytest.mark.parametrize("kind", ["person", "vehicle"])
def test_no_strangers_in_the_samples_reach_the_match_threshold(kind, file, imported):
    bundle = imported(write_stripe_embedder(file), "torchreid", scale="0-255", kind=kind)
    subjects = sample_subjects(kind)
    vectors = Models(precision="fp32").embedder(bundle).embed(each.crop for each in subjects)
    identities, cosines = np.array([each.identity for each in subjects]), vectors @ vectors.T
    strangers = bundle.manifest.strangers[kind]
    threshold = moved_threshold(bundle.manifest.thresholds[kind], size=len(subjects))
    for row, identity in zip(cosines, identities, strict=True):
        others = row[identities != identity]
        assert strangers.scores(others, others, grey=False).max() < threshold
        assert strangers.scores(row, row, grey=False).max() > threshold

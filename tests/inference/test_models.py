import numpy as np
import pytest
from msgspec.structs import replace

from resight.boxes import grown, overlaps
from resight.detector.mosaic import Mosaic
from resight.errors import InputError
from resight.inference.bundle import Bundle, Manifest, Preprocessing
from resight.inference.detection import Query
from resight.inference.models import Models
from resight.samples import sample_subjects


def test_the_default_detector_finds_a_person_in_a_small_mosaic(detector_bundle):
    detectors, person = Models().detectors(detector_bundle), sample_subjects("person")[0]
    assert detectors.sight.frame_pixels
    shape = person.frame.shape[:2]
    mosaic = Mosaic.of(grown(person.box[None], 0.25), np.array([0.2]), shape)
    assert max(mosaic.size) <= 128
    (found,) = detectors.answer([Query(mosaic.draw(person.frame), fitted=True)])
    found, _ = mosaic.locate(found[found.confident], shape)
    assert found.kinds.tolist() == ["person"]
    assert overlaps(found.boxes, person.box[None]).item() > 0.5


def test_a_light_detector_says_that_its_teacher_is_missing(tmp_path):
    manifest = Manifest(
        task="detector",
        name="light",
        licence="",
        preprocessing=Preprocessing(576, 768),
        thresholds={"person": 0.7},
        teacher=str(tmp_path / "moved"),
    )
    with pytest.raises(InputError, match=r'was distilled from.*moved.*"teacher" in .*manifest\.json'):
        Models().detectors(Bundle(tmp_path, manifest))


def test_the_heavy_detector_alone_needs_no_engine_of_the_light_one(small_models, tmp_path):
    heavy = Bundle.open(small_models["detector"])
    light = Bundle(tmp_path, replace(heavy.manifest, teacher=str(heavy.folder), fingerprint="0"))
    assert Models(precision="fp32").heavy_detector(light).engine.bundle == heavy

"""Each detector sees a person and a truck in a 256×96 frame, and a dog that must be ignored."""

import numpy as np
import pytest

from resight.errors import InputError
from resight.importing.classes import read_classes
from resight.inference.models import Models
from tests.importing.graphs import write_detector

FRAME = np.zeros((96, 256, 3), np.uint8)
BOXES = np.array([[16, 8, 48, 88], [128, 32, 224, 80], [60, 10, 100, 50]])
SCORES, LABELS = np.array([0.95, 0.8, 0.99]), np.array([0, 7, 16])
CORNER, CENTRE = BOXES / 2, BOXES / 2 + [0, 24, 0, 24]  # letterboxed to 128×96
CELLS = 12 * 16 + 6 * 8 + 3 * 4


def centred(boxes):
    return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])


def candidates(boxes, *, objectness, rows=CELLS, classes=80, labels=LABELS):
    """Every box comes twice, so that one must be suppressed."""
    table = np.zeros((rows, 4 + objectness + classes))
    table[:, :4] = 64.5
    for start, share in ((0, 1), (3, 0.9)):
        own = np.arange(3) + start
        table[own, :4] = centred(boxes) + (1 - share)
        table[own, 4 + objectness + labels] = share * SCORES ** (0.5 if objectness else 1)
        if objectness:
            table[own, 4] = SCORES**0.5
    return table


def raw_grid():
    table = np.zeros((CELLS, 85))
    cells = ((2 * 16 + 1, 1, 2, 8), (192 + 8 + 5, 5, 1, 16), (240 + 1, 1, 0, 32))  # place, x, y, stride
    for (place, x, y, stride), box, score, label in zip(cells, centred(CORNER), SCORES, LABELS, strict=True):
        table[place, [0, 1, 2, 3, 4, 5 + label]] = (
            *box[:2] / stride - (x, y),
            *np.log(box[2:] / stride),
            score,
            1,
        )
    return table


def final_rows():
    return np.pad(np.column_stack([CENTRE, SCORES, LABELS]), ((0, 297), (0, 0)))


def detr(columns, labels, *, softmax):
    logits = np.full((3, columns), -30.0)
    logits[range(3), labels] = np.log(SCORES / (1 - SCORES))
    if softmax:
        logits[:, -1] = 0
        logits[1, [3, 8]] = logits[1, 8] - np.log(2)  # torn between car and truck
    return logits, centred(BOXES / [256, 96, 256, 96])


def assert_finds_both(bundle):
    (found,) = Models(precision="fp32").detector(bundle).detect([FRAME])
    assert found.kinds.tolist() == ["person", "vehicle"]
    np.testing.assert_allclose(found.boxes, BOXES[:2], atol=0.01)
    np.testing.assert_allclose(found.scores, SCORES[:2], atol=1e-4)


EXPORTS = {
    "yolox raw": ("yolox", [raw_grid()]),
    "yolox decoded": ("yolox", [candidates(CORNER, objectness=True)]),
    "v5": ("yolo", [candidates(CENTRE, objectness=True, rows=3 * CELLS)]),
    "v8": ("yolo", [candidates(CENTRE, objectness=False).T]),
    "v8 in rows": ("yolo", [candidates(CENTRE, objectness=False)]),
    "end to end": ("yolo", [final_rows()]),
    "detr": ("detr", detr(92, LABELS + 1, softmax=True)),
    "deformable": ("detr", detr(91, LABELS + 1, softmax=False)),
    "rt-detr, boxes first": ("detr", detr(80, LABELS, softmax=False)[::-1]),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_boxes_come_back_in_the_frames_pixels(export, file, imported):
    layout, tables = EXPORTS[export]
    assert_finds_both(imported(write_detector(file, *tables), layout))


@pytest.mark.parametrize("opset", [9, 21])
@pytest.mark.parametrize("export", ["yolox raw", "end to end", "detr"])
def test_the_added_steps_suit_old_and_new_opsets(export, opset, file, imported):
    layout, tables = EXPORTS[export]
    assert_finds_both(imported(write_detector(file, *tables, opset=opset), layout))


def test_a_free_size_is_the_users_or_follows_the_frame(file, imported, tmp_path):
    bundle = imported(write_detector(file, raw_grid(), size="H,W"), "yolox", size=(96, 128))
    assert_finds_both(bundle)
    bundle.folder.rename(tmp_path / "first")
    bundle = imported(write_detector(file, *EXPORTS["detr"][1], size="H,W"), "detr")
    assert bundle.manifest.preprocessing.keep_aspect
    assert_finds_both(bundle)


def test_recorded_classes_are_used_and_mask_coefficients_are_not_classes(file, imported):
    table = candidates(CENTRE, objectness=False, classes=3 + 32, labels=np.array([2, 0, 1])).T
    metadata = {"names": "{0: 'Van', 1: 'dog', 2: 'pedestrian'}", "task": "segment", "license": "theirs"}
    bundle = imported(write_detector(file, table, metadata=metadata), "yolo")
    assert_finds_both(bundle)
    assert bundle.manifest.classes == {"person": ["pedestrian"], "vehicle": ["Van"]}
    assert bundle.manifest.licence == "theirs"


def test_other_classes_than_cocos_must_be_named(file, imported):
    write_detector(file, candidates(CENTRE, objectness=True, classes=3, labels=np.array([1, 2, 0])))
    with pytest.raises(InputError, match=r"has 3 classes, but COCO has 80.*--classes"):
        imported(file, "yolo")
    with pytest.raises(InputError, match="No class is a person or a vehicle"):
        imported(file, "yolo", classes=["dog", "cat", "cow"])
    bundle = imported(file, "yolo", classes=["dog", "person", "bus"], threshold=0.3)
    assert_finds_both(bundle)
    assert bundle.manifest.thresholds == {"person": 0.3, "vehicle": 0.3}


def test_a_wrong_layout_names_one_that_fits(file, imported):
    with pytest.raises(InputError, match=r"returns 1×84×252.*would fit --layout yolo\.$"):
        imported(write_detector(file, *EXPORTS["v8"][1]), "yolox")


def test_classes_come_from_a_list_or_a_file(tmp_path):
    (tmp_path / "names.txt").write_text("traffic light\nperson\n")
    (tmp_path / "config.json").write_text('{"id2label": {"2": "car", "0": "person"}}')
    (tmp_path / "other.json").write_text("{}")
    assert read_classes("person") == ["person"]
    assert read_classes("dog, person") == ["dog", "person"]
    assert read_classes(str(tmp_path / "names.txt")) == ["traffic light", "person"]
    assert read_classes(str(tmp_path / "config.json")) == ["person", "", "car"]
    with pytest.raises(InputError, match="id2label"):
        read_classes(str(tmp_path / "other.json"))

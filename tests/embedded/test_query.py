import numpy as np
import pytest

from resight.embedded.query import choose_subject
from resight.errors import AmbiguousPictureError, InputError
from resight.inference.detection import Detections
from resight.results import Subject
from resight.v1.matcher_pb2 import SearchRequest
from resight.v1.types_pb2 import KIND_VEHICLE

LEFT, RIGHT = ("person", [10, 10, 60, 150]), ("person", [300, 10, 350, 150])
VAN = ("vehicle", [100, 200, 300, 300])


def chosen(width, height, found, **request):
    def detect(_):
        assert found is not None, "the detector was not needed"
        boxes = np.array([box for _, box in found], float).reshape(-1, 4)
        kinds = np.array([kind for kind, _ in found], str)
        return Detections(boxes, np.ones(len(found)), kinds, np.ones(len(found), bool))

    picture = np.zeros((height, width, 3), np.uint8)
    return Subject.unpack(choose_subject(picture, SearchRequest(**request), detect)).box


def test_a_plain_crop_does_not_wait_for_the_detector():
    assert chosen(64, 128, None) == (0, 0, 64, 128)
    assert chosen(640, 480, None, crop=True) == (0, 0, 640, 480)


def test_a_picture_that_one_fills_is_searched_whole_though_others_overlap():
    assert chosen(300, 400, [LEFT, ("person", [20, 5, 290, 400])]) == (0, 0, 300, 400)


def test_a_photograph_of_one_is_cut_to_them():
    assert chosen(640, 480, [LEFT]) == (10, 10, 50, 140)
    assert chosen(640, 480, [LEFT, VAN], filter={"kind": KIND_VEHICLE}) == (100, 200, 200, 100)


def test_a_photograph_of_several_lists_them_from_left_to_right():
    with pytest.raises(AmbiguousPictureError) as refusal:
        chosen(640, 480, [RIGHT, VAN, LEFT])
    assert [subject.box[0] for subject in refusal.value.subjects] == [10, 100, 300]


def test_a_photograph_of_nobody_says_how_to_go_on():
    with pytest.raises(InputError, match="--box"):
        chosen(640, 480, [])


def test_a_box_partly_outside_is_clipped():
    assert chosen(640, 480, None, box={"x": -10, "y": 400, "width": 50, "height": 200}) == (0, 400, 40, 80)


@pytest.mark.parametrize(
    "box", [(640, 0, 5, 5), (-9, 0, 9, 5), (0, 0, 0, 5), (9, 9, -5, -5), (np.nan, 0, 5, 5)]
)
def test_a_box_that_holds_nothing_is_refused(box):
    with pytest.raises(InputError, match="box"):
        chosen(640, 480, None, box=dict(zip(("x", "y", "width", "height"), box, strict=True)))

import numpy as np
import pytest

from resight.boxes import from_xywh, intersections, sizes
from resight.detector.mosaic import Mosaic
from resight.inference.detection import Detections

SHAPE = (576, 768)


def people(boxes):
    return Detections(boxes, np.ones(len(boxes)), np.full(len(boxes), "person"), np.ones(len(boxes), bool))


@pytest.mark.parametrize("seed", range(20))
def test_tiles_lie_apart_hold_every_region_and_map_back_to_it(seed):
    random = np.random.default_rng(seed)
    count = random.integers(1, 9)
    wanted = from_xywh(
        np.hstack([random.integers(10, 440, (count, 2)), random.integers(30, 110, (count, 2))])
    )
    mosaic = Mosaic.of(wanted, random.uniform(0.4, 1, count), SHAPE)
    assert np.count_nonzero(intersections(mosaic.tiles, mosaic.tiles)) == len(mosaic.tiles)
    assert (mosaic.tiles[:, 2:] <= mosaic.size[::-1]).all()
    assert intersections(wanted, mosaic.regions).max(1) == pytest.approx(sizes(wanted).prod(1))

    def middle(boxes):
        return boxes + np.tile(sizes(boxes), 2) * [0.25, 0.25, -0.25, -0.25]

    found, severed = mosaic.locate(people(middle(mosaic.tiles)), SHAPE)
    assert found.boxes == pytest.approx(middle(mosaic.regions))
    assert not severed.any()


def test_a_box_is_severed_by_a_regions_border_but_not_by_the_frames():
    mosaic = Mosaic.of(np.array([[0.0, 100, 60, 190]]), np.ones(1), SHAPE)
    boxes = np.array([[0.0, 10, 20, 70], [40, 10, 60, 70]])
    assert mosaic.locate(people(boxes), SHAPE)[1].tolist() == [False, True]


def test_too_much_is_left_to_the_whole_frame():
    assert Mosaic.of(np.array([[0.0, 0, 700, 500]]), np.ones(1), SHAPE) is None

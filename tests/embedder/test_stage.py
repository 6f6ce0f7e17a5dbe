from types import SimpleNamespace

import numpy as np
import pytest

from resight.embedder.stage import EmbedderStage
from resight.inference.embedding import unit
from resight.pictures import encode_jpeg
from resight.v1.topics_pb2 import Tracklet, TrackletEvent
from resight.v1.types_pb2 import KIND_PERSON

CROPS = [encode_jpeg(np.full((8, 8, 3), 255 * row, np.uint8), longest_side=8) for row in np.eye(3)]


def revision(camera, crops):
    views = [{"crop_jpeg": crop} for crop in crops]
    return TrackletEvent(source={"id": camera}, tracklet=Tracklet(id=camera, kind=KIND_PERSON, views=views))


def test_cameras_share_a_batch_and_a_view_is_embedded_once():
    batches = []

    def embed(crops):
        batches.append(len(crops))
        return unit(np.array([crop.mean((0, 1)) for crop in crops]))

    stage = EmbedderStage(lambda _: SimpleNamespace(space="colour", embed=embed))
    stage.process([revision("a", CROPS[:1]), revision("b", CROPS[1:])])
    (revised,) = stage.process([revision("a", CROPS[:2])])
    assert batches == [3, 1]
    assert list(revised.sighting.embedding.vector) == pytest.approx([0.707, 0.707, 0], abs=0.01)


def test_a_change_of_model_forgets_the_views_of_open_tracklets():
    def model(space, vector):
        return SimpleNamespace(space=space, embed=lambda crops: np.array([vector] * len(crops), np.float32))

    models = [model("old", [1, 0]), model("new", [0, 1])]
    stage = EmbedderStage(lambda _: models.pop(0))
    stage.process([revision("a", CROPS[:1])])
    (revised,) = stage.process([revision("a", CROPS[:2])])
    assert (revised.sighting.embedding.space, revised.sighting.embedding.vector) == ("new", [0, 1])

"""Real bundles that cost almost nothing to run. They find and tell apart the blocks that `scenes` draws."""

import shutil

import msgspec
import numpy as np
import onnx
import onnxruntime

from resight.inference.bundle import GRAPH, TEST_VECTORS, Bundle, Manifest, Preprocessing
from resight.likeness import Strangers
from resight.pictures import resize
from tests.scenes import BLUE, RED, draw

_DETECTOR = """
g (uint8[B,240,320,3] pictures) => (float[B,2,1] scores, float[B,2,4] boxes)
<float[3,2] tints = {1, 0, -1, -1, 0, 1}, float level = {60}, float few = {200},
 float[4] frame = {320, 240, 320, 240}, int64[1] rows = {1}, int64[1] columns = {2},
 int64[2] both = {1, 2}, int64[1] last = {-1}> {
  values = Cast<to=1>(pictures)  tinted = MatMul(values, tints)
  flags = Greater(tinted, level)  mask = Cast<to=1>(flags)
  area = ReduceSum<keepdims=0>(mask, both)  found = Greater(area, few)
  score = Cast<to=1>(found)  scores = Unsqueeze(score, last)
  across = ReduceMax<keepdims=0>(mask, rows)  down = ReduceMax<keepdims=0>(mask, columns)
  x = ArgMax<axis=1>(across)  y = ArgMax<axis=1>(down)
  place = Concat<axis=1>(x, y)  near = Cast<to=1>(place)
  width = ReduceSum(across, rows)  height = ReduceSum(down, rows)
  size = Concat<axis=1>(width, height)  far = Add(near, size)
  corners = Concat<axis=1>(near, far)  pixels = Transpose<perm=[0,2,1]>(corners)
  boxes = Div(pixels, frame)
}"""
_EMBEDDER = """
g (uint8[B,16,8,3] pictures) => (float[B,3] vectors) <int64[2] both = {1, 2}, float grey = {100}> {
  values = Cast<to=1>(pictures)  colour = ReduceMean<keepdims=0>(values, both)  vectors = Sub(colour, grey)
}"""
_OTHER_EMBEDDER = """
g (uint8[B,16,8,3] pictures) => (float[B,6] vectors) <int64[2] both = {1, 2}, float grey = {70}> {
  values = Cast<to=1>(pictures)  colour = ReduceMean<keepdims=0>(values, both)
  peak = ReduceMax<keepdims=0>(values, both)  joined = Concat<axis=1>(colour, peak)
  vectors = Sub(joined, grey)
}"""


def _bundle(folder, text, task, size, thresholds):
    folder.mkdir(parents=True)
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> {text}')
    onnx.save(model, folder / GRAPH)
    pictures = resize(draw((RED, 50, 50), (BLUE, 200, 90)), height=size[0], width=size[1])[None]
    outputs = onnxruntime.InferenceSession(folder / GRAPH).run(None, {"pictures": pictures})
    np.savez(
        folder / TEST_VECTORS,
        pictures=pictures,
        **dict(zip((o.name for o in model.graph.output), outputs, strict=True)),
    )
    strangers = dict.fromkeys(thresholds, Strangers(0, 0.15, 0.2)) if task == "embedder" else {}
    Bundle.seal(
        folder,
        Manifest(
            task=task,
            name=task,
            licence="",
            preprocessing=Preprocessing(*size),
            thresholds=thresholds,
            strangers=strangers,
        ),
    )
    return folder


def write_other_embedder(folder, kinds=("person", "vehicle")):
    """Its vectors are wider than those of the small embedder, and give other scores."""
    return _bundle(folder, _OTHER_EMBEDDER, "embedder", (16, 8), dict.fromkeys(kinds, 0.9))


def write_small_models(folder):
    """As settings of `resight.open` or of a cluster."""
    return {
        "detector": _bundle(folder / "detector", _DETECTOR, "detector", (240, 320), {"person": 0.5}),
        "embedder": _bundle(
            folder / "embedder", _EMBEDDER, "embedder", (16, 8), {"person": 0.9, "vehicle": 0.9}
        ),
        "precision": "fp32",
    }


def with_lower_thresholds(bundle, folder):
    manifest = Bundle.open(shutil.copytree(bundle, folder)).manifest
    return Bundle.seal(
        folder, msgspec.structs.replace(manifest, thresholds={"person": 0.3, "vehicle": 0.3})
    ).folder

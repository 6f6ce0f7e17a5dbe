"""Builds with TensorRT for RTX, which has TensorRT's interface and needs no GPU."""

import logging

import onnx
import pytest
import tensorrt_rtx as trt

from resight.detector import mosaic
from resight.errors import ResightError
from resight.inference.bundle import GRAPH, Bundle, Manifest, Preprocessing
from resight.inference.detection import STRIDE, input_size
from resight.inference.tensorrt_builder import build_engine, profile_shapes

ANY_SHAPE = (-1, -1, -1, 3)


def manifest_of(task, preprocessing):
    return Manifest(task=task, name="small", licence="none", preprocessing=preprocessing, thresholds={})


def bundle_of(folder, body):
    text = f"""<ir_version: 10, opset_import: ["": 20]>
        g (uint8[B, H, W, 3] pictures) => (float[B, D] vectors) {{ x = Cast <to = 1> (pictures)  {body} }}"""
    onnx.save(onnx.parser.parse_model(text), folder / GRAPH)
    return Bundle.seal(folder, manifest_of("embedder", Preprocessing(8, 4)))


def complaints(caplog):
    return [record.message for record in caplog.records if record.levelno >= logging.WARNING]


@pytest.mark.parametrize(("precision", "bytes_per_weight"), [("fp16", 2), ("fp32", 4)])
@pytest.mark.parametrize(("task", "weights"), [("embedder", 21.6e6), ("detector", 41.5e6)])
def test_a_bundle_builds_in_the_precision_asked_for(
    task, weights, precision, bytes_per_weight, request, caplog
):
    engine = build_engine(trt, request.getfixturevalue(f"{task}_bundle"), precision)
    assert len(engine) == pytest.approx(weights * bytes_per_weight, rel=0.25)
    assert not complaints(caplog)


def test_a_step_that_tensorrt_lacks_is_named_in_one_line(tmp_path, caplog):
    bundle = bundle_of(tmp_path, "y = Bernoulli (x)  vectors = Flatten (y)")
    with pytest.raises(ResightError, match=r"^TensorRT cannot read small .*\(Bernoulli: .*--device cpu\.$"):
        build_engine(trt, bundle, "fp32")
    assert not complaints(caplog)


def test_a_graph_that_cannot_take_the_profile_is_a_one_line_error(tmp_path, caplog):
    bundle = bundle_of(tmp_path, "size = Constant <value_ints = [1, 96]> ()  vectors = Reshape (x, size)")
    with pytest.raises(ResightError, match=r"^TensorRT cannot build small .* in fp32 \(.*[Rr]eshap.*cpu\.$"):
        build_engine(trt, bundle, "fp32")
    assert not complaints(caplog)


@pytest.mark.parametrize(
    "picture", [(1, 1), (1080, 1920), (1920, 1080), (4000, 4000), (20, 9000), (9000, 20)]
)
def test_the_profile_covers_every_size_that_a_detector_is_given(picture):
    preprocessing = Preprocessing(576, 768, keep_aspect=True)
    smallest, _, largest = profile_shapes(manifest_of("detector", preprocessing), ANY_SHAPE)
    shape = (1, *input_size(preprocessing, picture), 3)
    assert all(low <= side <= high for low, side, high in zip(smallest, shape, largest, strict=True))


def test_the_profile_covers_every_mosaic():
    manifest = manifest_of("detector", Preprocessing(576, 768, keep_aspect=True))
    smallest, _, largest = profile_shapes(manifest, ANY_SHAPE)
    for size in mosaic._SIZES:
        assert all(
            low <= side <= high for low, side, high in zip(smallest, (1, *size, 3), largest, strict=True)
        )
        assert size[0] % STRIDE == size[1] % STRIDE == 0


@pytest.mark.parametrize("teachers_size", [(848, 1504), (1080, 1920)])
def test_a_feature_pyramid_builds_whatever_its_teachers_size(teachers_size, tmp_path):
    bundle_of(
        tmp_path,
        """planes = Transpose <perm = [0, 3, 1, 2]> (x)
        fine = MaxPool <kernel_shape = [16, 16], strides = [16, 16]> (planes)
        coarse = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (fine)
        twice = Constant <value_floats = [1.0, 1.0, 2.0, 2.0]> ()  enlarged = Resize (coarse, "", twice)
        joined = Add (fine, enlarged)  vectors = Flatten (joined)""",
    )
    manifest = manifest_of("detector", Preprocessing(*teachers_size, keep_aspect=True))
    assert build_engine(trt, Bundle.seal(tmp_path, manifest), "fp32")


def test_the_profile_of_an_embedder_varies_only_the_batch():
    shapes = profile_shapes(manifest_of("embedder", Preprocessing(256, 128)), ANY_SHAPE)
    assert shapes == [(1, 256, 128, 3), (16, 256, 128, 3), (32, 256, 128, 3)]


def test_the_profile_respects_a_graph_with_a_fixed_batch():
    shapes = profile_shapes(manifest_of("detector", Preprocessing(640, 640)), (1, 640, 640, 3))
    assert shapes == [(1, 640, 640, 3)] * 3

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from resight.boxes import grown
from resight.detector.mosaic import Mosaic
from resight.inference.agreement import disagreement, lowest_cosine
from resight.inference.bundle import GRAPH
from resight.inference.half_precision import convert_to_half
from resight.inference.tensorrt_builder import prepared_graph
from resight.samples import sample_subjects

X = np.array([[0.1, -0.7], [1.3, 0.9]], np.float32)


def parse(body, *, constants="", outputs="float[2, 2] y"):
    return onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 20]>
        g (float[2, 2] x) => ({outputs}) <float[2, 2] w = {{0.3, -1.1, 0.7, 0.2}} {constants}>
        {{ {body} }}""")


def half_tensors(model):
    onnx.checker.check_model(model, full_check=True)
    values = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph.value_info
    return {value.name for value in values if value.type.tensor_type.elem_type == TensorProto.FLOAT16}


def converted(model):
    """Each step and its result's width, once the new graph is known to be valid and to agree with the old."""
    expected = ReferenceEvaluator(model).run(None, {"x": X})
    convert_to_half(model.graph)
    for before, after in zip(expected, ReferenceEvaluator(model).run(None, {"x": X}), strict=True):
        np.testing.assert_allclose(after, before, rtol=5e-3, atol=2e-3, strict=True)
    half = half_tensors(model)
    return " ".join(node.op_type + "16" * (node.output[0] in half) for node in model.graph.node)


def run_with_rounding(model, inputs):
    """Runs a graph as float16 hardware does: each float16 result is rounded, and overflows.

    Given the graph as it is, ONNX Runtime would run its float16 steps in float32, with no rounding between.
    """
    half, graph = half_tensors(model), model.graph
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT16:
            widened = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(widened, tensor.name))
    nodes = []
    for node in graph.node:
        nodes.append(node)
        for place, name in enumerate(node.output):
            if name in half:
                node.output[place] = f"{name}.exact"
                if node.op_type == "Cast":
                    node.attribute[0].i = TensorProto.FLOAT
                nodes += [
                    helper.make_node("Cast", [f"{name}.exact"], [f"{name}.rounded"], to=TensorProto.FLOAT16),
                    helper.make_node("Cast", [f"{name}.rounded"], [name], to=TensorProto.FLOAT),
                ]
    del graph.node[:]
    graph.node.extend(nodes)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return dict(zip([output.name for output in graph.output], session.run(None, inputs), strict=True))


def test_products_and_the_simple_steps_after_them_are_halved_but_not_the_last_product():
    model = parse("a = MatMul (x, w)  b = Add (a, w)  c = Relu (b)  d = MatMul (c, w)  y = Sigmoid (d)")
    assert converted(model) == "Cast16 MatMul16 Add16 Relu16 Cast MatMul Sigmoid"


def test_delicate_steps_stay_in_float32_with_no_rounding_between_them():
    model = parse(
        """a = MatMul (x, w)  b = Pow (a, two)  c = Mul (b, two)  d = LayerNormalization (c, gain)
        e = MatMul (d, w)  y = MatMul (e, w)""",
        constants=", float two = {2}, float[2] gain = {1, 2}",
    )
    assert converted(model) == "Cast16 MatMul16 Cast Pow Mul LayerNormalization Cast16 MatMul16 Cast MatMul"


def test_a_constant_beyond_float16_keeps_its_step_in_float32():
    model = parse(
        "a = MatMul (x, w)  b = Add (a, mask)  c = Softmax (b)  y = MatMul (c, w)",
        constants=", float[2] mask = {0, -1e9}",
    )
    assert converted(model) == "Cast16 MatMul16 Cast Add Softmax MatMul"


def test_shapes_and_indices_keep_their_types():
    model = parse(
        """a = MatMul (x, w)  size = Shape (a)  left, right = Split <axis = 1, num_outputs = 2> (a)
        b = Concat <axis = 0> (right, left)  c = Reshape (b, size)  y = MatMul (c, w)"""
    )
    assert converted(model) == "Cast16 MatMul16 Shape Split16 Concat16 Reshape16 Cast MatMul"


def test_an_output_from_the_middle_stays_float32():
    model = parse(
        "a = MatMul (x, w)  b = MatMul (a, w)  y = MatMul (b, w)", outputs="float[2, 2] y, float[2, 2] a"
    )
    assert converted(model) == "Cast16 MatMul16 MatMul16 Cast MatMul Cast"


def test_a_branch_reads_float32():
    model = parse(
        """a = MatMul (x, w)
        b = If <
            then_branch = t () => (float[2, 2] t) { t = Neg (a) },
            else_branch = e () => (float[2, 2] e) { e = Abs (a) }
        > (yes)
        y = MatMul (b, w)""",
        constants=", bool yes = {1}",
    )
    assert converted(model) == "Cast16 MatMul16 Cast If MatMul"


def test_a_graph_that_already_has_float16_weights_is_left_alone():
    model = parse("a = MatMul (x, w)  y = MatMul (a, w)")
    convert_to_half(model.graph)
    once = model.SerializeToString()
    convert_to_half(model.graph)
    assert model.SerializeToString() == once


def test_the_simulation_rounds_and_overflows_as_float16_does():
    model = parse(
        "a = MatMul (x, same)  b = Mul (a, big)  c = Mul (b, small)  y = MatMul (c, same)",
        constants=", float[2, 2] same = {1, 0, 0, 1}, float big = {1024}, float small = {0.0009765625}",
    )
    convert_to_half(model.graph)
    x = np.array([[0.1, 0.7], [100, 100]], np.float32)
    y = run_with_rounding(model, {"x": x})["y"]
    np.testing.assert_array_equal(y[0], x[0].astype(np.float16))
    assert not np.isfinite(y[1]).any()


@pytest.mark.parametrize("task", ["embedder", "detector"])
def test_a_bundle_in_float16_reproduces_its_test_vectors(task, request):
    bundle = request.getfixturevalue(f"{task}_bundle")
    model, expected = prepared_graph(bundle, "fp16"), bundle.test_vectors()
    sizes = [
        (tensor.data_type == TensorProto.FLOAT16, np.prod(tensor.dims)) for tensor in model.graph.initializer
    ]
    assert sum(size for half, size in sizes if half) > 0.9 * sum(size for _, size in sizes)

    actual = run_with_rounding(model, {"pictures": expected["pictures"]})
    assert disagreement(bundle.manifest, expected, actual) is None
    if task == "embedder":
        assert lowest_cosine(expected, actual) > 0.995
    else:
        confident = expected["scores"].max(-1) >= min(bundle.manifest.thresholds.values())
        assert confident.any()
        np.testing.assert_allclose(actual["scores"], expected["scores"], atol=0.02)
        np.testing.assert_allclose(actual["boxes"][confident], expected["boxes"][confident], atol=0.001)


def test_the_detector_in_float16_keeps_a_box_in_the_smallest_mosaic(detector_bundle):
    person = sample_subjects("person")[0]
    mosaic = Mosaic.of(grown(person.box[None], 0.25), np.array([0.15]), person.frame.shape[:2])
    assert mosaic.size == (96, 64)
    inputs = {"pictures": mosaic.draw(person.frame)[None]}
    scores, boxes = onnxruntime.InferenceSession(detector_bundle.folder / GRAPH).run(
        ["scores", "boxes"], inputs
    )
    actual = run_with_rounding(prepared_graph(detector_bundle, "fp16"), inputs)
    (confident,) = np.flatnonzero(scores[0, :, 0] >= detector_bundle.manifest.thresholds["person"])
    np.testing.assert_allclose(actual["scores"], scores, atol=0.02)
    np.testing.assert_allclose(actual["boxes"][0, confident], boxes[0, confident], atol=0.005)

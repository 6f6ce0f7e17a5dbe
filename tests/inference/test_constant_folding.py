import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from resight.inference.constant_folding import fold_constants

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def folded(text):
    """The folded graph, once it is known to be valid and to give what the original gave."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> {text}')
    expected = ReferenceEvaluator(model).run(None, {"x": X})
    fold_constants(model)
    onnx.checker.check_model(model, full_check=True)
    np.testing.assert_equal(ReferenceEvaluator(model).run(None, {"x": X}), expected)
    return model.graph


def names(items):
    return [item.name for item in items]


def test_a_chain_of_constant_steps_becomes_one_initialiser():
    graph = folded("""g (float[2, 3] x) => (float[2, 1] y) {
        axis = Constant <value_int = 1> ()
        flat = Constant <value_ints = [-1]> ()
        axes = Reshape (axis, flat)
        y = ReduceMean (x, axes)
    }""")
    assert [node.op_type for node in graph.node] == ["ReduceMean"]
    assert names(graph.initializer) == ["axes"]


def test_steps_that_depend_on_the_input_or_enlarge_a_constant_stay():
    graph = folded("""g (float[2, 3] x) => (float[4, 3] y) <float one = {1}, int64[2] size = {2, 3}> {
        ones = Expand (one, size)
        y = Concat <axis = 0> (x, ones)
    }""")
    assert [node.op_type for node in graph.node] == ["Expand", "Concat"]


def test_a_folded_weight_that_was_also_listed_as_an_input_is_not_asked_for():
    graph = folded("""g (float[2, 3] x, float[1, 3] w) => (float[2, 1] y) <float[1, 3] w = {1, 2, 3}> {
        turned = Transpose (w)
        y = MatMul (x, turned)
    }""")
    assert (names(graph.input), names(graph.initializer)) == (["x"], ["turned"])


def test_constants_that_only_a_branch_or_an_output_reads_are_kept():
    graph = folded("""g (float[2, 3] x) => (float[2, 3] y, float z) <bool yes = {1}, float two = {2}> {
        z = Constant <value_float = 5.0> ()
        y = If <
            then_branch = a () => (float[2, 3] doubled) { doubled = Mul (x, two) },
            else_branch = b () => (float[2, 3] same) { same = Identity (x) }
        > (yes)
    }""")
    assert names(graph.initializer) == ["yes", "two", "z"]

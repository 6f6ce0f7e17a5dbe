"""Compiles a bundle into a serialised TensorRT engine.

`trt` is the library's module: `tensorrt`, or `tensorrt_rtx`, which has the same interface and needs no GPU
to build.
"""

from types import ModuleType

from onnx import ModelProto

from resight.errors import ResightError
from resight.inference.bundle import Bundle, Manifest
from resight.inference.constant_folding import fold_constants
from resight.inference.cuda import Shape
from resight.inference.detection import MAX_SIDE, MIN_SIDE, input_size
from resight.inference.graphs import float_graph
from resight.inference.half_precision import convert_to_half
from resight.inference.tensorrt_log import checked, collecting_errors, logger_for, one_line
from resight.vocabulary import Precision

# The batch that kernels are chosen for, and the largest. An engine reserves memory for the largest.
_BATCHES = {"detector": (2, 4), "embedder": (16, 32)}


def build_engine(trt: ModuleType, bundle: Bundle, precision: Precision) -> bytes:
    logger = logger_for(trt)
    builder = trt.Builder(logger)
    network = builder.create_network()
    parser = trt.OnnxParser(network, logger)
    graph = prepared_graph(bundle, precision).SerializeToString()
    with collecting_errors():
        parsed = parser.parse(graph)
    if not parsed:
        error = parser.get_error(0)
        raise ResightError(
            f"TensorRT cannot read {bundle} ({error.node_operator()}: {one_line(error.desc())}); export the "
            "model without that step, or use --device cpu."
        )
    pictures = network.get_input(0)
    profile = builder.create_optimization_profile()
    profile.set_shape(pictures.name, *profile_shapes(bundle.manifest, tuple(pictures.shape)))
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    config.clear_flag(trt.BuilderFlag.TF32)  # or float32 products would keep only float16's ten bits
    engine = checked(
        builder.build_serialized_network,
        network,
        config,
        action=f"build {bundle} in {precision}",
        advice="try another --precision, or --device cpu",
    )
    return bytes(engine)


def profile_shapes(manifest: Manifest, declared: Shape) -> list[Shape]:
    """The smallest, usual and largest input. `declared` is the graph's own shape, −1 where it is free."""
    given = manifest.preprocessing
    usual = input_size(given, (given.height, given.width))  # a budget of pixels need not be a valid size
    sizes = [(MIN_SIDE,) * 2, usual, (MAX_SIDE,) * 2] if given.keep_aspect else [usual] * 3
    return [
        tuple(free if fixed < 0 else fixed for fixed, free in zip(declared, (batch, *size, 3), strict=True))
        for batch, size in zip((1, *_BATCHES[manifest.task]), sizes, strict=True)
    ]


def prepared_graph(bundle: Bundle, precision: Precision) -> ModelProto:
    model = float_graph(bundle)
    fold_constants(model)
    if precision == "fp16":
        convert_to_half(model.graph)
    return model

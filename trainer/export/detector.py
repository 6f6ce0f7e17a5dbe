"""A Hugging Face detector as a bundle, with an int8 graph beside the float32 one."""

import logging
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import onnx

from resight.importing.layouts import DETR_BUDGET
from resight.inference.bundle import GRAPH, INT8_GRAPH, Bundle, Manifest
from resight.inference.detection import input_size
from resight.inference.fitting import stretched
from resight.pictures import Picture
from resight.samples import TEST_EVERY, sample_frames


def export_detector(name: str, folder: Path) -> None:
    frames = sample_frames()
    pictures = stretched(frames, *input_size(DETR_BUDGET, frames[0].shape))
    tested = np.arange(len(pictures)) % TEST_EVERY == 0
    # This runs on a user's first `index`, and has its 2 GB of memory. So each step has a fresh process,
    # and calibration, which holds every layer's output at once, sees a quarter of a picture at a time.
    halves = [half for picture in pictures[~tested] for half in np.split(picture, 2)]
    quarters = [quarter for half in halves for quarter in np.split(half, 2, axis=1)]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        manifest = pool.submit(_write_graph, name, folder, pictures[tested]).result()
        pool.submit(write_int8_graph, folder, quarters).result()
    Bundle.seal(folder, manifest)


def _write_graph(name: str, folder: Path, pictures: Picture) -> Manifest:
    from trainer.export.hugging_face import write_graph

    return write_graph(name, folder, pictures)


def write_int8_graph(folder: Path, pictures: Sequence[Picture]) -> None:
    """Quantises what precedes the last convolution. The transformer after it stays in floating point."""
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]  # or NNCF loads it, at 600 MB, for nothing
    import nncf
    from nncf.quantization.range_estimator import RangeEstimatorParametersSet

    model = onnx.load(folder / GRAPH)
    nodes = list(model.graph.node)
    needed = {[node for node in nodes if node.op_type == "Conv"][-1].input[0]}
    floating = []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
        else:
            floating.append(node.name)
    nncf.set_log_level(logging.ERROR)
    with redirect_stdout(sys.stderr):  # NNCF's progress bars
        quantised = nncf.quantize(
            model,
            nncf.Dataset([{"pictures": picture[None]} for picture in pictures]),
            subset_size=len(pictures),
            preset=nncf.QuantizationPreset.MIXED,
            # The default, a mean of each picture's extremes, clips too much when pictures are quarters.
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                activations_range_estimator_params=RangeEstimatorParametersSet.MINMAX
            ),
            ignored_scope=nncf.Scope(names=floating, validate=False),
        )
    onnx.save(quantised, folder / INT8_GRAPH)

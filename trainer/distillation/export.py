"""A light detector as a bundle. It gets an int8 graph only if that is faster here and agrees as well."""

import logging
import time
import timeit
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import onnx

from resight.inference.bundle import DETECTOR_OUTPUTS, GRAPH, INT8_GRAPH, Bundle, Manifest
from resight.inference.detection import DetectionModel, input_size
from resight.inference.engine import Engine, open_engine
from resight.inference.fitting import stretched
from resight.inference.runtime import Runtime, runtime_for
from resight.pictures import Picture
from resight.samples.mosaics import sample_mosaics
from resight.vocabulary import Kind
from trainer import validation
from trainer.distillation.labelling import Labelled
from trainer.distillation.trial import Agreement, agreements
from trainer.export.detector import write_int8_graph
from trainer.export.tracing import trace, write_test_vectors
from trainer.models.light import LightDetector

log = logging.getLogger(__name__)

_CALIBRATION_FRAMES = 12
_MIN_SPEEDUP = 1.2
_TIMINGS = 7


def export_light(
    model: LightDetector,
    manifest: Manifest,
    folder: Path,
    training: Sequence[Labelled],
    held_out: Sequence[Labelled],
) -> dict[Kind, Agreement]:
    """Returns the agreement of the engine that will serve on this processor."""
    # Never a frame of the site: a bundle is passed around, and erasure does not reach it.
    crowds = [sample_mosaics(kind)[-1].picture for kind in model.kinds]
    tested = stretched(crowds, *input_size(manifest.preprocessing, crowds[0].shape))
    write_test_vectors(folder, model, tested, DETECTOR_OUTPUTS)
    onnx.save(trace(model, tested, DETECTOR_OUTPUTS, any_size=True, optimise=True), folder / GRAPH)
    write_int8_graph(folder, [each.picture for each in training[:: -(-len(training) // _CALIBRATION_FRAMES)]])
    bundle, runtime = Bundle.seal(folder, manifest), runtime_for("cpu")
    compare = _comparison(open_engine(bundle, runtime, "fp32"), held_out)
    results = validation.validate(bundle, runtime, [compare])
    faults = results["int8"][1] or _too_slow(bundle, runtime, tested)
    if faults:
        log.info("The bundle has no int8 graph. %s", " ".join(faults))
        (folder / INT8_GRAPH).unlink()
        del results["int8"]
    bundle = validation.record(bundle, {precision: result for precision, (result, _) in results.items()})
    return agreements(DetectionModel(open_engine(bundle, runtime)), held_out)


def _comparison(exact: Engine, held_out: Sequence[Labelled]) -> validation.Comparison:
    original = agreements(DetectionModel(exact), held_out)

    def compare(engine: Engine) -> tuple[dict[str, float], list[str]]:
        figures, faults = {}, []
        for kind, own in agreements(DetectionModel(engine), held_out).items():
            for measure in ("recall", "precision", "overlap"):
                after, before = (100 * getattr(each, measure) for each in (own, original[kind]))
                figures[f"{kind} {measure} against the teacher"] = round(after, 1)
                if before - after > validation.MAX_LOST_POINTS:
                    faults.append(f"It loses {before - after:.1f} points of {kind} {measure}.")
        return figures, faults

    return compare


def _too_slow(bundle: Bundle, runtime: Runtime, pictures: Picture) -> list[str]:
    engines = open_engine(bundle, runtime, "fp32"), open_engine(bundle, runtime, "int8")
    exact, reduced = (
        min(timeit.repeat(partial(engine.run, pictures), timer=time.process_time, number=3, repeat=_TIMINGS))
        for engine in engines
    )
    return (
        [] if exact >= _MIN_SPEEDUP * reduced else [f"It runs {exact / reduced:.2f} times as fast as fp32."]
    )

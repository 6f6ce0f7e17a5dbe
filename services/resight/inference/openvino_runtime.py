"""Engines for CPUs."""

from pathlib import Path

import numpy as np

from resight.errors import ResightError
from resight.inference.bundle import INT8_GRAPH, Arrays, Bundle
from resight.pictures import Picture
from resight.telemetry import silence_libraries
from resight.vocabulary import Precision

silence_libraries()

import openvino  # noqa: E402

# A frame fills the cores by itself, and a larger batch only takes more memory.
_MAX_BATCH = {"detector": 1, "embedder": 16}


class OpenVinoSession:
    def __init__(self, model: openvino.CompiledModel, weights: openvino.Tensor, max_batch: int) -> None:
        self.max_batch = max_batch
        self._weights = weights  # the model reads this mapping for as long as it lives
        self._request = model.create_infer_request()
        self._outputs = [output.any_name for output in model.outputs]

    def run(self, pictures: Picture) -> Arrays:
        results = self._request.infer(pictures)
        return {name: results[name] for name in self._outputs}


class OpenVinoRuntime:
    def __init__(self) -> None:
        self._core = openvino.Core()
        processor = self._core.get_property("CPU", "FULL_DEVICE_NAME").strip()
        abilities = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self._has_bf16 = "BF16" in abilities
        self.description = (
            f"OpenVINO {openvino.__version__.split('-')[0]} on {processor} ({', '.join(abilities)})"
        )
        self.precisions: tuple[Precision, ...] = (
            ("int8", "bf16", "fp32") if self._has_bf16 else ("int8", "fp32")
        )

    def compile(self, bundle: Bundle, precision: Precision) -> bytes:
        from resight.inference.graphs import float_graph

        graph = (
            bundle.read_graph(INT8_GRAPH) if precision == "int8" else float_graph(bundle).SerializeToString()
        )
        manifest, size = bundle.manifest, bundle.manifest.preprocessing
        try:
            model = self._core.read_model(graph)
            if manifest.task == "detector" and not size.keep_aspect:  # a tenth faster with every shape known
                model.reshape([manifest.fixed_batch or _MAX_BATCH["detector"], size.height, size.width, 3])
            compiled = self._core.compile_model(model, "CPU", self._settings(precision))
        except (RuntimeError, openvino.frontend.OpConversionFailure) as error:
            raise ResightError(f"OpenVINO cannot compile {bundle}: {_reason(error)}") from error
        return bytes(compiled.export_model().getvalue())

    def load(self, bundle: Bundle, precision: Precision, path: Path) -> OpenVinoSession:
        try:
            mapped = openvino.Tensor(np.memmap(path, np.uint8, mode="c"), shared_memory=True)
            model = self._core.import_model(mapped, "CPU", self._settings(precision))
        except (RuntimeError, ValueError) as error:
            raise ResightError(
                f"OpenVINO cannot load {path} ({_reason(error)}); delete that file."
            ) from error
        return OpenVinoSession(model, mapped, _MAX_BATCH[bundle.manifest.task])

    def _settings(self, precision: Precision) -> dict[str, str]:
        return {
            "INFERENCE_PRECISION_HINT": "bf16" if self._has_bf16 and precision != "fp32" else "f32",
            "ENABLE_CPU_PINNING": "NO",  # engines share the cores with each other and with decoding
        }


def _reason(error: Exception) -> str:
    lines = [line for line in str(error).splitlines() if line.strip() and " src/" not in line]
    return " ".join(lines[-3:])

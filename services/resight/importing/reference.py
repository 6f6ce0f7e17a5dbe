"""Runs a graph on ONNX Runtime, whose answers every engine of an imported bundle must then reproduce."""

import importlib
from types import ModuleType

import numpy as np
from onnx import ModelProto

from resight.errors import InputError, ResightError
from resight.importing.source import dimensions
from resight.inference.bundle import Arrays
from resight.pictures import Picture
from resight.telemetry import silence_libraries

# ONNX Runtime's errors share no base class but Exception.
_FAILURES = (
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "NotImplemented",
    "RuntimeException",
)


class UnrunnableError(InputError):
    def __init__(self, cause: Exception) -> None:
        reason = " ".join(str(cause).split(" : ", 3)[-1].split())
        super().__init__(f"The model does not run: {reason}")


class Reference:
    def __init__(self, model: ModelProto) -> None:
        onnxruntime = _library()
        status = onnxruntime.capi.onnxruntime_pybind11_state
        self._failures: tuple[type[Exception], ...] = tuple(getattr(status, name) for name in _FAILURES)
        self._batch = dimensions(model.graph.input[0])[0] or 1
        self._outputs = [output.name for output in model.graph.output]
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = 4  # failures are raised as well
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), settings, providers=["CPUExecutionProvider"]
            )
        except self._failures as error:
            raise UnrunnableError(error) from error

    def run_batch(self, pictures: Picture) -> Arrays:
        try:
            return dict(zip(self._outputs, self._session.run(None, {"pictures": pictures}), strict=True))
        except self._failures as error:
            raise UnrunnableError(error) from error

    def run(self, pictures: Picture) -> Arrays:
        """Takes any number, in the smallest batches that the graph allows."""
        shape = (self._batch, *pictures.shape[1:])
        starts = range(0, len(pictures), self._batch)
        parts = [self.run_batch(np.resize(pictures[start : start + self._batch], shape)) for start in starts]
        if len({tuple(values.shape for values in part.values()) for part in parts}) > 1:
            raise InputError(
                "The size of this model's output depends on what the pictures show; export it without its "
                "own filtering of boxes."
            )
        return {name: np.concatenate([part[name] for part in parts])[: len(pictures)] for name in parts[0]}


def _library() -> ModuleType:
    silence_libraries()
    try:
        return importlib.import_module("onnxruntime")
    except ModuleNotFoundError as error:
        raise ResightError(
            "Importing a model needs ONNX Runtime, which the service images leave out; run it in a full "
            "install, and copy the bundle."
        ) from error

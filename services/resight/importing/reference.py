"""Runs a graph on ONNX Runtime, whose answers every engine of an imported bundle must then reproduce."""

import numpy as np
from onnx import ModelProto

from resight.errors import InputError
from resight.importing.source import dimensions
from resight.inference.bundle import Arrays
from resight.pictures import Picture
from resight.telemetry import silence_libraries

silence_libraries()

import onnxruntime  # noqa: E402
from onnxruntime.capi import onnxruntime_pybind11_state as status  # noqa: E402

# They share no base class but Exception.
_FAILURES = (
    status.Fail,
    status.InvalidArgument,
    status.InvalidGraph,
    status.InvalidProtobuf,
    status.NotImplemented,
    status.RuntimeException,
)


class UnrunnableError(InputError):
    def __init__(self, cause: Exception) -> None:
        reason = " ".join(str(cause).split(" : ", 3)[-1].split())
        super().__init__(f"The model does not run: {reason}")


class Reference:
    def __init__(self, model: ModelProto) -> None:
        self._batch = dimensions(model.graph.input[0])[0] or 1
        self._outputs = [output.name for output in model.graph.output]
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = 4  # failures are raised as well
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), settings, providers=["CPUExecutionProvider"]
            )
        except _FAILURES as error:
            raise UnrunnableError(error) from error

    def run_batch(self, pictures: Picture) -> Arrays:
        try:
            return dict(zip(self._outputs, self._session.run(None, {"pictures": pictures}), strict=True))
        except _FAILURES as error:
            raise UnrunnableError(error) from error

    def run(self, pictures: Picture) -> Arrays:
        """Takes any number, in the smallest batches that the graph allows."""
        shape = (self._batch, *pictures.shape[1:])
        starts = range(0, len(pictures), self._batch)
        parts = [self.run_batch(np.resize(pictures[start : start + self._batch], shape)) for start in starts]
        return {name: np.concatenate([part[name] for part in parts])[: len(pictures)] for name in parts[0]}

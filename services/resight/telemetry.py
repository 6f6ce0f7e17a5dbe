"""Keeps third-party libraries from reporting home, in this process and its children only."""

import os
import sys


def silence_libraries() -> None:
    """Call before importing OpenVINO, NNCF, ONNX Runtime or the Hugging Face client."""
    # OpenVINO and NNCF use inert stubs when this module cannot be imported. Their own switch is a
    # file in the user's home, which is not ours to change.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"  # else transformers asks a hosted service to convert

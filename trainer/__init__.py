"""Trains, evaluates, exports and validates Resight's models. Run it as `python -m trainer`."""

from resight.telemetry import silence_libraries

CHECKPOINT = "checkpoint.pt"  # the file that makes a folder a run

silence_libraries()

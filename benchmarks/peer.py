"""What one would build instead: YOLOX-nano on every frame, ByteTrack, OSNet on every box, and faiss.

A command of its own, so that it is timed as `resight index` is. It imports nothing of Resight.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import faiss
import numpy as np
import onnxruntime
import supervision
from numpy.typing import NDArray
from trackers import ByteTrackTracker

DETECTOR, EMBEDDER = "yolox_nano_416x416.onnx", "osnet_x0_25_msmt17.onnx"
_SIDE, _SCORE, _OVERLAP, _BATCH = 416, 0.1, 0.5, 16
_MEAN, _DEVIATION = np.float32([0.485, 0.456, 0.406]) * 255, np.float32([0.229, 0.224, 0.225]) * 255
_CELLS = np.array(
    [(x, y, step) for step in (8, 16, 32) for y in range(_SIDE // step) for x in range(_SIDE // step)]
)


def frames(source: Path) -> Iterator[NDArray[np.uint8]]:
    if source.is_dir():
        yield from (cv2.imread(str(path)) for path in sorted(source.iterdir()))
        return
    video = cv2.VideoCapture(str(source))
    while (frame := video.read()[1]) is not None:
        yield frame


def run(session: onnxruntime.InferenceSession, pictures: NDArray[np.generic]) -> NDArray[np.float32]:
    planes = np.ascontiguousarray(pictures.transpose(0, 3, 1, 2), np.float32)
    return session.run(None, {session.get_inputs()[0].name: planes})[0]


def detect(session: onnxruntime.InferenceSession, frame: NDArray[np.uint8]) -> supervision.Detections:
    scale = _SIDE / max(frame.shape[:2])
    small = cv2.resize(frame, None, fx=scale, fy=scale)
    canvas = np.full((1, _SIDE, _SIDE, 3), 114, np.uint8)
    canvas[0, : small.shape[0], : small.shape[1]] = small
    (rows,) = run(session, canvas)
    scores = rows[:, 4] * rows[:, 5]
    rows, cells, scores = (each[scores >= _SCORE] for each in (rows, _CELLS, scores))
    sizes = np.exp(rows[:, 2:4]) * cells[:, 2:] / scale
    corners = (rows[:, :2] + cells[:, :2]) * cells[:, 2:] / scale - sizes / 2
    kept = np.array(cv2.dnn.NMSBoxes(np.hstack([corners, sizes]), scores, _SCORE, _OVERLAP), int)
    return supervision.Detections(np.hstack([corners, corners + sizes])[kept], confidence=scores[kept])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument(
        "--weights", type=Path, required=True, help=f"the folder of {DETECTOR} and {EMBEDDER}"
    )
    parser.add_argument("--out", type=Path, required=True, help="for the tracks, in MOT format")
    parser.add_argument("--no-spin", action="store_true", help="let ONNX Runtime's idle threads sleep")
    options, settings = parser.parse_args(), onnxruntime.SessionOptions()
    if options.no_spin:
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    detector, embedder = (
        onnxruntime.InferenceSession(options.weights / name, settings) for name in (DETECTOR, EMBEDDER)
    )
    tracker = ByteTrackTracker(
        lost_track_buffer=60, track_activation_threshold=0.5, high_conf_det_threshold=0.4
    )
    index, crops, rows = faiss.IndexFlatIP(512), [], []

    def embed(least: int) -> None:
        while len(crops) >= least:
            vectors = run(embedder, (np.stack(crops[:_BATCH])[..., ::-1] - _MEAN) / _DEVIATION)
            faiss.normalize_L2(vectors)
            index.add(vectors)
            del crops[:_BATCH]

    for number, frame in enumerate(frames(options.source), 1):
        tracked = tracker.update(detect(detector, frame))
        for box, identity in zip(tracked.xyxy, tracked.tracker_id, strict=True):
            left, top, right, bottom = box.clip(0).astype(int)
            if identity >= 0 and (crop := frame[top:bottom, left:right]).size:
                crops.append(cv2.resize(crop, (128, 256)))
                rows.append((number, identity, *box[:2], *(box[2:] - box[:2])))
        embed(_BATCH)
    embed(1)
    np.savetxt(options.out, np.reshape(rows, (-1, 6)), "%g", ",")


if __name__ == "__main__":
    main()

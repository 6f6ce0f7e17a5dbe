"""The requests that need models but no gallery."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from resight.detector.crowds import detect_everyone
from resight.embedded.query import subjects_of
from resight.errors import InputError
from resight.inference.bundle import Bundle
from resight.inference.catalog import SHIPPED_EMBEDDER, find_bundle
from resight.inference.detection import DetectionModel, Detections
from resight.inference.models import Models
from resight.pictures import Picture, decode_picture, encode_jpeg
from resight.v1.detector_pb2 import DetectRequest, DetectResponse
from resight.v1.embedder_pb2 import EmbedRequest, EmbedResponse
from resight.v1.matcher_pb2 import ReembedRequest, ReembedResponse
from resight.v1.types_pb2 import Embedding
from resight.vocabulary import KINDS, MAX_CROPS, Kind
from resight.wire import pack_kind, unpack_box, unpack_kind


def answer_detect(model: DetectionModel, request: DetectRequest) -> DetectResponse:
    found = detect_everyone(model, decode_picture(request.picture))
    doubtful = subjects_of(found[~found.confident]) if request.with_doubtful else []
    return DetectResponse(subjects=subjects_of(found[found.confident]), doubtful=doubtful)


def detect_remotely(ask: Callable[[DetectRequest], DetectResponse], picture: Picture) -> Detections:
    """The inverse of `answer_detect`."""
    encoded = encode_jpeg(picture, longest_side=max(picture.shape), quality=98)
    answer = ask(DetectRequest(picture=encoded, with_doubtful=True))
    subjects = [*answer.subjects, *answer.doubtful]
    found = Detections(
        np.array([unpack_box(subject.box) for subject in subjects]).reshape(-1, 4),
        np.array([subject.score for subject in subjects]),
        np.array([unpack_kind(subject.kind) for subject in subjects], str),
        np.arange(len(subjects)) < len(answer.subjects),
    )
    return found[np.argsort(-found.scores)]


def answer_embed(models: Models, bundles: Mapping[Kind, Bundle], request: EmbedRequest) -> EmbedResponse:
    if not 1 <= len(request.crops) <= MAX_CROPS:
        raise InputError(f"A request holds 1 to {MAX_CROPS} crops, not {len(request.crops)}.")
    model = models.embedder(bundles[unpack_kind(request.kind) if request.kind else "person"])
    vectors = model.embed(decode_picture(crop, name=f"Crop {n}") for n, crop in enumerate(request.crops, 1))
    return EmbedResponse(
        embeddings=[Embedding(space=model.space, vector=vector) for vector in vectors.tolist()]
    )


def requested_embedder(request: ReembedRequest) -> Bundle:
    if request.embedder and not Path(request.embedder).is_dir():
        raise InputError(f"There is no bundle's folder {request.embedder} on the gallery's machine.")
    return find_bundle(request.embedder or SHIPPED_EMBEDDER, "embedder")


def reembed_response(bundle: Bundle, done: int, total: int) -> ReembedResponse:
    kinds = [pack_kind(kind) for kind in KINDS if kind in bundle.manifest.thresholds]
    return ReembedResponse(embedder=str(bundle), kinds=kinds, done=done, total=total)

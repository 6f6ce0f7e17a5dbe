"""Answers the contract's requests from a folder. `resight serve` puts this behind gRPC."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from resight.boxes import cut
from resight.embedded.query import choose_subject, subjects_of
from resight.errors import InputError
from resight.inference.bundle import Bundle
from resight.inference.catalog import find_bundle
from resight.inference.detection import DetectionModel, Detections
from resight.inference.models import Models
from resight.matcher.gallery import Gallery, Probe
from resight.matcher.spaces import embedders_for
from resight.pictures import Picture, decode_picture
from resight.v1 import detector_pb2, embedder_pb2, matcher_pb2
from resight.v1.types_pb2 import Embedding
from resight.vocabulary import DEFAULT_DETECTOR, DEFAULT_TOP, KINDS, MAX_CROPS, MAX_TOP, Kind, Precision
from resight.wire import unpack_box, unpack_kind

if TYPE_CHECKING:
    from resight.bus.queues import Stage
    from resight.embedded.indexer import Indexer
    from resight.v1.ingest_pb2 import UploadResponse
    from resight.v1.topics_pb2 import FrameEvent


class EmbeddedBackend:
    """Models, and the libraries that only indexing needs, load on first use: a search should not wait."""

    def __init__(
        self,
        folder: Path,
        *,
        detector: str | Path | None = None,
        embedder: str | Path | None = None,
        device: str = "cpu",
        precision: Precision | None = None,
    ) -> None:
        self._folder = folder
        self._gallery = Gallery(folder)
        self._models = Models(device, precision)
        self._detector = detector
        self._embedder = None if embedder is None else find_bundle(embedder, "embedder")
        self._indexer: Indexer | None = None
        self._starting = threading.Lock()
        self._embedders()  # a newer gallery or a differing embedder is refused now

    def warm_up(self) -> None:
        self._detection_model()
        for bundle in self._embedders().values():
            self._models.embedder(bundle)

    def search(self, request: matcher_pb2.SearchRequest) -> matcher_pb2.SearchResponse:
        if request.top > MAX_TOP:
            raise InputError(f"A search returns at most {MAX_TOP} matches, not {request.top}.")
        incomplete = self._gallery.check(request.filter)
        picture, bundles = decode_picture(request.picture, name="The query"), self._embedders()

        def detect(picture: Picture) -> Detections:
            with ThreadPoolExecutor(1) as pool:  # on a cold start, the two engines load side by side
                pool.submit(self._models.embedder, bundles["person"])
                return self._detection_model().detect([picture])[0]

        subject = choose_subject(picture, request, detect)
        crop = cut(picture, unpack_box(subject.box))
        vectors, probes = {}, {}
        for kind in [unpack_kind(subject.kind)] if subject.kind else KINDS:
            model = self._models.embedder(bundles[kind])
            if model.space not in vectors:
                vectors[model.space] = model.embed([crop])[0]
            probes[kind] = Probe(model.space, vectors[model.space], bundles[kind].manifest.thresholds[kind])
        matches = self._gallery.nearest(
            probes,
            request.filter,
            top=request.top or DEFAULT_TOP,
            only_likely=not request.all,
            with_thumbnails=request.with_thumbnails,
        )
        return matcher_pb2.SearchResponse(matches=matches, subject=subject, incomplete=incomplete)

    def list_sightings(
        self, request: matcher_pb2.ListSightingsRequest
    ) -> Iterator[matcher_pb2.ListSightingsResponse]:
        self._gallery.check(request.filter)
        for record in self._gallery.sightings(request.filter, with_paths=request.with_paths):
            yield matcher_pb2.ListSightingsResponse(sighting=record)

    def list_recordings(
        self, request: matcher_pb2.ListRecordingsRequest
    ) -> matcher_pb2.ListRecordingsResponse:
        return matcher_pb2.ListRecordingsResponse(recordings=self._gallery.recordings())

    def detect(self, request: detector_pb2.DetectRequest) -> detector_pb2.DetectResponse:
        picture = decode_picture(request.picture)
        return detector_pb2.DetectResponse(subjects=subjects_of(self._detection_model().detect([picture])[0]))

    def embed(self, request: embedder_pb2.EmbedRequest) -> embedder_pb2.EmbedResponse:
        if not 1 <= len(request.crops) <= MAX_CROPS:
            raise InputError(f"A request holds 1 to {MAX_CROPS} crops, not {len(request.crops)}.")
        model = self._models.embedder(
            self._embedders()[unpack_kind(request.kind) if request.kind else "person"]
        )
        vectors = model.embed(
            decode_picture(crop, name=f"Crop {n}") for n, crop in enumerate(request.crops, 1)
        )
        return embedder_pb2.EmbedResponse(
            embeddings=[Embedding(space=model.space, vector=vector) for vector in vectors.tolist()]
        )

    def upload(self, events: Iterator[FrameEvent]) -> UploadResponse:
        from resight.embedded.indexer import Indexer

        with self._starting:
            if self._indexer is None:
                detector = self._detector_bundle().manifest.fingerprint
                self._indexer = Indexer(
                    self._folder, self._stages, detector=detector, chosen=bool(self._detector)
                )
        return self._indexer.upload(events)

    def close(self) -> None:
        if self._indexer:
            self._indexer.close()

    def _stages(self) -> list[Stage]:
        from resight.detector.cascade import Pace
        from resight.detector.stage import DetectorStage
        from resight.embedder.stage import EmbedderStage
        from resight.matcher.stage import MatcherStage

        self.warm_up()  # before the gallery is tied to an embedder that may not run
        bundles = self._embedders(settle=True)
        return [
            DetectorStage(self._detection_model().detect, Pace()),
            EmbedderStage(lambda kind: self._models.embedder(bundles[kind])),
            MatcherStage(self._folder),
        ]

    def _embedders(self, *, settle: bool = False) -> dict[Kind, Bundle]:
        return embedders_for(self._folder, self._embedder, settle=settle)

    def _detector_bundle(self) -> Bundle:
        return find_bundle(self._detector or DEFAULT_DETECTOR, "detector")

    def _detection_model(self) -> DetectionModel:
        return self._models.detector(self._detector_bundle())

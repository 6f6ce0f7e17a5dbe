"""Answers the contract's requests from a folder. `resight serve` puts this behind gRPC."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from resight.embedded.answers import answer_detect, answer_embed, requested_embedder
from resight.embedded.embedders import FollowingEmbedderStage, GalleryEmbedders
from resight.embedded.searching import Search
from resight.errors import ResightError
from resight.inference.bundle import Bundle
from resight.inference.catalog import find_bundle
from resight.inference.detection import DetectionModel
from resight.inference.models import Models
from resight.matcher.gallery import Gallery
from resight.registry.cameras import Cameras
from resight.registry.store import GalleryStore
from resight.v1 import detector_pb2, embedder_pb2, matcher_pb2, shard_pb2
from resight.vocabulary import DEFAULT_DETECTOR, Kind, Precision

if TYPE_CHECKING:
    from resight.bus.queues import Stage
    from resight.embedded.indexer import Indexer
    from resight.v1.ingest_pb2 import UploadResponse
    from resight.v1.topics_pb2 import FrameEvent


class EmbeddedBackend(Cameras):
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
        super().__init__(GalleryStore(folder))
        self._folder = folder
        self._gallery = Gallery(folder)
        self._models = Models(device, precision)
        self._detector = detector
        requested = None if embedder is None else find_bundle(embedder, "embedder")
        self._indexer: Indexer | None = None
        self._starting = threading.Lock()
        self._embedders = GalleryEmbedders(folder, requested, self._models)  # refuses a newer gallery too

    def warm_up(self) -> None:
        self._detection_model()
        self._embedders.use(lambda bundles: [*map(self._models.embedder, bundles.values())])

    def search(self, request: matcher_pb2.SearchRequest) -> matcher_pb2.SearchResponse:
        return self._embedders.use(lambda bundles: self._search(request, bundles))

    def reembed(self, request: matcher_pb2.ReembedRequest) -> Iterator[matcher_pb2.ReembedResponse]:
        return self._embedders.change_to(requested_embedder(request))

    def list_sightings(
        self, request: matcher_pb2.ListSightingsRequest
    ) -> Iterator[matcher_pb2.ListSightingsResponse]:
        self._gallery.check(request.filter, live=self.names())
        for record in self._gallery.sightings(request.filter, with_paths=request.with_paths):
            yield matcher_pb2.ListSightingsResponse(sighting=record)

    def list_recordings(
        self, request: matcher_pb2.ListRecordingsRequest
    ) -> matcher_pb2.ListRecordingsResponse:
        return matcher_pb2.ListRecordingsResponse(recordings=self._gallery.recordings())

    def detect(self, request: detector_pb2.DetectRequest) -> detector_pb2.DetectResponse:
        return answer_detect(self._detection_model(), request)

    def embed(self, request: embedder_pb2.EmbedRequest) -> embedder_pb2.EmbedResponse:
        return self._embedders.use(lambda bundles: answer_embed(self._models, bundles, request))

    def upload(self, events: Iterator[FrameEvent]) -> UploadResponse:
        return self._started_indexer().upload(events)

    def following_cameras(self) -> AbstractContextManager[None]:
        """Reads the gallery's live cameras until the block ends."""
        from resight.embedded.live import following

        return following(self._store, lambda event: self._started_indexer().put_live(event))

    def close(self) -> None:
        if self._indexer:
            self._indexer.close()

    def _search(
        self, request: matcher_pb2.SearchRequest, bundles: dict[Kind, Bundle]
    ) -> matcher_pb2.SearchResponse:
        self._gallery.check(request.filter, live=self.names())
        search = Search(request, bundles, self._scan)
        return search.answer(self._models, lambda picture: self._detection_model().detect([picture])[0])

    def _scan(self, request: shard_pb2.ScanRequest) -> shard_pb2.ScanResponse:
        response = self._gallery.scan(request)
        if response.partial:
            raise ResightError(f"Some sightings in {self._folder} lack a vector; run `resight reembed`.")
        return response

    def _started_indexer(self) -> Indexer:
        from resight.embedded.indexer import Indexer

        with self._starting:
            if self._indexer is None:
                detector = self._detector_bundle().manifest.fingerprint
                self._indexer = Indexer(
                    self._folder, self._stages, detector=detector, chosen=bool(self._detector)
                )
            return self._indexer

    def _stages(self) -> list[Stage]:
        from resight.detector.cascade import Pace
        from resight.detector.stage import DetectorStage
        from resight.matcher.stage import MatcherStage

        self.warm_up()  # before the gallery is tied to an embedder that may not run
        self._embedders.settle()
        return [
            DetectorStage(self._detection_model().detect, Pace()),
            FollowingEmbedderStage(self._embedders, self._models),
            MatcherStage(self._folder, self._embedders.embed),
        ]

    def _detector_bundle(self) -> Bundle:
        return find_bundle(self._detector or DEFAULT_DETECTOR, "detector")

    def _detection_model(self) -> DetectionModel:
        return self._models.detector(self._detector_bundle())

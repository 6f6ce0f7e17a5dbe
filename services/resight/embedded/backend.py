"""Answers the contract's requests from a folder. `resight serve` puts this behind gRPC."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from resight.detector.crowds import detect_everyone
from resight.embedded.answers import answer_detect, answer_embed, requested_embedder
from resight.embedded.embedders import FollowingEmbedderStage, GalleryEmbedders
from resight.embedded.holding import Hold
from resight.embedded.keeper import Keeper
from resight.embedded.questions import Questions
from resight.embedded.reach import Reach
from resight.errors import ResightError
from resight.inference.bundle import Bundle
from resight.inference.catalog import find_bundle
from resight.inference.detection import DetectionModel
from resight.inference.models import Models
from resight.matcher.gallery import Gallery
from resight.privacy.disk import shortage
from resight.privacy.masks import Masks
from resight.registry.cameras import Cameras
from resight.registry.gallery_store import GalleryStore
from resight.registry.state_file import StateFile
from resight.repeating import repeating
from resight.routes.travel import TravelTimes
from resight.v1 import detector_pb2, embedder_pb2, matcher_pb2, shard_pb2
from resight.vocabulary import DEFAULT_DETECTOR, Precision
from resight.watching.lookout import Lookout
from resight.watching.watchlist import POLL_SECONDS, Watchlist, watching_file
from resight.watching.webhooks import Webhooks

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
        self._folder, self._hold = folder, Hold(folder)
        self._gallery = Gallery(folder)
        self._models = Models(device, precision)
        self._detector = detector
        requested = None if embedder is None else find_bundle(embedder, "embedder")
        self._indexer: Indexer | None = None
        self._starting = threading.Lock()
        self._embedders = GalleryEmbedders(folder, requested, self._models)  # refuses a newer gallery too
        self.watchlist = watchlist = Watchlist(watching_file(folder))
        self._lookout = Lookout(watchlist, lambda: self._embedders.use(dict), self._models)
        self._background: ExitStack | None = None

        travel, webhooks = TravelTimes(StateFile(folder / "travel.sqlite")), Webhooks(watchlist)
        questions = Questions(self._ask, self.list_sightings, travel, watchlist)
        self.get_sighting, self.find_route = questions.get_sighting, questions.find_route
        self.learn_travel_times, self.list_travel_times = (
            questions.learn_travel_times,
            travel.list_travel_times,
        )
        self.set_travel_time, self.remove_travel_time = travel.set_travel_time, travel.remove_travel_time
        self.add_watch, self.list_watches = questions.add_watch, watchlist.list_watches
        self.remove_watch, self.read_alerts = watchlist.remove_watch, watchlist.read_alerts
        self.add_webhook, self.list_webhooks = webhooks.add_webhook, webhooks.list_webhooks
        self.remove_webhook = webhooks.remove_webhook
        masks, keeper = Masks(self._store), Keeper(folder, watchlist, self.names)
        self.get_masks, self.set_masks = masks.get_masks, masks.set_masks
        self.get_retention, self.set_retention = keeper.get_retention, keeper.set_retention
        self.erase, self._keeper = keeper.erase, keeper
        self._tidy()

    def warm_up(self) -> None:
        self._detection_model()
        self._embedders.use(lambda bundles: [*map(self._models.embedder, bundles.values())])

    def search(self, request: matcher_pb2.SearchRequest) -> matcher_pb2.SearchResponse:
        self._check(request.filter)
        return self._ask(lambda reach: reach.answer(request))[0]

    def reembed(self, request: matcher_pb2.ReembedRequest) -> Iterator[matcher_pb2.ReembedResponse]:
        return self._embedders.change_to(requested_embedder(request))

    def list_sightings(
        self, request: matcher_pb2.ListSightingsRequest
    ) -> Iterator[matcher_pb2.ListSightingsResponse]:
        self._tidy()
        self._check(request.filter)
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
        response = self._started_indexer().upload(events)
        self._tidy(at_once=True)  # it may have met someone erased
        self._look()  # so that its alerts are there when it is searchable
        return response

    def watching(self) -> AbstractContextManager[None]:
        """Calls webhooks until the block ends, and raises the alerts that a crash left unraised."""
        from resight.watching.courier import delivering

        self._start_looking()
        return delivering(self.watchlist)

    def following_cameras(self) -> AbstractContextManager[None]:
        """Reads the gallery's live cameras until the block ends."""
        from resight.embedded.live import following

        return following(self._store, self._started_indexer, lambda: shortage(self._folder))

    def close(self) -> None:
        if self._indexer:
            self._indexer.close()
        if self._background:
            self._background.close()
        self._hold.close()

    def _tidy(self, *, at_once: bool = False) -> None:
        self._hold.renew()
        self._keeper.tidy(at_once=at_once)

    def _check(self, filter: matcher_pb2.Filter) -> None:
        self._gallery.check(filter, live=self.names())

    def _ask[T](self, question: Callable[[Reach], T]) -> tuple[T, list[str]]:
        self._tidy()
        reach = partial(
            Reach,
            scan=self._scan,
            check=self._check,
            models=self._models,
            detect=lambda picture: detect_everyone(self._detection_model(), picture),
        )
        return self._embedders.use(lambda bundles: question(reach(bundles))), []

    def _look(self) -> None:
        self._tidy()
        self._lookout.tend()
        self._lookout.look(self._folder)

    def _start_looking(self) -> None:
        with self._starting:
            if self._background is None:
                self._background = ExitStack()
                self._background.enter_context(
                    repeating(self._look, pause_seconds=POLL_SECONDS, called="The watchlist")
                )

    def _scan(self, request: shard_pb2.ScanRequest) -> shard_pb2.ScanResponse:
        response = self._gallery.scan(request)
        if response.partial:
            raise ResightError(f"Some sightings in {self._folder} lack a vector; run `resight reembed`.")
        return response

    def _started_indexer(self) -> Indexer:
        from resight.embedded.indexer import Indexer

        self._start_looking()
        with self._starting:
            if self._indexer is None:
                detector = self._detector_bundle().manifest.fingerprint
                self._indexer = Indexer(
                    self._folder, self._stages, detector=detector, chosen=bool(self._detector)
                )
            return self._indexer

    def _stages(self) -> list[Stage]:
        from resight.detector.planner import Pace
        from resight.detector.stage import DetectorStage
        from resight.matcher.stage import MatcherStage

        self.warm_up()  # before the gallery is tied to an embedder that may not run
        self._embedders.settle()
        self._hold.renew()
        return [
            DetectorStage(self._models.detectors(self._detector_bundle()), Pace()),
            FollowingEmbedderStage(self._embedders, self._models),
            MatcherStage(self._folder, self._embedders.embed),
        ]

    def _detector_bundle(self) -> Bundle:
        return find_bundle(self._detector or DEFAULT_DETECTOR, "detector")

    def _detection_model(self) -> DetectionModel:
        return self._models.heavy_detector(self._detector_bundle())

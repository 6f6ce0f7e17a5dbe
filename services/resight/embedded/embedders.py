"""A gallery's embedders, which this process or another may change at any moment."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from resight.embedded.answers import reembed_response
from resight.embedder.stage import EmbedderStage, embed_afresh
from resight.errors import InputError, ResightError
from resight.inference.bundle import Bundle
from resight.inference.models import Models
from resight.matcher.database import DATABASE
from resight.matcher.spaces import (
    change_embedder,
    check_embedder,
    embedders_for,
    kept_embedder,
    spaces_in,
)
from resight.v1.matcher_pb2 import ReembedResponse
from resight.v1.topics_pb2 import SightingEvent, Tracklet, TrackletEvent
from resight.v1.types_pb2 import Embedding
from resight.vocabulary import Kind

_TURN_SECONDS = 5  # a server takes a moment to notice that its last caller has gone


class GalleryEmbedders:
    def __init__(self, folder: Path, requested: Bundle | None, models: Models) -> None:
        """Refuses a requested embedder that is not the gallery's. After that, the gallery decides."""
        self._folder, self._requested, self._models = folder, requested, models
        own = self.use(dict)
        if requested:
            check_embedder(requested, own, gallery=f"The gallery {folder}")

    def use[T](self, work: Callable[[dict[Kind, Bundle]], T]) -> T:
        """Starts again if the work failed during a change, which takes the old vectors and bundle away."""
        while True:
            before = spaces_in(self._folder)
            try:
                return work(embedders_for(self._folder, self._requested))
            except ResightError, OSError:
                if spaces_in(self._folder) == before:
                    raise

    def settle(self) -> None:
        embedders_for(self._folder, self._requested, settle=True)

    def embed(self, space: str, tracklets: Sequence[Tracklet]) -> list[Embedding]:
        return embed_afresh(self._models.embedder(kept_embedder(self._folder, space)), tracklets)

    def change_to(self, bundle: Bundle) -> Iterator[ReembedResponse]:
        from filelock import FileLock, Timeout

        if not (self._folder / DATABASE).exists():
            raise InputError(f"There is no gallery at {self._folder}.")
        self._models.embedder(bundle)  # one that cannot run is refused before anything is written
        try:
            turn = FileLock(self._folder / "locks" / "reembed", thread_local=False).acquire(_TURN_SECONDS)
        except Timeout:
            raise ResightError(f"Another `resight reembed` is at work on {self._folder}.") from None
        with turn:
            self.settle()
            for done, total in change_embedder(self._folder, bundle, self.embed):
                yield reembed_response(bundle, done, total)


class FollowingEmbedderStage:
    """Embeds each batch with the embedders that the gallery has at that moment."""

    def __init__(self, embedders: GalleryEmbedders, models: Models) -> None:
        self._embedders = embedders
        self._bundles: dict[Kind, Bundle] = {}
        self._stage = EmbedderStage(lambda kind: models.embedder(self._bundles[kind]))

    def process(self, events: Sequence[TrackletEvent]) -> list[SightingEvent]:
        def process_with(bundles: dict[Kind, Bundle]) -> list[SightingEvent]:
            self._bundles = bundles
            return self._stage.process(events)

        return self._embedders.use(process_with)

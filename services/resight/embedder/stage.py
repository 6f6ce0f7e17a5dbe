"""Tracklet events in, sighting events out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from resight.inference.embedding import EmbeddingModel, Vectors, unit
from resight.pictures import decode_picture
from resight.v1.topics_pb2 import SightingEvent, Tracklet, TrackletEvent
from resight.v1.types_pb2 import Embedding
from resight.vocabulary import Kind
from resight.wire import FORMAT_VERSION, unpack_kind

_REMEMBERED = 4096


def embed_afresh(model: EmbeddingModel, tracklets: Sequence[Tracklet]) -> list[Embedding]:
    """As indexing them with this model would."""
    results = EmbedderStage(lambda _: model).process([TrackletEvent(tracklet=each) for each in tracklets])
    return [result.sighting.embedding for result in results]


class EmbedderStage:
    """A sighting's vector is the mean of its views'. A view is embedded once, not once a revision."""

    def __init__(self, model_for: Callable[[Kind], EmbeddingModel]) -> None:
        self._model_for = model_for
        self._known: dict[str, dict[bytes, Vectors]] = {}  # open tracklet's id → crop → vector
        self._models: dict[int, EmbeddingModel] = {}  # by kind: those that made the known vectors

    def process(self, events: Sequence[TrackletEvent]) -> list[SightingEvent]:
        tracklets = [event.tracklet for event in events if event.HasField("tracklet")]
        self._choose_models({tracklet.kind for tracklet in tracklets})
        self._embed_new_views(tracklets)
        results = []
        for event in events:
            result = SightingEvent(format_version=FORMAT_VERSION, source=event.source)
            if event.HasField("mark"):
                result.mark.CopyFrom(event.mark)
            if event.HasField("end"):
                result.end.CopyFrom(event.end)
            elif event.HasField("rewind"):
                result.rewind.CopyFrom(event.rewind)
            else:
                tracklet, known = event.tracklet, self._known[event.tracklet.id]
                result.sighting.tracklet.CopyFrom(tracklet)
                result.sighting.embedding.space = self._models[tracklet.kind].space
                mean = np.mean([known[view.crop_jpeg] for view in tracklet.views], 0)
                result.sighting.embedding.vector.extend(unit(mean).tolist())
            results.append(result)
        latest = {tracklet.id: tracklet for tracklet in tracklets}
        for tracklet in latest.values():
            known = self._known.pop(tracklet.id)
            if not tracklet.closed:
                self._known[tracklet.id] = {view.crop_jpeg: known[view.crop_jpeg] for view in tracklet.views}
        while len(self._known) > _REMEMBERED:  # some never close here: retracted, or moved elsewhere
            del self._known[next(iter(self._known))]
        return results

    def _choose_models(self, kinds: Iterable[int]) -> None:
        """Once a batch, so that a change of embedder never puts two spaces into one mean."""
        for kind in kinds:
            model = self._model_for(unpack_kind(kind))
            if self._models.get(kind, model).space != model.space:
                self._known.clear()
            self._models[kind] = model

    def _embed_new_views(self, tracklets: list[Tracklet]) -> None:
        wanted: defaultdict[int, dict[tuple[str, bytes], None]] = defaultdict(dict)  # ordered sets, by kind
        for tracklet in tracklets:
            known = self._known.setdefault(tracklet.id, {})
            for view in tracklet.views:
                if view.crop_jpeg not in known:
                    wanted[tracklet.kind][tracklet.id, view.crop_jpeg] = None
        for kind, crops in wanted.items():
            vectors = self._models[kind].embed([decode_picture(crop) for _, crop in crops])
            for (tracklet_id, crop), vector in zip(crops, vectors, strict=True):
                self._known[tracklet_id][crop] = vector

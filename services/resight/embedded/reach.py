"""What a question can draw on, whether the sightings lie in one folder or in many shards."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from resight.embedded.searching import Search
from resight.errors import InputError, OutageError
from resight.inference.bundle import Bundle
from resight.inference.detection import Detections
from resight.inference.models import Models
from resight.pictures import Picture, encode_jpeg
from resight.v1.matcher_pb2 import Filter, GetSightingResponse, SearchRequest, SearchResponse
from resight.v1.shard_pb2 import ScanRequest, ScanResponse
from resight.vocabulary import Kind

_CROP_SIDE = 256  # as a sighting's


@dataclass(frozen=True)
class Reach:
    bundles: Mapping[Kind, Bundle]
    scan: Callable[[ScanRequest], ScanResponse]
    check: Callable[[Filter], object]  # refuses a filter whose empty answer would mislead
    models: Models
    detect: Callable[[Picture], Detections]

    def search(self, request: SearchRequest) -> Search:
        return Search(request, self.bundles, self.scan)

    def answer(self, request: SearchRequest) -> SearchResponse:
        return self.search(request).answer(self.models, self.detect)

    def sightings(self, ids: Sequence[str]) -> list[GetSightingResponse]:
        """With their pictures, once each, in the order of the ids."""
        answer = self.scan(ScanRequest(shown_ids=ids)) if ids else ScanResponse()
        found = {each.sighting.sighting_id: each for each in answer.shown}
        if missing := [id[:80] for id in ids if id not in found]:
            if answer.partial:
                raise OutageError(f"The sighting {missing[0]!r} may be out of reach; try again shortly.")
            raise InputError(f"There is no sighting {missing[0]!r}.")
        return [found[id] for id in dict.fromkeys(ids)]


def jpegs_of(crops: Iterable[Picture]) -> list[bytes]:
    return [encode_jpeg(crop, longest_side=_CROP_SIDE) for crop in crops]

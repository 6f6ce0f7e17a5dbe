"""Each camera's masks, by its name, and how they come to travel with its video."""

import hashlib
import math
import time
from collections.abc import Sequence

from resight.names import check_name
from resight.privacy.polygons import check_polygons
from resight.registry.store import Store
from resight.v1.privacy_pb2 import GetMasksRequest, GetMasksResponse, SetMasksRequest, SetMasksResponse
from resight.v1.topics_pb2 import Source
from resight.v1.types_pb2 import Polygon

_MASKS = "masks"
_FRESH_SECONDS = 1


class Masks:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._stored: dict[str, bytes] = {}
        self._read_at = -math.inf

    def of(self, camera: str) -> Sequence[Polygon]:
        return _polygons(self._store.get(_MASKS, camera))

    def put_on_live(self, source: Source) -> None:
        if time.monotonic() - self._read_at > _FRESH_SECONDS:
            self._stored, self._read_at = self._store.items(_MASKS), time.monotonic()
        del source.masks[:]
        source.masks.extend(_polygons(self._stored.get(source.camera)))

    def get_masks(self, request: GetMasksRequest) -> GetMasksResponse:
        return GetMasksResponse(polygons=self.of(request.camera))

    def set_masks(self, request: SetMasksRequest) -> SetMasksResponse:
        """The camera need not exist yet, so that its very first frame can be masked."""
        check_name(request.camera, of="camera")
        check_polygons(request.polygons)
        self._store.put(_MASKS, request.camera, _packed(request.polygons))
        return SetMasksResponse()


def stamp(recording: Source, masks: Sequence[Polygon], earlier: Source) -> None:
    """They count among its choices, so a recording that was indexed under other masks is done again."""
    del recording.masks[:]
    recording.masks.extend(masks)
    if masks or "masks" in earlier.choices:
        recording.choices["masks"] = hashlib.sha256(_packed(masks)).hexdigest()[:16]


def _packed(polygons: Sequence[Polygon]) -> bytes:
    return GetMasksResponse(polygons=polygons).SerializeToString()


def _polygons(stored: bytes | None) -> Sequence[Polygon]:
    return GetMasksResponse.FromString(stored or b"").polygons

"""The Python interface's erasure, masks and retention."""

from collections.abc import Iterable, Sequence

from resight.arguments import Moment, Sightings, ids_of, span_of
from resight.backend import Backend
from resight.errors import InputError
from resight.names import check_name, check_reason
from resight.results import Erased
from resight.v1 import privacy_pb2
from resight.v1.types_pb2 import Corner, Polygon


class PrivacyCalls:
    _backend: Backend

    def erase(
        self,
        sightings: Sightings = (),
        *,
        camera: str | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        reason: str = "",
    ) -> Erased:
        """Removes these sightings for good, or else all those of a camera, a span of time, or both."""
        if camera is not None:  # an empty name must not come to mean every camera
            check_name(camera, of="camera")
        first, last = span_of(since, until)
        request = privacy_pb2.EraseRequest(
            sighting_ids=ids_of(sightings),
            camera=camera,
            since=first,
            until=last,
            reason=check_reason(reason),
        )
        return Erased(self._backend.erase(request).sightings)

    def masks(self, camera: str) -> list[list[tuple[float, float]]]:
        check_name(camera, of="camera")
        polygons = self._backend.get_masks(privacy_pb2.GetMasksRequest(camera=camera)).polygons
        return [[(corner.x, corner.y) for corner in polygon.corners] for polygon in polygons]

    def set_masks(
        self, camera: str, polygons: Iterable[Iterable[Sequence[float]]], *, reason: str = ""
    ) -> None:
        """Hides these parts of the video that is indexed from now on. What is stored already stays.

        A polygon is a list of (x, y), as fractions of the upright frame. They replace the earlier ones.
        """
        check_name(camera, of="camera")
        try:
            packed = [Polygon(corners=[Corner(x=x, y=y) for x, y in corners]) for corners in polygons]
        except TypeError, ValueError, OverflowError:
            raise InputError("Masks are a list of polygons, and each is a list of (x, y) numbers.") from None
        self._backend.set_masks(
            privacy_pb2.SetMasksRequest(camera=camera, polygons=packed, reason=check_reason(reason))
        )

    def retention(self) -> float:
        """The days for which a live sighting is kept."""
        return self._backend.get_retention(privacy_pb2.GetRetentionRequest()).days

    def set_retention(self, days: float, *, reason: str = "") -> None:
        """Live sightings that are older already go at once."""
        self._backend.set_retention(privacy_pb2.SetRetentionRequest(days=days, reason=check_reason(reason)))

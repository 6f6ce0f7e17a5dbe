"""The Python interface's erasure, masks and retention."""

from collections.abc import Iterable, Sequence
from typing import Literal

from resight.arguments import Moment, Sightings, ids_of, span_of
from resight.backend import Backend
from resight.errors import InputError
from resight.names import check_name, check_reason
from resight.privacy.polygons import check_polygons
from resight.results import Erased
from resight.v1 import privacy_pb2
from resight.v1.ingest_pb2 import ListCamerasRequest
from resight.v1.matcher_pb2 import ListRecordingsRequest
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
        self,
        camera: str,
        polygons: Iterable[Iterable[Sequence[float]]],
        *,
        stored: Literal["erase", "keep"] | None = None,
        reason: str = "",
    ) -> Erased:
        """Hides these parts of the video: lists of (x, y), in fractions of the frame. They replace the old.

        With `stored="erase"` they also turn grey in the camera's stored pictures, and the sightings that lie
        mostly in them go. That cannot be undone, so a new mask over stored sightings needs the choice.
        """
        if stored not in ("erase", "keep", None):
            raise InputError(f"`stored` is 'erase' or 'keep', not {stored!r}.")
        check_name(camera, of="camera")
        try:
            packed = [Polygon(corners=[Corner(x=x, y=y) for x, y in corners]) for corners in polygons]
        except TypeError, ValueError, OverflowError:
            raise InputError("Masks are a list of polygons, and each is a list of (x, y) numbers.") from None
        check_polygons(packed)
        erasing = bool(packed) and stored != "keep" and self._erases(camera, packed, chosen=bool(stored))
        self._backend.set_masks(
            privacy_pb2.SetMasksRequest(camera=camera, polygons=packed, reason=check_reason(reason))
        )
        if not erasing:
            return Erased(0)
        request = privacy_pb2.EraseRequest(camera=camera, regions=packed, reason=reason)
        return Erased(self._backend.erase(request).sightings)

    def _erases(self, camera: str, polygons: list[Polygon], *, chosen: bool) -> bool:
        """Without a choice, only if nothing stored is at stake: a recording may have just begun."""
        earlier = self._backend.get_masks(privacy_pb2.GetMasksRequest(camera=camera)).polygons
        if not chosen and all(each in earlier for each in polygons):
            return False
        recordings = self._backend.list_recordings(ListRecordingsRequest()).recordings
        counts = [each.sightings for each in recordings if each.camera == camera]
        if any(counts) and not chosen:
            raise InputError(
                f"The camera {camera!r} has stored sightings ({sum(counts):,}), so choose whether to erase "
                "or keep what the masks hide in them (set --stored)."
            )
        if counts or not chosen:
            return bool(counts)
        cameras = self._backend.list_cameras(ListCamerasRequest()).cameras
        return any(each.name == camera for each in cameras)  # its first sighting may be on its way

    def retention(self) -> float:
        """The days for which a live sighting is kept."""
        return self._backend.get_retention(privacy_pb2.GetRetentionRequest()).days

    def set_retention(self, days: float, *, reason: str = "") -> None:
        """Live sightings that are older already go at once."""
        self._backend.set_retention(privacy_pb2.SetRetentionRequest(days=days, reason=check_reason(reason)))

"""The Python interface: the same whether the gallery is a folder or behind a server."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from resight.arguments import (
    Moment,
    PathLike,
    PictureLike,
    Sightings,
    encoded,
    filter_of,
    ids_of,
    query_of,
    span_of,
)
from resight.backend import Backend
from resight.errors import InputError, OutageError
from resight.names import check_name, check_reason, printable
from resight.privacy.interface import PrivacyCalls
from resight.results import (
    AuditEntry,
    AuditTrail,
    Camera,
    Indexed,
    Match,
    NewToken,
    PicturedSighting,
    Progress,
    Recording,
    Reembedded,
    SearchResult,
    Sighting,
    Subject,
    Token,
)
from resight.routes.interface import RouteCalls
from resight.times import parse_time
from resight.v1 import access_pb2, detector_pb2, embedder_pb2, ingest_pb2, matcher_pb2
from resight.vocabulary import DEFAULT_TOP, MAX_CROPS, MAX_PICTURE_BYTES, MAX_TOP, Kind, Precision, TokenRole
from resight.watching.interface import WatchCalls
from resight.wire import pack_kind, unpack_kind


class Resight(RouteCalls, WatchCalls, PrivacyCalls):
    """Made by `resight.open` or `resight.Client`. Any thread may call it."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def index(
        self,
        sources: PathLike | Iterable[PathLike],
        *,
        camera: str | None = None,
        start: Moment | None = None,
        fps: float | None = None,
        progress: Progress | None = None,
    ) -> list[Indexed]:
        """Indexes videos or folders, and returns once they are searchable."""
        from resight.indexing import index_recordings

        return index_recordings(
            self._backend,
            [Path(sources)] if isinstance(sources, str | os.PathLike) else [*map(Path, sources)],
            camera=camera,
            start=None if start is None else parse_time(start),
            fps=fps,
            progress=progress or Progress(),
        )

    def search(
        self,
        *pictures: PictureLike,
        sightings: Sightings = (),
        rejected: Sightings = (),
        box: Sequence[float] | None = None,
        crop: bool = False,
        kind: Kind | None = None,
        cameras: str | Iterable[str] = (),
        since: Moment | None = None,
        until: Moment | None = None,
        top: int = DEFAULT_TOP,
        all: bool = False,
        rerank: bool = False,
        reason: str = "",
    ) -> SearchResult:
        """Finds whoever the pictures and the sightings (or ids) show. `box` is in the first picture.

        `all` keeps what is below the match threshold. `rerank` adds the best matches to the query.
        The `rejected` are left out. A `reason`, here and elsewhere, goes into the audit trail.
        """
        if not 1 <= top <= MAX_TOP:
            raise InputError(f"A search returns 1 to {MAX_TOP} matches, not {top}.")
        request = query_of(pictures, sightings, rejected, box, crop, filter_of(kind, cameras, since, until))
        request.MergeFrom(
            matcher_pb2.SearchRequest(
                top=top, all=all, rerank=rerank, with_thumbnails=True, reason=check_reason(reason)
            )
        )
        response = self._backend.search(request)
        matches = [*map(Match.of, response.matches)]
        return SearchResult(
            matches, Subject.unpack(response.subject), list(response.incomplete), response.searched
        )

    def sighting(self, sighting: str | Sighting, *, reason: str = "") -> PicturedSighting:
        """One sighting, by its id, with its crops and its reduced frame."""
        (id,) = ids_of(sighting)
        request = matcher_pb2.GetSightingRequest(sighting_id=id, reason=check_reason(reason))
        return PicturedSighting.of(self._backend.get_sighting(request))

    def sightings(
        self,
        *,
        kind: Kind | None = None,
        cameras: str | Iterable[str] = (),
        since: Moment | None = None,
        until: Moment | None = None,
        paths: bool = False,
        reason: str = "",
    ) -> Iterator[Sighting]:
        """Every sighting that passes the filter, by camera, then recording, then time."""
        request = matcher_pb2.ListSightingsRequest(
            filter=filter_of(kind, cameras, since, until), with_paths=paths, reason=check_reason(reason)
        )
        return (Sighting.unpack(each.sighting) for each in self._backend.list_sightings(request))

    def recordings(self) -> list[Recording]:
        """What has been indexed, by camera and then by start."""
        response = self._backend.list_recordings(matcher_pb2.ListRecordingsRequest())
        return [Recording.unpack(each) for each in response.recordings]

    def add_camera(self, name: str, url: str) -> None:
        """A server reads it from now on: a cluster, or `resight serve` on this gallery."""
        self._backend.add_camera(ingest_pb2.AddCameraRequest(name=name, url=url))

    def cameras(self) -> list[Camera]:
        """The live cameras, by name."""
        listed = self._backend.list_cameras(ingest_pb2.ListCamerasRequest()).cameras
        return [Camera(each.name, each.origin, each.healthy, each.problem) for each in listed]

    def remove_camera(self, name: str) -> None:
        """Its sightings stay."""
        self._backend.remove_camera(ingest_pb2.RemoveCameraRequest(name=name))

    def detect(self, picture: PictureLike) -> list[Subject]:
        """The people and vehicles in a picture, from left to right."""
        response = self._backend.detect(detector_pb2.DetectRequest(picture=encoded(picture)))
        return [Subject.unpack(subject) for subject in response.subjects]

    def embed(self, crops: Iterable[PictureLike], *, kind: Kind = "person") -> NDArray[np.float32]:
        """A unit vector for each crop, in the gallery's space for that kind: N×D."""
        if isinstance(crops, str | bytes | os.PathLike | Image.Image | io.IOBase):
            raise InputError("`embed` takes a list of pictures; put the one picture in a list.")
        vectors, spaces = [], set()
        for batch in _batches(map(encoded, crops)):
            response = self._backend.embed(embedder_pb2.EmbedRequest(crops=batch, kind=pack_kind(kind)))
            vectors += [np.array(each.vector, np.float32) for each in response.embeddings]
            spaces |= {each.space for each in response.embeddings}
        if len(spaces) > 1:
            raise OutageError("The gallery's embedder changed part of the way through; try again.")
        if not vectors:
            raise InputError("There is no crop to embed.")
        return np.stack(vectors)

    def reembed(
        self, embedder: PathLike | None = None, *, progress: Callable[[int, int], None] | None = None
    ) -> Reembedded:
        """Changes to a bundle on the gallery's machine, or to the shipped one. Searches and indexing go on.

        `progress` is given the sightings done and their total. After an interruption, call this again.
        """
        request = matcher_pb2.ReembedRequest(embedder=str(Path(embedder).absolute()) if embedder else "")
        for last in self._backend.reembed(request):
            if progress:
                progress(last.done, last.total)
        return Reembedded(last.embedder, [*map(unpack_kind, last.kinds)], last.total, [*last.incomplete])

    def create_token(self, role: TokenRole, *, name: str = "", reason: str = "") -> NewToken:
        """`name` says whose it is."""
        if name:
            check_name(name, of="token")
        request = access_pb2.CreateTokenRequest(role=role, name=name, reason=check_reason(reason))
        response = self._backend.create_token(request)
        return NewToken.unpack(response.token, secret=response.secret)

    def tokens(self) -> list[Token]:
        """Oldest first."""
        return [*map(Token.unpack, self._backend.list_tokens(access_pb2.ListTokensRequest()).tokens)]

    def revoke_token(self, id: str, *, reason: str = "") -> None:
        """Takes its id or its secret."""
        request = access_pb2.RevokeTokenRequest(id=printable(id.strip()), reason=check_reason(reason))
        self._backend.revoke_token(request)

    def audit(
        self, *, since: Moment | None = None, until: Moment | None = None, seal: str = ""
    ) -> AuditTrail:
        """Who did what, and whether the record of it is intact. `seal` is that of an earlier answer."""
        first, last = span_of(since, until)
        request = access_pb2.ReadAuditRequest(since=first, until=last, seal=printable(seal.strip()))
        *listed, end = self._backend.read_audit(request)
        entries = [AuditEntry.unpack(each.entry) for each in listed]
        return AuditTrail(entries, list(end.verdict.problems), end.verdict.seal)

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open(
    folder: PathLike,
    *,
    detector: PathLike | None = None,
    embedder: PathLike | None = None,
    device: str = "cpu",
    precision: Precision | None = None,
) -> Resight:
    """Uses the gallery in a folder from this process, with no token. The first `index` creates it."""
    from resight.access.gate import Caller, Gate
    from resight.embedded.backend import EmbeddedBackend

    folder = Path(folder).expanduser()
    backend = EmbeddedBackend(
        folder,
        detector=os.fspath(detector) if detector else None,
        embedder=os.fspath(embedder) if embedder else None,
        device=device,
        precision=precision,
    )
    return Resight(Gate.over(backend, folder).backend_for(Caller.local()))


def _batches(crops: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    for crop in crops:
        if len(batch) == MAX_CROPS or sum(map(len, batch)) + len(crop) > MAX_PICTURE_BYTES:
            yield batch
            batch = []
        batch.append(crop)
    if batch:
        yield batch

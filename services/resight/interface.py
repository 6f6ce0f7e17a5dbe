"""The Python interface: the same whether the gallery is a folder or behind a server."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from resight.backend import Backend
from resight.errors import InputError, OutageError
from resight.names import check_name, check_reason, printable
from resight.pictures import picture_of, read_picture_file
from resight.results import (
    AuditEntry,
    AuditTrail,
    Camera,
    Indexed,
    Match,
    NewToken,
    Progress,
    Recording,
    Reembedded,
    SearchResult,
    Sighting,
    Subject,
    Token,
)
from resight.times import parse_time
from resight.v1 import access_pb2, detector_pb2, embedder_pb2, ingest_pb2, matcher_pb2, types_pb2
from resight.vocabulary import DEFAULT_TOP, MAX_CROPS, MAX_PICTURE_BYTES, MAX_TOP, Kind, Precision, TokenRole
from resight.wire import pack_kind, unpack_kind

PathLike = str | os.PathLike[str]
PictureLike = PathLike | bytes | BinaryIO | Image.Image | NDArray[np.uint8]  # an array is H×W×3 RGB
Moment = date | str  # a datetime is a date too

_LOSSLESS_PIXELS = 4_000_000  # a larger picture travels as JPEG, to stay within the limit on bytes


class Resight:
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
        sightings: str | Sighting | Iterable[str | Sighting] = (),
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
        A `reason`, here and elsewhere, goes into the audit trail.
        """
        given = [sightings] if isinstance(sightings, str | Sighting) else sightings
        ids = [each.sighting_id if isinstance(each, Sighting) else each for each in given]
        files = [*map(_encoded, pictures)]
        if not files and not ids:
            raise InputError("Give a picture or a sighting to search for.")
        if sum(map(len, files)) > MAX_PICTURE_BYTES:
            raise InputError(
                f"The pictures are too large; the limit is {MAX_PICTURE_BYTES >> 20} MiB in all."
            )
        for id in ids:
            check_name(id, of="sighting")
        if not 1 <= top <= MAX_TOP:
            raise InputError(f"A search returns 1 to {MAX_TOP} matches, not {top}.")
        if box is not None and (crop or len(box) != 4):
            raise InputError("Give either a box of four numbers (x, y, width, height) or crop, not both.")
        request = matcher_pb2.SearchRequest(
            picture=files[0] if files else b"",
            more_pictures=files[1:],
            sighting_ids=ids,
            rerank=rerank,
            box=None if box is None else types_pb2.Box(x=box[0], y=box[1], width=box[2], height=box[3]),
            crop=crop or None,
            filter=_filter(kind, cameras, since, until),
            top=top,
            all=all,
            with_thumbnails=True,
            reason=check_reason(reason),
        )
        response = self._backend.search(request)
        matches = [
            Match.unpack(
                m.sighting,
                score=round(m.score, 4),
                likely=m.likely,
                threshold=round(m.threshold, 4),
                cosine=round(m.cosine, 4),
                thumbnail_jpeg=m.sighting.thumbnail_jpeg,
            )
            for m in response.matches
        ]
        return SearchResult(
            matches, Subject.unpack(response.subject), list(response.incomplete), response.searched
        )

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
            filter=_filter(kind, cameras, since, until), with_paths=paths, reason=check_reason(reason)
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
        response = self._backend.detect(detector_pb2.DetectRequest(picture=_encoded(picture)))
        return [Subject.unpack(subject) for subject in response.subjects]

    def embed(self, crops: Iterable[PictureLike], *, kind: Kind = "person") -> NDArray[np.float32]:
        """A unit vector for each crop, in the gallery's space for that kind: N×D."""
        if isinstance(crops, str | bytes | os.PathLike | Image.Image | io.IOBase):
            raise InputError("`embed` takes a list of pictures; put the one picture in a list.")
        vectors, spaces = [], set()
        for batch in _batches(map(_encoded, crops)):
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
        first, last = _span(since, until)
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


def _filter(
    kind: Kind | None, cameras: str | Iterable[str], since: Moment | None, until: Moment | None
) -> matcher_pb2.Filter:
    names = [cameras] if isinstance(cameras, str) else list(cameras)
    for name in names:
        check_name(name, of="camera")
    first, last = _span(since, until)
    return matcher_pb2.Filter(kind=pack_kind(kind), cameras=names, since=first, until=last)


def _span(since: Moment | None, until: Moment | None) -> tuple[datetime | None, datetime | None]:
    first = None if since is None else parse_time(since)
    return first, None if until is None else parse_time(until, end_of_day=True)


def _encoded(picture: PictureLike) -> bytes:
    if isinstance(picture, str | os.PathLike):
        return read_picture_file(Path(picture))
    if isinstance(picture, np.ndarray):
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            raise InputError(f"An array must be H×W×3 RGB uint8, not {picture.shape} {picture.dtype}.")
        picture = Image.fromarray(picture)
    if isinstance(picture, Image.Image):
        if not (picture.width and picture.height):
            raise InputError(f"The picture is empty: {picture.width}×{picture.height} pixels.")
        image, stream = Image.fromarray(picture_of(picture)), io.BytesIO()
        if image.width * image.height <= _LOSSLESS_PIXELS:
            image.save(stream, "PNG", compress_level=1)
        else:
            image.save(stream, "JPEG", quality=95, subsampling="4:4:4")
        picture = stream.getvalue()
    elif isinstance(picture, io.TextIOBase):
        raise InputError("A picture's file must be opened in binary mode, 'rb'.")
    elif hasattr(picture, "read"):  # temporary files and uploads are wrappers, of no common class
        picture = _rest_of(picture)
    if not isinstance(picture, bytes):
        raise InputError(
            "A picture is a path, bytes, an open file, a Pillow image or an array, "
            f"not {type(picture).__name__}."
        )
    if len(picture) > MAX_PICTURE_BYTES:
        raise InputError(f"The picture is too large; the limit is {MAX_PICTURE_BYTES >> 20} MiB.")
    return picture


def _rest_of(file: io.Reader[bytes]) -> bytes:
    """Stops just past the limit. A pipe may give less at a time than it is asked for."""
    data = bytearray()
    try:
        while len(data) <= MAX_PICTURE_BYTES and (piece := file.read(1 << 20)):
            data += piece
    except (OSError, ValueError) as error:
        raise InputError(f"The picture's file cannot be read: {error}") from error
    if not data:
        raise InputError("The picture's file is empty, or has been read to its end already.")
    return bytes(data)


def _batches(crops: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    for crop in crops:
        if len(batch) == MAX_CROPS or sum(map(len, batch)) + len(crop) > MAX_PICTURE_BYTES:
            yield batch
            batch = []
        batch.append(crop)
    if batch:
        yield batch

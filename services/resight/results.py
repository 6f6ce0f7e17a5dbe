"""What the Python interface returns. Times are in UTC; boxes are x, y, width and height in pixels."""

from dataclasses import dataclass, field, fields
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from resight.vocabulary import Kind
from resight.wire import unpack_kind

if TYPE_CHECKING:
    from resight.errors import ResightError
    from resight.v1 import access_pb2, matcher_pb2, route_pb2, types_pb2, watch_pb2

Box = tuple[float, float, float, float]


def _box(box: types_pb2.Box) -> Box:
    return round(box.x, 1), round(box.y, 1), round(box.width, 1), round(box.height, 1)


def _values(result: Any, message: object, **given: Any) -> dict[str, Any]:
    """Each of the result's fields that is not given, from the message's field of that name."""
    values = {each.name: getattr(message, each.name) for each in fields(result) if each.name not in given}
    return given | {name: v.ToDatetime(UTC) if hasattr(v, "ToDatetime") else v for name, v in values.items()}


@dataclass(frozen=True)
class Subject:
    """A person or vehicle in a picture."""

    kind: Kind | None  # None for a crop or a box whose kind nobody stated
    box: Box
    score: float

    @classmethod
    def unpack(cls, subject: types_pb2.Subject) -> Subject:
        return cls(
            unpack_kind(subject.kind) if subject.kind else None, _box(subject.box), round(subject.score, 4)
        )


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """One person or vehicle, continuously in one camera's view."""

    sighting_id: str
    camera: str
    kind: Kind
    first_seen: datetime
    last_seen: datetime
    frame: int  # of the best view, counted from 1
    box: Box  # in that frame
    offset_seconds: float  # of that frame, from the start of the recording
    first_frame: int
    last_frame: int
    recording: str
    recording_id: str
    path: list[tuple[int, Box]] = field(repr=False)  # frames and boxes, joined by straight lines; on request

    @classmethod
    def unpack(cls, record: matcher_pb2.SightingRecord, **more: Any) -> Self:
        return cls(
            sighting_id=record.sighting_id,
            camera=record.camera,
            kind=unpack_kind(record.kind),
            first_seen=record.first_seen.ToDatetime(UTC),
            last_seen=record.last_seen.ToDatetime(UTC),
            frame=record.frame,
            box=_box(record.box),
            offset_seconds=round(record.offset_seconds, 3),
            first_frame=record.first_frame,
            last_frame=record.last_frame,
            recording=record.recording,
            recording_id=record.recording_id,
            path=[(point.frame, _box(point.box)) for point in record.path],
            **more,
        )


@dataclass(frozen=True, kw_only=True)
class Match(Sighting):
    score: float  # from −1 to 1: how far it stands out from its camera's other sightings
    likely: bool  # the score reaches the threshold
    threshold: float  # which rises with the number of sightings searched
    cosine: float  # of the two embeddings
    thumbnail_jpeg: bytes = field(repr=False)

    @classmethod
    def of(cls, match: matcher_pb2.Match, **more: Any) -> Self:
        figures = {name: round(getattr(match, name), 4) for name in ("score", "threshold", "cosine")}
        thumbnail = match.sighting.thumbnail_jpeg
        return cls.unpack(match.sighting, likely=match.likely, thumbnail_jpeg=thumbnail, **figures, **more)


@dataclass(frozen=True, kw_only=True)
class PicturedSighting(Sighting):
    crop_jpegs: list[bytes] = field(repr=False)  # best first
    frame_jpeg: bytes = field(repr=False)  # of the best view, reduced
    frame_width: int  # these two are the size before it was reduced, which `box` refers to
    frame_height: int

    @classmethod
    def of(cls, shown: matcher_pb2.GetSightingResponse) -> Self:
        frame = {name: getattr(shown, name) for name in ("frame_jpeg", "frame_width", "frame_height")}
        return cls.unpack(shown.sighting, crop_jpegs=[*shown.crop_jpegs], **frame)


@dataclass(frozen=True)
class SearchResult:
    matches: list[Match]  # best first
    subject: Subject  # the part of the first picture that was searched for
    incomplete: list[str]  # why matches may be missing: unfinished recordings, and "shard NAME" in a cluster
    searched: int  # sightings


@dataclass(frozen=True, kw_only=True)
class Stop(Match):
    """One that is not `likely` is on the route because of when it was seen."""

    confirmed: bool  # it is one of the query's own sightings


@dataclass(frozen=True)
class Route:
    stops: list[Stop]  # in time order
    conflicts: list[Match]  # likely matches that nobody could have combined with the stops
    query_jpegs: list[bytes] = field(repr=False)  # what was searched for in each picture
    incomplete: list[str]
    searched: int
    made_by: str
    made: datetime
    reason: str

    def report(self, zone: tzinfo | None = None) -> str:
        """One HTML page that needs no other file. Times are in this machine's zone unless one is given."""
        from resight.routes.report import report_of

        return report_of(self, zone)


@dataclass(frozen=True)
class TravelTime:
    """From leaving one camera's view to entering the other's, in either direction."""

    camera: str
    other_camera: str
    min_seconds: float  # with 0, both may see someone at once
    max_seconds: float  # most take no longer
    journeys: int  # that it was learned from; 0 if it was stated

    @classmethod
    def unpack(cls, time: route_pb2.TravelTime) -> Self:
        return cls(**_values(cls, time))


@dataclass(frozen=True)
class Watch:
    """An entry of the watchlist."""

    id: str
    label: str
    reason: str
    kind: Kind | None  # None if nothing told which
    cameras: list[str]  # every camera, if empty
    sighting_ids: list[str]  # that it was made from
    made_by: str
    created: datetime
    expires: datetime
    thumbnail_jpeg: bytes = field(repr=False)  # on request

    @classmethod
    def unpack(cls, watch: watch_pb2.Watch) -> Self:
        kind = unpack_kind(watch.kind) if watch.kind else None
        return cls(
            **_values(cls, watch, kind=kind, cameras=[*watch.cameras], sighting_ids=[*watch.sighting_ids])
        )


@dataclass(frozen=True)
class Alert:
    id: str  # the same for one entry and one sighting, however often it is delivered
    number: int  # rises with each alert
    raised: datetime
    watch_id: str
    label: str
    sighting_id: str
    camera: str
    kind: Kind
    first_seen: datetime
    score: float
    threshold: float

    @classmethod
    def unpack(cls, alert: watch_pb2.Alert) -> Self:
        figures = {"score": round(alert.score, 4), "threshold": round(alert.threshold, 4)}
        return cls(**_values(cls, alert, kind=unpack_kind(alert.kind), **figures))


@dataclass(frozen=True)
class Webhook:
    id: str
    origin: str  # its URL's scheme, host and port; the rest can hold a password
    created: datetime
    waiting: int  # alerts that it has not taken yet, at most
    problem: str  # why the last attempt failed, if it did

    @classmethod
    def unpack(cls, webhook: watch_pb2.Webhook, **more: Any) -> Self:
        return cls(**_values(cls, webhook, **more))


@dataclass(frozen=True)
class NewWebhook(Webhook):
    secret: str = field(repr=False)  # the key of its signatures; it cannot be shown again


@dataclass(frozen=True)
class Recording:
    id: str
    camera: str
    name: str
    start: datetime
    frames: int
    sightings: int
    complete: bool
    live: bool = False

    @classmethod
    def unpack(cls, each: matcher_pb2.Recording) -> Recording:
        start = each.start.ToDatetime(UTC)
        return cls(
            each.id, each.camera, each.name, start, each.frames, each.sightings, each.complete, each.live
        )


@dataclass(frozen=True)
class Camera:
    name: str
    origin: str  # its URL's scheme, host and port; the rest can hold a password
    healthy: bool
    problem: str


@dataclass(frozen=True)
class Indexed:
    """How indexing one recording went."""

    path: Path
    camera: str = ""
    frames: int = 0
    sightings: int = 0
    damaged: int = 0  # packets or pictures that could not be decoded in full
    already_indexed: bool = False
    assumptions: list[str] = field(default_factory=list)  # about its start and its rate
    error: ResightError | None = None


@dataclass(frozen=True)
class Reembedded:
    """How changing the embedder went."""

    embedder: str  # its name and fingerprint
    kinds: list[Kind]  # those that it serves
    sightings: int  # of those kinds
    incomplete: list[str]  # "shard NAME" for each that was not running, and catches up when it returns


@dataclass(frozen=True)
class Erased:
    sightings: int  # without those that had been erased before


@dataclass(frozen=True)
class Token:
    id: str
    name: str
    role: str
    created: datetime

    @classmethod
    def unpack(cls, token: access_pb2.Token, **more: Any) -> Self:
        return cls(token.id, token.name, token.role, token.created.ToDatetime(UTC), **more)


@dataclass(frozen=True)
class NewToken(Token):
    secret: str = field(repr=False)  # what its holder presents; it cannot be shown again


@dataclass(frozen=True)
class AuditEntry:
    number: int  # counted from 1
    time: datetime
    who: str  # the token's name, or the system's user if no token was needed
    token_id: str
    role: str
    origin: str  # the caller's address, or "local"
    operation: str
    allowed: bool
    reason: str
    details: dict[str, str]

    @classmethod
    def unpack(cls, entry: access_pb2.AuditEntry) -> Self:
        return cls(**_values(cls, entry, details=dict(sorted(entry.details.items()))))


@dataclass(frozen=True)
class AuditTrail:
    entries: list[AuditEntry]
    problems: list[str]  # of the whole trail, whichever entries were asked for; none if it is intact
    seal: str  # keep it elsewhere, to show later that the trail up to here is unchanged


class Progress:
    """Subclass this to follow `index`. Its methods are called from several threads."""

    def advanced(self, path: Path, frames: int, expected_frames: int | None) -> None:
        """So many frames of the recording have been handed to the detector."""

    def finished(self, result: Indexed) -> None:
        """The recording is searchable, or has failed."""

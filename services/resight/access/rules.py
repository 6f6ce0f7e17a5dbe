"""Each operation's roles, and what the audit trail keeps of it. One that is not listed is refused."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from resight.ingest.address import CameraAddress
from resight.privacy.requests import filter_to_erase
from resight.v1 import access_pb2, ingest_pb2, matcher_pb2, privacy_pb2, route_pb2, watch_pb2
from resight.v1.types_pb2 import Polygon
from resight.wire import unpack_kind

Details = Mapping[str, str]  # never a picture, a vector or a secret

SERVICE = "service"  # the role of a cluster's own processes, which no user can be given

ADMINS = frozenset({"admin"})
OPERATORS = ADMINS | {"operator"}
VIEWERS = OPERATORS | {"viewer"}
SENDERS = ADMINS | {"ingest"}
SERVICES = frozenset({SERVICE})  # what they forward was audited where it arrived

_MATCHES_KEPT = 10


@dataclass(frozen=True)
class Rule:
    """With `before` or `after`, each call is audited, along with its request's `reason`.

    `before` is given the request, and nothing runs until the entry is stored: for what cannot be undone.
    `after` is also given the response (a stream's first, if any), which is withheld until then.
    """

    roles: Set[str]
    before: Callable[[Any], Details] | None = None
    after: Callable[[Any, Any], Details] | None = None


def _time(moment: Timestamp) -> str:
    try:
        return moment.ToJsonString()
    except ValueError:  # no calendar has it, but it still bounds a search
        return f"{moment.seconds} s"


def _filter(filter: matcher_pb2.Filter) -> Details:
    return {
        "kind": unpack_kind(filter.kind) if filter.kind else "",
        "cameras": ", ".join(dict.fromkeys(filter.cameras)),
        "since": _time(filter.since) if filter.HasField("since") else "",
        "until": _time(filter.until) if filter.HasField("until") else "",
    }


def _query(request: matcher_pb2.SearchRequest) -> Details:
    pictures = filter(None, (request.picture, *request.more_pictures))
    return {
        "pictures_sha256": " ".join(hashlib.sha256(picture).hexdigest() for picture in pictures),
        "sightings": " ".join(request.sighting_ids),
        "rejected": " ".join(request.rejected_ids),
        **_filter(request.filter),
    }


def _search(request: matcher_pb2.SearchRequest, response: matcher_pb2.SearchResponse) -> Details:
    best = " ".join(match.sighting.sighting_id for match in response.matches[:_MATCHES_KEPT])
    return {**_query(request), "matches": str(len(response.matches)), "best": best}


def _route(request: route_pb2.FindRouteRequest, response: route_pb2.FindRouteResponse) -> Details:
    stops = " ".join(stop.match.sighting.sighting_id for stop in response.stops)
    return {**_query(request.query), "stops": stops}


def _cameras(pair: route_pb2.TravelTime | route_pb2.RemoveTravelTimeRequest) -> Details:
    return {"camera": pair.camera, "other_camera": pair.other_camera}


def _travel_time(request: route_pb2.SetTravelTimeRequest, _: object) -> Details:
    return {
        **_cameras(request.time),
        "seconds": f"{request.time.min_seconds:g} to {request.time.max_seconds:g}",
    }


def _watch(watch: watch_pb2.Watch) -> Details:
    return {"watch_id": watch.id, "label": watch.label, "expires": _time(watch.expires)}


def _alerts(request: watch_pb2.ReadAlertsRequest, _: object) -> Details:
    return {"watch_id": request.watch_id, "after": str(request.after), "follow": "yes" * request.follow}


def _webhook(_: object, response: watch_pb2.AddWebhookResponse | watch_pb2.RemoveWebhookResponse) -> Details:
    return {"webhook_id": response.webhook.id, "origin": response.webhook.origin}


def _camera(request: ingest_pb2.AddCameraRequest, _: object) -> Details:
    return {"camera": request.name, "origin": CameraAddress(request.url).origin}


def _erasure(request: privacy_pb2.EraseRequest) -> Details:
    ids = request.sighting_ids
    named = {"count": str(len(ids)), "sightings": " ".join(ids)} if ids else {}
    return {**named, **_filter(filter_to_erase(request)), "regions": _outlines(request.regions)}


def _masks(request: privacy_pb2.SetMasksRequest, _: object) -> Details:
    return {"camera": request.camera, "polygons": _outlines(request.polygons) or "none"}


def _outlines(polygons: Iterable[Polygon]) -> str:
    return "; ".join(" ".join(f"{c.x:.4g},{c.y:.4g}" for c in each.corners) for each in polygons)


def _token(_: object, response: access_pb2.CreateTokenResponse | access_pb2.RevokeTokenResponse) -> Details:
    return {"token_id": response.token.id, "name": response.token.name, "role": response.token.role}


RULES = {
    "list_cameras": Rule(VIEWERS),
    "list_recordings": Rule(VIEWERS | SERVICES),
    "upload": Rule(SENDERS | SERVICES),
    "detect": Rule(OPERATORS | SERVICES),
    "embed": Rule(OPERATORS | SERVICES),
    "search": Rule(OPERATORS | SERVICES, after=_search),
    "list_sightings": Rule(OPERATORS | SERVICES, after=lambda request, _: _filter(request.filter)),
    "get_sighting": Rule(OPERATORS | SERVICES, after=lambda request, _: {"sighting": request.sighting_id}),
    "find_route": Rule(OPERATORS | SERVICES, after=_route),
    "list_travel_times": Rule(OPERATORS),
    "add_watch": Rule(
        OPERATORS | SERVICES, after=lambda asked, made: {**_query(asked.query), **_watch(made.watch)}
    ),
    "list_watches": Rule(OPERATORS),
    "remove_watch": Rule(OPERATORS, after=lambda _, response: _watch(response.watch)),
    "read_alerts": Rule(OPERATORS, after=_alerts),
    # These change everyone's routes.
    "set_travel_time": Rule(ADMINS, after=_travel_time),
    "remove_travel_time": Rule(ADMINS, after=lambda request, _: _cameras(request)),
    "learn_travel_times": Rule(ADMINS | SERVICES, after=lambda request, _: _filter(request.filter)),
    "get_masks": Rule(VIEWERS),
    "get_retention": Rule(VIEWERS),
    # These decide what the site keeps.
    "erase": Rule(ADMINS | SERVICES, before=_erasure, after=lambda _, done: {"erased": str(done.sightings)}),
    "set_masks": Rule(ADMINS, after=_masks),
    "set_retention": Rule(ADMINS, before=lambda request: {"days": f"{request.days:g}"}),
    # Whatever makes the server open a URL or a path is an admin's.
    "add_webhook": Rule(ADMINS, after=_webhook),
    "list_webhooks": Rule(ADMINS),
    "remove_webhook": Rule(ADMINS, after=_webhook),
    "add_camera": Rule(ADMINS, after=_camera),
    "remove_camera": Rule(ADMINS, after=lambda request, _: {"camera": request.name}),
    "reembed": Rule(ADMINS | SERVICES, before=lambda request: {"embedder": request.embedder}),
    "create_token": Rule(ADMINS, after=_token),
    "list_tokens": Rule(ADMINS),
    "revoke_token": Rule(ADMINS, after=_token),
    "read_audit": Rule(ADMINS),
    # Not even an admin's, as they read sightings without an entry.
    "scan": Rule(SERVICES),
    "count_embedded": Rule(SERVICES),
    "read_sightings": Rule(SERVICES),
    "read_recordings": Rule(SERVICES),
    "read_attempt": Rule(SERVICES),
    "erase_here": Rule(SERVICES),
}

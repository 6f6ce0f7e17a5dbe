"""The contract's services as Python methods. A gate and a gRPC channel each implement them."""

from collections.abc import Iterator
from typing import Protocol

from resight.v1 import privacy_pb2, route_pb2, watch_pb2
from resight.v1.access_pb2 import (
    CreateTokenRequest,
    CreateTokenResponse,
    ListTokensRequest,
    ListTokensResponse,
    ReadAuditRequest,
    ReadAuditResponse,
    RevokeTokenRequest,
    RevokeTokenResponse,
)
from resight.v1.detector_pb2 import DetectRequest, DetectResponse
from resight.v1.embedder_pb2 import EmbedRequest, EmbedResponse
from resight.v1.ingest_pb2 import (
    AddCameraRequest,
    AddCameraResponse,
    ListCamerasRequest,
    ListCamerasResponse,
    RemoveCameraRequest,
    RemoveCameraResponse,
    UploadResponse,
)
from resight.v1.matcher_pb2 import (
    GetSightingRequest,
    GetSightingResponse,
    ListRecordingsRequest,
    ListRecordingsResponse,
    ListSightingsRequest,
    ListSightingsResponse,
    ReembedRequest,
    ReembedResponse,
    SearchRequest,
    SearchResponse,
)
from resight.v1.topics_pb2 import FrameEvent


class GalleryBackend(Protocol):
    """It checks nothing about its caller: a `Gate` does."""

    def upload(self, events: Iterator[FrameEvent]) -> UploadResponse: ...

    def add_camera(self, request: AddCameraRequest) -> AddCameraResponse: ...

    def list_cameras(self, request: ListCamerasRequest) -> ListCamerasResponse: ...

    def remove_camera(self, request: RemoveCameraRequest) -> RemoveCameraResponse: ...

    def detect(self, request: DetectRequest) -> DetectResponse: ...

    def embed(self, request: EmbedRequest) -> EmbedResponse: ...

    def search(self, request: SearchRequest) -> SearchResponse: ...

    def get_sighting(self, request: GetSightingRequest) -> GetSightingResponse: ...

    def list_sightings(self, request: ListSightingsRequest) -> Iterator[ListSightingsResponse]: ...

    def list_recordings(self, request: ListRecordingsRequest) -> ListRecordingsResponse: ...

    def reembed(self, request: ReembedRequest) -> Iterator[ReembedResponse]: ...

    def find_route(self, request: route_pb2.FindRouteRequest) -> route_pb2.FindRouteResponse: ...

    def list_travel_times(
        self, request: route_pb2.ListTravelTimesRequest
    ) -> route_pb2.ListTravelTimesResponse: ...

    def set_travel_time(self, request: route_pb2.SetTravelTimeRequest) -> route_pb2.SetTravelTimeResponse: ...

    def remove_travel_time(
        self, request: route_pb2.RemoveTravelTimeRequest
    ) -> route_pb2.RemoveTravelTimeResponse: ...

    def learn_travel_times(
        self, request: route_pb2.LearnTravelTimesRequest
    ) -> route_pb2.LearnTravelTimesResponse: ...

    def add_watch(self, request: watch_pb2.AddWatchRequest) -> watch_pb2.AddWatchResponse: ...

    def list_watches(self, request: watch_pb2.ListWatchesRequest) -> watch_pb2.ListWatchesResponse: ...

    def remove_watch(self, request: watch_pb2.RemoveWatchRequest) -> watch_pb2.RemoveWatchResponse: ...

    def read_alerts(self, request: watch_pb2.ReadAlertsRequest) -> Iterator[watch_pb2.ReadAlertsResponse]: ...

    def add_webhook(self, request: watch_pb2.AddWebhookRequest) -> watch_pb2.AddWebhookResponse: ...

    def list_webhooks(self, request: watch_pb2.ListWebhooksRequest) -> watch_pb2.ListWebhooksResponse: ...

    def remove_webhook(self, request: watch_pb2.RemoveWebhookRequest) -> watch_pb2.RemoveWebhookResponse: ...

    def erase(self, request: privacy_pb2.EraseRequest) -> privacy_pb2.EraseResponse: ...

    def get_masks(self, request: privacy_pb2.GetMasksRequest) -> privacy_pb2.GetMasksResponse: ...

    def set_masks(self, request: privacy_pb2.SetMasksRequest) -> privacy_pb2.SetMasksResponse: ...

    def get_retention(self, request: privacy_pb2.GetRetentionRequest) -> privacy_pb2.GetRetentionResponse: ...

    def set_retention(self, request: privacy_pb2.SetRetentionRequest) -> privacy_pb2.SetRetentionResponse: ...

    def close(self) -> None: ...


class Backend(GalleryBackend, Protocol):
    def create_token(self, request: CreateTokenRequest) -> CreateTokenResponse: ...

    def list_tokens(self, request: ListTokensRequest) -> ListTokensResponse: ...

    def revoke_token(self, request: RevokeTokenRequest) -> RevokeTokenResponse: ...

    def read_audit(self, request: ReadAuditRequest) -> Iterator[ReadAuditResponse]: ...

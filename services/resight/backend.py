"""The contract's services as Python methods. A gate and a gRPC channel each implement them."""

from collections.abc import Iterator
from typing import Protocol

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

    def list_sightings(self, request: ListSightingsRequest) -> Iterator[ListSightingsResponse]: ...

    def list_recordings(self, request: ListRecordingsRequest) -> ListRecordingsResponse: ...

    def reembed(self, request: ReembedRequest) -> Iterator[ReembedResponse]: ...

    def close(self) -> None: ...


class Backend(GalleryBackend, Protocol):
    def create_token(self, request: CreateTokenRequest) -> CreateTokenResponse: ...

    def list_tokens(self, request: ListTokensRequest) -> ListTokensResponse: ...

    def revoke_token(self, request: RevokeTokenRequest) -> RevokeTokenResponse: ...

    def read_audit(self, request: ReadAuditRequest) -> Iterator[ReadAuditResponse]: ...

"""A gallery behind a server."""

from collections.abc import Iterator

import grpc

from resight.errors import InputError
from resight.interface import Resight
from resight.rpc.status import MESSAGE_LIMIT, as_error
from resight.v1 import detector_pb2, embedder_pb2, ingest_pb2, matcher_pb2, shard_pb2
from resight.v1.detector_pb2_grpc import DetectorServiceStub
from resight.v1.embedder_pb2_grpc import EmbedderServiceStub
from resight.v1.ingest_pb2_grpc import IngestServiceStub
from resight.v1.matcher_pb2_grpc import MatcherServiceStub
from resight.v1.shard_pb2_grpc import ShardServiceStub
from resight.v1.topics_pb2 import FrameEvent
from resight.vocabulary import DEFAULT_ADDRESS

_RETRY = (
    "grpc.max_reconnect_backoff_ms",
    1000,
)  # by default, a restarted server may be shunned for two minutes
_COUNT_SECONDS = 60  # counting reads a whole shard, and no search waits for it


class Client(Resight):
    """Talks to a server at HOST:PORT. Only `index`, `sightings` and `reembed` may outlast the timeout."""

    def __init__(self, address: str = DEFAULT_ADDRESS, *, timeout_seconds: float = 60) -> None:
        super().__init__(RemoteBackend(address, timeout_seconds))


class RemoteBackend:
    def __init__(self, address: str, timeout_seconds: float) -> None:
        self._address = address
        self._timeout = timeout_seconds
        # Pictures go to the named server, not to whatever proxy the environment sets for the web.
        self._channel = grpc.insecure_channel(address, [MESSAGE_LIMIT, ("grpc.enable_http_proxy", 0), _RETRY])
        self._ingest = IngestServiceStub(self._channel)
        self._detector = DetectorServiceStub(self._channel)
        self._embedder = EmbedderServiceStub(self._channel)
        self._matcher = MatcherServiceStub(self._channel)

    def upload(self, events: Iterator[FrameEvent]) -> ingest_pb2.UploadResponse:
        unreadable: list[InputError] = []

        def requests() -> Iterator[ingest_pb2.UploadRequest]:
            try:
                yield from (ingest_pb2.UploadRequest(event=event) for event in events)
            except InputError as error:  # gRPC would log it, and raise one that does not say why
                unreadable.append(error)

        try:
            with as_error(self._address):
                return self._ingest.Upload(requests())
        except InputError as refusal:
            raise (unreadable or [refusal])[0] from None

    def add_camera(self, request: ingest_pb2.AddCameraRequest) -> ingest_pb2.AddCameraResponse:
        with as_error(self._address):
            return self._ingest.AddCamera(request, self._timeout)

    def list_cameras(self, request: ingest_pb2.ListCamerasRequest) -> ingest_pb2.ListCamerasResponse:
        with as_error(self._address):
            return self._ingest.ListCameras(request, self._timeout)

    def remove_camera(self, request: ingest_pb2.RemoveCameraRequest) -> ingest_pb2.RemoveCameraResponse:
        with as_error(self._address):
            return self._ingest.RemoveCamera(request, self._timeout)

    def detect(self, request: detector_pb2.DetectRequest) -> detector_pb2.DetectResponse:
        with as_error(self._address):
            return self._detector.Detect(request, self._timeout)

    def embed(self, request: embedder_pb2.EmbedRequest) -> embedder_pb2.EmbedResponse:
        with as_error(self._address):
            return self._embedder.Embed(request, self._timeout)

    def search(self, request: matcher_pb2.SearchRequest) -> matcher_pb2.SearchResponse:
        with as_error(self._address):
            return self._matcher.Search(request, self._timeout)

    def list_sightings(
        self, request: matcher_pb2.ListSightingsRequest
    ) -> Iterator[matcher_pb2.ListSightingsResponse]:
        with as_error(self._address):
            yield from self._matcher.ListSightings(request)

    def list_recordings(
        self, request: matcher_pb2.ListRecordingsRequest
    ) -> matcher_pb2.ListRecordingsResponse:
        with as_error(self._address):
            return self._matcher.ListRecordings(request, self._timeout)

    def reembed(self, request: matcher_pb2.ReembedRequest) -> Iterator[matcher_pb2.ReembedResponse]:
        with as_error(self._address):
            call = self._matcher.Reembed(request)
            try:
                yield from call
            finally:
                call.cancel()

    def shard(self, name: str, timeout_seconds: float) -> RemoteShard:
        return RemoteShard(self._channel, f"{self._address} (the shard {name})", timeout_seconds)

    def close(self) -> None:
        self._channel.close()


class RemoteShard:
    def __init__(self, channel: grpc.Channel, address: str, timeout_seconds: float) -> None:
        self._stub, self._address, self._timeout = ShardServiceStub(channel), address, timeout_seconds

    def read_sightings(
        self, request: shard_pb2.ReadSightingsRequest
    ) -> Iterator[shard_pb2.ReadSightingsResponse]:
        with as_error(self._address):
            yield from self._stub.ReadSightings(request)

    def scan(self, request: shard_pb2.ScanRequest) -> shard_pb2.ScanResponse:
        with as_error(self._address):
            return self._stub.Scan(request, self._timeout)

    def count_embedded(self, request: shard_pb2.CountEmbeddedRequest) -> shard_pb2.CountEmbeddedResponse:
        with as_error(self._address):
            return self._stub.CountEmbedded(request, _COUNT_SECONDS)

    def read_recordings(self, request: shard_pb2.ReadRecordingsRequest) -> shard_pb2.ReadRecordingsResponse:
        with as_error(self._address):
            return self._stub.ReadRecordings(request, self._timeout)

    def read_attempt(self, request: shard_pb2.ReadAttemptRequest) -> shard_pb2.ReadAttemptResponse:
        with as_error(self._address):
            return self._stub.ReadAttempt(request, self._timeout)

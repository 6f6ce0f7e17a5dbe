"""A gallery behind a server."""

from collections.abc import Iterator

import grpc

from resight.errors import InputError
from resight.interface import Resight
from resight.rpc.status import MESSAGE_LIMIT, as_error
from resight.v1 import detector_pb2, embedder_pb2, ingest_pb2, matcher_pb2
from resight.v1.detector_pb2_grpc import DetectorServiceStub
from resight.v1.embedder_pb2_grpc import EmbedderServiceStub
from resight.v1.ingest_pb2_grpc import IngestServiceStub
from resight.v1.matcher_pb2_grpc import MatcherServiceStub
from resight.v1.topics_pb2 import FrameEvent
from resight.vocabulary import DEFAULT_ADDRESS


class Client(Resight):
    """Talks to `resight serve` at HOST:PORT. Only `index` and `sightings` may outlast the timeout."""

    def __init__(self, address: str = DEFAULT_ADDRESS, *, timeout_seconds: float = 60) -> None:
        super().__init__(_RemoteBackend(address, timeout_seconds))


class _RemoteBackend:
    def __init__(self, address: str, timeout_seconds: float) -> None:
        self._address = address
        self._timeout = timeout_seconds
        # Pictures go to the named server, not to whatever proxy the environment sets for the web.
        self._channel = grpc.insecure_channel(address, [MESSAGE_LIMIT, ("grpc.enable_http_proxy", 0)])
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

    def close(self) -> None:
        self._channel.close()

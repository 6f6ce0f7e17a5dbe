"""The contract's calls by the names that backends and rules know them by: `ListCameras` is `list_cameras`."""

import re
from dataclasses import dataclass
from typing import Any

from google.protobuf.message_factory import GetMessageClass

from resight.v1 import (
    access_pb2,
    detector_pb2,
    embedder_pb2,
    ingest_pb2,
    matcher_pb2,
    privacy_pb2,
    route_pb2,
    shard_pb2,
    watch_pb2,
)

_FILES = (
    *(access_pb2, ingest_pb2, detector_pb2, embedder_pb2, matcher_pb2),
    *(route_pb2, watch_pb2, privacy_pb2, shard_pb2),
)


@dataclass(frozen=True)
class Method:
    service: str
    name: str
    request: Any  # these two are classes of messages
    response: Any
    gives_stream: bool


METHODS = {
    re.sub(r"\B(?=[A-Z])", "_", method.name).lower(): Method(
        service.full_name,
        method.name,
        GetMessageClass(method.input_type),
        GetMessageClass(method.output_type),
        method.server_streaming,
    )
    for file in _FILES
    for service in file.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
SHARD_SERVICE = "resight.v1.ShardService"
SERVICES = tuple(sorted({method.service for method in METHODS.values()} - {SHARD_SERVICE}))

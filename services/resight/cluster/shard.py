"""One matcher's partitions: a gallery for each, and answers from them."""

import heapq
import math
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from resight.access.sources import attempt_with_camera
from resight.cluster.embedders import ClusterEmbedders
from resight.errors import OutageError, ResightError
from resight.matcher.database import DATABASE
from resight.matcher.gallery import Gallery
from resight.matcher.vectors import count_embedded
from resight.v1 import shard_pb2
from resight.v1.matcher_pb2 import SightingRecord

_STALE_SECONDS = 10


def merged(answers: Iterable[shard_pb2.ScanResponse], top: int) -> shard_pb2.ScanResponse:
    whole, searched = shard_pb2.ScanResponse(), 0
    for answer in answers:
        whole.MergeFrom(answer)
        searched += answer.searched
        whole.matches.sort(key=lambda match: (-match.score, match.sighting.sighting_id))
        del whole.matches[top:]
    whole.searched = searched
    return whole


def by_camera(streams: Iterable[Iterable[SightingRecord]]) -> Iterator[SightingRecord]:
    """A camera lies in one partition, so this keeps each stream's order within it."""
    return heapq.merge(*streams, key=lambda record: record.camera)


class Shard:
    def __init__(self, folder: Path, name: str, embedders: ClusterEmbedders) -> None:
        self.name, self._folder, self.embedders = name, folder, embedders
        self.map_identity: str | None = None  # of the map that it has joined
        self.current_at: dict[int, float] = {}  # when each partition last held all that Kafka had
        self.settled: dict[int, shard_pb2.Spaces] = {}  # a partition holds just the vectors that these want
        self._opened: dict[int, Gallery] = {}  # each keeps its index in memory

    def folder_of(self, partition: int) -> Path:
        return self._folder / "partitions" / str(partition)

    def has_files(self, partition: int) -> bool:
        return (self.folder_of(partition) / DATABASE).is_file()

    def held(self) -> set[int]:
        return {int(path.name) for path in self._folder.glob("partitions/*") if path.name.isdecimal()}

    def scan(self, request: shard_pb2.ScanRequest) -> shard_pb2.ScanResponse:
        current = self.is_current(request.partitions)
        response = merged((self._gallery(each).scan(request) for each in request.partitions), request.top)
        for partition in self._opened.copy().keys() - self.current_at.copy().keys():
            self._opened.pop(partition, None)
        response.partial |= not current
        response.partial |= not self.is_current(request.partitions)  # one may have been given up meanwhile
        return response

    def count_embedded(self, request: shard_pb2.CountEmbeddedRequest) -> shard_pb2.CountEmbeddedResponse:
        spaces, failure = self.embedders.failure
        if spaces == request.spaces:
            raise ResightError(f"The shard {self.name} cannot load the embedder: {failure}")
        response = shard_pb2.CountEmbeddedResponse(
            settled=all(self.settled.get(partition) == request.spaces for partition in request.partitions)
        )
        for partition in request.partitions:
            done, total = count_embedded(self.folder_of(partition), request.counted.items())
            response.done += done
            response.total += total
        return response

    def read_sightings(
        self, request: shard_pb2.ReadSightingsRequest
    ) -> Iterator[shard_pb2.ReadSightingsResponse]:
        galleries, wanted = self._galleries(request.partitions), request.list
        for record in by_camera(
            each.sightings(wanted.filter, with_paths=wanted.with_paths) for each in galleries
        ):
            yield shard_pb2.ReadSightingsResponse(sighting=record)

    def read_recordings(self, request: shard_pb2.ReadRecordingsRequest) -> shard_pb2.ReadRecordingsResponse:
        galleries = self._galleries(request.partitions)
        return shard_pb2.ReadRecordingsResponse(
            recordings=[r for each in galleries for r in each.recordings()]
        )

    def read_attempt(self, request: shard_pb2.ReadAttemptRequest) -> shard_pb2.ReadAttemptResponse:
        self._galleries([request.partition])
        return attempt_with_camera(self.folder_of(request.partition), request.source_id)

    def _galleries(self, partitions: Iterable[int]) -> list[Gallery]:
        if not self.is_current(partitions):
            raise OutageError(f"The shard {self.name} is catching up; try again shortly.")
        return [*map(self._gallery, partitions)]

    def _gallery(self, partition: int) -> Gallery:
        return self._opened.setdefault(partition, Gallery(self.folder_of(partition)))

    def is_current(self, partitions: Iterable[int]) -> bool:
        recent = time.monotonic() - _STALE_SECONDS
        return all(self.current_at.get(p, -math.inf) > recent and self.has_files(p) for p in partitions)

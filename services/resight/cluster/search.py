"""Any matcher takes a question, asks every shard, and merges the answers."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from resight import metrics
from resight.cluster.janitor import Janitor
from resight.cluster.shard import Shard, by_camera, merged
from resight.cluster.site import Site
from resight.embedded.reach import Reach
from resight.errors import OutageError, ResightError
from resight.inference.detection import Detections
from resight.inference.models import Models
from resight.matcher.gallery import check_filter
from resight.pictures import Picture
from resight.privacy.requests import erase_everywhere
from resight.registry.cameras import Cameras
from resight.registry.members import Member, present
from resight.registry.shard_map import ShardMap, read_map
from resight.rpc.client import RemoteBackend
from resight.v1 import matcher_pb2, privacy_pb2, shard_pb2


class Shards:
    """Reaches each partition's owner. While Redis is down, it goes by what it last knew."""

    def __init__(self, site: Site, own: Shard | None = None) -> None:
        self._site, self._own = site, own
        self._known: tuple[ShardMap, dict[str, Member]] = ShardMap(), {}

    def partitions(self) -> dict[str, list[int]]:
        """By owner."""
        with suppress(OutageError):
            self._known = read_map(self._site.store), self._known[1] | present(self._site.store, "matcher")
        if not self._known[0].owners:
            raise OutageError("No matcher is running; start one with `resight run matcher`.")
        return self._known[0].by_owner()

    def named(self, name: str) -> Shard | RemoteBackend:
        if self._own and name == self._own.name:
            return self._own
        if name not in self._known[1]:
            raise OutageError(f"The shard {name} is not running.")
        deadline = self._site.settings.search_deadline_seconds
        return self._site.remote(self._known[1][name].address).shard(name, deadline)


class Coordinator:
    def __init__(
        self,
        site: Site,
        own: Shard,
        janitor: Janitor,
        models: Models,
        detect: Callable[[Picture], Detections],
    ) -> None:
        self._shards, self._cameras = Shards(site, own), Cameras(site.store)
        self._janitor = janitor
        self._embedders, self._models, self._detect = own.embedders, models, detect

    def search(self, request: matcher_pb2.SearchRequest) -> matcher_pb2.SearchResponse:
        began = time.monotonic()
        response, missing = self.ask(lambda reach: reach.answer(request))
        metrics.INCOMPLETE_SEARCHES.inc(bool(missing))
        metrics.SEARCH_SECONDS.observe(time.monotonic() - began)
        response.incomplete[:] = [*missing, *response.incomplete]
        return response

    def ask[T](self, question: Callable[[Reach], T]) -> tuple[T, list[str]]:
        """Its answer, and the shards that were missing from it. It may be asked more than once."""
        spaces = self._embedders.loaded
        partial: set[str] = set()

        def scan(asked: shard_pb2.ScanRequest) -> shard_pb2.ScanResponse:
            answers = self._scan(asked)
            partial.update(f"shard {name}" for name, answer in answers.items() if answer.partial)
            return merged(answers.values(), asked.top)

        def check(filter: matcher_pb2.Filter) -> None:
            scan(shard_pb2.ScanRequest(filter=filter))

        while True:
            answer = question(Reach(self._embedders.bundles(spaces), scan, check, self._models, self._detect))
            if not partial or (latest := self._embedders.latest()).current == spaces.current:
                return answer, sorted(partial)
            spaces = latest  # a shard heard of the switch first, and has dropped its old vectors
            partial.clear()

    def list_sightings(
        self, request: matcher_pb2.ListSightingsRequest
    ) -> Iterator[matcher_pb2.ListSightingsResponse]:
        """A list has no way to say that it is incomplete, so it fails instead."""
        self._scan(shard_pb2.ScanRequest(filter=request.filter))
        streams = [
            self._shards.named(name).read_sightings(
                shard_pb2.ReadSightingsRequest(partitions=own, list=request)
            )
            for name, own in self._shards.partitions().items()
        ]
        for record in by_camera((each.sighting for each in stream) for stream in streams):
            yield matcher_pb2.ListSightingsResponse(sighting=record)

    def list_recordings(
        self, request: matcher_pb2.ListRecordingsRequest
    ) -> matcher_pb2.ListRecordingsResponse:
        recordings: list[matcher_pb2.Recording] = []
        for name, own in self._shards.partitions().items():
            recordings += (
                self._shards.named(name)
                .read_recordings(shard_pb2.ReadRecordingsRequest(partitions=own))
                .recordings
            )
        return matcher_pb2.ListRecordingsResponse(recordings=sorted(recordings, key=lambda each: each.camera))

    def erase(self, request: privacy_pb2.EraseRequest) -> privacy_pb2.EraseResponse:
        """Every shard must answer the survey, so that none is quietly left out."""

        def ask(asked: shard_pb2.EraseHereRequest) -> list[shard_pb2.EraseHereResponse]:
            answers = []
            for name, own in self._shards.partitions().items():
                asked.partitions[:] = own
                shard = self._shards.named(name)
                answers.append((self._janitor if isinstance(shard, Shard) else shard).erase_here(asked))
            return answers

        return erase_everywhere(request, ask, self._cameras.names())

    def _scan(self, request: shard_pb2.ScanRequest) -> dict[str, shard_pb2.ScanResponse]:
        def ask(name: str) -> shard_pb2.ScanResponse:
            own = shard_pb2.ScanRequest(partitions=owners[name])
            own.MergeFrom(request)
            try:
                return self._shards.named(name).scan(own)
            except ResightError:
                return shard_pb2.ScanResponse(partial=True)

        empty, owners = "The cluster's gallery is empty", self._shards.partitions()
        check_filter(request.filter, None, empty=empty)
        with ThreadPoolExecutor(len(owners)) as pool:
            answers = dict(zip(owners, pool.map(ask, owners), strict=True))
        cameras = {camera for answer in answers.values() for camera in answer.cameras}
        doubtful = not cameras or not cameras.issuperset(request.filter.cameras)
        if doubtful and not any(answer.partial for answer in answers.values()):
            check_filter(request.filter, cameras | self._cameras.names(), empty=empty)
        return answers

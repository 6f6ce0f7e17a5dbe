"""This replica's share of the live cameras."""

import hashlib
import logging
import time
from collections.abc import Callable

from resight import metrics
from resight.errors import OutageError
from resight.ingest.live import LiveCamera, Offer
from resight.registry.cameras import CAMERAS
from resight.registry.members import PRESENT_SECONDS, Presence, present
from resight.v1.topics_pb2 import FrameEvent

log = logging.getLogger(__name__)

_LEASES = "camera leases"
_DRAIN_SECONDS = 2


class Fleet:
    """Each camera prefers one replica, by rendezvous hashing, and is read by whoever holds its lease.

    While the store is down, cameras go on as they were. Should two replicas then read one, the detector
    heeds the later lease.
    """

    def __init__(self, presence: Presence, offer: Offer, shortage: Callable[[], str]) -> None:
        """While `shortage` tells of one, video is dropped."""
        self._presence, self._pass_on, self._shortage = presence, offer, shortage
        self._pause = ""
        self._running: dict[str, LiveCamera] = {}
        self._calm_from = 0.0

    def tend(self) -> None:
        """To be called every second or so."""
        self._presence.problems = {name: self._pause or each.problem for name, each in self._running.items()}
        for name, problem in self._presence.problems.items():
            metrics.CAMERA_HEALTHY.labels(name).set(not problem)
        try:
            self._heed_shortage()
            self._share_out()
        except OutageError:
            self._calm_from = time.monotonic() + PRESENT_SECONDS  # the others need time to show up again
            raise

    def close(self) -> None:
        for camera in self._running.values():
            camera.stop()
        deadline = time.monotonic() + _DRAIN_SECONDS
        for camera in self._running.values():
            camera.wait(max(0, deadline - time.monotonic()))

    def _heed_shortage(self) -> None:
        pause = self._shortage()
        if pause and pause != self._pause:
            log.error("Live video is %s.", pause)
        self._pause = pause

    def _offer(self, event: FrameEvent) -> bool:
        return (not self._pause or event.HasField("end")) and self._pass_on(event)

    def _share_out(self) -> None:
        presence, store = self._presence, self._presence.store
        urls = {name: url.decode() for name, url in store.items(CAMERAS).items()}
        if not urls and not self._running:  # and so a gallery without cameras is never written to
            return
        presence.renew()
        replicas, leases = [presence.name, *present(store, presence.role)], store.items(_LEASES)
        mine = {name for name in urls if _preferred(name, replicas) == presence.name}
        for name, camera in list(self._running.items()):
            if name not in mine or camera.url != urls[name] or not presence.holds(leases.get(name)):
                self._running.pop(name).stop()
                metrics.CAMERA_HEALTHY.remove(name)
                presence.release(_LEASES, name)
        for name in mine - self._running.keys():
            if time.monotonic() >= self._calm_from and presence.take(_LEASES, name):
                self._running[name] = LiveCamera(name, urls[name], int(store.now()), self._offer)


def _preferred(camera: str, replicas: list[str]) -> str:
    return max(replicas, key=lambda replica: hashlib.blake2s(f"{camera}\0{replica}".encode()).digest())

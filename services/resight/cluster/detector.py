"""The detector on Kafka.

A replay is not exact, so whoever takes over a partition first sends a rewind, which voids what was sent after
the checkpoint. A recording's end is sent only once a checkpoint holds it, so a whole one is never voided.
"""

import logging
import time
from contextlib import closing

import msgspec

from resight.bus.group import PROGRESS, Group, Lane, Message
from resight.bus.kafka import Sender
from resight.cluster.messages import frame_event
from resight.cluster.site import Site
from resight.detector import snapshot
from resight.detector.planner import Pace
from resight.detector.shedding import HURRY_SECONDS, Shedder
from resight.detector.stage import Detect, DetectorStage
from resight.errors import InputError
from resight.privacy.masks import Masks
from resight.v1.topics_pb2 import FrameEvent, Mark, SourceEnd, TrackletEvent
from resight.wire import FORMAT_VERSION

log = logging.getLogger(__name__)

_BATCH = 8
_IDLE_SECONDS = {True: 15, False: 600}  # after which a live source, or a recording, is given up on


class _State(msgspec.Struct):
    sequence: int = 0
    keyframes: dict[str, list[int]] = {}  # for each open source, the offsets of its last two
    ends: list[bytes] = []  # perhaps not yet sent
    sources: bytes = b""


def run_detector(site: Site, name: str, detect: Detect) -> None:
    with closing(Sender(site.broker)) as sender, closing(_Detector(site, name, detect, sender)) as detector:
        while not site.stopping.is_set():
            detector.step()
        detector.save_all()


class _Detector:
    def __init__(self, site: Site, name: str, detect: Detect, sender: Sender) -> None:
        self._site, self._sender = site, sender
        self._stage, self._shedder = DetectorStage(detect, Pace()), Shedder(site.settings.max_lag_seconds)
        self._masks = Masks(site.store)
        self._states: dict[Lane, _State] = {}
        self._lanes: dict[str, Lane] = {}  # of each open source
        self._heard: dict[str, float] = {}
        self._changed: set[Lane] = set()
        self._redo_until: dict[Lane, int] = {}  # what a rewind has voided is never skipped
        self._hurried_at = 0.0
        self._group = Group(
            *(site.broker, site.store, sender),
            role="detector",
            member=name,
            topics=("frames", "files"),
            adopt=self._adopt,
            drop=self._drop,
        )

    def close(self) -> None:
        self._group.close()

    def step(self) -> None:
        hurried = time.monotonic() - self._hurried_at < HURRY_SECONDS
        self._group.hold("files", hurried)  # live video comes first
        messages = self._group.poll(_BATCH)
        for lane in {message.lane for message in messages}:
            self._note_progress(lane)
        for lane in self._group.lanes:
            if lane.broken:
                self._states[lane].keyframes.clear()
                self._redo_until[lane], lane.broken = 0, False
                self._changed.add(lane)
        events = [event for message in messages if (event := self._admit(message))]
        for result in self._stage.process(events + self._farewells()):
            lane = self._lanes[result.source.id]
            if result.HasField("end"):
                self._states[lane].ends.append(result.SerializeToString())
            else:
                self._states[lane].sequence += 1
                result.mark.CopyFrom(self._mark(lane))
                self._send(lane, result)
        for source in self._lanes.keys() - self._stage.open.keys():
            self._forget(source)
        for lane in self._group.lanes:
            if (
                self._states[lane].ends
                or time.monotonic() - lane.saved_at >= self._site.settings.checkpoint_seconds
            ):
                self._save(lane)

    def save_all(self) -> None:
        for lane in self._group.lanes:
            self._save(lane)

    def _admit(self, message: Message) -> FrameEvent | None:
        lane, keyframes = message.lane, self._states[message.lane].keyframes
        try:
            event = frame_event(lane.topic, message.value)
            if message.key != event.source.camera.encode():  # or two detectors might each track the camera
                raise InputError("Its key is not its camera's name.")
            if self._lanes.get(event.source.id, lane) is not lane:
                raise InputError(
                    "Its camera's other messages are in another partition; key them by the camera."
                )
        except InputError as error:
            if not message.replayed:
                self._group.set_aside(message, error)
            return None
        source = event.source.id
        if event.source.live:  # here, since anyone may send it
            self._masks.put_on_live(event.source)
        if message.replayed:
            if (
                source in self._stage.open
                and keyframes.get(source)
                and message.offset >= keyframes[source][0]
            ):
                self._stage.open[source].replay(event)
            return None
        self._lanes[source], self._heard[source] = lane, time.monotonic()
        if event.chunk.HasField("codec"):  # a decoder may still hold frames from before the very last one
            keyframes[source] = [*keyframes.get(source, [])[-1:], message.offset]
        if not event.source.live or message.offset < self._redo_until[lane]:
            return event
        if message.lag_seconds > HURRY_SECONDS / 2:
            self._hurried_at = time.monotonic()
        return self._shedder.admit(event, message.lag_seconds)

    def _farewells(self) -> list[FrameEvent]:
        """Ends for the sources whose senders have died."""
        ends = []
        for source, own in self._stage.open.items():
            lane = self._lanes[source]
            if lane.backlog > 2 * len(self._states[lane].keyframes) or (
                lane.topic == "files" and lane.backlog
            ):
                self._heard[source] = time.monotonic()  # its next message may be waiting
            elif time.monotonic() - self._heard[source] > _IDLE_SECONDS[own.source.live]:
                ends.append(FrameEvent(source=own.source, end=SourceEnd(abandoned=True)))
                self._changed.add(lane)
        return ends

    def _mark(self, lane: Lane) -> Mark:
        name = f"{lane.key}/{lane.checkpoint.lineage}"
        return Mark(lane=name, generation=lane.generation, sequence=self._states[lane].sequence)

    def _send(self, lane: Lane, event: TrackletEvent) -> None:
        self._sender.send("tracklets", lane.partition, event.source.camera, event.SerializeToString())

    def _save(self, lane: Lane) -> None:
        state = self._states[lane]
        replaying = lane.next_offset < lane.position
        if state.ends or (
            not replaying and (lane.position != lane.checkpoint.position or lane in self._changed)
        ):
            sources = [own for source, own in self._stage.open.items() if self._lanes[source] is lane]
            saved = msgspec.structs.replace(state, sources=snapshot.pack(sources) if sources else b"")
            needs = [offsets[0] for offsets in state.keyframes.values()]
            self._group.save(lane, msgspec.msgpack.encode(saved), needs=needs)
            self._changed.discard(lane)
            self._send_ends(lane)
        elif not replaying:
            lane.saved_at = time.monotonic()
            if lane.topic == "files":  # an upload waits on it, and Redis may have lost it
                self._note_progress(lane)

    def _note_progress(self, lane: Lane) -> None:
        reached = max(lane.position, self._redo_until[lane])
        self._site.store.put_if_latest(PROGRESS, lane.key, b"%d" % reached, lane.generation)

    def _send_ends(self, lane: Lane) -> None:
        while self._states[lane].ends:
            self._send(lane, TrackletEvent.FromString(self._states[lane].ends.pop(0)))

    def _adopt(self, lane: Lane) -> None:
        stored = lane.checkpoint.state
        state = self._states[lane] = msgspec.msgpack.decode(stored, type=_State) if stored else _State()
        sources, state.sources = snapshot.unpack(state.sources) if state.sources else [], b""
        reached = int(self._site.store.get(PROGRESS, lane.key) or 0)
        self._redo_until[lane] = reached if reached <= lane.position + lane.backlog else 0
        if sources is None or lane.broken:
            # What was sent after the checkpoint cannot be made again, so it stands.
            log.warning("The checkpoint of %s cannot be resumed from, so its tracks start afresh.", lane.key)
            lane.position = lane.next_offset = max(lane.position, self._redo_until[lane])
            lane.checkpoint.lineage, lane.broken, state.keyframes = lane.generation, False, {}
            self._changed.add(lane)
            self._save(lane)
            return
        for own in sources:
            if self._lanes.setdefault(own.source.id, lane) is lane:
                self._stage.open[own.source.id], self._heard[own.source.id] = own, time.monotonic()
        state.keyframes = {
            source: at for source, at in state.keyframes.items() if self._lanes.get(source) is lane
        }
        if lane.checkpoint.lineage != lane.generation:
            self._send(lane, TrackletEvent(format_version=FORMAT_VERSION, rewind=self._mark(lane)))
        self._send_ends(lane)

    def _drop(self, lane: Lane) -> None:
        for source in [source for source, own in self._lanes.items() if own is lane]:
            self._stage.open.pop(source, None)
            self._forget(source)
        del self._states[lane], self._redo_until[lane]
        self._changed.discard(lane)

    def _forget(self, source: str) -> None:
        self._states[self._lanes.pop(source)].keyframes.pop(source, None)
        del self._heard[source]

"""The embedder on Kafka. It keeps no state that matters, and repeats only what matchers ignore."""

import time
from collections.abc import Iterator
from contextlib import closing

from resight.bus.group import Group, Message
from resight.bus.kafka import Sender
from resight.cluster.messages import tracklet_event
from resight.cluster.site import Site
from resight.embedder.stage import EmbedderStage
from resight.errors import InputError
from resight.matcher.duties import kafka_key
from resight.v1.topics_pb2 import SightingEvent, Tracklet

_BATCH = 16


def run_embedder(site: Site, name: str, stage: EmbedderStage) -> None:
    with (
        closing(Sender(site.broker)) as sender,
        closing(
            Group(site.broker, site.store, sender, role="embedder", member=name, topics=["tracklets"])
        ) as group,
    ):

        def process(messages: list[Message]) -> None:
            try:
                results = stage.process([tracklet_event(message.value) for message in messages])
            except InputError as error:
                if len(messages) == 1:
                    return group.set_aside(messages[0], error)
                for message in messages:
                    process([message])
                return None
            for message, result in zip(messages, results, strict=True):
                for key, record in records_of(result):
                    sender.send(
                        "sightings",
                        message.lane.partition,
                        key,
                        None if record is None else record.SerializeToString(),
                    )
            return None

        stopping = False
        while not stopping:
            process([message for message in group.poll(_BATCH) if not message.replayed])
            stopping = site.stopping.is_set()
            for lane in group.lanes:
                due = stopping or time.monotonic() - lane.saved_at >= site.settings.checkpoint_seconds
                if due and lane.position != lane.checkpoint.position:
                    group.save(lane)


def records_of(event: SightingEvent) -> Iterator[tuple[str, SightingEvent | None]]:
    """Keyed so that compaction drops the pictures of earlier revisions, and nothing that a shard needs.

    No key is shared by two attempts or generations, or by a closed tracklet and an open one, so a replica
    that sends late cannot displace what is newer.
    """
    if event.HasField("rewind"):
        yield f"rewind/{event.rewind.lane}/{event.rewind.generation}", event
    elif event.HasField("end"):
        yield f"end/{event.source.id}/{event.source.epoch}", event
    else:
        tracklet = event.sighting.tracklet
        key = kafka_key(tracklet.id, event.source.epoch, event.mark.generation)
        if tracklet.closed:
            yield key, event
            yield f"{key}/open", None
        else:
            stretch = Tracklet(id=tracklet.id, revision=tracklet.revision, path=tracklet.path)
            yield (
                f"{key}/path/{tracklet.revision}",
                SightingEvent(
                    format_version=event.format_version, source=event.source, mark=event.mark, stretch=stretch
                ),
            )
            yield f"{key}/open", event

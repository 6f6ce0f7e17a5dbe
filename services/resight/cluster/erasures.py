"""Reads the `erasures` topic into a shard, so that one which is rebuilt or moved knows who must stay out."""

from collections.abc import Collection
from typing import Any

from kafka import TopicPartition

from resight.bus.kafka import TIMEOUT_MS, Sender
from resight.cluster.messages import erasure_of
from resight.cluster.shard import Shard
from resight.cluster.site import Site, StoppedError
from resight.errors import InputError
from resight.matcher.database import transaction
from resight.matcher.duties import owe
from resight.matcher.erasing import impose
from resight.registry.gallery_store import GalleryStore

_POSITION = "kafka", "erasures"


class ErasureReader:
    def __init__(self, site: Site, shard: Shard, sender: Sender) -> None:
        self._site, self._shard, self._sender = site, shard, sender
        self._consumer = site.broker.consumer()

    def catch_up(self, partitions: Collection[int]) -> None:
        places = [TopicPartition(self._site.broker.prefix + "erasures", each) for each in partitions]
        for place, end in self._consumer.end_offsets(places, TIMEOUT_MS).items():
            store = GalleryStore(self._shard.folder_of(place.partition))
            if end and (position := int(store.get(*_POSITION) or 0)) != end:
                self._consumer.assign([place])
                self._consumer.seek(place, position if position < end else 0)  # the topic may be a new one
                while self._consumer.position(place, TIMEOUT_MS) < end:
                    if self._site.stopping.is_set():
                        raise StoppedError
                    for records in self._consumer.poll(timeout_ms=200).values():
                        self._store(place.partition, records)

    def close(self) -> None:
        self._consumer.close()

    def _store(self, partition: int, records: list[Any]) -> None:
        erasures = []
        for record in records:
            try:
                erasures.append(erasure_of(record.value or b""))
            except InputError as error:
                self._sender.set_aside("erasures", partition, record.offset, record.value or b"", str(error))
        with transaction(self._shard.folder_of(partition), write=True, create=False) as database:
            if impose(database, erasures, publish=False):
                owe(database, "rewrite")
            position = b"%d" % (records[-1].offset + 1)
            database.execute("REPLACE INTO registry VALUES (?, ?, ?)", (*_POSITION, position))

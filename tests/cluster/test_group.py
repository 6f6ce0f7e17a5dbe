import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import pytest

from resight.bus import group as groups
from resight.bus.kafka import Sender
from resight.cluster.settings import Settings
from resight.cluster.site import Site
from resight.errors import OutageError
from tests.scenes import HALL_START
from tests.waiting import eventually

pytestmark = pytest.mark.cluster


def test_a_slow_batch_keeps_its_partitions_and_a_former_owner_cannot_save(cluster, monkeypatch):
    monkeypatch.setattr(groups, "_SESSION_MS", 6000)  # the least that a broker takes
    site = Site(msgspec.convert(cluster.variables, Settings, strict=False), threading.Event())
    adopted = []
    with closing(Sender(site.broker)) as sender:
        options = {"role": "slow", "member": "a", "topics": ["files"], "adopt": adopted.append}
        with closing(groups.Group(site.broker, site.store, sender, **options)) as group:
            eventually(lambda: group.poll(1) or len(group.lanes) == 2)
            membership = group._consumer.group_metadata()
            time.sleep(8)
            sender.send("files", 0, "gate", b"after")
            assert [message.value for message in eventually(lambda: group.poll(1))] == [b"after"]
            assert group._consumer.group_metadata() == membership and len(adopted) == 2
            site.store.rise(adopted[-1].key)
            with pytest.raises(OutageError, match="taken over"):
                group.save(adopted[-1])


def test_a_frozen_detector_is_replaced_and_does_no_harm_when_it_wakes(cluster, passers):
    cluster.start("ingest", "detector", "embedder", "matcher")
    with cluster.client() as client, ThreadPoolExecutor(2) as pool:
        uploads = [
            pool.submit(client.index, passers.video, camera=name, start=HALL_START)
            for name in ("north", "south")
        ]
        eventually(lambda: any(client.sightings()))
        cluster["detector"].child.send_signal(signal.SIGSTOP)
        cluster.add("detector-2")
        assert [upload.result(120)[0].sightings for upload in uploads] == [6, 6]
        cluster["detector"].child.send_signal(signal.SIGCONT)
        for name in ("east", "west"):  # behind whatever it sends on waking, and shared between the two again
            assert client.index(passers.video, camera=name)[0].sightings == 6
        assert list(client.sightings(cameras=["north", "south"], paths=True)) == passers.sightings

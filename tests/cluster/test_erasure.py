import itertools
import shutil
import time
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from redis import Redis

import resight
from deploy.local.servers import free_port
from resight.bus.kafka import partition_of
from resight.pictures import decode_picture, encode_jpeg
from resight.v1.topics_pb2 import FrameEvent, SightingEvent
from resight.wire import SECOND
from tests.scenes import BLUE, HALL_START, RED, block, draw
from tests.traces import found_in, red_and_blue, red_pixels, traces_of, write_meeting
from tests.waiting import eventually

pytestmark = pytest.mark.cluster


def test_the_erased_and_the_expired_leave_the_disk_and_kafka_for_good(cluster, kafka, redis, tmp_path):
    prefix, shard = cluster.variables["RESIGHT_PREFIX"], cluster.folder / "matcher"
    topic, video = prefix + "sightings", write_meeting(tmp_path / "door.mp4")

    def compacted():
        """What the topic holds, once it has been given the chance to compact."""
        for partition in (0, 1):
            producer.send(topic, None, b"closes a segment", partition=partition).get()
        with closing(KafkaConsumer(bootstrap_servers=kafka.address, consumer_timeout_ms=500)) as consumer:
            consumer.assign([TopicPartition(topic, partition) for partition in (0, 1)])
            consumer.seek_to_beginning()
            return [SightingEvent.FromString(record.value) for record in consumer if record.value]

    def ids_in_kafka():
        return {event.sighting.tracklet.id or event.stretch.id for event in compacted()} - {""}

    def send(camera, **content):
        event = FrameEvent(format_version=1, source={"camera": camera}, **content).SerializeToString()
        producer.send(prefix + "frames", event, camera.encode(), partition=partition_of(camera, 2))

    def film(camera, numbers):
        for n in numbers:
            picture = draw((RED, 20 + 3 * n, 40), (BLUE, 270 - 3 * n, 150))
            packet = {
                "data": encode_jpeg(picture, longest_side=320),
                "capture_time_ns": began + n * SECOND // 10,
            }
            send(camera, chunk={"codec": {"name": "picture"}, "packets": [packet]})

    def seen_by(camera):
        return sorted(
            (each for each in client.sightings() if each.camera == camera), key=lambda each: each.box[1]
        )

    cluster.start()
    with (
        cluster.client("ingest") as client,
        closing(KafkaProducer(bootstrap_servers=kafka.address)) as producer,
    ):
        client.index(video, start=HALL_START)
        red, blue = red_and_blue(client)
        traces = traces_of(client, red, shard)
        client.add_watch(sightings=red, label="red", reason="a test")
        with Redis("127.0.0.1", redis.port) as raw:
            in_redis = raw.config_get("dir")["dir"]
        assert found_in(shard, traces)
        assert found_in(in_redis, traces)
        assert client.erase(red).sightings == 1
        assert not found_in(shard, traces)
        assert (client.watches(), red_pixels(client.sighting(blue))) == ([], 0)

        began = time.time_ns() - 60 * SECOND
        client.set_masks("yard", [[(0, 0), (1, 0), (1, 0.5), (0, 0.5)]])
        time.sleep(1.1)
        film("gate", range(10))
        film("yard", range(10))
        eventually(lambda: len(seen_by("gate")) == 2 and seen_by("yard"))
        assert client.erase(seen_by("gate")[0]).sightings == 1  # while still in view
        client.set_masks("gate", [[(0, 0), (0.1, 0), (0.1, 0.1), (0, 0.1)]], stored="erase")
        film("gate", range(10, 60))
        for camera in ("gate", "yard"):  # or their tracks would close at some later point of this test
            send(camera, end={})
        eventually(lambda: seen_by("gate")[-1].last_frame > 50 and seen_by("yard")[0].last_frame > 7)
        kept = [*map(client.sighting, client.sightings())]
        assert [(each.camera, red_pixels(each)) for each in kept] == [("door", 0), ("gate", 0), ("yard", 0)]
        assert abs(decode_picture(kept[1].frame_jpeg)[:16, :24].astype(int) - 128).max() <= 4

        with closing(KafkaAdminClient(bootstrap_servers=kafka.address)) as admin:
            admin.alter_configs([ConfigResource("TOPIC", topic, {"max.compaction.lag.ms": "100"})])
        eventually(lambda: ids_in_kafka() == {each.sighting_id for each in kept})
        scenes = {each.frame_jpeg for each in kept} | {b""}
        eventually(lambda: {event.sighting.tracklet.scene_jpeg for event in compacted()} <= scenes, 20)

        eventually(lambda: not found_in(in_redis, traces), 20)

        before = list(client.sightings(paths=True))
        cluster["matcher"].kill()
        shutil.rmtree(shard)
        cluster["matcher"].start().wait_until_open()
        eventually(lambda: not client.search(block(BLUE)).incomplete)
        assert list(client.sightings(paths=True)) == before
        assert client.index(video, start="2027-01-06 09:00")[0].sightings == 1
        assert red_pixels(client.sighting(seen_by("door")[0])) == 0

        (expiring,) = seen_by("yard")
        client.add_watch(sightings=expiring, label="expiring", reason="a test")
        client.set_retention(1e-5)
        eventually(lambda: [each.camera for each in client.sightings()] == ["door"])
        eventually(lambda: ids_in_kafka() == {seen_by("door")[0].sighting_id}, 20)
        client.erase(expiring)
        assert client.watches() == []


def test_old_checkpoints_leave_redis_once_someone_erased_in_view_has_gone(cluster, kafka, redis):
    def send(**content):
        event = FrameEvent(format_version=1, source={"camera": "gate"}, **content).SerializeToString()
        topic = cluster.variables["RESIGHT_PREFIX"] + "frames"
        producer.send(topic, event, b"gate", partition=partition_of("gate", 2))

    def film(pictures):
        for picture in pictures:
            packet = {"data": encode_jpeg(picture, longest_side=320), "capture_time_ns": next(times)}
            send(chunk={"codec": {"name": "picture"}, "packets": [packet]})

    times = itertools.count(time.time_ns() - 60 * SECOND, SECOND // 10)
    with Redis("127.0.0.1", redis.port) as raw:
        in_redis = raw.config_get("dir")["dir"]
    cluster.start()
    with cluster.client() as client, closing(KafkaProducer(bootstrap_servers=kafka.address)) as producer:
        film(draw((RED, 20 + 3 * n, 40)) for n in range(10))
        (red,) = eventually(lambda: list(client.sightings()))
        client.erase(red)
        time.sleep(8)  # past the rewrite that the erasure itself brings
        film(draw((RED, 20 + 3 * n, 40)) for n in range(10, 20))
        time.sleep(1)
        with Redis("127.0.0.1", redis.port) as raw:  # a checkpoint is compressed, so it is its own trace
            (name,) = raw.keys("*" + cluster.variables["RESIGHT_PREFIX"] + "*checkpoints")
            checkpoint = max(raw.hvals(name), key=len)
        traces = [checkpoint[at : at + 32] for at in range(500, len(checkpoint) - 500, len(checkpoint) // 8)]
        assert found_in(in_redis, traces)
        film([draw()] * 150)
        eventually(lambda: not found_in(in_redis, traces), 30)


def test_a_matcher_s_full_disk_stops_uploads_and_shows_in_camera_health(cluster, passers):
    cluster.variables["RESIGHT_MIN_FREE_MB"] = str(10**12)
    cluster.start("ingest", "matcher")
    with cluster.client("ingest") as client:
        with pytest.raises(resight.ResightError, match="nearly full"):
            client.index(passers.video)
        client.add_camera("gate", f"rtsp://127.0.0.1:{free_port()}/a")
        eventually(lambda: "nearly full" in client.cameras()[0].problem)

import json
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from urllib.error import HTTPError

import numpy as np
import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from PIL import Image

import resight
from deploy.local import servers
from resight.bus.kafka import partition_of
from resight.inference.catalog import SHIPPED_EMBEDDER
from tests.cluster.chaos import survive
from tests.scenes import BLUE, HALL_START, RED, block, draw, write_passers
from tests.waiting import eventually

pytestmark = pytest.mark.cluster


def index_both(client, passers):
    return [client.index(passers.video, camera=name, start=HALL_START)[0] for name in ("north", "south")]


def test_a_cluster_answers_as_one_process_does(cluster, passers, tmp_path):
    assert partition_of("north", 2) != partition_of("south", 2)
    cluster.start()
    with cluster.client("embedder") as client:  # any service takes any call
        assert [result.frames for result in index_both(client, passers)] == [300, 300]
        assert len(passers.sightings) == 12
        assert list(client.sightings(paths=True)) == passers.sightings
        assert client.recordings() == passers.gallery.recordings()
        assert client.search(block(RED), top=4) == passers.gallery.search(block(RED), top=4)
        assert client.search(draw((BLUE, 90, 90))).subject.box == (90, 90, 20, 50)
        assert np.array_equal(client.embed([block(RED)]), passers.gallery.embed([block(RED)]))
        assert all(result.already_indexed for result in index_both(client, passers))
        with pytest.raises(resight.InputError, match="no camera 'west'"):
            client.search(block(RED), cameras="west")

        (tmp_path / "large").mkdir()
        for number in range(3):  # each is 6 MB, where a broker takes one
            Image.fromarray(draw((RED, 50 + number, 50))).resize((1600, 1200)).save(
                tmp_path / f"large/{number}.bmp"
            )
        (large,) = client.index(tmp_path / "large", fps=2)
        assert (large.frames, large.sightings, large.damaged) == (3, 1, 0)
    assert [service.stop() for service in cluster.services.values()] == [0] * 4
    lines = [json.loads(line) for line in cluster["detector"].log.read_text().splitlines()]
    assert {line["service"] for line in lines} == {"detector"}


def test_killing_any_process_loses_and_doubles_nothing(cluster, kafka, redis, small_models, tmp_path):
    cluster.start()
    video, chance = write_passers(tmp_path / "long.mp4", 50), random.Random(0)
    victims = {**cluster.services, "kafka": kafka, "redis": redis}
    with resight.open(tmp_path / "alone", **small_models) as alone:
        for name, victim in victims.items():
            with cluster.client("embedder" if name == "ingest" else "ingest") as client:
                survive(victim, chance.uniform(0, 0.3), client, alone, video, f"{name} dies")


def test_shards_move_and_rebuild_with_no_wrong_answer_called_complete(cluster, kafka, passers, cli):
    cluster.start()
    expected = passers.gallery.search(block(BLUE)).matches

    def incomplete():
        result = client.search(block(BLUE))
        assert result.incomplete or result.matches == expected
        return result.incomplete

    def shards(*arguments):
        return cli("shards", *arguments, **cluster.variables).stdout

    with cluster.client() as client:
        index_both(client, passers)
        second = cluster.add("matcher-2")
        eventually(
            lambda: (
                pytest.fail("A move made a gap.")
                if incomplete()
                else "partitions [0]" in second.log.read_text()
            )
        )
        assert not incomplete()
        assert "matcher-2\trunning\tanswers for [0]" in shards()

        second.kill()
        assert incomplete() == ["shard matcher-2"]
        with pytest.raises(resight.OutageError):
            list(client.sightings())
        _compact(kafka, cluster.variables["RESIGHT_PREFIX"] + "sightings")
        shutil.rmtree(cluster.folder / "matcher-2")
        second.start()
        eventually(lambda: not incomplete())
        assert list(client.sightings(paths=True)) == passers.sightings

        (cluster.folder / "matcher-2/partitions/0/gallery.sqlite").unlink()  # and while it runs
        eventually(lambda: not incomplete())
        assert "leaving" in shards("--remove", "matcher-2")
        eventually(lambda: "matcher-2" not in shards())
        second.kill()
        assert not incomplete()


def _compact(kafka, topic):
    def count():
        with closing(KafkaConsumer(bootstrap_servers=kafka.address)) as consumer:
            consumer.assign([place := TopicPartition(topic, 0)])
            consumer.seek_to_beginning()
            last = consumer.end_offsets([place])[place] - 1
            return next(count for count, record in enumerate(consumer, 1) if record.offset >= last)

    with closing(KafkaAdminClient(bootstrap_servers=kafka.address)) as admin:
        admin.alter_configs([ConfigResource("TOPIC", topic, {"max.compaction.lag.ms": "100"})])
    with closing(KafkaProducer(bootstrap_servers=kafka.address)) as producer:
        close_segment = partial(producer.send, topic, None, b"closes a segment", partition=0)
        before = count() + 5
        for _ in range(5):  # so that there is something to drop
            close_segment().get()
        eventually(lambda: close_segment().get() and count() < before)


def test_bad_messages_are_set_aside_and_expiry_fails_the_upload(cluster, kafka, passers):
    cluster.start()
    prefix, partition = cluster.variables["RESIGHT_PREFIX"], partition_of("north", 2)
    readers = {"frames": "detector", "files": "detector", "tracklets": "embedder", "sightings": "matcher"}
    with closing(KafkaProducer(bootstrap_servers=kafka.address)) as producer:
        for topic in readers:
            for value in (b"\xff\xff not an event", b"", b"\x08\x07"):
                producer.send(prefix + topic, value, b"north", partition=partition).get()
    with cluster.client() as client, ThreadPoolExecutor(1) as pool:
        assert client.index(passers.video, camera="north")[0].sightings == 6
        rejected = partial(cluster.metric, metric="resight_rejected_messages_total")
        eventually(lambda: all(rejected(reader, topic=topic) == 3 for topic, reader in readers.items()))
        with closing(
            KafkaConsumer(prefix + "rejected", bootstrap_servers=kafka.address, auto_offset_reset="earliest")
        ) as aside:
            assert b"It is not a" in dict(next(aside).headers)["reason"]

        assert cluster["detector"].stop() == 0
        place = TopicPartition(prefix + "files", partition_of("south", 2))
        upload = pool.submit(client.index, passers.video, camera="south")
        with closing(KafkaConsumer(bootstrap_servers=kafka.address)) as watcher:
            eventually(lambda: watcher.end_offsets([place])[place] > 20)
        with closing(KafkaAdminClient(bootstrap_servers=kafka.address)) as admin:
            admin.delete_records({place: 20})
        cluster["detector"].start()
        with pytest.raises(resight.ResightError, match="send it again"):
            upload.result()
        assert cluster.metric("detector", "resight_expired_messages_total", topic="files") == 20
        assert client.index(passers.video, camera="south")[0].sightings == 6


def test_services_wait_for_their_servers_and_use_tls_and_passwords(cluster, kafka, certificate, passers, cli):
    port, files = (
        servers.free_port(),
        ["--tls-cert-file", certificate / "ca.pem", "--tls-key-file", certificate / "key.pem"],
    )
    late = servers.redis(
        cluster.folder / "redis",
        "--tls-port",
        port,
        "--tls-auth-clients",
        "no",
        "--requirepass",
        "p@ss/#%",
        *files,
    )
    secure = {"KAFKA": f"127.0.0.1:{kafka.secure_port}", "KAFKA_USER": "resight", "KAFKA_MECHANISM": "PLAIN"}
    secure |= {"REDIS": f"rediss://127.0.0.1:{port}"}
    secure |= {f"TLS_{use}": str(certificate / "ca.pem") for use in ("CERT", "CA")}
    secure |= {"TLS_KEY": str(certificate / "key.pem"), "TLS_NAME": "resight"}
    for server in ("KAFKA", "REDIS"):
        secure |= {f"{server}_CA": str(certificate / "ca.pem"), f"{server}_PASSWORD": "p@ss/#%"}
    cluster.variables |= {f"RESIGHT_{name}": value for name, value in secure.items()}
    early = cluster.add("ingest")
    eventually(lambda: "Waiting" in early.log.read_text())
    assert cluster.scrape("ingest", "health") == "200 OK"
    with pytest.raises(HTTPError, match="503"):
        cluster.scrape("ingest", "ready")
    with late, cluster.start("detector", "embedder", "matcher").client() as client:
        early.wait_until_open()
        assert client.index(passers.video)[0].sightings == 6
        assert cluster.scrape("ingest", "ready") == "200 OK"
        wrong = cluster.variables | {"RESIGHT_REDIS_PASSWORD": "p@ss-wrong"}
        assert "Redis refuses" in cli("run", "ingest", "--listen", "127.0.0.1:0", status=1, **wrong).stderr
        other = cluster.variables | {"RESIGHT_EMBEDDER": str(SHIPPED_EMBEDDER)}
        assert (
            "resight reembed" in cli("run", "embedder", "--listen", "127.0.0.1:0", status=1, **other).stderr
        )
        cluster.variables["RESIGHT_KAFKA_PASSWORD"] = "p@ss-wrong"
        refused = cluster.add("ingest-2")
        eventually(lambda: "refuses" in refused.log.read_text())
    assert "p@ss" not in "".join(service.log.read_text() for service in cluster.services.values())


def test_a_redis_that_may_forget_is_refused(kafka, redis, cli, tmp_path):
    with servers.redis(tmp_path, "--appendonly", "no") as forgetful:
        assert (
            "appendonly"
            in cli(
                "run", "ingest", status=1, RESIGHT_REDIS=forgetful.address, RESIGHT_KAFKA=kafka.address
            ).stderr
        )


def test_a_cluster_goes_on_after_redis_loses_its_data(cluster, kafka, passers):
    with servers.redis(cluster.folder / "redis") as own:
        cluster.variables["RESIGHT_REDIS"] = own.address
        with cluster.start().client() as client:
            client.index(passers.video, camera="north", start=HALL_START)
            assert cluster["detector"].stop() == 0
            subprocess.run(["redis-cli", "-p", str(own.port), "flushall"], check=True)
            with pytest.raises(resight.TokenError):
                client.recordings()
        cluster["detector"].start()
        del cluster.token
        with cluster.client() as client:
            eventually(lambda: client.index(passers.video, camera="south", start=HALL_START))
            assert list(client.sightings(paths=True)) == passers.sightings

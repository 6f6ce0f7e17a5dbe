import math
import shutil
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from kafka import KafkaProducer
from kafka import codec as kafka_codec
from PIL import Image

from resight.pictures import encode_jpeg
from resight.v1.topics_pb2 import FrameEvent
from tests.cameras import PASSWORD, publishing, rtsp_server
from tests.scenes import BLUE, RED, block, draw
from tests.waiting import eventually

pytestmark = pytest.mark.cluster


@pytest.fixture
def rtsp(tmp_path):
    if not shutil.which("mediamtx"):
        pytest.skip("rtsp: put mediamtx on PATH; conda-forge has it")
    with rtsp_server(tmp_path) as server:
        yield server.wait_until_open()


def test_rtsp_cameras_outlive_a_detector_and_an_ingest_replica(cluster, rtsp, cli):
    cluster.start("ingest", "ingest-2", "detector", "embedder", "matcher")
    names, figures = ["gate", "yard", "hall", "dock"], []

    def look():
        return draw(*((colour, 140 + 60 * math.sin(time.time()), y) for colour, y in figures))

    def readers():
        return [cluster.metric(name, "resight_camera_healthy") for name in ("ingest", "ingest-2")]

    def found(colour):
        return sorted(match.camera for match in client.search(block(colour), top=50).matches)

    with cluster.client() as client, publishing(f"rtsp://{rtsp.address}/a", look):
        for name in names:
            client.add_camera(name, f"rtsp://admin:{PASSWORD}@{rtsp.address}/a")
        eventually(lambda: sum(readers()) == 4 and all(readers()))
        figures.append((RED, 40))
        eventually(lambda: found(RED) == sorted(names))

        cluster["detector"].kill()
        cluster["detector"].start()
        figures.append((BLUE, 150))
        eventually(lambda: found(BLUE) == sorted(names))
        recovered = datetime.now(UTC)
        time.sleep(2)
        figures.clear()
        eventually(lambda: all(each.last_seen > recovered for each in client.sightings()))
        for each in client.sightings(paths=True):
            assert (each.path[0][0], each.path[-1][0]) == (each.first_frame, each.last_frame)
        assert found(RED) == found(BLUE) == sorted(names)  # each is one sighting, across the crash

        cluster["ingest-2"].kill()
        eventually(lambda: cluster.metric("ingest", "resight_camera_healthy") == 4)
        eventually(lambda: all(each.healthy for each in client.cameras()))  # Redis hears a moment later
        listing = cli(
            "camera", "list", "--server", cluster["matcher"].address, RESIGHT_TOKEN=cluster.token
        ).stdout
        assert f"gate\trtsp://{rtsp.address}\thealthy" in listing
        client.remove_camera("gate")
        eventually(lambda: cluster.metric("ingest", "resight_camera_healthy") == 3)
        assert cluster.metric("matcher", "resight_sighting_latency_seconds_count") >= 8
    eventually(lambda: cluster.metric("ingest", "resight_camera_healthy") == 0)
    assert "s3cr" not in listing + cluster.scrape("ingest") + cluster["ingest"].log.read_text()


def send(producer, cluster, colour, *, key=b"busy"):
    event = FrameEvent(format_version=1, source={"camera": "busy"})
    event.chunk.codec.name = "picture"
    event.chunk.packets.add(
        data=encode_jpeg(draw((colour, 50, 50)), longest_side=320), capture_time_ns=time.time_ns()
    )
    topic = cluster.variables["RESIGHT_PREFIX"] + "frames"
    producer.send(topic, event.SerializeToString(), key, timestamp_ms=1).get()  # a wrong clock is no lag


@pytest.mark.parametrize("compression", ["lz4", "snappy", "zstd"])
def test_batches_that_other_producers_compress_can_be_read(compression):
    assert getattr(kafka_codec, f"has_{compression}")()


def test_anyone_can_feed_kafka_and_an_outage_skips_only_what_nobody_had_seen(cluster, kafka, tmp_path):
    cluster.variables |= {
        "RESIGHT_PREFIX": "",
        "RESIGHT_MAX_LAG_SECONDS": "6",
        "RESIGHT_CHECKPOINT_SECONDS": "600",
    }
    cluster.start("detector", "embedder", "matcher")
    eventually(lambda: "resight_lag_messages{" in cluster.scrape("detector"))  # or the frames could go stale

    def found(colour):
        return sorted(match.camera for match in client.search(block(colour)).matches)

    Image.fromarray(draw((RED, 50, 50))).save(tmp_path / "red.jpg")
    example = Path(__file__).parents[2] / "examples/send_frames.py"
    subprocess.run([sys.executable, example, kafka.address, "porch", *[tmp_path / "red.jpg"] * 3], check=True)
    with (
        closing(KafkaProducer(bootstrap_servers=kafka.address, compression_type="zstd")) as producer,
        cluster.client() as client,
    ):
        eventually(lambda: found(RED) == ["porch"])
        cluster["detector"].kill()
        for key in (b"busy", b"busy", None):
            send(producer, cluster, RED, key=key)
        time.sleep(6)
        cluster["detector"].start().wait_until_open()
        eventually(lambda: send(producer, cluster, BLUE) or found(BLUE) == ["busy"])
        eventually(lambda: found(RED) == ["porch"])  # voided by the rewind, and made again though late
    assert cluster.metric("detector", "resight_skipped_frames_total", camera="busy") >= 2
    assert eventually(lambda: cluster.metric("detector", "resight_rejected_messages_total")) == 1

import itertools
import shutil
from types import SimpleNamespace

import pytest

import resight
from deploy.local import servers
from deploy.local.services import Cluster
from tests.scenes import HALL_START, write_passers

_numbers = itertools.count()


@pytest.fixture(scope="session")
def kafka(tmp_path_factory, certificate):
    """Beside its plain port, it has a `secure_port` with TLS and a password."""
    if not (shutil.which("java") and servers.KAFKA_JARS.is_dir()):
        pytest.skip("kafka: install Java and Maven, and `make test` gets the broker")
    secure_port = servers.free_port()
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificate / "both.pem",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            'org.apache.kafka.common.security.plain.PlainLoginModule required user_resight="p@ss/#%";'
        ),
        "log.cleaner.backoff.ms": 500,
    }
    with servers.kafka(tmp_path_factory.mktemp("kafka"), settings, {"SASL_SSL": secure_port}) as broker:
        broker.secure_port = secure_port
        yield broker.wait_until_open()


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    if not shutil.which("redis-server"):
        pytest.skip("redis: put redis-server on PATH; conda-forge and Debian have it")
    with servers.redis(tmp_path_factory.mktemp("redis")) as server:
        yield server.wait_until_open()


@pytest.fixture
def cluster(kafka, redis, small_models, tmp_path):
    """With topics of its own, and no service started yet."""
    places = {"kafka": kafka.address, "redis": redis.address, "prefix": f"test{next(_numbers)}."}
    settings = {"partitions": 2, "checkpoint_seconds": 0.1, "search_deadline_seconds": 60}
    with Cluster(tmp_path, **places, **small_models, **settings) as cluster:
        yield cluster
    for log in tmp_path.glob("*.log"):
        print(log.name, log.read_text(), sep="\n")
        assert "Traceback" not in log.read_text()


@pytest.fixture(scope="session")
def passers(tmp_path_factory, small_models):
    """A video, and a `gallery` of it as the cameras `north` and `south`, in different partitions."""
    folder = tmp_path_factory.mktemp("passers")
    video = write_passers(folder / "passers.mp4")
    with resight.open(folder / "gallery", **small_models) as gallery:
        for camera in ("north", "south"):
            gallery.index(video, camera=camera, start=HALL_START)
        yield SimpleNamespace(video=video, gallery=gallery, sightings=list(gallery.sightings(paths=True)))

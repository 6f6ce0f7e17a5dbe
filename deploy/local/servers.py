"""Kafka and Redis as local processes on 127.0.0.1, for `make cluster`, the tests and the benchmarks."""

import itertools
import os
import socket
import subprocess
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from redis import Redis, RedisError

KAFKA_JARS = Path(__file__).parents[2] / ".tools" / "kafka"


# Below the ports that the system lends to outgoing connections, which could take one before its server does.
_ports = itertools.count(20_000 + os.getpid() % 100 * 100)


def free_port() -> int:
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_ports))):
            return port


class Process:
    """It can be killed and started again. Its output goes to `log`. A port can open before `ready` holds."""

    def __init__(
        self,
        command: Sequence[object],
        log: Path,
        port: int,
        env: Mapping[str, str] | None = None,
        *,
        ready: Callable[[], object] = lambda: True,
    ) -> None:
        self.command, self.log, self.port, self.env = [*map(str, command)], log, port, env
        self._ready = ready
        self.address = f"127.0.0.1:{port}"
        self.child: subprocess.Popen[bytes] | None = None
        log.parent.mkdir(parents=True, exist_ok=True)

    def start(self) -> Self:
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=self.env, start_new_session=True
            )
        return self

    def wait_until_open(self, seconds: float = 600) -> Self:
        deadline = time.monotonic() + seconds
        while self.child.poll() is None and time.monotonic() < deadline:
            with suppress(OSError, RedisError), socket.create_connection(("127.0.0.1", self.port)):
                if self._ready():
                    return self
            time.sleep(0.05)
        raise RuntimeError(f"{self.log.stem} did not start:\n{self.log.read_text()[-3000:]}")

    def kill(self) -> None:
        if self.child:
            self.child.kill()
            self.child.wait()

    def stop(self) -> int:
        self.child.terminate()
        try:
            return self.child.wait(60)
        finally:
            self.kill()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()


def redis(folder: Path, *options: object) -> Process:
    port = free_port()
    folder.mkdir(parents=True, exist_ok=True)
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", folder, "--appendonly", "yes"]
    ping = Redis.from_url(f"redis://127.0.0.1:{port}").ping  # it fails while the data is loading
    return Process([*command, *options], folder / "redis.log", port, ready=ping)


def kafka(folder: Path, more: Mapping[str, object] = {}, listeners: Mapping[str, int] = {}) -> Process:
    """One KRaft node. `listeners` are ports beside the plain one, by security protocol."""
    port, controller = free_port(), free_port()
    served = ",".join(
        f"{name}://127.0.0.1:{number}" for name, number in {"PLAINTEXT": port, **listeners}.items()
    )
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@127.0.0.1:{controller}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"{served},CONTROLLER://127.0.0.1:{controller}",
        "advertised.listeners": served,
        "listener.security.protocol.map": ",".join(
            ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in ("PLAINTEXT", *listeners))]
        ),
        "log.dirs": (folder / "data").resolve(),
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
        "broker.session.timeout.ms": 3000,  # how long a killed broker keeps its successor waiting
        "broker.heartbeat.interval.ms": 500,
        **more,
    }
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "server.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    java = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{KAFKA_JARS}/*"]
    if not (folder / "data").exists():
        identity = uuid.uuid4().hex[:21] + "A"  # sixteen bytes in base64
        formatting = [*java, "kafka.tools.StorageTool", "format", "-t", identity, "-c", file]
        subprocess.run(formatting, check=True, capture_output=True)
    return Process([*java, "kafka.Kafka", file], folder / "kafka.log", port)

"""Measures a cluster of local processes. Kafka, redis-server and mediamtx come from `make test`."""

import argparse
import os
import random
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np

import resight
from benchmarks.footage import pets
from deploy.local import servers
from deploy.local.services import Cluster
from resight.pictures import read_picture
from tests.cameras import PASSWORD, publishing, replaying, rtsp_server
from tests.cluster.chaos import survive
from tests.scenes import FIRST_PERSON, HALL_START, RED, block, draw, write_passers, write_video
from tests.serving import new_token
from tests.small_models import write_small_models
from tests.waiting import eventually


def cpu_seconds(process: servers.Process) -> float:
    fields = Path(f"/proc/{process.child.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def bytes_in(folder: Path, pattern: str) -> int:
    return sum(path.stat().st_size for path in folder.glob(pattern))


class Bench(ExitStack):
    def __enter__(self) -> Bench:
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.kafka = self.enter_context(servers.kafka(self.folder / "kafka"))
        self.redis = self.enter_context(servers.redis(self.folder / "redis"))
        return self

    def cluster(self, *names: str, **settings: object) -> Cluster:
        places = {"kafka": self.kafka.address, "redis": self.redis.address}
        return self.enter_context(Cluster(self.folder, **places, **settings)).start(*names)

    def client(self, cluster: Cluster, name: str) -> resight.Resight:
        return self.enter_context(cluster.client(name))

    def rtsp(self) -> str:
        return self.enter_context(rtsp_server(self.folder)).wait_until_open().address


def chaos(bench: Bench, count: int) -> None:
    """Kills a random process in each of `count` uploads."""
    models, chance = write_small_models(bench.folder / "models"), random.Random(1)
    cluster = bench.cluster(**models, partitions=2, checkpoint_seconds=0.3)
    victims = {**cluster.services, "kafka": bench.kafka, "redis": bench.redis}
    video, alone = write_passers(bench.folder / "a.mp4", 50), resight.open(bench.folder / "alone", **models)
    for number in range(1, count + 1):
        name = chance.choice([*victims, "detector"])
        with cluster.client("embedder" if name == "ingest" else "ingest") as client:
            in_time = survive(victims[name], chance.uniform(0, 0.6), client, alone, video, f"round {number}")
        print(
            f"{number}: the same sightings; {name} died {'during' if in_time else 'after'} the upload",
            flush=True,
        )


def cost(bench: Bench, count: int) -> None:
    """The CPU that PETS takes in four services and in `resight serve`, once each has started."""
    cluster, port = bench.cluster(), servers.free_port()
    command = [
        sys.executable,
        "-m",
        "resight",
        "serve",
        f"--listen=127.0.0.1:{port}",
        f"--data={bench.folder}/g",
    ]
    one = bench.enter_context(servers.Process(command, bench.folder / "serve.log", port)).wait_until_open()
    totals, held = [], []
    alone = bench.enter_context(resight.Client(one.address, token=new_token(bench.folder / "g")))
    for label, processes, client in (
        ("One process", {"serve": one}, alone),
        ("Cluster", cluster.services, bench.client(cluster, "ingest")),
    ):
        before = {name: cpu_seconds(process) for name, process in processes.items()}
        began = time.monotonic()
        client.index(pets().path, fps=7, start=HALL_START)
        spent = {name: round(cpu_seconds(process) - before[name], 1) for name, process in processes.items()}
        totals.append(sum(spent.values()))
        held.append(list(client.sightings(paths=True)))
        print(f"{label}: {time.monotonic() - began:.0f} s, CPU seconds {spent}, {len(held[-1])} sightings")
    print(f"Ratio {totals[1] / totals[0]:.2f}; the same sightings: {held[0] == held[1]}")
    for topic in ("tracklets", "sightings"):
        size = bytes_in(bench.folder, f"kafka/data/{topic}-*/*.log")
        print(f"{topic}: {size // len(held[1])} bytes a sighting")
    print(
        f"shard: {bytes_in(bench.folder, 'matcher/partitions/*/*.sqlite') // len(held[1])} bytes a sighting"
    )


def ingest(bench: Bench, count: int) -> None:
    """`count` RTSP cameras into Kafka, with no models: PETS as H.264 at 25 frames and 2 Mbit a second."""
    frames = (frame for frame, _ in zip(pets().frames(), range(250), strict=False))
    options = {"b": "2M", "g": "50", "bf": "0", "preset": "ultrafast"}
    video, cluster, rtsp = (
        write_video(bench.folder / "a.mp4", frames, rate=25, **options),
        bench.cluster("ingest"),
        bench.rtsp(),
    )
    bench.enter_context(replaying(video, f"rtsp://{rtsp}/a"))
    client, watched = bench.client(cluster, "ingest"), {"ingest": cluster["ingest"], "kafka": bench.kafka}
    for number in range(count):
        client.add_camera(str(number), f"rtsp://admin:{PASSWORD}@{rtsp}/a")
    eventually(lambda: all(camera.healthy for camera in client.cameras()))
    time.sleep(10)

    def totals() -> np.ndarray:
        counted = [
            cluster.metric("ingest", f"resight_{name}_total")
            for name in ("camera_frames", "camera_bytes", "skipped_frames")
        ]
        stored = bytes_in(bench.folder, "kafka/data/frames-*/*.log")
        return np.array([time.monotonic(), *counted, stored, *map(cpu_seconds, watched.values())])

    before = totals()
    time.sleep(30)
    seconds, *rest = totals() - before
    frames, size, skipped, stored, own, broker = np.array(rest) / seconds / count
    print(f"Each of {count} cameras, a second: {frames:.1f} frames, {skipped:.1f} skipped,", end=" ")
    print(f"{size / 1e3:.0f} kB read, {stored / 1e3:.0f} kB in Kafka")
    print(f"Cores for each: ingest {own:.4f}, Kafka {broker:.4f}")


def latency(bench: Bench, count: int, *, small: bool) -> None:
    """From a figure's appearing before an RTSP camera's encoder to its being in the gallery."""
    settings = write_small_models(bench.folder / "models") if small else {}
    cluster, rtsp = bench.cluster(**settings), bench.rtsp()
    person = read_picture(FIRST_PERSON[0])
    empty, full, query, box = (
        (draw(), draw((RED, 99, 99)), block(RED), None)
        if small
        else (np.full_like(person, 128), person, *FIRST_PERSON)
    )
    client, scene, waits = bench.client(cluster, "matcher"), [empty], []
    bench.enter_context(publishing(f"rtsp://{rtsp}/a", lambda: scene[0]))
    client.add_camera("gate", f"rtsp://admin:{PASSWORD}@{rtsp}/a")
    eventually(lambda: client.cameras()[0].healthy)
    for number in range(count):
        time.sleep(6 + random.random())  # until the last track has ended
        scene[0], began, since = full, time.monotonic(), datetime.now(UTC) - timedelta(seconds=1)
        while not any(client.sightings(since=since)):
            time.sleep(0.05)
        waits.append(time.monotonic() - began)
        scene[0] = empty
        assert len(client.search(query, box=box, top=1000).matches) == number + 1
    print(f"Median {np.median(waits):.2f} s, 95% {np.quantile(waits, 0.95):.2f} s, of {count}")


def main() -> None:
    runs = {"chaos": (chaos, 50), "cost": (cost, 1), "ingest": (ingest, 100)}
    runs |= {name: (partial(latency, small="small" in name), 20) for name in ("latency", "latency-small")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=runs)
    parser.add_argument("--count", type=int, help="Rounds, cameras or appearances.")
    options = parser.parse_args()
    os.environ["PATH"] = f"{servers.KAFKA_JARS.with_name('bin')}{os.pathsep}{os.environ['PATH']}"
    run, count = runs[options.what]
    with Bench() as bench:
        run(bench, options.count or count)


if __name__ == "__main__":
    main()

"""Starts Kafka, Redis and the four services, runs the demo through them, and serves until interrupted."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from deploy.local import servers
from deploy.local.services import ROLES, Cluster
from resight.errors import ResightError
from resight.vocabulary import PORTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Path, help="The folder with pets.avi and query.jpg.")
    demo = parser.parse_args().demo
    if not (shutil.which("java") and servers.KAFKA_JARS.is_dir() and shutil.which("redis-server")):
        sys.exit("`make cluster` needs Java and Maven for Kafka, and redis-server or micromamba.")
    folder = demo / "cluster"
    folder.mkdir(mode=0o700, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Starting Kafka, Redis and four services; their data and logs are in {folder}.", flush=True)
    with (
        suppress(KeyboardInterrupt),
        servers.kafka(folder / "kafka") as kafka,
        servers.redis(folder / "redis") as redis,
        Cluster(folder, kafka=kafka.address, redis=redis.address, partitions=4) as cluster,
    ):
        for service in redis, kafka:
            service.wait_until_open()
        environment = os.environ | {"RESIGHT_TOKEN": cluster.token}  # so the matcher shows none of its own
        for service in [cluster.add(role, PORTS[role]) for role in ROLES]:
            service.wait_until_open()
        server = cluster["matcher"].address
        for arguments in (
            ("index", demo / "pets.avi", "--fps", "7"),
            ("search", demo / "query.jpg", "--top", "5", "--all", "--sheet", demo / "matches.jpg"),
        ):
            command = [sys.executable, "-m", "resight", *arguments, "--server", server]
            subprocess.run(command, env=environment, check=True)
        variables = f"RESIGHT_KAFKA={kafka.address} RESIGHT_REDIS={redis.address}"
        print(f"The cluster answers at --server {server}, on {variables}.")
        print(f"Its console is at {cluster.console()}; sign in with the token below.")
        print(f"Until Ctrl-C stops it, use RESIGHT_TOKEN={cluster.token}", flush=True)
        try:
            signal.pause()
        finally:
            with suppress(ResightError):  # its user may have revoked it
                cluster.access().revoke_token(cluster.token)
            for service in [*cluster.services.values(), kafka, redis]:
                service.stop()


if __name__ == "__main__":
    main()

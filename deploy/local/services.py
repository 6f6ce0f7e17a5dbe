"""Resight's services as local processes."""

import os
import re
import sys
import urllib.request
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import msgspec
from prometheus_client.parser import text_string_to_metric_families

import resight
from deploy.local.servers import Process, free_port
from resight.access.gate import Caller, Gate
from resight.cluster.settings import Settings

ROLES = ("ingest", "detector", "embedder", "matcher")


class Cluster:
    """`settings` are RESIGHT_ variables, such as `kafka="127.0.0.1:9092"`."""

    def __init__(self, folder: Path, **settings: object) -> None:
        self.folder = folder
        self.variables = {f"RESIGHT_{name.upper()}": str(value) for name, value in settings.items()}
        self.services: dict[str, Process] = {}
        self._metrics: dict[str, str] = {}

    def __getitem__(self, name: str) -> Process:
        return self.services[name]

    def add(self, name: str, port: int | None = None) -> Process:
        """Starts a service. Its name is its role, perhaps with a suffix: `matcher-2`."""
        port, self._metrics[name] = port or free_port(), f"127.0.0.1:{free_port()}"
        command = [sys.executable, "-m", "resight", "run", name.partition("-")[0], "--name", name]
        command += ["--listen", f"127.0.0.1:{port}", "--metrics", self._metrics[name]]
        command += ["--data", self.folder / name]
        log, ready = self.folder / f"{name}.log", partial(self.scrape, name, "ready")
        self.services[name] = Process(command, log, port, os.environ | self.variables, ready=ready)
        return self.services[name].start()

    def start(self, *names: str) -> Self:
        for service in [self.add(name) for name in names or ROLES]:
            service.wait_until_open()
        return self

    def access(self) -> resight.Resight:
        """Its tokens and audit trail, straight from Redis."""
        gate = Gate.over(None, msgspec.convert(self.variables, Settings, strict=False).store())
        return resight.Resight(gate.backend_for(Caller.local()))

    @cached_property
    def token(self) -> str:
        return self.access().create_token("admin", name="local cluster").secret

    def client(self, name: str = "matcher") -> resight.Resight:
        trust = {option: self.variables.get(f"RESIGHT_{option.upper()}") for option in ("tls_ca", "tls_name")}
        return resight.Client(self[name].address, token=self.token, **trust)

    def console(self, name: str = "matcher") -> str:
        """Its URL, once it has one."""
        return "".join(re.findall(r'The console is at ([^"]+)', self[name].log.read_text())[-1:])

    def scrape(self, name: str, page: str = "metrics") -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self._metrics[name]}/{page}") as answer:
            return answer.read().decode()

    def metric(self, name: str, metric: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        samples = (s for family in text_string_to_metric_families(self.scrape(name)) for s in family.samples)
        return sum(s.value for s in samples if s.name == metric and labels.items() <= s.labels.items())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for service in self.services.values():
            service.kill()

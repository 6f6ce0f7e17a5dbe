"""Puts one stage together with its gRPC server. Any service takes any call, and forwards those of others."""

import logging
import os
import re
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from filelock import FileLock, Timeout

from resight.access.first_start import show_first_token
from resight.access.gate import Gate
from resight.cluster.access import ClusterTrail
from resight.cluster.embedders import ClusterEmbedders
from resight.cluster.site import Site
from resight.console.server import Console
from resight.errors import InputError, OutageError, ResightError
from resight.inference.catalog import find_bundle
from resight.inference.models import Models
from resight.names import host_and_port
from resight.privacy.disk import shortage
from resight.privacy.masks import Masks
from resight.privacy.retention import Retention
from resight.registry.cameras import Cameras
from resight.registry.members import RENEW_SECONDS, Presence
from resight.repeating import repeating
from resight.routes.travel import TravelTimes
from resight.rpc.methods import METHODS, SERVICES, SHARD_SERVICE
from resight.rpc.server import serving
from resight.vocabulary import DEFAULT_DETECTOR, MATCHER_LOCK, Role
from resight.watching.watchlist import Watchlist
from resight.watching.webhooks import Webhooks

log = logging.getLogger(__name__)

_TEND_SECONDS = 3
_QUESTIONS = "get_sighting", "find_route", "learn_travel_times", "add_watch"
_ANSWERED_BY: dict[str, Role] = {
    "upload": "ingest",
    "detect": "detector",
    "embed": "embedder",
    **dict.fromkeys(("search", "list_sightings", "list_recordings", "reembed", "erase"), "matcher"),
    **dict.fromkeys(_QUESTIONS, "matcher"),
}


@dataclass(frozen=True)
class Options:
    listen: str
    advertise: str | None
    name: str | None
    folder: Path
    detector: str | None
    embedder: str | None
    models: Models
    console: Console


def run_service(role: Role, site: Site, options: Options, ready: threading.Event) -> None:
    """Until `site.stopping` is set. The port opens only once the service is ready."""
    host, port = host_and_port(options.listen)
    name = options.name or f"{socket.gethostname()}-{port or f'process-{os.getpid()}'}"
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", name):
        raise InputError(
            f"{name!r} cannot name a service; give a --name of letters, digits, dots and dashes."
        )
    presence, watchlist = Presence(site.store, role, name), Watchlist(site.store)
    in_redis: list[object] = [each(site.store) for each in (Cameras, TravelTimes, Masks, Retention)]
    in_redis += [watchlist, Webhooks(watchlist)]
    backend: Any = SimpleNamespace(
        **{method: _forwarded(site, other, method) for method, other in _ANSWERED_BY.items()},
        **{method: getattr(each, method) for each in in_redis for method in METHODS if hasattr(each, method)},
    )
    with ExitStack() as stack:
        work = _BUILDERS[role](site, options, presence, backend, stack)
        services = (*SERVICES, SHARD_SERVICE) if role == "matcher" else SERVICES
        trail = ClusterTrail(site.store, options.folder if role == "matcher" else None)
        gate = Gate(backend, site.tokens, trail)
        site.persist(site.tokens.tend)
        threading.Thread(target=_tend_access, args=(site, trail), daemon=True).start()
        reachable = options.advertise or (socket.getfqdn() if host in ("0.0.0.0", "[::]") else host)
        address = stack.enter_context(serving(gate, options.listen, site.transport, services))
        presence.address = f"{reachable}:{address.rpartition(':')[2]}"
        site.persist(presence.renew)  # at once, as a caller who sees the port open expects others to know
        renewing = threading.Thread(target=_stay_present, args=(site, presence), daemon=True)
        renewing.start()
        try:
            url = stack.enter_context(options.console.serving(gate))
            if role == "matcher":
                site.persist(lambda: show_first_token(gate, url))
            ready.set()
            log.info("Running %s %s on %s.", role, name, address)
            site.persist(work)
        finally:
            site.stopping.set()
            renewing.join()
            with suppress(OutageError):
                presence.leave()


def _stay_present(site: Site, presence: Presence) -> None:
    with suppress(ResightError):
        while not site.stopping.wait(RENEW_SECONDS):
            site.persist(presence.renew)


def _tend_access(site: Site, trail: ClusterTrail) -> None:
    while not site.stopping.wait(RENEW_SECONDS):
        try:
            with suppress(OutageError):  # renewing the presence tells of it
                site.tokens.tend()
                trail.tend()
        except ResightError as error:
            log.error("%s", error)


def _forwarded(site: Site, role: Role, method: str) -> Callable[[Any], Any]:
    return lambda request: getattr(site.any_of(role), method)(request)


def _ingest(
    site: Site, options: Options, presence: Presence, backend: Any, stack: ExitStack
) -> Callable[[], None]:
    from resight.cluster.ingest import LiveIngest, Uploads

    backend.upload = Uploads(site, presence).upload
    return LiveIngest(site, presence).run


def _detector(
    site: Site, options: Options, presence: Presence, backend: Any, stack: ExitStack
) -> Callable[[], None]:
    from resight.cluster.detector import run_detector
    from resight.embedded.answers import answer_detect

    detectors = options.models.detectors(find_bundle(options.detector or DEFAULT_DETECTOR, "detector"))
    backend.detect = lambda request: answer_detect(detectors.heavy, request)
    return lambda: run_detector(site, presence.name, detectors)


def _embedder(
    site: Site, options: Options, presence: Presence, backend: Any, stack: ExitStack
) -> Callable[[], None]:
    from resight.cluster.embedder import run_embedder
    from resight.embedded.answers import answer_embed
    from resight.embedder.stage import EmbedderStage

    embedders, models = _watched_embedders(site, options, stack), options.models
    backend.embed = lambda request: answer_embed(models, embedders.bundles(embedders.latest()), request)
    stage = EmbedderStage(lambda kind: models.embedder(embedders.bundles(embedders.loaded)[kind]))
    return lambda: run_embedder(site, presence.name, stage)


def _matcher(
    site: Site, options: Options, presence: Presence, backend: Any, stack: ExitStack
) -> Callable[[], None]:
    from resight.cluster.janitor import Janitor
    from resight.cluster.matcher import run_matcher
    from resight.cluster.reembedding import reembed
    from resight.cluster.search import Coordinator, Shards
    from resight.cluster.shard import Shard
    from resight.cluster.watching import watching
    from resight.embedded.answers import detect_remotely, requested_embedder
    from resight.embedded.questions import Questions
    from resight.registry.shard_map import ShardMap, change_map

    if options.listen.endswith(":0") and not options.name:
        raise InputError("A matcher's name must outlast a restart; give --name, or a fixed port.")
    options.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        stack.enter_context(FileLock(options.folder / MATCHER_LOCK).acquire(timeout=0))
    except Timeout:
        raise ResightError(f"Another matcher is using {options.folder}; give each its own --data.") from None
    embedders = _watched_embedders(site, options, stack)
    shard = Shard(options.folder, presence.name, embedders)
    janitor = Janitor(site, shard)
    backend.erase_here = janitor.erase_here
    coordinator = Coordinator(site, shard, janitor, options.models, partial(detect_remotely, backend.detect))
    shards = Shards(site, shard)
    backend.reembed = lambda request: reembed(site, shards, embedders, requested_embedder(request))
    for method in ("search", "list_sightings", "list_recordings", "erase"):
        setattr(backend, method, getattr(coordinator, method))
    watchlist = Watchlist(site.store)
    questions = Questions(coordinator.ask, coordinator.list_sightings, TravelTimes(site.store), watchlist)
    for method in _QUESTIONS:
        setattr(backend, method, getattr(questions, method))
    for method in ("scan", "count_embedded", "read_sightings", "read_recordings", "read_attempt"):
        setattr(backend, method, getattr(shard, method))
    join = partial(ShardMap.join, name=shard.name, partitions=site.partitions)
    shard.map_identity = site.persist(lambda: change_map(site.store, join)).identity
    changed = stack.enter_context(watching(watchlist, shard, options.models))

    def measure_disk() -> None:
        presence.shortage = shortage(options.folder)

    measure_disk()
    stack.enter_context(repeating(measure_disk, pause_seconds=RENEW_SECONDS, called="Measuring the disk"))
    stack.enter_context(repeating(janitor.tend, pause_seconds=_TEND_SECONDS, called="Retention or erasure"))
    return lambda: run_matcher(site, shard, changed)


def _watched_embedders(site: Site, options: Options, stack: ExitStack) -> ClusterEmbedders:
    requested = find_bundle(options.embedder, "embedder") if options.embedder else None
    embedders = ClusterEmbedders(site, requested, options.models)
    watching = threading.Thread(target=embedders.watch)
    watching.start()
    stack.callback(watching.join)
    stack.callback(site.stopping.set)
    return embedders


_BUILDERS = {"ingest": _ingest, "detector": _detector, "embedder": _embedder, "matcher": _matcher}

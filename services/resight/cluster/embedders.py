"""The cluster's embedders. Redis names them and keeps their bundles, so an upgrade strands nothing."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress

from filelock import FileLock

from resight.atomic import atomically
from resight.cluster.site import Site
from resight.embedder.stage import embed_afresh
from resight.errors import OutageError, ResightError
from resight.inference.bundle import MANIFEST, Bundle
from resight.inference.cache import cache_folder
from resight.inference.models import Models
from resight.matcher.spaces import check_embedder, contents_of, embedder_for
from resight.v1.shard_pb2 import Spaces
from resight.v1.topics_pb2 import Tracklet
from resight.v1.types_pb2 import Embedding
from resight.vocabulary import KINDS, Kind

log = logging.getLogger(__name__)

_PLACE = "embedders", "spaces"
_WATCH_SECONDS = 0.5
_RETRY_SECONDS = 10


def wanted_vectors(spaces: Spaces) -> list[tuple[str, str]]:
    """Pairs of a kind and a space. Those that searches need come first."""
    return [*spaces.current.items(), *spaces.coming.items()]


def _fingerprints(spaces: Spaces) -> set[str]:
    return {space for _, space in wanted_vectors(spaces)}


def _section(space: str) -> str:
    return f"embedder:{space}"


class ClusterEmbedders:
    """`loaded` is the latest of the cluster's choices whose engines are all ready in this process."""

    def __init__(self, site: Site, requested: Bundle | None, models: Models) -> None:
        """The first service to start sets the cluster's embedders, and the others take those."""
        self._site, self._store, self._models = site, site.store, models
        own = {kind: embedder_for(kind, requested) for kind in KINDS}
        self._bundles = {bundle.manifest.fingerprint: bundle for bundle in own.values()}
        self.loaded = Spaces(current={kind: bundle.manifest.fingerprint for kind, bundle in own.items()})
        self.failure = Spaces(), ""  # the last choice that could not be loaded, and why
        self.loaded = site.persist(self._load_first)
        if requested and requested.manifest.fingerprint not in self.loaded.coming.values():
            check_embedder(requested, self.bundles(self.loaded), gallery="This cluster's gallery")

    def read(self) -> Spaces:
        return Spaces.FromString(self._stored())

    def latest(self) -> Spaces:
        """While Redis is away, it goes by what it last knew."""
        with suppress(OutageError):
            return self.read()
        return self.loaded

    def change(self, edit: Callable[[Spaces], None]) -> Spaces:
        while True:
            stored = self._stored()
            spaces = Spaces.FromString(stored)
            edit(spaces)
            if self._store.swap(*_PLACE, stored, spaces.SerializeToString()):
                return spaces

    def bundles(self, spaces: Spaces) -> dict[Kind, Bundle]:
        return {kind: self._bundle(spaces.current[kind]) for kind in KINDS}

    def embed(self, space: str, tracklets: Sequence[Tracklet]) -> list[Embedding]:
        return embed_afresh(self._models.embedder(self._bundle(space)), tracklets)

    def publish(self, bundle: Bundle, *, anew: bool = False) -> None:
        """Refuses a bundle that cannot run here, or whose files the others could not use.

        With `anew`, its thresholds replace those that the cluster had for the same weights.
        """
        section = _section(bundle.manifest.fingerprint)
        self._models.embedder(bundle)
        if anew or self._store.get(section, MANIFEST) is None:
            self._store.put_all(section, contents_of(bundle))

    def watch(self) -> None:
        """Until the service stops. It needs a thread of its own, since compiling an engine takes long."""
        spaces = self.loaded
        while not self._site.stopping.wait(_WATCH_SECONDS):
            try:
                latest = self.read()
                for space in _fingerprints(spaces) - _fingerprints(latest):
                    self._store.clear(_section(space))
                spaces = latest
                self._load(spaces)
            except OutageError:
                continue  # renewing the presence tells of it
            except (ResightError, OSError) as error:
                log.error("The cluster's embedder cannot be loaded: %s", error)
                self.failure = spaces, str(error)
                self._site.stopping.wait(_RETRY_SECONDS)
                continue
            if spaces.current != self.loaded.current:
                log.info("Now embedding with %s.", " and ".join({*map(str, self.bundles(spaces).values())}))
            self.loaded, self.failure = spaces, (Spaces(), "")

    def _stored(self) -> bytes:
        while (stored := self._store.get(*_PLACE)) is None:  # a new cluster, or Redis has lost its data
            self._store.swap(*_PLACE, None, self._load(self.loaded).SerializeToString())
        return stored

    def _load_first(self) -> Spaces:
        """A coming embedder that cannot run here must not keep the service down; `watch` reports it."""
        spaces = self.read()
        try:
            return self._load(spaces)
        except OutageError:
            raise
        except ResightError:
            return self._load(Spaces(current=spaces.current))

    def _load(self, spaces: Spaces) -> Spaces:
        for space in _fingerprints(spaces):
            agreed = self._store.get(_section(space), MANIFEST)
            if agreed and agreed != (self._bundle(space).folder / MANIFEST).read_bytes():
                self._bundles[space] = self._fetch(space)
            self.publish(self._bundle(space))
        return spaces

    def _bundle(self, space: str) -> Bundle:
        if space not in self._bundles:
            self._bundles[space] = self._fetch(space)
        return self._bundles[space]

    def _fetch(self, space: str) -> Bundle:
        files = self._store.items(_section(space))
        if MANIFEST not in files:
            raise OutageError(f"Redis lacks the embedder {space}; start a service that has it as --embedder.")
        # Named by the whole manifest, whose thresholds the fingerprint leaves out.
        folder = cache_folder() / "bundles" / f"cluster-{hashlib.sha256(files[MANIFEST]).hexdigest()[:16]}"
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                with atomically(folder) as draft:
                    draft.mkdir()
                    (draft / MANIFEST).write_bytes(files[MANIFEST])
                    for name in Bundle.open(draft).files:
                        (draft / name).write_bytes(files[name])
        return Bundle.open(folder)

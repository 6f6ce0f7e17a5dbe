"""Changes a cluster's embedder: every matcher embeds its sightings, and then one write to Redis switches."""

from collections.abc import Iterator

from resight.cluster.embedders import ClusterEmbedders
from resight.cluster.search import Shards
from resight.cluster.site import Site, StoppedError
from resight.embedded.answers import reembed_response
from resight.errors import OutageError, ResightError
from resight.inference.bundle import Bundle
from resight.matcher.spaces import spaces_of
from resight.registry.members import present
from resight.v1.matcher_pb2 import ReembedResponse
from resight.v1.shard_pb2 import CountEmbeddedRequest, Spaces

_POLL_SECONDS = 0.5


def reembed(
    site: Site, shards: Shards, embedders: ClusterEmbedders, bundle: Bundle
) -> Iterator[ReembedResponse]:
    """If the caller goes away the matchers work on, and the next call switches."""
    goal = spaces_of(bundle)

    def announce(spaces: Spaces) -> None:
        for kind, space in goal.items():
            spaces.coming.pop(kind, None)
            if spaces.current[kind] != space:
                spaces.coming[kind] = space

    def still_wanted(spaces: Spaces) -> Spaces:
        if any(spaces.coming.get(kind, spaces.current[kind]) != space for kind, space in goal.items()):
            raise ResightError(f"Another `resight reembed` has chosen an embedder in place of {bundle}.")
        return spaces

    def switch(spaces: Spaces) -> None:
        still_wanted(spaces).current.update(goal)
        announce(spaces)

    embedders.publish(bundle, anew=True)
    for step in announce, switch:
        embedders.change(step)
        while True:
            progress, settled = _survey(site, shards, still_wanted(embedders.read()), bundle)
            yield progress
            if settled:
                break
            if site.stopping.wait(_POLL_SECONDS):
                raise StoppedError


def _survey(site: Site, shards: Shards, spaces: Spaces, bundle: Bundle) -> tuple[ReembedResponse, bool]:
    """The progress, and whether every running matcher holds just the vectors that `spaces` calls for."""
    progress, settled, running = reembed_response(bundle, 0, 0), True, present(site.store, "matcher")
    for name, partitions in shards.partitions().items():
        if name not in running:
            progress.incomplete.append(f"shard {name}")
            continue
        request = CountEmbeddedRequest(partitions=partitions, spaces=spaces, counted=spaces_of(bundle))
        try:
            answer = shards.named(name).count_embedded(request)
        except OutageError:  # it will answer later, or cease to be present
            settled = False
            continue
        progress.done += answer.done
        progress.total += answer.total
        settled &= answer.settled
    return progress, settled

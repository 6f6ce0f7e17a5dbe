from typing import Annotated

import typer


def shards(
    remove: Annotated[
        str | None, typer.Option(metavar="NAME", help="Move this matcher's partitions to the others.")
    ] = None,
) -> None:
    """Show which matcher answers for which partitions. RESIGHT_REDIS names the cluster."""
    from resight.cluster.settings import Settings
    from resight.registry.members import present
    from resight.registry.shard_map import change_map, read_map

    store = Settings.from_environment().store()
    current = change_map(store, lambda each: each.remove(remove)) if remove else read_map(store)
    running, owned = present(store, "matcher"), current.by_owner()
    for name in sorted({*current.matchers, *owned}):
        coming = sorted(current.wanted_by(name) - {*owned.get(name, ())})
        state = "running" if name in running else "not running"
        leaving = "" if name in current.matchers else ", leaving"
        reading = f"\treading {coming}" if coming else ""
        print(f"{name}\t{state}{leaving}\tanswers for {owned.get(name, [])}{reading}")

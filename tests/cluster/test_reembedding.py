import shutil
import sqlite3
from contextlib import closing

import pytest

import resight
from resight.cluster.settings import Settings
from resight.inference.bundle import Bundle
from resight.matcher.database import DATABASE
from tests.scenes import HALL_START, RED, block
from tests.small_models import with_lower_thresholds, write_other_embedder
from tests.waiting import eventually

pytestmark = pytest.mark.cluster


def test_a_cluster_changes_its_embedder_and_every_shard_follows(cluster, passers, small_models, tmp_path):
    def answer(gallery):
        return gallery.search(block(RED), all=True, top=100, cameras=["north", "south"])

    def whole(*expected):
        result = answer(client)
        assert result.incomplete or result in expected
        return not result.incomplete

    def spaces_in(name):
        found = set()
        for path in (cluster.folder / name).glob(f"partitions/*/{DATABASE}"):
            with closing(sqlite3.connect(path)) as database:
                found |= {space for (space,) in database.execute("SELECT space FROM vectors")}
        return found

    def interrupt(*_):
        raise KeyboardInterrupt

    first, other = small_models["embedder"], write_other_embedder(tmp_path / "other")
    old_space, new_space = (Bundle.open(each).manifest.fingerprint for each in (first, other))
    with resight.open(tmp_path / "afresh", **small_models | {"embedder": other}) as afresh:
        for camera in "north", "south":
            afresh.index(passers.video, camera=camera, start=HALL_START)
        old, new = answer(passers.gallery), answer(afresh)
    assert old != new

    cluster.start("matcher")
    del cluster.variables["RESIGHT_EMBEDDER"]  # the others ship another embedder, as after an upgrade
    second = cluster.start("ingest", "detector", "embedder", "matcher-2")["matcher-2"]
    store = Settings(
        redis=cluster.variables["RESIGHT_REDIS"], prefix=cluster.variables["RESIGHT_PREFIX"]
    ).store()
    with cluster.client() as client:
        eventually(lambda: "Now answering" in second.log.read_text())
        client.index(passers.video, camera="north", start=HALL_START)
        client.index(passers.video, camera="south", start=HALL_START)
        assert whole(old)
        assert second.stop() == 0
        with cluster.client("ingest") as forwarded:
            result = forwarded.reembed(other)
        assert (result.sightings, result.incomplete) == (6, ["shard matcher-2"])
        assert client.embed([block(RED)]).shape == (1, 6)
        eventually(lambda: not store.items(f"embedder:{old_space}"))

        for lose_disk in False, True:
            if lose_disk:
                second.kill()
                shutil.rmtree(cluster.folder / "matcher-2")
            second.start()
            eventually(lambda: whole(new))
            eventually(lambda: spaces_in("matcher-2") == {new_space})

        with pytest.raises(KeyboardInterrupt):
            client.reembed(first, progress=interrupt)
        eventually(lambda: spaces_in("matcher-2") == {old_space, new_space})
        assert whole(new)
        client.index(passers.video, camera="west", start=HALL_START)
        client.reembed(first, progress=lambda *_: whole(new, old) or pytest.fail("The change made a gap."))
        assert whole(old)
        west = client.search(block(RED), all=True, cameras="west")
        assert len(west.matches) == west.searched == 6
        others = client.search(sightings=west.matches[0].sighting_id, rerank=True, top=100)
        assert len(others.matches) == others.searched // 2 == 8
        assert spaces_in("matcher") == spaces_in("matcher-2") == {old_space}
        client.reembed(with_lower_thresholds(first, cluster.folder / "lenient"))
        eventually(lambda: client.search(block(RED)).matches[0].threshold < 0.3)

import shutil
from dataclasses import replace

import pytest
from redis import Redis

import resight
from deploy.local import servers
from resight.cluster.settings import Settings
from resight.watching.watchlist import Watchlist
from tests.receiver import receiver, verified
from tests.scenes import HALL_START, RED, block
from tests.waiting import eventually

pytestmark = pytest.mark.cluster


def test_a_cluster_finds_routes_and_raises_each_alert_once(cluster, passers):
    with servers.redis(cluster.folder / "redis") as redis, receiver() as hook:
        cluster.variables["RESIGHT_REDIS"] = redis.address
        cluster.start()
        token = cluster.access().create_token("operator", name="night desk").secret
        with (
            cluster.client("ingest") as admin,
            resight.Client(cluster["embedder"].address, token=token) as ana,
        ):
            admin.index(passers.video, camera="north", start=HALL_START)
            red = passers.sightings[0]
            assert ana.sighting(red) == passers.gallery.sighting(red)
            entry = ana.add_watch(sightings=red, label="the red one", reason="a test")
            secret = admin.add_webhook(hook.url).secret
            admin.index(passers.video, camera="south", start=HALL_START)
            stream = ana.alerts(follow=True)
            alerts = [next(stream) for _ in range(3)]
            assert (entry.made_by, {alert.camera for alert in alerts}) == ("night desk", {"south"})

            route = ana.route(block(RED))
            assert route == replace(passers.gallery.route(block(RED)), made=route.made, made_by="night desk")
            admin.set_travel_time("north", "south", min_seconds=60, max_seconds=90)
            assert (len(route.stops), len(ana.route(block(RED)).stops)) == (6, 3)
            assert admin.learn_travel_times() == []

            eventually(lambda: not admin.webhooks()[0].waiting)
            cluster["matcher"].kill()
            shutil.rmtree(cluster.folder / "matcher")
            cluster["matcher"].start().wait_until_open()
            eventually(lambda: not admin.search(block(RED)).incomplete)
            admin.index(passers.video, camera="west", start=HALL_START)
            alerts += [next(stream) for _ in range(3)]  # the replay came first, and raised none
            assert [alert.camera for alert in alerts] == ["south"] * 3 + ["west"] * 3
            eventually(lambda: len(hook.calls) == 6)
            assert [verified(call, secret)["id"] for call in hook.calls] == [alert.id for alert in alerts]

            def on_disk():
                files = (cluster.folder / "redis").rglob("*.*")
                return any(alerts[0].id.encode() in file.read_bytes() for file in files)

            with Redis("127.0.0.1", redis.port) as raw:
                raw.config_set("rdbcompression", "no")  # or a snapshot could hide it
                raw.save()
            assert on_disk()
            Watchlist(
                Settings(redis=redis.address, prefix=cluster.variables["RESIGHT_PREFIX"]).store()
            ).forget([red.sighting_id])
            assert (ana.watches(), list(ana.alerts())) == ([], [])
            assert not on_disk()

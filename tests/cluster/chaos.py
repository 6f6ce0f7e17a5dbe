"""Kills one process while a recording is being indexed, and compares the result with one process's."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.scenes import HALL_START
from tests.waiting import eventually


def survive(victim, delay_seconds, client, alone, video, camera):
    """`client` must not talk to the victim. Returns whether the kill came before the upload had ended."""
    alone.index(video, camera=camera, start=HALL_START)
    with ThreadPoolExecutor(1) as pool:
        # An upload dies with the service that takes it, and its user sends it again.
        upload = pool.submit(eventually, lambda: client.index(video, camera=camera, start=HALL_START), 120)
        eventually(lambda: upload.done() or any(client.sightings(cameras=camera)), 120)
        time.sleep(delay_seconds)
        in_time = not upload.done()
        victim.kill()
        victim.start().wait_until_open()
        upload.result()
    held = eventually(lambda: list(client.sightings(paths=True)))
    assert held == list(alone.sightings(paths=True))
    return in_time

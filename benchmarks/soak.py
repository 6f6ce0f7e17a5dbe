"""`resight serve` under searches, with RTSP cameras that come, go and drop. It counts what piles up."""

import argparse
import gc
import itertools
import multiprocessing
import os
import signal
import statistics
import tempfile
import threading
import time
from collections import Counter, deque
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

import resight
from benchmarks.footage import Footage, data_folder
from deploy.local.servers import free_port
from resight.cli.serve import serve
from tests.cameras import PASSWORD, replaying, rtsp_server
from tests.scenes import RED, block, write_passers, write_video
from tests.serving import new_token
from tests.small_models import write_small_models
from tests.waiting import eventually

_ROWS = 6


def use(address: str, token: str, video: Path, cameras: int, turn_seconds: float) -> None:
    """Each turn, a camera with a new name replaces the oldest. Every fourth, the video is cut for all."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    names, query = deque[str](), block(RED)
    with (
        suppress(KeyboardInterrupt),
        rtsp_server(video.parent) as rtsp,
        resight.Client(address, token=token) as gallery,
        ExitStack() as stream,
    ):
        rtsp.wait_until_open()
        eventually(lambda: gallery.tokens(), seconds=600)
        gallery.add_watch(query, crop=True, label="soak", reason="soak")
        for turn in itertools.count():
            if turn % 4 == 0:
                stream.close()
                stream.enter_context(replaying(video, f"rtsp://{rtsp.address}/video"))
            if names:
                gallery.remove_camera(names.popleft())
            while len(names) < cameras:
                names.append(f"camera {turn}.{len(names)}")
                gallery.add_camera(names[-1], f"rtsp://admin:{PASSWORD}@{rtsp.address}/video")
            time.sleep(turn_seconds)
            with suppress(resight.InputError):  # nobody has been seen yet
                gallery.search(query, crop=True, reason="soak")


def census() -> dict[str, float]:
    kinds = Counter(type(each).__name__ for each in gc.get_objects())
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "Memory, MB": resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6,
        "Threads": len(list(Path("/proc/self/task").iterdir())),
        "Open files": len(list(Path("/proc/self/fd").iterdir())),
        "Tracks": kinds["Track"],
        "Trackers": kinds["Cascade"],
        "Python objects": kinds.total(),
    }


def report(folder: Path, seconds: float, user: multiprocessing.Process) -> None:
    """Each row has the medians of twenty counts. Ends the server afterwards."""
    try:
        with resight.open(folder) as gallery:
            eventually(gallery.cameras, seconds=600)
        columns = ["Minutes", *census(), "CPU seconds", "Sightings"]
        print(f"| {' | '.join(columns)} |\n|{'--:|' * len(columns)}")
        began = time.monotonic()
        for row in range(_ROWS):
            counts, spent = [], time.process_time()
            for step in range(1, 21):
                time.sleep(max(0, began + (row + step / 20) * seconds / _ROWS - time.monotonic()))
                counts.append(census().values())
            if not user.is_alive():
                raise RuntimeError("The cameras' process has failed.")
            with resight.open(folder) as gallery:
                stored = sum(1 for _ in gallery.sightings())
            medians = map(statistics.median, zip(*counts, strict=True))
            figures = (time.monotonic() - began) / 60, *medians, time.process_time() - spent, stored
            print(f"| {' | '.join(f'{figure:,.0f}' for figure in figures)} |", flush=True)
    finally:
        user.terminate()
        user.join()
        os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--cameras", type=int, default=2)
    parser.add_argument("--turn-seconds", type=float, default=20)
    parser.add_argument("--drawn", action="store_true", help="drawn video and tiny models, for many cameras")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, address = Path(name), f"127.0.0.1:{free_port()}"
        if options.drawn:
            models = write_small_models(scratch / "models")
            frames = Footage("", write_passers(scratch / "passers.mp4", 10), []).frames()
        else:
            models = {}
            frames = islice(
                Footage("", data_folder() / "clips/one-by-one-person-detection.mp4", []).frames(), 450
            )
        video = write_video(scratch / "video.mp4", frames, g="20", bf="0", preset="veryfast")
        arguments = address, new_token(scratch / "site"), video, options.cameras, options.turn_seconds
        user = multiprocessing.get_context("spawn").Process(target=use, args=arguments)
        user.start()
        threading.Thread(target=report, args=(scratch / "site", 60 * options.minutes, user)).start()
        serve(listen=address, console_address="127.0.0.1:0", data=scratch / "site", **models)


if __name__ == "__main__":
    main()

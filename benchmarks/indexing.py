"""`resight index` on PETS, beside the same engines run on every frame and every box; and its memory."""

import argparse
import tempfile
import time
from pathlib import Path

import av

import resight
from benchmarks.footage import Footage, people_tracks, pets, score_tracks
from benchmarks.process import run_resight
from resight.boxes import cut
from resight.detector.cascade import Pace
from resight.detector.stage import DetectorStage
from resight.embedded.indexer import Indexer
from resight.embedder.stage import EmbedderStage
from resight.inference.catalog import SHIPPED_EMBEDDER, find_bundle
from resight.inference.models import Models
from resight.ingest.recording import Recording
from resight.matcher.stage import MatcherStage
from resight.vocabulary import DEFAULT_DETECTOR


def every_frame(footage: Footage, folder: Path) -> float:
    """Fills a gallery from detections of every frame. Returns the time of decoding and models alone."""
    models = Models()
    detector = models.detector(find_bundle(DEFAULT_DETECTOR, "detector"))
    embedder = models.embedder(find_bundle(SHIPPED_EMBEDDER, "embedder"))
    detections, start = [], time.perf_counter()
    for frame in footage.frames():
        (found,) = detector.detect([frame])
        if found.confident.any():
            embedder.embed(cut(frame, box) for box in found.boxes[found.confident])
        detections.append(found)
    seconds = time.perf_counter() - start

    replay = iter(detections)
    tracking = DetectorStage(lambda pictures: [next(replay) for _ in pictures], Pace(0, 0, 0))
    indexer = Indexer(
        folder, lambda: [tracking, EmbedderStage(lambda _: embedder), MatcherStage(folder)], detector=""
    )
    indexer.upload(Recording(footage.path).events())
    indexer.close()
    return seconds


def repeat(video: Path, times: int, out: Path) -> Path:
    """The same packets over and over, as one video."""
    with av.open(str(out), "w") as target:
        offset = 0
        for _ in range(times):
            with av.open(str(video)) as source:
                original = source.streams.video[0]
                stream = target.streams[0] if offset else target.add_stream_from_template(original)
                stream.time_base = original.time_base
                for packet in filter(lambda packet: packet.size, source.demux(original)):
                    packet.stream, packet.pts, packet.dts = stream, offset, offset
                    target.mux(packet)
                    offset += 1
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-memory", action="store_true", help="skip the long video and the first run")
    options, footage = parser.parse_args(), pets()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # A child's peak memory counts from its parent's, so commands run before this process loads models.
        run_resight("index", footage.path, "--data", scratch / "warm")
        cost = run_resight("index", footage.path, "--data", scratch / "cascade")
        if not options.no_memory:
            long = run_resight(
                "index", repeat(footage.path, 10, scratch / "long.avi"), "--data", scratch / "long"
            )
            first = run_resight(
                "index", footage.path, "--data", scratch / "first", RESIGHT_CACHE=f"{scratch}/cache"
            )
            print("| Run | Seconds | Peak memory, MB |\n|---|--:|--:|")
            for title, each in {"PETS": cost, "PETS ten times over": long, "PETS, first run": first}.items():
                print(f"| {title} | {each.seconds:.1f} | {each.peak_megabytes:,.0f} |")
        times = {"every": every_frame(footage, scratch / "every"), "cascade": cost.seconds}
        print("\n| Indexing PETS | Seconds | Frames a second | Ratio | IDF1 |\n|---|--:|--:|--:|--:|")
        for key, title in ("every", "Every frame and every box"), ("cascade", "`resight index`"):
            with resight.open(scratch / key) as gallery:
                rate = gallery.recordings()[0].frames / times[key]
                idf1 = score_tracks(footage.labels, people_tracks(gallery))["IDF1"]
            ratio = times["every"] / times[key]
            print(f"| {title} | {times[key]:.1f} | {rate:.1f} | {ratio:.2f} | {idf1:.1f} |")


if __name__ == "__main__":
    main()

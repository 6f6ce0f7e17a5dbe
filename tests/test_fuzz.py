"""Sound input, mutated, through each parser. Only Resight's own errors may come out.

RESIGHT_FUZZ=100 runs a hundred times as long.
"""

import io
import os
import random
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from resight.arguments import query_of
from resight.boxes import cut
from resight.bus.parts import Joiner
from resight.cli.mask import _corners
from resight.cli.query import parse_box
from resight.cluster.messages import erasure_of, frame_event, sighting_event, tracklet_event
from resight.console.sealing import seal, unseal
from resight.detector import snapshot
from resight.detector.planner import Pace
from resight.detector.stage import DetectorStage
from resight.embedded.query import choose_subject
from resight.embedder.stage import EmbedderStage
from resight.errors import ResightError
from resight.inference.bundle import MANIFEST, Bundle
from resight.inference.models import Models
from resight.ingest.address import CameraAddress
from resight.ingest.recording import Recording
from resight.matcher import erasing
from resight.matcher.database import transaction
from resight.matcher.stage import MatcherStage, apply
from resight.names import check_name, check_reason, host_and_port, printable
from resight.pictures import decode_picture
from resight.privacy.polygons import check_polygons
from resight.times import local_text, parse_time, to_nanoseconds
from resight.uploads import check_times
from resight.v1.matcher_pb2 import Filter
from resight.v1.topics_pb2 import FrameEvent
from resight.v1.types_pb2 import Corner, Polygon
from resight.watching.webhooks import checked_url
from resight.wire import unpack_box
from tests.ingest.test_video import write
from tests.scenes import RED, BlockDetector, draw

LENGTH = int(os.environ.get("RESIGHT_FUZZ", "1"))
WORDS = [
    *"0123456789 .,:;-+/\\@%#?[]{}\"'_TZe\n\0٣²é\udce9",
    *("nan", "inf", "1e39", "1e-46", "null", "[]", "24", "60", "9" * 20, "9" * 5000, "/..", "PM", "UTC"),
]


def mutations(seeds, count):
    """Text gains awkward words; bytes mostly keep their length, so that offsets still lead somewhere."""
    chance = random.Random(0)
    for _ in range(count * LENGTH):
        value = chance.choice(seeds)
        for _ in range(chance.choice((1, 1, 2, 4))):
            start, length = chance.randint(0, len(value)), chance.choice((0, 1, 1, 2, 4))
            if isinstance(value, str):
                new = chance.choice([*WORDS, *[""] * 8])
            else:
                start = chance.choice((start, start % 200))  # headers come first
                new = chance.choice((bytes(length), b"\xff" * length, chance.randbytes(length), b""))
            value = value[:start] + new + value[start + length :]
        yield value


def fuzz(read, seeds, count):
    for seed in seeds:
        read(seed)
    for value in mutations(seeds, count):
        try:
            with suppress(ResightError):
                read(value)
        except Exception as error:
            error.add_note(f"The input was {value!r:.400}")
            raise


def read_time(text):
    moment = parse_time(text)
    assert to_nanoseconds(moment) in range(-(2**63), 2**63) and local_text(moment)


def read_box(text):
    picture = np.zeros((240, 320, 3), np.uint8)
    request = query_of([b"picture"], (), (), parse_box(text), False, Filter())
    assert cut(picture, unpack_box(choose_subject(picture, request, None).box)).size


def read_polygon(text):
    check_polygons([Polygon(corners=[Corner(x=x, y=y) for x, y in _corners(text)])])


def read_camera(text):
    address = CameraAddress(text)
    assert "@" not in address.origin
    assert all(reading.encode().count(b"@") <= 1 for reading in address.readings)


def read_name(text):
    assert printable(text).isprintable()
    check_name(text, of="camera")
    assert check_reason(text).encode()


def read_address(text):
    host, port = host_and_port(text)
    assert host.encode() and 0 <= port < 65536


def read_cookie(text):
    assert isinstance(unseal(text, "key"), str)


def read_part(text):
    joiner = Joiner()
    for offset, header in enumerate(["a 0 3", text, "a 2 3"]):
        if whole := joiner.add(offset, b"%d" % offset, [("part", header.encode(errors="surrogateescape"))]):
            assert whole[1] in b"012"


TEXTS = {
    read_time: [
        *("2027-01-05", "1900/1/1 2:30 PM", "21991231T235959.5-12", "2027-10-31 03:30:00 Europe/Paris"),
        *("2027-01-05T14:30:00Z", "2027.1.5_14-30-00 UTC+5:30"),
    ],
    read_box: ["120,40,60,180", "[-5.5, 0, 20, 1e3]", "319,239,1,1"],
    read_polygon: ["0,0 0.5,0 0.5,1 0,1"],
    read_camera: ["rtsp://me:p%40@ss@[::1]:554/a b?c=d", "https://cam.example/video"],
    read_name: ["вход 1"],
    read_address: ["127.0.0.1:50051", "[::1]:0"],
    read_cookie: [seal("resight_token", "key")],
    read_part: ["a 1 3"],
    checked_url: ["https://[::1]:8080/path?a=b", "http://hooks.example/a"],
}


@pytest.mark.parametrize("read", TEXTS)
def test_text(read):
    fuzz(read, TEXTS[read], 1500)


def test_manifests(tmp_path, small_models):
    def read(text):
        (tmp_path / MANIFEST).write_bytes(text.encode(errors="surrogateescape"))
        Bundle.open(tmp_path)

    fuzz(read, [(small_models[task] / MANIFEST).read_text() for task in ("detector", "embedder")], 300)


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize(
    "form", ["JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP", "AVIF", "TGA", "PPM", "JPEG2000"]
)
def test_pictures(form, monkeypatch):
    def read(data):
        picture = decode_picture(data)
        assert picture.size and (picture.shape[2:], picture.dtype) == ((3,), np.uint8)

    monkeypatch.setattr("resight.pictures.MAX_PICTURE_PIXELS", 100_000)  # for speed
    stream, exif = io.BytesIO(), Image.Exif()
    exif[274] = 6
    Image.fromarray(draw((RED, 4, 4))[:16, :16]).save(stream, form, exif=exif)
    fuzz(read, [stream.getvalue()], 100)


def stage():
    return DetectorStage(BlockDetector(), Pace())


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.ts", "libx264"),
        ("a.mkv", "libx264"),
        ("a.flv", "libx264"),
        ("a.avi", "mpeg4"),
    ],
)
def test_videos(tmp_path, name, codec):
    def read(data):
        path.write_bytes(data)
        events = list(Recording(path).events())
        check_times(packet.capture_time_ns for event in events for packet in event.chunk.packets)
        assert not stage().process(events)[-1].end.failure

    path = write(tmp_path / name, codec, count=6, size=(32, 24))
    fuzz(read, [path.read_bytes()], 20)


@pytest.fixture(scope="module")
def chunk(tmp_path_factory):
    video = write(tmp_path_factory.mktemp("fuzz") / "a.mp4", count=3, size=(160, 120), bf="0", crf="40")
    return next(Recording(video).events())


def test_chunks(chunk):
    def read(data):
        results = stage().process([frame_event("files", data)])
        assert not any(each.end.failure for each in results)

    fuzz(read, [chunk.SerializeToString()], 100)


def test_checkpoints(chunk):
    (working := stage()).process([chunk])
    fuzz(snapshot.unpack, [snapshot.pack([*working.open.values()])], 100)


def test_the_later_topics(chunk, small_models, tmp_path):
    model = Models(precision="fp32").embedder(Bundle.open(small_models["embedder"]))
    embedder = EmbedderStage(lambda _: model)
    tracklet = stage().process([chunk, FrameEvent(source=chunk.source, end={})])[0]
    tracklet.tracklet.ClearField("scene_jpeg")  # so that most mutations fall on the fields
    (sighting,) = embedder.process([tracklet])
    erasure = erasing.erasure_of(sighting.source, 0, sighting.sighting.tracklet)
    MatcherStage(tmp_path).process([sighting])

    def undone(change):
        with transaction(tmp_path, write=True) as database:
            database.execute("SAVEPOINT fuzz")
            change(database)
            database.execute("ROLLBACK TO fuzz")

    for message, read in (
        (tracklet, lambda data: embedder.process([tracklet_event(data)])),
        (sighting, lambda data: undone(lambda database: apply(database, sighting_event(data)))),
        (erasure, lambda data: undone(lambda db: erasing.impose(db, [erasure_of(data)], publish=False))),
    ):
        fuzz(read, [message.SerializeToString()], 200)

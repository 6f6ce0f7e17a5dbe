"""The stated limits: what is just within them works, and what is past them is refused cheaply."""

import io
import json
import re
import struct
import subprocess
import sys
import zlib
from fractions import Fraction

import av
import grpc
import pytest
from PIL import Image

import resight
from resight.v1.matcher_pb2 import SearchRequest
from resight.v1.matcher_pb2_grpc import MatcherServiceStub
from resight.vocabulary import MAX_PICTURE_BYTES, MAX_TOP
from tests.ingest.test_video import enlarged, write
from tests.scenes import RED, block
from tests.serving import new_token, server_of

linux = pytest.mark.skipif(sys.platform != "linux", reason="linux: it reads /proc")

# Prints what became of each file, and by how many MiB the peak of memory had risen by then.
READER = """
import json, re, sys
from pathlib import Path
from resight.detector.decoder import Decoder
from resight.errors import InputError
from resight.ingest.recording import Recording
from resight.pictures import read_picture

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) >> 10

def read(path):
    if path.suffix in (".png", ".jpg"):
        return read_picture(path).shape[:2]
    decoder = Decoder()
    return [frame.shape for event in Recording(path).events() for frame in decoder.decode(event.chunk)]

before = peak()
for name in sys.argv[1:]:
    try:
        outcome = read(Path(name))
    except InputError as error:
        outcome = str(error)
    print(json.dumps([outcome, peak() - before]))
"""


def read_in_a_child(*paths):
    done = subprocess.run([sys.executable, "-c", READER, *paths], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    outcomes, rises = zip(*map(json.loads, done.stdout.splitlines()), strict=True)
    return outcomes, max(rises)


def png(picture):
    stream = io.BytesIO()
    picture.save(stream, "PNG", compress_level=1)
    return stream.getvalue()


def black_jpeg(width, height):
    stream = io.BytesIO()
    Image.new("L", (width, height)).save(stream, "JPEG")
    return stream.getvalue()


def declaring(width, height):
    data, header = png(Image.new("RGB", (8, 8))), b"IHDR" + struct.pack(">II5B", width, height, 8, 2, 0, 0, 0)
    return data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]


def h264_declaring(small, width, height):
    """With another sequence parameter set, whose numbers are in exponential Golomb code."""

    def golomb(*numbers):
        return "".join(f"{n + 1:b}".zfill(2 * (n + 1).bit_length() - 1) for n in numbers)

    bits = f"{golomb(0, 0, 2, 1)}0{golomb(width // 16 - 1, height // 16 - 1)}11001".ljust(56, "0")
    parameters = b"\x67\x42\xc0\x3e" + int(bits, 2).to_bytes(7).rstrip(b"\0")
    return re.sub(rb"(?s)(?<=\0\0\x01)\x67.*?(?=\0\0\0\x01)", lambda _: parameters, small)


def wrapped(path, h264):
    bare = av.open(io.BytesIO(h264), "r", "h264", {"max_pixels": "100000"})
    with bare, av.open(path, "w") as container:
        stream = container.add_stream_from_template(bare.streams.video[0])
        stream.cctx.width, stream.cctx.height = 320, 240
        for number, packet in enumerate(packet for packet in bare.demux() if packet.size):
            packet.time_base, packet.pts, packet.dts, packet.stream = Fraction(1, 25), number, number, stream
            container.mux(packet)
    return path


@pytest.fixture(scope="module")
def h264(tmp_path_factory):
    return write(tmp_path_factory.mktemp("limits") / "a.h264", count=10, preset="ultrafast").read_bytes()


@linux
def test_what_is_past_a_limit_is_refused_in_little_memory(tmp_path, h264):
    files = {
        "just.png": (declaring(12_000, 10_001), "120,000,000 pixels"),
        "far.png": (declaring(2**31 - 1, 2**31 - 1), "120,000,000 pixels"),
        "thin.png": (declaring(65_501, 70), "65,500 a side"),
        "just.jpg": (enlarged(black_jpeg(8, 8), 10_955), "120,000,000 pixels"),
        "just.mjpeg": (black_jpeg(8192, 8193), "67,108,864 pixels"),
        "long.png": (b"", "64 MiB"),
    }
    for name, (data, _) in files.items():
        (tmp_path / name).write_bytes(data)
    with (tmp_path / "long.png").open("wb") as sparse:
        sparse.truncate(8 << 30)
    for name in "just.ts", "just.mkv", "just.flv", "just.mpg":
        files[wrapped(tmp_path / name, h264_declaring(h264, 8192, 8208)).name] = None, "67,108,864 pixels"
    outcomes, rise = read_in_a_child(*(tmp_path / name for name in files))
    for (_, limit), outcome in zip(files.values(), outcomes, strict=True):
        assert limit in outcome
    assert rise < 150


@linux
def test_frames_that_grow_past_the_limit_are_skipped_in_little_memory(tmp_path, h264):
    video = wrapped(tmp_path / "a.ts", h264 * 6 + h264_declaring(h264, 16_000, 16_000) + h264)
    (shapes,), rise = read_in_a_child(video)
    assert shapes == [[240, 320]] * 70
    assert rise < 200


@linux
def test_the_largest_picture_and_frame_are_read_without_a_warning(tmp_path):
    (tmp_path / "a.png").write_bytes(png(Image.new("1", (12_000, 10_000))))
    (tmp_path / "a.mjpeg").write_bytes(black_jpeg(8192, 8192))
    assert read_in_a_child(tmp_path / "a.png", tmp_path / "a.mjpeg")[0] == ([10_000, 12_000], [[8192, 8192]])


def test_a_server_takes_the_largest_picture_and_the_longest_list_and_no_more(tmp_path, small_models):
    picture = png(Image.fromarray(block(RED)))
    with resight.open(tmp_path, **small_models) as gallery:
        gallery.index(write(tmp_path / "a.mp4"))
    token = new_token(tmp_path)
    with (
        server_of(tmp_path, **small_models) as address,
        resight.Client(address, token=token) as client,
        grpc.insecure_channel(address) as channel,
    ):
        largest = picture.ljust(MAX_PICTURE_BYTES, b"\0")
        assert len(client.search(largest, top=MAX_TOP, all=True).matches) == 1
        with pytest.raises(resight.InputError, match="64 MiB"):
            client.search(largest + b"\0")
        with pytest.raises(resight.InputError, match="1000"):
            client.search(picture, top=MAX_TOP + 1)
        for request, code in (
            (SearchRequest(picture=picture, top=MAX_TOP + 1), grpc.StatusCode.INVALID_ARGUMENT),
            (SearchRequest(picture=largest + bytes(2 << 20)), grpc.StatusCode.RESOURCE_EXHAUSTED),
        ):
            with pytest.raises(grpc.RpcError) as refusal:
                MatcherServiceStub(channel).Search(request, metadata=[("authorization", f"Bearer {token}")])
            assert refusal.value.code() == code

"""Video as recorders and phones write it, and as disks and networks leave it."""

import os
import re
from fractions import Fraction

import av
import numpy as np
import pytest

from resight.detector.decoder import Decoder
from resight.errors import InputError
from resight.ingest.recording import Recording
from tests.scenes import RED, draw

FRAMES = [draw((RED, 5 * n, 100)) for n in range(50)]
STEP = 40  # milliseconds


def write(
    path, codec="libx264", *, count=12, pixels="yuv420p", size=(320, 240), times=None, sound=0, mux=None,
    tags=None, mirrored=None, **options,
):  # fmt: skip
    """The block is 5 pixels further right in each frame. `sound` seconds of silence are the first stream."""
    fast = {
        "libx264": {"preset": "superfast"},
        "libx265": {"preset": "ultrafast"},
        "libvpx": {"cpu-used": "8"},
    }
    with av.open(str(path), "w", container_options=mux or {}) as container:
        container.metadata.update(tags or {})
        audio = container.add_stream("mp2", rate=32000, layout="mono") if sound else None
        stream = container.add_stream(codec, rate=25, options={"g": "10", **fast.get(codec, {}), **options})
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = *size, pixels
        if times:
            stream.time_base = stream.cctx.time_base = Fraction(1, 1000)
        if mirrored is not None:  # after so many quarter turns
            stream.set_display_rotation(90 * mirrored, hflip=True)
        for number, picture in enumerate(FRAMES[:count]):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24").reformat(*size, pixels)
            if times:
                frame.pts, frame.time_base = times[number], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 32000 * sound), np.int16), "s16", "mono")
            silence.sample_rate, silence.pts = 32000, 0
            container.mux([*audio.encode(silence), *audio.encode()])
    return path


class Played:
    def __init__(self, path):
        recording, decoder = Recording(path), Decoder()
        events = list(recording.events())
        self.frames = [frame for event in events for frame in decoder.decode(event.chunk)]
        self.frames += decoder.flush()
        self.damaged = max(events[-1].end.damaged, decoder.damaged)
        self.times = [round((frame.time_ns - recording.source.start_time_ns) / 1e6) for frame in self.frames]

    def shown(self, place):
        """Which of FRAMES it is."""
        picture = self.frames[place].picture.astype(int)
        row = picture[len(picture) * 125 // 240]
        return round((np.flatnonzero(row[:, 0] - row[:, 1] > 70).mean() - 9.5) / 5)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("ten-bit.mp4", "libx264", {"pixels": "yuv420p10le"}),
        ("camera.avi", "mjpeg", {"pixels": "yuvj422p"}),
        ("reordered.mpg", "mpeg2video", {"bf": "2"}),
        ("few-stamps.mpg", "libx264", {}),
        ("decoding-stamps.asf", "libx264", {}),
        ("open-groups.mkv", "libx264", {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}),
        ("fragments.mp4", "libx264", {"mux": {"movflags": "frag_keyframe+empty_moov"}}),
        ("interlaced.ts", "libx264", {"flags": "+ildct+ilme"}),
        ("wide-pixels.mp4", "libx264", {"size": (160, 240), "aspect": "2"}),
        ("absurd-pixels.mp4", "libx264", {"aspect": "9"}),
        ("mislabelled.mp4", "libx264", {"colorspace": "ycgco"}),
        ("longer-sound.mkv", "libx264", {"sound": 3}),
        ("streamed.mkv", "libx264", {"sound": 3, "mux": {"live": "1"}}),
        ("late.mkv", "libx264", {"times": range(5_000_000, 5_001_000, STEP)}),
        ("wrapping.ts", "libx264", {"times": range(95_443_500, 95_444_500, STEP)}),
        (os.fsdecode(b"caf\xe9 100%d.flv"), "libx264", {}),
    ],
    ids=lambda value: ascii(value) if isinstance(value, str) else "",
)
def test_it_plays_like_the_plain_file(tmp_path, caplog, name, codec, options):
    path = tmp_path / name
    played = Played(write(path.with_stem("plain"), codec, count=24, **options).rename(path))
    assert played.times == list(range(0, 24 * STEP, STEP))
    assert [played.shown(place) for place in range(24)] == list(range(24))
    assert {frame.shape for frame in played.frames} == {(240, 320)}
    assert (played.damaged, caplog.text) == (0, "")


def test_grey_footage_keeps_its_levels(tmp_path):
    picture = Played(write(tmp_path / "night.mkv", "ffv1", count=1, pixels="gray16le")).frames[0].picture
    assert np.abs(picture[:90] - FRAMES[0][:90].astype(int)).max() <= 1


@pytest.mark.parametrize("turns", range(4))
def test_a_mirrored_video_comes_out_as_a_player_shows_it(tmp_path, turns):
    picture = Played(write(tmp_path / "selfie.mp4", count=1, mirrored=turns)).frames[0].picture
    assert np.abs(picture - np.rot90(FRAMES[0], turns)[:, ::-1].astype(int)).mean() < 4


def test_of_several_video_streams_the_largest_is_read_and_that_is_said(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        streams = [container.add_stream("mpeg4", rate=25) for _ in range(2)]
        for stream, side in zip(streams, (32, 64), strict=True):
            stream.cctx.width = stream.cctx.height = side
        for stream in streams:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(FRAMES[0]), "rgb24")
            container.mux([*stream.encode(frame), *stream.encode()])
    assert [frame.shape for frame in Played(tmp_path / "a.mkv").frames] == [(64, 64)]
    assert "holds 2 video streams" in Recording(tmp_path / "a.mkv").assumptions[0]


def test_a_joined_part_with_another_stream_number_is_the_same_video(tmp_path):
    parts = write(tmp_path / "a.ts"), write(tmp_path / "b.ts", mux={"mpegts_start_pid": "300"})
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    times = Played(tmp_path / "both.ts").times
    assert times == pytest.approx(range(0, 24 * STEP, STEP), abs=STEP)  # FFmpeg misplaces a frame at the join


def test_a_new_size_brings_its_own_pixel_shape(tmp_path):
    parts = write(tmp_path / "a.ts"), write(tmp_path / "b.ts", size=(80, 120), aspect="2")
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert [frame.shape for frame in Played(tmp_path / "both.ts").frames] == [(240, 320)] * 12 + [
        (120, 160)
    ] * 12


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.flv", "a.ts"])
def test_a_recorder_that_waits_for_motion_has_lost_nothing(tmp_path, caplog, name):
    times = [STEP * n + 60_000 * (n > 22) + 60_000 * (n > 48) for n in range(50)]
    played = Played(write(tmp_path / name, count=50, times=times))
    assert (played.times, played.damaged, caplog.text) == (times, 0, "")


@pytest.mark.parametrize("error_seconds", [3600, -3600])
def test_one_wrong_timestamp_moves_no_other_frame(tmp_path, error_seconds):
    path = write(tmp_path / "a.ts", count=50, bf="0", times=range(7_200_000, 7_202_000, STEP))
    data = bytearray(path.read_bytes())
    stamp = [*re.finditer(rb"\x00\x00\x01\xe0..\x80\x80\x05", data, re.DOTALL)][15].end()
    data[stamp + 1] += round(error_seconds * 90_000 / 2**22)  # bits 29 to 22 of the 90 kHz count
    path.write_bytes(data)
    times = Played(path).times
    assert times[14] < times.pop(15) < times[15]
    assert times == [STEP * n for n in range(50) if n != 15]


def lost_seconds(caplog):
    (length,) = re.findall(r"has lost ([\d.]+) s at 0:0\d\.", caplog.text)
    return float(length)


@pytest.mark.parametrize(
    ("name", "codec", "mux"),
    [("a.mkv", "libx264", {}), ("a.webm", "libvpx", {}), ("a.avi", "mpeg4", {}), ("a.flv", "libx264", {}),
     ("a.mp4", "libx264", {"movflags": "faststart"})],
)  # fmt: skip
def test_a_cut_off_end_is_reported(tmp_path, caplog, name, codec, mux):
    path = write(tmp_path / name, codec, count=50, mux=mux)
    os.truncate(path, path.stat().st_size * 6 // 10)
    played = Played(path)
    assert played.damaged and len(played.frames) > 15
    assert lost_seconds(caplog) == pytest.approx(2 - played.times[-1] / 1000, abs=0.3)


def test_an_mp4_cut_off_before_its_index_is_refused_with_the_cause(tmp_path):
    os.truncate(write(tmp_path / "a.mp4"), 5000)
    with pytest.raises(InputError, match="index is missing"):
        Recording(tmp_path / "a.mp4")


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mkv", "libx264"), ("a.webm", "libvpx"), ("a.avi", "mpeg4"), ("a.ts", "libx264")]
)
def test_a_hole_is_reported_and_what_follows_keeps_its_time(tmp_path, caplog, name, codec):
    path = write(tmp_path / name, codec, count=50)
    data = bytearray(path.read_bytes())
    fifth = len(data) // 5
    data[2 * fifth : 3 * fifth] = bytes(fifth)
    path.write_bytes(data)
    played = Played(path)
    assert played.damaged
    assert (played.shown(-1), played.times[-1]) == (49, 49 * STEP)
    assert lost_seconds(caplog) == pytest.approx((50 - len(played.frames)) * STEP / 1000, abs=0.2)


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.avi", "a.h264"])
def test_a_start_between_keyframes_is_reported_and_keeps_its_time(tmp_path, caplog, name):
    with (
        av.open(str(write(tmp_path / "whole.ts", count=20, bf="0"))) as whole,
        av.open(str(tmp_path / name), "w") as part,
    ):
        stream = part.add_stream_from_template(whole.streams.video[0])
        stream.time_base = Fraction(1, 25)
        packets = [packet for packet in whole.demux() if packet.size][4:]
        origin = packets[0].dts
        for packet in packets:
            packet.pts, packet.dts, packet.stream = packet.pts - origin, packet.dts - origin, stream
            part.mux(packet)
    played = Played(tmp_path / name)
    assert (played.shown(0), played.times) == (10, list(range(6 * STEP, 16 * STEP, STEP)))
    assert lost_seconds(caplog) == 0.2


def test_a_phones_own_date_wins_over_that_of_the_export(tmp_path):
    tags = {
        "creation_time": "2024-01-01T00:00:00Z",
        "com.apple.quicktime.creationdate": "2020-06-01T14:00:00+0200",
    }
    path = write(tmp_path / "a.mov", tags=tags, mux={"movflags": "use_metadata_tags"})
    assert Recording(path).source.start_time_ns == 1_591_012_800 * 10**9


def enlarged(jpeg, side):
    size = jpeg.index(b"\xff\xc0") + 5
    return jpeg[:size] + side.to_bytes(2) * 2 + jpeg[size + 4 :]


def test_a_frame_that_grows_past_the_limit_is_skipped(tmp_path):
    jpeg = write(tmp_path / "a.mjpeg", "mjpeg", count=1, pixels="yuvj420p").read_bytes()
    (tmp_path / "a.mjpeg").write_bytes(jpeg * 60 + enlarged(jpeg, 8300) + jpeg)
    played = Played(tmp_path / "a.mjpeg")
    assert ({frame.shape for frame in played.frames}, played.damaged) == ({(240, 320)}, 1)


@pytest.mark.parametrize("name", ["a.mkv", "a.flv", "a.ts"])
def test_timestamps_that_never_advance_count_as_none(tmp_path, name):
    with av.open(write(tmp_path / "whole.ts", bf="0")) as whole, av.open(tmp_path / name, "w") as stuck:
        stream = stuck.add_stream_from_template(whole.streams.video[0])
        for packet in filter(lambda packet: packet.size, whole.demux()):
            packet.pts, packet.dts, packet.duration, packet.stream = 0, 0, 0, stream
            stuck.mux(packet)
    assert Played(tmp_path / name).times == list(range(0, 12 * STEP, STEP))
    assert "no timestamps" in Recording(tmp_path / name).assumptions[0]


def test_an_empty_packet_does_not_end_the_video(tmp_path):
    events, decoder = list(Recording(write(tmp_path / "a.mp4")).events()), Decoder()
    events[0].chunk.packets.add()
    frames = [frame for event in events for frame in decoder.decode(event.chunk)]
    assert (len([*frames, *decoder.flush()]), decoder.damaged) == (12, 1)


def test_cover_art_is_not_taken_for_the_video(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        cover, video = container.add_stream("mjpeg"), container.add_stream("libx264", rate=25)
        cover.disposition = av.stream.Disposition.attached_pic
        cover.cctx.width, cover.cctx.height, cover.cctx.pix_fmt = 640, 480, "yuvj420p"
        video.cctx.width, video.cctx.height = 320, 240
        container.mux(cover.encode(av.VideoFrame(640, 480, "yuvj420p")))
        for picture in FRAMES[:4]:
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")))
        container.mux(video.encode())
    played = Played(tmp_path / "a.mp4")
    assert ([played.shown(place) for place in range(4)], played.damaged) == ([0, 1, 2, 3], 0)

import os
import shutil
from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image

from resight.detector.decoder import Decoder
from resight.errors import InputError
from resight.ingest.recording import Recording, recordings_at
from tests.scenes import RED, draw, write_video

START = datetime(2027, 1, 5, tzinfo=UTC)
FRAMES = [draw((RED, 10 * n, 100)) for n in range(12)]


def decoded(recording):
    decoder = Decoder()
    frames = [frame for event in recording.events() for frame in decoder.decode(event.chunk)]
    return frames + list(decoder.flush())


def milliseconds(recording):
    return [round((frame.time_ns - recording.source.start_time_ns) / 1e6) for frame in decoded(recording)]


def left_of_block(frame):
    return np.flatnonzero((frame.picture[125, :, 0].astype(int) - frame.picture[125, :, 1]) > 60)[0]


def write_folder(folder):
    folder.mkdir()
    for number, frame in enumerate(FRAMES, 1):
        Image.fromarray(frame).save(folder / f"{number}.PNG")
    return folder


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.avi", "mpeg4"),
     ("a.avi", "libx264"), ("a.h264", "libx264"), ("a.webm", "libvpx"), ("a b: ü.MOV", "libx265")],
)  # fmt: skip
def test_every_frame_comes_out_in_order_and_on_time(tmp_path, name, codec):
    recording = Recording(write_video(tmp_path / name, FRAMES, codec=codec))
    frames = decoded(recording)
    assert [frame.number for frame in frames] == list(range(1, 13))
    assert [left_of_block(frame) for frame in frames] == pytest.approx(range(0, 120, 10), abs=2)
    assert milliseconds(recording) == list(range(0, 1200, 100))


def test_times_are_each_frames_own_and_fps_does_not_override_them(tmp_path):
    times = [0, 40, 80, 500, 540, 3000, 3040, 3100, 3200, 3210, 4000, 9000]
    recording = Recording(write_video(tmp_path / "a.mkv", FRAMES, times=times), fps=1, start=START)
    assert milliseconds(recording) == times
    assert recording.assumptions == ["it has its own timestamps, so --fps is not used"]


def test_time_runs_on_where_files_were_joined(tmp_path):
    (tmp_path / "twice.ts").write_bytes(write_video(tmp_path / "a.ts", FRAMES).read_bytes() * 2)
    assert milliseconds(Recording(tmp_path / "twice.ts")) == list(range(0, 2400, 100))


def test_without_timestamps_the_rate_is_the_given_then_the_declared_then_25(tmp_path):
    video, folder = write_video(tmp_path / "a.avi", FRAMES, codec="mpeg4"), write_folder(tmp_path / "frames")
    for path, fps, step, assumed in [
        (video, 4, 250, []),
        (video, None, 100, ["no timestamps, so assuming its declared 10 frames a second (set --fps)"]),
        (folder, 2, 500, []),
        (folder, None, 40, ["no timestamps, so assuming 25 frames a second (set --fps)"]),
    ]:
        recording = Recording(path, fps=fps, start=START)
        assert milliseconds(recording) == [step * n for n in range(12)]
        assert recording.assumptions == assumed


def test_the_start_is_the_given_then_the_containers_then_the_files(tmp_path):
    dated = write_video(tmp_path / "dated.mp4", FRAMES, created="2020-06-01T12:00:00Z")
    undated = write_video(tmp_path / "undated.mp4", FRAMES)
    os.utime(undated, (0, 1_700_000_000))
    assert Recording(dated, start=START).source.start_time_ns == START.timestamp() * 1e9
    for path, seconds, origin in [
        (dated, 1_591_012_800, "creation time"),
        (undated, 1_700_000_000, "modification"),
    ]:
        recording = Recording(path)
        assert recording.source.start_time_ns == seconds * 10**9
        assert origin in recording.assumptions[0]


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_rotated_video_comes_out_upright(tmp_path, turns):
    lying = [np.rot90(frame, -turns) for frame in FRAMES]
    frame = decoded(Recording(write_video(tmp_path / "a.mp4", lying, rotation=90 * turns)))[5]
    assert frame.shape == (240, 320)
    assert left_of_block(frame) == pytest.approx(50, abs=2)


def test_a_folder_plays_in_natural_order_past_stray_and_damaged_files(tmp_path):
    folder = write_folder(tmp_path / "frames")
    for name in "Thumbs.db", "._1.PNG", "4.PNG":
        (folder / name).write_bytes(b"junk")
    frames = decoded(Recording(folder))
    assert [(frame.number, left_of_block(frame)) for frame in frames] == [
        (n + 1, 10 * n) for n in range(12) if n != 3
    ]


def test_a_cover_is_no_frame_and_an_oversized_frame_keeps_its_number(tmp_path, caplog):
    folder = write_folder(tmp_path / "frames")
    for path in folder.glob("*.PNG"):
        path.rename(folder / f"frame {path.name}")
    Image.fromarray(FRAMES[5]).save(folder / "cover.jpg")
    os.truncate(folder / "frame 2.PNG", 65 << 20)
    assert [frame.number for frame in decoded(Recording(folder))] == [1, *range(3, 13)]
    assert "cover.jpg is left out" in caplog.text and "2.PNG is too large" in caplog.text


def test_identity_follows_content_and_camera_but_not_the_path(tmp_path):
    video = write_video(tmp_path / "a.mp4", FRAMES)
    copy, other = shutil.copy(video, tmp_path / "b.mp4"), write_video(tmp_path / "c.mp4", FRAMES[::-1])
    ids = [Recording(path, camera="door").source.id for path in (video, copy, other)]
    assert ids[0] == ids[1] != ids[2]
    assert Recording(video, camera="gate").source.id != ids[0]


def test_a_keyframe_starts_a_chunk_and_brings_the_codec(tmp_path):
    video = write_video(tmp_path / "a.mp4", FRAMES, g="4", sc_threshold="0", bf="0")
    chunks = [event.chunk for event in Recording(video).events() if event.HasField("chunk")]
    assert [(len(chunk.packets), chunk.HasField("codec")) for chunk in chunks] == [(3, True), (1, False)] * 3


def test_a_folder_of_videos_stands_for_each_of_them(tmp_path):
    videos = [write_video(tmp_path / name, FRAMES) for name in ("2.mp4", "10.MP4")]
    Image.fromarray(FRAMES[0]).save(tmp_path / "2.jpg")
    assert recordings_at(tmp_path) == videos


def test_snapshots_never_displace_videos_and_what_is_left_out_is_said(tmp_path, caplog):
    folder = write_folder(tmp_path / "frames")
    first = write_video(folder / "a.mp4", FRAMES)
    assert recordings_at(folder) == [folder]
    assert "a.mp4 is left out" in caplog.text
    second = write_video(folder / "b.mp4", FRAMES)
    assert recordings_at(folder) == [first, second]
    assert "pictures in" in caplog.text


def test_a_damaged_frame_still_counts_so_that_numbers_never_exceed_the_total(tmp_path):
    folder, decoder = write_folder(tmp_path / "frames"), Decoder()
    (folder / "4.PNG").write_bytes(b"junk")
    frames = [frame for event in Recording(folder).events() for frame in decoder.decode(event.chunk)]
    assert (frames[-1].number, decoder.frames, decoder.damaged) == (12, 12, 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.mp4", b""), ("a.mp4", bytes(range(256)) * 40), ("a.txt", b"notes\n" * 999),
     ("a.mp4", b"ffconcat version 1.0\nfile real.mp4\n")],
    ids=["empty", "noise", "text", "playlist"],
)  # fmt: skip
def test_what_is_no_video_is_refused_by_name(tmp_path, name, content):
    write_video(tmp_path / "real.mp4", FRAMES)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} is not a .*video"):
        Recording(tmp_path / name)

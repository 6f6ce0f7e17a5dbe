"""A video file's packets and their times."""

import errno
import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple, cast

import av
from av.container import InputContainer
from av.video import VideoFrame, VideoStream

from resight.errors import InputError
from resight.ingest.losses import Losses
from resight.ingest.reader import Compressed
from resight.ingest.timeline import Timeline, without_strays
from resight.pictures import FRAME_LIMIT, MAX_FRAME_PIXELS, is_pixel_aspect
from resight.v1.topics_pb2 import Codec

Packet = av.Packet[VideoStream]

# FFmpeg can draw text files as video, and follow playlists to other files.
_NOT_VIDEO = {"tty", "bin", "xbin", "adf", "idf", "hls", "dash", "concat"}
_ONE_FILE = {"protocol_whitelist": "file"}
_PROBED_PACKETS = 3000  # a recording may start long before its first keyframe
_SAMPLED_PACKETS = 50
_RETRIES = 100  # after an error, a demuxer either finds its way again or keeps failing
_AVI_CHUNK_HEADER = 8
# Exporting from a phone resets the second.
_START_KEYS = ("com.apple.quicktime.creationdate", "creation_time")


class _Header(NamedTuple):
    """A packet without its data, which may be large."""

    pts: int | None
    dts: int | None
    is_keyframe: bool
    is_discard: bool


class VideoReader:
    def __init__(self, path: Path) -> None:
        self.files = [path]
        self.damaged = 0
        self.lost: list[str] = []
        self._check_frame_size()
        with self._open() as container:
            stream = self._video_stream(container)
            packets = (packet for packet, _ in _demux(container, stream, Losses(container, stream, 1)))
            first, opening = self._first_frame(stream, packets)
            sampled = [each.pts for each in opening]
            sampled += [each.pts for each in islice(packets, _SAMPLED_PACKETS)]
            stuck = len(sampled) > 1 and len(set(sampled)) == 1
            # AVI only counts frames, at whatever rate its header claims.
            self._counts_frames = container.format.name == "avi"
            self.has_timestamps = not (
                self._counts_frames
                or container.format.flags & av.format.Flags.no_timestamps.value
                or first.pts is None
                or stuck
            )
            # ASF stamps packets in decoding order, and an MPEG program stream need not stamp them all.
            self._in_packet_order = (
                not self.has_timestamps
                or container.format.name == "asf"
                or (container.format.name == "mpeg" and None in sampled)
            )
            self._lead_in = _lead_in(first, opening)
            if self._in_packet_order:
                self._origin = next((each.dts for each in opening if each.dts is not None), 0)
            else:
                stamps = (each.pts for each in opening[: self._lead_in] if each.pts is not None)
                self._origin = min([first.pts or 0, *stamps])
            self.declared_fps = self._declared_fps(stream)
            self.video_streams = len(_videos(container))
            self.created = _creation_time({**stream.metadata, **container.metadata})
            seconds = (container.duration or 0) / av.time_base
            self.expected_frames = stream.frames or round(seconds * (self.declared_fps or 0)) or None
            self.codec = codec_of(stream)
            self.codec.quarter_turns, self.codec.mirrored = _orientation(first)
            self.codec.times_in_packet_order = self._in_packet_order

    def packets(self, fps: float) -> Iterator[Compressed]:
        with self._open() as container:
            stream = self._video_stream(container)
            tick = float(stream.time_base or 0)
            losses, timeline = Losses(container, stream, fps), Timeline(fps)
            packets = _demux(container, stream, losses)
            if self._counts_frames:
                packets = _numbered_by_index(packets, stream)
                tick *= (self.declared_fps or 0) / fps
            stamped = without_strays((each, self._stamp(each[0], tick)) for each in packets)
            for place, ((packet, after_skip), stamp) in enumerate(stamped):
                seconds = timeline.place(stamp, packet.dts, keyframe=packet.is_keyframe)
                if 0 < place == self._lead_in:
                    losses.lose(0, seconds, place)
                losses.timed(seconds, after_skip=after_skip)
                yield Compressed(bytes(packet), seconds, packet.is_keyframe, packet.is_discard)
            losses.ended()
            self.damaged, self.lost = losses.packets, losses.stretches

    def _stamp(self, packet: Packet, tick: float) -> float | None:
        ticks = packet.dts if self._in_packet_order else packet.pts
        if ticks is None or not (tick and (self.has_timestamps or self._counts_frames)):
            return None
        return (ticks - self._origin) * tick

    def _check_frame_size(self) -> None:
        """With no decoder, since FLV and MPEG show their streams too late for PyAV to give them the limit."""
        options = {**_ONE_FILE, "codec_whitelist": "none"}
        with suppress(av.FFmpegError), av.open(self.files[0], "r", container_options=options) as container:
            if any(stream.cctx and _pixels(stream) > MAX_FRAME_PIXELS for stream in _videos(container)):
                raise InputError(f"{self.files[0]} has frames of more than {MAX_FRAME_PIXELS:,} pixels.")

    def _open(self) -> InputContainer:
        container = self._open_with()
        if container.format.name != "mpegts":
            return container
        container.close()
        return self._open_with(merge_pmt_versions="1")  # joined parts may number their video differently

    def _open_with(self, **demuxer_options: str) -> InputContainer:
        try:
            return av.open(
                self.files[0],
                "r",
                options=FRAME_LIMIT,  # opening decodes a few frames
                container_options=_ONE_FILE | demuxer_options,
            )
        except av.FFmpegError as error:
            with self.files[0].open("rb") as file:
                is_mp4 = file.read(8)[4:] == b"ftyp"
            cause = "its index is missing or damaged, as when a recording is cut off" if is_mp4 else None
            raise InputError(
                f"{self.files[0]} is not a readable video: {cause or error.strerror}."
            ) from error

    def _video_stream(self, container: InputContainer) -> VideoStream:
        streams = _videos(container)
        if not streams or container.format.name in _NOT_VIDEO:
            raise InputError(f"{self.files[0]} is not a video.")
        # PyAV gives a stream no context when it has no decoder.
        if not (streams := [stream for stream in streams if stream.cctx is not None]):
            raise InputError(f"{self.files[0]} has a video codec that FFmpeg cannot decode.")
        return max(streams, key=_pixels)

    def _first_frame(
        self, stream: VideoStream, packets: Iterator[Packet]
    ) -> tuple[VideoFrame, list[_Header]]:
        """With the packets that it took."""
        stream.cctx.options = {**FRAME_LIMIT}
        opening: list[_Header] = []
        for packet in chain(islice(packets, _PROBED_PACKETS), [None]):
            if packet is not None:
                opening.append(_Header(packet.pts, packet.dts, packet.is_keyframe, packet.is_discard))
            with suppress(av.FFmpegError):
                if frames := stream.decode(packet):
                    return frames[0], opening
        raise InputError(
            f"{self.files[0]} is not a readable video: no frame of it decodes, "
            f"or its frames have more than {MAX_FRAME_PIXELS:,} pixels."
        )

    def _declared_fps(self, stream: VideoStream) -> float | None:
        # For a bare stream FFmpeg's own figure is a default; only the codec's headers can declare one.
        bare = not (self.has_timestamps or self._counts_frames)
        return float((stream.cctx.framerate if bare else stream.guessed_rate) or 0) or None


def _videos(container: InputContainer) -> list[VideoStream]:
    cover_art = av.stream.Disposition.attached_pic
    return [stream for stream in container.streams.video if not stream.disposition & cover_art]


def _pixels(stream: VideoStream) -> int:
    return stream.cctx.width * stream.cctx.height


def _demux(container: InputContainer, stream: VideoStream, losses: Losses) -> Iterator[tuple[Packet, bool]]:
    """The video's packets, each with whether something was skipped just before it."""
    failures = 0
    while failures < _RETRIES:
        try:
            for packet in container.demux():
                if packet.size:
                    failures, after_skip = 0, losses.read(packet)
                    if packet.stream_index == stream.index:
                        yield cast(Packet, packet), after_skip
        except av.FFmpegError as error:
            if error.errno == errno.EIO:  # the disk's fault, so another try may read it all
                raise OSError(error.errno, error.strerror, container.name) from error
            if not failures:
                losses.failed()
            failures += 1
        else:
            return


def _numbered_by_index(
    packets: Iterator[tuple[Packet, bool]], stream: VideoStream
) -> Iterator[tuple[Packet, bool]]:
    """FFmpeg numbers an AVI's frames as it finds them, so those after a hole would all come too early."""
    entries, place, missed = stream.index_entries, 0, 0
    indexed = len(entries)  # reading adds more
    for packet, after_skip in packets:
        chunk = (packet.pos or 0) - _AVI_CHUNK_HEADER
        while place < indexed and entries[place].pos < chunk:
            place += 1
        before = missed
        if packet.dts is not None:
            if place < indexed and entries[place].pos == chunk:
                missed = max(missed, entries[place].timestamp - packet.dts)
            packet.dts += missed
        yield packet, after_skip or missed > before


def _lead_in(first: VideoFrame, opening: list[_Header]) -> int:
    """How many packets are of no use, because the file starts between keyframes."""
    before = [*takewhile(lambda packet: not packet.is_keyframe, opening)]
    useless = first.key_frame and len(before) < len(opening) and not any(each.is_discard for each in before)
    return len(before) if useless else 0


def _orientation(frame: VideoFrame) -> tuple[int, bool]:
    """Quarter turns, and whether a mirror follows. `frame.rotation` would take a mirror for half a turn."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 0, False
    x_across, x_down, _, y_across, y_down = struct.unpack_from("5i", bytes(matrix))  # where each axis goes
    mirrored = x_across * y_down < x_down * y_across
    return round(math.degrees(math.atan2(-y_across if mirrored else y_across, y_down)) / 90) % 4, mirrored


def codec_of(stream: VideoStream) -> Codec:
    context, aspect = stream.cctx, float(stream.sample_aspect_ratio or 0)
    return Codec(
        name=context.name,
        extradata=context.extradata,
        width=context.width,
        height=context.height,
        pixel_format=context.pix_fmt,
        tag=context.codec_tag.encode("latin-1", "replace"),
        bits_per_coded_sample=context.bits_per_coded_sample,
        pixel_aspect=aspect if is_pixel_aspect(aspect) else 0,
    )


def _creation_time(metadata: dict[str, str]) -> datetime | None:
    lower_case = {key.lower(): text for key, text in metadata.items()}
    for key in _START_KEYS:
        if text := lower_case.get(key):
            with suppress(ValueError):
                moment = datetime.fromisoformat(text)
                if 1970 < moment.year < 2200:  # an unset clock writes the start of some epoch
                    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None

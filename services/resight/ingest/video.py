"""A video file's packets and their times."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import av
from av.container import InputContainer
from av.video import VideoFrame, VideoStream

from resight.errors import InputError
from resight.ingest.reader import Compressed
from resight.v1.topics_pb2 import Codec

# FFmpeg can draw text files as video, and follow playlists to other files.
_NOT_VIDEO = {"tty", "bin", "xbin", "adf", "idf", "hls", "dash", "concat"}
_MAX_PIXELS = 8192 * 8192
_PROBED_PACKETS = 3000  # a recording may start long before its first keyframe


class VideoReader:
    def __init__(self, path: Path) -> None:
        self.files = [path]
        self.damaged = 0
        with self._open() as container:
            stream = self._video_stream(container)
            first = self._first_frame(container, stream)
            # AVI only counts frames, at whatever rate its header claims.
            self._counts_frames = container.format.name == "avi"
            self.has_timestamps = not (
                self._counts_frames
                or container.format.flags & av.format.Flags.no_timestamps.value
                or first.pts is None
            )
            self._first_pts = first.pts or 0
            self.declared_fps = self._declared_fps(stream)
            self.created = _creation_time({**stream.metadata, **container.metadata})
            seconds = (container.duration or 0) / av.time_base
            self.expected_frames = stream.frames or round(seconds * (self.declared_fps or 0)) or None
            self.codec = codec_of(stream)
            self.codec.quarter_turns = round(first.rotation / 90) % 4
            self.codec.times_in_packet_order = not self.has_timestamps

    def packets(self, fps: float) -> Iterator[Compressed]:
        with self._open() as container:
            stream = self._video_stream(container)
            tick = float(stream.time_base or 0)
            seconds = latest = -1 / fps
            shift, first_dts, last_dts = 0.0, None, None
            for packet in self._demux(container, stream):
                if self.has_timestamps and packet.pts is not None:
                    seconds = (packet.pts - self._first_pts) * tick + shift
                    # A reordered frame may go back by any amount; a keyframe or a decoding time may not.
                    rewound = packet.dts is not None and last_dts is not None and packet.dts < last_dts
                    if (packet.is_keyframe or rewound) and seconds < latest:  # as where files were joined
                        shift += latest + 1 / fps - seconds
                        seconds = latest + 1 / fps
                    latest, last_dts = max(latest, seconds), packet.dts
                elif self._counts_frames and self.declared_fps and packet.dts is not None:
                    first_dts = packet.dts if first_dts is None else first_dts
                    seconds = (
                        (packet.dts - first_dts) * tick * self.declared_fps / fps
                    )  # keeps dropped frames
                else:
                    seconds += 1 / fps
                yield Compressed(bytes(packet), seconds, packet.is_keyframe, packet.is_discard)

    def _demux(self, container: InputContainer, stream: VideoStream) -> Iterator[av.Packet[VideoStream]]:
        try:
            for packet in container.demux(stream):
                self.damaged += packet.is_corrupt
                if packet.size:
                    yield packet
        except av.InvalidDataError:
            self.damaged += 1

    def _open(self) -> InputContainer:
        try:
            return av.open(f"file:{self.files[0]}", "r", container_options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            raise InputError(f"{self.files[0]} is not a readable video: {error.strerror}.") from error

    def _video_stream(self, container: InputContainer) -> VideoStream:
        cover_art = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & cover_art]
        if not streams or container.format.name in _NOT_VIDEO:
            raise InputError(f"{self.files[0]} is not a video.")
        try:
            stream = max(streams, key=lambda stream: stream.cctx.width * stream.cctx.height)
        except AttributeError:  # PyAV gives a stream no context when it has no decoder
            raise InputError(f"{self.files[0]} has a video codec that FFmpeg cannot decode.") from None
        if stream.cctx.width * stream.cctx.height > _MAX_PIXELS:
            raise InputError(f"{self.files[0]} has frames of more than {_MAX_PIXELS:,} pixels.")
        return stream

    def _first_frame(self, container: InputContainer, stream: VideoStream) -> VideoFrame:
        with suppress(av.InvalidDataError):
            for _, packet in zip(range(_PROBED_PACKETS), container.demux(stream), strict=False):
                with suppress(av.FFmpegError):
                    if frames := stream.decode(packet):
                        return frames[0]
        raise InputError(f"{self.files[0]} is not a readable video: no frame of it decodes.")

    def _declared_fps(self, stream: VideoStream) -> float | None:
        # For a bare stream FFmpeg's own figure is a default; only the codec's headers can declare one.
        bare = not (self.has_timestamps or self._counts_frames)
        return float((stream.cctx.framerate if bare else stream.guessed_rate) or 0) or None


def codec_of(stream: VideoStream) -> Codec:
    context = stream.cctx
    return Codec(
        name=context.name,
        extradata=context.extradata,
        width=context.width,
        height=context.height,
        pixel_format=context.pix_fmt,
        tag=context.codec_tag.encode("latin-1", "replace"),
        bits_per_coded_sample=context.bits_per_coded_sample,
        pixel_aspect=float(stream.sample_aspect_ratio or 0),
    )


def _creation_time(metadata: dict[str, str]) -> datetime | None:
    for key, text in metadata.items():
        if key.lower() == "creation_time":
            with suppress(ValueError):
                moment = datetime.fromisoformat(text)
                if 1970 < moment.year < 2200:  # an unset clock writes the start of some epoch
                    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None

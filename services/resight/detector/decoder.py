"""One source's chunks as upright frames with square pixels."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import partial

import av
import cv2
import numpy as np
from av import VideoCodecContext, VideoFrame
from av.video.reformatter import VideoReformatter

from resight.detector.frame import Frame
from resight.errors import InputError
from resight.pictures import FRAME_LIMIT, Picture, decode_picture, is_pixel_aspect, resize
from resight.v1.topics_pb2 import Codec, FrameChunk, Packet
from resight.wire import PICTURE_CODEC

_INDEPENDENT = {PICTURE_CODEC, "mjpeg"}  # no frame of these refers to another
_CONVERTIBLE_COLOURS = {0, 1, 2, 3, 4, 5, 6, 7, 9}  # the AVColorSpace values that swscale accepts


class Decoder:
    """A frame that does not decode still uses up its number, so that later ones keep theirs."""

    def __init__(self) -> None:
        self._decoded_any = False
        self.damaged = 0
        self._number = 0
        self._codec: Codec | None = None
        self._context: VideoCodecContext | None = None
        self._packet_times: deque[int] = deque()
        self._scalers: defaultdict[str, VideoReformatter] = defaultdict(VideoReformatter)

    def __getstate__(self) -> tuple[bool, int, int]:
        """A checkpoint keeps only the counts. `replay` brings FFmpeg back to where it was."""
        return self._decoded_any, self.damaged, self._number

    def __setstate__(self, counts: tuple[bool, int, int]) -> None:
        Decoder.__init__(self)
        self._decoded_any, self.damaged, self._number = counts

    def replay(self, chunk: FrameChunk) -> Iterator[Frame]:
        """Decodes a chunk that has been counted already."""
        counts = self.__getstate__()
        yield from self.decode(chunk)
        self._decoded_any, self.damaged, self._number = counts

    @property
    def frames(self) -> int:
        """The last frame's number, or 0 if none could be decoded."""
        return self._number if self._decoded_any else 0

    def decode(self, chunk: FrameChunk, wanted: Callable[[int], bool] = lambda _: True) -> Iterator[Frame]:
        """Where the codec allows, frames whose times are not `wanted` are only counted."""
        if chunk.HasField("codec") and chunk.codec != self._codec:
            yield from self.flush()
            self._codec = chunk.codec
            self._context = None if chunk.codec.name == PICTURE_CODEC else _open(chunk.codec)
        for packet in chunk.packets:
            if self._codec and self._codec.name in _INDEPENDENT and not wanted(packet.capture_time_ns):
                self._number += 1
            elif self._context and packet.data:  # FFmpeg takes an empty packet for the end of the video
                yield from self._video(packet)
            elif self._codec and self._codec.name == PICTURE_CODEC:
                yield from self._picture(packet)
            else:
                self.damaged += 1

    def flush(self) -> Iterator[Frame]:
        """The frames that the codec was holding back to reorder."""
        if self._context:
            yield from self._video(None)

    def _picture(self, packet: Packet) -> Iterator[Frame]:
        self._number += 1
        try:
            picture = decode_picture(packet.data)
        except InputError:
            self.damaged += 1
            return
        self._decoded_any = True
        height, width = picture.shape[:2]
        yield Frame(self._number, packet.capture_time_ns, (height, width), partial(_render_picture, picture))

    def _video(self, packet: Packet | None) -> Iterator[Frame]:
        assert self._context is not None
        assert self._codec is not None
        codec, compressed = self._codec, None
        if packet is not None:
            compressed = av.Packet(packet.data)
            compressed.pts = None if packet.hidden else packet.capture_time_ns
            if codec.times_in_packet_order:
                self._packet_times.append(packet.capture_time_ns)
        try:
            decoded = self._context.decode(compressed)
        except av.FFmpegError:
            self.damaged += 1
            self._number += 1
            if self._packet_times:
                self._packet_times.popleft()
            return
        for frame in decoded:
            time_ns = self._time_of(frame)
            if time_ns is not None:
                self._number += 1
                self._decoded_any = True
                self.damaged += frame.is_corrupt
                height, width = frame.height, max(1, round(frame.width * self._pixel_aspect(frame)))
                shape = (width, height) if codec.quarter_turns % 2 else (height, width)
                yield Frame(self._number, time_ns, shape, partial(_render, frame, codec, self._scalers))

    def _time_of(self, frame: VideoFrame) -> int | None:
        times = self._packet_times
        # A keyframe is never reordered, so earlier times belong to packets that gave no frame.
        # Interlaced video is left alone: it may have a packet for each field.
        if frame.key_frame and frame.pts in times and not frame.interlaced_frame:
            while times[0] != frame.pts:
                times.popleft()
        return times.popleft() if times else frame.pts

    def _pixel_aspect(self, frame: VideoFrame) -> float:
        """The container's holds for the first frame size. After a change, only the codec knows."""
        assert self._context is not None
        assert self._codec is not None
        aspect = self._codec.pixel_aspect
        if self._codec.width and (frame.width, frame.height) != (self._codec.width, self._codec.height):
            aspect = float(self._context.sample_aspect_ratio or aspect)
        return aspect if is_pixel_aspect(aspect) else 1


def _open(codec: Codec) -> VideoCodecContext | None:
    """None if FFmpeg has no such video decoder, or refuses its parameters."""
    if codec.pixel_aspect and not is_pixel_aspect(codec.pixel_aspect):
        return None
    try:
        context = av.CodecContext.create(codec.name, "r")
        if not isinstance(context, VideoCodecContext):
            return None
        context.extradata = codec.extradata or None
        context.width, context.height = codec.width, codec.height
        context.bits_per_coded_sample = codec.bits_per_coded_sample
        if codec.pixel_format:
            context.pix_fmt = codec.pixel_format
        if codec.tag:
            context.codec_tag = codec.tag
        context.thread_count = 1  # more would each delay a frame, and lose frames at a damaged end
        context.options = {**FRAME_LIMIT}  # the size may change mid-stream
        context.open()
    except ValueError, OverflowError, av.FFmpegError:
        return None
    return context


def _render(
    frame: VideoFrame, codec: Codec, scalers: dict[str, VideoReformatter], shape: tuple[int, int], form: str
) -> Picture:
    height, width = shape[::-1] if codec.quarter_turns % 2 else shape
    if frame.colorspace not in _CONVERTIBLE_COLOURS:  # cameras mislabel it; none records in the others
        frame.colorspace = 2  # unspecified
    scaled = scalers[form].reformat(frame, width, height, form, interpolation="AREA", threads=1)
    upright = np.rot90(scaled.to_ndarray(), codec.quarter_turns)
    return np.ascontiguousarray(upright[:, ::-1] if codec.mirrored else upright, np.uint8)


def _render_picture(picture: Picture, shape: tuple[int, int], form: str) -> Picture:
    if form == "rgb24":
        return picture
    grey = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)
    return resize(grey, height=shape[0], width=shape[1])

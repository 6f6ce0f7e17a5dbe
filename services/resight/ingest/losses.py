"""What a damaged file lacks. FFmpeg steps over most of it without an error."""

from typing import Any

import av
from av.container import InputContainer
from av.video import VideoStream

from resight.times import clock_text

_TIGHT = {"matroska,webm", "flv"}  # their packets lie end to end, and their headers say how long they play
_FRAMING_BYTES = 512
_ROUNDING_SECONDS = 0.25
_PARSER_DELAY = 4  # packets by which the mark of damage may precede the gap


class Losses:
    """A pause in the timestamps is no loss by itself, since many recorders only write when things move."""

    def __init__(self, container: InputContainer, stream: VideoStream, fps: float) -> None:
        self.packets = 0  # estimated, where they are missing altogether
        self.stretches: list[str] = []
        self._fps, self._video = fps, stream.index
        self._tight = container.format.name in _TIGHT
        self._promised_seconds = _promised_seconds(container, stream)
        self._read_seconds = 0.0
        self._read_bytes = 0
        self._skipped = False
        self._latest = self._step = 0.0
        self._wary = 0

    def read(self, packet: av.Packet[Any]) -> bool:
        """Takes every stream's packets. True for the video's first one after something was skipped."""
        is_video = packet.stream_index == self._video
        if packet.pts is not None and packet.time_base and (self._tight or is_video):
            end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
            self._read_seconds = max(self._read_seconds, end)
        if self._tight and packet.pos is not None:
            self._skipped |= 0 < self._read_bytes < packet.pos - _FRAMING_BYTES
            self._read_bytes = max(self._read_bytes, packet.pos) + packet.size
        if not is_video:
            return False
        self.packets += packet.is_corrupt
        skipped, self._skipped = self._skipped, False
        return skipped or packet.is_corrupt

    def failed(self) -> None:
        self.packets += 1
        self._skipped = True

    def timed(self, seconds: float, *, after_skip: bool) -> None:
        self._wary = _PARSER_DELAY if after_skip else max(0, self._wary - 1)
        if (step := seconds - self._latest) <= 0:
            return
        missing = round(step * self._fps) - 1
        if self._wary and missing > 0 and step > _ROUNDING_SECONDS + self._step:
            self.lose(self._latest + 1 / self._fps, seconds, missing)
        else:
            self._step = step
            if after_skip and missing > 0:  # too short to tell from reordering, but something is gone
                self.packets = max(self.packets, 1)
        self._latest = seconds

    def ended(self) -> None:
        missing = self._promised_seconds - self._read_seconds
        if missing > _ROUNDING_SECONDS + self._step:  # the last frame may not say how long it lasts
            end = self._latest + 1 / self._fps
            self.lose(end, end + missing, max(1, round(missing * self._fps)))

    def lose(self, first_seconds: float, last_seconds: float, packets: int) -> None:
        self.packets += packets
        self.stretches.append(f"{last_seconds - first_seconds:,.1f} s at {clock_text(first_seconds)}")


def _promised_seconds(container: InputContainer, stream: VideoStream) -> float:
    """The timestamp that the file's header or index says it reaches, or 0."""
    tick = float(stream.time_base or 0)
    if container.format.name in _TIGHT:
        return (container.duration or 0) / av.time_base
    if container.format.name == "avi":  # FFmpeg shortens the duration if the file is smaller than it claims
        return stream.frames * tick if (stream.duration or 0) < stream.frames else 0
    if container.format.name.startswith("mov") and len(stream.index_entries):
        return stream.index_entries[len(stream.index_entries) - 1].timestamp * tick
    return 0

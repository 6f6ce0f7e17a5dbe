"""Packets gathered into chunks."""

from collections.abc import Iterable, Iterator

from resight.ingest.reader import Compressed
from resight.v1.topics_pb2 import Codec, FrameChunk
from resight.wire import SECOND

_CHUNK_BYTES = 1 << 19


def chunks_of(
    packets: Iterable[Compressed], codec: Codec, start_time_ns: int, *, seconds: float = 0.25
) -> Iterator[FrameChunk]:
    """A chunk goes as soon as the next packet is expected too late, rather than wait for it."""
    chunk, began, latest, size = FrameChunk(codec=codec), 0.0, 0.0, 0
    for packet in packets:
        if chunk.packets and (packet.keyframe or size + len(packet.data) > _CHUNK_BYTES):
            yield chunk
            chunk = FrameChunk()
        if not chunk.packets:
            began, size = packet.seconds, 0
        if packet.keyframe:
            chunk.codec.CopyFrom(codec)
        time_ns = start_time_ns + round(packet.seconds * SECOND)
        chunk.packets.add(data=packet.data, capture_time_ns=time_ns, hidden=packet.hidden)
        interval, latest, size = packet.seconds - latest, packet.seconds, size + len(packet.data)
        if latest + interval - began >= seconds:
            yield chunk
            chunk = FrameChunk()
    if chunk.packets:
        yield chunk

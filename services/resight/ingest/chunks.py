"""Packets gathered into chunks."""

from collections.abc import Iterable, Iterator

from resight.ingest.reader import Compressed
from resight.v1.topics_pb2 import Codec, FrameChunk
from resight.wire import SECOND

_CHUNK_SECONDS = 0.25
_CHUNK_BYTES = 1 << 19


def chunks_of(packets: Iterable[Compressed], codec: Codec, start_time_ns: int) -> Iterator[FrameChunk]:
    chunk, began, size = FrameChunk(codec=codec), 0.0, 0
    for packet in packets:
        size += len(packet.data)
        full = packet.seconds - began >= _CHUNK_SECONDS or size > _CHUNK_BYTES
        if chunk.packets and (packet.keyframe or full):
            yield chunk
            chunk = FrameChunk(codec=codec if packet.keyframe else None)
            began, size = packet.seconds, len(packet.data)
        time_ns = start_time_ns + round(packet.seconds * SECOND)
        chunk.packets.add(data=packet.data, capture_time_ns=time_ns, hidden=packet.hidden)
    yield chunk

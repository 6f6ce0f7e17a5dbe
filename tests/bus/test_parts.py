import random

import pytest

from resight.bus.parts import PART_BYTES, Joiner, split
from resight.errors import InputError


@pytest.mark.parametrize("seed", range(4))
def test_interleaved_parts_join_into_their_messages(seed):
    chance, joiner = random.Random(seed), Joiner()
    messages = [chance.randbytes(size) for size in (0, PART_BYTES, PART_BYTES + 1, 3 * PART_BYTES)]
    waiting, joined = [split(message) for message in messages] + [split(messages[-1])[1:]], []
    for offset in range(sum(map(len, waiting))):
        part, headers = chance.choice([parts for parts in waiting if parts]).pop(0)
        joined.append(joiner.add(offset, part, headers))
    assert sorted((whole[1] for whole in joined if whole), key=len) == messages
    assert joiner.offsets() == []


@pytest.mark.parametrize("header", [b"", b"a 0", b"a b c", b"a 0 100000"])
def test_a_bad_header_is_refused(header):
    with pytest.raises(InputError):
        Joiner().add(0, b"", [("part", header)])

import pickle
from compression import zstd

import pytest

from resight.detector import snapshot
from resight.detector.planner import Pace
from resight.detector.stage import DetectorStage
from resight.ingest.recording import Recording
from resight.uploads import relay
from tests.scenes import BlockDetector, write_passers


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    recording, sent = Recording(write_passers(tmp_path_factory.mktemp("video") / "a.mp4", 9)), []
    relay(recording.source, recording.events(), sent.append)
    return sent


def new_stage():
    return DetectorStage(BlockDetector(), Pace())


@pytest.mark.parametrize("cut", [1, 2, 9, 14, 23, -1])
def test_resuming_from_a_snapshot_changes_nothing(events, cut):
    first, second = new_stage(), new_stage()
    before = first.process(events[:cut])
    (own,) = snapshot.unpack(snapshot.pack([*first.open.values()]))
    second.open[own.source.id] = own
    keyframes = [place for place, event in enumerate(events[:cut]) if event.chunk.HasField("codec")]
    for event in events[keyframes[-2:][0] : cut]:
        own.replay(event)
    assert before + second.process(events[cut:]) == new_stage().process(events)


def test_a_snapshot_builds_nothing_foreign():
    assert snapshot.unpack(b"another version") is None
    with pytest.raises(pickle.UnpicklingError):
        snapshot.unpack(snapshot.pack([])[:32] + zstd.compress(pickle.dumps(print)))


def test_a_repeated_chunk_is_ignored_and_a_missing_one_fails_the_recording(events):
    assert new_stage().process(events[:5] + events[3:]) == new_stage().process(events)
    assert "was lost" in new_stage().process(events[:5] + events[6:])[-1].end.failure

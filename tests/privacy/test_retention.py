import math
import struct
import time

import pytest

import resight
from resight.matcher.stage import MatcherStage
from resight.v1.topics_pb2 import Source
from tests.matcher.events import sighting
from tests.traces import found_in


def test_live_sightings_expire_with_no_server_and_recordings_stay(tmp_path, cli):
    def ids():
        with resight.open(tmp_path) as gallery:
            return {each.sighting_id for each in gallery.sightings()}

    def aged(source, id, days, **more):
        return sighting(source, id, seen=[time.time() - days * 86_400] * 2, **more)

    live, recording = Source(id="live", camera="gate", live=True), Source(id="file", camera="gate")
    old = aged(live, "old", 31, vector=(0.6, 0.8))
    MatcherStage(tmp_path).process([old, aged(live, "new", 29), aged(recording, "file", 999)])
    assert found_in(tmp_path, [struct.pack("<2f", 0.6, 0.8)])
    assert ids() == {"new", "file"}
    assert not found_in(tmp_path, [struct.pack("<2f", 0.6, 0.8)])
    for days in (0, -1, math.nan, math.inf):
        with pytest.raises(resight.InputError):
            resight.open(tmp_path).set_retention(days)
    assert ids() == {"new", "file"}
    assert cli("retention", "--days", "7", "--data", tmp_path).stdout.endswith(": 7\n")
    assert ids() == {"file"}

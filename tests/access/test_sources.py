from contextlib import closing

import pytest

import resight
from resight.embedded.backend import EmbeddedBackend
from resight.ingest.recording import Recording
from resight.uploads import live_source
from tests.traces import write_meeting


def test_an_upload_cannot_take_another_source_s_id(tmp_path, small_models):
    video, folder = write_meeting(tmp_path / "door.mp4"), tmp_path / "gallery"
    with resight.open(folder, **small_models) as gallery:
        gallery.index(video)
        before = list(gallery.sightings())
    live = live_source("not added yet", epoch=1, start_time_ns=0).id
    with closing(EmbeddedBackend(folder, **small_models)) as backend:
        for id, complaint in (before[0].recording_id, "another source's"), (live, "hexadecimal"):
            recording = Recording(video, camera="yard")
            recording.source.id, recording.source.choices["start"] = id, "another"
            with pytest.raises(resight.InputError, match=complaint):
                backend.upload(recording.events())
    assert list(resight.open(folder).sightings()) == before

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest

import resight
from resight.matcher import coding
from resight.matcher.attempts import source_of
from resight.matcher.database import DATABASE, transaction
from resight.matcher.spaces import stored_spaces
from resight.matcher.stage import MatcherStage
from resight.v1.topics_pb2 import Source
from resight.v1.types_pb2 import Embedding
from resight.wire import SECOND
from tests.matcher.events import sighting
from tests.privacy.walkers import stored, walker
from tests.scenes import BLUE, HALL_START, block, write_passers
from tests.serving import served
from tests.small_models import write_other_embedder
from tests.traces import found_in, red_and_blue, red_pixels, traces_of, write_meeting


@pytest.fixture(scope="module")
def meeting(tmp_path_factory, small_models):
    folder = tmp_path_factory.mktemp("meeting")
    with resight.open(folder / "gallery", **small_models) as gallery:
        gallery.index(write_meeting(folder / "meeting.mp4"), start=HALL_START)
    return folder


@pytest.fixture
def folder(meeting, tmp_path):
    return shutil.copytree(meeting / "gallery", tmp_path / "gallery")


def test_nothing_is_left_on_the_disk_of_a_running_server(folder, small_models, tmp_path):
    with served(folder, **small_models) as gallery, closing(sqlite3.connect(folder / DATABASE)) as idle:
        idle.execute("SELECT * FROM spaces").fetchall()  # keeps the log from being removed
        red, blue = red_and_blue(gallery)
        traces = traces_of(gallery, red, folder)
        gallery.add_watch(sightings=red, label="red", reason="a test")
        gallery.reembed(write_other_embedder(tmp_path / "other"))
        traces += traces_of(gallery, red, folder)
        assert len(found_in(folder, traces)) >= len(set(traces)) - 1  # the first vector may have gone
        assert red_pixels(gallery.sighting(blue))

        assert gallery.erase(red, reason="she asked").sightings == 1
        assert not found_in(folder, traces)
        assert (list(gallery.sightings()), gallery.watches()) == ([blue], [])
        assert not red_pixels(gallery.sighting(blue))
        assert gallery.erase(red).sightings == 0
        entry = next(each for each in gallery.audit().entries if each.operation == "erase")
        assert (entry.reason, entry.details["sightings"]) == ("she asked", red.sighting_id)


def test_nothing_is_left_in_a_gallery_with_an_index_and_revisions(tmp_path, monkeypatch):
    monkeypatch.setattr(coding, "SMALLEST", 256)
    random, source = np.random.default_rng(0), Source(id="gate", camera="gate")
    vectors = random.normal(size=(400, 128)).astype("<f4")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    stage = MatcherStage(tmp_path)
    for revision in (1, 2):
        order = random.permutation(400)[: 400 // revision]
        stage.process([sighting(source, f"s{n}", vector=vectors[n], revision=revision) for n in order])
    with transaction(tmp_path) as database:
        assert database.execute("SELECT count(*) FROM blocks").fetchone()[0]
    traces = [vector.tobytes()[:32] for vector in vectors[:200]]
    assert len(found_in(tmp_path, traces)) == 200
    assert resight.open(tmp_path).erase([f"s{n}" for n in range(200)]).sightings == 200
    assert not found_in(tmp_path, traces)


def test_an_erasure_that_is_killed_is_finished_by_the_next_use(folder):
    with resight.open(folder, precision="fp32") as gallery:
        red, blue = red_and_blue(gallery)
        traces = traces_of(gallery, red, folder)
        gallery.add_watch(sightings=red, label="red", reason="a test")
    script = (
        "import os, sys, resight, resight.watching.watchlist as w\n"
        "w.Watchlist.forget = lambda *_, **__: os.kill(os.getpid(), 9)\n"
        "resight.open(sys.argv[1]).erase(sys.argv[2])"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, folder, red.sighting_id], check=False).returncode == -9
    )
    assert found_in(folder, traces)
    with resight.open(folder) as gallery:
        assert not found_in(folder, traces)
        assert (list(gallery.sightings()), gallery.watches()) == ([blue], [])


def test_indexing_again_brings_back_only_the_bystander(folder, meeting, small_models):
    with resight.open(folder, **small_models) as gallery:
        gallery.erase(red_and_blue(gallery)[0])
        (result,) = gallery.index(meeting / "meeting.mp4", start=HALL_START + timedelta(hours=1))
        (blue,) = gallery.sightings()
        assert (result.already_indexed, result.sightings, blue.box[1] > 80) == (False, 1, True)
        assert not red_pixels(gallery.sighting(blue))


def test_another_detector_s_ids_and_boxes_do_not_fool_it(tmp_path):
    first, second = (Source(id="r", camera="c", epoch=n, start_time_ns=n * 99 * SECOND) for n in (1, 2))
    MatcherStage(tmp_path).process([walker(first, "a", lambda n: 20 + 6 * n)])
    resight.open(tmp_path).erase("a")
    MatcherStage(tmp_path).process(
        [
            walker(second, "same", lambda n: 23 + 6 * n, y=57, frames=range(3, 38)),
            walker(second, "part", lambda n: 18 + 6 * n, frames=range(20, 26)),
            walker(second, "a", lambda n: 280 - 6 * n),  # crosses, under the id that was erased
            walker(second, "beside", lambda n: 32 + 6 * n),
            walker(second, "later", lambda n: 6 * n - 400, frames=range(70, 110)),
        ]
    )
    kept = stored(tmp_path)
    assert kept.keys() == {"a", "beside", "later"}
    assert not red_pixels(kept["a"]) + red_pixels(kept["beside"])


def test_a_bystander_s_watch_loses_its_glimpse_of_the_erased(folder, small_models):
    with resight.open(folder, **small_models) as gallery:
        red, blue = red_and_blue(gallery)
        with transaction(folder) as database:
            source, space = source_of(database, red.recording_id), stored_spaces(database)["person"]
        behind = walker(source, "behind", lambda n: 32 + 6 * n)
        behind.sighting.embedding.CopyFrom(Embedding(space=space, vector=[0, 0, 1]))
        MatcherStage(folder).process([behind])
        glimpse = gallery.sighting("behind").crop_jpegs[0]
        gallery.add_watch(sightings=["behind", blue], label="a bystander", reason="a test")
        gallery.erase(red)
        assert not found_in(folder, [glimpse[-80:-40]])
        assert (len(gallery.watches()), red_pixels(gallery.sighting("behind"))) == (1, 0)


def test_someone_erased_while_in_view_stays_out_of_what_follows(tmp_path):
    live = Source(id="l", camera="c", live=True, start_time_ns=time.time_ns())
    stage = MatcherStage(tmp_path)
    stage.process([walker(live, "a", lambda n: 20 + 6 * n, frames=range(1, 6), closed=False)])
    resight.open(tmp_path).erase("a")
    stage.process([walker(live, "b", lambda n: 100, y=150)])
    stage.process([walker(live, "a", lambda n: 20 + 6 * n, frames=range(6, 41), revision=2)])
    assert {id: red_pixels(each) for id, each in stored(tmp_path).items()} == {"b": 0}


def test_a_span_or_a_camera_stays_erased_and_spares_the_rest(tmp_path, small_models, cli):
    video, data = write_passers(tmp_path / "passers.mp4", seconds=15), ("--data", tmp_path / "gallery")
    with resight.open(data[1], **small_models) as gallery:
        for camera in ("north", "south"):
            gallery.index(video, camera=camera, start=HALL_START)
        since, until = (HALL_START + timedelta(seconds=n) for n in (6, 7))
        assert gallery.erase(camera="north", since=since, until=until).sightings == 1
        gallery.index(video, camera="north", start=HALL_START + timedelta(days=1))
        assert {match.camera for match in gallery.search(block(BLUE)).matches} == {"south"}
        assert cli("erase", "--camera", "south", *data).stdout == "Erased 3 sightings.\n"
        assert [each.camera for each in gallery.sightings()] == ["north"] * 2


def test_a_doubtful_request_erases_nothing(folder):
    with resight.open(folder) as gallery:
        before = list(gallery.sightings())
        for words, request in {
            "name either": {},
            "name either ": {"sightings": before, "camera": "meeting"},
            "no sighting 'typo'": {"sightings": [*before, "typo"]},
            "no camera 'meting'": {"camera": "meting"},
            "cannot name": {"camera": "", "since": "2000-01-01"},
            "later than": {"since": "2027-02-01", "until": "2027-01-01"},
        }.items():
            with pytest.raises(resight.InputError, match=words.strip()):
                gallery.erase(**request)
        assert list(gallery.sightings()) == before

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

import resight
from resight.embedded import indexer
from resight.matcher import coding, database
from resight.matcher.gallery import Gallery
from resight.matcher.stage import MatcherStage
from resight.v1.topics_pb2 import Source
from tests.matcher.events import sighting
from tests.traces import found_in, write_meeting
from tests.waiting import eventually


def test_indexing_outwaits_a_rewrite_that_is_longer_than_its_timeout(
    tmp_path, small_models, monkeypatch, caplog
):
    folder, relay = tmp_path / "gallery", indexer.relay
    monkeypatch.setattr(database, "_BUSY_SECONDS", 0.2)

    def relay_while_locked(*arguments):
        with closing(sqlite3.connect(folder / database.DATABASE)) as other, ThreadPoolExecutor() as pool:
            other.execute("BEGIN IMMEDIATE")
            relaying = pool.submit(relay, *arguments)
            try:
                eventually(lambda: "Indexing waits" in caplog.text, 10)
            finally:
                other.rollback()
            relaying.result()

    monkeypatch.setattr(indexer, "relay", relay_while_locked)
    with resight.open(folder, **small_models) as gallery:
        assert gallery.index(write_meeting(tmp_path / "door.mp4"))[0].sightings == 2


def test_live_sightings_wait_while_the_gallery_is_locked_and_outlast_a_stop(tmp_path):
    source = Source(id="l", camera="gate", live=True)
    events = [sighting(source, f"s{n}") for n in range(200)]
    MatcherStage(tmp_path).process(events[:1])
    with (
        closing(indexer.Indexer(tmp_path, lambda: [MatcherStage(tmp_path)], detector="")) as running,
        ThreadPoolExecutor() as pool,
        closing(sqlite3.connect(tmp_path / database.DATABASE)) as other,
    ):
        other.execute("BEGIN IMMEDIATE")
        pool.submit(lambda: [*map(running.put_live, events)]).result(timeout=30)
    assert Gallery(tmp_path).recordings()[0].sightings == len(events)


def test_without_room_the_erased_are_overwritten_and_the_rewrite_waits(tmp_path, monkeypatch):
    def owed():
        with database.transaction(tmp_path) as stored:
            return stored.execute("SELECT count(*) FROM duties WHERE duty = 'rewrite'").fetchone()[0]

    vector = np.array([0.6, 0.8], "<f4")
    MatcherStage(tmp_path).process([sighting(Source(id="r", camera="gate"), "a", vector=vector)])
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10_000))
        with pytest.raises(resight.ResightError, match="takes 1 MB free"):
            resight.open(tmp_path).erase("a")
        assert not found_in(tmp_path, [vector.tobytes()])
        assert (list(resight.open(tmp_path).sightings()), owed()) == ([], 1)
    resight.open(tmp_path).close()
    assert not owed()


def test_no_code_or_cohort_member_of_the_erased_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(coding, "SMALLEST", 256)
    vectors = np.random.default_rng(0).normal(size=(300, 128)).astype("<f4")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    source = Source(id="gate", camera="gate")
    MatcherStage(tmp_path).process([sighting(source, f"s{n:03}", vector=v) for n, v in enumerate(vectors)])
    with database.transaction(tmp_path) as stored:
        entries = b"".join(each for (each,) in stored.execute("SELECT entries FROM blocks ORDER BY number"))
        ((members,),) = stored.execute("SELECT members FROM cohorts")
    codes = [code.tobytes() for code in np.frombuffer(entries, coding.ENTRY)["code"][:20]]
    rows = [row[4:36].tobytes() for row in np.frombuffer(members, np.uint8).reshape(300, -1)[:20]]
    assert min(len(found_in(tmp_path, each)) for each in (codes, rows)) >= 18  # some span two pages
    resight.open(tmp_path).erase([f"s{n:03}" for n in range(20)])
    assert not found_in(tmp_path, codes + rows)
    with database.transaction(tmp_path) as stored:
        assert stored.execute("SELECT length(members) FROM cohorts").fetchone()[0] == 280 * 132

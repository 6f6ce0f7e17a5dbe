"""`formats/gallery-N` was written in format N, from 12 seconds of `write_passers` with the small models."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import resight
from resight.matcher import coding
from resight.matcher.database import DATABASE, transaction
from resight.matcher.spaces import embedders_for
from resight.matcher.stage import MatcherStage
from resight.v1.topics_pb2 import Source
from tests.matcher.events import sighting
from tests.scenes import HALL_START, RED, block, write_passers
from tests.small_models import write_other_embedder


def layout(folder):
    with closing(sqlite3.connect(folder / DATABASE)) as database:
        parts = database.execute("SELECT type, name, sql FROM sqlite_schema WHERE sql IS NOT NULL").fetchall()
        return {
            name: sql
            if kind == "trigger"
            else database.execute(f"SELECT * FROM pragma_{kind}_info(?)", (name,)).fetchall()
            for kind, name, sql in parts
        }


def test_a_gallery_of_format_1_opens_whole_and_can_change_its_embedder(tmp_path, small_models):
    old = shutil.copytree(Path(__file__).parents[1] / "formats" / "gallery-1", tmp_path / "old")
    with resight.open(old, precision="fp32") as gallery:
        before = list(gallery.sightings(paths=True))
        assert [(each.first_frame, bool(each.path)) for each in before] == [
            (1, True),
            (53, True),
            (101, True),
        ]
        assert {match.first_frame for match in gallery.search(block(RED)).matches} == {1, 101}
        best = gallery.search(block(RED)).matches[0]  # its bundle knows no strangers
        assert (best.score, best.threshold) == (best.cosine, 0.9)
        assert gallery.reembed(write_other_embedder(tmp_path / "other")).sightings == 3
        assert list(gallery.sightings(paths=True)) == before
        assert {m.first_frame for m in gallery.search(block(RED), all=True, top=2).matches} == {1, 101}
    with resight.open(tmp_path / "new", **small_models) as gallery:
        gallery.index(write_passers(tmp_path / "passers.mp4", seconds=1), start=HALL_START)
    assert layout(old) == layout(tmp_path / "new")


def test_a_migrated_gallery_gains_an_index_which_its_own_embedder_renews(tmp_path, monkeypatch):
    def codebooks():
        with transaction(old) as database:
            return [tuple(row) for row in database.execute("SELECT trained_at, name FROM codebooks")]

    old = shutil.copytree(Path(__file__).parents[1] / "formats" / "gallery-1", tmp_path / "old")
    monkeypatch.setattr(coding, "SMALLEST", 20)
    own, source = embedders_for(old, None)["person"], Source(id="gate", camera="gate")
    space = own.manifest.fingerprint
    MatcherStage(old).process([sighting(source, str(n), vector=(0, 1, 0), space=space) for n in range(17)])
    (first,) = codebooks()
    with resight.open(old, precision="fp32") as gallery:
        exact = gallery.search(block(RED))
        gallery.reembed(shutil.copytree(own.folder, tmp_path / "same"))
        by_index = gallery.search(block(RED))
    (second,) = codebooks()
    assert (first[0], second[0], first[1] != second[1]) == (20, 20, True)
    for result in exact, by_index:
        assert ({match.first_frame for match in result.matches}, result.searched) == ({1, 101}, 20)


def test_an_old_gallery_that_cannot_be_written_says_what_to_do(tmp_path, monkeypatch):
    old = shutil.copytree(Path(__file__).parents[1] / "formats" / "gallery-1", tmp_path / "old")
    monkeypatch.setattr("os.access", lambda *_: False)  # permissions would not stop root
    with pytest.raises(resight.ResightError, match="open a copy"):
        resight.open(old)

"""`formats/gallery-N` was written in format N, from 12 seconds of `write_passers` with the small models."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import resight
from resight.matcher.database import DATABASE
from tests.scenes import HALL_START, RED, block, write_passers
from tests.small_models import write_other_embedder


def layout(folder):
    with closing(sqlite3.connect(folder / DATABASE)) as database:
        return {
            name: database.execute(f"SELECT * FROM pragma_{kind}_info(?)", (name,)).fetchall()
            for kind, name in database.execute("SELECT type, name FROM sqlite_schema WHERE sql IS NOT NULL")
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


def test_an_old_gallery_that_cannot_be_written_says_what_to_do(tmp_path, monkeypatch):
    old = shutil.copytree(Path(__file__).parents[1] / "formats" / "gallery-1", tmp_path / "old")
    monkeypatch.setattr("os.access", lambda *_: False)  # permissions would not stop root
    with pytest.raises(resight.ResightError, match="open a copy"):
        resight.open(old)

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

import resight
from resight.embedded import embedders
from resight.inference.bundle import GRAPH, Bundle
from resight.matcher import spaces, vectors
from resight.matcher.database import DATABASE
from resight.matcher.gallery import Gallery
from resight.matcher.stage import MatcherStage
from tests.scenes import HALL_START, RED, block, write_passers
from tests.serving import served
from tests.small_models import with_lower_thresholds, write_other_embedder

_KILLED_HALF_WAY = """
import os, sys, resight, resight.matcher.vectors
resight.matcher.vectors.BATCH = 2
resight.open(sys.argv[1], precision="fp32").reembed(
    sys.argv[2], progress=lambda done, total: done == 4 and os.kill(os.getpid(), 9)
)
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory, small_models):
    """Galleries of one video: `old` by the small embedder, and `new` and `twice` by the `other`."""
    folder = tmp_path_factory.mktemp("reembedding")
    video, other = write_passers(folder / "passers.mp4"), write_other_embedder(folder / "other")
    for name, embedder, cameras in [
        ("old", small_models["embedder"], ["north"]),
        ("new", other, ["north"]),
        ("twice", other, ["north", "south"]),
    ]:
        with resight.open(folder / name, **small_models | {"embedder": embedder}) as gallery:
            for camera in cameras:
                gallery.index(video, camera=camera, start=HALL_START)
    return SimpleNamespace(video=video, other=other, **{n: folder / n for n in ("old", "new", "twice")})


@pytest.fixture
def folder(made, tmp_path, monkeypatch):
    for module in vectors, spaces:
        monkeypatch.setattr(module, "BATCH", 2)
    return shutil.copytree(made.old, tmp_path / "gallery")


def answer(gallery):
    return gallery.search(block(RED), all=True, top=100)


def answer_of(folder):
    with resight.open(folder, precision="fp32") as gallery:
        return answer(gallery)


def held(folder):
    """Every vector, and every bundle."""
    with closing(sqlite3.connect(folder / DATABASE)) as database:
        rows = database.execute("SELECT id, space, vector FROM vectors LEFT JOIN sightings ON key = sighting")
        return sorted(rows), sorted(path.name for path in (folder / "embedders").iterdir())


def test_every_search_sees_the_whole_old_gallery_or_the_whole_new_one(made, folder, small_models):
    answers, old, new = [], answer_of(made.old), answer_of(made.new)
    with (
        served(folder, **small_models) as client,
        resight.open(folder, precision="fp32") as gallery,
    ):
        result = gallery.reembed(made.other, progress=lambda *_: answers.append(answer(client)))
        assert (result.kinds, result.sightings) == (["person", "vehicle"], 6)
        assert old != new
        assert answers == [old] * 4 + [new] * 2
        assert held(folder) == held(made.new)
        assert client.embed([block(RED)]).shape == (1, 6)

        assert client.reembed(small_models["embedder"]).sightings == 6
        assert held(folder) == held(made.old)


def test_a_killed_change_loses_nothing_and_resumes(made, folder, cli):
    killed = subprocess.run([sys.executable, "-c", _KILLED_HALF_WAY, folder, made.other], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert answer_of(folder) == answer_of(made.old)
    progress = []
    with resight.open(shutil.copytree(folder, folder.with_name("copy")), precision="fp32") as gallery:
        gallery.reembed(made.other, progress=lambda *counts: progress.append(counts))
    assert (progress[0], progress[-1]) == ((4, 6), (6, 6))
    done = cli("reembed", "--embedder", made.other, "--data", folder, "--precision", "fp32")
    assert done.stdout == f"The person and vehicle embedder is {Bundle.open(made.other)}, with 6 sightings\n"
    assert held(folder) == held(made.new)


def test_what_is_indexed_during_the_change_is_changed_too(made, folder, small_models):
    with resight.open(folder, **small_models) as gallery:
        gallery.reembed(
            made.other,
            progress=lambda done, _: (
                done == 2 and gallery.index(made.video, camera="south", start=HALL_START)
            ),
        )
    assert held(folder) == held(made.twice)


def switching_before(method, folder, embedder):
    """Another user of the gallery changes its embedder just before the method's first call."""
    due = [embedder]

    def overtaken(*arguments, **options):
        if due:
            with resight.open(folder, precision="fp32") as other:
                other.reembed(due.pop())
        return method(*arguments, **options)

    return overtaken


def test_sightings_on_their_way_at_the_switch_are_not_stranded(made, folder, small_models, monkeypatch):
    monkeypatch.setattr(MatcherStage, "process", switching_before(MatcherStage.process, folder, made.other))
    with resight.open(folder, **small_models) as gallery:
        gallery.index(made.video, camera="south", start=HALL_START)
    assert held(folder) == held(made.twice)


def test_a_search_that_the_switch_overtakes_starts_again(made, folder, monkeypatch):
    expected = answer_of(made.new)
    monkeypatch.setattr(Gallery, "scan", switching_before(Gallery.scan, folder, made.other))
    assert answer_of(folder) == expected


def test_an_embedder_of_one_kind_changes_only_that_kind(made, folder, tmp_path):
    with resight.open(folder, precision="fp32") as gallery:
        result = gallery.reembed(write_other_embedder(tmp_path / "vans", ["vehicle"]))
        assert (result.kinds, result.sightings) == (["vehicle"], 0)
        assert [gallery.embed([block(RED)], kind=kind).size for kind in ("person", "vehicle")] == [3, 6]
    assert held(folder) == (held(made.old)[0], sorted(held(made.old)[1] + held(made.new)[1]))


def test_refusals_change_nothing(made, folder, tmp_path, monkeypatch):
    with pytest.raises(resight.InputError, match="`resight reembed`"):
        resight.open(folder, embedder=made.other)
    with pytest.raises(resight.InputError, match="no gallery"):
        resight.open(tmp_path / "typo").reembed(made.other)
    damaged = shutil.copytree(made.other, tmp_path / "damaged")
    (damaged / GRAPH).write_bytes(b"cut short")
    with resight.open(folder, precision="fp32") as gallery:
        for embedder, complaint in (damaged, "is damaged"), (tmp_path / "typo", "no bundle"):
            with pytest.raises(resight.InputError, match=complaint):
                gallery.reembed(embedder)
        assert held(folder) == held(made.old)
        monkeypatch.setattr(embedders, "_TURN_SECONDS", 0)
        with pytest.raises(resight.ResightError, match="Another `resight reembed`"):
            gallery.reembed(made.other, progress=lambda *_: gallery.reembed(made.other))


def test_what_people_keep_beside_the_gallerys_bundles_is_left_alone(made, folder):
    own = shutil.copytree(made.other, folder / "embedders" / "mine")
    (own.parent / ".DS_Store").touch()
    with resight.open(folder, precision="fp32") as gallery:
        gallery.reembed(own)
    assert {path.name for path in own.parent.iterdir()} == {
        "mine",
        ".DS_Store",
        Bundle.open(own).manifest.fingerprint,
    }


def test_the_same_weights_can_bring_new_thresholds(folder, small_models, tmp_path):
    with resight.open(folder, precision="fp32") as gallery:
        before = answer(gallery).matches[0].threshold
        gallery.reembed(with_lower_thresholds(small_models["embedder"], tmp_path / "lenient"))
        assert answer(gallery).matches[0].threshold < before / 2

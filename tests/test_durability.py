"""After a kill or a full disk the gallery opens, has lost nothing, and ends as if nothing had happened."""

import random
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

import resight
from resight.atomic import atomically
from tests.scenes import HALL_START, RED, block, write_passers
from tests.small_models import write_other_embedder
from tests.traces import found_in, red_and_blue, traces_of, write_meeting
from tests.victims import commands

KILLS = 2  # of each command


@pytest.fixture(scope="module")
def run():
    with commands() as run:
        yield run


@pytest.fixture(scope="module")
def made(tmp_path_factory, small_models):
    """A gallery, its backup, and the commands to try on copies of it."""
    root = tmp_path_factory.mktemp("durability")
    with resight.open(root / "gallery", **small_models) as gallery:
        gallery.index(write_meeting(root / "meeting.mp4"), start=HALL_START)
        red, blue = red_and_blue(gallery)
        for each in red, blue:
            gallery.add_watch(sightings=each, label="someone", reason="a test")
        traces = traces_of(gallery, red, root / "gallery")
    resight.backup(root / "gallery", root / "backup.zip")
    video, other = write_passers(root / "passers.mp4", seconds=7), write_other_embedder(root / "other")
    precision = "--precision", "fp32"
    arguments = {
        "index": (
            "index",
            video,
            "--start",
            "2027-01-06",
            "--detector",
            small_models["detector"],
            *precision,
        ),
        "erase": ("erase", "--sighting", red.sighting_id),
        "reembed": ("reembed", "--embedder", other, *precision),
        "restore": ("restore", root / "backup.zip"),
    }
    with resight.open(shutil.copytree(root / "gallery", root / "later"), **small_models) as gallery:
        gallery.erase(red)
        gallery.reembed(other)
    (root / "later" / "watching.sqlite").unlink()

    def copy(name, to):
        return shutil.copytree(root / ("later" if name == "restore" else "gallery"), to)

    return SimpleNamespace(copy=copy, arguments=arguments, red=red, blue=blue, traces=traces)


def contents(folder):
    with resight.open(folder, precision="fp32") as gallery:
        for path in folder.glob("*.sqlite"):
            with closing(sqlite3.connect(path)) as database:
                assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not gallery.audit().problems
        return SimpleNamespace(
            ids={each.sighting_id for each in gallery.sightings()},
            sightings=[(s.sighting_id, s.box, s.first_seen, s.path) for s in gallery.sightings(paths=True)],
            pictures=[gallery.sighting(each).frame_jpeg for each in gallery.sightings()],
            recordings=gallery.recordings(),
            scores={m.sighting_id: m.score for m in gallery.search(block(RED), crop=True, all=True).matches},
            watches=gallery.watches(),
            alerts=sorted(alert.id for alert in gallery.alerts()),
            files={
                path.relative_to(folder)
                for path in folder.rglob("*")
                if path.is_file() and path.stat().st_size
            },
        )


def check_recovery(run, made, name, folder, wanted):
    survived = contents(folder)
    assert made.blue.sighting_id in survived.ids == survived.scores.keys()
    if name in ("index", "reembed"):
        assert made.red.sighting_id in survived.ids
    elif name == "restore" or made.red.sighting_id not in survived.ids:
        assert not found_in(folder, made.traces)
    assert run(*made.arguments[name], "--data", folder).status == 0
    assert vars(contents(folder)) == vars(wanted)


@pytest.fixture(scope="module", params=["index", "erase", "reembed", "restore"])
def undisturbed(request, run, made, tmp_path_factory):
    folder = made.copy(request.param, tmp_path_factory.mktemp("undisturbed") / "gallery")
    done = run(*made.arguments[request.param], "--data", folder)
    assert done.status == 0, done.output
    return request.param, done.steps, contents(folder)


def test_a_command_that_is_killed_can_be_run_again(run, made, undisturbed, tmp_path):
    name, steps, wanted = undisturbed
    statuses = []
    for step in random.Random(name).sample(range(1, steps), min(KILLS, steps - 1)):
        folder = made.copy(name, tmp_path / str(step))
        statuses.append(run(*made.arguments[name], "--data", folder, kill_at=step).status)
        check_recovery(run, made, name, folder, wanted)
    assert -signal.SIGKILL in statuses  # batches vary, so the last few steps may never come


def test_a_command_that_runs_out_of_room_says_so_and_can_be_run_again(run, made, undisturbed, tmp_path):
    name, _, wanted = undisturbed
    folder = made.copy(name, tmp_path / "gallery")
    done = run(*made.arguments[name], "--data", folder, file_bytes=40_000)
    assert (done.status, done.output.splitlines()[-1].startswith("Error: ")) == (1, True), done.output
    check_recovery(run, made, name, folder, wanted)


def test_the_next_backup_clears_a_killed_one_s_draft_but_no_living_one(run, made, tmp_path):
    data, out = ("--data", made.copy("index", tmp_path / "gallery")), tmp_path / "backups"
    steps = run("backup", tmp_path / "whole.zip", *data).steps
    assert run("backup", out / "killed.zip", *data, kill_at=steps // 2).status == -signal.SIGKILL
    (abandoned,) = out.iterdir()
    assert abandoned.is_dir()
    with atomically(out / "living") as draft:
        draft.touch()
        assert run("backup", out / "next.zip", *data).status == 0
    assert {path.name for path in out.iterdir()} == {"living", "next.zip"}


def test_commands_at_once_end_as_they_would_in_turn(run, made, tmp_path):
    def run_apart(name):
        with commands() as run:
            return run(*made.arguments[name], "--data", together).status

    names = "index", "erase", "reembed"
    together, in_turn = (made.copy("index", tmp_path / name) for name in ("together", "in turn"))
    with ThreadPoolExecutor(len(names)) as pool:
        assert {*pool.map(run_apart, names)} == {0}
    assert {run(*made.arguments[name], "--data", in_turn).status for name in names} == {0}
    assert contents(together) == contents(in_turn)
    assert not found_in(together, made.traces)

import shutil
import sqlite3
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

import resight
from resight.access.gate import Gate
from resight.backups import making
from resight.embedded.holding import Hold
from resight.matcher.database import DATABASE, transaction
from resight.matcher.stage import MatcherStage
from resight.uploads import live_source
from resight.v1.topics_pb2 import Source
from resight.wire import SECOND
from tests.matcher.events import sighting
from tests.privacy.walkers import stored, walker
from tests.scenes import BLUE, HALL_START, RED, block
from tests.small_models import write_other_embedder
from tests.traces import found_in, red_and_blue, red_pixels, traces_of, write_meeting
from tests.victims import commands

LEFT_HALF = [(0, 0), (0.5, 0), (0.5, 1), (0, 1)]


@pytest.fixture(scope="module")
def made(tmp_path_factory, small_models):
    """Red and blue have an entry each, and one made from a picture has an alert for red."""
    root = tmp_path_factory.mktemp("backups")
    with resight.open(root / "gallery", **small_models) as gallery:
        gallery.add_camera("gate", "rtsp://127.0.0.1:9/never-opened")
        gallery.add_watch(block(RED), crop=True, label="picture", reason="a test")
        gallery.index(video := write_meeting(root / "meeting.mp4"), start=HALL_START)
        red, blue = red_and_blue(gallery)
        for label, each in {"red": red, "blue": blue}.items():
            gallery.add_watch(sightings=each, label=label, reason="a test")
        assert [alert.sighting_id for alert in gallery.alerts()] == [red.sighting_id]
        gallery.set_travel_time("gate", "meeting", min_seconds=1, max_seconds=2)
        token, traces = gallery.create_token("admin"), traces_of(gallery, red, root / "gallery")
        resight.backup(root / "gallery", root / "backup.zip", reason="nightly")
    file = root / "backup.zip"
    return SimpleNamespace(root=root, file=file, video=video, red=red, blue=blue, token=token, traces=traces)


@pytest.fixture
def folder(made, tmp_path):
    return shutil.copytree(made.root / "gallery", tmp_path / "gallery")


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def overwrite(path, offset, size=4096):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * size)


def page_of(path, table):
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = ?"
        return database.execute(query, (table,)).fetchone()[0]


def test_a_lost_gallery_comes_back_private_and_whole_but_for_its_tokens(made, folder, tmp_path):
    file, new = tmp_path / "a backup ü.zip", tmp_path / "new"
    with commands() as run:
        assert run("backup", file, "--data", folder).status == 0
        done = run("restore", file, "--data", new, "--reason", "a lost disk")
    assert ("Restored 2 sightings" in done.output, "could not be read" in done.output) == (True, True)
    assert not any(path.stat().st_mode & 0o077 for path in (file, new, *new.glob("*.sqlite")))
    with resight.open(folder, precision="fp32") as old, resight.open(new, precision="fp32") as gallery:
        trail = gallery.audit(seal=old.audit().seal)
        assert not trail.problems
        assert [(each.operation, each.reason) for each in trail.entries[-3:]] == [
            ("backup", "nightly"),
            ("backup", ""),
            ("restore", "a lost disk"),
        ]
        for ask in "recordings", "cameras", "watches", "alerts", "travel_times":
            assert [*getattr(gallery, ask)()] == [*getattr(old, ask)()] != []
        assert gallery.search(block(RED), crop=True) == old.search(block(RED), crop=True)
        assert gallery.sighting(made.blue) == old.sighting(made.blue)
    with transaction(new) as database:
        assert database.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
    with pytest.raises(resight.TokenError):
        Gate.over(None, new).caller(made.token.secret, origin="")


@pytest.mark.parametrize("harm", ["none", "watchlist lost", "watchlist damaged", "pictures damaged"])
def test_someone_erased_since_stays_erased(made, folder, harm):
    with resight.open(folder) as gallery:
        gallery.erase(made.red)
    if harm == "watchlist lost":
        (folder / "watching.sqlite").unlink()
    elif harm == "watchlist damaged":
        overwrite(folder / "watching.sqlite", page_of(folder / "watching.sqlite", "state"))
    elif harm == "pictures damaged":
        overwrite(folder / DATABASE, page_of(folder / DATABASE, "pictures"))
    restored = resight.restore(made.file, folder)
    assert (restored.sightings, restored.erasures_reapplied) == (1, True)
    assert not found_in(folder, made.traces)
    with resight.open(folder) as gallery:
        assert [*gallery.sightings()] == [made.blue]
        assert not red_pixels(gallery.sighting(made.blue))
        assert ([each.label for each in gallery.watches()], [*gallery.alerts()]) == (["picture", "blue"], [])


def test_an_erasure_from_a_later_indexing_reaches_the_backup_and_the_next(made, folder, small_models):
    with resight.open(folder, **small_models) as gallery:
        gallery.index(made.video, start=HALL_START + timedelta(hours=1))
        gallery.erase(red_and_blue(gallery)[0])
    resight.restore(made.file, folder)
    assert not found_in(folder, made.traces)
    with resight.open(folder, **small_models) as gallery:
        assert [*gallery.sightings()] == [made.blue]
        gallery.index(made.video, start=HALL_START + timedelta(hours=2))
        assert [each.sighting_id for each in gallery.sightings()] == [made.blue.sighting_id]
    with transaction(folder) as database:  # in epoch 2, another detector's ids would be taken for the erased
        assert database.execute("SELECT epoch FROM recordings").fetchone()[0] == 3


def test_what_was_decided_since_does_not_roll_back(made, folder, small_models, tmp_path):
    with resight.open(folder, **small_models) as gallery:
        gallery.revoke_token(made.token.id)
        gallery.remove_camera("gate")
        gallery.remove_watch(gallery.watches()[-1].id)
        gallery.set_masks("meeting", [LEFT_HALF], stored="keep")
        gallery.index(made.video, start=HALL_START)
        gallery.reembed(write_other_embedder(tmp_path / "other"))
        watches, seal = gallery.watches(), gallery.audit().seal
    assert resight.restore(made.file, folder).to_index_again == ["meeting.mp4"]
    assert not found_in(folder, made.traces[:1])  # an unmasked frame
    assert [*folder.glob("embedders/*")] == [
        folder / "embedders" / each.name for each in made.root.glob("gallery/embedders/*")
    ]
    with resight.open(folder, **small_models) as gallery:
        assert (gallery.tokens(), gallery.cameras(), gallery.watches()) == ([], [], watches)
        assert (gallery.masks("meeting"), gallery.audit(seal=seal).problems) == ([LEFT_HALF], [])
        assert not gallery.index(made.video, start=HALL_START)[0].already_indexed


def test_a_mask_over_stored_pictures_reaches_the_backup(made, folder):
    with resight.open(folder) as gallery:
        gallery.set_masks("meeting", [[(0, 0), (1, 0), (1, 0.4), (0, 0.4)]], stored="erase")
        wanted = [*map(gallery.sighting, gallery.sightings())]
    resight.restore(made.file, folder)
    assert not found_in(folder, made.traces)
    with resight.open(folder) as gallery:
        assert [*map(gallery.sighting, gallery.sightings())] == wanted != []


def test_a_mask_and_an_erased_span_reach_the_backup_s_live_video(tmp_path):
    def seen(id, seconds_ago, y):
        source = live_source("gate", epoch=1, start_time_ns=time.time_ns() - seconds_ago * SECOND)
        return walker(source, id, lambda n: 20 + 6 * n, y=y)

    folder = tmp_path / "gallery"
    MatcherStage(folder).process([seen("early", 9000, 150), seen("inside", 60, 50), seen("below", 60, 150)])
    resight.backup(folder, tmp_path / "backup.zip")
    with resight.open(folder) as gallery:
        gallery.erase(until=datetime.now(UTC) - timedelta(hours=1))
        gallery.set_masks("gate", [[(0, 0), (1, 0), (1, 0.5), (0, 0.5)]], stored="erase")
    resight.restore(tmp_path / "backup.zip", folder)
    assert {id: red_pixels(each) for id, each in stored(folder).items()} == {"below": 0}


def test_a_shorter_retention_applies_to_the_backup(tmp_path):
    folder, now = tmp_path / "gallery", time.time()
    live = Source(id="live", camera="gate", live=True)
    ages = {"old": 5 * 86_400, "new": 60}
    MatcherStage(folder).process([sighting(live, id, seen=(now - age,) * 2) for id, age in ages.items()])
    resight.backup(folder, tmp_path / "backup.zip")
    with resight.open(folder) as gallery:
        gallery.set_retention(2)
    assert resight.restore(tmp_path / "backup.zip", folder).sightings == 1
    with resight.open(folder) as gallery:
        assert ([each.sighting_id for each in gallery.sightings()], gallery.retention()) == (["new"], 2)


@pytest.mark.parametrize("harm", ["header", "erasures", "cut", "emptied", "made afresh"])
def test_a_ruined_gallery_is_restored_and_its_erasures_are_reported_lost(made, folder, harm):
    path = folder / DATABASE
    if harm in ("header", "erasures"):
        overwrite(path, 0 if harm == "header" else page_of(path, "erasures"))
    elif harm == "made afresh":
        path.unlink()
        with resight.open(folder) as gallery:
            gallery.set_retention(2)
    else:
        path.write_bytes(path.read_bytes()[: 10_000 * (harm == "cut")])
    next(folder.glob("embedders/*/model.onnx")).write_bytes(b"damaged")
    assert not resight.restore(made.file, folder).erasures_reapplied
    with resight.open(folder, precision="fp32") as gallery:
        assert gallery.search(block(BLUE), crop=True).matches[0].sighting_id == made.blue.sighting_id
        assert (len(gallery.cameras()), len(gallery.tokens())) == (1, 1)
        assert gallery.audit().entries[-2].details["erasures"] == "unreadable"


def test_a_damaged_trail_is_set_aside_and_its_tokens_end(made, folder):
    overwrite(folder / "access.sqlite", page_of(folder / "access.sqlite", "audit"))
    damaged = (folder / "access.sqlite").read_bytes()
    assert resight.restore(made.file, folder).replaced == ["access.sqlite"]
    assert [path.read_bytes() for path in folder.glob("access.sqlite.damaged-*")] == [damaged]
    with resight.open(folder) as gallery:
        assert (gallery.tokens(), gallery.audit().problems) == ([], [])


def test_a_source_that_is_no_whole_backup_touches_nothing(made, folder, tmp_path):
    whole, before, bad = made.file.read_bytes(), files_of(folder), tmp_path / "bad.zip"
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as other:
        other.write(folder / DATABASE, DATABASE)
    middle = len(whole) // 2
    for data in (
        b"",
        whole[:-1000],
        whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :],
        before[folder / DATABASE],
        (tmp_path / "other.zip").read_bytes(),
    ):
        bad.write_bytes(data)
        for target in folder, tmp_path / "absent":
            with pytest.raises(resight.InputError, match="damaged, or is not a backup"):
                resight.restore(bad, target)
    with zipfile.ZipFile(bad, "w") as newer:
        newer.writestr("resight-backup.json", '{"format_version": 999}')
    with pytest.raises(resight.ResightError, match="newer Resight"):
        resight.restore(bad, folder)
    assert (files_of(folder), (tmp_path / "absent").exists()) == (before, False)


def test_a_backup_does_not_replace_another_gallery_or_its_trail(made, tmp_path):
    MatcherStage(tmp_path / "other").process([sighting(Source(id="r", camera="c"), "a")])
    with resight.open(tmp_path / "audited") as gallery:
        gallery.create_token("admin")
    before = files_of(tmp_path)
    for name, words in {"other": "another gallery", "audited": "does not continue"}.items():
        with pytest.raises(resight.InputError, match=words):
            resight.restore(made.file, tmp_path / name)
    assert files_of(tmp_path) == before


def test_a_backup_needs_a_gallery_and_a_new_file_outside_it(made, folder, tmp_path):
    for words, arguments in {
        "no gallery": (tmp_path / "typo", tmp_path / "new.zip"),
        "exists already": (folder, made.file),
        "lost along with it": (folder, folder / "new.zip"),
    }.items():
        with pytest.raises(resight.InputError, match=words):
            resight.backup(*arguments)
    overwrite(folder / DATABASE, page_of(folder / DATABASE, "pictures"))
    with pytest.raises(resight.ResightError, match="cannot be copied"):
        resight.backup(folder, tmp_path / "new.zip")
    assert [*tmp_path.iterdir()] == [folder]


def test_a_restore_and_an_open_gallery_exclude_each_other(made, folder, small_models, tmp_path):
    with resight.open(folder), resight.open(tmp_path / "new", **small_models) as new:
        new.index(made.video, start=HALL_START)
        for each in folder, tmp_path / "new":
            with pytest.raises(resight.ResightError, match="is open; stop"):
                resight.restore(made.file, each)
    with closing(Hold(folder, alone=True)), pytest.raises(resight.ResightError, match="being restored"):
        resight.open(folder)


def test_a_backup_holds_all_that_was_stored_before_it_began(tmp_path):
    folder, written, stop = tmp_path / "gallery", [], threading.Event()

    def store():
        ids = [f"{len(written)} {n}" for n in range(10)]
        MatcherStage(folder).process([sighting(Source(id="r", camera="c"), id) for id in ids])
        written.extend(ids)

    def keep_storing():
        while not stop.wait(0.01):
            store()

    store()
    with closing(sqlite3.connect(folder / DATABASE)) as idle, ThreadPoolExecutor() as pool:
        idle.execute("SELECT * FROM spaces").fetchall()  # so that new rows stay in the log
        store()
        writing, before = pool.submit(keep_storing), {*written}
        try:
            resight.backup(folder, tmp_path / "backup.zip")
        finally:
            stop.set()
        writing.result()
    resight.restore(tmp_path / "backup.zip", tmp_path / "new")
    with resight.open(tmp_path / "new") as gallery:
        ids = {each.sighting_id for each in gallery.sightings()}
    assert before <= ids == {*written[: len(ids) // 10 * 10]}


def test_a_backup_that_a_change_of_embedder_overtakes_starts_again(made, folder, tmp_path, monkeypatch):
    def copy_then_change(path, copy):
        monkeypatch.undo()
        making.copy_database(path, copy)
        with resight.open(folder, precision="fp32") as gallery:
            gallery.reembed(write_other_embedder(tmp_path / "other"))

    monkeypatch.setattr(making, "copy_database", copy_then_change)
    resight.backup(folder, tmp_path / "backup.zip")
    resight.restore(tmp_path / "backup.zip", tmp_path / "new")
    with resight.open(tmp_path / "new", embedder=tmp_path / "other", precision="fp32") as gallery:
        assert len(gallery.search(block(RED), crop=True, all=True).matches) == 2

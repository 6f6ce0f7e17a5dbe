import csv
import io
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta

import pytest
from PIL import Image

import resight
from resight.inference.bundle import Bundle
from resight.inference.models import Models
from resight.matcher.spaces import embedders_for
from resight.matcher.stage import MatcherStage
from resight.v1.topics_pb2 import Source
from resight.watching.lookout import Lookout
from resight.watching.watchlist import Watchlist, watching_file
from tests.matcher.events import sighting
from tests.scenes import BLUE, HALL_START, RED, block
from tests.serving import new_token, served, server_of
from tests.small_models import with_lower_thresholds, write_other_embedder

MARKUP = """=HYPERLINK("x") [bold]<b>'{0}' %s"""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "gallery"


@pytest.fixture
def gallery(folder, small_models):
    with resight.open(folder, **small_models) as opened:
        yield opened


def watch(gallery, *pictures, label="red", **options):
    return gallery.add_watch(*pictures, label=label, reason="a test", **options)


def told(gallery, **options):
    return [(alert.label, alert.camera) for alert in gallery.alerts(**options)]


def rewind(folder):
    """As if the process had died after storing its alerts."""
    with closing(sqlite3.connect(folder / "gallery.sqlite")) as database, database:
        assert database.execute("DELETE FROM registry WHERE section = 'watching'").rowcount == 1


def test_each_later_sighting_raises_one_alert_that_outlasts_restarts(folder, small_models, video):
    with served(folder, **small_models) as gallery:
        gallery.index(video, camera="before", start=HALL_START)
        red, _ = gallery.sightings()
        entry = watch(gallery, block(RED))
        watch(gallery, block((30, 200, 30)), label="absent")
        assert (entry.expires - entry.created).total_seconds() == pytest.approx(7 * 86_400, abs=60)
        gallery.index(video, camera="after", start=HALL_START)
        (alert,) = gallery.alerts()
        shown = gallery.sighting(alert.sighting_id)
        assert (alert.watch_id, alert.number, alert.first_seen) == (entry.id, 1, red.first_seen)
        assert (shown.camera, shown.box, shown.frame_width) == ("after", red.box, 320)
        assert [Image.open(io.BytesIO(each)).format for each in (shown.frame_jpeg, shown.crop_jpegs[0])] == [
            "JPEG"
        ] * 2
        (match,) = gallery.search(block(RED), cameras="after").matches
        assert alert.score == pytest.approx(match.score, abs=0.02)
    rewind(folder)
    with resight.open(folder, **small_models) as gallery:
        gallery.index(video, camera="after", start=HALL_START + timedelta(hours=1))  # the same ids anew
        assert list(gallery.alerts()) == [alert]
        assert gallery.watches()[0] == entry
        assert gallery.watches(thumbnails=True)[0].thumbnail_jpeg.startswith(b"\xff\xd8")
        gallery.remove_watch(entry.id)
        assert ([each.label for each in gallery.watches()], told(gallery)) == (["absent"], [])


def test_an_entry_keeps_to_its_cameras_kind_and_time(gallery, folder, video, monkeypatch):
    gallery.index(video, camera="north", start=HALL_START)
    red, _ = gallery.sightings()
    watch(gallery, sightings=red, label="own")
    north = watch(gallery, block(RED), label="north", cameras="north")
    watch(gallery, block(RED), label="vehicle", kind="vehicle")
    lapsed = watch(gallery, block(RED), label="lapsed", expires=timedelta(days=1))
    watchlist = Watchlist(watching_file(folder))
    stored = watchlist.entries()[-1]
    parts = watchlist.crops([lapsed.id])[lapsed.id], watchlist.embeddings([lapsed.id])[lapsed.id]
    watchlist.add(stored.__replace__(expires=stored.created), *parts)
    gallery.index(video, camera="north", start=HALL_START + timedelta(hours=1))
    gallery.index(video, camera="south", start=HALL_START)
    assert told(gallery) == [("north", "north"), ("own", "south")]
    assert (told(gallery, after=1), told(gallery, watch=north.id)) == (
        [("own", "south")],
        [("north", "north")],
    )
    assert len(gallery.watches()) == 4
    monkeypatch.setattr("resight.watching.watchlist.KEPT", timedelta(0))
    assert [each.label for each in resight.open(folder).watches()] == ["own", "north", "vehicle"]


def test_an_entry_outlasts_a_change_of_embedder(gallery, video, tmp_path):
    gallery.index(video, camera="first")
    watch(gallery, block(RED))
    watch(gallery, sightings=list(gallery.sightings())[1], label="blue")
    gallery.reembed(with_lower_thresholds(write_other_embedder(tmp_path / "other"), tmp_path / "lenient"))
    gallery.index(video, camera="second")
    assert told(gallery) == [("red", "second"), ("blue", "second")]


def test_the_threshold_follows_the_days_sightings_in_the_entrys_cameras(
    gallery, folder, small_models, monkeypatch
):
    monkeypatch.setattr("resight.watching.traffic._FEWEST", 50)
    bundles = embedders_for(folder, Bundle.open(small_models["embedder"]), settle=True)
    manifest, (red, blue) = bundles["person"].manifest, gallery.embed([block(RED), block(BLUE)])

    def store(camera, id, vector, seconds):
        source = Source(id=camera, camera=camera, live=True)
        return sighting(source, id, vector=vector, seen=(seconds, seconds), space=manifest.fingerprint)

    MatcherStage(folder).process(
        [store("busy", f"old {n}", blue, 0) for n in range(30)] + [store("quiet", "q", blue, 0)]
    )
    watch(gallery, block(RED), label="everywhere")
    watch(gallery, block(RED), label="quiet", cameras="quiet")
    events = [store("busy", f"new {n}", blue, 100_000) for n in range(199)]
    MatcherStage(folder).process([*events, store("quiet", "red", red, 100_000)])
    Lookout(Watchlist(watching_file(folder)), lambda: bundles, Models()).look(folder)
    expected = [manifest.threshold_among(size, "person") for size in (600, 150)]
    assert [alert.threshold for alert in gallery.alerts()] == pytest.approx(expected, abs=1e-4)


def test_forgetting_sightings_leaves_no_byte_of_their_entries_and_alerts(gallery, folder, video):
    gallery.index(video, camera="first")
    red, _ = gallery.sightings()
    for number in range(20):  # enough to make rows move between pages
        watch(gallery, block((30, 200, 30)), label=f"bystander {number}")
    made = watch(gallery, sightings=red, label="made from the erased")
    watch(gallery, block(BLUE), label="blue")
    gallery.index(video, camera="second")
    gallery.index(video, camera="third")
    watchlist, alerts = Watchlist(watching_file(folder)), list(gallery.alerts())
    (vector,) = watchlist.embeddings([made.id])[made.id].by_space.values()
    gone = [vector, gallery.sighting(red).crop_jpegs[0], b"made from the erased", red.sighting_id.encode()]
    gone += [text.encode() for alert in alerts[:3] for text in (alert.id, alert.sighting_id)]

    def on_disk():
        stored = b"".join(path.read_bytes() for path in folder.glob("watching*"))
        return [each[-64:] in stored for each in gone]

    assert all(on_disk())
    (found,), edition = list(watchlist.alerts(after=1, through=2)), watchlist.head().edition
    watchlist.forget([red.sighting_id, alerts[1].sighting_id])
    assert watchlist.raise_alerts([found], edition=edition) is None  # found just before, stored just after
    assert not any(on_disk())
    assert (list(gallery.alerts()), len(gallery.watches())) == ([alerts[3]], 21)


def test_a_stream_brings_new_alerts_until_its_token_is_revoked(gallery, folder, small_models, video):
    token = new_token(folder, "operator", "night desk")
    with server_of(folder, **small_models) as address, resight.Client(address, token=token) as client:
        assert watch(client, block(RED)).made_by == "night desk"
        gallery.index(video, camera="first")
        stream = client.alerts(follow=True, reason="on duty")
        assert next(stream).camera == "first"
        gallery.index(video, camera="second")
        assert next(stream).camera == "second"
        gallery.revoke_token(token)
        with pytest.raises(resight.TokenError):
            next(stream)
    added, read = (each for each in gallery.audit().entries if each.who == "night desk")
    assert (added.reason, added.details["label"], read.operation, read.reason) == (
        "a test",
        "red",
        "read_alerts",
        "on duty",
    )


def test_what_makes_no_sense_is_refused(gallery, monkeypatch):
    gallery.add_camera("door", "rtsp://127.0.0.1:1/unread")
    for options, complaint in [
        ({"label": ""}, "cannot name"),
        ({"label": "two\nlines"}, "cannot name"),
        ({"reason": " "}, "needs a reason"),
        ({"expires": "2020-01-01"}, "in the future"),
        ({"expires": timedelta.max}, "within 366 days"),
        ({"cameras": "attic"}, "no camera 'attic'"),
        ({"sightings": "nobody"}, "no sighting 'nobody'"),
    ]:
        with pytest.raises(resight.InputError, match=complaint):
            gallery.add_watch(block(RED), **{"label": "red", "reason": "a test"} | options)
    monkeypatch.setattr("resight.watching.watchlist.MAX_WATCHES", 1)
    watch(gallery, block(RED), cameras="door")
    for call, complaint in [
        (lambda: watch(gallery, block(RED)), "at most 1 "),
        (lambda: gallery.remove_watch("nothing"), "no entry 'nothing'"),
        (lambda: told(gallery, watch="nothing"), "no entry 'nothing'"),
        (lambda: told(gallery, after=1), "no alert 1"),
        (lambda: told(gallery, after=-1), "not -1"),
    ]:
        with pytest.raises(resight.InputError, match=complaint):
            call()


def test_the_commands_keep_markup_as_text(gallery, folder, video, cli, caplog):
    gallery.index(video, camera="first")
    red = next(gallery.sightings()).sighting_id
    given = "--label", MARKUP, "--reason", f"{MARKUP}\nmore", "--expires", "12h", "--data", folder
    entry = cli("watch", "add", "--sighting", red, *given).stdout.strip()
    with caplog.at_level("INFO", "resight"):
        gallery.index(video, camera=MARKUP)
    assert f"Alert 1: camera {MARKUP!r} has a match for {MARKUP!r}." in caplog.messages
    _, line = cli("watch", "list", "--data", folder).stdout.splitlines()
    assert line.split()[0] == entry
    assert MARKUP in line
    (row,) = csv.DictReader(io.StringIO(cli("watch", "alerts", "--format", "csv", "--data", folder).stdout))
    assert row["label"] == row["camera"] == f"'{MARKUP}"
    command = [
        sys.executable,
        "-m",
        "resight",
        "watch",
        "alerts",
        "--follow",
        "--format=jsonl",
        "--data",
        folder,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as following:
        try:
            assert json.loads(following.stdout.readline())["label"] == MARKUP
        finally:
            following.terminate()

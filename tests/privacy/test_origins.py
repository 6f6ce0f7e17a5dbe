"""A watchlist's entry can outlast the sighting that it was made from. Erasure must still find it."""

import time
from datetime import UTC, datetime

import pytest

import resight
from resight.inference.bundle import Bundle
from resight.matcher.spaces import embedders_for
from resight.matcher.stage import MatcherStage
from resight.uploads import live_source
from resight.v1.topics_pb2 import SightingEvent, Source
from resight.watching.lookout import Lookout
from resight.watching.watchlist import Watchlist, watching_file
from resight.wire import SECOND
from tests.privacy.walkers import walker

START = time.time_ns() - 3600 * SECOND


def at(seconds):
    return datetime.fromtimestamp(START / SECOND + seconds, UTC)


@pytest.fixture
def gallery(tmp_path, small_models):
    with resight.open(tmp_path, **small_models) as opened:
        yield opened


@pytest.fixture
def bundles(tmp_path, small_models):
    return embedders_for(tmp_path, Bundle.open(small_models["embedder"]), settle=True)


@pytest.fixture
def see(tmp_path, bundles):
    """Of those that it is given ids for, one passes in the first 4 s, and the other from 7 to 11 s."""

    def store(source, *, early=None, late=None):
        events = [walker(source, early, lambda n: 20 + 6 * n + source.epoch)] * bool(early)
        events += [walker(source, late, lambda n: 6 * n - 400, frames=range(70, 110))] * bool(late)
        for event in events:
            embedding = event.sighting.embedding
            embedding.space, embedding.vector[:] = bundles["person"].manifest.fingerprint, [0, 0, 1]
        ends = [] if source.live else [SightingEvent(source=source, end={"frames": 110})]
        MatcherStage(tmp_path).process(events + ends)

    return store


def recording(epoch):
    return Source(id="r", camera="gate", epoch=epoch, start_time_ns=START)


def watch(gallery, *ids):
    for id in ids:
        gallery.add_watch(sightings=id, label=id, reason="a test")


def left(gallery):
    return [each.label for each in gallery.watches()], [each.sighting_id for each in gallery.sightings()]


@pytest.mark.parametrize(
    ("again", "erasure"),
    [
        ("new", {"sightings": "new"}),
        ("new", {"sightings": "early"}),
        ("new", {"camera": "gate", "until": at(1)}),
        (None, {"sightings": "early"}),
        (None, {"until": at(1)}),
    ],
)
def test_an_entry_goes_though_its_recording_was_indexed_again(gallery, see, again, erasure):
    see(recording(1), early="early", late="late")
    watch(gallery, "early", "late")
    see(recording(2), early=again, late="other")
    gallery.erase(**erasure)
    assert left(gallery) == (["late"], ["other"])
    assert gallery.erase(**erasure).sightings == 0
    see(recording(3), early="third", late="other")
    assert left(gallery) == (["late"], ["other"])


def test_an_entry_stays_when_someone_else_is_erased_under_its_old_id(gallery, see):
    see(recording(1), early="reused")
    watch(gallery, "reused")
    see(recording(2), early="new", late="reused")
    for _ in range(2):
        gallery.erase("reused")
        assert left(gallery) == (["reused"], ["new"])


@pytest.mark.parametrize("erasure", [{"sightings": ["early", "alerted"]}, {"camera": "gate", "until": at(1)}])
def test_an_entry_and_an_alert_go_though_their_sightings_have_expired(
    gallery, see, bundles, tmp_path, erasure
):
    live = live_source("gate", epoch=1, start_time_ns=START)
    see(live, early="early", late="late")
    watch(gallery, "early", "late")
    see(live, early="alerted", late="spared")
    Lookout(Watchlist(watching_file(tmp_path)), lambda: bundles, None).look(tmp_path)
    gallery.set_retention(0.01)
    assert (left(gallery), len(list(gallery.alerts()))) == ((["early", "late"], []), 4)
    gallery.erase(**erasure)
    assert left(gallery) == (["late"], [])
    assert [(alert.label, alert.sighting_id) for alert in gallery.alerts()] == [("late", "spared")]

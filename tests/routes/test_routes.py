"""A made-up site, whose sightings have the vectors and times that each test needs."""

import json
import math
import shutil
from datetime import UTC, datetime
from html.parser import HTMLParser
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import resight
from resight.inference.bundle import Bundle
from resight.matcher.spaces import embedders_for
from resight.matcher.stage import MatcherStage
from resight.v1.topics_pb2 import Source
from resight.vocabulary import MAX_RETENTION_DAYS
from tests.matcher.events import sighting
from tests.scenes import RED, block
from tests.serving import new_token, served, server_of

MARKUP = """=<script>alert("x")</script><img src='//x'> {{ 7*7 }}"""


def fill(folder, models, rows):
    """Each row is an id, a camera, a time and a cosine with the red block."""
    space = embedders_for(folder, Bundle.open(models["embedder"]), settle=True)["person"].manifest.fingerprint
    with resight.open(folder, **models) as gallery:
        (red,) = gallery.embed([block(RED)])
        gallery.set_retention(MAX_RETENTION_DAYS)  # these live sightings date from 1970
    across = np.cross(red, (0, 0, 1)) / np.linalg.norm(np.cross(red, (0, 0, 1)))
    events = [
        sighting(
            Source(id=camera, camera=camera, name="live", live=True),
            id,
            vector=cosine * red + math.sqrt(1 - cosine**2) * across,
            seen=(first, first + 5),
            space=space,
        )
        for id, camera, first, cosine in rows
    ]
    MatcherStage(folder).process(events)
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory, small_models):
    rows = [
        ("start", MARKUP, 1000, 0.9999),
        ("faint", "hall", 1020, 0.798),
        ("end", "yard", 1200, 0.9999),
        ("twin", "depot", 1210, 0.997),
        ("faint and late", "hall", 9000, 0.802),
        *((f"stranger {n}", "hall", 100 * n, 0.25) for n in range(500)),
    ]
    return fill(tmp_path_factory.mktemp("routes") / "gallery", small_models, rows)


@pytest.fixture
def folder(site, tmp_path):
    return shutil.copytree(site, tmp_path / "gallery")


@pytest.fixture(params=[resight.open, served])
def gallery(request, folder, small_models):
    with request.param(folder, **small_models) as opened:
        yield opened


def ids(matches):
    return [match.sighting_id for match in matches]


def test_a_route_follows_appearance_and_travel_times(gallery):
    assert set(ids(gallery.search(block(RED)).matches)) == {"start", "end", "twin"}
    assert ids(gallery.route(block(RED)).stops) == ["start", "faint", "end", "twin"]
    gallery.set_travel_time("yard", "depot", min_seconds=300, max_seconds=600)
    assert gallery.travel_times() == [resight.TravelTime("depot", "yard", 300, 600, 0)]
    route = gallery.route(block(RED))
    assert [(stop.sighting_id, stop.likely) for stop in route.stops] == [
        ("start", True),
        ("faint", False),
        ("end", True),
    ]
    assert ids(route.conflicts) == ["twin"]
    assert ids(gallery.route(block(RED), rejected="end").stops)[-1] == "twin"
    insisted = gallery.route(block(RED), sightings="twin")
    assert (ids(insisted.stops)[-1], insisted.stops[-1].confirmed, ids(insisted.conflicts)) == (
        "twin",
        True,
        ["end"],
    )
    gallery.remove_travel_time("depot", "yard")
    assert gallery.route(block(RED)).conflicts == []


def test_without_a_likely_match_there_is_no_route_but_a_guess(gallery):
    route = gallery.route(block(RED), cameras="hall")
    assert (route.stops, route.searched) == ([], 502)
    assert "No route was found" in route.report()
    assert ids(gallery.route(block(RED), cameras="hall", guess=True).stops) == ["faint and late"]


def test_a_stop_is_found_though_many_elsewhere_rank_higher(folder, small_models, monkeypatch):
    monkeypatch.setattr("resight.routes.finding.MAX_ANCHORS", 4)
    with resight.open(folder, **small_models) as gallery:
        assert ids(gallery.route(block(RED)).stops) == ["start", "faint", "end", "twin"]
        monkeypatch.setattr("resight.routes.finding.MAX_ANCHORS", 2)
        assert gallery.route(block(RED)).incomplete == ["likely matches after the best 2"]
        assert ids(gallery.route(block(RED), since=datetime.fromtimestamp(1100, UTC)).stops) == [
            "end",
            "twin",
        ]


def test_travel_times_are_learned_and_stated_ones_stay(tmp_path, small_models):
    rows = [
        (f"{camera}{n}", camera, 5000 * n + delay, 0.9999)
        for n in range(20)
        for camera, delay in (("a", 0), ("b", 105), ("c", 305))
    ]
    with resight.open(fill(tmp_path, small_models, rows), **small_models) as gallery:
        gallery.set_travel_time("a", "c", min_seconds=1, max_seconds=2)
        learned = [resight.TravelTime("a", "b", 50, 100, 20), resight.TravelTime("b", "c", 97, 195, 20)]
        assert gallery.learn_travel_times() == learned
        assert gallery.travel_times() == [learned[0], resight.TravelTime("a", "c", 1, 2, 0), learned[1]]


def test_what_makes_no_sense_is_refused(gallery):
    for first, second, least, most in (
        ("a", "a", 0, 1),
        ("a", "", 0, 1),
        ("a", "b", 2, 1),
        ("a", "b", 0, math.nan),
    ):
        with pytest.raises(resight.InputError):
            gallery.set_travel_time(first, second, min_seconds=least, max_seconds=most)
    for call, complaint in [
        (lambda: gallery.remove_travel_time("a", "b"), "no travel time"),
        (gallery.route, "Give a picture"),
        (lambda: gallery.route(block(RED), cameras="attic"), "no camera 'attic'"),
        (lambda: gallery.route(sightings="nobody"), "no sighting 'nobody'"),
        (lambda: gallery.sighting("nobody"), "no sighting 'nobody'"),
        (lambda: gallery.search(sightings="end", rejected="end"), "both"),
        (lambda: gallery.search(sightings="end", rejected=map(str, range(1001))), "at most 1000"),
    ]:
        with pytest.raises(resight.InputError, match=complaint):
            call()


def test_a_rejected_sighting_makes_room_for_the_next(gallery):
    before = gallery.search(block(RED), all=True, top=4).matches
    assert gallery.search(block(RED), rejected=[*before[:2], "erased"], all=True, top=2).matches == before[2:]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_report_stands_alone_names_its_maker_and_keeps_markup_as_text(folder, small_models):
    token = new_token(folder, "operator", f"night desk {MARKUP}")
    with server_of(folder, **small_models) as address, resight.Client(address, token=token) as client:
        route = client.route(block(RED), reason=f"case {MARKUP}")
    page = Page(route.report(ZoneInfo("Asia/Tokyo")))
    assert "script" not in page.tags
    assert [address[:5] for address in page.addresses if address[0] != "#"] == ["data:"] * 5
    for text in f"night desk {MARKUP}", f"case {MARKUP}", "1970-01-01 09:16:40 JST", "2 min 55 s later":
        assert text in page.text
    assert page.text.count(MARKUP) == 4
    entry = resight.open(folder).audit().entries[-1]
    assert (entry.operation, entry.reason) == ("find_route", f"case {MARKUP}")
    assert entry.details["stops"] == "start faint end twin"


def test_the_commands(folder, cli, tmp_path):
    cli("travel", "set", "yard", "depot", "--min", 300, "--max", 600, "--data", folder)
    answer = cli("route", "--sighting", "start", "--json", "--report", "route.html", "--data", folder)
    route = json.loads(answer.stdout)
    assert (route["stops"][0]["camera"], route["conflicts"][0]["sighting_id"]) == (MARKUP, "twin")
    assert "Left out" in (tmp_path / "route.html").read_text()

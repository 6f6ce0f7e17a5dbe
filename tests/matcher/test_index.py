"""Galleries with an index, against the exact scan of the same gallery."""

import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest

from resight import likeness
from resight.inference.embedding import unit
from resight.matcher import coding, gallery, segment, shortlist
from resight.matcher.database import DATABASE, transaction
from resight.matcher.gallery import Gallery
from resight.matcher.stage import MatcherStage
from resight.matcher.vectors import drop_gradually, fill_gradually, rebuild_index
from resight.v1.matcher_pb2 import Filter
from resight.v1.shard_pb2 import ScanRequest
from resight.v1.topics_pb2 import Source
from resight.v1.types_pb2 import KIND_PERSON, KIND_VEHICLE, Embedding
from tests.matcher.events import COLOURED, GREY, sighting

STRANGERS = {"mean": 0, "deviation": 0.16, "grey_mean": 0.1}
FILTERS = [
    Filter(),
    Filter(kind=KIND_VEHICLE),
    Filter(cameras=["1", "5", "nowhere"]),
    Filter(since={"seconds": 40}, until={"seconds": 60}),
    Filter(cameras=["0"], until={"seconds": 3}),
    Filter(since={"seconds": 500}),
]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for module, name, value in [
        (likeness, "COHORT", 32),
        (coding, "SMALLEST", 100),
        (coding, "BLOCK_KEYS", 32),
        (gallery, "_WORTH_LOADING", 0),
        (segment, "_ROWS_FOR_A_THREAD", 200),
        (segment, "_STRETCH", 4),
        (shortlist, "_SHORTLIST_FOR_A_MATCH", 2),
        (shortlist, "_READ_AT_ONCE", 16),
    ]:
        monkeypatch.setattr(module, name, value)


class Site:
    """People who look alike in their own sightings, in cameras that each add a look of their own."""

    def __init__(self, folder, seed=0, *, cameras=8, values=160):
        self.folder, self.random, self._revision = folder, np.random.default_rng(seed), 0
        self._spread = 0.97 ** np.arange(values)
        self._people, self._shifts = self.drawn(100), self.drawn(cameras)
        self._shifts *= np.resize([0.3, 0.3, 1], cameras)[:, None]

    def drawn(self, count):
        return unit(self.random.normal(size=(count, len(self._spread))) * self._spread)

    def views(self, count):
        return unit(self.random.choice(self._people, count) + 0.6 * self.drawn(count))

    def add(self, ids):
        """Those that are there already are revised."""
        self._revision += 1
        events = []
        for id, view in zip(ids, self.views(len(ids)), strict=True):
            camera, start = id % len(self._shifts), self.random.integers(100)
            events.append(
                sighting(
                    Source(id=str(camera), camera=str(camera)),
                    str(id)[::-1],
                    vector=unit(view + self._shifts[camera]),
                    revision=self._revision,
                    seen=(start, start + 2),
                    kind=KIND_VEHICLE if id % 13 < 3 else KIND_PERSON,
                    crop=GREY if id % 11 == 0 else COLOURED,
                )
            )
        MatcherStage(self.folder).process(events)

    def remove(self, ids):
        with transaction(self.folder, write=True) as database:
            database.executemany("DELETE FROM sightings WHERE id = ?", [(str(id)[::-1],) for id in ids])


def request(query, filter=None, *, strangers=STRANGERS, space="s", top=10):
    probe = {"embedding": {"space": space, "vector": query}, "strangers": strangers}
    probes = [probe | {"kind": kind} for kind in (KIND_PERSON, KIND_VEHICLE)]
    return ScanRequest(probes=probes, filter=filter, top=top)


def assert_exact(opened, folder, asked):
    found = opened.scan(asked)
    with patch.object(Gallery, "_index", return_value=None):
        exact = Gallery(folder).scan(asked)
    assert (found.searched, found.partial) == (exact.searched, exact.partial)
    # Scores come from cohorts rounded to bytes, so two that all but tie may change places.
    assert [m.score for m in found.matches] == pytest.approx([m.score for m in exact.matches], abs=2e-3)
    cosines = {match.sighting.sighting_id: match.cosine for match in exact.matches}
    for match in found.matches[:-1]:
        assert match.cosine == pytest.approx(cosines[match.sighting.sighting_id], abs=1e-5)


def indexed(folder):
    with transaction(folder) as database:
        return sorted(
            map(tuple, database.execute("SELECT kind, space FROM codebooks WHERE next_block IS NULL"))
        )


@pytest.mark.parametrize(("seed", "values"), [(0, 160), (1, 160), (2, 24)])
def test_it_agrees_with_the_exact_scan_as_sightings_come_change_and_go(tmp_path, seed, values):
    site, opened = Site(tmp_path, seed, values=values), Gallery(tmp_path)
    for size in 150, 600, 30, 1, 5:
        site.add(site.random.choice(900, size, replace=False))
        site.remove(site.random.choice(900, size // 3))
        for filter, query in zip(FILTERS, site.views(len(FILTERS)), strict=True):
            assert_exact(opened, tmp_path, request(query, filter))
            assert_exact(opened, tmp_path, request(query, filter, strangers=None, top=3))
    assert indexed(tmp_path) == [("person", "s"), ("vehicle", "s")]
    site.remove([id for id in range(900) if id % 8 == 1 or id < 300])  # a whole camera, and whole blocks
    assert_exact(opened, tmp_path, request(query, top=1000))
    site.remove(range(900))
    assert (indexed(tmp_path), opened.scan(request(query)).searched) == ([], 0)


def test_it_reads_few_vectors_and_few_cohorts(tmp_path, monkeypatch):
    site, opened = Site(tmp_path, cameras=60), Gallery(tmp_path)
    site.add(range(2000))
    read, cosines = [], shortlist.Shortlist._cosines
    monkeypatch.setattr(
        shortlist.Shortlist, "_cosines", lambda s, keys: read.extend(keys) or cosines(s, keys)
    )
    assert_exact(opened, tmp_path, request(site.views(1)[0], Filter(kind=KIND_PERSON)))
    cohorts = opened._indexes["person"].cohorts
    assert 10 <= len(read) < 200
    assert len(cohorts._members) < len(cohorts.cameras) / 3


def test_a_shortlist_that_may_have_left_someone_out_is_lengthened(tmp_path):
    """The codebook knows nothing of the directions in which these later sightings differ."""
    site = Site(tmp_path)
    site.add(range(700))
    odd = np.zeros((400, 160))
    odd[:, -8:] = unit(site.random.normal(size=(400, 8)))
    source = Source(id="new", camera="new")
    MatcherStage(tmp_path).process([sighting(source, f"n{n}", vector=each) for n, each in enumerate(odd)])
    for query in odd[:3]:
        assert_exact(Gallery(tmp_path), tmp_path, request(query, top=3))


def test_someone_who_fills_a_camera_is_found_there(tmp_path):
    site, source = Site(tmp_path), Source(id="desk", camera="desk")
    site.add(range(500))
    (guard,) = site.drawn(1)
    views = [*unit(guard + 0.4 * site.drawn(8)), *site.views(12)]
    MatcherStage(tmp_path).process([sighting(source, f"d{n}", vector=each) for n, each in enumerate(views)])
    assert_exact(Gallery(tmp_path), tmp_path, request(guard, top=5))


def test_searches_see_each_sighting_once_while_it_is_revised(tmp_path):
    site, opened, done = Site(tmp_path), Gallery(tmp_path), threading.Event()
    site.add(range(300))

    def search(query):
        while not done.is_set():
            found = opened.scan(request(query, top=300))
            assert found.searched == len({match.sighting.sighting_id for match in found.matches}) == 300

    with ThreadPoolExecutor() as pool:
        searches = [pool.submit(search, query) for query in site.views(3)]
        try:
            for _ in range(15):
                site.add(site.random.choice(300, 5, replace=False))
        finally:
            done.set()
    for each in searches:
        each.result()


def test_a_removed_sighting_leaves_neither_vector_nor_code_on_the_disk(tmp_path):
    site = Site(tmp_path)
    for ids in range(300), range(300, 310):  # the second rewrites blocks and cohorts
        site.add(ids)
    with transaction(tmp_path) as database:
        key, vector = database.execute(
            "SELECT key, vector FROM sightings JOIN vectors ON sighting = key WHERE id = '002'"
        ).fetchone()
        stored = b"".join(block for (block,) in database.execute("SELECT entries FROM blocks"))
        (members,) = database.execute(
            "SELECT members FROM cohorts WHERE (camera, grey) = ('0', 0)"
        ).fetchone()
    entries = np.frombuffer(stored, coding.ENTRY)
    traces = [vector[:32], entries["code"][entries["key"] == key].tobytes(), members[:32]]

    def on_disk():
        data = b"".join(path.read_bytes() for path in tmp_path.glob(f"{DATABASE}*"))
        return [trace in data for trace in traces]

    assert on_disk() == [True] * 3
    site.remove([200])
    assert on_disk() == [False] * 3


def test_a_rebuild_takes_in_what_changes_meanwhile(tmp_path, monkeypatch):
    site, opened = Site(tmp_path), Gallery(tmp_path)
    site.add(range(400))
    monkeypatch.setattr(coding, "_BLOCKS_AT_ONCE", 2)
    seen = []
    for _ in rebuild_index(tmp_path, [("person", "s")]):
        seen.append(indexed(tmp_path))
        assert_exact(opened, tmp_path, request(site.views(1)[0]))
        site.add(site.random.choice(420, 5, replace=False))
    assert (seen[0], indexed(tmp_path)) == ([], [("person", "s")])
    assert_exact(opened, tmp_path, request(site.views(1)[0], top=1000))


_KILLED_WHILE_CODING = """
import os, pathlib, sys
from resight.matcher import coding
from resight.matcher.database import transaction
coding.SMALLEST, coding.BLOCK_KEYS = 100, 32
coding.condense = lambda *_: os.kill(os.getpid(), 9)
with transaction(pathlib.Path(sys.argv[1]), write=True) as database:
    database.execute("PRAGMA cache_size = 1")
    database.execute("DELETE FROM sightings WHERE key % 2")
"""


def test_a_writer_that_is_killed_leaves_the_index_as_it_was(tmp_path):
    site = Site(tmp_path)
    site.add(range(400))
    asked = request(site.views(1)[0])
    before = Gallery(tmp_path).scan(asked)
    killed = subprocess.run([sys.executable, "-c", _KILLED_WHILE_CODING, tmp_path], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert Gallery(tmp_path).scan(asked) == before


def test_a_new_space_gets_its_index_as_it_fills_and_the_old_one_goes(tmp_path):
    site, opened, wanted = Site(tmp_path), Gallery(tmp_path), [("person", "t"), ("vehicle", "t")]
    site.add(range(200))
    (query,) = site.views(1)

    def embed(space, tracklets):
        return [Embedding(space=space, vector=each[:40]) for each in site.views(len(tracklets))]

    for _ in fill_gradually(tmp_path, wanted, embed):
        assert_exact(opened, tmp_path, request(query[:40], space="t"))
    assert indexed(tmp_path) == [("person", "s"), ("person", "t")]
    assert_exact(opened, tmp_path, request(query))
    list(drop_gradually(tmp_path, wanted))
    assert indexed(tmp_path) == [("person", "t")]
    assert opened.scan(request(query)).partial


def test_a_gallery_that_is_put_back_from_a_copy_is_read_afresh(tmp_path):
    site, opened = Site(tmp_path), Gallery(tmp_path)
    site.add(range(200))
    shutil.copy(tmp_path / DATABASE, tmp_path / "copy")
    site.add(range(200, 250))
    asked = request(site.views(1)[0])
    assert opened.scan(asked).searched == 250
    shutil.move(tmp_path / "copy", tmp_path / DATABASE)
    assert opened.scan(asked).searched == 200


def test_one_search_of_a_modest_gallery_does_not_wait_for_the_index(tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "_WORTH_LOADING", 1000)
    site, opened = Site(tmp_path), Gallery(tmp_path)
    site.add(range(200))
    loaded = [opened.scan(request(query)) and [*opened._indexes] for query in site.views(2)]
    assert loaded == [[], ["person"]]

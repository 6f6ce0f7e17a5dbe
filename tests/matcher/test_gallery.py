import os
import sqlite3
from contextlib import closing

import msgspec
import numpy as np
import pytest

from resight import likeness
from resight.errors import InputError, ResightError
from resight.inference.embedding import unit
from resight.likeness import Strangers
from resight.matcher import ranking
from resight.matcher.attempts import begin_epoch, latest_attempt
from resight.matcher.database import DATABASE
from resight.matcher.gallery import Gallery
from resight.matcher.stage import MatcherStage
from resight.matcher.vectors import count_embedded, fill_gradually
from resight.uploads import already_indexed
from resight.v1.matcher_pb2 import Filter
from resight.v1.shard_pb2 import ScanRequest
from resight.v1.topics_pb2 import Mark, SightingEvent, Source, SourceEnd
from resight.v1.types_pb2 import KIND_PERSON, KIND_VEHICLE, Embedding
from tests.matcher.events import COLOURED, GREY, sighting


def indexed(folder, source):
    return already_indexed(source, latest_attempt(folder, source.id))


def begin(folder, camera="door", **choices):
    source = Source(id=camera, camera=camera, name=f"{camera}.mp4", choices=choices)
    source.epoch = begin_epoch(folder, source)
    return source


def end(source, **fields):
    return SightingEvent(source=source, end=SourceEnd(frames=9, **fields))


def stored(folder, filter=None):
    return {each.sighting_id: each for each in Gallery(folder).sightings(filter or Filter(), with_paths=True)}


def nearest(folder, vector, filter=None, *, top=10):
    embedding, strangers = {"space": "s", "vector": vector}, msgspec.structs.asdict(Strangers(0, 0.1, 0.2))
    probes = [
        {"kind": kind, "embedding": embedding, "strangers": strangers} for kind in (KIND_PERSON, KIND_VEHICLE)
    ]
    return Gallery(folder).scan(ScanRequest(probes=probes, filter=filter, top=top))


def test_repeated_and_overtaken_events_change_nothing(tmp_path):
    source = begin(tmp_path)
    first, second = (sighting(source, "a", revision=n) for n in (1, 2))
    MatcherStage(tmp_path).process([first, second, second, first])
    (record,) = stored(tmp_path).values()
    assert record.frame == 2
    assert [point.frame for point in record.path] == [1, 2]


def test_a_new_run_replaces_an_interrupted_one_only_once_it_ends(tmp_path):
    stage, old = MatcherStage(tmp_path), begin(tmp_path)
    stage.process([sighting(old, "kept", revision=3), sighting(old, "stale"), end(old, abandoned=True)])
    assert Gallery(tmp_path).scan(ScanRequest()).unfinished == ["door.mp4"]
    assert indexed(tmp_path, old) is None
    new = begin(tmp_path)
    stage.process([sighting(new, "kept")])
    assert stored(tmp_path).keys() == {"kept", "stale"}
    stage.process([end(new)])
    assert [point.frame for each in stored(tmp_path).values() for point in each.path] == [1]
    assert indexed(tmp_path, new).sightings == 1
    assert Gallery(tmp_path).scan(ScanRequest()).unfinished == []


def test_a_whole_recording_is_due_again_only_if_a_stated_choice_differs(tmp_path):
    source = begin(tmp_path, start="noon")
    MatcherStage(tmp_path).process([end(source)])
    assert indexed(tmp_path, Source(id="door"))
    assert indexed(tmp_path, Source(id="door", choices={"start": "noon"}))
    assert not indexed(tmp_path, Source(id="door", choices={"start": "dusk"}))


def test_a_stated_start_is_never_replaced_by_an_assumed_one(tmp_path):
    source = begin(tmp_path, start="noon")
    MatcherStage(tmp_path).process([end(source)])
    with pytest.raises(InputError, match="indexed with --start noon"):
        begin(tmp_path, fps="7")
    assert indexed(tmp_path, source)


def test_a_gallery_that_cannot_be_written_is_read_without_side_files(tmp_path, monkeypatch):
    folder = tmp_path / "archive ?#%41"
    MatcherStage(folder).process([sighting(begin(folder), "a")])
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions would not stop root
    rows = Gallery(folder).sightings(Filter(), with_paths=False)
    assert next(rows).sighting_id == "a"
    assert [path.name for path in folder.glob("*.sqlite*")] == [DATABASE]


@pytest.mark.parametrize("seed", range(5))
def test_search_agrees_with_brute_force_under_every_filter(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(ranking, "_ROWS_AT_ONCE", 2)
    monkeypatch.setattr(likeness, "COHORT", 4)
    random, count = np.random.default_rng(seed), 80
    sources = [begin(tmp_path, camera) for camera in ("a", "b'; --", "c")]
    vectors, query = unit(random.normal(size=(count, 4))), unit(random.normal(size=4))
    cameras, kinds = random.integers(3, size=count), random.choice([KIND_PERSON, KIND_VEHICLE], count)
    greys = random.random(count) < 0.3
    spans = np.sort(random.integers(20, size=(count, 2)))
    MatcherStage(tmp_path).process(
        [
            sighting(
                sources[cameras[n]],
                str(n),
                vector=vectors[n],
                seen=spans[n],
                kind=kinds[n],
                crop=GREY if greys[n] else COLOURED,
            )
            for n in range(count)
        ]
    )
    cosines, scores = vectors @ query, np.empty(count)
    for n in range(count):
        group = (cameras == cameras[n]) & (kinds == kinds[n]) & (greys == greys[n])
        cohort = sorted(np.flatnonzero(group), key=str)[:4]
        (scores[n],) = Strangers(0, 0.1, 0.2).scores(cosines[[n]], cosines[cohort], grey=greys[n])
    for filter, passes in [
        (Filter(), np.ones(count, bool)),
        (Filter(kind=KIND_VEHICLE), kinds == KIND_VEHICLE),
        (Filter(cameras=["a", "b'; --"]), cameras < 2),
        (Filter(since={"seconds": 9}, until={"seconds": 11}), (spans[:, 1] >= 9) & (spans[:, 0] <= 11)),
    ]:
        ranked = [n for n in np.argsort(-scores) if passes[n]]
        found = nearest(tmp_path, query, filter)
        assert [int(match.sighting.sighting_id) for match in found.matches] == ranked[:10]
        assert [match.score for match in found.matches] == pytest.approx(scores[ranked[:10]], abs=1e-5)
        assert found.searched == len(ranked)
        assert sorted(map(int, stored(tmp_path, filter))) == sorted(ranked)


def test_vectors_of_another_space_are_never_compared(tmp_path):
    source = begin(tmp_path)
    MatcherStage(tmp_path).process([sighting(source, "ours"), sighting(source, "theirs", space="other")])
    assert [match.sighting.sighting_id for match in nearest(tmp_path, [1, 0]).matches] == ["ours"]


def test_a_sighting_revised_while_it_is_embedded_does_not_get_the_stale_vector(tmp_path):
    source, wanted = begin(tmp_path), [("person", "new")]
    MatcherStage(tmp_path).process([sighting(source, "a")])

    def embed(space, _):
        MatcherStage(tmp_path).process([sighting(source, "a", revision=2)])
        return [Embedding(space=space, vector=[1])]

    assert list(fill_gradually(tmp_path, wanted, embed)) == [1]
    assert count_embedded(tmp_path, wanted) == (0, 1)


def test_a_question_whose_empty_answer_would_mislead_is_refused(tmp_path):
    with pytest.raises(ResightError, match="is empty"):
        Gallery(tmp_path / "none").check(Filter())
    assert not (tmp_path / "none").exists()
    begin(tmp_path)
    with pytest.raises(InputError, match="no camera 'dor'; the gallery has door"):
        Gallery(tmp_path).check(Filter(cameras=["dor"]))
    with pytest.raises(InputError, match="later than"):
        Gallery(tmp_path).check(Filter(since={"seconds": 2}, until={"seconds": 1}))


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [("PRAGMA user_version = 99", "newer Resight"), ("PRAGMA application_id = 7", "not a Resight gallery")],
)
def test_a_database_that_is_not_ours_to_write_is_left_alone(tmp_path, statement, complaint):
    begin(tmp_path)
    with closing(sqlite3.connect(tmp_path / DATABASE)) as database:
        database.execute(statement)
    before = (tmp_path / DATABASE).read_bytes()
    with pytest.raises(ResightError, match=complaint):
        begin(tmp_path, "gate")
    assert (tmp_path / DATABASE).read_bytes() == before


def test_a_new_gallery_is_private(tmp_path):
    begin(tmp_path / "new")
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "new", tmp_path / "new" / DATABASE))


def marked(event, generation, sequence):
    event.mark.MergeFrom(Mark(lane="files/0", generation=generation, sequence=sequence))
    return event


@pytest.mark.parametrize("seed", range(6))
def test_a_rewind_voids_the_same_whenever_the_replaced_detector_is_heard(tmp_path, seed):
    source = Source(id="door", camera="door")
    before = [marked(sighting(source, "open"), 1, 1)]
    late = [marked(sighting(source, "open", revision=3), 1, 2), marked(sighting(source, "ghost"), 1, 3)]
    after = [SightingEvent(rewind=Mark(lane="files/0", generation=2, sequence=1))]
    after.append(marked(sighting(source, "open", revision=2), 2, 2))
    for event in late:
        after.insert(np.random.default_rng(seed).integers(len(after) + 1), event)
    MatcherStage(tmp_path).process(before + after)
    assert {name: [p.frame for p in each.path] for name, each in stored(tmp_path).items()} == {"open": [1, 2]}


def test_a_recording_that_lacks_a_sighting_is_not_whole(tmp_path):
    source = begin(tmp_path)
    MatcherStage(tmp_path).process([end(source, sightings=1)])
    assert "Only 0 of the 1" in latest_attempt(tmp_path, "door").failure
    assert Gallery(tmp_path).scan(ScanRequest()).unfinished == ["door.mp4"]

from pathlib import Path

import numpy as np
import pytest

from resight.errors import InputError
from resight.inference.embedding import unit
from resight.likeness import moved_threshold
from resight.pictures import encode_jpeg
from trainer.datasets.labelled import Crop, Retrieval
from trainer.datasets.scenes import Person, Query, Scene, Search
from trainer.evaluation.no_match import calibrate, camera_scores
from trainer.evaluation.person_search import Found, detection_ap, score_search, with_context
from trainer.evaluation.reranking import reranked
from trainer.evaluation.retrieval import score, score_rows


def crops(identities, cameras):
    return [Crop(Path(), str(identity), camera) for identity, camera in zip(identities, cameras, strict=True)]


def clusters(seed, count):
    random = np.random.default_rng(seed)
    return unit(random.normal(size=(20, 8))[np.arange(count) % 20] + random.normal(size=(count, 8)))


def test_a_worked_example():
    # Ranked: the query's own camera (dropped), wrong, right, wrong, right.
    gallery = np.array([[0.9], [0.8], [0.7], [0.6], [0.5]], np.float32)
    retrieval = Retrieval(crops("az", [1, 1]), crops("abaca", [1, 1, 2, 2, 3]))
    scores = score(np.ones((2, 1), np.float32), gallery, retrieval)
    assert (scores.rank(1), scores.rank(5), len(scores.outcomes), scores.skipped) == (0, 100, 1, 1)
    assert scores.mean_ap == pytest.approx(100 * (1 / 2 + 2 / 4) / 2)


@pytest.mark.parametrize("decimals", [0, 1, 7])
def test_scores_agree_with_a_full_stable_sort(decimals):
    identities, cameras = np.arange(300) % 20, np.random.default_rng(0).integers(4, size=300)
    rows = (clusters(decimals, 300) @ clusters(decimals, 300).T).round(decimals)
    firsts, precisions = [], []
    for query, row in enumerate(rows):
        same, order = identities == identities[query], np.argsort(-row, kind="stable")
        hits = np.array([same[n] for n in order if not (same[n] and cameras[n] == cameras[query])])
        firsts.append(hits[0])
        precisions.append((hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean())
    scores = score_rows(rows, Retrieval.among(crops(identities, cameras)))
    assert (scores.rank(1), scores.mean_ap) == pytest.approx(
        (100 * np.mean(firsts), 100 * np.mean(precisions))
    )


def test_one_camera_is_named_as_the_cause():
    with pytest.raises(InputError, match="another camera"):
        score_rows(np.eye(4), Retrieval.among(crops("aabb", [1] * 4)))


def dense_reranking(vectors):
    """The paper's steps, with sets."""
    distances = np.square(vectors[:, None] - vectors).sum(2)
    distances /= distances.max(1, keepdims=True)
    order = distances.argsort(1)

    def reciprocal(i, k):
        return {j for j in order[i, : k + 1] if i in order[j, : k + 1]}

    encodings = np.zeros_like(distances)
    for i in range(len(vectors)):
        own = reciprocal(i, 20)
        others = [reciprocal(j, 10) for j in own]
        members = list(own.union(*(other for other in others if 3 * len(other & own) > 2 * len(other))))
        encodings[i, members] = np.exp(-distances[i, members]) / np.exp(-distances[i, members]).sum()
    encodings = encodings[order[:, :6]].mean(1)
    shared = np.minimum(encodings[:, None], encodings).sum(2)
    return 0.7 * (1 - shared / (2 - shared)) + 0.3 * distances


@pytest.mark.parametrize("count", [4, 15, 150])
def test_reranking_agrees_with_the_dense_definition(count):
    vectors, asked = clusters(count, count), count // 3
    distances = 1 - np.stack([*reranked(vectors[:asked], vectors[asked:])])
    np.testing.assert_allclose(distances, dense_reranking(vectors)[:asked, asked:], atol=1e-5)


def test_the_jaccard_distance_is_a_distance_and_can_be_turned_off():
    vectors = clusters(0, 90)
    jaccard = 1 - np.stack([*reranked(vectors, vectors, original=0)])
    np.testing.assert_allclose(jaccard, jaccard.T, atol=1e-6)
    assert np.abs(jaccard.diagonal()).max() < 1e-5 and jaccard.min() > -1e-5 and 0.9 < jaccard.max() <= 1
    plain = np.stack([*reranked(vectors, vectors, original=1)])
    assert np.array_equal(plain.argsort(1), (vectors @ vectors.T).argsort(1))
    same = np.ones((5, 1), np.float32)
    assert np.isfinite([*reranked(same, same)]).all()


def test_a_worked_person_search():
    here, there = (0, 0, 10, 20), (50, 0, 70, 40)
    wanted = Person(here, "a")
    scenes = [Scene(Path(), (wanted,), 0, seconds) for seconds in (0, 1, 5, 6, 7)]

    def found(*rows):
        boxes, similarities = zip(*rows, strict=True)
        return Found(np.array(boxes, float), np.ones(len(rows)), np.array(similarities, np.float32)[:, None])

    # The first two frames are too near in time. Then: right, a second box on them, a miss, a loose fit.
    frames = [found((here, 1)), found((here, 1)), found((here, 0.8), (here, 0.9)), found((there, 0.7))]
    frames.append(found(((0, 0, 10, 44), 0.6)))
    scores = score_search(
        frames, np.ones((1, 1), np.float32), Search(scenes, [Query(0, wanted)], gap_seconds=2)
    )
    assert (scores.rank(1), scores.mean_ap) == pytest.approx((100, 100 * (1 / 1 + 2 / 4) / 3))
    scored = [(frame.boxes, frame.vectors[:, 0]) for frame in frames]
    assert detection_ap(scored, scenes) == pytest.approx(100 * 3 / 5)


@pytest.mark.parametrize("seed", range(3))
def test_context_never_lowers_a_similarity_and_needs_company(seed):
    company, *frames = np.split(clusters(seed, 30), [3, 3, 4, 9, 15, 20])
    before = [frame @ company[0] for frame in frames]
    gains = np.concatenate(with_context(before, frames, company, 20)) - np.concatenate(before)
    assert gains.min() == 0 < gains.max() and np.count_nonzero(gains) <= len(frames)
    assert np.array_equal(
        np.concatenate(with_context(before, frames, company[:1], 9)), np.concatenate(before)
    )


def test_a_calibrated_threshold_holds_for_other_people_in_a_larger_gallery():
    random = np.random.default_rng(0)

    def embed(pictures):
        return unit(random.normal(size=(len(pictures), 64)) + 0.3)

    picture = encode_jpeg(np.zeros((4, 4, 3), np.uint8), longest_side=4)
    crops = [Crop(Path("crop"), str(n // 2), n % 2, jpeg=picture) for n in range(400)]
    strangers, threshold = calibrate(embed, crops)
    assert strangers.deviation == pytest.approx(0.125, abs=0.01)
    rows = embed(range(400)) @ embed(range(1000)).T
    nearest = np.array([camera_scores(row, np.arange(1000) % 2, strangers).max() for row in rows])
    assert np.mean(nearest >= threshold) <= 0.05 < np.mean(nearest >= threshold - 0.12)


def test_a_few_identities_do_not_make_strangers_seem_easy_to_tell_apart():
    random, picture = np.random.default_rng(0), encode_jpeg(np.zeros((4, 4, 3), np.uint8), longest_side=4)
    few = [Crop(Path("crop"), str(n // 4), 0, jpeg=picture) for n in range(12)]
    strangers, threshold = calibrate(lambda some: unit(random.normal(size=(len(some), 400))), few)
    cosines = random.normal(0, 0.11, (200, 20)).astype(
        np.float32
    )  # as real strangers' are, in a small gallery
    nearest = np.array([camera_scores(row, np.arange(20) % 4, strangers).max() for row in cosines])
    assert np.mean(nearest >= moved_threshold(threshold, size=20)) <= 0.05

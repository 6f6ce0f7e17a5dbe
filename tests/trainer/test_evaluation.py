from pathlib import Path

import numpy as np
import pytest

from resight.errors import InputError
from resight.inference.embedding import unit
from trainer.datasets import load_dataset
from trainer.datasets.labelled import Crop, Retrieval, identities_of
from trainer.evaluation import score


def crops(identities, cameras):
    return [Crop(Path(), str(identity), camera) for identity, camera in zip(identities, cameras, strict=True)]


def test_a_worked_example():
    # Ranked: the query's own camera (dropped), wrong, right, wrong, right.
    gallery = np.array([[0.9], [0.8], [0.7], [0.6], [0.5]], np.float32)
    retrieval = Retrieval(crops("az", [1, 1]), crops("abaca", [1, 1, 2, 2, 3]))
    scores = score(np.ones((2, 1), np.float32), gallery, retrieval)
    assert (scores.rank1, scores.rank5, scores.queries, scores.skipped) == (0, 100, 1, 1)
    assert scores.mean_ap == pytest.approx(100 * (1 / 2 + 2 / 4) / 2)


@pytest.mark.parametrize("seed", range(5))
def test_scores_agree_with_a_full_sort(seed):
    random = np.random.default_rng(seed)
    identities, cameras = np.arange(300) % 20, random.integers(4, size=300)
    vectors = unit(random.normal(size=(20, 8))[identities] + random.normal(size=(300, 8)))
    firsts, precisions = [], []
    for query, row in enumerate(vectors @ vectors.T):
        same = identities == identities[query]
        hits = np.array([same[n] for n in np.argsort(-row) if not (same[n] and cameras[n] == cameras[query])])
        firsts.append(hits[0])
        precisions.append((hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean())
    scores = score(vectors, vectors, Retrieval.among(crops(identities, cameras)))
    assert (scores.rank1, scores.mean_ap) == pytest.approx(
        (100 * np.mean(firsts), 100 * np.mean(precisions)), abs=1e-3
    )


def test_market_drops_junk_keeps_distractors_and_holds_people_out(market):
    dataset = load_dataset(market)
    assert identities_of(dataset.test.gallery)[:2] == ["0000", "0050"]
    assert identities_of(dataset.development.gallery) == ["0015", "0030", "0045"]
    assert len(identities_of(dataset.train)) == 42
    assert not {*dataset.train} & {*dataset.development.gallery}


def test_a_wrong_folder_says_what_was_expected(tmp_path):
    with pytest.raises(InputError, match="bounding_box_train"):
        load_dataset(tmp_path)

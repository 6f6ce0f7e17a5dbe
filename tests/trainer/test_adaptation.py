import numpy as np
import pytest
import torch

import resight
from resight.errors import InputError
from resight.inference.bundle import Bundle
from resight.inference.embedding import unit
from resight.likeness import Strangers
from resight.matcher.attempts import begin_epoch
from resight.matcher.spaces import embedders_for
from resight.matcher.stage import MatcherStage
from resight.pictures import encode_jpeg
from resight.v1.topics_pb2 import SightingEvent, Source, Tracklet, View
from resight.v1.types_pb2 import KIND_PERSON
from tests.trainer.tiny import tiny_recipe
from trainer.__main__ import adapt as adapt_command
from trainer.adaptation import learning, site
from trainer.adaptation.clustering import cluster
from trainer.adaptation.tracks import Track, read_tracks
from trainer.export.embedder import export_embedder
from trainer.losses.cluster_contrast import ClusterContrastObjective
from trainer.models import build_model

CPU, QUICK = torch.device("cpu"), ["schedule.epochs=3", "schedule.learning_rate=0.002"]


def crowd(random, people=60, noise=0.4):
    """Each passes two cameras, which add more to a vector than who it is."""
    looks, cameras = random.normal(size=(people, 64)), 2 * random.normal(size=(2, 64))
    vectors = (looks[:, None] + cameras + noise * random.normal(size=(people, 2, 64))).reshape(-1, 64)
    return unit(vectors), [Track(str(n), n % 2, (n, n), str(n % 2), []) for n in range(2 * people)]


@pytest.mark.parametrize("seed", range(3))
def test_people_are_linked_across_cameras_that_look_nothing_alike(seed):
    labels = cluster(*crowd(np.random.default_rng(seed)))
    assert (labels[::2] == labels[1::2]).mean() > 0.9
    assert np.bincount(labels).max() == 2


@pytest.mark.parametrize("seed", range(5))
def test_twins_who_share_a_frame_are_not_joined_through_a_third_track(seed):
    random = np.random.default_rng(seed)
    vectors, tracks = crowd(random, people=300)
    vectors = unit(np.concatenate([vectors, vectors[[0, 0]] + 0.003 * random.normal(size=(2, 64))]))
    apart = [Track("twin", 0, (900, 901), "0", []), Track("third", 0, (950, 951), "0", [])]
    assert len(set(cluster(vectors, tracks + apart)[[0, -2, -1]])) == 1
    labels = cluster(vectors, [*tracks, Track("twin", 0, (-5, 0), "0", []), apart[1]])
    assert labels[0] != labels[-2]
    assert labels[-1] in labels[[0, -2]]


def test_the_memory_follows_the_paper_and_cameras_apart_are_not_contrasted():
    recipe = tiny_recipe("dinov2", "losses.cluster_contrast=1", "augmentation.background=0")
    objective = ClusterContrastObjective(build_model(recipe.model), recipe)
    centres = torch.nn.functional.normalize(torch.randn(3, 128))
    objective.remember(centres.clone(), torch.eye(3))
    assert objective(torch.rand(2, 32, 16, 3) * 255, torch.tensor([0, 2]))["cluster_contrast"] == 0
    objective.finish_step()
    centres[[0, 2]] = torch.nn.functional.normalize(0.2 * centres[[0, 2]] + 0.8 * objective._latest[0])
    torch.testing.assert_close(objective._centres, centres)


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    """Seventy people in three-coloured clothes pass two cameras. Its embedder is untrained."""
    root, random = tmp_path_factory.mktemp("site"), np.random.default_rng(0)
    torch.manual_seed(0)
    (root / "first").mkdir()
    model, calibration = (
        build_model(tiny_recipe("dinov2").model).eval(),
        {"person": (Strangers(0, 0.1, 0.2), 0.45)},
    )
    export_embedder(model, root / "first", name="first", licence="none", calibration=calibration)
    embedders_for(root / "gallery", Bundle.open(root / "first"), settle=True)
    clothes, events = random.integers(40, 215, (70, 3, 1, 3)).repeat(11, 1), []
    for camera in "ab":
        source = Source(id=camera, camera=camera, name=camera)
        source.epoch = begin_epoch(root / "gallery", source)
        for n, own in enumerate(clothes):
            crops = (own + random.integers(-40, 40, (3, 33, 16, 3))).astype(np.uint8)
            views = [View(crop_jpeg=encode_jpeg(crop, longest_side=33)) for crop in crops]
            tracklet = Tracklet(
                id=f"{n}{camera}", kind=KIND_PERSON, first_seen_ns=n, last_seen_ns=n, views=views
            )
            events.append(SightingEvent(source=source, sighting={"tracklet": tracklet}))
    MatcherStage(root / "gallery").process(events)
    return root / "gallery"


def test_an_interrupted_adaptation_resumes_and_the_gallery_takes_its_bundle(
    gallery, tmp_path, monkeypatch, capsys
):
    clustered, out = [], tmp_path / "site"

    def counted(*arguments):
        clustered.append(1)
        if len(clustered) == 2:
            raise KeyboardInterrupt
        return cluster(*arguments)

    monkeypatch.setattr(learning, "cluster", counted)
    with pytest.raises(KeyboardInterrupt):
        adapt_command([gallery], out, overrides=QUICK)
    adapt_command([gallery], out, overrides=QUICK)
    assert len(clustered) == 4
    assert "resight reembed" in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["site"]
    with resight.open(gallery, precision="fp32") as opened:
        assert opened.reembed(out).kinds == ["person"]
        found = [opened.search(sightings=f"{n}a", all=True, top=1).matches[0].sighting_id for n in range(20)]
    assert sum(id == f"{n}b" for n, id in enumerate(found)) >= 18


def test_a_model_that_is_no_better_is_not_written(gallery, tmp_path, monkeypatch):
    def forget(model, *_, **__):
        model.neck.weight.data[1:] = 0

    monkeypatch.setattr(site, "learn", forget)
    bundle = Bundle.open(gallery.with_name("first"))
    trial = site.adapt(bundle, read_tracks([gallery], "person"), "person", tmp_path / "site", CPU)
    assert trial.after < trial.before
    assert not any(tmp_path.iterdir())


def test_what_cannot_be_adapted_is_named(gallery, tmp_path, small_models):
    for folders, options, complaint in [
        ([tmp_path], {}, "no gallery"),
        ([gallery], {"kind": "vehicle"}, "the gallery has 0"),
        ([gallery], {"start_from": str(small_models["embedder"])}, "made by this trainer"),
        ([gallery], {"overrides": ["batches.identities=500"]}, "seem to show only"),
    ]:
        with pytest.raises(InputError, match=complaint):
            adapt_command(folders, tmp_path / "site", **options)

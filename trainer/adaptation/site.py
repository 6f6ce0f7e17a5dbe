"""From a gallery and its embedder to a better bundle, or to none."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from msgspec.structs import replace

from resight.atomic import atomically
from resight.errors import InputError
from resight.inference.bundle import Bundle, Manifest
from resight.inference.engine import open_engine
from resight.inference.runtime import runtime_for
from resight.likeness import USUAL_THRESHOLD, Strangers
from resight.vocabulary import Kind
from trainer import loop
from trainer.adaptation.learning import learn
from trainer.adaptation.tracks import Track
from trainer.adaptation.trial import divide, track_map
from trainer.evaluation.embedding import embed_with
from trainer.evaluation.no_match import calibrate
from trainer.export.embedder import export_embedder
from trainer.loading import load_model
from trainer.models.embedder import Embedder
from trainer.recipe import load_recipe

RECIPE = Path(__file__).with_name("recipe.toml")
_MARGIN = 0.5  # points of mAP, within which a gain may be chance


class Trial(NamedTuple):
    """mAP on the held-out tracks."""

    tracks: int
    before: float
    after: float

    @property
    def improved(self) -> bool:
        return self.after > self.before + _MARGIN


def adapt(
    bundle: Bundle,
    tracks: Sequence[Track],
    kind: Kind,
    out: Path,
    device: torch.device,
    overrides: Sequence[str] = (),
) -> Trial:
    """Writes the bundle `out` only if the trial shows a gain."""
    if kind not in bundle.manifest.thresholds or not bundle.manifest.architecture:
        raise InputError(f"{bundle} cannot be adapted: that takes a {kind} embedder made by this trainer.")
    recipe = load_recipe(str(RECIPE), overrides)
    training, held_out = divide(tracks)
    model = load_model(bundle.folder)
    assert isinstance(model, Embedder)
    before, run = track_map(model, held_out, device), loop.unfinished(out)
    with loop.claim(run):
        learn(model, training, replace(recipe, model=model.architecture), run, device, origin=str(bundle))
        trial = Trial(len(held_out), before, track_map(model, held_out, device))
        if trial.improved:
            # Two of these tracks may show one subject, which would ruin a threshold but hardly moves a mean.
            crops = [crop for each in held_out for crop in each.crops]
            strangers, _ = calibrate(embed_with(model, device), crops)
            _write(model, bundle.manifest, kind, strangers, out)
        shutil.rmtree(run)
    return trial


def _write(model: Embedder, earlier: Manifest, kind: Kind, strangers: Strangers, out: Path) -> None:
    threshold = earlier.thresholds[kind] if kind in earlier.strangers else USUAL_THRESHOLD
    with atomically(out) as draft:
        draft.mkdir()
        export_embedder(
            model.cpu(),
            draft,
            name=out.resolve().name,
            licence=f"{earlier.licence}; adapted on its owner's pictures",
            calibration={kind: (strangers, threshold)},
        )
        open_engine(Bundle.open(draft), runtime_for("cpu"), "fp32")

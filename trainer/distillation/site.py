"""From a site's footage and a heavy detector to a light detector's bundle, or to a refusal."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import torch

from resight.atomic import atomically
from resight.errors import InputError, ResightError
from resight.inference.bundle import Bundle, Manifest, Preprocessing
from resight.inference.catalog import find_bundle
from resight.inference.models import Models
from resight.vocabulary import Kind
from trainer import loop
from trainer.checkpoint import Checkpoint
from trainer.devices import torch_device
from trainer.distillation.export import export_light
from trainer.distillation.labelling import Labelled, label, store
from trainer.distillation.mosaics import MosaicBatches
from trainer.distillation.sampling import Footage, sample
from trainer.distillation.trial import Agreement, agreements, calibrate, divide, in_pytorch, subjects
from trainer.losses.box_quality import BoxQualityObjective
from trainer.models.light import LightDetector
from trainer.recipe import Light, load_recipe
from trainer.step import Stepper

log = logging.getLogger(__name__)

RECIPE = Path(__file__).with_name("recipe.toml")
_MIN_SUBJECTS = 50
_MIN_AGREEMENT = 0.85
_THRESHOLD = 0.7  # of calibrated scores, so a box that starts a track is this likely to be the teacher's too


def distil(
    footage: Footage, teacher: str, out: Path, device: str, overrides: Sequence[str] = ()
) -> dict[Kind, Agreement]:
    """Writes the bundle `out`, and returns how well it agrees with the teacher on held-out frames."""
    recipe, trains_on = load_recipe(str(RECIPE), overrides), torch_device(device)
    if not isinstance(recipe.model, Light):
        raise InputError("`distil` trains the light family alone.")
    heavy = find_bundle(teacher, "detector")
    manifest = _manifest(heavy, teacher, out)
    torch.manual_seed(recipe.seed)
    model = LightDetector(recipe.model, list(manifest.thresholds))  # before labelling, since it may fail
    stepper = Stepper(BoxQualityObjective(model, recipe.losses), recipe.schedule, trains_on)
    run = loop.unfinished(out)
    with loop.claim(run):
        # Named by its inputs, so that other footage or another teacher starts afresh.
        inputs = run / hashlib.sha256(f"{footage.identity()} {heavy}".encode()).hexdigest()[:16]
        if not inputs.exists():
            log.info("Choosing up to %d frames.", footage.samples)
            store(sample(footage, manifest.preprocessing), inputs)
        frames = label(inputs, Models(device).detector(heavy))
        training, held_out = divide(frames)
        try:
            learned = _learnable(training, held_out, model.kinds)
        except InputError:
            shutil.rmtree(run)
            raise
        state = loop.resumed(Checkpoint(recipe, [], 1, 0, {}, {}), inputs, model, stepper)
        loop.take_steps(
            model, MosaicBatches(training, model.kinds, recipe), stepper, state, inputs, trains_on
        )
        calibrate(model.cpu().eval(), manifest, held_out)
        _require_agreement(agreements(in_pytorch(model, manifest), held_out), learned, run)
        with atomically(out) as draft:
            draft.mkdir()
            results = export_light(model, manifest, draft, training, held_out)
        shutil.rmtree(run)
    return results


def _manifest(heavy: Bundle, teacher: str, out: Path) -> Manifest:
    taught = heavy.manifest
    if taught.teacher:
        raise InputError(
            f"{teacher} is a light detector itself; use its teacher: --detector {taught.teacher}"
        )
    return Manifest(
        task="detector",
        name=out.resolve().name,
        licence=f"subject to the terms of its backbone, of {taught.name} and of its owner's footage",
        preprocessing=Preprocessing(
            taught.preprocessing.height, taught.preprocessing.width, keep_aspect=True
        ),
        takes_regions=True,
        thresholds=dict.fromkeys(taught.thresholds, _THRESHOLD),
        classes=taught.classes,
        teacher=str(Path(teacher).resolve()) if Path(teacher).is_dir() else teacher,
    )


def _learnable(
    training: Sequence[Labelled], held_out: Sequence[Labelled], kinds: Sequence[Kind]
) -> list[Kind]:
    counts = {kind: round(subjects(training, kind)) for kind in kinds}
    learned = [kind for kind in kinds if counts[kind] >= _MIN_SUBJECTS and subjects(held_out, kind)]
    if not learned:
        found = " and ".join(f"{count} of kind {kind}" for kind, count in counts.items())
        raise InputError(
            f"The footage shows too few people or vehicles: in {len(training)} training frames the teacher "
            f"found {found}, counting once what stays in one place. Distilling needs {_MIN_SUBJECTS} of one "
            "kind, spread over the footage; give longer or busier footage."
        )
    for kind in (kind for kind in kinds if kind not in learned):
        log.warning("The footage shows too few of kind %s (%d) to learn new ones from.", kind, counts[kind])
    return learned


def _require_agreement(results: dict[Kind, Agreement], kinds: Sequence[Kind], run: Path) -> None:
    if poor := [f"{kind}: {results[kind]}" for kind in kinds if not results[kind].least >= _MIN_AGREEMENT]:
        raise ResightError(
            f"Nothing was written, since the light detector needs a recall and a precision of "
            f"{_MIN_AGREEMENT:.0%}. {'; '.join(poor)}. Train for longer with --set schedule.epochs=N, which "
            f"reuses the labels in {run}, or give more footage and --samples."
        )

"""Scores an embedder on tracks that it did not learn from."""

from collections.abc import Sequence

import numpy as np
import torch

from resight.errors import InputError
from resight.inference.embedding import Vectors
from resight.inference.fitting import stretched
from resight.pictures import Picture
from trainer.adaptation.tracks import Track
from trainer.augmentation import Augmenter
from trainer.datasets.labelled import Retrieval
from trainer.evaluation.embedding import embed_crops, embed_with
from trainer.evaluation.retrieval import score_rows
from trainer.models.embedder import Embedder
from trainer.recipe import Augmentation

FEWEST_TRACKS = 100

_HELD_OUT_EVERY = 8
_ANOTHER_CAMERA = Augmentation(shift=0.08, zoom=0.15, colour=0.3, light=0.4, tilt=0.25, focus=0.5)


def divide(tracks: Sequence[Track]) -> tuple[list[Track], list[Track]]:
    """Those to learn from, and those held out."""
    usable = [track for track in tracks if len(track.crops) > 1]
    if len(usable) < FEWEST_TRACKS:
        raise InputError(
            f"Adapting needs {FEWEST_TRACKS} sightings with several views each, and the gallery has "
            f"{len(usable)} of this kind; index more footage."
        )
    held_out = usable[::_HELD_OUT_EVERY]
    ids = {track.id for track in held_out}
    return [track for track in tracks if track.id not in ids], held_out


def track_map(model: Embedder, tracks: Sequence[Track], device: torch.device) -> float:
    """mAP of each view among the others of its camera: as it is, and as another camera might change it.

    Other cameras are left out, or a model would gain by recognising backgrounds.
    """
    embed, change, size = embed_with(model, device), Augmenter(_ANOTHER_CAMERA), model.architecture

    def embed_changed(pictures: Sequence[Picture]) -> Vectors:
        batch = stretched(pictures, size.height, size.width)
        return embed(list(change(torch.from_numpy(batch)).round().clamp(0, 255).byte().numpy()))

    crops = [crop for track in tracks for crop in track.crops]
    torch.manual_seed(0)  # every model meets the same changes
    plain, cameras = embed_crops(embed, crops), np.array([crop.camera for crop in crops])
    # With a camera each, a query ignores only itself.
    apart = Retrieval.among([crop._replace(camera=n) for n, crop in enumerate(crops)])
    rows = (
        np.where(cameras[:, None] == cameras, each @ plain.T, -1)
        for each in (plain, embed_crops(embed_changed, crops))
    )
    return float(np.mean([score_rows(each, apart).mean_ap for each in rows]))

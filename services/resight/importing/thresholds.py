"""How an imported embedder sees strangers, for want of a data set."""

from collections.abc import Callable, Sequence

import numpy as np

from resight.inference.embedding import Vectors
from resight.likeness import Strangers, without_colour
from resight.pictures import Picture
from resight.samples import sample_subjects
from resight.vocabulary import Kind


def sample_strangers(embed: Callable[[Sequence[Picture]], Vectors], kind: Kind) -> Strangers:
    subjects = sample_subjects(kind)
    identities = np.array([subject.identity for subject in subjects])
    crops = [subject.crop for subject in subjects]
    colour, grey = embed(crops), embed([*map(without_colour, crops)])
    others = identities[:, None] != identities
    return Strangers.measure((colour @ colour.T)[others], (grey @ grey.T)[others]).before_a_new_camera()

"""Someone's model under one encoding of its pixels, ready to be shown pictures."""

from collections.abc import Sequence

import numpy as np

from resight.boxes import Floats
from resight.importing.layouts import Reading
from resight.importing.options import Encoding
from resight.importing.reference import Reference
from resight.importing.source import Source
from resight.importing.wrapping import wrap
from resight.inference.detection import input_size
from resight.inference.embedding import Vectors, unit
from resight.inference.fitting import fit
from resight.pictures import Picture


class Candidate:
    def __init__(self, source: Source, reading: Reading, encoding: Encoding) -> None:
        self.source = source
        self.reading = reading
        self.encoding = encoding
        self.model = wrap(source, encoding, reading.preprocessing, reading.head)
        self.reference = Reference(self.model)

    def fit(self, pictures: Sequence[Picture]) -> tuple[Picture, Floats]:
        preprocessing = self.reading.preprocessing
        return fit(pictures, *input_size(preprocessing, pictures[0].shape), preprocessing)

    def embed(self, crops: Sequence[Picture]) -> Vectors:
        return unit(np.nan_to_num(self.reference.run(self.fit(crops)[0])["vectors"], posinf=0, neginf=0))

"""Checks a bundle's engines against the model they came from, and records the results in its manifest."""

from collections.abc import Sequence

import msgspec
import numpy as np

from resight.inference.agreement import MIN_COSINE
from resight.inference.bundle import Bundle, Validation
from resight.inference.embedding import EmbeddingModel
from resight.inference.engine import RefusedEngineError, open_engine, precisions_for
from resight.inference.runtime import Runtime
from resight.vocabulary import Precision
from trainer.datasets.labelled import CropSet
from trainer.evaluation import Embed, embed_retrieval, score

MAX_LOST_MAP = 1.0  # points
_COLLAPSED = 0.98  # mean similarity of all pairs


def validate(
    bundle: Bundle, runtime: Runtime, datasets: Sequence[CropSet] = (), reference: Embed | None = None
) -> dict[Precision, tuple[Validation, list[str]]]:
    """Each precision's result and faults.

    Every engine must reproduce the test vectors. Given data sets, an embedder must also match `reference`
    on their development parts.
    """
    expected = [embed_retrieval(reference, dataset.development) for dataset in datasets] if reference else []
    results = {}
    for precision in precisions_for(bundle, runtime):
        figures: dict[str, float] = {}
        faults = []
        try:
            engine = open_engine(bundle, runtime, precision)
        except RefusedEngineError as error:
            faults.append(str(error))
        else:
            for dataset, original in zip(datasets, expected, strict=True):
                served = embed_retrieval(EmbeddingModel(engine).embed, dataset.development)
                before, after = (
                    score(*vectors, dataset.development).mean_ap for vectors in (original, served)
                )
                cosine = float(np.mean((original[1] * served[1]).sum(1)))
                figures[f"{dataset.name} mAP"] = round(after, 2)
                figures[f"{dataset.name} mAP in PyTorch"] = round(before, 2)
                figures[f"{dataset.name} cosine with PyTorch"] = round(cosine, 4)
                if not cosine >= MIN_COSINE:
                    faults.append(f"Its vectors on {dataset.name} have cosine {cosine:.3f} with PyTorch's.")
                if before - after > MAX_LOST_MAP:
                    faults.append(f"It loses {before - after:.1f} points of mAP on {dataset.name}.")
                if np.square(served[1].mean(0)).sum() > _COLLAPSED:
                    faults.append(f"Its vectors on {dataset.name} have collapsed: everyone looks alike.")
        results[precision] = Validation(not faults, runtime.description, figures), faults
    return results


def record(bundle: Bundle, results: dict[Precision, Validation]) -> Bundle:
    validation = {**bundle.manifest.validation, **results}
    return Bundle.seal(bundle.folder, msgspec.structs.replace(bundle.manifest, validation=validation))

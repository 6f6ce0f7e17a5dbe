"""A model's result on one part of a data set, with the answers that a report shows."""

from itertools import islice

import numpy as np
import torch

from resight.errors import InputError
from trainer.datasets import Dataset
from trainer.datasets.labelled import Crop, Part, Retrieval
from trainer.datasets.partial import with_half_queries
from trainer.datasets.scenes import Search
from trainer.evaluation import person_search
from trainer.evaluation.embedding import Embed, embed_retrieval, embed_with
from trainer.evaluation.report import ANSWERS, Result
from trainer.evaluation.reranking import reranked
from trainer.evaluation.retrieval import is_ignored, score
from trainer.models import Model
from trainer.models.coat.cascade import Coat
from trainer.models.embedder import Embedder


def results_of(
    model: Model | Embed,
    dataset: Dataset,
    part: Part,
    device: torch.device,
    *,
    rerank: bool = False,
    half_queries: bool = False,
) -> list[Result]:
    """The plain result, then the re-ranked one if asked for."""
    title = f"{dataset.name} {part}"
    if isinstance(model, Coat):
        if half_queries:
            raise InputError("--half-queries is for embedders.")
        return _search(title, person_search.find_with(model, device), dataset.as_scenes().part(part), rerank)
    embed = embed_with(model, device) if isinstance(model, Embedder) else model
    retrieval = dataset.as_crops().part(part)
    if half_queries:
        title, retrieval = f"{title}, half queries", with_half_queries(retrieval)
    return _retrieval(title, embed, retrieval, rerank)


def _retrieval(title: str, embed: Embed, retrieval: Retrieval, rerank: bool) -> list[Result]:
    queries, gallery = embed_retrieval(embed, retrieval)

    def answers(query: Crop) -> list[Crop]:
        order = np.argsort(-(gallery @ queries[retrieval.queries.index(query)]), kind="stable")
        ranked = (retrieval.gallery[place] for place in order)
        return list(islice((crop for crop in ranked if not is_ignored(query, crop, retrieval)), ANSWERS))

    results = [Result(title, score(queries, gallery, retrieval), answers)]
    if rerank:
        results.append(Result(f"{title}, re-ranked", score(queries, gallery, retrieval, reranked)))
    return results


def _search(title: str, find: person_search.Find, search: Search, rerank: bool) -> list[Result]:
    found, asked = person_search.find_all(find, search)
    crops = search.as_crops().queries

    def answers(crop: Crop) -> list[Crop]:
        number = crops.index(crop)
        return person_search.best_answers(search.queries[number], asked[number], found, search, ANSWERS)

    precision = person_search.detection_ap([(frame.boxes, frame.scores) for frame in found], search.scenes)
    results = [
        Result(
            title,
            person_search.score_search(found, asked, search),
            answers,
            f"detection AP {precision:.1f}, ",
        )
    ]
    if rerank:
        results.append(
            Result(f"{title}, with CBGM", person_search.score_search(found, asked, search, context=True))
        )
    return results

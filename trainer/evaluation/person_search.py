"""The person-search protocol: people must be found in whole frames before they can be matched."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from resight.boxes import Flags, Floats, overlaps, sizes
from resight.errors import InputError
from resight.inference.detection import DetectionModel
from resight.inference.embedding import Vectors
from resight.pictures import Picture, read_picture, resize
from trainer.datasets.labelled import Crop
from trainer.datasets.scenes import Person, Query, Scene, Search
from trainer.evaluation.retrieval import Outcome, Scores, outcome_of
from trainer.models.coat.cascade import MIN_SCORE, Coat

_SAME_PERSON = 0.5  # overlap


@dataclass(frozen=True)
class Found:
    """One frame's detections, best first."""

    boxes: Floats
    scores: Floats
    vectors: Vectors

    def above(self, score: float) -> Found:
        kept = self.scores >= score
        return Found(self.boxes[kept], self.scores[kept], self.vectors[kept])


Find = Callable[[Picture, Floats], tuple[Found, Vectors]]  # also describes the boxes that it is given


def find_with(model: Coat, device: torch.device) -> Find:
    size = model.architecture
    model.to(device).eval()

    @torch.no_grad()
    def find(picture: Picture, asked: Floats) -> tuple[Found, Vectors]:
        scale = np.tile([size.width / picture.shape[1], size.height / picture.shape[0]], 2)
        maps = model.backbone(
            torch.tensor(resize(picture, height=size.height, width=size.width)[None]).to(device)
        )
        scores, boxes, entering = (result[0] for result in model.detect(maps))
        described = torch.cat([entering, torch.tensor(asked * scale).to(entering)])
        vectors = model.describe(maps, described[None]).cpu().numpy()
        found = Found(boxes.cpu().numpy() / scale, scores.cpu().numpy(), vectors[: len(scores)])
        return found.above(MIN_SCORE), vectors[len(scores) :]

    return find


def find_all(find: Find, search: Search) -> tuple[list[Found], Vectors]:
    """Each scene's detections, and each query's vector."""
    if not search.queries:
        raise InputError("The data set lacks this part: it holds no query.")
    asking = defaultdict(list)
    for number, query in enumerate(search.queries):
        asking[query.scene].append(number)
    found = []
    asked: dict[int, Vectors] = {}
    for place, scene in enumerate(search.scenes):
        boxes = np.array([search.queries[n].person.box for n in asking[place]]).reshape(-1, 4)
        detections, vectors = find(read_picture(scene.path), boxes)
        found.append(detections)
        asked.update(zip(asking[place], vectors, strict=True))
    return found, np.stack([asked[number] for number in range(len(asked))])


def detection_ap(detections: Sequence[tuple[Floats, Floats]], scenes: Sequence[Scene]) -> float:
    """Average precision in percent, of each scene's boxes and scores. A person can be found once."""
    hits, scores = [], []
    for (boxes, own), scene in zip(detections, scenes, strict=True):
        order = np.argsort(-own, kind="stable")
        scores += list(own[order])
        free = np.ones(len(scene.people))
        for row in overlaps(boxes[order], scene.boxes):
            hits.append((row * free).max(initial=0) >= _SAME_PERSON)
            if hits[-1]:
                free[(row * free).argmax()] = 0
    ranks = np.flatnonzero(np.array(hits, bool)[np.argsort(-np.array(scores), kind="stable")]) + 1
    return (
        100 * float((np.arange(1, len(ranks) + 1) / ranks).sum()) / max(1, sum(len(s.people) for s in scenes))
    )


def served_detection_ap(detector: DetectionModel, search: Search) -> float:
    found = (detector.detect([read_picture(scene.path)])[0] for scene in search.scenes)
    people = (frame[(frame.kinds == "person") & (frame.scores >= MIN_SCORE)] for frame in found)
    return detection_ap([(frame.boxes, frame.scores) for frame in people], search.scenes)


def with_context(
    similarities: list[Floats], frames: list[Vectors], company: Vectors, count: int
) -> list[Floats]:
    """CBGM: in the frames of the `count` best detections, the query's partner gets the strongest paired edge.

    `company` is the query's vector, then those of others in its frame.
    """
    improved = list(similarities)
    owners = np.repeat(np.arange(len(frames)), [len(own) for own in similarities])
    for frame in np.unique(owners[np.argsort(-np.concatenate(similarities), kind="stable")[:count]]):
        edges = company @ frames[frame].T
        rows, columns = linear_sum_assignment(edges, maximize=True)
        if len(rows) and rows[0] == 0:
            improved[frame] = similarities[frame].copy()
            improved[frame][columns[0]] = edges[rows[1:], columns[1:]].max(
                initial=similarities[frame][columns[0]]
            )
    return improved


def score_search(found: list[Found], asked: Vectors, search: Search, *, context: bool = False) -> Scores:
    weighted = [np.asarray(frame.vectors * frame.scores[:, None], np.float32) for frame in found]
    outcomes = []
    for query, vector in zip(search.queries, asked, strict=True):
        gallery = _gallery(query, search)
        similarities: list[Floats] = [weighted[place] @ vector for place in gallery]
        if context and gallery:
            frames, people = search.context
            own = found[query.scene]
            others = own.vectors[overlaps(own.boxes, np.array([query.person.box]))[:, 0] < _SAME_PERSON]
            company = np.concatenate([vector[None], others[: people - 1]])
            similarities = with_context(similarities, [weighted[place] for place in gallery], company, frames)
        if outcome := _outcome(query, gallery, similarities, found, search):
            outcomes.append(outcome)
    return Scores(outcomes, len(search.queries) - len(outcomes))


def _gallery(query: Query, search: Search) -> list[int]:
    own = search.scenes[query.scene]
    if query.gallery is not None:
        return list(query.gallery)
    return [
        place
        for place, scene in enumerate(search.scenes)
        if place != query.scene
        and (scene.camera != own.camera or abs(scene.seconds - own.seconds) >= search.gap_seconds)
    ]


def _on_target(query: Query, scene: Scene, boxes: Floats) -> Flags | None:
    """Which boxes show the query's person, or None if the scene does not."""
    true = [person.box for person in scene.people if person.identity == query.person.identity]
    if not true:
        return None
    box = np.array(true[:1])
    needed = min(_SAME_PERSON, float(sizes(box).prod() / (sizes(box) + 10).prod()))  # less for small people
    return np.asarray(overlaps(boxes, box)[:, 0] >= needed)


def _outcome(
    query: Query, gallery: list[int], similarities: list[Floats], found: list[Found], search: Search
) -> Outcome | None:
    matches, shown, start = [], 0, 0
    for place, own in zip(gallery, similarities, strict=True):
        if (on_it := _on_target(query, search.scenes[place], found[place].boxes)) is not None:
            shown += 1
            if on_it.any():
                matches.append(start + np.where(on_it, own, -np.inf).argmax())
        start += len(own)
    if not shown:
        return None
    order = np.argsort(-np.concatenate(similarities), kind="stable")
    ranks = np.flatnonzero(np.isin(order, matches)) + 1
    return outcome_of(search.scenes[query.scene].crop(query.person), ranks, missed=shown - len(ranks))


def best_answers(query: Query, vector: Vectors, found: list[Found], search: Search, count: int) -> list[Crop]:
    """Only those that show the query's person have an identity."""
    answers = []
    for place in _gallery(query, search):
        scene, frame = search.scenes[place], found[place]
        on_it = _on_target(query, scene, frame.boxes)
        for n, similarity in enumerate(frame.vectors @ vector * frame.scores):
            identity = query.person.identity if on_it is not None and on_it[n] else None
            answers.append((similarity, scene.crop(Person(tuple(frame.boxes[n]), identity))))
    return [crop for _, crop in heapq.nlargest(count, answers, key=lambda answer: answer[0])]

"""One search, from its pictures and sightings to its verdicts. The sightings may lie in many shards."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np

from resight.boxes import cut
from resight.embedded.query import choose_subject
from resight.errors import InputError, OutageError
from resight.inference.bundle import Bundle
from resight.inference.detection import Detections
from resight.inference.embedding import Vectors, unit
from resight.inference.models import Models
from resight.pictures import Picture, decode_picture
from resight.v1.matcher_pb2 import Filter, SearchRequest, SearchResponse
from resight.v1.shard_pb2 import ScanRequest, ScanResponse
from resight.v1.types_pb2 import Embedding, Subject
from resight.vocabulary import DEFAULT_TOP, KINDS, MAX_EXAMPLES, MAX_REJECTED, MAX_TOP, Kind
from resight.wire import pack_kind, unpack_box, unpack_kind

Examples = dict[Kind, list[Vectors]]  # for each kind that the query may be

EXPANDED_BY = 3  # the likely matches that join a query, when it is re-ranked


class Search:
    def __init__(
        self,
        request: SearchRequest,
        bundles: Mapping[Kind, Bundle],
        scan: Callable[[ScanRequest], ScanResponse],
    ) -> None:
        examples = bool(request.picture) + len(request.more_pictures) + len(request.sighting_ids)
        if request.top > MAX_TOP:
            raise InputError(f"A search returns at most {MAX_TOP} matches, not {request.top}.")
        if examples > MAX_EXAMPLES:
            raise InputError(f"A search takes at most {MAX_EXAMPLES} pictures and sightings, not {examples}.")
        if request.HasField("box") and request.sighting_ids and not request.picture:
            raise InputError("A box marks part of a picture, and this search has none.")
        if len(request.rejected_ids) > MAX_REJECTED:
            raise InputError(f"A search takes at most {MAX_REJECTED} rejected sightings.")
        if both := set(request.rejected_ids) & set(request.sighting_ids):
            raise InputError(f"The sighting {min(both)[:80]!r} cannot be both searched for and rejected.")
        self._request, self._bundles, self._scan = request, bundles, scan
        self._left_out = {*request.sighting_ids, *request.rejected_ids}
        self.averaged = bool(request.sighting_ids) or examples > 1
        self.crops: list[Picture] = []  # what was searched for in each picture
        self._subject = Subject()
        self._queries: dict[Kind, Vectors] = {}

    def examples(self, models: Models, detect: Callable[[Picture], Detections]) -> Examples:
        request = self._request
        stored = self._stored(request.sighting_ids)
        subjects, crops = self._subjects(models, detect)
        stated = [request.filter.kind, *(subject.kind for subject in subjects)]
        kinds = {*stored, *map(unpack_kind, filter(None, stated))}
        if len(kinds) > 1:
            raise InputError("A search is for one person or one vehicle, and this one names both kinds.")
        examples: Examples = {}
        embedded: dict[str, list[Vectors]] = {}  # kinds often share an embedder
        for kind in kinds or KINDS:
            if crops and self._space(kind) not in embedded:
                embedded[self._space(kind)] = list(models.embedder(self._bundles[kind]).embed(crops))
            examples[kind] = embedded.get(self._space(kind), []) + stored.get(kind, [])
        self.crops, self._subject = crops, subjects[0] if subjects else Subject(kind=pack_kind(*kinds))
        return examples

    def answer(self, models: Models, detect: Callable[[Picture], Detections]) -> SearchResponse:
        request, examples = self._request, self.examples(models, detect)
        top, self._queries = request.top or DEFAULT_TOP, {kind: mean(each) for kind, each in examples.items()}
        response = self._ranked(request.filter, max(top, EXPANDED_BY) if request.rerank else top)
        likely = [match.sighting.sighting_id for match in response.matches if match.likely]
        if request.rerank and (found := self._stored(likely[:EXPANDED_BY], required=False)):
            self._queries = {kind: expanded(examples[kind], found[kind]) for kind in found}
            self.averaged = True
            response = self._ranked(request.filter, top)
        del response.matches[top:]
        response.subject.CopyFrom(self._subject)
        return response

    def again(self, filter: Filter) -> SearchResponse:
        """The query that `answer` ended with, among other sightings."""
        return self._ranked(filter, self._request.top or DEFAULT_TOP)

    def _subjects(
        self, models: Models, detect: Callable[[Picture], Detections]
    ) -> tuple[list[Subject], list[Picture]]:
        def detect_while_loading(picture: Picture) -> Detections:
            with ThreadPoolExecutor(1) as pool:  # on a cold start, the two engines load side by side
                pool.submit(models.embedder, self._bundles["person"])
                return detect(picture)

        request, subjects, crops = self._request, [], []
        unboxed = SearchRequest(filter=request.filter, crop=request.crop)
        files = (
            [(request.picture, request, "The query")] if request.picture or not request.sighting_ids else []
        )
        files += [(file, unboxed, f"Picture {n}") for n, file in enumerate(request.more_pictures, 2)]
        for file, asked, name in files:
            picture = decode_picture(file, name=name)
            try:
                subjects.append(choose_subject(picture, asked, detect_while_loading))
            except InputError as error:
                if asked is request:
                    raise
                raise InputError(f"{name} should show one person or vehicle alone; crop it.") from error
            crops.append(cut(picture, unpack_box(subjects[-1].box)))
        return subjects, crops

    def _space(self, kind: Kind) -> str:
        return self._bundles[kind].manifest.fingerprint

    def _stored(self, ids: Sequence[str], *, required: bool = True) -> Examples:
        if not ids:
            return {}
        answer = self._scan(ScanRequest(wanted_ids=ids))
        vectors = {
            each.sighting_id: (unpack_kind(each.kind), np.array(each.embedding.vector, np.float32))
            for each in answer.wanted
            if each.embedding.space == self._space(unpack_kind(each.kind))
        }
        if required and (missing := sorted(set(ids) - vectors.keys())):
            if answer.partial or any(each.sighting_id == missing[0] for each in answer.wanted):
                raise OutageError(f"The sighting {missing[0][:80]!r} may be out of reach; try again shortly.")
            raise InputError(f"There is no sighting {missing[0][:80]!r}.")
        examples: Examples = {}
        for _, (kind, vector) in sorted(vectors.items()):
            examples.setdefault(kind, []).append(vector)
        return examples

    def _ranked(self, filter: Filter, top: int) -> SearchResponse:
        request = self._request
        scan = ScanRequest(
            filter=filter, top=top + len(self._left_out), with_thumbnails=request.with_thumbnails
        )
        for kind, vector in self._queries.items():
            strangers = self._bundles[kind].manifest.strangers.get(kind)
            strangers = strangers.for_averaged_query() if strangers and self.averaged else strangers
            scan.probes.add(
                kind=pack_kind(kind),
                embedding=Embedding(space=self._space(kind), vector=vector.tolist()),
                strangers=msgspec.to_builtins(strangers),
            )
        answer = self._scan(scan)
        others = [match for match in answer.matches if match.sighting.sighting_id not in self._left_out]
        # The rejected were compared too, so rejecting some never lowers the threshold for the rest.
        own = sum(match.sighting.sighting_id in request.sighting_ids for match in answer.matches)
        searched = answer.searched - own
        for match in others:
            kind = unpack_kind(match.sighting.kind)
            match.threshold = self._bundles[kind].manifest.threshold_among(searched, kind)
            match.likely = match.score >= match.threshold
        matches = [match for match in others if match.likely or request.all]
        return SearchResponse(matches=matches, searched=searched, incomplete=answer.unfinished)


def expanded(examples: list[Vectors], matches: list[Vectors]) -> Vectors:
    """The query keeps half of the say, so that one false match cannot take it over."""
    return mean([mean(examples), mean(matches)])


def mean(vectors: list[Vectors]) -> Vectors:
    return unit(np.mean(vectors, 0))

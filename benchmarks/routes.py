"""Routes against appearance alone, on journeys from Market-1501."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.journeys import Market, Seen, Site
from resight.routes.learning import SAMPLE, learn_travel_times
from resight.routes.planning import REACH_SECONDS, Candidate, Spans, plan_route
from resight.routes.travel import spans_of
from resight.vocabulary import MAX_ANCHORS


class Asked(NamedTuple):
    candidates: list[Candidate]  # best first
    right: np.ndarray  # for each of them
    relevant: int
    own: Candidate


def candidate(seen: Seen, score: float = 1, anchor: bool = True) -> Candidate:
    return Candidate(seen.camera, seen.first, seen.last, score, anchor)


def own_searches(site: Site) -> Iterator[tuple[Candidate, list[Candidate]]]:
    """As `resight travel learn` makes them. No identity is used."""
    first, last = np.array([(each.first, each.last) for each in site.sightings]).T
    for n, seen in enumerate(site.sightings[:SAMPLE]):
        near = (last >= seen.first - REACH_SECONDS) & (first <= seen.last + REACH_SECONDS)
        near[n] = False
        threshold = site.manifest.threshold_among(near.sum(), "person")
        likely = near & (site.scores(site.vectors[n], averaged=True) >= threshold)
        yield candidate(seen), [candidate(site.sightings[k]) for k in np.flatnonzero(likely)]


def ask(site: Site, place: int, *, by_sighting: bool) -> Asked:
    seen, threshold = site.sightings[place], site.manifest.threshold_among(len(site.sightings) - 1, "person")
    scores = site.scores(site.vectors[place] if by_sighting else seen.views[0], averaged=by_sighting)
    scores[place] = -1
    best, same = np.argsort(-scores)[:MAX_ANCHORS], site.identities == seen.identity
    candidates = [candidate(site.sightings[n], float(scores[n]), scores[n] >= threshold) for n in best]
    return Asked(candidates, same[best], same.sum() - 1, candidate(seen)._replace(confirmed=True))


def appearance_alone(queries: list[Asked], right: int) -> float:
    """The precision of the one threshold on the same scores that finds as many."""
    scores = np.array([each.score for query in queries for each in query.candidates])
    found = np.cumsum(np.concatenate([query.right for query in queries])[np.argsort(-scores)])
    return float(right / (np.searchsorted(found, right) + 1))


def row(title: str, queries: list[Asked], chosen: list[list[int]]) -> str:
    right = sum(query.right[places].sum() for query, places in zip(queries, chosen, strict=True))
    answered = [query for query, places in zip(queries, chosen, strict=True) if places]
    shares = (
        len(answered) / len(queries),
        right / sum(query.relevant for query in queries),
        right / sum(map(len, chosen)),
        appearance_alone(queries, right),
        appearance_alone(answered, right),
    )
    return f"| {title} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, metavar="DIR")
    parser.add_argument("--part", choices=("development", "test"), default="test")
    options = parser.parse_args()
    market = Market(options.dataset)
    training, own = market.training(), market.part(options.part)
    times = learn_travel_times(own_searches(Site(market, training)))
    # The development part has only 50 people, so the training part's stand about them.
    site, people = Site(market, own if options.part == "test" else own + training), {s.identity for s in own}
    places = [place for identity, place in site.queries.items() if identity in people]
    near_threshold = site.manifest.threshold_among(0, "person")

    def stops(query: Asked, spans: Spans, start: str) -> list[int]:
        best, *rest = query.candidates
        given = [best._replace(anchor=best.anchor or start == "guess"), *rest]
        planned = plan_route(
            given + [query.own] * (start == "sighting"), spans, near_threshold=near_threshold
        )
        return [n for n in planned if n < len(given)]

    print(
        f"{len(places)} people among {len(site.sightings):,} sightings; {len(times)} travel times learned\n"
    )
    print("| Query | Answered | Recall | Precision | Appearance alone | on the answered only |")
    print("|---|--:|--:|--:|--:|--:|")
    asked = {flag: [ask(site, place, by_sighting=flag) for place in places] for flag in (False, True)}
    for start, title in ("picture", "One picture"), ("guess", "With `--guess`"), ("sighting", "`--sighting`"):
        queries = asked[start == "sighting"]
        if start != "guess":
            likely = [[n for n, each in enumerate(query.candidates) if each.anchor] for query in queries]
            print(row(f"{title}: `search`", queries, likely))
        for spans, which in ({}, "no travel times"), (spans_of(times), "learned travel times"):
            print(row(f"{title}: `route`, {which}", queries, [stops(each, spans, start) for each in queries]))


if __name__ == "__main__":
    main()

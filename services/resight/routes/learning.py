"""Travel times from a gallery's own likely matches, with no labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from resight.routes.planning import Candidate
from resight.v1.route_pb2 import TravelTime

SAMPLE = 2000  # sightings that are searched for
FEWEST_JOURNEYS = 20

_USUAL, _FAST = 0.8, 0.02  # quantiles, which leave room for the few matches that are false


def learn_travel_times(searches: Iterable[tuple[Candidate, Sequence[Candidate]]]) -> list[TravelTime]:
    """Each search is a sighting and its likely matches. In each other camera, the nearest in time counts."""
    gaps = defaultdict(set)  # a journey may be found from both of its ends
    for own, matches in searches:
        for camera in {each.camera for each in matches} - {own.camera}:
            journeys = [
                (_gap(own, each), min(own.first_seconds, each.first_seconds))
                for each in matches
                if each.camera == camera
            ]
            gaps[min(camera, own.camera), max(camera, own.camera)].add(min(journeys))
    times = []
    for (camera, other), found in sorted(gaps.items()):
        if len(found) >= FEWEST_JOURNEYS:
            fast, usual = np.quantile([gap for gap, _ in found], (_FAST, _USUAL)).tolist()
            least = max(0, fast // 2)  # someone who runs takes half as long as a brisk walker
            times.append(
                TravelTime(
                    camera=camera,
                    other_camera=other,
                    min_seconds=least,
                    max_seconds=max(1, round(usual)),
                    journeys=len(found),
                )
            )
    return times


def _gap(one: Candidate, other: Candidate) -> float:
    """Negative if they overlap."""
    return max(one.first_seconds, other.first_seconds) - min(one.last_seconds, other.last_seconds)

"""Decides which detection continues which track."""

from dataclasses import dataclass
from itertools import compress

import lap
import numpy as np

from resight.boxes import Flags, Floats, areas, centres, clipped, cut_off, intersections, shares_within, sizes
from resight.detector.appearance import describe
from resight.detector.flow import measure_motion
from resight.detector.frame import Frame
from resight.detector.looking import Findings
from resight.detector.track import DETECTION_NOISE, Track, boxes_of
from resight.inference.detection import Detections

_PATIENCE_SECONDS = 3.0  # for someone hidden; one seen only once, or last seen leaving, gets far less
_SHORT_PATIENCE_SECONDS = 0.5
_LEAVING = 0.5  # share of the box that is still in the frame
_WATCHED = 0.9  # share of a box that the detector must have been shown, for it to count as missed

# A pair's cost is its negative log-likelihood, roughly.
_MAX_COST = 9.0
_LOOKS_WEIGHT = 25.0
_LOOKS_CAP = 5.0  # light and pose can change looks wholly, so they rarely break a track alone
_SIZE_NOISE = 0.2  # of the logarithm of a side
_GROWING = 1.1
_WEAK_COST = 2.0
_PARTIAL_COST = 4.0  # stands in for what cannot be compared
_PART_OF_ANOTHER = 0.7  # a new box that lies this far within a tracked one is taken for a duplicate


@dataclass(frozen=True)
class Observation:
    track: Track
    box: Floats
    score: float
    hidden: float  # share of the box that others overlap
    looks: Floats


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def carry(self, earlier: Frame, later: Frame, seconds: float, *, panning: bool) -> None:
        """Moves every track on without a detector. The camera's own motion is measured if it is `panning`."""
        followed = [track for track in self.tracks if track.moving and not track.misses]
        motion = measure_motion(earlier, later, boxes_of(followed), panning=panning and bool(self.tracks))
        shifts = {track: s for track, s in zip(followed, motion.shifts, strict=True) if np.isfinite(s).all()}
        for track in self.tracks:
            if track.moving or track.misses:
                track.advance(seconds, zoom=motion.zoom, pan=motion.pan, shift=shifts.get(track))
            else:
                track.rest()

    def update(self, frame: Frame, findings: Findings) -> list[Observation]:
        """The tracks that were seen in this frame, old ones first."""
        found = findings.found
        looks, cut = describe(frame.picture, found.boxes), cut_off(found.boxes, frame.shape)
        shared = intersections(found.boxes, found.boxes) / areas(found.boxes)[:, None]
        np.fill_diagonal(shared, 0)
        hidden = shared[:, found.confident].max(1, initial=0)

        boxes = clipped(boxes_of(self.tracks), frame.shape)
        watched = (shares_within(boxes, findings.regions) >= _WATCHED) | (areas(boxes) == 0)
        outgrown = shares_within(boxes, findings.leads) >= _PART_OF_ANOTHER
        # Flow may have dragged one who stood along with something large that passed in front.
        outgrown &= ~np.array([track.stood and track.is_under_way for track in self.tracks], bool)
        # A light detector alone may put a track in doubt, but not end it.
        doubted = shares_within(boxes, findings.doubts) >= _WATCHED
        watched &= ~(doubted & np.array([track.misses > 0 for track in self.tracks], bool))
        for track, is_outgrown in compress(zip(self.tracks, outgrown.tolist(), strict=True), watched):
            track.slipped |= is_outgrown
            track.misses += not is_outgrown or track.misses > 0
        owners = self._match(found, looks, cut, hidden)
        for column, track in owners.items():
            track.correct(found.boxes[column], looks[column], cut[column], hidden=hidden[column])
            track.confident = bool(found.confident[column])
        for column in map(int, np.flatnonzero(found.confident)):
            same_kind = [other for other in owners if found.kinds[other] == found.kinds[column]]
            if column not in owners and shared[column, same_kind].max(initial=0) < _PART_OF_ANOTHER:
                owners[column] = Track(
                    str(found.kinds[column]), found.boxes[column], looks[column], cut[column]
                )
                self.tracks.append(owners[column])
        return [
            Observation(track, found.boxes[c], float(found.scores[c]), float(hidden[c]), looks[c])
            for c, track in owners.items()
        ]

    def retire(self, frame: Frame) -> list[Track]:
        """Gives up on the tracks that have been missing for too long, and returns them."""

        def is_gone(track: Track) -> bool:
            leaving = areas(clipped(track.box, frame.shape)) < _LEAVING * areas(track.box)
            patience = _SHORT_PATIENCE_SECONDS if leaving or track.hits == 1 else _PATIENCE_SECONDS
            return (leaving or track.misses > 1) and track.unseen_seconds > patience

        gone = [track for track in self.tracks if track.misses and is_gone(track)]
        self.tracks = [track for track in self.tracks if track not in gone]
        return gone

    def _match(self, found: Detections, looks: Floats, cut: Flags, hidden: Floats) -> dict[int, Track]:
        if not self.tracks or not len(found):
            return {}
        costs = np.array([_costs(track, found, looks, cut, hidden) for track in self.tracks])
        _, columns, _ = lap.lapjv(np.minimum(costs, _MAX_COST), extend_cost=True)
        pairs = [(row, column) for row, column in enumerate(columns.tolist()) if column >= 0]
        return {column: self.tracks[row] for row, column in pairs if costs[row, column] < _MAX_COST}


def _costs(track: Track, found: Detections, looks: Floats, cut: Flags, hidden: Floats) -> Floats:
    drift, open_axes = track.reveal(found.boxes, cut)
    growth = sizes(found.boxes) / track.size
    # At the frame's edge two boxes may show different parts, and compare only as far as they are the same.
    comparable = np.where(open_axes, np.minimum(growth, 1 / growth), 1).prod(1)
    variance = track.covariance[0, 0] + DETECTION_NOISE**2
    offsets = (centres(found.boxes) - drift - track.places[:, None]) / track.extent
    distances = np.square(offsets).sum(2).min(0) * comparable
    place = distances / (2 * variance) + np.log(variance / (2 * DETECTION_NOISE**2))
    # Legs swing and hide, so a width says half as much as a height.
    shape = np.square(np.log(growth) * [0.5, 1] * ~open_axes / _SIZE_NOISE).sum(1) / 2
    unlikeness = _LOOKS_WEIGHT * (1 - looks @ track.looks) * (1 - hidden / 2)
    # If more comes into view of someone who was on the way out, it may be someone else on the way in.
    turned = ((drift * track.velocity > 0) & (growth > _GROWING)).any(1)
    unlikeness = np.where(turned, unlikeness, _LOOKS_CAP * np.tanh(unlikeness / _LOOKS_CAP) * comparable)
    costs = place + shape * comparable + unlikeness + _PARTIAL_COST * (1 - comparable)
    return np.where(found.kinds == track.kind, costs + _WEAK_COST * ~found.confident, np.inf)

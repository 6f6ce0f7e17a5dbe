"""Which tracks need the detector, and how much of the frame it must see for them."""

from collections.abc import Sequence

import numpy as np

from resight.boxes import Flags, Floats, areas, clipped, cut_off, grown, intersections, shares_within, sizes
from resight.detector.track import Track, boxes_of

# Margins are in units of a box's extent, the root of its area.
NEAR = 0.3  # holds limbs, a bag and what flow gets wrong
_MARGIN = 0.25
_MARGIN_A_SECOND = 0.15  # more, for a track that has gone unseen
_LOST_MARGIN = 0.3  # more, for one that flow or the detector has lost
_PASSING = 0.5  # difference in speed, a second; those who walk together keep their places
_NOVELTY_MARGIN = 0.15
_SETTLED_HITS = 3
_GLANCE_SAVING = 1.5  # in each side
_IN_VIEW = 0.6
_SIZE_KEPT = 0.3  # in logarithms; with none, large people's boxes are coarse
_IN_THE_WAY = 0.2  # share of a track that may show in another's region without being shown whole

# In the detector's pixels.
_AMPLE_EXTENT = 42
_CLOSER_EXTENT = 72  # for someone new, or just missed
_LARGE_EXTENT = 112
_GLANCED_EXTENT = 128
_LEAST_REGION = np.array([48, 72])


def in_doubt(tracks: Sequence[Track], frame_shape: tuple[int, int]) -> Flags:
    """Those whom optical flow cannot be left to follow: the lost, the leaving, and those who meet."""
    boxes = boxes_of(tracks)
    kinds = np.array([track.kind for track in tracks])
    velocities = np.array([track.velocity / track.extent for track in tracks]).reshape(-1, 2)
    passing = np.linalg.norm(velocities[:, None] - velocities, axis=2) > _PASSING
    meeting = (intersections(grown(boxes, NEAR), boxes) > 0) & (kinds[:, None] == kinds) & passing
    risky = meeting.any(1) | np.array([is_at_edge(track, frame_shape) for track in tracks], bool)
    return np.array([_is_in_doubt(*each) for each in zip(tracks, risky.tolist(), strict=True)], bool)


def is_at_edge(track: Track, frame_shape: tuple[int, int]) -> bool:
    return bool(track.cut.any() or cut_off(track.box, frame_shape).any())


def _is_in_doubt(track: Track, risky: bool) -> bool:
    if track.misses or track.hits == 1:
        return track.misses <= 1
    unsettled = track.hits < _SETTLED_HITS or not track.confident
    return track.slipped or (track.is_under_way and (risky or unsettled))


def large_novelties(novelties: Floats, *, scale: float) -> Floats:
    """Such a change is most often one person near the camera, and worth a glance at a small scale."""
    return novelties[np.sqrt(areas(novelties)) * scale > _GLANCE_SAVING * _GLANCED_EXTENT]


def much_shrunk(tracks: Sequence[Track], *, scale: float, frame_shape: tuple[int, int]) -> Floats:
    """The boxes of those who should be in view, and whom a region shows far smaller than a frame does."""
    boxes = boxes_of([track for track in tracks if not track.misses])
    inside = clipped(boxes, frame_shape)
    return inside[(areas(inside) > _IN_VIEW * areas(boxes)) & (np.sqrt(areas(boxes)) * scale > _LARGE_EXTENT)]


def regions_for(
    tracks: Sequence[Track],
    due: Flags,
    novelties: Floats,
    *,
    scale: float,
    frame_shape: tuple[int, int],
    glance: bool,
) -> tuple[Floats, Floats]:
    """Boxes to show, and the scale of each. `scale` is that at which the detector sees a whole frame.

    At a `glance`, each novelty is taken for one thing of that size, and shrunk accordingly.
    """
    boxes = boxes_of(tracks)
    margins = [
        _MARGIN + _MARGIN_A_SECOND * track.unseen_seconds + _LOST_MARGIN * (track.slipped or track.misses > 0)
        for track in tracks
    ]
    # Someone whom the frame cut off may be larger than their box, which flow has carried inwards.
    cut = np.array([track.cut for track in tracks], bool).reshape(-1, 4)
    around = clipped(np.where(cut, [0, 0, *frame_shape[::-1]], grown(boxes, np.array(margins))), frame_shape)
    closer = np.array([track.misses > 0 or track.hits == 1 for track in tracks], bool)
    ample = np.where(closer, _CLOSER_EXTENT, _AMPLE_EXTENT) / np.sqrt(areas(boxes))
    own_scales = np.minimum(scale, ample) ** (1 - _SIZE_KEPT) * scale**_SIZE_KEPT
    present = np.array([not track.misses for track in tracks], bool)
    active = np.array([track.is_active for track in tracks], bool)

    new = grown(novelties, _NOVELTY_MARGIN)
    spare = np.maximum(_LEAST_REGION / scale - sizes(new), 0) / 2
    new += np.hstack([-spare, spare])
    # A small change beside someone is their shadow or a neighbour. Elsewhere it may be a distant crowd.
    beside = (intersections(new, around) > 0) & (areas(novelties)[:, None] <= areas(boxes)) & active
    new_scales = np.where(beside.any(1), (beside * own_scales).max(1, initial=0), scale)
    if glance:
        new_scales = np.minimum(new_scales, _GLANCED_EXTENT / np.sqrt(areas(new)))

    shown = due | (present & (shares_within(boxes, np.vstack([around[due], new])) > _IN_THE_WAY))
    shown &= areas(around.round()) > 0
    return np.vstack([around[shown], new]), np.concatenate([own_scales[shown], new_scales])

"""Regions of a frame, packed into one small picture for the detector."""

from dataclasses import dataclass, replace

import numpy as np

from resight.boxes import Flags, Floats, areas, clipped, cut, cut_off, intersections, sizes
from resight.inference.detection import Detections
from resight.inference.fitting import GREY
from resight.pictures import Picture, resize

# Heights and widths. They are few because an engine is slow the first time that it meets a size, and
# because pictures of one size share a batch.
_SIZES = (
    *((96, 64), (96, 96), (96, 128), (128, 128), (96, 192), (128, 160), (128, 192), (160, 192), (128, 256)),
    *((192, 192), (192, 224), (192, 256), (224, 256), (256, 256), (256, 320), (288, 384), (384, 512)),
)
_SQUEEZES = (1.0, 0.93, 0.86)  # to fit a smaller size
_JOINING = 1.1  # a neighbour is worth a few more pixels
_WITHIN = 0.7  # share of a box that must lie in one tile
_BORDER_PIXELS = 2


@dataclass(frozen=True)
class Mosaic:
    regions: Floats  # N×4 in the frame
    tiles: Floats  # the same in the mosaic
    size: tuple[int, int]

    @classmethod
    def of(cls, regions: Floats, scales: Floats, frame_shape: tuple[int, int]) -> Mosaic | None:
        """Shows each region at about its scale. None if that saves too little over the whole frame."""
        regions, scales = _joined(clipped(regions, frame_shape).round(), scales)
        for size in _SIZES:
            for squeeze in _SQUEEZES:
                extents = np.ceil(sizes(regions) * scales[:, None] * squeeze)
                if (corners := _packed(extents, size)) is not None:
                    return cls(regions, np.hstack([corners, corners + extents]), size)
        return None

    def draw(self, frame: Picture) -> Picture:
        picture = np.full((*self.size, 3), GREY, np.uint8)
        for region, tile in zip(self.regions, self.tiles, strict=True):
            width, height = map(int, sizes(tile))
            cut(picture, tile)[:] = resize(cut(frame, region), height=height, width=width)
        return picture

    def locate(self, found: Detections, frame_shape: tuple[int, int]) -> tuple[Detections, Flags]:
        """The detections in the frame's pixels, and which of them may go on beyond their region."""
        shared = intersections(found.boxes, self.tiles)
        placed = shared.max(1) >= _WITHIN * areas(found.boxes)
        found, owners = found[placed], shared[placed].argmax(1)
        tiles, regions = self.tiles[owners], self.regions[owners]
        near, far = np.tile(tiles[:, :2], 2), np.tile(tiles[:, 2:], 2)
        boxes = found.boxes.clip(near, far)
        severed = (np.abs(boxes - tiles) < _BORDER_PIXELS) & ~cut_off(regions, frame_shape)
        boxes = np.tile(regions[:, :2], 2) + (boxes - near) * np.tile(sizes(regions) / sizes(tiles), 2)
        return replace(found, boxes=boxes), np.asarray(severed.any(1))


def _joined(regions: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """Two regions become one, at the larger scale, wherever that takes fewer pixels."""
    regions, scales, row = regions.copy(), scales.copy(), 0
    while row < len(regions):
        hulls = np.hstack(
            [np.minimum(regions[row, :2], regions[:, :2]), np.maximum(regions[row, 2:], regions[:, 2:])]
        )
        pixels, larger = areas(regions) * scales**2, np.maximum(scales[row], scales)
        savings = (pixels[row] + pixels) * _JOINING - areas(hulls) * larger**2
        savings[row] = 0
        if savings[other := int(savings.argmax())] <= 0:
            row += 1
            continue
        regions[row], scales[row] = hulls[other], larger[other]
        regions, scales = np.delete(regions, other, 0), np.delete(scales, other)
        row -= other < row
    return regions, scales


def _packed(extents: Floats, size: tuple[int, int]) -> Floats | None:
    """Top left corners. Each rectangle, tallest first, takes the smallest space left that holds it."""
    if extents.prod(1).sum() > size[0] * size[1]:
        return None
    corners, spaces = np.zeros_like(extents), [(0.0, 0.0, float(size[1]), float(size[0]))]
    for row in np.argsort(-extents[:, 1], kind="stable"):
        width, height = extents[row].tolist()
        roomy = [space for space in spaces if space[2] >= width and space[3] >= height]
        if not roomy:
            return None
        x, y, across, down = space = min(roomy, key=lambda space: space[2] * space[3])
        corners[row] = x, y
        spaces.remove(space)
        if down - height > across - width or down >= 1.8 * height:
            spaces += [(x + width, y, across - width, height), (x, y + height, across, down - height)]
        else:
            spaces += [(x + width, y, across - width, down), (x, y + height, width, down - height)]
    return corners

"""Training batches like the cascade's inputs: regions of frames at various scales, side by side on grey."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator

from resight.boxes import Floats, areas, centres, clipped, intersections, sizes
from resight.inference.detection import STRIDE
from resight.inference.fitting import GREY
from resight.pictures import Picture, resize
from resight.vocabulary import Kind
from trainer.batches import Batches
from trainer.distillation.cutouts import cut_out
from trainer.distillation.labelling import Labelled, novelty
from trainer.recipe import Recipe

_STEPS_IN_EPOCH = 100
_GROWTHS = (1, 1.5, 2, 3, 4.5)  # of the smallest mosaic's sides; few, since kernels are compiled for each
_ROOM = 1.2  # a mosaic's side, at least, in lengths of a box drawn from the footage
_MIN_TILE = 40  # pixels
_EMPTY, _ANYWHERE = 0.06, 0.25  # shares of tiles that stay grey, and that need not show anyone
_SHRUNK, _SHRUNK_PIXELS = 0.3, (52, 104)  # share of batches whose subjects are brought to such a length
_SHOWN = (0.2, 0.55)  # shares of a box in view between which it comes to count
_DOUBTED = 0.3  # the belief in a box that the teacher is unsure of


class MosaicBatches(Batches):
    def __init__(self, frames: Sequence[Labelled], kinds: Sequence[Kind], recipe: Recipe) -> None:
        super().__init__(recipe, batches_in_epoch=_STEPS_IN_EPOCH)
        self._frames, self._kinds = frames, np.array(kinds)
        self._cutouts = cut_out(frames) if recipe.augmentation.patch else []
        self._owners = np.repeat(np.arange(len(frames)), [len(frame.found) for frame in frames])
        self._boxes = np.concatenate([frame.found.boxes for frame in frames])
        self._chances = _chances(frames)

    def _draw(self, random: Generator) -> tuple[torch.Tensor, ...]:
        """Pictures; boxes, B×M×4; and beliefs, B×M×K. Batches hold about the same number of pixels."""
        least = np.array([self._recipe.model.height, self._recipe.model.width])
        shrunk, length = random.random() < _SHRUNK, float(sizes(self._boxes[self._subject(random)]).max())
        if shrunk:
            length = min(length, _SHRUNK_PIXELS[1])
        needed = _ROOM * length / least.min()
        growth = random.choice([each for each in _GROWTHS if each >= min(needed, _GROWTHS[-1])][:3])
        height, width = np.ceil(growth * least / STRIDE).astype(int) * STRIDE
        count = max(1, round(self._recipe.batches.frames / growth**2))
        pictures = np.full((count, height, width, 3), GREY, np.uint8)
        labels = [self._fill(picture, length, random, shrunk=shrunk) for picture in pictures]
        padded = np.zeros((count, max(1, *map(len, labels)), 4 + len(self._kinds)), np.float32)
        for rows, own in zip(padded, labels, strict=True):
            rows[: len(own)] = own
        return torch.from_numpy(pictures), *torch.from_numpy(padded).split([4, len(self._kinds)], -1)

    def _subject(self, random: Generator) -> int:
        return int(random.choice(len(self._boxes), p=self._chances))

    def _fill(self, picture: Picture, length: float, random: Generator, *, shrunk: bool) -> Floats:
        """With tiles for subjects of about this length. Returns rows of corners and beliefs."""
        narrowest = max(_MIN_TILE, round(length / 2))
        labels: list[Floats] = [np.zeros((0, 4 + len(self._kinds)))]
        for left, top, right, bottom in _tiles((0, 0, picture.shape[1], picture.shape[0]), narrowest, random):
            if random.random() >= _EMPTY:
                tile, rows = self._tile(np.array([right - left, bottom - top]), random, shrunk=shrunk)
                picture[top:bottom, left:right] = tile
                rows[:, :4] += [left, top, left, top]
                labels.append(rows)
        return np.concatenate(labels)

    def _tile(self, extent: Floats, random: Generator, *, shrunk: bool) -> tuple[Picture, Floats]:
        strength, subject = self._recipe.augmentation, self._subject(random)
        frame, box = self._frames[self._owners[subject]], self._boxes[subject]
        scale = np.exp(random.uniform(-strength.zoom, strength.zoom))
        if shrunk:
            scale = min(scale, random.uniform(*_SHRUNK_PIXELS) / sizes(box).max())
        slack = np.maximum(abs(extent / scale - sizes(box)), sizes(box) / 3)
        middle = centres(box) + slack * random.uniform(-0.5, 0.5, 2)
        if random.random() < _ANYWHERE:
            frame = self._frames[int(random.integers(len(self._frames)))]
            middle = random.random(2) * frame.picture.shape[1::-1]
        tile, boxes = _window(frame, middle, extent, scale * np.exp(random.uniform(-0.08, 0.08, 2)))
        found = frame.found
        sureness = np.where(found.confident, 1, _DOUBTED)
        beliefs: Floats = (found.kinds[:, None] == self._kinds) * sureness[:, None]
        shown: Floats = areas(clipped(boxes, tile.shape)) / areas(boxes)
        for _ in range(2):
            if self._cutouts and random.random() < strength.patch:
                boxes, beliefs, shown = self._paste(tile, boxes, beliefs, shown, scale, random)
        beliefs = beliefs * np.interp(shown, _SHOWN, (0, 1))[:, None]
        boxes = clipped(boxes, tile.shape)
        if random.random() < 0.5:
            tile, boxes[:, [2, 0]] = tile[:, ::-1], tile.shape[1] - boxes[:, [0, 2]]
        tile = _recoloured(tile, strength.colour, random, grey=random.random() < strength.grey)
        return tile, np.hstack([boxes, beliefs])[beliefs.any(1)]

    def _paste(
        self, tile: Picture, boxes: Floats, beliefs: Floats, shown: Floats, scale: float, random: Generator
    ) -> tuple[Floats, Floats, Floats]:
        """Puts a cutout on the tile, half of the time partly in front of one of its own kind."""
        pixels, kind = self._cutouts[random.integers(len(self._cutouts))]
        belief, own = (self._kinds == kind).astype(float), np.array(pixels.shape[1::-1])
        size, middle = own * scale, random.random(2) * tile.shape[1::-1]
        company = boxes[(shown > _SHOWN[1]) & (beliefs @ belief == 1)]
        if len(company) and random.random() < 0.5:
            other = random.choice(company)
            size = own * sizes(other)[1] / own[1] * random.uniform(0.9, 1.15)
            middle = centres(other) + size * random.uniform((-1, -0.05), (1, 0.4))
        size = np.maximum(size.round().astype(int), 2)
        corner = (middle - size / 2).round().astype(int)
        box = np.concatenate([corner, corner + size])
        left, top, right, bottom = clipped(box, tile.shape)
        if right <= left or bottom <= top:
            return boxes, beliefs, shown
        pixels = resize(pixels[:, :: random.choice((1, -1))], height=size[1], width=size[0])
        pixels = pixels[top - corner[1] : bottom - corner[1], left - corner[0] : right - corner[0]]
        opacity, behind = pixels[..., 3] / np.float32(255), tile[top:bottom, left:right]
        colours = _recoloured(pixels[..., :3], self._recipe.augmentation.colour, random, grey=False)
        behind[:] = cv2.blendLinear(colours, behind, opacity, 1 - opacity)
        hidden = intersections(boxes, box[None])[:, 0] / areas(boxes)
        shown = np.append(shown * (1 - 0.8 * hidden), opacity.size / size.prod())
        return np.vstack([boxes, box]), np.vstack([beliefs, belief]), shown


def _chances(frames: Sequence[Labelled]) -> Floats:
    """Of each box to be a tile's subject. What is parked, or the commoner kind, must not fill batches."""
    kinds = np.concatenate([frame.found.kinds for frame in frames])
    confident = np.concatenate([frame.found.confident for frame in frames])
    weights = np.sqrt(np.concatenate(novelty(frames))) * confident
    for kind in np.unique(kinds[confident]):
        weights[kinds == kind] /= np.sqrt(weights[kinds == kind].sum())
    return np.asarray(weights / weights.sum())


def _tiles(
    region: tuple[int, int, int, int], narrowest: int, random: Generator
) -> Iterator[tuple[int, int, int, int]]:
    """Cuts it in two again and again, across the width more readily, since people are tall."""
    left, top, right, bottom = region
    wide = 1.5 * (right - left) > bottom - top
    start, end = (left, right) if wide else (top, bottom)
    least = narrowest if wide else 2 * narrowest
    if end - start < 2 * least or random.random() < 0.3:
        yield region
        return
    seam = int(random.integers(start + least, end - least + 1))
    yield from _tiles((left, top, seam, bottom) if wide else (left, top, right, seam), narrowest, random)
    yield from _tiles((seam, top, right, bottom) if wide else (left, seam, right, bottom), narrowest, random)


def _window(frame: Labelled, middle: Floats, extent: Floats, scale: Floats) -> tuple[Picture, Floats]:
    """The part of the frame around `middle` as a tile of this extent, and all the frame's boxes on that."""
    whole = np.array(frame.picture.shape[1::-1])
    size = np.clip((extent / scale).round(), 1, whole).astype(int)
    left, top = np.clip((middle - size / 2).round(), 0, whole - size).astype(int)
    width, height = np.clip((size * scale).round(), 1, extent).astype(int)
    tile = np.full((int(extent[1]), int(extent[0]), 3), GREY, np.uint8)
    part = frame.picture[top : top + size[1], left : left + size[0]]
    tile[:height, :width] = resize(part, height=height, width=width)
    return tile, (frame.found.boxes - [left, top, left, top]) * np.tile([width, height] / size, 2)


def _recoloured(picture: Picture, amount: float, random: Generator, *, grey: bool) -> Picture:
    """Other light, and in some pictures other hues, for the clothes that the footage lacks."""
    brightness, contrast, saturation = random.uniform(1 - amount, 1 + amount, 3)
    hues = np.eye(3)[random.permutation(3)] if random.random() < amount else np.eye(3)
    mix = 1 / 3 + (0 if grey else saturation) * (hues - 1 / 3)
    gains = brightness * random.uniform(1 - amount / 4, 1 + amount / 4, (3, 1))
    matrix = gains * np.hstack([contrast * mix, np.full((3, 1), (1 - contrast) * GREY)])
    return np.asarray(cv2.transform(np.ascontiguousarray(picture), matrix), np.uint8)

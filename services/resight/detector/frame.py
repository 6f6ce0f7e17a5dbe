"""A decoded frame, converted only as far as someone asks."""

from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.pictures import Picture, encode_jpeg, resize

Grey = NDArray[np.uint8]
Render = Callable[[tuple[int, int], str], Picture]

_GREY_PIXELS = 512 * 384
_SCENE_SIDE = 640


class Frame:
    def __init__(self, number: int, time_ns: int, shape: tuple[int, int], render: Render) -> None:
        """`render` draws the upright frame at a height and width, in FFmpeg's "rgb24" or "gray"."""
        self.number = number
        self.time_ns = time_ns
        self.shape = shape
        self._render: Render | None = render

    def __getstate__(self) -> dict[str, object]:
        """A checkpoint keeps only the grey copy, and the rest comes back by `recall`."""
        kept = {name: getattr(self, name) for name in ("number", "time_ns", "shape", "grey")}
        return {**kept, "_render": None}

    def through(self, effect: Callable[[Picture], Picture]) -> Frame:
        """The same frame, with the effect on every copy that is drawn of it."""
        render = self._render
        assert render is not None  # only a frame from a checkpoint lacks it
        return Frame(self.number, self.time_ns, self.shape, lambda shape, form: effect(render(shape, form)))

    def recall(self, decoded_again: Frame) -> None:
        if decoded_again.time_ns == self.time_ns:
            self._render = decoded_again._render

    @cached_property
    def picture(self) -> Picture:
        if self._render is None:  # its packets had expired
            return resize(self.grey[..., None].repeat(3, 2), height=self.shape[0], width=self.shape[1])
        return self._render(self.shape, "rgb24")

    @cached_property
    def grey(self) -> Grey:
        """Reduced, for measuring motion."""
        assert self._render is not None
        height, width = self.shape
        scale = min(1.0, (_GREY_PIXELS / (height * width)) ** 0.5)
        return self._render((max(1, round(height * scale)), max(1, round(width * scale))), "gray")

    @cached_property
    def blurred(self) -> Grey:
        """Half the size of `grey`, with its noise smoothed away."""
        return np.asarray(cv2.pyrDown(self.grey), np.uint8)

    @cached_property
    def scene_jpeg(self) -> bytes:
        picture = self.picture
        while max(picture.shape) > _SCENE_SIDE:  # by halves at most, so that the quick method is good enough
            scale = max(0.5, _SCENE_SIDE / max(picture.shape))
            size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
            picture = np.asarray(cv2.resize(picture, size), np.uint8)
        return encode_jpeg(picture, longest_side=_SCENE_SIDE, quality=75)

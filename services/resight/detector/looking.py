"""One look by the detector: at regions of a frame if it can, and audited if it is a light one."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from resight.boxes import Floats, areas, intersections, shares_within
from resight.detector.audit import Audit
from resight.detector.crowds import in_parts
from resight.detector.frame import Frame
from resight.detector.mosaic import Mosaic
from resight.inference.detection import Detections, Query

_ACCOUNTED = 0.3  # share of a box that must lie in another, to be taken for the same thing
_NOWHERE = np.zeros((0, 4))


class Findings(NamedTuple):
    found: Detections  # in the frame's pixels
    regions: Floats  # where the detector looked
    leads: Floats  # around what it saw only a part of
    whole: bool = False
    doubts: Floats = _NOWHERE  # where a light detector found nothing, and the heavy one has yet to look


class Look(NamedTuple):
    frame: Frame
    mosaic: Mosaic | None  # else the whole frame
    expected: Floats = _NOWHERE  # where something should be found
    insisted: Floats = _NOWHERE  # where finding nothing in the mosaic calls for the whole frame
    thorough: bool = False  # a light detector is audited, whether or not that is due

    def take(self, audit: Audit | None) -> Generator[Query, Detections, Findings]:
        findings = yield from self._audited(audit)
        sure = findings.found.boxes[findings.found.confident]
        smaller = np.minimum(areas(self.insisted)[:, None], areas(sure))
        if self.mosaic and not (intersections(self.insisted, sure) >= _ACCOUNTED * smaller).any(1).all():
            return (yield from self._replace(mosaic=None)._audited(audit))
        return findings

    def _audited(self, audit: Audit | None) -> Generator[Query, Detections, Findings]:
        picture = self.mosaic.draw(self.frame.picture) if self.mosaic else self.frame.picture
        query = Query(picture, fitted=bool(self.mosaic))
        if not audit:
            return self._findings((yield from in_parts(query)))
        light = self._findings((yield from in_parts(query._replace(light=True))))
        doubts = self.expected[shares_within(self.expected, light.found.boxes) < _ACCOUNTED]
        if not self.thorough and not audit.is_due(self.frame.time_ns, doubt=len(doubts) > 0):
            return light._replace(doubts=doubts)
        heavy = self._findings((yield from in_parts(query)))
        audit.compare(light.found, heavy.found, self.frame.time_ns)
        return heavy

    def _findings(self, found: Detections) -> Findings:
        if not self.mosaic:
            return Findings(found, np.array([[0, 0, *self.frame.shape[::-1]]], float), _NOWHERE, True)
        found, severed = self.mosaic.locate(found, self.frame.shape)
        return Findings(
            found[~severed].distinct(), self.mosaic.regions, found.boxes[severed & found.confident]
        )

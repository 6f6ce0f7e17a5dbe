"""A gallery's sightings as training data. A track shows one subject, who is in one place at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from resight.errors import InputError
from resight.matcher.database import DATABASE
from resight.matcher.gallery import Gallery
from resight.vocabulary import Kind
from trainer.datasets.labelled import Crop

MOST_TRACKS = 10_000


@dataclass(frozen=True)
class Track:
    id: str
    camera: int
    span: tuple[int, int]  # first and last seen, in nanoseconds
    recording: str
    crops: list[Crop]

    def shares_a_frame(self, other: Track) -> bool:
        return (
            self.recording == other.recording
            and self.span[0] <= other.span[1]
            and other.span[0] <= self.span[1]
        )


def read_tracks(folders: Sequence[Path], kind: Kind) -> list[Track]:
    """The latest, by id. A folder is a gallery, or a matcher's with a gallery for each partition."""
    galleries = []
    for folder in folders:
        found = [*folder.glob(DATABASE), *sorted(folder.glob(f"partitions/*/{DATABASE}"))]
        if not found:
            raise InputError(f"There is no gallery at {folder}.")
        galleries += [Gallery(path.parent) for path in found]
    galleries = [gallery for gallery in galleries if gallery.recordings()]  # most partitions may be empty
    cameras: dict[str, int] = {}
    tracks = {}
    for gallery in galleries:
        for record, tracklet in gallery.tracklets(kind, limit=MOST_TRACKS // len(galleries)):
            camera = cameras.setdefault(record.camera, len(cameras))
            crops = [
                Crop(Path(f"{tracklet.id}-{n}"), tracklet.id, camera, jpeg=view.crop_jpeg)
                for n, view in enumerate(tracklet.views)
            ]
            span = tracklet.first_seen_ns, tracklet.last_seen_ns
            tracks[tracklet.id] = Track(tracklet.id, camera, span, record.recording_id, crops)
    return [tracks[id] for id in sorted(tracks)]

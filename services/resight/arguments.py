"""What callers of the Python interface give, checked and put as the contract has it."""

import io
import os
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from resight.errors import InputError
from resight.names import check_name
from resight.pictures import picture_of, read_picture_file
from resight.results import Sighting
from resight.times import parse_time
from resight.v1 import matcher_pb2, types_pb2
from resight.vocabulary import MAX_PICTURE_BYTES, Kind
from resight.wire import pack_kind

PathLike = str | os.PathLike[str]
PictureLike = PathLike | bytes | BinaryIO | Image.Image | NDArray[np.uint8]  # an array is H×W×3 RGB
Moment = date | str  # a datetime is a date too
Sightings = str | Sighting | Iterable[str | Sighting]  # or their ids

_LOSSLESS_PIXELS = 4_000_000  # a larger picture travels as JPEG, to stay within the limit on bytes


def query_of(
    pictures: Sequence[PictureLike],
    sightings: Sightings,
    rejected: Sightings,
    box: Sequence[float] | None,
    crop: bool,
    filter: matcher_pb2.Filter,
) -> matcher_pb2.SearchRequest:
    files, ids = [*map(encoded, pictures)], ids_of(sightings)
    if not files and not ids:
        raise InputError("Give a picture or a sighting to search for.")
    if sum(map(len, files)) > MAX_PICTURE_BYTES:
        raise InputError(f"The pictures are too large; the limit is {MAX_PICTURE_BYTES >> 20} MiB in all.")
    if box is not None and (crop or len(box) != 4):
        raise InputError("Give either a box of four numbers (x, y, width, height) or crop, not both.")
    return matcher_pb2.SearchRequest(
        picture=files[0] if files else b"",
        more_pictures=files[1:],
        sighting_ids=ids,
        rejected_ids=ids_of(rejected),
        box=None if box is None else types_pb2.Box(x=box[0], y=box[1], width=box[2], height=box[3]),
        crop=crop or None,
        filter=filter,
    )


def ids_of(sightings: Sightings) -> list[str]:
    given = [sightings] if isinstance(sightings, str | Sighting) else sightings
    ids = [each.sighting_id if isinstance(each, Sighting) else each for each in given]
    for id in ids:
        check_name(id, of="sighting")
    return ids


def filter_of(
    kind: Kind | None, cameras: str | Iterable[str], since: Moment | None, until: Moment | None
) -> matcher_pb2.Filter:
    names = [cameras] if isinstance(cameras, str) else list(cameras)
    for name in names:
        check_name(name, of="camera")
    first, last = span_of(since, until)
    return matcher_pb2.Filter(kind=pack_kind(kind), cameras=names, since=first, until=last)


def span_of(since: Moment | None, until: Moment | None) -> tuple[datetime | None, datetime | None]:
    first = None if since is None else parse_time(since)
    return first, None if until is None else parse_time(until, end_of_day=True)


def encoded(picture: PictureLike) -> bytes:
    if isinstance(picture, str | os.PathLike):
        return read_picture_file(Path(picture))
    if isinstance(picture, np.ndarray):
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            raise InputError(f"An array must be H×W×3 RGB uint8, not {picture.shape} {picture.dtype}.")
        picture = Image.fromarray(picture)
    if isinstance(picture, Image.Image):
        if not (picture.width and picture.height):
            raise InputError(f"The picture is empty: {picture.width}×{picture.height} pixels.")
        image, stream = Image.fromarray(picture_of(picture)), io.BytesIO()
        if image.width * image.height <= _LOSSLESS_PIXELS:
            image.save(stream, "PNG", compress_level=1)
        else:
            image.save(stream, "JPEG", quality=95, subsampling="4:4:4")
        picture = stream.getvalue()
    elif isinstance(picture, io.TextIOBase):
        raise InputError("A picture's file must be opened in binary mode, 'rb'.")
    elif hasattr(picture, "read"):  # temporary files and uploads are wrappers, of no common class
        picture = _rest_of(picture)
    if not isinstance(picture, bytes):
        raise InputError(
            "A picture is a path, bytes, an open file, a Pillow image or an array, "
            f"not {type(picture).__name__}."
        )
    if len(picture) > MAX_PICTURE_BYTES:
        raise InputError(f"The picture is too large; the limit is {MAX_PICTURE_BYTES >> 20} MiB.")
    return picture


def _rest_of(file: io.Reader[bytes]) -> bytes:
    """Stops just past the limit. A pipe may give less at a time than it is asked for."""
    data = bytearray()
    try:
        while len(data) <= MAX_PICTURE_BYTES and (piece := file.read(1 << 20)):
            data += piece
    except (OSError, ValueError) as error:
        raise InputError(f"The picture's file cannot be read: {error}") from error
    if not data:
        raise InputError("The picture's file is empty, or has been read to its end already.")
    return bytes(data)

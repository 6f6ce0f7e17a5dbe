"""Still pictures as upright RGB arrays, H×W×3 uint8."""

import io
import re
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from resight.errors import InputError, describe_os_error
from resight.vocabulary import MAX_PICTURE_BYTES

Picture = NDArray[np.uint8]

_SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".gif", ".tif", ".tiff"),
    *(".heic", ".heif", ".avif", ".jp2", ".ppm", ".pgm"),
}


def decode_picture(data: bytes, *, name: str = "The file") -> Picture:
    if data[4:8] == b"ftyp":  # Loading the HEIC decoder costs 50 ms, so only its file family pays.
        import pi_heif

        pi_heif.register_heif_opener()
    try:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    except UnidentifiedImageError:
        raise InputError(f"{name} is not a picture in a known format, such as JPEG or PNG.") from None
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"{name} cannot be decoded: {error}") from error
    if image.mode.startswith("I"):  # Pillow's conversion clips 16-bit grey instead of scaling it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "gray"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def read_picture_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_PICTURE_BYTES + 1)
    except OSError as error:
        raise InputError(describe_os_error(error)) from error
    if len(data) > MAX_PICTURE_BYTES:
        raise InputError(f"{path} is too large for a picture; the limit is {MAX_PICTURE_BYTES >> 20} MiB.")
    return data


def read_picture(path: Path) -> Picture:
    return decode_picture(read_picture_file(path), name=str(path))


def encode_jpeg(picture: Picture, *, longest_side: int, quality: int = 92) -> bytes:
    scale = min(1.0, longest_side / max(picture.shape[:2]))
    height, width = (max(1, round(side * scale)) for side in picture.shape[:2])
    stream = io.BytesIO()
    Image.fromarray(resize(picture, height=height, width=width)).save(stream, "JPEG", quality=quality)
    return stream.getvalue()


def resize(picture: Picture, *, height: int, width: int) -> Picture:
    """The one resampling rule, shared by training and serving."""
    shrinking = height <= picture.shape[0] and width <= picture.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, (width, height), interpolation=method), np.uint8)


def files_in(folder: Path) -> list[Path]:
    """The folder's visible files in natural order: 1, 2, 10."""

    def order(path: Path) -> list[int | str]:
        parts = re.split(r"(\d+)", path.name)
        return [*(int(part) if place % 2 else part.casefold() for place, part in enumerate(parts))]

    return sorted((p for p in sorted(folder.iterdir()) if p.is_file() and p.name[0] != "."), key=order)


def pictures_in(folder: Path) -> list[Path]:
    return [path for path in files_in(folder) if path.suffix.lower() in _SUFFIXES]

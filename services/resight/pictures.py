"""Still pictures as upright RGB arrays, H×W×3 uint8."""

import io
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from resight.errors import InputError, describe_os_error
from resight.vocabulary import MAX_PICTURE_BYTES

Picture = NDArray[np.uint8]

MAX_PICTURE_PIXELS = 120_000_000
MAX_PICTURE_SIDE = 65_500  # all that JPEG holds
MAX_FRAME_PIXELS = 8192 * 8192
FRAME_LIMIT = {"max_pixels": str(MAX_FRAME_PIXELS)}  # as an option of FFmpeg's decoders

# Pillow warns from 89 million pixels, which phones exceed. `catch_warnings` is not safe among threads.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".gif", ".tif", ".tiff", ".tga"),
    *(".heic", ".heif", ".hif", ".avif", ".jp2", ".ppm", ".pgm", ".pnm"),
}
# Pillow's plugins, libavif and libheif each have their own way to refuse a damaged file.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError, TypeError, struct.error)
_UPRIGHTING = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_JPEG_END = b"\xff\xd9"


def decode_picture(data: bytes, *, name: str = "The file") -> Picture:
    if data[4:8] == b"ftyp":  # Loading the HEIC decoder costs 50 ms, so only its file family pays.
        import pi_heif

        pi_heif.register_heif_opener()
    with _decoding(name):
        image = Image.open(io.BytesIO(data))
    if image.format != "JPEG" or data.rfind(_JPEG_END) > data.rfind(b"\xff\xda"):
        return picture_of(image, name=name)
    # Some cameras omit the marker after the last scan. All is there if what follows makes no difference.
    ended, padded = (
        picture_of(Image.open(io.BytesIO(data + padding + _JPEG_END)), name=name)
        for padding in (b"", b"\x55" * 64)
    )
    if not np.array_equal(ended, padded):
        raise InputError(f"{name} is cut off before the end of its picture.")
    return ended


def picture_of(image: Image.Image, *, name: str = "The picture") -> Picture:
    """As a viewer would show it on a grey page. Its size is checked before it is decoded."""
    if image.format == "EPS":  # Pillow would hand it to Ghostscript
        raise InputError(f"{name} is PostScript; save it as JPEG or PNG.")
    if image.width * image.height > MAX_PICTURE_PIXELS or max(image.size) > MAX_PICTURE_SIDE:
        raise _too_large(name)
    with _decoding(name):
        image.load()
        image = _in_srgb(_in_eight_bits(_upright(image)))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "gray"), image.convert("RGBA"))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise InputError(f"{name} is not a picture in a known format, such as JPEG or PNG.") from None
    except Image.DecompressionBombError:
        raise _too_large(name) from None
    except _DAMAGE as error:
        raise InputError(f"{name} cannot be decoded: {error}") from error


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name} is too large; the limit is {MAX_PICTURE_PIXELS:,} pixels, and {MAX_PICTURE_SIDE:,} a side."
    )


def _upright(image: Image.Image) -> Image.Image:
    """`ImageOps.exif_transpose` also writes the other tags back, and fails on any that is malformed."""
    with suppress(*_DAMAGE):  # viewers ignore EXIF that they cannot read
        if (turn := _UPRIGHTING.get(image.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
            return image.transpose(turn)
    return image


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deep grey instead of scaling it. Sensors often fill only its lower bits."""
    if not image.mode.startswith(("I", "F")):
        return image
    levels = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
    peak = float(levels.max())
    if image.mode == "F" and peak <= 1:
        return Image.fromarray((levels * 255).round().astype(np.uint8))
    span = next((1 << bits for bits in (8, 10, 12, 16) if peak < 1 << bits), peak * 256 / 255)
    return Image.fromarray((levels * (256 / span)).astype(np.uint8))


def _in_srgb(image: Image.Image) -> Image.Image:
    """Phones write Display P3, whose numbers would give clothes duller colours than they have."""
    if (embedded := image.info.get("icc_profile")) and image.mode in ("RGB", "RGBA", "CMYK"):
        with suppress(OSError, ImageCms.PyCMSError):  # nor do viewers mind a broken profile
            profile = ImageCms.ImageCmsProfile(io.BytesIO(embedded))
            if not (profile.profile.profile_description or "").startswith("sRGB"):
                mode = "RGBA" if image.mode == "RGBA" else "RGB"
                srgb = ImageCms.createProfile("sRGB")
                return ImageCms.buildTransform(profile, srgb, image.mode, mode).apply(image)
    return image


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


def is_pixel_aspect(ratio: float) -> bool:
    """No camera's pixels are as stretched as a header may claim."""
    return 1 / 8 <= ratio <= 8


def files_in(folder: Path) -> list[Path]:
    """The folder's visible files in natural order: 1, 2, 10."""

    def order(path: Path) -> list[int | str]:
        parts = re.split(r"(\d+)", path.name)
        return [int(part) if place % 2 else part.casefold() for place, part in enumerate(parts)]

    return sorted((p for p in sorted(folder.iterdir()) if p.is_file() and p.name[0] != "."), key=order)


def pictures_in(folder: Path) -> list[Path]:
    return [path for path in files_in(folder) if path.suffix.lower() in _SUFFIXES]

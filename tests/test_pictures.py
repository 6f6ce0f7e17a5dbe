import io
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from resight.errors import InputError
from resight.pictures import decode_picture, read_picture
from tests.scenes import RED, draw

PICTURE = draw((RED, 40, 60))


def saved(image, form, **options):
    stream = io.BytesIO()
    image.save(stream, form, **options)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("mode", "form"), [("RGB", "WEBP"), ("RGBA", "PNG"), ("CMYK", "JPEG"), ("RGB", "GIF"), ("RGB", "AVIF")]
)
def test_formats_and_modes_give_the_same_picture(mode, form):
    picture = decode_picture(saved(Image.fromarray(PICTURE).convert(mode), form))
    assert np.abs(picture - PICTURE.astype(int)).mean() < 3


def test_exif_rotation_is_applied():
    exif = Image.Exif()
    exif[274] = 6
    assert np.array_equal(
        decode_picture(saved(Image.fromarray(np.rot90(PICTURE)), "PNG", exif=exif)), PICTURE
    )


def test_sixteen_bits_are_scaled():
    grey = PICTURE[..., 1]
    assert np.array_equal(decode_picture(saved(Image.fromarray(grey * np.uint16(257)), "PNG"))[..., 0], grey)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_cut_off_file_is_an_input_error(form):
    data = saved(Image.fromarray(PICTURE), form)
    for length in np.random.default_rng(0).integers(len(data) // 2, size=20):
        with pytest.raises(InputError, match="query"):
            decode_picture(data[:length], name="query")


def test_a_heic_photograph_comes_out_upright():
    picture = read_picture(Path(__file__).with_name("lying.heic"))
    assert np.abs(picture - PICTURE[48:112, :96].astype(int)).mean() < 3


@pytest.mark.parametrize(
    ("scale", "dtype"),
    [(1, np.int32), (16, np.uint16), (257, np.int32), (1, np.float32), (1 / 255, np.float32)],
)
def test_deep_grey_is_scaled_by_the_range_that_it_uses(scale, dtype):
    grey = PICTURE[..., 1]
    image = Image.fromarray((grey.astype(float) * scale).astype(dtype))
    assert np.array_equal(decode_picture(saved(image, "TIFF"))[..., 0], grey)


def test_malformed_exif_neither_stops_a_picture_nor_its_rotation():
    rotation, resolution_as_text = (274, 3, 1, b"\6"), (282, 2, 3, b"72")
    tags = b"".join(struct.pack("<HHI4s", *tag) for tag in (rotation, resolution_as_text))
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + tags + bytes(4)
    for picture, block in (np.rot90(PICTURE), exif), (PICTURE, b"Exif\0\0not a directory"):
        assert np.array_equal(decode_picture(saved(Image.fromarray(picture), "PNG", exif=block)), PICTURE)


def test_a_colour_profile_is_applied_unless_it_is_broken():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swaps = {b"rXYZ": b"bXYZ", b"bXYZ": b"rXYZ", "sRGB".encode("utf-16-be"): "sBGR".encode("utf-16-be")}
    blue_first = re.sub(b"|".join(swaps), lambda found: swaps[found[0]], srgb)
    for picture, profile in (PICTURE[..., ::-1], blue_first), (PICTURE, srgb), (PICTURE, b"broken"):
        decoded = decode_picture(saved(Image.fromarray(picture), "PNG", icc_profile=profile))
        assert np.abs(decoded - PICTURE.astype(int)).max() <= 1


def test_a_jpeg_that_lacks_only_its_end_marker_is_whole():
    data = saved(Image.fromarray(PICTURE), "JPEG")
    assert np.array_equal(decode_picture(data[:-2]), decode_picture(data))


def test_a_damaged_avif_is_an_input_error():
    data = saved(Image.fromarray(PICTURE[:32, :32]), "AVIF")
    pixels = data.index(b"mdat") + 4
    with pytest.raises(InputError, match="cannot be decoded"):
        decode_picture(data[:pixels] + b"\xff" * (len(data) - pixels))


def test_postscript_is_never_run():
    with pytest.raises(InputError, match="PostScript"):
        decode_picture(saved(Image.fromarray(PICTURE), "EPS"))

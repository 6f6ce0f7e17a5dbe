import io

import numpy as np
import pytest
from PIL import Image

from resight.errors import InputError
from resight.pictures import decode_picture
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

"""Files and pictures in the forms that users hold them, all the way through a gallery with small models."""

import io
import os

import numpy as np
import pytest
import typer
from PIL import Image

import resight
from resight.cli.embed import embed
from resight.embedded.backend import EmbeddedBackend
from resight.errors import OutageError
from tests.scenes import BLUE, RED, block, draw, write_video
from tests.small_models import write_other_embedder


def write_walker(path, colour):
    path.parent.mkdir(exist_ok=True)
    return write_video(path, [draw((colour, 20 + 4 * n, 100)) for n in range(15)], preset="ultrafast")


@pytest.fixture(scope="module")
def gallery(tmp_path_factory, small_models):
    folder = tmp_path_factory.mktemp("inputs")
    videos = write_walker(folder / "月曜/вход 1.MP4", RED), write_walker(folder / "火曜/вход 1.MP4", BLUE)
    with resight.open(folder / "gallery", **small_models) as opened:
        opened.index([video.parent for video in videos])
        yield opened


def png(picture, **options):
    stream = io.BytesIO()
    picture.save(stream, "PNG", **options)
    stream.seek(0)
    return stream


def test_files_of_one_name_are_two_recordings_of_one_camera(gallery):
    assert [(each.camera, each.first_frame) for each in gallery.sightings()] == [("вход 1", 1)] * 2


def test_every_form_of_a_query_finds_the_same_sighting(gallery):
    image = Image.fromarray(block(RED))
    forms = image, png(image), image.convert("HSV"), block(RED)[:2, :1], image.resize((4000, 6000), 0)
    best = {gallery.search(form, crop=True, all=True).matches[0].sighting_id for form in forms}
    assert len(best) == 1
    assert gallery.search(block(BLUE), all=True).matches[0].sighting_id not in best


def test_an_image_keeps_the_transparency_of_its_file(gallery):
    file = png(Image.fromarray(block(RED)).quantize(2), transparency=0).getvalue()
    vectors = gallery.embed([file, Image.open(io.BytesIO(file))])
    assert vectors[0] == pytest.approx(vectors[1])


def test_a_file_that_gives_no_picture_is_refused_with_the_cause(gallery):
    spent, closed, cut = (png(Image.fromarray(draw())) for _ in range(3))
    spent.read()
    closed.close()
    cut.truncate(500)
    for file, cause in [
        (spent, "read to its end"),
        (closed, "closed file"),
        (io.StringIO("text"), "binary mode"),
        (Image.open(cut), "truncated"),
    ]:
        with pytest.raises(resight.InputError, match=cause):
            gallery.search(file)


def test_a_cut_off_video_is_indexed_with_a_warning(cli, tmp_path, small_models):
    video = write_video(tmp_path / "a.mkv", [draw((RED, 4 * n, 100)) for n in range(40)], g="10")
    os.truncate(video, video.stat().st_size // 2)
    done = cli("index", video, *(f"--{name}={value}" for name, value in small_models.items()))
    assert "Warning: a.mkv has lost" in done.stderr
    assert "1 sighting" in done.stdout


@pytest.fixture
def crops(tmp_path):
    """More than one request holds."""
    (tmp_path / "crops").mkdir()
    for number in range(300):
        Image.fromarray(block(BLUE if number % 2 else RED)[:4, :4]).save(tmp_path / f"crops/{number}.png")
    return tmp_path / "crops"


def test_embed_needs_no_gallery_and_keeps_names_beside_their_vectors(crops, tmp_path, small_models):
    (crops / "2.png").write_text("no picture")
    with pytest.raises(typer.Exit):
        embed(crops, tmp_path / "out.npz", embedder=str(small_models["embedder"]), precision="fp32")
    with np.load(tmp_path / "out.npz") as saved:
        numbers = [number for number in range(300) if number != 2]
        assert saved["names"].tolist() == [f"{number}.png" for number in numbers]
        assert saved["vectors"].argmax(1).tolist() == [number % 2 * 2 for number in numbers]


def test_embed_writes_nothing_if_the_embedder_changes_meanwhile(crops, tmp_path, small_models, monkeypatch):
    with resight.open(tmp_path / "gallery", **small_models) as gallery:
        gallery.index(write_walker(tmp_path / "a.mp4", RED))
        other, answer = write_other_embedder(tmp_path / "other"), EmbeddedBackend.embed

        def answer_then_change(backend, request):
            response = answer(backend, request)
            gallery.reembed(other)
            return response

        monkeypatch.setattr(EmbeddedBackend, "embed", answer_then_change)
        with pytest.raises(OutageError, match="embedder changed"):
            embed(crops, tmp_path / "out.npz", data=tmp_path / "gallery", precision="fp32")
    assert not (tmp_path / "out.npz").exists()

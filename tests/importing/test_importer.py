import numpy as np
import onnx
import pytest

from resight.errors import InputError, ResightError
from resight.inference.bundle import Bundle
from resight.inference.models import Models
from tests.importing.graphs import write_colour_meter, write_model, write_stripe_embedder

COLOURS = np.array([[200, 100, 50], [10, 20, 30], [0, 255, 0], [90, 80, 70], [5, 5, 250]], np.uint8)
IMAGENET = (COLOURS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


def assert_receives(bundle, expected):
    pictures = np.tile(COLOURS[:, None, None], (1, 16, 8, 1))
    vectors = Models(precision="fp32").embedder(bundle).engine.run(pictures)["vectors"]
    np.testing.assert_allclose(vectors, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, IMAGENET),
        ({"scale": "0-1"}, COLOURS / 255),
        ({"channels": "bgr", "scale": "0-255"}, COLOURS[:, ::-1]),
    ],
)
def test_pixels_arrive_as_asked(options, expected, file, imported):
    assert_receives(imported(write_colour_meter(file), "torchreid", **options), expected)


def test_bytes_with_channels_last_are_left_as_they_are(file, imported):
    body = "values = Cast<to=1>(x) y = ReduceMean<axes=[1,2]>(values)"
    assert_receives(
        imported(write_model(file, "(uint8[B,16,8,3] x) => (float[B,1,1,3] y)", body), "torchreid"), COLOURS
    )


def test_float16_is_widened(file, imported):
    assert_receives(imported(write_colour_meter(file, kind="float16"), "torchreid"), IMAGENET)


def test_external_weights_move_into_the_bundle_and_are_missed_if_gone(file, imported, tmp_path):
    write_colour_meter(file, save_as_external_data=True, location="weights", size_threshold=0)
    bundle = imported(file, "torchreid")
    (tmp_path / "weights").unlink()
    assert_receives(Bundle.open(bundle.folder.rename(tmp_path / "moved")), IMAGENET)
    with pytest.raises(InputError, match="keeps its weights in another file"):
        imported(file, "torchreid")


@pytest.mark.parametrize("batch", [1, 4])
def test_a_fixed_batch_is_freed(batch, file, imported):
    bundle = imported(write_colour_meter(file, batch=batch, shape=(batch, -1)), "torchreid")
    assert bundle.manifest.fixed_batch is None
    assert_receives(bundle, IMAGENET)


@pytest.mark.parametrize(
    ("batch", "body"),
    [
        (1, "y = ReduceMean<axes=[0,2,3]>(x)"),  # freed, it would run, and mix the pictures
        (4, "mean = GlobalAveragePool(x) y = Mul(mean, ones)"),
    ],
)
def test_a_batch_that_cannot_be_freed_is_kept_and_filled(batch, body, file, imported):
    signature = f"(float[{batch},3,16,8] x) => (float[{batch},3,1,1] y)"
    bundle = imported(write_model(file, signature, body, {"ones": np.ones((4, 1, 1, 1), "f4")}), "torchreid")
    assert bundle.manifest.fixed_batch == batch
    assert_receives(bundle, IMAGENET)


@pytest.mark.parametrize("mask", ["B,H,W", "B,64,64"])
def test_a_pixel_mask_is_all_ones(mask, file, imported):
    body = """weights = Cast<to=1>(pixel_mask)  least = ReduceMin(weights)
              mean = GlobalAveragePool(x)  y = Mul(mean, least)"""
    write_model(file, f"(float[B,3,16,8] x, int64[{mask}] pixel_mask) => (float[B,3,1,1] y)", body)
    assert_receives(imported(file, "torchreid"), IMAGENET)


def identity(signature, body="y = Identity(x)", **options):
    return lambda path: write_model(path, f"({signature}) => (float[B,3] y)", body, **options)


@pytest.mark.parametrize(
    ("write", "options", "message"),
    [
        (lambda path: path.write_bytes(b""), {}, "not an ONNX model"),
        (lambda path: path.write_bytes(write_colour_meter(path).read_bytes()[:99]), {}, "cut short"),
        (identity("float[B,3] x"), {}, r"one batch of pictures, but it takes x \(\?×3\)"),
        (identity("float[B,3,8,8] x, int64[B,2] sizes"), {}, "sizes"),
        (identity("float[B,1,8,8] x"), {}, "three colour channels"),
        (identity("float[B,3,8,8] x", opset=6), {}, "opset 6"),
        (identity("float[B,3,8,8] x", "y = Unheard(x)"), {}, "does not run.*Unheard"),
        (identity("float[B,3,8,8] x"), {}, "one vector for each picture"),
        (write_colour_meter, {"size": (32, 32)}, "fixes the model's size at 16x8"),
        (identity("float[B,3,H,W] x"), {"size": (0, 32)}, "Each side"),
        (write_colour_meter, {"classes": ["person"]}, "for detectors"),
    ],
)
def test_bad_input_is_explained_and_leaves_nothing(write, options, message, file, imported, tmp_path):
    write(file)
    with pytest.raises(InputError, match=message):
        imported(file, "torchreid", **options)
    assert list(tmp_path.iterdir()) == [file]


def test_a_step_that_the_engine_lacks_is_explained(file, imported, tmp_path):
    write_model(file, "(float[B,3,8,8] x) => (float[B,3] y)", "y = Det(x)")
    with pytest.raises(ResightError, match=r"OpenVINO cannot compile.*Det"):
        imported(file, "torchreid")
    assert not (tmp_path / "new").exists()


def test_an_existing_folder_is_not_overwritten(file, imported):
    first = imported(write_colour_meter(file), "torchreid")
    with pytest.raises(InputError, match="already there"):
        imported(file, "torchreid", scale="0-1")
    assert Bundle.open(first.folder) == first


def test_the_command_needs_no_torch(file, cli, tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    arguments = "model", "import", write_stripe_embedder(file), "--layout", "torchreid", "--out", "mine"
    done = cli(*arguments, "--scale", "0-255", "--size", "32x12", "--name", "stripes")
    assert "--embedder mine" in done.stdout
    manifest = Bundle.open(tmp_path / "mine").manifest
    assert (manifest.name, list(manifest.thresholds)) == ("stripes", ["person"])
    assert [each.name for each in onnx.load(tmp_path / "mine/model.onnx").graph.input] == ["pictures"]

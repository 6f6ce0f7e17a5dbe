import numpy as np
import pytest
import torch
from PIL import Image

from trainer.models import build_model
from trainer.recipe import load_recipe


@pytest.fixture(scope="session")
def market(tmp_path_factory):
    """Market-1501's layout, where an identity is a pair of colours."""
    root, random = tmp_path_factory.mktemp("market"), np.random.default_rng(0)
    people = {
        "bounding_box_train": range(1, 46),
        "query": range(50, 56),
        "bounding_box_test": [-1, 0, *range(50, 56)],
    }
    for folder, identities in people.items():
        (root / folder).mkdir()
        (root / folder / "Thumbs.db").write_text("stray")
        for identity in identities:
            clothes = np.random.default_rng(identity + 1).integers(40, 215, (2, 1, 3)).repeat(16, 0)
            for number in range(4):
                pixels = clothes + random.integers(-40, 40, (32, 16, 3))
                name = f"{'-1' if identity < 0 else f'{identity:04}'}_c{number % 2 + 1}s1_{number:06}_00.jpg"
                Image.fromarray(pixels.astype(np.uint8)).save(root / folder / name)
    return root


@pytest.fixture(scope="session")
def sequence(tmp_path_factory):
    """A MOTChallenge sequence of coloured blocks that walk. Two leave half-way, and two others come."""
    root = tmp_path_factory.mktemp("mot") / "street"
    (root / "img1").mkdir(parents=True)
    (root / "gt").mkdir()
    (root / "seqinfo.ini").write_text("[Sequence]\nframeRate=1\nimWidth=128\nimHeight=96\n")
    rows = []
    for frame in range(1, 41):
        picture = np.random.default_rng(frame).integers(100, 130, (96, 128, 3), np.uint8)
        for lane, track in enumerate((1, 2) if frame <= 20 else (3, 4)):
            left, top = 4 + 62 * lane + frame * 7 % 36, 4 + frame * 11 % 40
            picture[top : top + 44, left : left + 20] = [(250, 20, 20), (20, 20, 250)][lane]
            rows.append(f"{frame},{track},{left + 1},{top + 1},20,44,1,1,1\n")
        Image.fromarray(picture).save(root / "img1" / f"{frame:06}.jpg")
    (root / "gt/gt.txt").write_text("".join(rows))
    return root


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def untrained():
    return lambda name, *overrides: build_model(load_recipe(name, overrides).model, pretrained=False).eval()

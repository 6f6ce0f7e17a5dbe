import numpy as np
import pytest
from PIL import Image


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

import shutil

import pytest

import resight
from tests.scenes import HALL_START, write_passers


@pytest.fixture(scope="session")
def indexed(tmp_path_factory, small_models):
    root = tmp_path_factory.mktemp("access")
    with resight.open(root / "gallery", **small_models) as gallery:
        gallery.index(write_passers(root / "passers.mp4", 10), camera="=door <b>", start=HALL_START)
    return root


@pytest.fixture
def folder(indexed, tmp_path):
    """A gallery with two sightings, no token and no audit entry."""
    return shutil.copytree(indexed / "gallery", tmp_path / "gallery")

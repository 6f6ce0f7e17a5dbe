import pytest

from resight.importing.importer import import_model
from resight.importing.options import ImportOptions


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.onnx"


@pytest.fixture
def imported(tmp_path):
    def run(path, layout, *, check=False, **options):
        return import_model(
            path, tmp_path / "new/bundle", ImportOptions(layout=layout, check=check, **options)
        )

    return run

from contextlib import closing

from resight.cli.serve import _load_indexes
from resight.embedded.backend import EmbeddedBackend
from resight.matcher.gallery import Gallery
from resight.vocabulary import KINDS
from tests.scenes import RED, draw, write_video


def test_a_start_asks_for_the_index_of_each_kind(console, small_models, tmp_path, monkeypatch):
    console.gallery.index(write_video(tmp_path / "a.mp4", [draw((RED, 50, 50))] * 5))
    asked = []
    monkeypatch.setattr(Gallery, "_index", lambda self, database, probe: asked.append(probe.kind))
    with closing(EmbeddedBackend(tmp_path / "gallery", **small_models)) as backend:
        _load_indexes(backend)
    assert set(asked) == set(KINDS)

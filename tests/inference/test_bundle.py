import shutil

import msgspec

from resight.inference.bundle import Bundle


def test_only_a_letterbox_that_is_set_changes_a_fingerprint(embedder_bundle, tmp_path):
    folder, manifest = shutil.copytree(embedder_bundle.folder, tmp_path / "copy"), embedder_bundle.manifest
    assert Bundle.seal(folder, manifest).manifest.fingerprint == manifest.fingerprint
    letterboxed = msgspec.structs.replace(manifest.preprocessing, letterbox="corner")
    changed = Bundle.seal(folder, msgspec.structs.replace(manifest, preprocessing=letterboxed))
    assert changed.manifest.fingerprint != manifest.fingerprint

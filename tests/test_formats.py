"""Reads the frozen files in `formats`. A later version may tell more of them, but nothing different."""

import hashlib
import json
import shutil
from dataclasses import asdict, is_dataclass
from datetime import datetime
from pathlib import Path

import msgspec
import pytest
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

import resight
from resight.access.gate import Gate
from resight.bus.group import Checkpoint
from resight.cluster import messages
from resight.cluster.detector import _State
from resight.detector import snapshot
from resight.inference.bundle import Bundle
from resight.inference.models import Models
from resight.matcher.database import transaction
from resight.v1.topics_pb2 import Erasure
from resight.watching.watchlist import Watchlist, watching_file
from tests.scenes import BLUE, RED, block, draw

FORMATS = Path(__file__).parent / "formats"
READERS = {
    "frames": lambda value: messages.frame_event("frames", value),
    "files": lambda value: messages.frame_event("files", value),
    "tracklets": messages.tracklet_event,
    "sightings": messages.sighting_event,
    "erasures": messages.erasure_of,
}


def plain(value):
    if isinstance(value, Message):
        return plain(MessageToDict(value, preserving_proto_field_name=True))
    if isinstance(value, msgspec.Struct):
        return plain(msgspec.to_builtins(value, builtin_types=[bytes]))
    if is_dataclass(value):
        return plain(asdict(value))
    match value:
        case dict():
            return {name: plain(each) for name, each in value.items()}
        case list() | tuple():
            return [*map(plain, value)]
        case datetime():
            return value.isoformat()
        case bytes():
            return hashlib.sha256(value).hexdigest()
        case str() if len(value) > 200:  # a message's picture
            return plain(value.encode())
    return value


def compare(found, frozen, place=""):
    if isinstance(frozen, dict):
        for name, each in frozen.items():
            compare(found[name], each, f"{place}.{name}")
    elif isinstance(frozen, list):
        assert len(found) == len(frozen), place
        for number, each in enumerate(frozen):
            compare(found[number], each, f"{place}[{number}]")
    else:
        assert found == (pytest.approx(frozen, abs=1e-3) if isinstance(frozen, float) else frozen), place


def frozen(name):
    return json.loads((FORMATS / f"{name}.json").read_text())


def read_gallery(folder):
    with resight.open(folder, precision="fp32") as gallery:
        trail, watchlist = gallery.audit(), Watchlist(watching_file(folder))
        ids = [entry.id for entry in watchlist.entries()]
        with transaction(folder) as database:
            erasures = [
                Erasure.FromString(each) for (each,) in database.execute("SELECT erasure FROM erasures")
            ]
        return plain(
            {
                "audit": [each for each in trail.entries if each.operation != "restore"],
                "problems": trail.problems,
                "tokens": gallery.tokens(),
                "recordings": gallery.recordings(),
                "sightings": [*gallery.sightings(paths=True)],
                "pictures": [*map(gallery.sighting, gallery.sightings())],
                "cosines": {
                    m.sighting_id: m.cosine for m in gallery.search(block(RED), crop=True, all=True).matches
                },
                "erasures": erasures,
                "watches": gallery.watches(),
                "origins": [entry.traced() for entry in watchlist.entries()],
                "watched": [watchlist.crops(ids), watchlist.embeddings(ids)],
                "alerts": [*gallery.alerts()],
                "webhooks": gallery.webhooks(),
                "cameras": [(each.name, each.origin) for each in gallery.cameras()],
                "masks": gallery.masks("hall"),
                "retention": gallery.retention(),
                "travel": gallery.travel_times(),
            }
        )


def read_messages():
    paths = sorted(FORMATS.glob("messages-1/*.binpb"))
    checkpoint = msgspec.msgpack.decode(
        (FORMATS / "messages-1/checkpoint.msgpack").read_bytes(), type=Checkpoint
    )
    state = msgspec.msgpack.decode(checkpoint.state, type=_State)
    # Its trackers mean something only to the code that made them; other code must start them afresh.
    sources = snapshot.unpack(state.sources)
    assert sources is None or [each.source.id for each in sources] == [*state.keyframes]
    read = {path.stem: READERS[path.stem.partition("-")[0]](path.read_bytes()) for path in paths}
    return plain({**read, "checkpoint": checkpoint, "state": state})


def read_bundle():
    bundle = Bundle.open(FORMATS / "bundle-1")
    (found,) = Models("cpu", "fp32").detectors(bundle).heavy.detect([draw((RED, 50, 60), (BLUE, 200, 90))])
    return plain({"manifest": bundle.manifest, "boxes": sorted(found.boxes.tolist())})


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(FORMATS / "gallery-4.zip", tmp_path / "gallery")
    return tmp_path / "gallery"


def test_the_gallery_holds_what_it_did_and_knows_its_token(folder):
    wanted = frozen("gallery-4")
    caller = Gate.over(None, folder).caller(wanted.pop("secret"), origin="")
    assert (caller.who, caller.role) == ("front desk", "operator")
    compare(read_gallery(folder), wanted)


def test_the_backup_restores_whole(tmp_path):
    resight.restore(FORMATS / "backup-1.zip", tmp_path / "new")
    compare(read_gallery(tmp_path / "new"), frozen("backup-1"))


def test_the_gallery_s_erasure_reaches_the_backup(folder):
    assert resight.restore(FORMATS / "backup-1.zip", folder).erasures_reapplied
    wanted = frozen("gallery-4")
    compare(
        read_gallery(folder), {name: wanted[name] for name in ("sightings", "erasures", "alerts", "audit")}
    )


def test_the_messages_and_the_checkpoint_say_what_they_did():
    compare(read_messages(), frozen("messages-1"))


def test_the_bundle_finds_what_it_did():
    compare(read_bundle(), frozen("bundle-1"))

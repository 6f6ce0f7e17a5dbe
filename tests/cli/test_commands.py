import csv
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import msgspec
import numpy as np
import pytest
from PIL import Image

import resight
from resight.inference.bundle import Bundle, Preprocessing
from tests.scenes import CAR, FIRST_PERSON, SAMPLES, SECOND_PERSON

PHOTO, BOX = SECOND_PERSON[0], ",".join(map(str, SECOND_PERSON[1]))
PROMISED = {"sighting_id", "camera", "kind", "first_seen", "last_seen", "frame", "box"}


@pytest.fixture
def data(site):
    return "--data", site / "gallery"


def test_search_prints_json_that_export_agrees_with(cli, data):
    best = json.loads(cli("search", PHOTO, "--box", BOX, "--json", *data).stdout)["matches"][0]
    assert best.keys() >= {*PROMISED, "score"}
    assert (best["camera"], best["first_seen"]) == ("hall", "2027-01-05T09:00:08.000000+00:00")
    lines = [json.loads(line) for line in cli("export", "--format", "jsonl", *data).stdout.splitlines()]
    assert {
        name: value for name, value in best.items() if name not in ("score", "likely", "threshold", "cosine")
    } in lines
    rows = csv.DictReader(cli("export", "--format", "csv", *data).stdout.splitlines())
    assert [row["sighting_id"] for row in rows] == [line["sighting_id"] for line in lines]


def test_search_prints_a_table_in_local_time_and_draws_a_sheet(cli, data, tmp_path):
    table = cli(
        "search", PHOTO, "--box", BOX, "--all", "--sheet", "sheet.png", *data, TZ="JST-9"
    ).stdout.splitlines()
    assert len(table) == 5
    assert "2027-01-05 18:00:08 JST" in table[1] and "hall.mp4 at 0:08" in table[1]
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    cards = np.split(sheet[:, :-10], 4, axis=1)
    queries, matches = ([card[40:240, left : left + 100].tobytes() for card in cards] for left in (20, 134))
    assert (len(set(queries)), len(set(matches))) == (1, 4)


def test_a_photograph_of_several_lists_boxes_that_work(cli, data):
    lines = cli("search", CAR[0], *data, status=1).stderr.splitlines()
    assert "shows 2 people or vehicles" in lines[0]
    answers = [
        json.loads(cli("search", CAR[0], *line.split()[:2], "--json", *data).stdout) for line in lines[1:]
    ]
    assert len({answer["matches"][0]["sighting_id"] for answer in answers}) == 2


def test_mot_has_a_row_for_every_frame_in_view(cli, data):
    rows = cli("export", "--format", "mot", "--camera", "hall", *data).stdout.splitlines()
    assert [tuple(map(int, row.split(",")[:2])) for row in rows] == [
        *((frame, 1) for frame in range(1, 21)),
        *((frame, 2) for frame in range(81, 101)),
    ]


def test_index_says_what_it_assumed_and_goes_on_past_bad_files(cli, site, tmp_path):
    (tmp_path / "notes.mp4").write_text("no video")
    done = cli("index", "missing.mp4", "notes.mp4", site / "road.mp4", "--camera", "[red]=x", status=1)
    errors = sorted(line for line in done.stderr.splitlines() if line.startswith("Error"))
    assert [error.split()[1] for error in errors] == ["missing.mp4", "notes.mp4"]
    assert "road.mp4: assuming it starts at" in done.stderr
    assert done.stdout.endswith("road.mp4: indexed as camera [red]=x, 2 sightings in 10 frames\n")
    assert "[red]=x" in cli("search", CAR[0], "--crop", "--all").stdout


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_an_interrupted_index_runs_again_to_the_same_gallery(cli, footage, tmp_path, stop):
    (tmp_path / "street").mkdir()
    for frame in sorted((footage / "tud-stadtmitte/img1").iterdir())[:45]:
        shutil.copy(frame, tmp_path / "street")
    index = ["index", "street", "--fps", "5", "--start", "2027-01-05"]
    # A shell's background job, which the tests may be, ignores SIGINT, and its children would too.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    child = subprocess.Popen([sys.executable, "-m", "resight", *index], cwd=tmp_path, stderr=subprocess.PIPE)
    signal.signal(signal.SIGINT, before)
    with resight.open(tmp_path / "resight-data") as gallery:
        while child.poll() is None and not any(each.sightings for each in gallery.recordings()):
            time.sleep(0.02)
        child.send_signal(stop)
        assert b"Traceback" not in child.communicate()[1]
        assert [each.complete for each in gallery.recordings()] == [False]
    assert "only partly indexed" in cli("search", PHOTO, "--crop").stderr
    cli(*index)
    cli(*index, "--data", "clean")
    for form in "jsonl", "mot":
        assert (
            cli("export", "--format", form).stdout
            == cli("export", "--format", form, "--data", "clean").stdout
        )


def test_embed_writes_names_and_unit_vectors_and_names_a_bad_picture(cli, tmp_path):
    (tmp_path / "crops").mkdir()
    for name, source in {"10.jpg": FIRST_PERSON[0], "2.JPG": FIRST_PERSON[0], "3.jpg": CAR[0]}.items():
        shutil.copy(source, tmp_path / "crops" / name)
    (tmp_path / "crops/4.jpg").write_text("no picture")
    assert "4.jpg" in cli("embed", "crops", "--out", "out.npz", status=1).stderr
    with np.load(tmp_path / "out.npz") as saved:
        assert saved["names"].tolist() == ["2.JPG", "3.jpg", "10.jpg"]
        assert np.isclose(saved["vectors"] @ saved["vectors"][0], 1, atol=1e-3).tolist() == [
            True,
            False,
            True,
        ]
    assert not (tmp_path / "resight-data").exists()


def test_doctor_reports_each_part_and_fails_on_a_broken_one(cli, data, tmp_path):
    report = cli("doctor", *data).stdout
    assert report.count("reproducing its test vectors") == 2
    assert "built for CPU" in report and "2 cameras, 2 recordings, 4 sightings" in report
    (tmp_path / "gallery.sqlite").write_text("not a database")
    assert "FAILED  Gallery" in cli("doctor", "--data", tmp_path, status=1).stdout


@pytest.fixture
def troubled(site, tmp_path, embedder_bundle):
    """Fills the working folder with what the refusals below need."""
    for name in "gallery", "newer":
        shutil.copytree(site / "gallery", tmp_path / name)
    with closing(sqlite3.connect(tmp_path / "newer/gallery.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    other = shutil.copytree(embedder_bundle.folder, tmp_path / "other")
    Bundle.seal(other, msgspec.structs.replace(embedder_bundle.manifest, preprocessing=Preprocessing(14, 14)))
    shutil.copy(site / "road.mp4", tmp_path)
    shutil.copy(PHOTO, tmp_path / "photo.jpg")


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("index missing.mp4", "missing.mp4 does not exist"),
        ("index gallery/gallery.sqlite", "is not a readable video"),
        ("index road.mp4 --data newer", "from a newer Resight"),
        ("index road.mp4 --data gallery --embedder other", "was made with the embedder"),
        ("index road.mp4 --start noon", "is not a time"),
        ("index road.mp4 --device gpu", "use cpu, cuda or cuda:N"),
        ("index road.mp4 --data road.mp4", "a gallery is a folder"),
        ("index road.mp4 --server 127.0.0.1:1 --detector other", "A server runs its own models"),
        ("search missing.jpg --data gallery", "missing.jpg: No such file"),
        ("search road.mp4 --data gallery", "is not a picture"),
        ("search photo.jpg", "is empty"),
        ("search photo.jpg --data gallery --box 900,0,5,5", "outside the picture, which is 768×432"),
        ("search photo.jpg --data gallery --box 1,2,3", "four numbers"),
        ("search photo.jpg --data gallery --camera yard", "the gallery has hall, road"),
        ("search photo.jpg --data gallery --sheet photo.jpg", "would overwrite"),
        ("search photo.jpg --data gallery --embedder other", "was made with the embedder"),
        ("search photo.jpg --data newer", "from a newer Resight"),
        ("export --format csv --data gallery --camera yard", "no camera 'yard'"),
        ("export --format mot --data gallery", "holds one camera"),
        ("embed missing --out a.npz", "missing: No such file"),
    ],
)
def test_a_refusal_is_one_line(cli, troubled, command, complaint):
    done = cli(*command.split(), status=1)
    (line,) = done.stderr.splitlines()
    assert line.startswith("Error: ") and complaint in line
    assert not done.stdout


def test_offline_and_without_a_cached_detector_it_says_what_to_download(cli, site, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": f"{tmp_path}/hub", "RESIGHT_CACHE": f"{tmp_path}/cache"}
    complaint = cli("index", site / "road.mp4", status=1, **offline).stderr.splitlines()[-1]
    assert "model.safetensors" in complaint and "--detector FOLDER" in complaint


def imports_of(done):
    return {
        line.rpartition("|")[2].strip() for line in done.stderr.splitlines() if line.startswith("import time")
    }


def test_the_main_job_loads_neither_torch_nor_telemetry(cli, site):
    modules = imports_of(cli("index", site / "road.mp4", PYTHONPROFILEIMPORTTIME="1"))
    modules |= imports_of(cli("search", SAMPLES / "people-0100.jpg", PYTHONPROFILEIMPORTTIME="1"))
    assert "openvino" in modules
    assert not [name for name in modules if name.startswith(("torch", "trainer", "openvino_telemetry."))]


def test_help_loads_no_heavy_library(cli):
    modules = imports_of(cli("--help", PYTHONPROFILEIMPORTTIME="1"))
    assert "typer" in modules
    assert not modules & {"numpy", "grpc", "rich", "av", "google.protobuf"}

"""What the commands say about the gallery that they worked on."""

import time
from importlib.metadata import version

import resight
from resight.inference.bundle import Bundle
from resight.matcher.stage import MatcherStage
from resight.v1.topics_pb2 import Source
from tests.matcher.events import sighting
from tests.scenes import write_passers
from tests.small_models import write_other_embedder


def test_the_version(cli):
    assert cli("--version").stdout == f"Resight {version('resight')}\n"


def test_a_forgotten_data_option_shows(cli):
    for command in "camera list", "token list", "webhook list", "watch list", "mask list gate":
        done = cli(*command.split())
        assert "resight-data" in done.stderr and not done.stdout
    assert "resight-data" in cli("camera", "add", "gate", "rtsp://127.0.0.1/gate").stderr
    assert "resight-data" in cli("retention", "--days", "7").stdout


def test_a_replaced_mask_is_printed_so_that_it_can_be_set_again(cli):
    window, door = "0,0 0.3,0 0.3,0.5", "0.5,0.5 1,0.5 1,1"
    cli("mask", "set", "gate", window, door)
    replaced = cli("mask", "set", "gate", door).stderr
    assert f"Removed the mask '{window}'" in replaced and door not in replaced
    assert "no camera 'gaet'" in cli("mask", "clear", "gaet").stderr


def test_a_slip_in_a_polygon_or_a_length_is_named(cli):
    assert "quotes" in cli("mask", "set", "gate", "0,0", "0.3,0", "0.3,0.5", status=1).stderr
    assert "like 30m" in cli("watch", "add", "--label=a", "--reason=b", "--expires=1w", status=1).stderr


def test_doctor_checks_the_embedders_that_the_gallery_uses(cli, small_models, tmp_path):
    other = write_other_embedder(tmp_path / "other", kinds=["person"])
    with resight.open(tmp_path / "resight-data", **small_models) as gallery:
        gallery.index(write_passers(tmp_path / "gate.mp4", seconds=3))
        gallery.reembed(other)
    report = cli("doctor", "--detector", small_models["detector"]).stdout
    (line,) = (line for line in report.splitlines() if "Embedder" in line)
    assert str(Bundle.open(other)) in line and str(Bundle.open(small_models["embedder"])) in line


def test_live_video_is_not_called_partly_indexed(cli, small_models, tmp_path):
    live, cut_off = (
        Source(id="a", camera="gate", name="live", live=True),
        Source(id="b", camera="gate", name="b.mp4"),
    )
    MatcherStage(tmp_path / "resight-data").process(
        [sighting(source, source.id, seen=[time.time()] * 2) for source in (live, cut_off)]
    )
    models = [f"--{name}={small_models[name]}" for name in ("detector", "embedder")]
    for said in cli("doctor", *models).stdout, cli("export", "--format=csv").stderr:
        assert said.count("partly indexed") == 1 and "b.mp4 is only partly" in said

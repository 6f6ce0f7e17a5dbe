"""The manual's examples, run as they are written on drawn footage. Only ids and addresses are filled in."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

import resight
from deploy.local.servers import free_port
from tests.cameras import mjpeg_camera
from tests.scenes import BLUE, RED, block, draw, write_passers
from tests.small_models import write_other_embedder

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "services/resight/models/README.md"]
# These need a GPU, containers, a broker, others' weights or minutes of training. They are only parsed.
UNRUNNABLE = re.compile(r"cuda|docker|kubectl|resight run|model import|-m trainer|^make cluster")

EXAMPLES = [
    pytest.param(language, text, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, text) in enumerate(
        re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL), 1
    )
]


@pytest.fixture(scope="module")
def desk(tmp_path_factory, small_models):
    """A folder with every file and gallery that an example names."""
    folder = tmp_path_factory.mktemp("desk")
    for name in "recordings", "frames", "crops":
        (folder / name).mkdir()
    for name in "lobby.mp4", "car-park.mp4", "car-park.mkv", "recordings/monday.mp4":
        write_passers(folder / name, 2)
    for name in "person", "child", "van", "front", "back", "crops/1":
        Image.fromarray(block(RED)).save(folder / f"{name}.jpg")
    for name in "photo", "frames/1", "frames/2":
        Image.fromarray(draw((RED, 140, 100), (BLUE, 20, 20))).save(folder / f"{name}.jpg")
    write_other_embedder(folder / "my-embedder")
    with resight.open(folder / "site", **small_models) as gallery:
        video = write_passers(folder / "earlier.mp4", 10)
        for minute, camera in enumerate(["gate", "depot", "lobby", "lifts"]):
            gallery.index(video, camera=camera, start=f"2027-01-05 15:0{3 * minute}")
        ids = [sighting.sighting_id for sighting in gallery.sightings()]
        token = gallery.create_token("admin").secret
    shutil.copytree(folder / "site", folder / "resight-data")
    shutil.copytree(folder / "site", folder / "demo/gallery")
    shutil.copy(folder / "person.jpg", folder / "demo/query.jpg")
    return SimpleNamespace(folder=folder, ids=ids, token=token)


def as_script(text, port):
    """A server goes to the background, and the next line waits for it as a reader would."""
    waiting = f"until (: <>/dev/tcp/127.0.0.1/{port}) 2>/dev/null; do kill -0 $!; sleep 0.1; done"
    text = re.sub(r"^(resight serve[^#&\n]*).*", rf"\1 & {waiting}", text, flags=re.MULTILINE)
    text = re.sub(r"^(make|source) .*", "", text, flags=re.MULTILINE)
    text = re.sub(r"^.*--follow.*", r"timeout 2 \g<0> || [ $? = 124 ]", text, flags=re.MULTILINE)
    text = text.replace("webhook remove ID", "webhook remove $(resight webhook list | grep -o '^[0-9a-f]*')")
    if text.startswith("grpcurl"):
        return as_script(f"resight serve --data demo/gallery\n{text}", port)
    return text


@pytest.mark.parametrize(("language", "text"), [e for e in EXAMPLES if not UNRUNNABLE.search(e.values[1])])
def test_an_example_runs(language, text, desk, small_models, tmp_path, tool):
    folder, port = shutil.copytree(desk.folder, tmp_path / "desk"), free_port()
    for program in {"grpcurl", "openssl"} & set(text.split()):
        tool(program)
    variables = os.environ | {
        "PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}",
        "RESIGHT_DETECTOR": str(small_models["detector"]),
        "RESIGHT_TOKEN": desk.token,
        "RESIGHT_PRECISION": "fp32",
        "RESIGHT_LISTEN": f"127.0.0.1:{port}",
        "RESIGHT_CONSOLE": "127.0.0.1:0",
    }
    with mjpeg_camera(lambda: draw((RED, 50, 50))) as camera:
        (folder / "url.txt").write_text(camera)
        for pattern, filling in {
            r"SIGHTING_ID|CONFIRMED_ID|\b[0-9a-f]{32}\b": desk.ids[0],
            "WRONG_ID": desk.ids[1],
            r"[\w.]+:50051": f"127.0.0.1:{port}",
            r"rtsp://[^']+": camera,
            r"https://[^)\s]+": f"http://{camera.rpartition('@')[2]}",
        }.items():
            text = re.sub(pattern, filling, text)
        stop = "trap 'jobs -p | xargs -r kill; wait' EXIT"
        shell = ["bash", "-exo", "pipefail", "-c", f"{stop}\n{as_script(text, port)}"]
        command = shell if language == "sh" else [sys.executable, "-c", text]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(("language", "text"), [e for e in EXAMPLES if UNRUNNABLE.search(e.values[1])])
def test_the_other_examples_name_real_commands_and_options(language, text, cli):
    subprocess.run(["bash", "-n", "-c", text], check=True)
    for module, line in re.findall(r"(?m)(?:^|\(|-- |-m |matcher )(resight|trainer) ([^&)#\n]*)", text):
        assert (
            "Usage" in cli(*shlex.split(line), "--help", module=module).stdout
        )  # after the others are parsed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_its_heading(page):
    for target in re.findall(r"]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = target.partition("#")
        file = page.parent / name if name else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]

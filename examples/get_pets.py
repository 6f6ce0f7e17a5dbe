"""Puts the PETS 2009 video, and a picture of someone in it, into a folder: `python get_pets.py FOLDER`.

The video is the University of Reading's, free for research with acknowledgement. OpenCV ships it as a sample.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import urllib.request
from itertools import islice
from pathlib import Path

import av

SHA256 = "45cddc9490be69345cbdab64ca583be65987e864ca408038e648db99e10516cf"
IN_DEBIAN = "usr/share/doc/opencv-doc/examples/data/vtest.avi"
URL = "https://raw.githubusercontent.com/opencv/opencv/4.x/samples/data/vtest.avi"
QUERY_FRAME, QUERY_BOX = 470, (460, 214, 494, 305)  # left, top, right, bottom


def from_test_data() -> bytes:
    return Path(os.environ.get("RESIGHT_TEST_DATA", ""), "pets09-s2l1/video.avi").read_bytes()


def from_debian() -> bytes:
    """Unpacks the opencv-doc package. With its own package lists, apt needs no root."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "partial").mkdir()
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={folder}", f"-oDir::Cache={folder}"]
        for command in ["update"], ["download", "opencv-doc"]:
            subprocess.run([*apt, *command], cwd=folder, check=True, capture_output=True)
        subprocess.run(["dpkg-deb", "--extract", *Path(folder).glob("*.deb"), folder], check=True)
        return Path(folder, IN_DEBIAN).read_bytes()


def from_opencv() -> bytes:
    with urllib.request.urlopen(URL, timeout=60) as response:
        return response.read()


def get_video(target: Path) -> None:
    for source in target.read_bytes, from_test_data, from_debian, from_opencv:
        try:
            video = source()
        except OSError, subprocess.CalledProcessError:
            continue
        if hashlib.sha256(video).hexdigest() == SHA256:
            target.write_bytes(video)
            return
    sys.exit(f"Cannot get the video. Download {URL} as {target}, and try again.")


if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.mkdir(exist_ok=True)
    get_video(out / "pets.avi")
    with av.open(out / "pets.avi") as container:
        frame = next(islice(container.decode(video=0), QUERY_FRAME - 1, None)).to_image()
    frame.save(out / "photo.jpg", quality=95)
    frame.crop(QUERY_BOX).save(out / "query.jpg", quality=95)

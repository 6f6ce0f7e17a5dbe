"""What must be nowhere once a sighting is erased, and footage in which people pass each other."""

import subprocess
import sys

import numpy as np

from resight.matcher.database import DATABASE, transaction
from resight.pictures import decode_picture
from tests.scenes import BLUE, RED, draw, write_video


def write_meeting(path):
    """For 4 s, a red block walks right, and a blue one walks left just below it."""
    frames = (draw((RED, 20 + 6 * n, 60), (BLUE, 270 - 6 * n, 100)) for n in range(40))
    return write_video(path, frames, g="10", preset="veryfast")


def red_and_blue(gallery):
    return sorted(gallery.sightings(), key=lambda sighting: sighting.box[1])


def red_pixels(sighting):
    pictures = (decode_picture(jpeg).astype(int) for jpeg in (sighting.frame_jpeg, *sighting.crop_jpegs))
    return sum(np.count_nonzero(picture[..., 0] - picture[..., 1] > 60) for picture in pictures)


def traces_of(gallery, sighting, folder):
    """Pieces, since SQLite cuts long values into pages: of its pictures, and of its vector in every space."""
    shown = gallery.sighting(sighting)
    traces = [jpeg[-80:-40] for jpeg in (shown.frame_jpeg, *shown.crop_jpegs)]
    query = "SELECT vector FROM vectors JOIN sightings ON sighting = key WHERE id = ?"
    for path in folder.rglob(DATABASE):
        with transaction(path.parent) as database:
            traces += [vector for (vector,) in database.execute(query, (sighting.sighting_id,))]
    return traces


def found_in(folder, traces):
    """By another process: closing a database's file here would drop this one's locks on it."""
    script = (
        "import sys, pathlib\n"
        "for file in pathlib.Path(sys.argv[1]).rglob('*'):\n"
        "  data = file.read_bytes() if file.is_file() else b''\n"
        "  print(*(trace for trace in sys.argv[2:] if bytes.fromhex(trace) in data))"
    )
    command = [sys.executable, "-c", script, folder, *(trace.hex() for trace in traces)]
    return {*map(bytes.fromhex, subprocess.check_output(command, text=True).split())}

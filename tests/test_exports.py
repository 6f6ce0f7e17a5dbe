import csv
import io
from dataclasses import replace

import pytest

from resight import InputError, Recording, Sighting
from resight.exports import write_csv, write_mot
from tests.scenes import HALL_START

SIGHTING = Sighting(
    sighting_id="a",
    camera="door",
    kind="person",
    first_seen=HALL_START,
    last_seen=HALL_START,
    frame=2,
    box=(0, 0, 10, 20),
    offset_seconds=0.1,
    first_frame=2,
    last_frame=4,
    recording="door.mp4",
    recording_id="first",
    path=[(2, (0, 0, 10, 20)), (4, (8, 2, 10, 30))],
)
FIRST = Recording("first", "door", "door.mp4", HALL_START, frames=100, sightings=2, complete=True)


def test_mot_has_a_box_for_every_frame_and_recordings_follow_each_other():
    glimpse, out = replace(SIGHTING, path=[(3, (1, 1, 1, 1))]), io.StringIO()
    write_mot(
        [SIGHTING, glimpse, replace(glimpse, recording_id="next")], [FIRST, replace(FIRST, id="next")], out
    )
    assert out.getvalue().splitlines() == [
        "2,1,0.0,0.0,10.0,20.0,1,-1,-1,-1",
        "3,1,4.0,1.0,10.0,25.0,1,-1,-1,-1",
        "3,2,1.0,1.0,1.0,1.0,1,-1,-1,-1",
        "4,1,8.0,2.0,10.0,30.0,1,-1,-1,-1",
        "103,3,1.0,1.0,1.0,1.0,1,-1,-1,-1",
    ]


def test_mot_refuses_to_mix_cameras():
    with pytest.raises(InputError, match="--camera, from door, gate"):
        write_mot([], [FIRST, replace(FIRST, camera="gate")], io.StringIO())


@pytest.mark.parametrize(
    ("name", "cell"),
    [("=1+1", "'=1+1"), (" @x", "' @x"), ("-2", "'-2"), ('a,"b"', 'a,"b"'), ("北門", "北門")],
)
def test_a_name_stays_text_in_a_spreadsheet(name, cell):
    out = io.StringIO()
    write_csv([replace(SIGHTING, camera=name, recording=name)], out)
    (row,) = csv.DictReader(io.StringIO(out.getvalue()))
    assert (row["camera"], row["recording"], row["height"]) == (cell, cell, "20")

import csv
import hashlib
import io
import json
import logging
import os
import pwd
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest
from PIL import Image

import resight
from resight.access.store import FILE
from tests.scenes import RED, block
from tests.serving import new_token, served, server_of

USER = pwd.getpwuid(os.getuid()).pw_name
REASON = "=HYPERLINK(\"x\")\r\n2\t<script>[red], 'forged'\u202e"
NAME = '@Desk "<i>[bold]'


@pytest.fixture
def query(tmp_path):
    Image.fromarray(block(RED)).save(tmp_path / "query.png")
    return tmp_path / "query.png"


def change(folder, script):
    with closing(sqlite3.connect(folder / FILE)) as database:
        database.executescript(script)


def test_it_says_who_did_what_and_why_and_holds_no_picture_or_password(folder, small_models, query):
    began, local = datetime.now(UTC), resight.open(folder, **small_models)
    token = local.create_token("operator", name="Desk", reason="night shift")
    with server_of(folder, **small_models) as address, resight.Client(address, token=token.secret) as client:
        (match,) = client.search(query, since="2027-01-05T09:00Z", reason="lost child").matches
        assert not list(client.sightings(kind="vehicle", reason="case 7"))
        client.recordings()
        with pytest.raises(resight.AccessError):
            client.remove_camera("door")
    local.add_camera("gate", "rtsp://admin:s3cret@127.0.0.1:1/a")
    local.remove_camera("gate")
    local.reembed(small_models["embedder"])
    local.revoke_token(token.id, reason="left")
    trail = local.audit()
    assert [(e.who, e.origin, e.operation, e.allowed, e.reason) for e in trail.entries] == [
        (USER, "local", "create_token", True, "night shift"),
        ("Desk", "127.0.0.1", "search", True, "lost child"),
        ("Desk", "127.0.0.1", "list_sightings", True, "case 7"),
        ("Desk", "127.0.0.1", "remove_camera", False, ""),
        (USER, "local", "add_camera", True, ""),
        (USER, "local", "remove_camera", True, ""),
        (USER, "local", "reembed", True, ""),
        (USER, "local", "revoke_token", True, "left"),
    ]
    search = trail.entries[1]
    assert (search.token_id, search.role, trail.problems) == (token.id, "operator", [])
    assert began < search.time < datetime.now(UTC)
    assert search.details == {
        "pictures_sha256": hashlib.sha256(query.read_bytes()).hexdigest(),
        "since": "2027-01-05T09:00:00Z",
        "matches": "1",
        "best": match.sighting_id,
    }
    assert local.audit(since=search.time, until=search.time).entries == [search]
    assert b"s3cret" not in (folder / FILE).read_bytes()


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("UPDATE audit SET entry = replace(entry, 'why 2', 'why not')", "Entry 2 was altered."),
        ("UPDATE audit SET entry = replace(entry, 'why 5', 'why not')", "Entry 5 was altered."),
        ("UPDATE audit SET entry = x'ff' WHERE position = 3", "Entry 3 cannot be read"),
        ("DELETE FROM audit WHERE position = 1", "Entry 1 is missing."),
        ("DELETE FROM audit WHERE position = 3", "Entry 3 is missing."),
        ("DELETE FROM audit WHERE position > 3", "Entries 4 to 5 are missing."),
        ("DELETE FROM audit", "Entries 1 to 5 are missing."),
        ("UPDATE audit SET position = 9 WHERE position = 2", "The count goes back after entry 5"),
        ("DELETE FROM audit WHERE position = 5; DELETE FROM state", "The count goes back after entry 4"),
    ],
)
def test_tampering_shows_and_later_entries_do_not_hide_it(tmp_path, script, problem):
    gallery = resight.open(tmp_path)
    for number in range(1, 6):
        gallery.create_token("viewer", reason=f"why {number}")
    assert not gallery.audit().problems
    change(tmp_path, script)
    for _ in range(2):
        assert problem in " ".join(gallery.audit(until="2000-01-01").problems)
        gallery.create_token("viewer")


def test_a_seal_shows_a_trail_that_was_rolled_back_whole(cli, folder):
    new_token(folder)
    earlier = (folder / FILE).read_bytes()
    new_token(folder)
    seal = cli("audit", "--data", folder).stderr.split()[-1]
    new_token(folder)
    gallery = resight.open(folder)
    assert not gallery.audit(seal=seal).problems
    (folder / FILE).write_bytes(earlier)
    new_token(folder)
    assert not gallery.audit().problems
    assert "given seal" in cli("audit", "--seal", seal, "--data", folder, status=1).stderr
    with pytest.raises(resight.InputError, match="A seal is"):
        gallery.audit(seal=seal[:-1])
    with pytest.raises(resight.InputError, match="no gallery"):
        resight.open(folder / "mistyped").audit()


def test_writers_at_once_make_one_chain(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(new_token, [tmp_path] * 24))
    trail = resight.open(tmp_path).audit()
    assert ([entry.number for entry in trail.entries], trail.problems) == ([*range(1, 25)], [])


def test_no_answer_is_given_that_could_not_be_audited(folder, small_models, query):
    with served(folder, **small_models) as client:
        change(folder, "CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, 'full'); END")
        for attempt in lambda: client.search(query), lambda: next(client.sightings()):
            with pytest.raises(resight.ResightError, match="full"):
                attempt()


def test_a_read_only_gallery_is_searched_only_locally_and_with_a_warning(
    folder, small_models, query, monkeypatch, caplog
):
    with served(folder, **small_models) as client:
        monkeypatch.setattr("os.access", lambda *_: False)  # permissions would not stop root
        with pytest.raises(resight.ResightError, match="cannot be written to"):
            client.search(query)
        assert resight.open(folder, **small_models).search(query).matches
    assert "not audited" in caplog.text


def test_what_users_write_stays_text(cli, folder, small_models, query, caplog):
    caplog.set_level(logging.INFO, "resight")
    with server_of(folder, **small_models) as address:
        operator = {"RESIGHT_SERVER": address, "RESIGHT_TOKEN": new_token(folder, "operator", NAME)}
        cli("search", query, "--camera", "=door <b>", "--reason", REASON, **operator)
    cli("export", "--format", "csv", "--reason", REASON, "--data", folder, USER="forged", LOGNAME="forged")
    assert caplog.messages[-1].endswith(f"{NAME!r}.")

    def listed(form):
        return cli("audit", "--format", form, "--data", folder).stdout

    _, *rows = [line.split("\t") for line in listed("text").splitlines()]
    assert [(len(row), f"reason={REASON!r}" in row[-1]) for row in rows] == [(5, True)] * 2
    _, search, export = map(json.loads, listed("jsonl").splitlines())
    assert (search["who"], search["reason"], export["who"]) == (NAME, REASON, USER)
    _, search, _ = csv.DictReader(io.StringIO(listed("csv")))
    assert (search["who"], search["reason"]) == (f"'{NAME}", f"'{REASON}".replace("\r\n", "\n"))
    assert json.loads(search["details"])["cameras"] == "=door <b>"

"""The console as any HTTP client sees it."""

import gc
import http.client
import json
import re
import shutil
import ssl
import tempfile
import threading
from contextlib import closing
from datetime import timedelta
from itertools import islice
from urllib.parse import urlsplit

import pytest

from resight import InputError, ResightError
from resight.access import limits, tokens
from resight.console.app import new_app
from resight.console.cards import Card
from resight.console.pages import search
from resight.console.scratch import upload_folder
from resight.console.server import Console
from resight.rpc.transport import Transport
from resight.vocabulary import MAX_PICTURE_BYTES, TOKEN_ROLES
from tests.console.calling import call
from tests.scenes import RED, block, draw, write_passers, write_video
from tests.waiting import eventually

OPEN = {"/", "/sign-in", "/sign-out", "/static"}
ADMINS, SENDERS = {"admin"}, {"admin", "ingest"}
OPERATORS = {"admin", "operator"}
ROLES = {
    "/cameras": OPERATORS | {"viewer"},
    "/upload": SENDERS,
    **dict.fromkeys(("/search", "/search/subjects", "/search/matches", "/search/route"), OPERATORS),
    **dict.fromkeys(("/search/report", "/sighting", "/cameras/recent", "/alerts"), OPERATORS),
    **dict.fromkeys(("/watchlist", "/watchlist/add", "/watchlist/remove"), OPERATORS),
    **dict.fromkeys(("/cameras/add", "/cameras/remove", "/cameras/masks", "/audit", "/audit.csv"), ADMINS),
    **dict.fromkeys(("/erase", "/erase/span", "/erase/sightings", "/erase/retention"), ADMINS),
    **dict.fromkeys(("/tokens", "/tokens/create", "/tokens/revoke"), ADMINS),
}


def test_every_route_takes_only_its_roles(console):
    routes = new_app(console.gate, set(), threading.Event()).app.routes
    assert {route.path for route in routes} == OPEN | ROLES.keys()
    secrets = {role: console.token(role) for role in TOKEN_ROLES}
    revoked = console.token()
    console.gallery.revoke_token(revoked)
    refusals = 0
    for route in (route for route in routes if route.path not in OPEN):
        (method,) = route.methods - {"HEAD"}
        for stranger in None, revoked, "nonsense":
            assert call(console, method, route.path, stranger).status == 401, route
        for role, secret in secrets.items():
            answer = call(console, method, route.path, secret)
            assert answer.status in ((200, 400) if role in ROLES[route.path] else (403,)), (
                route,
                role,
                answer,
            )
            assert "default-src 'none'" in answer.headers["content-security-policy"]
            assert answer.headers["cache-control"] == "no-store"
            refusals += answer.status == 403
    assert sum(not entry.allowed for entry in console.gallery.audit().entries) == refusals


def test_each_role_starts_on_a_page_that_it_may_see(console):
    for role in TOKEN_ROLES:
        secret = console.token(role)
        assert (
            call(console, "GET", call(console, "GET", "/", secret).headers["location"], secret).status == 200
        )


def test_other_sites_cannot_act_for_a_visitor(console):
    secret, form = console.token(), {"role": "admin", "reason": "none"}
    for foreign in (
        {"origin": "http://elsewhere.test"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"origin": None},
        {"sec_fetch_site": "same-site"},
    ):
        assert call(console, "POST", "/tokens/create", secret, form, **foreign).status == 403
        assert call(console, "POST", "/sign-in", None, {"token": secret}, **foreign).status == 403
    assert call(console, "GET", "/audit.csv", secret, sec_fetch_site="same-site").status == 403
    assert len(console.gallery.tokens()) == 1
    assert call(console, "POST", "/tokens/create", secret, form).status == 200


def test_it_answers_only_to_its_own_names(start):
    console = start(names="Cameras.test, other.test")
    console.url = console.url.replace("cameras.test", "127.0.0.1")
    for host in "cameras.test", "OTHER.test:443", "localhost:1", "[::1]:50080":
        assert call(console, "GET", "/sign-in", host=host).status == 200
    for host in "rebound.test", "127.0.0.1.rebound.test", "cameras.test.rebound.test", "[::1":
        assert call(console, "GET", "/sign-in", host=host).status in (400, 421)


def test_a_link_signs_in_once_and_dies_with_its_token_or_of_age(console, monkeypatch):
    def enter(link):
        return call(console, "POST", "/sign-in", body={"link": link})

    secret = console.token()
    used, old, orphan = (console.gate.link_code(secret) for _ in range(3))
    cookie = enter(used).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and secret not in cookie
    assert call(console, "GET", "/tokens", cookie=cookie.partition(";")[0]).status == 200
    assert enter(used).status == enter("made up").status == 401
    with monkeypatch.context() as patch:
        patch.setattr(tokens, "LINK_LIFE", timedelta(0))
        assert enter(old).status == 401
    console.gallery.revoke_token(secret)
    assert enter(orphan).status == 401


def test_tls_and_plain_text_follow_the_rule_of_grpc(start, certificate):
    with pytest.raises(InputError, match="unencrypted"):
        Console.chosen("0.0.0.0:0", "", beside="127.0.0.1:0", transport=Transport())
    console = start(Transport(tls_cert=str(certificate / "ca.pem"), tls_key=str(certificate / "key.pem")))
    trust = ssl.create_default_context(cafile=certificate / "ca.pem")
    answer = call(console, "POST", "/sign-in", body={"token": console.token()}, context=trust)
    assert "Secure" in answer.headers["set-cookie"]


def test_a_port_that_was_asked_for_is_not_exchanged(console):
    second = Console.chosen(urlsplit(console.url).netloc, "", beside="127.0.0.1:0", transport=Transport())
    with pytest.raises(ResightError, match="Cannot listen"), second.serving(console.gate):
        pass


def test_a_body_that_is_too_large_is_refused_unread(console):
    secret, form = console.token(), "multipart/form-data; boundary=x"
    for path, size in (
        ("/sign-in", 1 << 20),
        ("/search/subjects", 2 * MAX_PICTURE_BYTES),
        ("/upload?name=a", 1 << 40),
    ):
        assert call(console, "POST", path, secret, content_length=str(size), content_type=form).status == 413


@pytest.mark.parametrize(
    ("path", "fields", "message"),
    [
        ("/search/matches", {"reason": "x"}, "Choose a picture"),
        ("/search/matches", {"confirmed": "{"}, "damaged"),
        ("/search/subjects", {}, "not a picture"),
        ("/sighting", {"id": "gone"}, "may have been erased"),
        ("/erase/span", {"reason": "x"}, "Choose a camera"),
        ("/erase/span", {"since": "soon"}, "not a time"),
        ("/erase/sightings", {"id": "a"}, "Give a reason"),
        ("/cameras/masks", {"camera": "a", "regions": "1,2 3"}, "not a polygon"),
        ("/upload?name=../a.mp4", {}, "is a path"),
        ("/upload?name=a.mp4&fps=nan", {}, "not a number"),
    ],
)
def test_bad_input_is_explained(console, tmp_path, path, fields, message):
    if path == "/sighting":
        console.gallery.index(write_video(tmp_path / "a.mp4", [draw((RED, 50, 50))] * 5))
    answer = call(console, "POST", path, console.token(), fields)
    assert (answer.status, message in answer.text) == (400, True), answer.text


def test_an_upload_tells_its_assumed_start_in_the_visitors_zone(console, tmp_path):
    video = write_video(tmp_path / "a.mp4", [draw((RED, 50, 50))] * 5).read_bytes()
    cookie = f"resight-{urlsplit(console.url).port}={console.token()}; zone=Asia/Tokyo"
    told = call(console, "POST", "/upload?name=a.mp4&modified=1700000000", body=video, cookie=cookie).text
    assert "2023-11-15 07:13:" in told and "JST" in told and "--" not in told


def test_a_longer_list_of_matches_stays_long_and_ends_at_the_limit(console, tmp_path, monkeypatch):
    console.gallery.index(write_passers(tmp_path / "a.mp4", seconds=15))
    id = next(iter(console.gallery.sightings())).sighting_id
    card = Card.of(console.gallery.sighting(id)).as_confirmed_field()
    monkeypatch.setattr(search, "MAX_TOP", 2)
    for top, offered in (1, ["1", "2"]), (2, ["2"]):
        fields = {"confirmed": card, "reason": "x", "top": top}
        answer = call(console, "POST", "/search/matches", console.token(), fields)
        assert re.findall(r'name="top" value="(\d+)"', answer.text) == offered


def test_an_upload_cannot_name_the_servers_files_and_leaves_none(console, tmp_path, monkeypatch):
    video = write_video(tmp_path / "private.ts", [draw((RED, 50, 50))] * 10)
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{video}\n#EXT-X-ENDLIST\n".encode()
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    for name, body, end in (
        ("a.m3u8", playlist, "failed"),
        ("b.mp4", b"", "failed"),
        ("c.ts", video.read_bytes(), "done"),
    ):
        answer = call(console, "POST", f"/upload?name={name}", console.token("ingest"), body)
        assert json.loads(answer.text.splitlines()[-1])["end"] == end
    assert [each.name for each in console.gallery.recordings()] == ["c.ts"]
    assert not list(scratch.iterdir())


def test_a_start_removes_the_upload_of_a_killed_server_and_spares_a_running_one_s(
    start, tmp_path, monkeypatch
):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with upload_folder() as running:
        (running / "a.mp4").touch()
        shutil.copytree(running.parent, f"{running.parent}-killed")
        start()
        assert [*scratch.rglob("*.mp4")] == [running / "a.mp4"]


def test_an_upload_of_no_stated_length_is_refused(console):
    answer = call(
        console, "POST", "/upload?name=a.mp4", console.token(), b"0\r\n\r\n", transfer_encoding="chunked"
    )
    assert (answer.status, "Content-Length" in answer.text) == (400, True)


def test_a_token_that_asks_too_often_is_told_to_slow_down(start, monkeypatch):
    monkeypatch.setattr(limits, "CALLS_PER_SECOND", 0.001)
    monkeypatch.setattr(limits, "CALLS_AT_ONCE", 2)
    console = start()
    secret = console.token()
    assert [call(console, "GET", "/tokens", secret).status for _ in range(3)] == [200, 200, 429]


def test_a_closed_tab_frees_its_place_among_the_open_calls(console, monkeypatch, request):
    monkeypatch.setattr(limits, "MAX_OPEN_EACH", 1)
    gc.disable()  # which would free it sooner or later
    request.addfinalizer(gc.enable)
    secret, place = console.token(), urlsplit(console.url)
    for _ in range(5):
        with closing(http.client.HTTPConnection(place.netloc, timeout=60)) as connection:
            connection.request("GET", "/alerts", headers={"cookie": f"resight-{place.port}={secret}"})
            with connection.getresponse() as stream:
                assert stream.readline().startswith(b"data:")
                assert call(console, "GET", "/tokens", secret).status == 429
        eventually(lambda: call(console, "GET", "/tokens", secret).status == 200, seconds=30)


def test_an_open_tab_drops_the_alerts_of_someone_erased(console, tmp_path):
    console.gallery.add_watch(block(RED), label="red", reason="a test")
    console.gallery.index(write_video(tmp_path / "a.mp4", [draw((RED, 50, 50))] * 5))
    (alert,), place = console.gallery.alerts(), urlsplit(console.url)
    with closing(http.client.HTTPConnection(place.netloc, timeout=60)) as connection:
        connection.request("GET", "/alerts", headers={"cookie": f"resight-{place.port}={console.token()}"})
        lines = islice(connection.getresponse(), 200)  # a pause takes two
        lists = (line.decode() for line in lines if line.startswith(b"data:"))
        assert alert.id in next(lists)
        console.gallery.erase(alert.sighting_id)
        assert "No alerts" in next(lists)

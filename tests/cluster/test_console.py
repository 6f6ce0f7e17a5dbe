import html
import json
import re
from types import SimpleNamespace

import pytest

from tests.console.calling import call
from tests.waiting import eventually

pytestmark = pytest.mark.cluster


def test_a_matchers_console_takes_a_recording_and_searches_it(cluster, passers):
    cluster.start()
    (code,) = eventually(lambda: re.findall(r"/sign-in#([\w-]+)", cluster["matcher"].log.read_text()))
    console = SimpleNamespace(url=cluster.console())
    assert not cluster.console("ingest")
    cookie = call(console, "POST", "/sign-in", body={"link": code}).headers["set-cookie"].partition(";")[0]

    def send(method, path, body=None):
        return call(console, method, path, body=body, cookie=cookie)

    def upload():
        steps = send("POST", "/upload?name=gate.mp4", passers.video.read_bytes()).text
        return json.loads(steps.splitlines()[-1])["end"] == "done"

    eventually(upload)
    id = re.findall(r'data-open="(\w+)"', send("GET", "/cameras/recent?camera=gate").text)[0]
    (card,) = re.findall(r'data-search="([^"]+)"', send("POST", "/sighting", {"id": id}).text)
    found = send("POST", "/search/matches", {"confirmed": html.unescape(card), "reason": "Lost child"})
    assert "2 likely matches" in found.text

import subprocess
import sys
from datetime import timedelta

import pytest

import resight
from resight.watching.courier import delivering
from resight.watching.watchlist import Watchlist, watching_file
from tests.receiver import receiver, verified
from tests.scenes import BLUE, RED, block
from tests.waiting import eventually


@pytest.fixture
def gallery(tmp_path, small_models, monkeypatch):
    monkeypatch.setattr("resight.watching.courier.POLL_SECONDS", 0.02)
    with resight.open(tmp_path, **small_models) as opened:
        for label, colour in ('="red"', RED), ("blue", BLUE):
            opened.add_watch(block(colour), label=label, reason="a test")
        yield opened


@pytest.fixture
def server(tmp_path):
    return lambda: delivering(Watchlist(watching_file(tmp_path)))


def test_alerts_arrive_signed_and_in_order_despite_a_redirect_and_a_restart(gallery, server, video, caplog):
    gallery.index(video, camera="before")
    with receiver(307) as moody, receiver() as steady:
        hook = gallery.add_webhook(f"{moody.url}/hidden?key=hidden")
        gallery.add_webhook(steady.url)
        gallery.index(video, camera="after")
        with server():
            problem = eventually(lambda: gallery.webhooks()[0].problem)
            assert problem == "it answered 307, and redirects are not followed"
            eventually(lambda: not gallery.webhooks()[1].waiting)
        with server(), server():
            eventually(lambda: not gallery.webhooks()[0].waiting)
    red, blue = gallery.alerts(after=2)
    assert [call.headers["webhook-id"] for call in steady.calls] == [red.id, blue.id]
    assert [verified(call, hook.secret)["label"] for call in moody.calls] == ['="red"', '="red"', "blue"]
    assert {call.path for call in moody.calls} == {"/hidden?key=hidden"}
    shown = f"{gallery.webhooks()} {gallery.audit()} {caplog.text}"
    assert moody.url in shown
    assert "hidden" not in shown
    assert hook.secret not in shown
    gallery.remove_webhook(hook.id)
    assert [each.origin for each in gallery.webhooks()] == [steady.url]


def test_an_old_alert_outwaits_a_bad_certificate_or_an_outage_but_not_a_refusal(
    gallery, server, video, certificate, monkeypatch
):
    monkeypatch.setattr("resight.watching.courier._PATIENCE", timedelta(0))
    monkeypatch.setattr("resight.watching.courier._LONGEST_PAUSE_SECONDS", 0.05)
    with receiver(503, 400, certificate=certificate / "both.pem") as secure, server():
        gallery.add_webhook(secure.url)
        gallery.index(video)
        assert "CERTIFICATE_VERIFY_FAILED" in eventually(lambda: gallery.webhooks()[0].problem)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate / "ca.pem"))
        eventually(lambda: not gallery.webhooks()[0].waiting)
    red, blue = gallery.alerts()
    assert [call.headers["webhook-id"] for call in secure.calls] == [red.id, red.id, blue.id]
    assert gallery.webhooks()[0].problem == ""


def test_only_plain_http_urls_are_taken_and_a_refusal_quotes_none(gallery):
    """Nothing delivers here, so none of these is contacted."""
    for url in [
        "file:///hidden",
        "ftp://127.0.0.1/hidden",
        "127.0.0.1/hidden",
        "http:///hidden",
        "http://user:hidden@127.0.0.1/",
        "http://127.0.0.1:99999/hidden",
        "http://127.0.0.1/hidden\r\nHeader: more",
        "http://127.0.0.1/hidden#part",
        "http://127.0.0.1/hidden" + "n" * 2000,
        "http://[:::]/hidden",
    ]:
        with pytest.raises(resight.InputError, match="looks like") as refusal:
            gallery.add_webhook(url)
        assert "hidden" not in str(refusal.value)
    with pytest.raises(resight.InputError, match="no webhook"):
        gallery.remove_webhook("nothing")
    assert gallery.webhooks() == []


def test_serve_posts_what_was_raised_while_it_was_away(gallery, video, cli, tmp_path, small_models):
    models = [f"--{name}={value}" for name, value in small_models.items()]
    command = [sys.executable, "-m", "resight", "serve", "--listen=127.0.0.1:0", "--data", tmp_path, *models]
    with receiver() as hook:
        secret = cli("webhook", "add", hook.url, "--data", tmp_path).stdout.strip()
        gallery.index(video)
        with subprocess.Popen(command) as served:
            try:
                eventually(lambda: len(hook.calls) == 2)
            finally:
                served.terminate()
    assert served.returncode == 0
    assert [verified(call, secret)["id"] for call in hook.calls] == [each.id for each in gallery.alerts()]

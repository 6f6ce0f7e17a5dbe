from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from resight.access.gate import Caller, Gate
from resight.console.server import Console
from resight.embedded.backend import EmbeddedBackend
from resight.interface import Resight
from resight.rpc.transport import Transport
from tests.browser import CHROMIUM, chromium


@pytest.fixture
def start(tmp_path, small_models):
    """Starts a console over an empty gallery."""
    with ExitStack() as stack:

        def start(transport=None, names=""):
            backend = stack.enter_context(closing(EmbeddedBackend(tmp_path / "gallery", **small_models)))
            gate = Gate.over(backend, tmp_path / "gallery")
            chosen = Console.chosen(
                "127.0.0.1:0", names, beside="127.0.0.1:0", transport=transport or Transport()
            )
            gallery = Resight(gate.backend_for(Caller.local()))
            return SimpleNamespace(
                url=stack.enter_context(chosen.serving(gate)),
                gate=gate,
                gallery=gallery,
                token=lambda role="admin", name="": gallery.create_token(role, name=name).secret,
            )

        yield start


@pytest.fixture
def console(start):
    return start()


@pytest.fixture(scope="module")  # while Playwright runs, this thread cannot have another event loop
def browser():
    if not CHROMIUM:
        pytest.skip("browser: put chromium on PATH; Debian has it")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """On a tablet in Paris. A script's error, or anything that the content policy blocks, fails the test."""
    tablet = {"viewport": {"width": 1080, "height": 810}, "has_touch": True}
    with closing(browser.new_context(timezone_id="Europe/Paris", **tablet)) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on(
            "console", lambda message: "Content Security Policy" in message.text and faults.append(message)
        )
        yield page
        assert not faults

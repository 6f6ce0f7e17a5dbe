"""The console as an operator uses it, in Chromium."""

import logging
import re
import sys

import pytest
from PIL import Image
from playwright.sync_api import expect

from deploy.local.servers import Process, free_port
from tests.browser import sign_in
from tests.console.calling import call
from tests.scenes import BLUE, HALL_START, RED, draw, write_passers
from tests.waiting import eventually

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)

HOSTILE = "=\"'><img src=x id=injected>&amp;</textarea>{{7*7}}"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """In `passers.mp4` red passes twice and blue once; `photo.png` shows both."""
    folder = tmp_path_factory.mktemp("console")
    write_passers(folder / "passers.mp4", seconds=15)
    Image.fromarray(draw((RED, 50, 50), (BLUE, 200, 90))).save(folder / "photo.png")
    return folder


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def visit(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.locator("nav [aria-current]")).to_have_text(name)


def answer(page, verb, **fields):
    dialog = page.get_by_role("dialog").filter(has=page.get_by_role("button", name=verb, exact=True)).last
    for name, value in fields.items():
        dialog.locator(f"[name={name}]").fill(value)
    dialog.get_by_role("button", name=verb, exact=True).click()


def upload(page, video, camera, start):
    visit(page, "Upload")
    page.locator("[name=video]").set_input_files(video)
    page.locator("[name=camera]").fill(camera)
    page.locator("[name=start]").fill(start)
    press(page, "Upload and index")
    expect(page.get_by_role("status")).to_contain_text("Ready to search: 3 sightings")
    press(page, "Dismiss")


def search(page, photo, reason="Lost child"):
    visit(page, "Search")
    page.locator("#search [name=reason]").fill(reason)
    page.locator("[name=picture]").set_input_files(photo)
    page.locator("#subjects rect").first.tap()


def test_from_the_first_start_to_an_erasure(page, files, small_models, tmp_path):
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "resight",
        "serve",
        f"--listen=127.0.0.1:{port}",
        "--data",
        tmp_path / "g",
    ]
    command += [f"--{name}={value}" for name, value in small_models.items()]
    with Process(command, tmp_path / "log", port) as server:
        (link,) = eventually(lambda: re.findall(r"http\S+#\S+", server.log.read_text()))
        page.goto(link)
        expect(page.get_by_text("There is no footage to search yet")).to_be_visible()
        search(page, files / "photo.png")
        expect(page.locator("#search .problem")).to_have_text("There is no footage to search yet.")
        upload(page, files / "passers.mp4", "gate", "2027-01-05T14:00")
        visit(page, "Search")
        expect(page.locator("main")).not_to_contain_text("no footage")

        search(page, files / "photo.png")
        headline = page.locator(".headline")
        expect(headline).to_have_text("2 likely matches")
        page.locator(".timeline a").first.click()
        expect(page.locator("#viewer")).to_contain_text("from 2027-01-05 14:00:00 CET")
        page.keyboard.press("Escape")

        press(page, "Same")
        expect(headline).to_have_text("1 confirmed, 1 likely match")
        press(page, "Not them")
        expect(headline).to_have_text("1 confirmed")
        press(page, "Bring them back")
        expect(headline).to_have_text("1 confirmed, 1 likely match")

        press(page, "Show route")
        expect(headline).to_have_text("Route: 2 stops on 1 camera")
        with page.expect_download() as saving:
            press(page, "Download report")
        report = saving.value.path().read_text()
        assert "Lost child" in report and "first sign-in" in report and "14:00:00 CET" in report

        press(page, "Watch for them")
        answer(page, "Start watching", label="Red coat")
        expect(page.get_by_role("status")).to_contain_text("Watching for Red coat")
        upload(page, files / "passers.mp4", "lobby", "2027-01-05T14:01")
        press(page, "Alerts 2 new")
        page.get_by_role("button", name="Red coat Seen by lobby").first.click()
        press(page, "Erase")
        answer(page, "Erase for good", reason="Asked by the parents")
        expect(page.locator("[data-alert]")).to_have_count(1)
        press(page, "Mark all as seen")
        expect(page.locator("#bell")).to_have_text("Alerts")
        press(page, "Close")

        visit(page, "Search")  # where the search has waited
        press(page, "Back to matches")
        expect(headline).to_have_text("1 confirmed, 2 likely matches")
        press(page, "Erase confirmed")
        answer(page, "Erase for good", reason="Found safe")
        expect(page.locator(".card")).to_have_count(0)
        press(page, "Search")
        expect(headline).to_have_text("2 likely matches")
        visit(page, "Watchlist")
        expect(page.get_by_text("Nobody is being watched for")).to_be_visible()

        visit(page, "Audit")
        expect(page.locator("tr", has_text="Erase")).to_contain_text(["Found safe", "Asked by the parents"])
        press(page, "Sign out")
        page.get_by_label("Your token").wait_for()
        page.goto(link)
        expect(page.get_by_role("alert")).to_contain_text("This link has been used")
        server.stop()
        assert "Traceback" not in server.log.read_text()


def test_markup_and_quotes_stay_text(page, console, files):
    def shown(place="main"):
        expect(page.locator(place)).to_contain_text(HOSTILE)
        assert not page.locator("#injected").count()

    sign_in(page, console.url, console.token(name=HOSTILE))
    shown("header")
    upload(page, files / "passers.mp4", HOSTILE, "2027-01-05T14:00")
    search(page, files / "photo.png", HOSTILE)
    shown(".timeline")
    page.get_by_text("Narrow by").click()
    page.get_by_label(HOSTILE, exact=True).check()
    press(page, "Same")
    shown(".card.confirmed")
    page.locator(".picture").first.click()
    shown("#viewer")
    press(page, "Close")
    press(page, "Show route")
    shown(".lead")
    press(page, "Watch for them")
    answer(page, "Start watching", label=HOSTILE)
    shown("#tray")
    (watch,) = console.gallery.watches()
    assert (watch.label, watch.reason, watch.cameras) == (HOSTILE, HOSTILE, [HOSTILE])
    console.gallery.index(write_passers(files / "later.mp4", seconds=3), camera=HOSTILE)
    shown("#alert-list")
    for name in "Watchlist", "Erase", "Tokens", "Audit":
        visit(page, name)
        shown()
    with page.expect_download() as saving:
        page.get_by_role("link", name="Download CSV").click()
    assert ',"=' not in saving.value.path().read_text() and ",\"'=" in saving.value.path().read_text()
    for link, heading in ("Recent sightings", HOSTILE), ("Masks", f"Masks of {HOSTILE}"):
        visit(page, "Cameras")
        page.get_by_role("link", name=link).click()
        expect(page.locator("h1")).to_have_text(heading)
        shown()


def test_the_cookie_alone_opens_nothing_but_a_reload_works(page, console):
    secret = console.token()
    sign_in(page, console.url, secret)
    (cookie,) = (each["value"] for each in page.context.cookies() if each["httpOnly"])
    key = page.evaluate("localStorage.getItem('key')")
    assert secret[-64:] not in cookie
    for sent, status in (None, 401), ("another", 401), (key, 200):
        assert call(console, "GET", "/tokens", cookie, resight_key=sent).status == status
    assert "Revoke" not in call(console, "GET", "/tokens", cookie, accept="text/html").text

    page.goto(f"{console.url}/tokens")
    expect(page.get_by_role("row", name="You")).to_contain_text(re.compile("CES?T"))
    expect(page.locator("#alert-list")).to_contain_text("No alerts")
    page.evaluate("localStorage.clear()")
    page.reload()
    page.get_by_label("Your token").wait_for()


def test_a_pasted_picture_a_drawn_box_and_the_keyboard(page, console, files):
    console.gallery.index(files / "passers.mp4", start=HALL_START)
    sign_in(page, console.url, console.token("operator"))
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(
        ["Search", "Watchlist", "Cameras"]
    )
    page.locator("#search [name=reason]").fill("Lost child")
    paste = """(bytes) => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File([new Uint8Array(bytes)], "pasted"));
        document.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }"""
    page.evaluate(paste, list(b"some text"))
    expect(page.locator("#search .problem")).to_contain_text("not a picture")
    page.evaluate(paste, list((files / "photo.png").read_bytes()))
    page.get_by_role("radio").first.press("Space")
    expect(page.locator(".headline")).to_have_text("2 likely matches")

    blue = page.locator("#subjects rect").nth(1).bounding_box()
    page.mouse.move(blue["x"] + 2, blue["y"] + 2)
    page.mouse.down()
    page.mouse.move(blue["x"] + blue["width"] - 2, blue["y"] + blue["height"] - 2)
    page.mouse.up()
    expect(page.get_by_role("radio", name="Your box")).to_be_checked()
    expect(page.locator(".headline")).to_have_text("1 likely match")

    page.locator(".picture").first.press("Enter")
    page.get_by_role("button", name="New search from this").press("Enter")
    expect(page.locator(".headline")).to_have_text("1 confirmed")
    page.get_by_role("button", name="Undo").wait_for()

    search(page, files / "photo.png")
    page.get_by_text("Narrow by").press("Enter")
    page.get_by_label("From").fill("2027-01-05T10:01")  # in Paris, a minute after the recording's start
    page.locator("#search [name=reason]").press("Enter")
    expect(page.get_by_text("Nothing was seen there and then")).to_be_visible()


def test_an_admin_draws_a_mask_erases_a_camera_and_manages_tokens(page, console, files, caplog):
    console.gallery.index(files / "passers.mp4", camera="gate")
    secret = console.token()
    sign_in(page, console.url, secret)
    visit(page, "Cameras")
    page.get_by_role("link", name="Masks").click()
    drawing = page.locator("#masks svg")
    size = drawing.bounding_box()
    for x, y in (0.01, 0.01), (0.5, 0.01), (0.9, 0.9):
        drawing.click(position={"x": x * size["width"], "y": y * size["height"]})
    press(page, "Undo corner")
    drawing.click(position={"x": size["width"] / 4, "y": size["height"] / 2})
    page.get_by_label("Reason").fill("A window")
    press(page, "Save masks")
    expect(page.locator("#masks .problem")).to_contain_text("erase or keep what the masks hide in them.")
    page.get_by_label("In stored sightings").select_option("keep")
    press(page, "Save masks")
    expect(page.get_by_role("status")).to_contain_text("1 mask")
    assert console.gallery.masks("gate") == [
        [pytest.approx(c, abs=0.01) for c in [(0, 0), (0.5, 0), (0.25, 0.5)]]
    ]

    visit(page, "Erase")
    page.get_by_role("combobox").select_option("gate")
    page.get_by_label("Reason").first.fill("Wrong site")
    page.get_by_role("checkbox").first.check()
    press(page, "Erase for good")
    expect(page.get_by_role("status")).to_contain_text("Erased 3 sightings")
    page.get_by_label("Days").fill("7")
    page.get_by_label("Reason").last.fill("Policy")
    page.get_by_role("checkbox").last.check()
    press(page, "Change retention")
    expect(page.get_by_text("Keep live sightings for 7 days")).to_be_visible()

    visit(page, "Cameras")
    press(page, "Add a live camera")
    answer(page, "Add camera", name="porch", url="a-file.mp4")
    expect(page.locator("#add-camera .problem")).to_contain_text("rtsp")
    answer(page, "Add camera", url=f"rtsp://127.0.0.1:{free_port()}/stream")
    expect(page.get_by_text("Not working")).to_be_visible()
    press(page, "Remove")
    answer(page, "Remove")
    expect(page.get_by_text("Not working")).to_have_count(0)

    visit(page, "Tokens")
    press(page, "New token")
    answer(page, "Create token", name="night desk", reason="Night shift")
    made = page.locator("#viewer textarea").input_value()
    assert console.gate.caller(made, origin="").role == "operator"
    press(page, "Done")
    page.get_by_role("row", name="night desk").get_by_role("button").click()
    answer(page, "Revoke", reason="Left")
    expect(page.get_by_role("row", name="night desk")).to_have_count(0)
    console.gallery.revoke_token(secret)
    page.get_by_label("Your token").wait_for()  # with no click
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]

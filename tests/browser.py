"""Drives the Chromium that is installed, as Playwright's own would be a download."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
        with closing(playwright.chromium.launch(executable_path=CHROMIUM, args=flags)) as browser:
            yield browser


def sign_in(page, url, token):
    page.goto(url)
    page.get_by_label("Your token").fill(token)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()

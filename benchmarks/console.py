"""From a click on someone in a picture to their matches on the screen, in Chromium.

FOLDER is a gallery of `benchmarks.search`. Its sightings have no pictures, so each match is given a real crop
on its way to the page. Reading those from disk goes unmeasured.
"""

import argparse
import os
from contextlib import closing
from pathlib import Path

import numpy as np

from resight.access.gate import Gate
from resight.console.server import Console
from resight.embedded.backend import EmbeddedBackend
from resight.rpc.transport import Transport
from resight.v1.matcher_pb2 import SearchRequest, SearchResponse
from tests.browser import chromium, sign_in
from tests.serving import new_token

# The page's own clock: it stops once the matches' pictures are decoded and a frame has been drawn.
_TIMED_CLICK = """async (target) => {
    const results = document.getElementById("results");
    const start = performance.now();
    target.click();
    const finished = { attributeFilter: ["aria-busy"] };
    await new Promise((done) => new MutationObserver(done).observe(results, finished));
    const pictures = [...results.querySelectorAll(".card img")];
    if (!pictures.length) throw new Error(document.querySelector("#search .problem").textContent);
    await Promise.all(pictures.map((picture) => picture.decode()));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


class _Pictured(EmbeddedBackend):
    thumbnail = b""

    def search(self, request: SearchRequest) -> SearchResponse:
        response = super().search(request)
        for match in response.matches:
            match.sighting.thumbnail_jpeg = self.thumbnail
        return response


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--photo", type=Path, default="demo/photo.jpg", help="it shows several people")
    parser.add_argument("--crop", type=Path, default="demo/query.jpg", help="each match's picture")
    parser.add_argument("--clicks", type=int, default=30)
    options = parser.parse_args()
    with (
        closing(_Pictured(options.folder)) as backend,
        Console(["127.0.0.1:0"], [], Transport()).serving(Gate.over(backend, options.folder)) as url,
        chromium() as browser,
    ):
        backend.thumbnail = options.crop.read_bytes()
        backend.warm_up()
        page = browser.new_page()
        sign_in(page, url, new_token(options.folder, "operator"))
        page.locator("#search [name=reason]").fill("Benchmark")
        page.locator("[name=picture]").set_input_files(options.photo)
        choices = page.locator("[name=subject][value^=person]")
        choices.nth(1).wait_for()
        people, chosen, refined = choices.all(), [], []
        for number in range(options.clicks + 1):
            chosen.append(people[number % len(people)].evaluate(_TIMED_CLICK))
            refined.append(page.get_by_role("button", name="Same").first.evaluate(_TIMED_CLICK))
        print(page.locator(".headline + p").inner_text(), f"Load {os.getloadavg()[0]:.1f}.")
    for name, (first, *times) in {"Choosing someone": chosen, "Confirming a match": refined}.items():
        median, high = np.percentile(times, [50, 95])
        print(f"{name}: {median:.0f} ms at the median, {high:.0f} ms for 95%, {first:.0f} ms the first time.")


if __name__ == "__main__":
    main()

"""What a watchlist costs indexing, and how often its entries raise false alerts on Market-1501."""

import argparse
import secrets
import statistics
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import batched
from pathlib import Path
from unittest.mock import patch

import resight
from benchmarks.footage import pets
from benchmarks.journeys import Market, Seen, Site
from resight.embedded.backend import EmbeddedBackend
from resight.inference.embedding import unit
from resight.inference.models import Models
from resight.likeness import COHORT
from resight.matcher.spaces import embedders_for
from resight.matcher.stage import MatcherStage
from resight.pictures import encode_jpeg, read_picture
from resight.samples import __file__ as samples
from resight.v1.topics_pb2 import SightingEvent, Source, Tracklet, View
from resight.v1.types_pb2 import KIND_PERSON, Embedding
from resight.watching.lookout import Lookout
from resight.watching.stored import Crops, Embeddings, Entry
from resight.watching.watchlist import Watchlist, watching_file
from resight.wire import SECOND

ENTRIES = 1000
CROP = encode_jpeg(read_picture(Path(samples).with_name("people-0100.jpg")), longest_side=32)


def watch_for(folder: Path, space: str, people: list[Seen]) -> Watchlist:
    """Each by one view, and labelled by its place."""
    watchlist, now = Watchlist(watching_file(folder)), datetime.now(UTC)
    for place, seen in enumerate(people):
        entry = Entry(
            id=secrets.token_hex(6),
            label=str(place),
            reason="benchmark",
            kinds=["person"],
            cameras=[],
            sighting_ids=[],
            made_by="benchmark",
            created=now,
            expires=now + timedelta(1),
            averaged=False,
        )
        watchlist.add(entry, Crops(examples=[[CROP]]), Embeddings(by_space={space: seen.views[0].tobytes()}))
    return watchlist


def event_of(seen: Seen, id: str, camera: str, space: str, *, revision: int = 2) -> SightingEvent:
    """The first revision has one view, and the second has them all."""
    tracklet = Tracklet(
        id=id,
        revision=revision,
        kind=KIND_PERSON,
        first_seen_ns=int(seen.first * SECOND),
        last_seen_ns=int(seen.last * SECOND),
        views=[View(crop_jpeg=CROP)],
    )
    vector = seen.views[0] if revision == 1 else unit(seen.views.mean(0))
    return SightingEvent(
        source=Source(id=camera, camera=camera, live=True),
        sighting={"tracklet": tracklet, "embedding": Embedding(space=space, vector=vector.tolist())},
    )


def false_alerts(site: Site, folder: Path) -> None:
    """The test part's 4.7 hours pass through a gallery as one day, with an entry for each of its people."""
    bundles, space = embedders_for(folder, None, settle=True), site.manifest.fingerprint
    people = [site.sightings[place] for place in site.queries.values()]
    watchlist = watch_for(folder, space, people)
    lookout = Lookout(watchlist, lambda: bundles, Models())
    by_id = {secrets.token_hex(16): seen for seen in sorted(site.sightings, key=lambda seen: seen.first)}
    with patch("resight.watching.traffic._RECOUNT_SECONDS", 0.5):  # since time passes quickly here
        for some in batched(by_id.items(), 100, strict=False):
            for revision in 1, 2:
                events = [event_of(seen, id, seen.camera, space, revision=revision) for id, seen in some]
                MatcherStage(folder).process(events)
                lookout.look(folder)
    pairs = [(int(alert.label), by_id[alert.sighting_id]) for alert in watchlist.alerts(after=0)]
    false = [n for n, seen in pairs if seen.identity != people[n].identity]
    found = {
        n for n, seen in pairs if seen.identity == people[n].identity and seen.camera != people[n].camera
    }
    print(
        f"{len(people)} entries, {len(by_id):,} sightings: {len(set(false)) / len(people):.1%} of entries "
        f"raised a false alert ({len(false)} alerts), and {len(found) / len(people):.1%} a true one in "
        "another camera."
    )


def false_matches(site: Site) -> None:
    """For comparison: one search for each of them, with their own sightings taken away."""
    threshold = site.manifest.threshold_among(len(site.sightings), "person")
    misled = [
        site.scores(site.sightings[place].views[0])[site.identities != identity].max() >= threshold
        for identity, place in site.queries.items()
    ]
    print(f"{statistics.fmean(misled):.1%} of searches among them all have a false match.")


def cost(site: Site, root: Path, detector: str | None, runs: int) -> None:
    """Each camera starts with a full cohort, which is what costs a watchlist most."""
    space, spent = site.manifest.fingerprint, []
    look = EmbeddedBackend._look

    def timed(backend: EmbeddedBackend) -> None:
        start = time.thread_time()
        look(backend)
        spent.append(time.thread_time() - start)

    print("\n| Entries | CPU seconds, each run | Median | Of which the watchlist's |\n|--:|---|--:|--:|")
    folders = {entries: root / str(entries) for entries in (0, ENTRIES)}
    for entries, folder in folders.items():
        embedders_for(folder, None, settle=True)
        for run in range(runs):
            earlier = site.sightings[:COHORT]
            MatcherStage(folder).process(
                [event_of(s, secrets.token_hex(16), str(run), space) for s in earlier]
            )
        watch_for(folder, space, site.sightings[-entries:] if entries else [])
    totals, own = {entries: [] for entries in folders}, {entries: [] for entries in folders}
    with patch.object(EmbeddedBackend, "_look", timed):
        for run in range(runs):
            for entries, folder in folders.items():
                with resight.open(folder, detector=detector) as gallery:
                    gallery.detect(CROP), gallery.embed([CROP])  # loads the engines
                    spent.clear()
                    start = time.process_time()
                    gallery.index(pets().path, camera=str(run), fps=7)
                    totals[entries].append(time.process_time() - start)
                    own[entries].append(sum(spent))
    for entries, seconds in totals.items():
        each, median = ", ".join(f"{value:.1f}" for value in seconds), statistics.median(seconds)
        print(f"| {entries:,} | {each} | {median:.1f} | {statistics.median(own[entries]):.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, metavar="DIR")
    parser.add_argument("--only", choices=("alerts", "cost"))
    parser.add_argument("--detector", metavar="MODEL", help="the faster, the larger the watchlist's share")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    market = Market(options.dataset)
    site = Site(market, market.part("test"))
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "cost":
            false_alerts(site, Path(scratch, "alerts"))
            false_matches(site)
        if options.only != "alerts":
            cost(site, Path(scratch), options.detector, options.runs)


if __name__ == "__main__":
    main()

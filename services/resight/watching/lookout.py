"""Compares what galleries have newly stored with the watchlist, and raises alerts.

It follows a gallery rather than standing in its way, and moves its place only once the alerts are stored. So
a crash or an outage delays an alert but never loses it, and the watchlist drops those that come twice.
"""

import hashlib
import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from resight.embedded.searching import mean
from resight.inference.bundle import Bundle
from resight.inference.models import Models
from resight.matcher.database import transaction
from resight.pictures import decode_picture
from resight.v1.matcher_pb2 import SightingRecord
from resight.vocabulary import KINDS, Kind
from resight.watching.panel import Panel
from resight.watching.stored import Alert, Embeddings, Entry
from resight.watching.traffic import DailyTraffic, search_size
from resight.watching.watchlist import Watchlist
from resight.wire import unpack_kind

log = logging.getLogger(__name__)

_PLACE = (
    "watching",
    "key",
)  # in the gallery's own registry, so that it is lost or restored along with the rows
_ROWS_AT_ONCE = 4096


class Lookout:
    def __init__(
        self, watchlist: Watchlist, bundles: Callable[[], Mapping[Kind, Bundle]], models: Models
    ) -> None:
        self._watchlist, self._bundles, self._models = watchlist, bundles, models
        self._traffic = DailyTraffic(watchlist.store)
        self._edition = ""
        self._entries: list[Entry] = []
        self._panels: dict[Kind, Panel] = {}
        self._arranged = False
        self._turn = threading.Lock()

    def tend(self) -> None:
        with self._turn:
            self._refresh()
            self._watchlist.drop_expired(self._entries)

    def look(self, folder: Path) -> bool:
        """False if some sightings must wait for their vectors, as after a change of embedder."""
        with self._turn:
            while self._refresh():
                with transaction(folder) as database:
                    rows = database.execute(
                        "SELECT key, grey, record FROM sightings WHERE key > coalesce("
                        "(SELECT CAST(value AS INTEGER) FROM registry WHERE (section, key) = (?, ?)), 0) "
                        "ORDER BY key LIMIT ?",
                        (*_PLACE, _ROWS_AT_ONCE),
                    ).fetchall()
                    if not rows:
                        break
                    alerts, reached = self._compare(database, rows)
                if alerts and not self._raise(alerts):
                    continue
                if reached:
                    with transaction(folder, write=True, create=False) as database:
                        database.execute("REPLACE INTO registry VALUES (?, ?, ?)", (*_PLACE, b"%d" % reached))
                if reached != rows[-1]["key"] or len(rows) < _ROWS_AT_ONCE:
                    return bool(reached == rows[-1]["key"])
        return True

    def _refresh(self) -> bool:
        """Whether there is any entry."""
        if (edition := self._watchlist.head().edition) != self._edition:
            self._entries, self._edition, self._arranged = self._watchlist.entries(), edition, False
            if not self._entries:
                self._panels.clear()
        return bool(self._entries)

    def _raise(self, alerts: list[Alert]) -> bool:
        new = self._watchlist.raise_alerts(alerts, edition=self._edition)
        for alert in new or ():
            log.info("Alert %d: camera %r has a match for %r.", alert.number, alert.camera, alert.label)
        return new is not None

    def _compare(self, database: sqlite3.Connection, rows: list[sqlite3.Row]) -> tuple[list[Alert], int]:
        """The alerts, and the key of the last row that is dealt with."""
        self._arrange(self._bundles())
        alerts: list[Alert] = []
        reached, oldest = 0, self._entries[0].created
        for key, grey, stored in rows:
            record = SightingRecord.FromString(stored)
            panel = self._panels[unpack_kind(record.kind)]
            if panel.entries and record.indexed.ToDatetime(UTC) >= oldest:
                vector = database.execute(
                    "SELECT vector FROM vectors WHERE (sighting, space) = (?, ?)",
                    (key, panel.manifest.fingerprint),
                ).fetchone()
                if vector is None:
                    break
                self._traffic.note(database, record.camera, panel.kind, record.last_seen.ToNanoseconds())
                scores = panel.scores(database, record.camera, bool(grey), np.frombuffer(vector[0], "<f4"))
                near = np.flatnonzero(scores >= panel.manifest.threshold_among(search_size(0), panel.kind))
                alerts += self._alerts(panel, record, [(panel.entries[n], float(scores[n])) for n in near])
            reached = key
        return alerts, reached

    def _alerts(
        self, panel: Panel, record: SightingRecord, near: list[tuple[Entry, float]]
    ) -> Iterator[Alert]:
        traffic = self._traffic.by_camera(panel.kind) if near else {}
        for entry, score in near:
            met = sum(traffic.get(camera, 0) for camera in entry.cameras or traffic)
            threshold = panel.manifest.threshold_among(search_size(met), panel.kind)
            if (
                score >= threshold
                and entry.created <= record.indexed.ToDatetime(UTC) < entry.expires
                and (not entry.cameras or record.camera in entry.cameras)
                and record.sighting_id not in entry.sighting_ids
            ):
                yield Alert(
                    id=hashlib.sha256(f"{entry.id} {record.sighting_id}".encode()).hexdigest()[:32],
                    raised=datetime.now(UTC),
                    watch_id=entry.id,
                    label=entry.label,
                    sighting_id=record.sighting_id,
                    camera=record.camera,
                    kind=panel.kind,
                    first_seen=record.first_seen.ToDatetime(UTC),
                    score=score,
                    threshold=threshold,
                )

    def _arrange(self, bundles: Mapping[Kind, Bundle]) -> None:
        for kind in KINDS:
            if kind not in self._panels or self._panels[kind].manifest != bundles[kind].manifest:
                self._panels[kind], self._arranged = Panel(kind, bundles[kind].manifest), False
        if not self._arranged:
            vectors = self._vectors(bundles)
            for kind, panel in self._panels.items():
                own = [entry for entry in self._entries if kind in entry.kinds and entry.id in vectors]
                panel.update(own, [vectors[entry.id][panel.manifest.fingerprint] for entry in own])
            self._arranged = True

    def _vectors(self, bundles: Mapping[Kind, Bundle]) -> dict[str, dict[str, bytes]]:
        """By entry and space. An entry that was made with another embedder is embedded again."""
        stored, vectors = self._watchlist.embeddings([entry.id for entry in self._entries]), {}
        for entry in self._entries:
            wanted = {bundles[kind].manifest.fingerprint: bundles[kind] for kind in entry.kinds}
            if entry.id in stored and stored[entry.id].by_space.keys() == wanted.keys():
                vectors[entry.id] = stored[entry.id].by_space
            elif crops := self._watchlist.crops([entry.id]).get(entry.id):
                vectors[entry.id] = {
                    space: self._embed(each, crops.examples) for space, each in wanted.items()
                }
                self._watchlist.replace_embeddings(entry.id, Embeddings(by_space=vectors[entry.id]))
        return vectors

    def _embed(self, bundle: Bundle, examples: list[list[bytes]]) -> bytes:
        model = self._models.embedder(bundle)
        each = [mean([*model.embed(map(decode_picture, views))]) for views in examples]
        return mean(each).astype("<f4").tobytes()

"""A site's entries and their alerts, in a store that several processes share."""

import secrets
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import batched
from pathlib import Path

import msgspec

from resight.errors import InputError
from resight.registry.state_file import State, StateFile, Writes
from resight.v1 import watch_pb2
from resight.vocabulary import MAX_WATCHES
from resight.watching.stored import Alert, Crops, Embeddings, Entry, Head

POLL_SECONDS = 0.5
KEPT = timedelta(days=7)  # an entry that has expired, so that its alerts can still be read

_HEAD = "watching", "head"
_ENTRIES, _CROPS, _EMBEDDINGS, _ALERTS = "watches", "watch-crops", "watch-embeddings", "alerts"
_ALERTS_AT_ONCE = 1000


def watching_file(folder: Path) -> StateFile:
    return StateFile(folder / "watching.sqlite")


class Watchlist:
    def __init__(self, store: State) -> None:
        self.store = store

    def head(self) -> Head:
        return _head(self.store.get(*_HEAD))

    def entries(self) -> list[Entry]:
        return sorted(map(Entry.decode, self.store.items(_ENTRIES).values()), key=lambda each: each.created)

    def crops(self, ids: list[str]) -> dict[str, Crops]:
        return {id: Crops.decode(value) for id, value in self.store.get_many(_CROPS, ids).items()}

    def embeddings(self, ids: list[str]) -> dict[str, Embeddings]:
        return {id: Embeddings.decode(value) for id, value in self.store.get_many(_EMBEDDINGS, ids).items()}

    def add(self, entry: Entry, crops: Crops, embeddings: Embeddings) -> None:
        def writes() -> Writes:
            if len(self.store.items(_ENTRIES)) >= MAX_WATCHES:
                raise InputError(f"A watchlist holds at most {MAX_WATCHES:,} entries; remove some.")
            parts = {_ENTRIES: entry, _CROPS: crops, _EMBEDDINGS: embeddings}
            return {(section, entry.id): part.encode() for section, part in parts.items()}

        self._edit(writes)

    def replace_embeddings(self, id: str, embeddings: Embeddings) -> None:
        """Does nothing if the entry has gone meanwhile."""
        if old := self.store.get(_EMBEDDINGS, id):
            self.store.swap(_EMBEDDINGS, id, old, embeddings.encode())

    def list_watches(self, request: watch_pb2.ListWatchesRequest) -> watch_pb2.ListWatchesResponse:
        response = watch_pb2.ListWatchesResponse(watches=[entry.pack() for entry in self.entries()])
        if request.with_thumbnails:
            for some in batched(response.watches, 64, strict=False):
                crops = self.crops([watch.id for watch in some])
                for watch in some:
                    watch.thumbnail_jpeg = crops[watch.id].examples[0][0] if watch.id in crops else b""
        return response

    def remove_watch(self, request: watch_pb2.RemoveWatchRequest) -> watch_pb2.RemoveWatchResponse:
        entry = self._entry(request.id)
        self._remove(lambda: self._without([entry.id]))
        return watch_pb2.RemoveWatchResponse(watch=entry.pack())

    def drop_expired(self, entries: Iterable[Entry]) -> None:
        long_ago = datetime.now(UTC) - KEPT
        if ids := [entry.id for entry in entries if entry.expires < long_ago]:
            self._remove(lambda: self._without(ids))

    def forget(self, sighting_ids: Collection[str], *, sparing: Collection[str] = ()) -> None:
        """Drops the entries made from these sightings, and the alerts of either, leaving no byte on disk.

        Remove the sightings from the gallery first, or one may raise its alert again. `sparing` names the
        entries that show someone else, who once had the same id.
        """
        gone = set(sighting_ids)

        def writes() -> Writes:
            made = (each.id for each in self.entries() if gone & set(each.sighting_ids))
            removals = self._without(id for id in made if id not in sparing)
            for alert in self.alerts(after=0):
                if alert.sighting_id in gone:
                    removals[_ALERTS, str(alert.number)] = None
                    removals[_alerted(alert.watch_id), alert.sighting_id] = None
            return removals

        if self.store.get(*_HEAD):
            self._remove(writes)

    def recrop(self, entry: Entry, crops: Mapping[str, list[bytes]]) -> None:
        """Replaces the entry's copies of these sightings' crops. Scrub the store afterwards."""
        while stored := self.store.get(_CROPS, entry.id):
            examples = Crops.decode(stored).examples
            for place, id in enumerate(entry.sighting_ids, -len(entry.sighting_ids)):
                examples[place] = crops.get(id, examples[place])
            if self.store.swap(_CROPS, entry.id, stored, Crops(examples=examples).encode()):
                return

    def raise_alerts(self, alerts: Collection[Alert], *, edition: str) -> list[Alert] | None:
        """Returns those that are new; or None, storing nothing, if they were found under an older edition."""
        while True:
            head = _head(stored := self.store.get(*_HEAD))
            if head.edition != edition:
                return None
            unknown = [a for a in alerts if not self.store.get(_alerted(a.watch_id), a.sighting_id)]
            new = [msgspec.structs.replace(a, number=n) for n, a in enumerate(unknown, head.last_alert + 1)]
            writes = {_HEAD: Head(edition=edition, last_alert=head.last_alert + len(new)).encode()}
            for alert in new:
                writes[_ALERTS, str(alert.number)] = alert.encode()
                writes[_alerted(alert.watch_id), alert.sighting_id] = b"%d" % alert.number
            if not new or self.store.write_if(*_HEAD, stored, writes):
                return new

    def alerts(self, *, after: int, through: int | None = None) -> Iterator[Alert]:
        last = self.head().last_alert if through is None else through
        for keys in batched(map(str, range(after + 1, last + 1)), _ALERTS_AT_ONCE, strict=False):
            stored = self.store.get_many(_ALERTS, keys)
            yield from (Alert.decode(stored[key]) for key in keys if key in stored)

    def read_alerts(self, request: watch_pb2.ReadAlertsRequest) -> Iterator[watch_pb2.ReadAlertsResponse]:
        if request.watch_id:
            self._entry(request.watch_id)
        after, head = request.after, self.head()
        if after > head.last_alert:  # or the caller would miss those up to its number
            raise InputError(f"There has been no alert {after}; the last was {head.last_alert}.")
        while True:
            for alert in self.alerts(after=after, through=head.last_alert):
                if request.watch_id in ("", alert.watch_id):
                    yield watch_pb2.ReadAlertsResponse(alert=alert.pack())
            if not request.follow:
                return
            # It also lets a server notice a caller or a token that has gone.
            yield watch_pb2.ReadAlertsResponse(edition=head.edition)
            time.sleep(POLL_SECONDS)
            after, head = head.last_alert, self.head()

    def _entry(self, id: str) -> Entry:
        if not (stored := self.store.get(_ENTRIES, id)):
            raise InputError(f"The watchlist has no entry {id[:60]!r}; see `resight watch list`.")
        return Entry.decode(stored)

    def _without(self, ids: Iterable[str]) -> dict[tuple[str, str], None]:
        places = []
        for id in ids:
            places += [(section, id) for section in (_ENTRIES, _CROPS, _EMBEDDINGS)]
            for sighting_id, number in self.store.items(_alerted(id)).items():
                places += [(_alerted(id), sighting_id), (_ALERTS, number.decode())]
        return dict.fromkeys(places)

    def _remove(self, removals: Callable[[], Writes]) -> None:
        self._edit(removals)
        self.store.scrub()

    def _edit(self, writes: Callable[[], Writes]) -> None:
        while True:
            stored = self.store.get(*_HEAD)
            head = Head(edition=secrets.token_hex(8), last_alert=_head(stored).last_alert)
            if self.store.write_if(*_HEAD, stored, {**writes(), _HEAD: head.encode()}):
                return


def _head(stored: bytes | None) -> Head:
    return Head.decode(stored) if stored else Head()


def _alerted(watch_id: str) -> str:
    """The section that holds the numbers of an entry's alerts, by their sightings."""
    return f"alerted:{watch_id}"

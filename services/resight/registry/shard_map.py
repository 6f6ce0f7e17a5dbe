"""Which matcher answers for each partition, and which one should. They differ while a partition moves."""

import secrets
from collections import Counter
from collections.abc import Callable

import msgspec

from resight.errors import InputError
from resight.registry.store import Store

_PLACE = "shards", "map"


class ShardMap(msgspec.Struct):
    identity: str = ""  # new if the store has lost the map
    version: int = 0
    matchers: list[str] = []
    owners: dict[int, str] = {}
    targets: dict[int, str] = {}

    def by_owner(self) -> dict[str, list[int]]:
        names = sorted({*self.owners.values()})
        return {name: [p for p, owner in sorted(self.owners.items()) if owner == name] for name in names}

    def wanted_by(self, name: str) -> set[int]:
        return {
            p for places in (self.owners, self.targets) for p, matcher in places.items() if matcher == name
        }

    def join(self, name: str, partitions: int) -> None:
        if name not in self.matchers:
            self.matchers.append(name)
            self._balance(partitions)

    def remove(self, name: str) -> None:
        """It goes on answering, if it can, until others have read its partitions."""
        if name not in self.matchers:
            raise InputError(f"There is no matcher {name!r}; there are {', '.join(self.matchers) or 'none'}.")
        if len(self.matchers) == 1:
            raise InputError(f"{name} is the only matcher; start another before removing it.")
        self.matchers.remove(name)
        self._balance(len(self.owners))

    def take_over(self, name: str, partitions: list[int]) -> None:
        self.owners |= {p: name for p in partitions if self.targets.get(p) == name}

    def _balance(self, partitions: int) -> None:
        """Evens the shares with the fewest moves."""
        self.targets = {p: name for p, name in self.targets.items() if name in self.matchers}
        while True:
            shares = Counter(self.targets.values())
            emptiest, fullest = (pick(self.matchers, key=shares.__getitem__) for pick in (min, max))
            movable = [p for p in range(partitions) if p not in self.targets]
            if not movable and shares[fullest] - shares[emptiest] <= 1:
                break
            movable = movable or [p for p, name in self.targets.items() if name == fullest]
            self.targets[movable[0]] = emptiest
        self.owners = self.targets | self.owners


def read_map(store: Store) -> ShardMap:
    return msgspec.json.decode(store.get(*_PLACE) or b"{}", type=ShardMap)


def change_map(store: Store, change: Callable[[ShardMap], None]) -> ShardMap:
    while True:
        stored = store.get(*_PLACE)
        shards = msgspec.json.decode(stored or b"{}", type=ShardMap)
        change(shards)
        shards.identity, shards.version = shards.identity or secrets.token_hex(8), shards.version + 1
        if store.swap(*_PLACE, stored, msgspec.json.encode(shards)):
            return shards

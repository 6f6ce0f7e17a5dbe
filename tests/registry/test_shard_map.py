import random
from collections import Counter

import pytest

from resight.registry.shard_map import ShardMap


@pytest.mark.parametrize("seed", range(5))
def test_shares_stay_even_and_only_what_must_move_does(seed):
    chance, shards, partitions = random.Random(seed), ShardMap(), 5 + 3 * seed
    shards.join("first", partitions)
    for number in range(30):
        before, owners = dict(shards.targets), dict(shards.owners)
        if len(shards.matchers) > 1 and chance.random() < 0.45:
            shards.remove(changed := chance.choice(shards.matchers))
        else:
            shards.join(changed := str(number), partitions)
        shares = Counter(shards.targets.values())
        assert shards.owners == owners and sorted(shards.targets) == list(range(partitions))
        assert max(shares.values()) - min(shares[name] for name in shards.matchers) <= 1
        assert all(changed in (before[p], name) for p, name in shards.targets.items() if before[p] != name)
        shards.take_over(taker := chance.choice(shards.matchers), list(range(partitions)))
        assert all(shards.owners[p] == (taker if shards.targets[p] == taker else owners[p]) for p in owners)

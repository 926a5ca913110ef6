"""Random join trees over timed, static and window views, offline and online, against the oracle.

TIFFIN_EXAMPLES=1000 searches for longer.
"""

import math
import os
from random import Random

import pytest

from .oracle import Node, View, Window, WindowView
from .repository import view
from .tables import HOUR, hour, iso, to_rows, to_table

SEEDS = range(int(os.environ.get("TIFFIN_EXAMPLES", "8")))
KEYS = {"a": "Int64", "b": "String", "c": "Int64"}
# Every view has all of these: some as its keys, and the rest as features.
COLUMNS = KEYS | {"spare": "Int64", "value": "Int64"}
KNOWN = {"Int64": [0, 1, 2**53 + 1], "String": ["", "x", "y"]}
DANGLING = {"Int64": 2**53, "String": "z"}
FILTERS = {
    "value > 0": lambda row: row["value"] is not None and row["value"] > 0,
    "value IN (0, 1) OR b = 'x'": lambda row: row["value"] in (0, 1) or row["b"] == "x",
    "a <> 1": lambda row: row["a"] not in (None, 1),
}
END = hour(5)


class Forest:
    """Random views whose foreign keys change over time, and random trees of them."""

    def __init__(self, repo, seed):
        self.repo, self.random = repo, Random(seed)
        self.views, self.definitions = {}, []
        kinds = ["timed", "static", "window", *self.random.choices(["timed", "window"], k=2)]
        self.random.shuffle(kinds)
        for number, keys in enumerate([["a"], ["b"], ["c"], ["a"], ["b", "c"]]):
            self.add_view(f"v{number}", keys, kinds[number])
        self.nodes = 0

    def value(self, dtype):
        return self.random.choices([*KNOWN[dtype], DANGLING[dtype], None], [5, 5, 5, 1, 1])[0]

    def time(self):
        return hour(self.random.randint(-4, 4))

    def add_view(self, name, keys, kind):
        features = [column for column in COLUMNS if column not in keys]
        rows = [
            {column: self.value(dtype) for column, dtype in COLUMNS.items()} | {"at": self.time()}
            for _ in range(25 * len(keys))
        ]
        rows = [row for row in rows if all(row[key] != DANGLING[KEYS[key]] for key in keys)]
        path = f"{name}.parquet"
        self.repo.write(path, rows, COLUMNS | ({} if kind == "static" else {"at": "UnixTimestamp"}))
        ttl = self.random.choice([None, 3]) if kind == "timed" else None
        definition = view(path, name=name, keys=keys, ttl=ttl and f"{ttl}h")
        if kind == "window":
            windows = {column: Window("last", column, 4 * HOUR) for column in features}
            definition["aggregations"] = [
                {"name": column, "column": column, "function": "last", "time_window": "4h"}
                for column in features
            ]
            self.views[name] = WindowView(keys, windows, rows)
        else:
            rows = [row | {"at": -math.inf} for row in rows] if kind == "static" else rows
            self.views[name] = View(keys, features, rows, ttl and ttl * HOUR)
        self.definitions.append(definition)

    def tree(self, depth=0):
        """Its definition, and its oracle."""
        random, name = self.random, self.random.choice(list(self.views))
        keys = self.views[name].keys
        offered = [column for column in COLUMNS if column not in keys]
        written = {"view": name}

        features = random.sample(offered, random.randint(0 if depth < 2 else 1, 3))
        if features and random.random() < 0.3:
            written["except"] = [column for column in offered if column not in features]
            features = [column for column in offered if column in features]
        else:
            written["features"] = features

        on = {key: key for key in keys}
        if depth and (way := random.choice([None, "on", "left_on"])) == "on":
            written["on"] = keys
        elif depth and way:
            on = {key: key if key == "b" else random.choice(["a", "c", "spare"]) for key in keys}
            written |= {"left_on": list(on.values())[::-1], "right_on": keys[::-1]}

        self.nodes += 1
        written["prefix"] = f"n{self.nodes}_"
        if random.random() < 0.3:
            written["filter"] = random.choice(list(FILTERS))
        count = random.randint(1 if depth < 2 else 0, 2) if depth < 4 else 0
        children = [self.tree(depth + 1) for _ in range(count)]
        written["joins"] = [child for child, _ in children]
        keeps, below = FILTERS.get(written.get("filter")), tuple(node for _, node in children)
        node = Node(self.views[name], features, on, written["prefix"], keeps, below, not depth)
        return written, node

    def apply(self):
        """Returns each service's name and oracle."""
        trees = {f"tree{number}": self.tree() for number in range(4)}
        services = [{"name": name, "features": [written]} for name, (written, _) in trees.items()]
        self.repo.apply(*self.definitions, feature_services=services)
        return [(self.repo.store.get_feature_service(name), trees[name][1]) for name in trees]

    def entities(self, root, count):
        return [{key: self.value(KEYS[key]) for key in root.on} for _ in range(count)]


@pytest.mark.parametrize("seed", SEEDS)
def test_training_whole_and_in_slices(repo, seed):
    forest = Forest(repo, seed)
    services = forest.apply()
    stores = [repo.store, repo.open(offline_store={"memory_limit": "8KB"})]
    for number, (service, root) in enumerate(services):
        entities = [e | {"event_timestamp": forest.time()} for e in forest.entities(root, 40)]
        dtypes = {key: KEYS[key] for key in root.on} | {"event_timestamp": "UnixTimestamp"}
        job = stores[number % 2].get_historical_features(to_table(entities, dtypes), service)
        expected = [
            entity | root.vector(entity, entity["event_timestamp"])
            for entity in entities
            if root.row(entity, entity["event_timestamp"], None)
        ]
        assert in_order(to_rows(job.to_arrow())) == in_order(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_serving(served, seed):
    forest = Forest(served, seed)
    services = forest.apply()
    served.load(END)
    for service, root in services:
        for now in [forest.time(), hour(4), END]:
            entities = forest.entities(root, 12)
            expected = [root.vector(entity, now, END) for entity in entities]
            assert in_order(service.get_feature_vectors(entities, at=iso(now))) == in_order(
                expected
            )


def in_order(rows):
    return [list(row.items()) for row in rows]

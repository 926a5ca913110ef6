"""Windows over random streams of events, offline and online, against the oracle.

TIFFIN_EXAMPLES=1000 searches for longer.
"""

import os
from fractions import Fraction
from random import Random

import pytest

from .oracle import FUNCTIONS, Window, WindowView
from .repository import view
from .tables import HOUR, MAY, SECOND, iso, to_rows, to_table

SEEDS = range(int(os.environ.get("TIFFIN_EXAMPLES", "10")))
# Each is an instant and a step. Times are within 10 steps of the instant, and so never dropped.
CLOCKS = [(MAY, HOUR), (MAY, 61 * SECOND), (MAY, 1), (0, SECOND), (0, HOUR)]
KEYS = {"Int64": [0, -1, 2**53 + 1], "String": ["", "a", "ab"]}
VALUES = {
    "units": ("Int64", [0, 1, -7, 250, 2**53 + 1]),
    "small": ("Int32", [0, 3, -4, 2**31 - 1]),
    "amount": ("Float64", [0.0, 0.1, -2.5, 19.99, 1e6 + 0.01]),
    "offset": ("Float64", [1e6 + 0.25, 1e6 + 0.5, 1e6 + 1]),  # Its squares lose its variance.
    "city": ("String", ["", "Oslo", "oslo", "Zürich", "x" * 300]),
}
NUMBERS = ["units", "small", "amount", "offset"]
PREDICATES = {
    "amount > 0.1": lambda e: e["amount"] is not None and e["amount"] > 0.1,
    "city IS NULL OR small = 3": lambda e: e["city"] is None or e["small"] == 3,
    "city NOT IN ('Oslo', '')": lambda e: e["city"] not in (None, "Oslo", ""),
    "NOT (units BETWEEN 0 AND 250)": lambda e: e["units"] not in (None, 0, 1, 250),
    "city LIKE '_slo'": lambda e: e["city"] in ("Oslo", "oslo"),
}


class Stream:
    """A random window view, and its events so far."""

    def __init__(self, repo, seed, event_id=None):
        self.repo, self.random, self.event_id = repo, Random(seed), event_id
        random = self.random
        self.origin, self.step = CLOCKS[seed % len(CLOCKS)]
        self.keys = {
            name: random.choice(list(KEYS)) for name in ["id", "zone"][: 1 + seed % 3 // 2]
        }
        self.times = ["at", "created"][: random.randint(1, 2)]
        self.dtypes = self.keys | dict.fromkeys(self.times, "UnixTimestamp") | {"serial": "Int64"}
        self.dtypes |= {name: dtype for name, (dtype, _) in VALUES.items()}
        self.windows, self.aggregations = {}, []
        for function in [*FUNCTIONS, *random.choices(list(FUNCTIONS), k=6)]:
            self.add_window(function)
        self.filed, self.pushed, self.files, self.serial = [], [], 0, 0

    def add_window(self, function):
        random, name = self.random, f"{function}_{len(self.windows)}"
        takes_any = function in ("count", "count_distinct", "first", "last")
        column = random.choice(list(VALUES) if takes_any else NUMBERS)
        if function == "count":
            column = self.maybe(column, 0.5)
        if function in ("var", "std") and column == "units":
            column = "offset"
        length = random.choice([1, 2, 5, 30]) * self.step
        closed, where = (
            random.choice(["left", "right"]),
            self.maybe(random.choice([*PREDICATES]), 0.6),
        )
        self.windows[name] = Window(function, column, length, closed, PREDICATES.get(where))
        written = {"name": name, "function": function, "column": column, "closed": closed}
        written |= {"time_window": f"{length / SECOND:.9f}", "where": where}
        self.aggregations.append({key: value for key, value in written.items() if value})

    def maybe(self, value, nulls=0.1):
        return None if self.random.random() < nulls else value

    def time(self):
        """Most are whole steps, so that they tie with each other and with the ends of windows."""
        jitter = self.random.choice([0, 0, 0, 1, -1, self.random.randrange(self.step)])
        return self.origin + self.random.randint(-9, 9) * self.step + jitter

    def key(self, nulls):
        def choose(dtype):
            return self.maybe(self.random.choices(KEYS[dtype], [8, 3, 1])[0], nulls)

        return {name: choose(dtype) for name, dtype in self.keys.items()}

    def event(self, nulls):
        """A new one; or, with an event_id, perhaps an earlier one again, as it was or corrected."""
        self.serial += 1
        row = {name: self.maybe(self.random.choice(pool)) for name, (_, pool) in VALUES.items()}
        times = {"at": self.maybe(self.time(), nulls), "created": self.maybe(self.time(), 0.3)}
        row |= self.key(nulls) | {name: times[name] for name in self.times}
        earlier = self.oracle().events() if self.event_id else []
        if not earlier or self.random.random() < 0.7:
            return row | {"serial": self.serial}
        again = self.random.choice(earlier)
        kept = self.random.choice([again, ["serial", "at", *self.keys], ["serial", *self.keys]])
        return row | {name: again[name] for name in kept}

    def add_file(self):
        start = len(self.filed)
        for _ in range(self.random.choice([3, 30, 120])):
            self.filed.append(self.event(nulls=0.05))
        self.files += 1
        self.repo.write(f"data/{self.files:02}.parquet", self.filed[start:], self.dtypes)

    def push(self):
        start = len(self.pushed)
        for _ in range(self.random.choice([1, 5, 30])):
            self.pushed.append(self.event(nulls=0))
        self.repo.push(self.pushed[start:], self.dtypes, online=True)

    def load(self):
        self.repo.load(self.origin + 11 * self.step)

    def apply(self):
        source = dict(
            zip(["timestamp_field", "created_timestamp_column"], self.times, strict=False)
        )
        definition = view(keys=self.keys, **source) | {"aggregations": self.aggregations}
        self.repo.apply(definition | ({"event_id": self.event_id} if self.event_id else {}))

    def oracle(self):
        return WindowView(list(self.keys), self.windows, self.filed + self.pushed, self.event_id)

    def features(self):
        return [f"v:{name}" for name in self.random.sample(list(self.windows), len(self.windows))]

    def check_training(self, store):
        entities = [
            self.key(nulls=0.05) | {"event_timestamp": self.maybe(self.time(), 0.05)}
            for _ in range(40)
        ]
        table = to_table(entities, self.keys | {"event_timestamp": "UnixTimestamp"})
        rows = to_rows(store.get_historical_features(table, self.features()).to_arrow())
        oracle = self.oracle()
        assert rows == [e | nearly(oracle.values(e, e["event_timestamp"])) for e in entities]

    def check_serving(self):
        oracle = self.oracle()
        for now in [self.time() for _ in range(5)] + [self.origin + 12 * self.step]:
            entities = [self.key(nulls=0.05) for _ in range(5)]
            response = self.repo.store.get_online_features(self.features(), entities, at=iso(now))
            assert to_rows(response.to_arrow()) == [
                entity | nearly(oracle.values(entity, now)) for entity in entities
            ]


def nearly(values):
    """Whole sums and all that is not computed must be exact, and the rest within 1e-9."""

    def loosened(name, value):
        is_real = isinstance(value, Fraction) and value.denominator > 1
        if value is not None and (is_real or name.startswith(("mean", "var", "std"))):
            return pytest.approx(float(value), rel=1e-9, abs=1e-12)
        return value

    return {name: loosened(name, value) for name, value in values.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_training_whole_and_in_slices(repo, seed):
    stream = Stream(repo, seed, event_id="serial" if seed % 2 else None)
    stream.add_file()
    stream.add_file()
    stream.apply()
    if stream.event_id:
        stream.push()
    stream.check_training(repo.store)
    stream.check_training(repo.open(offline_store={"memory_limit": "8KB"}))


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_every_row_of_a_source_is_served_once(served, seed):
    stream = Stream(served, seed)
    stream.add_file()
    stream.apply()
    stream.load()
    stream.check_serving()
    stream.add_file()
    stream.load()
    stream.load()
    stream.check_serving()


@pytest.mark.parametrize("seed", SEEDS)
def test_an_event_counts_once_by_whichever_paths_it_comes(served, seed):
    stream = Stream(served, seed, event_id="serial")
    stream.add_file()
    stream.apply()
    stream.load()
    for _ in range(5):
        if stream.random.random() < 0.3:
            stream.add_file()
            stream.load()
        else:
            stream.push()
        stream.check_serving()
    stream.check_training(served.store)

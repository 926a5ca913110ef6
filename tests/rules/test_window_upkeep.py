"""Window state under what happens to a view over time: replays, redefinitions and history."""

from random import Random

from .oracle import Window, WindowView
from .repository import view
from .tables import HOUR, SECOND, hour, iso, to_table
from .test_windows import EVENTS, SUM, window

FUNCTIONS = ["count", "sum", "min", "max", "first", "last", "count_distinct"]


def test_a_hot_key_played_forward_for_days(served):
    """Its tree is three levels deep, and sheds old events while late and moved ones land in it."""
    random = Random(1)
    windows = {f"{name}_{n}": Window(name, "x", n * HOUR) for name in FUNCTIONS for n in (1, 9)}
    aggregations = [
        {"name": name, "column": "x", "function": w.function, "time_window": w.length // SECOND}
        for name, w in windows.items()
    ]
    oracle = WindowView(["id"], windows, [], "serial")

    def events(count, now):
        rows = []
        for serial in range(len(oracle.rows), len(oracle.rows) + count):
            key, at = random.choices([1, 2], [50, 1])[0], now - random.randrange(1200) * 60 * SECOND
            serial -= random.choices([0, 1, 300], [20, 1, 1])[0]
            rows.append({"id": key, "at": at, "x": random.randrange(10**4), "serial": serial})
        oracle.rows += rows
        return rows

    served.write("data.parquet", events(3000, hour(0)), EVENTS)
    served.apply(window("serial") | {"aggregations": aggregations})
    served.load()
    features = [f"v:{name}" for name in windows]
    for now in map(hour, range(0, 120, 12)):
        served.push(events(random.choice([1, 40, 500]), now), EVENTS, online=True)
        at = now - random.randrange(600) * 60 * SECOND
        found = served.store.get_online_features(features, {"id": [1, 2]}, at=iso(at)).to_arrow()
        assert found.to_pylist() == [key | oracle.values(key, at) for key in [{"id": 1}, {"id": 2}]]
    assert served.statuses(1, feature="v:sum_1", at=hour(0)) == ["OUTSIDE_MAX_AGE"]


def test_a_redefined_window_is_absent_until_it_is_materialized(served):
    source = {"name": "live", "type": "push", "batch_source": {"path": "data.parquet"}}
    served.write("data.parquet", [(1, hour(0), 1, 1), (1, hour(99.5), 2, 2)], EVENTS)
    served.apply(window("serial") | {"source": source})
    served.push([(1, hour(99.75), 4, 3)], EVENTS, online=True)
    served.load()
    changes = [{"time_window": "100h"}, {"where": "x > 2"}, {"function": "count"}, {}]
    for change, expected in zip(changes, [7, 4, 2, 6], strict=True):
        served.apply(window("serial", **change) | {"source": source})
        assert served.serve(1, at=hour(100)) == [None]
        served.push([(1, hour(99.75), 4, 3)], EVENTS, online=True)
        assert served.serve(1, at=hour(100)) == [None]
        served.load()
        assert served.serve(1, at=hour(100)) == served.train((1, hour(100))) == [expected]


def windows_over_payments(repo):
    """Payments are keyed by their serial number, and summed by `id`."""
    schema = [{"name": name, "dtype": dtype} for name, dtype in EVENTS.items()]
    payments = {"name": "payments", "entities": ["serial"], "schema": schema}
    sums = {"name": "v", "entities": ["id"], "over": "payments", "aggregations": [SUM]}
    repo.apply(payments | {"timestamp_field": "at"}, sums | {"event_id": "serial"})
    return repo.store.get_feature_view("payments")


def payments(*rows):
    return to_table([dict(zip(EVENTS, row, strict=True)) for row in rows], EVENTS)


def both(repo):
    online = repo.serve(1, 2, at=hour(1))
    assert online == repo.train((1, hour(1)), (2, hour(1)))
    return online


def test_windows_follow_the_history_of_the_view_below(served):
    below = windows_over_payments(served)
    below.ingest(payments((1, hour(0), 1, 1), (2, hour(0), 2, 2)))
    second = below.ingest(payments((1, hour(0), 4, 3)))
    served.load()
    assert both(served) == [5, 2]
    served.store.write_to_online_store("payments", payments((2, hour(0), 8, 4)))
    assert both(served) == [5, 10]
    below.revert(second.version)
    assert both(served) == [1, 10]
    served.store.erase("serial", 2)
    assert both(served) == [1, 8]
    served.store.erase("id", 1)
    assert both(served) == [0, 8]
    served.load()
    assert both(served) == [0, 8]


def test_upkeep_of_a_window_view_leaves_the_view_below_alone(repo):
    below = windows_over_payments(repo)
    for serial in range(3):
        below.ingest(payments((1, hour(0), 1, serial)))
    repo.push([(2, hour(0), 2, 3)], EVENTS, view="payments")
    repo.store.gc()
    repo.store.purge("v")
    repo.load()
    assert both(repo) == [3, 2]
    repo.store.delete_feature_view("v")
    repo.store.gc()
    assert below.retrieve().to_arrow().num_rows == 4


def test_an_erased_row_of_a_source_leaves_the_windows_over_it(repo):
    repo.write("data.parquet", [(1, hour(0), 1, 1), (1, hour(0), 2, 2)], EVENTS)
    sums = {"name": "v", "entities": ["id"], "over": "payments", "aggregations": [SUM]}
    repo.apply(view("data.parquet", name="payments", keys=["serial"]), sums)
    repo.load()
    repo.store.erase("serial", 2)
    assert both(repo) == [1, 0]


def test_a_view_that_is_made_again_starts_afresh(served):
    served.write("data.parquet", [(1, hour(0), 1)])
    served.apply(window())
    served.load()
    served.apply(view("data.parquet"))
    served.load()
    assert served.serve(1) == [1]
    served.write("data.parquet", [(2, hour(0), 2)])
    served.apply(window())
    assert served.serve(1, 2, at=hour(1)) == [None, None]
    served.load()
    assert both(served) == [0, 2]

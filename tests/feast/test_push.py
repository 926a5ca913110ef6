"""Pushing, nested types and logging, from definitions written for Feast."""

import json
import subprocess
import sys
from datetime import datetime, timedelta, timezone

import pandas as pd
import pyarrow.dataset
import pytest

from tiffin import FeatureStore, PushMode

START = datetime(2024, 1, 1, tzinfo=timezone.utc)
HISTORY = "id,at,n\n0,2023-01-01T00:00:00Z,-1\n"

DEFINITIONS = """
    from feast import *
    from feast.feature_logging import LoggingConfig
    from feast.infra.offline_stores.file_source import FileLoggingDestination
    from feast.types import Array, Int32, Int64, Json, Map, String, Struct

    key = Entity(name="id", value_type=ValueType.INT64)
    history = FileSource(path="history.csv", timestamp_field="at")
    counts = FeatureView(
        name="counts", entities=[key], schema=[Field(name="n", dtype=Int64)],
        source=PushSource(name="events", batch_source=history),
    )
    nested = FeatureView(
        name="nested", entities=[key],
        schema=[
            Field(name="map", dtype=Map),
            Field(name="json", dtype=Json),
            Field(name="struct", dtype=Struct({"name": String, "ages": Array(Int32)})),
        ],
        source=PushSource(
            name="profiles", batch_source=FileSource(path="nested.csv", timestamp_field="at")
        ),
    )
    @on_demand_feature_view(sources=[nested], mode="python", singleton=True)
    def shown(row):
        return {"text": repr([row["map"], row["json"], row["struct"]])}

    logged = FeatureService(
        name="logged", features=[counts],
        logging_config=LoggingConfig(destination=FileLoggingDestination(path="logs")),
    )
"""


@pytest.fixture
def store(write, repo, run_tiffin):
    nested = "id,at,map,json,struct\n"
    write({"definitions.py": DEFINITIONS, "history.csv": HISTORY, "nested.csv": nested})
    run_tiffin("apply", cwd=repo)
    return FeatureStore(repo)


def online(store, *ids):
    return store.get_online_features(["counts:n"], {"id": ids}).to_dict()["n"]


PUSHER = """
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from tiffin import FeatureStore, PushMode

store, first, to = FeatureStore(), int(sys.argv[1]), PushMode[sys.argv[2]]

def push(n):
    at = datetime(2024, 1, 1) + timedelta(seconds=n)
    store.push("events", {"id": [n % 5 + 1], "at": [at], "n": [n]}, to=to)

with ThreadPoolExecutor(4) as pool:
    list(pool.map(push, reversed(range(first, 120, 3))))
"""


@pytest.mark.parametrize("to", PushMode)
def test_concurrent_pushers_lose_nothing(store, repo, to):
    commands = [[sys.executable, "-c", PUSHER, str(first), to.name] for first in range(3)]
    pushers = [subprocess.Popen(command, cwd=repo) for command in commands]
    assert [pusher.wait(60) for pusher in pushers] == [0, 0, 0]

    numbers = range(120)
    times = [START + timedelta(seconds=n) for n in numbers]
    entities = pd.DataFrame({"id": [n % 5 + 1 for n in numbers], "event_timestamp": times})
    trained = store.get_historical_features(entities, ["counts:n"]).to_arrow()["n"].to_pylist()
    assert trained == ([None] * 120 if to is PushMode.ONLINE else list(numbers))

    newest = list(numbers[-5:])
    assert online(store, 1, 2, 3, 4, 5) == ([None] * 5 if to is PushMode.OFFLINE else newest)
    store.materialize_incremental()
    assert online(store, 0, 1, 2, 3, 4, 5) == [-1, *newest]
    assert (repo / "history.csv").read_text() == HISTORY


@pytest.mark.parametrize("to", [PushMode.OFFLINE, PushMode.ONLINE_AND_OFFLINE])
def test_map_json_and_struct(store, to):
    values = {
        "map": [{"a": 2**60 + 1, "b": {"c": [1.5, None, "é"]}}, {}, None],
        "json": [{"zones": ["north"], "on": True}, [], None],
        "struct": [{"name": "Ann", "ages": [1, 2]}, {"name": None, "ages": []}, None],
    }
    store.push("profiles", pd.DataFrame({"id": [1, 2, 3], "at": START, **values}), to=to)
    store.materialize_incremental()
    features = [f"nested:{name}" for name in values]
    served = store.get_online_features(features, {"id": [1, 2, 3]}).to_dict()
    assert served == {"id": [1, 2, 3], **values}

    entities = pd.DataFrame({"id": [1, 2, 3], "event_timestamp": START})
    trained = store.get_historical_features(entities, features).to_arrow().to_pydict()
    assert trained["struct"] == values["struct"]
    for name in ("map", "json"):
        assert [text and json.loads(text) for text in trained[name]] == values[name]

    texts = [repr(list(row)) for row in zip(*values.values(), strict=True)]
    assert store.get_online_features(["shown:text"], {"id": [1, 2, 3]}).to_dict()["text"] == texts
    assert store.get_historical_features(entities, ["shown:text"]).to_df()["text"].tolist() == texts


# The store is closed before the process is cut short, or else is never closed.
@pytest.mark.parametrize(
    "ending",
    [
        "del store, service; gc.collect(); os._exit(0)",
        "ctypes.pythonapi.Py_IncRef(ctypes.py_object(store))",
    ],
)
def test_served_vectors_are_logged_by_the_time_the_process_ends(store, repo, ending):
    store.push("events", {"id": [1, 2], "at": [START, START], "n": [10, 2**60 + 1]})
    program = f"""
import ctypes, gc, os
from tiffin import FeatureStore
store = FeatureStore()
service = store.get_feature_service("logged")
store.get_online_features(service, {{"id": [1, 2]}})
store.get_online_features(["counts:n"], {{"id": [4]}})
store.get_online_features(service, {{"id": [3]}})
{ending}
"""
    subprocess.run([sys.executable, "-c", program], cwd=repo, check=True)
    logged = pyarrow.dataset.dataset(repo / "logs").to_table().sort_by("id").to_pydict()
    assert logged["id"] == [1, 2, 3]
    assert logged["counts__n"] == [10, 2**60 + 1, None]

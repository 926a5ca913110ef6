"""The repository that `feast init` makes, unchanged."""

import json
import pickle
import shutil
import subprocess
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.feast

# Runs test_workflow.py as it is, and keeps the results that it only prints.
RECORDER = """
import pickle, runpy
from feast.infra.offline_stores.offline_store import RetrievalJob
from feast.online_response import OnlineResponse

results = []

def record(kind, name):
    method = getattr(kind, name)
    setattr(kind, name, lambda self: results.append(method(self)) or results[-1])

record(RetrievalJob, "to_df")
record(OnlineResponse, "to_dict")
runpy.run_path("test_workflow.py", run_name="__main__")
with open("../results.pickle", "wb") as file:
    pickle.dump(results, file)
"""


@pytest.fixture(scope="module")
def template(feast_python, tmp_path_factory):
    """Feast has applied it too, so it holds Feast's own files."""
    folder = tmp_path_factory.mktemp("template")
    feast = feast_python.with_name("feast")
    subprocess.run([feast, "init", "demo"], cwd=folder, check=True, capture_output=True)
    made = folder / "demo" / "feature_repo"
    subprocess.run([feast, "apply"], cwd=made, check=True, capture_output=True)
    return made


@pytest.fixture(params=["embedded", pytest.param("redis", marks=pytest.mark.redis)])
def repo(request, template, tmp_path):
    repo = shutil.copytree(template, tmp_path / "feature_repo")
    if request.param == "redis":
        port = request.getfixturevalue("redis").port
        config = repo / "feature_store.yaml"
        embedded = "type: sqlite\n    path: data/online_store.db"
        assert embedded in config.read_text()
        redis = f"type: redis\n    connection_string: 127.0.0.1:{port}"
        config.write_text(config.read_text().replace(embedded, redis))
    return repo


def as_of(history, driver, time):
    times = history["event_timestamp"]
    rows = history[(history["driver_id"] == driver) & times.between(time - timedelta(1), time)]
    return rows.sort_values(["event_timestamp", "created"]).iloc[-1]


def test_the_workflow_gives_the_right_values(repo, on_tiffin, run_tiffin):
    files = {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()}
    assert {"registry.db", "online_store.db"} <= {path.name for path in files}
    history = pd.read_parquet(repo / "data" / "driver_stats.parquet")
    (repo.parent / "record.py").write_text(RECORDER)

    done = on_tiffin("../record.py", cwd=repo)
    assert "Created on demand feature view transformed_conv_rate_fresh" in done.stdout
    results = pickle.loads((repo.parent / "results.pickle").read_bytes())
    training, scoring, listed, service, fresh, pushed = results

    for frame in (training, scoring):
        assert frame["driver_id"].tolist() == [1001, 1002, 1003]
        for _, row in frame.iterrows():
            source = as_of(history, row["driver_id"], row["event_timestamp"])
            for name in ("conv_rate", "acc_rate", "avg_daily_trips"):
                assert row[name] == source[name]
            assert row["conv_rate_plus_val1"] == float(source["conv_rate"]) + row["val_to_add"]
            assert row["conv_rate_plus_val2"] == float(source["conv_rate"]) + row["val_to_add_2"]

    def vectors(rows, *names):
        parse = {"driver_metadata": dict, "driver_config": json.loads, "driver_profile": dict}
        rates = np.array([row["conv_rate"] for row in rows], "float64")
        return {
            "driver_id": [1001, 1002],
            **{name: [parse.get(name, float)(row[name]) for row in rows] for name in names},
            "conv_rate_plus_val1": np.add(rates, [1000, 1001]).tolist(),
            "conv_rate_plus_val2": np.add(rates, [2000, 2002]).tolist(),
        }

    latest = [as_of(history, driver, scoring["event_timestamp"][0]) for driver in (1001, 1002)]
    nested = ("driver_metadata", "driver_config", "driver_profile")
    everything = ("conv_rate", "acc_rate", "avg_daily_trips", *nested)
    event = {
        "conv_rate": 1.0,
        "acc_rate": 1.0,
        "avg_daily_trips": 1000,
        "driver_metadata": {"vehicle_type": "truck", "rating": "5.0"},
        "driver_config": '{"max_distance_km": 500, "preferred_zones": ["north"]}',
        "driver_profile": {"name": "driver_1001_updated", "age": "30"},
    }
    assert listed == vectors(latest, "acc_rate", *nested)
    assert service == vectors(latest, "conv_rate")
    assert fresh == vectors(latest, *everything)
    assert pushed == vectors([event, latest[1]], *everything)

    # The script ends with `feast teardown`, and its service logs into data/.
    assert json.loads(run_tiffin("entities", "list", "--json", cwd=repo).stdout) == []
    assert {path: path.read_bytes() for path in files} == files
    (log,) = set((repo / "data").rglob("*.parquet")) - files.keys()
    assert sorted(pd.read_parquet(log)["driver_id"]) == [1001, 1002]


def test_a_second_apply_changes_nothing(repo, run_tiffin):
    assert json.loads(run_tiffin("apply", "--json", cwd=repo).stdout) != []
    assert json.loads(run_tiffin("apply", "--json", cwd=repo).stdout) == []

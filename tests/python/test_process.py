"""The SDK among threads, forks, signals and other libraries."""

import gc
import os
import pickle
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tiffin import (
    FeatureService,
    FeatureStore,
    Field,
    FileLoggingDestination,
    LoggingConfig,
    errors,
)
from tiffin.on_demand_feature_view import on_demand_feature_view
from tiffin.types import Float64

# Gives entity rows for far longer than any test waits.
ENDLESS_JOB = """
import os, signal, threading
from tiffin import FeatureStore
store = FeatureStore()
sql = '''select sum(hash(range) % 2)::bigint as driver_id, now() as event_timestamp
         from range(1000000000000)'''
threading.Timer({seconds}, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    store.get_historical_features(sql, ["stats:trips"]).to_parquet("out.parquet")
except KeyboardInterrupt:
    response = store.get_online_features(["stats:trips"], [dict(driver=1)])
    print("stopped", response.to_dict()["trips"])
"""


def trips(store, key):
    return store.get_online_features(["stats:trips"], [{"driver_id": key}]).to_dict()["trips"][0]


def test_serving_loads_no_heavy_library(store, run_python):
    program = """
import sys, tiffin
print(tiffin.FeatureStore().get_online_features(["stats:trips"], [{"driver": 1}]).to_dict())
print({"numpy", "pandas", "pyarrow", "polars"} & set(sys.modules))
print("duckdb" in open("/proc/self/maps").read())
"""
    assert run_python(program).splitlines() == [
        "{'driver_id': [1], 'trips': [11]}",
        "set()",
        "False",
    ]


def test_threads_share_a_store_and_a_job(store, hour):
    entities = pa.table({"driver_id": [1], "event_timestamp": [hour(9)]})
    job = store.get_historical_features(entities, ["stats:trips"])

    def work(key):
        for count in range(5):
            row = {"driver_id": key, "event_timestamp": hour(count), "rating": 0}
            store.write_to_online_store("stats", [{**row, "trips": key + count}])
            assert {trips(store, key) for _ in range(200)} == {key + count}
        return job.to_arrow()["trips"].to_pylist()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(100, 700, 100))) == [[11]] * 6


def test_a_fork_keeps_the_store_and_its_jobs(store, run_python):
    program = """
import os, signal, sys, pyarrow as pa, tiffin
store = tiffin.FeatureStore()
read = lambda key: store.get_online_features(["stats:trips"], [{"driver": key}]).to_dict()["trips"]
job = store.get_historical_features("stats.parquet", ["stats:trips"], True)
assert read(1) == [11]
if os.fork() == 0:
    signal.alarm(30)
    row = {"driver_id": 5, "event_timestamp": "2024-05-01", "rating": 0, "trips": read(1)[0] + 1}
    store.write_to_online_store("stats", [row])
    print(job.to_arrow()["stats__trips"][0], flush=True)
    del job, store
    os._exit(0)
print(os.wait()[1], read(5), job.to_arrow()["stats__trips"][0])
"""
    assert run_python(program).splitlines() == ["10", "0 [12] 10"]


def test_exit_with_a_job_unread_and_threads_at_work(store, run_python):
    program = """
import threading, pandas as pd, tiffin
store = tiffin.FeatureStore()
frame = pd.DataFrame({"driver_id": range(99999), "event_timestamp": pd.Timestamp("2024-05-02")})
job = store.get_historical_features(frame, ["stats:trips"])

def serve():
    while True:
        store.get_online_features(["stats:trips"], [{"driver_id": 1}]).to_dict()

threading.Thread(target=serve, daemon=True).start()
print("done")
"""
    assert run_python(program) == "done"


def test_a_pickled_store_opens_the_same_repository(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(FeatureStore("."))
    monkeypatch.chdir("/")
    assert trips(pickle.loads(pickled), 1) == 11


def test_logged_vectors_are_written_at_exit(store, stats, run_python, tmp_path):
    logging = LoggingConfig(FileLoggingDestination(path="logs"))
    store.apply(FeatureService(name="ranking", features=[stats], logging_config=logging))
    run_python("""
import ctypes, tiffin
store = tiffin.FeatureStore()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(store))  # As if a daemon thread still held it.
store.get_online_features(store.get_feature_service("ranking"), [{"driver_id": 1}])
""")
    assert pq.read_table(tmp_path / "logs")["driver_id"].to_pylist() == [1]


def test_reads_leak_nothing(store):
    def read():
        rows = {"driver_id": [1, 2, 3]}
        response = store.get_online_features(["stats:trips", "stats:rating"], rows)
        response.to_dict(include_event_timestamps=True)
        assert response.statuses
        with pytest.raises(errors.InvalidError):
            store.get_online_features(["stats:trips"], [{"driver_id": [object()]}])

    def blocks_after(count):
        for _ in range(count):
            read()
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(100)
    assert blocks_after(1000) - before < 500


def test_ctrl_c_stops_long_work(store, run_python, tmp_path):
    assert run_python(ENDLESS_JOB.format(seconds=0.5)) == "stopped [11]"
    assert not list(tmp_path.glob("*out.parquet*"))


def test_a_terminal_shows_progress_and_is_left_clean(store, tmp_path):
    ours, theirs = pty.openpty()
    program = ENDLESS_JOB.format(seconds=2)
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, stderr=theirs, timeout=60)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        shown = terminal.read(65536)
    assert shown.count(b"\r") > 1
    assert shown.endswith(b"\r\x1b[K")


@pytest.mark.parametrize("order", ["theirs(), ours()", "ours(), theirs(), ours()"])
def test_beside_pythons_own_duckdb(store, run_python, order):
    program = f"""
def theirs():
    import duckdb
    versions.add(duckdb.sql("select version() from 'stats.parquet'").fetchone()[0])

def ours():
    import tiffin
    sql = "select 1 as driver_id, now() as event_timestamp, version() as version"
    job = tiffin.FeatureStore().get_historical_features(sql, ["stats:trips"])
    (row,) = job.to_arrow().to_pylist()
    assert row["trips"] == 11
    versions.add(row["version"])

versions = set()
{order}
print(len(versions))
"""
    assert run_python(program) == "2"


def test_what_a_function_raises_is_the_cause(store, stats, hour):
    @on_demand_feature_view(
        sources=[stats], schema=[Field(name="share", dtype=Float64)], mode="python"
    )
    def shares(inputs):
        if None in inputs["trips"]:
            raise KeyboardInterrupt
        return {"share": [1 / (count - 11) for count in inputs["trips"]]}

    store.apply(shares)
    entities = pa.table({"driver_id": [1], "event_timestamp": [hour(9)]})
    for fail in (
        lambda: store.get_online_features(["shares:share"], [{"driver_id": 1}]),
        lambda: store.get_historical_features(entities, ["shares:share"]).to_df(),
    ):
        with pytest.raises(errors.FunctionError, match=r"'shares'.*ZeroDivisionError") as caught:
            fail()
        assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(KeyboardInterrupt):
        store.get_online_features(["shares:share"], [{"driver_id": 3}])
    result = store.get_online_features(["shares:share"], [{"driver_id": 2}]).to_dict()
    assert result["share"] == [1 / (2**53 - 10)]

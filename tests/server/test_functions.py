"""Reads that call Python, and the stop that waits for them."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

FUNCTIONS = """
from tiffin import Field, RequestSource
from tiffin.on_demand_feature_view import on_demand_feature_view
from tiffin.types import Int64, String

@on_demand_feature_view(
    sources=[RequestSource(name="gates", schema=[Field(name="gate", dtype=String)])],
    schema=[Field(name="pid", dtype=Int64)],
    mode="python",
    singleton=True,
)
def worker(inputs):
    import os, pathlib, time

    if inputs["gate"] == "broken":
        raise ValueError("the gate is broken")
    gate = pathlib.Path(inputs["gate"])
    if gate.is_absolute():
        (gate / str(os.getpid())).touch()
        while not (gate / "open").exists():
            time.sleep(0.01)
    return {"pid": os.getpid()}
"""


@pytest.fixture(scope="module")
def repo(stats_repo):
    return stats_repo({"functions.py": FUNCTIONS})


@pytest.fixture
def server(repo, serve):
    return serve(repo, "--workers", 1)


@pytest.fixture
def pool(server, tmp_path):
    """Threads for calls that wait at the gate `tmp_path`, which opens when the test ends."""
    with ThreadPoolExecutor(40) as threads:
        yield threads
        (tmp_path / "open").touch()


def call(server, gate="none"):
    body = {"features": ["worker:pid"], "entities": {"gate": [str(gate)]}}
    return server.post("/get-online-features", body)


def test_a_failed_function_is_500(server):
    call(server, "broken").refuses(500, "worker", "the gate is broken")
    assert call(server).status == 200


def test_a_killed_worker_is_replaced(server, pool, tmp_path, eventually):
    held = pool.submit(call, server, tmp_path)
    [marker] = eventually(lambda: list(tmp_path.iterdir()))
    os.kill(int(marker.name), signal.SIGKILL)
    (tmp_path / "open").touch()
    assert held.result().status in (200, 500), "the call is run again or fails, but never hangs"
    assert call(server).columns()["pid"] != [int(marker.name)]


def test_slow_functions_hold_up_nothing_else(server, pool, tmp_path, eventually):
    held = [pool.submit(call, server, tmp_path) for _ in range(40)]
    eventually(lambda: any(tmp_path.iterdir()) and server.metrics()["tiffin_connections"] > 40)
    assert server.push(80, 8).status == 200
    assert server.read(*[80] * 20000).columns()["trips"] == [8] * 20000
    assert server.read(1).columns()["trips"] == [10]
    assert server.get("/health").status == 200
    assert not any(each.done() for each in held)
    (tmp_path / "open").touch()
    assert {each.result().status for each in held} == {200}


def test_a_stop_waits_for_a_running_function(server, pool, tmp_path, eventually):
    held = pool.submit(call, server, tmp_path)
    eventually(lambda: any(tmp_path.iterdir()))
    server.process.terminate()
    eventually(lambda: "stopping" in server.log)
    (tmp_path / "open").touch()
    assert held.result().status == 200
    assert server.wait() == 0

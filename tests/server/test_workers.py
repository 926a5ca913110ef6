"""The processes that run Python functions for the program."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

FUNCTIONS = """
import os, pathlib, time
from tiffin import Field, RequestSource, on_demand_feature_view
from tiffin.types import String

@on_demand_feature_view(
    sources=[RequestSource(name="orders", schema=[Field(name="order", dtype=String)])],
    mode="python",
    singleton=True,
)
def obey(row):
    print("asked to", row["order"][:20])
    if row["order"] == "crash":
        os.kill(os.getpid(), 9)
    if row["order"] == "exit":
        raise SystemExit(0)
    if row["order"] == "hang":
        pathlib.Path("hanging").write_text(str(os.getpid()))
    time.sleep({"hang": 60, "nap": 0.3}.get(row["order"], 0))
    return {"pid": os.getpid(), "echo": row["order"]}
"""


@pytest.fixture
def repo(make_repo):
    repo = make_repo({"functions.py": FUNCTIONS})
    (repo / "tiffin.py").write_text("raise SystemExit('this file must shadow nothing')")
    return repo


def call(server, order="nothing"):
    body = {"features": ["obey:pid", "obey:echo"], "entities": {"order": [order]}}
    return server.post("/get-online-features", body)


def pid_for(server, order="nothing"):
    columns = call(server, order).columns()
    assert columns["echo"] == [order]
    return columns["pid"][0]


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "gone"


def test_one_worker_serves_calls_in_turn_and_leaves_with_the_server(repo, serve):
    server = serve(repo)
    (pid,) = {pid_for(server, order) for order in ("a", "b" * 3_000_000, "c")}
    call(server, "exit").refuses(500, "obey", "SystemExit")
    assert pid_for(server) == pid
    assert server.stop() == 0
    assert state(pid) == "gone"
    assert "asked to c" in server.log


def test_dead_workers_are_collected_and_replaced(repo, serve, eventually):
    server = serve(repo)
    with ThreadPoolExecutor(12) as pool:
        pids = set(pool.map(pid_for, [server] * 12, ["nap"] * 12))
    assert 1 < len(pids) <= max(4, 2 * os.cpu_count())
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    assert pid_for(server) not in pids
    eventually(lambda: pid_for(server) and {state(pid) for pid in pids} == {"gone"})

    call(server, "crash").refuses(500, "obey", "ended by signal 9")
    assert pid_for(server)


def test_a_call_has_a_time_limit(repo, run_tiffin):
    arguments = ("get-online-features", "-e", "order=hang", "-f", "obey:pid")
    done = run_tiffin(*arguments, cwd=repo, code=1, env={"TIFFIN_FUNCTION_TIMEOUT": "2s"})
    assert "stopped after 2.0 seconds" in done.stderr
    assert state((repo / "hanging").read_text()) == "gone"


def test_a_busy_worker_leaves_when_its_parent_is_killed(repo, serve, eventually):
    server = serve(repo)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(call, server, "hang")
        pid = eventually(lambda: (repo / "hanging").exists() and (repo / "hanging").read_text())
        server.process.kill()
    eventually(lambda: state(pid) in ("gone", "Z"))
    server.wait()

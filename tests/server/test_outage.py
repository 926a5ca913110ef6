"""A Redis that stops or hangs."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

pytestmark = pytest.mark.redis


@pytest.fixture
def repo(stats_repo, redis):
    return stats_repo(
        online_store={"type": "redis", "connection_string": f"127.0.0.1:{redis.port}"}
    )


def assert_quick_refusals(server):
    began = time.monotonic()
    for _ in range(5):
        server.read(1).refuses(503, "Redis")
        server.push(1, 11).refuses(503, "Redis")
        server.get("/health").refuses(503, "Redis")
    assert time.monotonic() - began < 2
    assert server.metrics()["tiffin_store_up"] == 0


def assert_recovery(server, eventually):
    eventually(lambda: server.get("/health").status == 200)
    assert server.push(4, 40).status == 200
    # Every thread's connection must have recovered, not just one.
    assert all(server.read(4).columns()["trips"] == [40] for _ in range(50))
    assert server.metrics()["tiffin_store_up"] == 1


def test_stopped_and_restarted(repo, redis, serve, eventually):
    server = serve(repo)
    assert all(server.read(1).columns()["trips"] == [10] for _ in range(50))
    redis.stop()
    assert_quick_refusals(server)
    assert server.push(5, 50, to="offline").status == 200
    redis.start()
    assert_recovery(server, eventually)
    assert server.log.count("answering 503") == 1


def test_down_at_start(repo, redis, serve, eventually):
    redis.stop()
    server = serve(repo)
    assert_quick_refusals(server)
    redis.start()
    assert_recovery(server, eventually)


def test_hanging(repo, redis, serve, eventually):
    server = serve(repo, "--workers", 1)
    assert server.read(1).status == 200
    os.kill(redis.pid, signal.SIGSTOP)
    try:
        began = time.monotonic()
        with ThreadPoolExecutor(100) as pool:
            assert {reply.status for reply in pool.map(server.read, [1] * 100)} == {503}
        assert time.monotonic() - began < 5, "they waited for one time-out after another"
        assert_quick_refusals(server)
    finally:
        os.kill(redis.pid, signal.SIGCONT)
    assert_recovery(server, eventually)

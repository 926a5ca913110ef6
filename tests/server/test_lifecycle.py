"""Flags, starting and stopping."""

import json
import signal

import pyarrow.dataset
import pytest


def test_it_listens_on_loopback_and_keeps_no_access_log(server, serve):
    quiet = serve(server.repo)
    assert quiet.url.startswith("http://127.0.0.1:")
    assert quiet.read(1).status == 200
    quiet.stop()
    assert "get-online-features" not in quiet.log


def test_feasts_flags_are_accepted(server, serve):
    flags = (
        "-h localhost -t http --no-access-log -w -1 --worker-connections 1000 --max-requests 1 "
        "--max-requests-jitter 0 --keep-alive-timeout 30 -r 5 --metrics --gc-freeze"
    )
    assert serve(server.repo, *flags.split()).read(1).columns()["trips"] == [10]


@pytest.mark.parametrize(
    "flags",
    [["--type", "grpc"], ["--port", "65536"], ["--workers", "two"], ["--auth", "--no-auth"]],
)
def test_a_bad_flag_is_named(server, run_tiffin, flags):
    assert flags[0] in run_tiffin("serve", *flags, cwd=server.repo, code=2).stderr


def test_a_port_in_use_is_named(server, run_tiffin):
    message = run_tiffin("serve", "--port", server.port, cwd=server.repo, code=1).stderr
    assert f"{server.port}: Address already in use" in message


def test_it_may_start_before_the_first_apply(server, serve, run_tiffin, tmp_path):
    (tmp_path / "feature_store.yaml").write_text("project: demo")
    early = serve(tmp_path)
    early.read(1).refuses(404)
    for name in ("stats.yaml", "stats.csv"):
        (tmp_path / name).write_text((server.repo / name).read_text())
    run_tiffin("apply", cwd=tmp_path)
    run_tiffin("materialize-incremental", "now", cwd=tmp_path)
    assert early.read(1).columns()["trips"] == [10]


def half_a_push(server, ago):
    """Sends a push but for its last byte, and returns its socket once the server has it."""
    rows = {"driver_id": [7], "at": ago(), "trips": 70, "city": "Rome"}
    body = json.dumps({"push_source_name": "stats_push", "df": rows})
    sock = server.socket()
    sock.sendall(
        "POST /push HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        f"Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode()
    )
    assert sock.recv(100).startswith(b"HTTP/1.1 100")
    sock.sendall(body[:-1].encode())
    return sock


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_finishes_the_requests_under_way(stats_repo, serve, ago, eventually, number):
    server = serve(stats_repo())
    with server.socket() as idle, half_a_push(server, ago) as sock:
        server.process.send_signal(number)
        eventually(lambda: "stopping" in server.log)
        sock.sendall(b"}")
        reply = server.reply_on(sock)
        assert (reply.status, reply.headers["Connection"]) == (200, "close")
        assert server.wait() == 0
        assert idle.recv(1) == b""
    assert serve(server.repo).read(7).columns()["trips"] == [70]


def test_a_second_signal_does_not_wait(server, serve, ago, eventually):
    stuck = serve(server.repo)
    with half_a_push(stuck, ago):
        stuck.process.terminate()
        eventually(lambda: "stopping" in stuck.log)
        assert stuck.stop(signal.SIGINT) == -signal.SIGINT


def test_a_stop_flushes_the_logged_vectors(stats_repo, serve):
    service = "feature_services: [{name: logged, features: [stats], logging: {path: logs}}]"
    server = serve(stats_repo({"logged.yaml": service}))
    body = {"feature_service": "logged", "entities": {"driver_id": [2, 1]}}
    assert server.post("/get-online-features", body).status == 200
    assert server.stop() == 0
    logged = pyarrow.dataset.dataset(server.repo / "logs").to_table()
    assert logged["driver_id"].to_pylist() == [2, 1]

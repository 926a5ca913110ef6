"""Repositories, and real servers on loopback."""

import http.client
import json
import re
import signal
import socket
import subprocess
import threading
import time
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

import pytest

STATS = """
entities:
  - {name: driver, join_keys: [driver_id], value_type: Int64}
data_sources:
  - {name: stats_file, path: stats.csv, timestamp_field: at}
  - {name: stats_push, type: push, batch_source: stats_file}
feature_views:
  - name: stats
    entities: [driver]
    source: stats_push
    ttl: 1d
    schema: [{name: trips, dtype: Int64}, {name: city, dtype: String}]
feature_services:
  - {name: ranking, features: [stats]}
"""


def ago(**duration):
    return (datetime.now(timezone.utc) - timedelta(**duration)).strftime("%Y-%m-%dT%H:%M:%SZ")


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @classmethod
    def of(cls, response):
        return cls(response.status, response.headers, response.read().decode())

    @property
    def json(self):
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.text)

    def columns(self, part="values"):
        assert self.status == 200, self.text
        body = self.json
        results = (result[part] for result in body["results"])
        return dict(zip(body["metadata"]["feature_names"], results, strict=True))

    def refuses(self, status, *words):
        """Checks that this is that error, as one message that holds the words."""
        assert self.status == status, self.text
        assert list(self.json) == ["detail"]
        for word in words:
            assert word in self.json["detail"]


class Server:
    def __init__(self, command, repo, env):
        self.repo = repo
        self.log = ""
        self.process = subprocess.Popen(
            command, cwd=repo, env=env, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        self._reader = threading.Thread(target=self._read_log)
        self._reader.start()

    def _read_log(self):
        with self.process.stderr as lines:
            for line in lines:
                self.log += line.decode(errors="replace")

    def await_start(self):
        eventually(lambda: "serving on" in self.log or not self._reader.is_alive())
        found = re.search(r"serving on (https?://\S+:(\d+))", self.log)
        assert found, self.log
        self.url, self.port = found[1], int(found[2])

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    @staticmethod
    def reply_on(sock):
        response = http.client.HTTPResponse(sock)
        response.begin()
        return Reply.of(response)

    def raw(self, request):
        with self.socket() as sock:
            sock.sendall(request)
            return self.reply_on(sock)

    def call(self, method, path, body=None, headers=None, connection=None):
        """A header set to None is left out."""
        headers = {"Content-Type": "application/json", **(headers or {})}
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        link = connection or self.connect()
        try:
            link.request(method, path, body, {k: v for k, v in headers.items() if v is not None})
            return Reply.of(link.getresponse())
        finally:
            if not connection:
                link.close()

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, body, **options):
        return self.call("POST", path, body, **options)

    def read(self, *ids, features=("stats:trips",), **options):
        body = {"features": features, "entities": {"driver_id": ids}}
        return self.post("/get-online-features", body, **options)

    def push(self, driver_id, trips, to="online", **options):
        rows = {"driver_id": [driver_id], "at": [ago()], "trips": [trips], "city": ["Rome"]}
        return self.post(
            "/push", {"push_source_name": "stats_push", "df": rows, "to": to}, **options
        )

    def metrics(self):
        lines = self.get("/metrics").text.splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def wait(self):
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()
            self._reader.join()

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.wait()


@pytest.fixture(name="ago", scope="session")
def ago_fixture():
    """`ago(hours=1)` is that time, in RFC 3339."""
    return ago


@pytest.fixture(name="eventually", scope="session")
def eventually_fixture():
    """`eventually(condition)` waits for the function to give something true, and returns that."""
    return eventually


@pytest.fixture(scope="session")
def make_repo(tmp_path_factory, run_tiffin):
    """`make_repo(files, online_store)` writes and applies a repository."""

    def make(files, online_store=None):
        repo = tmp_path_factory.mktemp("repo")
        config = {"project": "demo", "online_store": online_store or {"type": "lmdb"}}
        for name, text in {"feature_store.yaml": json.dumps(config), **files}.items():
            (repo / name).write_text(text, encoding="utf-8")
        run_tiffin("apply", cwd=repo)
        return repo

    return make


@pytest.fixture(scope="session")
def stats_repo(make_repo, run_tiffin):
    """A materialized view, `stats`: drivers 1 and 2 have 10 and 20 trips, and 3's have expired."""

    def make(files=None, online_store=None):
        rows = [
            f"1,{ago(hours=2)},10,Oslo",
            f"2,{ago(hours=2)},20,Bern",
            f"3,{ago(days=2)},30,Riga",
        ]
        table = "\n".join(["driver_id,at,trips,city", *rows, ""])
        repo = make_repo({"stats.yaml": STATS, "stats.csv": table, **(files or {})}, online_store)
        run_tiffin("materialize-incremental", "now", "--views", "stats", cwd=repo)
        return repo

    return make


def servers(program, env):
    started = []

    def serve(repo, *flags):
        started.append(Server([program, "serve", "--port", "0", *map(str, flags)], repo, env))
        started[-1].await_start()
        return started[-1]

    yield serve
    ended = [(server.stop(), server.log) for server in started if server.process.returncode is None]
    assert all(code == 0 for code, _ in ended), ended


@pytest.fixture
def serve(tiffin_program, tiffin_env):
    """`serve(repo, *flags)` starts a server, which must stop cleanly at the end of the test."""
    yield from servers(tiffin_program, tiffin_env)


@pytest.fixture(scope="module")
def serve_module(tiffin_program, tiffin_env):
    yield from servers(tiffin_program, tiffin_env)


@pytest.fixture(scope="module")
def server(serve_module, stats_repo):
    """A server of `stats_repo` that a module's tests share."""
    return serve_module(stats_repo())

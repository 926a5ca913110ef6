"""--cert and --key."""

import http.client
import os
import ssl
import subprocess
import time
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def identities(tmp_path_factory):
    """A folder with two self-signed certificates for 127.0.0.1: a.pem, a.key, b.pem and b.key."""
    folder = tmp_path_factory.mktemp("tls")
    for name in "ab":
        command = (
            "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=tiffin "
            f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def server(serve_module, stats_repo, identities):
    return serve_module(stats_repo(), "-c", identities / "a.pem", "-k", identities / "a.key")


def test_reads_and_writes(server, identities):
    assert server.url.startswith("https://")
    context = ssl.create_default_context(cafile=identities / "a.pem")
    link = http.client.HTTPSConnection("127.0.0.1", server.port, context=context, timeout=30)
    assert server.push(5, 50, connection=link).status == 200
    assert server.read(*[1, 5] * 20000, connection=link).columns()["trips"] == [10, 50] * 20000
    link.close()


def test_plain_http_gets_nothing(server):
    with pytest.raises((OSError, http.client.HTTPException)):
        server.read(1)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_a_stalled_handshake_does_not_burn_a_core(server):
    with server.socket() as sock:
        sock.sendall(b"\x16\x03\x01")
        before = cpu_seconds(server.process.pid)
        time.sleep(0.5)
        assert cpu_seconds(server.process.pid) - before < 0.15


@pytest.mark.parametrize(
    ("flags", "code", "word"),
    [
        (["--cert", "a.pem"], 2, "--key"),
        (["--cert", "a.pem", "--key", "b.key"], 1, "do not match"),
        (["--cert", "c.pem", "--key", "a.key"], 1, "c.pem: No such file"),
    ],
)
def test_a_bad_identity_is_named(server, identities, run_tiffin, flags, code, word):
    done = run_tiffin("--chdir", server.repo, "serve", "-p", 0, *flags, cwd=identities, code=code)
    assert word in done.stderr

"""Progress on a terminal, and Ctrl-C."""

import os
import pty
import select
import signal
import subprocess
import time

import pytest

ERASE = b"\r\x1b[K"
ENDLESS = """SELECT 1 AS driver_id, TIMESTAMP '2024-01-01' AS event_timestamp
             FROM range(1000000000000) WHERE hash(range) = 1"""
TRAIN = ["get-historical-features", "--sql", ENDLESS, "-f", "stats:trips", "-o", "out.parquet"]


@pytest.fixture
def start(tiffin_program, tiffin_env, repo):
    """Starts the program in a process group of its own, as a shell does."""
    started = []

    def run(*arguments, stderr=subprocess.PIPE):
        started.append(
            subprocess.Popen(
                [tiffin_program, *arguments],
                cwd=repo,
                env={**tiffin_env, "TERM": "xterm"},
                stderr=stderr,
                start_new_session=True,
            )
        )
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def terminal():
    screen, device = pty.openpty()

    def read(seconds):
        return os.read(screen, 65536) if select.select([screen], [], [], seconds)[0] else b""

    yield device, read
    os.close(screen)
    os.close(device)


def stop(process, number=signal.SIGINT):
    os.killpg(process.pid, number)
    return process.wait(timeout=20)


@pytest.mark.usefixtures("applied")
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_stopped_training_set_leaves_no_file(start, terminal, repo, number, code):
    device, read = terminal
    before = set(repo.iterdir())
    process = start(*TRAIN, stderr=device)
    shown = read(30)
    assert shown.startswith(ERASE)
    assert stop(process, number) == code
    while more := read(0.1):
        shown += more
    assert shown.rpartition(ERASE)[2].startswith(b"Stopped.")
    assert set(repo.iterdir()) == before


@pytest.mark.usefixtures("applied")
def test_progress_is_only_for_terminals_that_want_it(start, terminal):
    device, read = terminal
    piped, quiet = start(*TRAIN), start(*TRAIN, "--no-progress", stderr=device)
    assert read(1.5) == b""
    assert (stop(piped), stop(quiet)) == (130, 130)
    assert piped.stderr.read().startswith(b"Stopped.")


def test_a_stopped_materialize_can_be_run_again(start, terminal, tiffin, tiffin_json, repo):
    (repo / "features.yaml").write_text("""
entities: [{name: id}]
feature_views:
  - name: slow
    entities: [id]
    source:
      path: rows.csv
      columns: {work: "length(sha256(repeat('x', 2000 + id % 2)))"}
""")
    count = 200_000
    (repo / "rows.csv").write_text("id,n\n" + "".join(f"{i},{i * 2}\n" for i in range(count)))
    tiffin("apply")
    device, read = terminal
    process = start("materialize-incremental", "now", stderr=device)
    assert read(30).startswith(ERASE)
    assert stop(process) == 130

    (report,) = tiffin_json("materialize-incremental", "now")
    assert report["written"] + report["skipped"] == count
    online = tiffin_json("get-online-features", "-fslow:n", "-eid=1", f"-eid={count - 1}")
    assert online["n"] == [2, 2 * (count - 1)]


def test_a_stopped_apply_changes_nothing(start, tiffin_json, repo, tmp_path):
    running = tmp_path / "running"
    (repo / "slow.py").write_text(f"import time\nopen({str(running)!r}, 'w')\ntime.sleep(60)\n")
    process = start("apply")
    while not running.exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    assert stop(process) == 130
    assert b"Traceback" not in process.stderr.read()
    assert tiffin_json("entities", "list") == []

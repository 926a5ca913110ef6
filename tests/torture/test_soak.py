"""A server under long, mixed traffic holds no more at the end than it did early on."""

import subprocess
from pathlib import Path
from statistics import median_low

from tests.server.conftest import eventually
from tests.torture.workload import Workload

REQUESTS_A_TURN = 50_000
MIB = 1 << 20


def holdings(server):
    """What the server holds once its clients have gone."""
    eventually(lambda: server.metrics()["tiffin_connections"] == 1)
    process = Path(f"/proc/{server.process.pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    files = [path for path in (server.repo / ".tiffin").rglob("*") if path.is_file()]
    online = sum(path.stat().st_blocks * 512 for path in files if path.name.startswith("online"))
    return {
        "memory": int(status["RssAnon"].split()[0]) * 1024,
        "descriptors": len(list((process / "fd").iterdir())),
        "threads": int(status["Threads"]),
        "store": online,
        "other files": sum(path.stat().st_blocks * 512 for path in files) - online,
    }


def test_long_traffic_leaves_the_server_flat(
    tmp_path, tiffin_program, tiffin_env, run_tiffin, seed, scaled, record_property
):
    requests = scaled(100_000, 10_000_000)
    turns = max(8, requests // REQUESTS_A_TURN)
    work, samples = Workload(tmp_path, run_tiffin), []
    with work.serving(tiffin_program, tiffin_env) as server:
        for turn in range(turns):
            arguments = [server.port, -(-requests // turns), seed * turns + turn]
            command = [tiffin_program.with_name("traffic"), *map(str, arguments)]
            with subprocess.Popen(command) as traffic:
                work.turn(server)
            assert traffic.returncode == 0, server.log
            samples.append(holdings(server))
    work.tiffin("materialize-incremental", "now")
    work.tiffin("verify")

    record_property("requests", requests)
    record_property("applies and materializes, each", turns)
    # The first quarter is for warming up. Pools, caches and free pages come and go by about this,
    # and the more samples there are, the less their median shows of it. A short run is all warming
    # up, by under 2 MiB. It takes the lower median because a materialize gives its memory back only
    # after its reply, which a sample may come before.
    slack = {
        "memory": scaled(4 * MIB, 3 * MIB // 2),
        "descriptors": 4,
        "threads": 4,
        "store": MIB,
        "other files": 2 * MIB,
    }
    early, late = samples[turns // 4 : turns // 2], samples[-turns // 4 :]
    for name, allowed in slack.items():
        measure = median_low if name == "memory" else max
        before, after = (measure(sample[name] for sample in part) for part in (early, late))
        record_property(name, f"{before} then {after}")
        assert after <= before + allowed, (name, [sample[name] for sample in samples])
    record_property("most memory", max(sample["memory"] for sample in samples))


def test_heavy_jobs_give_their_memory_back(tmp_path, tiffin_program, tiffin_env, run_tiffin):
    """Each may run on another thread, and so leave its garbage in another of malloc's heaps."""
    work = Workload(tmp_path, run_tiffin)
    work.change(keys=100_000)
    rebuild = ("/materialize-incremental", {"end_ts": "now", "rebuild": True})
    with work.serving(tiffin_program, tiffin_env) as server:
        assert server.post(*rebuild).status == 200
        # This much stays for good: DuckDB's own, and LMDB's spare pages.
        settled = holdings(server)["memory"]
        for job in [rebuild, ("/verify", {})] * 3:
            assert server.post(*job).status == 200
        eventually(lambda: holdings(server)["memory"] <= settled + 6 * MIB)

"""Reads over HTTP, by wrk."""

import json
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench import data, online, repository, servers
from bench.measure import Run, check_equal, race, run_program
from bench.online import Request, Stores
from bench.products import FEAST, TIFFIN
from bench.report import Row, duration, faster, figure, within
from bench.servers import Server
from bench.setting import Setting

# Enough to keep one core busy, by rows in a request. Requests in flight when wrk stops do not
# count, so there are fewer of the slow ones, and Feast gets more time.
CONNECTIONS = {1: 16, 100: 2}
SECONDS = {TIFFIN: 1.5, FEAST: 3.0}


def write_bodies(setting: Setting, request: Request) -> Path:
    entities, draw = setting.size(online.ENTITIES), random.Random(0)
    path = setting.folder("bodies") / "bodies.jsonl"
    with path.open("w") as file:
        for _ in range(entities // request.rows):
            ids = draw.sample(range(entities), request.rows)
            print(json.dumps({"features": request.features, "entities": {"id": ids}}), file=file)
    return path


def first_reply(server: Server, bodies: Path) -> dict[str, object]:
    reply = server.post("/get-online-features", json.loads(bodies.read_text().partition("\n")[0]))
    return dict(zip(reply["metadata"]["feature_names"], reply["results"], strict=True))


def rates(name: str, run: Run, request: Request) -> str:
    return (
        f"{name} {figure(1 / run.wall)} requests and {figure(request.rows / run.wall)} entity "
        f"lookups a second, p50 {duration(run.answer['p50'])}, p99 {duration(run.answer['p99'])}"
    )


def beside_feast(setting: Setting, place: str, stores: Stores, target: float) -> Iterator[Row]:
    with (
        servers.serve(TIFFIN, stores[TIFFIN]) as tiffin,
        servers.serve(FEAST, stores[FEAST]) as feast,
    ):
        for shape, request in online.SHAPES.items():
            work, bodies = f"{shape}, {place}", write_bodies(setting, request)
            check_equal(
                work, {"Tiffin": first_reply(tiffin, bodies), "Feast": first_reply(feast, bodies)}
            )
            contenders = {
                product.name: partial(
                    server.load,
                    bodies,
                    CONNECTIONS[request.rows],
                    partial(time.sleep, setting.seconds(SECONDS[product])),
                )
                for product, server in ((TIFFIN, tiffin), (FEAST, feast))
            }
            ours, theirs = race(contenders, setting.rounds(2)).values()
            note = f"{rates('Tiffin', ours, request)}; {rates('Feast', theirs, request)}"
            yield faster(work, ours, "Feast", theirs, target, note)


def by_the_server(server: Server, folder: Path) -> object:
    return server.post("/materialize-incremental", {"end_ts": data.END.isoformat()})


def by_the_command(server: Server, folder: Path) -> object:
    return run_program(TIFFIN.program, "materialize-incremental", data.END.isoformat(), cwd=folder)


def during_materialize(
    setting: Setting, work: str, materialize: Callable[[Server, Path], object]
) -> Row:
    """One client reads a small view, while a large one is loaded into the same records."""
    entities = setting.size(1_000_000)
    sources = [online.sources(setting)[0], data.snapshot(entities, 1)]
    bodies = write_bodies(setting, online.SHAPES["1 by 10"])
    idle, busy = [], []
    for _ in range(setting.rounds(3)):
        folder = TIFFIN.apply(repository.write(setting.folder("busy"), sources))
        run_program(TIFFIN.program, "materialize-incremental", "now", "--views", "v0", cwd=folder)
        with servers.serve(TIFFIN, folder, core=None) as server:
            idle.append(server.load(bodies, 1, partial(time.sleep, setting.seconds(1))))
            busy.append(server.load(bodies, 1, partial(materialize, server, folder)))
            last = {"features": ["v1:f1_0"], "entities": {"id": [entities - 1]}}
            status = server.post("/get-online-features", last)["results"][1]["statuses"]
            check_equal(work, {"a loaded store": ["PRESENT"], "the server": status})
    during, before = (Run(min(run.answer["p99"] for run in runs)) for runs in (busy, idle))
    return within(work, during, "Idle", before, 2)


def run(setting: Setting) -> Iterator[Row]:
    yield from beside_feast(setting, "embedded", online.embedded(setting), 100)
    with online.on_redis(setting, servers.OTHER_CORE) as (stores, _):
        yield from beside_feast(setting, "Redis", stores, 20)
    yield during_materialize(setting, "p99 while the server materializes", by_the_server)
    yield during_materialize(setting, "p99 while the command materializes", by_the_command)

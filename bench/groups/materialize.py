"""Loading an empty online store from a Parquet file of one row for each entity."""

from collections.abc import Iterator

from bench import data, repository, servers
from bench.measure import Run, Worker, check_equal, fastest
from bench.products import FEAST, TIFFIN, Product
from bench.report import Row, faster, megabytes, within
from bench.setting import Setting

FEAST_CAP_SECONDS = 100
MEMORY_TARGET = 500_000_000


def load(
    setting: Setting,
    product: Product,
    entities: int,
    offline_store: str = "file",
    redis: servers.Redis | None = None,
) -> Run:
    source = data.snapshot(entities)
    folder = repository.write(
        setting.folder("materialize"),
        [source],
        redis=redis.address if redis else None,
        offline_store={"type": offline_store},
    )
    if redis:
        redis.cli("flushall")
    run = product.materialize(product.apply(folder), FEAST_CAP_SECONDS)
    if not run.stopped:
        ids = list(range(0, entities, entities // 100))
        stored = product.call("vectors", folder, features=repository.references(1), ids=ids).answer
        check_equal("stored", {"the file": data.vectors_in(source, ids), product.name: stored})
    return run


def feasts_faster_offline_store(setting: Setting) -> str:
    def heat(store: str) -> float:
        load(setting, FEAST, 100, store)  # The first use of a store imports its libraries.
        return load(setting, FEAST, setting.size(10_000), store).wall

    return min(repository.FEAST_OFFLINE_STORES, key=heat)


def embedded(setting: Setting, offline_store: str) -> Iterator[Row]:
    work, entities = "1M entities of 10 features", setting.size(1_000_000)
    TIFFIN.worker.stop()  # Earlier work would count as its memory.
    first = load(setting, TIFFIN, entities)
    feast = load(setting, FEAST, entities, offline_store)
    ours = fastest(first, *(load(setting, TIFFIN, entities) for _ in range(setting.rounds(2))))
    yield faster(work, ours, f"Feast, `{offline_store}` to SQLite", feast, 50)
    yield Row(
        "Its memory, beyond the mapped store",
        megabytes(first.private),
        f"Feast: {megabytes(feast.private)}",
        "",
        f"< {megabytes(MEMORY_TARGET)}",
        first.private < MEMORY_TARGET,
    )


def into_redis(setting: Setting, offline_store: str) -> Iterator[Row]:
    work, entities = "200k entities into Redis", setting.size(200_000)
    commands = setting.folder("pipe") / "commands"
    with servers.redis(setting.work) as redis, Worker(FEAST.python, "redis_dump") as dumper:
        feast = load(setting, FEAST, entities, offline_store, redis)
        dumper.call("dump", port=redis.port, path=commands)
        ours, piped = [], []
        for _ in range(setting.rounds(2)):
            ours.append(load(setting, TIFFIN, entities, redis=redis))
            redis.cli("flushall")
            piped.append(redis.cli("--pipe", stdin=commands))
            check_equal("keys", {"the file": entities, "Redis": int(redis.cli("dbsize").answer)})
    yield faster(work, fastest(*ours), "Feast", feast, 5)
    yield within(work, fastest(*ours), "`redis-cli --pipe`", fastest(*piped), None)


def run(setting: Setting) -> Iterator[Row]:
    offline_store = feasts_faster_offline_store(setting)
    yield from into_redis(setting, offline_store)
    yield from embedded(setting, offline_store)

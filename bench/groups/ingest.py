"""Adding rows to a view's own history, and training on it."""

import itertools
import json
import os
import shutil
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench import data, repository
from bench.measure import Run, Worker, check_equal, fastest, race
from bench.products import TIFFIN
from bench.report import Row, duration, faster, megabytes, within
from bench.setting import ENGINES_PYTHON, Setting

THREADS = 2
KEYS = 200_000
MEMORY_LIMIT = 1_000_000_000
NEW_ROWS = 10_000
ROUNDS = 3


def write_rows(setting: Setting, rows: int) -> Path:
    """The training sets' history, timed by its created times, so that no rows tie."""
    history = pq.ParquetFile(data.history(setting.size(rows), setting.size(KEYS), "integer"))
    columns = ["id", "created", *data.features_of(0)]
    schema = history.schema_arrow.remove(2)
    path = setting.folder("rows") / "rows.parquet"
    with pq.ParquetWriter(path, schema, use_dictionary=["id"]) as writer:
        for group in range(history.num_row_groups):
            writer.write_table(history.read_row_group(group, columns).rename_columns(schema.names))
    return path


def write_table(setting: Setting, table: pa.Table) -> Path:
    path = setting.folder("rows") / "rows.parquet"
    pq.write_table(table, path)
    return path


def shifted(table: pa.Table, by: timedelta) -> pa.Table:
    return table.set_column(1, "event_timestamp", pc.add(table["event_timestamp"], by))


class History:
    """A new repository with one empty view."""

    def __init__(self, setting: Setting, worker: Worker, like: Path, **settings: object) -> None:
        self.folder = setting.folder("history")
        config = {"project": "bench", "offline_store": {"threads": THREADS, **settings}}
        (self.folder / "feature_store.yaml").write_text(json.dumps(config))
        self.call = partial(worker.call, repository=self.folder)
        self.call("register", like=like)

    def ingest(self, source: Path, new_rows: int) -> Run:
        run = self.call("ingest", source=source)
        check_equal("rows added", {"the file": new_rows, "Tiffin": run.answer})
        return run

    def train(self, entities: Path) -> Run:
        features = repository.references(1)
        return TIFFIN.call("train", self.folder, entities=entities, features=features)


class Group:
    def __init__(self, setting: Setting, tiffin: Worker, peers: Worker) -> None:
        self.setting, self.tiffin, self.peers = setting, tiffin, peers
        self.large, self.small = write_rows(setting, 10_000_000), write_rows(setting, 1_000_000)
        self.rows = setting.size(10_000_000)

    def new_history(self, **settings: object) -> History:
        return History(self.setting, self.tiffin, self.small, **settings)

    def memory_row(self, work: str, history: History, new_rows: int) -> tuple[Run, Row]:
        """In a new process, which has loaded its libraries but has no freed memory to use again."""
        self.tiffin.stop()
        self.new_history().ingest(write_table(self.setting, pq.read_table(self.small)[:10]), 10)
        run = history.ingest(self.large, new_rows)
        limit = f"The limit: {megabytes(MEMORY_LIMIT)}"
        share = run.growth / MEMORY_LIMIT
        cells = f"{work}, memory", megabytes(run.growth), limit, f"{share:.2f} times as much"
        return run, Row(*cells, "≤ 1", share <= 1)

    def first_ingest(self) -> Iterator[Row]:
        """Leaves the history and the copy of its last round for the rows that follow."""
        ours, theirs, memory = [], [], []
        for turn in range(self.setting.rounds(ROUNDS)):
            if turn > 0:
                shutil.rmtree(self.history.folder)
                shutil.rmtree(self.copy.parent)
            self.history: History = self.new_history(memory_limit=MEMORY_LIMIT)
            self.copy: Path = self.setting.folder("copy") / "rows.parquet"
            os.sync()  # So that neither waits for the disk to take what the other left behind.
            run, row = self.memory_row("First 10M rows", self.history, self.rows)
            ours.append(run)
            memory.append((run.growth, row))
            theirs.append(
                self.peers.call("copy", source=self.large, target=self.copy, threads=THREADS)
            )
        check_equal(
            "the first ingest",
            {
                "DuckDB": self.peers.call("file_contents", path=self.copy).answer,
                "Tiffin": self.history.call("contents").answer,
            },
        )
        yield within("First 10M rows", fastest(*ours), "DuckDB's copy", fastest(*theirs), 2)
        yield max(memory, key=lambda pair: pair[0])[1]
        os.sync()
        again, row = self.memory_row("The same 10M again", self.history, 0)
        yield within("The same 10M again", again, "The first time", fastest(*ours), None)
        yield row

    def small_ingests(self) -> Iterator[Row]:
        count, table = self.setting.size(NEW_ROWS), self.copy.parent
        shallow = self.new_history(memory_limit=MEMORY_LIMIT)
        shallow.ingest(self.small, self.setting.size(1_000_000))
        self.peers.call("convert", folder=table)
        pattern = pq.read_table(write_rows(self.setting, NEW_ROWS))
        batches = itertools.count(1)

        def rounds_of(later: timedelta) -> dict[str, Run]:
            """Each round moves the same rows in time, which makes them new."""
            turns = []
            for streamed in (True, False) * self.setting.rounds(ROUNDS):
                batch = next(batches)
                rows = shifted(pattern, batch * (later + timedelta(microseconds=1)))
                source = write_table(self.setting, rows)
                merge = self.peers.call("merge", folder=table, source=source, streamed=streamed)
                deep = self.history.ingest(source, count)
                turns.append({"10M": deep, "1M": shallow.ingest(source, count), "merge": merge})
            return {name: fastest(*(turn[name] for turn in turns)) for name in turns[0]}

        among, after = rounds_of(timedelta(0)), rounds_of(data.END - data.START)
        check_equal(
            "the small ingests",
            {
                "Delta Lake": self.peers.call("table_contents", folder=table).answer,
                "Tiffin": self.history.call("contents").answer,
            },
        )
        yield within("10k new rows onto 10M", among["10M"], "Onto 1M", among["1M"], 2)
        yield faster("10k new rows onto 10M", among["10M"], "Delta merge", among["merge"], 3)
        yield faster("10k later rows onto 10M", after["10M"], "Delta merge", after["merge"], 3)

        stored = pq.ParquetFile(self.large).read_row_group(0)
        source = write_table(self.setting, stored[-count:])
        again = race({"old": partial(self.history.ingest, source, 0)}, self.setting.rounds(ROUNDS))
        yield within("10k duplicates onto 10M", again["old"], "10k new rows", among["10M"], None)

    def many_commits(self) -> Iterator[Row]:
        setting, work = self.setting, "200k by 1M in 1,000 commits"
        commits, rows = 20 if setting.smoke else 1000, setting.size(1_000_000)
        entities = data.entity_rows(setting.size(200_000), setting.size(KEYS), "integer")
        one, many = self.new_history(), self.new_history()
        one.ingest(self.small, rows)
        making = many.call("ingest_in_parts", cap=600, source=self.small, commits=commits)
        check_equal("rows added", {"the file": rows, "Tiffin": making.answer})
        contenders = {"one": partial(one.train, entities), "many": partial(many.train, entities)}
        runs = race(contenders, setting.rounds(7))
        check_equal(work, {name: run.answer for name, run in runs.items()})
        note = f"a commit took {duration(making.wall / commits)}, with its share of the merging"
        yield within(work, runs["many"], "In one commit", runs["one"], 1.5, note)


def run(setting: Setting) -> Iterator[Row]:
    with (
        Worker(TIFFIN.python, "tiffin_history") as tiffin,
        Worker(ENGINES_PYTHON, "ingest_peers") as peers,
    ):
        group = Group(setting, tiffin, peers)
        yield from group.first_ingest()
        yield from group.small_ingests()
        yield from group.many_commits()

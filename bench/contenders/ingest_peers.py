"""DuckDB's copy of a file, and Delta Lake's merge."""

import deltalake
import duckdb
import pyarrow.parquet as pq

from bench.contenders.digest import digest_rows
from bench.worker import Watch


def copy(watch: Watch, source: str, target: str, threads: int) -> None:
    paths = ["'" + path.replace("'", "''") + "'" for path in (source, target)]
    with duckdb.connect(config={"threads": threads}) as connection, watch.timing():
        connection.execute("COPY (FROM read_parquet({})) TO {} (FORMAT parquet)".format(*paths))


def file_contents(watch: Watch, path: str) -> object:
    return digest_rows(pq.ParquetFile(path).iter_batches())


def convert(watch: Watch, folder: str) -> None:
    """Makes a table of the Parquet files in a folder, with the statistics that skip files."""
    deltalake.convert_to_deltalake(folder)


def merge(watch: Watch, folder: str, source: str, streamed: bool) -> int:
    """It compares only keys and times, so unlike Tiffin it would drop a correction."""
    table = deltalake.DeltaTable(folder)
    on = "t.id = s.id AND t.event_timestamp = s.event_timestamp"
    with watch.timing():
        merger = table.merge(pq.read_table(source), on, "s", "t", streamed_exec=streamed)
        metrics = merger.when_not_matched_insert_all().execute()
    return int(metrics["num_target_rows_inserted"])


def table_contents(watch: Watch, folder: str) -> object:
    files = deltalake.DeltaTable(folder).file_uris()
    return digest_rows(batch for path in files for batch in pq.ParquetFile(path).iter_batches())

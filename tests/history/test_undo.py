"""Revert, erase, purge and gc."""

import gc
from pathlib import Path

import pytest
from redis import Redis

from tiffin import (
    Entity,
    FeatureService,
    FeatureStore,
    FeatureView,
    Field,
    FileLoggingDestination,
    FileSource,
    LoggingConfig,
    errors,
    types,
)

A, B, LATER = ("NO", 1, 1.0), ("NO", 1, 2.0), ("NO", 2, 3.0)
SWEDEN = ("SE", 1, 5.0)
SECRET = "Zanzibar-4711"


def history_files():
    return {file for file in Path(".tiffin/world.history").rglob("*") if file.is_file()}


def test_revert_removes_any_commits_rows_in_a_new_version(gdp):
    gdp.ingest(A)
    bad = gdp.ingest(B, SWEDEN)
    gdp.ingest(LATER)
    undo = gdp.view.revert(bad.version)
    assert (undo.version, undo.kind, undo.reverts, undo.removed) == ("1.4", "revert", "1.2", 2)
    assert gdp.view.log()[2].reverted_by == "1.4"
    assert (gdp.rows(), gdp.trained("NO", 1)) == ([A, LATER], 1.0)
    assert gdp.rows(as_of="1.3") == [A, B, SWEDEN, LATER]
    assert gdp.ingest(B).added == 1


def test_revert_returns_the_online_store_to_the_previous_winner(gdp):
    gdp.ingest(A)
    bad = gdp.ingest(LATER, SWEDEN)
    gdp.store.materialize_incremental()
    assert (gdp.served("NO"), gdp.served("SE")) == (3.0, 5.0)
    gdp.view.revert(bad)
    assert (gdp.served("NO"), gdp.served("SE")) == (1.0, None)
    gdp.store.materialize_incremental()
    assert (gdp.served("NO"), gdp.served("SE")) == (1.0, None)


def test_revert_serves_nothing_newer_than_what_it_removed(gdp):
    gdp.ingest(A)
    bad = gdp.ingest(B)
    gdp.store.materialize_incremental()
    gdp.ingest(LATER)
    gdp.view.revert(bad)
    assert gdp.served("NO") == 1.0


@pytest.mark.redis
def test_revert_and_erase_reach_redis(store, new_gdp, redis):
    online = f"online_store: {{type: redis, connection_string: '{redis.address}'}}"
    Path("feature_store.yaml").write_text(f"project: world\n{online}\n")
    gdp = new_gdp("gdp")
    gdp.store = FeatureStore()
    gdp.view = gdp.store.get_feature_view("gdp")
    gdp.ingest(A, (SECRET, 1, 1.0))
    bad = gdp.ingest(LATER, SWEDEN)
    gdp.store.materialize_incremental()
    gdp.view.revert(bad)
    assert [gdp.served(key) for key in ("NO", "SE", SECRET)] == [1.0, None, 1.0]
    gdp.store.erase("country", SECRET)
    assert gdp.served(SECRET) is None
    with Redis(port=redis.port) as client:
        assert [key for key in client.scan_iter() if SECRET.encode() in key] == []
        assert [key for key in client.scan_iter() if b"NO" in key] != []


def test_an_online_ingest_can_be_reverted(gdp):
    gdp.ingest(A)
    gdp.ingest_online(LATER)
    gdp.store.gc()
    assert gdp.versions()[-1] == ("1.2", "online")
    gdp.view.revert("1.2")
    assert (gdp.served("NO"), gdp.rows()) == (1.0, [A])


def test_rows_that_another_commit_also_delivered_stay(gdp):
    first = gdp.ingest(A, SWEDEN)
    second = gdp.ingest(SWEDEN)
    gdp.store.materialize_incremental()
    assert gdp.view.revert(first).restored == 1
    assert (gdp.rows(), gdp.served("SE"), gdp.served("NO")) == ([SWEDEN], 5.0, None)
    gdp.view.revert(second)
    assert (gdp.rows(), gdp.served("SE")) == ([], None)


def test_a_reverted_delivery_keeps_no_row(gdp):
    first, second = gdp.ingest(A), gdp.ingest(A)
    gdp.view.revert(second)
    assert gdp.rows() == [A]
    gdp.view.revert(first)
    assert gdp.rows() == []


def test_a_restored_row_does_not_beat_the_winner_of_its_own_delivery(gdp):
    first = gdp.ingest(A)
    gdp.ingest(B)
    assert gdp.ingest(A, B).added == 0
    gdp.view.revert(first)
    assert (set(gdp.rows()), gdp.trained("NO", 1)) == ({A, B}, 2.0)


@pytest.mark.parametrize("dtype", [types.Float64, types.String], ids=str)
def test_restored_rows_take_their_places_in_their_delivery(store, dtype):
    key, value = Field(name="id", dtype=types.Int64), Field(name="value", dtype=types.Int64)
    view = store.register("v", [key, value], ["id"], static=True)
    first = view.ingest({"id": [1, 1], "value": [1, 3]})
    view.ingest({"id": [1] * 4, "value": [1, 2, 3, 4]})
    view.create_new_version([key, Field(name="value", dtype=dtype)])
    view.revert(first)
    for _ in range(2):
        assert list(map(int, view.retrieve().to_df()["value"])) == [1, 2, 3, 4]
        store.gc()


def test_a_commit_of_an_earlier_major_version_can_be_reverted(gdp):
    first = gdp.ingest(A, SWEDEN)
    gdp.view.create_new_version(reason="new method")
    gdp.ingest(SWEDEN)
    assert gdp.view.revert(first).version == "2.2"
    assert gdp.rows() == [SWEDEN]


def test_only_a_load_can_be_reverted_and_only_once(gdp):
    gdp.view.revert(gdp.ingest(A))
    for version in ("1.0", "1.1", "1.2"):
        with pytest.raises(errors.InvalidError, match=version):
            gdp.view.revert(version)
    assert gdp.view.version == "1.2"


def test_erase_removes_a_key_from_every_version_and_file(gdp, new_gdp, store, files_holding):
    debt = new_gdp("debt")
    gdp.ingest(A, (SECRET, 1, 1.0))
    gdp.ingest((SECRET, 1, 1.0))
    store.materialize_incremental()
    gdp.view.revert(gdp.ingest((SECRET, 2, 2.0), SWEDEN))
    gdp.view.create_new_version(reason="new method")
    debt.ingest_online((SECRET, 3, 3.0), A)
    with pytest.raises(errors.JobError, match=SECRET):
        debt.view.ingest_async([{"country": "NO", "date": SECRET, "gdp": 1}]).wait()
    assert files_holding(SECRET)

    report = store.erase("country", SECRET)
    assert (report["history_rows"], report["online_values"]) == (3, 2)
    assert [gdp.rows(as_of=version) for version, _ in gdp.versions()] == [
        *([], [A], [A], [A, SWEDEN], [A], [A])
    ]
    assert (gdp.served(SECRET), debt.served(SECRET), gdp.served("NO")) == (None, None, 1.0)
    assert files_holding(SECRET) == []
    assert debt.rows() == [A]
    assert (gdp.ingest(A).duplicates, store.erase("country", SECRET)["history_rows"]) == (1, 0)


def test_erase_reaches_a_view_that_is_no_longer_defined(gdp, new_gdp, store, files_holding):
    new_gdp("debt").ingest((SECRET, 1, 1.0))
    store.materialize_incremental()
    store.delete_feature_view("debt")
    assert store.erase("country", SECRET)["history_rows"] == 1
    assert files_holding(SECRET) == []


def test_erase_removes_a_key_from_request_logs(gdp, store, files_holding):
    logging = LoggingConfig(destination=FileLoggingDestination(path="logs"))
    store.apply(FeatureService(name="model", features=[gdp.view], logging_config=logging))
    server = FeatureStore()
    for reader in (server, store):
        keys = {"country": [SECRET, "Norway"]}
        reader.get_online_features(reader.get_feature_service("model"), keys)
    del server
    gc.collect()
    assert files_holding(SECRET, "logs")
    assert store.erase("country", SECRET)["log_rows"] == 2
    store._native.flush()
    assert files_holding(SECRET, "logs") == []
    assert files_holding("Norway", "logs")


def test_an_erased_key_stays_out(gdp, store, files_holding):
    source = FileSource(path=gdp.file("gdp.csv", A, (SECRET, 1, 1.0)), timestamp_field="date")
    country = Entity(name="nation", join_keys=["country"])
    store.apply(FeatureView(name="filed", entities=[country], source=source))
    store.materialize_incremental()
    store.erase(country, SECRET)

    result = gdp.view.ingest("gdp.csv")
    assert (result.added, result.erased) == (1, 1)
    gdp.ingest_online((SECRET, 2, 2.0))
    store.write_to_online_store("filed", gdp.table((SECRET, 2, 2.0)))
    store.write_to_offline_store("filed", gdp.table((SECRET, 2, 2.0)))
    store.materialize("2000-01-01", "now")
    assert files_holding(SECRET) == []
    store.materialize_incremental(rebuild=True)
    for view in ("gdp", "filed"):
        assert gdp.served(SECRET, f"{view}:gdp") is gdp.trained(SECRET, 5, [f"{view}:gdp"]) is None
        assert gdp.tuples(store.get_feature_view(view).retrieve()) == [A]


def test_erase_names_the_files_that_still_hold_the_key(gdp, store):
    source = FileSource(path=gdp.file("source.csv", (SECRET, 1, 1.0)), timestamp_field="date")
    store.apply(FeatureView(name="filed", entities=[Entity(name="country")], source=source))
    gdp.view.ingest(gdp.file("innocent.csv", A))
    gdp.view.retrieve().to_parquet("innocent.parquet")
    gdp.view.ingest(gdp.file("loaded.csv", (SECRET, 1, 1.0)))
    gdp.view.retrieve().to_parquet("export.parquet")
    named = {Path(f["path"]).name: f["kind"] for f in store.erase("country", SECRET)["still_in"]}
    assert named == {"source.csv": "source", "loaded.csv": "ingested", "export.parquet": "export"}
    assert SECRET in Path("source.csv").read_text()


def test_erase_reads_an_ingested_file_as_its_ingest_did(gdp, store):
    Path("gdp.txt").write_text(f"land,date,gdp\n{SECRET},2024-01-01,1\n")
    gdp.view.ingest("gdp.txt", file_format="csv", field_mapping={"land": "country"})
    named = store.erase("country", SECRET)["still_in"]
    assert named == [{"path": str(Path("gdp.txt").absolute()), "kind": "ingested"}]


def test_erase_finds_a_key_that_is_part_of_a_composite_one(store):
    rows = {"user": [1, 1, 2], "item": [1, 2, 1], "score": [1.5, 2.5, 3.5]}
    view = store.register("v", store.extract_from_source(rows), ["user", "item"], static=True)
    view.ingest(rows)
    store.materialize_incremental()
    assert store.erase("user", 1)["history_rows"] == 2
    assert store.get_online_features(["v:score"], rows).to_dict()["score"] == [None, None, 3.5]
    assert view.retrieve().to_arrow()["score"].to_pylist() == [3.5]


def test_erase_refuses_what_names_no_key(gdp, store):
    with pytest.raises(errors.NotFoundError, match="county"):
        store.erase("county", "NO")
    for keys in ((), ("NO", "SE"), (None,)):
        with pytest.raises(errors.InvalidError):
            store.erase("country", *keys)


def test_purge_destroys_one_views_history(gdp, new_gdp, store, files_holding):
    debt = new_gdp("debt")
    debt.ingest(A)
    gdp.ingest((SECRET, 1, 1.0))
    gdp.ingest_online((SECRET, 2, 1.0))
    assert store.purge(gdp.view)["rows"] == 2
    assert (gdp.rows(), gdp.served(SECRET), debt.rows()) == ([], None, [A])
    assert files_holding(SECRET, ".tiffin/world.history") == []
    assert gdp.ingest((SECRET, 1, 4.0)).added == 1
    store.materialize_incremental()
    assert gdp.served(SECRET) == 4.0


def test_compaction_changes_no_version(gdp, store):
    rows = [("NO", number // 2, float(number)) for number in range(70)]
    commits = [gdp.ingest(row) for row in rows]
    gdp.view.revert(commits[3])
    store.gc()
    assert 0 < len(history_files()) < 10
    for count in (1, 4, 33, 70):
        assert gdp.rows(as_of=commits[count - 1]) == rows[:count]
    gdp.view.revert(commits[69])
    assert (gdp.rows(), gdp.trained("NO", 99)) == (rows[:3] + rows[4:69], 68.0)
    assert gdp.ingest(*rows[4:69]).added == 0


def test_gc_spares_what_a_running_reader_needs(gdp, store, start_python):
    rows = [("NO", number, 1.0) for number in range(5)]
    for row in rows:
        gdp.ingest(row)
    here = gdp.view.retrieve()
    other = start_python(
        "job = gdp.retrieve()\nprint()\ninput()\nprint(len(job.to_arrow()))\ninput()"
    )
    other.stdout.readline()
    assert store.gc()["files_merged"] >= 5
    assert gdp.tuples(here) == rows
    store.gc()
    print(file=other.stdin, flush=True)
    assert other.stdout.readline() == "5\n"
    before = history_files()
    assert store.gc()["files_removed"] == len(before - history_files()) > 0
    assert gdp.rows() == rows


def test_a_dead_reader_holds_no_file(gdp, store, start_python):
    for number in range(5):
        gdp.ingest(("NO", number, 1.0))
    reader = start_python("job = gdp.retrieve()\nprint()\ninput()")
    reader.stdout.readline()
    reader.kill()
    reader.wait()
    assert store.gc()["files_removed"] >= 5

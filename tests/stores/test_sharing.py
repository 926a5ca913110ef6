"""One server shared with other registries, other projects and other writers."""

import struct
from datetime import datetime

import pytest

from tiffin.errors import CorruptError

pytestmark = pytest.mark.redis

# Feast's fields for the features b and bc of a view named a.
B, BC = bytes.fromhex("436844a2"), bytes.fromhex("25a03301")
JANUARY_1, JANUARY_2 = bytes.fromhex("088081c8ac06"), bytes.fromhex("0880a4cdac06")


def key_of(project, entity=1):
    return struct.pack("<III2sIIq", 1, 2, 2, b"id", 4, 8, entity) + project.encode()


def row(entity, day, **values):
    return {"id": entity, "at": datetime(2024, 1, day), **values}


def written(repo, **options):
    return sum(report["written"] for report in repo.store.materialize_incremental(**options))


@pytest.fixture
def client(address, connect):
    return connect(address)


@pytest.fixture
def repo(address, new_repo):
    return new_repo(address).define("a", {"b": "Int64", "bc": "Float64"}).apply()


def test_two_registries_read_and_overwrite_each_other(repo, address, new_repo):
    later = new_repo(address).define("a", {"bc": "Float64", "b": "Int64"}).apply()
    for day, (writer, reader) in enumerate([(repo, later), (later, repo), (repo, later)], 2):
        writer.write("a", at=f"2024-01-0{day}", b=day, bc=0.5)
        reader.write("a", at="2024-01-01", b=0, bc=0.0)
        assert reader.read("a:b", "a:bc") == [day, 0.5]


def test_a_row_is_replaced_whole_by_a_writer_with_fewer_features(repo, address, new_repo):
    repo.write("a", b=1, bc=0.5)
    new_repo(address).define("a", {"b": "Int64"}).apply().write("a", at="2024-01-02", b=2)
    assert repo.read("a:b", "a:bc") == [2, "NOT_FOUND"]


def test_changed_definitions_never_serve_old_bytes(repo):
    repo.write("a", at="2024-01-02", b=1, bc=0.5)
    repo.define("a", {"b": "Int64"}).apply()
    repo.define("a", {"b": "Int64", "bc": "Float64"}).apply()
    assert repo.read("a:b", "a:bc") == [1, "NOT_FOUND"]
    repo.define("a", {"b": "Int32"}).apply()
    assert repo.read("a:b") == ["NOT_FOUND"]
    repo.write("a", at="2024-01-01", b=2)
    assert repo.read("a:b") == [2]


def test_feasts_later_write_overrules_the_mark(repo, client, project):
    repo.write("a", b=1, bc=float("nan"))
    client.hset(key_of(project), mapping={"_ts:a": JANUARY_2, B: b"\x20\2", BC: b""})
    assert repo.read("a:b", "a:bc") == [2, None]
    repo.write("a", at="2024-01-01T23:59:59.999999999", b=3, bc=0.0)
    assert repo.read("a:b") == [2]
    repo.write("a", at="2024-01-02", b=4, bc=0.0)
    assert repo.read("a:b") == [4]


def test_feasts_times_before_1970_are_compared(repo, client, project):
    half_a_second_before = bytes.fromhex("08ffffffffffffffffff011080cab5ee01")
    client.hset(key_of(project), mapping={"_ts:a": half_a_second_before, B: b"\x20\2"})
    repo.write("a", at="1969-12-31T23:59:59.499999999", b=3, bc=0.0)
    assert repo.read("a:b", "a:bc") == [2, "NOT_FOUND"]
    repo.write("a", at="1969-12-31T23:59:59.500000001", b=4, bc=0.0)
    assert repo.read("a:b") == [4]


@pytest.mark.parametrize(
    ("stored", "served"),
    [
        (b"\x18\7", 7),
        (b"\x29" + struct.pack("<d", 7.0), 7),
        (b"\x29" + struct.pack("<d", 7.5), "NOT_FOUND"),
        (b"\x12\3abc", "NOT_FOUND"),
        (b"\x20\xff", "NOT_FOUND"),
    ],
)
def test_feasts_values_convert_without_loss_or_not_at_all(repo, client, project, stored, served):
    client.hset(key_of(project), mapping={"_ts:a": JANUARY_1, B: stored, BC: b"\x20\1"})
    assert repo.read("a:b", "a:bc") == [served, 1.0]


def test_a_later_format_is_refused(repo, client, project):
    repo.write("a", b=1, bc=0.5)
    client.hset(key_of(project), "_tf:a", b"\2" + client.hget(key_of(project), "_tf:a")[1:])
    for use in (
        lambda: repo.read("a:b"),
        lambda: repo.write("a", b=2, bc=0.5),
        repo.store.teardown,
    ):
        with pytest.raises(CorruptError, match="later release"):
            use()
    assert client.hget(key_of(project), B) == b"\x20\1"


@pytest.mark.parametrize("key_version", [2, 3])
def test_teardown_takes_only_what_tiffin_wrote_here(
    address, client, new_repo, project, key_version
):
    ours, theirs = (new_repo(address, name, key_version) for name in (project, f"pre{project}"))
    theirs.define("a", {"b": "Int64"}).apply().write("a", b=9)
    client.set(f"cache:{project}", "another program's")
    expected = set(client.keys(f"*{project}*"))

    ours.define("a", {"b": "Int64"}).define("gone", {"x": "Int64"}).apply()
    ours.write("a", b=1)
    [shared] = set(client.keys(f"*{project}")) - expected
    ours.write("gone", x=1)
    ours.write("gone", id=2, x=2)
    by_feast = {b"_ts:a": JANUARY_2, B: b"\x20\2", b"_ts:other": JANUARY_1, b"1234": b"\x20\3"}
    client.hset(shared, mapping=by_feast)
    del ours.views["gone"]
    ours.apply().store.teardown()
    assert set(client.keys(f"*{project}*")) == expected | {shared}
    assert client.hgetall(shared) == by_feast
    assert theirs.read("a:b") == [9]


def test_rebuild_mends_and_removes_rows(repo, client, project):
    repo.set_history("a", [row(1, 1, b=1, bc=0.5)])
    assert written(repo) == 1
    client.hset(key_of(project), B, b"\x20\x63")
    client.hset(key_of(project, 2), mapping={"_ts:a": JANUARY_1, B: b"\x20\2"})
    assert written(repo, rebuild=True) == 1
    assert repo.read("a:b") == [1]
    assert not client.exists(key_of(project, 2))


def test_a_store_that_loses_rows_is_loaded_again(redis, connect, new_repo, project):
    client = connect(redis.address)
    repo = new_repo(redis.address).define("a", {"b": "Int64"}).apply()
    repo.set_history("a", [row(1, 1, b=1), row(2, 1, b=2)])
    assert [written(repo), written(repo)] == [2, 0]
    client.flushall()
    client.script_flush()
    assert written(repo) == 2

    client.config_set("maxmemory", "1gb")
    client.config_set("maxmemory-policy", "allkeys-lru")
    client.delete(key_of(project))
    assert written(repo) == 1


def test_materializing_renews_the_key_ttl(address, client, new_repo, project):
    repo = new_repo(address, key_ttl_seconds=1000).define("a", {"b": "Int64"}).apply()
    repo.set_history("a", [row(1, 1, b=1), row(2, 1, b=2)])
    assert written(repo) == 2
    client.expire(key_of(project), 100)
    client.delete(key_of(project, 2))
    assert written(repo) == 1
    assert client.ttl(key_of(project)) > 900 and client.ttl(key_of(project, 2)) > 900


def test_views_with_keys_of_two_widths_are_read_together(address, new_repo):
    repo = new_repo(address).define("wide", {"x": "Int64"})
    repo.define("narrow", {"y": "Int64"}, {"id": "Int32"}).apply()
    repo.write("wide", x=1)
    repo.write("narrow", y=2)
    assert repo.read("wide:x", "narrow:y") == [1, 2]


def test_a_hash_is_fetched_whole_only_while_most_of_it_is_wanted(redis, connect, new_repo):
    values = {f"f{i}": i for i in range(30)}
    repo = new_repo(redis.address).define("many", dict.fromkeys(values, "Int64"))
    repo.define("large", {"blob": "Bytes"}).apply()
    for entity in (1, 2):
        repo.write("many", id=entity, **values)
    client = connect(redis.address)

    def commands_of_a_read():
        client.config_resetstat()
        features = [f"many:{name}" for name in reversed(values)]
        response = repo.store.get_online_features(features, {"id": [1, 2, 3]}).to_dict()
        assert response == {"id": [1, 2, 3]} | {name: [n, n, None] for name, n in values.items()}
        counts = client.info("commandstats")
        return [counts.get(f"cmdstat_{name}", {}).get("calls", 0) for name in ("hgetall", "hmget")]

    assert [commands_of_a_read(), commands_of_a_read()] == [[1, 2], [3, 0]]
    repo.write("large", blob=bytes(10_000))
    assert [commands_of_a_read(), commands_of_a_read()] == [[3, 0], [0, 3]]

"""Replays recordings of what Feast wrote to Redis: Tiffin writes the same bytes, and reads them."""

import json
import math
import struct
from datetime import datetime

import pytest

from tiffin.errors import InvalidError

pytestmark = pytest.mark.redis

ID_1 = bytes.fromhex("01000000 02000000 02000000 6964 04000000 08000000 0100000000000000") + b"demo"


@pytest.fixture
def vectors(shared):
    return json.loads((shared / "feast-vectors" / "redis.json").read_text(encoding="utf-8"))


@pytest.fixture
def client(redis, connect):
    return connect(redis.address)


def unwrap(value):
    if isinstance(value, list):
        return [unwrap(item) for item in value]
    if not isinstance(value, dict):
        return value
    [(form, inner)] = value.items()
    forms = {"hex": bytes.fromhex, "time": datetime.fromisoformat, "float": float, "map": dict}
    return forms[form](inner)


def spelled(value):
    """Tells NaN, -0.0, 1 and True from their look-alikes."""
    if isinstance(value, list):
        return [spelled(item) for item in value]
    return value.timestamp() if isinstance(value, datetime) else repr(value)


def as_float32(value):
    if isinstance(value, list):
        return [as_float32(item) for item in value]
    return value if value is None else struct.unpack("f", struct.pack("f", value))[0]


def feasts_fields(client, key):
    return {name: value for name, value in client.hgetall(key).items() if name[:4] != b"_tf:"}


def test_entity_keys(vectors, redis, client, new_repo):
    for case in vectors["entity_keys"]:
        types = {key["name"]: key["type"] for key in case["keys"]}
        values = {key["name"]: unwrap(key["value"]) for key in case["keys"]}
        repo = new_repo(redis.address, case["project"], case["version"])
        repo.define("v", {"n": "Int64"}, types)
        if "Float64" in types.values():
            with pytest.raises(AssertionError, match="Float64"):
                repo.apply()
            continue
        client.flushall()
        repo.apply().write("v", n=5, **values)
        assert repo.read("v:n", **values) == [5]
        if "error" in case:  # Tiffin also has Bool keys.
            assert list(types.values()) == ["Bool"]
            continue
        expected = bytes.fromhex(case["redis_key"])
        # The recording counts a name's characters. Later releases of Feast count its bytes.
        expected = expected.replace(b"\3\0\0\0cl\xc3\xa9", b"\4\0\0\0cl\xc3\xa9")
        assert client.keys("*demo") == [expected], case


def test_field_hashes(vectors, redis, client, new_repo):
    for case in vectors["field_hashes"]:
        client.flushall()
        repo = new_repo(redis.address, "demo").define(case["view"], {case["feature"]: "Int64"})
        repo.apply().write(case["view"], **{case["feature"]: 1})
        assert client.hget(ID_1, bytes.fromhex(case["field"])) == b"\x20\1", case


def test_timestamps(vectors, redis, client, new_repo):
    repo = new_repo(redis.address, "demo").define("v", {"n": "Int64"}).apply()
    for case in vectors["timestamps"]:
        client.flushall()
        repo.write("v", at=case["event_timestamp"], n=1)
        assert client.hget(ID_1, case["field"]).hex() == case["value"], case

        client.hdel(ID_1, "_tf:v")
        response = repo.store.get_online_features(["v:n"], [{"id": 1}])
        written = datetime.fromisoformat(case["event_timestamp"][:19] + "+00:00").timestamp()
        seconds = written - 7200 * case["event_timestamp"].endswith("+02:00")
        assert response.to_dict(include_event_timestamps=True)["n__ts"] == [math.floor(seconds)]


def test_values(vectors, redis, client, new_repo):
    views = {case["type"]: f"v{index}" for index, case in enumerate(vectors["values"])}
    repo = new_repo(redis.address, "demo")
    for dtype, view in views.items():
        repo.define(view, {"x": dtype})
    repo.apply()
    for case in vectors["values"]:
        view, value = views[case["type"]], unwrap(case["input"])
        client.flushall()
        repo.write(view, x=value)
        exact = as_float32(value) if "Float32" in case["type"] else value
        assert spelled(repo.read(f"{view}:x")) == spelled([exact]), case
        if "error" in case:  # Feast refused a list with a null.
            continue
        [stored] = [data for name, data in feasts_fields(client, ID_1).items() if len(name) == 4]
        assert stored.hex() == case["value"], case

        client.hdel(ID_1, f"_tf:{view}")
        assert spelled(repo.read(f"{view}:x")) == spelled([unwrap(case["read_back"])]), case


def test_records(vectors, redis, client, new_repo):
    for case in vectors["records"]:
        repo = new_repo(
            redis.address, case["project"], case["version"], key_ttl_seconds=case["key_ttl_seconds"]
        )
        for write in case["writes"]:
            types = {feature["name"]: feature["type"] for feature in write["features"]}
            repo.define(write["view"], types, {key["name"]: key["type"] for key in case["keys"]})
        repo.apply()
        for write in case["writes"]:
            values = {part["name"]: part["value"] for part in case["keys"] + write["features"]}
            repo.write(write["view"], at=write["event_timestamp"], **values)
        key = bytes.fromhex(case["redis_key"])
        fields = feasts_fields(client, key)
        assert {name.hex(): value.hex() for name, value in fields.items()} == case["hash"]
        assert 0 <= case["redis_ttl"] - client.ttl(key) < 60
        assert client.object("encoding", key) == b"listpack"


def test_names_that_hash_alike_are_refused(redis, new_repo):
    repo = new_repo(redis.address).define("a", {"f7545": "Int64"}).define("b", {"g14446": "Int64"})
    repo.apply().write("a", f7545=1)
    with pytest.raises(InvalidError, match="'b:g14446' would share a field"):
        repo.write("b", g14446=2)
    assert repo.read("a:f7545", "b:g14446") == [1, "NOT_FOUND"]

    repo = new_repo(redis.address).define("c", {"f5a01f05": "Int64", "fc2e20c4": "Int64"}).apply()
    with pytest.raises(InvalidError, match="'c:fc2e20c4' would share a field"):
        repo.write("c", f5a01f05=1, fc2e20c4=2)

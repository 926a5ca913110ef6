"""/get-online-features, beyond what Feast's recording covers."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest

READ = "/get-online-features"


def test_expired_and_unknown_keys_differ(server):
    reply = server.read(1, 3, 9, None)
    assert reply.columns()["trips"] == [10, None, None, None]
    assert reply.columns("statuses")["trips"] == [
        "PRESENT",
        "OUTSIDE_MAX_AGE",
        "NOT_FOUND",
        "NOT_FOUND",
    ]


def test_at_moves_the_clock(server, ago):
    body = {"feature_service": "ranking", "entities": {"driver_id": [3]}, "at": ago(hours=36)}
    assert server.post(READ, body).columns()["trips"] == [30]


def test_start_names_the_views_that_hold_only_expired_values(
    stats_repo, serve, run_tiffin, eventually
):
    brief = "feature_views: [{name: brief, entities: [driver], source: stats_file, ttl: 1h}]"
    repo = stats_repo({"brief.yaml": brief})
    run_tiffin("materialize-incremental", "now", cwd=repo)
    server = serve(repo)
    eventually(lambda: "view 'brief' holds only expired values" in server.log)
    server.stop()
    assert "serve_expired" in server.log
    assert "'stats'" not in server.log


def test_serve_expired_gives_feasts_behaviour(stats_repo, serve):
    server = serve(stats_repo(online_store={"type": "sqlite", "serve_expired": True}))
    assert server.read(3).columns()["trips"] == [30]


def test_an_apply_is_seen_at_once(stats_repo, serve, run_tiffin):
    server = serve(stats_repo(), "--workers", 1)
    body = {"feature_service": "ranking", "entities": {"driver_id": [1]}}
    assert list(server.post(READ, body).columns()) == ["driver_id", "trips", "city"]
    definitions = server.repo / "stats.yaml"
    definitions.write_text(definitions.read_text().replace("[stats]", '["stats:city"]'))
    run_tiffin("apply", cwd=server.repo)
    assert server.post(READ, body).columns() == {"driver_id": [1], "city": ["Oslo"]}


def test_more_selections_than_a_thread_keeps(make_repo, serve):
    names = "abcdef"
    repo = make_repo(
        {
            "t.csv": f"id,{','.join(names)}\n7,10,11,12,13,14,15\n",
            "t.yaml": "entities: [{name: id}]\n"
            "feature_views: [{name: t, entities: [id], source: {path: t.csv}}]",
        }
    )
    server = serve(repo, "--workers", 1)
    assert server.post("/materialize-incremental", {"end_ts": "now"}).status == 200
    link = server.connect()
    for chosen in list(permutations(names, 3)) * 2:
        for prefix in ("", "t__"):
            body = {
                "features": [f"t:{name}" for name in chosen],
                "entities": {"id": [7]},
                "full_feature_names": bool(prefix),
            }
            got = server.post(READ, body, connection=link).columns()
            assert list(got.items())[1:] == [(prefix + name, [int(name, 16)]) for name in chosen]
    link.close()


def test_small_and_large_reads_at_once_get_their_own_answers(server):
    def client(row_count):
        link = server.connect()
        for turn in range(5):
            ids = [1 + (turn + row) % 2 for row in range(row_count)]
            reply = server.read(*ids, features=["stats:trips", "stats:city"], connection=link)
            assert reply.columns()["trips"] == [10 * id for id in ids]
        link.close()

    with ThreadPoolExecutor(6) as clients:
        list(clients.map(client, [1, 2, 100, 5100, 20000, 1]))


def test_unknown_fields_of_a_read_are_passed_over(server):
    body = {"features": ["stats:trips"], "entities": {"driver_id": [1]}, "trace": "x"}
    assert server.post(READ, body).columns()["trips"] == [10]
    server.post(READ, body | {"passedFeatures": {"trips": [1]}}).refuses(422, "'passed_features'")


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"features": "stats:trips"}, 422, ["'features'", "list"]),
        ({"features": ["stats:trips", 7]}, 422, ["'features'[1]"]),
        ({"features": ["stats:trips\0x"]}, 422, ["zero byte"]),
        ({"features": ["stats:trip"]}, 404, ["trips"]),
        ({"features": ["é" * 2000 + ":x"]}, 404, []),
        ({"feature_service": 1}, 422, ["'feature_service'"]),
        ({"full_feature_names": "yes"}, 422, ["'full_feature_names'"]),
        ({"include_feature_view_version_metadata": True}, 422, ["not supported"]),
        ({"at": "soon"}, 422, ["'at'", "soon"]),
        ({"entities": [{"driver_id": 1}]}, 422, ["'entities'", "columns"]),
        ({"entities": {"driver_id": [[1]]}}, 422, ["driver_id"]),
        ({"entities": {"driver_id": [2**63]}}, 422, ["64 bits"]),
        ({"entities": {"driver_id": [float("nan")]}}, 422, ['"NaN"']),
        ({"entities": {"driver_id": json.loads("[" * 40 + "]" * 40)}}, 422, ["32 levels"]),
    ],
)
def test_a_mistake_is_named(server, change, status, words):
    body = {"features": ["stats:trips"], "entities": {"driver_id": [1]}, **change}
    server.post(READ, body).refuses(status, *words)


@pytest.mark.parametrize(
    ("body", "word"),
    [
        (b"", "empty"),
        (b"[]", "object"),
        (b'{"features": [], "features": []}', "duplicate"),
        (b'{"features": ["\xff"]}', "0xff"),
        (b'{"at": "\\\xc2\xa0"}', "invalid escape"),
        (b"[" * 10000, "depth"),
    ],
    ids=["empty", "list", "duplicate", "not UTF-8", "half a character in the error", "deep"],
)
def test_a_body_that_is_no_json_object_is_named(server, body, word):
    server.post(READ, body).refuses(422, word)

"""HTTP itself: framing, limits, slow clients and the guards against web pages."""

import contextlib
import json
import re
import socket
import time

import pytest

READ = "/get-online-features"
BODY = json.dumps({"features": ["stats:trips"], "entities": {"driver_id": [1]}}).encode()
LENGTH = f"Content-Length: {len(BODY)}"
CHUNKED = "Transfer-Encoding: chunked"


def head(*headers):
    lines = [f"POST {READ} HTTP/1.1", "Host: localhost", "Content-Type: application/json", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def chunks(*pieces):
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])


def test_a_chunked_body(server):
    assert server.raw(head(CHUNKED) + chunks(BODY[:9], BODY[9:])).columns()["trips"] == [10]


@pytest.mark.parametrize(
    ("headers", "word"),
    [
        ([LENGTH, "X-Note: a\rb"], "bare CR"),
        ([LENGTH, CHUNKED], "not both"),
        ([LENGTH, "Content-Length: 0"], "twice"),
        ([LENGTH, "Host: localhost"], "twice"),
        (["Transfer-Encoding: gzip"], "chunked"),
    ],
)
def test_framing_that_could_be_read_in_two_ways_ends_the_connection(server, headers, word):
    with server.socket() as sock:
        sock.sendall(head(*headers) + BODY)
        server.reply_on(sock).refuses(400, word)
        assert sock.recv(1) == b""


def test_a_refusal_leaves_the_connection_usable(server):
    link = server.connect()
    server.post("/nope", b" " * 100_000, connection=link).refuses(404, READ)
    first_socket = link.sock
    assert server.read(1, connection=link).status == 200
    assert link.sock is first_socket
    link.close()


def test_a_wrong_method_is_told_the_right_one(server):
    reply = server.get("/push")
    reply.refuses(405, "POST")
    assert reply.headers["Allow"] == "POST"
    assert server.call("HEAD", "/health").status == 200


def test_a_path_that_is_not_utf8_still_gets_json(server):
    server.get("/%ff%22%0a").refuses(404)


def test_the_limit_on_a_body(server):
    limit = 16 << 20
    assert server.post(READ, BODY.ljust(limit)).status == 200
    server.raw(head(f"Content-Length: {limit + 1}")).refuses(413, "16 MiB")
    server.raw(head(CHUNKED) + chunks(BODY.ljust(limit), b" ")).refuses(413, "16 MiB")


def test_the_limit_on_headers(server):
    assert server.read(1, headers={"X-Note": "a" * 8000}).status == 200
    assert server.raw(head(LENGTH, "X-Note: " + "a" * 17000)).status == 431


def test_the_limits_on_rows_and_values(server, make_repo, serve):
    assert server.read(*[1] * 100_000).status == 200
    server.read(*[1] * 100_001).refuses(422, "100000")
    push = {"push_source_name": "stats_push", "df": {"driver_id": [1] * 100_001}}
    server.post("/push", push).refuses(422, "100000")
    push["df"] = {"driver_id": [1] * 100_000, "city": "x" * 1000}
    server.post("/push", push).refuses(422, "16 MiB")
    server.read(1, features=["stats:trips"] * 10_001).refuses(422, "10000")

    files = {
        "t.csv": "id," + ",".join(f"f{i}" for i in range(100)) + "\n" + "1," * 100 + "1\n",
        "t.yaml": "entities: [{name: id}]\n"
        "feature_views: [{name: t, entities: [id], source: {path: t.csv}}]\n"
        "feature_services: [{name: wide, features: [t]}]",
    }
    body = {"feature_service": "wide", "entities": {"id": [1] * 20_001}}
    serve(make_repo(files)).post(READ, body).refuses(422, "2000000 values")


def test_the_limit_on_connections(server, serve, eventually):
    small = serve(server.repo, "--workers", 2, "--worker-connections", 2)
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(small.socket()) for _ in range(4)]
        with small.socket() as extra:
            small.reply_on(extra).refuses(503, "4 connections")
        for sock in held:
            sock.sendall(head(LENGTH) + BODY)
            assert small.reply_on(sock).status == 200
    eventually(lambda: small.get("/health").status == 200)


def test_an_idle_connection_is_closed(server, serve):
    with serve(server.repo, "--keep-alive-timeout", 1).socket() as sock:
        began = time.monotonic()
        sock.sendall(head(LENGTH) + BODY[:5])
        assert sock.recv(1) == b""
        assert 0.9 < time.monotonic() - began < 10


def test_slow_clients_hold_up_nobody(server, serve):
    single = serve(server.repo, "--workers", 1)
    large = json.dumps({"feature_service": "ranking", "entities": {"driver_id": [2] * 100_000}})
    with single.socket() as mid_head, single.socket() as mid_body, single.socket() as deaf:
        mid_head.sendall(head(LENGTH)[:30])
        mid_body.sendall(head(LENGTH) + BODY[:5])
        deaf.sendall(head(f"Content-Length: {len(large)}") + large.encode())
        assert deaf.recv(1, socket.MSG_PEEK) == b"H"

        assert single.read(1).columns()["trips"] == [10]

        mid_head.sendall(head(LENGTH)[30:] + BODY)
        mid_body.sendall(BODY[5:])
        assert single.reply_on(mid_head).columns()["trips"] == [10]
        assert single.reply_on(mid_body).columns()["trips"] == [10]
        assert single.reply_on(deaf).columns()["trips"] == [20] * 100_000


@pytest.mark.parametrize("content_type", [None, "text/plain", "text/plain; application/json"])
def test_what_a_page_can_post_unasked_is_refused(server, content_type):
    server.push(90, 9, headers={"Content-Type": content_type}).refuses(422, "application/json")
    assert server.read(90).columns()["trips"] == [None]


def test_a_charset_may_follow_the_content_type(server):
    assert server.read(1, headers={"Content-Type": "Application/JSON; charset=utf-8"}).status == 200


@pytest.mark.parametrize("origin", ["https://shop.example", "http://127.0.0.1:1", "null"])
def test_a_foreign_origin_is_refused(server, origin):
    headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
    for reply in (
        server.push(91, 9, headers=headers),
        server.get("/metrics", headers=headers),
        server.call("OPTIONS", READ, headers=headers),
    ):
        reply.refuses(403, origin)
        assert not any(name.lower().startswith("access-control") for name in reply.headers)
    assert server.read(91, headers={"Origin": server.url}).columns()["trips"] == [None]


def test_the_host_must_be_one_that_no_stranger_can_own(server, serve):
    named = serve(server.repo, "--allowed-host", "features.example")
    for host in ("localhost:6566", "127.0.0.1", "[::1]:80", "Features.Example:443"):
        assert named.read(1, headers={"Host": host}).status == 200
    for host in ("shop.example", "localhost.shop.example", "127.0.0.1.shop.example:6566"):
        rebound = {"Host": host, "Origin": f"http://{host}"}
        named.read(1, headers=rebound).refuses(403, host, "--allowed-host")


def test_pipelined_requests_are_answered_in_order(server):
    large = BODY.replace(b"[1]", b"[2]").ljust(20_000)  # This one leaves the event loop.
    with server.socket() as sock:
        sock.sendall(
            head(f"Content-Length: {len(large)}") + large + head(LENGTH, "Connection: close") + BODY
        )
        replies = b"".join(iter(lambda: sock.recv(65536), b""))
    assert re.findall(rb'"values":\[(\d\d)\]', replies) == [b"20", b"10"]


def test_clients_that_hang_up_at_any_point_leave_nothing_behind(server, serve, eventually):
    single = serve(server.repo, "--workers", 1)
    request = head("Content-Length: 20000") + BODY.ljust(20_000)
    for size in [*range(0, 200, 7), 10_000, *[len(request)] * 20]:
        with single.socket() as sock:
            sock.sendall(request[:size])
    eventually(lambda: single.metrics()["tiffin_connections"] == 1, seconds=10)


def test_a_client_that_has_finished_sending_still_gets_a_large_reply(server):
    body = json.dumps({"feature_service": "ranking", "entities": {"driver_id": [2] * 100_000}})
    with server.socket() as sock:
        sock.sendall(head(f"Content-Length: {len(body)}") + body.encode())
        sock.shutdown(socket.SHUT_WR)
        time.sleep(0.7)  # Past the server's next look for clients that have hung up.
        assert server.reply_on(sock).columns()["trips"] == [20] * 100_000

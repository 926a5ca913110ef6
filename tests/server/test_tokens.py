"""`tiffin tokens`, and a server that needs them."""

import hashlib
import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def repo(stats_repo):
    return stats_repo()


@pytest.fixture
def tokens(repo, run_tiffin):
    return lambda *arguments, code=0: run_tiffin("tokens", *arguments, cwd=repo, code=code)


@pytest.fixture
def bearer(tokens):
    def create(name, role="read"):
        return {"Authorization": f"Bearer {tokens('create', name, '--role', role).stdout.strip()}"}

    return create


def test_only_a_hash_is_stored(repo, tokens):
    token = tokens("create", "ranker").stdout.strip()
    file = repo / ".tiffin" / "tokens.json"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    [entry] = json.loads(file.read_text())["tokens"]
    assert entry["sha256"] == hashlib.sha256(token.encode()).hexdigest()
    assert token.removeprefix("tiffin_") not in file.read_text()
    listed = {"name": "ranker", "role": "read", "created": entry["created"]}
    assert json.loads(tokens("list", "--json").stdout) == [listed]
    assert tokens("list").stdout.splitlines()[1].split() == list(listed.values())


def test_mistakes_are_named(tokens):
    tokens("create", "ranker")
    assert "already" in tokens("create", "ranker", code=1).stderr
    assert "letters" in tokens("create", "two words", code=1).stderr
    assert "admin" in tokens("create", "x", "--role", "root", code=2).stderr
    assert "nobody" in tokens("revoke", "nobody", code=1).stderr
    assert "revoke NAME" in tokens("revoke", code=2).stderr


def test_tokens_made_at_once_are_all_kept(tokens):
    names = [f"client{i}" for i in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: tokens("create", name), names))
    assert sorted(token["name"] for token in json.loads(tokens("list", "--json").stdout)) == names


def test_beyond_loopback_it_does_not_start_without_tokens(repo, run_tiffin):
    message = run_tiffin("serve", "--host", "0.0.0.0", "--port", 0, cwd=repo, code=1).stderr
    assert "tiffin tokens create" in message
    assert "--no-auth" in message


def test_each_role_may_do_its_own_work_and_less(repo, bearer, serve):
    roles = {role: bearer(role, role) for role in ("read", "write", "admin")}
    roles |= {"none": {}, "forged": {"Authorization": roles["admin"]["Authorization"] + "0"}}
    server = serve(repo, "--auth")

    def statuses(headers):
        replies = (
            server.get("/health", headers=headers),
            server.get("/metrics", headers=headers),
            server.read(1, headers=headers),
            server.push(5, 5, headers=headers),
            server.post("/write-to-online-store", {}, headers=headers),
            server.post("/materialize", {}, headers=headers),
            server.post("/materialize-incremental", {"end_ts": "now"}, headers=headers),
        )
        return [reply.status for reply in replies]

    assert {name: statuses(headers) for name, headers in roles.items()} == {
        "none": [200, 401, 401, 401, 401, 401, 401],
        "forged": [200, 401, 401, 401, 401, 401, 401],
        "read": [200, 200, 200, 403, 403, 403, 403],
        "write": [200, 200, 200, 200, 422, 403, 403],
        "admin": [200, 200, 200, 200, 422, 422, 200],
    }
    assert server.read(1).headers["WWW-Authenticate"] == "Bearer"
    assert server.read(1, headers={**roles["read"], "Host": "features.example"}).status == 200


def test_changes_need_no_restart(repo, tokens, bearer, serve):
    first = bearer("first")
    server = serve(repo, "--auth", "--access-log")
    link = server.connect()
    assert server.read(1, headers=first, connection=link).status == 200
    second = bearer("second")
    tokens("revoke", "first")
    server.read(1, headers=first, connection=link).refuses(401, "revoked")
    assert server.read(1, headers=second, connection=link).status == 200
    (repo / ".tiffin" / "tokens.json").unlink()
    server.read(1, headers=second, connection=link).refuses(401)
    link.close()
    server.stop()
    assert "POST /get-online-features 401" in server.log
    assert "tiffin_" not in server.log


@pytest.mark.parametrize(
    ("text", "word"), [("{", "damaged"), ('{"version": 2, "tokens": []}', "later release")]
)
def test_a_file_that_cannot_be_read_lets_nobody_in(repo, tokens, bearer, serve, text, word):
    headers = bearer("ranker")
    server = serve(repo, "--auth", "--workers", 1)
    assert server.read(1, headers=headers).status == 200
    (repo / ".tiffin" / "tokens.json").write_text(text)
    server.read(1, headers=headers).refuses(500, "tokens")
    assert word in tokens("create", "other", code=1).stderr
